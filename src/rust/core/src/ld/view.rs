//! Correlations between variants, read in place from a matrix or computed from genotypes.

use super::packed::PackedGenotypes;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::matrix::{into_slice, split_columns};
use crate::base::simd::get_column;
use faer::linalg::matmul::matmul;
use faer::{Accum, ColMut, Mat, MatRef, Par};
use rayon::prelude::*;
use std::sync::{Arc, OnceLock};

/// The matrix of up to this many packed variants has fewer pairs than a fit computes on demand.
const MAX_CACHED_VARIANTS: usize = 3000;

/// A correlation matrix that need not be held in memory.
pub trait Correlation: Sync {
    /// The number of variants.
    fn len(&self) -> usize;

    fn get(&self, i: usize, j: usize) -> f64;

    /// True if each entry is a long dot product, so that a column costs as much as its entries
    /// computed individually.
    fn has_costly_entries(&self) -> bool;

    /// Writes variant `j`'s correlation with every variant to the start of `out`.
    fn write_column(&self, j: usize, out: &mut [f64]);
}

/// Column-major storage that the caller owns.
#[derive(Debug, Clone, Copy)]
pub enum LdSource<'a> {
    /// A symmetric correlation matrix.
    Matrix(MatRef<'a, f64>),
    /// Samples by variants, with each column centred and of unit norm.
    Genotypes(MatRef<'a, f64>),
    /// Hard calls or dosages, some of which may be missing.
    Packed(PackedGenotypes<'a>),
}

/// A view of the source: `r(i, j) = factor[i] factor[j] source(index[i], index[j])`.
#[derive(Debug, Clone)]
pub struct Ld<'a> {
    source: LdSource<'a>,
    index: Vec<usize>,
    factor: Vec<f64>,
    is_identity_index: bool,
    /// The matrix of a small packed source, shared by its views. The first block operation computes it.
    cached_matrix: Arc<OnceLock<Mat<f64>>>,
}

impl<'a> Ld<'a> {
    pub fn new(source: LdSource<'a>, index: Vec<usize>, factor: Vec<f64>) -> Self {
        assert_eq!(index.len(), factor.len());
        let is_identity_index = index.iter().copied().eq(0..index.len());
        Self { source, index, factor, is_identity_index, cached_matrix: Arc::default() }
    }

    fn get_source(&self) -> LdSource<'_> {
        self.cached_matrix.get().map_or(self.source, |matrix| LdSource::Matrix(matrix.as_ref()))
    }

    // `get_or_init` would deadlock if a worker that waits in it stole a task that calls it.
    fn cache_small_matrix(&self, job: &Job) -> Result<()> {
        if let LdSource::Packed(genotypes) = self.get_source()
            && genotypes.get_variant_count() <= MAX_CACHED_VARIANTS
        {
            let variants: Vec<usize> = (0..genotypes.get_variant_count()).collect();
            let mut matrix = Mat::zeros(variants.len(), variants.len());
            genotypes.write_block(&variants, &variants, matrix.as_mut(), job)?;
            drop(self.cached_matrix.set(matrix));
        }
        Ok(())
    }

    /// A view of a complete column-major correlation matrix of `variant_count` variants.
    pub fn from_matrix(values: &'a [f64], variant_count: usize) -> Self {
        Self::from_dense(MatRef::from_column_major_slice(values, variant_count, variant_count))
    }

    pub fn from_dense(matrix: MatRef<'a, f64>) -> Self {
        Self::new(LdSource::Matrix(matrix), (0..matrix.ncols()).collect(), vec![1.0; matrix.ncols()])
    }

    /// Variants that all have correlation 1.
    pub fn new_perfect(variant_count: usize) -> Self {
        Self::from_matrix(&[1.0], 1).select_variants(&vec![0; variant_count])
    }

    pub fn select_variants(&self, variants: &[usize]) -> Self {
        let index = variants.iter().map(|&j| self.index[j]).collect();
        let factor = variants.iter().map(|&j| self.factor[j]).collect();
        Self { cached_matrix: self.cached_matrix.clone(), ..Self::new(self.source, index, factor) }
    }

    /// False for a variant that the source lacks, which is marked by a factor of 0.
    pub fn has_variant(&self, variant: usize) -> bool {
        self.factor[variant] != 0.0
    }

    pub fn has_any_variant(&self) -> bool {
        self.factor.iter().any(|&factor| factor != 0.0)
    }

    /// The first `count` columns.
    pub fn extract_columns(&self, count: usize, job: &Job) -> Result<Mat<f64>> {
        const BLOCK_SIZE: usize = 96;
        self.cache_small_matrix(job)?;
        let mut matrix = Mat::zeros(self.len(), count);
        if let LdSource::Packed(genotypes) = self.get_source() {
            genotypes.write_block(&self.index, &self.index[..count], matrix.as_mut(), job)?;
            for (j, column) in matrix.col_iter_mut().enumerate() {
                self.apply_factors(j, 0, into_slice(column));
            }
            matrix.diagonal_mut().fill(1.0);
            return Ok(matrix);
        }
        let LdSource::Genotypes(genotypes) = self.source else {
            split_columns(matrix.as_mut(), BLOCK_SIZE).for_each(|(first, block)| {
                (first..)
                    .zip(block.col_iter_mut())
                    .for_each(|(j, column)| self.write_column(j, into_slice(column)));
            });
            return Ok(matrix);
        };
        let gather_genotypes = |first: usize, width: usize| {
            Mat::from_fn(genotypes.nrows(), width, |sample, k| {
                genotypes[(sample, self.index[first + k])] * self.factor[first + k]
            })
        };
        let columns = gather_genotypes(0, count);
        split_columns(matrix.as_mut().transpose_mut(), BLOCK_SIZE).try_for_each(|(first, block)| {
            let block_genotypes = gather_genotypes(first, block.ncols());
            matmul(
                block.transpose_mut(),
                Accum::Replace,
                block_genotypes.transpose(),
                &columns,
                1.0,
                Par::Seq,
            );
            job.check()
        })?;
        matrix.diagonal_mut().fill(1.0);
        Ok(matrix)
    }
}

impl Ld<'_> {
    /// Calls `visit(j, r)` for every variant `j`, where `r` is its correlations with the subsequent variants:
    /// all of them for a matrix, and at least the next `WINDOW_SIZE` for genotypes, which are sorted by
    /// position.
    pub fn scan_columns<T: Send>(
        &self,
        job: &Job,
        visit: impl Fn(usize, &[f64]) -> T + Sync,
    ) -> Result<Vec<T>> {
        const BLOCK_SIZE: usize = 64;
        const WINDOW_SIZE: usize = 1024;
        self.cache_small_matrix(job)?;
        let is_identity_view = self.is_identity_index && self.factor.iter().all(|&factor| factor == 1.0);
        let scan_block = |buffer: &mut Vec<f64>, block: usize| {
            job.check()?;
            let columns = block * BLOCK_SIZE..self.len().min((block + 1) * BLOCK_SIZE);
            let (mut end, mut products) = (self.len(), Mat::new());
            if let LdSource::Packed(genotypes) = self.get_source() {
                let rows = &self.index[columns.start..end.min(columns.end + WINDOW_SIZE)];
                products = Mat::zeros(rows.len(), columns.len());
                genotypes.write_strip(rows, &rows[..columns.len()], products.as_mut(), job)?;
                let visit_column = |(k, j): (usize, usize)| {
                    let r = &mut products.col_as_slice_mut(k)[k + 1..];
                    self.apply_factors(j, j + 1, r);
                    visit(j, r)
                };
                return Ok(columns.enumerate().map(visit_column).collect());
            }
            if let LdSource::Genotypes(genotypes) = self.source {
                end = end.min(columns.end + WINDOW_SIZE);
                let source_indices = &self.index[columns.start..end];
                let (low, high) =
                    source_indices.iter().fold((usize::MAX, 0), |(low, high), &k| (low.min(k), high.max(k)));
                let block_genotypes = Mat::from_fn(genotypes.nrows(), columns.len(), |sample, k| {
                    genotypes[(sample, source_indices[k])]
                });
                let window_genotypes = genotypes.subcols(low, high + 1 - low).transpose();
                products.resize_with(genotypes.ncols(), columns.len(), |_, _| 0.0);
                matmul(
                    products.subrows_mut(low, window_genotypes.nrows()),
                    Accum::Replace,
                    window_genotypes,
                    &block_genotypes,
                    1.0,
                    Par::Seq,
                );
            }
            let first = columns.start;
            let visit_column = |j: usize| {
                let source = match self.get_source() {
                    LdSource::Matrix(matrix) => get_column(matrix, self.index[j]),
                    _ => products.col_as_slice(j - first),
                };
                if is_identity_view {
                    return visit(j, &source[j + 1..end]);
                }
                buffer.resize(end - j - 1, 0.0);
                self.gather_column(source, j, j + 1, buffer);
                visit(j, buffer)
            };
            Ok(columns.map(visit_column).collect::<Vec<T>>())
        };
        let blocks = (0..self.len().div_ceil(BLOCK_SIZE))
            .into_par_iter()
            .with_min_len(2)
            .map_init(Vec::new, scan_block);
        Ok(blocks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Scales the source's entries for variant `j` and the variants `first..`.
    fn apply_factors(&self, j: usize, first: usize, values: &mut [f64]) {
        for (r, factor) in values.iter_mut().zip(&self.factor[first..]) {
            *r = *r * factor * self.factor[j];
        }
    }

    /// Converts variant `j`'s column of the source to its correlations with variants `first..`.
    fn gather_column(&self, source: &[f64], j: usize, first: usize, out: &mut [f64]) {
        let (column_factor, factors) = (self.factor[j], &self.factor[first..]);
        if self.is_identity_index {
            for ((r, value), factor) in out.iter_mut().zip(&source[first..]).zip(factors) {
                *r = value * factor * column_factor;
            }
        } else {
            for ((r, &row), factor) in out.iter_mut().zip(&self.index[first..]).zip(factors) {
                *r = source[row] * factor * column_factor;
            }
        }
    }
}

impl Correlation for Ld<'_> {
    fn len(&self) -> usize {
        self.index.len()
    }

    fn has_costly_entries(&self) -> bool {
        !matches!(self.get_source(), LdSource::Matrix(_))
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        if i == j {
            return 1.0;
        }
        let (row, column) = (self.index[i], self.index[j]);
        let value = match self.get_source() {
            LdSource::Matrix(matrix) => matrix[(row, column)],
            LdSource::Genotypes(genotypes) => genotypes.col(row).transpose() * genotypes.col(column),
            LdSource::Packed(genotypes) => {
                let mut r = [0.0];
                genotypes.write_correlations(&[row], column, &mut r);
                r[0]
            }
        };
        value * self.factor[i] * self.factor[j]
    }

    fn write_column(&self, j: usize, out: &mut [f64]) {
        match self.get_source() {
            LdSource::Matrix(matrix) => self.gather_column(get_column(matrix, self.index[j]), j, 0, out),
            LdSource::Packed(genotypes) => {
                genotypes.write_correlations(&self.index, self.index[j], out);
                self.apply_factors(j, 0, out);
            }
            LdSource::Genotypes(genotypes) => {
                let mut products = vec![0.0; genotypes.ncols()];
                let target = ColMut::from_slice_mut(&mut products);
                matmul(
                    target,
                    Accum::Replace,
                    genotypes.transpose(),
                    genotypes.col(self.index[j]),
                    1.0,
                    Par::Seq,
                );
                self.gather_column(&products, j, 0, out);
            }
        }
        out[j] = 1.0;
    }
}
