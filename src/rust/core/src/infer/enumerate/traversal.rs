//! Visits every model of one size, in tasks whose partition and summation order are independent of the thread
//! count.

use super::accumulator::{Accumulator, ModelRow, Reservoirs};
use super::combinations::{CombinationRanking, advance_combination};
use super::reservoir::{PrioritySample, Reservoir};
use super::rows::{EpEvaluator, PrecisionColumns, QuadratureTree, RowEvaluator};
use super::study_rows::{ParameterTree, estimate_studies_cost};
use crate::base::error::Result;
use crate::base::hash::hash_to_uniform;
use crate::base::job::Job;
use crate::base::simd::{Buffer, Scalar, Simd, Unrolled, V, vectorised};
use crate::likelihood::studies::MultiStudyLikelihood;
use crate::prior::kernel::{Kernel, Node};
use rayon::prelude::*;
use std::ops::Range;

#[derive(Clone, Copy)]
pub enum EvaluationMethod<'a> {
    Quadrature { nodes: &'a [Node], last_kernel: Kernel<'a> },
    Ep { rate: f64 },
    SeveralStudies { likelihood: &'a MultiStudyLikelihood<'a>, nodes: &'a [Node] },
}

impl EvaluationMethod<'_> {
    /// The approximate time per model, in nanoseconds.
    pub fn estimate_cost(self, size: usize) -> f64 {
        match self {
            Self::Quadrature { nodes, last_kernel } => {
                (nodes.len() as f64).powi(size as i32 - 1) * last_kernel.estimate_cost() + 1.0
            }
            Self::SeveralStudies { likelihood, nodes } => {
                estimate_studies_cost(likelihood, nodes.len(), size)
            }
            Self::Ep { .. } => 6.0 * size as f64 + 0.1 * (size as f64).powi(3),
        }
    }
}

/// Sums of prior weight times Bayes factor over the models of one size, divided by `exp(log_scale)`.
#[derive(Debug, Default)]
pub struct WeightSums {
    pub log_scale: f64,
    pub total: f64,
    pub by_variant: Vec<f64>,
    pub top_weighted: PrioritySample,
    pub by_weight: PrioritySample,
    pub by_error: PrioritySample,
}

pub struct Traversal<'a> {
    pub variant_count: usize,
    /// `None` for several studies.
    pub columns: Option<&'a PrecisionColumns<'a>>,
    pub size: usize,
    pub method: EvaluationMethod<'a>,
    /// The capacities of the three [`Reservoirs`].
    pub capacities: [usize; 3],
    /// The fraction of the job's progress that this traversal represents.
    pub progress_fraction: f64,
}

impl Traversal<'_> {
    /// Sums the models' weights, and writes each weight to `table` if it is given.
    pub fn sum_weights(&self, mut table: Option<&mut [f64]>, job: &Job) -> Result<WeightSums> {
        let variant_count = self.variant_count;
        let ranking = &CombinationRanking::new(variant_count, self.size);
        job.charge_budget(ranking.get_count() as f64 * self.method.estimate_cost(self.size))?;
        let reservoirs = Reservoirs(self.capacities.map(Reservoir::new));
        let draws = Buffer::collect((0..variant_count).map(|j| hash_to_uniform(!(j as u64))), 1.0);
        let tasks = self.partition_ranks(ranking).into_iter().map(|ranks| {
            let length = (ranks.end - ranks.start) as usize;
            (ranks, table.as_mut().and_then(|remaining| remaining.split_off_mut(..length)))
        });
        let tasks: Vec<_> = tasks.collect();
        let accumulators = tasks.into_par_iter().with_max_len(1).map(|(ranks, table)| {
            let progress_fraction =
                self.progress_fraction * (ranks.end - ranks.start) as f64 / ranking.get_count() as f64;
            let mut accumulator = Accumulator::new(variant_count, &reservoirs, &draws, table);
            self.run_task(ranking.unrank_model(ranks.start).collect(), ranks, &mut accumulator, job)?;
            accumulator.flush_pending(false);
            job.add_progress(progress_fraction);
            Ok(accumulator)
        });
        let mut accumulators: Vec<Accumulator> = accumulators.collect::<Result<_>>()?;

        let log_scale = accumulators.iter().map(|accumulator| accumulator.log_scale).fold(f64::MIN, f64::max);
        accumulators
            .par_iter_mut()
            .with_min_len(16)
            .for_each(|accumulator| accumulator.set_log_scale(log_scale));
        let total = accumulators.iter().map(|accumulator| accumulator.total).sum();
        let mut by_variant = vec![0.0; variant_count];
        for accumulator in accumulators {
            for (j, sum) in by_variant.iter_mut().enumerate() {
                *sum += accumulator.last_sums[j] + accumulator.prefix_sums[j];
            }
        }
        let [top_weighted, by_weight, by_error] = reservoirs.0;
        let (by_weight, (by_error, top_weighted)) = rayon::join(
            || by_weight.into_sample(),
            || rayon::join(|| by_error.into_sample(), || top_weighted.into_sample()),
        );
        Ok(WeightSums { log_scale, total, by_variant, top_weighted, by_weight, by_error })
    }

    /// Partitions the ranks into ranges of complete rows.
    fn partition_ranks(&self, ranking: &CombinationRanking) -> Vec<Range<u64>> {
        const NANOSECONDS_PER_TASK: f64 = 3e4;
        let ideal_task_count =
            ranking.get_count() as f64 * self.method.estimate_cost(self.size) / NANOSECONDS_PER_TASK;
        let task_count =
            (ideal_task_count as u64).clamp(1, (2_000_000 / self.variant_count as u64).clamp(1, 256));
        let get_row_start = |task: u64| {
            let mut model: Vec<usize> =
                ranking.unrank_model(ranking.get_count() * task / task_count).collect();
            model[self.size - 1] = model.iter().nth_back(1).map_or(0, |previous| previous + 1);
            ranking.compute_rank(&model)
        };
        let mut boundaries: Vec<u64> =
            (0..task_count).map(get_row_start).chain([ranking.get_count()]).collect();
        boundaries.dedup();
        boundaries.windows(2).map(|bounds| bounds[0]..bounds[1]).collect()
    }

    fn run_task(
        &self,
        mut prefix: Vec<usize>,
        ranks: Range<u64>,
        accumulator: &mut Accumulator,
        job: &Job,
    ) -> Result<()> {
        prefix.pop();
        let get_columns = || self.columns.expect("one study");
        let cursor = RowCursor { prefix, ranks, variant_count: self.variant_count, job };
        match self.method {
            EvaluationMethod::Quadrature { nodes, last_kernel } => {
                let tree = QuadratureTree::new(get_columns(), nodes, last_kernel, self.size);
                vectorised!(|simd: S,
                             tree: QuadratureTree<'a>,
                             cursor: RowCursor<'a>,
                             accumulator: &'a mut Accumulator<'b>|
                 -> Result<()> {
                    cursor.visit_rows(simd, tree, Buffer::default(), accumulator)
                })
            }
            EvaluationMethod::SeveralStudies { likelihood, nodes } => cursor.visit_rows(
                Scalar,
                ParameterTree::new(likelihood, nodes),
                Buffer::default(),
                accumulator,
            ),
            EvaluationMethod::Ep { rate } => {
                let columns = get_columns();
                vectorised!(|simd: S,
                             columns: &'a PrecisionColumns<'a>,
                             rate: f64,
                             cursor: RowCursor<'a>,
                             accumulator: &'a mut Accumulator<'b>|
                 -> Result<()> {
                    let simd = Unrolled(simd);
                    let rows = EpEvaluator::new(simd, columns, rate, cursor.prefix.len() + 1);
                    let error_estimate = Buffer::zeros(cursor.variant_count);
                    cursor.visit_rows(simd, rows, error_estimate, accumulator)
                })
            }
        }
    }
}

struct RowCursor<'a> {
    prefix: Vec<usize>,
    ranks: Range<u64>,
    variant_count: usize,
    job: &'a Job,
}

impl RowCursor<'_> {
    #[inline(always)]
    fn visit_rows<S: Simd>(
        mut self,
        simd: S,
        mut evaluator: impl RowEvaluator<S>,
        error_estimate: Buffer,
        accumulator: &mut Accumulator,
    ) -> Result<()> {
        let mut row = ModelRow {
            first: 0,
            start: 0,
            end: self.variant_count.next_multiple_of(V::<S>::LANES),
            rank: self.ranks.start,
            weight: Buffer::zeros(self.variant_count),
            error_estimate,
        };
        let mut first_changed = 0;
        while row.rank < self.ranks.end {
            self.job.check()?;
            evaluator.set_prefix(simd, &self.prefix, first_changed);
            row.first = self.prefix.last().map_or(0, |last_variant| last_variant + 1);
            row.start = row.first / V::<S>::LANES * V::<S>::LANES;
            loop {
                let log_scale = if accumulator.log_scale == f64::MIN { 0.0 } else { accumulator.log_scale };
                let max_exponent =
                    evaluator.evaluate_row(simd, &self.prefix, log_scale, &mut row, self.job)?.reduce_max()
                        + log_scale;
                if max_exponent > accumulator.log_scale + 100.0 {
                    accumulator.set_log_scale(max_exponent)
                } else {
                    break;
                }
            }
            accumulator.add_row(simd, &self.prefix, &row);
            row.rank += (self.variant_count - row.first) as u64;
            first_changed = advance_combination(&mut self.prefix, self.variant_count - 1).unwrap_or(0);
        }
        Ok(())
    }
}
