//! Sums over the patterns and variances of one further variant, given a state's members.

use super::patterns::{EffectsLikelihood, Factorisation, MAX_STUDIES, Pattern, with_factorisation};
use super::state::{EffectsParameter, MultiStudyState};
use crate::base::simd::{Buffer, MAX_LANES, Scalar, Simd, Unrolled, V, vectorised};
use crate::likelihood::candidates::MAX_LOG_WEIGHT_GAP;
use crate::likelihood::state::ModelState;
use crate::prior::kernel::Node;

/// The posterior of one variant's effects if it is causal.
pub struct EffectPosterior {
    /// The probability that it acts in each study.
    pub activity: Vec<f64>,
    /// The mean and mean square of its effect in each study, and then of their precision-weighted average.
    pub moments: Vec<(f64, f64)>,
    /// The score and precision of one effect that all studies share.
    pub score: f64,
    pub precision: f64,
}

/// The likelihood of one vector of variants, and the storage to integrate it.
struct Integrator<'a, S: Simd> {
    state: &'a MultiStudyState<'a>,
    simd: S,
    offset: usize,
    likelihood: EffectsLikelihood<S>,
}

impl<'a, S: Simd> Integrator<'a, S> {
    #[inline(always)]
    fn new(simd: S, state: &'a MultiStudyState<'a>) -> Self {
        Self { state, simd, offset: 0, likelihood: EffectsLikelihood::new(simd) }
    }

    #[inline(always)]
    fn load(&mut self, offset: usize) {
        self.offset = offset;
        self.state.condition(self.simd, offset, &mut self.likelihood);
    }

    /// The log of the pattern's prior times the likelihood factors of its studies, each at least `min_log_factor`.
    #[inline(always)]
    fn compute_log_prior(&self, pattern: &Pattern, min_log_factor: f64) -> V<S> {
        let mut sum = V::splat(self.simd, pattern.log_prior);
        for &study in &pattern.studies {
            let log_factor = V::load(self.simd, self.state.get_log_factors(study), self.offset);
            sum += log_factor.max(sum.splat_like(min_log_factor));
        }
        sum
    }

    /// An upper bound on the log Bayes factor: the exponent under a covariance that exceeds every pattern's.
    #[inline(always)]
    fn compute_bound(&mut self, max_variance: f64) -> V<S> {
        let pattern = &self.state.likelihood.independent_pattern;
        let variance = max_variance * pattern.studies.len() as f64;
        let exponent =
            with_factorisation!(|factors = (&self.likelihood, pattern)| factors.integrate(variance).0);
        exponent + self.compute_log_prior(pattern, 0.0)
    }

    /// Replaces `log_weights`, the bounds of the variants at `offset`, by their log weights. Returns the maximum.
    #[inline(always)]
    fn refine_bounds(&mut self, nodes: &[Node], offset: usize, log_weights: &mut [f64]) -> f64 {
        self.load(offset);
        let max_variance = get_max_variance(nodes);
        let (mut log_scale, mut total) = (V::splat(self.simd, f64::MIN), V::splat(self.simd, 0.0));
        for pattern in &self.state.likelihood.patterns {
            // The sum is relative to its largest exponent, that of the largest variance.
            let (peak, sum) = with_factorisation!(|factors = (&self.likelihood, pattern)| {
                let (peak, mut sum) = (factors.integrate(max_variance).0, V::splat(self.simd, 0.0));
                for node in nodes {
                    let (exponent, shrinkage) = factors.integrate(node.variance);
                    sum = (exponent - peak + node.log_weight).exp().mul_add(shrinkage.sqrt(), sum);
                }
                (peak, sum)
            });
            let peak = peak + self.compute_log_prior(pattern, f64::NEG_INFINITY);
            let ratio = (-(peak - log_scale).abs()).exp();
            total = peak.select_if_less(log_scale, sum.mul_add(ratio, total), total.mul_add(ratio, sum));
            log_scale = log_scale.max(peak);
        }
        total.lanes_mut().iter_mut().for_each(|value| *value = value.max(f64::MIN_POSITIVE).ln());
        let result = total + log_scale + V::load(self.simd, &self.state.log_weight, offset);
        result.store(log_weights, offset);
        result.reduce_max()
    }
}

fn get_max_variance(nodes: &[Node]) -> f64 {
    nodes.iter().map(|node| node.variance).fold(0.0, f64::max)
}

impl MultiStudyState<'_> {
    /// Writes an upper bound on each variant's log prior weight plus log Bayes factor, and returns the maximum.
    pub(super) fn write_log_weight_bounds(&self, nodes: &[Node], out: &mut Buffer) -> f64 {
        out.resize(self.get_active_indices().len());
        let (state, max_variance, out) = (self, get_max_variance(nodes), &mut out[..]);
        vectorised!(|simd: S, state: &'a MultiStudyState<'b>, max_variance: f64, out: &'a mut [f64]| -> f64 {
            let simd = Unrolled(simd);
            let (mut integrator, mut maximum) = (Integrator::new(simd, state), f64::NEG_INFINITY);
            for offset in V::<Unrolled<S>>::iterate_offsets(out) {
                integrator.load(offset);
                let bound = integrator.compute_bound(max_variance) + V::load(simd, &state.log_weight, offset);
                bound.store(out, offset);
                maximum = maximum.max(bound.reduce_max());
            }
            maximum
        })
    }

    /// Writes each variant's log prior weight plus log Bayes factor, and returns the maximum. If `can_skip`, a
    /// weight that is negligible beside the maximum may be 0.
    pub fn write_log_weights(&self, nodes: &[Node], can_skip: bool, out: &mut Buffer) -> f64 {
        let max_bound = self.write_log_weight_bounds(nodes, out);
        let best_offset =
            out.iter().position(|&bound| bound == max_bound).unwrap_or(0) / MAX_LANES * MAX_LANES;
        let (state, out) = (self, &mut out[..]);
        let gap = if can_skip { MAX_LOG_WEIGHT_GAP } else { f64::INFINITY };
        vectorised!(|simd: S,
                     state: &'a MultiStudyState<'b>,
                     nodes: &'a [Node],
                     best_offset: usize,
                     gap: f64,
                     out: &'a mut [f64]|
         -> f64 {
            let (simd, length) = (Unrolled(simd), out.len());
            let (mut integrator, mut maximum) = (Integrator::new(simd, state), f64::NEG_INFINITY);
            for offset in V::<Unrolled<S>>::iterate_offsets(out) {
                let offset = (best_offset + offset) % length;
                if V::load(simd, out, offset).reduce_max() > maximum - gap {
                    maximum = maximum.max(integrator.refine_bounds(nodes, offset, out));
                } else {
                    V::splat(simd, f64::NEG_INFINITY).store(out, offset);
                }
            }
            maximum
        })
    }

    /// Writes the posterior probability of each pattern and node for `variant`, the node varying fastest. With
    /// `None` they are the prior's.
    pub fn write_parameter_weights(&self, variant: Option<usize>, nodes: &[Node], out: &mut Buffer) {
        let (patterns, mut integrator) = (&self.likelihood.patterns, Integrator::new(Scalar, self));
        variant.inspect(|&variant| integrator.load(variant));
        let mut terms = Vec::with_capacity(patterns.len() * nodes.len());
        for pattern in patterns {
            let log_prior = variant.map_or(pattern.log_prior, |_| {
                integrator.compute_log_prior(pattern, f64::NEG_INFINITY).first()
            });
            with_factorisation!(|factors = (&integrator.likelihood, pattern)| {
                terms.extend(nodes.iter().map(|node| {
                    let (exponent, shrinkage) = factors.integrate(node.variance);
                    (log_prior + node.log_weight + exponent.first(), shrinkage.first())
                }))
            });
        }
        let peak = terms.iter().map(|term| term.0).fold(f64::MIN, f64::max);
        out.refill(terms.iter().map(|(exponent, shrinkage)| (exponent - peak).exp() * shrinkage.sqrt()), 0.0);
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|weight| *weight /= total);
    }

    /// The most probable parameter of `variant`, and the log of its prior over its posterior probability.
    pub fn find_modal_parameter(&self, variant: usize, nodes: &[Node]) -> (EffectsParameter, f64) {
        let mut weights = Buffer::default();
        self.write_parameter_weights(Some(variant), nodes, &mut weights);
        let index = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).expect("a pattern");
        let parameter = Self::decode_parameter(nodes, index);
        let log_prior =
            self.likelihood.patterns[parameter.pattern].log_prior + nodes[index % nodes.len()].log_weight;
        (parameter, log_prior - weights[index].ln())
    }

    pub fn compute_effect_posterior(&self, variant: usize, nodes: &[Node]) -> EffectPosterior {
        const MIN_PROBABILITY: f64 = 1e-7;
        let (likelihood, mut weights) = (self.likelihood, Buffer::default());
        let (count, mut integrator) = (likelihood.get_study_count(), Integrator::new(Scalar, self));
        self.write_parameter_weights(Some(variant), nodes, &mut weights);
        integrator.load(variant);
        let precisions: Vec<f64> =
            likelihood.iterate_precisions(self.get_active_indices()[variant]).collect();
        let total_precision = precisions.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let contrasts: Vec<Vec<f64>> = (0..count)
            .map(|study| (0..count).map(|other| f64::from(other == study)).collect())
            .chain([precisions.iter().map(|precision| precision / total_precision).collect()])
            .collect();
        let EffectsLikelihood { score, precision } = integrator.likelihood;
        let sum_row =
            |s: usize| precision[s][s].first() + (0..s).map(|t| 2.0 * precision[s][t].first()).sum::<f64>();
        let mut posterior = EffectPosterior {
            activity: vec![0.0; count],
            moments: vec![(0.0, 0.0); count + 1],
            score: score.iter().map(|u| u.first()).sum(),
            precision: (0..count).map(sum_row).sum(),
        };
        for (index, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > MIN_PROBABILITY) {
            let EffectsParameter { variance, pattern } = Self::decode_parameter(nodes, index);
            let pattern = &likelihood.patterns[pattern];
            let mut factors = Factorisation::<_, MAX_STUDIES>::new(&integrator.likelihood, pattern);
            factors.integrate(variance);
            pattern.studies.iter().for_each(|&study| posterior.activity[study] += weight);
            for (sums, contrast) in posterior.moments.iter_mut().zip(&contrasts) {
                let (mean, variance) = factors.compute_moments(contrast);
                *sums = (sums.0 + weight * mean, sums.1 + weight * (mean * mean + variance));
            }
        }
        posterior
    }
}
