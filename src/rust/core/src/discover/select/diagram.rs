//! A decision diagram of the low-loss packings of a component.
//!
//! Each layer selects one of the groups that contain a given variant, or none. A variant is open from the
//! first to the last layer with a group that contains it. A node's state is the set of covered open variants,
//! so partial packings with the same completions share a node.

use super::frontier::NO_INDEX;
use super::reduce::ReducedComponent;
use super::work_budget::WorkBudget;
use crate::base::index_sets::IndexSets;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const MAX_ARCS: usize = 5_000_000;
const MAX_STATE_WORDS: usize = 4_000_000;
const ARCS_PER_NODE: usize = 6;

#[derive(Clone, Copy)]
pub struct DiagramArc {
    pub from: u32,
    pub to: u32,
    /// The group's index in the component, or `NO_INDEX`.
    pub group: u32,
    pub loss: f64,
}

pub struct DecisionDiagram {
    /// The arcs of each layer. Node indices run through all layers, from the root to the terminal node.
    pub layers: Vec<Vec<DiagramArc>>,
    /// The minimum loss from the root to each node.
    pub prefix_loss: Vec<f64>,
    /// Every packing with a loss below this bound is a path of the diagram.
    pub completeness_bound: f64,
}

struct LayerPlan {
    groups: Vec<u32>,
    /// The variants that no group of a later layer contains.
    closed_variants: Vec<u32>,
}

/// The order of the layers, and the state bit assigned to each variant while it is open.
struct DiagramPlan {
    steps: Vec<LayerPlan>,
    bits: Vec<u32>,
    word_count: usize,
    uncovered_variants: Vec<u32>,
    /// The sum over layers of (open variant count)^4, a proxy for the size of the diagram.
    width_score: f64,
}

impl DiagramPlan {
    /// The plan of minimum `width_score` among three rankings of the open variants: by remaining group count,
    /// by the layer that opened them, and by index.
    fn new(groups: &IndexSets) -> Self {
        let groups_by_variant = groups.transpose();
        let rankings: [fn(usize, usize, usize) -> usize; 3] =
            [|remaining_counts, _, _| remaining_counts, |_, layer_index, _| layer_index, |_, _, index| index];
        let [first, others @ ..] =
            rankings.map(|ranking| Self::from_ranking(groups, &groups_by_variant, ranking));
        others
            .into_iter()
            .fold(first, |best, plan| if plan.width_score < best.width_score { plan } else { best })
    }

    fn from_ranking(
        groups: &IndexSets,
        groups_by_variant: &IndexSets,
        rank: fn(usize, usize, usize) -> usize,
    ) -> Self {
        let mut remaining_counts: Vec<usize> = groups_by_variant.iter().map(<[u32]>::len).collect();
        let uncovered_variants = (0..remaining_counts.len() as u32)
            .filter(|&variant| remaining_counts[variant as usize] == 0)
            .collect();
        let mut starts = 0..remaining_counts.len();
        let mut open_variants = BinaryHeap::new();
        let mut is_assigned = vec![false; groups.len()];
        let (mut bits, mut free_bits, mut bit_count) =
            (vec![NO_INDEX; remaining_counts.len()], Vec::new(), 0);
        let (mut steps, mut width_score) = (Vec::new(), 0.0);
        while let Some(variant) =
            open_variants.pop().map(|Reverse((_, variant))| variant).or_else(|| starts.next())
        {
            if remaining_counts[variant] == 0 {
                continue;
            }
            let mut step =
                LayerPlan { groups: groups_by_variant.get(variant).to_vec(), closed_variants: Vec::new() };
            step.groups.retain(|&group| !std::mem::replace(&mut is_assigned[group as usize], true));
            for &member in step.groups.iter().flat_map(|&group| groups.get(group as usize)) {
                let index = member as usize;
                if bits[index] == NO_INDEX {
                    bits[index] = free_bits.pop().unwrap_or(bit_count);
                    bit_count = bit_count.max(bits[index] + 1);
                }
                remaining_counts[index] -= 1;
                match remaining_counts[index] {
                    0 => step.closed_variants.push(member),
                    count => open_variants.push(Reverse((rank(count, steps.len(), index), index))),
                }
            }
            free_bits.extend(step.closed_variants.iter().map(|&member| bits[member as usize]));
            width_score += f64::from(bit_count - free_bits.len() as u32).powi(4);
            steps.push(step);
        }
        Self {
            steps,
            bits,
            word_count: (bit_count as usize).div_ceil(64).max(1),
            uncovered_variants,
            width_score,
        }
    }

    fn build_mask(&self, variants: &[u32]) -> Vec<u64> {
        let mut mask = vec![0; self.word_count];
        for bit in variants.iter().map(|&variant| self.bits[variant as usize]) {
            mask[bit as usize / 64] |= 1 << (bit % 64);
        }
        mask
    }
}

/// The nodes of one layer, in an open-addressing hash table keyed by state.
struct LayerNodes {
    word_count: usize,
    states: Vec<u64>,
    prefix_loss: Vec<f64>,
    table: Vec<u32>,
}

impl LayerNodes {
    fn new(word_count: usize, capacity: usize) -> Self {
        let table = vec![NO_INDEX; (2 * capacity).next_power_of_two()];
        Self { word_count, states: Vec::new(), prefix_loss: Vec::new(), table }
    }

    fn get_state(&self, node: usize) -> &[u64] {
        &self.states[node * self.word_count..][..self.word_count]
    }

    fn insert_state(&mut self, state: &[u64], prefix_loss: f64) -> u32 {
        let hash_word =
            |hash: u64, word: &u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut slot = (state.iter().fold(0, hash_word) >> (64 - self.table.len().ilog2())) as usize;
        while self.table[slot] != NO_INDEX {
            let node = self.table[slot] as usize;
            if self.get_state(node).iter().eq(state) {
                self.prefix_loss[node] = self.prefix_loss[node].min(prefix_loss);
                return node as u32;
            }
            slot = (slot + 1) & (self.table.len() - 1);
        }
        self.table[slot] = self.prefix_loss.len() as u32;
        self.states.extend_from_slice(state);
        self.prefix_loss.push(prefix_loss);
        self.table[slot]
    }
}

impl DecisionDiagram {
    /// Builds the diagram with, in each layer, at least one and at most `width` of the lowest-loss nodes
    /// within `limit`. Returns `None` if `work` is exhausted.
    pub fn build(
        reduced: &ReducedComponent,
        limit: f64,
        width: usize,
        work: &mut WorkBudget,
    ) -> Option<Self> {
        work.charge(300 * reduced.groups.get_entry_count());
        let plan = (!work.is_exhausted()).then(|| DiagramPlan::new(&reduced.groups))?;
        let loss =
            reduced.fixed_loss + crate::base::index_sets::sum_over(&plan.uncovered_variants, &reduced.prices);
        let mut diagram = Self { layers: Vec::new(), prefix_loss: vec![loss], completeness_bound: limit };
        let mut states = vec![0; plan.word_count];
        let mut remaining_arcs = MAX_ARCS;
        for (index, step) in plan.steps.iter().enumerate() {
            if work.is_exhausted() {
                return None;
            }
            let arcs_per_layer = remaining_arcs / (plan.steps.len() - index + 2);
            let width =
                width.min(arcs_per_layer).min(MAX_STATE_WORDS / ARCS_PER_NODE / plan.word_count).max(1);
            let (next, arcs) = diagram.expand_layer(reduced, &plan, step, &states, limit, width, work);
            states = diagram.push_pruned_layer(next, arcs, width, work);
            remaining_arcs = remaining_arcs.saturating_sub(diagram.layers[index].len());
        }
        Some(diagram)
    }

    #[allow(clippy::too_many_arguments)]
    fn expand_layer(
        &mut self,
        reduced: &ReducedComponent,
        plan: &DiagramPlan,
        step: &LayerPlan,
        states: &[u64],
        limit: f64,
        width: usize,
        work: &mut WorkBudget,
    ) -> (LayerNodes, Vec<DiagramArc>) {
        let choice = |&group: &u32| {
            let group = group as usize;
            (reduced.reduced_costs[group], reduced.ids[group], plan.build_mask(reduced.groups.get(group)))
        };
        let mut choices: Vec<_> = step.groups.iter().map(choice).collect();
        choices.push((0.0, NO_INDEX, plan.build_mask(&[])));
        choices.sort_by(|a, b| a.0.total_cmp(&b.0));
        let closed_variants = plan.build_mask(&step.closed_variants);
        let price = |&variant: &u32| (plan.bits[variant as usize] as usize, reduced.prices[variant as usize]);
        let priced: Vec<_> =
            step.closed_variants.iter().map(price).filter(|&(_, price)| price > 0.0).collect();

        let node_count = states.len() / plan.word_count;
        let first = self.prefix_loss.len() - node_count;
        let max_arcs = (ARCS_PER_NODE * width).min(node_count * choices.len());
        let mut next = LayerNodes::new(plan.word_count, max_arcs + choices.len());
        let mut arcs = Vec::new();
        let mut child = vec![0; plan.word_count];
        for (from, state) in (first..).zip(states.chunks_exact(plan.word_count)) {
            let prefix_loss = self.prefix_loss[from];
            if arcs.len() >= max_arcs {
                self.completeness_bound = self.completeness_bound.min(prefix_loss);
                break;
            }
            let max_arc_loss = if from == first { f64::INFINITY } else { limit - prefix_loss };
            for (reduced_cost, group, mask) in choices.iter().take_while(|choice| choice.0 <= max_arc_loss) {
                work.charge(3 + plan.word_count);
                if state.iter().zip(mask).any(|(state_word, mask_word)| state_word & mask_word != 0) {
                    continue;
                }
                let is_uncovered = |bit: usize| (state[bit / 64] | mask[bit / 64]) >> (bit % 64) & 1 == 0;
                let uncovered_prices = priced.iter().filter(|&&(bit, _)| is_uncovered(bit));
                let loss = uncovered_prices.fold(*reduced_cost, |loss, (_, price)| loss + price);
                if loss <= max_arc_loss {
                    work.charge(40 + 4 * plan.word_count);
                    (0..plan.word_count)
                        .for_each(|word| child[word] = (state[word] | mask[word]) & !closed_variants[word]);
                    arcs.push(DiagramArc {
                        from: from as u32,
                        to: next.insert_state(&child, prefix_loss + loss),
                        group: *group,
                        loss,
                    });
                }
            }
        }
        (next, arcs)
    }

    /// Appends the `width` lowest-loss nodes of `next`, by ascending loss, and returns their states.
    fn push_pruned_layer(
        &mut self,
        next: LayerNodes,
        mut arcs: Vec<DiagramArc>,
        width: usize,
        work: &mut WorkBudget,
    ) -> Vec<u64> {
        work.charge(200 + 60 * next.prefix_loss.len());
        let mut order: Vec<(f64, usize)> = next.prefix_loss.iter().copied().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        if let Some(&(prefix_loss, _)) = order.get(width) {
            self.completeness_bound = self.completeness_bound.min(prefix_loss);
        }
        let mut node_indices = vec![NO_INDEX; order.len()];
        let mut states = Vec::new();
        for &(prefix_loss, node) in order.iter().take(width) {
            node_indices[node] = self.prefix_loss.len() as u32;
            self.prefix_loss.push(prefix_loss);
            states.extend_from_slice(next.get_state(node));
        }
        arcs.retain_mut(|arc| {
            arc.to = node_indices[arc.to as usize];
            arc.to != NO_INDEX
        });
        arcs.shrink_to_fit();
        self.layers.push(arcs);
        states
    }

    /// The minimum loss from each node to the terminal node.
    pub fn compute_suffix_losses(&self) -> Vec<f64> {
        let mut suffix_loss = vec![f64::INFINITY; self.prefix_loss.len()];
        suffix_loss[self.prefix_loss.len() - 1] = 0.0;
        for arc in self.layers.iter().rev().flatten() {
            suffix_loss[arc.from as usize] =
                suffix_loss[arc.from as usize].min(arc.loss + suffix_loss[arc.to as usize]);
        }
        suffix_loss
    }
}
