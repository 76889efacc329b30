//! The prior of one variant's effects in several studies, and its integral.
//!
//! Given a variance `t` from the effect prior, the effects are `N(0, t Σ)`. A pattern is one value of `Σ`: a set
//! of studies in which the variant acts, and one correlation between its effects in those.

use crate::base::simd::{Simd, V};

pub const MAX_STUDIES: usize = 8;
/// The correlations of a variant that acts in every study, with their prior probabilities: one population, the
/// usual estimate between continental ancestries, and heterogeneity.
const CORRELATIONS: [(f64, f64); 3] = [(0.99, 0.35), (0.8, 0.35), (0.3, 0.1)];
/// The correlation of a variant that acts in all studies but one.
const SUBSET_CORRELATION: f64 = 0.8;

pub struct Pattern {
    /// In ascending order.
    pub studies: Vec<usize>,
    pub log_prior: f64,
    /// The diagonal and off-diagonal entries of `Σ⁻¹`.
    inverse: (f64, f64),
    /// The pivots of `Σ⁻¹ = L D L'`.
    pivots: [f64; MAX_STUDIES],
}

/// The likelihood `exp(u'b - b'P b / 2)` of the effects of one variant in each lane. `P` is the lower triangle.
#[derive(Clone, Copy)]
pub struct EffectsLikelihood<S: Simd> {
    pub score: [V<S>; MAX_STUDIES],
    pub precision: [[V<S>; MAX_STUDIES]; MAX_STUDIES],
}

/// The likelihood among the studies of one pattern, and the factorisation `Σ⁻¹ / t + P = L D L'`. `N` is the
/// number of those studies, so that loops are unrolled, or else [`MAX_STUDIES`].
pub struct Factorisation<'a, S: Simd, const N: usize> {
    pattern: &'a Pattern,
    score: [V<S>; N],
    precision: [[V<S>; N]; N],
    lower: [[V<S>; N]; N],
    inverse_pivots: [V<S>; N],
    /// `L⁻¹ u`.
    whitened_score: [V<S>; N],
}

/// Evaluates `$body` with `$name` bound to the [`Factorisation`] of the best size.
macro_rules! with_factorisation {
    (|$name:ident = ($likelihood:expr, $pattern:expr)| $body:expr) => {
        with_factorisation!($name, $likelihood, $pattern, $body, 1 => 1, 2 => 2, 3 => 3, _ => MAX_STUDIES)
    };
    ($name:ident, $likelihood:expr, $pattern:expr, $body:expr, $($count:pat => $size:expr),*) => {
        match $pattern.studies.len() {
            $($count => {
                let mut $name = Factorisation::<_, { $size }>::new($likelihood, $pattern);
                $body
            })*
        }
    };
}
pub(super) use with_factorisation;

/// The rest of the prior probability goes in equal shares to each study alone, and to all but each.
pub fn create_patterns(study_count: usize) -> Vec<Pattern> {
    let all = || 0..study_count;
    let mut subsets: Vec<Vec<usize>> = all().map(|study| vec![study]).collect();
    if study_count > 2 {
        subsets.extend(all().map(|absent| all().filter(|&study| study != absent).collect()));
    }
    let subset_prior = (1.0 - CORRELATIONS.iter().map(|node| node.1).sum::<f64>()) / subsets.len() as f64;
    let shared = CORRELATIONS.map(|(correlation, prior)| Pattern::new(all().collect(), correlation, prior));
    let partial = subsets.into_iter().map(|studies| Pattern::new(studies, SUBSET_CORRELATION, subset_prior));
    shared.into_iter().chain(partial).collect()
}

impl<S: Simd> EffectsLikelihood<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zeros = [V::splat(simd, 0.0); MAX_STUDIES];
        Self { score: zeros, precision: [zeros; MAX_STUDIES] }
    }
}

impl Pattern {
    pub fn new(studies: Vec<usize>, correlation: f64, prior: f64) -> Self {
        // The determinant of `Σ` among `count` studies, over `(1 - ρ)^(count - 1)`.
        let get_spread = |count: usize| 1.0 + (count as f64 - 1.0) * correlation;
        let off_diagonal = -correlation / ((1.0 - correlation) * get_spread(studies.len()));
        // Each is the precision of an effect given the later ones.
        let pivots = std::array::from_fn(|i| {
            let count = studies.len().saturating_sub(i).max(1);
            get_spread(count - 1) / ((1.0 - correlation) * get_spread(count))
        });
        let inverse = (1.0 / (1.0 - correlation) + off_diagonal, off_diagonal);
        Self { studies, log_prior: prior.ln(), inverse, pivots }
    }

    /// The entry of `Σ⁻¹` for two of the pattern's studies.
    pub fn get_inverse(&self, is_diagonal: bool) -> f64 {
        if is_diagonal { self.inverse.0 } else { self.inverse.1 }
    }

    pub fn compute_log_determinant(&self, variance: f64) -> f64 {
        self.pivots[..self.studies.len()].iter().map(|pivot| variance / pivot).product::<f64>().ln()
    }
}

impl<'a, S: Simd, const N: usize> Factorisation<'a, S, N> {
    #[inline(always)]
    pub fn new(likelihood: &EffectsLikelihood<S>, pattern: &'a Pattern) -> Self {
        let zeros = [likelihood.score[0].splat_like(0.0); N];
        let (score, precision, lower) = (zeros, [zeros; N], [zeros; N]);
        let mut result =
            Self { pattern, score, precision, lower, inverse_pivots: zeros, whitened_score: zeros };
        for i in 0..result.get_size() {
            result.score[i] = likelihood.score[pattern.studies[i]];
            for j in 0..i + 1 {
                result.precision[i][j] = likelihood.precision[pattern.studies[i]][pattern.studies[j]];
            }
        }
        result
    }

    #[inline(always)]
    fn get_size(&self) -> usize {
        if N == MAX_STUDIES { self.pattern.studies.len().min(N) } else { N }
    }

    /// The Bayes factor under `N(0, variance Σ)`, as `(exponent, factor²)`: `u'(Σ⁻¹ / t + P)⁻¹ u / 2` and
    /// `1 / det(I + t Σ P)`. It is exact up to rounding. No pivot falls below the prior's, as it could if `P`
    /// came from indefinite LD.
    #[inline(always)]
    pub fn integrate(&mut self, variance: f64) -> (V<S>, V<S>) {
        let (pattern, one, inverse_variance) = (self.pattern, self.score[0].splat_like(1.0), 1.0 / variance);
        let (diagonal, off_diagonal) =
            (pattern.inverse.0 * inverse_variance, pattern.inverse.1 * inverse_variance);
        let (mut chi_square, mut shrinkage, mut scaled_row) = (one.splat_like(0.0), one, [one; N]);
        for i in 0..self.get_size() {
            let (mut pivot, mut score) = (self.precision[i][i] + diagonal, self.score[i]);
            for j in 0..i {
                let mut entry = self.precision[i][j] + off_diagonal;
                for (&scaled, &lower) in scaled_row[..j].iter().zip(&self.lower[j]) {
                    entry = entry.sub_product(scaled, lower);
                }
                let multiplier = entry * self.inverse_pivots[j];
                (scaled_row[j], self.lower[i][j]) = (entry, multiplier);
                pivot = pivot.sub_product(entry, multiplier);
                score = score.sub_product(multiplier, self.whitened_score[j]);
            }
            let prior_pivot = one.splat_like(pattern.pivots[i] * inverse_variance);
            let inverse_pivot = pivot.max(prior_pivot).recip();
            (self.inverse_pivots[i], self.whitened_score[i]) = (inverse_pivot, score);
            chi_square = (score * inverse_pivot).mul_add(score, chi_square);
            shrinkage *= inverse_pivot * prior_pivot;
        }
        (chi_square * 0.5, shrinkage)
    }

    /// The posterior mean and variance of `Σ weights[s] b_s` in the first lane, after [`Self::integrate`].
    pub fn compute_moments(&self, weights: &[f64]) -> (f64, f64) {
        let (mut whitened, mut mean, mut variance) = ([0.0; MAX_STUDIES], 0.0, 0.0);
        for (i, &study) in self.pattern.studies.iter().enumerate() {
            whitened[i] =
                weights[study] - (0..i).map(|j| self.lower[i][j].first() * whitened[j]).sum::<f64>();
            mean += whitened[i] * self.inverse_pivots[i].first() * self.whitened_score[i].first();
            variance += whitened[i] * self.inverse_pivots[i].first() * whitened[i];
        }
        (mean, variance)
    }
}
