//! Single-variant Bayes factors.

use crate::base::error::Result;
use crate::ld::view::Ld;
use crate::likelihood::quadratic::{Likelihood, convert_prior};
use crate::prior::effect::Prior;

/// Natural log Bayes factors against the null.
pub fn compute_marginal_log_bayes_factors(z: &[f64], se: &[f64], prior: &Prior) -> Result<Vec<f64>> {
    let empty_ld = Ld::from_matrix(&[], 0);
    let likelihood = Likelihood::new(z, se, &empty_ld, &vec![1.0; z.len()]);
    let prior = convert_prior(prior, likelihood.unit, likelihood.compute_max_marginal_effect())?;
    let nodes = prior.build_fine_nodes(
        likelihood.get_max_precision(),
        likelihood.compute_max_marginal_effect() + prior.compute_tail_bound(1e-6),
    );
    let mut log_bfs =
        prior.get_kernel(&nodes).compute_log_integrals(&likelihood.score, &likelihood.precision);
    log_bfs.truncate(z.len());
    Ok(log_bfs)
}
