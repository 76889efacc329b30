//! The posterior's normalising constant, estimated from a sample by bridge sampling (Meng and Wong 1996).

use super::signals::Signal;
use crate::base::error::Result;
use crate::base::log_space::log_sum_exp;
use crate::infer::models::WeightedModels;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const DRAW_COUNT: usize = 512;

/// A normalised approximation to the posterior. It draws at most one variant from each signal, and every
/// other variant independently.
struct ProposalDistribution {
    /// Variants with their inclusion probabilities, sorted by group. A group's variants are mutually
    /// exclusive.
    entries: Vec<ProposalEntry>,
    /// For each variant, its group and its log odds against no variant of that group.
    group_log_odds: Vec<(usize, f64)>,
    log_null_probability: f64,
}

struct ProposalEntry {
    group: usize,
    variant: usize,
    probability: f64,
}

impl ProposalDistribution {
    fn new(pip: &[f64], signals: &[Signal]) -> Self {
        let mut entries: Vec<ProposalEntry> =
            (0..pip.len()).map(|j| ProposalEntry { group: j, variant: j, probability: pip[j] }).collect();
        for signal in signals {
            // Use scaled PIPs, because the signal's own probabilities would overfit the sample.
            let scale = (signal.compute_total_probability()
                / signal.variants.iter().map(|&j| pip[j]).sum::<f64>())
            .min(1.0);
            for &j in &signal.variants {
                (entries[j].group, entries[j].probability) = (signal.variants[0], scale * pip[j]);
            }
        }
        entries.sort_by_key(|entry| entry.group);
        let (mut group_log_odds, mut log_null_probability) = (vec![(0, 0.0); pip.len()], 0.0);
        for group in entries.chunk_by(|a, b| a.group == b.group) {
            let empty_probability =
                (1.0 - group.iter().map(|entry| entry.probability).sum::<f64>()).max(1e-9);
            log_null_probability += empty_probability.ln();
            group.iter().for_each(|entry| {
                group_log_odds[entry.variant] = (entry.group, (entry.probability / empty_probability).ln())
            });
        }
        Self { entries, group_log_odds, log_null_probability }
    }

    fn compute_log_probability(&self, model: &[usize]) -> f64 {
        let log_odds = |(k, &j): (usize, &usize)| {
            let (group, log_odds) = self.group_log_odds[j];
            if model[..k].iter().any(|&i| self.group_log_odds[i].0 == group) {
                f64::NEG_INFINITY
            } else {
                log_odds
            }
        };
        self.log_null_probability + model.iter().enumerate().map(log_odds).sum::<f64>()
    }

    /// A Latin hypercube sample with a fixed seed: each variant is assigned to a number of models
    /// proportional to its probability.
    fn draw_models(&self) -> WeightedModels {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut models = vec![Vec::new(); DRAW_COUNT];
        for group in self.entries.chunk_by(|a, b| a.group == b.group) {
            let (mut cumulative_count, mut assigned_count) = (rng.random::<f64>(), 0);
            for entry in group {
                cumulative_count += entry.probability * DRAW_COUNT as f64;
                while assigned_count < DRAW_COUNT.min(cumulative_count as usize) {
                    models.swap(assigned_count, rng.random_range(assigned_count..DRAW_COUNT));
                    models[assigned_count].push(entry.variant);
                    assigned_count += 1;
                }
            }
        }
        models.iter_mut().for_each(|model| model.sort_unstable());
        models.iter().map(|model| (&model[..], 1.0 / DRAW_COUNT as f64)).collect()
    }
}

/// Estimates the log normalising constant `log Z`. With `w` the ratio of unnormalised posterior to proposal
/// probability, `Z` solves `E_proposal[w / (w + Z)] = E_posterior[Z / (w + Z)]`; iteration stops at a step
/// below 1e-3.
///
/// `log_weights` are the log prior plus log Bayes factor of the models in `sample`, and `compute_log_weights`
/// computes them for other models.
pub fn estimate_log_normaliser(
    sample: &WeightedModels,
    log_weights: &[f64],
    pip: &[f64],
    signals: &[Signal],
    compute_log_weights: impl FnOnce(&WeightedModels) -> Result<Vec<f64>>,
) -> Result<f64> {
    let proposal = ProposalDistribution::new(pip, signals);
    let draws = proposal.draw_models();
    let compute_log_ratios = |models: &WeightedModels, log_weights: &[f64]| -> Vec<(f64, f64)> {
        let ratios = models.iter().zip(log_weights).filter(|(_, log_weight)| log_weight.is_finite());
        ratios
            .map(|((model, frequency), log_weight)| {
                (frequency, log_weight - proposal.compute_log_probability(model))
            })
            .collect()
    };
    let (proposal_ratios, posterior_ratios) =
        (compute_log_ratios(&draws, &compute_log_weights(&draws)?), compute_log_ratios(sample, log_weights));
    // The total mass of the distinct sampled models is a lower bound.
    let lower_bound = log_sum_exp(log_weights.iter().copied().filter(|log_weight| log_weight.is_finite()));
    let mut log_normaliser = lower_bound;
    for _ in 0..20 {
        let compute_bridge_mean = |ratios: &[(f64, f64)], sign: f64| -> f64 {
            ratios
                .iter()
                .map(|(frequency, log_ratio)| frequency / (1.0 + (sign * (log_ratio - log_normaliser)).exp()))
                .sum()
        };
        let step =
            (compute_bridge_mean(&proposal_ratios, -1.0) / compute_bridge_mean(&posterior_ratios, 1.0)).ln();
        if !step.is_finite() || step.abs() < 1e-3 {
            break;
        }
        log_normaliser += step;
    }
    Ok(log_normaliser.max(lower_bound))
}
