//! The Laplace integral of [`super::kernel`] in single precision, for the sampler's inner loop.
//!
//! It is separate from the `f64` form for speed: a register has twice the lanes, and an error of 1e-5 permits
//! polynomials of about half the degree. The compiler vectorises these loops, and each is short so that
//! iterations overlap in the pipeline.

use crate::base::simd::{Simd, V};
use std::f32::consts::{LN_2, LOG2_E, PI};

/// The bound on the relative error of a weight.
pub const MAX_RELATIVE_ERROR: f64 = 1e-5;

/// `a b + c`, fused except on the scalar instruction set, where fusion may be emulated in software.
#[inline(always)]
fn mul_add<S: Simd>(a: f32, b: f32, c: f32) -> f32 {
    if V::<S>::LANES > 1 { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
fn evaluate_polynomial<S: Simd, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[..N - 1]
        .iter()
        .rev()
        .fold(coefficients[N - 1], |sum, &coefficient| mul_add::<S>(sum, x, coefficient))
}

/// The exponential of `x <= 0`, with relative error below 5e-6. Returns 0 below -40, so that products are not
/// subnormal.
#[inline(always)]
fn exp<S: Simd>(x: f32) -> f32 {
    // Adding this leaves round(x / ln 2) + 127 in the low bits.
    const ROUNDING_OFFSET: f32 = (3 << 22) as f32 + 127.0;
    const MINIMAX: [f32; 6] = [1.0, LN_2, 0.240_221_2, 0.055_507_13, 0.009_675_55, 0.001_327_65];
    let rounded = mul_add::<S>(x, LOG2_E, ROUNDING_OFFSET);
    let value = evaluate_polynomial::<S, _>(mul_add::<S>(x, LOG2_E, ROUNDING_OFFSET - rounded), MINIMAX)
        * f32::from_bits(rounded.to_bits() << 23);
    if x > -40.0 { value } else { 0.0 }
}

/// `exp(x²) erfc(x)` for `x >= 0`, as `t P(t)` with `t = 1 / (1 + 0.4 x)` and a minimax polynomial `P`.
#[inline(always)]
fn compute_erfcx<S: Simd>(x: f32) -> f32 {
    const MINIMAX: [f32; 7] =
        [0.225_676_92, 0.225_657_39, 0.206_944_29, 0.182_134_7, 0.068_068_37, 0.186_820_3, -0.095_306_75];
    let t = 1.0 / mul_add::<S>(x, 0.4, 1.0);
    t * evaluate_polynomial::<S, _>(t, MINIMAX)
}

#[inline(always)]
pub fn exp_in_place<S: Simd>(values: &mut [f32]) {
    for value in values {
        *value = exp::<S>(*value);
    }
}

/// Multiplies each weight by the `factor` of [`Kernel::integrate`](super::kernel::Kernel::integrate) for a
/// Laplace prior of rate 1, with relative error below [`MAX_RELATIVE_ERROR`]. Each excess is `|score| - 1`.
/// Overwrites `excesses` and `precisions`.
#[inline(always)]
pub fn apply_laplace_factors<S: Simd>(weights: &mut [f32], excesses: &mut [f32], precisions: &mut [f32]) {
    for precision in precisions.iter_mut() {
        *precision = (0.5 / if *precision > 1e-18 { *precision } else { 1e-18 }).sqrt();
    }
    let erfcx_scales = precisions;
    for ((weight, excess), erfcx_scale) in
        weights.iter_mut().zip(excesses.iter_mut()).zip(erfcx_scales.iter_mut())
    {
        *weight *= *erfcx_scale * (0.5 * PI.sqrt());
        *excess *= *erfcx_scale;
        *erfcx_scale = compute_erfcx::<S>(mul_add::<S>(*erfcx_scale, 2.0, *excess))
            - compute_erfcx::<S>(excess.abs()).copysign(*excess);
    }
    let erfcx_sums = erfcx_scales;
    for ((weight, &excess), &erfcx_sums) in weights.iter_mut().zip(excesses.iter()).zip(erfcx_sums.iter()) {
        let factor_above_threshold = mul_add::<S>(erfcx_sums, exp::<S>(-excess * excess), 2.0);
        *weight *= if excess.is_sign_positive() { factor_above_threshold } else { erfcx_sums };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::{Scalar, scalar};
    use crate::prior::kernel::Kernel;

    #[test]
    fn single_precision_agrees_with_double() {
        for x in (0..400).map(|k| -0.0999 * k as f32) {
            assert!((exp::<Scalar>(x) / x.exp() - 1.0).abs() < 5e-6, "{x}");
        }
        assert_eq!(exp::<Scalar>(f32::NEG_INFINITY), 0.0);
        for precision in [0.0, 1e-12, 1e-4, 0.3, 1.0, 50.0, 1e6, 1e14] {
            for (z, shift) in
                (0..60).map(|k| 1.2f64.powi(k) / 100.0).zip([0.0, 0.999, 1.0].into_iter().cycle())
            {
                let score = shift + z * f64::sqrt(precision);
                let expected =
                    Kernel::Laplace { rate: 1.0 }.integrate(scalar(score), scalar(precision)).factor;
                let mut weight = [1.0];
                apply_laplace_factors::<Scalar>(
                    &mut weight,
                    &mut [(score - 1.0) as f32],
                    &mut [precision as f32],
                );
                let error = f64::from(weight[0]) / expected.first() - 1.0;
                assert!(error.abs() < MAX_RELATIVE_ERROR, "{score} {precision}: {error}");
            }
        }
    }
}
