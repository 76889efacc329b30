//! Pareto frontiers: partial solutions that are not dominated in cost and value.

pub const NO_INDEX: u32 = u32::MAX;

/// The choices on `path`, followed by `choice` unless that is `NO_INDEX`.
#[derive(Debug, Clone, Copy)]
pub struct PartialSolution {
    pub cost: f64,
    pub value: f64,
    /// A lower bound on the loss of any completion, relative to the relaxation.
    pub loss: f64,
    pub path: u32,
    pub choice: u32,
}

impl PartialSolution {
    pub const EMPTY: Self = Self { cost: 0.0, value: 0.0, loss: 0.0, path: NO_INDEX, choice: NO_INDEX };
}

/// Sequences of choices with shared prefixes, stored as (parent index, choice).
#[derive(Default)]
pub struct PathArena(Vec<(u32, u32)>);

impl PathArena {
    pub fn is_full(&self) -> bool {
        self.0.len() > 8_000_000
    }

    /// Appends `point.choice` to `point.path` and clears it.
    pub fn commit_choice(&mut self, point: &mut PartialSolution) {
        if point.choice != NO_INDEX {
            self.0.push((point.path, point.choice));
            (point.path, point.choice) = (self.0.len() as u32 - 1, NO_INDEX);
        }
    }

    pub fn iter_choices(&self, point: &PartialSolution) -> impl Iterator<Item = u32> {
        let get_parent = |&(path, _): &(u32, u32)| self.0.get(path as usize).copied();
        let steps = std::iter::successors(Some((point.path, point.choice)), get_parent);
        steps.map(|(_, choice)| choice).filter(|&choice| choice != NO_INDEX)
    }
}

/// Retains the Pareto frontier, by ascending cost and value. Values within 1e-14 (1 + |value|) and costs
/// within a relative 1e-15 compare as equal.
pub fn retain_pareto_optimal(points: &mut Vec<PartialSolution>) {
    points.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    points.dedup_by(|point, kept| {
        let is_better = point.value > kept.value + 1e-14 * (1.0 + kept.value.abs());
        let is_costlier = point.cost > kept.cost + 1e-15 * kept.cost.abs();
        if is_better && !is_costlier {
            *kept = *point;
        }
        !(is_better && is_costlier)
    });
}

/// Retains the `width` points of lowest loss, in their order, and returns the minimum loss of those removed.
pub fn retain_lowest_loss(points: &mut Vec<PartialSolution>, width: usize) -> f64 {
    if points.len() <= width {
        return f64::INFINITY;
    }
    let mut losses: Vec<f64> = points.iter().map(|point| point.loss).collect();
    let cutoff = *losses.select_nth_unstable_by(width, f64::total_cmp).1;
    let mut remaining_ties = width - points.iter().filter(|point| point.loss < cutoff).count();
    points.retain(|point| {
        let is_kept_tie = point.loss == cutoff && remaining_ties > 0;
        remaining_ties -= usize::from(is_kept_tie);
        point.loss < cutoff || is_kept_tie
    });
    cutoff
}
