//! One Markov chain over K slots, each of which is empty or contains a variant and the parameter of its prior.

use super::active_set::ActiveSetSchedule;
use super::trace::Trace;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::log_space::log_sum_exp;
use crate::base::simd::Buffer;
use crate::likelihood::candidates::CandidateDistribution;
use crate::likelihood::state::{ModelState, select_index};
use crate::prior::gauss_rule::VarianceGrid;
use crate::prior::kernel::Kernel;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// The number of consecutive sweeps that use one active set.
pub const SWEEPS_PER_ACTIVE_SET: usize = 4;

/// The target distribution and proposal parameters, shared by all chains.
pub struct ChainTarget<'a> {
    pub kernel: Kernel<'a>,
    /// The support of a slot's prior variance.
    pub grid: &'a VarianceGrid,
    /// For each size from 0 to the slot count, the log prior of one assignment of a model to slots.
    pub log_assignment_prior: Vec<f64>,
    /// Each variant's weight in pair-move proposals: highest for mode-specific and slowly mixing variants.
    pub proposal_weights: Vec<f64>,
    /// Each variant's squared relative Monte Carlo error, from 0 to 1, which indicates slow mixing between
    /// modes.
    pub relative_error: Vec<f64>,
    /// The number of pair moves per two sweeps.
    pub pair_move_count: usize,
    pub schedule: ActiveSetSchedule,
}

/// A variant and its parameter.
type SlotContent<State> = Option<(usize, <State as ModelState>::Parameter)>;

pub struct Chain<State> {
    state: State,
    slots: Vec<Option<usize>>,
    phases: Vec<u32>,
    /// The cumulative proposal weights of the active variants.
    cumulative_weights: Vec<f64>,
    candidates: CandidateDistribution,
    /// True if `candidates` is up to date with `state`, as it remains across consecutive empty slots.
    are_candidates_current: bool,
    node_weights: Buffer,
    rng: ChaCha8Rng,
    /// The work done so far, in nominal nanoseconds.
    pub elapsed_work: f64,
}

impl<State: ModelState> Chain<State> {
    pub fn new(state: State, grid: &VarianceGrid, mut rng: ChaCha8Rng) -> Self {
        let variant_count = state.get_active_indices().len();
        Self {
            slots: state.iterate_members().map(Some).collect(),
            state,
            phases: (0..variant_count).map(|_| rng.random()).collect(),
            cumulative_weights: Vec::new(),
            candidates: CandidateDistribution::new(variant_count),
            are_candidates_current: false,
            node_weights: grid.allocate_buffer(),
            rng,
            elapsed_work: 0.0,
        }
    }

    /// Each slot's variant, as an index in the locus, and the parameter of its prior.
    pub fn get_slot_contents(&self) -> Vec<SlotContent<State>> {
        let content =
            |index: usize| (self.state.get_active_indices()[index], self.state.get_parameter(index));
        self.slots.iter().map(|slot| slot.map(content)).collect()
    }

    /// Draws a new active set and fills the slots with `contents`. This also discards accumulated rounding
    /// error.
    pub fn restart_from(&mut self, contents: &[SlotContent<State>], target: &ChainTarget) {
        let members = contents.iter().flatten().map(|content| content.0);
        let active_indices = target.schedule.draw_active_set(&mut self.phases, members, &mut self.rng);
        self.state.reset_active_set(&active_indices, &target.schedule.log_weight_offset);
        (self.slots, self.are_candidates_current) =
            (vec![None; target.log_assignment_prior.len() - 1], false);
        for (slot, content) in contents.iter().enumerate() {
            self.fill_slot(
                slot,
                content.map(|(j, parameter)| {
                    (active_indices.binary_search(&j).expect("members are active"), parameter)
                }),
            );
        }
        let mut sum = 0.0;
        self.cumulative_weights.clear();
        self.cumulative_weights.extend(active_indices.iter().map(|&j| {
            sum += target.proposal_weights[j];
            sum
        }));
    }

    pub fn run_sweeps(
        &mut self,
        target: &ChainTarget,
        sweep_count: usize,
        trace: &mut Trace,
        job: &Job,
    ) -> Result<()> {
        for _ in 0..sweep_count / SWEEPS_PER_ACTIVE_SET {
            job.check()?;
            self.restart_from(&self.get_slot_contents(), target);
            trace.begin_active_set(self.state.get_active_indices().len());
            for sweep in 0..SWEEPS_PER_ACTIVE_SET {
                // Consecutive empty slots share one candidate distribution, so their mass is recorded once.
                let mut pending_mass = 0.0;
                for slot in 0..self.slots.len() {
                    self.update_slot(slot, target, trace, &mut pending_mass);
                }
                self.record_pending_mass(trace, &mut pending_mass);
                if self.slots.len() > 1 {
                    (0..(target.pair_move_count + sweep % 2) / 2).for_each(|_| self.update_pair(target));
                }
                trace.end_sweep(&self.state, target.log_assignment_prior[self.state.get_size()]);
            }
            trace.end_active_set(self.state.get_active_indices(), target.kernel);
        }
        Ok(())
    }

    fn get_proposal_probability(&self, variant: usize) -> f64 {
        (self.cumulative_weights[variant]
            - variant.checked_sub(1).map_or(0.0, |previous| self.cumulative_weights[previous]))
            / self.cumulative_weights[self.cumulative_weights.len() - 1]
    }

    fn record_pending_mass(&mut self, trace: &mut Trace, pending_mass: &mut f64) {
        if *pending_mass > 0.0 {
            trace.add_candidates(
                &self.state,
                &self.candidates,
                std::mem::take(pending_mass),
                self.rng.random(),
            );
        }
    }

    fn clear_slot(&mut self, slot: usize) -> SlotContent<State> {
        let variant = self.slots[slot].take()?;
        self.are_candidates_current = false;
        Some((variant, self.state.remove(variant)))
    }

    fn fill_slot(&mut self, slot: usize, content: SlotContent<State>) {
        if let Some((variant, parameter)) = content {
            self.state.add(variant, parameter);
            (self.slots[slot], self.are_candidates_current) = (Some(variant), false);
        }
    }

    /// Returns the log posterior mass summed over all contents of one empty slot, and the probability that it
    /// is filled.
    fn marginalise_slot(&mut self, target: &ChainTarget) -> (f64, f64) {
        if !self.are_candidates_current {
            self.state.weigh_candidates(target.kernel, &mut self.candidates);
            self.are_candidates_current = true;
            self.elapsed_work += self.state.get_active_indices().len() as f64
                * self.state.estimate_cost(target.kernel)
                + 700.0;
        }
        let size = self.state.get_size();
        let log_filled_mass = target.log_assignment_prior[size + 1] + self.candidates.get_log_total();
        let log_mass = log_sum_exp([target.log_assignment_prior[size], log_filled_mass]);
        (
            self.state.get_log_evidence() + log_mass,
            if log_mass.is_finite() { (log_filled_mass - log_mass).exp() } else { 0.0 },
        )
    }

    fn draw_parameter(&mut self, variant: Option<usize>, grid: &VarianceGrid) -> State::Parameter {
        self.state.draw_parameter(variant, grid, self.rng.random(), &mut self.node_weights)
    }

    fn draw_slot_content(&mut self, target: &ChainTarget, fill_probability: f64) -> SlotContent<State> {
        if self.rng.random::<f64>() >= fill_probability {
            return None;
        }
        let variant = self.candidates.select_variant(self.rng.random())?;
        Some((variant, self.draw_parameter(Some(variant), target.grid)))
    }

    /// A Gibbs update of `slot`. The trace records probabilities rather than the draw (Rao-Blackwellisation).
    ///
    /// In that estimate all empty slots count as one. It remains unbiased, and does not depend on whether an
    /// uncertain signal is currently in the model.
    fn update_slot(&mut self, slot: usize, target: &ChainTarget, trace: &mut Trace, pending_mass: &mut f64) {
        let was_filled = self.slots[slot].is_some();
        if was_filled {
            self.record_pending_mass(trace, pending_mass);
            self.clear_slot(slot);
        }
        let (_, fill_probability) = self.marginalise_slot(target);
        let empty_count = (self.slots.len() - self.state.get_size()) as f64;
        *pending_mass += fill_probability * if was_filled { empty_count } else { 1.0 }
            / (1.0 + fill_probability * (empty_count - 1.0));
        trace.add_size(self.state.get_size(), fill_probability, 1.0 / self.slots.len() as f64);
        let content = self.draw_slot_content(target, fill_probability);
        if content.is_some() {
            self.record_pending_mass(trace, pending_mass);
        }
        self.fill_slot(slot, content);
    }

    /// The selection weight of each ordered pair of slots: highest for correlated effects, which mix slowly
    /// under single-slot updates, and for variants with a high proposal weight or relative error.
    fn compute_pair_weights(&self, target: &ChainTarget) -> Vec<f64> {
        let slot_count = self.slots.len();
        let inverse_empty_count = 1.0 / (slot_count - self.state.get_size()).max(1) as f64;
        let get_member_priority = |variant: usize| {
            let priority = 10.0 * self.get_proposal_probability(variant)
                + target.relative_error[self.state.get_active_indices()[variant]];
            (variant, 0.1 + priority.min(1.0))
        };
        let contents: Vec<_> = self.slots.iter().map(|content| content.map(get_member_priority)).collect();
        let mut weights = vec![0.0; slot_count * slot_count];
        for (a, &first) in contents.iter().enumerate() {
            for (b, &second) in contents[..a].iter().enumerate() {
                let weight = match (first, second) {
                    (Some((member, priority)), Some((other, other_priority))) => {
                        let r = self.state.get_correlation(member, other);
                        (0.01 + 2.0 * r.abs().min(0.6).powi(2)) * (priority + other_priority)
                            + 2.0 * (priority * other_priority).powi(2)
                    }
                    (Some((_, priority)), None) | (None, Some((_, priority))) => {
                        0.5 * inverse_empty_count * priority
                    }
                    (None, None) => 0.1 * inverse_empty_count * inverse_empty_count,
                };
                (weights[a * slot_count + b], weights[b * slot_count + a]) = (weight, weight);
            }
        }
        weights
    }

    /// A Metropolis-Hastings update of two slots. The first is proposed from a tempered posterior or the
    /// proposal weights, and keeps its parameter; the second is marginalised and redrawn. This moves between a
    /// tag variant and the pair that it tags, and between no signal and a pair whose effects cancel.
    fn update_pair(&mut self, target: &ChainTarget) {
        const EMPTY_PROPOSAL_PROBABILITY: f64 = 0.05;
        const WEIGHTED_PROPOSAL_PROBABILITY: f64 = 0.45;
        let weights = self.compute_pair_weights(target);
        let pair = select_index(&weights, self.rng.random());
        let (a, b) = (pair / self.slots.len(), pair % self.slots.len());
        let compute_log_selection = |weights: &[f64]| (weights[pair] / weights.iter().sum::<f64>()).ln();

        let old_second = self.clear_slot(b);
        let (old_log_mass, _) = self.marginalise_slot(target);
        let old_first = self.clear_slot(a);
        let max_log_ratio = [4.0, 10.0, 30.0, f64::INFINITY][self.rng.random_range(0..4)];
        self.candidates
            .set_log_weights(max_log_ratio, |out| self.state.write_log_weight_exponents(target.kernel, out));
        self.are_candidates_current = false;
        let proposal = match self.rng.random::<f64>() {
            uniform if uniform < EMPTY_PROPOSAL_PROBABILITY => None,
            uniform if uniform < EMPTY_PROPOSAL_PROBABILITY + WEIGHTED_PROPOSAL_PROBABILITY => {
                let target_weight =
                    self.rng.random::<f64>() * self.cumulative_weights[self.cumulative_weights.len() - 1];
                Some(
                    self.cumulative_weights
                        .partition_point(|&sum| sum <= target_weight)
                        .min(self.cumulative_weights.len() - 1),
                )
            }
            _ => self.candidates.select_variant(self.rng.random()).or(old_first.map(|content| content.0)),
        };
        let compute_proposal_density = |variant: Option<usize>| {
            variant.map_or(EMPTY_PROPOSAL_PROBABILITY, |j| {
                WEIGHTED_PROPOSAL_PROBABILITY * self.get_proposal_probability(j)
                    + (1.0 - EMPTY_PROPOSAL_PROBABILITY - WEIGHTED_PROPOSAL_PROBABILITY)
                        * self.candidates.get_probability(j)
            })
        };
        let log_odds = (compute_proposal_density(old_first.map(|content| content.0))
            / compute_proposal_density(proposal))
        .ln()
            - old_log_mass;
        if proposal.is_none_or(|variant| self.state.is_candidate(variant)) {
            let parameter =
                old_first.map_or_else(|| self.draw_parameter(None, target.grid), |content| content.1);
            self.fill_slot(a, proposal.map(|variant| (variant, parameter)));
            let (new_log_mass, fill_probability) = self.marginalise_slot(target);
            let log_threshold =
                self.rng.random::<f64>().ln() - log_odds - new_log_mass + compute_log_selection(&weights);
            // A log probability is at most 0, so most proposals are rejected before the reverse selection
            // probability is computed.
            if log_threshold < 0.0 {
                let second = self.draw_slot_content(target, fill_probability);
                self.fill_slot(b, second);
                if log_threshold < compute_log_selection(&self.compute_pair_weights(target)) {
                    return;
                }
                self.clear_slot(b);
            }
            self.clear_slot(a);
        }
        self.fill_slot(a, old_first);
        self.fill_slot(b, old_second);
    }
}
