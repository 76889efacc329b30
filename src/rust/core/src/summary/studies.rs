//! The summaries of a posterior for several studies.

use super::effects::ModelFits;
use super::{CachedCorrelation, PosteriorSummary, summarise_models};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::Buffer;
use crate::infer::models::WeightedModels;
use crate::infer::posterior::Posterior;
use crate::ld::view::Correlation;
use crate::likelihood::state::{LocusLikelihood, ModelState};
use crate::likelihood::studies::{EffectPosterior, MultiStudyLikelihood, MultiStudyState};
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::SharedRule;
use crate::prior::kernel::Node;
use crate::prior::model::ModelPrior;
use rayon::prelude::*;

/// One study's posterior. Vectors have an entry for each variant of the locus, and effects are in the data's units.
pub struct StudySummary {
    /// The probability that the variant is causal and acts in this study.
    pub pip: Vec<f64>,
    pub mean: Vec<f64>,
    pub sd: Vec<f64>,
}

/// Adds `variants` with parameters that are each the most probable given the others. Returns the log Bayes factor
/// plus the log prior weights by Chib's (1995) identity, which is exact if the parameters are independent a
/// posteriori, as for one variant or uncorrelated ones.
fn add_members(state: &mut MultiStudyState, variants: &[usize], nodes: &[Node]) -> f64 {
    // The last variant's first parameter is already chosen given all the others.
    let Some((&last, others)) = variants.split_last() else { return 0.0 };
    others.iter().for_each(|&variant| state.add(variant, state.find_modal_parameter(variant, nodes).0));
    let (parameter, mut log_ratio) = state.find_modal_parameter(last, nodes);
    state.add(last, parameter);
    for &variant in others {
        state.remove(variant);
        let (parameter, term) = state.find_modal_parameter(variant, nodes);
        state.add(variant, parameter);
        log_ratio += term;
    }
    state.get_log_evidence() + log_ratio
}

fn fit_models(
    likelihood: &MultiStudyLikelihood,
    nodes: &[Node],
    models: &WeightedModels,
    job: &Job,
) -> Result<ModelFits> {
    let compute_log_bf = |state: &mut MultiStudyState, index: usize| {
        job.check()?;
        let model = models.get(index);
        state.activate(model, |j| -likelihood.log_weight[j]);
        Ok(add_members(state, &(0..model.len()).collect::<Vec<_>>(), nodes))
    };
    let indices = (0..models.len()).into_par_iter().with_min_len(64);
    let log_bfs = indices.map_init(|| MultiStudyState::new(likelihood, &[]), compute_log_bf);
    Ok(ModelFits::without_effects(log_bfs.collect::<Result<_>>()?))
}

/// As [`super::Summariser::summarise_posterior`]. A variant's effects, and the studies in which it acts, are
/// conditional on the leads of the probable signals other than its own.
pub fn summarise_studies<'a>(
    likelihood: &'a MultiStudyLikelihood<'a>,
    ld: &dyn Correlation,
    prior: &Prior,
    model_prior: &ModelPrior,
    posterior: &mut Posterior,
    job: &Job,
) -> Result<(PosteriorSummary, Vec<StudySummary>)> {
    let variants = 0..likelihood.get_variant_count();
    let effect_bound = 2.0 * likelihood.compute_max_marginal_effect();
    let nodes = &SharedRule::build_compact(prior, likelihood.get_max_precision(), effect_bound, 1e-3).nodes;
    let standardise = |score: f64, precision: f64| score / precision.max(1e-300).sqrt();
    let marginals: Vec<(f64, f64)> = variants.clone().map(|j| likelihood.get_marginal(j)).collect();
    let z: Vec<f64> = marginals.iter().map(|&(score, precision)| standardise(score, precision)).collect();
    let ld = CachedCorrelation::new(ld, &posterior.pip);
    let fit = |models: &WeightedModels| fit_models(likelihood, nodes, models, job);
    let models = summarise_models(posterior, &ld, &z, &likelihood.log_weight, model_prior, fit, job)?;

    let (mut state, signals) = (MultiStudyState::new(likelihood, &[]), models.signals);
    state.activate(&variants.clone().collect::<Vec<_>>(), |j| -likelihood.log_weight[j].max(f64::MIN));
    let probable = signals.iter().filter(|signal| signal.compute_total_probability() >= 0.5);
    let leads: Vec<usize> = probable.map(|signal| signal.variants[0]).collect();
    add_members(&mut state, &leads, nodes);
    let mut effects: Vec<EffectPosterior> =
        variants.clone().into_par_iter().map(|j| state.compute_effect_posterior(j, nodes)).collect();
    let z_expected = variants.clone().map(|j| z[j] - standardise(effects[j].score, marginals[j].1)).collect();
    let mut signal_log_bf = Vec::new();
    for signal in &signals {
        job.check()?;
        let lead = signal.variants[0];
        let parameter = leads.contains(&lead).then(|| state.remove(lead));
        let mut log_bfs = Buffer::default();
        state.write_log_weights(nodes, false, &mut log_bfs);
        // The other leads add nothing to themselves.
        signal_log_bf.push(log_bfs[..z.len()].iter().map(|&x| if x.is_finite() { x } else { 0.0 }).collect());
        if let Some(parameter) = parameter {
            signal.variants.iter().for_each(|&j| effects[j] = state.compute_effect_posterior(j, nodes));
            state.add(lead, parameter);
        }
    }
    let summarise_effects = |contrast: usize| -> (Vec<f64>, Vec<f64>) {
        let summarise = |(pip, effect): (&f64, &EffectPosterior)| {
            let (mean, mean_square) = (pip * effect.moments[contrast].0, pip * effect.moments[contrast].1);
            (mean * likelihood.unit, (mean_square - mean * mean).max(0.0).sqrt() * likelihood.unit)
        };
        posterior.pip.iter().zip(&effects).map(summarise).unzip()
    };
    let summarise_study = |study: usize| {
        let (mean, sd) = summarise_effects(study);
        let pips =
            posterior.pip.iter().zip(&effects).map(|(pip, effect)| pip * effect.activity[study].min(1.0));
        StudySummary { pip: pips.collect(), mean, sd }
    };
    let (mean, sd) = summarise_effects(likelihood.get_study_count());
    let summary = PosteriorSummary {
        signals,
        signal_log_bf,
        mean,
        sd,
        z_conditional: effects.iter().map(|effect| standardise(effect.score, effect.precision)).collect(),
        z_expected,
        top_log_bf: models.top_log_bf,
        log_evidence: models.log_evidence,
        ld: ld.block,
    };
    Ok((summary, (0..likelihood.get_study_count()).map(summarise_study).collect()))
}
