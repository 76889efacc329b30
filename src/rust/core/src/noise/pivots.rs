//! Selects the pivots: the variants whose z-scores are modelled with their full covariance.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::top_k::select_top_indices;
use crate::ld::view::{Correlation, Ld};
use faer::linalg::matmul::matmul;
use faer::{Accum, ColMut, Mat, Par};

/// Pivots for the noise model, whose cost is cubic in their number.
pub const NOISE_PIVOT_COUNT: usize = 192;
/// Pivots for exact LD, where only the sizes of the effects are needed.
pub const SCALE_PIVOT_COUNT: usize = 32;
/// Pivots are sought among this many times as many variants, those with the largest z-scores.
const CANDIDATES_PER_PIVOT: usize = 12;
/// The first pivots are those of forward selection, while their chi-square exceeds this.
const MIN_SIGNAL_CHI_SQUARE: f64 = 14.0;
/// The variance added to each z-score in forward selection, so that it prefers no near-collinear variant.
const SELECTION_RIDGE: f64 = 0.05;
/// The variance added to each z-score, absolute and relative to its square, so that a collinear variant can be
/// a pivot. Those measure the error of the LD.
pub const PIVOT_NUGGET: f64 = 1e-3;
const RELATIVE_NUGGET: f64 = 2e-5;
/// The importance of a variant whose z-score is 0.
const BASE_IMPORTANCE: f64 = 2.0;

/// Moves the pivots to the front of `variants`, after the first `forced_count`, and returns the number of both.
///
/// This is a pivoted Cholesky factorisation of the LD. Each step takes the variant with the largest variance
/// given the earlier pivots times its importance: its largest chi-square, alone or given stronger signals.
pub fn select_pivots(
    variants: &mut Vec<usize>,
    forced_count: usize,
    max_count: usize,
    ld: &Ld,
    z: &[f64],
    sample_noise: &[f64],
    job: &Job,
) -> Result<usize> {
    let pivot_count = forced_count + max_count;
    if variants.len() <= pivot_count {
        return Ok(variants.len());
    }
    let get_strength = |row: usize| if row < forced_count { f64::INFINITY } else { z[variants[row]].abs() };
    let mut rows =
        select_top_indices(0..variants.len(), forced_count + CANDIDATES_PER_PIVOT * max_count, get_strength);
    rows.sort_unstable();
    let candidates: Vec<usize> = rows.iter().map(|&row| variants[row]).collect();
    let count = candidates.len();
    let source = ld.select_variants(&candidates);
    let dense = source.has_costly_entries().then(|| source.extract_columns(count, job)).transpose()?;
    let ld = dense.as_ref().map_or(source, |dense| Ld::from_dense(dense.as_ref()));

    let mut residual: Vec<f64> = candidates.iter().map(|&j| z[j]).collect();
    let mut variance: Vec<f64> =
        residual.iter().map(|z| 1.0 + PIVOT_NUGGET + RELATIVE_NUGGET * z * z).collect();
    let mut precision: Vec<f64> = candidates.iter().map(|&j| 1.0 / (1.0 + sample_noise[j])).collect();
    let (mut importance, mut column) = (vec![BASE_IMPORTANCE; count], vec![0.0; count]);
    let (mut factor, mut pivots) = (Mat::<f64>::zeros(count, pivot_count), Vec::new());
    let mut is_selecting_signals = true;
    for step in 0..pivot_count {
        job.check()?;
        let mut pivot = step;
        if step >= forced_count {
            if is_selecting_signals {
                let get_chi_square =
                    |k: usize| precision[k] * residual[k].powi(2) / (variance[k] + SELECTION_RIDGE);
                importance
                    .iter_mut()
                    .enumerate()
                    .for_each(|(k, x)| *x = x.max(BASE_IMPORTANCE + get_chi_square(k)));
                pivot = find_maximum(count, get_chi_square);
                is_selecting_signals =
                    get_chi_square(pivot) > MIN_SIGNAL_CHI_SQUARE && 2 * step < pivot_count;
            }
            if !is_selecting_signals {
                pivot = find_maximum(count, |k| precision[k] * importance[k] * variance[k].max(PIVOT_NUGGET));
            }
        }
        ld.write_column(pivot, &mut column);
        let earlier = factor.subcols(0, step);
        let target = ColMut::from_slice_mut(&mut column);
        matmul(target, Accum::Add, earlier, earlier.row(pivot).transpose().to_owned(), -1.0, Par::Seq);
        let scale = variance[pivot].max(PIVOT_NUGGET).sqrt().recip();
        let standardised = residual[pivot] * scale;
        for (k, loading) in factor.col_as_slice_mut(step).iter_mut().enumerate() {
            // Indefinite LD can claim more variance than remains.
            let bound = variance[k].max(0.0).sqrt();
            *loading = (column[k] * scale).clamp(-bound, bound);
            variance[k] -= *loading * *loading;
            residual[k] -= *loading * standardised;
        }
        precision[pivot] = 0.0;
        pivots.push(candidates[pivot]);
    }
    let mut is_pivot = vec![false; z.len()];
    pivots.iter().for_each(|&j| is_pivot[j] = true);
    pivots.extend(variants.iter().filter(|&&j| !is_pivot[j]));
    *variants = pivots;
    Ok(pivot_count)
}

/// The first index below `count` with the largest key.
pub fn find_maximum(count: usize, get_key: impl Fn(usize) -> f64) -> usize {
    let keys = (0..count).map(|index| (index, get_key(index)));
    keys.fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best }).0
}
