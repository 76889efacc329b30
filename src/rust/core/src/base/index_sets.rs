//! Lists of small index sets in contiguous storage: groups of variants, or posterior samples.

use crate::base::jagged_array::JaggedArray;
use crate::base::memory::{allocate_filled, reserve_or_unwind};

/// A list of sets over the elements `0..universe`. Each set is sorted in ascending order.
#[derive(Debug, Clone, PartialEq)]
pub struct IndexSets {
    universe: usize,
    sets: JaggedArray<u32>,
}

impl IndexSets {
    pub fn new(universe: usize) -> Self {
        Self { universe, sets: JaggedArray::default() }
    }

    pub fn from_sets<S: IntoIterator<Item = u32>>(
        universe: usize,
        sets: impl IntoIterator<Item = S>,
    ) -> Self {
        let mut index_sets = Self::new(universe);
        sets.into_iter().for_each(|set| index_sets.push(set));
        index_sets
    }

    pub fn push(&mut self, set: impl IntoIterator<Item = u32>) {
        self.sets.push(set).sort_unstable();
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get_universe_size(&self) -> usize {
        self.universe
    }

    /// The sum of the sets' sizes.
    pub fn get_entry_count(&self) -> usize {
        self.sets.get_elements().len()
    }

    #[inline]
    pub fn get(&self, set: usize) -> &[u32] {
        self.sets.get(set)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.sets.iter()
    }

    /// For each element, the indices of the sets that contain it.
    pub fn transpose(&self) -> Self {
        let mut starts = vec![0; self.universe + 1];
        self.sets.get_elements().iter().for_each(|&element| starts[element as usize + 1] += 1);
        (0..self.universe).for_each(|element| starts[element + 1] += starts[element]);
        let mut next_offsets = starts.clone();
        let mut elements = allocate_filled(0, self.sets.get_elements().len());
        for (index, set) in self.iter().enumerate() {
            for &element in set {
                elements[next_offsets[element as usize]] = index as u32;
                next_offsets[element as usize] += 1;
            }
        }
        Self { universe: self.len(), sets: JaggedArray::from_parts(starts, elements) }
    }

    /// The sets in `set_indices`, with their elements renumbered consecutively. `labels` is scratch space
    /// that contains `u32::MAX` for each element on entry and on return.
    pub fn extract(&self, set_indices: &[u32], labels: &mut [u32]) -> Self {
        let mut used_elements = Vec::new();
        for &element in set_indices.iter().flat_map(|&set| self.get(set as usize)) {
            if std::mem::replace(&mut labels[element as usize], 0) == u32::MAX {
                used_elements.push(element);
            }
        }
        used_elements.sort_unstable();
        used_elements.iter().zip(0..).for_each(|(&element, label)| labels[element as usize] = label);
        let relabel = |&set: &u32| self.get(set as usize).iter().map(|&element| labels[element as usize]);
        let extracted = Self::from_sets(used_elements.len(), set_indices.iter().map(relabel));
        used_elements.iter().for_each(|&element| labels[element as usize] = u32::MAX);
        extracted
    }

    /// Partitions the non-empty sets in `set_indices` into connected components, by union-find.
    pub fn find_components(&self, set_indices: &[u32]) -> Vec<Vec<u32>> {
        fn find_root(parents: &mut [u32], mut element: u32) -> usize {
            while parents[element as usize] != element {
                parents[element as usize] = parents[parents[element as usize] as usize];
                element = parents[element as usize];
            }
            element as usize
        }
        let mut parents: Vec<u32> = (0..self.universe as u32).collect();
        for set in set_indices.iter().map(|&set| self.get(set as usize)) {
            let first = find_root(&mut parents, set[0]) as u32;
            for &element in &set[1..] {
                if parents[element as usize] != first {
                    let other = find_root(&mut parents, element);
                    parents[other] = first;
                }
            }
        }
        let mut component_by_root = vec![usize::MAX; self.universe];
        let mut components: Vec<Vec<u32>> = Vec::new();
        for &set in set_indices {
            let component = &mut component_by_root[find_root(&mut parents, self.get(set as usize)[0])];
            if *component == usize::MAX {
                *component = components.len();
                reserve_or_unwind(&mut components, 1);
                components.push(Vec::new());
            }
            components[*component].push(set);
        }
        components
    }

    /// The sets that contain the least frequent element of `set`. They include all of its supersets.
    pub fn find_possible_supersets<'a>(&self, set: usize, transposed: &'a Self) -> &'a [u32] {
        let containing_sets = self.get(set).iter().map(|&element| transposed.get(element as usize));
        containing_sets.min_by_key(|containing_sets| containing_sets.len()).unwrap_or(&[])
    }

    pub fn is_subset(&self, subset: usize, superset: usize) -> bool {
        let (subset, superset) = (self.get(subset), self.get(superset));
        let mut remaining = superset.iter();
        subset.len() <= superset.len()
            && subset.last() <= superset.last()
            && subset.iter().all(|element| remaining.find(|&other| other >= element) == Some(element))
    }
}

/// The sum of `values` over a set.
#[inline]
pub fn sum_over(set: &[u32], values: &[f64]) -> f64 {
    set.iter().map(|&element| values[element as usize]).sum()
}
