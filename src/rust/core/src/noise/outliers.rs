//! Swapped alleles and outliers, weighed against ordinary noise and against a further signal.

use super::single_effects::{integrate_effect, normalise_log_weights};
use crate::base::log_space::log_sum_exp;
use crate::base::matrix::multiply_in_blocks;
use faer::{Col, Mat, MatRef};

/// The prior probabilities of swapped alleles, where no other variant has them, and of a gross error.
const SWAP_PROBABILITY: f64 = 1e-4;
const OUTLIER_PROBABILITY: f64 = 1e-5;
/// Errors of LD have heavy tails: with this probability, a variant's noise has this many times its variance.
const TAIL_PROBABILITY: f64 = 1e-3;
const TAIL_VARIANCE: f64 = 25.0;
/// An error that is less probable than this is ignored.
const MIN_PROBABILITY: f64 = 1e-3;

/// The priors of one locus.
#[derive(Clone, Copy)]
pub struct OutlierPrior {
    /// The share of the variants that have been found swapped.
    pub swap_share: f64,
    /// The prior probability and variance of a further signal at one variant.
    pub signal_probability: f64,
    pub signal_variance: f64,
}

/// What the other variants say about one variant.
pub struct Prediction {
    pub z: f64,
    /// `z` less its prediction, and the variance of that.
    pub residual: f64,
    pub variance: f64,
    /// The share of an effect at this variant that would be in `residual`.
    pub slope: f64,
    /// The likelihood of an effect at this variant.
    pub score: f64,
    pub precision: f64,
}

/// One variant's posterior.
#[derive(Debug, Clone, Copy, Default)]
pub struct OutlierPosterior {
    pub swap_probability: f64,
    pub outlier_probability: f64,
    /// The probability of a gross error or the tail, times how far the z-score is below its prediction, from 0 to 1.
    pub attenuation: f64,
    /// The expected error of the z-score, which comes from a swap.
    pub error: f64,
    /// The variance that remains from a swap or a gross error, and that from the tail of the noise.
    pub variance: f64,
    pub tail_variance: f64,
}

impl OutlierPosterior {
    /// From 0 to 1, how far the corrected z-score can be used on its own: its sign is certain and it is no outlier.
    pub fn get_validity(&self) -> f64 {
        (1.0 - self.outlier_probability) * (1.0 - 2.0 * self.swap_probability).powi(2)
    }

    pub fn get_total_variance(&self) -> f64 {
        self.variance + self.tail_variance
    }
}

impl Prediction {
    /// A gross error is on the scale of the z-score and of its prediction.
    fn get_outlier_variance(&self) -> f64 {
        TAIL_VARIANCE * self.variance + self.z * self.z + (self.z - self.residual).powi(2)
    }

    fn create_posterior(
        &self,
        [swap_probability, outlier_probability, tail_probability]: [f64; 3],
    ) -> OutlierPosterior {
        let error = 2.0 * self.z * swap_probability;
        // Only proxies can tell an error from a signal. Without them, an improbable error must not weaken one.
        let predicted_share = (1.0 - self.slope).clamp(0.0, 1.0);
        let outlier_share = predicted_share + (1.0 - predicted_share) * outlier_probability;
        let (observed, predicted) = (self.z * self.z, (self.z - self.residual).powi(2));
        let shortfall = (predicted - observed).max(0.0) / (predicted + observed + self.variance);
        OutlierPosterior {
            attenuation: (outlier_probability + tail_probability) * shortfall,
            swap_probability,
            outlier_probability,
            error,
            variance: error * (2.0 * self.z - error)
                + outlier_probability * outlier_share * self.get_outlier_variance(),
            tail_variance: tail_probability * predicted_share.powi(2) * TAIL_VARIANCE * self.variance,
        }
    }
}

impl OutlierPrior {
    /// The log odds of a swap, a gross error and the tail, against ordinary noise or a signal.
    fn compute_log_odds(&self, prediction: &Prediction) -> [f64; 3] {
        let &Prediction { z, residual, variance, score, precision, .. } = prediction;
        let compute_log_bf =
            |error_variance: f64| integrate_effect(residual / variance, 1.0 / variance, error_variance).0;
        let log_signal =
            self.signal_probability.ln() + integrate_effect(score, precision, self.signal_variance).0;
        let log_alternative = log_sum_exp([0.0, log_signal]);
        [
            (SWAP_PROBABILITY + self.swap_share).ln() + 2.0 * z * (residual - z) / variance,
            OUTLIER_PROBABILITY.ln() + compute_log_bf(prediction.get_outlier_variance()),
            TAIL_PROBABILITY.ln() + compute_log_bf(TAIL_VARIANCE * variance),
        ]
        .map(|log_odds| log_odds - log_alternative)
    }

    /// The posterior of a variant that no other prediction depends on.
    pub fn compute_posterior(&self, prediction: &Prediction) -> OutlierPosterior {
        let mut weights = self.compute_log_odds(prediction);
        normalise_log_weights(&mut weights, 0.0);
        prediction.create_posterior(weights)
    }

    /// The posteriors of the pivots, given the inverse `P` of the marginal covariance of `z`, which includes
    /// `R diag(effect_variances) R`.
    ///
    /// One wrong z-score spoils its proxies' predictions. So errors are found one at a time, each shared out over
    /// the variants that could have it, and `P` is updated for their variance.
    pub fn find_outliers(
        &mut self,
        z: &[f64],
        ld: MatRef<f64>,
        mut inverse: Mat<f64>,
        effect_variances: &[f64],
    ) -> Vec<OutlierPosterior> {
        let count = z.len();
        let weighted_ld = multiply_in_blocks(inverse.as_ref(), ld);
        let mut slope = Col::from_fn(count, |j| weighted_ld[(j, j)]);
        let mut precision = Col::from_fn(count, |j| ld.col(j).transpose() * weighted_ld.col(j));
        let (mut corrected, mut posteriors) =
            (Col::from_fn(count, |j| z[j]), vec![OutlierPosterior::default(); count]);
        let mut unassigned = vec![1.0; count];
        // The weight of each further search falls to 0 as the last error found becomes doubtful.
        let mut search_weight = 1.0;
        self.swap_share = 0.0;
        for _ in 0..count.div_ceil(2) {
            let weighted = &inverse * &corrected;
            let score = ld * &weighted;
            // Without the variant's own effect, which competes with an error to explain it.
            let predict = |j: usize| {
                let growth = 1.0 / (1.0 - effect_variances[j] * precision[j]).clamp(1e-9, 1.0);
                let gain = effect_variances[j] * growth * slope[j];
                let variance = 1.0 / (inverse[(j, j)] + gain * slope[j]).max(f64::MIN_POSITIVE);
                let residual = (weighted[j] + gain * score[j]) * variance;
                Prediction {
                    z: corrected[j],
                    residual,
                    variance,
                    slope: slope[j] * growth * variance,
                    score: score[j] * growth,
                    precision: precision[j] * growth,
                }
            };
            let predictions: Vec<Prediction> = (0..count).map(predict).collect();
            let compute_log_odds =
                |j: usize| self.compute_log_odds(&predictions[j]).map(|x| x + f64::ln(unassigned[j]));
            let mut weights: Vec<[f64; 3]> = (0..count).map(compute_log_odds).collect();
            normalise_log_weights(weights.as_flattened_mut(), 0.0);
            let mut total = 0.0;
            for (j, weights) in weights.iter().enumerate() {
                // The subtraction keeps the update continuous while most variants are skipped.
                let weights = weights.map(|weight| {
                    (search_weight * (weight - MIN_PROBABILITY) / (1.0 - MIN_PROBABILITY)).max(0.0)
                });
                let probability: f64 = weights.iter().sum();
                if probability == 0.0 {
                    continue;
                }
                let (found, sum) = (predictions[j].create_posterior(weights), &mut posteriors[j]);
                sum.swap_probability += found.swap_probability * unassigned[j];
                sum.outlier_probability += found.outlier_probability * unassigned[j];
                sum.attenuation += found.attenuation * unassigned[j];
                sum.error += found.error;
                sum.variance += found.variance;
                sum.tail_variance += found.tail_variance;
                (corrected[j], unassigned[j]) =
                    (z[j] - sum.error, unassigned[j] * (1.0 - probability).max(0.0));
                self.swap_share += found.swap_probability / count as f64;
                total += probability;

                let column = inverse.col(j).to_owned();
                let (linked, gain) = (ld * &column, 1.0 / (column[j] + 1.0 / found.get_total_variance()));
                for k in 0..count {
                    slope[k] -= gain * column[k] * linked[k];
                    precision[k] -= gain * linked[k] * linked[k];
                    let factor = gain * column[k];
                    let entries = inverse.col_as_slice_mut(k).iter_mut();
                    entries.zip(column.iter()).for_each(|(entry, value)| *entry -= factor * value);
                }
            }
            search_weight = (4.0 * total - 1.0).min(1.0);
            if search_weight <= 0.0 {
                break;
            }
        }
        posteriors
    }
}
