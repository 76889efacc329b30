//! The likelihood of real summary statistics, `z ~ N(R b, C)`, where `C` is learned from the locus.
//!
//! [`CorrectedLocus::new`] reduces it to z-scores, standard errors, correlations and a likelihood factor for
//! each variant, so that enumeration and sampling share it. `vignette("method")` states the model.

mod components;
mod effective_ld;
mod estimation;
mod grouping_ld;
mod localisation;
mod missing_ld;
mod outliers;
mod pivots;
mod remainder;
mod single_effects;
mod study;

use crate::base::error::Result;
use crate::base::job::Job;
use crate::ld::view::{Correlation, Ld};
use crate::likelihood::quadratic::Likelihood;
use effective_ld::{EffectiveLd, Information};
use estimation::NoiseFit;
use grouping_ld::GroupingLd;
use localisation::SignalLocation;
use missing_ld::Placement;
use single_effects::SingleEffectsFit;
use study::Study;

/// An untagged signal this weak adds under 1% to the variance of a z-score, and is ignored.
const NEGLIGIBLE_CHI_SQUARE: f64 = 0.2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LdOrigin {
    /// The z-scores were computed from this matrix, so `C = R`.
    Exact,
    /// From this many individuals; infinite for the study's own.
    Sample {
        size: f64,
    },
    Unknown,
}

pub struct Locus<'a> {
    pub z: &'a [f64],
    pub se: &'a [f64],
    /// Each variant's sample size; empty if unknown.
    pub n: &'a [f64],
    /// Each variant's allele frequency, NaN if unknown; empty if all are.
    pub frequency: &'a [f64],
    /// Each variant's position in base pairs, likewise.
    pub position: &'a [f64],
    /// The variance that rounding in a file adds to each z-score; empty if none does.
    pub rounding_variance: &'a [f64],
    /// True if `se` is per allele, so that it can be compared with `frequency`.
    pub is_se_per_allele: bool,
    /// A variant that the LD lacks has a factor of 0.
    pub ld: Ld<'a>,
    pub origin: LdOrigin,
}

/// What was learned about the noise.
#[derive(Debug, Clone)]
pub struct Diagnosis {
    /// Each variant's probability of being an outlier or of having swapped alleles.
    pub outlier_probability: Vec<f64>,
    /// The size of a matched panel with as much error as the LD has; infinite for exact LD.
    pub ld_size: f64,
    /// The polygenic background's variance at each variant, in squared z-scores.
    pub polygenic_variance: f64,
    /// The z-scores that the signals predict under the input LD, unless that is exact.
    pub z_expected: Option<Vec<f64>>,
}

/// A locus in the form `exp(u'b - b'Hb / 2) Π factor_j`, where the product is over the causal variants.
pub struct CorrectedLocus<'a> {
    locus: &'a Locus<'a>,
    z: Vec<f64>,
    se: Vec<f64>,
    effective_ld: Option<(EffectiveLd<'a>, GroupingLd<'a>)>,
    pub log_factor: Vec<f64>,
    /// The probability and absolute size, in the data's units, of each effect of the pilot fit.
    pub pilot_effects: Vec<(f64, f64)>,
    pub diagnosis: Diagnosis,
}

impl<'a> CorrectedLocus<'a> {
    /// `forced` are the variants that are in every model.
    pub fn new(locus: &'a Locus<'a>, forced: &[usize], job: &Job) -> Result<Self> {
        if locus.origin == LdOrigin::Exact || !locus.ld.has_any_variant() {
            return Self::from_exact(locus, forced, job);
        }
        let (study, pivot_ld) = Study::new(locus, forced, pivots::NOISE_PIVOT_COUNT, job)?;
        let pivot_ld = pivot_ld.as_ref();
        let mut fit = NoiseFit::estimate(&study, pivot_ld, locus.origin, job)?;
        let place_variants = |fit: &NoiseFit| -> Result<_> {
            let information = Information::new(&study, pivot_ld, fit, job)?;
            let signals = SignalLocation::locate_all(&study, pivot_ld, fit, &information);
            Ok((
                missing_ld::place_variants(locus, &study, pivot_ld, &signals, &information, fit.explained),
                information,
            ))
        };
        let (mut placement, mut information) = place_variants(&fit)?;
        if placement.untagged_chi_square > NEGLIGIBLE_CHI_SQUARE {
            fit.add_untagged_signal(placement.untagged_chi_square - NEGLIGIBLE_CHI_SQUARE);
            drop(information);
            (placement, information) = place_variants(&fit)?;
        }
        let Placement { rows, signs, input_rows, log_factor, unlinked_z, .. } = placement;

        let (mut z, mut se) = (Vec::new(), Vec::new());
        let mut diagnosis = Diagnosis::new(rows.len());
        let mut z_expected = locus.z.to_vec();
        for (j, &row) in rows.iter().enumerate() {
            let sqrt_precision = information.precision.get(row).map_or(1.0, |precision| precision.sqrt());
            z.push(signs[j] * information.score.get(row).map_or(unlinked_z, |score| score / sqrt_precision));
            let row = input_rows[j].0;
            if study.variants.get(row) == Some(&j) {
                se.push(study.se[row] / sqrt_precision);
                let outlier = &information.outliers[row];
                diagnosis.outlier_probability[j] = outlier.swap_probability + outlier.outlier_probability;
                z_expected[j] = information.fitted_z[row] * study.se[row] / locus.se[j];
            } else {
                se.push(locus.se[j] / sqrt_precision);
            }
        }
        diagnosis.ld_size = fit.components.get_ld_size();
        (diagnosis.polygenic_variance, diagnosis.z_expected) = (fit.polygenic_variance, Some(z_expected));
        let pilot_effects = fit.effects.summarise_sizes(&study.se);
        let grouping_ld = GroupingLd::new(study.ld.clone(), input_rows);
        let effective_ld = Some((EffectiveLd::new(study.ld, information, rows, &signs, job)?, grouping_ld));
        Ok(Self { locus, z, se, effective_ld, log_factor, pilot_effects, diagnosis })
    }

    /// The statistics as they are. With no LD at all, that is exact for models of one variant.
    fn from_exact(locus: &'a Locus<'a>, forced: &[usize], job: &Job) -> Result<Self> {
        let pilot_effects = if locus.ld.has_any_variant() {
            let (study, pivot_ld) = Study::new(locus, forced, pivots::SCALE_PIVOT_COUNT, job)?;
            let mut effects = SingleEffectsFit::new(&study);
            let precision = pivot_ld.subrows(0, study.pivot_count);
            (0..estimation::PASS_COUNT)
                .for_each(|_| effects.update(&study.z[..study.pivot_count], precision));
            effects.summarise_sizes(&study.se)
        } else {
            single_effects::summarise_marginal_sizes(locus.z, locus.se)
        };
        Ok(Self {
            locus,
            z: locus.z.to_vec(),
            se: locus.se.to_vec(),
            effective_ld: None,
            log_factor: vec![0.0; locus.z.len()],
            pilot_effects,
            diagnosis: Diagnosis::new(locus.z.len()),
        })
    }

    /// The likelihood, whose variant weights are the prior `weights` times the likelihood factors.
    pub fn create_likelihood(&self, weights: &[f64]) -> Likelihood<'_> {
        let correlation = self.effective_ld.as_ref().map_or(&self.locus.ld as &dyn Correlation, |(ld, _)| ld);
        let mut likelihood = Likelihood::new(&self.z, &self.se, correlation, weights);
        likelihood.log_weight.iter_mut().zip(&self.log_factor).for_each(|(sum, term)| *sum += term);
        likelihood
    }

    pub fn sum_log_factors(&self, model: &[usize]) -> f64 {
        model.iter().map(|&j| self.log_factor[j]).sum()
    }

    /// The LD by which variants are grouped into signals. A variant that the input lacks takes that of the
    /// variant with which it was placed.
    pub fn get_grouping_ld(&self) -> Box<dyn Correlation + '_> {
        match &self.effective_ld {
            Some((_, grouping_ld)) => Box::new(grouping_ld.clone()),
            None if self.locus.ld.has_any_variant() => Box::new(self.locus.ld.clone()),
            None => Box::new(Ld::new_perfect(self.z.len())),
        }
    }
}

impl Diagnosis {
    pub fn new(variant_count: usize) -> Self {
        Self {
            outlier_probability: vec![0.0; variant_count],
            ld_size: f64::INFINITY,
            polygenic_variance: 0.0,
            z_expected: None,
        }
    }
}
