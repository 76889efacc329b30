//! Corrects and estimates EP's error, by quadrature on the influential models and on a sample of the others.

use super::combinations::CombinationRanking;
use super::reservoir::ReservoirEntry;
use super::traversal::WeightSums;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::infer::evidence::{Evidence, Quadrature};
use crate::likelihood::quadratic::Likelihood;
use rayon::prelude::*;
use std::collections::HashMap;

/// Additive corrections to a size's sums, in their units, and the remaining error relative to their total.
pub struct Correction {
    pub total: f64,
    pub by_variant: Vec<f64>,
    pub error: f64,
    /// The sample size that would meet the tolerance.
    pub required_sample_size: usize,
    /// The log weights from quadrature, by rank.
    pub exact_log_weights: HashMap<u64, f64>,
}

pub struct Refiner<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub quadrature: &'a Quadrature<'a>,
    pub ranking: CombinationRanking,
    pub job: &'a Job,
}

/// A sampled model. `fraction` is its fraction of the size's total, divided by its inclusion probability.
struct SampledModel {
    fraction: f64,
    exclusion_probability: f64,
    /// The relative change from EP to quadrature.
    change: f64,
}

impl Refiner<'_> {
    /// The [`Evidence`] of each entry, including the variants' prior weights.
    ///
    /// Errors average out over low-weight models, so only high-weight models get a tighter tolerance.
    pub fn integrate_models(
        &self,
        entries: &[ReservoirEntry],
        log_total: f64,
        tolerance: f64,
    ) -> Result<Vec<Evidence>> {
        let integrate_entry = |entry: &ReservoirEntry| {
            let model: Vec<usize> = self.ranking.unrank_model(entry.rank).collect();
            let tolerance = tolerance * (0.01 * (log_total - entry.log_weight).exp()).min(1.0);
            let evidence = self.quadrature.compute_evidence(
                &self.likelihood.extract_model(&model),
                tolerance.max(1e-11),
                self.job,
            )?;
            let log_weight: f64 = model.iter().map(|&j| self.likelihood.log_weight[j]).sum();
            Ok(Evidence { log_bf: evidence.log_bf + log_weight, ..evidence })
        };
        entries.par_iter().with_max_len(2).map(integrate_entry).collect()
    }

    /// Each variant's sum of `values` over the entries that contain it.
    fn sum_by_variant(&self, entries: &[ReservoirEntry], values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.likelihood.len()];
        entries
            .iter()
            .zip(values)
            .for_each(|(entry, value)| self.ranking.unrank_model(entry.rank).for_each(|j| sums[j] += value));
        sums
    }

    /// Enlarges the sample until the error is within `tolerance` or the sample is exhausted. `pips` and
    /// `size_probability` are the EP estimates.
    ///
    /// The mean relative change is applied to all models. Each sampled model's deviation from it is divided
    /// by its inclusion probability (Horvitz and Thompson). The reported error is four standard errors of the
    /// least precise PIP, plus a bound for rare models that the sample omits, plus the quadrature error.
    pub fn compute_correction(
        &self,
        sums: &WeightSums,
        pips: &[f64],
        size_probability: f64,
        tolerance: f64,
    ) -> Result<Correction> {
        let entries = &sums.by_error.entries;
        let log_total = sums.log_scale + sums.total.ln();
        let bound_omitted_mass =
            |count: usize| 3.0 * (sums.by_error.get_log_threshold(count) - log_total).exp();
        let min_count = (300.0 * size_probability.sqrt()) as usize;
        let mut count = (min_count..entries.len())
            .find(|&count| bound_omitted_mass(count) < 0.4 * tolerance)
            .unwrap_or(entries.len());
        let mut evidence: Vec<Evidence> = Vec::new();
        loop {
            evidence.extend(self.integrate_models(
                &entries[evidence.len()..count],
                log_total,
                0.3 * tolerance,
            )?);
            let log_threshold = sums.by_error.get_log_threshold(count);
            let draw = |(entry, integral): (&ReservoirEntry, &Evidence)| {
                let log_inclusion = entry.compute_log_inclusion(log_threshold);
                let fraction = (entry.log_weight - log_inclusion - log_total).exp();
                SampledModel {
                    fraction,
                    exclusion_probability: -log_inclusion.exp_m1(),
                    change: (integral.log_bf - entry.log_weight).exp_m1(),
                }
            };
            let draws: Vec<SampledModel> = entries.iter().zip(&evidence).map(draw).collect();
            let compute_leverage =
                |draw: &SampledModel| draw.exclusion_probability * draw.fraction * draw.fraction;
            // The mean change is estimable only if the sample represents the total mass.
            let is_representative =
                (draws.iter().map(|draw| draw.fraction).sum::<f64>() - 1.0).abs() < 0.1 && count > 100;
            let total_leverage = draws.iter().map(compute_leverage).sum::<f64>().max(1e-300);
            let mean_change = if is_representative {
                draws.iter().map(|draw| compute_leverage(draw) * draw.change).sum::<f64>() / total_leverage
            } else {
                0.0
            };
            let variances =
                draws.iter().map(|draw| compute_leverage(draw) * (draw.change - mean_change).powi(2));
            let total_variance: f64 = variances.clone().sum();
            let variant_variance = self.sum_by_variant(entries, variances);
            let pip_variances = variant_variance.iter().zip(pips).map(|(variant_variance, pip)| {
                pip * pip * total_variance + (1.0 - 2.0 * pip) * variant_variance
            });
            let variance =
                pip_variances.fold(0.25 * (1.0 - size_probability).powi(2) * total_variance, f64::max);
            let sampling_error = 4.0 * variance.sqrt() + bound_omitted_mass(count);
            let quadrature_error: f64 =
                draws.iter().zip(&evidence).map(|(draw, integral)| draw.fraction * integral.error).sum();
            let sample_size_ratio =
                (sampling_error / (tolerance - quadrature_error.min(0.5 * tolerance))).powi(2);
            if sample_size_ratio > 1.0 && count < entries.len() {
                count = ((count as f64 * (1.1 * sample_size_ratio).clamp(1.3, 4.0)) as usize + 1)
                    .min(entries.len());
                continue;
            }
            let corrections =
                draws.iter().map(|draw| draw.fraction * (draw.change - mean_change) * sums.total);
            let total = corrections.clone().sum::<f64>() + mean_change * sums.total;
            // Clamp the correction, so that sampling noise cannot dominate a small PIP.
            let max_change = draws.iter().map(|draw| draw.change.abs()).fold(0.0, f64::max);
            let mut by_variant = self.sum_by_variant(entries, corrections);
            for (correction, sum) in by_variant.iter_mut().zip(&sums.by_variant) {
                *correction =
                    (*correction + mean_change * sum).min(max_change * sum).max(-max_change.min(1.0) * sum);
            }
            return Ok(Correction {
                total,
                by_variant,
                error: sampling_error + quadrature_error,
                required_sample_size: (count as f64 * sample_size_ratio) as usize,
                exact_log_weights: entries
                    .iter()
                    .zip(&evidence)
                    .map(|(entry, integral)| (entry.rank, integral.log_bf))
                    .collect(),
            });
        }
    }
}
