//! A weighted linear regression that approximates the trait's likelihood.
//!
//! An approximation at the null model is biased by large effects: they inflate a quantitative trait's
//! residual variance, and a binary trait's weights ignore them. Forward selection therefore finds the strong
//! signals first, and the variance or the weights come from the model that includes them.

use super::design::DesignMatrix;
use super::logistic::{LogisticFit, LogisticModel, MAX_LOG_ODDS};
use super::projection::Projection;
use super::rank::count_lost_dimensions;
use super::{Phenotype, check_residual_variance};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::genotype::matrix::GenotypeMatrix;
use faer::Col;
use rayon::prelude::*;

const MAX_SIGNALS: usize = 30;
/// The deviance reduction beyond the threshold at which a signal is fully included: a likelihood ratio of 20.
const INCLUSION_RANGE: f64 = 6.0;
/// A loss of degrees of freedom that is not worth a second selection.
const NEGLIGIBLE_DIMENSION: f64 = 1e-6;
/// Added to the selection threshold for a binary trait, because with few cases an expansion around a variant
/// overstates its evidence.
const BINARY_THRESHOLD_MARGIN: f64 = 12.0;
/// The prior precision of a signal. It keeps the estimate where the likelihood has curvature, even for a
/// variant that only cases carry.
const SIGNAL_RIDGE: f64 = 1.0;
/// A prior precision that keeps an estimate finite with a negligible effect on the likelihood ratio.
const WEAK_RIDGE: f64 = 0.01;
/// If an effect changes no log odds by more than this, its score statistic is within 10% of its likelihood
/// ratio statistic.
const QUADRATIC_RANGE: f64 = 0.25;

pub struct WorkingRegression {
    pub response: Vec<f64>,
    pub weights: Vec<f64>,
    /// The degrees of freedom that residualisation of the input removed.
    pub lost_dimensions: f64,
}

impl WorkingRegression {
    pub fn new(genotypes: &GenotypeMatrix, phenotype: Phenotype, job: &Job) -> Result<Self> {
        let selector =
            ForwardSelector { genotypes, phenotype, ones: vec![1.0; genotypes.get_sample_count()], job };
        if phenotype.is_binary { selector.fit_binary() } else { selector.fit_quantitative() }
    }
}

struct ForwardSelector<'a> {
    genotypes: &'a GenotypeMatrix<'a>,
    phenotype: Phenotype<'a>,
    ones: Vec<f64>,
    job: &'a Job,
}

/// A linear fit of the covariates and the selected signals.
struct LinearFit {
    variance: f64,
    residuals: Col<f64>,
}

/// A logistic fit of the covariates and `signals`.
struct SignalModel {
    signals: Vec<usize>,
    fit: LogisticFit,
    objective: f64,
}

impl ForwardSelector<'_> {
    fn build_design<'a>(&'a self, signals: &'a [usize]) -> DesignMatrix<'a> {
        DesignMatrix::new(self.phenotype.covariates).with_variants(self.genotypes, signals)
    }

    /// 2 log(p) + 2 for p variants: a deviance reduction that the best null variant rarely exceeds.
    fn compute_threshold(&self) -> f64 {
        2.0 * (self.genotypes.get_variant_count() as f64).ln() + 2.0
    }

    /// The variant with the maximum `gain(score, information)`, or `None` if `signals` is at its limit.
    fn find_best_variant(
        &self,
        projection: &Projection,
        signals: usize,
        null_degrees_of_freedom: f64,
        gain: impl Fn(f64, f64) -> f64,
    ) -> Option<(usize, f64)> {
        let gain = |variant| projection.compute_score_statistics(variant).map(|(u, h)| (variant, gain(u, h)));
        let best =
            (0..self.genotypes.get_variant_count()).filter_map(gain).max_by(|a, b| a.1.total_cmp(&b.1));
        best.filter(|_| signals < MAX_SIGNALS.min(null_degrees_of_freedom.round() as usize / 4))
    }

    fn fit_quantitative(&self) -> Result<WorkingRegression> {
        let (values, covariate_count) = (self.phenotype.values, self.phenotype.covariates.ncols());
        let null_projection =
            Projection::new(self.genotypes, self.build_design(&[]), values, &self.ones, self.job)?;
        let degrees_of_freedom = (values.len() - covariate_count) as f64;
        let mut fit = self.select_linear_signals(&null_projection, degrees_of_freedom)?;
        // A large effect also puts the phenotype near the genotypes' span, so the signals are removed first.
        let lost_dimensions = count_lost_dimensions(
            self.genotypes,
            &null_projection,
            covariate_count,
            fit.residuals.as_ref(),
            self.job,
        )?;
        if lost_dimensions > NEGLIGIBLE_DIMENSION {
            fit = self.select_linear_signals(&null_projection, degrees_of_freedom - lost_dimensions)?;
        }
        let weights = vec![fit.variance.recip(); values.len()];
        Ok(WorkingRegression { response: values.to_vec(), weights, lost_dimensions })
    }

    /// Forward selection, where the residuals of `null_projection` have `null_degrees_of_freedom`.
    ///
    /// With v_k the unbiased variance estimate after k signals, the variance is v_0 prod_k (v_k / v_(k-1))^a_k.
    /// The inclusion a_k is a_(k-1) times a factor that rises from 0 to 1 as signal k's deviance reduction
    /// passes the threshold, so a signal that may be noise removes only part of its variance.
    fn select_linear_signals(
        &self,
        null_projection: &Projection,
        null_degrees_of_freedom: f64,
    ) -> Result<LinearFit> {
        let (values, mut signals) = (self.phenotype.values, Vec::new());
        let total = values.iter().map(|value| value * value).sum();
        let (mut log_variance, mut previous_log_estimate, mut inclusion) = (0.0, 0.0, 1.0);
        let mut signal_projection = None;
        loop {
            let projection = signal_projection.as_ref().unwrap_or(null_projection);
            let sum_of_squares = check_residual_variance(
                projection.compute_residual_sum_of_squares(),
                total,
                signals.clone(),
            )?;
            let degrees_of_freedom = null_degrees_of_freedom - signals.len() as f64;
            let log_estimate = (sum_of_squares / degrees_of_freedom).ln();
            log_variance += inclusion * (log_estimate - previous_log_estimate);
            previous_log_estimate = log_estimate;
            let gain = |u: f64, h: f64| {
                -(degrees_of_freedom - 1.5) * (-(u * u / h / sum_of_squares).min(1.0)).ln_1p()
            };
            match self.find_best_variant(projection, signals.len(), null_degrees_of_freedom, gain) {
                Some((variant, gain)) if gain > self.compute_threshold() => {
                    inclusion *= ((gain - self.compute_threshold()) / INCLUSION_RANGE).min(1.0);
                    signals.push(variant);
                }
                _ => {
                    return Ok(LinearFit {
                        variance: log_variance.exp(),
                        residuals: projection.get_residuals().to_owned(),
                    });
                }
            }
            let design = self.build_design(&signals);
            signal_projection = Some(Projection::new(self.genotypes, design, values, &self.ones, self.job)?);
        }
    }

    fn fit_binary(&self) -> Result<WorkingRegression> {
        let mut model =
            self.fit_model(Vec::new(), SIGNAL_RIDGE, self.phenotype.build_initial_coefficients(0))?;
        let threshold = self.compute_threshold() + BINARY_THRESHOLD_MARGIN;
        let degrees_of_freedom = (self.ones.len() - self.phenotype.covariates.ncols()) as f64;
        loop {
            let samples = self.phenotype.values.iter().zip(&model.fit.log_odds);
            let weights =
                samples.map(|(&outcome, &log_odds)| compute_outcome_weight(outcome, log_odds)).collect();
            let WorkingRegression { response, weights, .. } = self.linearise_fit(&model.fit, weights);
            let projection = Projection::new(
                self.genotypes,
                self.build_design(&model.signals),
                &response,
                &weights,
                self.job,
            )?;
            let best =
                self.find_best_variant(&projection, model.signals.len(), degrees_of_freedom, |u, h| {
                    u * u / (h + SIGNAL_RIDGE)
                });
            match best.filter(|&(_, gain)| gain > threshold) {
                Some((variant, _)) if self.compute_likelihood_ratio(&model, variant)? > threshold => {
                    model = self.extend_model(&model, variant, SIGNAL_RIDGE)?;
                }
                _ => {
                    return Ok(self
                        .linearise_fit(&model.fit, self.calibrate_weights(&weights, &model, &projection)?));
                }
            }
        }
    }

    fn fit_model(&self, signals: Vec<usize>, last_ridge: f64, start: Col<f64>) -> Result<SignalModel> {
        let mut ridge = vec![SIGNAL_RIDGE; signals.len()];
        ridge.last_mut().into_iter().for_each(|last| *last = last_ridge);
        let logistic = LogisticModel::new(self.build_design(&signals), self.phenotype.values, &self.ones)
            .with_ridge(&ridge);
        let convergence_error =
            || Error::at_variants("The logistic regression does not converge.", signals.clone());
        let fit =
            logistic.maximise_likelihood(start, None, self.job)?.into_fit().ok_or_else(convergence_error)?;
        let objective = logistic.compute_objective(&fit.coefficients, fit.log_odds.iter().copied());
        Ok(SignalModel { signals, fit, objective })
    }

    fn extend_model(&self, model: &SignalModel, variant: usize, ridge: f64) -> Result<SignalModel> {
        let mut start = model.fit.coefficients.clone();
        start.resize_with(start.nrows() + 1, |_| 0.0);
        self.fit_model([&model.signals[..], &[variant]].concat(), ridge, start)
    }

    /// The deviance reduction from adding `variant` to `model`.
    fn compute_likelihood_ratio(&self, model: &SignalModel, variant: usize) -> Result<f64> {
        Ok(2.0 * (self.extend_model(model, variant, WEAK_RIDGE)?.objective - model.objective))
    }

    /// The regression with response log odds + (y - p) / weight, which has the score of `fit` for any
    /// `weights`.
    fn linearise_fit(&self, fit: &LogisticFit, weights: Vec<f64>) -> WorkingRegression {
        let compute_response = |sample_index: usize| {
            let (log_odds, sign) =
                (fit.log_odds[sample_index], 2.0 * self.phenotype.values[sample_index] - 1.0);
            log_odds + sign / (1.0 + (sign * log_odds).min(MAX_LOG_ODDS).exp()) / weights[sample_index]
        };
        WorkingRegression {
            response: (0..weights.len()).map(compute_response).collect(),
            weights,
            lost_dimensions: 0.0,
        }
    }

    /// With few cases, a rare variant's score statistic u^2 / h can far exceed its likelihood ratio
    /// statistic. Increases its carriers' weights until the two agree, so that variants with the same
    /// carriers remain in perfect LD.
    fn calibrate_weights(
        &self,
        fitted_weights: &[f64],
        model: &SignalModel,
        projection: &Projection,
    ) -> Result<Vec<f64>> {
        let excess = |variant: usize| {
            let summary = &self.genotypes.summaries[variant];
            match projection.compute_score_statistics(variant) {
                Some((u, h))
                    if u * u / h > 4.0 && (u / h).abs() * (summary.max - summary.min) > QUADRATIC_RANGE =>
                {
                    Ok(u * u / h / self.compute_likelihood_ratio(model, variant)?.max(1.0) - 1.0)
                }
                _ => Ok(0.0),
            }
        };
        let excesses: Vec<f64> =
            (0..self.genotypes.get_variant_count()).into_par_iter().map(excess).collect::<Result<_>>()?;
        let (mut weights, mut calls) = (fitted_weights.to_vec(), vec![0.0; fitted_weights.len()]);
        for (variant, &excess) in excesses.iter().enumerate().filter(|(_, excess)| **excess > 0.1) {
            self.job.check()?;
            self.genotypes.read_centred(variant, 0, &mut calls);
            let variance = calls.iter().map(|call| call * call).sum::<f64>() / calls.len() as f64;
            let carriers =
                (0..calls.len()).filter(|&sample_index| calls[sample_index].powi(2) > 0.9 * variance);
            let information =
                |sample_index: usize| fitted_weights[sample_index] * calls[sample_index].powi(2);
            let carrier_fraction = carriers.clone().map(information).sum::<f64>()
                / (0..calls.len()).map(information).sum::<f64>();
            // The curvature of one sample's log likelihood is at most 1/4.
            let increased_weight = |sample_index: usize| {
                (fitted_weights[sample_index] * (1.0 + excess / carrier_fraction)).min(0.25)
            };
            carriers.for_each(|sample_index| {
                weights[sample_index] = weights[sample_index].max(increased_weight(sample_index))
            });
        }
        Ok(weights)
    }
}

/// A weight with expectation p (1 - p) that is larger for the less probable outcome, whose probability is p.
///
/// With weight p (1 - p) and 1% cases, two variants that differ in a single case would have a score statistic
/// of 99 and a likelihood ratio statistic of 9. The weight (1 - p)^2 / (-2 log p) makes them equal. For p >
/// 0.28 the weight is p (1 - p).
fn compute_outcome_weight(outcome: f64, log_odds: f64) -> f64 {
    let minor_probability = 1.0 / (1.0 + log_odds.abs().min(MAX_LOG_ODDS).exp());
    let major_probability = 1.0 - minor_probability;
    let increased_weight = (major_probability * major_probability / (-2.0 * minor_probability.ln()))
        .max(minor_probability * major_probability);
    if (outcome == 1.0) == (log_odds < 0.0) {
        increased_weight
    } else {
        minor_probability * (1.0 - increased_weight / major_probability)
    }
}
