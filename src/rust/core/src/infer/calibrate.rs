//! Exponential tilting of model weights, so that each variant's marginal matches a more accurate estimate.

use crate::base::error::Result;
use crate::base::job::Job;
use rayon::prelude::*;
use std::ops::Range;

pub trait ModelSet: Sync {
    /// Calls `visit` for each model in `models`, with its offset in that range and its variants.
    fn for_each(&self, models: Range<usize>, visit: impl FnMut(usize, &[usize]));
}

const MAX_STEPS: usize = 25;

pub fn scale_weights(weights: &mut [f64], factor: f64) {
    weights.par_chunks_mut(1 << 14).for_each(|chunk| chunk.iter_mut().for_each(|weight| *weight *= factor));
}

/// Multiplies each weight by approximately `exp(Σ a_j)` over its variants, normalises the weights, and
/// returns the marginals. The `a_j` come from preconditioned conjugate gradients on the dual of the relative
/// entropy.
///
/// Stops when every marginal is within `tolerance` of its target, or after `MAX_STEPS`. Ignores NaN targets
/// and variants that are in no model.
pub fn calibrate_weights(
    models: &impl ModelSet,
    weights: &mut [f64],
    targets: &[f64],
    tolerance: f64,
    job: &Job,
) -> Result<Vec<f64>> {
    // The chunk size is independent of the thread count, so the sums are too.
    let chunk_size = weights.len().div_ceil(32).max(2048).max(targets.len());
    let get_range =
        |chunk_index: usize, count: usize| chunk_index * chunk_size..chunk_index * chunk_size + count;
    let (mut direction, mut previous_norm) = (vec![0.0; targets.len()], f64::INFINITY);
    let (mut scores, mut step_size) = (crate::base::memory::allocate_filled(0.0f32, weights.len()), 0.0);
    for step in 0.. {
        let tilt_and_sum = |(chunk_index, (weights, scores)): (usize, (&mut [f64], &[f32]))| {
            for (weight, &score) in weights.iter_mut().zip(scores) {
                let change = (step_size * f64::from(score)).clamp(-0.7, 0.7);
                *weight *= 1.0 + change + 0.5 * change * change;
            }
            let (mut sums, mut total) = (vec![0.0; targets.len()], 0.0);
            models.for_each(get_range(chunk_index, weights.len()), |model, variants| {
                total += weights[model];
                variants.iter().for_each(|&j| sums[j] += weights[model]);
            });
            job.check().map(|()| (sums, total))
        };
        let chunk_sums = weights
            .par_chunks_mut(chunk_size)
            .zip(scores.par_chunks(chunk_size))
            .enumerate()
            .map(tilt_and_sum);
        let chunk_sums: Vec<(Vec<f64>, f64)> = chunk_sums.collect::<Result<_>>()?;
        let inverse_total = 1.0 / chunk_sums.iter().map(|chunk| chunk.1).sum::<f64>();
        let compute_marginal =
            |j: usize| chunk_sums.iter().map(|chunk| chunk.0[j]).sum::<f64>() * inverse_total;
        let marginals: Vec<f64> = (0..targets.len()).map(compute_marginal).collect();
        let residuals: Vec<f64> = marginals
            .iter()
            .zip(targets)
            .map(|(&m, t)| if m > 0.0 && !t.is_nan() { t - m } else { 0.0 })
            .collect();
        if step == MAX_STEPS || residuals.iter().all(|residual| residual.abs() <= tolerance) {
            scale_weights(weights, inverse_total);
            return Ok(marginals);
        }
        let compute_preconditioner =
            |j: usize| (0.5 * (marginals[j] + targets[j]) * (1.01 - marginals[j])).max(1e-300);
        let norm: f64 = residuals
            .iter()
            .enumerate()
            .map(|(j, residual)| residual * residual / compute_preconditioner(j))
            .sum();
        for (j, value) in direction.iter_mut().enumerate() {
            *value = residuals[j] / compute_preconditioner(j) + *value * (norm / previous_norm).min(0.9);
        }
        previous_norm = norm;
        let mean_score: f64 = direction.iter().zip(&marginals).map(|(a, marginal)| a * marginal).sum();
        let score_chunk = |(chunk_index, (weights, scores)): (usize, (&[f64], &mut [f32]))| {
            let mut curvature = 0.0;
            models.for_each(get_range(chunk_index, weights.len()), |model, variants| {
                let score = variants.iter().map(|&j| direction[j]).sum::<f64>() - mean_score;
                curvature += weights[model] * score * score;
                scores[model] = score as f32;
            });
            curvature * inverse_total
        };
        let curvatures: Vec<f64> = weights
            .par_chunks(chunk_size)
            .zip(scores.par_chunks_mut(chunk_size))
            .enumerate()
            .map(score_chunk)
            .collect();
        // The ridge term bounds the step when the targets are infeasible.
        let slope: f64 = direction.iter().zip(&residuals).map(|(a, residual)| a * residual).sum();
        step_size = slope / (curvatures.iter().sum::<f64>() + 0.05 * slope.abs()).max(1e-300);
    }
    unreachable!("the loop returns")
}
