//! Parallel operations on faer matrices, whose results do not depend on the number of threads.

use faer::linalg::matmul::matmul;
use faer::{Accum, ColMut, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

/// Blocks of `width` columns, each with the index of its first column.
pub fn split_columns(
    mut matrix: MatMut<f64>,
    width: usize,
) -> impl ParallelIterator<Item = (usize, MatMut<f64>)> {
    let mut blocks = Vec::new();
    for first in (0..matrix.ncols()).step_by(width) {
        let block_width = width.min(matrix.ncols());
        let block;
        (block, matrix) = matrix.split_at_col_mut(block_width);
        blocks.push((first, block));
    }
    blocks.into_par_iter().with_max_len(1)
}

pub fn into_slice(column: ColMut<'_, f64>) -> &mut [f64] {
    column.try_as_col_major_mut().expect("a contiguous column").as_slice_mut()
}

/// Replaces `columns` by `factor⁻¹ columns`, in parallel.
pub fn solve_lower_triangular(factor: MatRef<f64>, columns: MatMut<f64>) {
    const BLOCK_SIZE: usize = 96;
    split_columns(columns, BLOCK_SIZE).for_each(|(_, block)| factor.solve_lower_triangular_in_place(block));
}

/// `left right`, in parallel.
pub fn multiply_in_blocks(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    const BLOCK_SIZE: usize = 96;
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    split_columns(product.as_mut(), BLOCK_SIZE).for_each(|(first, block)| {
        let columns = right.subcols(first, block.ncols());
        matmul(block, Accum::Replace, left, columns, 1.0, Par::Seq);
    });
    product
}
