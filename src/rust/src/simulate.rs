//! The entry point for simulated case-control genotypes.

use crate::r::{Call, Indices, List, Object};
use crate::runtime::Runtime;
use faer::MatMut;
use lapmap_core::{CausalEffect, CopyingModel, Result};

/// Returns the samples x variants matrix as a column-major vector.
pub fn simulate_genotypes<'a>(
    call: Call<'a>,
    model: List,
    case_count: usize,
    sample_count: usize,
    seed: i32,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let distances: &[f64] = model.get("distance");
    let panel = CopyingModel::new(model.get("panel"), distances, model.get("mutation"));
    let Indices(causal_variants) = model.get("causal");
    let effects = causal_variants.into_iter().zip(model.get::<&[f64]>("odds_ratio"));
    let effects: Vec<_> =
        effects.map(|(variant, &odds_ratio)| CausalEffect { variant, odds_ratio }).collect();
    let (genotypes, elements) = call.allocate_vector(sample_count * distances.len());
    let matrix = MatMut::from_column_major_slice_mut(elements, sample_count, distances.len());
    runtime.run(|job| panel.simulate_genotypes(&effects, case_count, seed as u64, matrix, job))?;
    Ok(genotypes)
}
