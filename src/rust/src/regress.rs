//! Entry points for regressions on an R matrix of genotypes, which is not copied.
//!
//! `data` is a list of the `genotypes`, the `rows` to use, the `phenotype` and the `covariates`.

use crate::r::{Call, FromR, Indices, IntoR, List, Object, Output, to_one_based};
use crate::runtime::Runtime;
use faer::{MatMut, MatRef};
use lapmap_core::{
    CallSummary, GenotypeMatrix, GenotypeValues, Job, LdForm, MarginalEstimate, NullModel, Phenotype, Result,
};

fn run_with_genotypes<T: Send>(
    data: List,
    runtime: Runtime,
    work: impl FnOnce(GenotypeMatrix, &Job) -> Result<T> + Send,
) -> Result<T> {
    let matrix: Object = data.get("genotypes");
    let values = match FromR::from_r(matrix) {
        Some(integers) => GenotypeValues::Integer(integers),
        None => GenotypeValues::Real(matrix.read("genotypes")),
    };
    let (shape, Indices(rows)) = (matrix.get_shape(), data.get("rows"));
    runtime.run(|job| work(GenotypeMatrix::new(values, shape, &rows, job)?, job))
}

fn read_phenotype(data: List) -> Phenotype {
    Phenotype {
        values: data.get("phenotype"),
        is_binary: data.get("binary"),
        covariates: data.get("covariates"),
        null_coefficients: data.get("null"),
    }
}

fn convert_summaries<'a>(call: Call<'a>, summaries: &[CallSummary]) -> Object<'a> {
    list!(
        call,
        mean = call.create_column(summaries, |summary| summary.mean),
        min = call.create_column(summaries, |summary| summary.min),
        max = call.create_column(summaries, |summary| summary.max),
        missing = call.create_column(summaries, |summary| summary.missing.len() as f64)
    )
}

fn convert_estimates<'a>(call: Call<'a>, estimates: &[Option<MarginalEstimate>]) -> Object<'a> {
    let create_column =
        |get_value: fn(MarginalEstimate) -> f64| call.create_column(estimates, |row| row.map(get_value));
    list!(
        call,
        beta = create_column(|estimate| estimate.beta),
        se = create_column(|estimate| estimate.se),
        freedom = create_column(|estimate| estimate.degrees_of_freedom),
        firth = create_column(|estimate| estimate.is_firth.into())
    )
}

/// Writes the basis to the first columns of `output`, and returns its rank.
pub fn compute_covariate_basis<'a>(
    call: Call<'a>,
    covariates: MatRef<f64>,
    Output(output): Output,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let rank = runtime.run(|job| lapmap_core::write_covariate_basis(covariates, output, job))?;
    Ok((rank as i32).into_r(call))
}

pub fn fit_null_model<'a>(call: Call<'a>, data: List, runtime: Runtime) -> Result<Object<'a>> {
    let phenotype = read_phenotype(data);
    Ok(match runtime.run(|job| phenotype.fit_null_model(job))? {
        NullModel::Coefficients(coefficients) => list!(call, coefficients = coefficients),
        NullModel::Separated(samples) => list!(call, separated = to_one_based(samples)),
    })
}

pub fn summarise_genotypes<'a>(call: Call<'a>, data: List, runtime: Runtime) -> Result<Object<'a>> {
    let summaries = run_with_genotypes(data, runtime, |genotypes, _| Ok(genotypes.summaries))?;
    Ok(convert_summaries(call, &summaries))
}

/// Returns the indices of the retained variants, which include the first `protected_count`.
pub fn prune_variants<'a>(
    call: Call<'a>,
    data: List,
    max_r2: f64,
    protected_count: usize,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let retained_variants = run_with_genotypes(data, runtime, |mut genotypes, job| {
        genotypes.impute_missing_calls(job)?;
        lapmap_core::prune_variants(&genotypes, max_r2, protected_count, job)
    })?;
    Ok(to_one_based(retained_variants).into_r(call))
}

pub fn regress_marginal<'a>(call: Call<'a>, data: List, runtime: Runtime) -> Result<Object<'a>> {
    let phenotype = read_phenotype(data);
    let (estimates, summaries) = run_with_genotypes(data, runtime, |genotypes, job| {
        Ok((lapmap_core::regress_marginal(&genotypes, phenotype, job)?, genotypes.summaries))
    })?;
    Ok(list!(
        call,
        estimates = convert_estimates(call, &estimates),
        calls = convert_summaries(call, &summaries)
    ))
}

pub fn regress_joint<'a>(call: Call<'a>, data: List, runtime: Runtime) -> Result<Object<'a>> {
    let phenotype = read_phenotype(data);
    let fit = run_with_genotypes(data, runtime, |mut genotypes, job| {
        genotypes.impute_missing_calls(job)?;
        lapmap_core::regress_joint(&genotypes, phenotype, job)
    })?;
    let size = fit.precision.nrows();
    let (precision, elements) = call.allocate_matrix(size, size);
    MatMut::from_column_major_slice_mut(elements, size, size).copy_from(&fit.precision);
    let collinear = to_one_based(fit.collinear);
    Ok(list!(call, beta = fit.beta, precision = precision, collinear = collinear, firth = fit.is_firth))
}

pub fn compute_genotype_likelihood<'a>(
    call: Call<'a>,
    data: List,
    ld_is_genotypes: bool,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let phenotype = read_phenotype(data);
    let (_, variant_count) = data.get::<Object>("genotypes").get_shape();
    let (form, row_count) = if ld_is_genotypes {
        (LdForm::Genotypes, phenotype.values.len())
    } else {
        (LdForm::Matrix, variant_count)
    };
    let (ld, elements) = call.allocate_matrix(row_count, variant_count);
    let likelihood = run_with_genotypes(data, runtime, |mut genotypes, job| {
        genotypes.impute_missing_calls(job)?;
        lapmap_core::compute_genotype_likelihood(&genotypes, phenotype, form, elements, job)
    })?;
    Ok(list!(
        call,
        z = likelihood.z,
        se = likelihood.se,
        ld = ld,
        lost_dimensions = likelihood.lost_dimensions
    ))
}
