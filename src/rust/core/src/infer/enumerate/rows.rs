//! Two evaluators for a row of models: quadrature over a tree of prefixes, and EP.

use super::accumulator::ModelRow;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{Buffer, Simd, V};
use crate::infer::ep::EpSolver;
use crate::likelihood::quadratic::Likelihood;
use crate::likelihood::rank_one::RankOneUpdate;
use crate::prior::kernel::{Kernel, Node};

/// Columns of `H`. They are stored if each is read many times, and otherwise computed on demand.
pub struct PrecisionColumns<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub stored_columns: &'a [Buffer],
    /// `0, 1, 2, ...` as doubles, for lane masks.
    pub variant_indices: &'a Buffer,
}

impl PrecisionColumns<'_> {
    /// The log prior weights of the variants at `offset`; negative infinity before `first`.
    #[inline(always)]
    fn load_log_weights<S: Simd>(&self, simd: S, offset: usize, first: V<S>) -> V<S> {
        let log_weight = V::load(simd, &self.likelihood.log_weight, offset);
        V::load(simd, self.variant_indices, offset).select_if_less(
            first,
            first.splat_like(f64::NEG_INFINITY),
            log_weight,
        )
    }
}

pub trait RowEvaluator<S: Simd> {
    /// Prepares for a prefix that differs from the previous one from index `first_changed` on.
    fn set_prefix(&mut self, simd: S, prefix: &[usize], first_changed: usize);

    /// Writes the weights of `row`, and returns exponents whose maximum shows whether `log_scale` must
    /// increase.
    fn evaluate_row(
        &mut self,
        simd: S,
        prefix: &[usize],
        log_scale: f64,
        row: &mut ModelRow,
        job: &Job,
    ) -> Result<V<S>>;
}

/// The locus with a prefix integrated out, for one combination of the prefix's prior variances.
#[derive(Clone)]
struct PrefixState {
    exponent: f64,
    /// `1 / Π (1 + t h)`.
    shrinkage: f64,
    /// The posterior variance `g = t / (1 + t h)` of the variant last integrated out.
    posterior_variance: f64,
    score: Buffer,
    precision: Buffer,
    /// The next prefix variant's column of this state's precision matrix.
    column: Buffer,
}

/// The result of integrating out a state's next variant under one node.
struct IntegrationStep {
    exponent: f64,
    shrinkage: f64,
    posterior_variance: f64,
    mean: f64,
}

impl PrefixState {
    #[inline(always)]
    fn integrate_variant(&self, variant: usize, log_weight: f64, node: &Node) -> IntegrationStep {
        let (u, h) = (self.score[variant], self.precision[variant].max(0.0));
        let shrinkage = 1.0 / (1.0 + node.variance * h);
        let posterior_variance = node.variance * shrinkage;
        let exponent = self.exponent + log_weight + node.log_weight + 0.5 * posterior_variance * u * u;
        IntegrationStep {
            exponent,
            shrinkage: self.shrinkage * shrinkage,
            posterior_variance,
            mean: posterior_variance * u,
        }
    }
}

/// With `m` nodes, `levels[k]` contains the `m^k` states after `k` variants. The Gaussian prior has one node.
pub struct QuadratureTree<'a> {
    columns: &'a PrecisionColumns<'a>,
    nodes: &'a [Node],
    last_kernel: Kernel<'a>,
    levels: Vec<Vec<PrefixState>>,
}

impl<'a> QuadratureTree<'a> {
    pub fn new(
        columns: &'a PrecisionColumns<'a>,
        nodes: &'a [Node],
        last_kernel: Kernel<'a>,
        size: usize,
    ) -> Self {
        let likelihood = columns.likelihood;
        let root = PrefixState {
            exponent: 0.0,
            shrinkage: 1.0,
            posterior_variance: 0.0,
            score: likelihood.score.clone(),
            precision: likelihood.precision.clone(),
            column: Buffer::zeros(likelihood.len()),
        };
        let levels =
            (0..size.max(2) - 1).map(|depth| vec![root.clone(); nodes.len().pow(depth as u32)]).collect();
        Self { columns, nodes, last_kernel, levels }
    }

    #[inline(always)]
    fn condition_columns<S: Simd>(&mut self, simd: S, depth: usize, variant: usize, start: usize) {
        let (ancestors, descendants) = self.levels.split_at_mut(depth);
        for (state_index, state) in descendants[0].iter_mut().enumerate() {
            let Some(stored_column) = self.columns.stored_columns.get(variant) else {
                self.columns.likelihood.write_column(variant, &mut state.column);
                continue;
            };
            // Up to three ancestors at a time: H_j - Σ g c[j] c.
            let (mut ancestor, mut posterior_variance, mut source) =
                (state_index, state.posterior_variance, Some(&stored_column[..]));
            let mut level = depth;
            loop {
                let mut terms = [(V::splat(simd, 0.0), &stored_column[..]); 3];
                for term in &mut terms {
                    if level > 0 {
                        level -= 1;
                        ancestor = if ancestor == 0 { 0 } else { ancestor / self.nodes.len() };
                        let parent = &ancestors[level][ancestor];
                        *term =
                            (V::splat(simd, posterior_variance * parent.column[variant]), &parent.column[..]);
                        posterior_variance = parent.posterior_variance;
                    }
                }
                let mut offset = start;
                while offset < stored_column.len() {
                    let mut value = V::load(simd, source.unwrap_or(&state.column), offset);
                    for (scale, column) in terms {
                        value = value.sub_product(scale, V::load(simd, column, offset));
                    }
                    value.store(&mut state.column, offset);
                    offset += V::<S>::LANES;
                }
                if level == 0 {
                    break;
                }
                source = None;
            }
        }
    }

    #[inline(always)]
    fn expand_level<S: Simd>(&mut self, simd: S, depth: usize, variant: usize, start: usize) {
        let (ancestors, descendants) = self.levels.split_at_mut(depth + 1);
        let log_weight = self.columns.likelihood.log_weight[variant];
        for (parent, children) in ancestors[depth].iter().zip(descendants[0].chunks_mut(self.nodes.len())) {
            for (child, node) in children.iter_mut().zip(self.nodes) {
                let step = parent.integrate_variant(variant, log_weight, node);
                (child.exponent, child.shrinkage, child.posterior_variance) =
                    (step.exponent, step.shrinkage, step.posterior_variance);
                for offset in (start..child.score.len()).step_by(V::<S>::LANES) {
                    let (u, h) = load_updated_likelihood(simd, parent, &step, offset);
                    u.store(&mut child.score, offset);
                    h.store(&mut child.precision, offset);
                }
            }
        }
    }

    #[inline(always)]
    fn evaluate_leaves<S: Simd>(
        &self,
        simd: S,
        last_kernel: Kernel,
        state: &PrefixState,
        step: &IntegrationStep,
        row: &mut ModelRow,
        accumulate: bool,
    ) -> V<S> {
        let (first, factor) = (V::splat(simd, row.first as f64), step.shrinkage.sqrt());
        let mut max_exponent = first.splat_like(f64::NEG_INFINITY);
        let mut offset = row.start;
        while offset < row.end {
            let (u, h) = load_updated_likelihood(simd, state, step, offset);
            let value = last_kernel.integrate(u, h);
            let exponent =
                value.exponent + (self.columns.load_log_weights(simd, offset, first) + step.exponent);
            max_exponent = max_exponent.max(exponent);
            let mut weight = exponent.exp() * (value.factor * factor);
            if accumulate {
                weight += V::load(simd, &row.weight, offset);
            }
            weight.store(&mut row.weight, offset);
            offset += V::<S>::LANES;
        }
        max_exponent
    }
}

#[inline(always)]
fn load_updated_likelihood<S: Simd>(
    simd: S,
    state: &PrefixState,
    step: &IntegrationStep,
    offset: usize,
) -> (V<S>, V<S>) {
    let update = RankOneUpdate::splat(simd, step.mean, step.posterior_variance);
    update.apply_to_buffers(simd, &state.score, &state.precision, &state.column, offset)
}

impl<S: Simd> RowEvaluator<S> for QuadratureTree<'_> {
    #[inline(always)]
    fn set_prefix(&mut self, simd: S, prefix: &[usize], first_changed: usize) {
        for (depth, &variant) in prefix.iter().enumerate().skip(first_changed) {
            let start = (variant + 1) / V::<S>::LANES * V::<S>::LANES;
            self.condition_columns(simd, depth, variant, start);
            if depth + 1 < prefix.len() {
                self.expand_level(simd, depth, variant, start);
            }
        }
    }

    #[inline(always)]
    fn evaluate_row(
        &mut self,
        simd: S,
        prefix: &[usize],
        log_scale: f64,
        row: &mut ModelRow,
        job: &Job,
    ) -> Result<V<S>> {
        let Some(&variant) = prefix.last() else {
            let identity_step =
                IntegrationStep { exponent: -log_scale, shrinkage: 1.0, posterior_variance: 0.0, mean: 0.0 };
            return Ok(self.evaluate_leaves(
                simd,
                self.last_kernel,
                &self.levels[0][0],
                &identity_step,
                row,
                false,
            ));
        };
        let states = &self.levels[prefix.len() - 1];
        let log_weight = self.columns.likelihood.log_weight[variant] - log_scale;
        // Specialise for the Gaussian prior, so that the kernel is a compile-time constant.
        if let (Kernel::Normal { variance }, [node]) = (self.last_kernel, self.nodes) {
            let step = states[0].integrate_variant(variant, log_weight, node);
            return Ok(self.evaluate_leaves(
                simd,
                Kernel::Normal { variance },
                &states[0],
                &step,
                row,
                false,
            ));
        }
        let mut max_exponent = V::splat(simd, f64::NEG_INFINITY);
        row.weight[row.start..].fill(0.0);
        for state in states {
            job.check()?;
            for node in self.nodes {
                let step = state.integrate_variant(variant, log_weight, node);
                max_exponent =
                    max_exponent.max(self.evaluate_leaves(simd, self.last_kernel, state, &step, row, true));
            }
        }
        Ok(max_exponent)
    }
}

/// Approximate weights under the Laplace prior, at a cost that is cubic in the size.
pub struct EpEvaluator<'a, S: Simd> {
    columns: &'a PrecisionColumns<'a>,
    rate: f64,
    ep: EpSolver<S>,
    /// The precision and shift of each variant's site in its single-variant model. In weak LD they are nearly
    /// converged.
    single_variant_sites: [Buffer; 2],
}

impl<'a, S: Simd> EpEvaluator<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, columns: &'a PrecisionColumns<'a>, rate: f64, size: usize) -> Self {
        let (likelihood, mut ep) = (columns.likelihood, EpSolver::new(simd, size));
        let [mut precisions, mut shifts] = [0; 2].map(|_| Buffer::zeros(likelihood.len()));
        for offset in V::<S>::iterate_offsets(&likelihood.score) {
            ep.sites[0].score = V::load(simd, &likelihood.score, offset);
            ep.precision[0] = V::load(simd, &likelihood.precision, offset).max(V::splat(simd, 1e-12));
            ep.solve_from_prior(1, Kernel::Laplace { rate }, 2.0 / (rate * rate), 1e-6);
            ep.sites[0].precision.store(&mut precisions, offset);
            ep.sites[0].shift.store(&mut shifts, offset);
        }
        Self { columns, rate, ep, single_variant_sites: [precisions, shifts] }
    }

    /// Along a row the prefix's sites are warm-started from the previous models, and the last site from its
    /// single-variant value.
    #[inline(always)]
    fn initialise_sites(&mut self, simd: S, prefix: &[usize], offset: usize, is_first: bool) {
        let ([precisions, shifts], sites) =
            (&self.single_variant_sites, &mut self.ep.sites[..prefix.len() + 1]);
        if is_first {
            for (site, &j) in sites.iter_mut().zip(prefix) {
                (site.precision, site.shift) = (V::splat(simd, precisions[j]), V::splat(simd, shifts[j]));
            }
        }
        let last_site = &mut sites[prefix.len()];
        (last_site.precision, last_site.shift) =
            (V::load(simd, precisions, offset), V::load(simd, shifts, offset));
        // A large effect has a site precision near 0, and two such effects in perfect LD would make the
        // matrix singular.
        for site in sites {
            site.precision = site.precision.max(V::splat(simd, 0.05 * self.rate * self.rate));
        }
    }

    #[inline(always)]
    fn evaluate_row_of_size(
        &mut self,
        simd: S,
        size: usize,
        prefix: &[usize],
        log_scale: f64,
        row: &mut ModelRow,
    ) -> V<S> {
        let (likelihood, last_index) = (self.columns.likelihood, size - 1);
        let log_prefix_weight = prefix.iter().map(|&j| likelihood.log_weight[j]).sum::<f64>() - log_scale;
        let first = V::splat(simd, row.first as f64);
        let mut max_exponent = first.splat_like(f64::NEG_INFINITY);
        for offset in (row.start..row.end).step_by(V::<S>::LANES) {
            let log_weight = self.columns.load_log_weights(simd, offset, first) + log_prefix_weight;
            // Unused lanes get an uncorrelated variant with zero score, which converges immediately.
            let lane_mask = log_weight.select_if_less(
                first.splat_like(f64::MIN),
                first.splat_like(0.0),
                first.splat_like(1.0),
            );
            self.ep.sites[last_index].score = V::load(simd, &likelihood.score, offset) * lane_mask;
            for (k, &variant) in prefix[..last_index].iter().enumerate() {
                self.ep.precision[last_index * size + k] =
                    V::load(simd, &self.columns.stored_columns[variant], offset) * lane_mask;
            }
            self.ep.precision[last_index * size + last_index] =
                V::load(simd, &likelihood.precision, offset).max(first.splat_like(1e-12));
            self.initialise_sites(simd, &prefix[..last_index], offset, offset == row.start);
            let approximation = self.ep.iterate_sites(size, Kernel::Laplace { rate: self.rate }, 2e-3);
            max_exponent = max_exponent.max(approximation.bayes_factor.exponent + log_weight);
            approximation.bayes_factor.multiply_by_exp(log_weight).store(&mut row.weight, offset);
            approximation.error_estimate.store(&mut row.error_estimate, offset);
        }
        max_exponent
    }
}

impl<S: Simd> RowEvaluator<S> for EpEvaluator<'_, S> {
    #[inline(always)]
    fn set_prefix(&mut self, simd: S, prefix: &[usize], first_changed: usize) {
        for (i, &variant) in prefix.iter().enumerate().skip(first_changed) {
            self.ep.sites[i].score = V::splat(simd, self.columns.likelihood.score[variant]);
            for (j, &other) in prefix[..=i].iter().enumerate() {
                self.ep.precision[i * (prefix.len() + 1) + j] =
                    V::splat(simd, self.columns.stored_columns[variant][other]);
            }
        }
    }

    #[inline(always)]
    fn evaluate_row(
        &mut self,
        simd: S,
        prefix: &[usize],
        log_scale: f64,
        row: &mut ModelRow,
        _: &Job,
    ) -> Result<V<S>> {
        Ok(match prefix.len() + 1 {
            3 => self.evaluate_row_of_size(simd, 3, prefix, log_scale, row),
            4 => self.evaluate_row_of_size(simd, 4, prefix, log_scale, row),
            5 => self.evaluate_row_of_size(simd, 5, prefix, log_scale, row),
            size => self.evaluate_row_of_size(simd, size, prefix, log_scale, row),
        })
    }
}
