//! Posterior distributions over the set of signals, and the posterior error probability (PEP) of a group: the
//! probability that it contains no signal.

use crate::base::index_sets::{IndexSets, sum_over};

/// Above this number of variant pairs, the covariance is estimated from every k-th sample.
const MAX_PAIR_COUNT: usize = 100_000_000;

pub enum SignalPosterior {
    Samples(SignalSamples),
    Effects(SingleEffects),
}

/// Weighted samples of the set of signals.
pub struct SignalSamples {
    signals: IndexSets,
    /// For each variant, the indices of the samples in which it is a signal.
    pub samples_by_variant: IndexSets,
    pub weights: Vec<f64>,
    pub total_weight: f64,
}

/// Independent single effects, as fitted by SuSiE: PEP = prod_l (1 - sum_{j in group} alpha_lj).
pub struct SingleEffects {
    /// Inclusion probabilities, effects x variants, column-major.
    pub alpha: Vec<f64>,
    pub effect_count: usize,
    /// The number of leading effects that the data support. Later effects decrease a group's PEP but cannot
    /// qualify it as a candidate.
    pub supported_count: usize,
}

impl SignalSamples {
    pub fn new(signals: IndexSets, weights: Vec<f64>) -> Self {
        Self { samples_by_variant: signals.transpose(), signals, total_weight: weights.iter().sum(), weights }
    }

    /// The probability that at least one of `groups` contains no signal.
    pub fn compute_family_wise_error<'a>(&self, groups: impl IntoIterator<Item = &'a [u32]>) -> f64 {
        // For each sample, the number of leading groups that all contain a signal.
        let mut covered_counts = vec![0; self.weights.len()];
        let mut count = 0;
        for group in groups {
            for &sample in group.iter().flat_map(|&variant| self.samples_by_variant.get(variant as usize)) {
                covered_counts[sample as usize] += usize::from(covered_counts[sample as usize] == count);
            }
            count += 1;
        }
        let failed_samples =
            covered_counts.iter().zip(&self.weights).filter(|&(&covered_counts, _)| covered_counts < count);
        failed_samples.fold(0.0, |sum, (_, weight)| sum + weight) / self.total_weight
    }

    fn compute_covariance(&self, variants: &[u32]) -> Vec<f64> {
        let count = variants.len();
        let columns =
            variants.iter().map(|&variant| self.samples_by_variant.get(variant as usize).iter().copied());
        let rows = IndexSets::from_sets(self.signals.len(), columns).transpose();
        let stride = rows.iter().map(|row| row.len().pow(2)).sum::<usize>() / MAX_PAIR_COUNT + 1;
        let (mut moments, mut total_weight) = (vec![0.0; count * count], f64::MIN_POSITIVE);
        for (row, weight) in rows.iter().zip(&self.weights).step_by(stride) {
            total_weight += weight;
            for &a in row {
                row.iter().for_each(|&b| moments[a as usize * count + b as usize] += weight);
            }
        }
        let means: Vec<f64> = Vec::from_fn(count, |a| moments[a * count + a] / total_weight);
        Vec::from_fn(count * count, |index| {
            moments[index] / total_weight - means[index / count] * means[index % count]
        })
    }
}

impl SingleEffects {
    fn get_alphas(&self, variant: u32) -> &[f64] {
        &self.alpha[variant as usize * self.effect_count..][..self.effect_count]
    }

    fn compute_covariance(&self, variants: &[u32]) -> Vec<f64> {
        let compute_complement_product =
            |alphas: &mut dyn Iterator<Item = f64>| alphas.map(|alpha| 1.0 - alpha).product::<f64>();
        let null_probabilities: Vec<f64> = variants
            .iter()
            .map(|&variant| compute_complement_product(&mut self.get_alphas(variant).iter().copied()))
            .collect();
        let entry = |a: usize, b: usize| {
            let mut alphas =
                self.get_alphas(variants[a]).iter().zip(self.get_alphas(variants[b])).map(|(a, b)| a + b);
            (if a == b { null_probabilities[a] } else { compute_complement_product(&mut alphas) })
                - null_probabilities[a] * null_probabilities[b]
        };
        Vec::from_fn(variants.len().pow(2), |index| entry(index / variants.len(), index % variants.len()))
    }
}

impl SignalPosterior {
    pub fn compute_pips(&self) -> Vec<f64> {
        match self {
            Self::Samples(samples) => samples
                .samples_by_variant
                .iter()
                .map(|sample_indices| sum_over(sample_indices, &samples.weights) / samples.total_weight)
                .collect(),
            Self::Effects(effects) => {
                let pip = |alphas: &[f64]| 1.0 - alphas.iter().map(|alpha| 1.0 - alpha).product::<f64>();
                effects.alpha.chunks_exact(effects.effect_count).map(pip).collect()
            }
        }
    }

    /// The covariance matrix of the signal indicators of `variants`.
    pub fn compute_covariance(&self, variants: &[u32]) -> Vec<f64> {
        match self {
            Self::Samples(samples) => samples.compute_covariance(variants),
            Self::Effects(effects) => effects.compute_covariance(variants),
        }
    }
}

/// Updates the PEP of a group incrementally as variants are added.
pub struct PepAccumulator<'a> {
    posterior: &'a SignalPosterior,
    /// The sample weight, or the probability mass of each effect, that the group does not cover.
    uncovered_mass: Vec<f64>,
    /// For each sample, the id of the last group that covered it.
    last_group_ids: Vec<u32>,
    group_id: u32,
}

impl<'a> PepAccumulator<'a> {
    pub fn new(posterior: &'a SignalPosterior) -> Self {
        let (term_count, sample_count) = match posterior {
            SignalPosterior::Samples(samples) => (1, samples.weights.len()),
            SignalPosterior::Effects(effects) => (effects.effect_count, 0),
        };
        Self {
            posterior,
            uncovered_mass: vec![0.0; term_count],
            last_group_ids: vec![0; sample_count],
            group_id: 0,
        }
    }

    pub fn reset(&mut self) {
        self.group_id += 1;
        self.uncovered_mass.fill(if let SignalPosterior::Samples(samples) = self.posterior {
            samples.total_weight
        } else {
            1.0
        });
    }

    /// Adds `variant`, which must not be in the group, and returns the group's new PEP.
    pub fn add_variant(&mut self, variant: u32) -> f64 {
        match self.posterior {
            SignalPosterior::Samples(samples) => {
                let mut covered_mass = 0.0;
                for &sample in samples.samples_by_variant.get(variant as usize) {
                    let is_new = std::mem::replace(&mut self.last_group_ids[sample as usize], self.group_id)
                        != self.group_id;
                    covered_mass += f64::from(is_new) * samples.weights[sample as usize];
                }
                self.uncovered_mass[0] -= covered_mass;
                (self.uncovered_mass[0] / samples.total_weight).max(0.0)
            }
            SignalPosterior::Effects(effects) => {
                let terms = self.uncovered_mass.iter_mut().zip(effects.get_alphas(variant));
                terms
                    .for_each(|(uncovered_mass, alpha)| *uncovered_mass = (*uncovered_mass - alpha).max(0.0));
                self.uncovered_mass.iter().product()
            }
        }
    }

    /// True if the group's PEP under the supported effects alone is at most `max_pep`.
    pub fn is_supported(&self, max_pep: f64) -> bool {
        match self.posterior {
            SignalPosterior::Samples(_) => true,
            SignalPosterior::Effects(effects) => {
                self.uncovered_mass[..effects.supported_count].iter().product::<f64>() <= max_pep
            }
        }
    }
}
