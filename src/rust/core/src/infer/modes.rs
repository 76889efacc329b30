//! A deterministic multi-start search for posterior modes, which determine the prior scale and the chains'
//! initial states.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{V, scalar, vectorised};
use crate::base::top_k::retain_top_k;
use crate::ld::view::Ld;
use crate::likelihood::column_cache::ColumnCache;
use crate::likelihood::conditional::ConditionalLikelihood;
use crate::likelihood::state::{LocusLikelihood, ModelState};
use crate::likelihood::stepwise::{Mode, StepwiseSelector};

/// Distinct modes in descending order of log posterior. Stepwise selection starts from the null model,
/// from the pairs that `find_pairs` gives for the first mode, and from the best mode with each signal excluded, which finds a pair
/// that one variant tags.
pub fn find_modes<L: LocusLikelihood>(
    likelihood: L,
    find_pairs: impl FnOnce(&StepwiseSelector<L>, &L::State) -> Result<Vec<[usize; 2]>>,
    job: &Job,
) -> Result<Vec<Mode>> {
    let mut selector = StepwiseSelector::new(likelihood, job);
    let mut modes = vec![selector.find_local_mode(&mut selector.create_state(&[]))?];
    let insert_mode = |modes: &mut Vec<Mode>, mode: Mode| {
        if modes.iter().all(|existing| (existing.log_posterior - mode.log_posterior).abs() > 1e-3) {
            modes.insert(modes.partition_point(|existing| existing.log_posterior > mode.log_posterior), mode);
        }
    };
    for pair in find_pairs(&selector, &selector.create_state(&modes[0].variants))? {
        let mut state = selector.create_state(&modes[0].variants);
        for variant in pair {
            if state.is_candidate(variant) {
                selector.add_variant(&mut state, variant);
            }
        }
        insert_mode(&mut modes, selector.find_local_mode(&mut state)?);
    }
    let mut excluded_variants = Vec::new();
    while let Some(&excluded) = modes[0].variants.iter().find(|variant| !excluded_variants.contains(*variant))
    {
        if excluded_variants.len() == 30 {
            break;
        }
        excluded_variants.push(excluded);
        let mut state = selector.create_state(&modes[0].variants);
        let is_proxy = |&j: &usize| state.get_correlation(excluded, j).abs() > 0.9;
        let proxies: Vec<usize> = (0..likelihood.get_variant_count()).filter(is_proxy).collect();
        state.remove(excluded);
        proxies.iter().for_each(|&j| state.exclude(j));
        let restricted_mode = selector.find_local_mode(&mut state)?;
        insert_mode(
            &mut modes,
            selector.find_local_mode(&mut selector.create_state(&restricted_mode.variants))?,
        );
    }
    Ok(modes)
}

/// Pairs whose joint chi-square most exceeds the sum of their marginal ones, under the null and given
/// `fitted`.
pub fn find_cancelling_pairs(
    selector: &StepwiseSelector<&ColumnCache>,
    ld: &Ld,
    fitted: &ConditionalLikelihood,
    job: &Job,
) -> Result<Vec<[usize; 2]>> {
    const MAX_PAIRS: usize = 6;
    let likelihood = fitted.get_likelihood();
    let standardise = |score: &[f64]| -> Vec<f64> {
        score.iter().zip(likelihood.sqrt_precision.iter()).map(|(u, sqrt_h)| u / sqrt_h.max(1e-300)).collect()
    };
    let residuals = [standardise(&likelihood.score), standardise(&fitted.score)];
    let (ridge, min_gain) = (2.0 / selector.prior_variance.min(400.0), 2.0 * selector.penalty);
    let best_by_variant = ld.scan_columns(job, |j, r| {
        residuals.each_ref().map(|z| {
            find_best_partner(z[j], &z[j + 1..], r, ridge, min_gain).map(|(gain, k)| (gain, [j, j + 1 + k]))
        })
    })?;
    let mut pairs = Vec::new();
    for residual_index in 0..2 {
        let mut candidate_pairs: Vec<_> =
            best_by_variant.iter().filter_map(|best_pairs| best_pairs[residual_index]).collect();
        retain_top_k(&mut candidate_pairs, 500, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let mut selected: Vec<[usize; 2]> = Vec::new();
        for (_, pair) in candidate_pairs {
            let is_redundant =
                |existing: &[usize; 2]| likelihood.correlation.get(existing[0], pair[0]).abs() > 0.7;
            if selected.len() < MAX_PAIRS && !selected.iter().any(is_redundant) {
                selected.push(pair);
            }
        }
        pairs.append(&mut selected);
    }
    Ok(pairs)
}

/// The joint chi-square of a pair minus the sum of its marginal ones, with a regularised denominator: `(r²
/// (z² + z_first²) - 2 r z z_first) / max(1 + ridge - r², ridge)`.
#[inline(always)]
fn compute_pair_gain<S: crate::base::simd::Simd>(z_first: f64, z: V<S>, r: V<S>, ridge: f64) -> V<S> {
    ((z * z + z_first * z_first) * r - z * (2.0 * z_first)) * r
        / z.splat_like(1.0 + ridge).sub_product(r, r).max(z.splat_like(ridge))
}

/// The maximum pair gain and its index in `z`, if it exceeds `min_gain`.
fn find_best_partner(z_first: f64, z: &[f64], r: &[f64], ridge: f64, min_gain: f64) -> Option<(f64, usize)> {
    let (max_gain, vectorised_count) =
        vectorised!(|simd: S, z_first: f64, z: &'a [f64], r: &'a [f64], ridge: f64| -> (f64, usize) {
            let mut max_gain = V::splat(simd, 0.0);
            for offset in V::<S>::iterate_offsets(r) {
                max_gain = max_gain.max(compute_pair_gain(
                    z_first,
                    V::load(simd, z, offset),
                    V::load(simd, r, offset),
                    ridge,
                ));
            }
            (max_gain.reduce_max(), r.len() - r.len() % V::<S>::LANES)
        });
    let candidates = if max_gain > min_gain { 0..r.len() } else { vectorised_count..r.len() };
    let gains =
        candidates.map(|k| (compute_pair_gain(z_first, scalar(z[k]), scalar(r[k]), ridge).first(), k));
    gains.filter(|(gain, _)| *gain > min_gain).reduce(|a, b| if b.0 > a.0 { b } else { a })
}
