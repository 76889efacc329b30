//! Expectation propagation (EP): a fast approximation to a model's Bayes factor and effects, with one model
//! per lane.
//!
//! Each variant's prior is replaced by a Gaussian site `exp(shift b - precision b² / 2)`, updated until the
//! tilted distribution (the cavity times the true prior) has the same mean and variance as the approximation.

use crate::base::simd::{Simd, V};
use crate::prior::kernel::{Kernel, ScaledValue};

const MAX_SWEEPS: usize = 40;

/// The site of one variant, for each lane's model.
#[derive(Debug, Clone, Copy)]
pub struct Site<S: Simd> {
    pub score: V<S>,
    pub precision: V<S>,
    pub shift: V<S>,
    /// The marginal precision of the effect under the Gaussian approximation.
    marginal_precision: V<S>,
    /// The cavity: the likelihood of this effect with the others integrated out.
    pub cavity_score: V<S>,
    pub cavity_precision: V<S>,
    /// The moments of the tilted distribution.
    pub mean: V<S>,
    pub variance: V<S>,
}

/// Workspace for models of one size. The caller sets each site's `score` and the lower triangle of the
/// row-major square matrix `precision`.
pub struct EpSolver<S: Simd> {
    pub sites: Vec<Site<S>>,
    pub precision: Vec<V<S>>,
    covariance: Vec<V<S>>,
}

pub struct EpApproximation<S: Simd> {
    pub bayes_factor: ScaledValue<S>,
    /// A heuristic bound on the relative error of the Bayes factor.
    pub error_estimate: V<S>,
}

#[inline(always)]
fn get_lower_index(size: usize, i: usize, j: usize) -> usize {
    i.max(j) * size + i.min(j)
}

/// The sweep operator: replaces a positive definite matrix by its negated inverse, and returns its
/// determinant.
#[inline(always)]
fn sweep_matrix<S: Simd>(matrix: &mut [V<S>], size: usize) -> V<S> {
    let mut determinant = matrix[0].splat_like(1.0);
    for k in 0..size {
        let pivot = matrix[k * size + k];
        let inverse = pivot.recip();
        determinant *= pivot;
        for i in (0..size).rev() {
            if i != k {
                let ratio = matrix[get_lower_index(size, i, k)] * inverse;
                for j in 0..i + 1 {
                    if j != k {
                        matrix[i * size + j] =
                            matrix[i * size + j].sub_product(ratio, matrix[get_lower_index(size, j, k)]);
                    }
                }
                matrix[get_lower_index(size, i, k)] = ratio;
            }
        }
        matrix[k * size + k] = -inverse;
    }
    determinant
}

impl<S: Simd> EpSolver<S> {
    #[inline(always)]
    pub fn new(simd: S, size: usize) -> Self {
        let zero = V::splat(simd, 0.0);
        let site = Site {
            score: zero,
            precision: zero,
            shift: zero,
            marginal_precision: zero,
            cavity_score: zero,
            cavity_precision: zero,
            mean: zero,
            variance: zero,
        };
        Self {
            sites: vec![site; size],
            precision: vec![zero; size * size],
            covariance: vec![zero; size * size],
        }
    }

    /// Runs parallel updates from sites of variance `initial_variance` until the squared standardised moment
    /// mismatch is below `tolerance`. A constant `size` unrolls the loops.
    #[inline(always)]
    pub fn solve_from_prior(
        &mut self,
        size: usize,
        kernel: Kernel,
        initial_variance: f64,
        tolerance: f64,
    ) -> EpApproximation<S> {
        for site in &mut self.sites[..size] {
            (site.precision, site.shift) =
                (site.score.splat_like(1.0 / initial_variance), site.score.splat_like(0.0));
        }
        self.iterate_sites(size, kernel, tolerance)
    }

    /// As [`Self::solve_from_prior`], starting from the current sites.
    #[inline(always)]
    pub fn iterate_sites(&mut self, size: usize, kernel: Kernel, tolerance: f64) -> EpApproximation<S> {
        let sites = &mut self.sites[..size];
        let (precision, covariance) = (&self.precision[..size * size], &mut self.covariance[..size * size]);
        let zero = precision[0].splat_like(0.0);
        let mut sweep_count = 0;
        loop {
            for i in 0..size {
                for j in 0..i {
                    covariance[i * size + j] = precision[i * size + j];
                }
                covariance[i * size + i] = precision[i * size + i] + sites[i].precision;
            }
            let mut determinant_ratio = sweep_matrix(covariance, size);
            let (mut exponent, mut factor, mut moment_mismatch) = (zero, zero.splat_like(1.0), zero);
            for i in 0..size {
                let mut mean = zero;
                for j in 0..size {
                    mean = mean.sub_product(
                        covariance[get_lower_index(size, i, j)],
                        sites[j].score + sites[j].shift,
                    );
                }
                let site = &mut sites[i];
                let variance = -covariance[i * size + i];
                let marginal_precision = variance.recip();
                (site.marginal_precision, site.cavity_precision) =
                    (marginal_precision, marginal_precision - site.precision);
                site.cavity_score = mean * marginal_precision - site.shift;
                let tilted = kernel.compute_moments(site.cavity_score, site.cavity_precision);
                (site.mean, site.variance) = (tilted.mean, tilted.variance);
                // Z = Z_Gaussian Π (tilted integral / site's integral against the cavity)
                exponent += ((site.score - site.cavity_score) * mean)
                    .mul_add(zero.splat_like(0.5), tilted.integral.exponent);
                factor *= tilted.integral.factor;
                determinant_ratio *= variance;
                let (mean_change, variance_change) =
                    (tilted.mean - mean, tilted.variance * marginal_precision - 1.0);
                moment_mismatch +=
                    mean_change * mean_change * marginal_precision + variance_change * variance_change * 0.5;
            }
            sweep_count += 1;
            if moment_mismatch.reduce_max() < tolerance || sweep_count == MAX_SWEEPS {
                let error_estimate = estimate_coupling_error(sites, covariance, size)
                    + moment_mismatch.min(zero.splat_like(1.0));
                return EpApproximation {
                    bayes_factor: ScaledValue { exponent, factor: factor / determinant_ratio.sqrt() },
                    error_estimate,
                };
            }
            // Damping prevents oscillation when variants in strong LD respond to the same residual.
            let damping = if sweep_count <= 2 { 1.0 } else { 2.0 / (size as f64 + 1.0) };
            for site in sites.iter_mut() {
                let matched_precision = site.variance.recip() - site.cavity_precision;
                let precision =
                    matched_precision.max(site.precision * 0.1).max(site.cavity_precision * 1e-11);
                let shift = site.mean * (precision + site.cavity_precision) - site.cavity_score;
                site.precision += (precision - site.precision) * damping;
                site.shift += (shift - site.shift) * damping;
            }
        }
    }
}

/// Estimates EP's relative error, which arises when two correlated effects both have mass near the prior's
/// singularity at 0. Sums, over pairs, the squared correlation times each site's fraction of its effect's
/// precision. Each fraction is increased by 0.02, because a tail can include 0 even when the site is flat.
#[inline(always)]
fn estimate_coupling_error<S: Simd>(sites: &[Site<S>], covariance: &[V<S>], size: usize) -> V<S> {
    let mut sum = covariance[0].splat_like(0.0);
    let min_fraction = sum.splat_like(0.02);
    for i in 1..size {
        let site_precision = sites[i].marginal_precision.mul_add(min_fraction, sites[i].precision);
        for j in 0..i {
            let pair_covariance = covariance[i * size + j];
            sum += pair_covariance
                * pair_covariance
                * site_precision
                * sites[j].marginal_precision.mul_add(min_fraction, sites[j].precision);
        }
    }
    sum * 0.25 + 1e-7
}
