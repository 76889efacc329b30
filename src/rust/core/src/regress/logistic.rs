//! Logistic regression by Newton's method, with a ridge or with Firth's correction.

use super::design::DesignMatrix;
use super::linear_algebra::factorise_cholesky;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{Buffer, V, get_column, vectorised};
use faer::linalg::solvers::{Llt, Solve};
use faer::{Col, ColRef, Mat, MatMut};

const MAX_ITERATIONS: usize = 200;
/// The bound on |log odds| that keeps odds and weights finite and positive.
pub const MAX_LOG_ODDS: f64 = 300.0;
/// Convergence threshold on the Newton decrement u' H^-1 u, the squared step length in standard errors.
const DECREMENT_TOLERANCE: f64 = 1e-12;
/// A Newton step that changes no log odds by more than this always increases the likelihood.
const MAX_UNCHECKED_CHANGE: f64 = 1.75;

/// Binomial outcomes, and a design matrix of full rank on the rows with `trials` > 0.
#[derive(Clone, Copy)]
pub struct LogisticModel<'a> {
    design: DesignMatrix<'a>,
    cases: &'a [f64],
    trials: &'a [f64],
    /// The precisions of normal priors on the last coefficients.
    ridge: &'a [f64],
}

pub struct LogisticFit {
    pub coefficients: Col<f64>,
    pub information: Mat<f64>,
    pub log_odds: Vec<f64>,
    /// The binomial variance of each row.
    pub weights: Vec<f64>,
    pub is_firth: bool,
}

pub enum NewtonOutcome {
    Converged(Box<LogisticFit>),
    /// The likelihood has no maximum, and the log odds of these rows diverge.
    Separated(Vec<usize>),
}

impl NewtonOutcome {
    pub fn into_fit(self) -> Option<LogisticFit> {
        match self {
            Self::Converged(fit) => Some(*fit),
            Self::Separated(_) => None,
        }
    }
}

struct NewtonIterate {
    coefficients: Col<f64>,
    log_odds: Vec<f64>,
    score: Col<f64>,
}

impl<'a> LogisticModel<'a> {
    pub fn new(design: DesignMatrix<'a>, cases: &'a [f64], trials: &'a [f64]) -> Self {
        Self { design, cases, trials, ridge: &[] }
    }

    pub fn with_ridge(self, ridge: &'a [f64]) -> Self {
        Self { ridge, ..self }
    }

    fn get_prior_precision(&self, column: usize) -> f64 {
        (column + self.ridge.len())
            .checked_sub(self.design.get_column_count())
            .map_or(0.0, |index| self.ridge[index])
    }

    /// The maximum-likelihood fit, or Firth's fit under separation.
    pub fn fit_with_firth_fallback(
        &self,
        start: Col<f64>,
        initial_factor: Option<Llt<f64>>,
        job: &Job,
    ) -> Result<Option<LogisticFit>> {
        match self.maximise_likelihood(start.clone(), initial_factor, job)? {
            NewtonOutcome::Converged(fit) => Ok(Some(*fit)),
            NewtonOutcome::Separated(_) => self.fit_firth(start, job),
        }
    }

    /// Newton's method from `start`, with step halving, until the decrement is below `DECREMENT_TOLERANCE`.
    ///
    /// The information matrix costs far more than the score, so the previous factor (at first
    /// `initial_factor`) is reused while each step reduces the decrement by a factor of 25.
    pub fn maximise_likelihood(
        &self,
        start: Col<f64>,
        initial_factor: Option<Llt<f64>>,
        job: &Job,
    ) -> Result<NewtonOutcome> {
        let mut point = self.evaluate_iterate(start, job)?;
        let (mut factor, mut previous_decrement) = (initial_factor, f64::INFINITY);
        let (mut log_odds_changes, mut divergent_step_count) = (Vec::new(), 0);
        for _ in 0..MAX_ITERATIONS {
            let compute_decrement = |step: &Col<f64>| step.transpose() * &point.score;
            let approximate_step = factor.as_ref().map(|factor| factor.solve(&point.score));
            let step = match approximate_step.filter(|step| {
                (DECREMENT_TOLERANCE..previous_decrement / 25.0).contains(&compute_decrement(step))
            }) {
                Some(step) => step,
                None => {
                    let weights = self.compute_weights(&point.log_odds);
                    let mut information = self.design.compute_gram(&weights, job)?;
                    (0..information.nrows()).for_each(|j| information[(j, j)] += self.get_prior_precision(j));
                    factor = factorise_cholesky(information.as_ref());
                    let Some(step) = factor.as_ref().map(|factor| factor.solve(&point.score)) else { break };
                    if compute_decrement(&step) < DECREMENT_TOLERANCE {
                        let (coefficients, log_odds) = (point.coefficients + step, point.log_odds);
                        let fit =
                            LogisticFit { coefficients, information, log_odds, weights, is_firth: false };
                        return Ok(NewtonOutcome::Converged(Box::new(fit)));
                    }
                    step
                }
            };
            previous_decrement = compute_decrement(&step);
            let next = self.evaluate_iterate(&point.coefficients + &step, job)?;
            let rows = next.log_odds.iter().zip(&point.log_odds).zip(self.trials);
            log_odds_changes.clear();
            log_odds_changes.extend(
                rows.map(|((after, before), &trials)| if trials > 0.0 { after - before } else { 0.0 }),
            );
            let max_change = ColRef::from_slice(&log_odds_changes).norm_max();
            // Under separation, steps with a negligible decrement still change some log odds by about 1.
            divergent_step_count =
                if previous_decrement < 1e-6 && max_change > 0.5 { divergent_step_count + 1 } else { 0 };
            if divergent_step_count == 2 {
                break;
            }
            let (mut fraction, mut initial_objective) = (1.0, None);
            let objective_at = |fraction: f64| {
                let log_odds = point
                    .log_odds
                    .iter()
                    .zip(&log_odds_changes)
                    .map(|(before, change)| before + fraction * change);
                self.compute_objective(&(&point.coefficients + fraction * &step), log_odds)
            };
            while fraction * max_change > MAX_UNCHECKED_CHANGE
                && objective_at(fraction) <= *initial_objective.get_or_insert_with(|| objective_at(0.0))
            {
                fraction /= 2.0;
            }
            point = if fraction == 1.0 {
                next
            } else {
                self.evaluate_iterate(point.coefficients + fraction * step, job)?
            };
        }
        Ok(NewtonOutcome::Separated(
            (0..log_odds_changes.len()).filter(|&row| log_odds_changes[row].abs() > 0.5).collect(),
        ))
    }

    /// Firth's estimate maximises the likelihood with h/2 cases and h/2 controls added to each row, where h
    /// is the row's leverage at that estimate. The returned information is that of the augmented data.
    fn fit_firth(&self, start: Col<f64>, job: &Job) -> Result<Option<LogisticFit>> {
        let NewtonIterate { mut coefficients, mut log_odds, .. } = self.evaluate_iterate(start, job)?;
        let mut initial_factor = None;
        for _ in 0..MAX_ITERATIONS {
            let weights = self.compute_weights(&log_odds);
            let Some(factor) = factorise_cholesky(self.design.compute_gram(&weights, job)?.as_ref()) else {
                break;
            };
            let leverages = |start: usize, mut block: MatMut<f64>| {
                factor.L().solve_lower_triangular_in_place(block.as_mut().transpose_mut());
                let mut sums = vec![0.0; block.nrows()];
                for column in 0..block.ncols() {
                    let rows = get_column(block.as_ref(), column).iter().zip(&weights[start..]);
                    sums.iter_mut().zip(rows).for_each(|(sum, (x, weight))| *sum += weight * x * x);
                }
                sums
            };
            let leverages = self.design.map_blocks(job, leverages)?.concat();
            let augment = |counts: &[f64], fraction: f64| -> Vec<_> {
                counts.iter().zip(&leverages).map(|(count, leverage)| count + fraction * leverage).collect()
            };
            let (cases, trials) = (augment(self.cases, 0.5), augment(self.trials, 1.0));
            let augmented = LogisticModel::new(self.design, &cases, &trials);
            let Some(fit) =
                augmented.maximise_likelihood(coefficients.clone(), initial_factor, job)?.into_fit()
            else {
                break;
            };
            let change = &fit.coefficients - &coefficients;
            if change.transpose() * (&fit.information * &change) < DECREMENT_TOLERANCE {
                return Ok(Some(LogisticFit { is_firth: true, ..fit }));
            }
            (coefficients, log_odds, initial_factor) =
                (fit.coefficients, fit.log_odds, factorise_cholesky(fit.information.as_ref()));
        }
        Ok(None)
    }

    fn evaluate_iterate(&self, coefficients: Col<f64>, job: &Job) -> Result<NewtonIterate> {
        let blocks = self.design.map_blocks(job, |start, block| {
            let log_odds = block.as_ref() * &coefficients;
            let residuals = self.compute_moments(Moment::Residual, start, get_column(log_odds.as_mat(), 0));
            (block.as_ref().transpose() * ColRef::from_slice(&residuals[..block.nrows()]), log_odds)
        })?;
        let prior = |j: usize| -self.get_prior_precision(j) * coefficients[j];
        let (mut score, mut log_odds) =
            (Col::from_fn(coefficients.nrows(), prior), Vec::with_capacity(self.cases.len()));
        for (block_score, values) in blocks {
            score += block_score;
            log_odds.extend_from_slice(get_column(values.as_mat(), 0));
        }
        Ok(NewtonIterate { coefficients, log_odds, score })
    }

    fn compute_weights(&self, log_odds: &[f64]) -> Vec<f64> {
        self.compute_moments(Moment::Variance, 0, log_odds)[..log_odds.len()].to_vec()
    }

    /// The residual, cases - trials p, or the variance, trials p (1 - p), of the rows from `start`.
    fn compute_moments(&self, moment: Moment, start: usize, log_odds: &[f64]) -> Buffer {
        let (cases, trials) = (&self.cases[start..], &self.trials[start..]);
        vectorised!(|simd: S,
                     moment: Moment,
                     log_odds: &'a [f64],
                     cases: &'a [f64],
                     trials: &'a [f64]|
         -> Buffer {
            let mut values = Buffer::zeros(log_odds.len());
            values[..log_odds.len()].copy_from_slice(log_odds);
            for index in (0..values.len()).step_by(V::<S>::LANES) {
                let x = V::load(simd, &values, index);
                x.min(x.splat_like(MAX_LOG_ODDS))
                    .max(x.splat_like(-MAX_LOG_ODDS))
                    .exp()
                    .store(&mut values, index);
            }
            for ((value, cases), trials) in values.iter_mut().zip(cases).zip(trials) {
                let (odds, control_probability) = (*value, 1.0 / (1.0 + *value));
                *value = match moment {
                    Moment::Residual => (cases - (trials - cases) * odds) * control_probability,
                    Moment::Variance => trials * odds * control_probability * control_probability,
                };
            }
            values
        })
    }

    /// The penalised log likelihood.
    pub fn compute_objective(&self, coefficients: &Col<f64>, log_odds: impl IntoIterator<Item = f64>) -> f64 {
        let row = |(log_odds, (cases, trials)): (f64, (&f64, &f64))| {
            cases * log_odds - trials * (log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p())
        };
        let prior = |j: usize| self.get_prior_precision(j) * coefficients[j].powi(2) / 2.0;
        let rows = log_odds.into_iter().zip(self.cases.iter().zip(self.trials));
        rows.map(row).sum::<f64>() - (0..coefficients.nrows()).map(prior).sum::<f64>()
    }
}

#[derive(Clone, Copy)]
enum Moment {
    Residual,
    Variance,
}
