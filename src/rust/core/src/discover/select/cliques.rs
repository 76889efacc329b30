//! Clique cuts. A packing contains at most one of a set of pairwise overlapping groups, even if no variant is
//! common to all. Adding an auxiliary variant to those groups imposes this constraint on the LP and leaves
//! the feasible packings unchanged.

use super::work_budget::WorkBudget;
use crate::base::index_sets::{IndexSets, sum_over};
use std::collections::HashSet;

const MIN_VIOLATION: f64 = 0.02;
const MAX_CLIQUE_SIZE: usize = 300;

struct CliqueFinder<'a> {
    groups: &'a IndexSets,
    is_marked: Vec<bool>,
}

impl CliqueFinder<'_> {
    fn retain_overlapping(&mut self, candidates: &mut Vec<u32>, group: u32, work: &mut WorkBudget) {
        let members = self.groups.get(group as usize);
        work.charge(candidates.len() * (5 + members.len()));
        members.iter().for_each(|&variant| self.is_marked[variant as usize] = true);
        let overlaps =
            |other: u32| self.groups.get(other as usize).iter().any(|&index| self.is_marked[index as usize]);
        candidates.retain(|&other| other != group && overlaps(other));
        members.iter().for_each(|&variant| self.is_marked[variant as usize] = false);
    }

    /// Extends `clique` greedily with the first of `candidates` that overlaps all of its members.
    fn extend_clique(
        &mut self,
        mut clique: Vec<u32>,
        mut candidates: Vec<u32>,
        work: &mut WorkBudget,
    ) -> Vec<u32> {
        clique.iter().for_each(|&group| self.retain_overlapping(&mut candidates, group, work));
        while let Some(&group) = candidates.first().filter(|_| clique.len() < MAX_CLIQUE_SIZE) {
            clique.push(group);
            self.retain_overlapping(&mut candidates, group, work);
        }
        clique.sort_unstable();
        clique
    }
}

/// Returns `groups` with an auxiliary variant for each clique found whose `primal_values` sum to more than 1
/// + `MIN_VIOLATION`; `None` if there is no such clique or `work` is exhausted.
pub fn add_clique_cuts(
    groups: &IndexSets,
    primal_values: &[f64],
    reduced_costs: &[f64],
    work: &mut WorkBudget,
) -> Option<IndexSets> {
    let is_fractional = |group: u32| (1e-6..1.0 - 1e-6).contains(&primal_values[group as usize]);
    let seeds: Vec<u32> = (0..groups.len() as u32).filter(|&group| is_fractional(group)).collect();
    if seeds.len() < 3 {
        return None;
    }
    work.charge(10 * groups.get_entry_count());
    let mut groups_by_variant = groups.transpose();
    let mut finder = CliqueFinder { groups, is_marked: vec![false; groups.get_universe_size()] };
    let mut cliques_added = HashSet::new();
    for seed in seeds {
        let overlapping =
            groups.get(seed as usize).iter().flat_map(|&variant| groups_by_variant.get(variant as usize));
        let mut neighbours: Vec<u32> = overlapping.copied().filter(|&other| other != seed).collect();
        work.charge(50 * neighbours.len());
        neighbours.sort_unstable();
        neighbours.dedup();
        neighbours.sort_by(|&a, &b| {
            let (a, b) = (a as usize, b as usize);
            primal_values[b].total_cmp(&primal_values[a]).then(reduced_costs[a].total_cmp(&reduced_costs[b]))
        });
        let support = &neighbours[..neighbours.partition_point(|&other| primal_values[other as usize] > 0.0)];
        let cliques =
            support.iter().map(|&second| finder.extend_clique(vec![seed, second], support.to_vec(), work));
        let max_weight_clique =
            cliques.max_by(|a, b| sum_over(a, primal_values).total_cmp(&sum_over(b, primal_values)));
        let violated =
            max_weight_clique.filter(|clique| sum_over(clique, primal_values) > 1.0 + MIN_VIOLATION);
        if let Some(clique) = violated.filter(|clique| cliques_added.insert(clique.clone())) {
            groups_by_variant.push(finder.extend_clique(clique, neighbours, work));
        }
        if work.is_exhausted() {
            return None;
        }
    }
    (!cliques_added.is_empty()).then(|| groups_by_variant.transpose())
}
