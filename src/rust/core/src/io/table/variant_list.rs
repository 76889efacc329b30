//! The variant tables of genotype files and LD matrices: .bim, .pvar and their like.

use super::rows::TableSource;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::memory::reserve_or_unwind;
use crate::io::binary::decode_text;
use crate::io::regions::Intervals;
use crate::io::variants::{Site, Variant, VariantFilter, parse_position};

/// The zero-based field indices of a variant table.
#[derive(Debug, Clone, Copy)]
pub struct VariantFields {
    pub id: usize,
    pub chromosome: usize,
    pub position: usize,
    pub other_allele: usize,
    pub counted_allele: usize,
    /// True if the counted allele may be a list such as C,T, which gives a variant for each.
    pub has_allele_lists: bool,
}

#[derive(Default)]
struct VariantChunk<'a> {
    row_count: usize,
    variants: Vec<Variant>,
    /// The chromosome of the previous row, and the filter's intervals on it.
    chromosome: Option<(String, Intervals<'a>)>,
}

/// The variants that pass `filter`, and the number of rows in the table.
pub fn read_variant_list(
    source: &TableSource,
    fields: VariantFields,
    filter: &VariantFilter,
    job: &Job,
) -> Result<(Vec<Variant>, usize)> {
    let chunks = source.parse_chunks(
        VariantChunk::default,
        |chunk, row| {
            let (id, chromosome) = (row[fields.id], row[fields.chromosome]);
            let Some(position) = parse_position(row[fields.position]) else {
                let text = row[fields.position].escape_debug().to_string();
                return Some(format!("has the position \"{text:.40}\", which is not an exact integer."));
            };
            let intervals = match &chunk.chromosome {
                Some((previous, intervals)) if previous == chromosome => *intervals,
                _ => chunk.chromosome.insert((chromosome.to_owned(), filter.get_intervals(chromosome))).1,
            };
            if intervals.contains(position) || filter.contains_id(id) {
                let counted =
                    row[fields.counted_allele].split(|separator| fields.has_allele_lists && separator == ',');
                let convert = |text: &str| decode_text(text.as_bytes());
                let alleles = [row[fields.other_allele]].into_iter().chain(counted).map(convert).collect();
                let site = Site { id: convert(id), chromosome: convert(chromosome), position, alleles };
                chunk.variants.extend(site.split_alleles(chunk.row_count));
            }
            chunk.row_count += 1;
            None
        },
        job,
    )?;
    let (mut variants, mut row_count) = (Vec::new(), 0);
    for mut chunk in chunks {
        chunk.variants.iter_mut().for_each(|variant| variant.location.record += row_count);
        reserve_or_unwind(&mut variants, chunk.variants.len());
        variants.append(&mut chunk.variants);
        row_count += chunk.row_count;
    }
    Ok((variants, row_count))
}
