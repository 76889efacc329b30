//! Sets of genomic regions, for selecting records while a file is read.

use crate::genotype::chromosome::normalise_chromosome;
use std::collections::HashMap;

/// Positions `start..=end` of a chromosome, counted from 1. `end` may be infinite.
#[derive(Debug, Clone)]
pub struct GenomicRegion {
    pub chromosome: String,
    pub start: f64,
    pub end: f64,
}

/// The union of regions. Chromosomes are compared by [`normalise_chromosome`].
#[derive(Debug, Clone, Default)]
pub struct RegionSet(HashMap<String, Vec<(f64, f64)>>);

impl RegionSet {
    pub fn new(mut regions: Vec<GenomicRegion>) -> Self {
        regions.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut set = Self::default();
        for GenomicRegion { chromosome, start, end } in regions {
            let intervals = set.0.entry(normalise_chromosome(&chromosome)).or_default();
            match intervals.last_mut() {
                Some(last) if start <= last.1 => last.1 = last.1.max(end),
                _ => intervals.push((start, end)),
            }
        }
        set
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The intervals on `chromosome`. This allocates, so a row loop should cache the result.
    pub fn get_intervals(&self, chromosome: &str) -> Intervals<'_> {
        Intervals(self.0.get(&normalise_chromosome(chromosome)).map_or(&[], Vec::as_slice))
    }
}

/// Disjoint closed intervals in ascending order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Intervals<'a>(pub &'a [(f64, f64)]);

impl Intervals<'_> {
    pub fn contains(self, position: f64) -> bool {
        let index = self.0.partition_point(|&(_, end)| end < position);
        self.0.get(index).is_some_and(|&(start, _)| start <= position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn membership_matches_a_linear_search() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let regions = Vec::from_fn(rng.random_range(0..8), |_| {
                let start = f64::from(rng.random_range(0..50));
                let chromosome = ["chr1", "01", "2"][rng.random_range(0..3)].to_owned();
                GenomicRegion { chromosome, start, end: start + f64::from(rng.random_range(0..10)) }
            });
            let set = RegionSet::new(regions.clone());
            for position in (0..60).map(f64::from) {
                let expected = regions.iter().any(|region| {
                    region.chromosome != "2" && (region.start..=region.end).contains(&position)
                });
                assert_eq!(set.get_intervals("1").contains(position), expected);
            }
        }
    }
}
