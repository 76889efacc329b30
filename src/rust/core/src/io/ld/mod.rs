//! Readers of binary LD matrices. Each writes the rows and columns of some variants to a dense matrix.

pub mod bcor;
pub mod npz;

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::symmetric::mirror_lower_triangle;
use faer::MatMut;
use std::path::Path;

/// Writes the symmetric matrix of the ascending `variants` of a .bcor or an .npz to `out`.
pub fn read_ld_submatrix(
    path: &Path,
    is_bcor: bool,
    variants: &[usize],
    out: &mut [f64],
    job: &Job,
) -> Result<()> {
    let read_triangle = if is_bcor { bcor::read_bcor_triangle } else { npz::read_npz_triangle };
    read_triangle(path, variants, out, job)?;
    mirror_lower_triangle(MatMut::from_column_major_slice_mut(out, variants.len(), variants.len()), job)
}
