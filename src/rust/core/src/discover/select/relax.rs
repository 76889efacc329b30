//! The Lagrangian relaxation. With a multiplier m on the budget, a group's profit is value - m cost and the
//! components are independent. For dual prices y of their packing LPs, any feasible packing satisfies
//!
//!   value = m budget + sum(y) - loss - m (budget - cost),
//!
//! where loss >= 0 is the sum of its groups' reduced costs and the prices of its uncovered variants.

use super::PackingProblem;
use super::cliques::add_clique_cuts;
use super::simplex::Simplex;
use super::work_budget::WorkBudget;
use crate::base::index_sets::{IndexSets, sum_over};

const MAX_MULTIPLIER_ITERATIONS: usize = 60;
const MAX_CUT_ROUNDS: usize = 20;

/// A connected component of the groups' overlap graph.
pub struct Component {
    /// Each group's index in the whole problem.
    pub ids: Vec<u32>,
    pub groups: IndexSets,
    pub values: Vec<f64>,
    pub costs: Vec<f64>,
    pub prices: Vec<f64>,
    pub reduced_costs: Vec<f64>,
    simplex: Simplex,
}

pub struct Relaxation {
    pub components: Vec<Component>,
    pub budget: f64,
    multiplier: f64,
}

/// The totals of an LP solution. The line value + m (budget - cost) is a lower bound on the dual function at
/// every m.
#[derive(Clone, Copy, Default)]
struct SupportingLine {
    value: f64,
    cost: f64,
}

impl Relaxation {
    /// Relaxes `problem` restricted to the `eligible` groups, with values divided by `scale`.
    pub fn new(problem: &PackingProblem, eligible: &[u32], scale: f64, work: &mut WorkBudget) -> Self {
        let mut labels = vec![u32::MAX; problem.groups.get_universe_size()];
        let component = |ids: Vec<u32>| {
            let groups = problem.groups.extract(&ids, &mut labels);
            Component {
                values: ids.iter().map(|&id| problem.values[id as usize] / scale).collect(),
                costs: ids.iter().map(|&id| problem.costs[id as usize]).collect(),
                simplex: Simplex::new(groups.get_universe_size()),
                ids,
                groups,
                prices: Vec::new(),
                reduced_costs: Vec::new(),
            }
        };
        let components = problem.groups.find_components(eligible).into_iter().map(component).collect();
        let mut relaxation = Self { components, budget: problem.budget, multiplier: 0.0 };
        relaxation.multiplier = relaxation.find_multiplier(work);
        relaxation.components.iter_mut().for_each(|component| component.set_prices(relaxation.multiplier));
        relaxation
    }

    pub fn compute_bound(&self) -> f64 {
        self.multiplier * self.budget
            + self.components.iter().flat_map(|component| &component.prices).sum::<f64>()
    }

    /// Adds violated clique cuts, for at most `MAX_CUT_ROUNDS` rounds.
    pub fn add_cuts(&mut self, work: &mut WorkBudget) {
        let mut is_active = vec![true; self.components.len()];
        let mut is_tighter = false;
        for _ in 0..MAX_CUT_ROUNDS {
            for (component, is_active) in
                self.components.iter_mut().zip(&mut is_active).filter(|(_, is_active)| **is_active)
            {
                *is_active = component.add_violated_cuts(self.multiplier, work);
                is_tighter |= *is_active;
            }
        }
        if is_tighter {
            let multiplier = self.find_multiplier(work);
            if !work.is_exhausted() {
                self.multiplier = multiplier;
                self.components.iter_mut().for_each(|component| component.set_prices(multiplier));
            }
        }
    }

    /// The groups that can occur in a packing with a loss of at most `loss`.
    pub fn find_groups_within_loss(&self, loss: f64) -> Vec<u32> {
        let all =
            self.components.iter().flat_map(|component| component.ids.iter().zip(&component.reduced_costs));
        all.filter(|&(_, &reduced_cost)| reduced_cost <= loss).map(|(&id, _)| id).collect()
    }

    fn find_multiplier(&mut self, work: &mut WorkBudget) -> f64 {
        minimise_dual(self.budget, |value_weight, multiplier| {
            let (mut line, mut is_solved) = (SupportingLine::default(), true);
            for component in &mut self.components {
                is_solved &= component.simplex.maximise(
                    &component.groups,
                    &component.compute_profits(value_weight, multiplier),
                    work,
                );
                for (group, primal_value) in component.simplex.iter_solution() {
                    line.value += primal_value * component.values[group];
                    line.cost += primal_value * component.costs[group];
                }
            }
            is_solved.then_some(line)
        })
    }
}

/// Minimises the convex, piecewise linear dual function by intersecting a supporting line from each side of
/// the minimum, to a relative 1e-12. `solve(a, m)` maximises a value - m cost, or returns `None` if it stops
/// early.
fn minimise_dual(budget: f64, mut solve: impl FnMut(f64, f64) -> Option<SupportingLine>) -> f64 {
    let is_feasible = |line: SupportingLine| line.cost <= budget + 1e-12 * budget.abs();
    let feasible_line = if budget >= 0.0 { Some(SupportingLine::default()) } else { solve(0.0, 1.0) };
    let (Some(mut feasible_line), Some(mut infeasible_line)) = (feasible_line, solve(1.0, 0.0)) else {
        return 0.0;
    };
    if is_feasible(infeasible_line) {
        return 0.0;
    }
    let mut multiplier = 0.0;
    for _ in 0..MAX_MULTIPLIER_ITERATIONS {
        multiplier = if is_feasible(feasible_line) {
            ((infeasible_line.value - feasible_line.value) / (infeasible_line.cost - feasible_line.cost))
                .max(0.0)
        } else {
            // The problem is infeasible, and this multiplier certifies that with a negative bound.
            2.0 * (infeasible_line.value + 1.0) / (feasible_line.cost - budget)
        };
        let Some(line) = solve(1.0, multiplier) else { break };
        let increase = line.value - infeasible_line.value - multiplier * (line.cost - infeasible_line.cost);
        if !is_feasible(feasible_line) || increase <= 1e-12 * (1.0 + line.value) {
            break;
        }
        *(if is_feasible(line) { &mut feasible_line } else { &mut infeasible_line }) = line;
    }
    multiplier
}

impl Component {
    fn compute_profits(&self, value_weight: f64, multiplier: f64) -> Vec<f64> {
        self.values
            .iter()
            .zip(&self.costs)
            .map(|(value, cost)| value_weight * value - multiplier * cost)
            .collect()
    }

    fn set_prices(&mut self, multiplier: f64) {
        crate::base::memory::unwind_if_out_of_memory();
        let profits = self.compute_profits(1.0, multiplier);
        self.prices = self.simplex.compute_feasible_prices(&self.groups, &profits);
        let reduced = |(members, profit)| f64::max(sum_over(members, &self.prices) - profit, 0.0);
        self.reduced_costs = self.groups.iter().zip(profits).map(reduced).collect();
    }

    fn add_violated_cuts(&mut self, multiplier: f64, work: &mut WorkBudget) -> bool {
        let mut primal_values = vec![0.0; self.ids.len()];
        self.simplex.iter_solution().for_each(|(group, primal_value)| primal_values[group] = primal_value);
        let Some(groups) = add_clique_cuts(&self.groups, &primal_values, &self.reduced_costs, work) else {
            return false;
        };
        let mut simplex = Simplex::new(groups.get_universe_size());
        let is_solved = simplex.maximise(&groups, &self.compute_profits(1.0, multiplier), work);
        if is_solved {
            (self.groups, self.simplex) = (groups, simplex);
            self.set_prices(multiplier);
        }
        is_solved
    }

    /// Rounds the LP solution greedily to a packing. Returns the packing and its loss.
    pub fn round_solution(&self) -> (Vec<u32>, f64) {
        let mut solution: Vec<_> = self.simplex.iter_solution().collect();
        solution.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut is_covered = vec![false; self.groups.get_universe_size()];
        let (mut packing, mut loss) = (Vec::new(), self.prices.iter().sum::<f64>());
        for (group, _) in solution {
            let members = self.groups.get(group);
            if members.iter().all(|&variant| !is_covered[variant as usize]) {
                members.iter().for_each(|&variant| is_covered[variant as usize] = true);
                packing.push(group as u32);
                loss += self.reduced_costs[group] - sum_over(members, &self.prices);
            }
        }
        (packing, loss)
    }
}
