//! Entry points for reweighting a fit's models.

use crate::r::{Call, FromR, Indices, IntoR, List, Object};
use crate::runtime::Runtime;
use lapmap_core::{Result, StoredModels, WeightedModels, calibrate_weights};

/// The largest difference that is left between a variant's margin and its target.
const CALIBRATION_TOLERANCE: f64 = 1e-3;

impl<'a> FromR<'a> for StoredModels<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let list = List::from_r(object)?;
        let Indices(members) = list.get("members");
        Some(Self { members, sizes: list.get("size"), probability: list.get("probability") })
    }
}

pub fn reweight_models<'a>(call: Call<'a>, models: StoredModels, log_ratio: &[f64]) -> Object<'a> {
    let result = models.reweight(log_ratio);
    list!(call, probability = result.probability, log_normaliser = result.log_normaliser, mass = result.mass)
}

pub fn compute_second_moments<'a>(call: Call<'a>, models: StoredModels, count: usize) -> Object<'a> {
    models.compute_second_moments(count).into_r(call)
}

pub fn compute_coverage_increments<'a>(
    call: Call<'a>,
    models: StoredModels,
    Indices(variants): Indices,
) -> Object<'a> {
    models.compute_coverage_increments(&variants).into_r(call)
}

/// The probabilities of `models`, which must be positive, tilted toward the margins `targets`.
pub fn calibrate_models<'a>(
    call: Call<'a>,
    models: StoredModels,
    targets: &[f64],
    runtime: Runtime,
) -> Result<Object<'a>> {
    let mut weights = models.probability.to_vec();
    let sample: WeightedModels = models.iter().zip(weights.iter().copied()).collect();
    runtime.run(|job| calibrate_weights(&sample, &mut weights, targets, CALIBRATION_TOLERANCE, job))?;
    Ok(weights.into_r(call))
}
