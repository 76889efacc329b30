//! The Bayes factor of one model, by quadrature over the prior variances of all its variants but the last.

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::simd::{Scalar, Simd, V, scalar, vectorised};
use crate::infer::ep::EpSolver;
use crate::likelihood::quadratic::ModelLikelihood;
use crate::likelihood::rank_one::RankOneUpdate;
use crate::prior::effect::Prior;
use crate::prior::gauss_rule::{GaussRules, SharedRule, VarianceGrid};
use crate::prior::kernel::{Kernel, Node, compute_normal_moments};

/// The maximum number of quadrature points, about one second of work.
const MAX_POINT_COUNT: f64 = 4e8;

/// A natural log Bayes factor against the null, and an estimate of its absolute error.
#[derive(Debug, Clone, Copy)]
pub struct Evidence {
    pub log_bf: f64,
    pub error: f64,
}

/// Integrates models of one locus. Models with effects up to `effect_bound` share one grid.
pub struct Quadrature<'a> {
    prior: &'a Prior,
    precision: f64,
    effect_bound: f64,
    grid: VarianceGrid,
}

impl<'a> Quadrature<'a> {
    /// For variants with precision up to `precision`; fastest for effects up to `effect_bound`.
    pub fn new(prior: &'a Prior, precision: f64, effect_bound: f64) -> Self {
        let effect_bound = effect_bound + prior.compute_tail_bound(1e-6);
        Self {
            prior,
            precision,
            effect_bound,
            grid: VarianceGrid::new(&prior.build_fine_nodes(precision, effect_bound), precision),
        }
    }

    /// Targets an absolute error of `tolerance`, and returns an estimate of the achieved error.
    pub fn compute_evidence(&self, model: &ModelLikelihood, tolerance: f64, job: &Job) -> Result<Evidence> {
        match *self.prior {
            _ if model.get_size() == 0 => Ok(Evidence { log_bf: 0.0, error: 0.0 }),
            Prior::Laplace { rate } => self.integrate_laplace(model, rate, tolerance, job),
            _ => self.integrate_with_shared_rule(model, tolerance, 0.1, job),
        }
    }

    /// Uses, for each variant, a Gauss rule for the EP posterior of its variance. The remaining integrand is
    /// nearly constant, and the order increases until the result converges.
    fn integrate_laplace(
        &self,
        model: &ModelLikelihood,
        rate: f64,
        tolerance: f64,
        job: &Job,
    ) -> Result<Evidence> {
        let (size, kernel) = (model.get_size(), Kernel::Laplace { rate });
        let mut ep = EpSolver::new(Scalar, size);
        ep.sites.iter_mut().zip(&model.score).for_each(|(site, &u)| site.score = scalar(u));
        ep.precision.iter_mut().zip(&model.precision).for_each(|(entry, &h)| *entry = scalar(h));
        let approximation = ep.solve_from_prior(size, kernel, self.prior.estimate_variance(0.0), 1e-2);
        let mut estimate = Evidence {
            log_bf: approximation.bayes_factor.ln(0),
            error: approximation.error_estimate.first(),
        };
        if size == 1 {
            return Ok(Evidence { error: 1e-12, ..estimate });
        }
        let effect_bounds =
            ep.sites.iter().map(|site| site.mean.first().abs() + 6.0 * site.variance.first().sqrt());
        let effect_bound = effect_bounds.fold(0.0, f64::max);
        let extended =
            (effect_bound > self.effect_bound).then(|| Self::new(self.prior, self.precision, effect_bound));
        let grid = &extended.as_ref().unwrap_or(self).grid;

        // The variant that loses most precision to LD is the hardest to integrate, so it uses the closed
        // form.
        let mut order: Vec<usize> = (0..size).collect();
        let compute_precision_ratio =
            |i: usize| ep.sites[i].cavity_precision.first() / model.get_diagonal(i).max(1e-300);
        order.sort_by(|&i, &j| compute_precision_ratio(j).total_cmp(&compute_precision_ratio(i)));
        let rule_generators = order[..size - 1].iter().map(|&i| {
            let site = &ep.sites[i];
            GaussRules::new(grid, &[(site.cavity_score.first(), site.cavity_precision.first().max(0.0))])
        });
        let mut rule_generators: Vec<GaussRules> = rule_generators.collect();
        let mut change = f64::INFINITY;
        for node_count in [2, 3, 4, 6, 8, 11, 15, 20, 26, 34] {
            if (node_count as f64).powi(size as i32 - 1) > MAX_POINT_COUNT {
                break;
            }
            let rules: Vec<Vec<Node>> =
                rule_generators.iter_mut().map(|generator| generator.build_rule(node_count)).collect();
            let rules: Vec<&[Node]> = rules.iter().map(Vec::as_slice).collect();
            let log_bf = compute_tensor_sum(model, &order, &rules, kernel, job)?;
            // One small difference can be coincidental, so the estimate includes the previous one.
            let previous_change = std::mem::replace(&mut change, (log_bf - estimate.log_bf).abs());
            estimate =
                Evidence { log_bf, error: (0.5 * change).max(previous_change.min(estimate.error) * 0.03) };
            if estimate.error < tolerance && node_count > 2 {
                return Ok(estimate);
            }
        }
        // Large effects in strong LD concentrate the integrand on a narrow ridge, which requires a dense
        // rule.
        match self.integrate_with_shared_rule(model, tolerance, estimate.error, job) {
            Err(Error::TooLarge(_)) => Ok(estimate),
            result => result,
        }
    }

    /// Uses the most accurate shared rule within the cost limit. Fails if its error would exceed `max_error`.
    fn integrate_with_shared_rule(
        &self,
        model: &ModelLikelihood,
        tolerance: f64,
        max_error: f64,
        job: &Job,
    ) -> Result<Evidence> {
        let size = model.get_size();
        let effect_bound =
            compute_effect_bound(self.prior, |variance| compute_ridge_l1_norm(model, variance));
        let mut rule_tolerance = tolerance / size as f64;
        while rule_tolerance * (size as f64) < max_error {
            let rule = SharedRule::build_compact(self.prior, self.precision, effect_bound, rule_tolerance);
            let last_kernel = self.prior.get_kernel(&rule.nodes);
            if (rule.nodes.len() as f64).powi(size as i32 - 1) * last_kernel.estimate_cost()
                <= 4.0 * MAX_POINT_COUNT
            {
                let (order, rules): (Vec<_>, _) = ((0..size).collect(), vec![&rule.nodes[..]; size - 1]);
                let log_bf = compute_tensor_sum(model, &order, &rules, last_kernel, job)?;
                return Ok(Evidence { log_bf, error: rule.error * size as f64 });
            }
            rule_tolerance *= 10.0;
        }
        Err(Error::TooLarge(format!(
            "A model of {size} variants is too large to integrate under this prior."
        )))
    }
}

/// A bound on the posterior effects, by fixed-point iteration. `compute_max_effect(variance)` is the maximum
/// effect under the prior `N(0, variance)`.
pub fn compute_effect_bound(prior: &Prior, compute_max_effect: impl Fn(f64) -> f64) -> f64 {
    let mut effect_bound = prior.compute_typical_effect();
    loop {
        let required_bound = 1.3 * compute_max_effect(prior.estimate_variance(2.0 * effect_bound));
        if required_bound.is_nan()
            || required_bound <= effect_bound
            || effect_bound > 1e6 * prior.compute_typical_effect()
        {
            return effect_bound;
        }
        effect_bound = 1.1 * required_bound;
    }
}

/// `‖(H + I / variance)⁻¹ u‖₁`. The L1 norm is used because in strong LD one variant can absorb all effects.
fn compute_ridge_l1_norm(model: &ModelLikelihood, variance: f64) -> f64 {
    use faer::linalg::solvers::Solve;
    let size = model.get_size();
    let ridge =
        |i: usize, j: usize| model.precision[i * size + j] + if i == j { 1.0 / variance } else { 0.0 };
    let factors = faer::Mat::from_fn(size, size, ridge).partial_piv_lu();
    factors.solve(faer::ColRef::from_slice(&model.score)).norm_l1()
}

/// A model with its leading variants integrated out, for one combination of their variances per lane.
#[derive(Clone)]
struct PartialIntegral<S: Simd> {
    exponent: V<S>,
    factor: V<S>,
    score: Vec<V<S>>,
    precision: Vec<V<S>>,
}

impl<S: Simd> PartialIntegral<S> {
    /// Sets `self` to `parent` with variant `k` integrated out under the prior `N(0, variance)`.
    #[inline(always)]
    fn integrate_variant(&mut self, parent: &Self, k: usize, variance: V<S>, log_weight: V<S>) {
        let size = parent.score.len();
        let moments = compute_normal_moments(variance, parent.score[k], parent.precision[k * size + k]);
        self.exponent = parent.exponent + moments.integral.exponent + log_weight;
        self.factor = parent.factor * moments.integral.factor;
        let update = RankOneUpdate { mean: moments.mean, variance: moments.variance };
        for i in k + 1..size {
            let h_ik = parent.precision[i * size + k];
            self.score[i] = update.apply_to_score(parent.score[i], h_ik);
            for j in k + 1..i + 1 {
                self.precision[i * size + j] = update.apply_to_precision(
                    parent.precision[i * size + j],
                    h_ik,
                    parent.precision[j * size + k],
                );
            }
        }
    }
}

/// The log of the tensor-product quadrature sum. Lanes enumerate the node combinations of the leading rules,
/// and a mixed-radix counter those of the remaining rules.
fn compute_tensor_sum(
    model: &ModelLikelihood,
    order: &[usize],
    rules: &[&[Node]],
    last_kernel: Kernel,
    job: &Job,
) -> Result<f64> {
    let point_count: f64 = rules.iter().map(|rule| rule.len() as f64).product();
    job.charge_budget(point_count * last_kernel.estimate_cost() + 500.0 * model.get_size() as f64)?;
    vectorised!(|simd: S,
                 model: &'a ModelLikelihood,
                 order: &'a [usize],
                 rules: &'a [&'a [Node]],
                 last_kernel: Kernel<'a>,
                 job: &'a Job|
     -> Result<f64> {
        let (size, zero) = (model.get_size(), V::splat(simd, 0.0));
        let mut root = PartialIntegral {
            exponent: zero,
            factor: zero.splat_like(1.0),
            score: vec![zero; size],
            precision: vec![zero; size * size],
        };
        for (row, &i) in order.iter().enumerate() {
            root.score[row] = zero.splat_like(model.score[i]);
            for (column, &j) in order.iter().enumerate() {
                root.precision[row * size + column] = zero.splat_like(model.precision[i * size + j]);
            }
        }
        let mut path = vec![root; size];
        let (mut lane_rule_count, mut combination_count) = (0, 1);
        while lane_rule_count < rules.len() && combination_count < 4 * V::<S>::LANES {
            combination_count *= rules[lane_rule_count].len();
            lane_rule_count += 1;
        }
        let (mut log_scale, mut sum) = (f64::NEG_INFINITY, zero);
        let mut digits = vec![0; size];
        for first in (0..combination_count).step_by(V::<S>::LANES) {
            let mut stride = 1;
            for k in 0..lane_rule_count {
                let (mut variance, mut log_weight) = (zero, zero.splat_like(f64::NEG_INFINITY));
                for lane in 0..V::<S>::LANES.min(combination_count - first) {
                    let node = rules[k][(first + lane) / stride % rules[k].len()];
                    (variance.lanes_mut()[lane], log_weight.lanes_mut()[lane]) =
                        (node.variance, node.log_weight);
                }
                stride *= rules[k].len();
                let (ancestors, descendants) = path.split_at_mut(k + 1);
                descendants[0].integrate_variant(&ancestors[k], k, variance, log_weight);
            }
            let mut first_changed = lane_rule_count;
            loop {
                job.check()?;
                for k in first_changed..size - 1 {
                    let (node, (ancestors, descendants)) = (rules[k][digits[k]], path.split_at_mut(k + 1));
                    descendants[0].integrate_variant(
                        &ancestors[k],
                        k,
                        zero.splat_like(node.variance),
                        zero.splat_like(node.log_weight),
                    );
                }
                let leaf = &path[size - 1];
                let value = last_kernel.integrate(leaf.score[size - 1], leaf.precision[size * size - 1]);
                let max_exponent = (value.exponent + leaf.exponent).reduce_max();
                if max_exponent > log_scale + 100.0 {
                    (sum, log_scale) = (sum * (log_scale - max_exponent).exp(), max_exponent);
                }
                sum += value.multiply_by_exp(leaf.exponent - log_scale) * leaf.factor;
                let Some(k) = (lane_rule_count..size - 1).rfind(|&k| digits[k] + 1 < rules[k].len()) else {
                    break;
                };
                digits[k] += 1;
                digits[k + 1..].fill(0);
                first_changed = k;
            }
            digits.fill(0);
        }
        // Without any rule, all lanes contain the same value.
        Ok(log_scale + if rules.is_empty() { sum.first() } else { sum.sum() }.ln())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use rand_distr::StandardNormal;

    /// A random model with Markov correlations from weak to perfect, effects from 0 to 100 standard errors,
    /// and standard errors that differ by up to a factor of 100.
    fn generate_model(rng: &mut ChaCha8Rng, size: usize) -> ModelLikelihood {
        let (log_se_range, effect_scale) =
            (rng.random_range(0.0..2.3), [0.0, 3.0, 8.0, 100.0][rng.random_range(0..4)]);
        let sqrt_precision: Vec<f64> =
            (0..size).map(|_| (log_se_range * rng.random_range(-1.0..1.0f64)).exp()).collect();
        let adjacent_r: Vec<f64> =
            (0..size).map(|_| [0.3, -0.8, 0.95, -0.9995, 1.0][rng.random_range(0..5)]).collect();
        let r = |i: usize, j: usize| adjacent_r[i.min(j)..i.max(j)].iter().product::<f64>();
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let (effects, mut noise) = ([effect_scale * normal(), effect_scale * normal()], normal());
        let score = (0..size).map(|i| {
            let z = effects[0] * r(i, 0) + effects[1] * r(i, size - 1) + noise;
            noise = adjacent_r[i] * noise + (1.0 - adjacent_r[i] * adjacent_r[i]).sqrt() * normal();
            z * sqrt_precision[i]
        });
        let precision = (0..size * size)
            .map(|k| r(k / size, k % size) * sqrt_precision[k / size] * sqrt_precision[k % size]);
        ModelLikelihood { score: score.collect(), precision: precision.collect() }
    }

    #[test]
    fn tensor_sum_matches_the_gaussian_closed_form() {
        use faer::linalg::solvers::Solve;
        let (mut rng, job, variance) = (ChaCha8Rng::seed_from_u64(1), Job::default(), 2.0);
        // Identical nodes whose weights sum to 1 represent a Gaussian prior.
        let nodes = [0.1f64, 0.2, 0.7].map(|weight| Node { variance, log_weight: weight.ln() });
        for size in 1..=7 {
            let model = generate_model(&mut rng, size);
            let matrix = faer::Mat::from_fn(size, size, |i, j| {
                variance * model.precision[i * size + j] + f64::from(i == j)
            });
            let score = faer::ColRef::from_slice(&model.score);
            let expected = 0.5
                * (variance * (score.transpose() * matrix.partial_piv_lu().solve(score))
                    - matrix.determinant().ln());
            let order: Vec<usize> = (0..size).rev().collect();
            let actual = compute_tensor_sum(
                &model,
                &order,
                &vec![&nodes[..]; size - 1],
                Kernel::Normal { variance },
                &job,
            )
            .unwrap();
            assert!((actual - expected).abs() < 1e-9 * (1.0 + expected.abs()), "{size}: {actual} {expected}");
        }
    }

    #[test]
    fn adaptive_rules_agree_with_the_fine_grid() {
        let (mut rng, job) = (ChaCha8Rng::seed_from_u64(1), Job::default());
        let mut coarse_error_sum = 0.0;
        for case in 0..3000 {
            let (size, rate) = (2 + case % 2, [0.01, 0.1, 0.4, 3.0][rng.random_range(0..4)]);
            let (prior, model) = (Prior::Laplace { rate }, generate_model(&mut rng, size));
            let precision = (0..size).map(|i| model.get_diagonal(i)).fold(0.0, f64::max);
            let effect_bound =
                compute_effect_bound(&prior, |variance| compute_ridge_l1_norm(&model, variance));
            let fine = SharedRule::build_fine(&prior, precision, 2.0 * effect_bound).nodes;
            let (order, rules): (Vec<_>, _) = ((0..size).collect(), vec![&fine[..]; size - 1]);
            let expected =
                compute_tensor_sum(&model, &order, &rules, Kernel::Laplace { rate }, &job).unwrap();
            let quadrature = Quadrature::new(&prior, precision, 0.0);
            let compute_error = |tolerance| {
                (quadrature.compute_evidence(&model, tolerance, &job).unwrap().log_bf - expected).abs()
            };
            assert!(compute_error(2e-8) < 1e-6, "{rate} {model:?}");
            coarse_error_sum += compute_error(2e-5);
        }
        assert!(coarse_error_sum / 3000.0 < 1e-5, "{coarse_error_sum}");
    }
}
