//! Posterior summaries, computed in the same way after enumeration and sampling.

mod effects;
mod normaliser;
mod signals;
mod studies;
#[cfg(test)]
mod tests;

use crate::likelihood::state::ModelState;
pub use signals::Signal;
pub use studies::{StudySummary, summarise_studies};

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::scalar;
use crate::base::top_k::select_top_indices;
use crate::infer::calibrate::calibrate_weights;
use crate::infer::models::WeightedModels;
use crate::infer::posterior::{Posterior, TOP_MODEL_COUNT};
use crate::ld::view::Correlation;
use crate::likelihood::column_cache::ColumnCache;
use crate::likelihood::conditional::ConditionalLikelihood;
use crate::likelihood::quadratic::Likelihood;
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::SharedRule;
use crate::prior::model::ModelPrior;
use rayon::prelude::*;
use std::sync::OnceLock;

/// The maximum number of variants whose LD is stored in a fit.
const MAX_STORED_LD_VARIANTS: usize = 300;

/// Effects are in the data's units.
pub struct PosteriorSummary {
    pub signals: Vec<Signal>,
    /// For each signal, every variant's log Bayes factor given the other signals' leads.
    pub signal_log_bf: Vec<Vec<f64>>,
    pub mean: Vec<f64>,
    pub sd: Vec<f64>,
    /// Each z-score given the leads of the probable signals, other than the lead of the variant's own signal.
    pub z_conditional: Vec<f64>,
    /// The z-scores that those leads' effects predict.
    pub z_expected: Vec<f64>,
    pub top_log_bf: Vec<f64>,
    /// The log Bayes factor of at least one causal variant against none.
    pub log_evidence: f64,
    pub ld: LdBlock,
}

/// The correlations among the variants with the largest PIPs.
pub struct LdBlock {
    pub variants: Vec<usize>,
    pub values: Vec<f64>,
}

/// A correlation matrix with a cached block, because individual entries may be slow to compute.
struct CachedCorrelation<'a> {
    source: &'a dyn Correlation,
    block: LdBlock,
    block_indices: Vec<Option<usize>>,
}

impl<'a> CachedCorrelation<'a> {
    fn new(source: &'a dyn Correlation, pip: &[f64]) -> Self {
        let eligible = (0..pip.len()).filter(|&j| pip[j] > (1.0 / pip.len() as f64).min(1e-3));
        let mut variants = select_top_indices(eligible, MAX_STORED_LD_VARIANTS, |j| pip[j]);
        variants.sort_unstable();
        let (mut block_indices, count) = (vec![None; pip.len()], variants.len());
        variants.iter().enumerate().for_each(|(k, &j)| block_indices[j] = Some(k));
        let mut values = crate::base::memory::allocate_filled(0.0, count * count);
        values.par_chunks_mut(count.max(1)).with_min_len(64).enumerate().for_each(|(k, column)| {
            column.iter_mut().zip(&variants).skip(k).for_each(|(r, &i)| *r = source.get(i, variants[k]));
        });
        (0..count).for_each(|k| (0..k).for_each(|row| values[k * count + row] = values[row * count + k]));
        Self { source, block: LdBlock { variants, values }, block_indices }
    }
}

impl Correlation for CachedCorrelation<'_> {
    fn len(&self) -> usize {
        self.source.len()
    }

    fn has_costly_entries(&self) -> bool {
        self.source.has_costly_entries()
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        match (self.block_indices[i], self.block_indices[j]) {
            (Some(row), Some(column)) => self.block.values[column * self.block.variants.len() + row],
            _ => self.source.get(i, j),
        }
    }

    fn write_column(&self, j: usize, out: &mut [f64]) {
        self.source.write_column(j, out);
    }
}

struct ModelSummary {
    signals: Vec<Signal>,
    /// For the models of the sample.
    fits: effects::ModelFits,
    top_log_bf: Vec<f64>,
    log_evidence: f64,
}

/// Calibrates `posterior.sample` to the PIPs, partitions it into signals, and selects the top models.
fn summarise_models(
    posterior: &mut Posterior,
    ld: &CachedCorrelation,
    z: &[f64],
    log_weight: &[f64],
    model_prior: &ModelPrior,
    fit_models: impl Fn(&WeightedModels) -> Result<effects::ModelFits> + Sync,
    job: &Job,
) -> Result<ModelSummary> {
    let pip = &posterior.pip;
    let targets: Vec<f64> =
        pip.iter().map(|&pip| if pip >= posterior.resolution { pip } else { f64::NAN }).collect();
    let find_signals = || {
        let (mut sample, tolerance) = (posterior.sample.clone(), (0.05 * posterior.error).max(2e-4));
        calibrate_weights(&posterior.sample, &mut sample.weights, &targets, tolerance, job)?;
        Ok((signals::find_signals(&sample, pip, z, ld), sample))
    };
    let fit_sample = || {
        posterior.top_models = posterior.top_models.select_top(TOP_MODEL_COUNT);
        fit_models(&posterior.sample)
    };
    let (signal_result, fit_result): (Result<_>, _) = rayon::join(find_signals, fit_sample);
    let (signals, fits);
    ((signals, posterior.sample), fits) = (signal_result?, fit_result?);
    let sample = &posterior.sample;

    let compute_log_prior = |model: &[usize]| {
        model_prior.get_log_weight(model.len()) + model.iter().map(|&j| log_weight[j]).sum::<f64>()
    };
    let log_mass = match posterior.log_mass {
        Some(log_mass) => log_mass,
        None => {
            let compute_log_weights = |models: &WeightedModels, fits: &effects::ModelFits| -> Vec<f64> {
                models
                    .iter()
                    .zip(&fits.log_bf)
                    .map(|((model, _), log_bf)| compute_log_prior(model) + log_bf)
                    .collect()
            };
            let log_weights = compute_log_weights(sample, &fits);
            let log_mass =
                normaliser::estimate_log_normaliser(sample, &log_weights, pip, &signals, |draws| {
                    Ok(compute_log_weights(draws, &fit_models(draws)?))
                })?;
            let weighted = sample
                .iter()
                .zip(&log_weights)
                .map(|((model, _), log_weight)| (model, (log_weight - log_mass).exp()));
            posterior.top_models = weighted.collect::<WeightedModels>().select_top(TOP_MODEL_COUNT);
            log_mass
        }
    };
    let sizes = &posterior.size_probability;
    let (log_non_null_probability, log_non_null_prior) =
        (sizes[1..].iter().sum::<f64>().ln(), model_prior.compute_log_mass(1..=sizes.len() - 1));
    Ok(ModelSummary {
        signals,
        fits,
        top_log_bf: posterior
            .top_models
            .iter()
            .map(|(model, probability)| probability.ln() + log_mass - compute_log_prior(model))
            .collect(),
        log_evidence: log_mass + log_non_null_probability - log_non_null_prior,
    })
}

pub struct Summariser<'a> {
    pub cache: &'a ColumnCache<'a>,
    /// The unadjusted LD, in which purity is reported.
    pub ld: &'a dyn Correlation,
    pub prior: &'a Prior,
    pub model_prior: &'a ModelPrior,
}

impl Summariser<'_> {
    /// Also calibrates `posterior.sample` to the PIPs, and selects the top models.
    pub fn summarise_posterior(&self, posterior: &mut Posterior, job: &Job) -> Result<PosteriorSummary> {
        let (likelihood, pip) = (self.cache.likelihood, &posterior.pip.clone());
        let variants = 0..likelihood.len();
        let standardise = |score: &[f64], j: usize| score[j] / likelihood.sqrt_precision[j].max(1e-300);
        let z: Vec<f64> = variants.clone().map(|j| standardise(&likelihood.score, j)).collect();
        let rule = match self.prior {
            Prior::Laplace { .. } => SharedRule { nodes: Vec::new(), error: 0.0 },
            _ => SharedRule::build_compact(
                self.prior,
                likelihood.get_max_precision(),
                2.0 * likelihood.compute_max_marginal_effect(),
                1e-4,
            ),
        };
        let kernel = self.prior.get_kernel(&rule.nodes);
        let ld = CachedCorrelation::new(self.ld, pip);
        let (is_adjusted, adjusted) = (!std::ptr::addr_eq(likelihood.correlation, self.ld), OnceLock::new());
        let fit_models = |models: &WeightedModels| {
            let correlation = if is_adjusted {
                adjusted.get_or_init(|| CachedCorrelation::new(likelihood.correlation, pip))
            } else {
                &ld
            };
            let cached_likelihood = Likelihood { correlation, ..likelihood.clone() };
            effects::fit_models(&cached_likelihood, kernel, self.prior.estimate_variance(0.0), models, job)
        };
        let ModelSummary { signals, fits, top_log_bf, log_evidence } =
            summarise_models(posterior, &ld, &z, &likelihood.log_weight, self.model_prior, fit_models, job)?;
        let sample = &posterior.sample;

        let probable_leads = signals
            .iter()
            .filter(|signal| signal.compute_total_probability() >= 0.5)
            .map(|signal| signal.variants[0]);
        let variance = self.prior.estimate_variance(likelihood.compute_max_marginal_effect());
        let mut state =
            ConditionalLikelihood::from_members(self.cache, probable_leads.map(|lead| (lead, variance)));
        let z_expected = variants.clone().map(|j| z[j] - standardise(&state.score, j)).collect();
        let mut z_conditional: Vec<f64> = variants.clone().map(|j| state.compute_z(j)).collect();
        let averages = effects::average_effects(sample, &fits, likelihood.len());
        let moments = variants.map(|j| {
            let (mean, mean_square) =
                posterior.effects.get(j).copied().flatten().or(averages[j]).unwrap_or_else(|| {
                    let conditional_moments =
                        kernel.compute_moments(scalar(state.score[j]), scalar(state.precision[j]));
                    (
                        conditional_moments.mean.first(),
                        conditional_moments.mean.first().powi(2) + conditional_moments.variance.first(),
                    )
                });
            let mean = pip[j] * mean;
            (mean * likelihood.unit, (pip[j] * mean_square - mean * mean).max(0.0).sqrt() * likelihood.unit)
        });
        let (mean, sd) = moments.unzip();
        let signal_log_bf = signals.iter().map(|signal| {
            let (lead, is_probable) = (signal.variants[0], signal.compute_total_probability() >= 0.5);
            if !is_probable {
                return state.compute_log_bfs(kernel);
            }
            state.remove(lead);
            signal.variants.iter().for_each(|&j| z_conditional[j] = state.compute_z(j));
            let log_bf = state.compute_log_bfs(kernel);
            state.add(lead, variance);
            log_bf
        });
        Ok(PosteriorSummary {
            signal_log_bf: signal_log_bf.collect(),
            signals,
            mean,
            sd,
            z_conditional,
            z_expected,
            top_log_bf,
            log_evidence,
            ld: ld.block,
        })
    }
}
