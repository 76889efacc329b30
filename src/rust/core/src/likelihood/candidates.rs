//! The distribution of one additional causal variant given the members, computed in one vectorised pass.

use crate::base::simd::{Buffer, MAX_LANES, Simd, V, vectorised};
use crate::likelihood::conditional::ConditionalLikelihood;
use crate::likelihood::state::ModelState;
use crate::prior::kernel::Kernel;
use crate::prior::kernel_f32;
use std::array::from_fn;

/// A block is skipped if all its log weights are at least this far below the maximum.
pub const MAX_LOG_WEIGHT_GAP: f64 = 22.0;

type WeightBlock = [f32; MAX_LANES];

/// Weights divided by `exp(log_scale)`. Most are negligible when a signal is strong, so they are stored as
/// sparse blocks, of which the first `block_count` are valid.
#[derive(Clone)]
pub struct CandidateDistribution {
    weights: Vec<WeightBlock>,
    /// Each block's first variant, and the cumulative weight at its end.
    starts: Vec<usize>,
    sums: Vec<f64>,
    block_count: usize,
    log_scale: f64,
    exponents: Buffer,
    scratch: [Vec<WeightBlock>; 2],
}

/// Applies `map` to the blocks of `values` that begin at `starts`, and writes the results consecutively.
#[inline(always)]
fn gather_blocks<'a>(
    out: &'a mut [WeightBlock],
    starts: &[usize],
    values: &[f64],
    map: impl Fn(f64) -> f64,
) -> &'a mut [f32] {
    for (block, &start) in out.iter_mut().zip(starts) {
        let values: [f64; MAX_LANES] = *values[start..].first_chunk().expect("padding");
        for (slot, value) in block.iter_mut().zip(values) {
            *slot = map(value) as f32;
        }
    }
    out[..starts.len()].as_flattened_mut()
}

/// Returns the index of the weight at distance `remaining` from the end of the four, and the sum of the
/// subsequent weights. Never selects a zero weight.
fn search_from_end([first, second, third, fourth]: [f32; 4], remaining: f32) -> (usize, f32) {
    let suffix_sums = [second + (third + fourth), third + fourth, fourth, 0.0];
    // The suffix sums are non-increasing, so the index is a branch-free count.
    let remaining = remaining.max(f32::MIN_POSITIVE).min(first + suffix_sums[0]);
    let index = suffix_sums[..3].iter().filter(|&&suffix_sums| suffix_sums >= remaining).count();
    (index, suffix_sums[index])
}

impl CandidateDistribution {
    pub fn new(variant_count: usize) -> Self {
        let count = variant_count.div_ceil(MAX_LANES);
        let allocate_blocks = || vec![WeightBlock::default(); count];
        Self {
            weights: allocate_blocks(),
            starts: vec![0; count],
            sums: vec![0.0; count],
            block_count: 0,
            log_scale: 0.0,
            exponents: Buffer::zeros(variant_count),
            scratch: [allocate_blocks(), allocate_blocks()],
        }
    }

    /// Sets each weight to the prior weight times the Bayes factor.
    pub fn compute_weights(&mut self, state: &ConditionalLikelihood, kernel: Kernel) {
        self.log_scale = state.write_log_weight_exponents(kernel, &mut self.exponents);
        self.fill_blocks(Some((state, kernel)), 1.0);
    }

    /// Sets the log weights that `write` gives, with their maximum. They are tempered so that the maximum is at
    /// most `exp(max_log_ratio)` times the weight of a null variant.
    pub fn set_log_weights(&mut self, max_log_ratio: f64, write: impl FnOnce(&mut Buffer) -> f64) {
        self.log_scale = write(&mut self.exponents);
        self.fill_blocks(None, (max_log_ratio / self.log_scale.max(1e-9)).min(1.0));
    }

    /// `integrals` gives the factors that the exponents lack.
    fn fill_blocks(&mut self, integrals: Option<(&ConditionalLikelihood, Kernel)>, power: f64) {
        let candidates = self;
        vectorised!(|simd: S,
                     candidates: &'a mut CandidateDistribution,
                     integrals: Option<(&'a ConditionalLikelihood<'b>, Kernel<'a>)>,
                     power: f64|
         -> () {
            let (log_scale, threshold) =
                (candidates.log_scale, candidates.log_scale - MAX_LOG_WEIGHT_GAP / power);
            let CandidateDistribution {
                weights,
                starts,
                sums,
                exponents,
                scratch: [excesses, precisions],
                ..
            } = candidates;
            let mut count = 0;
            for (block, values) in exponents.as_chunks::<MAX_LANES>().0.iter().enumerate() {
                starts[count] = block * MAX_LANES;
                count += usize::from(values.iter().fold(false, |any, &value| any | (value > threshold)));
            }
            let starts = &starts[..count];
            let flat_weights =
                gather_blocks(weights, starts, exponents, |exponent| (exponent - log_scale) * power);
            kernel_f32::exp_in_place::<S>(flat_weights);
            match integrals {
                Some((state, Kernel::Laplace { rate })) => {
                    let (inverse_rate, inverse_rate_squared) = (1.0 / rate, 1.0 / (rate * rate));
                    let excesses =
                        gather_blocks(excesses, starts, &state.score, |u| u.abs() * inverse_rate - 1.0);
                    let precisions =
                        gather_blocks(precisions, starts, &state.precision, |h| h * inverse_rate_squared);
                    kernel_f32::apply_laplace_factors::<S>(flat_weights, excesses, precisions);
                }
                Some((state, kernel)) => apply_factors(simd, weights, starts, state, kernel),
                None => {}
            }
            let mut total = 0.0;
            for (block, sum) in weights[..count].iter().zip(sums) {
                let halves: [f32; 8] = from_fn(|k| block[k] + block[k + 8]);
                let quarters: [f32; 4] = from_fn(|k| halves[k] + halves[k + 4]);
                total += f64::from((quarters[0] + quarters[2]) + (quarters[1] + quarters[3]));
                *sum = total;
            }
            candidates.block_count = count;
        });
    }

    #[inline(always)]
    fn iterate_blocks(&self) -> impl Iterator<Item = (usize, WeightBlock)> {
        self.starts[..self.block_count].iter().copied().zip(self.weights.iter().copied())
    }

    fn get_total(&self) -> f64 {
        self.sums[..self.block_count].last().copied().unwrap_or(0.0)
    }

    pub fn get_log_total(&self) -> f64 {
        self.log_scale + self.get_total().ln()
    }

    pub fn get_probability(&self, variant: usize) -> f64 {
        let result = self.starts[..self.block_count].binary_search(&(variant / MAX_LANES * MAX_LANES));
        result.map_or(0.0, |block| f64::from(self.weights[block][variant % MAX_LANES]) / self.get_total())
    }

    /// The variant at `quantile`, in [0, 1), and the upper end of its quantile interval.
    pub fn locate_quantile(&self, quantile: f64) -> Option<(usize, f64)> {
        let (target, sums) = (quantile * self.get_total(), &self.sums[..self.block_count]);
        let block = sums.partition_point(|&sum| sum <= target);
        let (end, weights) = (sums.get(block)?, self.weights[block].as_chunks::<4>().0);
        let quarters = from_fn(|k| (weights[k][0] + weights[k][1]) + (weights[k][2] + weights[k][3]));
        let (quarter, after_quarter) = search_from_end(quarters, (end - target) as f32);
        let (lane, after_lane) = search_from_end(weights[quarter], (end - target) as f32 - after_quarter);
        let interval_end = (end - f64::from(after_quarter + after_lane)) / self.get_total();
        Some((self.starts[block] + 4 * quarter + lane, interval_end))
    }

    pub fn select_variant(&self, quantile: f64) -> Option<usize> {
        self.locate_quantile(quantile).map(|result| result.0)
    }

    /// The variant of maximum weight, and its log weight.
    pub fn find_max_weight(&self) -> Option<(usize, f64)> {
        let weights = self.iterate_blocks().flat_map(|(start, block)| (start..).zip(block));
        let (variant, weight) = weights.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        Some((variant, self.log_scale + f64::from(weight).ln()))
    }

    /// Adds `mass` times each variant's probability to `sums`.
    pub fn accumulate_probabilities(&self, sums: &mut [f64], mass: f64) {
        let (candidates, factor) = (self, mass / self.get_total());
        vectorised!(|_simd: S,
                     candidates: &'a CandidateDistribution,
                     sums: &'a mut [f64],
                     factor: f64|
         -> () {
            for (start, block) in candidates.iterate_blocks() {
                for (sum, weight) in sums[start..][..MAX_LANES].iter_mut().zip(block) {
                    *sum += f64::from(weight) * factor;
                }
            }
        });
    }
}

/// Multiplies each weight by the `factor` of its Bayes factor.
#[inline(always)]
fn apply_factors<S: Simd>(
    simd: S,
    blocks: &mut [WeightBlock],
    starts: &[usize],
    state: &ConditionalLikelihood,
    kernel: Kernel,
) {
    for (block, start) in blocks.iter_mut().zip(starts) {
        for (vector, weights) in block.chunks_exact_mut(V::<S>::LANES).enumerate() {
            let offset = start + vector * V::<S>::LANES;
            let value = kernel
                .integrate(V::load(simd, &state.score, offset), V::load(simd, &state.precision, offset));
            for (weight, &factor) in weights.iter_mut().zip(value.factor.lanes()) {
                *weight *= factor as f32;
            }
        }
    }
}
