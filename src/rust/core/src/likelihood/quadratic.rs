//! The likelihood to which every input is reduced: `exp(u'b - b'Hb / 2)`, with `H = D R D` and `u = D z`.

use crate::base::error::{Error, Result};
use crate::base::simd::Buffer;
use crate::ld::view::Correlation;
use crate::prior::effect::Prior;

/// Effects are in units of the median standard error, so results are invariant to the data's units. Padding
/// elements of the buffers represent variants with zero prior weight.
#[derive(Clone)]
pub struct Likelihood<'a> {
    pub correlation: &'a dyn Correlation,
    /// `u`.
    pub score: Buffer,
    /// The diagonal of `H`.
    pub precision: Buffer,
    /// The diagonal of `D`.
    pub sqrt_precision: Buffer,
    /// The log of each variant's relative prior weight.
    pub log_weight: Buffer,
    /// One internal unit of effect, in the data's units.
    pub unit: f64,
}

/// The likelihood of one model's effects, with a dense precision matrix.
#[derive(Debug, Clone)]
pub struct ModelLikelihood {
    pub score: Vec<f64>,
    pub precision: Vec<f64>,
}

impl<'a> Likelihood<'a> {
    /// An infinite standard error marks a variant without data.
    pub fn new(z: &[f64], se: &[f64], correlation: &'a dyn Correlation, weights: &[f64]) -> Self {
        let mut finite_se: Vec<f64> = se.iter().copied().filter(|se| se.is_finite()).collect();
        let median_index = finite_se.len() / 2;
        let unit = if finite_se.is_empty() {
            1.0
        } else {
            *finite_se.select_nth_unstable_by(median_index, f64::total_cmp).1
        };
        let sqrt_precision = Buffer::collect(se.iter().map(|se| unit / se), 0.0);
        Self {
            correlation,
            score: Buffer::collect(z.iter().zip(sqrt_precision.iter()).map(|(z, sqrt_h)| z * sqrt_h), 0.0),
            precision: Buffer::collect(sqrt_precision.iter().map(|sqrt_h| sqrt_h * sqrt_h), 0.0),
            sqrt_precision,
            log_weight: Buffer::collect(weights.iter().map(|weight| weight.ln()), f64::NEG_INFINITY),
            unit,
        }
    }

    /// Gives `variants` so much weight that no model without them has any probability, and returns the sum of
    /// their log weights.
    pub fn force_variants(&mut self, variants: &[usize]) -> f64 {
        let log_weight = compute_forced_log_weight(self.compute_max_chi_square());
        variants.iter().for_each(|&j| self.log_weight[j] = log_weight);
        log_weight * variants.len() as f64
    }

    pub fn compute_max_chi_square(&self) -> f64 {
        self.score.iter().zip(self.precision.iter()).map(|(u, h)| u * u / h.max(1e-300)).fold(0.0, f64::max)
    }

    pub fn len(&self) -> usize {
        self.correlation.len()
    }

    pub fn get_max_precision(&self) -> f64 {
        self.precision.iter().copied().fold(1.0, f64::max)
    }

    /// `H[i, j]`.
    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.correlation.get(i, j) * self.sqrt_precision[i] * self.sqrt_precision[j]
    }

    /// Writes column `j` of `H`. The padding of `out` is unchanged.
    pub fn write_column(&self, j: usize, out: &mut [f64]) {
        self.correlation.write_column(j, out);
        let column_scale = self.sqrt_precision[j];
        out.iter_mut()
            .zip(&self.sqrt_precision[..self.len()])
            .for_each(|(r, sqrt_h)| *r *= sqrt_h * column_scale);
    }

    pub fn extract_model(&self, variants: &[usize]) -> ModelLikelihood {
        let size = variants.len();
        let mut precision = vec![0.0; size * size];
        for (row, &i) in variants.iter().enumerate() {
            for (column, &j) in variants[..=row].iter().enumerate() {
                precision[row * size + column] = self.get(i, j);
                precision[column * size + row] = precision[row * size + column];
            }
        }
        ModelLikelihood { score: variants.iter().map(|&i| self.score[i]).collect(), precision }
    }

    /// The maximum absolute marginal effect, `|u| / h`.
    pub fn compute_max_marginal_effect(&self) -> f64 {
        let effects = self.score.iter().zip(self.precision.iter()).filter(|(_, h)| **h > 0.0);
        effects.map(|(u, h)| u.abs() / h.max(1e-4)).fold(0.0, f64::max)
    }
}

/// A log weight that exceeds the log Bayes factor of any variant that could take a forced variant's place under a
/// limit on the size.
pub fn compute_forced_log_weight(max_chi_square: f64) -> f64 {
    100.0 + 10.0 * max_chi_square
}

/// Converts `prior` from the data's units to internal ones of size `unit`, and checks its scale.
pub fn convert_prior(prior: &Prior, unit: f64, max_marginal_effect: f64) -> Result<Prior> {
    let prior = prior.scale_effects(1.0 / unit);
    let typical_effect = prior.compute_typical_effect();
    if !(1e-9..1e6).contains(&typical_effect) || max_marginal_effect > 1e5 * typical_effect {
        return Err(Error::input(format!(
            "`prior` is not on the scale of the data: its effects are about {typical_effect:.1e} standard errors."
        )));
    }
    Ok(prior)
}

impl ModelLikelihood {
    pub fn get_size(&self) -> usize {
        self.score.len()
    }

    pub fn get_diagonal(&self, i: usize) -> f64 {
        self.precision[i * self.get_size() + i]
    }
}
