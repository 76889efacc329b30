//! Multiple regression of the trait on all variants.

use super::design::DesignMatrix;
use super::linear_algebra::{
    extract_principal_submatrix, factorise_cholesky, find_independent_columns, multiply_matrices,
    solve_least_squares,
};
use super::logistic::LogisticModel;
use super::{Phenotype, check_residual_variance, hard_calls};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::genotype::matrix::{GenotypeMatrix, GenotypeValues};
use faer::{Col, Mat, MatRef};

/// The number of samples in a pilot test of whether grouping identical genotypes is worthwhile.
const PILOT_SAMPLE_COUNT: usize = 1000;

pub struct JointFit {
    /// Zero for a collinear variant.
    pub beta: Vec<f64>,
    /// The information matrix of the variants, adjusted for the covariates; singular if any are collinear.
    pub precision: Mat<f64>,
    /// The variants in the span of the covariates and the preceding variants.
    pub collinear: Vec<usize>,
    pub is_firth: bool,
}

/// The least-squares fit for a quantitative trait. For a binary trait, the maximum-likelihood logistic fit,
/// or Firth's under separation.
pub fn regress_joint(genotypes: &GenotypeMatrix, phenotype: Phenotype, job: &Job) -> Result<JointFit> {
    if !phenotype.is_binary {
        return fit_linear(genotypes, phenotype, job);
    }
    let (sample_count, covariates) = phenotype.covariates.shape();
    if covariates == 1
        && group_identical_genotypes(genotypes, sample_count.min(PILOT_SAMPLE_COUNT), job)?.is_some()
        && let Some(groups) = group_identical_genotypes(genotypes, sample_count, job)?
    {
        return fit_grouped_logistic(genotypes, phenotype, &groups, job);
    }
    fit_logistic(genotypes, phenotype, &vec![1.0; sample_count], job)
}

/// The weighted Gram matrix of `fixed_columns` and all variants, by population count for unweighted hard
/// calls.
fn compute_gram(
    fixed_columns: MatRef<f64>,
    genotypes: &GenotypeMatrix,
    weights: &[f64],
    job: &Job,
) -> Result<Mat<f64>> {
    if weights.iter().all(|&weight| weight == 1.0)
        && let Some(gram) = hard_calls::compute_gram(fixed_columns, genotypes, job)?
    {
        return Ok(gram);
    }
    DesignMatrix::new(fixed_columns)
        .with_variants(genotypes, &Vec::from_iter(0..genotypes.get_variant_count()))
        .compute_gram(weights, job)
}

fn fit_linear(genotypes: &GenotypeMatrix, phenotype: Phenotype, job: &Job) -> Result<JointFit> {
    let (sample_count, covariates) = phenotype.covariates.shape();
    let gram =
        compute_gram(phenotype.stack_with_covariates().as_ref(), genotypes, &vec![1.0; sample_count], job)?;
    let kept_columns = find_independent_columns(gram.get(1.., 1..), job)?;
    let fit = solve_least_squares(gram.as_ref(), &kept_columns).ok_or_else(make_convergence_error)?;
    let variance = check_residual_variance(fit.residual_sum_of_squares, gram[(0, 0)], Vec::new())?
        / (sample_count - kept_columns.len()) as f64;
    JointFit::new(&fit.coefficients, &kept_columns, gram.get(1.., 1..) / variance, covariates)
}

/// Binomial regression, in which `phenotype.values` is the case count among each row's `trials`.
fn fit_logistic(
    genotypes: &GenotypeMatrix,
    phenotype: Phenotype,
    trials: &[f64],
    job: &Job,
) -> Result<JointFit> {
    let (covariates, all_variants) =
        (phenotype.covariates.ncols(), Vec::from_iter(0..genotypes.get_variant_count()));
    let design = DesignMatrix::new(phenotype.covariates).with_variants(genotypes, &all_variants);
    let gram = compute_gram(phenotype.covariates, genotypes, trials, job)?;
    let kept_columns = find_independent_columns(gram.as_ref(), job)?;
    let variants: Vec<_> = kept_columns[covariates..].iter().map(|column| column - covariates).collect();
    let case_fraction = phenotype.values.iter().sum::<f64>() / trials.iter().sum::<f64>();
    let initial_factor = factorise_cholesky(
        (extract_principal_submatrix(gram.as_ref(), &kept_columns) * (case_fraction * (1.0 - case_fraction)))
            .as_ref(),
    );
    let model = LogisticModel::new(design.with_variants(genotypes, &variants), phenotype.values, trials);
    let fit = model
        .fit_with_firth_fallback(phenotype.build_initial_coefficients(variants.len()), initial_factor, job)?
        .ok_or_else(make_convergence_error)?;
    let information =
        if variants == all_variants { fit.information } else { design.compute_gram(&fit.weights, job)? };
    Ok(JointFit {
        is_firth: fit.is_firth,
        ..JointFit::new(&fit.coefficients, &kept_columns, information, covariates)?
    })
}

/// Binomial regression with one row for each group of samples.
fn fit_grouped_logistic(
    genotypes: &GenotypeMatrix,
    phenotype: Phenotype,
    groups: &[u32],
    job: &Job,
) -> Result<JointFit> {
    let (mut representatives, mut cases, mut trials) = (Vec::new(), Vec::new(), Vec::new());
    for (sample_index, (&group, outcome)) in groups.iter().zip(phenotype.values).enumerate() {
        if group as usize == representatives.len() {
            representatives.push(sample_index);
            cases.push(0.0);
            trials.push(0.0);
        }
        cases[group as usize] += outcome;
        trials[group as usize] += 1.0;
    }
    let (mut calls, mut counts) = (vec![0.0; groups.len()], Vec::new());
    for variant in 0..genotypes.get_variant_count() {
        genotypes.read_calls(variant, 0, &mut calls);
        counts.extend(representatives.iter().map(|&sample_index| calls[sample_index] as i32));
    }
    let rows = Vec::from_iter(0..representatives.len());
    let grouped = GenotypeMatrix::new(
        GenotypeValues::Integer(&counts),
        (rows.len(), genotypes.get_variant_count()),
        &rows,
        job,
    )?;
    let outcomes =
        Phenotype { values: &cases, covariates: phenotype.covariates.subrows(0, rows.len()), ..phenotype };
    fit_logistic(&grouped, outcomes, &trials, job)
}

/// Assigns the first `sample_count` samples a group index, in order of first occurrence, that is shared by
/// samples with identical genotypes.
///
/// Under strong LD there are far fewer groups than samples. Returns `None` if the group count exceeds 80% of
/// `sample_count`, or if any call is a dosage or missing.
fn group_identical_genotypes(
    genotypes: &GenotypeMatrix,
    sample_count: usize,
    job: &Job,
) -> Result<Option<Vec<u32>>> {
    const UNASSIGNED: u32 = u32::MAX;
    let (mut groups, mut count) = (vec![0u32; sample_count], 1);
    let (mut calls, mut children) = (vec![0.0; sample_count], Vec::new());
    for variant in 0..genotypes.get_variant_count() {
        job.check()?;
        genotypes.read_calls(variant, 0, &mut calls);
        let are_counts =
            calls.iter().fold(true, |is_valid, call| is_valid & (call * (call - 1.0) * (call - 2.0) == 0.0));
        if !are_counts || count as usize > sample_count / 5 * 4 {
            return Ok(None);
        }
        children.clear();
        children.resize(3 * count as usize, UNASSIGNED);
        count = 0;
        for (group, &call) in groups.iter_mut().zip(&calls) {
            let child = &mut children[3 * *group as usize + call as u8 as usize];
            if *child == UNASSIGNED {
                *child = count;
                count += 1;
            }
            *group = *child;
        }
    }
    Ok(Some(groups))
}

impl JointFit {
    /// Builds the result from the `coefficients` of `kept_columns` and the `information` matrix of all
    /// columns.
    fn new(
        coefficients: &Col<f64>,
        kept_columns: &[usize],
        information: Mat<f64>,
        covariates: usize,
    ) -> Result<Self> {
        let kept_positions =
            (covariates..information.ncols()).map(|column| kept_columns.binary_search(&column).ok());
        Ok(Self {
            beta: kept_positions
                .clone()
                .map(|index| index.map_or(0.0, |index| coefficients[index]))
                .collect(),
            precision: compute_schur_complement(information.as_ref(), covariates)
                .ok_or_else(make_convergence_error)?,
            collinear: kept_positions
                .enumerate()
                .filter(|(_, index)| index.is_none())
                .map(|(variant, _)| variant)
                .collect(),
            is_firth: false,
        })
    }
}

/// The Schur complement C - B' A^-1 B of the leading block A.
fn compute_schur_complement(information: MatRef<f64>, covariates: usize) -> Option<Mat<f64>> {
    let (fixed_columns, cross, _, variant_block) = information.split_at(covariates, covariates);
    let mut whitened = cross.to_owned();
    factorise_cholesky(fixed_columns)?.L().solve_lower_triangular_in_place(whitened.as_mut());
    Some(variant_block - multiply_matrices(whitened.transpose(), whitened.as_ref()))
}

fn make_convergence_error() -> Error {
    Error::input(
        "The joint regression does not converge. Use locus_genotypes(), which does not require a joint fit.",
    )
}
