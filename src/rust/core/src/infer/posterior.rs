//! The posterior over models, in the form that both enumeration and sampling return.

use crate::infer::models::WeightedModels;

/// The number of most probable models that are retained.
pub const TOP_MODEL_COUNT: usize = 1000;

#[derive(Debug, Clone)]
pub struct Posterior {
    pub pip: Vec<f64>,
    /// Monte Carlo standard errors; zero after enumeration.
    pub pip_se: Vec<f64>,
    /// An estimate of the maximum absolute error in a PIP.
    pub error: f64,
    /// The probability of each size from 0 to the maximum.
    pub size_probability: Vec<f64>,
    /// For each size from 1, the log of the prior mean of the Bayes factor. Empty after sampling.
    pub log_mean_bf: Vec<f64>,
    /// The log of the sum of unnormalised prior times Bayes factor. `None` after sampling.
    pub log_mass: Option<f64>,
    /// Each variant's mean and mean square effect given that it is causal, if it was drawn. Empty after
    /// enumeration.
    pub effects: Vec<Option<(f64, f64)>>,
    /// Models whose weights are unbiased for the posterior.
    pub sample: WeightedModels,
    /// The minimum PIP at which a variant is in `sample` with high probability.
    pub resolution: f64,
    /// Candidates for the most probable models, with their probabilities. Empty after sampling.
    pub top_models: WeightedModels,
    /// The number of models enumerated or sweeps sampled.
    pub work_count: f64,
}

/// Weighted sums of one variant's effect and of its square.
#[derive(Debug, Clone, Copy, Default)]
pub struct EffectSums {
    weight: f64,
    first_moment: f64,
    second_moment: f64,
}

impl EffectSums {
    pub fn add(&mut self, weight: f64, mean: f64, variance: f64) {
        if variance.is_finite() {
            *self = self.merge(Self {
                weight,
                first_moment: weight * mean,
                second_moment: weight * (mean * mean + variance),
            });
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            first_moment: self.first_moment + other.first_moment,
            second_moment: self.second_moment + other.second_moment,
        }
    }

    /// The mean and the mean square, or `None` if the total weight is zero.
    pub fn compute_moments(self) -> Option<(f64, f64)> {
        (self.weight > 0.0).then(|| (self.first_moment / self.weight, self.second_moment / self.weight))
    }
}
