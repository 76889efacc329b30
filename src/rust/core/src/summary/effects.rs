//! The effects and Bayes factors of a list of models, by EP with one model per lane. They are exact for one
//! variant and under the Gaussian prior.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{V, vectorised};
use crate::infer::ep::EpSolver;
use crate::infer::models::WeightedModels;
use crate::infer::posterior::EffectSums;
use crate::likelihood::quadratic::Likelihood;
use crate::prior::kernel::Kernel;
use rayon::prelude::*;

/// The models' log Bayes factors, and the concatenated posterior means and variances of their effects.
#[derive(Debug, Clone, Default)]
pub struct ModelFits {
    pub log_bf: Vec<f64>,
    effects: Vec<(f64, f64)>,
}

impl ModelFits {
    pub fn without_effects(log_bf: Vec<f64>) -> Self {
        Self { log_bf, effects: Vec::new() }
    }
}

/// `initial_variance` is a typical prior variance, used to initialise EP.
pub fn fit_models(
    likelihood: &Likelihood,
    kernel: Kernel,
    initial_variance: f64,
    models: &WeightedModels,
    job: &Job,
) -> Result<ModelFits> {
    let get_size = |model: &usize| models.get(*model).len();
    let mut order: Vec<usize> = (0..models.len()).filter(|model| get_size(model) > 0).collect();
    order.sort_by_key(get_size);
    let batches: Vec<&[usize]> = order
        .chunk_by(|a, b| get_size(a) == get_size(b))
        .flat_map(|same_size| same_size.chunks(256))
        .collect();
    let fit_batch = |batch: &&[usize]| {
        job.check()?;
        let batch: Vec<&[usize]> = batch.iter().map(|&model| models.get(model)).collect();
        Ok(fit_equal_size_models(likelihood, kernel, initial_variance, &batch))
    };
    let result: Vec<ModelFits> = batches.par_iter().with_max_len(1).map(fit_batch).collect::<Result<_>>()?;
    let effects = vec![(0.0, 0.0); models.get_member_range(models.len() - 1).end];
    let mut fits = ModelFits { log_bf: vec![0.0; models.len()], effects };
    for (batch, result) in batches.iter().zip(&result) {
        let effects = result.effects.chunks(get_size(&batch[0]));
        for ((&model, &log_bf), effects) in batch.iter().zip(&result.log_bf).zip(effects) {
            fits.log_bf[model] = log_bf;
            fits.effects[models.get_member_range(model)].copy_from_slice(effects);
        }
    }
    Ok(fits)
}

fn fit_equal_size_models(
    likelihood: &Likelihood,
    kernel: Kernel,
    initial_variance: f64,
    models: &[&[usize]],
) -> ModelFits {
    vectorised!(|simd: S,
                 likelihood: &'a Likelihood<'a>,
                 kernel: Kernel<'a>,
                 initial_variance: f64,
                 models: &'a [&'a [usize]]|
     -> ModelFits {
        let size = models[0].len();
        let (mut ep, mut fits) = (EpSolver::new(simd, size), ModelFits::default());
        for group in models.chunks(V::<S>::LANES) {
            for lane in 0..V::<S>::LANES {
                let model = group[lane.min(group.len() - 1)];
                for (row, &i) in model.iter().enumerate() {
                    ep.sites[row].score.lanes_mut()[lane] = likelihood.score[i];
                    for (column, &j) in model[..=row].iter().enumerate() {
                        ep.precision[row * size + column].lanes_mut()[lane] = likelihood.get(i, j);
                    }
                }
            }
            let result = ep.solve_from_prior(size, kernel, initial_variance, 1e-3);
            for lane in 0..group.len() {
                let effects =
                    ep.sites.iter().map(|site| (site.mean.lanes()[lane], site.variance.lanes()[lane]));
                fits.effects.extend(effects);
                fits.log_bf.push(result.bayes_factor.ln(lane));
            }
        }
        fits
    })
}

/// Each variant's mean and mean square effect given that it is causal; `None` if it is in no model.
pub fn average_effects(
    models: &WeightedModels,
    fits: &ModelFits,
    variant_count: usize,
) -> Vec<Option<(f64, f64)>> {
    let mut sums = vec![EffectSums::default(); variant_count];
    let members = models.iter().flat_map(|(model, weight)| model.iter().map(move |&j| (j, weight)));
    members
        .zip(&fits.effects)
        .for_each(|((j, weight), &(mean, variance))| sums[j].add(weight, mean, variance));
    sums.into_iter().map(EffectSums::compute_moments).collect()
}
