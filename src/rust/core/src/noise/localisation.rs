//! Where each signal lies according to the variants' own z-scores.
//!
//! The Bayes factor of one causal variant depends on its own z-score alone, however wrong the LD. A Gaussian
//! error in the LD loses that, because it allows a proxy's correlation with the causal variant to exceed 1. So
//! each signal is located again from the z-scores given the other signals, with only the noise that those cause.

use super::components::compute_dot_product;
use super::effective_ld::Information;
use super::estimation::NoiseFit;
use super::outliers::OutlierPosterior;
use super::single_effects::{SingleEffect, integrate_effect, normalise_log_weights};
use super::study::Study;
use faer::{Mat, MatRef};
use rayon::prelude::*;

/// The chi-square of the signals that LD error hides, as a share of that of the signals found.
const HIDDEN_SIGNAL_SHARE: f64 = 0.02;
/// The LD score of the difference between two proxies, through which the polygenic background moves it. It is
/// that of a rare haplotype.
const DIFFERENCE_LD_SCORE: f64 = 3.0;
/// A variant's own z-score has half the weight when measurement error gives its log Bayes factor this variance.
const MAX_LOG_BF_VARIANCE: f64 = 2.0;
/// The largest likelihood factor. It applies to a variant as a further signal too, which must stay improbable.
const MAX_FACTOR: f64 = 20.0;
/// The probability that a variant keeps when its own z-score rules it out, so that it can be a further signal.
const MIN_LOCATION_PROBABILITY: f64 = 1e-4;
/// A variant less probable than this under the Gaussian likelihood does not lower the factors of the others.
const MIN_GAUSSIAN_PROBABILITY: f64 = 3e-3;
/// A variant is detached from its LD if its own z-score gives it this probability, and no factor could.
const MIN_DETACHED_PROBABILITY: f64 = 1e-3;
/// The probability that a z-score far below its prediction is itself wrong, and not the LD behind the prediction.
const STATISTIC_ERROR_PROBABILITY: f64 = 0.1;

/// One signal of the pilot fit. Vectors have an entry for each row of the study.
pub struct SignalLocation {
    pub probability: f64,
    /// The posterior of its location under the Gaussian likelihood, and with the exact Bayes factors.
    pub gaussian: Vec<f64>,
    pub exact: Vec<f64>,
    /// The z-scores given the other signals, their variance, and the chi-square of those signals.
    pub conditional_z: Vec<f64>,
    pub variance: f64,
    pub others_explained: f64,
}

impl SignalLocation {
    /// Leaves out the effects of the variants that are in every model.
    pub fn locate_all(
        study: &Study,
        pivot_ld: MatRef<f64>,
        fit: &NoiseFit,
        information: &Information,
    ) -> Vec<Self> {
        let (effects, total) = (&fit.effects.effects, fit.effects.compute_mean());
        let others = Mat::from_fn(study.pivot_count, effects.len(), |j, k| total[j] - effects[k].mean[j]);
        let (others_score, others_z) = (information.multiply_pivots(others.as_ref()), pivot_ld * &others);
        let locate = |k: usize| {
            let (score, z) = (others_score.col_as_slice(k), others_z.col_as_slice(k));
            let explained = compute_dot_product(others.col_as_slice(k), z).max(0.0);
            Self::new(study, fit, information, &effects[k], score, z, explained)
        };
        (study.forced_count..effects.len())
            .into_par_iter()
            .filter(|&k| effects[k].probability > 0.0)
            .map(locate)
            .collect()
    }

    /// True if the LD of `row` so misfits the z-scores that a factor cannot give it its probability.
    pub fn is_detached(&self, row: usize) -> bool {
        self.probability * self.exact[row] > MIN_DETACHED_PROBABILITY
            && self.probability > 0.5
            && self.gaussian[row] < MIN_GAUSSIAN_PROBABILITY * self.exact[row]
    }

    /// The other signals contribute `others_score` to the score and `others_z` to the z-scores.
    fn new(
        study: &Study,
        fit: &NoiseFit,
        information: &Information,
        effect: &SingleEffect,
        others_score: &[f64],
        others_z: &[f64],
        others_explained: f64,
    ) -> Self {
        let (rows, components) = (|| 0..study.get_row_count(), &fit.components);
        let compute_log_bf =
            |score: f64, precision: f64| integrate_effect(score, precision, fit.effects.prior_variance).0;
        let mut gaussian: Vec<f64> = rows()
            .map(|j| compute_log_bf(information.score[j] - others_score[j], information.precision[j]))
            .collect();
        normalise_log_weights(&mut gaussian, f64::NEG_INFINITY);

        let mean_square: f64 = rows().map(|j| gaussian[j] * (others_z[j] * study.rarity[j]).powi(2)).sum();
        let variance = components.residual_variance
            + components
                .compute_ld_variance(others_explained + HIDDEN_SIGNAL_SHARE * fit.explained, mean_square)
            + HIDDEN_SIGNAL_SHARE * components.get_gross_error() * fit.explained
            + DIFFERENCE_LD_SCORE * fit.polygenic_variance;
        let conditional_z: Vec<f64> = rows().map(|j| information.corrected_z[j] - others_z[j]).collect();
        let get_validity = |j: usize| information.outliers[j].get_validity().max(f64::MIN_POSITIVE);
        let compute_exact_log_bf = |j: usize| {
            let z = conditional_z[j] / (1.0 + study.sample_noise[j]).sqrt();
            get_validity(j).ln() + compute_log_bf(z / variance, 1.0 / variance)
        };
        let log_bfs: Vec<f64> = rows().map(compute_exact_log_bf).collect();
        let mut exact = log_bfs.clone();
        normalise_log_weights(&mut exact, f64::NEG_INFINITY);

        // A variant's own z-score decides in so far as measurement error leaves its log Bayes factor intact.
        let lead_noise = compute_dot_product(&exact, &study.sample_noise);
        let sensitivity = effect.mean_square.iter().sum::<f64>()
            / (effect.probability * variance * variance)
            / MAX_LOG_BF_VARIANCE;
        let compute_reliability = |j: usize| {
            let noise =
                components.compute_measurement_variance(study, j, information.fitted_z[j], lead_noise);
            get_validity(j) / (1.0 + sensitivity * noise)
        };
        let reliability: Vec<f64> = rows().map(compute_reliability).collect();
        rows().for_each(|j| exact[j] = log_bfs[j] + reliability[j].max(f64::MIN_POSITIVE).ln());
        normalise_log_weights(&mut exact, f64::NEG_INFINITY);
        let reliable_mass = compute_dot_product(&reliability, &gaussian);
        rows().for_each(|j| exact[j] = reliable_mass * exact[j] + (1.0 - reliability[j]) * gaussian[j]);
        Self { probability: effect.probability, gaussian, exact, conditional_z, variance, others_explained }
    }
}

/// For each row of the study, the factor that takes the Gaussian likelihood to the exact one.
pub struct LocationFactors(Vec<f64>);

impl LocationFactors {
    pub fn new(row_count: usize) -> Self {
        Self(vec![1.0; row_count])
    }

    /// The rows hold `share` of the signal, and variants without LD need the factor `other_ratio` for the rest.
    /// Returns the number by which all of these are multiplied to keep them within [`MAX_FACTOR`].
    pub fn add_signal(&mut self, signal: &SignalLocation, share: f64, other_ratio: f64) -> f64 {
        let get_exact = |row: usize| if signal.is_detached(row) { 0.0 } else { share * signal.exact[row] };
        let pairs = || (0..signal.exact.len()).map(get_exact).zip(&signal.gaussian);
        let ratios = pairs().map(|(exact, gaussian)| exact / (gaussian + MIN_GAUSSIAN_PROBABILITY));
        let scale = MAX_FACTOR / ratios.fold(other_ratio.max(MAX_FACTOR), f64::max);
        for (factor, (exact, gaussian)) in self.0.iter_mut().zip(pairs()) {
            let ratio = (scale * (exact + MIN_LOCATION_PROBABILITY)
                / (gaussian + scale * MIN_LOCATION_PROBABILITY))
                .min(MAX_FACTOR);
            *factor = (*factor * (1.0 + signal.probability.min(1.0) * (ratio - 1.0))).min(MAX_FACTOR);
        }
        scale
    }

    /// The factors, with a mean of at most 1 so that they raise the number of signals under no prior.
    pub fn normalise(self, outliers: &[OutlierPosterior]) -> impl Iterator<Item = f64> {
        let mean = (self.0.iter().sum::<f64>() / self.0.len() as f64).max(1.0);
        let get_weight = |attenuation: f64| 1.0 - (1.0 - STATISTIC_ERROR_PROBABILITY) * attenuation.min(1.0);
        self.0
            .into_iter()
            .zip(outliers.iter().map(|outlier| outlier.attenuation))
            .map(move |(factor, attenuation)| factor / mean * get_weight(attenuation))
    }
}
