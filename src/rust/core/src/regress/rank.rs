//! The degrees of freedom that the data lost before they were passed in.
//!
//! Genotypes and a phenotype that were residualised on k covariates are all orthogonal to those. If the
//! genotypes span the remaining directions, this is observable: their null space has k dimensions, and the
//! phenotype has no noise in it. With fewer variants it cannot be distinguished from polygenic effects.

use super::linear_algebra::{factorise_cholesky, write_gram};
use super::projection::Projection;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::genotype::matrix::GenotypeMatrix;
use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat};

/// The computation is cubic in the sample count. Beyond this, 100 covariates take under 5% of the variance.
const MAX_SAMPLE_COUNT: usize = 2000;
/// Eigenvalues well under this fraction of the mean count as 0. Rounding to three decimals adds about 1e-7.
const NULL_EIGENVALUE: f64 = 1e-5;
/// The noise variance in the null space, relative to its mean, at which half of that space counts as lost.
/// Independent noise falls below it with probability 0.025 in one dimension and 1e-5 in four.
const NULL_VARIANCE_RATIO: f64 = 1e-3;

/// The number of dimensions, beyond the covariates', in which neither the genotypes nor `residuals` vary.
/// `projection` adjusts for the `covariate_count` covariates, to which `residuals` is orthogonal.
///
/// For the adjusted, standardised genotypes X, N = e (X X' + e I)^-1 tends to the projector on their null
/// space, whose dimension is then q = ||N||^2 - `covariate_count`. The result is q / (1 + (v / v0)^2), where v
/// is ||N r||^2 / q over the mean square of r and v0 is `NULL_VARIANCE_RATIO`. It is continuous in the data.
pub fn count_lost_dimensions(
    genotypes: &GenotypeMatrix,
    projection: &Projection,
    covariate_count: usize,
    residuals: ColRef<f64>,
    job: &Job,
) -> Result<f64> {
    let (sample_count, variant_count) = (genotypes.get_sample_count(), genotypes.get_variant_count());
    let has_allele_counts =
        genotypes.summaries.iter().all(|summary| summary.min >= 0.0 && summary.max <= 2.0);
    if has_allele_counts || sample_count > MAX_SAMPLE_COUNT {
        return Ok(0.0);
    }
    let mut standardised = crate::base::memory::allocate_filled(0.0, sample_count * variant_count);
    for (variant, column) in standardised.chunks_exact_mut(sample_count).enumerate() {
        job.check()?;
        projection.read_standardised(variant, 0, column);
    }
    let read_sample = |sample: usize, start: usize, out: &mut [f64]| {
        let values = standardised[start * sample_count + sample..].iter().step_by(sample_count);
        out.iter_mut().zip(values).for_each(|(out, value)| *out = *value);
    };
    let mut gram = Mat::zeros(sample_count, sample_count);
    write_gram(gram.as_mut(), variant_count, read_sample, job)?;
    let ridge = NULL_EIGENVALUE * variant_count as f64 / sample_count as f64;
    (0..sample_count).for_each(|sample| gram[(sample, sample)] += ridge);
    let Some(factor) = factorise_cholesky(gram.as_ref()) else { return Ok(0.0) };
    job.check()?;
    let null_projector = factor.inverse() * ridge;
    let null_dimension = null_projector.squared_norm_l2() - covariate_count as f64;
    if null_dimension <= 0.0 {
        return Ok(0.0);
    }
    let mean_square = residuals.squared_norm_l2() / (sample_count - covariate_count) as f64;
    let variance_ratio = (null_projector * residuals).squared_norm_l2() / null_dimension / mean_square;
    Ok(null_dimension / (1.0 + (variance_ratio / NULL_VARIANCE_RATIO).powi(2)))
}
