//! What stepwise selection and the sampler need of a likelihood, for one study or several.

use crate::base::simd::Buffer;
use crate::likelihood::candidates::CandidateDistribution;
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::VarianceGrid;
use crate::prior::kernel::{Kernel, Node};

/// A reference to the likelihood of a locus.
pub trait LocusLikelihood: Copy + Sync {
    type State: ModelState;
    /// Scales how often the sampler weighs an improbable variant. It is lower where that costs more.
    const ACTIVE_SHARE: f64 = 1.0;

    /// The state of the null model, with every variant active.
    fn create_state(self) -> Self::State;

    fn get_variant_count(self) -> usize;

    /// The score and precision of one effect of `variant` that all studies share.
    fn get_marginal(self, variant: usize) -> (f64, f64);

    fn get_max_precision(self) -> f64;

    fn compute_max_marginal_effect(self) -> f64;

    /// The form of `prior` that the states can integrate, given a quadrature rule for it.
    fn get_kernel<'k>(self, prior: &Prior, nodes: &'k [Node]) -> Kernel<'k>;
}

/// The likelihood of a further causal variant, with the effects of a model's members integrated out.
///
/// Variants are identified by their index in the active set.
pub trait ModelState: Send {
    /// What makes the prior of a member's effects normal.
    type Parameter: Copy + Send;

    /// Each active variant's index in the locus.
    fn get_active_indices(&self) -> &[usize];

    /// Removes all members and restricts the state to `variants`. Adds `log_weight_offset`, which has an entry
    /// for each variant of the locus, to their log weights.
    fn reset_active_set(&mut self, variants: &[usize], log_weight_offset: &[f64]);

    fn get_log_weight_offset(&self, variant: usize) -> f64;

    /// False for a member, and for a variant with a prior weight of 0.
    fn is_candidate(&self, variant: usize) -> bool;

    /// Gives `variant` a prior weight of 0.
    fn exclude(&mut self, variant: usize);

    fn iterate_members(&self) -> impl ExactSizeIterator<Item = usize>;

    fn get_size(&self) -> usize {
        self.iterate_members().len()
    }

    fn get_parameter(&self, member: usize) -> Self::Parameter;

    /// The posterior mean effect of `member` in the study where that is largest.
    fn get_effect(&self, member: usize) -> f64;

    fn get_correlation(&self, member: usize, variant: usize) -> f64;

    /// The members' log Bayes factor given their parameters, plus their log prior weights.
    fn get_log_evidence(&self) -> f64;

    fn add(&mut self, variant: usize, parameter: Self::Parameter);

    fn remove(&mut self, member: usize) -> Self::Parameter;

    /// The most probable parameter of `variant` with this prior variance.
    fn choose_parameter(&self, variant: usize, variance: f64) -> Self::Parameter;

    /// The parameter at `quantile` of its posterior for `variant`, or of its prior for `None`.
    fn draw_parameter(
        &self,
        variant: Option<usize>,
        grid: &VarianceGrid,
        quantile: f64,
        scratch: &mut Buffer,
    ) -> Self::Parameter;

    /// Sets each candidate's weight to its prior weight times its Bayes factor.
    fn weigh_candidates(&self, kernel: Kernel, candidates: &mut CandidateDistribution);

    /// Writes a cheap approximation to the logs of those weights, and returns their maximum.
    fn write_log_weight_exponents(&self, kernel: Kernel, out: &mut Buffer) -> f64;

    /// The time of [`Self::weigh_candidates`] per variant, in nominal nanoseconds.
    fn estimate_cost(&self, kernel: Kernel) -> f64;

    /// The score and precision of the effect of `variant`, if that is one number.
    fn get_scalar_likelihood(&self, variant: usize) -> Option<(f64, f64)>;
}

/// The index at `quantile` of the distribution proportional to `weights`.
pub fn select_index(weights: &[f64], quantile: f64) -> usize {
    let mut remaining = quantile * weights.iter().sum::<f64>();
    let index = weights.iter().position(|weight| {
        remaining -= weight;
        remaining < 0.0
    });
    index.or_else(|| weights.iter().rposition(|&weight| weight > 0.0)).unwrap_or(0)
}
