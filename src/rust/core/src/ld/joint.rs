//! Validates the precision matrix of joint estimates, and converts them to z-scores and correlations.

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, dyn_stack};
use rayon::prelude::*;

/// The maximum asymmetry or negative eigenvalue, on the correlation scale, that is attributed to rounding.
const ROUNDING_TOLERANCE: f64 = 2e-3;

pub struct JointEstimates {
    pub z: Vec<f64>,
    /// Infinite for a variant whose row of the matrix is zero.
    pub se: Vec<f64>,
    /// Column-major.
    pub correlation: Vec<f64>,
}

fn require_no_variants(requirement: &str, mut variants: Vec<usize>) -> Result<()> {
    variants.sort_unstable();
    variants.dedup();
    if variants.is_empty() {
        Ok(())
    } else {
        Err(Error::at_variants(format!("`V_inv` must {requirement}."), variants))
    }
}

/// The index of the first non-positive Cholesky pivot of `correlation` + `ridge` I.
fn find_nonpositive_pivot(correlation: MatRef<f64>, ridge: f64, job: &Job) -> Result<Option<usize>> {
    // A blocked left-looking factorisation, which checks for cancellation between blocks.
    const BLOCK_WIDTH: usize = 128;
    let (size, par) = (correlation.nrows(), Par::Seq);
    let mut factor = Mat::from_fn(size, size, |i, j| correlation[(i, j)] + if i == j { ridge } else { 0.0 });
    let mut scratch = dyn_stack::MemBuffer::new(cholesky_in_place_scratch::<f64>(
        BLOCK_WIDTH.min(size),
        par,
        Default::default(),
    ));
    let stack = dyn_stack::MemStack::new(&mut scratch);
    for start in (0..size).step_by(BLOCK_WIDTH) {
        job.check()?;
        let width = BLOCK_WIDTH.min(size - start);
        let (factored_columns, block) = factor.get_mut(start.., ..start + width).split_at_col_mut(start);
        let (mut diagonal_block, mut below) = block.split_at_row_mut(width);
        let (diagonal_rows, lower) = factored_columns.as_ref().split_at_row(width);
        matmul(&mut diagonal_block, Accum::Add, diagonal_rows, diagonal_rows.transpose(), -1.0, par);
        let factored =
            cholesky_in_place(diagonal_block.as_mut(), Default::default(), par, stack, Default::default());
        if let Err(LltError::NonPositivePivot { index }) = factored {
            return Ok(Some(start + index.min(width - 1)));
        }
        let mut tiles = Vec::new();
        while below.nrows() > 0 {
            let rows = below.nrows().min(2 * BLOCK_WIDTH);
            let tile;
            (tile, below) = below.split_at_row_mut(rows);
            tiles.push(tile);
        }
        tiles.into_par_iter().enumerate().for_each(|(tile_index, mut tile)| {
            let factored_rows = lower.subrows(tile_index * 2 * BLOCK_WIDTH, tile.nrows());
            matmul(&mut tile, Accum::Add, factored_rows, diagonal_rows.transpose(), -1.0, par);
            diagonal_block.solve_lower_triangular_in_place(tile.transpose_mut());
        });
    }
    Ok(None)
}

/// Returns R = D^-1 `precision` D^-1, z = R D `estimates` and se = 1 / diag(D), where D^2 is the diagonal of
/// `precision`.
///
/// If R is indefinite within the rounding tolerance, its off-diagonal entries are divided by 1 + d, where d
/// is within a factor of 2 of the smallest ridge that makes it positive definite.
pub fn standardise_joint_estimates(
    estimates: &[f64],
    precision: MatRef<f64>,
    job: &Job,
) -> Result<JointEstimates> {
    let size = estimates.len();
    let all_variants = || 0..size;
    let non_finite = all_variants().filter(|&j| !precision.col(j).is_all_finite());
    require_no_variants("have no missing or infinite values", non_finite.collect())?;
    require_no_variants(
        "have no negative value on its diagonal",
        all_variants().filter(|&j| precision[(j, j)] < 0.0).collect(),
    )?;
    let sqrt_diagonal: Vec<f64> = all_variants().map(|j| precision[(j, j)].sqrt()).collect();
    let mut correlation = crate::base::memory::allocate_filled(0.0, size * size);
    // Tiling keeps the transposed entries in cache.
    const TILE_WIDTH: usize = 16;
    let fill_tile = |(tile_index, tile): (usize, &mut [f64])| {
        let mut violations = vec![(false, false); tile.len() / size];
        for i in all_variants() {
            for (offset, (is_asymmetric, exceeds_one)) in violations.iter_mut().enumerate() {
                let j = tile_index * TILE_WIDTH + offset;
                let (entry, mirrored, scale) =
                    (precision[(i, j)], precision[(j, i)], sqrt_diagonal[i] * sqrt_diagonal[j]);
                *is_asymmetric |= (entry - mirrored).abs() > ROUNDING_TOLERANCE * scale;
                *exceeds_one |= entry.abs() > (1.0 + ROUNDING_TOLERANCE) * scale;
                let r = if scale > 0.0 { 0.5 * (entry + mirrored) / scale } else { 0.0 };
                tile[offset * size + i] = if i == j { 1.0 } else { r };
            }
        }
        job.check().map(|()| violations)
    };
    let tiles = correlation.par_chunks_mut(TILE_WIDTH * size).enumerate().map(fill_tile);
    let (is_asymmetric, exceeds_one): (Vec<_>, Vec<_>) =
        tiles.collect::<Result<Vec<_>>>()?.concat().into_iter().unzip();
    require_no_variants("be symmetric", all_variants().filter(|&j| is_asymmetric[j]).collect())?;
    require_no_variants(
        "be positive semi-definite, but implies a correlation above 1",
        all_variants().filter(|&j| exceeds_one[j]).collect(),
    )?;

    // The eigenvalue error from independent rounding errors grows as sqrt(size).
    let (view, max_ridge) = (
        MatRef::from_column_major_slice(&correlation, size, size),
        ROUNDING_TOLERANCE * (size as f64 / 10.0).sqrt().max(1.0),
    );
    if find_nonpositive_pivot(view, 1e-11 * size as f64, job)?.is_some() {
        let requirement = "be positive semi-definite, but its Cholesky factorisation has a negative pivot at";
        require_no_variants(
            &format!("{requirement} the variant below"),
            find_nonpositive_pivot(view, max_ridge, job)?.into_iter().collect(),
        )?;
        let (mut low, mut high) = (1e-11 * size as f64, max_ridge);
        while high > 2.0 * low {
            let middle = (low * high).sqrt();
            *(if find_nonpositive_pivot(view, middle, job)?.is_some() { &mut low } else { &mut high }) =
                middle;
        }
        correlation
            .iter_mut()
            .enumerate()
            .filter(|(k, _)| k % (size + 1) != 0)
            .for_each(|(_, r)| *r /= 1.0 + high);
    }
    let effects: Vec<f64> = all_variants().map(|j| estimates[j] * sqrt_diagonal[j]).collect();
    let z = correlation
        .chunks(size)
        .map(|column| column.iter().zip(&effects).map(|(r, effect)| r * effect).sum());
    Ok(JointEstimates {
        z: z.collect(),
        se: sqrt_diagonal.iter().map(|sqrt_diagonal| 1.0 / sqrt_diagonal).collect(),
        correlation,
    })
}
