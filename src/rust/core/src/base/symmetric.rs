//! Symmetric matrices of which one triangle is computed.

use super::error::Result;
use super::job::Job;
use faer::MatMut;
use faer::reborrow::ReborrowMut;

/// Copies the entries below the diagonal of the square `matrix` to those above it.
pub fn mirror_lower_triangle(mut matrix: MatMut<f64>, job: &Job) -> Result<()> {
    const TILE_SIZE: usize = 32;
    for first in (0..matrix.ncols()).step_by(TILE_SIZE) {
        job.check()?;
        let width = TILE_SIZE.min(matrix.ncols() - first);
        let (_, mut above, left, mut tile) = matrix.rb_mut().split_at_mut(first, first);
        for i in 0..first {
            (0..width).for_each(|j| above[(i, j)] = left[(j, i)]);
        }
        for j in 0..width {
            (0..j).for_each(|i| tile[(i, j)] = tile[(j, i)]);
        }
    }
    Ok(())
}
