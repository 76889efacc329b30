//! Simulates cases and controls as mosaics of reference haplotypes (Li & Stephens 2003).
//!
//! A control haplotype copies a random template. Switches to a new random template follow a Poisson process
//! along the region, and each copied allele mutates with a small probability. A case haplotype h has that
//! distribution tilted by exp(sum_c beta_c h_c), so the log odds of being a case are exactly linear in the
//! causal genotypes, with slopes beta.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::memory::{allocate_filled, reserve_or_unwind};
use faer::MatMut;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Exp1;
use rayon::prelude::*;

/// The number of samples per parallel task. Each task has its own random stream.
const SAMPLES_PER_TASK: usize = 256;

/// The copying model.
pub struct CopyingModel {
    /// A row of 0/1 alleles for each template.
    alleles: Vec<u8>,
    /// The expected number of switches from the first variant to each variant.
    distance: Vec<f64>,
    mutation_probability: f64,
}

/// A variant whose allele 1 changes the odds of disease.
#[derive(Debug, Clone, Copy)]
pub struct CausalEffect {
    pub variant: usize,
    pub odds_ratio: f64,
}

/// A site at which the tilted process is sampled first. The segments between anchors are sampled
/// conditionally.
struct Anchor {
    effect: CausalEffect,
    /// The probability of no switch since the previous anchor.
    no_switch_probability: f64,
    /// For each template, the expected tilt from this site onwards, normalised to a mean of 1.
    weight: Vec<f64>,
    cumulative: Vec<f64>,
}

impl CopyingModel {
    /// `columns` is a column-major matrix of haplotypes x variants; `distance` must not decrease.
    pub fn new(columns: &[i32], distance: &[f64], mutation_probability: f64) -> Self {
        let template_count = columns.len() / distance.len();
        let row = |template| columns[template..].iter().step_by(template_count).map(|&allele| allele as u8);
        let mut alleles = Vec::new();
        reserve_or_unwind(&mut alleles, columns.len());
        alleles.extend((0..template_count).flat_map(row));
        Self { alleles, distance: distance.to_vec(), mutation_probability }
    }

    /// Fills the samples x variants matrix `genotypes`. The first `case_count` rows are cases.
    pub fn simulate_genotypes(
        &self,
        effects: &[CausalEffect],
        case_count: usize,
        seed: u64,
        mut genotypes: MatMut<i32>,
        job: &Job,
    ) -> Result<()> {
        let (tilted, untilted) = (self.compute_anchors(effects), self.compute_anchors(&[]));
        let (sample_count, variant_count) = (genotypes.nrows(), self.distance.len());
        let mut blocks = Vec::new();
        while genotypes.nrows() > 0 {
            let rows = genotypes.nrows().min(SAMPLES_PER_TASK);
            let (block, rest) = genotypes.split_at_row_mut(rows);
            blocks.push(block);
            genotypes = rest;
        }
        blocks.into_par_iter().enumerate().try_for_each(|(task, block)| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(task as u64);
            let mut rows = allocate_filled(0, block.nrows() * variant_count);
            let mut haplotype = vec![0; variant_count];
            for (sample_index, row) in (task * SAMPLES_PER_TASK..).zip(rows.chunks_exact_mut(variant_count)) {
                job.check()?;
                let anchors = if sample_index < case_count { &tilted } else { &untilted };
                self.sample_haplotype(anchors, row, &mut rng);
                self.sample_haplotype(anchors, &mut haplotype, &mut rng);
                row.iter_mut().zip(&haplotype).for_each(|(count, allele)| *count += allele);
            }
            job.add_progress(block.nrows() as f64 / sample_count as f64);
            for (variant, column) in block.col_iter_mut().enumerate() {
                let column = column.try_as_col_major_mut().expect("contiguous columns").as_slice_mut();
                for (sample_index, count) in column.iter_mut().enumerate() {
                    *count = rows[sample_index * variant_count + variant].into();
                }
            }
            Ok(())
        })
    }

    fn get_template_count(&self) -> usize {
        self.alleles.len() / self.distance.len()
    }

    fn get_template(&self, index: usize) -> &[u8] {
        &self.alleles[index * self.distance.len()..][..self.distance.len()]
    }

    /// P(allele | template) x tilt, for alleles 0 and 1.
    fn compute_emission(&self, template: usize, effect: CausalEffect) -> [f64; 2] {
        let one = if self.get_template(template)[effect.variant] == 1 {
            1.0 - self.mutation_probability
        } else {
            self.mutation_probability
        };
        [1.0 - one, one * effect.odds_ratio]
    }

    /// The backward recursion over the causal sites and the first variant, with s the no-switch probability:
    /// weight_a(k) = emission_a(k) [s_(a+1) weight_(a+1)(k) + 1 - s_(a+1)].
    fn compute_anchors(&self, effects: &[CausalEffect]) -> Vec<Anchor> {
        let mut effects = effects.to_vec();
        effects.sort_by_key(|effect| effect.variant);
        if effects.first().is_none_or(|effect| effect.variant > 0) {
            effects.insert(0, CausalEffect { variant: 0, odds_ratio: 1.0 });
        }
        let mut anchors: Vec<Anchor> = Vec::new();
        for (index, &effect) in effects.iter().enumerate().rev() {
            let backward_term = |k: usize| {
                anchors.last().map_or(1.0, |next| {
                    next.no_switch_probability * next.weight[k] + (1.0 - next.no_switch_probability)
                })
            };
            let mut weight: Vec<_> = (0..self.get_template_count())
                .map(|k| self.compute_emission(k, effect).iter().sum::<f64>() * backward_term(k))
                .collect();
            let mean = weight.iter().sum::<f64>() / weight.len() as f64;
            let mut total = 0.0;
            let mut cumulative = Vec::with_capacity(weight.len());
            for weight in &mut weight {
                *weight /= mean;
                total += *weight;
                cumulative.push(total);
            }
            let no_switch_probability = match index {
                0 => 0.0,
                _ => (self.distance[effects[index - 1].variant] - self.distance[effect.variant]).exp(),
            };
            anchors.push(Anchor { effect, no_switch_probability, weight, cumulative });
        }
        anchors.reverse();
        anchors
    }

    fn sample_haplotype(&self, anchors: &[Anchor], out: &mut [u8], rng: &mut ChaCha8Rng) {
        let (mut template, mut site) = (0, 0);
        for anchor in anchors {
            let end = anchor.effect.variant;
            let no_switch_weight = anchor.no_switch_probability * anchor.weight[template];
            if rng.random::<f64>() * (no_switch_weight + (1.0 - anchor.no_switch_probability))
                >= no_switch_weight
            {
                // The distance to the last switch is a truncated exponential, and the path before it is
                // untilted.
                let switch_offset = -(-rng.random::<f64>() * (1.0 - anchor.no_switch_probability)).ln_1p();
                let switch = self.find_first_site_after(self.distance[end] - switch_offset).clamp(site, end);
                self.sample_haplotype_segment(template, site, &mut out[site..switch], rng);
                site = switch;
                let target = rng.random::<f64>() * anchor.cumulative[anchor.cumulative.len() - 1];
                template = anchor.cumulative.partition_point(|&total| total < target);
            }
            self.copy_template(template, site, &mut out[site..end], rng);
            let [zero, one] = self.compute_emission(template, anchor.effect);
            out[end] = u8::from(rng.random::<f64>() * (zero + one) < one);
            site = end + 1;
        }
        self.sample_haplotype_segment(template, site, &mut out[site..], rng);
    }

    fn find_first_site_after(&self, distance: f64) -> usize {
        self.distance.partition_point(|&other| other <= distance)
    }

    /// Samples the sites from `start` under the untilted process, given the `template` at the previous site.
    fn sample_haplotype_segment(
        &self,
        mut template: usize,
        start: usize,
        out: &mut [u8],
        rng: &mut ChaCha8Rng,
    ) {
        let (mut site, mut last_switch_site) = (start, start.saturating_sub(1));
        let end = start + out.len();
        while site < end {
            let switch = self
                .find_first_site_after(self.distance[last_switch_site] + rng.sample::<f64, _>(Exp1))
                .min(end);
            self.copy_template(template, site, &mut out[site - start..switch - start], rng);
            (site, last_switch_site) = (switch, switch);
            template = rng.random_range(0..self.get_template_count());
        }
    }

    /// Copies a template from `start`, with geometric gaps between mutations.
    fn copy_template(&self, template: usize, start: usize, out: &mut [u8], rng: &mut ChaCha8Rng) {
        out.copy_from_slice(&self.get_template(template)[start..][..out.len()]);
        if self.mutation_probability == 0.0 || out.is_empty() {
            return;
        }
        let rate = -(-self.mutation_probability).ln_1p();
        let mut gap = || (rng.sample::<f64, _>(Exp1) / rate) as usize;
        let mut site = gap();
        while site < out.len() {
            out[site] ^= 1;
            site = (site + 1).saturating_add(gap());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// P(haplotype) up to a constant, by the forward algorithm over every site.
    fn compute_tilted_probability(model: &CopyingModel, effects: &[CausalEffect], haplotype: &[u8]) -> f64 {
        let mut forward = vec![1.0; model.get_template_count()];
        for (site, &allele) in haplotype.iter().enumerate() {
            let no_switch_probability = (model.distance[site.saturating_sub(1)] - model.distance[site]).exp();
            let mean = forward.iter().sum::<f64>() / forward.len() as f64;
            for (k, value) in forward.iter_mut().enumerate() {
                let is_match = model.get_template(k)[site] == allele;
                *value = (no_switch_probability * *value + (1.0 - no_switch_probability) * mean)
                    * if is_match { 1.0 - model.mutation_probability } else { model.mutation_probability };
            }
        }
        let carried = effects.iter().filter(|effect| haplotype[effect.variant] == 1);
        forward.iter().sum::<f64>() * carried.map(|effect| effect.odds_ratio).product::<f64>()
    }

    #[test]
    fn haplotypes_follow_the_tilted_copying_model() {
        let columns = [0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 0, 1];
        let model = CopyingModel::new(&columns, &[0.0, 0.3, 0.5, 1.4, 1.4, 1.6, 2.4], 0.05);
        let effect = |variant, odds_ratio| CausalEffect { variant, odds_ratio };
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for effects in [vec![], vec![effect(5, 0.3), effect(2, 4.0)], vec![effect(0, 3.0), effect(6, 2.0)]] {
            let (anchors, draw_count) = (model.compute_anchors(&effects), 500_000);
            let (mut counts, mut haplotype) = ([0.0; 128], [0; 7]);
            for _ in 0..draw_count {
                model.sample_haplotype(&anchors, &mut haplotype, &mut rng);
                counts[haplotype.iter().rfold(0, |code, &allele| 2 * code + allele as usize)] += 1.0;
            }
            let bits = |code: u8| (0..7).map(|site| code >> site & 1).collect::<Vec<_>>();
            let expected: Vec<_> =
                (0..128).map(|code| compute_tilted_probability(&model, &effects, &bits(code))).collect();
            let scale = draw_count as f64 / expected.iter().sum::<f64>();
            let chi_square: f64 =
                counts.iter().zip(&expected).map(|(n, p)| (n - p * scale).powi(2) / (p * scale)).sum();
            // The 99.99th percentile on 127 degrees of freedom.
            assert!(chi_square < 195.0, "{chi_square}");
        }
    }
}
