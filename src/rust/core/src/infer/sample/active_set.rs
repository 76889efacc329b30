//! Restricts sweeps to an active set that omits most low-PIP variants, leaving the posterior invariant.
//!
//! Each variant has a phase on the unit circle, and is active while the phase is below its duty cycle. The
//! phase is uniform on the circle for a non-member, and uniform below the duty cycle for a member. Given the
//! phases, the posterior is therefore that of the active variants with each prior weight divided by its duty
//! cycle, and averages over it are unbiased.

use rand::{Rng, RngExt};

/// A variant with at least this PIP is always active. Below it, the duty cycle is linear in the PIP.
const ALWAYS_ACTIVE_PIP: f64 = 0.008;
/// Duty cycles are multiples of its reciprocal, so each variant's duty cycle is exact over this many active
/// sets.
pub const SCHEDULE_PERIOD: usize = 64;
const MIN_DUTY_CYCLE: f64 = 0.04;
/// A sweep over fewer variants is not faster.
const MIN_ACTIVE_COUNT: f64 = 48.0;

pub struct ActiveSetSchedule {
    /// Each variant's maximum active phase.
    max_phase: Vec<u32>,
    /// The negative log of each duty cycle.
    pub log_weight_offset: Vec<f64>,
}

impl ActiveSetSchedule {
    /// `share` multiplies every duty cycle.
    pub fn new(pip: &[f64], share: f64) -> Self {
        let min_duty_cycle = (share * MIN_DUTY_CYCLE.max(MIN_ACTIVE_COUNT / pip.len() as f64))
            .max(1.0 / SCHEDULE_PERIOD as f64);
        let duty_cycle = |pip: &f64| {
            ((min_duty_cycle + share * pip / ALWAYS_ACTIVE_PIP).min(1.0) * SCHEDULE_PERIOD as f64).round()
                / SCHEDULE_PERIOD as f64
        };
        let duty_cycles = || pip.iter().map(duty_cycle);
        Self {
            max_phase: duty_cycles().map(|duty_cycle| (duty_cycle * f64::from(u32::MAX)) as u32).collect(),
            log_weight_offset: duty_cycles().map(|duty_cycle| -duty_cycle.ln()).collect(),
        }
    }

    /// Advances the phases and returns the active variants. Rotating a phase by its duty cycle keeps it
    /// uniform and activates the variant at regular intervals, which has much lower variance than independent
    /// draws.
    pub fn draw_active_set(
        &self,
        phases: &mut [u32],
        members: impl Iterator<Item = usize>,
        rng: &mut impl Rng,
    ) -> Vec<usize> {
        phases
            .iter_mut()
            .zip(&self.max_phase)
            .for_each(|(phase, max_phase)| *phase = phase.wrapping_add(*max_phase));
        members.for_each(|j| phases[j] = rng.random_range(0..=self.max_phase[j]));
        let (mut active_indices, mut count) = (vec![0; phases.len()], 0);
        for (j, (phase, max_phase)) in phases.iter().zip(&self.max_phase).enumerate() {
            active_indices[count] = j;
            count += usize::from(phase <= max_phase);
        }
        active_indices.truncate(count);
        active_indices
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn members_are_always_active_and_other_variants_follow_their_duty_cycle() {
        let pip: Vec<f64> = (0..2000).map(|j| 0.99f64.powi(j)).collect();
        let (schedule, mut rng) = (ActiveSetSchedule::new(&pip, 1.0), ChaCha8Rng::seed_from_u64(1));
        let mut phases: Vec<u32> = pip.iter().map(|_| rng.random()).collect();
        let mut counts = vec![0.0; pip.len()];
        for _ in 0..SCHEDULE_PERIOD {
            schedule
                .draw_active_set(&mut phases, [1999].into_iter(), &mut rng)
                .iter()
                .for_each(|&j| counts[j] += 1.0);
        }
        assert_eq!(counts.pop(), Some(SCHEDULE_PERIOD as f64));
        assert!(counts.iter().sum::<f64>() < (1000 * SCHEDULE_PERIOD) as f64);
        for (count, log_weight_offset) in counts.iter().zip(&schedule.log_weight_offset) {
            assert!((count - SCHEDULE_PERIOD as f64 * (-log_weight_offset).exp()).abs() < 1e-9);
        }
    }
}
