//! Entry points for fine-mapping and Bayes factors.

use crate::r::{Call, FromR, Indices, IntoR, List, Object, Output, to_one_based};
use crate::runtime::Runtime;
use faer::MatRef;
use lapmap_core::{
    FitSettings, InferenceMethod, Locus, LocusFit, MultiStudyFit, Node, Prior, PriorChoice, Result,
    SizePrior, StudyAlignment, WeightedModels,
};

impl FromR<'_> for PriorChoice {
    fn from_r(object: Object) -> Option<Self> {
        let list = List::from_r(object)?;
        let values: &[f64] = list.get("values");
        let prior = match list.get::<String>("family").as_str() {
            "laplace" => Prior::Laplace { rate: values[0] },
            "t" => Prior::StudentT { df: values[0], scale: values[1] },
            "normal_gamma" => Prior::NormalGamma { shape: values[0], variance: values[1] },
            "gaussian" => Prior::gaussian(values[0]),
            _ => {
                let (weights, variances) = values.split_at(values.len() / 2);
                let create_node =
                    |(weight, &variance): (&f64, &f64)| Node { variance, log_weight: weight.ln() };
                Prior::Mixture(weights.iter().zip(variances).map(create_node).collect())
            }
        };
        Some(PriorChoice { prior, fit_scale: list.get("fit_scale") })
    }
}

impl<'a> FromR<'a> for FitSettings<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let list = List::from_r(object)?;
        Some(FitSettings {
            prior: list.get("prior"),
            size_prior: match list.get("prior_prob") {
                Some(mean_probability) if list.get("is_prior_prob_learned") => {
                    SizePrior::BetaBinomial { mean_probability, allow_none: list.get("allow_no_causal") }
                }
                Some(probability) => {
                    SizePrior::Binomial { probability, allow_none: list.get("allow_no_causal") }
                }
                None => SizePrior::Explicit(list.get("size_prior")),
            },
            weights: list.get("weights"),
            forced: list.get::<Indices>("condition_on").0,
            max_size: list.get("max_causal"),
            method: match list.get::<Option<String>>("method").as_deref() {
                Some("enumerate") => InferenceMethod::Enumerate,
                Some("sample") => InferenceMethod::Sample,
                _ => InferenceMethod::Auto,
            },
            tolerance: list.get("tol"),
            seed: list.get::<Option<i32>>("seed").unwrap_or(0) as u64,
        })
    }
}

impl<'a> IntoR<'a> for WeightedModels {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        let members = to_one_based(self.iter().flat_map(|(variants, _)| variants.iter().copied()));
        let sizes =
            call.create_vector(self.weights.len(), self.iter().map(|(variants, _)| variants.len() as i32));
        list!(call, members = members, size = sizes, probability = self.weights)
    }
}

impl<'a> IntoR<'a> for LocusFit {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        let LocusFit { posterior, summary, diagnosis, .. } = self;
        let signals = summary.signals.into_iter().zip(summary.signal_log_bf).map(|(signal, log_bf)| {
            list!(
                call,
                variants = to_one_based(signal.variants),
                probability = signal.probability,
                purity = signal.purity,
                log_bf = log_bf,
                r = signal.r
            )
        });
        list!(
            call,
            by_variant = list!(
                call,
                pip = posterior.pip,
                pip_se = posterior.pip_se,
                mean = summary.mean,
                sd = summary.sd,
                z_conditional = summary.z_conditional,
                z_expected = summary.z_expected,
                outlier_probability = diagnosis.outlier_probability
            ),
            polygenic_variance = diagnosis.polygenic_variance,
            ld_size = diagnosis.ld_size,
            models = posterior.sample,
            top = posterior.top_models,
            top_log_bf = summary.top_log_bf,
            signals = call.create_list(signals),
            ld_variants = to_one_based(summary.ld.variants),
            ld_values = summary.ld.values,
            size_posterior = posterior.size_probability,
            size_prior = self.size_prior,
            log_mean_bf = posterior.log_mean_bf,
            log_evidence = summary.log_evidence,
            error = posterior.error,
            tol = self.tolerance,
            work = posterior.work_count,
            sampled = self.is_sampled,
            prior_scale = self.prior_scale,
            signals_sought = self.mode_size as i32
        )
    }
}

pub fn finemap<'a>(
    call: Call<'a>,
    locus: Locus,
    settings: FitSettings,
    runtime: Runtime,
) -> Result<Object<'a>> {
    Ok(runtime.run(|job| lapmap_core::finemap(&locus, &settings, job))?.into_r(call))
}

/// Each of `alignments` has the `index` and `sign` of every variant in one of `loci`.
pub fn finemap_studies<'a>(
    call: Call<'a>,
    loci: Box<[Locus]>,
    alignments: Box<[List]>,
    settings: FitSettings,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let indices: Vec<Indices> = alignments.iter().map(|alignment| alignment.get("index")).collect();
    let pairs = indices.iter().zip(&alignments);
    let alignments: Vec<StudyAlignment> =
        pairs.map(|(Indices(indices), list)| StudyAlignment { indices, signs: list.get("sign") }).collect();
    let MultiStudyFit { combined, studies } =
        runtime.run(|job| lapmap_core::finemap_studies(&loci, &alignments, &settings, job))?;
    let studies = studies.into_iter().map(|(summary, diagnosis)| {
        list!(
            call,
            pip = summary.pip,
            mean = summary.mean,
            sd = summary.sd,
            outlier_probability = diagnosis.outlier_probability,
            z_expected = diagnosis.z_expected.unwrap_or_default(),
            ld_size = diagnosis.ld_size,
            polygenic_variance = diagnosis.polygenic_variance
        )
    });
    Ok(list!(call, combined = combined, studies = call.create_list(studies)))
}

pub fn compute_log_bayes_factor<'a>(
    call: Call<'a>,
    locus: Locus,
    Indices(variants): Indices,
    prior: PriorChoice,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let result = runtime.run(|job| lapmap_core::compute_log_bayes_factor(&locus, &variants, &prior, job))?;
    Ok(list!(call, log_bf = result.log_bf, error = result.error))
}

pub fn compute_marginal_log_bayes_factors<'a>(
    call: Call<'a>,
    z: &[f64],
    se: &[f64],
    prior: PriorChoice,
) -> Result<Object<'a>> {
    Ok(lapmap_core::compute_marginal_log_bayes_factors(z, se, &prior.prior)?.into_r(call))
}

/// Fills `tables`, one for each model size.
pub fn tabulate_models<'a>(
    call: Call<'a>,
    locus: Locus,
    settings: FitSettings,
    tables: Box<[Output]>,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let tables: Vec<&mut [f64]> = tables.into_iter().map(|Output(table)| table).collect();
    let result = runtime.run(|job| lapmap_core::tabulate_models(&locus, &settings, tables, job))?;
    Ok(list!(call, pip = result.pip, null_probability = result.null_probability, error = result.error))
}

pub fn reduce_joint<'a>(
    call: Call<'a>,
    estimates: &[f64],
    precision: MatRef<f64>,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let result = runtime.run(|job| lapmap_core::standardise_joint_estimates(estimates, precision, job))?;
    Ok(list!(call, z = result.z, se = result.se, correlation = result.correlation))
}
