//! The Gaussian likelihood of the variants' effects, from individual genotypes.
//!
//! It is defined by the covariate-adjusted score and information, so it exists under perfect LD and with more
//! variants than samples.

use super::Phenotype;
use super::design::DesignMatrix;
use super::linear_algebra::write_gram;
use super::projection::Projection;
use super::working::WorkingRegression;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::genotype::matrix::GenotypeMatrix;
use faer::{Mat, MatMut};
use rayon::prelude::*;

/// The representation of the correlations between the z-scores.
#[derive(Debug, Clone, Copy)]
pub enum LdForm {
    /// The variants x variants correlation matrix.
    Matrix,
    /// A samples x variants matrix X for which X'X is the correlation matrix.
    Genotypes,
}

/// `z` and `se` are NaN for a variant that is constant or in the span of the covariates.
pub struct GenotypeLikelihood {
    pub z: Vec<f64>,
    pub se: Vec<f64>,
    /// The degrees of freedom that residualisation of the input removed.
    pub lost_dimensions: f64,
}

/// Returns z = u / sqrt(h) and se = 1 / sqrt(h) for each variant's score u and information h, and writes the
/// LD to `ld`, column-major.
pub fn compute_genotype_likelihood(
    genotypes: &GenotypeMatrix,
    phenotype: Phenotype,
    form: LdForm,
    ld: &mut [f64],
    job: &Job,
) -> Result<GenotypeLikelihood> {
    let WorkingRegression { response, weights, lost_dimensions } =
        WorkingRegression::new(genotypes, phenotype, job)?;
    let projection =
        Projection::new(genotypes, DesignMatrix::new(phenotype.covariates), &response, &weights, job)?;
    write_ld(genotypes, &projection, form, ld, job)?;
    let statistics = (0..genotypes.get_variant_count())
        .map(|variant| projection.compute_score_statistics(variant).unwrap_or((f64::NAN, f64::NAN)));
    let (z, se) = statistics
        .map(|(score, information)| (score / information.sqrt(), information.sqrt().recip()))
        .unzip();
    Ok(GenotypeLikelihood { z, se, lost_dimensions })
}

/// Writes the unadjusted correlation matrix to `out`, with zeros for a constant variant.
pub(super) fn write_correlations(genotypes: &GenotypeMatrix, out: &mut [f64], job: &Job) -> Result<()> {
    let ones = vec![1.0; genotypes.get_sample_count()];
    let projection =
        Projection::new(genotypes, DesignMatrix::new(Mat::ones(ones.len(), 1).as_ref()), &ones, &ones, job)?;
    write_ld(genotypes, &projection, LdForm::Matrix, out, job)
}

fn write_ld(
    genotypes: &GenotypeMatrix,
    projection: &Projection,
    form: LdForm,
    ld: &mut [f64],
    job: &Job,
) -> Result<()> {
    let (sample_count, variants) = (genotypes.get_sample_count(), genotypes.get_variant_count());
    let read = |variant, start, out: &mut [f64]| {
        if variant == 0 {
            job.add_progress(out.len() as f64 / sample_count as f64);
        }
        projection.read_standardised(variant, start, out);
    };
    match form {
        LdForm::Matrix => {
            write_gram(MatMut::from_column_major_slice_mut(ld, variants, variants), sample_count, read, job)
        }
        LdForm::Genotypes => ld.par_chunks_mut(sample_count).enumerate().try_for_each(|(variant, column)| {
            read(variant, 0, column);
            job.check()
        }),
    }
}
