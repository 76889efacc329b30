//! Samples the posterior of a locus that is too large to enumerate, until every PIP meets the tolerance.

mod active_set;
mod chain;
mod trace;

use crate::base::error::Result;
use crate::base::job::Job;
use crate::infer::models::WeightedModels;
use crate::infer::posterior::Posterior;
use crate::likelihood::candidates::CandidateDistribution;
use crate::likelihood::state::{LocusLikelihood, ModelState};
use crate::likelihood::stepwise::Mode;
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::{SharedRule, VarianceGrid};
use crate::prior::kernel_f32;
use crate::prior::model::ModelPrior;
use chain::{Chain, ChainTarget, SWEEPS_PER_ACTIVE_SET};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use active_set::{ActiveSetSchedule, SCHEDULE_PERIOD};
use std::collections::BTreeMap;
use trace::{
    AUXILIARY_DRAW_COUNT, MIN_AUXILIARY_PROBABILITY, Trace, average_effects, estimate_burn_in_pips,
    estimate_pips,
};

/// Fixed, so that results do not depend on the number of threads.
const CHAIN_COUNT: usize = 4;
/// The sweep count of each burn-in stage. Each stage's PIPs determine the next stage's active-set schedule.
const BURN_IN_SWEEPS: [usize; 2] = [SWEEPS_PER_ACTIVE_SET, 32];
/// Sweeps per chain before the first error check. Later checks follow every batch.
const INITIAL_SWEEPS: usize = SCHEDULE_PERIOD * SWEEPS_PER_ACTIVE_SET;
/// The initial number of empty slots if the model size has no limit.
const INITIAL_EMPTY_SLOTS: usize = 7;
/// Group probabilities converge more slowly than PIPs. A low size limit shortens sweeps, so every run makes
/// at least as many slot updates as the shortest run without a limit.
const MIN_SLOT_UPDATES: usize = CHAIN_COUNT * INITIAL_SWEEPS * INITIAL_EMPTY_SLOTS;
/// The reported error is this multiple of the largest standard error of a PIP.
const SE_MULTIPLIER: f64 = 2.0;
/// A mode or chain whose log posterior is this far below the best has negligible mass.
const MAX_LOG_POSTERIOR_GAP: f64 = 10.0;

pub struct Sampler<'a, L> {
    pub likelihood: L,
    pub prior: &'a Prior,
    /// Its maximum size limits the slot count.
    pub model_prior: &'a ModelPrior,
    /// Whether to start with fewer slots, and add more when all are occupied with non-negligible probability.
    pub can_add_slots: bool,
    pub tolerance: f64,
    pub seed: u64,
}

impl<L: LocusLikelihood> Sampler<'_, L> {
    /// For each size `k`, the log prior of one assignment of a model to slots: the model's prior divided by
    /// `slot_count! / (slot_count - k)!`.
    fn compute_log_assignment_priors(&self, slot_count: usize) -> Vec<f64> {
        let mut log_assignment_count = 0.0;
        let log_assignment_prior = |size: usize| {
            let value = self.model_prior.get_log_weight(size) - log_assignment_count;
            log_assignment_count += ((slot_count - size).max(1) as f64).ln();
            value
        };
        (0..=slot_count).map(log_assignment_prior).collect()
    }

    /// The initial state for `mode`, truncated or greedily extended to the nearest size that the prior
    /// allows.
    fn create_initial_state(&self, mode: &Mode, target: &ChainTarget) -> L::State {
        let allowed_sizes = (0..target.log_assignment_prior.len())
            .filter(|&size| target.log_assignment_prior[size].is_finite());
        let size =
            allowed_sizes.min_by_key(|size| size.abs_diff(mode.variants.len())).expect("an allowed size");
        let get_strength = |&(j, effect): &(usize, f64)| effect * self.likelihood.get_marginal(j).1.sqrt();
        let mut members: Vec<_> =
            mode.variants.iter().copied().zip(mode.effects.iter().map(|b| b.abs())).collect();
        members.sort_by(|a, b| get_strength(b).total_cmp(&get_strength(a)));
        let mut state = self.likelihood.create_state();
        let add_member = |state: &mut L::State, variant: usize, effect: f64| {
            state.add(variant, state.choose_parameter(variant, self.prior.estimate_variance(effect)));
        };
        members.into_iter().take(size).for_each(|(j, effect)| add_member(&mut state, j, effect));
        let mut candidates = CandidateDistribution::new(self.likelihood.get_variant_count());
        while state.get_size() < size {
            state.weigh_candidates(target.kernel, &mut candidates);
            add_member(&mut state, candidates.find_max_weight().expect("enough variants with weight").0, 0.0);
        }
        state
    }

    /// The work limit in nominal nanoseconds: a few seconds at the default tolerance. Work is counted, not
    /// timed, so that the seed determines the result.
    fn compute_work_limit(&self) -> f64 {
        (self.likelihood.get_variant_count() as f64 / 5e3).clamp(0.4, 1.0)
            * 6e9
            * (0.01 / self.tolerance).powi(2).clamp(1.0, 30.0)
    }

    pub fn sample_posterior(&self, modes: &[Mode], job: &Job) -> Result<Posterior> {
        let likelihood = self.likelihood;
        let (variant_count, precision) = (likelihood.get_variant_count(), likelihood.get_max_precision());
        let modes: Vec<&Mode> = modes
            .iter()
            .filter(|mode| mode.log_posterior > modes[0].log_posterior - MAX_LOG_POSTERIOR_GAP)
            .collect();
        let effects = modes.iter().flat_map(|mode| &mode.effects);
        let effect_bound = 2.0
            * effects.fold(likelihood.compute_max_marginal_effect(), |max_effect, effect| {
                max_effect.max(effect.abs())
            });
        let rule = SharedRule::build_compact(self.prior, precision, effect_bound, 0.1 * self.tolerance);
        let max_slot_count = self.model_prior.get_max_size();
        let mut slot_count = if self.can_add_slots {
            max_slot_count.min(modes[0].variants.len() + INITIAL_EMPTY_SLOTS)
        } else {
            max_slot_count
        };
        let mode_specific = mark_mode_specific_variants(&modes, variant_count);
        let mut target = ChainTarget {
            kernel: likelihood.get_kernel(self.prior, &rule.nodes),
            grid: &VarianceGrid::new(&rule.nodes, precision),
            log_assignment_prior: self.compute_log_assignment_priors(slot_count),
            proposal_weights: compute_proposal_weights(&mode_specific, &[]),
            relative_error: vec![0.0; variant_count],
            pair_move_count: 1,
            schedule: ActiveSetSchedule::new(&vec![1.0; variant_count], 1.0),
        };
        let new_chain = |chain_index: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
            rng.set_stream(chain_index as u64);
            Chain::new(self.create_initial_state(modes[chain_index % modes.len()], &target), target.grid, rng)
        };
        let mut chains: Vec<Chain<L::State>> = (0..CHAIN_COUNT).map(new_chain).collect();
        let (mut traces, mut restart_count) = (Vec::<Trace>::new(), 0);
        let create_schedule = |pip: &[f64]| {
            ActiveSetSchedule::new(
                &pip.iter().zip(&mode_specific).map(|(a, b)| a + b).collect::<Vec<_>>(),
                L::ACTIVE_SHARE,
            )
        };
        loop {
            let mut run_chains = |target: &ChainTarget, traces: &mut Vec<Trace>, sweep_count: usize| {
                traces.resize_with(CHAIN_COUNT, || Trace::new(variant_count, slot_count));
                let chains = chains.par_iter_mut().zip(traces).with_max_len(1);
                chains.try_for_each(|(chain, trace)| chain.run_sweeps(target, sweep_count, trace, job))
            };
            if traces.is_empty() {
                for sweep_count in BURN_IN_SWEEPS {
                    run_chains(&target, &mut traces, sweep_count)?;
                    target.schedule = create_schedule(&estimate_burn_in_pips(&traces));
                    traces.clear();
                }
            }
            let sweep_count = traces.first().map_or(INITIAL_SWEEPS, |trace| trace.batch_length);
            run_chains(&target, &mut traces, sweep_count)?;
            let work_fraction =
                chains.iter().map(|chain| chain.elapsed_work).sum::<f64>() / self.compute_work_limit();
            let (pip, pip_se) = estimate_pips(&traces);
            let error = compute_max_error(&pip_se);
            let total_sweeps = (CHAIN_COUNT * traces[0].sweep_count) as f64;
            let size_probability: Vec<f64> = (0..=slot_count)
                .map(|size| traces.iter().map(|trace| trace.size_sums[size]).sum::<f64>() / total_sweeps)
                .collect();
            job.add_progress(
                (work_fraction.max((self.tolerance / error).powi(2)).min(1.0) - job.get_progress()).max(0.0),
            );

            if slot_count < max_slot_count && size_probability[slot_count] > 0.1 * self.tolerance {
                slot_count = max_slot_count.min(slot_count + 4 + slot_count / 2);
                target.log_assignment_prior = self.compute_log_assignment_priors(slot_count);
                traces.clear();
            } else if (error <= self.tolerance && total_sweeps as usize * slot_count >= MIN_SLOT_UPDATES)
                || work_fraction >= 1.0
            {
                let (sample, resolution) = merge_models(&traces, &pip);
                let (log_mean_bf, top_models) = Default::default();
                // Where Monte Carlo error is negligible, the numerical error dominates.
                let numerical_error = rule.error + kernel_f32::MAX_RELATIVE_ERROR;
                let compute_min_se = |pip: &f64| numerical_error * pip * (1.0 - pip) / SE_MULTIPLIER;
                let pip_se: Vec<f64> =
                    pip.iter().zip(pip_se).map(|(pip, se)| se.max(compute_min_se(pip))).collect();
                return Ok(Posterior {
                    error: compute_max_error(&pip_se),
                    pip,
                    pip_se,
                    size_probability,
                    log_mean_bf,
                    log_mass: None,
                    effects: average_effects(&traces),
                    sample,
                    resolution,
                    top_models,
                    work_count: total_sweeps,
                });
            } else if restart_count < 4 && restart_stuck_chains(&mut chains, &traces, &target) {
                restart_count += 1;
                traces.clear();
            } else {
                // Error that remains after the first check is usually due to slow mixing between modes.
                (target.proposal_weights, target.pair_move_count) =
                    (compute_proposal_weights(&mode_specific, &pip_se), 4);
                target.relative_error = pip
                    .iter()
                    .zip(&pip_se)
                    .map(|(&pip, se)| compute_relative_error(pip, se / error))
                    .collect();
                target.schedule = create_schedule(&pip);
            }
        }
    }
}

fn compute_max_error(pip_se: &[f64]) -> f64 {
    SE_MULTIPLIER * pip_se.iter().copied().fold(0.0, f64::max)
}

/// 1 for each variant that is in some but not all modes, and 0 for the others.
fn mark_mode_specific_variants(modes: &[&Mode], variant_count: usize) -> Vec<f64> {
    let mut mode_specific = vec![0.0; variant_count];
    for &j in modes.iter().flat_map(|mode| &mode.variants) {
        mode_specific[j] = f64::from(modes.iter().any(|mode| !mode.variants.contains(&j)));
    }
    mode_specific
}

/// The squared ratio of `normalised_se` to `pip`, at most 1. A variant that is specific to one mode has that
/// mode's relative error, however diffuse its signal. Low-PIP variants are excluded because the active-set
/// schedule inflates their relative error.
fn compute_relative_error(pip: f64, normalised_se: f64) -> f64 {
    if pip > 0.002 { (normalised_se / pip).powi(2).min(1.0) } else { 0.0 }
}

/// Proposal weights that favour mode-specific variants and those with the largest standard errors.
fn compute_proposal_weights(mode_specific: &[f64], pip_se: &[f64]) -> Vec<f64> {
    let mode_weight = 1.0 / mode_specific.iter().sum::<f64>().max(1.0);
    let variance_weight = 2.0 / pip_se.iter().map(|se| se * se).sum::<f64>().max(1e-300);
    let compute_weight = |(j, mode_specific): (usize, &f64)| {
        1e-9 + mode_specific * mode_weight + pip_se.get(j).map_or(0.0, |se| se * se * variance_weight)
    };
    mode_specific.iter().enumerate().map(compute_weight).collect()
}

/// Copies the best chain's state to each chain whose mean log posterior is far below it. Returns true if
/// there was any.
fn restart_stuck_chains(
    chains: &mut [Chain<impl ModelState>],
    traces: &[Trace],
    target: &ChainTarget,
) -> bool {
    let log_posteriors: Vec<f64> = traces.iter().map(Trace::get_mean_log_posterior).collect();
    let best_chain =
        (0..chains.len()).max_by(|&a, &b| log_posteriors[a].total_cmp(&log_posteriors[b])).expect("a chain");
    let stuck_chains: Vec<usize> = (0..chains.len())
        .filter(|&chain| log_posteriors[chain] < log_posteriors[best_chain] - MAX_LOG_POSTERIOR_GAP)
        .collect();
    let contents = chains[best_chain].get_slot_contents();
    stuck_chains.iter().for_each(|&chain| chains[chain].restart_from(&contents, target));
    !stuck_chains.is_empty()
}

/// The distinct visited models, plus auxiliary models for rarely visited variants, and the minimum PIP that
/// they resolve.
fn merge_models(traces: &[Trace], pip: &[f64]) -> (WeightedModels, f64) {
    let visit_count = traces.iter().map(|trace| trace.visited.len()).sum::<usize>() as f64;
    let resolution = (4.0 / (CHAIN_COUNT * traces[0].sweep_count.min(512) * AUXILIARY_DRAW_COUNT) as f64)
        .max(MIN_AUXILIARY_PROBABILITY);
    let mut weights: BTreeMap<&[usize], f64> = BTreeMap::new();
    let mut counts = vec![0.0; pip.len()];
    for (model, _) in traces.iter().flat_map(|trace| trace.visited.iter()) {
        *weights.entry(model).or_default() += 1.0 / visit_count;
        model.iter().for_each(|&j| counts[j] += 1.0);
    }
    let auxiliary_models =
        || traces.iter().flat_map(|trace| trace.auxiliary_models.iter().zip(&trace.auxiliary_variants));
    auxiliary_models().for_each(|(_, &j)| counts[j] += 1.0);
    for ((model, _), &j) in
        auxiliary_models().filter(|&(_, &j)| pip[j] >= resolution && pip[j] * visit_count < 8.0)
    {
        *weights.entry(model).or_default() += pip[j] / counts[j];
    }
    (weights.into_iter().collect(), resolution)
}
