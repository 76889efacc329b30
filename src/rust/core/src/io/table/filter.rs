//! Selects a table's rows while it is read, so that memory grows only with the selected rows.

use crate::io::regions::{Intervals, RegionSet};
use crate::io::variant_id::PositionalId;
use std::collections::HashMap;

/// The fields that locate a row, as indices.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LocationFields {
    Coordinates {
        chromosome: usize,
        position: usize,
    },
    /// A [`PositionalId`].
    Id(usize),
}

/// A row passes if it satisfies both conditions.
#[derive(Debug, Clone, Default)]
pub struct RowFilter {
    /// A row whose chromosome or position needs normalisation may pass from outside these regions.
    pub regions: Option<(LocationFields, RegionSet)>,
    /// A field index and its value, which may omit the version of an Ensembl id.
    pub selection: Option<(usize, String)>,
}

impl RowFilter {
    pub(super) fn is_active(&self) -> bool {
        self.regions.is_some() || self.selection.is_some()
    }
}

/// Applies a filter to the rows of one block, and collects their chromosomes.
pub(super) struct RowMatcher<'a> {
    filter: &'a RowFilter,
    intervals: HashMap<&'a str, Intervals<'a>>,
    last_chromosome: Option<(&'a str, Intervals<'a>)>,
}

impl<'a> RowMatcher<'a> {
    pub fn new(filter: &'a RowFilter) -> Self {
        Self { filter, intervals: HashMap::new(), last_chromosome: None }
    }

    pub fn into_chromosomes(self) -> Vec<String> {
        self.intervals.into_keys().map(str::to_owned).collect()
    }

    fn get_intervals(&mut self, regions: &'a RegionSet, chromosome: &'a str) -> Intervals<'a> {
        let intervals = match self.last_chromosome {
            Some((name, intervals)) if name == chromosome => intervals,
            _ => *self.intervals.entry(chromosome).or_insert_with(|| regions.get_intervals(chromosome)),
        };
        self.last_chromosome = Some((chromosome, intervals));
        intervals
    }

    fn is_in_regions(&mut self, row: &[&'a str]) -> bool {
        let Some((fields, regions)) = &self.filter.regions else { return true };
        match *fields {
            LocationFields::Id(field) => PositionalId::parse(row[field])
                .is_some_and(|id| self.get_intervals(regions, id.chromosome).contains(id.position)),
            LocationFields::Coordinates { chromosome, position } => {
                let intervals = self.get_intervals(regions, row[chromosome]);
                match row[position].parse::<u64>() {
                    Ok(position) => intervals.contains(position as f64),
                    Err(_) => !intervals.0.is_empty() || !row[chromosome].starts_with(char::is_numeric),
                }
            }
        }
    }

    pub fn accepts_row(&mut self, row: &[&'a str]) -> bool {
        let is_selected = |(field, value): &(usize, String)| {
            row[*field].strip_prefix(value).is_some_and(|rest| {
                rest.is_empty()
                    || value.starts_with("ENS")
                        && rest.strip_prefix('.').is_some_and(|version| version.parse::<u16>().is_ok())
            })
        };
        self.is_in_regions(row) && self.filter.selection.as_ref().is_none_or(is_selected)
    }
}
