//! The fine-mapping pipeline for several studies of one trait.

use super::{FitSettings, LocusFit};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::infer::enumerate::EnumeratedLikelihood;
use crate::infer::modes::find_modes;
use crate::ld::view::Correlation;
use crate::likelihood::quadratic::compute_forced_log_weight;
use crate::likelihood::state::LocusLikelihood;
use crate::likelihood::studies::patterns::MAX_STUDIES;
use crate::likelihood::studies::{MultiStudyLikelihood, StudyAlignment};
use crate::noise::{CorrectedLocus, Diagnosis, Locus};
use crate::summary::{StudySummary, summarise_studies};
use rayon::prelude::*;

pub struct MultiStudyFit {
    /// Its diagnosis has the worst value of any study.
    pub combined: LocusFit,
    /// Each diagnosis is in the order of that study's own variants.
    pub studies: Vec<(StudySummary, Diagnosis)>,
}

/// The correlation of two variants in the study where it is strongest, and 0 if no study has both.
struct StrongestLd<'a> {
    studies: Vec<(Box<dyn Correlation + 'a>, StudyAlignment<'a>)>,
}

fn select_stronger(a: f64, b: f64) -> f64 {
    if b.abs() > a.abs() { b } else { a }
}

impl Correlation for StrongestLd<'_> {
    fn len(&self) -> usize {
        self.studies[0].1.signs.len()
    }

    fn has_costly_entries(&self) -> bool {
        self.studies.iter().any(|(ld, _)| ld.has_costly_entries())
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        let with_both = self.studies.iter().filter(|(_, study)| study.signs[i] * study.signs[j] != 0.0);
        with_both
            .map(|(ld, StudyAlignment { indices, signs })| {
                signs[i] * signs[j] * ld.get(indices[i], indices[j])
            })
            .fold(0.0, select_stronger)
    }

    fn write_column(&self, j: usize, out: &mut [f64]) {
        out[..self.len()].fill(0.0);
        for (ld, StudyAlignment { indices, signs }) in
            self.studies.iter().filter(|study| study.1.signs[j] != 0.0)
        {
            let mut column = vec![0.0; ld.len()];
            ld.write_column(indices[j], &mut column);
            for ((r, &index), sign) in out.iter_mut().zip(*indices).zip(*signs) {
                *r = select_stronger(*r, sign * signs[j] * column[index]);
            }
        }
    }
}

/// `settings` refers to the variants of the combined locus, which `alignments` maps to those of `loci`.
pub fn finemap_studies(
    loci: &[Locus],
    alignments: &[StudyAlignment],
    settings: &FitSettings,
    job: &Job,
) -> Result<MultiStudyFit> {
    if !(2..=MAX_STUDIES).contains(&loci.len()) {
        return Err(Error::input(format!("Expected 2 to {MAX_STUDIES} studies, not {}.", loci.len())));
    }
    let correct_study = |study: usize| {
        let (locus, StudyAlignment { indices, signs }) = (&loci[study], alignments[study]);
        let present = settings.forced.iter().filter(|&&j| signs[j] != 0.0).map(|&j| indices[j]);
        let is_usable = |&j: &usize| locus.ld.has_variant(j) && locus.se[j].is_finite();
        CorrectedLocus::new(locus, &present.filter(is_usable).collect::<Vec<_>>(), job)
    };
    let corrected: Vec<CorrectedLocus> =
        (0..loci.len()).into_par_iter().map(correct_study).collect::<Result<_>>()?;
    let likelihoods: Vec<_> = corrected
        .iter()
        .zip(loci)
        .map(|(study, locus)| study.create_likelihood(&vec![1.0; locus.z.len()]))
        .collect();
    let mut likelihood = MultiStudyLikelihood::new(&likelihoods, alignments, settings.weights);
    let forced_log_weight =
        compute_forced_log_weight(likelihoods.iter().map(|x| x.compute_max_chi_square()).sum());
    settings.forced.iter().for_each(|&j| likelihood.log_weight[j] = forced_log_weight);
    let likelihood = &likelihood;

    let modes = find_modes(likelihood, |_, _| Ok(Vec::new()), job)?;
    let pilot_effects: Vec<_> =
        corrected.iter().flat_map(|study| study.pilot_effects.iter().copied()).collect();
    let (ref prior, prior_scale) = settings.prior.resolve_prior(
        likelihood.unit,
        likelihood.compute_max_marginal_effect(),
        &pilot_effects,
    )?;
    let model_prior = &settings.create_model_prior()?;
    let has_ld = loci.iter().all(|locus| locus.ld.has_any_variant());
    let mode_size = if has_ld { modes[0].variants.len() } else { 1 };
    let enumerated = EnumeratedLikelihood::SeveralStudies(likelihood);
    let mut inference =
        settings.infer_posterior(likelihood, enumerated, prior, model_prior, &modes, mode_size, job)?;
    let ld = StrongestLd {
        studies: corrected
            .iter()
            .map(CorrectedLocus::get_grouping_ld)
            .zip(alignments.iter().copied())
            .collect(),
    };
    let (summary, summaries) =
        summarise_studies(likelihood, &ld, prior, model_prior, &mut inference.posterior, job)?;

    let mut diagnosis = Diagnosis::new(likelihood.get_variant_count());
    for (CorrectedLocus { diagnosis: study, .. }, alignment) in corrected.iter().zip(alignments) {
        diagnosis.ld_size = diagnosis.ld_size.min(study.ld_size);
        diagnosis.polygenic_variance = diagnosis.polygenic_variance.max(study.polygenic_variance);
        for (j, worst) in diagnosis.outlier_probability.iter_mut().enumerate() {
            *worst = worst.max(alignment.signs[j].abs() * study.outlier_probability[alignment.indices[j]]);
        }
    }
    let total_forced_log_weight = forced_log_weight * settings.forced.len() as f64;
    Ok(MultiStudyFit {
        combined: inference.into_fit(summary, diagnosis, prior_scale, model_prior, total_forced_log_weight),
        studies: summaries.into_iter().zip(corrected.iter().map(|study| study.diagnosis.clone())).collect(),
    })
}
