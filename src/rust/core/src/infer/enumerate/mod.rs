//! The posterior over all models of up to K variants, in memory that is independent of the model count.
//!
//! Each size is summed separately. Mixture priors, and the Laplace prior up to two variants, use quadrature
//! for every model. Larger Laplace models use EP, whose error is then corrected from a sample.

mod accumulator;
mod combinations;
mod cost;
mod refine;
mod reservoir;
mod rows;
mod study_rows;
mod table;
mod traversal;

use crate::likelihood::state::LocusLikelihood;
use crate::likelihood::studies::MultiStudyLikelihood;
pub use cost::check_enumeration_size;
use cost::{TYPICAL_NODE_COUNT, check_limits};
use study_rows::estimate_studies_cost;
pub use table::{TableSummary, tabulate_models};

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::log_space::log_sum_exp;
use crate::base::simd::Buffer;
use crate::infer::evidence::{Quadrature, compute_effect_bound};
use crate::infer::models::WeightedModels;
use crate::infer::posterior::{Posterior, TOP_MODEL_COUNT};
use crate::likelihood::quadratic::Likelihood;
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::SharedRule;
use crate::prior::model::ModelPrior;
use combinations::{CombinationRanking, count_combinations};
use rayon::prelude::*;
use refine::Refiner;
use reservoir::{PrioritySample, ReservoirEntry};
use rows::PrecisionColumns;
use std::collections::HashMap;
use std::sync::Mutex;
use traversal::{EvaluationMethod, Traversal, WeightSums};

const MAX_REFINED_MODELS: usize = 1 << 20;
/// The number of models sampled per size, for summaries of the joint posterior.
const SAMPLE_SIZE: usize = 2048;
/// The number of top models that are integrated by quadrature even if the PIP tolerance does not require it.
const EXACT_TOP_MODEL_COUNT: usize = 24;

/// The result for the models of one size.
struct SizeResult {
    sums: WeightSums,
    /// The error of `sums`, relative to their total.
    error: f64,
    /// True if the weights come from EP and require correction.
    is_approximate: bool,
    exact_log_weights: HashMap<u64, f64>,
}

impl SizeResult {
    fn get_log_total(&self) -> f64 {
        self.sums.log_scale + self.sums.total.ln()
    }
}

#[derive(Clone, Copy)]
pub enum EnumeratedLikelihood<'a> {
    OneStudy(&'a Likelihood<'a>),
    SeveralStudies(&'a MultiStudyLikelihood<'a>),
}

impl<'a> EnumeratedLikelihood<'a> {
    fn get_variant_count(self) -> usize {
        match self {
            Self::OneStudy(likelihood) => likelihood.len(),
            Self::SeveralStudies(likelihood) => likelihood.get_variant_count(),
        }
    }

    /// The approximate single-core time to enumerate the models of `size`, in nanoseconds.
    pub fn estimate_cost(self, size: usize, prior: &Prior) -> f64 {
        let Self::SeveralStudies(likelihood) = self else {
            return cost::estimate_cost(self.get_variant_count(), size, prior);
        };
        let node_count =
            if let Prior::Mixture(nodes) = prior { nodes.len() } else { TYPICAL_NODE_COUNT as usize };
        count_combinations(self.get_variant_count(), size)
            * estimate_studies_cost(likelihood, node_count, size)
    }
}

pub struct Enumeration<'a> {
    likelihood: EnumeratedLikelihood<'a>,
    variant_count: usize,
    prior: &'a Prior,
    model_prior: &'a ModelPrior,
    tolerance: f64,
    /// Output buffers for the weight of every model of each size; empty if not requested.
    tables: Vec<Mutex<&'a mut [f64]>>,
    /// The maximum effect for which the shared rules must be accurate.
    effect_bound: f64,
    stored_columns: Vec<Buffer>,
    variant_indices: Buffer,
    /// The results for sizes 1, 2, and so on.
    sizes: Vec<SizeResult>,
}

impl<'a> Enumeration<'a> {
    /// `tolerance` is the target absolute error of a PIP.
    pub fn new(
        likelihood: EnumeratedLikelihood<'a>,
        prior: &'a Prior,
        model_prior: &'a ModelPrior,
        tolerance: f64,
    ) -> Self {
        Self {
            likelihood,
            variant_count: likelihood.get_variant_count(),
            prior,
            model_prior,
            tolerance,
            tables: Vec::new(),
            effect_bound: 0.0,
            stored_columns: Vec::new(),
            variant_indices: Buffer::collect((0..likelihood.get_variant_count()).map(|j| j as f64), 0.0),
            sizes: Vec::new(),
        }
    }

    pub fn get_max_size(&self) -> usize {
        self.sizes.len()
    }

    /// Sums the remaining sizes up to `max_size`.
    pub fn extend_to_size(&mut self, max_size: usize, job: &Job) -> Result<()> {
        let sizes = self.get_max_size() + 1..max_size + 1;
        let total_cost: f64 = sizes.clone().map(|size| self.likelihood.estimate_cost(size, self.prior)).sum();
        let likelihood = match self.likelihood {
            EnumeratedLikelihood::OneStudy(likelihood) => likelihood,
            EnumeratedLikelihood::SeveralStudies(likelihood) => {
                check_limits(self.variant_count, max_size, total_cost)?;
                for size in sizes {
                    let progress_fraction =
                        0.95 * self.likelihood.estimate_cost(size, self.prior) / total_cost;
                    self.sizes.push(self.sum_over_studies(likelihood, size, progress_fraction, job)?);
                }
                return Ok(());
            }
        };
        check_enumeration_size(likelihood.len(), max_size, self.prior)?;
        if max_size > 2 && self.stored_columns.is_empty() {
            let column = |j: usize| {
                let mut column = Buffer::zeros(likelihood.len());
                likelihood.write_column(j, &mut column);
                job.check().map(|()| column)
            };
            self.stored_columns =
                (0..likelihood.len()).into_par_iter().with_min_len(128).map(column).collect::<Result<_>>()?;
        }
        if !matches!(self.prior, Prior::Mixture(_)) && (self.effect_bound == 0.0 || max_size > 1) {
            self.effect_bound = self.find_effect_bound(max_size > 1, job)?;
        }
        let sum_size = |size: usize| {
            let progress_fraction = 0.95 * self.likelihood.estimate_cost(size, self.prior) / total_cost;
            match *self.prior {
                Prior::Laplace { .. } if size > 2 => {
                    let models = count_combinations(likelihood.len(), size) as usize;
                    self.sum_by_ep(size, (models / 256).clamp(2048, 1 << 16), progress_fraction, job)
                }
                _ => self.sum_by_quadrature(size, progress_fraction, job),
            }
        };
        let results: Vec<SizeResult> =
            sizes.into_par_iter().with_max_len(1).map(sum_size).collect::<Result<_>>()?;
        self.sizes.extend(results);
        Ok(())
    }

    /// Bounds the effects over all pairs if `include_pairs`, because opposite effects in strong LD cancel in
    /// the marginal statistics.
    fn find_effect_bound(&self, include_pairs: bool, job: &Job) -> Result<f64> {
        let likelihood = self.get_single_likelihood();
        let (u, h) = (&likelihood.score[..], &likelihood.precision[..]);
        let bound_variant_effect = |column: &mut Buffer, i: usize| {
            job.check()?;
            if include_pairs {
                likelihood.write_column(i, column);
                column[i] = 0.0;
            }
            Ok(compute_effect_bound(self.prior, |variance| {
                let (ridge, partners) = (1.0 / variance, if include_pairs { i..u.len() } else { i..i + 1 });
                let effects = partners.map(|j| {
                    let (h_ii, h_jj, h_ij) = (h[i] + ridge, h[j] + ridge, column[j]);
                    let max_numerator =
                        (u[i] * h_jj - h_ij * u[j]).abs().max((u[j] * h_ii - h_ij * u[i]).abs());
                    max_numerator / (h_ii * h_jj - h_ij * h_ij).abs()
                });
                effects.fold(0.0, f64::max)
            }))
        };
        let indices = (0..likelihood.len()).into_par_iter().with_min_len(128);
        indices
            .map_init(|| Buffer::zeros(u.len()), bound_variant_effect)
            .try_reduce(|| 0.0, |a, b| Ok(a.max(b)))
    }

    fn traverse_models(
        &self,
        size: usize,
        method: EvaluationMethod,
        error_sample_size: usize,
        progress_fraction: f64,
        job: &Job,
    ) -> Result<WeightSums> {
        let (stored_columns, variant_indices) = (&self.stored_columns[..], &self.variant_indices);
        let columns = match self.likelihood {
            EnumeratedLikelihood::OneStudy(likelihood) => {
                Some(&PrecisionColumns { likelihood, stored_columns, variant_indices })
            }
            EnumeratedLikelihood::SeveralStudies(_) => None,
        };
        let mut table = self.tables.get(size - 1).map(|table| table.lock().expect("no worker has panicked"));
        let capacities = if table.is_some() {
            [0, 0, error_sample_size]
        } else {
            [TOP_MODEL_COUNT, SAMPLE_SIZE, error_sample_size]
        };
        Traversal { variant_count: self.variant_count, columns, size, method, capacities, progress_fraction }
            .sum_weights(table.as_mut().map(|table| &mut ***table), job)
    }

    fn sum_by_ep(
        &self,
        size: usize,
        error_sample_size: usize,
        progress_fraction: f64,
        job: &Job,
    ) -> Result<SizeResult> {
        let Prior::Laplace { rate } = *self.prior else { unreachable!("EP serves only the Laplace prior") };
        let sums = self.traverse_models(
            size,
            EvaluationMethod::Ep { rate },
            error_sample_size,
            progress_fraction,
            job,
        )?;
        Ok(SizeResult { sums, error: 0.0, is_approximate: true, exact_log_weights: HashMap::new() })
    }

    fn sum_by_quadrature(&self, size: usize, progress_fraction: f64, job: &Job) -> Result<SizeResult> {
        let (variant_count, precision) =
            (self.variant_count, self.get_single_likelihood().get_max_precision());
        let models = count_combinations(variant_count, size);
        let integral_count = size - usize::from(matches!(self.prior, Prior::Laplace { .. }));
        let rule = if integral_count == 0 {
            SharedRule { nodes: Vec::new(), error: 0.0 }
        } else if models * 64f64.powi(integral_count as i32) < 4e5 {
            SharedRule::build_fine(self.prior, precision, self.effect_bound)
        } else {
            SharedRule::build_compact(
                self.prior,
                precision,
                self.effect_bound,
                0.2 * self.tolerance / integral_count as f64,
            )
        };
        let method = EvaluationMethod::Quadrature {
            nodes: &rule.nodes,
            last_kernel: self.prior.get_kernel(&rule.nodes),
        };
        let state_bytes = (rule.nodes.len() as f64).powi(size.saturating_sub(2) as i32)
            * 24.0
            * (variant_count + 16) as f64;
        check_limits(
            variant_count,
            size,
            if state_bytes > 2e8 { f64::INFINITY } else { models * method.estimate_cost(size) },
        )?;
        let sums = self.traverse_models(size, method, 0, progress_fraction, job)?;
        Ok(SizeResult {
            sums,
            error: rule.error * integral_count as f64,
            is_approximate: false,
            exact_log_weights: HashMap::new(),
        })
    }

    /// The rule is checked on the likelihood of one effect, and each further study sharpens that of the variance.
    /// So its error is counted once for each study.
    fn sum_over_studies(
        &self,
        likelihood: &'a MultiStudyLikelihood<'a>,
        size: usize,
        progress_fraction: f64,
        job: &Job,
    ) -> Result<SizeResult> {
        let integral_count = (size * likelihood.get_study_count()) as f64;
        let rule = SharedRule::build_compact(
            self.prior,
            likelihood.get_max_precision(),
            2.0 * likelihood.compute_max_marginal_effect(),
            0.2 * self.tolerance / integral_count,
        );
        let method = EvaluationMethod::SeveralStudies { likelihood, nodes: &rule.nodes };
        let sums = self.traverse_models(size, method, 0, progress_fraction, job)?;
        let error = rule.error * integral_count;
        Ok(SizeResult { sums, error, is_approximate: false, exact_log_weights: HashMap::new() })
    }

    /// EP and its refinement are for one study.
    fn get_single_likelihood(&self) -> &'a Likelihood<'a> {
        let EnumeratedLikelihood::OneStudy(likelihood) = self.likelihood else { unreachable!("one study") };
        likelihood
    }

    /// The unnormalised log posterior mass of each size, starting at 0.
    fn compute_log_masses(&self) -> Vec<f64> {
        let totals = [0.0].into_iter().chain(self.sizes.iter().map(SizeResult::get_log_total));
        totals
            .enumerate()
            .map(|(size, log_total)| log_total + self.model_prior.get_log_weight(size))
            .collect()
    }

    /// The posterior probability of each size, starting at 0.
    pub fn compute_size_posterior(&self) -> Vec<f64> {
        let log_masses = self.compute_log_masses();
        let max_exponent = log_masses.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = log_masses.iter().map(|log_mass| (log_mass - max_exponent).exp()).sum();
        log_masses.iter().map(|log_mass| (log_mass - max_exponent).exp() / total).collect()
    }

    fn create_refiner<'b>(&self, size: usize, quadrature: &'b Quadrature, job: &'b Job) -> Refiner<'b>
    where
        'a: 'b,
    {
        Refiner {
            likelihood: self.get_single_likelihood(),
            quadrature,
            ranking: CombinationRanking::new(self.variant_count, size),
            job,
        }
    }

    /// Corrects the sizes that were summed by EP. Each size's part of the tolerance is proportional to the
    /// square root of its posterior probability.
    fn refine_sizes(&mut self, quadrature: &Quadrature, job: &Job) -> Result<()> {
        let size_probabilities = self.compute_size_posterior();
        let pips = self.compute_pips(&size_probabilities);
        let is_pending =
            |&size: &usize| self.sizes[size - 1].is_approximate && self.sizes[size - 1].sums.total > 0.0;
        let pending: Vec<usize> = (1..size_probabilities.len()).filter(is_pending).collect();
        let sqrt_probability_sum: f64 = pending.iter().map(|&size| size_probabilities[size].sqrt()).sum();
        for size in pending {
            let size_tolerance =
                (0.8 * self.tolerance / (sqrt_probability_sum * size_probabilities[size].sqrt())).min(1e-2);
            loop {
                let result = &self.sizes[size - 1].sums;
                let correction = self.create_refiner(size, quadrature, job).compute_correction(
                    result,
                    &pips,
                    size_probabilities[size],
                    size_tolerance,
                )?;
                let sampled_count = result.by_error.entries.len();
                if correction.error > size_tolerance
                    && result.by_error.get_log_threshold(sampled_count).is_finite()
                {
                    if sampled_count < MAX_REFINED_MODELS {
                        let error_sample_size = correction
                            .required_sample_size
                            .saturating_mul(2)
                            .max(4 * sampled_count)
                            .min(MAX_REFINED_MODELS);
                        self.sizes[size - 1] = self.sum_by_ep(size, error_sample_size, 0.0, job)?;
                        continue;
                    }
                    match self.sum_by_quadrature(size, 0.0, job) {
                        Err(Error::TooLarge(_)) => {}
                        result => break self.sizes[size - 1] = result?,
                    }
                }
                let SizeResult { sums, error, exact_log_weights, .. } = &mut self.sizes[size - 1];
                sums.total += correction.total;
                sums.by_variant
                    .iter_mut()
                    .zip(&correction.by_variant)
                    .for_each(|(sum, change)| *sum += change);
                break (*error, *exact_log_weights) = (correction.error, correction.exact_log_weights);
            }
        }
        Ok(())
    }

    fn create_quadrature(&self) -> Quadrature<'a> {
        let max_precision = match self.likelihood {
            EnumeratedLikelihood::OneStudy(likelihood) => likelihood.get_max_precision(),
            EnumeratedLikelihood::SeveralStudies(likelihood) => likelihood.get_max_precision(),
        };
        Quadrature::new(self.prior, max_precision, self.effect_bound)
    }

    fn compute_pips(&self, size_probabilities: &[f64]) -> Vec<f64> {
        let mut pips = vec![0.0; self.variant_count];
        for (size, &probability) in
            self.sizes.iter().zip(&size_probabilities[1..]).filter(|(_, probability)| **probability > 0.0)
        {
            let factor = probability / size.sums.total;
            pips.iter_mut()
                .zip(&size.sums.by_variant)
                .for_each(|(pip, sum)| *pip = (*pip + sum * factor).min(1.0));
        }
        pips
    }

    fn estimate_error(&self, size_probabilities: &[f64]) -> f64 {
        self.sizes
            .iter()
            .zip(&size_probabilities[1..])
            .map(|(size, probability)| size.error * probability)
            .sum::<f64>()
            .max(1e-12)
    }

    /// The weighted sample and the top models of `size`. Weights times `exp(log_scale)` are probabilities.
    fn collect_models(
        &self,
        size: usize,
        log_scale: f64,
        quadrature: &Quadrature,
        job: &Job,
    ) -> Result<[WeightedModels; 2]> {
        let SizeResult { sums, exact_log_weights, is_approximate, .. } = &self.sizes[size - 1];
        let ranking = CombinationRanking::new(self.variant_count, size);
        let needs_quadrature = *is_approximate && self.sizes[size - 1].get_log_total() + log_scale > -7.0;
        let top_entries =
            sums.top_weighted.entries.iter().take(if needs_quadrature { EXACT_TOP_MODEL_COUNT } else { 0 });
        let top_entries: Vec<ReservoirEntry> =
            top_entries.filter(|entry| !exact_log_weights.contains_key(&entry.rank)).copied().collect();
        let evidence = if needs_quadrature {
            self.create_refiner(size, quadrature, job).integrate_models(
                &top_entries,
                -log_scale,
                0.3 * self.tolerance,
            )?
        } else {
            Vec::new()
        };
        let mut exact_log_weights = exact_log_weights.clone();
        exact_log_weights
            .extend(top_entries.iter().zip(evidence).map(|(entry, evidence)| (entry.rank, evidence.log_bf)));
        let models = |retained: &PrioritySample, log_threshold: f64| {
            let mut models = WeightedModels::default();
            for entry in &retained.entries {
                let log_weight = exact_log_weights.get(&entry.rank).unwrap_or(&entry.log_weight);
                let probability = (log_weight - entry.compute_log_inclusion(log_threshold) + log_scale).exp();
                models.push(ranking.unrank_model(entry.rank), probability.min(1.0));
            }
            models
        };
        let sample = || models(&sums.by_weight, sums.by_weight.get_log_threshold(SAMPLE_SIZE));
        Ok(rayon::join(sample, || models(&sums.top_weighted, f64::NEG_INFINITY)).into())
    }

    pub fn compute_posterior(mut self, job: &Job) -> Result<Posterior> {
        let quadrature = &self.create_quadrature();
        self.refine_sizes(quadrature, job)?;
        let (size_probabilities, log_mass) =
            (self.compute_size_posterior(), log_sum_exp(self.compute_log_masses()));
        let log_scale = |size: usize| self.model_prior.get_log_weight(size) - log_mass;
        let retained = (1..size_probabilities.len())
            .into_par_iter()
            .map(|size| self.collect_models(size, log_scale(size), quadrature, job));
        let (mut sample, mut top_models) = (WeightedModels::default(), WeightedModels::default());
        for models in [&mut sample, &mut top_models] {
            models.push([], size_probabilities[0]);
        }
        for [by_weight, top_weighted] in retained.collect::<Result<Vec<_>>>()? {
            sample.append(by_weight);
            top_models.append(top_weighted);
        }
        let get_log_sample_threshold = |size: usize| {
            self.sizes[size - 1].sums.by_weight.get_log_threshold(SAMPLE_SIZE) + log_scale(size)
        };
        let resolution = (1..size_probabilities.len())
            .map(|size| 4.0 * get_log_sample_threshold(size).exp())
            .fold(0.0, f64::max);
        let log_mean_bf = self
            .sizes
            .iter()
            .enumerate()
            .map(|(k, size)| size.get_log_total() - self.model_prior.get_log_count(k + 1));
        Ok(Posterior {
            pip: self.compute_pips(&size_probabilities),
            pip_se: vec![0.0; self.variant_count],
            error: self.estimate_error(&size_probabilities),
            log_mean_bf: log_mean_bf.collect(),
            log_mass: Some(log_mass),
            effects: Vec::new(),
            work_count: (1..=self.get_max_size())
                .map(|size| count_combinations(self.variant_count, size))
                .sum(),
            size_probability: size_probabilities,
            sample,
            resolution,
            top_models,
        })
    }
}
