//! Presolve: removes the groups and variants of a component that no low-loss packing requires.

use super::relax::Component;
use super::work_budget::WorkBudget;
use crate::base::index_sets::{IndexSets, sum_over};

const MAX_PASSES: usize = 4;

/// A subset of a component's groups over merged variants. Each packing has the same loss as in the component.
pub struct ReducedComponent {
    /// Each group's index in the component.
    pub ids: Vec<u32>,
    pub groups: IndexSets,
    pub prices: Vec<f64>,
    pub reduced_costs: Vec<f64>,
    /// The sum of the prices of the variants that no remaining group contains.
    pub fixed_loss: f64,
}

/// Every packing with a loss below `limit` is weakly dominated, in value and cost, by a packing of the
/// result.
pub fn reduce_component(component: &Component, limit: f64, work: &mut WorkBudget) -> ReducedComponent {
    let all = 0..component.ids.len() as u32;
    let ids: Vec<u32> = all.filter(|&id| component.reduced_costs[id as usize] <= limit).collect();
    let members = ids.iter().map(|&id| component.groups.get(id as usize).iter().copied());
    let mut reduced = ReducedComponent {
        groups: IndexSets::from_sets(component.prices.len(), members),
        prices: component.prices.clone(),
        reduced_costs: ids.iter().map(|&id| component.reduced_costs[id as usize]).collect(),
        ids,
        fixed_loss: 0.0,
    };
    for _ in 0..MAX_PASSES {
        let previous_count = reduced.ids.len();
        work.charge(20 * reduced.groups.get_entry_count() + 10 * reduced.prices.len());
        reduced.merge_variants(work);
        let is_no_worse = |a: usize, b: usize| {
            let (a, b) = (reduced.ids[a] as usize, reduced.ids[b] as usize);
            component.values[a] >= component.values[b] && component.costs[a] <= component.costs[b]
        };
        let mut kept = find_undominated(&reduced.groups, is_no_worse, work);
        kept.retain(|&group| reduced.reduced_costs[group] <= limit - reduced.fixed_loss);
        if kept.len() == previous_count {
            break;
        }
        reduced.retain_groups(&kept);
    }
    reduced
}

/// The indices of the groups with no subset for which `is_no_worse(subset, group)` holds. One of each set of
/// identical groups is kept.
pub fn find_undominated(
    groups: &IndexSets,
    is_no_worse: impl Fn(usize, usize) -> bool,
    work: &mut WorkBudget,
) -> Vec<usize> {
    let groups_by_variant = groups.transpose();
    let mut is_dominated = vec![false; groups.len()];
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|&group| groups.get(group).len());
    for subset in order {
        if is_dominated[subset] || work.is_exhausted() {
            continue;
        }
        let others = groups.find_possible_supersets(subset, &groups_by_variant);
        work.charge(10 * others.len());
        for superset in others.iter().map(|&other| other as usize) {
            if superset != subset && !is_dominated[superset] && is_no_worse(subset, superset) {
                work.charge(40);
                is_dominated[superset] = groups.is_subset(subset, superset);
            }
        }
    }
    (0..groups.len()).filter(|&group| !is_dominated[group]).collect()
}

impl ReducedComponent {
    /// Removes each variant whose groups all share another variant. Its constraint is redundant, and its
    /// price is added to that variant's.
    fn merge_variants(&mut self, work: &mut WorkBudget) {
        let groups_by_variant = self.groups.transpose();
        let mut kept = vec![true; groups_by_variant.len()];
        let old_prices = self.prices.clone();
        for variant in 0..groups_by_variant.len() {
            let others = groups_by_variant.find_possible_supersets(variant, &self.groups);
            work.charge(others.len() * (5 + groups_by_variant.get(variant).len() / 4));
            let covers = |&other: &usize| {
                other != variant && kept[other] && groups_by_variant.is_subset(variant, other)
            };
            let recipient = match others.iter().map(|&other| other as usize).find(covers) {
                Some(other) => other,
                None if others.is_empty() => variant,
                None => continue,
            };
            let price = std::mem::take(&mut self.prices[variant]);
            *(if recipient == variant { &mut self.fixed_loss } else { &mut self.prices[recipient] }) += price;
            kept[variant] = false;
        }
        for (reduced_cost, members) in self.reduced_costs.iter_mut().zip(self.groups.iter()) {
            *reduced_cost += (sum_over(members, &self.prices) - sum_over(members, &old_prices)).max(0.0);
        }
        let remaining = || (0..groups_by_variant.len()).filter(|&variant| kept[variant]);
        self.prices = remaining().map(|variant| self.prices[variant]).collect();
        let rows = remaining().map(|variant| groups_by_variant.get(variant).iter().copied());
        self.groups = IndexSets::from_sets(self.ids.len(), rows).transpose();
    }

    fn retain_groups(&mut self, kept: &[usize]) {
        self.ids = kept.iter().map(|&group| self.ids[group]).collect();
        self.reduced_costs = kept.iter().map(|&group| self.reduced_costs[group]).collect();
        let members = kept.iter().map(|&group| self.groups.get(group).iter().copied());
        self.groups = IndexSets::from_sets(self.prices.len(), members);
    }
}
