//! The estimated time of an enumeration, and its limits.

use super::combinations::count_combinations;
use super::traversal::EvaluationMethod;
use crate::base::error::{Error, Result};
use crate::prior::effect::Prior;

const MAX_MODELS: f64 = 1e11;
/// About three hours on one core.
const MAX_NANOSECONDS: f64 = 1e13;
pub const TYPICAL_NODE_COUNT: f64 = 16.0;

/// The approximate single-core time to enumerate the models of `size`, in nanoseconds.
pub fn estimate_cost(variant_count: usize, size: usize, prior: &Prior) -> f64 {
    let cost_per_model = match prior {
        Prior::Laplace { .. } if size == 2 => 4.0 * TYPICAL_NODE_COUNT,
        &Prior::Laplace { rate } => EvaluationMethod::Ep { rate }.estimate_cost(size),
        Prior::Mixture(nodes) => (nodes.len() as f64).powi(size as i32) + 1.0,
        _ => TYPICAL_NODE_COUNT.powi(size as i32),
    };
    // Refinement applies quadrature, whose cost is exponential in the size, to up to a few thousand models.
    let refinement_cost =
        if matches!(prior, Prior::Laplace { .. }) { 3e3 + 4f64.powi(size as i32).min(1e9) } else { 0.0 };
    count_combinations(variant_count, size) * cost_per_model
        + count_combinations(variant_count, size).min(1e3) * refinement_cost
}

pub fn check_limits(variant_count: usize, max_size: usize, nanoseconds: f64) -> Result<()> {
    let models: f64 = (1..=max_size).map(|size| count_combinations(variant_count, size)).sum();
    if models <= MAX_MODELS && nanoseconds <= MAX_NANOSECONDS {
        return Ok(());
    }
    Err(Error::TooLarge(format!(
        "Up to {max_size} causal variants among {variant_count} make {models:.2e} models, too many to enumerate under \
         this prior. Lower `max_causal`, or use `method = \"sample\"`."
    )))
}

/// Fails if the model count or the estimated time exceeds its limit.
pub fn check_enumeration_size(variant_count: usize, max_size: usize, prior: &Prior) -> Result<()> {
    check_limits(
        variant_count,
        max_size,
        (1..=max_size).map(|size| estimate_cost(variant_count, size, prior)).sum(),
    )
}
