//! Importance sampling of a fit's models under other prior weights.

use crate::base::memory::allocate_filled;

/// Weighted models as a fit stores them: the members of one model after another.
pub struct StoredModels<'a> {
    pub members: Vec<usize>,
    pub sizes: &'a [i32],
    pub probability: &'a [f64],
}

pub struct ReweightedModels {
    pub probability: Vec<f64>,
    /// The log of the sum of the probabilities before they were normalised.
    pub log_normaliser: f64,
    /// For each member index, the expected number of times that a model has it.
    pub mass: Vec<f64>,
}

impl StoredModels<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        let mut remaining = &self.members[..];
        self.sizes.iter().map(move |&size| remaining.split_off(..size as usize).expect("sizes match members"))
    }

    /// Multiplies each model's probability by `exp(log_ratio[j])` for each of its members `j`.
    pub fn reweight(&self, log_ratio: &[f64]) -> ReweightedModels {
        let mut probability: Vec<f64> =
            self.iter().map(|model| model.iter().map(|&j| log_ratio[j]).sum()).collect();
        let shift = probability.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        probability.iter_mut().zip(self.probability).for_each(|(x, old)| *x = old * (*x - shift).exp());
        let total: f64 = probability.iter().sum();
        let mut mass = vec![0.0; log_ratio.len()];
        for (model, probability) in self.iter().zip(&mut probability) {
            *probability /= total;
            model.iter().for_each(|&j| mass[j] += *probability);
        }
        ReweightedModels { probability, log_normaliser: shift + total.ln(), mass }
    }

    /// The matrix of `E[n_i n_j]`, where `n_i` is the number of times that a model has the index `i < count`.
    pub fn compute_second_moments(&self, count: usize) -> Vec<f64> {
        let mut moments = allocate_filled(0.0, count * count);
        for (model, probability) in self.iter().zip(self.probability) {
            for &i in model {
                model.iter().for_each(|&j| moments[i * count + j] += probability);
            }
        }
        moments
    }

    /// For each of `variants`, the probability of the models that contain it and no earlier one.
    pub fn compute_coverage_increments(&self, variants: &[usize]) -> Vec<f64> {
        let mut ranks = vec![usize::MAX; variants.iter().max().map_or(0, |j| j + 1)];
        variants.iter().enumerate().for_each(|(rank, &j)| ranks[j] = rank);
        let mut increments = vec![0.0; variants.len()];
        for (model, probability) in self.iter().zip(self.probability) {
            let rank = model.iter().filter_map(|&j| ranks.get(j)).min();
            if let Some(increment) = rank.and_then(|&rank| increments.get_mut(rank)) {
                *increment += probability;
            }
        }
        increments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independent_variants_have_their_odds_multiplied() {
        // Two independent variants with probabilities 1/2 and 1/5.
        let models = StoredModels {
            members: vec![0, 1, 0, 1],
            sizes: &[0, 1, 1, 2],
            probability: &[0.4, 0.4, 0.1, 0.1],
        };
        let reweighted = models.reweight(&[3f64.ln(), 4f64.ln()]);
        let actual = [reweighted.mass[0], reweighted.mass[1], reweighted.log_normaliser.exp()];
        assert!(actual.iter().zip([0.75, 0.5, 3.2]).all(|(a, b)| (a - b).abs() < 1e-12), "{actual:?}");
        assert_eq!(models.compute_second_moments(2), [0.5, 0.1, 0.1, 0.2]);
        assert_eq!(models.compute_coverage_increments(&[1, 0]), [0.2, 0.4]);
    }
}
