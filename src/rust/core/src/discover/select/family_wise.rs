//! Selection under a bound on the family-wise error rate: the probability that some selected group contains
//! no signal.
//!
//! The rate is exact within a locus that has samples. Across loci, and within a locus without samples, the
//! union bound is used. Branch and bound enumerates the Pareto-optimal packings of each sampled locus. These
//! replace its groups in an ordinary selection, encoded as groups that share one variant.

use super::reduce::find_undominated;
use super::work_budget::WorkBudget;
use super::{GroupSelection, PackingProblem, are_disjoint, select_groups};
use crate::base::error::Result;
use crate::base::index_sets::{IndexSets, sum_over};
use crate::base::job::Job;
use crate::discover::groups::posterior::SignalSamples;
use std::ops::Range;

const BRANCH_OPERATIONS: f64 = 4e8;
const BUDGET_BISECTION_STEPS: usize = 10;
const MAX_DEPTH: usize = 400;
const MAX_MISS_WORDS: usize = 10_000_000;

/// A locus with samples. `groups` is its range in the problem, and `first_variant` the offset of its variant
/// indices.
pub struct SampledLocus<'a> {
    pub groups: Range<usize>,
    pub first_variant: u32,
    pub samples: &'a SignalSamples,
}

#[derive(Clone)]
struct Packing {
    error: f64,
    value: f64,
    groups: Vec<u32>,
}

/// Pareto-optimal packings by ascending error and value. The first has an error of zero.
struct PackingFrontier(Vec<Packing>);

/// Returns the selection and its error rate. `problem.costs` must be the PEPs, and `problem.budget` the
/// maximum error rate.
pub fn select_groups_family_wise(
    problem: &PackingProblem,
    loci: &[SampledLocus],
    effort: f64,
    job: &Job,
) -> Result<(GroupSelection, f64)> {
    let empty = || PackingFrontier(vec![Packing { error: 0.0, value: 0.0, groups: Vec::new() }]);
    let mut frontiers: Vec<PackingFrontier> = loci.iter().map(|_| empty()).collect();
    // Initialise the frontiers from selections under relaxed bounds on the sum of PEPs.
    let (mut feasible_budget, mut infeasible_budget, mut budget) =
        (problem.budget, f64::INFINITY, problem.budget);
    for trial in 0..BUDGET_BISECTION_STEPS {
        let trial_effort = if trial == 0 { effort } else { effort / 50.0 };
        let chosen = select_groups(&PackingProblem { budget, ..*problem }, trial_effort, job)?.chosen;
        for (locus, frontier) in loci.iter().zip(&mut frontiers) {
            let packing = locus.restrict_selection(problem, &chosen);
            if packing.error <= problem.budget {
                frontier.insert(packing);
            }
        }
        *(if compute_error_rate(problem, loci, &chosen) <= problem.budget {
            &mut feasible_budget
        } else {
            &mut infeasible_budget
        }) = budget;
        budget = (feasible_budget.midpoint(infeasible_budget)).min(2.0 * feasible_budget);
    }

    let is_only_locus = loci.len() == 1 && loci[0].groups.len() == problem.groups.len();
    let operations = effort * BRANCH_OPERATIONS / (loci.len() as f64).sqrt();
    let mut unexplored_bound = Vec::new();
    for (locus, frontier) in loci.iter().zip(&mut frontiers) {
        unexplored_bound.push(enumerate_packings(
            problem,
            locus,
            frontier,
            is_only_locus,
            WorkBudget::new(operations, job),
        ));
    }
    let selection = combine_frontiers(problem, loci, &frontiers, effort, job)?;
    let mut bound = selection.bound;
    if unexplored_bound.iter().any(|&value| value > 0.0) {
        for (frontier, value) in frontiers.iter_mut().zip(unexplored_bound) {
            frontier.insert(Packing { error: 0.0, value, groups: Vec::new() });
        }
        // A second bound: the PEP of each selected group is at most the budget.
        let costs: Vec<f64> = problem.costs.iter().map(|&pep| f64::from(pep > problem.budget)).collect();
        let per_group_selection =
            select_groups(&PackingProblem { costs: &costs, budget: 0.0, ..*problem }, effort / 50.0, job)?;
        bound =
            combine_frontiers(problem, loci, &frontiers, effort, job)?.bound.min(per_group_selection.bound);
    }
    let error = compute_error_rate(problem, loci, &selection.chosen);
    let is_feasible = are_disjoint(problem.groups, &selection.chosen) && error <= problem.budget + 1e-12;
    assert!(is_feasible, "the selection is not feasible");
    Ok((GroupSelection::new(selection.chosen, problem.values, bound), error))
}

fn is_sampled(loci: &[SampledLocus], group: usize) -> bool {
    let locus = loci.get(loci.partition_point(|locus| locus.groups.end <= group));
    locus.is_some_and(|locus| locus.groups.contains(&group))
}

fn compute_error_rate(problem: &PackingProblem, loci: &[SampledLocus], chosen: &[u32]) -> f64 {
    let others = chosen.iter().map(|&group| group as usize).filter(|&group| !is_sampled(loci, group));
    let sampled = loci.iter().map(|locus| locus.restrict_selection(problem, chosen).error);
    sampled.chain(others.map(|group| problem.costs[group])).sum()
}

fn combine_frontiers(
    problem: &PackingProblem,
    loci: &[SampledLocus],
    frontiers: &[PackingFrontier],
    effort: f64,
    job: &Job,
) -> Result<GroupSelection> {
    let mut groups = IndexSets::new(problem.groups.get_universe_size());
    let mut packings = Vec::new();
    for group in (0..problem.groups.len()).filter(|&group| !is_sampled(loci, group)) {
        groups.push(problem.groups.get(group).iter().copied());
        packings.push(Packing {
            error: problem.costs[group],
            value: problem.values[group],
            groups: vec![group as u32],
        });
    }
    for (locus, frontier) in loci.iter().zip(frontiers).filter(|(locus, _)| !locus.groups.is_empty()) {
        frontier.0.iter().for_each(|_| groups.push([locus.first_variant]));
        packings.extend_from_slice(&frontier.0);
    }
    let (costs, values): (Vec<f64>, Vec<f64>) =
        packings.iter().map(|packing| (packing.error, packing.value)).unzip();
    let selection = select_groups(
        &PackingProblem { groups: &groups, values: &values, costs: &costs, ..*problem },
        effort,
        job,
    )?;
    let chosen =
        selection.chosen.iter().flat_map(|&packing| packings[packing as usize].groups.iter().copied());
    Ok(GroupSelection { chosen: chosen.collect(), ..selection })
}

impl SampledLocus<'_> {
    fn extract_local_groups(&self, problem: &PackingProblem, ids: &[u32]) -> IndexSets {
        let members =
            |&id: &u32| problem.groups.get(id as usize).iter().map(|variant| variant - self.first_variant);
        IndexSets::from_sets(self.samples.samples_by_variant.len(), ids.iter().map(members))
    }

    /// The packing formed by the groups of `chosen` that belong to this locus.
    fn restrict_selection(&self, problem: &PackingProblem, chosen: &[u32]) -> Packing {
        let groups: Vec<u32> =
            chosen.iter().copied().filter(|&id| self.groups.contains(&(id as usize))).collect();
        let error = match groups[..] {
            [] => 0.0,
            [only] => problem.costs[only as usize],
            _ => self.samples.compute_family_wise_error(self.extract_local_groups(problem, &groups).iter()),
        };
        Packing { error, value: sum_over(&groups, problem.values), groups }
    }
}

impl PackingFrontier {
    fn get_max_value(&self, error: f64) -> f64 {
        self.0[self.0.partition_point(|packing| packing.error <= error) - 1].value
    }

    fn insert(&mut self, packing: Packing) {
        if packing.value > self.get_max_value(packing.error) {
            self.0.retain(|other| other.error < packing.error || other.value > packing.value);
            let index = self.0.partition_point(|other| other.error < packing.error);
            self.0.insert(index, packing);
        }
    }
}

/// A group that can extend the current packing, and the resulting increase in error.
#[derive(Clone, Copy)]
struct OpenGroup {
    group: usize,
    added_error: f64,
}

struct BranchAndBound<'a> {
    ids: Vec<u32>,
    groups: IndexSets,
    values: Vec<f64>,
    /// For each group, its variant that occurs in the most groups.
    anchors: Vec<u32>,
    /// For each group, a bit mask of the samples in which it contains no signal.
    miss_masks: Vec<Vec<u64>>,
    samples: &'a SignalSamples,
    max_error: f64,
    /// True if the problem has no other locus, so that only the maximum-value packing is needed.
    is_only_locus: bool,
    frontier: &'a mut PackingFrontier,
    chosen: Vec<u32>,
    prices: Vec<f64>,
    work: WorkBudget<'a>,
}

/// Inserts the Pareto-optimal packings of `locus` into `frontier`. Returns an upper bound on the value of the
/// unexplored packings.
fn enumerate_packings<'a>(
    problem: &PackingProblem,
    locus: &SampledLocus<'a>,
    frontier: &'a mut PackingFrontier,
    is_only_locus: bool,
    mut work: WorkBudget<'a>,
) -> f64 {
    let (values, peps) = (problem.values, problem.costs);
    let eligible = locus.groups.clone().filter(|&id| peps[id] <= problem.budget && values[id] > 0.0);
    let ids: Vec<u32> = eligible.map(|id| id as u32).collect();
    // A subset with an equal PEP has the same miss mask.
    let is_no_worse = |a: usize, b: usize| {
        values[ids[a] as usize] >= values[ids[b] as usize] && peps[ids[a] as usize] <= peps[ids[b] as usize]
    };
    let kept = find_undominated(&locus.extract_local_groups(problem, &ids), is_no_worse, &mut work);
    let mut ids: Vec<u32> = kept.into_iter().map(|group| ids[group]).collect();
    ids.sort_by(|&a, &b| values[b as usize].total_cmp(&values[a as usize]));
    let groups = locus.extract_local_groups(problem, &ids);
    let groups_by_variant = groups.transpose();
    let anchor = |members: &[u32]| {
        members.iter().copied().max_by_key(|&variant| groups_by_variant.get(variant as usize).len())
    };
    let open: Vec<OpenGroup> = ids
        .iter()
        .enumerate()
        .map(|(group, &id)| OpenGroup { group, added_error: peps[id as usize] })
        .collect();
    let mut search = BranchAndBound {
        values: ids.iter().map(|&id| values[id as usize]).collect(),
        anchors: groups.iter().filter_map(anchor).collect(),
        miss_masks: Vec::new(),
        prices: vec![0.0; groups.get_universe_size()],
        samples: locus.samples,
        max_error: problem.budget,
        chosen: Vec::new(),
        ids,
        groups,
        is_only_locus,
        frontier,
        work,
    };
    let word_count = locus.samples.weights.len().div_ceil(64);
    if open.len() * word_count > MAX_MISS_WORDS {
        return search.compute_suffix_bounds(&open)[0];
    }
    search.miss_masks = build_miss_masks(&search.groups, locus.samples);
    search.search_subtree(&open, &vec![0; word_count], 0.0, 0.0)
}

fn build_miss_masks(groups: &IndexSets, samples: &SignalSamples) -> Vec<Vec<u64>> {
    let count = samples.weights.len();
    let all: Vec<u64> =
        (0..count).step_by(64).map(|first: usize| u64::MAX >> (first + 64).saturating_sub(count)).collect();
    let mut miss_masks = vec![all.clone(); groups.len()];
    for (variant, groups_by_variant) in
        groups.transpose().iter().enumerate().filter(|(_, groups_by_variant)| !groups_by_variant.is_empty())
    {
        let mut absence_mask = all.clone();
        samples
            .samples_by_variant
            .get(variant)
            .iter()
            .for_each(|&sample| absence_mask[sample as usize / 64] &= !(1 << (sample % 64)));
        for &group in groups_by_variant {
            miss_masks[group as usize]
                .iter_mut()
                .zip(&absence_mask)
                .for_each(|(word, absence_mask)| *word &= absence_mask);
        }
    }
    miss_masks
}

impl BranchAndBound<'_> {
    /// For each suffix of `open`, an upper bound on the value of any packing of it. The bound is the sum of
    /// dual prices, each raised at a group's anchor until the group's prices sum to at least its value.
    fn compute_suffix_bounds(&mut self, open: &[OpenGroup]) -> Vec<f64> {
        let mut bounds = vec![0.0; open.len() + 1];
        for (index, &OpenGroup { group, .. }) in open.iter().enumerate().rev() {
            self.work.charge(10 + 2 * self.groups.get(group).len());
            let deficit = (self.values[group] - sum_over(self.groups.get(group), &self.prices)).max(0.0);
            self.prices[self.anchors[group] as usize] += deficit;
            bounds[index] = bounds[index + 1] + deficit;
        }
        open.iter().for_each(|open| self.prices[self.anchors[open.group] as usize] = 0.0);
        bounds
    }

    /// Extends `self.chosen` with groups from `open`. `failure_mask` marks the samples in which some chosen
    /// group has no signal. Returns an upper bound on the value of the unexplored packings.
    fn search_subtree(&mut self, open: &[OpenGroup], failure_mask: &[u64], error: f64, value: f64) -> f64 {
        if value > self.frontier.get_max_value(error) {
            self.work.charge(10 * self.frontier.0.len());
            self.frontier.insert(Packing { error, value, groups: self.chosen.clone() });
        }
        let bounds = self.compute_suffix_bounds(open);
        let mut unexplored_bound: f64 = 0.0;
        for (index, &OpenGroup { group, added_error }) in open.iter().enumerate() {
            let incumbent_value =
                self.frontier.get_max_value(if self.is_only_locus { self.max_error } else { error });
            if value + bounds[index] <= incumbent_value * (1.0 + 1e-12) {
                break;
            }
            if self.work.is_exhausted() || self.chosen.len() == MAX_DEPTH {
                return unexplored_bound.max(value + bounds[index]);
            }
            let child_failure_mask: Vec<u64> =
                failure_mask.iter().zip(&self.miss_masks[group]).map(|(a, b)| a | b).collect();
            let remaining = self.filter_open_groups(
                &open[index + 1..],
                group,
                failure_mask,
                self.max_error - error - added_error,
            );
            self.chosen.push(self.ids[group]);
            unexplored_bound = unexplored_bound.max(self.search_subtree(
                &remaining,
                &child_failure_mask,
                error + added_error,
                value + self.values[group],
            ));
            self.chosen.pop();
        }
        unexplored_bound
    }

    /// The groups of `open` that are disjoint from `added` and then increase the error by at most
    /// `max_added_error`.
    fn filter_open_groups(
        &mut self,
        open: &[OpenGroup],
        added: usize,
        failure_mask: &[u64],
        max_added_error: f64,
    ) -> Vec<OpenGroup> {
        let new_failures =
            self.miss_masks[added].iter().zip(failure_mask).map(|(miss, failure_mask)| miss & !failure_mask);
        let new_failures: Vec<(usize, u64)> =
            new_failures.enumerate().filter(|&(_, word)| word != 0).collect();
        self.work.charge(200 + 4 * failure_mask.len());
        // `prices` is all zero outside `compute_suffix_bounds`; it is reused here to mark the variants of
        // `added`.
        self.groups.get(added).iter().for_each(|&variant| self.prices[variant as usize] = 1.0);
        let mut remaining = Vec::new();
        for &OpenGroup { group, added_error } in open {
            self.work.charge(5 + self.groups.get(group).len());
            if self.groups.get(group).iter().any(|&variant| self.prices[variant as usize] > 0.0) {
                continue;
            }
            let (mut shared_weight, mut bit_count) = (0.0, 0);
            for &(index, word) in &new_failures {
                let mut word = word & self.miss_masks[group][index];
                while word != 0 {
                    shared_weight += self.samples.weights[64 * index + word.trailing_zeros() as usize];
                    word &= word - 1;
                    bit_count += 1;
                }
            }
            self.work.charge(new_failures.len() + 6 * bit_count);
            let added_error = (added_error - shared_weight / self.samples.total_weight).max(0.0);
            if added_error <= max_added_error {
                remaining.push(OpenGroup { group, added_error });
            }
        }
        self.groups.get(added).iter().for_each(|&variant| self.prices[variant as usize] = 0.0);
        remaining
    }
}
