//! The score and information of every variant's effect under the fitted noise.
//!
//! The pivots `A` contribute exactly: `u = R_·A C⁻¹ z_A` and `H = R_·A C⁻¹ R_A·`. Each other variant adds its
//! residual given the pivots, `e_j`, with its own weight `D_j`: `u += D e` and `H += D Cov(e) D`. When `C = R` the
//! sum is `u = z` and `H = R`, whatever the pivots.

use super::components::{LdStructure, SignalFit, compute_dot_product};
use super::estimation::NoiseFit;
use super::outliers::{OutlierPosterior, Prediction};
use super::study::Study;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::matrix::{into_slice, solve_lower_triangular, split_columns};
use crate::base::simd::get_column;
use crate::ld::view::{Correlation, Ld};
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColMut, ColRef, Mat, MatRef, Par};
use rayon::prelude::*;

/// Errors of LD have heavy tails, and a residual is not checked against other residuals. So its excess variance
/// counts this many times more, plus its own chi-square, as under a Student t distribution.
const RESIDUAL_NOISE_FACTOR: f64 = 1.0;
/// The least information of a variant, relative to that of its z-score without noise.
const MIN_PRECISION: f64 = 1e-12;
/// Up to this many variants, `H` is computed in full (200 MB).
const MAX_DENSE_SIZE: usize = 5000;
/// The number of columns that one task computes.
const BLOCK_SIZE: usize = 128;

/// `H = terms' diag(signs) terms + D structure D`, off the diagonal. Vectors have an entry for each row of the
/// study.
pub struct Information {
    /// `u`, and the diagonal of `H`.
    pub score: Vec<f64>,
    pub precision: Vec<f64>,
    /// The z-scores that the pilot fit predicts.
    pub fitted_z: Vec<f64>,
    /// The z-scores with swapped alleles corrected.
    pub corrected_z: Vec<f64>,
    pub outliers: Vec<OutlierPosterior>,
    pivot_count: usize,
    /// A column for each variant: its whitened LD with the pivots, whose sign is 1; its whitened covariance with
    /// them, whose sign is -1; and the low-rank terms.
    terms: Mat<f64>,
    signs: Vec<f64>,
    /// `D`.
    residual_weight: Vec<f64>,
    structure: LdStructure,
}

impl Information {
    pub fn new(study: &Study, pivot_ld: MatRef<f64>, fit: &NoiseFit, job: &Job) -> Result<Self> {
        let (row_count, count) = (study.get_row_count(), study.pivot_count);
        let signal = SignalFit::new(pivot_ld, &fit.effects);
        let covariance = fit.create_covariance(study, pivot_ld, &signal);
        let mut terms = Mat::zeros(2 * count + covariance.signs.len(), row_count);
        let (mut whitened_ld, rest) = terms.as_mut().split_at_row_mut(count);
        let (mut whitened_covariance, mut low_rank) = rest.split_at_row_mut(count);
        whitened_covariance.copy_from(covariance.compute_columns(pivot_ld).transpose());
        let pivot_covariance = whitened_covariance.as_ref().subcols(0, count).to_owned();
        let with_background = fit.factorise(pivot_covariance.clone(), fit.polygenic_variance)?;
        let noise = fit.factorise(pivot_covariance, 0.0)?;
        job.check()?;

        whitened_ld.copy_from(pivot_ld.transpose());
        solve_lower_triangular(noise.L(), whitened_ld.as_mut());
        solve_lower_triangular(noise.L(), whitened_covariance.as_mut());
        let get_outlier = |j: usize| fit.outliers.get(j).copied().unwrap_or_default();
        let mut corrected_z: Vec<f64> = (0..row_count).map(|j| study.z[j] - get_outlier(j).error).collect();
        let mut whitened_residual = Col::from_fn(count, |j| corrected_z[j] - signal.fitted_z[j]);
        noise.L().solve_lower_triangular_in_place(whitened_residual.as_mat_mut());

        let (mut score, mut precision) = (vec![0.0; row_count], vec![0.0; row_count]);
        let (mut residual_weight, mut outliers) = (vec![0.0; row_count], fit.outliers.clone());
        for j in count..row_count {
            let loadings = whitened_covariance.as_ref().col(j);
            // An effect `b` at this variant adds `slope b` to its residual.
            let slope = (1.0 - loadings.transpose() * whitened_ld.as_ref().col(j)).clamp(0.0, 1.0);
            let exact_variance = fit.components.residual_variance * slope;
            let variance = (covariance.get_variance(j) - loadings.squared_norm_l2())
                .max(exact_variance)
                .max(covariance.diagonal[j]);
            let mut residual = study.z[j] - signal.fitted_z[j] - loadings.transpose() * &whitened_residual;
            let excess = variance - exact_variance;
            let inflated = variance + RESIDUAL_NOISE_FACTOR * excess;
            let outlier = fit.outlier_prior.compute_posterior(&Prediction {
                z: study.z[j],
                residual,
                variance: inflated,
                slope,
                score: slope * residual / inflated,
                precision: slope * slope / inflated,
            });
            residual -= outlier.error;
            corrected_z[j] -= outlier.error;
            let total_variance = inflated + excess * residual * residual / variance + outlier.variance;
            residual_weight[j] = slope / total_variance;
            (score[j], precision[j]) = (residual_weight[j] * residual, residual_weight[j] * slope);
            outliers.push(outlier);
        }
        for (j, &weight) in residual_weight.iter().enumerate() {
            whitened_covariance.as_mut().col_mut(j).iter_mut().for_each(|value| *value *= weight);
            covariance
                .low_rank
                .row(j)
                .iter()
                .enumerate()
                .for_each(|(k, value)| low_rank[(k, j)] = value * weight);
        }
        job.check()?;

        whitened_ld.copy_from(pivot_ld.transpose());
        solve_lower_triangular(with_background.L(), whitened_ld.as_mut());
        let mut whitened_z = ColRef::from_slice(&corrected_z[..count]).to_owned();
        with_background.L().solve_lower_triangular_in_place(whitened_z.as_mat_mut());
        for (j, column) in whitened_ld.as_ref().col_iter().enumerate() {
            score[j] += column.transpose() * &whitened_z;
            precision[j] = (precision[j] + column.squared_norm_l2()).max(MIN_PRECISION);
        }
        let signs = [vec![1.0; count], vec![-1.0; count], covariance.signs];
        Ok(Self {
            score,
            precision,
            fitted_z: signal.fitted_z,
            corrected_z,
            outliers,
            pivot_count: count,
            terms,
            signs: signs.concat(),
            residual_weight,
            structure: covariance.structure,
        })
    }

    /// `H effects`, where each column of `effects` has a row for each pivot.
    pub fn multiply_pivots(&self, effects: MatRef<f64>) -> Mat<f64> {
        let whitened_ld = self.terms.subrows(0, effects.nrows());
        whitened_ld.transpose() * (whitened_ld.subcols(0, effects.nrows()) * effects)
    }

    /// Replaces the input correlations of row `j` with the rows from `first` on by `D structure D`.
    fn transform_column(&self, j: usize, first: usize, column: &mut [f64]) {
        self.structure.transform_column(j, first, column);
        let own = self.residual_weight[j];
        column
            .iter_mut()
            .zip(&self.residual_weight[first..])
            .for_each(|(entry, weight)| *entry *= weight * own);
    }

    /// `H`, except for its diagonal.
    fn compute_dense(&self, ld: &Ld, job: &Job) -> Result<Mat<f64>> {
        let count = ld.len();
        let mut matrix = ld.extract_columns(count, job)?;
        split_columns(matrix.as_mut(), BLOCK_SIZE).try_for_each(|(first, columns)| {
            let width = columns.ncols();
            let mut lower = columns.subrows_mut(first, count - first);
            for (offset, column) in lower.as_mut().col_iter_mut().enumerate() {
                self.transform_column(first + offset, first, into_slice(column));
            }
            let signed =
                Mat::from_fn(self.signs.len(), width, |k, j| self.signs[k] * self.terms[(k, first + j)]);
            matmul(
                lower,
                Accum::Add,
                self.terms.subcols(first, count - first).transpose(),
                signed,
                1.0,
                Par::Seq,
            );
            job.check()
        })?;
        for first in (BLOCK_SIZE..count).step_by(BLOCK_SIZE) {
            let width = BLOCK_SIZE.min(count - first);
            let (left, right) = matrix.as_mut().split_at_col_mut(first);
            right.submatrix_mut(0, 0, first, width).copy_from(left.subrows(first, width).transpose());
        }
        Ok(matrix)
    }
}

/// `H` scaled to a unit diagonal, in the order of the locus.
pub struct EffectiveLd<'a> {
    /// The input LD of the study's rows.
    ld: Ld<'a>,
    information: Information,
    dense: Option<Mat<f64>>,
    /// Each variant's row. Variants may share one, and the row after the last is uncorrelated with the rest.
    rows: Vec<usize>,
    /// Each variant's sign over the square root of its row's precision.
    scales: Vec<f64>,
}

impl<'a> EffectiveLd<'a> {
    pub fn new(
        ld: Ld<'a>,
        information: Information,
        rows: Vec<usize>,
        signs: &[f64],
        job: &Job,
    ) -> Result<Self> {
        let dense = (ld.len() <= MAX_DENSE_SIZE).then(|| information.compute_dense(&ld, job)).transpose()?;
        let get_scale =
            |(&row, sign): (&usize, &f64)| sign / information.precision.get(row).unwrap_or(&1.0).sqrt();
        let scales = rows.iter().zip(signs).map(get_scale).collect();
        Ok(Self { ld, information, dense, rows, scales })
    }
}

impl Correlation for EffectiveLd<'_> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn has_costly_entries(&self) -> bool {
        self.dense.is_none()
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        let Information { pivot_count, terms, signs, residual_weight, structure, .. } = &self.information;
        let (row, column, scale) = (self.rows[i], self.rows[j], self.scales[i] * self.scales[j]);
        if row == column {
            return scale.signum();
        }
        if row.max(column) == self.ld.len() {
            return 0.0;
        }
        if let Some(dense) = &self.dense {
            return dense[(row, column)] * scale;
        }
        let (a, b) = (terms.col_as_slice(row), terms.col_as_slice(column));
        let (count, end) = (*pivot_count, 2 * pivot_count);
        let low_rank: f64 = (end..signs.len()).map(|k| signs[k] * a[k] * b[k]).sum();
        let product =
            compute_dot_product(&a[..count], b) - compute_dot_product(&a[count..end], &b[count..]) + low_rank;
        let weight = residual_weight[row] * residual_weight[column];
        (product + weight * structure.get(row, column, self.ld.get(row, column))) * scale
    }

    fn write_column(&self, j: usize, out: &mut [f64]) {
        let (own, mut computed) = (self.rows[j], Vec::new());
        let column = match &self.dense {
            _ if own == self.ld.len() => &[],
            Some(dense) => get_column(dense.as_ref(), own),
            None => {
                let Information { terms, signs, .. } = &self.information;
                computed.resize(self.ld.len(), 0.0);
                self.ld.write_column(own, &mut computed);
                self.information.transform_column(own, 0, &mut computed);
                let signed = Col::from_fn(signs.len(), |k| signs[k] * terms[(k, own)]);
                matmul(
                    ColMut::from_slice_mut(&mut computed),
                    Accum::Add,
                    terms.transpose(),
                    signed,
                    1.0,
                    Par::Seq,
                );
                &computed[..]
            }
        };
        let own_scale = self.scales[j];
        for ((r, &row), scale) in out.iter_mut().zip(&self.rows).zip(&self.scales) {
            let product = scale * own_scale;
            *r = if row == own { product.signum() } else { column.get(row).unwrap_or(&0.0) * product };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::noise::{CorrectedLocus, LdOrigin, Locus};

    #[test]
    fn entries_computed_on_demand_equal_the_dense_matrix_which_is_positive_semi_definite() {
        const COUNT: usize = 260;
        let matrix = Mat::from_fn(COUNT, COUNT, |i, j| 0.9f64.powi(i.abs_diff(j) as i32));
        let get_z = |j: usize| 25.0 * matrix[(j, 60)] - 12.0 * matrix[(j, 190)] + (j as f64 * 0.7).sin();
        let z: Vec<f64> = (0..COUNT).map(get_z).collect();
        let n: Vec<f64> = (0..COUNT).map(|j| if j % 7 == 0 { 8e4 } else { 1e5 }).collect();
        let locus = Locus {
            z: &z,
            se: &[1.0; COUNT],
            n: &n,
            frequency: &[],
            position: &[],
            rounding_variance: &[],
            is_se_per_allele: false,
            ld: Ld::from_dense(matrix.as_ref()),
            origin: LdOrigin::Sample { size: 300.0 },
        };
        let mut ld = CorrectedLocus::new(&locus, &[], &Job::default()).unwrap().effective_ld.unwrap().0;
        let expected = Mat::from_fn(COUNT, COUNT, |i, j| ld.get(i, j));
        assert!(expected.self_adjoint_eigenvalues(faer::Side::Lower).unwrap()[0] > -1e-9);
        assert!((&expected - &matrix).norm_max() > 1e-3);

        ld.dense = None;
        let mut column = vec![0.0; COUNT];
        for j in 0..COUNT {
            ld.write_column(j, &mut column);
            for (i, r) in column.iter().enumerate() {
                assert!((r - expected[(i, j)]).abs() < 1e-10, "{i} {j}");
                assert!((ld.get(i, j) - expected[(i, j)]).abs() < 1e-10, "{i} {j}");
            }
        }
    }
}
