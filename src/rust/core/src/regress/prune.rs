//! Greedy LD pruning.

use super::likelihood::write_correlations;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::memory;
use crate::genotype::matrix::GenotypeMatrix;

/// The indices of the retained variants: the first `protected_count`, and each later one whose r^2 with every
/// retained variant is at most `max_r2`.
pub fn prune_variants(
    genotypes: &GenotypeMatrix,
    max_r2: f64,
    protected_count: usize,
    job: &Job,
) -> Result<Vec<usize>> {
    let variant_count = genotypes.get_variant_count();
    let mut r = memory::allocate_filled(0.0, variant_count * variant_count);
    write_correlations(genotypes, &mut r, job)?;
    let mut kept: Vec<usize> = Vec::new();
    for (j, column) in r.chunks(variant_count).enumerate() {
        job.check()?;
        if j < protected_count || !kept.iter().rev().any(|&i| column[i] * column[i] > max_r2) {
            kept.push(j);
        }
    }
    Ok(kept)
}
