//! Exact cross-products of hard calls (0, 1 or 2) by population count.

use super::linear_algebra::write_gram;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::{V, get_column, vectorised};
use crate::genotype::matrix::GenotypeMatrix;
use faer::{Mat, MatRef};
use rayon::prelude::*;

const WORDS_PER_BLOCK: usize = 8;
/// The number of samples in `WORDS_PER_BLOCK` words.
const SAMPLES_PER_BLOCK: usize = 64 * WORDS_PER_BLOCK;

/// One variant's values x = call - 1, at two bits per sample.
struct BitPackedVariant {
    nonzero: Vec<u64>,
    positive: Vec<u64>,
    /// The sum of x.
    sum: i64,
    /// The dot product of the centred calls with each fixed column.
    products: Vec<f64>,
}

/// The Gram matrix of `fixed_columns` followed by the centred genotypes, or `None` if any call is a dosage or
/// missing.
///
/// The entry for two variants is (n x'y - sum(x) sum(y)) / n, whose numerator is an exact integer.
pub fn compute_gram(
    fixed_columns: MatRef<f64>,
    genotypes: &GenotypeMatrix,
    job: &Job,
) -> Result<Option<Mat<f64>>> {
    let packed = (0..genotypes.get_variant_count()).into_par_iter().map(|variant| {
        job.check().ok().and_then(|()| BitPackedVariant::new(fixed_columns, genotypes, variant))
    });
    let Some(packed) = packed.collect::<Option<Vec<_>>>() else {
        return job.check().map(|()| None);
    };
    let (sample_count, fixed_count) = fixed_columns.shape();
    let row = |index: usize| {
        let current = &packed[index];
        let variant_products = packed[..=index].iter().map(|other| {
            let product = sample_count as i128 * i128::from(current.compute_dot(other));
            (product - i128::from(current.sum) * i128::from(other.sum)) as f64 / sample_count as f64
        });
        job.check().map(|()| current.products.iter().copied().chain(variant_products).collect::<Vec<_>>())
    };
    let rows = (0..packed.len()).into_par_iter().map(row).collect::<Result<Vec<_>>>()?;
    let size = fixed_count + packed.len();
    let mut gram = Mat::from_fn(size, size, |i, j| {
        i.max(j).checked_sub(fixed_count).map_or(0.0, |variant| rows[variant][i.min(j)])
    });
    let read = |column, start: usize, out: &mut [f64]| {
        out.copy_from_slice(&get_column(fixed_columns, column)[start..][..out.len()]);
    };
    write_gram(gram.get_mut(..fixed_count, ..fixed_count), sample_count, read, job)?;
    Ok(Some(gram))
}

impl BitPackedVariant {
    fn new(fixed_columns: MatRef<f64>, genotypes: &GenotypeMatrix, variant: usize) -> Option<Self> {
        let (sample_count, mean) = (genotypes.get_sample_count(), genotypes.summaries[variant].mean);
        let word_count = sample_count.div_ceil(SAMPLES_PER_BLOCK) * WORDS_PER_BLOCK;
        let (mut nonzero, mut positive) = (Vec::with_capacity(word_count), Vec::with_capacity(word_count));
        let (mut calls, mut products) = ([1.0; SAMPLES_PER_BLOCK], vec![0.0; fixed_columns.ncols()]);
        for start in (0..sample_count).step_by(SAMPLES_PER_BLOCK) {
            let (current, padding) = calls.split_at_mut(SAMPLES_PER_BLOCK.min(sample_count - start));
            genotypes.read_calls(variant, start, current);
            padding.fill(1.0);
            for (column, product) in products.iter_mut().enumerate() {
                *product += compute_centred_dot(current, mean, &get_column(fixed_columns, column)[start..]);
            }
            let (zeros, twos) = pack_homozygotes(&calls)?;
            nonzero.extend(zeros.iter().zip(twos).map(|(zeros, twos)| zeros | twos));
            positive.extend(twos);
        }
        let sum = (mean * sample_count as f64).round() as i64 - sample_count as i64;
        Some(Self { nonzero, positive, sum, products })
    }

    /// x'y = (samples where both are non-zero) - 2 (samples where they also differ in sign).
    fn compute_dot(&self, other: &Self) -> i64 {
        let current = self;
        vectorised!(|_simd: S, current: &'a BitPackedVariant, other: &'b BitPackedVariant| -> i64 {
            let masks = current.nonzero.iter().zip(&other.nonzero);
            let mut total = 0;
            for ((a, b), (c, d)) in masks.zip(current.positive.iter().zip(&other.positive)) {
                total += i64::from((a & b).count_ones()) - 2 * i64::from((a & b & (c ^ d)).count_ones());
            }
            total
        })
    }
}

/// Bit masks of the calls equal to 0 and to 2, or `None` if any other call is not 1.
fn pack_homozygotes(
    calls: &[f64; SAMPLES_PER_BLOCK],
) -> Option<([u64; WORDS_PER_BLOCK], [u64; WORDS_PER_BLOCK])> {
    vectorised!(|_simd: S,
                 calls: &'a [f64; SAMPLES_PER_BLOCK]|
     -> Option<([u64; WORDS_PER_BLOCK], [u64; WORDS_PER_BLOCK])> {
        let (mut zeros, mut twos, mut are_counts) = ([0; WORDS_PER_BLOCK], [0; WORDS_PER_BLOCK], true);
        for (word, calls) in calls.as_chunks::<64>().0.iter().enumerate() {
            let (mut zero, mut one, mut two) = (0u64, 0u64, 0u64);
            for (bit, &call) in calls.iter().enumerate() {
                zero |= u64::from(call == 0.0) << bit;
                one |= u64::from(call == 1.0) << bit;
                two |= u64::from(call == 2.0) << bit;
            }
            are_counts &= zero | one | two == u64::MAX;
            (zeros[word], twos[word]) = (zero, two);
        }
        are_counts.then_some((zeros, twos))
    })
}

fn compute_centred_dot(calls: &[f64], mean: f64, column: &[f64]) -> f64 {
    vectorised!(|simd: S, calls: &'a [f64], mean: f64, column: &'b [f64]| -> f64 {
        let lanes = V::<S>::LANES;
        let (calls, column) = (calls.chunks_exact(4 * lanes), column[..calls.len()].chunks_exact(4 * lanes));
        let tail = calls.remainder().iter().zip(column.remainder());
        let tail: f64 = tail.map(|(call, value)| (call - mean) * value).sum();
        let (centre, mut sums) = (V::splat(simd, mean), [V::splat(simd, 0.0); 4]);
        for (calls, column) in calls.zip(column) {
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum += (V::load(simd, calls, index * lanes) - centre) * V::load(simd, column, index * lanes);
            }
        }
        (sums[0] + sums[1] + sums[2] + sums[3]).sum() + tail
    })
}
