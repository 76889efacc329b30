//! Imputation of the missing calls of packed genotypes, by sequential conditional simulation.
//!
//! Pairwise correlations are unbiased, but no set of individuals has them all, and a strong signal turns
//! their inconsistencies into further signals. So each missing call is drawn from its distribution
//! given the sample's known values at a few predictors, and is known from then on. Imputing the conditional
//! mean instead would bias r wherever the LD is weak.

use super::packed::{ColumnMut, PackedGenotypes, iter_set_bits};
use crate::base::error::Result;
use crate::base::hash::hash_splitmix64;
use crate::base::job::Job;
use crate::base::memory::unwind_if_out_of_memory;
use bytemuck::cast_slice_mut;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use rayon::prelude::*;

/// Variants are imputed in blocks, from the block and a margin on each side.
const BLOCK_SIZE: usize = 256;
const MARGIN_SIZE: usize = 96;
/// The first pass has only pairwise correlations. The second has those of the completed calls.
const PASS_COUNT: usize = 2;
/// With at most this fraction of its variance unexplained, a call is a rounded normal draw, which is nearly
/// always the most probable call. With more, rounding would distort the draw's mean and variance.
const MAX_ROUNDED_VARIANCE: f64 = 0.1;
const MAX_PREDICTORS: usize = 16;
const MIN_CALLS_PER_PREDICTOR: f64 = 10.0;
/// The smallest ridge. It spreads the weight over perfect proxies, any of which may be missing too.
const MIN_RIDGE: f64 = 0.01;

/// The mean, standard deviation and call rate of a variant's called values.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moments {
    pub mean: f64,
    pub sd: f64,
    pub call_rate: f64,
}

/// A variant's missing calls before imputation.
struct MissingCalls {
    call_rate: f64,
    /// `None` if the variant is not imputed.
    plane: Option<Vec<u64>>,
}

/// The joint normal distribution of some standardised variants, of which the last is the target.
struct LocalModel {
    variants: Vec<usize>,
    precision: Mat<f64>,
    /// The part of the target's conditional variance that is due to the ridge.
    ridge_variance: f64,
}

/// Selects up to `max_count` predictors of `target` stepwise. `r` and `call_rates` describe a window.
fn fit_local_model(
    r: &Mat<f64>,
    call_rates: &[f64],
    target: usize,
    ridge: f64,
    max_count: usize,
) -> Option<LocalModel> {
    let (mut covariances, mut variances) = (r.col_as_slice(target).to_vec(), vec![1.0 + ridge; r.nrows()]);
    let (mut variants, mut loadings) = (Vec::new(), Vec::<Vec<f64>>::new());
    while variants.len() < max_count {
        let (mut best, mut best_score) = (target, 0.0);
        for (j, (covariance, &variance)) in covariances.iter().zip(&variances).enumerate() {
            let gain = covariance * covariance / variance;
            // Consistent correlations leave every residual variance above the ridge.
            let is_consistent = variance.min(variances[target] - gain) > 0.5 * ridge;
            let score = gain * call_rates[j];
            if score > best_score && is_consistent && j != target {
                (best, best_score) = (j, score);
            }
        }
        if best == target {
            break;
        }
        let mut loading = r.col_as_slice(best).to_vec();
        for earlier in &loadings {
            loading.iter_mut().zip(earlier).for_each(|(value, other)| *value -= other * earlier[best]);
        }
        let scale = variances[best].sqrt().recip();
        let target_loading = loading[target] * scale;
        for ((value, covariance), variance) in loading.iter_mut().zip(&mut covariances).zip(&mut variances) {
            *value *= scale;
            (*covariance, *variance) = (*covariance - *value * target_loading, *variance - *value * *value);
        }
        variances[best] = 0.0;
        variants.push(best);
        loadings.push(loading);
    }
    variants.push(target);
    let (count, last) = (variants.len(), variants.len() - 1);
    let covariance =
        Mat::from_fn(count, count, |i, j| if i == j { 1.0 + ridge } else { r[(variants[i], variants[j])] });
    let precision = covariance.llt(Side::Lower).ok()?.inverse();
    let ridge_variance = ridge * precision.col(last).squared_norm_l2() / precision[(last, last)].powi(2);
    Some(LocalModel { variants, precision, ridge_variance })
}

impl LocalModel {
    /// The target's mean and variance given `values`, in which NaN is unknown. With P the precision, U the
    /// unknown and K the known variants, the mean of U solves P_UU m = -P_UK x_K.
    fn condition_target(&self, values: &[f64], system: &mut Vec<f64>) -> (f64, f64) {
        let (mut unknown, mut count) = ([0; MAX_PREDICTORS + 1], 0);
        for index in (0..values.len()).filter(|&index| values[index].is_nan()) {
            (unknown[count], count) = (index, count + 1);
        }
        system.clear();
        for &index in &unknown[..count] {
            let column = self.precision.col_as_slice(index);
            system.extend(unknown[..count].iter().map(|&other| column[other]));
            system.push(column.iter().zip(values).filter(|(_, x)| !x.is_nan()).map(|(p, x)| -p * x).sum());
        }
        let width = count + 1;
        for pivot in 0..count - 1 {
            for row in pivot + 1..count {
                let ratio = system[row * width + pivot] / system[pivot * width + pivot];
                (pivot + 1..width).for_each(|k| system[row * width + k] -= ratio * system[pivot * width + k]);
            }
        }
        let (precision, right_side) = (system[count * width - 2], system[count * width - 1]);
        (right_side / precision, (precision.recip() - self.ridge_variance).max(0.0))
    }
}

/// A value with this `mean` and `variance`, or nearly, from the random `bits`.
fn draw_value(mean: f64, variance: f64, is_discrete: bool, bits: u64) -> f64 {
    let get_uniform = |index: usize| f64::from((bits >> (16 * index)) as u16) / f64::from(u16::MAX);
    if !is_discrete {
        return mean + (3.0 * variance).sqrt() * ((0..4).map(get_uniform).sum::<f64>() - 2.0);
    }
    // On -1, 0 and 1, P(1) - P(-1) is the mean and P(1) + P(-1) is the mean square.
    let mean = mean.clamp(-1.0, 1.0);
    let (mean_square, doubled_uniform) =
        ((variance + mean * mean).max(mean.abs()).min(1.0), 2.0 * get_uniform(0));
    f64::from(
        i8::from(doubled_uniform < mean_square + mean) - i8::from(2.0 - doubled_uniform < mean_square - mean),
    )
}

/// Imputes the polymorphic variants of `bytes`, which `pack_genotypes` wrote. The result does not depend on
/// which alleles are counted.
pub fn impute_packed_genotypes(bytes: &mut [u8], column_bytes: usize, job: &Job) -> Result<()> {
    let genotypes = PackedGenotypes::new(bytes, column_bytes);
    let missing_calls = Vec::from_fn(genotypes.get_variant_count(), |variant| {
        unwind_if_out_of_memory();
        let Moments { sd, call_rate, .. } = genotypes.get_moments(variant);
        let is_target = call_rate < 1.0 && sd > 0.0;
        MissingCalls { call_rate, plane: is_target.then(|| genotypes.get_missing_plane(variant).to_vec()) }
    });
    for pass in 0..PASS_COUNT {
        for first in (0..missing_calls.len()).step_by(BLOCK_SIZE) {
            let (start, end) = (
                first.saturating_sub(MARGIN_SIZE),
                missing_calls.len().min(first + BLOCK_SIZE + MARGIN_SIZE),
            );
            let targets =
                (first..end).take(BLOCK_SIZE).filter(|&variant| missing_calls[variant].plane.is_some());
            let targets: Vec<_> = targets.map(|variant| variant - start).collect();
            if !targets.is_empty() {
                let (window, seed) = (
                    &mut bytes[start * column_bytes..end * column_bytes],
                    pass * missing_calls.len() + start,
                );
                impute_window(window, &missing_calls[start..end], &targets, seed, job)?;
            }
        }
    }
    Ok(())
}

/// Imputes `targets` of the window `bytes`. The draws for variant `j` are seeded by `first_seed + j`.
fn impute_window(
    bytes: &mut [u8],
    missing_calls: &[MissingCalls],
    targets: &[usize],
    first_seed: usize,
    job: &Job,
) -> Result<()> {
    let (size, column_bytes) = (missing_calls.len(), bytes.len() / missing_calls.len());
    let (genotypes, window) = (PackedGenotypes::new(bytes, column_bytes), Vec::from_fn(size, |j| j));
    let moments = Vec::from_fn(size, |j| genotypes.get_moments(j));
    let call_rates = Vec::from_fn(size, |j| missing_calls[j].call_rate);
    let mut r = Mat::zeros(size, size);
    genotypes.write_block(&window, &window, r.as_mut(), job)?;
    let fit_model = |&target: &usize| {
        let called_count = call_rates[target] * genotypes.get_sample_count() as f64;
        // Two standard errors of the difference between a null r in the called samples and in all samples.
        let ridge = (2.0 * ((1.0 - moments[target].call_rate) / called_count).sqrt()).max(MIN_RIDGE);
        let max_count = ((called_count / MIN_CALLS_PER_PREDICTOR) as usize).clamp(1, MAX_PREDICTORS);
        fit_local_model(&r, &call_rates, target, ridge, max_count)
    };
    let models: Vec<_> = targets.par_iter().map(fit_model).collect();
    let mut columns: Vec<_> =
        cast_slice_mut(bytes).chunks_exact_mut(column_bytes / 8).map(ColumnMut::new).collect();
    for (model, &target) in models.iter().zip(targets) {
        job.check()?;
        if let (Some(model), Some(plane)) = (model, &missing_calls[target].plane) {
            impute_variant(
                model,
                &moments,
                &mut columns,
                plane,
                hash_splitmix64((first_seed + target) as u64),
            );
        }
    }
    Ok(())
}

/// Draws the target's values in `missing_plane`. `columns` and `moments` describe the window.
fn impute_variant(
    model: &LocalModel,
    moments: &[Moments],
    columns: &mut [ColumnMut],
    missing_plane: &[u64],
    seed: u64,
) {
    let target = model.variants[model.variants.len() - 1];
    let (Moments { mean, sd, .. }, orientation) = (moments[target], columns[target].find_orientation());
    let has_dosages = columns[target].has_dosages();
    let scales: Vec<_> = model.variants.iter().map(|&j| moments[j].sd.recip()).collect();
    let (mut values, mut system) = (Vec::new(), Vec::new());
    for slot in iter_set_bits(missing_plane) {
        columns[target].clear_value(slot);
        values.clear();
        let variants = model.variants.iter().zip(&scales);
        values.extend(variants.map(|(&j, scale)| (columns[j].get_value(slot) - moments[j].mean) * scale));
        let (shift, variance) = model.condition_target(&values, &mut system);
        let is_discrete = !has_dosages && variance > MAX_ROUNDED_VARIANCE;
        let bits = hash_splitmix64(seed ^ slot as u64);
        let value = draw_value(orientation * (mean + sd * shift), variance * sd * sd, is_discrete, bits);
        columns[target].fill_value(slot, orientation * value);
    }
}
