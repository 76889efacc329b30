//! Gaussian group knockoffs of maximum entropy.
//!
//! For `z ~ N(R b, R)` and a matrix `D` that is block-diagonal by group, with `0 < D < 2 R`, the knockoffs
//! `k = z - D R⁻¹ z + N(0, 2 D - D R⁻¹ D)` make `(z, k)` normal with mean `(R b, (R - D) b)` and covariance
//! `[R, R - D; R - D, R]`. Swapping a group with its knockoffs preserves that law if the group has `b = 0`.

use super::{RandomStream, sample_standard_normals};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::matrix::{multiply_in_blocks, solve_lower_triangular};
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{DenseSolveCore, Llt};
use faer::{Accum, ColRef, Mat, MatRef, Par, Side};
use rand::RngExt;
use std::ops::Range;

/// Passes of coordinate ascent over the groups. Every iterate is a valid `D`, so this affects only the power.
const SWEEP_COUNT: usize = 5;

pub struct Knockoffs {
    pub z: Vec<f64>,
    /// `D`.
    pub separation: Mat<f64>,
    /// A fair coin for each group. Exchanging these groups with their knockoffs before an algorithm sees them
    /// removes any dependence of its result on their order.
    pub is_swapped: Vec<bool>,
}

/// `ld` is positive definite, and its variants are in consecutive groups of `group_sizes`.
pub fn sample_knockoffs(
    z: &[f64],
    ld: MatRef<f64>,
    group_sizes: &[usize],
    stream: RandomStream,
    job: &Job,
) -> Result<Knockoffs> {
    let sampler = KnockoffSampler::new(ld, group_sizes, job)?;
    let mut rng = stream.create_rng();
    let z = sampler.sample_z(ColRef::from_slice(z), &mut rng);
    let is_swapped = Vec::from_fn(group_sizes.len(), |_| rng.random());
    Ok(Knockoffs { z, separation: sampler.separation, is_swapped })
}

struct KnockoffSampler {
    separation: Mat<f64>,
    /// `R = L L'`.
    ld_cholesky: Llt<f64>,
    /// `L⁻¹ D`.
    whitened_separation: Mat<f64>,
    noise_cholesky: Llt<f64>,
}

impl KnockoffSampler {
    fn new(ld: MatRef<f64>, group_sizes: &[usize], job: &Job) -> Result<Self> {
        let get_range = |end: &mut usize, size: &usize| Some(std::mem::replace(end, *end + size)..*end);
        let groups: Vec<_> = group_sizes.iter().scan(0, get_range).collect();
        let ld_cholesky = factorise_matrix(ld)?;
        let separation = maximise_entropy(ld, ld_cholesky.inverse().as_ref(), &groups, job)?;
        let mut whitened_separation = separation.clone();
        solve_lower_triangular(ld_cholesky.L(), whitened_separation.as_mut());
        let explained = multiply_in_blocks(whitened_separation.transpose(), whitened_separation.as_ref());
        let noise_cholesky = factorise_matrix((&separation * 2.0 - explained).as_ref())?;
        Ok(Self { separation, ld_cholesky, whitened_separation, noise_cholesky })
    }

    fn sample_z(&self, z: ColRef<f64>, rng: &mut rand_chacha::ChaCha8Rng) -> Vec<f64> {
        let mut whitened_z = z.to_owned();
        self.ld_cholesky.L().solve_lower_triangular_in_place(whitened_z.as_mat_mut());
        let noise = self.noise_cholesky.L() * sample_standard_normals(z.nrows(), rng);
        (z - self.whitened_separation.transpose() * whitened_z + noise).iter().copied().collect()
    }
}

fn factorise_matrix(matrix: MatRef<f64>) -> Result<Llt<f64>> {
    matrix.llt(Side::Lower).map_err(|_| Error::input("`ld` is too close to singular to compute knockoffs."))
}

fn invert_matrix(matrix: MatRef<f64>) -> Result<Mat<f64>> {
    Ok(factorise_matrix(matrix)?.inverse())
}

/// Maximises `log|K| + log|D|`, where `K = 2 R - D`. Given the other groups, the optimum for group `g` is
/// `(D_g + C) / 2` with `C = [(K⁻¹)_gg]⁻¹`, and that is also the new `C`. So `K⁻¹` gains `U (D_g⁻¹ - C⁻¹) U'`, where
/// `U = (K⁻¹)_·g C`.
fn maximise_entropy(
    ld: MatRef<f64>,
    precision: MatRef<f64>,
    groups: &[Range<usize>],
    job: &Job,
) -> Result<Mat<f64>> {
    // The start is each group's covariance given the others, halved until D < R.
    let mut separation = Mat::zeros(ld.nrows(), ld.ncols());
    for group in groups {
        let block = invert_matrix(precision.get(group.clone(), group.clone()))?;
        separation.get_mut(group.clone(), group.clone()).copy_from(block * 0.5);
    }
    while (ld - &separation).llt(Side::Lower).is_err() {
        job.check()?;
        separation *= faer::Scale(0.5);
    }
    let mut inverse = invert_matrix((ld * 2.0 - &separation).as_ref())?;
    for group in std::iter::repeat_n(groups, SWEEP_COUNT).flatten() {
        job.check()?;
        let inverse_block = inverse.get(group.clone(), group.clone());
        let conditional = invert_matrix(inverse_block)?;
        let mut block = separation.get_mut(group.clone(), group.clone());
        let optimum = (&block + &conditional) * 0.5;
        block.copy_from(&optimum);
        let loadings = inverse.get(.., group.clone()) * conditional;
        let weighted = &loadings * (invert_matrix(optimum.as_ref())? - inverse_block);
        matmul(&mut inverse, Accum::Add, weighted, loadings.transpose(), 1.0, Par::Seq);
    }
    Ok(separation)
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::Col;

    const GROUP_SIZES: [usize; 4] = [2, 1, 3, 1];

    fn create_autoregressive_ld() -> Mat<f64> {
        Mat::from_fn(7, 7, |i, j| (-0.8f64).powi(i.abs_diff(j) as i32))
    }

    /// At the optimum the gradient vanishes: `D_g⁻¹ = (K⁻¹)_gg`.
    #[test]
    fn the_separation_is_block_diagonal_and_near_the_stationary_point() {
        let ld = create_autoregressive_ld();
        let separation = KnockoffSampler::new(ld.as_ref(), &GROUP_SIZES, &Job::default()).unwrap().separation;
        let product = &separation * invert_matrix((ld * 2.0 - &separation).as_ref()).unwrap();
        let labels = [0, 0, 1, 2, 2, 2, 3];
        for (i, j) in (0..7).flat_map(|i| (0..7).map(move |j| (i, j))) {
            if labels[i] == labels[j] {
                assert!((product[(i, j)] - f64::from(i == j)).abs() < 0.01, "{product:?}");
            } else {
                assert_eq!(separation[(i, j)], 0.0);
            }
        }
    }

    /// The law is normal, so its first two moments determine it.
    #[test]
    fn swapping_a_group_preserves_the_law_only_if_the_group_is_null() {
        const DRAW_COUNT: usize = 100_000;
        let ld = create_autoregressive_ld();
        let sampler = KnockoffSampler::new(ld.as_ref(), &GROUP_SIZES, &Job::default()).unwrap();
        let mut rng = RandomStream { seed: 1, block_index: 0, step_index: 0 }.create_rng();
        let mut moments = Mat::<f64>::zeros(15, 15);
        for _ in 0..DRAW_COUNT {
            let z = ld.col(2) + sampler.ld_cholesky.L() * sample_standard_normals(7, &mut rng);
            let knockoffs = sampler.sample_z(z.as_ref(), &mut rng);
            let draw: Col<f64> = z.iter().chain(&knockoffs).chain(&[1.0]).copied().collect();
            moments += &draw * draw.transpose() / DRAW_COUNT as f64;
        }
        let compute_swap_distance = |group: Range<usize>| {
            let swap = |j: usize| if j < 14 && group.contains(&(j % 7)) { (j + 7) % 14 } else { j };
            (Mat::from_fn(15, 15, |i, j| moments[(swap(i), swap(j))]) - &moments).norm_max()
        };
        // A difference of moments has a standard error of at most 0.005.
        for null_group in [0..2, 3..6, 6..7, 3..7] {
            assert!(compute_swap_distance(null_group) < 0.02);
        }
        assert!(compute_swap_distance(2..3) > 0.15);
    }
}
