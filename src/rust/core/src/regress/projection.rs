//! Weighted least squares of one response on each variant in turn, adjusted for fixed columns.

use super::design::DesignMatrix;
use super::linear_algebra::{COLLINEARITY_TOLERANCE, multiply_elementwise, multiply_matrices};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::genotype::matrix::GenotypeMatrix;
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColMut, ColRef, Mat, Par};
use rayon::prelude::*;

const VARIANTS_PER_TASK: usize = 16;
const BLOCK_ROWS: usize = 2048;

/// Let x~ be the residual of sqrt(w) x on the weighted fixed columns. A variant's score is g~'y~ and its
/// information is g~'g~ = g'Wg - ||Q' sqrt(w) g||^2, whose absolute error is of order epsilon g'Wg.
pub struct Projection<'a> {
    genotypes: &'a GenotypeMatrix<'a>,
    sqrt_weights: Vec<f64>,
    /// An orthonormal basis Q of the weighted fixed columns, followed by y~.
    basis: Mat<f64>,
    /// For each variant, its products with `basis`, then its weighted sum of squares.
    sums: Vec<f64>,
}

impl<'a> Projection<'a> {
    /// `fixed_columns` must have full rank.
    pub fn new(
        genotypes: &'a GenotypeMatrix,
        fixed_columns: DesignMatrix,
        response: &[f64],
        weights: &[f64],
        job: &Job,
    ) -> Result<Self> {
        let (sample_count, fixed_count) = (fixed_columns.get_row_count(), fixed_columns.get_column_count());
        let sqrt_weights: Vec<_> = weights.iter().map(|weight| weight.sqrt()).collect();
        let mut columns = Mat::zeros(sample_count, fixed_count);
        for column in 0..fixed_count {
            fixed_columns.read_column(column, 0, columns.col_as_slice_mut(column));
            multiply_elementwise(columns.col_as_slice_mut(column), &sqrt_weights);
        }
        let mut basis = columns.qr().compute_thin_Q();
        let response = Col::from_fn(sample_count, |i| sqrt_weights[i] * response[i]);
        let residual = &response - &basis * (basis.transpose() * &response);
        basis.push_col(residual.as_ref());
        let mut projection = Self { genotypes, sqrt_weights, basis, sums: Vec::new() };
        let mut sums = vec![0.0; genotypes.get_variant_count() * (fixed_count + 2)];
        let blocks = sums.par_chunks_mut(VARIANTS_PER_TASK * (fixed_count + 2)).enumerate();
        blocks
            .try_for_each(|(block, sums)| projection.accumulate_sums(block * VARIANTS_PER_TASK, sums, job))?;
        projection.sums = sums;
        Ok(projection)
    }

    fn accumulate_sums(&self, first: usize, sums: &mut [f64], job: &Job) -> Result<()> {
        let (sample_count, width) = self.basis.shape();
        let mut buffer = Mat::zeros(BLOCK_ROWS.min(sample_count), sums.len() / (width + 1));
        for start in (0..sample_count).step_by(BLOCK_ROWS) {
            job.check()?;
            let height = BLOCK_ROWS.min(sample_count - start);
            for column in 0..buffer.ncols() {
                self.read_weighted(first + column, start, &mut buffer.col_as_slice_mut(column)[..height]);
            }
            let x = buffer.get(..height, ..);
            let products = multiply_matrices(self.basis.subrows(start, height).transpose(), x);
            for ((sums, products), x) in sums.chunks_mut(width + 1).zip(products.col_iter()).zip(x.col_iter())
            {
                sums.iter_mut().zip(products.iter()).for_each(|(sum, product)| *sum += product);
                sums[width] += x.transpose() * x;
            }
        }
        Ok(())
    }

    fn read_weighted(&self, variant: usize, start: usize, out: &mut [f64]) {
        self.genotypes.read_centred(variant, start, out);
        multiply_elementwise(out, &self.sqrt_weights[start..]);
    }

    fn get_fixed_count(&self) -> usize {
        self.basis.ncols() - 1
    }

    fn get_sums(&self, variant: usize) -> &[f64] {
        &self.sums[variant * (self.get_fixed_count() + 2)..][..self.get_fixed_count() + 2]
    }

    fn get_loadings(&self, variant: usize) -> ColRef<'_, f64> {
        ColRef::from_slice(&self.get_sums(variant)[..self.get_fixed_count()])
    }

    /// The score and information of `variant`, or `None` if it is in the span of the fixed columns.
    pub fn compute_score_statistics(&self, variant: usize) -> Option<(f64, f64)> {
        let (score, total) = (
            self.get_sums(variant)[self.get_fixed_count()],
            self.get_sums(variant)[self.get_fixed_count() + 1],
        );
        let information = total - self.get_loadings(variant).iter().map(|x| x * x).sum::<f64>();
        (information > COLLINEARITY_TOLERANCE * total).then_some((score, information))
    }

    /// y~.
    pub fn get_residuals(&self) -> ColRef<'_, f64> {
        self.basis.col(self.get_fixed_count())
    }

    /// y~'y~.
    pub fn compute_residual_sum_of_squares(&self) -> f64 {
        self.get_residuals().squared_norm_l2()
    }

    /// Writes g~ / ||g~|| from row `start` to `out`, or zeros if `variant` is in the span of the fixed
    /// columns.
    pub fn read_standardised(&self, variant: usize, start: usize, out: &mut [f64]) {
        let Some((_, information)) = self.compute_score_statistics(variant) else { return out.fill(0.0) };
        self.read_weighted(variant, start, out);
        let basis = self.basis.submatrix(start, 0, out.len(), self.get_fixed_count());
        matmul(ColMut::from_slice_mut(out), Accum::Add, basis, self.get_loadings(variant), -1.0, Par::Seq);
        let scale = information.sqrt().recip();
        out.iter_mut().for_each(|value| *value *= scale);
    }
}
