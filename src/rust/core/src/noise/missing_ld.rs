//! Places the variants that the LD lacks, and gives every variant its likelihood factor.
//!
//! Such a variant is modelled as a proxy of an unknown variant that has LD. Its z-score says which. It then
//! competes for one signal of the pilot fit, or else for a signal that no variant with LD shows.

use super::Locus;
use super::effective_ld::Information;
use super::localisation::{LocationFactors, SignalLocation};
use super::pivots::find_maximum;
use super::study::Study;
use crate::base::log_space::log_sum_exp;
use crate::base::top_k::select_top_indices;
use faer::MatRef;
use rayon::prelude::*;

/// The grid for a variant's correlation with its closest proxy.
const PROXY_CORRELATIONS: [f64; 7] = [0.9998, 0.998, 0.99, 0.96, 0.85, 0.6, 0.0];
/// The typical distance to that proxy in base pairs, and the relative weight of any variant, however distant.
const PROXY_DISTANCE: f64 = 1e4;
const DISTANT_WEIGHT: f64 = 1e-3;
/// The typical squared correlation of a signal with the difference between two proxies of another.
const BACKGROUND_LD: f64 = 0.02;
/// Sums over proxies use this many of the strongest, and as many more that represent the rest.
const PROXY_COUNT: usize = 64;
/// A signal competes for a variant with this power of its probability, so that doubtful signals do not.
const SIGNAL_PROBABILITY_POWER: f64 = 8.0;
/// The prior odds of a further signal times its Occam factor, for the choice between the two roles.
const FURTHER_SIGNAL_ODDS: f64 = 0.3;
/// Keeps a likelihood factor positive, so that every variant remains a candidate.
const MIN_LOG_FACTOR: f64 = -300.0;

/// Vectors have an entry for each variant of the locus.
pub struct Placement {
    /// The row of the study whose likelihood the variant takes, or the number of rows for a signal of its own.
    pub rows: Vec<usize>,
    pub signs: Vec<f64>,
    pub log_factor: Vec<f64>,
    /// Its own row and 1 if it has LD, and otherwise as above.
    pub input_rows: Vec<(usize, f64)>,
    /// The z-score of that signal.
    pub unlinked_z: f64,
    /// The expected chi-square of the causal variants without LD beyond that of their closest proxies.
    pub untagged_chi_square: f64,
}

/// The probability of each of [`PROXY_CORRELATIONS`].
struct ProxyPrior([f64; PROXY_CORRELATIONS.len()]);

impl ProxyPrior {
    /// Each pivot's largest correlation is shared between its neighbours on the grid, which start with a count of 1.
    fn estimate(pivot_ld: MatRef<f64>) -> Self {
        let mut counts = PROXY_CORRELATIONS.map(|_| 1.0);
        for (j, column) in pivot_ld.col_iter().enumerate() {
            let others = column.iter().enumerate().filter(|(i, _)| *i != j);
            let r = others.map(|(_, r)| r.abs()).fold(0.0, f64::max).min(PROXY_CORRELATIONS[0]);
            let lower = PROXY_CORRELATIONS.partition_point(|&node| node > r).max(1);
            let share =
                (r - PROXY_CORRELATIONS[lower]) / (PROXY_CORRELATIONS[lower - 1] - PROXY_CORRELATIONS[lower]);
            counts[lower - 1] += share;
            counts[lower] += 1.0 - share;
        }
        Self(counts.map(|count| count / (pivot_ld.ncols() + counts.len()) as f64))
    }

    /// The log density, up to a constant, of a variant's absolute z-score `z` given that of its proxy.
    fn compute_log_density(&self, z: f64, proxy_z: f64, variance: f64) -> f64 {
        log_sum_exp(PROXY_CORRELATIONS.iter().zip(self.0).map(|(r, probability)| {
            let variance = variance * (1.0 - r * r);
            (probability / variance.sqrt()).ln() - 0.5 * (z - r * proxy_z).powi(2) / variance
        }))
    }
}

/// The possible proxies of one variant without LD.
struct Proxies<'a> {
    prior: &'a ProxyPrior,
    /// The z-scores of the rows of the study, and each one's prior weight as the proxy.
    z: &'a [f64],
    weights: Vec<f64>,
    /// Absolute z-scores that represent them, each with its log prior probability.
    groups: Vec<(f64, f64)>,
}

impl<'a> Proxies<'a> {
    /// `order` has the rows in descending order of absolute z-score. A distance is NaN if it is unknown.
    fn new(
        prior: &'a ProxyPrior,
        z: &'a [f64],
        order: &[usize],
        get_distance: impl Fn(usize) -> f64,
    ) -> Self {
        let get_weight =
            |row: usize| DISTANT_WEIGHT + (1.0 + get_distance(row) / PROXY_DISTANCE).powi(-2).max(0.0);
        let mut weights: Vec<f64> = (0..z.len()).map(get_weight).collect();
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        let (strongest, rest) = order.split_at(PROXY_COUNT.min(z.len()));
        let groups = strongest.chunks(1).chain(rest.chunks(rest.len().div_ceil(PROXY_COUNT).max(1)));
        let summarise = |rows: &[usize]| {
            (z[rows[rows.len() / 2]].abs(), rows.iter().map(|&row| weights[row]).sum::<f64>().ln())
        };
        Self { prior, z, groups: groups.map(summarise).collect(), weights }
    }

    /// The log density of the absolute z-score `z` if the variant is not causal.
    fn compute_log_density(&self, z: f64, variance: f64) -> f64 {
        log_sum_exp(
            self.groups
                .iter()
                .map(|&(proxy, log_prior)| log_prior + self.prior.compute_log_density(z, proxy, variance)),
        )
    }

    /// The log odds that the variant is the cause of `signal`, against the variants with LD, of which `leads` are
    /// the most probable. For a lone signal this is the ratio of the one-variant Bayes factors.
    fn compute_log_odds(&self, z: f64, signal: &SignalLocation, leads: &[usize]) -> f64 {
        let variance = signal.variance + BACKGROUND_LD * signal.others_explained;
        let terms = leads.iter().map(|&i| {
            let (proxy, conditional) = (self.z[i].abs(), signal.conditional_z[i] * self.z[i].signum());
            let log_ratio = 0.5 * ((conditional + z - proxy).powi(2) - conditional.powi(2)) / variance;
            (signal.exact[i] * self.weights[i]).ln()
                + self.prior.compute_log_density(z, proxy, variance)
                + log_ratio
        });
        log_sum_exp(terms) - self.compute_log_density(z, variance)
    }
}

pub fn place_variants(
    locus: &Locus,
    study: &Study,
    pivot_ld: MatRef<f64>,
    signals: &[SignalLocation],
    information: &Information,
    explained: f64,
) -> Placement {
    let (count, row_count) = (locus.z.len(), study.get_row_count());
    let mut placement = Placement {
        rows: vec![row_count; count],
        signs: vec![1.0; count],
        log_factor: vec![0.0; count],
        input_rows: Vec::new(),
        unlinked_z: 0.0,
        untagged_chi_square: 0.0,
    };
    study.variants.iter().enumerate().for_each(|(row, &j)| placement.rows[j] = row);
    let missing: Vec<usize> = (0..count).filter(|&j| placement.rows[j] == row_count).collect();
    let study_z = &information.corrected_z;
    let prior =
        ProxyPrior::estimate(pivot_ld.subcols(0, if missing.is_empty() { 0 } else { study.pivot_count }));
    let order = select_top_indices(0..row_count, if missing.is_empty() { 0 } else { row_count }, |row| {
        study_z[row].abs()
    });
    let get_position = |j: usize| locus.position.get(j).unwrap_or(&f64::NAN);
    let leads: Vec<Vec<usize>> = (signals.iter().take(if missing.is_empty() { 0 } else { usize::MAX }))
        .map(|signal| {
            select_top_indices((0..row_count).filter(|&i| signal.exact[i] > 0.0), PROXY_COUNT, |i| {
                signal.exact[i]
            })
        })
        .collect();

    // Each variant's signal with its log odds, or else `None` with half its chi-square as a signal of its own.
    let choose_role = |&j: &usize| {
        let z = locus.z[j].abs() * locus.n.get(j).map_or(1.0, |n| (study.sample_size / n).sqrt());
        let proxies = Proxies::new(&prior, study_z, &order, |row| {
            (get_position(study.variants[row]) - get_position(j)).abs()
        });
        let log_density = proxies.compute_log_density(z, 1.0 + BACKGROUND_LD * explained);
        let own_log_bf = (-log_density).clamp(0.0, 0.5 * locus.z[j].powi(2));
        let own_log_odds = own_log_bf + (FURTHER_SIGNAL_ODDS / count as f64).ln();
        let log_odds: Vec<f64> = signals
            .iter()
            .zip(&leads)
            .map(|(signal, leads)| proxies.compute_log_odds(z, signal, leads))
            .collect();
        let get_log_odds = |k: usize| {
            log_odds
                .get(k)
                .map_or(own_log_odds, |x| x + SIGNAL_PROBABILITY_POWER * signals[k].probability.ln())
        };
        let best = find_maximum(signals.len() + 1, get_log_odds);
        log_odds.get(best).map_or((None, own_log_bf), |&log_odds| (Some(best), log_odds))
    };
    let roles: Vec<(Option<usize>, f64)> = missing.par_iter().map(choose_role).collect();
    let get_members = |signal: Option<usize>| {
        missing.iter().zip(&roles).filter(move |(_, role)| role.0 == signal).map(|(&j, role)| (j, role.1))
    };

    let best_log_bf = get_members(None).map(|member| member.1).fold(0.0, f64::max);
    placement.unlinked_z = (2.0 * best_log_bf).sqrt();
    for (j, log_bf) in get_members(None) {
        (placement.signs[j], placement.log_factor[j]) = (locus.z[j].signum(), log_bf - best_log_bf);
    }
    let (mut factors, mut copies) = (LocationFactors::new(row_count), Vec::new());
    for (k, signal) in signals.iter().enumerate() {
        // The variants without LD, and those detached from it, take their share of the signal, as copies of its most probable variant.
        let log_share = -log_sum_exp(get_members(Some(k)).map(|member| member.1).chain([0.0]));
        let lead = find_maximum(row_count, |row| signal.gaussian[row]);
        let get_log_ratio = |log_odds: f64| log_odds + log_share - signal.gaussian[lead].ln();
        let detached = || (study.forced_count..row_count).filter(|&row| signal.is_detached(row));
        let all_log_odds =
            get_members(Some(k)).map(|member| member.1).chain(detached().map(|row| signal.exact[row].ln()));
        let total_ratio = all_log_odds.map(|log_odds| get_log_ratio(log_odds).exp()).sum();
        let scale = factors.add_signal(signal, log_share.exp(), total_ratio);
        for row in detached() {
            let sign = (signal.conditional_z[row] * signal.conditional_z[lead]).signum();
            copies.push((
                study.variants[row],
                lead,
                sign,
                get_log_ratio(signal.exact[row].ln()) + scale.ln(),
            ));
        }
        for (j, log_odds) in get_members(Some(k)) {
            (placement.rows[j], placement.signs[j]) = (lead, (locus.z[j] * study_z[lead]).signum());
            let conditional = signal.conditional_z[lead];
            let excess = (locus.z[j].abs() - study_z[lead].abs()).max(0.0);
            placement.untagged_chi_square +=
                (log_odds + log_share).exp() * excess * (excess + 2.0 * conditional.abs());
            placement.log_factor[j] = get_log_ratio(log_odds) + scale.ln();
        }
    }
    for (&j, factor) in study.variants.iter().zip(factors.normalise(&information.outliers)) {
        placement.log_factor[j] = factor.ln();
    }
    placement.input_rows = placement.rows.iter().copied().zip(placement.signs.iter().copied()).collect();
    // Where two signals detach a variant, the first takes it.
    for (j, row, sign, log_factor) in copies.into_iter().rev() {
        (placement.rows[j], placement.signs[j], placement.log_factor[j]) = (row, sign, log_factor);
    }
    placement.log_factor.iter_mut().for_each(|log_factor| *log_factor = log_factor.max(MIN_LOG_FACTOR));
    placement
}
