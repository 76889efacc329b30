//! The pilot fit: a mean-field sum of single effects (Wang et al. 2020) among the pivots.
//!
//! It runs a fixed number of passes, so it is a continuous function of the data.

use super::study::Study;
use crate::base::log_space::log_sum_exp;
use crate::likelihood::stepwise::MAX_SIGNALS;
use faer::{Col, ColRef, Mat, MatRef};

/// The least prior variance of an effect, in squared z-scores: that of genome-wide significance.
const MIN_EFFECT_VARIANCE: f64 = 25.0;
/// Effects after one that is less probable than this are ignored.
const MIN_EFFECT_PROBABILITY: f64 = 1e-3;

/// One effect's posterior. Each vector has an entry for each pivot.
#[derive(Clone)]
pub struct SingleEffect {
    /// The mean and the mean square, counting 0 where the effect is elsewhere.
    pub mean: Col<f64>,
    pub mean_square: Vec<f64>,
    /// The probability that the effect exists.
    pub probability: f64,
    /// The log prior odds that it exists at one of its probable variants.
    log_prior_odds: f64,
}

pub struct SingleEffectsFit {
    /// The first are those of the variants that are in every model.
    pub effects: Vec<SingleEffect>,
    pub prior_variance: f64,
    /// The largest number of effects other than those.
    pub max_count: usize,
    pivot_count: usize,
    forced_count: usize,
    log_variant_count: f64,
}

fn get_prior_variance(z: &[f64]) -> f64 {
    z.iter().map(|z| 0.5 * z * z).fold(MIN_EFFECT_VARIANCE, f64::max)
}

/// The log Bayes factor, mean and variance of a `N(0, prior_variance)` effect with this score and precision.
pub fn integrate_effect(score: f64, precision: f64, prior_variance: f64) -> (f64, f64, f64) {
    let variance = 1.0 / (precision.max(0.0) + 1.0 / prior_variance);
    (0.5 * (variance * score * score + (variance / prior_variance).ln()), variance * score, variance)
}

/// Converts log weights to probabilities, against an alternative of log weight `log_alternative`.
pub fn normalise_log_weights(weights: &mut [f64], log_alternative: f64) {
    let peak = weights.iter().copied().fold(log_alternative, f64::max);
    // Terms below exp(-40) are 0, which keeps subnormal numbers out of later products.
    weights
        .iter_mut()
        .for_each(|weight| *weight = if *weight > peak - 40.0 { (*weight - peak).exp() } else { 0.0 });
    let total = weights.iter().sum::<f64>() + (log_alternative - peak).exp();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

impl SingleEffectsFit {
    pub fn new(study: &Study) -> Self {
        Self {
            effects: Vec::new(),
            prior_variance: get_prior_variance(&study.z),
            max_count: MAX_SIGNALS,
            pivot_count: study.pivot_count,
            forced_count: study.forced_count,
            log_variant_count: (study.locus_size as f64).ln(),
        }
    }

    /// Updates each effect in turn under the likelihood `exp(score'b - b'precision b / 2)`. The prior odds of an
    /// effect are its last posterior probability or that of the effect before it, whichever is larger.
    pub fn update(&mut self, score: &[f64], precision: MatRef<f64>) {
        let count = self.pivot_count;
        let mut residual = ColRef::from_slice(score) - precision * ColRef::from_slice(&self.compute_mean());
        let null_terms: Vec<_> =
            (0..count).map(|j| integrate_effect(0.0, precision[(j, j)], self.prior_variance)).collect();
        let mut prior_odds = 1.0f64;
        for index in 0..count.min(self.forced_count + self.max_count) {
            match self.effects.get(index) {
                Some(effect) => {
                    residual += precision * &effect.mean;
                    prior_odds = prior_odds.max(effect.probability);
                }
                None if prior_odds < MIN_EFFECT_PROBABILITY => break,
                None => {}
            }
            let is_forced = index < self.forced_count;
            let get_mean = |j: usize| null_terms[j].2 * residual[j];
            let get_log_weight = |j: usize| {
                let is_allowed = if is_forced { j == index } else { j >= self.forced_count };
                if is_allowed { null_terms[j].0 + 0.5 * get_mean(j) * residual[j] } else { f64::NEG_INFINITY }
            };
            let mut location: Vec<f64> = (0..count).map(get_log_weight).collect();
            let log_null =
                if is_forced { f64::NEG_INFINITY } else { self.log_variant_count - prior_odds.ln() };
            normalise_log_weights(&mut location, log_null);
            let probability: f64 = location.iter().sum();
            let shares = location.iter().filter(|&&x| x > 0.0).map(|x| x / probability);
            let entropy: f64 = shares.map(|share| -share * share.ln()).sum();
            let effect = SingleEffect {
                mean: Col::from_fn(count, |j| location[j] * get_mean(j)),
                mean_square: (0..count)
                    .map(|j| location[j] * (get_mean(j).powi(2) + null_terms[j].2))
                    .collect(),
                probability,
                log_prior_odds: entropy - log_null,
            };
            residual -= precision * &effect.mean;
            prior_odds = effect.probability;
            self.effects.splice(index..self.effects.len().min(index + 1), [effect]);
        }
        while self.effects.pop_if(|effect| effect.probability < MIN_EFFECT_PROBABILITY).is_some() {}
    }

    /// The change in a log marginal likelihood when each effect may be absent and pays for its selection. That
    /// likelihood takes the effects as given, with their mean squares as variances. `directions` is `R` times
    /// [`Self::get_means`], and it and `z` are whitened by the marginal covariance.
    pub fn compute_selection_correction(&self, directions: MatRef<f64>, z: ColRef<f64>) -> f64 {
        let correct = |(effect, direction): (&SingleEffect, ColRef<f64>)| {
            let (size, variance) =
                (effect.mean.norm_l1().max(1e-100), effect.mean_square.iter().sum::<f64>());
            let (score, precision) =
                (direction.transpose() * z / size, direction.squared_norm_l2() / (size * size));
            // The likelihood of the effect when the covariance does not include it.
            let growth = 1.0 / (1.0 - variance * precision).max(1e-12);
            let compute_log_bf =
                |variance: f64| integrate_effect(score * growth, precision * growth, variance).0;
            let (given, selected) = (compute_log_bf(variance), compute_log_bf(variance / effect.probability));
            effect.probability.min(1.0) * (log_sum_exp([0.0, effect.log_prior_odds + selected]) - given)
        };
        let effects = self.effects.iter().zip(directions.col_iter()).skip(self.forced_count);
        effects.filter(|(effect, _)| effect.probability > 0.0).map(correct).sum()
    }

    /// A column for each effect.
    pub fn get_means(&self) -> Mat<f64> {
        Mat::from_fn(self.pivot_count, self.effects.len(), |j, k| self.effects[k].mean[j])
    }

    pub fn compute_mean(&self) -> Vec<f64> {
        (0..self.pivot_count).map(|j| self.effects.iter().map(|effect| effect.mean[j]).sum()).collect()
    }

    pub fn compute_mean_square(&self) -> Vec<f64> {
        (0..self.pivot_count).map(|j| self.effects.iter().map(|effect| effect.mean_square[j]).sum()).collect()
    }

    /// Each effect's probability, and its mean absolute size times `se` if it exists.
    pub fn summarise_sizes(&self, se: &[f64]) -> Vec<(f64, f64)> {
        let summarise = |effect: &SingleEffect| {
            let total: f64 = effect.mean.iter().zip(se).map(|(mean, se)| mean.abs() * se).sum();
            (effect.probability, total / effect.probability)
        };
        self.effects.iter().filter(|effect| effect.probability > 0.0).map(summarise).collect()
    }
}

/// As [`SingleEffectsFit::summarise_sizes`], for one effect and no LD.
pub fn summarise_marginal_sizes(z: &[f64], se: &[f64]) -> Vec<(f64, f64)> {
    let prior_variance = get_prior_variance(z);
    let log_bfs: Vec<f64> = z.iter().map(|&z| integrate_effect(z, 1.0, prior_variance).0).collect();
    let log_total = log_sum_exp(log_bfs.iter().copied().chain([(z.len() as f64).ln()]));
    (0..z.len()).map(|j| ((log_bfs[j] - log_total).exp(), z[j].abs() * se[j])).collect()
}
