//! Single-variant regressions, each on the samples with a call for that variant.

use super::design::DesignMatrix;
use super::linear_algebra::{factorise_cholesky, find_independent_columns, solve_least_squares};
use super::logistic::LogisticModel;
use super::projection::Projection;
use super::{Phenotype, check_residual_variance};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::genotype::matrix::GenotypeMatrix;
use faer::{Col, Mat};
use rayon::prelude::*;

#[derive(Debug, Clone, Copy)]
pub struct MarginalEstimate {
    pub beta: f64,
    pub se: f64,
    /// The residual degrees of freedom; infinite for a binary trait.
    pub degrees_of_freedom: f64,
    pub is_firth: bool,
}

/// Each variant's estimate, or `None` if its effect is not identifiable given the covariates.
pub fn regress_marginal(
    genotypes: &GenotypeMatrix,
    phenotype: Phenotype,
    job: &Job,
) -> Result<Vec<Option<MarginalEstimate>>> {
    let (sample_count, covariates) = phenotype.covariates.shape();
    let ones = vec![1.0; sample_count];
    let projection =
        Projection::new(genotypes, DesignMatrix::new(phenotype.covariates), phenotype.values, &ones, job)?;
    let sum_of_squares = projection.compute_residual_sum_of_squares();
    check_residual_variance(
        sum_of_squares,
        phenotype.values.iter().map(|value| value * value).sum(),
        Vec::new(),
    )?;
    let case_count = phenotype.values.iter().sum();
    let fitter = MarginalFitter {
        genotypes,
        phenotype,
        trait_and_covariates: phenotype.stack_with_covariates(),
        case_count,
        job,
    };
    let fit = |variant: usize| {
        job.check()?;
        job.add_progress(1.0 / genotypes.get_variant_count() as f64);
        let Some((score, information)) = projection.compute_score_statistics(variant) else {
            return Ok(None);
        };
        if phenotype.is_binary {
            fitter.fit_logistic(variant)
        } else if genotypes.summaries[variant].missing.is_empty() {
            let residual_squares = sum_of_squares - score * score / information;
            Ok(build_linear_estimate(
                score / information,
                information,
                residual_squares,
                sample_count - covariates - 1,
            ))
        } else {
            fitter.fit_linear(variant)
        }
    };
    (0..genotypes.get_variant_count()).into_par_iter().map(fit).collect()
}

/// The inputs common to all single-variant fits.
struct MarginalFitter<'a> {
    genotypes: &'a GenotypeMatrix<'a>,
    phenotype: Phenotype<'a>,
    trait_and_covariates: Mat<f64>,
    case_count: f64,
    job: &'a Job,
}

impl MarginalFitter<'_> {
    /// `values`, with 0 for the samples whose call of `variant` is missing.
    fn mask_missing(&self, variant: usize, mut values: Vec<f64>) -> Vec<f64> {
        self.genotypes.summaries[variant]
            .missing
            .iter()
            .for_each(|&(sample_index, _)| values[sample_index] = 0.0);
        values
    }

    /// The Gram matrix of the trait, the covariates and `variant` over the called samples, and the indices of
    /// its independent predictors. Returns `None` if `variant` is collinear with the covariates.
    fn compute_called_gram(&self, variant: usize) -> Result<Option<(Mat<f64>, Vec<usize>)>> {
        let called = self.mask_missing(variant, vec![1.0; self.genotypes.get_sample_count()]);
        let gram = DesignMatrix::new(self.trait_and_covariates.as_ref())
            .with_variants(self.genotypes, &[variant])
            .compute_gram(&called, self.job)?;
        let kept_columns = find_independent_columns(gram.get(1.., 1..), self.job)?;
        Ok((kept_columns.last() == Some(&self.phenotype.covariates.ncols())).then_some((gram, kept_columns)))
    }

    fn fit_linear(&self, variant: usize) -> Result<Option<MarginalEstimate>> {
        let called = self.genotypes.get_sample_count() - self.genotypes.summaries[variant].missing.len();
        Ok(self.compute_called_gram(variant)?.and_then(|(gram, kept_columns)| {
            let (fit, last) = (solve_least_squares(gram.as_ref(), &kept_columns)?, kept_columns.len() - 1);
            let information = fit.factor.L()[(last, last)].powi(2);
            build_linear_estimate(
                fit.coefficients[last],
                information,
                fit.residual_sum_of_squares,
                called.checked_sub(kept_columns.len())?,
            )
        }))
    }

    fn fit_logistic(&self, variant: usize) -> Result<Option<MarginalEstimate>> {
        let missing = &self.genotypes.summaries[variant].missing;
        let missing_case_count: f64 =
            missing.iter().map(|&(sample_index, _)| self.phenotype.values[sample_index]).sum();
        // The called samples are all cases or all controls.
        if missing_case_count == self.case_count
            || self.case_count - missing_case_count
                == (self.genotypes.get_sample_count() - missing.len()) as f64
        {
            return Ok(None);
        }
        let (mut covariates, mut start) =
            (self.phenotype.covariates, self.phenotype.build_initial_coefficients(1));
        if covariates.ncols() == 1
            && let Some((cases, trials)) = self.tabulate_calls(variant)
        {
            let design = Mat::from_fn(3, 2, |count, column| if column == 0 { 1.0 } else { count as f64 });
            return self.fit_with_firth_fallback(
                LogisticModel::new(DesignMatrix::new(design.as_ref()), &cases, &trials),
                Col::zeros(2),
            );
        }
        let independent_covariates;
        if !missing.is_empty() {
            let Some((_, kept_columns)) = self.compute_called_gram(variant)? else { return Ok(None) };
            if kept_columns.len() <= covariates.ncols() {
                independent_covariates = Mat::from_fn(covariates.nrows(), kept_columns.len() - 1, |i, j| {
                    covariates[(i, kept_columns[j])]
                });
                (covariates, start) = (independent_covariates.as_ref(), Col::zeros(kept_columns.len()));
            }
        }
        let cases = self.mask_missing(variant, self.phenotype.values.to_vec());
        let trials = self.mask_missing(variant, vec![1.0; cases.len()]);
        self.fit_with_firth_fallback(
            LogisticModel::new(
                DesignMatrix::new(covariates).with_variants(self.genotypes, &[variant]),
                &cases,
                &trials,
            ),
            start,
        )
    }

    /// The case and sample counts for 0, 1 and 2 copies, which are sufficient statistics without covariates.
    /// Returns `None` for dosages.
    fn tabulate_calls(&self, variant: usize) -> Option<([f64; 3], [f64; 3])> {
        let mut calls = vec![0.0; self.genotypes.get_sample_count()];
        self.genotypes.read_calls(variant, 0, &mut calls);
        let (mut cases, mut trials) = ([0.0; 3], [0.0; 3]);
        for (&call, outcome) in calls.iter().zip(self.phenotype.values) {
            for count in 0..3 {
                let indicator = f64::from(call == count as f64);
                cases[count] += indicator * outcome;
                trials[count] += indicator;
            }
        }
        let called = calls.len() - self.genotypes.summaries[variant].missing.len();
        (trials.iter().sum::<f64>() == called as f64).then_some((cases, trials))
    }

    fn fit_with_firth_fallback(
        &self,
        model: LogisticModel,
        start: Col<f64>,
    ) -> Result<Option<MarginalEstimate>> {
        let last = start.nrows() - 1;
        Ok(model.fit_with_firth_fallback(start, None, self.job)?.and_then(|fit| {
            let se = factorise_cholesky(fit.information.as_ref())?.L()[(last, last)].recip();
            Some(MarginalEstimate {
                beta: fit.coefficients[last],
                se,
                degrees_of_freedom: f64::INFINITY,
                is_firth: fit.is_firth,
            })
        }))
    }
}

fn build_linear_estimate(
    beta: f64,
    information: f64,
    sum_of_squares: f64,
    degrees_of_freedom: usize,
) -> Option<MarginalEstimate> {
    let se = (sum_of_squares.max(0.0) / degrees_of_freedom as f64 / information).sqrt();
    (degrees_of_freedom > 0).then_some(MarginalEstimate {
        beta,
        se,
        degrees_of_freedom: degrees_of_freedom as f64,
        is_firth: false,
    })
}
