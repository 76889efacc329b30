//! Weights that move a panel's allele frequencies, and with them its LD, toward a study's.
//!
//! With alleles h_ij, target frequencies f_j and m_j = sum_i w_i h_ij, the weights w minimise
//!
//! KL(w || uniform) + sum_j s_j^2 (m_j - f_j)^2 / 2.
//!
//! They are w = softmax(H S x), where x minimises the dual, log sum_i exp((H S x)_i) - f'S x + x'x / 2. Its
//! Hessian is at least the identity, so the error in x is at most the norm of its gradient, S (m - f) + x.

use super::haplotypes::Haplotypes;
use crate::base::error::Result;
use crate::base::job::Job;
use std::f64::consts::{PI, TAU};

/// 1 / s_j^2 is this, times the number of variants, times the variance of f_j about the panel's frequency.
/// The number of variants keeps the weights from fitting the noise of a long region. On simulated panels of 500
/// individuals, a third of this value or three times it changes the RMSE of r by under 5%.
const RIDGE_PER_VARIANT: f64 = 0.25;
/// Frequency differences are trusted up to this multiple of the panel's sampling variance, which allows for a
/// study as small as the panel. Larger ones are shrunk in proportion, because the frequencies may then be
/// another population's and not the study's.
const MAX_TRUSTED_VARIANCE_RATIO: f64 = 2.0;
/// The EM iterations for the frequencies' mixture. A fixed count keeps the weights continuous.
const MIXTURE_ITERATION_COUNT: usize = 20;
/// The tolerance of the dual's gradient norm.
const GRADIENT_TOLERANCE: f64 = 1e-6;
/// The tolerance of a step length, relative to that length.
const STEP_TOLERANCE: f64 = 1e-6;
const MAX_LINE_SEARCH_ITERATIONS: usize = 60;
/// The work limit, in table accesses: about a second. Stopping early leaves the weights nearer uniform.
const MAX_TABLE_ACCESSES: usize = 2_000_000_000;
/// The limits of the iteration count. The minimum costs about as much as standardising the alleles.
const ITERATION_RANGE: (usize, usize) = (10, 1000);
/// The smallest log of a weight over the largest. It keeps every weight positive.
const MIN_LOG_WEIGHT_RATIO: f64 = -200.0;

/// Weights for the haplotypes that sum to 1. `study_frequencies` has a value for each variant, which is
/// ignored unless it is in [0, 1].
pub fn compute_haplotype_weights(
    haplotypes: &Haplotypes,
    study_frequencies: &[f64],
    job: &Job,
) -> Result<Vec<f64>> {
    let frequencies = study_frequencies.iter().enumerate().filter(|(_, study)| (0.0..=1.0).contains(*study));
    let pairs: Vec<FrequencyPair> = frequencies
        .map(|(variant, &study)| FrequencyPair {
            variant,
            study,
            panel: haplotypes.compute_frequency(variant),
        })
        .filter(|pair| pair.panel > 0.0 && pair.panel < 1.0)
        .collect();
    let haplotype_count = haplotypes.get_haplotype_count();
    if pairs.is_empty() {
        return Ok(vec![1.0 / haplotype_count as f64; haplotype_count]);
    }
    let constraints = build_constraints(&pairs, haplotype_count);
    minimise_dual(&AlleleMatrix::new(haplotypes, &pairs, job)?, &constraints, job)
}

struct FrequencyPair {
    variant: usize,
    study: f64,
    panel: f64,
}

/// One variant's f_j and s_j.
struct Constraint {
    target: f64,
    scale: f64,
}

/// Fits a mixture in which a study frequency is that of the counted allele, that of the other allele, or
/// unrelated to the panel's. On the scale 2 asin sqrt(f), sampling and drift have the same variance at every
/// frequency, which is at least 1 / `haplotype_count`; an unrelated value is uniform on [0, pi].
fn build_constraints(pairs: &[FrequencyPair], haplotype_count: usize) -> Vec<Constraint> {
    let compute_squared_differences = |pair: &FrequencyPair| {
        let [study, panel] = [pair.study, pair.panel].map(|frequency| 2.0 * frequency.sqrt().asin());
        [(study - panel).powi(2), (PI - study - panel).powi(2)]
    };
    let squares: Vec<[f64; 2]> = pairs.iter().map(compute_squared_differences).collect();
    let (variant_count, min_variance) = (pairs.len() as f64, 1.0 / haplotype_count as f64);
    let mut variance = min_variance.max(squares.iter().map(|[a, b]| a.min(*b)).sum::<f64>() / variant_count);
    let mut proportions = [1.0; 3];
    let mut posteriors = vec![[0.0; 3]; pairs.len()];
    for _ in 0..MIXTURE_ITERATION_COUNT {
        // One pseudo-observation for each component, and one for the variance.
        let (mut counts, mut sum_of_squares) = ([1.0; 3], min_variance);
        for (posterior, squares) in posteriors.iter_mut().zip(&squares) {
            let [counted, other] =
                squares.map(|square| (-0.5 * square / variance).exp() / (TAU * variance).sqrt());
            let joint = [proportions[0] * counted, proportions[1] * other, proportions[2] / PI];
            let total: f64 = joint.iter().sum();
            *posterior = joint.map(|density| density / total);
            counts = std::array::from_fn(|component| counts[component] + posterior[component]);
            sum_of_squares += posterior[0] * squares[0] + posterior[1] * squares[1];
        }
        proportions = counts;
        variance = min_variance.max(sum_of_squares / (counts[0] + counts[1] - 1.0));
    }
    let trusted_variance = variance.min(MAX_TRUSTED_VARIANCE_RATIO * min_variance);
    let ridge = RIDGE_PER_VARIANT * variant_count * trusted_variance;
    let build_constraint = |(pair, [counted, other, _]): (&FrequencyPair, [f64; 3])| {
        let difference = counted * (pair.study - pair.panel) + other * (1.0 - pair.study - pair.panel);
        let target = pair.panel + difference * trusted_variance / variance;
        let midpoint = 0.5 * (target + pair.panel);
        Constraint { target, scale: ((counted + other) / (ridge * midpoint * (1.0 - midpoint))).sqrt() }
    };
    pairs.iter().zip(posteriors).map(build_constraint).collect()
}

/// The 0/1 matrix H of haplotypes x variants. Its products take one table access for eight entries.
struct AlleleMatrix {
    /// For each block of 64 haplotypes, a word for each variant.
    words: Vec<u64>,
    haplotype_count: usize,
    variant_count: usize,
}

impl AlleleMatrix {
    fn new(haplotypes: &Haplotypes, pairs: &[FrequencyPair], job: &Job) -> Result<Self> {
        let (haplotype_count, variant_count) = (haplotypes.get_haplotype_count(), pairs.len());
        let mut words = crate::base::memory::allocate_filled(0, haplotype_count.div_ceil(64) * variant_count);
        for (column, pair) in pairs.iter().enumerate() {
            job.check()?;
            for (block, word) in haplotypes.read_words(pair.variant).enumerate() {
                words[block * variant_count + column] = word;
            }
        }
        Ok(Self { words, haplotype_count, variant_count })
    }

    /// The table accesses of one product.
    fn count_table_accesses(&self) -> usize {
        self.haplotype_count.div_ceil(64) * 8 * (self.variant_count + 2 * 256)
    }

    /// H `coefficients`.
    fn multiply_vector(&self, coefficients: &[f64], job: &Job) -> Result<Vec<f64>> {
        let mut products = Vec::with_capacity(self.haplotype_count.next_multiple_of(64));
        for words in self.words.chunks_exact(self.variant_count) {
            job.check()?;
            // For each byte of a word, the sum of the coefficients of the variants with each value.
            let mut tables = [[0.0; 256]; 8];
            for (word, coefficient) in words.iter().zip(coefficients) {
                for (table, byte) in tables.iter_mut().zip(word.to_le_bytes()) {
                    table[usize::from(byte)] += coefficient;
                }
            }
            for table in &mut tables {
                let mut sums = [0.0; 8];
                for bit in (0..8).rev() {
                    let (unset, set) = table[..2 << bit].split_at_mut(1 << bit);
                    sums[bit] = set.iter().sum();
                    unset.iter_mut().zip(set).for_each(|(sum, value)| *sum += *value);
                }
                products.extend(sums);
            }
        }
        products.truncate(self.haplotype_count);
        Ok(products)
    }

    /// H' `weights`.
    fn multiply_transposed(&self, weights: &[f64], job: &Job) -> Result<Vec<f64>> {
        let mut products = vec![0.0; self.variant_count];
        for (words, weights) in self.words.chunks_exact(self.variant_count).zip(weights.chunks(64)) {
            job.check()?;
            // For each byte of a word and each of its values, the sum of the weights of the set bits.
            let mut tables = [[0.0; 256]; 8];
            for (table, weights) in tables.iter_mut().zip(weights.chunks(8)) {
                for (bit, weight) in weights.iter().enumerate() {
                    let (unset, set) = table[..2 << bit].split_at_mut(1 << bit);
                    set.iter_mut().zip(unset).for_each(|(sum, value)| *sum = *value + weight);
                }
            }
            for (product, word) in products.iter_mut().zip(words) {
                let terms =
                    tables.iter().zip(word.to_le_bytes()).map(|(table, byte)| table[usize::from(byte)]);
                *product += terms.sum::<f64>();
            }
        }
        Ok(products)
    }
}

fn compute_dot_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// softmax(`log_weights` + `step` * `change`).
fn compute_softmax(log_weights: &[f64], change: &[f64], step: f64) -> Vec<f64> {
    let mut weights: Vec<f64> =
        log_weights.iter().zip(change).map(|(start, change)| start + step * change).collect();
    let max = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    weights.iter_mut().for_each(|weight| *weight = (*weight - max).max(MIN_LOG_WEIGHT_RATIO).exp());
    let scale = weights.iter().sum::<f64>().recip();
    weights.iter_mut().for_each(|weight| *weight *= scale);
    weights
}

/// Nonlinear conjugate gradients (Polak-Ribiere) with an exact line search. Returns the weights.
fn minimise_dual(alleles: &AlleleMatrix, constraints: &[Constraint], job: &Job) -> Result<Vec<f64>> {
    let max_iterations = (MAX_TABLE_ACCESSES / (2 * alleles.count_table_accesses()))
        .clamp(ITERATION_RANGE.0, ITERATION_RANGE.1);
    let mut log_weights = vec![0.0; alleles.haplotype_count];
    let mut weights = vec![1.0 / alleles.haplotype_count as f64; alleles.haplotype_count];
    let [mut multipliers, mut direction, mut previous_gradient] =
        [(); 3].map(|()| vec![0.0; constraints.len()]);
    let mut previous_squared_norm = f64::INFINITY;
    for _ in 0..max_iterations {
        let mut gradient = alleles.multiply_transposed(&weights, job)?;
        for ((value, constraint), multiplier) in gradient.iter_mut().zip(constraints).zip(&multipliers) {
            *value = constraint.scale * (*value - constraint.target) + multiplier;
        }
        let squared_norm = compute_dot_product(&gradient, &gradient);
        if squared_norm.sqrt() < GRADIENT_TOLERANCE {
            break;
        }
        let momentum = ((squared_norm - compute_dot_product(&gradient, &previous_gradient))
            / previous_squared_norm)
            .max(0.0);
        direction
            .iter_mut()
            .zip(&gradient)
            .for_each(|(value, gradient)| *value = momentum * *value - gradient);
        let coefficients: Vec<f64> =
            direction.iter().zip(constraints).map(|(value, constraint)| value * constraint.scale).collect();
        let line = SearchLine {
            log_weights: &log_weights,
            change: alleles.multiply_vector(&coefficients, job)?,
            initial_slope: compute_dot_product(&gradient, &direction),
            squared_length: compute_dot_product(&direction, &direction),
        };
        let step = line.find_minimum(&mut weights);
        let SearchLine { change, .. } = line;
        log_weights.iter_mut().zip(change).for_each(|(value, change)| *value += step * change);
        multipliers.iter_mut().zip(&direction).for_each(|(value, direction)| *value += step * direction);
        (previous_gradient, previous_squared_norm) = (gradient, squared_norm);
    }
    Ok(weights)
}

/// The dual along a direction d. At step t its slope is `initial_slope` + E_t[c] - E_0[c] + t d'd, and its
/// curvature is Var_t[c] + d'd, where c = H S d is the `change` in the log weights.
struct SearchLine<'a> {
    log_weights: &'a [f64],
    change: Vec<f64>,
    initial_slope: f64,
    squared_length: f64,
}

impl SearchLine<'_> {
    /// Newton's method, with bisection when a step leaves the bracket. Updates `weights` to the returned step.
    fn find_minimum(&self, weights: &mut Vec<f64>) -> f64 {
        let initial_mean = compute_dot_product(weights, &self.change);
        let bound = -self.initial_slope / self.squared_length;
        let (mut step, mut low, mut high) = (0.0_f64, bound.min(0.0), bound.max(0.0));
        for _ in 0..MAX_LINE_SEARCH_ITERATIONS {
            let mean = compute_dot_product(weights, &self.change);
            let variance: f64 = weights
                .iter()
                .zip(&self.change)
                .map(|(weight, change)| weight * (change - mean).powi(2))
                .sum();
            let slope = self.initial_slope + (mean - initial_mean) + step * self.squared_length;
            let next_step = step - slope / (variance + self.squared_length);
            if (next_step - step).abs() <= STEP_TOLERANCE * step.abs() {
                break;
            }
            *(if slope < 0.0 { &mut low } else { &mut high }) = step;
            step = if low < next_step && next_step < high { next_step } else { 0.5 * (low + high) };
            *weights = compute_softmax(self.log_weights, &self.change, step);
        }
        step
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn weights_satisfy_the_optimality_condition() {
        let (sample_count, variant_count, job) = (76, 30, Job::default());
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let bytes: Vec<u8> =
            (0..variant_count * sample_count / 4).map(|_| rng.random::<u8>() & rng.random::<u8>()).collect();
        let get_allele = |i: usize, j: usize| f64::from(bytes[j * sample_count / 4 + i / 8] >> (i % 8) & 1);
        let haplotypes = Haplotypes::new(bytes.chunks(sample_count / 4), sample_count);
        let study: Vec<f64> = (0..variant_count).map(|_| rng.random_range(0.15..0.35)).collect();
        let weights = compute_haplotype_weights(&haplotypes, &study, &job).unwrap();

        // log w_i - sum_j h_ij s_j^2 (f_j - m_j) is the same for every haplotype.
        let pairs = Vec::from_fn(variant_count, |variant| FrequencyPair {
            variant,
            study: study[variant],
            panel: haplotypes.compute_frequency(variant),
        });
        let mut residuals: Vec<f64> = weights.iter().map(|weight| weight.ln()).collect();
        for (j, constraint) in build_constraints(&pairs, weights.len()).iter().enumerate() {
            let frequency: f64 =
                weights.iter().enumerate().map(|(i, weight)| weight * get_allele(i, j)).sum();
            for (i, residual) in residuals.iter_mut().enumerate() {
                *residual -= get_allele(i, j) * constraint.scale.powi(2) * (constraint.target - frequency);
            }
        }
        assert!(residuals.iter().all(|residual| (residual - residuals[0]).abs() < 1e-4));
        assert!(weights.iter().any(|weight| weight * weights.len() as f64 > 2.0));
    }
}
