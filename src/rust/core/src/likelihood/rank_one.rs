//! The rank-one update of `u` and `H` that integrates out one effect with a normal prior.

use crate::base::simd::{Simd, V};

/// Integrating out variant `k` under `N(0, t)` gives `u - mean H_k` and `H - variance H_k H_k'`, where
/// `variance = t / (1 + t H_kk)` and `mean = variance u_k` are the posterior moments of its effect. The update
/// is exact up to rounding, and negating both fields reverses it.
#[derive(Clone, Copy)]
pub struct RankOneUpdate<S: Simd> {
    pub mean: V<S>,
    pub variance: V<S>,
}

impl<S: Simd> RankOneUpdate<S> {
    /// The same update in every lane.
    #[inline(always)]
    pub fn splat(simd: S, mean: f64, variance: f64) -> Self {
        Self { mean: V::splat(simd, mean), variance: V::splat(simd, variance) }
    }

    #[inline(always)]
    pub fn apply_to_score(self, u_i: V<S>, h_ik: V<S>) -> V<S> {
        u_i.sub_product(h_ik, self.mean)
    }

    #[inline(always)]
    pub fn apply_to_precision(self, h_ij: V<S>, h_ik: V<S>, h_jk: V<S>) -> V<S> {
        h_ij.sub_product(h_ik * self.variance, h_jk)
    }

    /// The updated score and diagonal precision of the variants at `offset`. `column` is `H_k`.
    #[inline(always)]
    pub fn apply_to_buffers(
        self,
        simd: S,
        score: &[f64],
        precision: &[f64],
        column: &[f64],
        offset: usize,
    ) -> (V<S>, V<S>) {
        let h_ik = V::load(simd, column, offset);
        (
            self.apply_to_score(V::load(simd, score, offset), h_ik),
            self.apply_to_precision(V::load(simd, precision, offset), h_ik, h_ik),
        )
    }
}
