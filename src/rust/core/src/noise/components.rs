//! The covariance of the z-scores as a sum of variance components, `C = σ² R + Σ θ_k K_k`.
//!
//! With `μ = R b` the expected z-scores and `Q = b'R b`, an error `E` in the LD adds `E b` to the z-scores. The
//! first six components model that, and the others model unequal information.

use super::LdOrigin;
use super::remainder::Residual;
use super::single_effects::SingleEffectsFit;
use super::study::Study;
use crate::base::simd::get_column;
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, ColRef, Mat, MatRef, Par, unzip, zip};
use std::f64::consts::FRAC_1_SQRT_2;

/// `Q R`: error in the covariance of each genotype with the genetic value. `θ` is one over the panel's size.
const COVARIANCE: usize = 0;
/// `r_ij² s_i s_j`, where `s = μ rarity`: error in each genotype's standard deviation. `θ` is as above.
const SCALE: usize = 1;
/// `diag(s²)`: relative errors that proxies do not share.
const RELATIVE: usize = 2;
/// `diag(rarity²)`: rounding, and haplotypes that the panel lacks.
const NUGGET: usize = 3;
/// Rank one in `μ³ / Q`: a statistic that is not linear in the score, as a Wald test or a wrong `n` gives.
const CURVATURE: usize = 4;
/// Low rank in `covariate_loadings`: covariates that the study adjusted for and the LD did not.
const COVARIATE: usize = 5;
/// `r_ij min(d_i, d_j)`, where `d` is `sample_noise`: smaller samples lie within larger ones.
const NESTED: usize = 6;
/// `diag(d)`: variants lack individuals independently.
const INDEPENDENT: usize = 7;
/// `diag(imputation_noise)`.
const IMPUTATION: usize = 8;
/// Rank one in `μ imputation_noise / 2`: the attenuation of imputed variants' z-scores.
const ATTENUATION: usize = 9;
const COMPONENT_COUNT: usize = 10;

/// The panel size that is expected of the study's own LD, and of LD of unknown origin.
const OWN_LD_SIZE: f64 = 1e5;
const UNKNOWN_LD_SIZE: f64 = 1e3;
/// The number of observations that a prior counts as: one from a stated size, and an assumed one.
const STATED_FREEDOM: f64 = 1.0;
const VAGUE_FREEDOM: f64 = 0.1;
/// The same for `θ[COVARIANCE]`, whose prior is centred on `θ[SCALE]`.
const COVARIANCE_FREEDOM: f64 = 2.0;
/// The expected nugget and curvature, times the panel's size. Half a haplotype of each kind goes unseen.
const NUGGET_SHARE: f64 = 0.5;
const CURVATURE_SHARE: f64 = 0.1;
/// The share of the error in a genotype's standard deviation that its closest proxies do not have.
const RELATIVE_SHARE: f64 = 0.003;
/// Independent noise of up to this multiple of `θ[SCALE]` is put down to the LD, and not to the z-scores.
const LD_NUGGET_RATIO: f64 = 5.0;
/// An effect is projected out of the errors in so far as its chi-square exceeds this.
const MIN_PROJECTED_CHI_SQUARE: f64 = 10.0;
/// A panel of another population has few copies of some alleles, whose correlations can then be wholly wrong. The
/// chance of that and its size both grow with `θ[SCALE]`, so that tail counts as this times `θ[SCALE]²` more in
/// `θ[COVARIANCE]`. It is negligible for a matched panel, and admits errors of 1 at a `θ[SCALE]` of 0.06.
const GROSS_ERROR_FACTOR: f64 = 15.0;
/// Independent noise of up to this multiple of that tail, relative to a z-score, is also put down to the LD.
const GROSS_NUGGET_RATIO: f64 = 3.0;
/// Added to the diagonal so that `C` can be factorised when the LD is singular.
const JITTER: f64 = 1e-8;

/// A scaled inverse chi-square distribution for one coefficient, truncated above.
#[derive(Debug, Clone, Copy, Default)]
struct CoefficientPrior {
    scale: f64,
    freedom: f64,
    limit: f64,
}

/// The priors for LD of this origin. A coefficient of a kernel that is derived from `n` or `se` is about 1 if that
/// cause is present. The limits of the others are the errors of a panel of about ten individuals.
fn create_priors(origin: LdOrigin) -> [CoefficientPrior; COMPONENT_COUNT] {
    let (ld_size, ld_freedom) = match origin {
        LdOrigin::Sample { size } if size.is_finite() => (size.min(OWN_LD_SIZE), STATED_FREEDOM),
        LdOrigin::Unknown => (UNKNOWN_LD_SIZE, VAGUE_FREEDOM),
        _ => (OWN_LD_SIZE, VAGUE_FREEDOM),
    };
    let mut priors = [CoefficientPrior::default(); COMPONENT_COUNT];
    for (component, scale, freedom, limit) in [
        (COVARIANCE, 1.0 / ld_size, COVARIANCE_FREEDOM, 0.2),
        (SCALE, 1.0 / ld_size, ld_freedom, 0.1),
        (RELATIVE, RELATIVE_SHARE / ld_size, ld_freedom, 0.05),
        (NUGGET, NUGGET_SHARE / ld_size, ld_freedom, f64::INFINITY),
        (CURVATURE, CURVATURE_SHARE / ld_size, VAGUE_FREEDOM, 1.0),
        (COVARIATE, 1.0, 2.0, 10.0),
        (NESTED, 0.5, STATED_FREEDOM, 3.0),
        (INDEPENDENT, 0.5, VAGUE_FREEDOM, 3.0),
        (IMPUTATION, 0.3, VAGUE_FREEDOM, 3.0),
        (ATTENUATION, 0.5, STATED_FREEDOM, 3.0),
    ] {
        priors[component] = CoefficientPrior { scale, freedom, limit };
    }
    priors
}

/// The coefficients `θ`.
#[derive(Debug, Clone)]
pub struct VarianceComponents {
    coefficients: [f64; COMPONENT_COUNT],
    priors: [CoefficientPrior; COMPONENT_COUNT],
    /// `σ²`: the share of the trait's variance that the signals leave.
    pub residual_variance: f64,
}

/// The pilot fit on which the components depend, for the first rows of a study.
pub struct SignalFit {
    /// `B`, with a column for each effect and a row for each pivot, and `M = R B`.
    effects: Mat<f64>,
    effect_z: Mat<f64>,
    /// Their sums over the effects, `b` and `μ`.
    total: Vec<f64>,
    pub fitted_z: Vec<f64>,
    /// `Q`.
    pub explained: f64,
}

/// `C = structure + diag(diagonal) + low_rank diag(signs) low_rank'`.
pub struct Covariance {
    pub structure: LdStructure,
    pub diagonal: Vec<f64>,
    pub low_rank: Mat<f64>,
    pub signs: Vec<f64>,
}

/// The part of a covariance whose entries are `r (base + r scale_i scale_j + min(nested_i, nested_j))`.
pub struct LdStructure {
    base: f64,
    scale: Vec<f64>,
    nested: Vec<f64>,
}

impl SignalFit {
    /// `ld` has a row for each variant to fit, and a column for each pivot.
    pub fn new(ld: MatRef<f64>, fit: &SingleEffectsFit) -> Self {
        let effects = fit.get_means();
        let (effect_z, total) = (ld * &effects, fit.compute_mean());
        let fitted_z: Vec<f64> = effect_z.row_iter().map(|row| row.sum()).collect();
        let explained = compute_dot_product(&total, &fitted_z).max(JITTER);
        Self { effects, effect_z, total, fitted_z, explained }
    }

    /// `s`.
    fn compute_scale(&self, study: &Study) -> Vec<f64> {
        self.fitted_z.iter().zip(&study.rarity).map(|(mean, rarity)| mean * rarity).collect()
    }

    /// The vector of each rank-one kernel, with its component. The part along `μ` is removed: that is an effect.
    fn compute_rank_one_terms(&self, study: &Study) -> Vec<(usize, Vec<f64>)> {
        let rows = || self.fitted_z.iter().enumerate();
        let mut terms: Vec<(usize, Vec<f64>)> = vec![
            (CURVATURE, rows().map(|(_, mean)| mean.powi(3) / (1.0 + self.explained)).collect()),
            (ATTENUATION, rows().map(|(j, mean)| 0.5 * mean * study.imputation_noise[j]).collect()),
        ];
        let get_share = |j: usize| self.total[j] * self.fitted_z[j] * study.imputation_noise[j];
        let size = (0..self.total.len()).map(get_share).sum::<f64>().abs().sqrt();
        for loadings in study.covariate_loadings.col_iter() {
            terms.push((COVARIATE, rows().map(|(j, _)| size * loadings[j]).collect()));
        }
        for (_, vector) in &mut terms {
            let share = compute_dot_product(vector, &self.total) / self.explained;
            vector.iter_mut().zip(&self.fitted_z).for_each(|(value, mean)| *value -= share * mean);
        }
        terms
    }

    /// `V` such that `P N P' = N - V M' - M V'`, where `N = (s s' ∘ R ∘ R) + diag(diagonal)` and
    /// `P = I - M (B'M + c I)⁻¹ B'` removes the effects' own directions. The ridge `c` leaves out weak effects.
    fn compute_projection(&self, ld: MatRef<f64>, scale: &[f64], diagonal: &[f64]) -> Mat<f64> {
        let (effects, count) = (&self.effects, self.effects.ncols());
        let gram = effects.transpose() * self.effect_z.subrows(0, effects.nrows());
        let ridge = Mat::<f64>::identity(count, count) * MIN_PROJECTED_CHI_SQUARE;
        let contrasts = effects * (gram + ridge).partial_piv_lu().inverse();
        let mut squares = ld.to_owned();
        zip!(&mut squares).for_each(|unzip!(r)| *r *= *r);
        let mut product = squares * Mat::from_fn(effects.nrows(), count, |j, k| scale[j] * contrasts[(j, k)]);
        for k in 0..count {
            let column = product.col_as_slice_mut(k);
            column.iter_mut().zip(scale).for_each(|(value, scale)| *value *= scale);
            column
                .iter_mut()
                .zip(diagonal)
                .zip(contrasts.col_as_slice(k))
                .for_each(|((sum, d), w)| *sum += d * w);
        }
        let core = contrasts.transpose() * product.subrows(0, effects.nrows());
        product - &self.effect_z * core * 0.5
    }
}

pub fn compute_dot_product(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    ColRef::from_slice(&a[..length]).transpose() * ColRef::from_slice(&b[..length])
}

impl LdStructure {
    #[inline(always)]
    pub fn get(&self, i: usize, j: usize, r: f64) -> f64 {
        r * (self.base + r * self.scale[i] * self.scale[j] + self.nested[i].min(self.nested[j]))
    }

    /// Replaces the correlations of variant `j` with the variants from `first` on by the covariances.
    pub fn transform_column(&self, j: usize, first: usize, column: &mut [f64]) {
        let (scale, nested) = (self.scale[j], self.nested[j]);
        for ((r, other_scale), &other) in
            column.iter_mut().zip(&self.scale[first..]).zip(&self.nested[first..])
        {
            *r *= self.base + *r * other_scale * scale + if other < nested { other } else { nested };
        }
    }
}

impl Covariance {
    /// The first columns, given the same block of the LD.
    pub fn compute_columns(&self, ld: MatRef<f64>) -> Mat<f64> {
        let mut columns = ld.to_owned();
        for j in 0..ld.ncols() {
            let column = columns.col_as_slice_mut(j);
            self.structure.transform_column(j, 0, column);
            column[j] += self.diagonal[j];
        }
        let signed = Mat::from_fn(self.signs.len(), ld.ncols(), |k, j| self.signs[k] * self.low_rank[(j, k)]);
        matmul(&mut columns, Accum::Add, &self.low_rank, signed, 1.0, Par::Seq);
        columns
    }

    pub fn get_variance(&self, j: usize) -> f64 {
        let low_rank: f64 =
            self.low_rank.row(j).iter().zip(&self.signs).map(|(value, sign)| sign * value * value).sum();
        self.structure.get(j, j, 1.0) + low_rank + self.diagonal[j]
    }
}

fn get_residual_kernels(study: &Study, residual: &Residual, explained: f64) -> [(usize, f64); 5] {
    let row = residual.row;
    [
        (COVARIANCE, explained * residual.variance),
        (NUGGET, study.rarity[row].powi(2)),
        (NESTED, study.sample_noise[row] * residual.variance),
        (INDEPENDENT, study.sample_noise[row]),
        (IMPUTATION, study.imputation_noise[row]),
    ]
}

impl VarianceComponents {
    pub fn new(origin: LdOrigin) -> Self {
        let priors = create_priors(origin);
        let mut coefficients = priors.map(|prior| prior.scale);
        // The updates leave a small value slowly and a large one quickly, so these start large.
        for (component, start) in [(SCALE, 1e-3), (RELATIVE, 1e-3), (NUGGET, 1e-2)] {
            coefficients[component] = coefficients[component].max(start);
        }
        Self { coefficients, priors, residual_variance: 1.0 }
    }

    pub fn get_scale_error(&self) -> f64 {
        self.coefficients[SCALE]
    }

    /// The variance that stands for the tail of the errors in the correlations.
    pub fn get_gross_error(&self) -> f64 {
        GROSS_ERROR_FACTOR * self.coefficients[SCALE].powi(2)
    }

    /// The components under which signals are detected: the largest error in a locus competes with a signal.
    pub fn add_gross_error(&self) -> Self {
        let mut components = self.clone();
        components.coefficients[COVARIANCE] += self.get_gross_error();
        components
    }

    pub fn get_ld_size(&self) -> f64 {
        1.0 / self.coefficients[COVARIANCE]
    }

    /// The variance that LD error adds to a z-score through signals of chi-square `explained`, where `s²` is
    /// `scale_square`.
    pub fn compute_ld_variance(&self, explained: f64, scale_square: f64) -> f64 {
        self.coefficients[COVARIANCE] * explained + self.coefficients[SCALE] * scale_square
    }

    /// The variance of the error in the z-score itself of `row`, whose expected value is `mean`: that of missing
    /// individuals beyond the lead's `lead_noise`, and the independent noise beyond what haplotypes missing from the panel would cause.
    pub fn compute_measurement_variance(&self, study: &Study, row: usize, mean: f64, lead_noise: f64) -> f64 {
        let (theta, rarity) = (&self.coefficients, study.rarity[row].powi(2));
        let independent = theta[IMPUTATION] * study.imputation_noise[row]
            + rarity * (theta[NUGGET] + theta[RELATIVE] * mean * mean);
        let from_ld = LD_NUGGET_RATIO * theta[SCALE] * rarity * (1.0 + RELATIVE_SHARE * mean * mean)
            + GROSS_NUGGET_RATIO * self.get_gross_error() * (1.0 + mean * mean);
        theta[NESTED] * (study.sample_noise[row] - lead_noise).max(0.0)
            + theta[INDEPENDENT] * study.sample_noise[row]
            + study.rounding_noise[row]
            + (independent - from_ld).max(0.0)
    }

    /// The variance of a residual given the pivots, far from the signals.
    pub fn compute_residual_variance(
        &self,
        study: &Study,
        residual: &Residual,
        explained: f64,
        polygenic_variance: f64,
    ) -> f64 {
        let terms = get_residual_kernels(study, residual, explained)
            .map(|(component, x)| self.coefficients[component] * x);
        residual.variance * (self.residual_variance + polygenic_variance)
            + study.rounding_noise[residual.row]
            + terms.iter().sum::<f64>()
    }

    /// The covariance of the rows of `signal`, whose LD with the pivots is `ld`.
    ///
    /// A causal variant's correlation with itself has no error, so the LD components are projected off the
    /// signals. `Q R` becomes `Q R - μ μ'`, which leaves each signal with the error that the others cause.
    pub fn create_covariance(&self, study: &Study, ld: MatRef<f64>, signal: &SignalFit) -> Covariance {
        let (theta, row_count) = (&self.coefficients, signal.fitted_z.len());
        let mut scale = signal.compute_scale(study);
        let mut diagonal: Vec<f64> = scale.iter().map(|scale| theta[RELATIVE] * scale * scale).collect();
        scale.iter_mut().for_each(|value| *value *= theta[SCALE].sqrt());
        let mut terms = vec![(-1.0, ColRef::from_slice(&signal.fitted_z) * theta[COVARIANCE].sqrt())];
        for (component, vector) in signal.compute_rank_one_terms(study) {
            terms.push((1.0, ColRef::from_slice(&vector) * theta[component].sqrt()));
        }
        // v m' + m v' is a difference of two squares, which are balanced to limit cancellation.
        let balance = (theta[SCALE] + theta[RELATIVE]).sqrt();
        for (v, m) in
            signal.compute_projection(ld, &scale, &diagonal).col_iter().zip(signal.effect_z.col_iter())
        {
            terms.extend(
                [1.0, -1.0].map(|sign| (-sign, (v / balance + m * (sign * balance)) * FRAC_1_SQRT_2)),
            );
        }

        for (j, variance) in diagonal.iter_mut().enumerate() {
            *variance += JITTER
                + study.rounding_noise[j]
                + theta[NUGGET] * study.rarity[j].powi(2)
                + theta[INDEPENDENT] * study.sample_noise[j]
                + theta[IMPUTATION] * study.imputation_noise[j];
        }
        Covariance {
            structure: LdStructure {
                base: self.residual_variance + theta[COVARIANCE] * signal.explained,
                scale,
                nested: (0..row_count).map(|j| theta[NESTED] * study.sample_noise[j]).collect(),
            },
            diagonal,
            low_rank: Mat::from_fn(row_count, terms.len(), |j, k| terms[k].1[j]),
            signs: terms.iter().map(|term| term.0).collect(),
        }
    }

    /// One fixed-point step towards the posterior mode (MacKay 1992), given the inverse `P` of the marginal
    /// covariance of the pivots' z-scores and `a = P z`: `θ <- (θ² a'K a + ν θ₀) / (θ tr(P K) + ν)`.
    #[expect(clippy::too_many_arguments, reason = "the evidence of the pivots and of the remainder")]
    pub fn update(
        &mut self,
        study: &Study,
        ld: MatRef<f64>,
        signal: &SignalFit,
        inverse: MatRef<f64>,
        a: &[f64],
        remainder: &[Residual],
        polygenic_variance: f64,
    ) {
        let (scale, count) = (signal.compute_scale(study), a.len());
        let (mut quadratic, mut trace) = ([0.0; COMPONENT_COUNT], [0.0; COMPONENT_COUNT]);
        for (component, vector) in signal.compute_rank_one_terms(study) {
            quadratic[component] += compute_dot_product(&vector, a).powi(2);
            trace[component] +=
                ColRef::from_slice(&vector).transpose() * (inverse * ColRef::from_slice(&vector));
        }
        let mut kernel = vec![0.0; count];
        for j in 0..count {
            let (r, precision) = (get_column(ld, j), get_column(inverse, j));
            let mut add_column = |component: usize, factor: f64, column: &[f64]| {
                quadratic[component] += factor * a[j] * compute_dot_product(column, a);
                trace[component] += factor * compute_dot_product(column, precision);
            };
            add_column(COVARIANCE, signal.explained, r);
            kernel.iter_mut().zip(r).zip(&scale).for_each(|((entry, r), scale)| *entry = r * r * scale);
            add_column(SCALE, scale[j], &kernel);
            let own = study.sample_noise[j];
            if own > 0.0 {
                let pairs = kernel.iter_mut().zip(r).zip(&study.sample_noise);
                pairs.for_each(|((entry, r), other)| *entry = r * other.min(own));
                add_column(NESTED, 1.0, &kernel);
            }
            for (component, variance) in [
                (RELATIVE, scale[j].powi(2)),
                (NUGGET, study.rarity[j].powi(2)),
                (INDEPENDENT, own),
                (IMPUTATION, study.imputation_noise[j]),
            ] {
                quadratic[component] += variance * a[j] * a[j];
                trace[component] += variance * precision[j];
            }
        }
        for residual in remainder {
            let total = self.compute_residual_variance(study, residual, signal.explained, polygenic_variance);
            for (component, variance) in get_residual_kernels(study, residual, signal.explained) {
                quadratic[component] += residual.weight * variance * residual.square / (total * total);
                trace[component] += residual.weight * variance / total;
            }
        }
        for component in (0..COMPONENT_COUNT).rev() {
            let (theta, CoefficientPrior { scale, freedom, limit }) =
                (self.coefficients[component], self.priors[component]);
            // Both measure the panel's size, and `SCALE` does so where the LD is singular and signals cannot.
            let scale = if component == COVARIANCE { self.coefficients[SCALE] } else { scale };
            let sum_of_squares = theta * theta * quadratic[component].max(0.0) + freedom * scale;
            self.coefficients[component] =
                limit.min(sum_of_squares / (theta * trace[component].max(0.0) + freedom));
        }
    }
}
