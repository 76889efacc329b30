//! Entry points that validate an LD matrix. `indices` selects its rows and columns.

use crate::r::{Call, Indices, IntoR, Object, Output, to_one_based};
use crate::runtime::Runtime;
use faer::MatRef;
use lapmap_core::{ColumnStatistics, Ld, Result, SourceTriangle};

pub fn scan_ld<'a>(
    call: Call<'a>,
    matrix: MatRef<f64>,
    Indices(indices): Indices,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let scan = runtime.run(|job| lapmap_core::scan_ld(matrix, &indices, job))?;
    let convert_triangle = |rows: &[ColumnStatistics]| {
        list!(
            call,
            missing = call.create_column(rows, |row| row.missing_count),
            least = call.create_column(rows, |row| row.min),
            largest = call.create_column(rows, |row| row.max_abs)
        )
    };
    let (above, below) = (convert_triangle(&scan.above), convert_triangle(&scan.below));
    Ok(list!(call, above = above, below = below, symmetric = scan.is_symmetric))
}

pub fn find_ld_asymmetry<'a>(
    call: Call<'a>,
    matrix: MatRef<f64>,
    Indices(indices): Indices,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let (max_difference, pair) = runtime.run(|job| lapmap_core::find_max_asymmetry(matrix, &indices, job))?;
    Ok(list!(call, gap = max_difference, pair = to_one_based(pair)))
}

/// Fills `output` from the triangle `side`, or from the mean of both triangles.
pub fn symmetrise_ld<'a>(
    call: Call<'a>,
    matrix: MatRef<f64>,
    Indices(indices): Indices,
    side: String,
    Output(output): Output,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let side = match side.as_str() {
        "lower" => SourceTriangle::Lower,
        "upper" => SourceTriangle::Upper,
        _ => SourceTriangle::Mean,
    };
    runtime.run(|job| lapmap_core::symmetrise_ld(matrix, &indices, side, output, job))?;
    Ok(().into_r(call))
}

pub fn cover_missing_ld<'a>(
    call: Call<'a>,
    matrix: MatRef<f64>,
    Indices(indices): Indices,
    missing_counts: &[f64],
    priorities: &[f64],
) -> Result<Object<'a>> {
    Ok(to_one_based(lapmap_core::cover_missing_entries(matrix, &indices, missing_counts, priorities))
        .into_r(call))
}

pub fn compute_triple_defects<'a>(call: Call<'a>, ld: Ld, Indices(indices): Indices) -> Result<Object<'a>> {
    let (defects, worst_triple) = lapmap_core::compute_triple_defects(&ld, &indices);
    Ok(list!(call, defects = defects, worst = to_one_based(worst_triple)))
}
