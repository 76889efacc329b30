//! Large-neighbourhood search for a packing that is not proven optimal: removes a few adjacent groups and
//! solves the subproblem on the uncovered variants.

use super::frontier::NO_INDEX;
use super::relax::Relaxation;
use super::work_budget::WorkBudget;
use super::{GroupSelection, PackingProblem, search_packings};
use crate::base::index_sets::{IndexSets, sum_over};
use crate::base::job::Job;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const NEIGHBOURHOOD_OPERATIONS: f64 = 4e6;

/// Improves `chosen` with groups from `candidates`. Values are divided by `scale`, as in the relaxation.
pub fn improve_packing(
    problem: &PackingProblem,
    candidates: &[u32],
    scale: f64,
    chosen: &mut Vec<u32>,
    work: &mut WorkBudget,
    job: &Job,
) {
    let members = |group: u32| problem.groups.get(group as usize);
    let variant_count = problem.groups.get_universe_size();
    let candidate_sets =
        IndexSets::from_sets(variant_count, candidates.iter().map(|&group| members(group).iter().copied()));
    let candidates_by_variant = candidate_sets.transpose();
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut neighbourhood_size: f64 = 4.0;
    while !work.is_exhausted() && !candidates.is_empty() {
        work.charge(1000 + 10 * (variant_count + candidates.len()));
        let mut covering_groups = vec![NO_INDEX; variant_count];
        chosen.iter().for_each(|&group| {
            members(group).iter().for_each(|&index| covering_groups[index as usize] = group)
        });

        // A random walk over overlapping candidates removes the chosen groups that it intersects.
        let mut visited = vec![rng.random_range(0..candidates.len())];
        let mut removed = Vec::new();
        while (removed.len() as f64) < neighbourhood_size
            && (visited.len() as f64) < 20.0 * neighbourhood_size
        {
            let candidate = candidate_sets.get(visited[rng.random_range(0..visited.len())]);
            let variant = candidate[rng.random_range(0..candidate.len())] as usize;
            if covering_groups[variant] != NO_INDEX {
                removed.push(covering_groups[variant]);
                members(covering_groups[variant])
                    .iter()
                    .for_each(|&index| covering_groups[index as usize] = NO_INDEX);
            }
            let overlapping = candidates_by_variant.get(variant);
            visited.push(overlapping[rng.random_range(0..overlapping.len())] as usize);
        }

        let is_free =
            |&group: &u32| members(group).iter().all(|&index| covering_groups[index as usize] == NO_INDEX);
        let kept: Vec<u32> = chosen.iter().copied().filter(|group| !is_free(group)).collect();
        let eligible: Vec<u32> = candidates.iter().copied().filter(is_free).collect();
        let subproblem =
            PackingProblem { budget: problem.budget - sum_over(&kept, problem.costs), ..*problem };
        let max_operations = NEIGHBOURHOOD_OPERATIONS + 2000.0 * eligible.len() as f64;
        let mut subproblem_work = WorkBudget::new(max_operations, job);
        let relaxation = Relaxation::new(&subproblem, &eligible, scale, &mut subproblem_work);
        let value = sum_over(&removed, problem.values) / scale * (1.0 + 1e-12);
        let mut best = GroupSelection { chosen: removed, value, bound: f64::INFINITY };
        search_packings(&relaxation, &mut best, f64::INFINITY, &mut subproblem_work);
        work.charge((max_operations - subproblem_work.get_remaining()) as usize + 500 * eligible.len());
        neighbourhood_size = if best.bound == best.value {
            neighbourhood_size + 0.5
        } else {
            (neighbourhood_size * 0.95).max(2.0)
        };
        *chosen = [kept, best.chosen].concat();
    }
}
