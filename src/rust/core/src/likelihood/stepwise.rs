//! Stepwise selection: greedy addition, removal and exchange of variants.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::likelihood::candidates::CandidateDistribution;
use crate::likelihood::state::{LocusLikelihood, ModelState};
use crate::prior::kernel::Kernel;

/// The maximum model size, which exceeds the signal count of any known locus.
pub const MAX_SIGNALS: usize = 60;

/// A model that no single addition, removal or exchange improves.
#[derive(Debug, Clone)]
pub struct Mode {
    /// In ascending order.
    pub variants: Vec<usize>,
    pub effects: Vec<f64>,
    pub log_posterior: f64,
}

/// Maximises the log Bayes factor under `N(0, prior_variance)`, plus the log prior weights, minus `penalty`
/// per variant.
pub struct StepwiseSelector<'a, L> {
    likelihood: L,
    /// The maximum squared z-score, and at least 25.
    pub prior_variance: f64,
    /// The log of the variant count, and at least `log 20`.
    pub penalty: f64,
    candidates: CandidateDistribution,
    job: &'a Job,
}

impl<'a, L: LocusLikelihood> StepwiseSelector<'a, L> {
    pub fn new(likelihood: L, job: &'a Job) -> Self {
        let variant_count = likelihood.get_variant_count();
        let marginals = (0..variant_count).map(|j| likelihood.get_marginal(j));
        Self {
            likelihood,
            prior_variance: marginals.map(|(u, h)| u * u / h.max(1e-300)).fold(25.0, f64::max),
            penalty: (variant_count.max(20) as f64).ln(),
            candidates: CandidateDistribution::new(variant_count),
            job,
        }
    }

    pub fn add_variant(&self, state: &mut L::State, variant: usize) {
        state.add(variant, state.choose_parameter(variant, self.prior_variance));
    }

    /// The state whose members are `variants`.
    pub fn create_state(&self, variants: &[usize]) -> L::State {
        let mut state = self.likelihood.create_state();
        variants.iter().for_each(|&variant| self.add_variant(&mut state, variant));
        state
    }

    fn compute_log_posterior(&self, state: &L::State) -> f64 {
        state.get_log_evidence() - self.penalty * state.get_size() as f64
    }

    /// Adds the variant that most increases the objective, if any does.
    fn add_best_variant(&mut self, state: &mut L::State) {
        state.weigh_candidates(Kernel::Normal { variance: self.prior_variance }, &mut self.candidates);
        if let Some((variant, log_weight)) = self.candidates.find_max_weight()
            && log_weight > self.penalty
        {
            self.add_variant(state, variant);
        }
    }

    /// Updates `state` until one pass of additions and exchanges increases the objective by less than 1e-4.
    pub fn find_local_mode(&mut self, state: &mut L::State) -> Result<Mode> {
        for _ in 0..4 * MAX_SIGNALS {
            self.job.check()?;
            let previous_log_posterior = self.compute_log_posterior(state);
            if state.get_size() < MAX_SIGNALS {
                self.add_best_variant(state);
            }
            for variant in state.iterate_members().collect::<Vec<_>>() {
                state.remove(variant);
                self.add_best_variant(state);
            }
            if self.compute_log_posterior(state) < previous_log_posterior + 1e-4 {
                break;
            }
        }
        let mut members: Vec<_> =
            state.iterate_members().map(|member| (member, state.get_effect(member))).collect();
        members.sort_by_key(|member| member.0);
        let (variants, effects) = members.into_iter().unzip();
        Ok(Mode { variants, effects, log_posterior: self.compute_log_posterior(state) })
    }
}
