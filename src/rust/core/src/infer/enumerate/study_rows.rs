//! The evaluator of a row of models for several studies: a sum over the parameters of the prefix's members.

use super::accumulator::ModelRow;
use super::rows::RowEvaluator;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{Buffer, Simd, V};
use crate::likelihood::state::{LocusLikelihood, ModelState};
use crate::likelihood::studies::{EffectsParameter, MultiStudyLikelihood, MultiStudyState};
use crate::prior::kernel::Node;

/// The approximate time per model, in nanoseconds. A row evaluates `size` times as many variants as it has models.
pub fn estimate_studies_cost(likelihood: &MultiStudyLikelihood, node_count: usize, size: usize) -> f64 {
    let parameter_count = (node_count * likelihood.patterns.len()) as f64;
    parameter_count.powi(size as i32 - 1) * size as f64 * likelihood.estimate_cost(node_count)
}

pub struct ParameterTree<'a> {
    likelihood: &'a MultiStudyLikelihood<'a>,
    nodes: &'a [Node],
    state: MultiStudyState<'a>,
    log_weights: Buffer,
}

impl<'a> ParameterTree<'a> {
    pub fn new(likelihood: &'a MultiStudyLikelihood<'a>, nodes: &'a [Node]) -> Self {
        Self { likelihood, nodes, state: likelihood.create_state(), log_weights: Buffer::default() }
    }

    /// Adds to `row` the models that extend the state by `prefix` and one more variant, each weighted by
    /// `exp(log_offset)`. Returns the largest log of a term.
    fn add_models(
        &mut self,
        prefix: &[usize],
        log_offset: f64,
        row: &mut ModelRow,
        job: &Job,
    ) -> Result<f64> {
        let mut maximum = f64::NEG_INFINITY;
        let Some((&variant, rest)) = prefix.split_first() else {
            job.check()?;
            self.state.write_log_weights(self.nodes, false, &mut self.log_weights);
            for (sum, log_weight) in row.weight.iter_mut().zip(self.log_weights.iter()).skip(row.first) {
                let log_term = log_offset + self.state.get_log_evidence() + log_weight;
                (*sum, maximum) = (*sum + log_term.exp(), maximum.max(log_term));
            }
            return Ok(maximum);
        };
        if !self.state.is_candidate(variant) {
            return Ok(maximum);
        }
        for (index, pattern) in self.likelihood.patterns.iter().enumerate() {
            for node in self.nodes {
                self.state.add(variant, EffectsParameter { variance: node.variance, pattern: index });
                maximum = maximum.max(self.add_models(
                    rest,
                    log_offset + pattern.log_prior + node.log_weight,
                    row,
                    job,
                )?);
                self.state.remove(variant);
            }
        }
        Ok(maximum)
    }
}

impl<S: Simd> RowEvaluator<S> for ParameterTree<'_> {
    fn set_prefix(&mut self, _: S, _: &[usize], _: usize) {}

    fn evaluate_row(
        &mut self,
        simd: S,
        prefix: &[usize],
        log_scale: f64,
        row: &mut ModelRow,
        job: &Job,
    ) -> Result<V<S>> {
        row.weight.fill(0.0);
        Ok(V::splat(simd, self.add_models(prefix, -log_scale, row, job)?))
    }
}
