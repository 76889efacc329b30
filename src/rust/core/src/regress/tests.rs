//! Tests of the regressions against closed forms and invariants.

use super::{
    LdForm, NullModel, Phenotype, compute_genotype_likelihood, prune_variants, regress_joint,
    regress_marginal, write_covariate_basis,
};
use crate::base::error::Error;
use crate::base::job::Job;
use crate::genotype::matrix::{GenotypeMatrix, GenotypeValues};
use faer::linalg::solvers::{DenseSolveCore, SolveLstsq};
use faer::{Col, ColRef, Mat, MatRef};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// More than one block of rows, and not a multiple of any block size.
const SAMPLE_COUNT: usize = 601;
const VARIANT_COUNT: usize = 4;

/// Owns the inputs that the regressions borrow.
struct Dataset {
    calls: Vec<f64>,
    rows: Vec<usize>,
    phenotype: Vec<f64>,
    covariates: Mat<f64>,
    is_binary: bool,
}

impl Dataset {
    /// Hard calls in LD, an intercept and one covariate, and a trait with an effect at variant 1.
    fn simulate(is_binary: bool) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut calls = Vec::new();
        for index in 0..SAMPLE_COUNT * VARIANT_COUNT {
            let is_copied = index >= SAMPLE_COUNT && rng.random_bool(0.5);
            calls.push(if is_copied { calls[index - SAMPLE_COUNT] } else { rng.random_range(0..3).into() });
        }
        let covariates =
            Mat::from_fn(SAMPLE_COUNT, 2, |_, j| if j == 0 { 1.0 } else { rng.sample(StandardNormal) });
        let mut phenotype = Vec::from_fn(SAMPLE_COUNT, |i| {
            calls[SAMPLE_COUNT + i] + 0.5 * covariates[(i, 1)] + rng.sample::<f64, _>(StandardNormal)
        });
        let mean = phenotype.iter().sum::<f64>() / SAMPLE_COUNT as f64;
        phenotype.iter_mut().for_each(|y| *y = if is_binary { f64::from(*y > mean) } else { *y - mean });
        Self { calls, rows: (0..SAMPLE_COUNT).collect(), phenotype, covariates, is_binary }
    }

    /// One variant with calls of 0 or 1 and no covariate, from `counts[call][outcome]`.
    fn from_table(counts: [[usize; 2]; 2]) -> Self {
        let cells = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter();
        let (calls, phenotype): (Vec<f64>, Vec<f64>) = cells
            .flat_map(|(call, outcome)| {
                std::iter::repeat_n((call as f64, outcome as f64), counts[call][outcome])
            })
            .unzip();
        let (rows, covariates) = ((0..calls.len()).collect(), Mat::ones(calls.len(), 1));
        Self { calls, rows, phenotype, covariates, is_binary: true }
    }

    fn view_genotypes(&self) -> GenotypeMatrix<'_> {
        let shape = (self.rows.len(), self.calls.len() / self.rows.len());
        GenotypeMatrix::new(GenotypeValues::Real(&self.calls), shape, &self.rows, &Job::default()).unwrap()
    }

    fn view_trait(&self) -> Phenotype<'_> {
        Phenotype {
            values: &self.phenotype,
            is_binary: self.is_binary,
            covariates: self.covariates.as_ref(),
            null_coefficients: &[],
        }
    }

    /// The covariates followed by `variants`, on `rows`.
    fn build_design(&self, rows: &[usize], variants: &[usize]) -> Mat<f64> {
        Mat::from_fn(rows.len(), 2 + variants.len(), |i, j| match j.checked_sub(2) {
            Some(position) => self.calls[variants[position] * SAMPLE_COUNT + rows[i]],
            None => self.covariates[(rows[i], j)],
        })
    }

    /// The least-squares coefficients by QR, and their covariance s^2 (X'X)^-1.
    fn solve_by_qr(&self, rows: &[usize], variants: &[usize]) -> (Col<f64>, Mat<f64>) {
        let (x, y) =
            (self.build_design(rows, variants), Col::from_fn(rows.len(), |i| self.phenotype[rows[i]]));
        let beta = x.qr().solve_lstsq(&y);
        let variance = (&y - &x * &beta).squared_norm_l2() / (x.nrows() - x.ncols()) as f64;
        (beta, (x.transpose() * &x).partial_piv_lu().inverse() * variance)
    }
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected}, found {actual}");
}

#[test]
fn marginal_linear_fit_matches_qr_on_the_called_samples() {
    let mut data = Dataset::simulate(false);
    data.calls[..SAMPLE_COUNT].iter_mut().step_by(7).for_each(|call| *call = f64::NAN);
    let estimates = regress_marginal(&data.view_genotypes(), data.view_trait(), &Job::default()).unwrap();
    assert_eq!(estimates.len(), VARIANT_COUNT);
    for (variant, estimate) in estimates.into_iter().map(Option::unwrap).enumerate() {
        let rows =
            Vec::from_iter((0..SAMPLE_COUNT).filter(|i| !data.calls[variant * SAMPLE_COUNT + i].is_nan()));
        let (beta, covariance) = data.solve_by_qr(&rows, &[variant]);
        assert_close(estimate.beta, beta[2], 1e-10);
        assert_close(estimate.se, covariance[(2, 2)].sqrt(), 1e-10);
        assert_eq!(estimate.degrees_of_freedom, (rows.len() - 3) as f64);
    }
}

#[test]
fn joint_linear_fit_matches_qr_for_hard_calls_and_dosages() {
    for scale in [1.0, 0.9] {
        let mut data = Dataset::simulate(false);
        data.calls.iter_mut().for_each(|call| *call *= scale);
        let fit = regress_joint(&data.view_genotypes(), data.view_trait(), &Job::default()).unwrap();
        let (beta, covariance) = data.solve_by_qr(&data.rows, &[0, 1, 2, 3]);
        assert_close((ColRef::from_slice(&fit.beta) - beta.get(2..)).norm_l2(), 0.0, 1e-10);
        let product = &fit.precision * covariance.get(2.., 2..);
        assert_close((product - Mat::<f64>::identity(VARIANT_COUNT, VARIANT_COUNT)).norm_l2(), 0.0, 1e-10);
    }
}

#[test]
fn logistic_fits_match_the_log_odds_ratio_and_woolf_standard_error() {
    let data = Dataset::from_table([[70, 30], [25, 45]]);
    let beta = f64::ln(70.0 * 45.0 / (30.0 * 25.0));
    let variance: f64 = [70.0, 30.0, 25.0, 45.0].map(f64::recip).iter().sum();
    let estimate =
        regress_marginal(&data.view_genotypes(), data.view_trait(), &Job::default()).unwrap()[0].unwrap();
    let fit = regress_joint(&data.view_genotypes(), data.view_trait(), &Job::default()).unwrap();
    assert_close(estimate.beta, beta, 1e-9);
    assert_close(fit.beta[0], beta, 1e-9);
    // The information is evaluated before the last Newton step, of at most 1e-6 standard errors.
    assert_close(estimate.se.powi(2), variance, 1e-6);
    assert_close(fit.precision[(0, 0)].recip(), variance, 1e-6);
    assert!(!estimate.is_firth && !fit.is_firth);
}

#[test]
fn firth_fit_of_a_separated_table_adds_one_half_to_each_cell() {
    let data = Dataset::from_table([[60, 40], [0, 9]]);
    let beta = f64::ln(60.5 * 9.5 / (40.5 * 0.5));
    let estimate =
        regress_marginal(&data.view_genotypes(), data.view_trait(), &Job::default()).unwrap()[0].unwrap();
    let fit = regress_joint(&data.view_genotypes(), data.view_trait(), &Job::default()).unwrap();
    assert!(estimate.is_firth && fit.is_firth);
    assert_close(estimate.beta, beta, 1e-6);
    assert_close(fit.beta[0], beta, 1e-6);
}

#[test]
fn null_model_solves_the_score_equations_or_reports_separated_samples() {
    let mut data = Dataset::simulate(true);
    let Ok(NullModel::Coefficients(beta)) = data.view_trait().fit_null_model(&Job::default()) else {
        panic!("expected coefficients");
    };
    let log_odds = &data.covariates * ColRef::from_slice(&beta);
    let residuals = Col::from_fn(SAMPLE_COUNT, |i| data.phenotype[i] - 1.0 / (1.0 + (-log_odds[i]).exp()));
    assert_close((data.covariates.transpose() * residuals).norm_l2(), 0.0, 1e-8);

    let expected = Vec::from_iter((0..SAMPLE_COUNT).filter(|&i| data.phenotype[i] == 1.0).take(5));
    (0..SAMPLE_COUNT).for_each(|i| data.covariates[(i, 1)] = expected.contains(&i).into());
    let Ok(NullModel::Separated(actual)) = data.view_trait().fit_null_model(&Job::default()) else {
        panic!("expected separation");
    };
    assert_eq!(actual, expected);
}

#[test]
fn collinear_and_monomorphic_variants_are_reported() {
    let mut data = Dataset::simulate(false);
    data.calls.extend_from_within(..SAMPLE_COUNT);
    data.calls.extend([2.0; SAMPLE_COUNT]);
    let (genotypes, job) = (data.view_genotypes(), Job::default());
    let fit = regress_joint(&genotypes, data.view_trait(), &job).unwrap();
    assert_eq!((&fit.collinear[..], &fit.beta[4..]), (&[4, 5][..], &[0.0, 0.0][..]));
    let estimates = regress_marginal(&genotypes, data.view_trait(), &job).unwrap();
    assert!(estimates[4].is_some() && estimates[5].is_none());
}

#[test]
fn zero_residual_variance_is_an_input_error() {
    let mut data = Dataset::simulate(false);
    data.phenotype = Vec::from_fn(SAMPLE_COUNT, |i| data.calls[i] - data.calls[SAMPLE_COUNT + i]);
    let result = regress_joint(&data.view_genotypes(), data.view_trait(), &Job::default());
    assert!(matches!(result, Err(Error::Input { message, .. }) if message.contains("exactly")));
}

#[test]
fn likelihood_uses_partial_correlations_and_the_residual_variance_after_the_signal() {
    let (data, job) = (Dataset::simulate(false), Job::default());
    let calls = MatRef::from_column_major_slice(&data.calls, SAMPLE_COUNT, VARIANT_COUNT);
    let residuals = calls - &data.covariates * data.covariates.qr().solve_lstsq(calls);
    let gram = residuals.transpose() * &residuals;
    let expected_ld = Mat::from_fn(VARIANT_COUNT, VARIANT_COUNT, |i, j| {
        gram[(i, j)] / (gram[(i, i)] * gram[(j, j)]).sqrt()
    });
    let (beta, covariance) = data.solve_by_qr(&data.rows, &[1]);
    for (form, row_count) in [(LdForm::Matrix, VARIANT_COUNT), (LdForm::Genotypes, SAMPLE_COUNT)] {
        let mut ld = vec![0.0; row_count * VARIANT_COUNT];
        let statistics =
            compute_genotype_likelihood(&data.view_genotypes(), data.view_trait(), form, &mut ld, &job)
                .unwrap();
        let ld = MatRef::from_column_major_slice(&ld, row_count, VARIANT_COUNT);
        let ld = if let LdForm::Matrix = form { ld.to_owned() } else { ld.transpose() * ld };
        assert_close((ld - &expected_ld).norm_l2(), 0.0, 1e-10);
        assert_close(statistics.se[1], covariance[(2, 2)].sqrt(), 1e-10);
        assert_close(statistics.z[1] * statistics.se[1], beta[2], 1e-10);
    }
}

#[test]
fn imputation_recovers_missing_calls_from_a_perfect_proxy() {
    let mut data = Dataset::simulate(false);
    data.calls.extend_from_within(..SAMPLE_COUNT);
    data.calls[..30].fill(f64::NAN);
    let mut genotypes = data.view_genotypes();
    genotypes.impute_missing_calls(&Job::default()).unwrap();
    let summary = &genotypes.summaries[0];
    assert_eq!(summary.missing.len(), 30);
    for &(sample_index, value) in &summary.missing {
        // The ridge penalty shrinks each prediction by a small multiple of 1 / n.
        assert_close(summary.mean + value, data.calls[VARIANT_COUNT * SAMPLE_COUNT + sample_index], 0.01);
    }
}

#[test]
fn pruning_removes_a_duplicate_unless_it_is_protected() {
    let mut data = Dataset::simulate(false);
    data.calls.copy_within(..SAMPLE_COUNT, SAMPLE_COUNT);
    let (genotypes, job) = (data.view_genotypes(), Job::default());
    assert_eq!(prune_variants(&genotypes, 0.99, 0, &job).unwrap(), [0, 2, 3]);
    assert_eq!(prune_variants(&genotypes, 0.99, 2, &job).unwrap(), [0, 1, 2, 3]);
}

#[test]
fn covariate_basis_is_orthogonal_and_spans_the_covariates() {
    // A covariate with a large offset, a constant, a quadratic, and a combination of the others.
    let covariates =
        Mat::from_fn(50, 4, |i, j| [1e9 + i as f64, 7.0, (i * i) as f64, (i * i + 3 * i) as f64][j]);
    let mut out = vec![0.0; 50 * 5];
    assert_eq!(write_covariate_basis(covariates.as_ref(), &mut out, &Job::default()), Ok(3));
    let basis = MatRef::from_column_major_slice(&out[..150], 50, 3).to_owned() / 50f64.sqrt();
    assert_close((basis.transpose() * &basis - Mat::<f64>::identity(3, 3)).norm_l2(), 0.0, 1e-13);
    for column in covariates.col_iter() {
        assert_close(
            (column - &basis * (basis.transpose() * column)).norm_l2() / column.norm_l2(),
            0.0,
            1e-13,
        );
    }
}
