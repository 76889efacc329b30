//! The fine-mapping pipeline, from a locus and settings to a fit.

mod studies;

pub use studies::{MultiStudyFit, finemap_studies};

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::infer::enumerate::{self, EnumeratedLikelihood, Enumeration, TableSummary};
use crate::infer::evidence::{Evidence, Quadrature};
use crate::infer::modes::{find_cancelling_pairs, find_modes};
use crate::infer::posterior::Posterior;
use crate::infer::sample::Sampler;
use crate::ld::view::Correlation;
use crate::likelihood::column_cache::ColumnCache;
use crate::likelihood::quadratic::{Likelihood, convert_prior};
use crate::likelihood::state::LocusLikelihood;
use crate::likelihood::stepwise::{MAX_SIGNALS, Mode};
use crate::noise::{CorrectedLocus, Diagnosis, Locus};
use crate::prior::effect::Prior;
use crate::prior::model::{ModelPrior, SizePrior};
use crate::summary::{PosteriorSummary, Summariser};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum InferenceMethod {
    Auto,
    Enumerate,
    Sample,
}

/// A prior in the data's units or, if `fit_scale`, a prior with typical effect 1 whose scale is estimated.
pub struct PriorChoice {
    pub prior: Prior,
    pub fit_scale: bool,
}

pub struct FitSettings<'a> {
    pub prior: PriorChoice,
    pub size_prior: SizePrior<'a>,
    /// Relative prior weights of the variants, with mean 1.
    pub weights: &'a [f64],
    /// The variants that are in every model.
    pub forced: Vec<usize>,
    /// `None` increases the maximum size until its posterior probability is negligible.
    pub max_size: Option<usize>,
    pub method: InferenceMethod,
    pub tolerance: Option<f64>,
    pub seed: u64,
}

pub struct LocusFit {
    pub posterior: Posterior,
    pub summary: PosteriorSummary,
    pub diagnosis: Diagnosis,
    pub is_sampled: bool,
    pub tolerance: f64,
    /// The factor by which the prior's effects were scaled, in the data's units.
    pub prior_scale: f64,
    pub size_prior: Vec<f64>,
    /// The size of the best mode, found without the limit `max_size`.
    pub mode_size: usize,
}

struct Inference {
    posterior: Posterior,
    is_sampled: bool,
    tolerance: f64,
    mode_size: usize,
}

impl Inference {
    /// The evidence counts the forced variants' weights, whose logs sum to `forced_log_weight`, until here.
    fn into_fit(
        self,
        mut summary: PosteriorSummary,
        diagnosis: Diagnosis,
        prior_scale: f64,
        model_prior: &ModelPrior,
        forced_log_weight: f64,
    ) -> LocusFit {
        let Self { mut posterior, is_sampled, tolerance, mode_size } = self;
        summary.log_evidence -= forced_log_weight;
        posterior.log_mean_bf.iter_mut().for_each(|log_bf| *log_bf -= forced_log_weight);
        let size_prior = model_prior.compute_size_probabilities(posterior.size_probability.len() - 1);
        LocusFit { posterior, summary, diagnosis, is_sampled, tolerance, prior_scale, size_prior, mode_size }
    }
}

/// The maximum-likelihood scale of `effects`, each with its probability, and of one pseudo-effect of four
/// standard errors `unit`: `mean(|b|^p)^(1/p)`, with `p = 2` for a normal mixture and 1 otherwise. The
/// pseudo-effect keeps the prior distinguishable from the null at a locus without a signal.
fn estimate_prior_scale(prior: &Prior, effects: &[(f64, f64)], unit: f64) -> f64 {
    let power = if matches!(prior, Prior::Mixture(_)) { 2.0 } else { 1.0 };
    let effects = || effects.iter().copied().chain([(1.0, 4.0 * unit)]);
    let sum: f64 = effects().map(|(probability, size)| probability * (size / unit).powf(power)).sum();
    (sum / effects().map(|effect| effect.0).sum::<f64>()).powf(1.0 / power) * unit
}

impl PriorChoice {
    /// The prior in internal units, and its scale in the data's units. `effects` is used only if `fit_scale`.
    fn resolve_prior(
        &self,
        unit: f64,
        max_marginal_effect: f64,
        effects: &[(f64, f64)],
    ) -> Result<(Prior, f64)> {
        let scale = if self.fit_scale { estimate_prior_scale(&self.prior, effects, unit) } else { 1.0 };
        let create_scale_error = |_| {
            Error::input(format!(
                "The estimated prior scale {scale:.1e} is out of range. Check that `se` has the same unit for all \
                 variants, and that `ld` matches these variants and alleles."
            ))
        };
        let prior = convert_prior(&self.prior.scale_effects(scale), unit, max_marginal_effect);
        Ok((if self.fit_scale { prior.map_err(create_scale_error)? } else { prior? }, scale))
    }
}

fn get_enumeration_tolerance(requested: Option<f64>, max_size: usize) -> f64 {
    requested.unwrap_or(if max_size <= 2 { 1e-6 } else { 1e-4 })
}

impl FitSettings<'_> {
    /// Enumerates if that is requested or cheap. Without `max_size`, sizes are added until the last has
    /// probability at most 1e-3. Returns `None` if sampling is required, as when [`InferenceMethod::Auto`] exceeds its
    /// budget.
    fn try_enumeration(
        &self,
        likelihood: EnumeratedLikelihood,
        prior: &Prior,
        model_prior: &ModelPrior,
        signal_count: usize,
        job: &Job,
    ) -> Result<Option<(Posterior, f64)>> {
        let size_limit = model_prior.get_max_size();
        let estimate_total_cost =
            |max_size: usize| (1..=max_size).map(|size| likelihood.estimate_cost(size, prior)).sum::<f64>();
        let budget_nanoseconds = match self.method {
            InferenceMethod::Sample => return Ok(None),
            InferenceMethod::Enumerate if self.max_size.is_some() => f64::INFINITY,
            InferenceMethod::Enumerate => 2e10,
            InferenceMethod::Auto if self.tolerance.is_some_and(|tolerance| tolerance < 2e-3) => 2e10,
            InferenceMethod::Auto if self.max_size.is_some() => 1e9,
            InferenceMethod::Auto => 5e6,
        };
        let expected_size = self.max_size.map_or((signal_count + 4).min(size_limit), |_| size_limit);
        if self.method == InferenceMethod::Auto && estimate_total_cost(expected_size) > budget_nanoseconds {
            return Ok(None);
        }
        let tolerance = get_enumeration_tolerance(self.tolerance, size_limit);
        let enumerate = || {
            let mut enumeration = Enumeration::new(likelihood, prior, model_prior, tolerance);
            let min_size = (1..=size_limit)
                .find(|&size| model_prior.get_log_weight(size).is_finite())
                .unwrap_or(size_limit);
            enumeration.extend_to_size(
                self.max_size.map_or((signal_count + 1).clamp(min_size, size_limit), |_| size_limit),
                job,
            )?;
            while enumeration.get_max_size() < size_limit
                && enumeration.compute_size_posterior()[enumeration.get_max_size()] > 1e-3
            {
                if self.method == InferenceMethod::Enumerate
                    && estimate_total_cost(enumeration.get_max_size() + 1) > budget_nanoseconds
                {
                    break;
                }
                enumeration.extend_to_size(enumeration.get_max_size() + 1, job)?;
            }
            Ok((enumeration.compute_posterior(job)?, tolerance))
        };
        if self.method == InferenceMethod::Enumerate {
            return enumerate().map(Some);
        }
        // In strong LD, quadrature can greatly exceed its estimated cost.
        match job.run_with_budget(
            if self.max_size.is_some() { 4.0 * budget_nanoseconds } else { budget_nanoseconds },
            enumerate,
        ) {
            Err(Error::TooLarge(_)) => Ok(None),
            result => result,
        }
    }

    /// Enumerates or samples. `enumerated` is the same likelihood as `likelihood`.
    #[expect(clippy::too_many_arguments, reason = "the likelihood, the priors and the modes")]
    fn infer_posterior(
        &self,
        likelihood: impl LocusLikelihood,
        enumerated: EnumeratedLikelihood,
        prior: &Prior,
        model_prior: &ModelPrior,
        modes: &[Mode],
        mode_size: usize,
        job: &Job,
    ) -> Result<Inference> {
        if let Some((posterior, tolerance)) =
            self.try_enumeration(enumerated, prior, model_prior, mode_size, job)?
        {
            return Ok(Inference { posterior, is_sampled: false, tolerance, mode_size });
        }
        let (can_add_slots, tolerance) = (self.max_size.is_none(), self.tolerance.unwrap_or(0.01));
        let sampler = Sampler { likelihood, prior, model_prior, can_add_slots, tolerance, seed: self.seed };
        Ok(Inference {
            posterior: sampler.sample_posterior(modes, job)?,
            is_sampled: true,
            tolerance,
            mode_size,
        })
    }

    fn create_model_prior(&self) -> Result<ModelPrior> {
        let candidate_count = self.weights.iter().filter(|&&weight| weight > 0.0).count();
        ModelPrior::new(
            &self.size_prior,
            self.weights,
            &self.forced,
            self.max_size.unwrap_or(MAX_SIGNALS + self.forced.len()).min(candidate_count),
        )
    }
}

pub fn finemap(locus: &Locus, settings: &FitSettings, job: &Job) -> Result<LocusFit> {
    if let (InferenceMethod::Enumerate, Some(max_size)) = (settings.method, settings.max_size) {
        enumerate::check_enumeration_size(locus.ld.len(), max_size, &settings.prior.prior)?;
    }
    let corrected = CorrectedLocus::new(locus, &settings.forced, job)?;
    let mut likelihood = corrected.create_likelihood(settings.weights);
    let forced_log_weight = likelihood.force_variants(&settings.forced);
    let likelihood = &likelihood;
    let cache = &ColumnCache::new(likelihood);
    let modes =
        find_modes(cache, |selector, fitted| find_cancelling_pairs(selector, &locus.ld, fitted, job), job)?;
    let (ref prior, prior_scale) = settings.prior.resolve_prior(
        likelihood.unit,
        likelihood.compute_max_marginal_effect(),
        &corrected.pilot_effects,
    )?;
    let model_prior = &settings.create_model_prior()?;
    // Without LD, the proxies of one signal would count as further signals.
    let mode_size = if locus.ld.has_any_variant() { modes[0].variants.len() } else { 1 };
    let enumerated = EnumeratedLikelihood::OneStudy(likelihood);
    let mut inference =
        settings.infer_posterior(cache, enumerated, prior, model_prior, &modes, mode_size, job)?;
    let ld = &*corrected.get_grouping_ld();
    let mut summary =
        Summariser { cache, ld, prior, model_prior }.summarise_posterior(&mut inference.posterior, job)?;
    // The summary counts the likelihood factors as part of the prior.
    for (log_bf, (model, _)) in summary.top_log_bf.iter_mut().zip(inference.posterior.top_models.iter()) {
        *log_bf += corrected.sum_log_factors(model);
    }
    for log_bfs in &mut summary.signal_log_bf {
        log_bfs.iter_mut().zip(&corrected.log_factor).for_each(|(log_bf, term)| *log_bf += term);
    }
    let mut diagnosis = corrected.diagnosis.clone();
    if let Some(z_expected) = diagnosis.z_expected.take() {
        summary.z_expected = z_expected;
    }
    Ok(inference.into_fit(summary, diagnosis, prior_scale, model_prior, forced_log_weight))
}

/// Every model's probability, for a prior with a fixed scale and in-sample LD.
pub fn tabulate_models(
    locus: &Locus,
    settings: &FitSettings,
    matrices: Vec<&mut [f64]>,
    job: &Job,
) -> Result<TableSummary> {
    let likelihood = &Likelihood::new(locus.z, locus.se, &locus.ld, settings.weights);
    let (prior, _) =
        settings.prior.resolve_prior(likelihood.unit, likelihood.compute_max_marginal_effect(), &[])?;
    let model_prior = &settings.create_model_prior()?;
    let tolerance = get_enumeration_tolerance(settings.tolerance, model_prior.get_max_size());
    enumerate::tabulate_models(
        Enumeration::new(EnumeratedLikelihood::OneStudy(likelihood), &prior, model_prior, tolerance),
        matrices,
        job,
    )
}

/// The log Bayes factor of one model, under the likelihood and prior that [`finemap`] would use.
pub fn compute_log_bayes_factor(
    locus: &Locus,
    variants: &[usize],
    choice: &PriorChoice,
    job: &Job,
) -> Result<Evidence> {
    let corrected = CorrectedLocus::new(locus, &[], job)?;
    let likelihood = &corrected.create_likelihood(&vec![1.0; locus.ld.len()]);
    let (prior, _) = choice.resolve_prior(
        likelihood.unit,
        likelihood.compute_max_marginal_effect(),
        &corrected.pilot_effects,
    )?;
    let precision = variants.iter().map(|&j| likelihood.precision[j]).fold(1e-12, f64::max);
    let model = likelihood.extract_model(variants);
    let evidence = Quadrature::new(&prior, precision, 0.0).compute_evidence(&model, 2e-8, job)?;
    Ok(Evidence { log_bf: evidence.log_bf + corrected.sum_log_factors(variants), ..evidence })
}
