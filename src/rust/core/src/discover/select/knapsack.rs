//! The multiple-choice knapsack problem: one point from each frontier, maximising value within the budget.
//!
//! The LP relaxation gives a base solution and the budget's multiplier m. Dynamic programming then visits the
//! frontiers by ascending loss per unit of cost, and keeps a Pareto frontier of the deviations from the base
//! solution.

use super::frontier::{NO_INDEX, PartialSolution, PathArena, retain_lowest_loss, retain_pareto_optimal};
use super::work_budget::WorkBudget;

/// The maximum number of states once the work budget is exhausted.
const FALLBACK_WIDTH: usize = 8;

pub struct KnapsackSolution {
    /// An index into each frontier; `None` if the problem is infeasible.
    pub point_indices: Option<Vec<usize>>,
    /// The optimum is at most the maximum of this and `incumbent_value`.
    pub bound: f64,
}

/// The minimum loss per unit of cost of deviating from the base solution, in each direction.
#[derive(Clone, Copy)]
struct LossRates {
    cost_increase: f64,
    cost_decrease: f64,
}

/// Solves the problem with about `width` states. Solutions with a value of at most `incumbent_value` +
/// `tolerance` are pruned.
pub fn solve_knapsack(
    frontiers: &[&[PartialSolution]],
    budget: f64,
    incumbent_value: f64,
    tolerance: f64,
    width: usize,
    work: &mut WorkBudget,
) -> KnapsackSolution {
    let Some((mut point_indices, slope)) = solve_relaxation(frontiers, budget) else {
        return KnapsackSolution { point_indices: None, bound: f64::NEG_INFINITY };
    };
    let bases = || frontiers.iter().zip(&point_indices).map(|(frontier, &point_index)| frontier[point_index]);
    let slack = (budget - bases().map(|base| base.cost).sum::<f64>()).max(0.0);
    let base_value: f64 = bases().map(|base| base.value).sum();
    let upper_bound = slope * slack;
    let mut min_gain = (incumbent_value - base_value).max(0.0);

    let mut substitutions: Vec<(usize, usize)> = Vec::new();
    let mut core_frontiers: Vec<(LossRates, Vec<PartialSolution>)> = Vec::new();
    for (index, (frontier, base)) in frontiers.iter().zip(bases()).enumerate() {
        let mut deviations = Vec::new();
        for (position, point) in
            frontier.iter().enumerate().filter(|&(position, _)| position != point_indices[index])
        {
            let (cost, value) = (point.cost - base.cost, point.value - base.value);
            let loss = (slope * cost - value).max(0.0);
            if upper_bound - loss > min_gain + tolerance {
                deviations.push(PartialSolution {
                    cost,
                    value,
                    loss,
                    path: NO_INDEX,
                    choice: substitutions.len() as u32,
                });
                substitutions.push((index, position));
            }
        }
        if !deviations.is_empty() {
            deviations.sort_by(|a, b| a.loss.total_cmp(&b.loss));
            core_frontiers.push((LossRates::from_deviations(&deviations), deviations));
        }
    }
    core_frontiers.sort_by(|a, b| {
        a.0.cost_increase.min(a.0.cost_decrease).total_cmp(&b.0.cost_increase.min(b.0.cost_decrease))
    });
    let mut suffix_rates =
        vec![LossRates { cost_increase: slope, cost_decrease: f64::INFINITY }; core_frontiers.len() + 1];
    for (index, (rates, _)) in core_frontiers.iter().enumerate().rev() {
        let next_rates = suffix_rates[index + 1];
        suffix_rates[index] = LossRates {
            cost_increase: next_rates.cost_increase.min(rates.cost_increase),
            cost_decrease: next_rates.cost_decrease.min(rates.cost_decrease),
        };
    }

    let mut paths = PathArena::default();
    let (mut states, mut next) = (vec![PartialSolution::EMPTY], Vec::new());
    let (mut best, mut min_pruned_loss) = (PartialSolution::EMPTY, f64::INFINITY);
    for ((_, deviations), rates) in core_frontiers.iter().zip(&suffix_rates[1..]) {
        let width = if work.is_exhausted() || paths.is_full() { FALLBACK_WIDTH } else { width };
        min_pruned_loss = min_pruned_loss.min(retain_lowest_loss(&mut states, width));
        for deviation in std::iter::once(&PartialSolution::EMPTY).chain(deviations) {
            if deviation.loss >= upper_bound - min_gain
                || (work.is_exhausted() && states.len() > FALLBACK_WIDTH && !next.is_empty())
            {
                min_pruned_loss = min_pruned_loss.min(deviation.loss);
                break;
            }
            let previous_length = next.len();
            for state in &states {
                let (cost, value) = (state.cost + deviation.cost, state.value + deviation.value);
                let slack_loss =
                    if cost <= slack { rates.cost_increase } else { -rates.cost_decrease } * (slack - cost);
                let loss = slope * cost - value + slack_loss;
                let point = PartialSolution { cost, value, loss, path: state.path, choice: deviation.choice };
                if cost <= slack && value > best.value {
                    (best, min_gain) = (point, min_gain.max(value));
                }
                if upper_bound - loss > min_gain + tolerance {
                    next.push(point);
                }
            }
            work.charge(4 * states.len() + 20 * (next.len() - previous_length));
            if next.len() > 4 * width {
                retain_pareto_optimal(&mut next);
                min_pruned_loss = min_pruned_loss.min(retain_lowest_loss(&mut next, 2 * width));
            }
        }
        retain_pareto_optimal(&mut next);
        next.iter_mut().for_each(|point| paths.commit_choice(point));
        states = std::mem::take(&mut next);
    }
    for (frontier, position) in paths.iter_choices(&best).map(|choice| substitutions[choice as usize]) {
        point_indices[frontier] = position;
    }
    KnapsackSolution {
        point_indices: Some(point_indices),
        bound: base_value + best.value.max(upper_bound - min_pruned_loss),
    }
}

impl LossRates {
    fn from_deviations(deviations: &[PartialSolution]) -> Self {
        let minimum = |sign: f64| {
            let matching = deviations.iter().filter(|point| sign * point.cost > 0.0);
            matching.fold(f64::INFINITY, |minimum, point| minimum.min(point.loss / point.cost.abs()))
        };
        Self { cost_increase: minimum(1.0), cost_decrease: minimum(-1.0) }
    }
}

/// Solves the LP relaxation greedily over the segments of the frontiers' concave hulls, by descending slope.
/// Returns the base solution and the slope of the first segment that exceeds the budget.
fn solve_relaxation(frontiers: &[&[PartialSolution]], budget: f64) -> Option<(Vec<usize>, f64)> {
    let mut slack = budget - frontiers.iter().map(|frontier| frontier[0].cost).sum::<f64>();
    if slack < 0.0 {
        return None;
    }
    let mut steps = Vec::new();
    let mut hull = Vec::new();
    for (index, frontier) in frontiers.iter().enumerate() {
        let slope = |a: usize, b: usize| {
            (frontier[b].value - frontier[a].value) / (frontier[b].cost - frontier[a].cost)
        };
        hull.clear();
        for position in 0..frontier.len() {
            while matches!(hull[..], [.., a, b] if slope(a, b) < slope(b, position)) {
                hull.pop();
            }
            hull.push(position);
        }
        steps.extend(hull.array_windows().map(|&[start, end]| (slope(start, end), index, end)));
    }
    steps.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut point_indices = vec![0; frontiers.len()];
    for (slope, index, position) in steps {
        slack -= frontiers[index][position].cost - frontiers[index][point_indices[index]].cost;
        if slack < 0.0 {
            return Some((point_indices, slope.min(1e200)));
        }
        point_indices[index] = position;
    }
    Some((point_indices, 0.0))
}
