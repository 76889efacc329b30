//! Summaries compared with exact enumeration by dense linear algebra under a Gaussian prior.

use super::signals::find_signals;
use super::{PosteriorSummary, Summariser};
use crate::base::job::Job;
use crate::infer::models::WeightedModels;
use crate::infer::posterior::Posterior;
use crate::ld::view::Ld;
use crate::likelihood::column_cache::ColumnCache;
use crate::likelihood::quadratic::Likelihood;
use crate::prior::effect::Prior;
use crate::prior::model::{ModelPrior, SizePrior};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat};
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::BTreeMap;

const VARIANT_COUNT: usize = 8;
const Z: [f64; VARIANT_COUNT] = [6.9, 7.0, 6.7, -3.9, -4.1, 1.0, 0.3, -1.4];
const SE: [f64; VARIANT_COUNT] = [0.02, 0.021, 0.019, 0.05, 0.045, 0.03, 0.1, 0.025];
const PRIOR_VARIANCE: f64 = 0.04;
const CAUSAL_PROBABILITY: f64 = 0.05;

/// Variants 0 to 2 and variants 3 and 4 form two blocks of strong LD. All other correlations are 0.1.
fn get_correlation(i: usize, j: usize) -> f64 {
    const BLOCKS: [usize; VARIANT_COUNT] = [0, 0, 0, 1, 1, 2, 3, 4];
    if i == j {
        1.0
    } else if BLOCKS[i] == BLOCKS[j] {
        0.96
    } else {
        0.1
    }
}

fn build_ld_matrix() -> Vec<f64> {
    (0..VARIANT_COUNT.pow(2)).map(|k| get_correlation(k / VARIANT_COUNT, k % VARIANT_COUNT)).collect()
}

struct ExactModel {
    variants: Vec<usize>,
    log_bf: f64,
    mean: Col<f64>,
    covariance: Mat<f64>,
}

impl ExactModel {
    /// With `A = H + I / t`, the effects are `N(A⁻¹ u, A⁻¹)` and `log BF = (u' A⁻¹ u - log det(t A)) / 2`.
    fn new(variants: Vec<usize>) -> Self {
        let size = variants.len();
        if size == 0 {
            return Self { variants, log_bf: 0.0, mean: Col::zeros(0), covariance: Mat::new() };
        }
        let score = Col::from_fn(size, |k| Z[variants[k]] / SE[variants[k]]);
        let precision = Mat::from_fn(size, size, |row, column| {
            let (i, j) = (variants[row], variants[column]);
            get_correlation(i, j) / (SE[i] * SE[j]) + f64::from(i == j) / PRIOR_VARIANCE
        });
        let covariance = precision.partial_piv_lu().inverse();
        let mean = &covariance * &score;
        let log_determinant = precision.determinant().ln() + size as f64 * PRIOR_VARIANCE.ln();
        Self { variants, log_bf: 0.5 * (score.transpose() * &mean - log_determinant), mean, covariance }
    }

    fn compute_weight(&self) -> f64 {
        self.log_bf.exp() * (CAUSAL_PROBABILITY / (1.0 - CAUSAL_PROBABILITY)).powi(self.variants.len() as i32)
    }
}

/// Every model, starting with the null model, and the sum of their unnormalised weights.
fn enumerate_exact_models() -> (Vec<ExactModel>, f64) {
    let create_model =
        |mask: usize| ExactModel::new((0..VARIANT_COUNT).filter(|j| mask >> j & 1 == 1).collect());
    let models: Vec<_> = (0..1 << VARIANT_COUNT).map(create_model).collect();
    let total_weight = models.iter().map(ExactModel::compute_weight).sum();
    (models, total_weight)
}

fn sum_probability(sample: &WeightedModels, predicate: impl Fn(&[usize]) -> bool) -> f64 {
    sample.iter().filter(|(model, _)| predicate(model)).map(|(_, weight)| weight).sum()
}

fn create_exact_posterior() -> Posterior {
    let (models, total_weight) = enumerate_exact_models();
    let sample: WeightedModels =
        models.iter().map(|model| (&model.variants[..], model.compute_weight() / total_weight)).collect();
    Posterior {
        pip: (0..VARIANT_COUNT).map(|j| sum_probability(&sample, |model| model.contains(&j))).collect(),
        pip_se: vec![0.0; VARIANT_COUNT],
        error: 0.0,
        size_probability: (0..=VARIANT_COUNT)
            .map(|size| sum_probability(&sample, |model| model.len() == size))
            .collect(),
        log_mean_bf: Vec::new(),
        log_mass: Some(total_weight.ln()),
        effects: Vec::new(),
        top_models: sample.clone(),
        sample,
        resolution: 0.0,
        work_count: 0.0,
    }
}

fn summarise_locus(posterior: &mut Posterior) -> PosteriorSummary {
    let (matrix, weights) = (build_ld_matrix(), [1.0; VARIANT_COUNT]);
    let ld = &Ld::from_matrix(&matrix, VARIANT_COUNT);
    let likelihood = Likelihood::new(&Z, &SE, ld, &weights);
    let prior = &Prior::gaussian(PRIOR_VARIANCE).scale_effects(1.0 / likelihood.unit);
    let size_prior = SizePrior::Binomial { probability: CAUSAL_PROBABILITY, allow_none: true };
    let model_prior = &ModelPrior::new(&size_prior, &weights, &[], VARIANT_COUNT).unwrap();
    Summariser { cache: &ColumnCache::new(&likelihood), ld, prior, model_prior }
        .summarise_posterior(posterior, &Job::default())
        .unwrap()
}

/// The prior mean of the Bayes factor over the non-null models, as a log.
fn compute_exact_log_evidence() -> f64 {
    let null_probability = (1.0 - CAUSAL_PROBABILITY).powi(VARIANT_COUNT as i32);
    ((enumerate_exact_models().1 - 1.0) * null_probability / (1.0 - null_probability)).ln()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, found {actual}");
}

#[test]
fn effects_match_exact_model_averages() {
    let summary = summarise_locus(&mut create_exact_posterior());
    let (models, total_weight) = enumerate_exact_models();
    let (mut means, mut mean_squares) = ([0.0; VARIANT_COUNT], [0.0; VARIANT_COUNT]);
    for model in &models {
        let probability = model.compute_weight() / total_weight;
        for (k, &j) in model.variants.iter().enumerate() {
            means[j] += probability * model.mean[k];
            mean_squares[j] += probability * (model.mean[k].powi(2) + model.covariance[(k, k)]);
        }
    }
    for j in 0..VARIANT_COUNT {
        assert_close(summary.mean[j], means[j], 1e-9);
        assert_close(summary.sd[j], (mean_squares[j] - means[j].powi(2)).sqrt(), 1e-9);
    }
}

#[test]
fn bayes_factors_match_the_closed_form() {
    let mut posterior = create_exact_posterior();
    let summary = summarise_locus(&mut posterior);
    assert_close(summary.log_evidence, compute_exact_log_evidence(), 1e-9);
    assert_eq!(summary.top_log_bf.len(), 1 << VARIANT_COUNT);
    assert!(posterior.top_models.weights.is_sorted_by(|a, b| a >= b));
    for ((model, _), &log_bf) in posterior.top_models.iter().zip(&summary.top_log_bf) {
        assert_close(log_bf, ExactModel::new(model.to_vec()).log_bf, 1e-9);
    }
}

#[test]
fn signals_match_the_ld_blocks_and_have_exact_coverage() {
    let mut posterior = create_exact_posterior();
    let signals = summarise_locus(&mut posterior).signals;
    assert_eq!(signals.len(), 2);
    for (signal, expected_variants) in signals.iter().zip([&[0, 1, 2][..], &[3, 4]]) {
        let mut variants = signal.variants[..expected_variants.len()].to_vec();
        variants.sort_unstable();
        assert_eq!(variants, expected_variants);
        for count in 1..=signal.variants.len() {
            let prefix = &signal.variants[..count];
            let coverage =
                sum_probability(&posterior.sample, |model| model.iter().any(|j| prefix.contains(j)));
            assert_close(signal.probability[..count].iter().sum(), coverage, 1e-12);
            let correlations =
                prefix.iter().flat_map(|&i| prefix.iter().map(move |&j| get_correlation(i, j)));
            assert_eq!(signal.purity[count - 1], correlations.fold(1.0, f64::min));
        }
    }
}

#[test]
fn expected_z_is_the_prediction_of_the_lead_effects() {
    let summary = summarise_locus(&mut create_exact_posterior());
    let leads: Vec<usize> = summary.signals.iter().map(|signal| signal.variants[0]).collect();
    let model = ExactModel::new(leads.clone());
    assert_eq!(summary.z_expected.len(), VARIANT_COUNT);
    for (j, &z_expected) in summary.z_expected.iter().enumerate() {
        let terms = leads
            .iter()
            .zip(model.mean.iter())
            .map(|(&lead, effect)| get_correlation(j, lead) * effect / SE[lead]);
        assert_close(z_expected, terms.sum(), 1e-9);
    }
    // The Bayes factor of a variant given the other lead is a ratio of two models' Bayes factors.
    let other_log_bf = ExactModel::new(vec![leads[1]]).log_bf;
    for j in (0..VARIANT_COUNT).filter(|&j| j != leads[1]) {
        assert_close(
            summary.signal_log_bf[0][j],
            ExactModel::new(vec![leads[1], j]).log_bf - other_log_bf,
            1e-9,
        );
    }
}

#[test]
fn bridge_sampling_recovers_the_evidence_from_a_sample() {
    const DRAW_COUNT: usize = 2000;
    let exact = create_exact_posterior();
    let distribution = WeightedIndex::new(&exact.sample.weights).unwrap();
    for seed in 0..10 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut frequencies = BTreeMap::new();
        for _ in 0..DRAW_COUNT {
            *frequencies.entry(exact.sample.get(rng.sample(&distribution))).or_default() +=
                1.0 / DRAW_COUNT as f64;
        }
        let mut posterior =
            Posterior { sample: frequencies.into_iter().collect(), log_mass: None, ..exact.clone() };
        assert_close(summarise_locus(&mut posterior).log_evidence, compute_exact_log_evidence(), 0.05);
    }
}

#[test]
fn bridge_sampling_recovers_the_normaliser_of_a_diffuse_posterior() {
    // Independent variants give `Z = Π (1 + odds)`. The sampled models have a negligible part of that mass.
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let pip: Vec<f64> = (0..200).map(|j| 0.01 + 0.0004 * f64::from(j)).collect();
    let mut sample = WeightedModels::default();
    for _ in 0..1000 {
        sample.push((0..pip.len()).filter(|&j| rng.random_bool(pip[j])), 1e-3);
    }
    let compute_log_weights = |models: &WeightedModels| -> Vec<f64> {
        models.iter().map(|(model, _)| model.iter().map(|&j| (pip[j] / (1.0 - pip[j])).ln()).sum()).collect()
    };
    let proposal_pip: Vec<f64> = pip.iter().map(|pip| 1.2 * pip).collect();
    let actual = super::normaliser::estimate_log_normaliser(
        &sample,
        &compute_log_weights(&sample),
        &proposal_pip,
        &[],
        |models| Ok(compute_log_weights(models)),
    );
    // The log ratio has standard deviation 0.6, so the standard error is about 0.6 / sqrt(1512) = 0.016.
    assert_close(actual.unwrap(), pip.iter().map(|pip| -(1.0 - pip).ln()).sum(), 0.06);
}

#[test]
fn correlated_variants_are_one_signal_only_if_mutually_exclusive() {
    let matrix = [1.0, 0.7, 0.7, 1.0];
    let find_variants = |models: &[(&[usize], f64)], pip: &[f64]| -> Vec<Vec<usize>> {
        let signals =
            find_signals(&models.iter().copied().collect(), pip, &[9.0, 8.0], &Ld::from_matrix(&matrix, 2));
        signals.into_iter().map(|signal| signal.variants).collect()
    };
    assert_eq!(find_variants(&[(&[0], 0.4), (&[1], 0.6)], &[0.4, 0.6]), [[1, 0]]);
    assert_eq!(find_variants(&[(&[0, 1], 1.0)], &[1.0, 1.0]), [[0], [1]]);
    assert!(find_variants(&[(&[], 0.95), (&[0], 0.05)], &[0.05, 0.0]).is_empty());
}
