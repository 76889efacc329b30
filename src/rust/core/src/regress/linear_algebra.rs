//! Gram matrices of tall matrices, and their factorisations.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::vectorised;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::{Llt, Solve};
use faer::reborrow::ReborrowMut;
use faer::{Accum, Col, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

/// A column is collinear if its residual sum of squares is at most this fraction of its sum of squares.
pub const COLLINEARITY_TOLERANCE: f64 = 1e-10;
pub const BLOCK_ROWS: usize = 512;
pub const TILE_WIDTH: usize = 192;

pub fn multiply_matrices(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    matmul(&mut out, Accum::Replace, left, right, 1.0, Par::Seq);
    out
}

pub fn factorise_cholesky(matrix: MatRef<f64>) -> Option<Llt<f64>> {
    matrix.llt(Side::Lower).ok()
}

/// Writes X'X to `out`, where `read_column(column, start, values)` reads a column of X from row `start`.
///
/// X is never materialised, and the summation order is independent of the thread count.
pub fn write_gram(
    mut out: MatMut<f64>,
    row_count: usize,
    read_column: impl Fn(usize, usize, &mut [f64]) + Sync,
    job: &Job,
) -> Result<()> {
    let width = out.ncols();
    let mut buffer = crate::base::memory::allocate_filled(0.0, BLOCK_ROWS.min(row_count) * width);
    for start in (0..row_count).step_by(BLOCK_ROWS) {
        let height = BLOCK_ROWS.min(row_count - start);
        let buffer = &mut buffer[..height * width];
        let columns = buffer.par_chunks_exact_mut(height).enumerate().with_min_len(TILE_WIDTH);
        columns.for_each(|(column, values)| read_column(column, start, values));
        let x = MatRef::from_column_major_slice(buffer, height, width);
        let mode = if start == 0 { Accum::Replace } else { Accum::Add };
        let (mut tiles, mut rest) = (Vec::new(), out.rb_mut());
        for first in (0..width).step_by(TILE_WIDTH) {
            let (tile, right) = rest.split_at_col_mut(TILE_WIDTH.min(width - first));
            tiles.push((first, tile.get_mut(first.., ..)));
            rest = right;
        }
        tiles.into_par_iter().with_max_len(1).try_for_each(|(first, tile)| {
            let count = tile.ncols();
            let (diagonal_block, below) = tile.split_at_row_mut(count);
            let (tile_columns, later_columns) = x.get(.., first..).split_at_col(count);
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(
                diagonal_block,
                lower,
                mode,
                tile_columns.transpose(),
                full,
                tile_columns,
                full,
                1.0,
                Par::Seq,
            );
            matmul(below, mode, later_columns.transpose(), tile_columns, 1.0, Par::Seq);
            job.check()
        })?;
    }
    for first in (0..width).step_by(16) {
        for row in first..width {
            for column in first..row.min(first + 16) {
                out[(column, row)] = out[(row, column)];
            }
        }
    }
    Ok(())
}

pub fn multiply_elementwise(values: &mut [f64], factors: &[f64]) {
    vectorised!(|_simd: S, values: &'a mut [f64], factors: &'b [f64]| -> () {
        for (value, factor) in values.iter_mut().zip(factors) {
            *value *= factor;
        }
    });
}

/// The columns of X that are not in the span of the preceding ones, by a Cholesky factorisation of `gram` =
/// X'X that skips pivots below `COLLINEARITY_TOLERANCE` times their diagonal entry.
pub fn find_independent_columns(gram: MatRef<f64>, job: &Job) -> Result<Vec<usize>> {
    let mut factor = Mat::<f64>::zeros(gram.nrows(), gram.ncols());
    let mut kept_columns = Vec::new();
    for j in 0..gram.ncols() {
        job.check()?;
        let factored = factor.get(j.., ..kept_columns.len());
        let residual: Col<f64> = gram.get(j.., j) - factored * factored.row(0).transpose();
        if residual[0] > COLLINEARITY_TOLERANCE * gram[(j, j)] {
            factor.get_mut(j.., kept_columns.len()).copy_from(&residual / residual[0].sqrt());
            kept_columns.push(j);
        }
    }
    Ok(kept_columns)
}

/// A least-squares fit on a subset of the columns of X.
pub struct LeastSquaresFit {
    pub coefficients: Col<f64>,
    /// The Cholesky factor of the Gram matrix of those columns.
    pub factor: Llt<f64>,
    pub residual_sum_of_squares: f64,
}

/// Solves the normal equations for y on the independent `columns` of X, given the Gram matrix of [y X]. The
/// relative error is of order epsilon times the condition number of X'X.
pub fn solve_least_squares(gram: MatRef<f64>, columns: &[usize]) -> Option<LeastSquaresFit> {
    let factor = factorise_cholesky(extract_principal_submatrix(gram.get(1.., 1..), columns).as_ref())?;
    let products = Col::from_fn(columns.len(), |index| gram[(columns[index] + 1, 0)]);
    let coefficients = factor.solve(&products);
    Some(LeastSquaresFit {
        residual_sum_of_squares: gram[(0, 0)] - products.transpose() * &coefficients,
        coefficients,
        factor,
    })
}

pub fn extract_principal_submatrix(matrix: MatRef<f64>, indices: &[usize]) -> Mat<f64> {
    Mat::from_fn(indices.len(), indices.len(), |i, j| matrix[(indices[i], indices[j])])
}
