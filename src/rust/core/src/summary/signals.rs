//! Partitions a joint posterior into signals: sets of variants in LD of which a model rarely contains more
//! than one.

use crate::infer::models::WeightedModels;
use crate::ld::view::Correlation;

const MAX_LEADS: usize = 80;
/// The minimum probability that a group contains a causal variant for it to be a signal.
const MIN_SIGNAL_PROBABILITY: f64 = 0.1;
/// A variant with a lower PIP is in too few sampled models to be assigned by them: that would overfit the
/// sample and overstate coverage. Such variants are grouped by LD and ranked by PIP.
const RARE_PIP: f64 = 0.02;
/// Purity is computed against at most this many of a set's top variants.
const MAX_PURITY_VARIANTS: usize = 100;

#[derive(Debug, Clone)]
pub struct Signal {
    /// In rank order, starting with the lead.
    pub variants: Vec<usize>,
    /// The probability that each variant is causal and no earlier one is, so that cumulative sums are
    /// coverages.
    pub probability: Vec<f64>,
    /// The minimum absolute correlation within each prefix of `variants`.
    pub purity: Vec<f64>,
    /// The lead's correlation with every variant of the locus.
    pub r: Vec<f64>,
}

impl Signal {
    pub fn compute_total_probability(&self) -> f64 {
        self.probability.iter().sum()
    }
}

struct VariantGroup {
    variants: Vec<usize>,
    r: Vec<f64>,
    /// Whether each model contains a variant of the group, and the total weight of those that do.
    is_covered: Vec<bool>,
    mass: f64,
}

struct SignalPartitioner<'a> {
    weights: &'a [f64],
    pip: &'a [f64],
    /// The indices of the models that contain each variant.
    models_by_variant: Vec<Vec<usize>>,
    ld: &'a dyn Correlation,
}

impl SignalPartitioner<'_> {
    /// The total weight of the `models` that `group` does not cover.
    fn compute_uncovered_mass(&self, group: &VariantGroup, models: &[usize]) -> f64 {
        models.iter().filter(|&&model| !group.is_covered[model]).map(|&model| self.weights[model]).sum()
    }

    fn extend_group(&self, group: &mut VariantGroup, variants: &[usize]) {
        group.variants.extend(variants);
        for &model in variants.iter().flat_map(|&j| &self.models_by_variant[j]) {
            if !std::mem::replace(&mut group.is_covered[model], true) {
                group.mass += self.weights[model];
            }
        }
    }

    /// Merges each cluster into the most correlated earlier group that has `|r| >= min_r` and with which it
    /// is nearly mutually exclusive. Clusters whose lead has a PIP below `rare_pip` are instead merged with
    /// each other, by LD alone. Returns the groups and the unassigned clusters.
    fn merge_clusters(
        &self,
        clusters: Vec<Vec<usize>>,
        min_r: f64,
        rare_pip: f64,
        mut existing_groups: Vec<VariantGroup>,
    ) -> (Vec<VariantGroup>, Vec<Vec<usize>>) {
        let (mut groups, mut unassigned): (Vec<VariantGroup>, _) = (Vec::new(), Vec::new());
        // A signal that spans most of the locus has no high-PIP variant, so some low-mass clusters also start
        // groups.
        let mut skipped_mass = 0.0;
        for cluster in clusters {
            let mut models: Vec<usize> =
                cluster.iter().flat_map(|&j| self.models_by_variant[j].iter().copied()).collect();
            if cluster.len() > 1 {
                models.sort_unstable();
                models.dedup();
            }
            let mass: f64 = models.iter().map(|&model| self.weights[model]).sum();
            let is_substitute = |group: &VariantGroup| {
                let uncovered_mass = self.compute_uncovered_mass(group, &models);
                let (rate_if_covered, rate_if_uncovered) =
                    ((mass - uncovered_mass) / group.mass, uncovered_mass / (1.0 - group.mass).max(1e-9));
                uncovered_mass > 0.3 * mass
                    && (rate_if_covered < 0.5 * rate_if_uncovered
                        || mass * group.mass * (self.weights.len() as f64) < 3.0)
            };
            let get_abs_r = |group: &VariantGroup| group.r[cluster[0]].abs();
            let is_rare = |j: usize| self.pip[j] < rare_pip;
            let is_compatible = |group: &VariantGroup| {
                if is_rare(cluster[0]) { is_rare(group.variants[0]) } else { is_substitute(group) }
            };
            let targets = groups.iter_mut().filter(|group| get_abs_r(group) >= min_r && is_compatible(group));
            let can_start_group = mass > 2.0 / self.ld.len().max(100) as f64 || skipped_mass > 0.25;
            if let Some(target) = targets.reduce(|a, b| if get_abs_r(b) > get_abs_r(a) { b } else { a }) {
                self.extend_group(target, &cluster);
            } else if let Some(index) =
                existing_groups.iter().position(|group| group.variants[0] == cluster[0])
            {
                groups.push(existing_groups.swap_remove(index));
            } else if groups.len() + existing_groups.len() < MAX_LEADS && can_start_group {
                skipped_mass = 0.0;
                let is_covered = vec![false; self.weights.len()];
                let mut group =
                    VariantGroup { variants: Vec::new(), r: vec![0.0; self.ld.len()], is_covered, mass: 0.0 };
                self.ld.write_column(cluster[0], &mut group.r);
                self.extend_group(&mut group, &cluster);
                groups.push(group);
            } else {
                skipped_mass += mass;
                unassigned.push(cluster);
            }
        }
        (groups, unassigned)
    }

    /// Merges an uncertain group into a close proxy, into a correlated group if it covers most models that
    /// the latter does not, or into an uncertain group with which it is nearly mutually exclusive. Otherwise
    /// one signal spread over several variants would yield several uncertain groups.
    fn merge_uncertain_groups(&self, mut groups: Vec<VariantGroup>) -> Vec<VariantGroup> {
        groups.sort_by(|a, b| b.mass.total_cmp(&a.mass));
        let mut merged: Vec<VariantGroup> = Vec::new();
        for group in groups {
            let should_merge = |target: &&mut VariantGroup| {
                let uncovered_mass = (0..group.is_covered.len())
                    .filter(|&model| group.is_covered[model] && !target.is_covered[model]);
                let uncovered_mass: f64 = uncovered_mass.map(|model| self.weights[model]).sum();
                let r = target.r[group.variants[0]].abs();
                let is_substitute =
                    r >= 0.5 && uncovered_mass / (1.0 - target.mass) > 0.5 * (1.0 + group.mass);
                let is_exclusive =
                    target.mass < 0.95 && group.mass - uncovered_mass < 0.5 * target.mass * group.mass;
                target.mass < 0.99 && (r >= 0.95 || is_substitute || is_exclusive)
            };
            match merged
                .iter_mut()
                .filter(|_| (MIN_SIGNAL_PROBABILITY..0.95).contains(&group.mass))
                .find(should_merge)
            {
                Some(target) => self.extend_group(target, &group.variants),
                None => merged.push(group),
            }
        }
        merged
    }

    /// For each of `variants`, the weight of the models that contain it and no earlier one.
    fn compute_coverage_increments(&self, variants: &[usize]) -> Vec<f64> {
        let mut group = VariantGroup {
            variants: Vec::new(),
            r: Vec::new(),
            is_covered: vec![false; self.weights.len()],
            mass: 0.0,
        };
        let add_variant = |&j: &usize| {
            let previous_mass = group.mass;
            self.extend_group(&mut group, &[j]);
            group.mass - previous_mass
        };
        variants.iter().map(add_variant).collect()
    }

    fn build_signal(&self, mut group: VariantGroup) -> Signal {
        let pip = self.pip;
        // Variants in weak LD with the lead are ranked last, to preserve purity, unless 95% coverage requires
        // them.
        let lead = group.variants[0];
        let correlated: Vec<usize> =
            group.variants.iter().copied().filter(|&j| group.r[j].abs() >= 0.5).collect();
        let has_sufficient_coverage =
            self.compute_coverage_increments(&correlated).iter().sum::<f64>() >= 0.95;
        let is_ranked_last = |j: usize| has_sufficient_coverage && group.r[j].abs() < 0.5;
        group
            .variants
            .sort_by(|&i, &j| is_ranked_last(i).cmp(&is_ranked_last(j)).then(pip[j].total_cmp(&pip[i])));
        let increments = self.compute_coverage_increments(&group.variants);
        let compute_rank_score =
            |j: usize, increment: f64| if pip[j] < RARE_PIP { pip[j] } else { pip[j].min(1.05 * increment) };
        let mut ranked: Vec<_> = group
            .variants
            .iter()
            .zip(increments)
            .map(|(&j, increment)| (j, compute_rank_score(j, increment)))
            .collect();
        ranked.sort_by(|a, b| is_ranked_last(a.0).cmp(&is_ranked_last(b.0)).then(b.1.total_cmp(&a.1)));
        let variants: Vec<usize> = ranked.into_iter().map(|(j, _)| j).collect();
        if variants[0] != lead {
            self.ld.write_column(variants[0], &mut group.r);
        }
        let mut min_abs_r = 1.0f64;
        let purity = variants.iter().enumerate().map(|(index, &j)| {
            let comparison_count = if min_abs_r < 0.1 && index > MAX_PURITY_VARIANTS {
                0
            } else {
                index.min(MAX_PURITY_VARIANTS)
            };
            min_abs_r = variants[..comparison_count]
                .iter()
                .fold(min_abs_r, |min_abs_r, &i| min_abs_r.min(self.ld.get(j, i).abs()));
            min_abs_r
        });
        Signal {
            purity: purity.collect(),
            probability: self.compute_coverage_increments(&variants),
            variants,
            r: group.r,
        }
    }
}

/// The signals, which are disjoint. Those with probability above 0.95 come first, ordered by their lead's
/// `|z|`; the others are ordered by probability.
pub fn find_signals(sample: &WeightedModels, pip: &[f64], z: &[f64], ld: &dyn Correlation) -> Vec<Signal> {
    let mut models_by_variant = vec![Vec::new(); pip.len()];
    for (model, (variants, _)) in sample.iter().enumerate() {
        variants.iter().for_each(|&j| models_by_variant[j].push(model));
    }
    let mut order: Vec<usize> = (0..pip.len()).filter(|&j| pip[j] > 1e-7).collect();
    order.sort_by(|&i, &j| pip[j].total_cmp(&pip[i]));
    let partitioner = SignalPartitioner { weights: &sample.weights, pip, models_by_variant, ld };

    // Merge close proxies first: a single variant is in too few sampled models to test for mutual exclusion.
    let (mut proxy_groups, unassigned) =
        partitioner.merge_clusters(order.into_iter().map(|j| vec![j]).collect(), 0.9, RARE_PIP, Vec::new());
    proxy_groups.sort_by(|a, b| b.mass.total_cmp(&a.mass));
    let clusters = proxy_groups.iter().map(|group| group.variants.clone()).chain(unassigned).collect();
    let (groups, unassigned) = partitioner.merge_clusters(clusters, 0.5, 0.0, proxy_groups);
    let groups = partitioner.merge_uncertain_groups(groups);
    let (mut groups, improbable_groups): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| group.mass >= MIN_SIGNAL_PROBABILITY);

    let unassigned_variants =
        improbable_groups.into_iter().map(|group| group.variants).chain(unassigned).flatten();
    for variant in unassigned_variants {
        let models = &partitioner.models_by_variant[variant];
        let mass: f64 = models.iter().map(|&model| sample.weights[model]).sum();
        let increments =
            groups.iter_mut().map(|group| (partitioner.compute_uncovered_mass(group, models), group));
        let targets = increments.filter(|(increment, group)| {
            *increment > 0.0 && group.mass > 0.5 && *increment > 2.0 * mass * (1.0 - group.mass)
        });
        if let Some((_, target)) =
            targets.max_by(|a, b| a.1.r[variant].abs().total_cmp(&b.1.r[variant].abs()))
        {
            partitioner.extend_group(target, &[variant]);
        }
    }
    let mut signals: Vec<Signal> = groups.into_iter().map(|group| partitioner.build_signal(group)).collect();
    // Among probabilities near 1, numerical noise must not determine the order.
    let compute_sort_key = |signal: &Signal| {
        if signal.compute_total_probability() > 0.95 {
            1.0 + z[signal.variants[0]].abs()
        } else {
            signal.compute_total_probability()
        }
    };
    signals.sort_by(|a, b| compute_sort_key(b).total_cmp(&compute_sort_key(a)));
    signals
}
