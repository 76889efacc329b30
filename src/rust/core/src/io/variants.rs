//! The variants that a file lists, and a filter on them.

use super::regions::{Intervals, RegionSet};
use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

/// One allele of a site, against its first allele.
#[derive(Debug, Clone, PartialEq)]
pub struct Variant {
    pub id: String,
    pub chromosome: String,
    pub position: f64,
    pub counted_allele: String,
    pub other_allele: String,
    pub location: RecordLocation,
}

/// Where a file stores a variant's data.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RecordLocation {
    /// The byte offset of the record in a .bgen, and its zero-based index in another format.
    pub record: usize,
    /// The index of the counted allele, which is at least 1, among the site's `allele_count`.
    pub allele: usize,
    pub allele_count: usize,
}

/// The fields that describe a record.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub id: String,
    pub chromosome: String,
    pub position: f64,
    pub alleles: Vec<String>,
}

impl Site {
    /// A variant for each allele but the first. A missing id becomes chromosome:position:other:counted.
    pub fn split_alleles(&self, record: usize) -> impl Iterator<Item = Variant> {
        let Self { id, chromosome, position, alleles } = self;
        alleles.iter().enumerate().skip(1).map(move |(allele, counted_allele)| Variant {
            id: match id.as_str() {
                "" | "." => format!("{chromosome}:{position}:{}:{counted_allele}", alleles[0]),
                _ => id.clone(),
            },
            chromosome: chromosome.clone(),
            position: *position,
            counted_allele: counted_allele.clone(),
            other_allele: alleles[0].clone(),
            location: RecordLocation { record, allele, allele_count: alleles.len() },
        })
    }
}

/// A site passes if it is in `regions` or has one of `ids`. If both are empty, every site passes.
#[derive(Debug, Default)]
pub struct VariantFilter {
    pub regions: RegionSet,
    ids: HashSet<String>,
    /// The chromosomes that were looked up. They show whether the file's 23 is X or an autosome.
    chromosomes: Mutex<BTreeSet<String>>,
}

/// The members of a list of ids such as rs1;rs2.
fn split_id_list(id: &str) -> impl Iterator<Item = &str> {
    id.split([';', ',']).filter(|member| member.bytes().any(|byte| byte.is_ascii_digit()))
}

impl VariantFilter {
    pub fn new(regions: RegionSet, ids: &[String]) -> Self {
        let members = ids.iter().flat_map(|id| split_id_list(id).chain([id.as_str()]));
        Self { regions, ids: members.map(str::to_owned).collect(), chromosomes: Mutex::default() }
    }

    pub fn get_intervals(&self, chromosome: &str) -> Intervals<'_> {
        let mut chromosomes = self.chromosomes.lock().unwrap_or_else(PoisonError::into_inner);
        if !chromosomes.contains(chromosome) {
            chromosomes.insert(chromosome.to_owned());
        }
        drop(chromosomes);
        self.regions.get_intervals(chromosome)
    }

    pub fn list_chromosomes(&self) -> Vec<String> {
        self.chromosomes.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub fn contains_id(&self, id: &str) -> bool {
        if self.ids.is_empty() {
            return self.regions.is_empty();
        }
        self.ids.contains(id)
            || memchr::memchr2(b';', b',', id.as_bytes()).is_some()
                && split_id_list(id).any(|member| self.ids.contains(member))
    }

    pub fn contains_site(&self, chromosome: &str, position: f64, id: &str) -> bool {
        self.get_intervals(chromosome).contains(position) || self.contains_id(id)
    }
}

/// An integer, which may have thousands separators.
pub fn parse_position(text: &str) -> Option<f64> {
    if let Ok(position) = text.parse::<i64>() {
        return Some(position as f64);
    }
    let is_grouped = text.split([',', '\'']).skip(1).all(|group| group.len() == 3);
    // R writes 100000 as 1e+05, exactly. A spreadsheet's 1.23E+08 has lost digits, and 1.000 is ambiguous.
    let position: f64 = text.replace([',', '\''], "").parse().ok()?;
    let is_exact =
        position.fract() == 0.0 && position.abs() < 1e15 && !text.contains('E') && !text.ends_with(".000");
    (is_grouped && is_exact).then_some(position)
}
