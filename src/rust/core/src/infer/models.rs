//! A weighted list of models.

use crate::base::jagged_array::JaggedArray;
use crate::base::top_k::select_top_indices;
use crate::infer::calibrate::ModelSet;
use std::ops::Range;

/// Each model's variants are in ascending order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WeightedModels {
    members: JaggedArray<usize>,
    pub weights: Vec<f64>,
}

impl WeightedModels {
    /// Appends a model, unless `weight` is zero.
    pub fn push(&mut self, variants: impl IntoIterator<Item = usize>, weight: f64) {
        if weight > 0.0 {
            self.members.push(variants);
            self.weights.push(weight);
        }
    }

    pub fn append(&mut self, other: Self) {
        other.iter().for_each(|(variants, weight)| self.push(variants.iter().copied(), weight));
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// The range of the variants of `model` in the concatenation of all models.
    pub fn get_member_range(&self, model: usize) -> Range<usize> {
        self.members.get_range(model)
    }

    pub fn get(&self, model: usize) -> &[usize] {
        self.members.get(model)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[usize], f64)> {
        self.weights.iter().enumerate().map(|(model, &weight)| (self.get(model), weight))
    }

    /// The `count` models of greatest weight, in descending order. Ties keep their current order.
    pub fn select_top(&self, count: usize) -> Self {
        let order = select_top_indices(0..self.len(), count, |model| self.weights[model]);
        order.into_iter().map(|model| (self.get(model), self.weights[model])).collect()
    }
}

impl<'a> FromIterator<(&'a [usize], f64)> for WeightedModels {
    fn from_iter<I: IntoIterator<Item = (&'a [usize], f64)>>(items: I) -> Self {
        let mut models = Self::default();
        items.into_iter().for_each(|(variants, weight)| models.push(variants.iter().copied(), weight));
        models
    }
}

impl ModelSet for WeightedModels {
    fn for_each(&self, models: Range<usize>, mut visit: impl FnMut(usize, &[usize])) {
        models.enumerate().for_each(|(offset, model)| visit(offset, self.get(model)));
    }
}
