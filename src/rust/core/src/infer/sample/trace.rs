//! A chain's output: batch sums of inclusion probabilities, and a subsample of its models.

use crate::base::simd::{Buffer, V, vectorised};
use crate::infer::models::WeightedModels;
use crate::infer::posterior::EffectSums;
use crate::likelihood::candidates::CandidateDistribution;
use crate::likelihood::state::ModelState;
use crate::prior::kernel::Kernel;

/// Draws from each conditional distribution, to obtain models that contain low-PIP variants.
pub const AUXILIARY_DRAW_COUNT: usize = 16;
/// The maximum number of auxiliary models per variant and chain, and the minimum probability for storing one.
const MAX_AUXILIARY_MODELS_PER_VARIANT: u8 = 2;
pub const MIN_AUXILIARY_PROBABILITY: f64 = 2e-4;
const MAX_BATCHES: usize = 16;
const MAX_VISITED_MODELS: usize = 2048;

pub struct Trace {
    /// For each batch of sweeps, each variant's summed probability. The last batch is incomplete.
    batches: Vec<Buffer>,
    pub batch_length: usize,
    /// The sums for the current active set.
    active_sums: Buffer,
    pub sweep_count: usize,
    pub size_sums: Vec<f64>,
    log_posterior_sum: f64,
    /// The state after every `thinning_interval`-th sweep.
    pub visited: WeightedModels,
    thinning_interval: usize,
    /// Models that each contain the corresponding variant of `auxiliary_variants`.
    pub auxiliary_models: WeightedModels,
    pub auxiliary_variants: Vec<usize>,
    auxiliary_counts: Vec<u8>,
    effects: Vec<EffectSums>,
    /// Draws whose effects are not yet accumulated: variant, weight, score and precision.
    pending_draws: Vec<(usize, f64, f64, f64)>,
}

/// The sorted locus indices of the members and of `additional`.
fn collect_model(state: &impl ModelState, additional: Option<usize>) -> Vec<usize> {
    let mut variants: Vec<usize> =
        state.iterate_members().chain(additional).map(|index| state.get_active_indices()[index]).collect();
    variants.sort_unstable();
    variants
}

impl Trace {
    pub fn new(variant_count: usize, slot_count: usize) -> Self {
        Self {
            batches: vec![Buffer::zeros(variant_count)],
            batch_length: 16,
            active_sums: Buffer::default(),
            sweep_count: 0,
            size_sums: vec![0.0; slot_count + 1],
            log_posterior_sum: 0.0,
            visited: WeightedModels::default(),
            thinning_interval: 1,
            auxiliary_models: WeightedModels::default(),
            auxiliary_variants: Vec::new(),
            auxiliary_counts: vec![0; variant_count],
            effects: vec![EffectSums::default(); variant_count],
            pending_draws: Vec::new(),
        }
    }

    pub fn begin_active_set(&mut self, active_count: usize) {
        self.active_sums.resize(active_count);
        self.active_sums.fill(0.0);
    }

    pub fn add_size(&mut self, member_count: usize, fill_probability: f64, weight: f64) {
        self.size_sums[member_count] += weight * (1.0 - fill_probability);
        self.size_sums[member_count + 1] += weight * fill_probability;
    }

    /// Records that one variant from `candidates` is added to `state` with total probability `mass`.
    pub fn add_candidates(
        &mut self,
        state: &impl ModelState,
        candidates: &CandidateDistribution,
        mass: f64,
        offset: f64,
    ) {
        candidates.accumulate_probabilities(&mut self.active_sums, mass);
        // Later sweeps need fewer draws, because there are enough visited models.
        let draws_per_unit_mass = if self.sweep_count < 512 { AUXILIARY_DRAW_COUNT as f64 } else { 2.0 };
        // Systematic sampling: draw k is at quantile (k + offset) / scaled_count. Draws of one variant are
        // combined.
        let (scaled_count, mut draw) = (mass * draws_per_unit_mass, 0.0);
        while let Some((index, end)) = candidates.locate_quantile((draw + offset) / scaled_count) {
            let repeat_count = (end * scaled_count - offset - draw).ceil().max(1.0);
            draw += repeat_count;
            let variant = state.get_active_indices()[index];
            if let Some((score, precision)) = state.get_scalar_likelihood(index) {
                self.pending_draws.push((variant, repeat_count / draws_per_unit_mass, score, precision));
            }
            if self.auxiliary_counts[variant] < MAX_AUXILIARY_MODELS_PER_VARIANT
                && candidates.get_probability(index) * mass
                    > 0.5 * MIN_AUXILIARY_PROBABILITY * state.get_log_weight_offset(index).exp()
            {
                self.auxiliary_counts[variant] += 1;
                self.auxiliary_variants.push(variant);
                self.auxiliary_models.push(collect_model(state, Some(index)), 1.0);
            }
        }
    }

    fn add_effects(&mut self, kernel: Kernel) {
        let trace = self;
        vectorised!(|simd: S, trace: &'a mut Trace, kernel: Kernel<'a>| -> () {
            let (mut scores, mut precisions) = (V::splat(simd, 0.0), V::splat(simd, 1.0));
            for group in trace.pending_draws.chunks(V::<S>::LANES) {
                for (lane, &(_, _, score, precision)) in group.iter().enumerate() {
                    (scores.lanes_mut()[lane], precisions.lanes_mut()[lane]) = (score, precision);
                }
                let effects = kernel.compute_moments(scores, precisions);
                for (lane, &(variant, weight, ..)) in group.iter().enumerate() {
                    trace.effects[variant].add(
                        weight,
                        effects.mean.lanes()[lane],
                        effects.variance.lanes()[lane],
                    );
                }
            }
            trace.pending_draws.clear();
        });
    }

    pub fn end_sweep(&mut self, state: &impl ModelState, log_prior: f64) {
        self.log_posterior_sum += state.get_log_evidence() + log_prior;
        if self.sweep_count.is_multiple_of(self.thinning_interval) {
            self.visited.push(collect_model(state, None), 1.0);
        }
        self.sweep_count += 1;
        if self.visited.len() > MAX_VISITED_MODELS {
            (self.visited, self.thinning_interval) =
                (self.visited.iter().step_by(2).collect(), 2 * self.thinning_interval);
        }
    }

    pub fn end_active_set(&mut self, active_indices: &[usize], kernel: Kernel) {
        let batch = self.batches.last_mut().expect("a batch");
        active_indices.iter().zip(self.active_sums.iter()).for_each(|(&j, sum)| batch[j] += sum);
        self.add_effects(kernel);
        if self.sweep_count.is_multiple_of(self.batch_length) {
            if self.batches.len() == MAX_BATCHES {
                let merge = |pair: &[Buffer]| {
                    Buffer::collect(pair[0].iter().zip(pair[1].iter()).map(|(a, b)| a + b), 0.0)
                };
                (self.batches, self.batch_length) =
                    (self.batches.chunks(2).map(merge).collect(), 2 * self.batch_length);
            }
            self.batches.push(Buffer::zeros(self.auxiliary_counts.len()));
        }
    }

    pub fn get_mean_log_posterior(&self) -> f64 {
        self.log_posterior_sum / self.sweep_count as f64
    }
}

/// Each variant's PIP and its Monte Carlo standard error. Every chain must be at the end of a batch.
///
/// The squared error is `max(B, C - 1.5 B)`, where `B` is the batch-means estimate and `C` the between-chain
/// estimate, which dominates when chains are stuck in different modes.
pub fn estimate_pips(traces: &[Trace]) -> (Vec<f64>, Vec<f64>) {
    let (chain_count, batch_count) = (traces.len() as f64, traces[0].batches.len() - 1);
    let sweep_weight = 1.0 / traces[0].batch_length as f64;
    let variant_count = traces[0].auxiliary_counts.len();
    let (mut sums, mut chain_squares, mut batch_squares) =
        (vec![0.0; variant_count], vec![0.0; variant_count], vec![0.0; variant_count]);
    for trace in traces {
        let mut chain_sums = vec![0.0; variant_count];
        for batch in &trace.batches[..batch_count] {
            for ((sum, square), value) in chain_sums.iter_mut().zip(&mut batch_squares).zip(batch.iter()) {
                *sum += value * sweep_weight;
                *square += (value * sweep_weight).powi(2);
            }
        }
        for (j, sum) in chain_sums.iter().enumerate() {
            sums[j] += sum / batch_count as f64;
            chain_squares[j] += (sum / batch_count as f64).powi(2);
        }
    }
    let count = chain_count * batch_count as f64;
    let summarise_variant = |j: usize| {
        let mean = sums[j] / chain_count;
        let batch_variance = (batch_squares[j] / count - mean * mean) / (count - 1.0);
        let chain_variance = (chain_squares[j] / chain_count - mean * mean) / (chain_count - 1.0);
        (mean.min(1.0), batch_variance.max(chain_variance - 1.5 * batch_variance).max(0.0).sqrt())
    };
    (0..variant_count).map(summarise_variant).unzip()
}

/// Each variant's PIP, including incomplete batches.
pub fn estimate_burn_in_pips(traces: &[Trace]) -> Vec<f64> {
    let sweep_weight = 1.0 / (traces.len() * traces[0].sweep_count) as f64;
    let mut pips = vec![0.0; traces[0].auxiliary_counts.len()];
    for batch in traces.iter().flat_map(|trace| &trace.batches) {
        pips.iter_mut().zip(batch.iter()).for_each(|(pip, sum)| *pip += sum * sweep_weight);
    }
    pips
}

pub fn average_effects(traces: &[Trace]) -> Vec<Option<(f64, f64)>> {
    let pool_sums =
        |j: usize| traces.iter().fold(EffectSums::default(), |sums, trace| sums.merge(trace.effects[j]));
    (0..traces[0].effects.len()).map(|j| pool_sums(j).compute_moments()).collect()
}
