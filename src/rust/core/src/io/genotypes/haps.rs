//! Oxford haplotype files, which have two alleles per sample on each line.

use super::ReadSettings;
use super::text::{LineReader, ScannedGenotypes, check_field_count, parse_site_position};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::genotype::records::{Call, Record};
use crate::io::binary::decode_text;
use crate::io::variants::{Site, VariantFilter};
use std::path::Path;

#[derive(Debug, Clone, Copy)]
pub struct HapsLayout {
    /// The fields before the haplotypes: 0 in IMPUTE's files, which have a legend, and otherwise the
    /// chromosome, one or two ids, the position and two alleles.
    pub site_field_count: usize,
    pub haplotype_count: usize,
}

/// Reads the sites that pass `filter`, or every site of a file that does not describe them.
pub fn scan_haps(
    path: &Path,
    layout: HapsLayout,
    filter: &VariantFilter,
    settings: &ReadSettings,
    job: &Job,
) -> Result<ScannedGenotypes> {
    LineReader::open(path, job)?.scan_sites(settings, |line| {
        let fields: Vec<&[u8]> =
            line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty()).collect();
        let (site_fields, alleles) = fields.split_at(layout.site_field_count.min(fields.len()));
        check_field_count(alleles.len(), layout.haplotype_count, ["alleles", "haplotypes"])?;
        let site = match site_fields {
            [chromosome, .., id, position, other, counted] => Site {
                id: decode_text(id),
                // bcftools writes CHROM:POS_REF_ALT in the first field.
                chromosome: decode_text(chromosome.split(|&byte| byte == b':').next().unwrap_or(chromosome)),
                position: parse_site_position(position)?,
                alleles: vec![decode_text(other), decode_text(counted)],
            },
            _ => Site { alleles: vec![String::new(); 2], ..Site::default() },
        };
        if layout.site_field_count > 0 && !filter.contains_site(&site.chromosome, site.position, &site.id) {
            return Ok(Vec::new());
        }
        let calls = settings.samples.indices.iter().map(|&sample| {
            parse_call(alleles[2 * sample], alleles.get(2 * sample + 1).unwrap_or(&b"-".as_slice()))
        });
        let calls: Vec<_> =
            calls.collect::<Option<_>>().ok_or("haplotypes must hold only the alleles 0 and 1")?;
        Ok(site.split_alleles(0).zip([Record::from_calls(&calls)]).collect())
    })
}

/// "-" is the absent allele of a haploid call, "?" is missing, and "*" marks an unphased call.
fn parse_call(first: &[u8], second: &[u8]) -> Option<Call> {
    match (first, second) {
        ([first @ (b'0' | b'1'), mark @ ..], [second @ (b'0' | b'1'), second_mark @ ..])
            if matches!((mark, second_mark), ([] | [b'*'], [] | [b'*'])) =>
        {
            Some(Call::from_alleles(
                *first == b'1',
                *second == b'1',
                mark.is_empty() && second_mark.is_empty(),
            ))
        }
        ([allele @ (b'0' | b'1')], b"-") => Some(Call::from_haploid(*allele == b'1')),
        (b"?", _) | (_, b"?") => Some(Call::MISSING),
        _ => None,
    }
}
