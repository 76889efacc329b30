//! A borrowed samples x variants matrix, with imputed values for its missing calls.

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::simd::{V, vectorised};
use rayon::prelude::*;

/// Column-major storage that the caller owns.
#[derive(Debug, Clone, Copy)]
pub enum GenotypeValues<'a> {
    /// `i32::MIN` is missing.
    Integer(&'a [i32]),
    /// NaN is missing.
    Real(&'a [f64]),
}

/// Summary statistics of one variant's calls.
#[derive(Debug, Clone)]
pub struct CallSummary {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// The index and centred imputed value of each sample with a missing call, by ascending index.
    pub missing: Vec<(usize, f64)>,
}

impl CallSummary {
    /// Summarises `calls`, and overwrites its missing values.
    fn new(calls: &mut [f64]) -> Self {
        let (mut sum, mut min, mut max) = compute_sum_and_range(calls);
        let mut missing = Vec::new();
        if sum.is_nan() {
            missing.extend(
                (0..calls.len())
                    .filter(|&sample_index| calls[sample_index].is_nan())
                    .map(|sample_index| (sample_index, 0.0)),
            );
            let placeholder = calls.iter().copied().find(|call| !call.is_nan()).unwrap_or(0.0);
            missing.iter().for_each(|&(sample_index, _)| calls[sample_index] = placeholder);
            (sum, min, max) = compute_sum_and_range(calls);
            sum -= placeholder * missing.len() as f64;
        }
        Self { mean: sum / (calls.len() - missing.len()).max(1) as f64, min, max, missing }
    }

    pub fn is_polymorphic(&self) -> bool {
        self.min < self.max
    }
}

fn compute_sum_and_range(calls: &[f64]) -> (f64, f64, f64) {
    vectorised!(|simd: S, calls: &'a [f64]| -> (f64, f64, f64) {
        let vector_end = calls.len() - calls.len() % V::<S>::LANES;
        let (mut sum, mut min, mut max) =
            (V::splat(simd, 0.0), V::splat(simd, calls[0]), V::splat(simd, calls[0]));
        for index in (0..vector_end).step_by(V::<S>::LANES) {
            let call = V::load(simd, calls, index);
            (sum, min, max) = (sum + call, min.min(call), max.max(call));
        }
        let lanes = (sum.sum(), -(-min).reduce_max(), max.reduce_max());
        calls[vector_end..]
            .iter()
            .fold(lanes, |(sum, min, max), &call| (sum + call, min.min(call), max.max(call)))
    })
}

pub struct GenotypeMatrix<'a> {
    values: GenotypeValues<'a>,
    stored_row_count: usize,
    /// The selected row indices; `None` if all rows are selected.
    rows: Option<&'a [usize]>,
    pub summaries: Vec<CallSummary>,
}

impl<'a> GenotypeMatrix<'a> {
    /// A view of `rows` of a matrix with the given `shape`. Missing calls are initially imputed by the mean.
    pub fn new(
        values: GenotypeValues<'a>,
        shape: (usize, usize),
        rows: &'a [usize],
        job: &Job,
    ) -> Result<Self> {
        let rows = (!rows.iter().copied().eq(0..shape.0)).then_some(rows);
        let mut genotypes = Self { values, stored_row_count: shape.0, rows, summaries: Vec::new() };
        let summarise = |calls: &mut Vec<f64>, variant| {
            genotypes.read_calls(variant, 0, calls);
            job.check().map(|()| CallSummary::new(calls))
        };
        let summaries =
            (0..shape.1).into_par_iter().map_init(|| vec![0.0; genotypes.get_sample_count()], summarise);
        genotypes.summaries = summaries.collect::<Result<_>>()?;
        genotypes.reject_variants(
            |summary| summary.min < -1e100 || summary.max > 1e100,
            "`genotypes` has infinite values.",
        )?;
        genotypes.reject_variants(
            |summary| summary.min == -9.0 && summary.max <= 2.0,
            "`genotypes` has the value -9. Encode missing calls as NA.",
        )?;
        Ok(genotypes)
    }

    fn reject_variants(&self, is_invalid: fn(&CallSummary) -> bool, message: &str) -> Result<()> {
        let invalid: Vec<_> =
            (0..self.get_variant_count()).filter(|&variant| is_invalid(&self.summaries[variant])).collect();
        if invalid.is_empty() { Ok(()) } else { Err(Error::at_variants(message, invalid)) }
    }

    pub fn get_sample_count(&self) -> usize {
        self.rows.map_or(self.stored_row_count, <[usize]>::len)
    }

    pub fn get_variant_count(&self) -> usize {
        self.summaries.len()
    }

    /// Writes the calls of `variant` from sample `start` to `out`, with NaN for missing.
    pub(crate) fn read_calls(&self, variant: usize, start: usize, out: &mut [f64]) {
        self.read_shifted(variant, start, 0.0, out);
    }

    fn read_shifted(&self, variant: usize, start: usize, shift: f64, out: &mut [f64]) {
        let genotypes = self;
        vectorised!(|_simd: S,
                     genotypes: &'a GenotypeMatrix<'a>,
                     variant: usize,
                     start: usize,
                     shift: f64,
                     out: &'b mut [f64]|
         -> () {
            let offset = variant * genotypes.stored_row_count;
            match genotypes.values {
                GenotypeValues::Integer(values) => {
                    genotypes.gather_rows(&values[offset..], start, out, |call| {
                        if call == i32::MIN { f64::NAN } else { f64::from(call) - shift }
                    })
                }
                GenotypeValues::Real(values) => {
                    genotypes.gather_rows(&values[offset..], start, out, |call| call - shift)
                }
            }
        });
    }

    #[inline(always)]
    fn gather_rows<T: Copy>(&self, column: &[T], start: usize, out: &mut [f64], convert: impl Fn(T) -> f64) {
        if let Some(rows) = self.rows {
            for (out, &row) in out.iter_mut().zip(&rows[start..]) {
                *out = convert(column[row]);
            }
        } else {
            for (out, &call) in out.iter_mut().zip(&column[start..]) {
                *out = convert(call);
            }
        }
    }

    /// Writes the mean-centred calls of `variant` from sample `start` to `out`, with missing calls imputed.
    pub(crate) fn read_centred(&self, variant: usize, start: usize, out: &mut [f64]) {
        let summary = &self.summaries[variant];
        if !summary.is_polymorphic() {
            return out.fill(0.0);
        }
        self.read_shifted(variant, start, summary.mean, out);
        let count_missing_before =
            |end| summary.missing.partition_point(|&(sample_index, _)| sample_index < end);
        for &(sample_index, value) in
            &summary.missing[count_missing_before(start)..count_missing_before(start + out.len())]
        {
            out[sample_index - start] = value;
        }
    }
}
