//! Entry points for group knockoffs.

use crate::r::{Call, FromR, IntoR, List, Object, Output, to_one_based};
use crate::runtime::Runtime;
use faer::{MatMut, MatRef};
use lapmap_core::{Locus, RandomStream, Result};

impl FromR<'_> for RandomStream {
    fn from_r(object: Object) -> Option<Self> {
        let list = List::from_r(object)?;
        Some(Self {
            seed: list.get::<i32>("seed") as u64,
            block_index: list.get("block_index"),
            step_index: list.get("step_index"),
        })
    }
}

/// Writes the block's LD to `output`, and returns its `z`, `noise`, `jitter_variance` and `partitions`.
pub fn prepare_knockoff_block<'a>(
    call: Call<'a>,
    locus: Locus,
    resolutions: &[f64],
    stream: RandomStream,
    Output(output): Output,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let ld = MatMut::from_column_major_slice_mut(output, locus.z.len(), locus.z.len());
    let block =
        runtime.run(|job| lapmap_core::prepare_knockoff_block(&locus, resolutions, stream, ld, job))?;
    let partitions = block.partitions.into_iter().map(|labels| to_one_based(labels).into_r(call));
    Ok(list!(
        call,
        z = block.z,
        noise = block.noise,
        jitter_variance = block.jitter_variance,
        partitions = call.create_list(partitions)
    ))
}

/// Returns the knockoffs' `z`, the matrix `separation`, and 0 or 1 for each group as `is_swapped`.
pub fn sample_knockoffs<'a>(
    call: Call<'a>,
    z: &[f64],
    ld: MatRef<f64>,
    group_sizes: &[i32],
    stream: RandomStream,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let group_sizes: Vec<usize> = group_sizes.iter().map(|&size| size as usize).collect();
    let knockoffs = runtime.run(|job| lapmap_core::sample_knockoffs(z, ld, &group_sizes, stream, job))?;
    let (separation, elements) = call.allocate_matrix(z.len(), z.len());
    MatMut::from_column_major_slice_mut(elements, z.len(), z.len()).copy_from(knockoffs.separation);
    let is_swapped = call.create_column(&knockoffs.is_swapped, |&is_swapped| i32::from(is_swapped));
    Ok(list!(call, z = knockoffs.z, separation = separation, is_swapped = is_swapped))
}
