//! The integral over one variant's effect, `∫ exp(u b - h b² / 2) prior(b) db`, and its moments.

use crate::base::simd::{Simd, V, vectorised};
use std::borrow::Cow;

/// One normal component of a prior.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Node {
    pub variance: f64,
    pub log_weight: f64,
}

/// A prior in the representation that is fastest to integrate.
#[derive(Debug, Clone, Copy)]
pub enum Kernel<'a> {
    Laplace { rate: f64 },
    Normal { variance: f64 },
    Mixture(&'a [Node]),
}

/// `factor * exp(exponent)`, where `factor` neither overflows nor underflows.
#[derive(Debug, Clone, Copy)]
pub struct ScaledValue<S: Simd> {
    pub exponent: V<S>,
    pub factor: V<S>,
}

impl<S: Simd> ScaledValue<S> {
    /// The value times `exp(log_scale)`.
    #[inline(always)]
    pub fn multiply_by_exp(self, log_scale: V<S>) -> V<S> {
        self.factor * (self.exponent + log_scale).exp()
    }

    #[inline(always)]
    pub fn ln(&self, lane: usize) -> f64 {
        self.exponent.lanes()[lane] + self.factor.lanes()[lane].ln()
    }
}

/// The integral, and the mean and variance of the effect under the normalised integrand.
#[derive(Debug, Clone, Copy)]
pub struct Moments<S: Simd> {
    pub integral: ScaledValue<S>,
    pub mean: V<S>,
    pub variance: V<S>,
}

/// `exp(x²) erfc(x)` for `x >= 0`, as the numerator and denominator of a minimax rational approximation with
/// error at most 8e-13.
#[inline(always)]
fn compute_erfcx<S: Simd>(x: V<S>) -> (V<S>, V<S>) {
    const NUMERATOR: [f64; 8] = [
        1.0,
        1.9329346837445396,
        1.8263990483273762,
        1.0668308015192731,
        0.4127227314154376,
        0.10585920590686748,
        0.016831731793340222,
        0.0013130475063877873,
    ];
    const DENOMINATOR: [f64; 9] = [
        1.0,
        3.0613138507573976,
        4.280721824422349,
        3.58804701907386,
        1.9835604922512329,
        0.7464487135803664,
        0.18879421543778424,
        0.029833467833418545,
        0.002327316109118919,
    ];
    (x.evaluate_polynomial(&NUMERATOR), x.evaluate_polynomial(&DENOMINATOR))
}

/// The Laplace integral over the half-line where `b` has the sign of `u` (`same_sign`) and over the other:
/// `(rate / 2) sqrt(π / 2h) erfcx((rate ∓ |u|) / sqrt(2h))`, both divided by `exp(exponent)`.
struct HalfLineIntegrals<S: Simd> {
    same_sign: V<S>,
    opposite_sign: V<S>,
    exponent: V<S>,
    /// `exp(-exponent)`.
    inverse_scale: V<S>,
    precision: V<S>,
}

/// `h`, bounded below by `1e-18 rate²` to prevent overflow.
#[inline(always)]
fn clamp_precision<S: Simd>(h: V<S>, rate: f64) -> V<S> {
    h.max(h.splat_like(1e-18 * rate * rate))
}

#[inline(always)]
fn integrate_laplace_half_lines<S: Simd>(rate: f64, u: V<S>, h: V<S>) -> HalfLineIntegrals<S> {
    let zero = u.splat_like(0.0);
    let precision = clamp_precision(h, rate);
    let erfcx_scale = (h.splat_like(0.5) / precision).sqrt();
    let excess = (u.abs() - rate) * erfcx_scale;
    let (same_numerator, same_denominator) = compute_erfcx(excess.abs());
    let (opposite_numerator, opposite_denominator) = compute_erfcx((u.abs() + rate) * erfcx_scale);
    let exponent = excess.max(zero) * excess;
    let inverse_scale = (-exponent).exp();
    let prefactor = erfcx_scale * (0.5 * rate * std::f64::consts::PI.sqrt());
    let common_factor = prefactor * inverse_scale / (same_denominator * opposite_denominator);
    let same_sign = same_numerator * opposite_denominator * common_factor;
    // erfcx(-x) = 2 exp(x²) - erfcx(x)
    let same_sign = excess.select_if_less(zero, same_sign, prefactor + prefactor - same_sign);
    HalfLineIntegrals {
        same_sign,
        opposite_sign: opposite_numerator * same_denominator * common_factor,
        exponent,
        inverse_scale,
        precision,
    }
}

/// With half-line probabilities `p` and `q = 1 - p` and integral `Z`, the mean is
/// `sign(u) (|u| - rate (p - q)) / h` and the variance is `1 / h + rate² (4 p q - 1 / Z) / h²`. The relative
/// error of the variance is below 1e-3.
#[inline(always)]
fn compute_laplace_moments<S: Simd>(rate: f64, u: V<S>, h: V<S>) -> Moments<S> {
    let HalfLineIntegrals { same_sign, opposite_sign, exponent, inverse_scale, precision } =
        integrate_laplace_half_lines(rate, u, h);
    let total = same_sign + opposite_sign;
    let joint_inverse = (total * precision).recip();
    let (inverse_total, inverse_precision) = (joint_inverse * precision, joint_inverse * total);
    let mut mean = (u.abs() - (same_sign - opposite_sign) * inverse_total * rate) * inverse_precision;
    let variance_correction =
        (same_sign * opposite_sign * inverse_total * 4.0 - inverse_scale) * inverse_total * (rate * rate);
    let mut variance = variance_correction.mul_add(inverse_precision, u.splat_like(1.0)) * inverse_precision;
    // As `h` tends to 0 those expressions suffer cancellation, so use the limit: an asymmetric Laplace
    // density.
    let decay_rate = u.splat_like(rate) - u.abs();
    let prior_dominance = decay_rate * decay_rate.abs() * inverse_precision;
    const MAX_PRIOR_DOMINANCE: f64 = 5000.0;
    if prior_dominance.reduce_max() > MAX_PRIOR_DOMINANCE {
        let (right, left) = (decay_rate.recip(), (u.abs() + rate).recip());
        mean = prior_dominance.select_if_less(u.splat_like(MAX_PRIOR_DOMINANCE), mean, right - left);
        variance = prior_dominance.select_if_less(
            u.splat_like(MAX_PRIOR_DOMINANCE),
            variance,
            right * right + left * left,
        );
    }
    Moments {
        integral: ScaledValue { exponent, factor: total },
        mean: u.select_if_less(u.splat_like(0.0), -mean, mean),
        variance,
    }
}

/// Under `N(0, t)` the integral is `exp(g u² / 2) / sqrt(1 + t h)` with `g = t / (1 + t h)`.
#[inline(always)]
pub fn compute_normal_moments<S: Simd>(t: V<S>, u: V<S>, h: V<S>) -> Moments<S> {
    let shrinkage = t.mul_add(h.max(h.splat_like(0.0)), h.splat_like(1.0)).recip();
    let variance = t * shrinkage;
    let mean = variance * u;
    Moments { integral: ScaledValue { exponent: mean * u * 0.5, factor: shrinkage.sqrt() }, mean, variance }
}

#[inline(always)]
fn compute_mixture_moments<S: Simd>(nodes: &[Node], u: V<S>, h: V<S>) -> Moments<S> {
    let mut exponent = u.splat_like(f64::NEG_INFINITY);
    for node in nodes {
        exponent = exponent.max(
            compute_normal_moments(u.splat_like(node.variance), u, h).integral.exponent + node.log_weight,
        );
    }
    let (mut factor, mut first_moment, mut second_moment) =
        (u.splat_like(0.0), u.splat_like(0.0), u.splat_like(0.0));
    for node in nodes {
        let component = compute_normal_moments(u.splat_like(node.variance), u, h);
        let weight = component.integral.multiply_by_exp(u.splat_like(node.log_weight) - exponent);
        factor += weight;
        first_moment += weight * component.mean;
        second_moment += weight * component.mean.mul_add(component.mean, component.variance);
    }
    let mean = first_moment / factor;
    Moments {
        integral: ScaledValue { exponent, factor },
        mean,
        variance: (second_moment / factor).sub_product(mean, mean),
    }
}

impl<'a> Kernel<'a> {
    pub fn from_nodes(nodes: &'a [Node]) -> Self {
        match nodes {
            [node] => Self::Normal { variance: node.variance },
            _ => Self::Mixture(nodes),
        }
    }

    /// The nodes of a kernel that has no closed form.
    pub fn get_nodes(self) -> Cow<'a, [Node]> {
        match self {
            Self::Normal { variance } => vec![Node { variance, log_weight: 0.0 }].into(),
            Self::Mixture(nodes) => nodes.into(),
            Self::Laplace { .. } => unreachable!("the Laplace kernel has no nodes"),
        }
    }

    /// The Bayes factor of a variant with score `u` and precision `h`. The Laplace form has the error of
    /// [`compute_erfcx`]; the others are exact up to rounding.
    #[inline(always)]
    pub fn integrate<S: Simd>(self, u: V<S>, h: V<S>) -> ScaledValue<S> {
        if let Self::Laplace { rate } = self {
            let half_lines = integrate_laplace_half_lines(rate, u, h);
            return ScaledValue {
                exponent: half_lines.exponent,
                factor: half_lines.same_sign + half_lines.opposite_sign,
            };
        }
        self.compute_moments(u, h).integral
    }

    /// Only the `exponent` of [`Kernel::integrate`], which is much cheaper.
    #[inline(always)]
    pub fn compute_exponent<S: Simd>(self, u: V<S>, h: V<S>) -> V<S> {
        match self {
            Self::Laplace { rate } => {
                let excess = (u.abs() - rate).max(u.splat_like(0.0));
                excess * excess * 0.5 / clamp_precision(h, rate)
            }
            _ => self.integrate(u, h).exponent,
        }
    }

    /// The log of [`Kernel::integrate`] for each element of the padded buffers.
    pub fn compute_log_integrals(self, scores: &[f64], precisions: &[f64]) -> Vec<f64> {
        let kernel = self;
        vectorised!(|simd: S, kernel: Kernel<'a>, scores: &'a [f64], precisions: &'a [f64]| -> Vec<f64> {
            let mut log_integrals = Vec::with_capacity(scores.len());
            for offset in V::<S>::iterate_offsets(scores) {
                let value =
                    kernel.integrate(V::load(simd, scores, offset), V::load(simd, precisions, offset));
                log_integrals.extend((0..V::<S>::LANES).map(|lane| value.ln(lane)));
            }
            log_integrals
        })
    }

    #[inline(always)]
    pub fn compute_moments<S: Simd>(self, u: V<S>, h: V<S>) -> Moments<S> {
        match self {
            Self::Laplace { rate } => compute_laplace_moments(rate, u, h),
            Self::Normal { variance } => compute_normal_moments(u.splat_like(variance), u, h),
            Self::Mixture(nodes) => compute_mixture_moments(nodes, u, h),
        }
    }

    /// The approximate time of [`Kernel::integrate`] per lane, in nanoseconds.
    pub fn estimate_cost(self) -> f64 {
        match self {
            Self::Laplace { .. } => 2.0,
            Self::Normal { .. } => 1.0,
            Self::Mixture(nodes) => nodes.len() as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::scalar;

    /// The log integral, mean and variance by Simpson's rule on each side of `b = 0`.
    fn integrate_by_simpson(rate: f64, u: f64, h: f64) -> [f64; 3] {
        let mode = (u.abs() - rate).max(0.0) / h;
        let max_exponent = 0.5 * mode * mode * h;
        let step = (mode + (12.0 / h.sqrt()).min(40.0 / (rate - u.abs()).max(0.0))) / 200_000.0;
        let mut sums = [0.0; 3];
        for k in -200_000i32..=200_000 {
            let b = f64::from(k) * step;
            let density = (u * b - 0.5 * h * b * b - rate * b.abs() - max_exponent).exp();
            let weight = density * if k % 2 == 0 { 2.0 } else { 4.0 } * step / 3.0 * rate / 2.0;
            sums = [sums[0] + weight, sums[1] + weight * b, sums[2] + weight * b * b];
        }
        let mean = sums[1] / sums[0];
        [max_exponent + sums[0].ln(), mean, sums[2] / sums[0] - mean * mean]
    }

    #[test]
    fn laplace_closed_form_agrees_with_numerical_integration() {
        for rate in [0.01, 0.4, 3.0, 20.0, 500.0] {
            for u in [0.0, -0.3, 2.5, -9.0, 200.0] {
                let actual = Kernel::Laplace { rate }.compute_moments(scalar(u), scalar(1.0));
                let [log_integral, mean, variance] = integrate_by_simpson(rate, u, 1.0);
                assert!((actual.integral.ln(0) - log_integral).abs() < 1e-9, "{rate} {u}");
                assert!((actual.mean.first() - mean).abs() < 1e-4 * variance.sqrt(), "{rate} {u}");
                assert!((actual.variance.first() / variance - 1.0).abs() < 1e-3, "{rate} {u}");
            }
        }
    }

    #[test]
    fn zero_precision_gives_a_bayes_factor_of_one() {
        for kernel in [Kernel::Laplace { rate: 7.0 }, Kernel::Normal { variance: 0.04 }] {
            assert!(kernel.integrate(scalar(0.0), scalar(0.0)).ln(0).abs() < 1e-11);
        }
    }
}
