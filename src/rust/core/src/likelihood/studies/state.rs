//! Every variant's likelihood in several studies, with the effects of the model's members integrated out.
//!
//! The members' effects, stacked by member and study, have the posterior precision `K = prior⁻¹ + H`. Its
//! Cholesky factor is recomputed from the first row that changes, so no rounding error accumulates.

use super::MultiStudyLikelihood;
use super::patterns::{EffectsLikelihood, MAX_STUDIES};
use crate::base::simd::{Buffer, Simd, V};
use crate::likelihood::candidates::CandidateDistribution;
use crate::likelihood::state::{ModelState, select_index};
use crate::prior::gauss_rule::VarianceGrid;
use crate::prior::kernel::{Kernel, Node};

#[derive(Debug, Clone, Copy)]
pub struct EffectsParameter {
    pub variance: f64,
    /// An index into the likelihood's patterns.
    pub pattern: usize,
}

/// A variant's column of `H` in each study.
struct Columns {
    variant: usize,
    by_study: Vec<Buffer>,
}

/// One member's effect in one study.
struct Effect {
    member: usize,
    study: usize,
    /// Its row of `L⁻¹`, where `K = L L'`, and its entry of `L⁻¹ u`.
    inverse_row: Vec<f64>,
    whitened_score: f64,
}

/// One study's vectors, for the active variants.
#[derive(Default)]
struct ActiveStudy {
    indices: Vec<usize>,
    scales: Buffer,
    score: Buffer,
    precision: Buffer,
    log_factor: Buffer,
}

pub struct MultiStudyState<'a> {
    pub(super) likelihood: &'a MultiStudyLikelihood<'a>,
    active_indices: Vec<usize>,
    studies: Vec<ActiveStudy>,
    /// The log prior weights; negative infinity for a member.
    pub(super) log_weight: Buffer,
    prior_log_weight: Buffer,
    members: Vec<(Columns, EffectsParameter)>,
    effects: Vec<Effect>,
    /// The columns of former members, the most recent last.
    spare_columns: Vec<Columns>,
    /// The log evidence of the first 0, 1, ... members.
    log_evidences: Vec<f64>,
}

impl<'a> MultiStudyState<'a> {
    pub fn new(likelihood: &'a MultiStudyLikelihood<'a>, variants: &[usize]) -> Self {
        let mut state = Self {
            likelihood,
            active_indices: Vec::new(),
            studies: likelihood.studies.iter().map(|_| ActiveStudy::default()).collect(),
            log_weight: Buffer::default(),
            prior_log_weight: Buffer::default(),
            members: Vec::new(),
            effects: Vec::new(),
            spare_columns: Vec::new(),
            log_evidences: vec![0.0],
        };
        state.activate(variants, |_| 0.0);
        state
    }

    /// As [`ModelState::reset_active_set`], with a function for the offsets.
    pub fn activate(&mut self, variants: &[usize], get_log_weight_offset: impl Fn(usize) -> f64) {
        variants.clone_into(&mut self.active_indices);
        for (active, study) in self.studies.iter_mut().zip(&self.likelihood.studies) {
            active.indices.clear();
            active.indices.extend(variants.iter().map(|&j| study.indices[j]));
            for (buffer, values) in [
                (&mut active.scales, &study.scales),
                (&mut active.score, &study.score),
                (&mut active.precision, &study.precision),
                (&mut active.log_factor, &study.log_factor),
            ] {
                buffer.refill(variants.iter().map(|&j| values[j]), 0.0);
            }
        }
        let log_weights = variants.iter().map(|&j| self.likelihood.log_weight[j] + get_log_weight_offset(j));
        self.prior_log_weight.refill(log_weights, f64::NEG_INFINITY);
        self.log_weight.clone_from(&self.prior_log_weight);
        self.spare_columns.extend(self.members.drain(..).map(|member| member.0));
        self.spare_columns.iter_mut().for_each(|columns| columns.variant = usize::MAX);
        self.effects.clear();
        self.log_evidences.truncate(1);
    }

    fn load_columns(&mut self, variant: usize) -> Columns {
        if let Some(index) = self.spare_columns.iter().position(|columns| columns.variant == variant) {
            return self.spare_columns.remove(index);
        }
        let mut by_study = match self.spare_columns.len() {
            0..3 => vec![Buffer::default(); self.studies.len()],
            _ => self.spare_columns.remove(0).by_study,
        };
        let is_infrequent = self.get_log_weight_offset(variant) > 1.0;
        for ((column, active), study) in by_study.iter_mut().zip(&self.studies).zip(&self.likelihood.studies)
        {
            column.resize(self.active_indices.len());
            let own_scale = active.scales[variant];
            if own_scale != 0.0 {
                study.cache.read_rows(active.indices[variant], is_infrequent, &active.indices, column);
            }
            column.iter_mut().zip(active.scales.iter()).for_each(|(h, scale)| *h *= scale * own_scale);
        }
        Columns { variant, by_study }
    }

    /// Appends the effects of the next member to the factorisation.
    fn factorise_member(&mut self, member: usize) {
        let (columns, EffectsParameter { variance, pattern }) = &self.members[member];
        let (variant, pattern) = (columns.variant, &self.likelihood.patterns[*pattern]);
        let mut log_evidence = self.log_evidences[member] + self.prior_log_weight[variant]
            - 0.5 * pattern.compute_log_determinant(*variance);
        for &study in &pattern.studies {
            let get_entry = |other: &Effect| match other {
                _ if other.member == member => pattern.get_inverse(false) / variance,
                _ if other.study == study => columns.by_study[study][self.members[other.member].0.variant],
                _ => 0.0,
            };
            let entries: Vec<f64> = self.effects.iter().map(get_entry).collect();
            let mut pivot = self.studies[study].precision[variant] + pattern.get_inverse(true) / variance;
            let (mut score, mut inverse_row) =
                (self.studies[study].score[variant], vec![0.0; entries.len() + 1]);
            for other in &self.effects {
                let loading: f64 = other.inverse_row.iter().zip(&entries).map(|(a, b)| a * b).sum();
                pivot -= loading * loading;
                score -= loading * other.whitened_score;
                inverse_row.iter_mut().zip(&other.inverse_row).for_each(|(sum, x)| *sum -= loading * x);
            }
            // The pivot is at least the reciprocal of the effect's prior variance, unless the LD is indefinite.
            let scale = pivot.max(1.0 / variance).sqrt().recip();
            inverse_row[entries.len()] = 1.0;
            inverse_row.iter_mut().for_each(|x| *x *= scale);
            log_evidence +=
                0.5 * (score * scale).powi(2) + scale.ln() + self.studies[study].log_factor[variant];
            self.effects.push(Effect { member, study, inverse_row, whitened_score: score * scale });
        }
        self.log_evidences.push(log_evidence);
    }

    /// Writes the likelihood of the variants at `offset` given the members.
    #[inline(always)]
    pub(super) fn condition<S: Simd>(&self, simd: S, offset: usize, out: &mut EffectsLikelihood<S>) {
        let (count, zero) = (self.studies.len().min(MAX_STUDIES), V::splat(simd, 0.0));
        for (s, study) in self.studies[..count].iter().enumerate() {
            out.precision[s][..s].fill(zero);
            out.precision[s][s] = V::load(simd, &study.precision, offset);
            out.score[s] = V::load(simd, &study.score, offset);
        }
        let mut loadings = [zero; MAX_STUDIES];
        for effect in &self.effects {
            loadings[..count].fill(zero);
            for (other, &weight) in self.effects.iter().zip(&effect.inverse_row) {
                let column = V::load(simd, &self.members[other.member].0.by_study[other.study], offset);
                loadings[other.study] = column.mul_add(zero.splat_like(weight), loadings[other.study]);
            }
            for s in 0..count {
                out.score[s] = out.score[s].sub_product(loadings[s], zero.splat_like(effect.whitened_score));
                for t in 0..=s {
                    out.precision[s][t] = out.precision[s][t].sub_product(loadings[s], loadings[t]);
                }
            }
        }
    }

    pub(super) fn get_log_factors(&self, study: usize) -> &[f64] {
        &self.studies[study].log_factor
    }

    fn find_member(&self, variant: usize) -> usize {
        self.iterate_members().position(|member| member == variant).expect("a member")
    }

    /// The parameter at `index` of the list that [`Self::write_parameter_weights`] writes.
    pub fn decode_parameter(nodes: &[Node], index: usize) -> EffectsParameter {
        EffectsParameter { variance: nodes[index % nodes.len()].variance, pattern: index / nodes.len() }
    }
}

impl ModelState for MultiStudyState<'_> {
    type Parameter = EffectsParameter;

    fn get_active_indices(&self) -> &[usize] {
        &self.active_indices
    }

    fn reset_active_set(&mut self, variants: &[usize], log_weight_offset: &[f64]) {
        self.activate(variants, |j| log_weight_offset[j]);
    }

    fn get_log_weight_offset(&self, variant: usize) -> f64 {
        self.prior_log_weight[variant] - self.likelihood.log_weight[self.active_indices[variant]]
    }

    fn is_candidate(&self, variant: usize) -> bool {
        self.log_weight[variant].is_finite()
    }

    fn exclude(&mut self, variant: usize) {
        self.log_weight[variant] = f64::NEG_INFINITY;
    }

    fn iterate_members(&self) -> impl ExactSizeIterator<Item = usize> {
        self.members.iter().map(|member| member.0.variant)
    }

    fn get_parameter(&self, member: usize) -> EffectsParameter {
        self.members[self.find_member(member)].1
    }

    fn get_effect(&self, member: usize) -> f64 {
        let index = self.find_member(member);
        let compute_mean = |k: usize| {
            self.effects[k..].iter().map(|effect| effect.inverse_row[k] * effect.whitened_score).sum()
        };
        let means = (0..self.effects.len()).filter(|&k| self.effects[k].member == index).map(compute_mean);
        means.max_by(|a: &f64, b| a.abs().total_cmp(&b.abs())).expect("a pattern has a study")
    }

    fn get_correlation(&self, member: usize, variant: usize) -> f64 {
        let sum_precisions = |j: usize| self.studies.iter().map(|study| study.precision[j]).sum::<f64>();
        let columns = &self.members[self.find_member(member)].0.by_study;
        columns.iter().map(|column| column[variant]).sum::<f64>()
            / (sum_precisions(member) * sum_precisions(variant)).sqrt().max(1e-300)
    }

    fn get_log_evidence(&self) -> f64 {
        self.log_evidences[self.members.len()]
    }

    fn add(&mut self, variant: usize, parameter: EffectsParameter) {
        let columns = self.load_columns(variant);
        self.members.push((columns, parameter));
        self.factorise_member(self.members.len() - 1);
        self.exclude(variant);
    }

    fn remove(&mut self, member: usize) -> EffectsParameter {
        let index = self.find_member(member);
        let (columns, parameter) = self.members.remove(index);
        self.spare_columns.push(columns);
        self.effects.retain(|effect| effect.member < index);
        self.log_evidences.truncate(index + 1);
        (index..self.members.len()).for_each(|later| self.factorise_member(later));
        self.log_weight[member] = self.prior_log_weight[member];
        parameter
    }

    fn choose_parameter(&self, variant: usize, variance: f64) -> EffectsParameter {
        self.find_modal_parameter(variant, &[Node { variance, log_weight: 0.0 }]).0
    }

    fn draw_parameter(
        &self,
        variant: Option<usize>,
        grid: &VarianceGrid,
        quantile: f64,
        scratch: &mut Buffer,
    ) -> EffectsParameter {
        self.write_parameter_weights(variant, &grid.nodes, scratch);
        Self::decode_parameter(&grid.nodes, select_index(scratch, quantile))
    }

    fn weigh_candidates(&self, kernel: Kernel, candidates: &mut CandidateDistribution) {
        candidates
            .set_log_weights(f64::INFINITY, |out| self.write_log_weights(&kernel.get_nodes(), true, out));
    }

    fn write_log_weight_exponents(&self, kernel: Kernel, out: &mut Buffer) -> f64 {
        self.write_log_weight_bounds(&kernel.get_nodes(), out)
    }

    /// About half of the calls find a strong signal, and integrate few variants.
    fn estimate_cost(&self, kernel: Kernel) -> f64 {
        0.5 * self.likelihood.estimate_cost(kernel.get_nodes().len())
    }

    fn get_scalar_likelihood(&self, _: usize) -> Option<(f64, f64)> {
        None
    }
}
