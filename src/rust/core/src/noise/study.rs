//! The variants that have LD, on the scale of the full sample, with the pivots first.

use super::pivots::select_pivots;
use super::{LdOrigin, Locus};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::top_k::select_top_indices;
use crate::ld::view::Ld;
use faer::{Mat, MatRef};

/// Frequencies are kept this far from 0 and 1, where files round them.
const MIN_FREQUENCY: f64 = 1e-3;
/// Variants at this quantile of information per individual are taken to be imputed without error.
const FULL_INFORMATION_QUANTILE: f64 = 0.95;
/// A genotype's variance differs from `2f(1 - f)` by chance, with a relative standard deviation of `1 / sqrt(n)`.
/// This many of those, the range of 90% of the variants, are no loss of information.
const HARDY_WEINBERG_RANGE: f64 = 3.3;
/// The largest relative variance that imputation adds: that of an INFO score of 0.1.
const MAX_IMPUTATION_NOISE: f64 = 9.0;
/// The number of covariates that are estimated: enough for four ancestries.
const COVARIATE_COUNT: usize = 3;
/// The probability that LD of unknown origin is the study's own.
const OWN_LD_PROBABILITY: f64 = 0.25;

pub struct Study<'a> {
    /// Each row's index in the locus.
    pub variants: Vec<usize>,
    /// The number of variants in the locus, with or without LD.
    pub locus_size: usize,
    pub pivot_count: usize,
    /// The first rows are the variants that are in every model.
    pub forced_count: usize,
    pub ld: Ld<'a>,
    /// `z sqrt(max(n) / n)`, whose mean is `R b` whatever the variant's `n`, and the `se` of the full sample.
    pub z: Vec<f64>,
    pub se: Vec<f64>,
    /// The largest `n`; infinite if unknown.
    pub sample_size: f64,
    /// The variance that missing individuals add to `z`: `max(n) / n - 1`.
    pub sample_noise: Vec<f64>,
    /// The variance that rounding adds to `z`.
    pub rounding_noise: Vec<f64>,
    /// The variance that imputation would add, if it explains the variation in `se² 2f(1 - f)`.
    pub imputation_noise: Vec<f64>,
    /// Each variant's correlation with the covariates that would explain that variation instead.
    pub covariate_loadings: Mat<f64>,
    /// The probability that error in the LD comes from covariates, if `se` and frequency cannot show them.
    pub hidden_covariate_probability: f64,
    /// `1 / sqrt(8f(1 - f))`: the standard deviation of the relative error in a genotype's standard deviation
    /// from one individual. It is 1 at a frequency of 0.15, and where the frequency is unknown.
    pub rarity: Vec<f64>,
}

impl<'a> Study<'a> {
    /// Also returns the LD of every row with the pivots, of which there are at most `max_pivot_count` beyond
    /// `forced`.
    pub fn new(
        locus: &Locus<'a>,
        forced: &[usize],
        max_pivot_count: usize,
        job: &Job,
    ) -> Result<(Self, Mat<f64>)> {
        let all = 0..locus.z.len();
        let is_exact = locus.origin == LdOrigin::Exact;
        let sample_size = locus.n.iter().copied().reduce(f64::max).unwrap_or(f64::INFINITY);
        let get_size_ratio = |j: usize| locus.n.get(j).filter(|_| !is_exact).map_or(1.0, |n| sample_size / n);
        let z: Vec<f64> = all.clone().map(|j| locus.z[j] * get_size_ratio(j).sqrt()).collect();
        let sample_noise: Vec<f64> = all.clone().map(|j| get_size_ratio(j) - 1.0).collect();
        let others =
            all.filter(|j| locus.ld.has_variant(*j) && locus.se[*j].is_finite() && !forced.contains(j));
        let mut variants: Vec<usize> = forced.iter().copied().chain(others).collect();
        let pivot_count =
            select_pivots(&mut variants, forced.len(), max_pivot_count, &locus.ld, &z, &sample_noise, job)?;
        if is_exact {
            variants.truncate(pivot_count);
        }

        let gather = |get: &dyn Fn(usize) -> f64| variants.iter().map(|&j| get(j)).collect::<Vec<_>>();
        let se = gather(&|j| locus.se[j] / get_size_ratio(j).sqrt());
        let heterozygosity = gather(&|j| {
            let frequency =
                locus.frequency.get(j).unwrap_or(&f64::NAN).clamp(MIN_FREQUENCY, 1.0 - MIN_FREQUENCY);
            2.0 * frequency * (1.0 - frequency)
        });
        let ld = locus.ld.select_variants(&variants);
        let pivot_ld = ld.extract_columns(pivot_count, job)?;
        let imputation_noise = if locus.is_se_per_allele {
            estimate_imputation_noise(&se, &heterozygosity, sample_size)
        } else {
            vec![0.0; se.len()]
        };
        let study = Self {
            locus_size: locus.z.len(),
            pivot_count,
            forced_count: forced.len(),
            ld,
            z: gather(&|j| z[j]),
            sample_size,
            sample_noise: gather(&|j| sample_noise[j]),
            rounding_noise: gather(&|j| {
                locus.rounding_variance.get(j).map_or(0.0, |x| x * get_size_ratio(j))
            }),
            covariate_loadings: estimate_covariate_loadings(pivot_ld.as_ref(), &imputation_noise),
            imputation_noise,
            hidden_covariate_probability: match locus.origin {
                _ if locus.is_se_per_allele && heterozygosity.iter().any(|h| !h.is_nan()) => 0.0,
                LdOrigin::Sample { size } => f64::from(size.is_infinite()),
                _ => OWN_LD_PROBABILITY,
            },
            rarity: heterozygosity.iter().map(|h| if h.is_nan() { 1.0 } else { 0.5 / h.sqrt() }).collect(),
            se,
            variants,
        };
        Ok((study, pivot_ld))
    }

    pub fn get_row_count(&self) -> usize {
        self.variants.len()
    }
}

/// `1 / INFO - 1`, where INFO is `1 / (se² 2f(1 - f))` relative to that of the best measured variants.
fn estimate_imputation_noise(se: &[f64], heterozygosity: &[f64], sample_size: f64) -> Vec<f64> {
    let variances: Vec<f64> = se.iter().zip(heterozygosity).map(|(se, h)| se * se * h).collect();
    let mut known: Vec<f64> = variances.iter().copied().filter(|variance| !variance.is_nan()).collect();
    let rank = (known.len() as f64 * (1.0 - FULL_INFORMATION_QUANTILE)) as usize;
    let reference =
        if known.is_empty() { 1.0 } else { *known.select_nth_unstable_by(rank, f64::total_cmp).1 };
    // `max` maps NaN to 0.
    let get_excess =
        |variance: &f64| (variance / reference - 1.0 - HARDY_WEINBERG_RANGE / sample_size.sqrt()).max(0.0);
    variances.iter().map(|variance| get_excess(variance).min(MAX_IMPUTATION_NOISE)).collect()
}

/// The loadings on the leading principal components of the variants, each weighted by the share of its
/// information that is missing. Ancestry takes the largest share from the variants that reflect it most.
///
/// The components come from subspace iteration, which is continuous even where eigenvalues cross.
fn estimate_covariate_loadings(pivot_ld: MatRef<f64>, noise: &[f64]) -> Mat<f64> {
    const ITERATION_COUNT: usize = 6;
    let count = pivot_ld.ncols();
    let weigh = |matrix: Mat<f64>| {
        Mat::from_fn(count, matrix.ncols(), |j, k| matrix[(j, k)] * noise[j] / (1.0 + noise[j]))
    };
    let pivots = select_top_indices(0..count, COVARIATE_COUNT, |j| noise[j]);
    let mut weights = Mat::from_fn(count, pivots.len(), |j, k| f64::from(j == pivots[k]));
    for _ in 0..ITERATION_COUNT {
        weights = weigh(pivot_ld.subrows(0, count) * &weights);
        // Scores with these weights are made uncorrelated and of unit variance.
        let mut gram = weights.transpose() * (pivot_ld.subrows(0, count) * &weights);
        gram.diagonal_mut().column_vector_mut().iter_mut().for_each(|x| *x = *x * (1.0 + 1e-6) + 1e-12);
        let Ok(factors) = gram.llt(faer::Side::Lower) else { return Mat::zeros(pivot_ld.nrows(), 0) };
        factors.L().solve_lower_triangular_in_place(weights.as_mut().transpose_mut());
    }
    // Covariates take the share `loading²` of a variant's information, so a component is kept in so far as that
    // share is missing.
    let mut loadings = pivot_ld * weights;
    for column in loadings.col_iter_mut() {
        let squares = || column.as_ref().iter().map(|loading| loading * loading);
        let missing: f64 = squares().zip(noise).map(|(square, noise)| square * noise / (1.0 + noise)).sum();
        let slope = missing / (1e-12 + squares().map(|square| square * square).sum::<f64>());
        let factor = slope.min(1.0);
        column.iter_mut().for_each(|loading| *loading *= factor);
    }
    loadings
}
