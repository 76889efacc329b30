use super::family_wise::{SampledLocus, select_groups_family_wise};
use super::{GroupSelection, PackingProblem, select_groups};
use crate::base::index_sets::{IndexSets, sum_over};
use crate::base::job::Job;
use crate::discover::groups::posterior::SignalSamples;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn sample_groups(rng: &mut ChaCha8Rng, variant_count: u32, count: usize, max_size: usize) -> Vec<Vec<u32>> {
    let mut group = || {
        let size = rng.random_range(1..=max_size);
        let mut group: Vec<u32> = (0..size).map(|_| rng.random_range(0..variant_count)).collect();
        group.sort_unstable();
        group.dedup();
        group
    };
    (0..count).map(|_| group()).collect()
}

/// The maximum value of a feasible extension of `chosen`, by enumerating every packing.
fn solve_by_enumeration(
    problem: &PackingProblem,
    chosen: &mut Vec<u32>,
    covered_mask: u64,
    is_feasible: &dyn Fn(&[u32]) -> bool,
) -> f64 {
    let mut best = if is_feasible(chosen) { sum_over(chosen, problem.values) } else { 0.0 };
    for group in chosen.last().map_or(0, |last| last + 1)..problem.groups.len() as u32 {
        let mask = problem.groups.get(group as usize).iter().fold(0, |mask, variant| mask | 1 << variant);
        if mask & covered_mask == 0 {
            chosen.push(group);
            best = best.max(solve_by_enumeration(problem, chosen, covered_mask | mask, is_feasible));
            chosen.pop();
        }
    }
    best
}

/// Asserts that `solve` proves the optimum at `effort` = 1, and that value <= optimum <= bound at any effort.
fn assert_matches_enumeration(
    problem: &PackingProblem,
    is_feasible: &dyn Fn(&[u32]) -> bool,
    solve: impl Fn(f64) -> GroupSelection,
    seed: u64,
) {
    let optimum = solve_by_enumeration(problem, &mut Vec::new(), 0, is_feasible);
    let tolerance = 1e-9 * optimum;
    for effort in [1.0, 1e-7, 1e-6, 1e-5, 1e-4] {
        let selection = solve(effort);
        assert!(selection.chosen.is_empty() || is_feasible(&selection.chosen), "seed {seed}");
        assert!(
            selection.value <= optimum + tolerance && selection.bound >= optimum - tolerance,
            "seed {seed}"
        );
        assert!(
            effort < 1.0 || selection.bound == selection.value,
            "seed {seed}: {selection:?} against {optimum}"
        );
    }
}

#[test]
fn selection_matches_enumeration() {
    for seed in 0..4000 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (variant_count, count) = (rng.random_range(1..20), rng.random_range(0..32));
        let groups =
            IndexSets::from_sets(variant_count as usize, sample_groups(rng, variant_count, count, 5));
        let grid = [4.0, 10.0, 1e9][rng.random_range(0..3)];
        let peps: Vec<f64> = (0..count).map(|_| (rng.random::<f64>() * grid).floor() / grid / 2.0).collect();
        let weighting = rng.random_range(0..5);
        let mut weight = |size: usize| match weighting {
            0 => 1.0 / size as f64,
            1 => 1.0,
            2 => size as f64 * 1e-12,
            3 => f64::from(rng.random_range(0..3)),
            _ => 10f64.powf(rng.random_range(-3.0..6.0)),
        };
        let values: Vec<f64> =
            groups.iter().zip(&peps).map(|(set, pep)| (1.0 - pep) * weight(set.len())).collect();
        let (costs, budget) = match seed % 4 {
            0 => (peps.iter().map(|pep| pep - 0.1).collect(), 1e-12),
            1 => (peps, 0.25 + 1e-12),
            2 => (vec![0.0; count], 0.0),
            _ => (vec![-1.0; count], -f64::from(rng.random_range(1..8))),
        };
        let problem = PackingProblem { groups: &groups, values: &values, costs: &costs, budget };
        let is_feasible = |chosen: &[u32]| sum_over(chosen, &costs) <= budget;
        assert_matches_enumeration(
            &problem,
            &is_feasible,
            |effort| select_groups(&problem, effort, &Job::default()).unwrap(),
            seed,
        );
    }
}

#[test]
fn family_wise_selection_matches_enumeration() {
    const VARIANT_COUNT: u32 = 7;
    const GROUP_COUNT: usize = 9;
    for seed in 0..400 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let locus_count = rng.random_range(1..3);
        let (mut groups, mut peps, mut posteriors) =
            (IndexSets::new(locus_count * VARIANT_COUNT as usize), vec![], vec![]);
        for locus in 0..locus_count as u32 {
            let signals = sample_groups(rng, VARIANT_COUNT, 70, 30);
            let weights: Vec<f64> =
                (0..70).map(|_| f64::from(rng.random_range(1..=1 + seed as u32 % 3))).collect();
            for group in sample_groups(rng, VARIANT_COUNT, GROUP_COUNT, 3) {
                peps.push(compute_miss_rate(&signals, &weights, std::slice::from_ref(&group)));
                groups.push(group.iter().map(|variant| variant + locus * VARIANT_COUNT));
            }
            posteriors.push((signals, weights));
        }
        let values: Vec<f64> =
            groups.iter().zip(&peps).map(|(set, pep)| (1.0 - pep) / set.len() as f64).collect();
        let budget = rng.random_range(0.1..0.6);
        let problem = PackingProblem { groups: &groups, values: &values, costs: &peps, budget };
        let is_feasible = |chosen: &[u32]| {
            let rates = posteriors.iter().enumerate().map(|(locus, (signals, weights))| {
                let locus_groups =
                    chosen.iter().map(|&group| group as usize).filter(|group| group / GROUP_COUNT == locus);
                let local = |group| groups.get(group).iter().map(|variant| variant % VARIANT_COUNT).collect();
                compute_miss_rate(signals, weights, &locus_groups.map(local).collect::<Vec<_>>())
            });
            rates.sum::<f64>() <= budget
        };
        let samples = posteriors.iter().cloned().map(|(signals, weights)| {
            SignalSamples::new(IndexSets::from_sets(VARIANT_COUNT as usize, signals), weights)
        });
        let samples: Vec<SignalSamples> = samples.collect();
        let loci = samples.iter().enumerate().map(|(locus, samples)| SampledLocus {
            groups: locus * GROUP_COUNT..(locus + 1) * GROUP_COUNT,
            first_variant: locus as u32 * VARIANT_COUNT,
            samples,
        });
        let loci: Vec<_> = loci.collect();
        assert_matches_enumeration(
            &problem,
            &is_feasible,
            |effort| select_groups_family_wise(&problem, &loci, effort, &Job::default()).unwrap().0,
            seed,
        );
    }
}

fn compute_miss_rate(signals: &[Vec<u32>], weights: &[f64], groups: &[Vec<u32>]) -> f64 {
    let misses =
        |sample: &Vec<u32>| groups.iter().any(|group| !group.iter().any(|variant| sample.contains(variant)));
    let missed = signals.iter().zip(weights).filter(|(sample, _)| misses(sample));
    missed.map(|(_, weight)| weight).sum::<f64>() / weights.iter().sum::<f64>()
}

#[test]
fn clique_cuts_close_the_integrality_gap_of_triangles() {
    use super::relax::Relaxation;
    use super::work_budget::WorkBudget;
    let pairs = (0..50)
        .flat_map(|index| [[0, 1], [1, 2], [0, 2]].map(|pair| pair.map(|variant| 3 * index + variant)));
    let groups = IndexSets::from_sets(150, pairs);
    let problem = PackingProblem { groups: &groups, values: &[1.0; 150], costs: &[0.0; 150], budget: 0.0 };
    let job = Job::default();
    let work = &mut WorkBudget::new(1e9, &job);
    let mut relaxation = Relaxation::new(&problem, &(0..150).collect::<Vec<_>>(), 1.0, work);
    assert!((relaxation.compute_bound() - 75.0).abs() < 1e-9);
    relaxation.add_cuts(work);
    assert!((relaxation.compute_bound() - 50.0).abs() < 1e-9);
}

#[test]
fn cancelled_job_returns_interrupted() {
    let job = Job::default();
    job.cancel();
    let groups = IndexSets::from_sets(1, [[0]]);
    let problem = PackingProblem { groups: &groups, values: &[1.0], costs: &[0.0], budget: 0.0 };
    assert_eq!(select_groups(&problem, 1.0, &job), Err(crate::base::error::Error::Interrupted));
}
