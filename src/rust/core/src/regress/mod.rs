//! Regressions of a trait on individual genotypes.

mod basis;
mod design;
mod hard_calls;
mod impute;
mod joint;
mod likelihood;
mod linear_algebra;
mod logistic;
mod marginal;
mod projection;
mod prune;
mod rank;
#[cfg(test)]
mod tests;
mod working;

pub use basis::write_covariate_basis;
pub use joint::regress_joint;
pub use likelihood::{LdForm, compute_genotype_likelihood};
pub use marginal::{MarginalEstimate, regress_marginal};
pub use prune::prune_variants;

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use design::DesignMatrix;
use faer::{Col, Mat, MatRef};
use logistic::{LogisticModel, NewtonOutcome};

/// A trait and its covariates, for the samples in which neither is missing.
#[derive(Debug, Clone, Copy)]
pub struct Phenotype<'a> {
    /// Centred if quantitative, 0 or 1 if binary.
    pub values: &'a [f64],
    pub is_binary: bool,
    /// Linearly independent columns of similar scale, the first of them constant.
    pub covariates: MatRef<'a, f64>,
    /// For a binary trait, the covariates' coefficients in the null model, which initialise each fit.
    pub null_coefficients: &'a [f64],
}

/// The logistic regression of a binary trait on its covariates.
pub enum NullModel {
    Coefficients(Vec<f64>),
    /// The indices of the samples whose case status the covariates predict perfectly. They carry no
    /// information about any variant.
    Separated(Vec<usize>),
}

impl Phenotype<'_> {
    pub fn fit_null_model(&self, job: &Job) -> Result<NullModel> {
        let trials = vec![1.0; self.values.len()];
        let model = LogisticModel::new(DesignMatrix::new(self.covariates), self.values, &trials);
        match model.maximise_likelihood(self.build_initial_coefficients(0), None, job)? {
            NewtonOutcome::Converged(fit) => {
                Ok(NullModel::Coefficients(fit.coefficients.iter().copied().collect()))
            }
            NewtonOutcome::Separated(samples) if !samples.is_empty() => Ok(NullModel::Separated(samples)),
            NewtonOutcome::Separated(_) => {
                Err(Error::input("The logistic regression on `covariates` does not converge."))
            }
        }
    }

    /// The null model's coefficients, followed by `variant_count` zeros.
    fn build_initial_coefficients(&self, variant_count: usize) -> Col<f64> {
        Col::from_fn(self.covariates.ncols() + variant_count, |j| {
            self.null_coefficients.get(j).copied().unwrap_or(0.0)
        })
    }

    /// The matrix [trait, covariates], which forms the leading columns for `solve_least_squares`.
    fn stack_with_covariates(&self) -> Mat<f64> {
        let mut columns = Mat::zeros(self.values.len(), self.covariates.ncols() + 1);
        columns.col_as_slice_mut(0).copy_from_slice(self.values);
        columns.get_mut(.., 1..).copy_from(self.covariates);
        columns
    }
}

/// Returns `residual`, or an error naming `variants` if it is at most `COLLINEARITY_TOLERANCE` times `total`.
fn check_residual_variance(residual: f64, total: f64, variants: Vec<usize>) -> Result<f64> {
    if residual > linear_algebra::COLLINEARITY_TOLERANCE * total {
        return Ok(residual);
    }
    let message = "The genotypes and covariates predict `phenotype` exactly, so its residual variance cannot be estimated.";
    Err(Error::at_variants(message, variants))
}
