//! A memory-bounded cache of the columns of `H`. In a large locus a column is cached on its second use.

use crate::likelihood::quadratic::Likelihood;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub struct ColumnCache<'a> {
    pub likelihood: &'a Likelihood<'a>,
    columns: Vec<(AtomicBool, OnceLock<Vec<f64>>)>,
    cached_count: AtomicUsize,
}

impl<'a> ColumnCache<'a> {
    const MAX_BYTES: usize = 96 << 20;

    pub fn new(likelihood: &'a Likelihood<'a>) -> Self {
        Self {
            likelihood,
            columns: (0..likelihood.len()).map(|_| Default::default()).collect(),
            cached_count: 0.into(),
        }
    }

    /// Writes `rows` of the column of `variant` to the start of `out`. If `is_infrequent` and entries are
    /// costly, a small subset of rows is computed directly. That choice ignores the cache's contents,
    /// or rounding would depend on thread timing.
    pub fn read_rows(&self, variant: usize, is_infrequent: bool, rows: &[usize], out: &mut [f64]) {
        let likelihood = self.likelihood;
        if is_infrequent && 4 * rows.len() < likelihood.len() && likelihood.correlation.has_costly_entries() {
            return out.iter_mut().zip(rows).for_each(|(h, &row)| *h = likelihood.get(row, variant));
        }
        let mut gather_rows =
            |column: &[f64]| out.iter_mut().zip(rows).for_each(|(h, &row)| *h = column[row]);
        let (was_requested, cached) = &self.columns[variant];
        if let Some(column) = cached.get() {
            return gather_rows(column);
        }
        let mut column = vec![0.0; likelihood.len()];
        likelihood.write_column(variant, &mut column);
        gather_rows(&column);
        let is_small = self.columns.len() * 8 * column.len() < Self::MAX_BYTES / 4;
        if (is_small || was_requested.swap(true, Relaxed))
            && self.cached_count.fetch_add(1, Relaxed) * 8 * column.len() < Self::MAX_BYTES
        {
            cached.get_or_init(|| column);
        }
    }
}
