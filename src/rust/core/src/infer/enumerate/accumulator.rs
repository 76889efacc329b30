//! Running sums over the models that one task visits.

use super::reservoir::{Reservoir, ReservoirEntry};
use crate::base::hash::hash_to_uniform;
use crate::base::simd::{Buffer, Simd, V};

/// The models that share all variants but the last, which ranges from `first` to the end of the locus.
pub struct ModelRow {
    pub first: usize,
    /// The offset of the vector that contains `first`.
    pub start: usize,
    /// The end offset of the vector that contains the last variant.
    pub end: usize,
    /// The rank of the model that ends in `first`.
    pub rank: u64,
    /// Prior weight times Bayes factor, divided by `exp(log_scale)`; zero before `first`.
    pub weight: Buffer,
    /// The estimated relative error of each weight; empty if the weights are exact.
    pub error_estimate: Buffer,
}

/// The top models by weight, a sample by weight, and a sample by weight times estimated error.
pub struct Reservoirs(pub [Reservoir; 3]);

pub struct Accumulator<'a> {
    /// Sums are divided by `exp(log_scale)`, because Bayes factors reach `exp(20000)`.
    pub log_scale: f64,
    pub total: f64,
    /// Each variant's sum over the models in which it is last, and over those in which it is in the prefix.
    pub last_sums: Buffer,
    pub prefix_sums: Vec<f64>,
    /// This task's slice of the table of all weights, if requested, and the number of entries written.
    pub table: Option<&'a mut [f64]>,
    written_count: usize,
    reservoirs: &'a Reservoirs,
    pending: [Vec<ReservoirEntry>; 3],
    thresholds: [f64; 3],
    /// A model's uniform draw is the sum of its row's and its last variant's, modulo 1, so draws are pairwise
    /// independent.
    variant_draws: &'a Buffer,
}

impl<'a> Accumulator<'a> {
    pub fn new(
        variant_count: usize,
        reservoirs: &'a Reservoirs,
        variant_draws: &'a Buffer,
        table: Option<&'a mut [f64]>,
    ) -> Self {
        Self {
            log_scale: f64::MIN,
            total: 0.0,
            last_sums: Buffer::zeros(variant_count),
            prefix_sums: vec![0.0; variant_count],
            table,
            written_count: 0,
            reservoirs,
            pending: Default::default(),
            thresholds: [0.0; 3],
            variant_draws,
        }
    }

    pub fn set_log_scale(&mut self, log_scale: f64) {
        let factor = (self.log_scale - log_scale).exp();
        let table = self.table.iter_mut().flat_map(|table| &mut table[..self.written_count]);
        self.last_sums.iter_mut().chain(&mut self.prefix_sums).chain(table).for_each(|sum| *sum *= factor);
        self.total *= factor;
        self.log_scale = log_scale;
        self.flush_pending(true);
    }

    /// Offers the pending models to the reservoirs, and reloads their thresholds.
    pub fn flush_pending(&mut self, can_defer: bool) {
        for ((reservoir, pending), threshold) in
            self.reservoirs.0.iter().zip(&mut self.pending).zip(&mut self.thresholds)
        {
            if !pending.is_empty() {
                reservoir.offer_batch(pending, can_defer);
            }
            // The margin prevents rounding from breaking ties.
            *threshold = (reservoir.get_log_threshold() - self.log_scale).min(600.0).exp() * (1.0 - 1e-9);
        }
    }

    #[inline(always)]
    pub fn add_row<S: Simd>(&mut self, simd: S, prefix: &[usize], row: &ModelRow) {
        let zero = V::splat(simd, 0.0);
        let row_draw = hash_to_uniform(row.rank << 20);
        let (mut sum, mut excess) = (zero, zero);
        let end = row.end;
        let (last_sums, draws) = (&mut self.last_sums[..end], &self.variant_draws[..end]);
        let mut offset = row.start;
        while offset < end {
            let weight = V::load(simd, &row.weight, offset);
            sum += weight;
            (V::load(simd, last_sums, offset) + weight).store(last_sums, offset);
            let draw = wrap_unit_interval(V::load(simd, draws, offset) + row_draw);
            excess =
                excess.max(weight - (draw * self.thresholds[1]).min(zero.splat_like(self.thresholds[0])));
            if !row.error_estimate.is_empty() {
                excess = excess
                    .max(weight * V::load(simd, &row.error_estimate, offset) - draw * self.thresholds[2]);
            }
            offset += V::<S>::LANES;
        }
        let sum = sum.sum();
        self.total += sum;
        for &variant in prefix {
            self.prefix_sums[variant] += sum;
        }
        if excess.reduce_max() > 0.0 {
            self.collect_entries(row, row_draw);
        }
        if let Some(table) = &mut self.table {
            let weights = &row.weight[row.first..self.prefix_sums.len()];
            table[self.written_count..self.written_count + weights.len()].copy_from_slice(weights);
            self.written_count += weights.len();
        }
    }

    #[inline(never)]
    fn collect_entries(&mut self, row: &ModelRow, row_draw: f64) {
        for last in row.first..self.prefix_sums.len() {
            let weight = row.weight[last];
            let draw =
                wrap_unit_interval(crate::base::simd::scalar(self.variant_draws[last] + row_draw)).first();
            let error_estimate = row.error_estimate.get(last).copied().unwrap_or(0.0);
            let criteria = [(1.0, 1.0), (1.0, draw), (error_estimate, draw)];
            if (0..3).all(|k| weight * criteria[k].0 <= self.thresholds[k] * criteria[k].1) {
                continue;
            }
            let (rank, log_weight) = (row.rank + (last - row.first) as u64, weight.ln() + self.log_scale);
            let log_draw = draw.ln();
            for (k, (scale, draw)) in criteria.into_iter().enumerate() {
                if weight * scale > self.thresholds[k] * draw {
                    let log_measure = log_weight + if k == 2 { scale.ln() } else { 0.0 };
                    let log_priority = log_measure - if k == 0 { 0.0 } else { log_draw };
                    self.pending[k].push(ReservoirEntry { rank, log_weight, log_measure, log_priority });
                }
            }
        }
        if self.pending.iter().any(|pending| pending.len() >= 64) {
            self.flush_pending(true);
        }
    }
}

/// Reduces `sum` from (0, 2] to (0, 1], modulo 1.
#[inline(always)]
fn wrap_unit_interval<S: Simd>(sum: V<S>) -> V<S> {
    sum.splat_like(1.0).select_if_less(sum, sum - 1.0, sum)
}
