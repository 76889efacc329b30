//! Learns the noise from the pivots, by alternating between its parameters and a pilot fit of the signals.
//!
//! Every step is smooth and their number is fixed, so the result is a continuous function of the data.

use super::LdOrigin;
use super::components::{Covariance, SignalFit, VarianceComponents};
use super::outliers::{OutlierPosterior, OutlierPrior};
use super::remainder::{Residual, compute_residuals};
use super::single_effects::{SingleEffectsFit, normalise_log_weights};
use super::study::Study;
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::matrix::{multiply_in_blocks, solve_lower_triangular};
use faer::linalg::solvers::{DenseSolveCore, Llt};
use faer::{Col, Mat, MatRef, Side, unzip, zip};
use rayon::prelude::*;

/// Rounds of estimation, steps for the variance components in each, and passes over the effects in each.
const ROUND_COUNT: usize = 4;
const STEP_COUNT: usize = 2;
pub const PASS_COUNT: usize = 3;
/// The polygenic variance of a variant's z-score, with its prior probability. A heritability of 0.5 spread over
/// 7 million variants gives 0.02 in 300,000 individuals.
const POLYGENIC_PRIOR: [(f64, f64); 6] =
    [(0.0, 0.7), (0.005, 0.12), (0.015, 0.09), (0.045, 0.06), (0.135, 0.024), (0.4, 0.006)];
/// The background adds at most this variance to a z-score, however many proxies it has. More would explain away
/// genome-wide significant signals in large blocks of LD.
const MAX_BACKGROUND_VARIANCE: f64 = 8.0;
/// Covariates that the study adjusted for act on the LD's leading components, as a polygenic background does. Where
/// the statistics cannot show them, this times `Q` times the error in the genotypes' scale is added to its variance.
const HIDDEN_COVARIATE_VARIANCE: f64 = 0.25;
/// The variance of a signal that competes with an outlier, relative to the pilot's: masked effects are large.
const FURTHER_SIGNAL_VARIANCE_RATIO: f64 = 4.0;
/// The typical squared correlation of a variant with the part of a signal that its closest proxy does not tag.
const UNTAGGED_SIGNAL_LD: f64 = 0.05;
/// The polygenic variance is averaged so as to keep the expected information of a variant with this LD score.
const TYPICAL_LD_SCORE: f64 = 30.0;
/// One locus is not believed to explain more than 95% of a trait.
const MIN_RESIDUAL_VARIANCE: f64 = 0.05;

pub struct NoiseFit {
    pub components: VarianceComponents,
    pub polygenic_variance: f64,
    /// `R²` among the pivots: the covariance that a unit polygenic variance adds.
    pub polygenic_kernel: Mat<f64>,
    /// Added to the variance of each pivot to offset the negative eigenvalues of indefinite LD.
    pub ridge: f64,
    remainder: Vec<Residual>,
    pub effects: SingleEffectsFit,
    /// The chi-square that the effects explain.
    pub explained: f64,
    pub outliers: Vec<OutlierPosterior>,
    pub outlier_prior: OutlierPrior,
}

/// The pilot fit as a Gaussian prior on the pivots' effects.
struct Signals {
    fit: SignalFit,
    /// The effects' variances `T`, and the covariance `R T R` that they add to the z-scores.
    variances: Vec<f64>,
    covariance: Mat<f64>,
}

impl Signals {
    fn new(ld: MatRef<f64>, effects: &SingleEffectsFit) -> Self {
        let variances = effects.compute_mean_square();
        let scaled = Mat::from_fn(ld.nrows(), ld.ncols(), |i, j| ld[(i, j)] * variances[j]);
        Self {
            fit: SignalFit::new(ld, effects),
            covariance: multiply_in_blocks(scaled.as_ref(), ld),
            variances,
        }
    }
}

/// The ridge that offsets the negative eigenvalues of `ld`, with a margin of as much again: errors that make a
/// matrix indefinite move other eigenvalues as far.
fn compute_ridge(ld: MatRef<f64>) -> f64 {
    const NEGLIGIBLE_EIGENVALUE: f64 = 1e-9;
    let shifted = ld + Mat::<f64>::identity(ld.nrows(), ld.nrows()) * NEGLIGIBLE_EIGENVALUE;
    if shifted.llt(Side::Lower).is_ok() {
        return 0.0;
    }
    let least = ld.self_adjoint_eigenvalues(Side::Lower).map_or(0.0, |values| values[0]);
    (-2.0 * least).max(0.0)
}

impl NoiseFit {
    /// `pivot_ld` is the LD of every row of `study` with the pivots.
    pub fn estimate(study: &Study, pivot_ld: MatRef<f64>, origin: LdOrigin, job: &Job) -> Result<Self> {
        let ld = pivot_ld.subrows(0, study.pivot_count);
        let effects = SingleEffectsFit::new(study);
        let ridge = compute_ridge(ld);
        let (polygenic_kernel, remainder) =
            rayon::join(|| pivot_ld.transpose() * pivot_ld, || compute_residuals(study, pivot_ld, ridge));
        let mut fit = Self {
            components: VarianceComponents::new(origin),
            polygenic_variance: 0.0,
            polygenic_kernel,
            ridge,
            remainder,
            explained: 0.0,
            outliers: vec![OutlierPosterior::default(); study.pivot_count],
            outlier_prior: OutlierPrior {
                swap_share: 0.0,
                signal_probability: 1.0 / (1.0 + study.locus_size as f64),
                signal_variance: FURTHER_SIGNAL_VARIANCE_RATIO * effects.prior_variance,
            },
            effects,
        };
        // The strongest signal alone needs no LD, and sets the scale of the errors.
        let max_count = std::mem::replace(&mut fit.effects.max_count, 1);
        fit.effects.update(&study.z[..study.pivot_count], ld);
        fit.effects.max_count = max_count;
        fit.update_signals(study, ld)?;
        // Many swaps would pass for a large nugget and then go unseen, so they are sought first.
        fit.update_outliers(study, ld, &Signals::new(ld, &fit.effects))?;
        for outlier in &mut fit.outliers {
            *outlier = OutlierPosterior { error: outlier.error, ..Default::default() };
        }
        for _ in 0..ROUND_COUNT {
            job.check()?;
            fit.update_noise(study, ld)?;
            fit.update_signals(study, ld)?;
        }
        Ok(fit)
    }

    /// The covariance of the rows of `ld` under which signals are detected, without the polygenic background.
    pub fn create_covariance(&self, study: &Study, ld: MatRef<f64>, signal: &SignalFit) -> Covariance {
        self.add_outliers(self.components.add_gross_error().create_covariance(study, ld, signal))
    }

    fn add_outliers(&self, mut covariance: Covariance) -> Covariance {
        for (j, variance) in covariance.diagonal.iter_mut().enumerate() {
            *variance += self.ridge * covariance.structure.get(j, j, 1.0)
                + self.outliers.get(j).map_or(0.0, OutlierPosterior::get_total_variance);
        }
        covariance
    }

    /// Allows for causal variants without LD whose closest proxies leave `chi_square` unexplained. Other variants
    /// tag that part, and would pass for further signals.
    pub fn add_untagged_signal(&mut self, chi_square: f64) {
        self.components.residual_variance += UNTAGGED_SIGNAL_LD * chi_square;
    }

    fn get_corrected_z(&self, study: &Study) -> Col<f64> {
        Col::from_fn(study.pivot_count, |j| study.z[j] - self.outliers[j].error)
    }

    /// The covariance of the pivots with the effects integrated out, without the polygenic background.
    fn compute_marginal(&self, study: &Study, ld: MatRef<f64>, signals: &Signals) -> Mat<f64> {
        let mut marginal =
            self.add_outliers(self.components.create_covariance(study, ld, &signals.fit)).compute_columns(ld);
        marginal += &signals.covariance;
        marginal
    }

    fn invert_marginal(&self, study: &Study, ld: MatRef<f64>, signals: &Signals) -> Result<Mat<f64>> {
        Ok(self.factorise(self.compute_marginal(study, ld, signals), self.polygenic_variance)?.inverse())
    }

    fn update_outliers(&mut self, study: &Study, ld: MatRef<f64>, signals: &Signals) -> Result<()> {
        self.outliers.clear();
        let inverse = self.invert_marginal(study, ld, signals)?;
        self.outliers =
            self.outlier_prior.find_outliers(&study.z[..ld.nrows()], ld, inverse, &signals.variances);
        Ok(())
    }

    /// Updates the variance components, the outliers and the polygenic variance.
    fn update_noise(&mut self, study: &Study, ld: MatRef<f64>) -> Result<()> {
        let signals = &Signals::new(ld, &self.effects);
        let signal = &signals.fit;
        for _ in 0..STEP_COUNT {
            let inverse = self.invert_marginal(study, ld, signals)?;
            let weighted: Vec<f64> = (&inverse * self.get_corrected_z(study)).iter().copied().collect();
            self.components.update(
                study,
                ld,
                signal,
                inverse.as_ref(),
                &weighted,
                &self.remainder,
                self.polygenic_variance,
            );
        }
        self.update_outliers(study, ld, signals)?;

        let marginal = self.compute_marginal(study, ld, signals);
        let max_ld_score = self.polygenic_kernel.diagonal().column_vector().max().unwrap_or(1.0);
        let grid = POLYGENIC_PRIOR
            .map(|(variance, prior)| (variance.min(MAX_BACKGROUND_VARIANCE / max_ld_score), prior));
        let directions = ld * self.effects.get_means();
        let compute_log_posterior = |&(variance, prior): &(f64, f64)| {
            let (factors, mut whitened) =
                (self.factorise(marginal.clone(), variance)?, self.get_corrected_z(study));
            factors.L().solve_lower_triangular_in_place(whitened.as_mat_mut());
            let log_root: f64 = factors.L().diagonal().column_vector().iter().map(|x| x.ln()).sum();
            let remainder_deviance = self.remainder.iter().map(|residual| {
                let total =
                    self.components.compute_residual_variance(study, residual, signal.explained, variance);
                residual.weight * (total.ln() + residual.square / total)
            });
            let mut directions = directions.clone();
            factors.L().solve_lower_triangular_in_place(directions.as_mut());
            let correction =
                self.effects.compute_selection_correction(directions.as_ref(), whitened.as_ref());
            Ok(correction + prior.ln()
                - log_root
                - 0.5 * (whitened.squared_norm_l2() + remainder_deviance.sum::<f64>()))
        };
        let mut posterior: Vec<f64> = grid.par_iter().map(compute_log_posterior).collect::<Result<_>>()?;
        normalise_log_weights(&mut posterior, f64::NEG_INFINITY);
        let information: f64 =
            posterior.iter().zip(grid).map(|(weight, node)| weight / (1.0 + TYPICAL_LD_SCORE * node.0)).sum();
        self.polygenic_variance = (1.0 / information - 1.0).max(0.0) / TYPICAL_LD_SCORE
            + HIDDEN_COVARIATE_VARIANCE
                * study.hidden_covariate_probability
                * self.components.get_scale_error()
                * signal.explained;
        Ok(())
    }

    /// Updates the effects and the residual variance.
    fn update_signals(&mut self, study: &Study, ld: MatRef<f64>) -> Result<()> {
        let signal = SignalFit::new(ld, &self.effects);
        let covariance = self.create_covariance(study, ld, &signal).compute_columns(ld);
        let factors = self.factorise(covariance, self.polygenic_variance)?;
        let (mut whitened_ld, mut whitened_z) = (ld.to_owned(), self.get_corrected_z(study));
        solve_lower_triangular(factors.L(), whitened_ld.as_mut());
        factors.L().solve_lower_triangular_in_place(whitened_z.as_mat_mut());
        let score: Vec<f64> = (whitened_ld.transpose() * whitened_z).iter().copied().collect();
        let precision = multiply_in_blocks(whitened_ld.transpose(), whitened_ld.as_ref());
        (0..PASS_COUNT).for_each(|_| self.effects.update(&score, precision.as_ref()));
        self.explained = SignalFit::new(ld, &self.effects).explained;
        self.components.residual_variance =
            (1.0 - self.explained / study.sample_size).max(MIN_RESIDUAL_VARIANCE);
        Ok(())
    }

    /// The Cholesky factorisation of a covariance of the pivots plus a polygenic background. Rounding can leave
    /// it slightly indefinite, so its diagonal is inflated until that succeeds.
    pub fn factorise(&self, mut matrix: Mat<f64>, polygenic_variance: f64) -> Result<Llt<f64>> {
        zip!(&mut matrix, &self.polygenic_kernel)
            .for_each(|unzip!(sum, term)| *sum += polygenic_variance * term);
        for inflation in [1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-2, 0.1, 1.0, 10.0] {
            match matrix.llt(Side::Lower) {
                Ok(factors) => return Ok(factors),
                Err(_) => {
                    matrix.diagonal_mut().column_vector_mut().iter_mut().for_each(|x| *x *= 1.0 + inflation)
                }
            }
        }
        Err(Error::input(
            "The covariance of the z-scores is not positive definite. Check `ld`, `se` and `n`.",
        ))
    }
}
