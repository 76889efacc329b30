//! Every variant's likelihood with the model's members integrated out, maintained by rank-one updates.

use crate::base::simd::{Buffer, Simd, Unrolled, V, vectorised};
use crate::likelihood::candidates::CandidateDistribution;
use crate::likelihood::column_cache::ColumnCache;
use crate::likelihood::quadratic::Likelihood;
use crate::likelihood::rank_one::RankOneUpdate;
use crate::likelihood::state::{LocusLikelihood, ModelState, select_index};
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::VarianceGrid;
use crate::prior::kernel::{Kernel, Node};

/// A causal variant, conditional on its prior variance.
#[derive(Clone, Default)]
pub struct Member {
    pub variant: usize,
    pub variance: f64,
    /// Its posterior mean effect, and its posterior covariance with each member's.
    pub mean: f64,
    pub covariance: Vec<f64>,
    column: Buffer,
}

/// Variants are identified by their index in `active_indices`, which equals their index in the locus when all
/// are active.
pub struct ConditionalLikelihood<'a> {
    cache: &'a ColumnCache<'a>,
    pub active_indices: Vec<usize>,
    pub members: Vec<Member>,
    /// `u` and the diagonal of `H`, given the members.
    pub score: Buffer,
    pub precision: Buffer,
    /// The variants' log prior weights; negative infinity for a member.
    pub log_weight: Buffer,
    prior_log_weight: Buffer,
    /// The members' log Bayes factor given their variances, plus their log prior weights.
    pub log_evidence: f64,
    /// For the variant last added or removed: its column of `H` given the other members, and its regression
    /// coefficients on them.
    conditional_column: Buffer,
    slopes: Vec<f64>,
    /// Former members, whose columns are reused, and whether `conditional_column` belongs to the last of
    /// them.
    removed_members: Vec<Member>,
    is_column_current: bool,
}

impl<'a> ConditionalLikelihood<'a> {
    pub fn new(cache: &'a ColumnCache<'a>) -> Self {
        let likelihood = cache.likelihood;
        Self {
            cache,
            active_indices: (0..likelihood.len()).collect(),
            members: Vec::new(),
            score: likelihood.score.clone(),
            precision: likelihood.precision.clone(),
            log_weight: likelihood.log_weight.clone(),
            prior_log_weight: likelihood.log_weight.clone(),
            log_evidence: 0.0,
            conditional_column: Buffer::zeros(likelihood.len()),
            slopes: Vec::new(),
            removed_members: Vec::new(),
            is_column_current: false,
        }
    }

    /// The state with these members, each a variant and its prior variance.
    pub fn from_members(cache: &'a ColumnCache<'a>, members: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let mut state = Self::new(cache);
        members.into_iter().for_each(|(variant, variance)| state.add(variant, variance));
        state
    }

    pub fn get_likelihood(&self) -> &'a Likelihood<'a> {
        self.cache.likelihood
    }

    fn find_member(&self, variant: usize) -> &Member {
        self.members.iter().find(|member| member.variant == variant).expect("a member")
    }

    /// A variant's z-score given the members.
    pub fn compute_z(&self, variant: usize) -> f64 {
        self.score[variant] / self.precision[variant].max(1e-300).sqrt()
    }

    /// Loads the column of `variant`, from `removed_members` if possible, and computes its conditional
    /// column.
    fn load_member(&mut self, variant: usize) -> Member {
        let cached_index = self.removed_members.iter().rposition(|member| member.variant == variant);
        let is_column_current = std::mem::take(&mut self.is_column_current)
            && cached_index == Some(self.removed_members.len() - 1);
        let mut member = match cached_index {
            Some(index) => self.removed_members.remove(index),
            None => {
                // Evict the oldest entry: recently removed variants are the most likely to be added again.
                let mut member = if self.removed_members.len() > 2 {
                    self.removed_members.remove(0)
                } else {
                    Member::default()
                };
                member.column.resize(self.active_indices.len());
                self.cache.read_rows(
                    self.active_indices[variant],
                    self.get_log_weight_offset(variant) > 1.0,
                    &self.active_indices,
                    &mut member.column,
                );
                Member { variant, ..member }
            }
        };
        if !is_column_current {
            member.covariance.clear();
            member.covariance.extend(self.members.iter().map(|other| member.column[other.variant]));
            let regress = |other: &Member| {
                other.covariance.iter().zip(&member.covariance).map(|(c, h)| c * h).sum::<f64>()
            };
            self.slopes.clear();
            self.slopes.extend(self.members.iter().map(regress));
            self.compute_conditional_column(&member.column);
        }
        member
    }

    fn compute_log_evidence_change(&self, variant: usize, mean: f64, precision_ratio: f64) -> f64 {
        0.5 * (mean * self.score[variant] - precision_ratio.ln()) + self.prior_log_weight[variant]
    }

    fn compute_conditional_column(&mut self, column: &[f64]) {
        let (conditional_column, members, slopes) =
            (&mut self.conditional_column[..], &self.members[..], &self.slopes[..]);
        vectorised!(|simd: S,
                     conditional_column: &'a mut [f64],
                     column: &'a [f64],
                     members: &'a [Member],
                     slopes: &'a [f64]|
         -> () {
            // Several vectors stay in registers while each member's column is subtracted.
            const VECTORS_PER_CHUNK: usize = 4;
            let (simd, lanes) = (Unrolled(simd), V::<Unrolled<S>>::LANES);
            let (chunks, remainder) = conditional_column.split_at_mut(
                conditional_column.len() / (VECTORS_PER_CHUNK * lanes) * (VECTORS_PER_CHUNK * lanes),
            );
            for (chunk_index, out) in chunks.chunks_exact_mut(VECTORS_PER_CHUNK * lanes).enumerate() {
                residualise_column::<_, VECTORS_PER_CHUNK>(
                    simd,
                    out,
                    chunk_index * VECTORS_PER_CHUNK * lanes,
                    column,
                    members,
                    slopes,
                );
            }
            for (chunk_index, out) in remainder.chunks_exact_mut(lanes).enumerate() {
                residualise_column::<_, 1>(
                    simd,
                    out,
                    chunks.len() + chunk_index * lanes,
                    column,
                    members,
                    slopes,
                );
            }
        });
    }

    /// Integrates out the variant of `conditional_column`, whose effect has this posterior mean and variance.
    /// Negated arguments reverse the update.
    fn apply_update(&mut self, mean: f64, posterior_variance: f64) {
        for (member, slope) in self.members.iter_mut().zip(&self.slopes) {
            member.mean -= slope * mean;
            member
                .covariance
                .iter_mut()
                .zip(&self.slopes)
                .for_each(|(c, other)| *c += posterior_variance * slope * other);
        }
        let (conditional_column, score, precision) =
            (&self.conditional_column[..], &mut self.score[..], &mut self.precision[..]);
        vectorised!(|simd: S,
                     conditional_column: &'a [f64],
                     score: &'a mut [f64],
                     precision: &'a mut [f64],
                     mean: f64,
                     posterior_variance: f64|
         -> () {
            let update = RankOneUpdate::splat(simd, mean, posterior_variance);
            for offset in V::<S>::iterate_offsets(conditional_column) {
                let (u, h) = update.apply_to_buffers(simd, score, precision, conditional_column, offset);
                u.store(score, offset);
                h.store(precision, offset);
            }
        });
    }

    /// Each variant's log Bayes factor given the members.
    pub fn compute_log_bfs(&self, kernel: Kernel) -> Vec<f64> {
        let mut log_bfs = kernel.compute_log_integrals(&self.score, &self.precision);
        log_bfs.truncate(self.active_indices.len());
        log_bfs
    }
}

impl<'a> LocusLikelihood for &'a ColumnCache<'a> {
    type State = ConditionalLikelihood<'a>;

    fn create_state(self) -> Self::State {
        ConditionalLikelihood::new(self)
    }

    fn get_variant_count(self) -> usize {
        self.likelihood.len()
    }

    fn get_marginal(self, variant: usize) -> (f64, f64) {
        (self.likelihood.score[variant], self.likelihood.precision[variant])
    }

    fn get_max_precision(self) -> f64 {
        self.likelihood.get_max_precision()
    }

    fn compute_max_marginal_effect(self) -> f64 {
        self.likelihood.compute_max_marginal_effect()
    }

    fn get_kernel<'k>(self, prior: &Prior, nodes: &'k [Node]) -> Kernel<'k> {
        prior.get_kernel(nodes)
    }
}

impl ModelState for ConditionalLikelihood<'_> {
    /// The prior variance.
    type Parameter = f64;

    fn get_active_indices(&self) -> &[usize] {
        &self.active_indices
    }

    fn is_candidate(&self, variant: usize) -> bool {
        self.log_weight[variant].is_finite()
    }

    fn exclude(&mut self, variant: usize) {
        self.log_weight[variant] = f64::NEG_INFINITY;
    }

    fn iterate_members(&self) -> impl ExactSizeIterator<Item = usize> {
        self.members.iter().map(|member| member.variant)
    }

    fn get_parameter(&self, member: usize) -> f64 {
        self.find_member(member).variance
    }

    fn get_effect(&self, member: usize) -> f64 {
        self.find_member(member).mean
    }

    fn get_correlation(&self, member: usize, variant: usize) -> f64 {
        let get_sqrt_precision = |j: usize| self.get_likelihood().sqrt_precision[self.active_indices[j]];
        self.find_member(member).column[variant]
            / (get_sqrt_precision(member) * get_sqrt_precision(variant)).max(1e-300)
    }

    fn get_log_evidence(&self) -> f64 {
        self.log_evidence
    }

    fn choose_parameter(&self, _: usize, variance: f64) -> f64 {
        variance
    }

    fn draw_parameter(
        &self,
        variant: Option<usize>,
        grid: &VarianceGrid,
        quantile: f64,
        scratch: &mut Buffer,
    ) -> f64 {
        let (score, precision) = variant.map_or((0.0, 0.0), |j| (self.score[j], self.precision[j]));
        grid.compute_posterior(score, precision, scratch);
        grid.nodes[select_index(scratch, quantile)].variance
    }

    fn weigh_candidates(&self, kernel: Kernel, candidates: &mut CandidateDistribution) {
        candidates.compute_weights(self, kernel);
    }

    fn estimate_cost(&self, kernel: Kernel) -> f64 {
        kernel.estimate_cost()
    }

    fn get_scalar_likelihood(&self, variant: usize) -> Option<(f64, f64)> {
        Some((self.score[variant], self.precision[variant]))
    }

    fn reset_active_set(&mut self, variants: &[usize], log_weight_offset: &[f64]) {
        let (likelihood, iterate_active) = (self.get_likelihood(), || variants.iter().copied());
        variants.clone_into(&mut self.active_indices);
        self.score.refill(iterate_active().map(|j| likelihood.score[j]), 0.0);
        self.precision.refill(iterate_active().map(|j| likelihood.precision[j]), 0.0);
        self.prior_log_weight.refill(
            iterate_active().map(|j| likelihood.log_weight[j] + log_weight_offset[j]),
            f64::NEG_INFINITY,
        );
        self.log_weight.refill(self.prior_log_weight.iter().copied(), 0.0);
        self.conditional_column.resize(variants.len());
        self.removed_members.append(&mut self.members);
        self.removed_members.iter_mut().for_each(|member| member.variant = usize::MAX);
        (self.log_evidence, self.is_column_current) = (0.0, false);
    }

    fn get_log_weight_offset(&self, variant: usize) -> f64 {
        self.prior_log_weight[variant] - self.get_likelihood().log_weight[self.active_indices[variant]]
    }

    fn add(&mut self, variant: usize, variance: f64) {
        let mut member = self.load_member(variant);
        let precision_ratio = 1.0 + variance * self.precision[variant].max(0.0);
        let posterior_variance = variance / precision_ratio;
        (member.variance, member.mean) = (variance, posterior_variance * self.score[variant]);
        self.log_evidence += self.compute_log_evidence_change(variant, member.mean, precision_ratio);
        self.apply_update(member.mean, posterior_variance);
        member.covariance.clear();
        for (other, slope) in self.members.iter_mut().zip(&self.slopes) {
            other.covariance.push(-posterior_variance * slope);
            member.covariance.push(-posterior_variance * slope);
        }
        member.covariance.push(posterior_variance);
        self.members.push(member);
        self.log_weight[variant] = f64::NEG_INFINITY;
    }

    fn remove(&mut self, variant: usize) -> f64 {
        let index = self.iterate_members().position(|member| member == variant).expect("a member");
        let mut member = self.members.remove(index);
        let posterior_variance = member.covariance.remove(index);
        self.members.iter_mut().for_each(|other| _ = other.covariance.remove(index));
        self.slopes.clear();
        self.slopes.extend(member.covariance.iter().map(|covariance| -covariance / posterior_variance));
        self.compute_conditional_column(&member.column);
        self.apply_update(-member.mean, -posterior_variance);
        self.log_evidence -=
            self.compute_log_evidence_change(variant, member.mean, member.variance / posterior_variance);
        (self.log_weight[variant], self.is_column_current) = (self.prior_log_weight[variant], true);
        let variance = member.variance;
        self.removed_members.push(member);
        variance
    }

    /// Writes the leading term of each variant's log prior weight plus log Bayes factor, and returns the
    /// maximum. The remainder is at most `log 2`, and rarely below -10.
    fn write_log_weight_exponents(&self, kernel: Kernel, out: &mut Buffer) -> f64 {
        out.resize(self.active_indices.len());
        let (score, precision, log_weight, out) =
            (&self.score[..], &self.precision[..], &self.log_weight[..], &mut out[..]);
        vectorised!(|simd: S,
                     kernel: Kernel<'a>,
                     score: &'a [f64],
                     precision: &'a [f64],
                     log_weight: &'a [f64],
                     out: &'a mut [f64]|
         -> f64 {
            let mut max_exponent = V::splat(simd, f64::NEG_INFINITY);
            for offset in V::<S>::iterate_offsets(out) {
                let exponent =
                    kernel.compute_exponent(V::load(simd, score, offset), V::load(simd, precision, offset));
                let value = exponent + V::load(simd, log_weight, offset);
                max_exponent = max_exponent.max(value);
                value.store(out, offset);
            }
            max_exponent.reduce_max()
        })
    }
}

/// Writes `N` vectors of `column - Σ slopes[k] members[k].column`, starting at index `start`.
#[inline(always)]
fn residualise_column<S: Simd, const N: usize>(
    simd: S,
    out: &mut [f64],
    start: usize,
    column: &[f64],
    members: &[Member],
    slopes: &[f64],
) {
    let (lanes, mut values) = (V::<S>::LANES, [V::splat(simd, 0.0); N]);
    let column = &column[start..][..N * lanes];
    for (k, value) in values.iter_mut().enumerate() {
        *value = V::load(simd, column, k * lanes);
    }
    for (member, &slope) in members.iter().zip(slopes) {
        let (column, slope) = (&member.column[start..][..N * lanes], V::splat(simd, slope));
        for (k, value) in values.iter_mut().enumerate() {
            *value = value.sub_product(slope, V::load(simd, column, k * lanes));
        }
    }
    for (k, value) in values.into_iter().enumerate() {
        value.store(out, k * lanes);
    }
}
