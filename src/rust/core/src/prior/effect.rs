//! Effect-size priors, each a scale mixture of normals: `b | t ~ N(0, t)`.

use crate::prior::kernel::{Kernel, Node};

#[derive(Debug, Clone, PartialEq)]
pub enum Prior {
    /// `t` is exponential with rate `rate² / 2`.
    Laplace { rate: f64 },
    /// `t` is inverse gamma with shape `df / 2` and scale `df scale² / 2`.
    StudentT { df: f64, scale: f64 },
    /// `t` is gamma with this shape, and mean `variance`.
    NormalGamma { shape: f64, variance: f64 },
    /// `t` is discrete. The Gaussian prior has one node.
    Mixture(Vec<Node>),
}

impl Prior {
    pub fn gaussian(variance: f64) -> Self {
        Self::Mixture(vec![Node { variance, log_weight: 0.0 }])
    }

    /// The prior of `factor * b`.
    pub fn scale_effects(&self, factor: f64) -> Self {
        match *self {
            Self::Laplace { rate } => Self::Laplace { rate: rate / factor },
            Self::StudentT { df, scale } => Self::StudentT { df, scale: scale * factor },
            Self::NormalGamma { shape, variance } => {
                Self::NormalGamma { shape, variance: variance * factor * factor }
            }
            Self::Mixture(ref nodes) => Self::Mixture(
                nodes
                    .iter()
                    .map(|node| Node { variance: node.variance * factor * factor, ..*node })
                    .collect(),
            ),
        }
    }

    /// The closed form if one exists, and otherwise the mixture over `nodes`.
    pub fn get_kernel<'a>(&self, nodes: &'a [Node]) -> Kernel<'a> {
        match *self {
            Self::Laplace { rate } => Kernel::Laplace { rate },
            _ => Kernel::from_nodes(nodes),
        }
    }

    /// A central value of `t` given `|b| = effect`.
    pub fn estimate_variance(&self, effect: f64) -> f64 {
        match *self {
            Self::Laplace { rate } => (effect + 2.0 / rate) / rate,
            Self::StudentT { df, scale } => (df * scale * scale + effect * effect) / df,
            Self::NormalGamma { shape, variance } => variance + effect * (0.5 * variance / shape).sqrt(),
            Self::Mixture(ref nodes) => nodes.iter().map(|node| node.variance).fold(0.0, f64::max),
        }
    }

    /// The typical magnitude of an effect.
    pub fn compute_typical_effect(&self) -> f64 {
        self.estimate_variance(0.0).sqrt()
    }

    /// A magnitude that `|b|` exceeds with approximately `probability`, which must be small.
    pub fn compute_tail_bound(&self, probability: f64) -> f64 {
        let neg_log_probability = -probability.ln();
        match *self {
            Self::Laplace { rate } => neg_log_probability / rate,
            Self::StudentT { df, scale } => scale * (df * (2.0 * neg_log_probability / df).exp_m1()).sqrt(),
            Self::NormalGamma { shape, variance } => (variance
                * (2.0 * neg_log_probability + 0.5 * neg_log_probability * neg_log_probability / shape))
                .sqrt(),
            Self::Mixture(_) => self.compute_typical_effect() * (2.0 * neg_log_probability).sqrt(),
        }
    }

    /// Nodes that approximate the prior with relative error about 1e-10, under any likelihood with precision
    /// at most `precision` and effects up to `effect_bound`.
    ///
    /// This is the trapezoid rule in `x`, with `t = anchor exp(x - exp(-x))`: uniform in `log t` where the
    /// likelihood varies, and sparse below. The step size depends on the curvature of `log p(log t | b)`.
    pub fn build_fine_nodes(&self, precision: f64, effect_bound: f64) -> Vec<Node> {
        let make_gamma = |shape: f64, rate: f64| {
            let curvature = effect_bound * (2.0 * rate).sqrt() + shape;
            let max_variance = (4.0 + (14.0 + curvature + shape).sqrt()).powi(2) / (2.0 * rate);
            MixingDistribution { shape, rate, is_inverse: false, curvature, max_variance }
        };
        let distribution = match *self {
            Self::Mixture(ref nodes) => return nodes.clone(),
            Self::Laplace { rate } => make_gamma(1.0, 0.5 * rate * rate),
            Self::NormalGamma { shape, variance } => make_gamma(shape, shape / variance),
            Self::StudentT { df, scale } => MixingDistribution {
                shape: 0.5 * df,
                rate: 0.5 * df * scale * scale,
                is_inverse: true,
                curvature: 0.5 * df + 1.0,
                max_variance: self.estimate_variance(effect_bound) * (2.0 + 50.0 / df).exp(),
            },
        };
        distribution.build_trapezoid_rule(self.estimate_variance(0.0).min(1.0 / precision))
    }
}

/// `t`, or `1 / t` if `is_inverse`, is gamma with this shape and rate.
struct MixingDistribution {
    shape: f64,
    rate: f64,
    is_inverse: bool,
    curvature: f64,
    max_variance: f64,
}

impl MixingDistribution {
    fn build_trapezoid_rule(&self, min_variance_scale: f64) -> Vec<Node> {
        let log_anchor = min_variance_scale.ln() - if self.is_inverse { 6.0 } else { 1.5 };
        let step = (9.0 + 1.3 * self.curvature).sqrt().recip();
        let start = if self.is_inverse { 0.0 } else { -(1.0 + 24.0 / self.shape).ln() };
        let node_count = ((self.max_variance.ln() - log_anchor - start) / step) as usize + 2;
        let log_normaliser = step.ln() + self.shape * self.rate.ln() - libm::lgamma(self.shape);
        let nodes = (0..node_count).map(|k| {
            let x = start + k as f64 * step;
            let decay = (-x).exp();
            let log_variance = log_anchor + x - decay;
            let log_gamma = if self.is_inverse { -log_variance } else { log_variance };
            let log_weight =
                log_normaliser + decay.ln_1p() + self.shape * log_gamma - self.rate * log_gamma.exp();
            Node { variance: log_variance.exp(), log_weight }
        });
        nodes.skip_while(|node| node.log_weight < -30.0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::scalar;

    #[test]
    fn fine_nodes_reproduce_the_laplace_closed_form() {
        for rate in [0.005f64, 0.3, 2.0, 30.0] {
            let nodes = Prior::Laplace { rate }.build_fine_nodes(1.0, 210.0);
            for (u, h) in [(0.0, 1.0), (3.0, 1.0), (200.0, 1.0), (0.1, 1e-3), (0.0, 0.0)] {
                let expected = Kernel::Laplace { rate }.integrate(scalar(u), scalar(h)).ln(0);
                let actual = Kernel::Mixture(&nodes).integrate(scalar(u), scalar(h)).ln(0);
                assert!((actual - expected).abs() < 1e-9, "{rate} {u} {h}: {}", actual - expected);
            }
        }
    }

    #[test]
    fn fine_nodes_have_each_priors_mass_and_variance() {
        let cases = [
            (Prior::StudentT { df: 1.0, scale: 3.0 }, None),
            (Prior::StudentT { df: 8.0, scale: 0.1 }, Some(0.01 * 8.0 / 6.0)),
            (Prior::StudentT { df: 500.0, scale: 30.0 }, Some(900.0 * 500.0 / 498.0)),
            (Prior::NormalGamma { shape: 0.05, variance: 9.0 }, Some(9.0)),
            (Prior::NormalGamma { shape: 200.0, variance: 0.3 }, Some(0.3)),
        ];
        for (prior, variance) in cases {
            let nodes = prior.build_fine_nodes(1.0, 10.0);
            let compute_moment =
                |power| nodes.iter().map(|n| n.log_weight.exp() * n.variance.powi(power)).sum::<f64>();
            assert!((compute_moment(0) - 1.0).abs() < 1e-9, "{prior:?}: {}", compute_moment(0) - 1.0);
            assert!(
                variance.is_none_or(|variance| (compute_moment(1) / variance - 1.0).abs() < 1e-7),
                "{prior:?}"
            );
        }
    }
}
