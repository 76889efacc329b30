//! The z-score of a p-value.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, TAU};

/// erfc underflows a little beyond this z.
const MAX_DIRECT_Z: f64 = 35.0;

/// ln Q(z), where Q is the normal upper tail, and the hazard phi(z) / Q(z).
fn compute_log_tail(z: f64) -> (f64, f64) {
    let log_density = -0.5 * (z * z + TAU.ln());
    if z < MAX_DIRECT_Z {
        let tail = 0.5 * libm::erfc(z * FRAC_1_SQRT_2);
        return (tail.ln(), log_density.exp() / tail);
    }
    // The continued fraction of the hazard; five terms have a relative error under 1e-15 here.
    let hazard = (1..=5).rev().fold(z, |tail, k| z + f64::from(k) / tail);
    (log_density - hazard.ln(), hazard)
}

/// The |z| of a two-sided p-value, with an error under 1e-9, and its derivative in `neg_log10_p`.
///
/// This takes one Halley step on ln Q(z) from formula 26.2.23 of Abramowitz and Stegun.
pub(super) fn convert_p_to_z(neg_log10_p: f64) -> (f64, f64) {
    let target = -neg_log10_p * LN_10 - LN_2;
    let t = (-2.0 * target).sqrt();
    let z = t
        - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    let (log_tail, hazard) = compute_log_tail(z);
    let newton_step = (log_tail - target) / hazard;
    let z = z + newton_step / (1.0 + 0.5 * newton_step * (hazard - z));
    (if neg_log10_p > 0.0 { z.max(0.0) } else { 0.0 }, LN_10 / hazard)
}
