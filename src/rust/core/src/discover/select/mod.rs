//! Budgeted set packing: disjoint groups of maximum total value whose total cost is within a budget.
//!
//! `relax` gives an upper bound on the optimum and defines each packing's loss relative to that bound. Only
//! low-loss packings can be optimal, so `component_frontiers` enumerates those of each component and
//! `knapsack` combines them. The loss margin increases until it covers the gap between the bound and the
//! incumbent.

mod cliques;
mod component_frontiers;
mod diagram;
pub mod family_wise;
mod frontier;
mod knapsack;
mod local_search;
mod reduce;
mod relax;
mod simplex;
#[cfg(test)]
mod tests;
mod work_budget;

use crate::base::error::Result;
use crate::base::index_sets::{IndexSets, sum_over};
use crate::base::job::Job;
use component_frontiers::ParetoFrontiers;
use relax::Relaxation;
use work_budget::WorkBudget;

/// Operation budgets of the stages at `effort` = 1.
const RELAXATION_OPERATIONS: f64 = 3e9;
const INITIAL_SEARCH_OPERATIONS: f64 = 1e8;
const CUT_OPERATIONS: f64 = 2e9;
const SEARCH_OPERATIONS: f64 = 5e9;
const LOCAL_SEARCH_OPERATIONS: f64 = 3e9;
/// The budgets are multiplied by 1 + (sum of group sizes) / this value.
const ENTRIES_PER_EFFORT: f64 = 1e7;

const INITIAL_WIDTH: usize = 64;
const MAX_WIDTH: usize = 1 << 18;
const MAX_ROUNDS: usize = 40;
/// A relative gap below this counts as proof of optimality.
const RELATIVE_GAP_TOLERANCE: f64 = 1e-11;

#[derive(Clone, Copy)]
pub struct PackingProblem<'a> {
    /// Each group must be non-empty.
    pub groups: &'a IndexSets,
    /// Finite and non-negative.
    pub values: &'a [f64],
    /// Costs and `budget` may be negative.
    pub costs: &'a [f64],
    pub budget: f64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct GroupSelection {
    /// Group indices, ascending. Also empty if `budget` is negative and no feasible packing was found.
    pub chosen: Vec<u32>,
    pub value: f64,
    /// An upper bound on the optimum; equal to `value` if the selection is proven optimal.
    pub bound: f64,
}

/// Returns the optimum, or the best packing found within `effort` times the default operation budgets.
pub fn select_groups(problem: &PackingProblem, effort: f64, job: &Job) -> Result<GroupSelection> {
    let max_cost = problem.budget - problem.costs.iter().map(|cost| cost.min(0.0)).sum::<f64>();
    let is_eligible = |&group: &u32| {
        let (value, cost) = (problem.values[group as usize], problem.costs[group as usize]);
        cost <= max_cost && (value > 0.0 || cost < 0.0)
    };
    let eligible: Vec<u32> = (0..problem.groups.len() as u32).filter(is_eligible).collect();
    let scale = eligible
        .iter()
        .fold(f64::MIN_POSITIVE, |maximum, &group| maximum.max(problem.values[group as usize]));
    let effort = effort * (1.0 + problem.groups.get_entry_count() as f64 / ENTRIES_PER_EFFORT);
    let work = |operations: f64| WorkBudget::new(effort * operations, job);
    let mut relaxation = Relaxation::new(problem, &eligible, scale, &mut work(RELAXATION_OPERATIONS));
    let mut best = GroupSelection { bound: f64::INFINITY, ..GroupSelection::default() };
    // The initial search proves optimality for nearly all problems.
    search_packings(
        &relaxation,
        &mut best,
        max_cost,
        &mut work(INITIAL_SEARCH_OPERATIONS + 1000.0 * eligible.len() as f64),
    );
    if best.bound > best.value {
        relaxation.add_cuts(&mut work(CUT_OPERATIONS));
        job.add_progress((1.0 - job.get_progress()) / 3.0);
        search_packings(&relaxation, &mut best, max_cost, &mut work(SEARCH_OPERATIONS));
    }
    let is_proven = best.bound == best.value;
    if !is_proven {
        let candidates = relaxation.find_groups_within_loss(relaxation.compute_bound() - best.value);
        local_search::improve_packing(
            problem,
            &candidates,
            scale,
            &mut best.chosen,
            &mut work(LOCAL_SEARCH_OPERATIONS),
            job,
        );
    }
    job.check()?;
    assert!(best.chosen.is_empty() || problem.is_feasible(&best.chosen), "the selection is not feasible");
    let bound = if is_proven { 0.0 } else { best.bound * scale };
    Ok(GroupSelection::new(best.chosen, problem.values, bound))
}

/// Improves `best` and its bound. Values are in the scaled units of `relaxation`.
fn search_packings(relaxation: &Relaxation, best: &mut GroupSelection, max_cost: f64, work: &mut WorkBudget) {
    let (components, budget, bound) = (&relaxation.components, relaxation.budget, relaxation.compute_bound());
    let tolerance = RELATIVE_GAP_TOLERANCE * bound.abs();
    let mut component_frontiers: Vec<ParetoFrontiers> =
        components.iter().map(ParetoFrontiers::from_rounded_solution).collect();
    let (mut margin, mut width) = (0.0, INITIAL_WIDTH);
    for _ in 0..MAX_ROUNDS {
        let frontiers =
            || component_frontiers.iter().flat_map(|entry| entry.frontiers.iter().map(Vec::as_slice));
        let solution = knapsack::solve_knapsack(
            &frontiers().collect::<Vec<_>>(),
            budget,
            best.value,
            tolerance,
            4 * width,
            work,
        );
        if let Some(point_indices) = solution.point_indices {
            let value: f64 = frontiers()
                .zip(&point_indices)
                .map(|(frontier, &point_index)| frontier[point_index].value)
                .sum();
            if value > best.value {
                (best.chosen, best.value) =
                    (collect_selected_groups(relaxation, &component_frontiers, &point_indices), value);
            }
        }
        let upper_bound = bound - component_frontiers.iter().map(|entry| entry.min_loss_bound).sum::<f64>();
        let min_margin =
            component_frontiers.iter().fold(f64::INFINITY, |minimum, entry| minimum.min(entry.margin));
        best.bound = best.bound.min(upper_bound).min(solution.bound.max(upper_bound - min_margin));
        if best.bound <= best.value + 2.0 * tolerance {
            best.bound = best.value;
            break;
        }
        let gap = upper_bound - best.value;
        if work.is_exhausted() || (width == MAX_WIDTH && margin >= gap) {
            break;
        }
        margin = gap.min((3.0 * margin).max(gap / 200.0));
        width = MAX_WIDTH.min(3 * width);
        for (entry, component) in component_frontiers.iter_mut().zip(components) {
            if entry.margin < margin && !work.is_exhausted() {
                work.charge(2000 + component.ids.len());
                entry.extend_margin(component, margin, max_cost, width, work);
            }
        }
    }
}

fn collect_selected_groups(
    relaxation: &Relaxation,
    component_frontiers: &[ParetoFrontiers],
    point_indices: &[usize],
) -> Vec<u32> {
    let mut point_indices = point_indices.iter();
    let mut chosen = Vec::new();
    for (entry, component) in component_frontiers.iter().zip(&relaxation.components) {
        for (frontier, &point_index) in entry.frontiers.iter().zip(&mut point_indices) {
            chosen.extend(
                entry.paths.iter_choices(&frontier[point_index]).map(|group| component.ids[group as usize]),
            );
        }
    }
    chosen
}

impl PackingProblem<'_> {
    /// True if the `chosen` groups are disjoint and their cost is at most budget + 1e-12 sum(|cost|).
    fn is_feasible(&self, chosen: &[u32]) -> bool {
        let magnitude: f64 = chosen.iter().map(|&group| self.costs[group as usize].abs()).sum();
        are_disjoint(self.groups, chosen) && sum_over(chosen, self.costs) <= self.budget + 1e-12 * magnitude
    }
}

fn are_disjoint(groups: &IndexSets, chosen: &[u32]) -> bool {
    let mut is_covered = vec![false; groups.get_universe_size()];
    let mut members = chosen.iter().flat_map(|&group| groups.get(group as usize));
    members.all(|&variant| !std::mem::replace(&mut is_covered[variant as usize], true))
}

impl GroupSelection {
    fn new(mut chosen: Vec<u32>, values: &[f64], bound: f64) -> Self {
        chosen.sort_unstable();
        let value = sum_over(&chosen, values) + 0.0;
        Self {
            chosen,
            value,
            bound: if bound > value * (1.0 + RELATIVE_GAP_TOLERANCE) { bound } else { value },
        }
    }
}
