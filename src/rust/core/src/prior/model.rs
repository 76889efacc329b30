//! The prior over models: a weight for each size, times the product of the weights of the model's variants.

use crate::base::error::{Error, Result};
use crate::base::log_space::log_sum_exp;
use std::ops::RangeInclusive;

pub enum SizePrior<'a> {
    /// Each variant of weight 1 is causal independently, with this probability.
    Binomial { probability: f64, allow_none: bool },
    /// As `Binomial`, with a probability that has the distribution Beta(2, b) and this mean. The number of causal
    /// variants is then close to negative binomial, so each signal that is found makes further ones more probable.
    BetaBinomial { mean_probability: f64, allow_none: bool },
    /// The relative probability of each model size, starting at 0.
    Explicit(&'a [f64]),
}

#[derive(Debug, Clone)]
pub struct ModelPrior {
    log_weight: Vec<f64>,
    log_count: Vec<f64>,
}

impl ModelPrior {
    /// The prior for sizes up to `max_size`. The variants' `weights` have mean 1. Every model holds the
    /// variants `forced`, whose own weights are ignored.
    pub fn new(sizes: &SizePrior, weights: &[f64], forced: &[usize], max_size: usize) -> Result<Self> {
        // Elementary symmetric polynomials of the weights, normalised to sum to 1 to prevent overflow.
        let mut sums = vec![0.0; max_size + 1];
        let variant_count = weights.len().max(1) as f64;
        sums[forced.len()] = 1.0;
        for (_, weight) in weights.iter().enumerate().filter(|(j, _)| !forced.contains(j)) {
            (1..=max_size).rev().for_each(|size| sums[size] += sums[size - 1] * (weight / variant_count));
        }
        let log_count: Vec<f64> = sums
            .iter()
            .enumerate()
            .map(|(size, sum)| sum.ln() + (size as f64 - forced.len() as f64) * variant_count.ln())
            .collect();
        let log_weight = log_count.iter().enumerate().map(|(size, &log_count)| match *sizes {
            _ if log_count == f64::NEG_INFINITY => log_count,
            SizePrior::Binomial { allow_none: false, .. }
            | SizePrior::BetaBinomial { allow_none: false, .. }
                if size == 0 =>
            {
                f64::NEG_INFINITY
            }
            SizePrior::BetaBinomial { mean_probability, .. } => {
                // B(2 + size, b + p - size), relative to its value at size 0.
                let b = 2.0 / mean_probability - 2.0;
                (1..=size).map(|k| ((k + 1) as f64 / (b + variant_count - k as f64)).ln()).sum()
            }
            SizePrior::Binomial { probability, .. } => size as f64 * (probability / (1.0 - probability)).ln(),
            SizePrior::Explicit(probabilities) => probabilities[size].ln() - log_count,
        });
        let prior = Self { log_weight: log_weight.collect(), log_count };
        if prior.compute_log_mass(1..=max_size) == f64::NEG_INFINITY {
            return Err(Error::input("The prior and `weights` allow no model with a causal variant."));
        }
        Ok(prior)
    }

    pub fn get_max_size(&self) -> usize {
        self.log_weight.len() - 1
    }

    /// The unnormalised log prior of a model of `size` variants of weight 1.
    pub fn get_log_weight(&self, size: usize) -> f64 {
        self.log_weight.get(size).copied().unwrap_or(f64::NEG_INFINITY)
    }

    /// The log of the sum, over models of `size`, of the product of their variants' weights.
    pub fn get_log_count(&self, size: usize) -> f64 {
        self.log_count[size]
    }

    /// The unnormalised log prior mass of all models whose size is in `sizes`.
    pub fn compute_log_mass(&self, sizes: RangeInclusive<usize>) -> f64 {
        log_sum_exp(sizes.map(|size| self.log_weight[size] + self.log_count[size]))
    }

    /// The prior probability of each size from 0 to `max_size`.
    pub fn compute_size_probabilities(&self, max_size: usize) -> Vec<f64> {
        let log_normaliser = self.compute_log_mass(0..=max_size);
        (0..=max_size)
            .map(|size| (self.log_weight[size] + self.log_count[size] - log_normaliser).exp())
            .collect()
    }
}
