//! The packing LP, max profit'x subject to x >= 0 and a sum of at most 1 over each variant's groups, by the
//! primal simplex method.
//!
//! Changing the objective keeps the basis feasible, so each budget multiplier is warm-started from the
//! previous one. Bases are close to permutation matrices, so the inverse is stored explicitly in sparse form.
//! The bound does not depend on its accuracy: `compute_feasible_prices` makes any prices dual feasible.

use super::work_budget::WorkBudget;
use crate::base::index_sets::{IndexSets, sum_over};

const SLACK: u32 = u32::MAX;
const ZERO_TOLERANCE: f64 = 1e-11;
const MIN_PIVOT: f64 = 1e-7;
const MIN_GAIN: f64 = 1e-13;
/// Each right-hand side is increased by a distinct amount below this, which prevents cycling.
const PERTURBATION: f64 = 1e-6;
const MAX_INVERSE_ENTRIES: usize = 4_000_000;

type SparseVector = Vec<(u32, f64)>;

pub struct Simplex {
    /// The group at each position of the basis, or `SLACK`.
    basis: Vec<u32>,
    primal_values: Vec<f64>,
    perturbed_values: Vec<f64>,
    prices: Vec<f64>,
    /// The column of the basis inverse for each variant, by ascending position.
    inverse: Vec<SparseVector>,
    inverse_entries: usize,
    /// For each position, a superset of the variants whose column is non-zero there.
    row_patterns: Vec<Vec<u32>>,
    row_pattern_entries: usize,
    direction: SparseVector,
    merge_scratch: SparseVector,
    dense_scratch: Vec<f64>,
}

impl Simplex {
    pub fn new(variant_count: usize) -> Self {
        let golden_ratio_conjugate = (5f64.sqrt() - 1.0) / 2.0;
        let jitter = |variant: usize| ((variant + 1) as f64).powi(2) * golden_ratio_conjugate % 1.0;
        Self {
            basis: vec![SLACK; variant_count],
            primal_values: vec![1.0; variant_count],
            perturbed_values: (0..variant_count)
                .map(|variant| 1.0 + PERTURBATION * jitter(variant))
                .collect(),
            prices: vec![0.0; variant_count],
            inverse: (0..variant_count as u32).map(|variant| vec![(variant, 1.0)]).collect(),
            inverse_entries: variant_count,
            row_patterns: (0..variant_count as u32).map(|variant| vec![variant]).collect(),
            row_pattern_entries: 0,
            direction: Vec::new(),
            merge_scratch: Vec::new(),
            dense_scratch: vec![0.0; variant_count],
        }
    }

    /// The index and primal value of each group with a positive value.
    pub fn iter_solution(&self) -> impl Iterator<Item = (usize, f64)> {
        let basic = self.basis.iter().zip(&self.primal_values);
        basic
            .filter(|&(&group, &primal_value)| group != SLACK && primal_value > ZERO_TOLERANCE)
            .map(|(&g, &x)| (g as usize, x))
    }

    /// Maximises `profits`'x from the current basis. Returns true if it reached the optimum.
    pub fn maximise(&mut self, groups: &IndexSets, profits: &[f64], work: &mut WorkBudget) -> bool {
        let profit_at = |position: u32| profits.get(self.basis[position as usize] as usize).unwrap_or(&0.0);
        for (price, column) in self.prices.iter_mut().zip(&self.inverse) {
            *price = column.iter().map(|&(position, entry)| entry * profit_at(position)).sum();
        }
        let min_gain = MIN_GAIN * profits.iter().fold(1.0, |maximum: f64, &profit| maximum.max(profit));
        let mut entering: Vec<(f64, u32)> = Vec::new();
        while !work.is_exhausted() && self.is_within_memory_limit() {
            work.charge(groups.get_entry_count() + 4 * groups.len() + self.prices.len());
            let has_pivoted = self.pivot_in_slacks(min_gain, work);
            entering.clear();
            for (group, (members, &profit)) in groups.iter().zip(profits).enumerate() {
                if profit > min_gain {
                    let gain = profit - sum_over(members, &self.prices);
                    if gain > min_gain {
                        entering.push((gain, group as u32));
                    }
                }
            }
            if entering.is_empty() && !has_pivoted {
                return !work.is_exhausted();
            }
            work.charge(80 * entering.len());
            entering.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            for &(initial_gain, group) in &entering {
                let members = groups.get(group as usize);
                let gain = profits[group as usize] - sum_over(members, &self.prices);
                // Defer a group whose gain has fallen by 30% or more since pricing.
                if gain > 0.7 * initial_gain && !work.is_exhausted() && self.is_within_memory_limit() {
                    self.pivot(group, members, gain, work);
                }
            }
        }
        false
    }

    /// Dual feasible prices: y >= 0, and each group's prices sum to at least its profit. sum(y) is then an
    /// upper bound on the profit of any packing.
    pub fn compute_feasible_prices(&self, groups: &IndexSets, profits: &[f64]) -> Vec<f64> {
        let mut prices: Vec<f64> = self.prices.iter().map(|price| price.max(0.0)).collect();
        for (members, &profit) in groups.iter().zip(profits).filter(|&(_, &profit)| profit > 0.0) {
            let deficit = profit - sum_over(members, &prices);
            if deficit > 0.0 {
                let price_per_member = deficit / members.len() as f64;
                members.iter().for_each(|&variant| prices[variant as usize] += price_per_member);
            }
        }
        // After early termination, y_j = max over groups containing j of profit / size can be a tighter
        // bound.
        let mut fallback_prices = vec![0.0f64; prices.len()];
        for (members, profit) in groups.iter().zip(profits) {
            let price_per_member = profit / members.len() as f64;
            members.iter().for_each(|&variant| {
                fallback_prices[variant as usize] = fallback_prices[variant as usize].max(price_per_member)
            });
        }
        if fallback_prices.iter().sum::<f64>() < 0.999 * prices.iter().sum::<f64>() {
            fallback_prices
        } else {
            prices
        }
    }

    fn is_within_memory_limit(&self) -> bool {
        self.inverse_entries + self.row_pattern_entries / 8 < MAX_INVERSE_ENTRIES
    }

    fn pivot_in_slacks(&mut self, min_gain: f64, work: &mut WorkBudget) -> bool {
        let mut has_pivoted = false;
        for variant in 0..self.prices.len() {
            if self.prices[variant] < -min_gain && !work.is_exhausted() && self.is_within_memory_limit() {
                self.pivot(SLACK, &[variant as u32], -self.prices[variant], work);
                has_pivoted = true;
            }
        }
        has_pivoted
    }

    fn compute_direction(&mut self, members: &[u32], work: &mut WorkBudget) {
        self.direction.clear();
        for column in members.iter().map(|&variant| &self.inverse[variant as usize]) {
            work.charge(10 + 3 * column.len());
            for &(position, entry) in column {
                if self.dense_scratch[position as usize] == 0.0 {
                    self.direction.push((position, 0.0));
                }
                self.dense_scratch[position as usize] += entry;
            }
        }
        self.direction.retain_mut(|(position, entry)| {
            *entry = std::mem::take(&mut self.dense_scratch[*position as usize]);
            entry.abs() > ZERO_TOLERANCE
        });
        self.direction.sort_unstable_by_key(|&(position, _)| position);
        work.charge(100 + 20 * self.direction.len());
    }

    fn pivot(&mut self, group: u32, members: &[u32], gain: f64, work: &mut WorkBudget) {
        self.compute_direction(members, work);
        let ratio =
            |&(position, entry): &(u32, f64)| self.perturbed_values[position as usize].max(0.0) / entry;
        let blocking = self.direction.iter().copied().filter(|&(_, entry)| entry > MIN_PIVOT);
        let Some((leaving, pivot)) = blocking.min_by(|a, b| ratio(a).total_cmp(&ratio(b))) else { return };
        for primal_values in [&mut self.primal_values, &mut self.perturbed_values] {
            let step = primal_values[leaving as usize] / pivot;
            self.direction
                .iter()
                .for_each(|&(position, entry)| primal_values[position as usize] -= step * entry);
            primal_values[leaving as usize] = step;
        }
        self.basis[leaving as usize] = group;

        // With 1 subtracted here, the column update also divides the leaving entry by the pivot.
        self.direction.iter_mut().filter(|entry| entry.0 == leaving).for_each(|entry| entry.1 -= 1.0);
        let mut row_patterns = std::mem::take(&mut self.row_patterns[leaving as usize]);
        work.charge(20 * row_patterns.len());
        row_patterns.sort_unstable();
        row_patterns.dedup();
        row_patterns.retain(|&variant| {
            let column = &self.inverse[variant as usize];
            let Ok(index) = column.binary_search_by_key(&leaving, |entry| entry.0) else { return false };
            work.charge(4 * (column.len() + self.direction.len()));
            let multiple = column[index].1 / pivot;
            self.prices[variant as usize] += gain * multiple;
            self.subtract_direction(variant, multiple, work);
            true
        });
        self.row_patterns[leaving as usize] = row_patterns;
    }

    fn subtract_direction(&mut self, variant: u32, multiple: f64, work: &mut WorkBudget) {
        let column = &mut self.inverse[variant as usize];
        self.merge_scratch.clear();
        let mut next = 0;
        for &(position, entry) in &self.direction {
            while next < column.len() && column[next].0 < position {
                self.merge_scratch.push(column[next]);
                next += 1;
            }
            let mut updated = -multiple * entry;
            if next < column.len() && column[next].0 == position {
                updated += column[next].1;
                next += 1;
            } else {
                let row_patterns = &mut self.row_patterns[position as usize];
                let capacity = row_patterns.capacity();
                if row_patterns.len() == capacity && capacity >= 32 {
                    work.charge(20 * capacity);
                    row_patterns.sort_unstable();
                    row_patterns.dedup();
                    row_patterns.reserve(row_patterns.len());
                }
                row_patterns.push(variant);
                self.row_pattern_entries += row_patterns.capacity() - capacity;
            }
            if updated.abs() > ZERO_TOLERANCE {
                self.merge_scratch.push((position, updated));
            }
        }
        self.merge_scratch.extend_from_slice(&column[next..]);
        self.inverse_entries = self.inverse_entries + self.merge_scratch.len() - column.len();
        column.clone_from(&self.merge_scratch);
    }
}
