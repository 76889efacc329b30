//! Every model's posterior probability, in the tables that lapmapr's interface returns.

use super::Enumeration;
use super::combinations::{CombinationRanking, advance_combination};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::infer::calibrate::{ModelSet, calibrate_weights, scale_weights};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Mutex;

pub struct TableSummary {
    pub pip: Vec<f64>,
    pub null_probability: f64,
    pub error: f64,
}

struct AllModelsOfSize {
    variant_count: usize,
    ranking: CombinationRanking,
}

impl ModelSet for AllModelsOfSize {
    fn for_each(&self, models: Range<usize>, mut visit: impl FnMut(usize, &[usize])) {
        let mut model: Vec<usize> = self.ranking.unrank_model(models.start as u64).collect();
        let mut offset = 0;
        while offset < models.len() {
            // Within a row only the last variant changes.
            let last = model.len() - 1;
            for variant in (model[last]..self.variant_count).take(models.len() - offset) {
                model[last] = variant;
                visit(offset, &model);
                offset += 1;
            }
            advance_combination(&mut model, self.variant_count);
        }
    }
}

/// Fills one column-major matrix per size, starting at 1, with every model's variants and then its
/// probability.
pub fn tabulate_models<'a>(
    mut enumeration: Enumeration<'a>,
    matrices: Vec<&'a mut [f64]>,
    job: &Job,
) -> Result<TableSummary> {
    let (variant_count, mut members) = (enumeration.variant_count, Vec::new());
    for (size, matrix) in (1..).zip(matrices) {
        let (leading, last) = matrix.split_at_mut(matrix.len() / (size + 1) * size);
        members.push((size, leading));
        enumeration.tables.push(Mutex::new(last));
    }
    let write_all_members = || {
        members.into_par_iter().try_for_each(|(size, matrix)| write_members(variant_count, size, matrix, job))
    };
    let (summary, write_result) = rayon::join(|| write_probabilities(enumeration, job), write_all_members);
    write_result.and(summary)
}

/// The returned PIPs are the tables' marginals: EP weights are calibrated to the corrected PIPs.
fn write_probabilities(mut enumeration: Enumeration, job: &Job) -> Result<TableSummary> {
    enumeration.extend_to_size(enumeration.tables.len(), job)?;
    enumeration.refine_sizes(&enumeration.create_quadrature(), job)?;
    let (size_probabilities, variant_count) =
        (enumeration.compute_size_posterior(), enumeration.variant_count);
    let mut error = enumeration.estimate_error(&size_probabilities);
    let tolerance = 0.2 * enumeration.tolerance;
    for (k, (size, table)) in enumeration.sizes.iter_mut().zip(&mut enumeration.tables).enumerate() {
        let (sums, probability, table) =
            (&mut size.sums, size_probabilities[k + 1], table.get_mut().expect("no worker has panicked"));
        if size.is_approximate && probability > 0.0 {
            for (&rank, log_weight) in &size.exact_log_weights {
                table[rank as usize] = (log_weight - sums.log_scale).exp();
            }
            let targets: Vec<f64> = sums.by_variant.iter().map(|sum| sum / sums.total).collect();
            let models =
                AllModelsOfSize { variant_count, ranking: CombinationRanking::new(variant_count, k + 1) };
            let marginals = calibrate_weights(&models, table, &targets, tolerance, job)?;
            error +=
                probability * marginals.iter().zip(&targets).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            (sums.by_variant, sums.total) = (marginals, 1.0);
        }
        scale_weights(table, if probability > 0.0 { probability / sums.total } else { 0.0 });
    }
    Ok(TableSummary {
        pip: enumeration.compute_pips(&size_probabilities),
        null_probability: size_probabilities[0],
        error,
    })
}

/// Fills the `size` columns of a column-major matrix with every model's one-based variant indices.
fn write_members(variant_count: usize, size: usize, matrix: &mut [f64], job: &Job) -> Result<()> {
    matrix.par_chunks_mut(matrix.len() / size).enumerate().try_for_each(|(column_index, mut column)| {
        let (mut prefix, suffix_length): (Vec<usize>, _) =
            ((0..=column_index).collect(), size - 1 - column_index);
        let run_lengths: Vec<usize> = (0..variant_count)
            .map(|j| super::count_combinations(variant_count - 1 - j, suffix_length) as usize)
            .collect();
        while let Some(run) = column.split_off_mut(..run_lengths[prefix[column_index]]) {
            job.check()?;
            run.fill(prefix[column_index] as f64 + 1.0);
            advance_combination(&mut prefix, variant_count - suffix_length);
        }
        Ok(())
    })
}
