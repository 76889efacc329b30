//! The likelihood of several independent studies of one trait, which share their causal variants.

mod integrals;
pub mod patterns;
mod state;

pub use integrals::EffectPosterior;
pub use state::{EffectsParameter, MultiStudyState};

use crate::base::simd::Buffer;
use crate::likelihood::column_cache::ColumnCache;
use crate::likelihood::quadratic::Likelihood;
use crate::likelihood::state::LocusLikelihood;
use crate::prior::effect::Prior;
use crate::prior::kernel::{Kernel, Node};
use patterns::{Pattern, create_patterns};

/// How the variants of a locus map to those of one study.
#[derive(Clone, Copy)]
pub struct StudyAlignment<'a> {
    pub indices: &'a [usize],
    /// 1 or -1 for the same or the other effect allele, and 0 if the study lacks the variant.
    pub signs: &'a [f64],
}

/// One study. Vectors have an entry for each variant of the locus, which is 0 if the study lacks it.
struct AlignedStudy<'a> {
    cache: ColumnCache<'a>,
    indices: &'a [usize],
    /// The sign, times the common unit over the study's own.
    scales: Vec<f64>,
    score: Vec<f64>,
    precision: Vec<f64>,
    /// The log likelihood factor of a variant that acts in this study.
    log_factor: Vec<f64>,
}

pub struct MultiStudyLikelihood<'a> {
    studies: Vec<AlignedStudy<'a>>,
    pub patterns: Vec<Pattern>,
    /// Independent effects in every study.
    independent_pattern: Pattern,
    pub log_weight: Buffer,
    /// One internal unit of effect, in the data's units: the median standard error of the most precise study.
    pub unit: f64,
}

impl<'a> MultiStudyLikelihood<'a> {
    /// The variant weights of each of `likelihoods` must be its likelihood factors alone.
    pub fn new(
        likelihoods: &'a [Likelihood<'a>],
        alignments: &[StudyAlignment<'a>],
        weights: &[f64],
    ) -> Self {
        let unit = likelihoods.iter().map(|likelihood| likelihood.unit).fold(f64::INFINITY, f64::min);
        let align_study = |(likelihood, alignment): (&'a Likelihood<'a>, &StudyAlignment<'a>)| {
            let scales: Vec<f64> = alignment.signs.iter().map(|sign| sign * unit / likelihood.unit).collect();
            let gather = |values: &[f64], get_factor: fn(f64) -> f64| {
                alignment
                    .indices
                    .iter()
                    .zip(&scales)
                    .map(|(&j, &scale)| values[j] * get_factor(scale))
                    .collect()
            };
            AlignedStudy {
                cache: ColumnCache::new(likelihood),
                indices: alignment.indices,
                score: gather(&likelihood.score, |scale| scale),
                precision: gather(&likelihood.precision, |scale| scale * scale),
                log_factor: gather(&likelihood.log_weight, |scale| f64::from(scale != 0.0)),
                scales,
            }
        };
        Self {
            studies: likelihoods.iter().zip(alignments).map(align_study).collect(),
            patterns: create_patterns(likelihoods.len()),
            independent_pattern: Pattern::new((0..likelihoods.len()).collect(), 0.0, 1.0),
            log_weight: Buffer::collect(weights.iter().map(|weight| weight.ln()), f64::NEG_INFINITY),
            unit,
        }
    }

    pub fn get_study_count(&self) -> usize {
        self.studies.len()
    }

    /// The precision of the effect of `variant` in each study.
    pub fn iterate_precisions(&self, variant: usize) -> impl Iterator<Item = f64> {
        self.studies.iter().map(move |study| study.precision[variant])
    }

    /// The approximate time to integrate one variant's effects over `node_count` variances, in nanoseconds.
    pub fn estimate_cost(&self, node_count: usize) -> f64 {
        let costs = self.patterns.iter().map(|pattern| 2.0 + 0.2 * (pattern.studies.len() as f64).powi(2));
        node_count as f64 * costs.sum::<f64>()
    }
}

impl<'a> LocusLikelihood for &'a MultiStudyLikelihood<'a> {
    type State = MultiStudyState<'a>;
    const ACTIVE_SHARE: f64 = 0.2;

    fn create_state(self) -> Self::State {
        MultiStudyState::new(self, &(0..self.get_variant_count()).collect::<Vec<_>>())
    }

    fn get_variant_count(self) -> usize {
        self.studies[0].scales.len()
    }

    fn get_marginal(self, variant: usize) -> (f64, f64) {
        (self.studies.iter().map(|study| study.score[variant]).sum(), self.iterate_precisions(variant).sum())
    }

    fn get_max_precision(self) -> f64 {
        (0..self.get_variant_count()).map(|j| self.get_marginal(j).1).fold(1.0, f64::max)
    }

    /// The norm of the effects over the studies, in so far as each is significant.
    fn compute_max_marginal_effect(self) -> f64 {
        let compute_norm = |j: usize| {
            let get_effect = |study: &AlignedStudy| {
                (study.score[j].abs() - 3.0 * study.precision[j].sqrt()).max(0.0)
                    / study.precision[j].max(1e-4)
            };
            self.studies.iter().map(|study| get_effect(study).powi(2)).sum::<f64>().sqrt()
        };
        (0..self.get_variant_count()).map(compute_norm).fold(0.0, f64::max)
    }

    fn get_kernel<'k>(self, _: &Prior, nodes: &'k [Node]) -> Kernel<'k> {
        Kernel::Mixture(nodes)
    }
}
