//! Gauss quadrature rules for a prior's mixing distribution, which need far fewer nodes than the trapezoid
//! rule.

use crate::base::log_space::log_sum_exp;
use crate::base::simd::{Buffer, V, scalar, vectorised};
use crate::prior::effect::Prior;
use crate::prior::kernel::{Kernel, Node, compute_normal_moments};

/// Nodes in SIMD buffers, with the abscissa `y = log(1 + t h)`, in which a likelihood of precision up to `h`
/// is smooth.
#[derive(Debug, Clone)]
pub struct VarianceGrid {
    pub nodes: Vec<Node>,
    variance: Buffer,
    log_weight: Buffer,
    abscissa: Buffer,
    precision: f64,
}

impl VarianceGrid {
    pub fn new(nodes: &[Node], precision: f64) -> Self {
        Self {
            nodes: nodes.to_vec(),
            variance: Buffer::collect(nodes.iter().map(|node| node.variance), 0.0),
            log_weight: Buffer::collect(nodes.iter().map(|node| node.log_weight), f64::NEG_INFINITY),
            abscissa: Buffer::collect(nodes.iter().map(|node| (node.variance * precision).ln_1p()), 0.0),
            precision,
        }
    }

    /// Writes each node's posterior weight given score `u` and precision `h`, divided by
    /// `exp(log_scale)`, and returns `log_scale`.
    pub fn compute_posterior(&self, u: f64, h: f64, out: &mut Buffer) -> f64 {
        let grid = self;
        vectorised!(|simd: S, grid: &'a VarianceGrid, u: f64, h: f64, out: &'a mut Buffer| -> f64 {
            let (u, h) = (V::splat(simd, u), V::splat(simd, h));
            let mut max_exponent = u.splat_like(f64::NEG_INFINITY);
            for offset in V::<S>::iterate_offsets(out) {
                let component = compute_normal_moments(V::load(simd, &grid.variance, offset), u, h).integral;
                max_exponent = max_exponent.max(component.exponent + V::load(simd, &grid.log_weight, offset));
            }
            let log_scale = max_exponent.reduce_max();
            for offset in V::<S>::iterate_offsets(out) {
                let component = compute_normal_moments(V::load(simd, &grid.variance, offset), u, h).integral;
                component
                    .multiply_by_exp(V::load(simd, &grid.log_weight, offset) - log_scale)
                    .store(out, offset);
            }
            log_scale
        })
    }

    pub fn allocate_buffer(&self) -> Buffer {
        Buffer::zeros(self.variance.len())
    }
}

/// A likelihood by which the prior is tilted, and its log weight in the mixture of tilts.
#[derive(Debug, Clone, Copy)]
pub struct Tilt {
    pub score: f64,
    pub precision: f64,
    pub log_mixture_weight: f64,
}

/// Gauss rules in `y` for the measure `prior(t) tilt(t)`, with the tilt divided out of their weights.
/// The orthogonal polynomials come from Stieltjes's recurrence.
pub struct GaussRules<'a> {
    grid: &'a VarianceGrid,
    tilts: Vec<Tilt>,
    /// The last two orthonormal polynomials at the grid's nodes, times the square root of the measure.
    polynomials: [Buffer; 2],
    diagonal: Vec<f64>,
    off_diagonal: Vec<f64>,
}

impl<'a> GaussRules<'a> {
    /// Rules for an equal mixture of the posteriors under `likelihoods`, each a score and a precision.
    pub fn new(grid: &'a VarianceGrid, likelihoods: &[(f64, f64)]) -> Self {
        let (mut measure, mut component) = (grid.allocate_buffer(), grid.allocate_buffer());
        let tilts = likelihoods.iter().map(|&(score, precision)| {
            let log_scale = grid.compute_posterior(score, precision, &mut component);
            let mixture_weight = 1.0 / (component.iter().sum::<f64>() * likelihoods.len() as f64);
            measure
                .iter_mut()
                .zip(component.iter())
                .for_each(|(sum, weight)| *sum += weight * mixture_weight);
            Tilt { score, precision, log_mixture_weight: mixture_weight.ln() - log_scale }
        });
        let tilts = tilts.collect();
        measure.iter_mut().for_each(|weight| *weight = weight.sqrt());
        Self {
            grid,
            tilts,
            polynomials: [component, measure],
            diagonal: Vec::new(),
            off_diagonal: Vec::new(),
        }
    }

    fn increment_degree(&mut self) {
        let [previous, current] = &mut self.polynomials;
        let (abscissa, last_off_diagonal) =
            (&self.grid.abscissa, self.off_diagonal.last().copied().unwrap_or(0.0));
        let (centre, norm) = vectorised!(|simd: S,
                                          abscissa: &'a Buffer,
                                          previous: &'a mut Buffer,
                                          current: &'a Buffer,
                                          last_off_diagonal: f64|
         -> (f64, f64) {
            let (mut centre, mut norm) = (V::splat(simd, 0.0), V::splat(simd, 0.0));
            for offset in V::<S>::iterate_offsets(current) {
                let value = V::load(simd, current, offset);
                centre += value * value * V::load(simd, abscissa, offset);
            }
            let centre = centre.sum();
            for offset in V::<S>::iterate_offsets(current) {
                let next = (V::load(simd, abscissa, offset) - centre) * V::load(simd, current, offset)
                    - V::load(simd, previous, offset) * last_off_diagonal;
                norm += next * next;
                next.store(previous, offset);
            }
            let norm = norm.sum().sqrt();
            for offset in V::<S>::iterate_offsets(current) {
                (V::load(simd, previous, offset) * (1.0 / norm)).store(previous, offset);
            }
            (centre, norm)
        });
        self.polynomials.swap(0, 1);
        self.diagonal.push(centre);
        self.off_diagonal.push(norm);
    }

    /// The rule with `order` nodes, which is exact for polynomials in `y` of degree below `2 order`.
    pub fn build_rule(&mut self, order: usize) -> Vec<Node> {
        while self.diagonal.len() < order {
            self.increment_degree();
        }
        let node = |(abscissa, weight): (f64, f64)| {
            let variance = abscissa.max(0.0).exp_m1() / self.grid.precision;
            let log_tilts = self.tilts.iter().map(|tilt| {
                let component =
                    compute_normal_moments(scalar(variance), scalar(tilt.score), scalar(tilt.precision));
                tilt.log_mixture_weight + component.integral.ln(0)
            });
            Node { variance, log_weight: weight.ln() - log_sum_exp(log_tilts) }
        };
        solve_golub_welsch(&self.diagonal[..order], &self.off_diagonal[..order]).map(node).collect()
    }
}

/// The eigenvalues of a Jacobi matrix and the squared first entries of its eigenvectors, by QL with implicit
/// shifts, to a relative tolerance of 1e-14. The matrices are so small that a general solver's setup would
/// dominate.
fn solve_golub_welsch(diagonal: &[f64], off_diagonal: &[f64]) -> impl Iterator<Item = (f64, f64)> + use<> {
    let order = diagonal.len();
    let (mut d, mut e, mut first_entries) = (diagonal.to_vec(), off_diagonal.to_vec(), vec![0.0; order]);
    first_entries[0] = 1.0;
    for low in 0..order {
        for _ in 0..60 {
            let split = (low..order - 1).find(|&k| e[k].abs() <= 1e-14 * (d[k].abs() + d[k + 1].abs()));
            let high = split.unwrap_or(order - 1);
            if high == low {
                break;
            }
            let shift_ratio = (d[low + 1] - d[low]) / (2.0 * e[low]);
            let mut g = d[high] - d[low]
                + e[low] / (shift_ratio + (shift_ratio * shift_ratio + 1.0).sqrt().copysign(shift_ratio));
            let (mut sine, mut cosine, mut shift) = (1.0, 1.0, 0.0);
            for k in (low..high).rev() {
                let (f, b) = (sine * e[k], cosine * e[k]);
                e[k + 1] = (f * f + g * g).sqrt();
                (sine, cosine) = (f / e[k + 1], g / e[k + 1]);
                g = d[k + 1] - shift;
                let r = (d[k] - g) * sine + 2.0 * cosine * b;
                shift = sine * r;
                d[k + 1] = g + shift;
                g = cosine * r - b;
                (first_entries[k], first_entries[k + 1]) = (
                    cosine * first_entries[k] - sine * first_entries[k + 1],
                    sine * first_entries[k] + cosine * first_entries[k + 1],
                );
            }
            d[low] -= shift;
            (e[low], e[high]) = (g, 0.0);
        }
    }
    d.into_iter().zip(first_entries).map(|(value, entry)| (value, entry * entry))
}

/// One rule for all variants of a locus, and its maximum relative error in a Bayes factor.
#[derive(Debug, Clone)]
pub struct SharedRule {
    pub nodes: Vec<Node>,
    pub error: f64,
}

impl SharedRule {
    pub const FINE_ERROR: f64 = 1e-10;

    pub fn build_fine(prior: &Prior, precision: f64, effect_bound: f64) -> Self {
        let error = if matches!(prior, Prior::Mixture(_)) { 0.0 } else { Self::FINE_ERROR };
        Self {
            nodes: prior.build_fine_nodes(precision, effect_bound + prior.compute_tail_bound(1e-6)),
            error,
        }
    }

    /// A low-order rule whose error is at most `tolerance` for effects up to `effect_bound`.
    ///
    /// The likelihood of one effect in any model is a mixture of normals with precision at most `precision`,
    /// so it suffices to check single normals of exactly that precision.
    pub fn build_compact(prior: &Prior, precision: f64, effect_bound: f64, tolerance: f64) -> Self {
        const CHECK_POINT_COUNT: usize = 48;
        let fine = Self::build_fine(prior, precision, effect_bound);
        if fine.error == 0.0 || tolerance < 10.0 * fine.error {
            return fine;
        }
        let max_z = (effect_bound + prior.compute_tail_bound(tolerance.powf(2.0 / 3.0).max(1e-6)))
            * precision.sqrt()
            + 4.0;
        let fractions = (0..CHECK_POINT_COUNT).map(|k| k as f64 / (CHECK_POINT_COUNT - 1) as f64);
        let z_scores =
            fractions.flat_map(|fraction| [(fraction * max_z.asinh()).sinh(), fraction * fraction * max_z]);
        let scores: Vec<f64> = z_scores.map(|z| z * precision.sqrt()).collect();
        let precisions = vec![precision; scores.len()];
        let expected = Kernel::Mixture(&fine.nodes).compute_log_integrals(&scores, &precisions);
        let grid = VarianceGrid::new(&fine.nodes, precision);
        let likelihoods: Vec<_> = scores.iter().step_by(3).map(|&score| (score, precision)).collect();
        let mut rules = GaussRules::new(&grid, &likelihoods);
        let mut order = 3;
        while 3 * order < 2 * fine.nodes.len().min(96) {
            let nodes = rules.build_rule(order);
            let actual = Kernel::Mixture(&nodes).compute_log_integrals(&scores, &precisions);
            let errors = expected.iter().zip(&actual).map(|(a, b)| (a - b).abs());
            let error = errors.max_by(f64::total_cmp).unwrap_or(0.0);
            if error <= tolerance {
                return Self { nodes, error: error.max(fine.error) };
            }
            // Each additional node reduces the error by at most a factor of about five.
            order += ((error / tolerance).log(8.0) as usize).clamp(1, 4);
        }
        fine
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn golub_welsch_gives_the_three_point_hermite_rule() {
        let mut rule: Vec<_> = solve_golub_welsch(&[0.0; 3], &[1.0, 2f64.sqrt(), 0.0]).collect();
        assert_eq!(rule.len(), 3);
        rule.sort_by(|a, b| a.0.total_cmp(&b.0));
        let expected = [(-(3f64.sqrt()), 1.0 / 6.0), (0.0, 2.0 / 3.0), (3f64.sqrt(), 1.0 / 6.0)];
        for (actual, expected_node) in rule.iter().zip(expected) {
            assert!((actual.0 - expected_node.0).abs() < 1e-12 && (actual.1 - expected_node.1).abs() < 1e-12);
        }
    }

    #[test]
    fn compact_rules_meet_the_tolerance_between_check_points() {
        for (rate, effect_bound) in [(0.01, 200.0), (0.25, 8.0), (0.5, 60.0), (10.0, 1.0)] {
            for tolerance in [1e-3, 1e-5, 1e-7] {
                let rule = SharedRule::build_compact(&Prior::Laplace { rate }, 1.0, effect_bound, tolerance);
                if tolerance == 1e-3 {
                    assert!(rule.error > SharedRule::FINE_ERROR, "rate {rate} fell back to the fine rule");
                }
                for (k, h) in (0..200).zip([1.0, 0.5, 0.02].into_iter().cycle()) {
                    let (u, h) = (scalar(f64::from(k) / 200.0 * effect_bound * h), scalar(h));
                    let error = Kernel::Mixture(&rule.nodes).integrate(u, h).ln(0)
                        - Kernel::Laplace { rate }.integrate(u, h).ln(0);
                    assert!(error.abs() < 1.5 * tolerance, "{rate} {tolerance} {k}: {error}");
                }
            }
        }
    }
}
