//! An orthogonal basis of the covariates, which is well conditioned for any scaling or collinearity.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::get_column;
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColMut, MatRef, Par};

/// A covariate is dropped if its residual norm is below this fraction of its norm, as in R's `lm()`.
const RANK_TOLERANCE: f64 = 1e-7;

/// Writes a column of ones to `out`, then orthogonal columns of the same norm that span `covariates` with it.
/// Returns the column count. Gram-Schmidt with reorthogonalisation is orthogonal to rounding error.
pub fn write_covariate_basis(covariates: MatRef<f64>, out: &mut [f64], job: &Job) -> Result<usize> {
    let sample_count = covariates.nrows();
    out[..sample_count].fill(1.0);
    let mut rank = 1;
    for covariate in 0..covariates.ncols() {
        job.check()?;
        let (basis, rest) = out.split_at_mut(rank * sample_count);
        let (basis, column) =
            (MatRef::from_column_major_slice(basis, sample_count, rank), &mut rest[..sample_count]);
        // Subtracting the first value prevents a covariate with a large offset, such as a date, from being
        // dropped as constant.
        let values = get_column(covariates, covariate);
        column.iter_mut().zip(values).for_each(|(shifted, value)| *shifted = value - values[0]);
        let mut column = ColMut::from_slice_mut(column);
        let (norm, mut projections) = (column.norm_l2(), Col::zeros(rank));
        for _ in 0..2 {
            matmul(
                &mut projections,
                Accum::Replace,
                basis.transpose(),
                &column,
                1.0 / sample_count as f64,
                Par::Seq,
            );
            matmul(&mut column, Accum::Add, basis, &projections, -1.0, Par::Seq);
        }
        let residual_norm = column.norm_l2();
        if residual_norm > RANK_TOLERANCE * norm {
            column *= (sample_count as f64).sqrt() / residual_norm;
            rank += 1;
        }
    }
    Ok(rank)
}
