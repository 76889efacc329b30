//! Reduces a locus to what all resolutions share: `z ~ N(R b, R)` with `R` positive definite, and the groups.

use super::{RandomStream, sample_standard_normals};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::matrix::{into_slice, solve_lower_triangular, split_columns};
use crate::base::memory::allocate_filled;
use crate::discover::clustering::for_each_cluster;
use crate::ld::view::Correlation;
use crate::noise::{CorrectedLocus, Locus};
use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Col, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

/// The variances `e` of independent noise that may be added to each z-score; the first that makes `R + e I`
/// positive definite is used. The mean stays `R b`, which differs from `(R + e I) b` by a chi-square of
/// `e² b'(R + e I)⁻¹ b`: at most `e |b|²` for a positive semi-definite `R`.
const JITTER_VARIANCES: [f64; 9] = [1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1];
/// Correlations within this distance of a resolution count as reaching it.
const CORRELATION_TOLERANCE: f64 = 1e-9;
const BLOCK_SIZE: usize = 128;

pub struct KnockoffBlock {
    pub z: Vec<f64>,
    /// A draw from `N(0, R)` that is independent of `z`.
    pub noise: Vec<f64>,
    pub jitter_variance: f64,
    /// For each resolution, the smallest index in each variant's group.
    pub partitions: Vec<Vec<usize>>,
}

/// Writes `R` to `ld`. `z` and `R` are those of the likelihood that `noise/` learns, so they allow for error in
/// the input LD. A resolution is the mean `|r|` down to which average linkage joins groups.
pub fn prepare_knockoff_block(
    locus: &Locus,
    resolutions: &[f64],
    stream: RandomStream,
    mut ld: MatMut<f64>,
    job: &Job,
) -> Result<KnockoffBlock> {
    let count = locus.z.len();
    let corrected = CorrectedLocus::new(locus, &[], job)?;
    let likelihood = corrected.create_likelihood(&vec![1.0; count]);
    write_correlations(likelihood.correlation, ld.rb_mut(), job)?;
    let (partitions, factorisation) = rayon::join(
        || partition_variants(&*corrected.get_grouping_ld(), resolutions, job),
        || factorise_with_jitter(ld.rb(), job),
    );
    let (factor, jitter_variance) = factorisation?;

    let mut rng = stream.create_rng();
    let scale = (1.0 + jitter_variance).recip();
    let jitter = sample_standard_normals(count, &mut rng);
    let z = Vec::from_fn(count, |j| {
        let (score, sqrt_precision) = (likelihood.score[j], likelihood.sqrt_precision[j]);
        let z = if sqrt_precision > 0.0 { score / sqrt_precision } else { 0.0 };
        (z + jitter_variance.sqrt() * jitter[j]) * scale.sqrt()
    });
    let mut noise = Col::<f64>::zeros(count);
    for (j, &normal) in sample_standard_normals(count, &mut rng).iter().enumerate() {
        let mut remaining = noise.subrows_mut(j, count - j);
        remaining += factor.col(j).subrows(j, count - j) * (normal * scale.sqrt());
    }
    ld *= faer::Scale(scale);
    ld.diagonal_mut().fill(1.0);
    Ok(KnockoffBlock { z, noise: noise.iter().copied().collect(), jitter_variance, partitions: partitions? })
}

fn write_correlations(correlation: &dyn Correlation, output: MatMut<f64>, job: &Job) -> Result<()> {
    split_columns(output, BLOCK_SIZE).try_for_each(|(first, columns)| {
        (first..).zip(columns.col_iter_mut()).try_for_each(|(j, column)| {
            correlation.write_column(j, into_slice(column));
            job.check()
        })
    })
}

fn partition_variants(ld: &dyn Correlation, resolutions: &[f64], job: &Job) -> Result<Vec<Vec<usize>>> {
    let count = ld.len();
    let mut similarity = allocate_filled(0.0, count * count);
    write_correlations(ld, MatMut::from_column_major_slice_mut(&mut similarity, count, count), job)?;
    similarity.iter_mut().for_each(|r| *r = r.abs());
    let mut partitions = vec![Vec::from_iter(0..count); resolutions.len()];
    for_each_cluster(similarity, count, |members, linkage| {
        let label = members.iter().fold(count, |minimum, &member| minimum.min(member));
        for (labels, resolution) in partitions.iter_mut().zip(resolutions) {
            if linkage >= resolution - CORRELATION_TOLERANCE {
                members.iter().for_each(|&member| labels[member] = label);
            }
        }
    });
    Ok(partitions)
}

/// Returns a matrix whose lower triangle is the Cholesky factor of `ld + e I`, and `e`.
fn factorise_with_jitter(ld: MatRef<f64>, job: &Job) -> Result<(Mat<f64>, f64)> {
    for jitter_variance in JITTER_VARIANCES {
        let mut factor = ld.to_owned();
        (0..ld.ncols()).for_each(|j| factor[(j, j)] += jitter_variance);
        if factorise_in_blocks(factor.as_mut(), job)? {
            return Ok((factor, jitter_variance));
        }
    }
    Err(Error::input(
        "Knockoffs need a positive semi-definite `ld`, but it has an eigenvalue below -0.1. Compute all its \
         entries from the same individuals, and do not round or truncate them.",
    ))
}

/// A right-looking Cholesky factorisation that can be cancelled and does not depend on the thread count.
/// Returns false unless `matrix` is positive definite.
fn factorise_in_blocks(mut matrix: MatMut<f64>, job: &Job) -> Result<bool> {
    while matrix.ncols() > 0 {
        let width = BLOCK_SIZE.min(matrix.ncols());
        let (mut diagonal_block, _, mut panel, mut trailing) = matrix.split_at_mut(width, width);
        let Ok(cholesky) = diagonal_block.llt(Side::Lower) else { return Ok(false) };
        diagonal_block.copy_from(cholesky.L());
        solve_lower_triangular(cholesky.L(), panel.rb_mut().transpose_mut());
        let panel = panel.rb();
        split_columns(trailing.rb_mut(), BLOCK_SIZE).try_for_each(|(first, columns)| {
            let right = panel.subrows(first, columns.ncols()).transpose();
            matmul(columns.get_mut(first.., ..), Accum::Add, panel.get(first.., ..), right, -1.0, Par::Seq);
            job.check()
        })?;
        matrix = trailing;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ld::view::Ld;

    #[test]
    fn a_singular_matrix_of_several_blocks_is_factorised_with_the_least_jitter() {
        let mut rng = RandomStream { seed: 1, block_index: 0, step_index: 0 }.create_rng();
        let normals = sample_standard_normals(300 * 200, &mut rng);
        let root = Mat::from_fn(300, 200, |i, j| normals[200 * i + j] / 14.0);
        let matrix = &root * root.transpose();
        let (factor, jitter_variance) = factorise_with_jitter(matrix.as_ref(), &Job::default()).unwrap();
        let lower = Mat::from_fn(300, 300, |i, j| if i >= j { factor[(i, j)] } else { 0.0 });
        let expected = matrix + Mat::<f64>::identity(300, 300) * JITTER_VARIANCES[0];
        assert_eq!(jitter_variance, JITTER_VARIANCES[0]);
        assert!((&lower * lower.transpose() - expected).norm_max() < 1e-12);
    }

    #[test]
    fn an_indefinite_matrix_is_an_error() {
        let matrix = faer::mat![[1.0, 0.9, 0.0], [0.9, 1.0, 0.9], [0.0, 0.9, 1.0]];
        assert!(matches!(factorise_with_jitter(matrix.as_ref(), &Job::default()), Err(Error::Input { .. })));
    }

    #[test]
    fn groups_are_joined_down_to_the_mean_absolute_correlation() {
        let ld = Ld::from_matrix(&[1.0, 0.5, -0.9, 0.5, 1.0, -0.3, -0.9, -0.3, 1.0], 3);
        let partitions = partition_variants(&ld, &[1.0, 0.9, 0.41, 0.4], &Job::default()).unwrap();
        assert_eq!(partitions, [[0, 1, 2], [0, 1, 0], [0, 1, 0], [0, 0, 0]]);
    }
}
