//! A design matrix of fixed columns and variants, read in cache-sized blocks of rows.

use super::linear_algebra::{BLOCK_ROWS, TILE_WIDTH, multiply_elementwise, write_gram};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{get_column, vectorised};
use crate::genotype::matrix::GenotypeMatrix;
use faer::{Mat, MatMut, MatRef};
use rayon::prelude::*;

/// The minimum number of row blocks in a parallel task.
const MIN_BLOCKS_PER_TASK: usize = 4;
const MAX_STRIPES: usize = 16;

#[derive(Clone, Copy)]
pub struct DesignMatrix<'a> {
    fixed_columns: MatRef<'a, f64>,
    genotypes: Option<&'a GenotypeMatrix<'a>>,
    variants: &'a [usize],
}

impl<'a> DesignMatrix<'a> {
    pub fn new(fixed_columns: MatRef<'a, f64>) -> Self {
        Self { fixed_columns, genotypes: None, variants: &[] }
    }

    /// Appends the centred genotypes of `variants` to the fixed columns.
    pub fn with_variants(self, genotypes: &'a GenotypeMatrix<'a>, variants: &'a [usize]) -> Self {
        Self { genotypes: Some(genotypes), variants, ..self }
    }

    pub fn get_row_count(&self) -> usize {
        self.fixed_columns.nrows()
    }

    pub fn get_column_count(&self) -> usize {
        self.fixed_columns.ncols() + self.variants.len()
    }

    pub fn read_column(&self, column: usize, start: usize, out: &mut [f64]) {
        match (self.genotypes, column.checked_sub(self.fixed_columns.ncols())) {
            (Some(genotypes), Some(index)) => genotypes.read_centred(self.variants[index], start, out),
            _ => out.copy_from_slice(&get_column(self.fixed_columns, column)[start..][..out.len()]),
        }
    }

    /// Returns `process_block(first_row, block)` for each block, in order. The callback may overwrite
    /// `block`.
    pub fn map_blocks<T: Send>(
        &self,
        job: &Job,
        process_block: impl Fn(usize, MatMut<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let visit = |buffer: &mut Vec<f64>, block: usize| {
            let start = block * BLOCK_ROWS;
            let height = BLOCK_ROWS.min(self.get_row_count() - start);
            buffer.resize(height * self.get_column_count(), 0.0);
            buffer
                .chunks_exact_mut(height)
                .enumerate()
                .for_each(|(column, out)| self.read_column(column, start, out));
            job.check().map(|()| {
                process_block(
                    start,
                    MatMut::from_column_major_slice_mut(buffer, height, self.get_column_count()),
                )
            })
        };
        (0..self.get_row_count().div_ceil(BLOCK_ROWS))
            .into_par_iter()
            .with_min_len(MIN_BLOCKS_PER_TASK)
            .map_init(Vec::new, visit)
            .collect()
    }

    /// X' diag(`weights`) X. A narrow design is parallelised over rows, and a wide one over columns.
    pub fn compute_gram(&self, weights: &[f64], job: &Job) -> Result<Mat<f64>> {
        let sqrt_weights = &vectorised!(|_simd: S, weights: &'a [f64]| -> Vec<f64> {
            let mut sqrt_weights = weights.to_vec();
            for weight in &mut sqrt_weights {
                *weight = weight.sqrt();
            }
            sqrt_weights
        });
        let (rows, width) = (self.get_row_count(), self.get_column_count());
        let height = if width > TILE_WIDTH {
            rows
        } else {
            (2 * MIN_BLOCKS_PER_TASK * BLOCK_ROWS).max(rows.div_ceil(MAX_STRIPES))
        };
        let stripe_count = rows.div_ceil(height).next_power_of_two();
        let compute_stripe_gram = |index: usize| {
            let (first, end) = (rows * index / stripe_count, rows * (index + 1) / stripe_count);
            let read = |column, start: usize, out: &mut [f64]| {
                self.read_column(column, first + start, out);
                multiply_elementwise(out, &sqrt_weights[first + start..]);
            };
            let mut gram = Mat::zeros(width, width);
            write_gram(gram.as_mut(), end - first, read, job).map(|()| gram)
        };
        let parts: Vec<_> =
            (0..stripe_count).into_par_iter().map(compute_stripe_gram).collect::<Result<_>>()?;
        Ok(parts.into_iter().reduce(|sum, part| sum + part).expect("a stripe"))
    }
}
