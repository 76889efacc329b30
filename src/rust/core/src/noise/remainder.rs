//! The evidence on the noise from the variants that are not pivots.
//!
//! Pivots are selected for their large z-scores, so in weak LD they alone would overstate the noise. The other
//! variants' residuals given the pivots offset that, as independent observations weighted by their squared
//! variance. That weight leaves out the residuals that the pivots nearly determine.

use super::pivots::PIVOT_NUGGET;
use super::study::Study;
use crate::base::matrix::solve_lower_triangular;
use faer::{Mat, MatRef, Side};

/// The chi-square of genome-wide significance.
const MAX_CHI_SQUARE: f64 = 30.0;

pub struct Residual {
    pub row: usize,
    pub square: f64,
    /// Its variance under exact LD.
    pub variance: f64,
    pub weight: f64,
}

/// `ridge` makes the LD among the pivots positive semi-definite.
pub fn compute_residuals(study: &Study, pivot_ld: MatRef<f64>, ridge: f64) -> Vec<Residual> {
    let count = study.pivot_count;
    let covariance =
        Mat::from_fn(count, count, |i, j| pivot_ld[(i, j)] + if i == j { ridge + PIVOT_NUGGET } else { 0.0 });
    let Ok(factors) = covariance.llt(Side::Lower) else { return Vec::new() };
    let (mut loadings, mut z) = (pivot_ld.transpose().to_owned(), Mat::from_fn(count, 1, |j, _| study.z[j]));
    solve_lower_triangular(factors.L(), loadings.as_mut());
    solve_lower_triangular(factors.L(), z.as_mut());
    let create_residual = |row: usize| {
        let variance = (1.0 - loadings.col(row).squared_norm_l2()).max(PIVOT_NUGGET);
        let residual = study.z[row] - loadings.col(row).transpose() * z.col(0);
        // A further signal or an outlier counts as no more than a large residual.
        let square = (residual * residual).min(MAX_CHI_SQUARE * (variance + study.rounding_noise[row]));
        Residual { row, square, variance, weight: variance * variance }
    };
    (count..study.get_row_count()).map(create_residual).collect()
}
