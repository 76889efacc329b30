//! The packings of a component as independent Pareto frontiers: a packing takes one point from each.

use super::diagram::{DecisionDiagram, DiagramArc};
use super::frontier::{NO_INDEX, PartialSolution, PathArena, retain_lowest_loss, retain_pareto_optimal};
use super::reduce::reduce_component;
use super::relax::Component;
use super::work_budget::WorkBudget;
use std::collections::BTreeMap;

const LOSS_TOLERANCE: f64 = 1e-13;

pub struct ParetoFrontiers {
    pub frontiers: Vec<Vec<PartialSolution>>,
    pub paths: PathArena,
    /// The minimum loss of any packing that the frontiers represent.
    min_loss: f64,
    /// A lower bound on the loss of any packing of the component.
    pub min_loss_bound: f64,
    /// The frontiers weakly dominate every packing with a loss below `min_loss_bound + margin`.
    pub margin: f64,
}

impl ParetoFrontiers {
    /// One frontier for each group of the rounded LP solution, with a margin of zero.
    pub fn from_rounded_solution(component: &Component) -> Self {
        crate::base::memory::unwind_if_out_of_memory();
        let (packing, min_loss) = component.round_solution();
        let mut frontiers = Self {
            frontiers: Vec::new(),
            paths: PathArena::default(),
            min_loss,
            min_loss_bound: 0.0,
            margin: 0.0,
        };
        for choice in packing {
            let (cost, value) = (component.costs[choice as usize], component.values[choice as usize]);
            frontiers.push_frontier(vec![PartialSolution { cost, value, choice, ..PartialSolution::EMPTY }]);
        }
        frontiers
    }

    /// Rebuilds the frontiers to cover `margin`, as far as `width` nodes or points per layer allow. Packings
    /// that cost more than `max_cost` are omitted.
    pub fn extend_margin(
        &mut self,
        component: &Component,
        margin: f64,
        max_cost: f64,
        width: usize,
        work: &mut WorkBudget,
    ) {
        let limit = self.min_loss_bound + margin + LOSS_TOLERANCE;
        let reduced = reduce_component(component, limit, work);
        let Some(diagram) = DecisionDiagram::build(&reduced, limit, width, work) else { return };
        let min_loss = diagram.prefix_loss[diagram.prefix_loss.len() - 1];
        self.min_loss_bound = self.min_loss_bound.max(min_loss.min(diagram.completeness_bound));
        if min_loss > self.min_loss + LOSS_TOLERANCE && min_loss >= diagram.completeness_bound {
            self.margin = 0.0;
            return;
        }
        let mut extended = Self { frontiers: Vec::new(), paths: PathArena::default(), min_loss, ..*self };
        if let Some(complete_loss) =
            extended.propagate_frontiers(component, &diagram, min_loss + margin, max_cost, width, work)
        {
            extended.margin = (complete_loss.min(diagram.completeness_bound) - self.min_loss_bound).max(0.0);
            *self = extended;
        } else {
            self.margin = 0.0;
        }
    }

    /// Propagates Pareto frontiers along the paths with a loss of at most `limit`. A layer with a single live
    /// node splits the problem and starts a new frontier. Returns the loss below which no path was pruned.
    fn propagate_frontiers(
        &mut self,
        component: &Component,
        diagram: &DecisionDiagram,
        limit: f64,
        max_cost: f64,
        width: usize,
        work: &mut WorkBudget,
    ) -> Option<f64> {
        let suffix_loss = diagram.compute_suffix_losses();
        let start_frontier = |node: u32| {
            let loss = diagram.prefix_loss[node as usize] + suffix_loss[node as usize];
            BTreeMap::from([(node, vec![PartialSolution { loss, ..PartialSolution::EMPTY }])])
        };
        let mut complete_loss = limit;
        let limit = limit + LOSS_TOLERANCE * (1.0 + limit);
        let mut node_frontiers = start_frontier(0);
        for layer in &diagram.layers {
            work.charge(10 * layer.len());
            let is_live = |arc: &&DiagramArc| {
                diagram.prefix_loss[arc.from as usize] + arc.loss + suffix_loss[arc.to as usize] <= limit
            };
            let mut next: BTreeMap<u32, Vec<PartialSolution>> = BTreeMap::new();
            let mut point_count = 0;
            for arc in layer.iter().filter(is_live) {
                let targets = next.entry(arc.to).or_default();
                let Some(sources) = node_frontiers.get(&arc.from) else { continue };
                let (cost, value) = match arc.group {
                    NO_INDEX => (0.0, 0.0),
                    group => (component.costs[group as usize], component.values[group as usize]),
                };
                let added_loss = arc.loss + suffix_loss[arc.to as usize] - suffix_loss[arc.from as usize];
                let extend = |point: &PartialSolution| PartialSolution {
                    cost: point.cost + cost,
                    value: point.value + value,
                    loss: point.loss + added_loss,
                    path: point.path,
                    choice: arc.group,
                };
                let previous_length = targets.len();
                targets
                    .extend(sources.iter().map(extend).filter(|to| to.loss <= limit && to.cost <= max_cost));
                point_count += targets.len() - previous_length;
                work.charge(80 + 3 * sources.len() + 30 * (targets.len() - previous_length));
                if point_count > 8 * width {
                    complete_loss = complete_loss.min(prune_frontiers(&mut next, 4 * width));
                    point_count = next.values().map(Vec::len).sum();
                }
                if work.is_exhausted() || self.paths.is_full() {
                    return None;
                }
            }
            complete_loss = complete_loss.min(prune_frontiers(&mut next, 4 * width));
            next.values_mut().flatten().for_each(|point| self.paths.commit_choice(point));
            if next.len() == 1 {
                let (node, points) = next.pop_first()?;
                self.push_frontier(points);
                next = start_frontier(node);
            }
            node_frontiers = next;
        }
        Some(complete_loss)
    }

    /// Appends `points` and the empty packing, which is always feasible, as a frontier.
    fn push_frontier(&mut self, mut points: Vec<PartialSolution>) {
        if points.iter().any(|point| point.path != NO_INDEX || point.choice != NO_INDEX) {
            points.insert(0, PartialSolution::EMPTY);
            retain_pareto_optimal(&mut points);
            points.shrink_to_fit();
            self.frontiers.push(points);
        }
    }
}

/// Retains the Pareto-optimal points of each node, and about `width` points in total. Returns the minimum
/// pruned loss.
fn prune_frontiers(node_frontiers: &mut BTreeMap<u32, Vec<PartialSolution>>, width: usize) -> f64 {
    node_frontiers.values_mut().for_each(retain_pareto_optimal);
    if node_frontiers.values().map(Vec::len).sum::<usize>() <= width {
        return f64::INFINITY;
    }
    let cutoff = retain_lowest_loss(&mut node_frontiers.values().flatten().copied().collect(), width);
    for points in node_frontiers.values_mut() {
        // Each node keeps its lowest-loss point, so that ties cannot empty the layer.
        let kept_count = points.iter().filter(|point| point.loss < cutoff).count();
        retain_lowest_loss(points, kept_count.max(1));
        points.shrink_to_fit();
    }
    cutoff
}
