//! Candidate groups for one locus, with their posterior error probabilities (PEPs).
//!
//! Each family of candidates consists of the prefixes of some orderings of the variants. Only the posterior
//! and |r| are used, so the result is invariant to allele coding.

pub mod posterior;

use super::clustering::for_each_cluster;
use crate::base::error::Result;
use crate::base::hash::hash_splitmix64;
use crate::base::index_sets::IndexSets;
use crate::base::job::Job;
use crate::base::top_k::retain_top_k;
use posterior::{PepAccumulator, SignalPosterior};
use std::collections::HashSet;

/// Minimum PIP of a window endpoint, and of a variant that is clustered on posterior correlation.
const MIN_PIP: f64 = 1e-3;
/// For each threshold, windows are built over the variants with at least that PIP.
const WINDOW_PIP_THRESHOLDS: [f64; 8] = [0.0, MIN_PIP, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2];
const MIN_SEED_PIP: f64 = 0.02;
const MAX_CLUSTERED_VARIANTS: usize = 2000;
/// Maximum size of a signal's prefix, as a multiple of `max_size`.
const SIGNAL_SIZE_FACTOR: usize = 10;
/// A prefix is a new candidate only if its last variant decreases the PEP by more than this.
const MIN_PEP_DECREASE: f64 = 1e-9;

pub struct CandidateSource<'a> {
    pub posterior: SignalPosterior,
    /// Variant indices, sorted by position in the genome or the series.
    pub order: Vec<u32>,
    /// The variant indices of each signal, by descending probability.
    pub signals: Vec<Vec<u32>>,
    /// Groups that are exempt from `max_size`.
    pub credible_sets: Vec<Vec<u32>>,
    pub ld_variants: Vec<u32>,
    /// The correlation matrix of `ld_variants`.
    pub ld: &'a [f64],
}

#[derive(Clone, Copy)]
pub struct CandidateSettings {
    pub max_size: usize,
    pub max_pep: f64,
    pub use_windows: bool,
    pub use_ld: bool,
    pub use_posterior: bool,
    pub use_signals: bool,
}

pub struct CandidateGroups {
    pub groups: IndexSets,
    pub peps: Vec<f64>,
    pub pips: Vec<f64>,
}

struct CandidateCollector<'a> {
    settings: CandidateSettings,
    accumulator: PepAccumulator<'a>,
    result: CandidateGroups,
    /// Hashes of the stored groups and of the visited orderings. A collision can only omit a candidate.
    seen_hashes: HashSet<u64>,
    job: &'a Job,
}

/// The candidate groups of `source` from the families that `settings` enables, and all singletons.
pub fn find_candidates(
    source: &CandidateSource,
    settings: CandidateSettings,
    job: &Job,
) -> Result<CandidateGroups> {
    let pips = source.posterior.compute_pips();
    let result = CandidateGroups { groups: IndexSets::new(pips.len()), peps: Vec::new(), pips };
    let accumulator = PepAccumulator::new(&source.posterior);
    let mut collector =
        CandidateCollector { settings, accumulator, result, seen_hashes: HashSet::new(), job };
    source.order.iter().for_each(|&variant| collector.add_prefixes(&[variant]));
    if settings.use_signals {
        source.signals.iter().for_each(|signal| collector.add_signal_prefixes(signal));
        source
            .credible_sets
            .iter()
            .for_each(|set| collector.add_matching_prefixes(set, |size, _| size == set.len()));
    }
    if settings.use_ld {
        let similarity = source.ld.iter().map(|r| r.abs()).collect();
        collector.add_cluster_prefixes(&source.ld_variants, similarity);
    }
    if settings.use_posterior {
        collector.add_proxy_groups(&source.posterior);
    }
    if settings.use_windows {
        WINDOW_PIP_THRESHOLDS.iter().for_each(|&min_pip| collector.add_windows(&source.order, min_pip));
    }
    job.check()?;
    Ok(collector.result)
}

impl CandidateCollector<'_> {
    fn get_pip(&self, variant: u32) -> f64 {
        self.result.pips[variant as usize]
    }

    /// Stores each prefix of `order` that has a PEP of at most `max_pep` and passes `prefix_filter(size,
    /// lowers_pep)`, where `lowers_pep` is true if its last variant decreases the PEP.
    fn add_matching_prefixes(&mut self, order: &[u32], prefix_filter: impl Fn(usize, bool) -> bool) {
        let CandidateSettings { max_pep, .. } = self.settings;
        // Union bound: PEP >= 1 - sum of PIPs.
        let pip_sum: f64 = order.iter().map(|&variant| self.get_pip(variant)).sum();
        if 1.0 - pip_sum > max_pep + MIN_PEP_DECREASE || self.job.check().is_err() {
            return;
        }
        self.accumulator.reset();
        let (mut previous_pep, mut hash) = (1.0, 0u64);
        for (size, &variant) in (1..).zip(order) {
            let pep = self.accumulator.add_variant(variant);
            hash = hash.wrapping_add(hash_splitmix64(variant.into()));
            let is_candidate = pep <= max_pep
                && prefix_filter(size, previous_pep - pep > MIN_PEP_DECREASE)
                && self.accumulator.is_supported(max_pep);
            if is_candidate && self.seen_hashes.insert(hash) {
                self.result.groups.push(order[..size].iter().copied());
                self.result.peps.push(pep);
            }
            if is_candidate && pep < MIN_PEP_DECREASE {
                break;
            }
            previous_pep = pep;
        }
    }

    fn add_prefixes(&mut self, order: &[u32]) {
        let hash = order.iter().fold(1, |hash, &variant| hash_splitmix64(hash) ^ u64::from(variant));
        if order.len() == 1 || self.seen_hashes.insert(hash) {
            self.add_matching_prefixes(order, |_, lowers_pep| lowers_pep);
        }
    }

    /// Adds the prefixes of `signal`. Above `max_size` it keeps only the shortest prefix of minimum PEP and
    /// one prefix per 8% increase in size.
    fn add_signal_prefixes(&mut self, signal: &[u32]) {
        let max_size = self.settings.max_size;
        let order = &signal[..signal.len().min(SIGNAL_SIZE_FACTOR * max_size)];
        self.accumulator.reset();
        let peps: Vec<f64> = order.iter().map(|&variant| self.accumulator.add_variant(variant)).collect();
        let min_pep_size = 1 + peps.partition_point(|&pep| pep > peps[peps.len() - 1] + MIN_PEP_DECREASE);
        let size_bucket = |size: usize| (12.0 * (size as f64).ln()) as usize;
        let is_kept = |size: usize| {
            size <= max_size || size == min_pep_size || size_bucket(size) > size_bucket(size - 1)
        };
        self.add_matching_prefixes(order, |size, lowers_pep| {
            is_kept(size) && (lowers_pep || size == min_pep_size)
        });
    }

    fn select_top_by_pip(&self, mut variants: Vec<u32>, count: usize) -> Vec<u32> {
        retain_top_k(&mut variants, count, |&a, &b| {
            self.get_pip(b).total_cmp(&self.get_pip(a)).then(a.cmp(&b))
        });
        variants
    }

    fn add_windows(&mut self, order: &[u32], min_pip: f64) {
        let order: Vec<u32> =
            order.iter().copied().filter(|&variant| self.get_pip(variant) >= min_pip).collect();
        let is_endpoint: Vec<bool> = order.iter().map(|&variant| self.get_pip(variant) >= MIN_PIP).collect();
        for start in (0..order.len()).filter(|&start| is_endpoint[start]) {
            let window = &order[start..order.len().min(start + self.settings.max_size)];
            self.add_matching_prefixes(window, |size, lowers_pep| {
                lowers_pep && is_endpoint[start + size - 1]
            });
        }
    }

    /// Adds the prefixes of every average-linkage cluster, sorted by descending PIP. A cluster of at most
    /// `max_size` variants is its own last prefix.
    fn add_cluster_prefixes(&mut self, variants: &[u32], similarity: Vec<f64>) {
        for_each_cluster(similarity, variants.len(), |cluster, _| {
            let members = cluster.iter().map(|&item| variants[item]).collect();
            self.add_prefixes(&self.select_top_by_pip(members, self.settings.max_size));
        });
    }

    /// Adds groups of mutual proxies, which are causal in different samples and so have negatively correlated
    /// indicators. Builds one group greedily from each variant with a PIP of at least `MIN_SEED_PIP`, then
    /// clusters on the negated correlation.
    fn add_proxy_groups(&mut self, posterior: &SignalPosterior) {
        let is_uncertain = |&variant: &u32| (MIN_PIP..1.0 - MIN_PIP).contains(&self.get_pip(variant));
        let variants = (0..self.result.pips.len() as u32).filter(is_uncertain).collect();
        let variants = self.select_top_by_pip(variants, MAX_CLUSTERED_VARIANTS);
        let pips: Vec<f64> = variants.iter().map(|&variant| self.get_pip(variant)).collect();
        let count = variants.len();
        let mut covariance = posterior.compute_covariance(&variants);
        let scales: Vec<f64> = pips.iter().map(|pip| (pip * (1.0 - pip)).sqrt().recip()).collect();
        for seed in 0..pips.partition_point(|&pip| pip >= MIN_SEED_PIP) {
            let proxy_group = build_proxy_group(seed, &covariance, &scales, self.settings.max_size);
            let order: Vec<u32> = proxy_group.into_iter().map(|item| variants[item]).collect();
            self.add_prefixes(&order);
            self.add_prefixes(&self.select_top_by_pip(order, usize::MAX));
        }
        (0..count * count)
            .for_each(|index| covariance[index] *= -(scales[index / count] * scales[index % count]));
        self.add_cluster_prefixes(&variants, covariance);
    }
}

/// Starts from `seed` and repeatedly appends the variant whose indicator has the most negative correlation
/// with the group's signal count.
fn build_proxy_group(seed: usize, covariance: &[f64], scales: &[f64], max_size: usize) -> Vec<usize> {
    let count = scales.len();
    let mut scores = vec![0.0; count];
    let mut order = Vec::new();
    let mut next = Some(seed);
    while let Some(added) = next.filter(|_| order.len() < max_size) {
        order.push(added);
        scores[added] = f64::NEG_INFINITY;
        (0..count).for_each(|other| scores[other] -= covariance[added * count + other] * scales[other]);
        next = (0..count)
            .rev()
            .filter(|&other| scores[other] > 0.0)
            .max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    }
    order
}
