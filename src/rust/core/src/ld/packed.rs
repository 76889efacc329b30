//! Correlations between packed genotypes, each over the samples in which both variants are called.
//!
//! With sums over those n samples, r = (n Sxy - Sx Sy) / sqrt((n Sxx - Sx^2) (n Syy - Sy^2)), as in PLINK.
//! Imputing the mean instead would multiply r by about sqrt(c_x c_y), for call rates c. The sums of hard
//! calls are exact population counts.

use super::impute::Moments;
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::matrix::{into_slice, split_columns};
use crate::base::simd::vectorised;
use crate::base::symmetric::mirror_lower_triangle;
use crate::genotype::records::{Coding, RecordView};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, Par};
use rayon::prelude::*;

/// Bit planes are padded to a multiple of this many words, the width of an unrolled vector loop.
const WORDS_PER_BLOCK: usize = 4;
/// The variants on each side of a tile. Two tiles of 20,000 hard calls fit in a 1 MB cache.
const TILE_SIZE: usize = 64;
/// The samples whose dosages are converted to double precision for one matrix product.
const SAMPLES_PER_PRODUCT: usize = 512;
/// A variance below this fraction of the mean square is rounding error.
const MIN_RELATIVE_VARIANCE: f64 = 1e-12;

/// The first words of a variant's column. It is followed by a bit plane of the missing calls, and then by
/// values x that are 0 where a call is missing: either `f32` dosages, or the planes x != 0 and x > 0 of
/// x = count - 1.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ColumnHeader {
    has_dosages: u64,
    sample_count: u64,
    missing_count: u64,
    sum: f64,
    sum_of_squares: f64,
    /// 1 / sqrt(n Sxx - Sx^2), or 0 for a monomorphic variant.
    scale: f64,
}

const HEADER_WORDS: usize = size_of::<ColumnHeader>() / 8;

fn count_plane_words(sample_count: usize) -> usize {
    sample_count.div_ceil(64).next_multiple_of(WORDS_PER_BLOCK)
}

fn compute_scale(sample_count: f64, sum: f64, sum_of_squares: f64) -> f64 {
    let variance = sample_count * sum_of_squares - sum * sum;
    if variance > MIN_RELATIVE_VARIANCE * sample_count * sum_of_squares {
        variance.sqrt().recip()
    } else {
        0.0
    }
}

#[inline(always)]
fn count_common_bits(first: &[u64], second: &[u64]) -> f64 {
    let mut count = 0;
    for (a, b) in first.iter().zip(second) {
        count += u64::from((a & b).count_ones());
    }
    count as f64
}

pub(super) fn iter_set_bits(plane: &[u64]) -> impl Iterator<Item = usize> {
    plane.iter().enumerate().flat_map(|(index, &word)| {
        let remainders = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
        remainders.take_while(|&word| word != 0).map(move |word| 64 * index + word.trailing_zeros() as usize)
    })
}

#[derive(Clone, Copy)]
struct Column<'a> {
    header: &'a ColumnHeader,
    missing: &'a [u64],
    values: &'a [u64],
}

impl<'a> Column<'a> {
    #[inline(always)]
    fn get_planes(self) -> (&'a [u64], &'a [u64]) {
        self.values.split_at(self.missing.len())
    }

    #[inline(always)]
    fn get_dosages(self) -> &'a [f32] {
        cast_slice(self.values)
    }

    /// Sxy.
    #[inline(always)]
    fn compute_product(self, other: Self) -> f64 {
        if self.header.has_dosages != 0 {
            let mut sums = [0.0; 16];
            for (x, y) in
                self.get_dosages().as_chunks::<16>().0.iter().zip(other.get_dosages().as_chunks::<16>().0)
            {
                for lane in 0..16 {
                    sums[lane] += f64::from(x[lane]) * f64::from(y[lane]);
                }
            }
            return sums.iter().sum();
        }
        let ((x_nonzero, x_positive), (y_nonzero, y_positive)) = (self.get_planes(), other.get_planes());
        let (mut nonzero_count, mut negative_count) = (0, 0);
        for ((a, b), (c, d)) in x_nonzero.iter().zip(y_nonzero).zip(x_positive.iter().zip(y_positive)) {
            nonzero_count += i64::from((a & b).count_ones());
            negative_count += i64::from((a & b & (c ^ d)).count_ones());
        }
        (nonzero_count - 2 * negative_count) as f64
    }

    /// Sx and Sxx over the samples in which `other` is called.
    #[inline(always)]
    fn compute_shared_sums(self, other: Self) -> (f64, f64) {
        let (mut sum, mut sum_of_squares) = (self.header.sum, self.header.sum_of_squares);
        if other.header.missing_count == 0 {
            return (sum, sum_of_squares);
        }
        if self.header.has_dosages == 0 {
            let (nonzero, positive) = self.get_planes();
            let nonzero_count = count_common_bits(nonzero, other.missing);
            let positive_count = count_common_bits(positive, other.missing);
            return (sum - (2.0 * positive_count - nonzero_count), sum_of_squares - nonzero_count);
        }
        for sample in iter_set_bits(other.missing) {
            let dosage = f64::from(self.get_dosages()[sample]);
            (sum, sum_of_squares) = (sum - dosage, sum_of_squares - dosage * dosage);
        }
        // What is left after subtracting every non-zero dosage is rounding error.
        if sum_of_squares > MIN_RELATIVE_VARIANCE * self.header.sum_of_squares {
            (sum, sum_of_squares)
        } else {
            (0.0, 0.0)
        }
    }

    /// The correlation, given Sxy as `product`. It is 0 if either variant is constant in the shared samples.
    #[inline(always)]
    fn convert_product(self, other: Self, product: f64) -> f64 {
        let (x, y) = (self.header, other.header);
        let mut count = x.sample_count as f64;
        if x.missing_count == 0 && y.missing_count == 0 {
            return ((count * product - x.sum * y.sum) * (x.scale * y.scale)).clamp(-1.0, 1.0);
        }
        count -= (x.missing_count + y.missing_count) as f64;
        if x.missing_count > 0 && y.missing_count > 0 {
            count += count_common_bits(self.missing, other.missing);
        }
        let ((x_sum, x_squares), (y_sum, y_squares)) =
            (self.compute_shared_sums(other), other.compute_shared_sums(self));
        let scale = compute_scale(count, x_sum, x_squares) * compute_scale(count, y_sum, y_squares);
        ((count * product - x_sum * y_sum) * scale).clamp(-1.0, 1.0)
    }
}

/// A column whose missing values are being imputed. A slot is the index of a sample's bit in the planes.
pub(super) struct ColumnMut<'a> {
    header: &'a mut ColumnHeader,
    missing: &'a mut [u64],
    values: &'a mut [u64],
}

impl<'a> ColumnMut<'a> {
    pub fn new(words: &'a mut [u64]) -> Self {
        let (header, data) = words.split_at_mut(HEADER_WORDS);
        let header: &mut ColumnHeader = &mut cast_slice_mut(header)[0];
        let (missing, values) = data.split_at_mut(count_plane_words(header.sample_count as usize));
        Self { header, missing, values }
    }

    pub fn has_dosages(&self) -> bool {
        self.header.has_dosages != 0
    }

    /// x, or NaN if it is missing.
    #[inline]
    pub fn get_value(&self, slot: usize) -> f64 {
        let get_bit = |plane: &[u64]| (plane[slot / 64] >> (slot % 64) & 1) as usize;
        match (get_bit(self.missing), self.header.has_dosages) {
            (1, _) => f64::NAN,
            (_, 0) => [0.0, -1.0, 1.0][get_bit(self.values) + get_bit(&self.values[self.missing.len()..])],
            _ => cast_slice::<_, f32>(self.values)[slot].into(),
        }
    }

    /// 1 or -1, whose sign changes if the other allele is counted.
    pub fn find_orientation(&self) -> f64 {
        let mut values =
            (0..64 * self.missing.len()).map(|slot| self.get_value(slot) - self.header.has_dosages as f64);
        values.find(|value| value.abs() > 0.25).map_or(1.0, f64::signum)
    }

    /// Marks x as missing, until [`Self::fill_value`].
    pub fn clear_value(&mut self, slot: usize) {
        let (value, word, mask) = (self.get_value(slot), slot / 64, 1 << (slot % 64));
        if value.is_nan() {
            return;
        }
        if !self.has_dosages() {
            self.values[word] &= !mask;
            self.values[self.missing.len() + word] &= !mask;
        }
        self.missing[word] |= mask;
        self.header.missing_count += 1;
        self.header.sum -= value;
        self.header.sum_of_squares -= value * value;
    }

    /// Sets a missing x to the valid value that is nearest to `value`.
    pub fn fill_value(&mut self, slot: usize, value: f64) {
        let (word, bit, header) = (slot / 64, slot % 64, &mut *self.header);
        let value = if header.has_dosages == 0 {
            self.values[word] |= u64::from(value.abs() > 0.5) << bit;
            self.values[self.missing.len() + word] |= u64::from(value > 0.5) << bit;
            f64::from(i8::from(value > 0.5) - i8::from(value < -0.5))
        } else {
            let dosage = value.clamp(0.0, 2.0) as f32;
            cast_slice_mut(self.values)[slot] = dosage;
            dosage.into()
        };
        self.missing[word] &= !(1 << bit);
        header.missing_count -= 1;
        (header.sum, header.sum_of_squares) = (header.sum + value, header.sum_of_squares + value * value);
        let called_count = (header.sample_count - header.missing_count) as f64;
        header.scale = compute_scale(called_count, header.sum, header.sum_of_squares);
    }
}

/// A column of words for each variant, as [`pack_genotypes`] writes them.
#[derive(Debug, Clone, Copy)]
pub struct PackedGenotypes<'a> {
    words: &'a [u64],
    column_words: usize,
    plane_words: usize,
}

impl<'a> PackedGenotypes<'a> {
    /// `bytes` must be aligned to 8 bytes.
    pub fn new(bytes: &'a [u8], column_bytes: usize) -> Self {
        let words: &[u64] = if bytes.is_empty() { &[] } else { cast_slice(bytes) };
        let header = words.get(..HEADER_WORDS).map(cast_slice::<_, ColumnHeader>);
        let plane_words = header.map_or(0, |header| count_plane_words(header[0].sample_count as usize));
        Self { words, column_words: column_bytes / 8, plane_words }
    }

    pub fn count_column_bytes(coding: Coding, sample_count: usize) -> usize {
        let plane_count = if coding == Coding::Dosages { 33 } else { 3 };
        8 * (HEADER_WORDS + plane_count * count_plane_words(sample_count))
    }

    pub fn get_variant_count(&self) -> usize {
        self.words.len() / self.column_words
    }

    pub(super) fn get_sample_count(&self) -> usize {
        self.get_column(0).header.sample_count as usize
    }

    pub(super) fn get_missing_plane(&self, variant: usize) -> &[u64] {
        self.get_column(variant).missing
    }

    pub(super) fn get_moments(&self, variant: usize) -> Moments {
        let header = self.get_column(variant).header;
        let called_count = (header.sample_count - header.missing_count) as f64;
        let sd = if header.scale > 0.0 { (header.scale * called_count).recip() } else { 0.0 };
        Moments { mean: header.sum / called_count, sd, call_rate: called_count / header.sample_count as f64 }
    }

    #[inline(always)]
    fn get_column(&self, variant: usize) -> Column<'a> {
        let (header, data) =
            self.words[variant * self.column_words..][..self.column_words].split_at(HEADER_WORDS);
        let (missing, values) = data.split_at(self.plane_words);
        Column { header: &cast_slice(header)[0], missing, values }
    }

    /// Writes the correlation of `variant` with each of `rows` to `out`.
    pub fn write_correlations(&self, rows: &[usize], variant: usize, out: &mut [f64]) {
        let (genotypes, column) = (self, self.get_column(variant));
        vectorised!(|_simd: S,
                     genotypes: &'a PackedGenotypes<'a>,
                     rows: &'a [usize],
                     column: Column<'a>,
                     out: &'b mut [f64]|
         -> () {
            for (r, &row) in out.iter_mut().zip(rows) {
                let other = genotypes.get_column(row);
                *r = column.convert_product(other, column.compute_product(other));
            }
        });
    }

    /// Writes the correlations of `rows` with at most [`TILE_SIZE`] `columns`, on this thread.
    pub fn write_strip(
        &self,
        rows: &[usize],
        columns: &[usize],
        mut out: MatMut<f64>,
        job: &Job,
    ) -> Result<()> {
        let has_dosages = columns.first().is_some_and(|&j| self.get_column(j).header.has_dosages != 0);
        // A matrix product is faster than dot products once each converted dosage is used a few times.
        let uses_product = has_dosages && columns.len() >= 8;
        let tile_size = if uses_product { 4 * TILE_SIZE } else { TILE_SIZE };
        for (tile_index, rows) in rows.chunks(tile_size).enumerate() {
            let mut tile = out.rb_mut().subrows_mut(tile_index * tile_size, rows.len());
            if uses_product {
                self.multiply_dosages(rows, columns, tile.rb_mut(), job)?;
            }
            for (out, &variant) in tile.col_iter_mut().zip(columns) {
                job.check()?;
                let out = into_slice(out);
                if !uses_product {
                    self.write_correlations(rows, variant, out);
                    continue;
                }
                for (r, &row) in out.iter_mut().zip(rows) {
                    *r = self.get_column(variant).convert_product(self.get_column(row), *r);
                }
            }
        }
        Ok(())
    }

    fn multiply_dosages(
        &self,
        rows: &[usize],
        columns: &[usize],
        mut out: MatMut<f64>,
        job: &Job,
    ) -> Result<()> {
        let padded_count = 64 * self.plane_words;
        let mut factors =
            [rows, columns].map(|variants| (variants, Mat::zeros(SAMPLES_PER_PRODUCT, variants.len())));
        for start in (0..padded_count).step_by(SAMPLES_PER_PRODUCT) {
            job.check()?;
            let length = SAMPLES_PER_PRODUCT.min(padded_count - start);
            for (variants, factor) in &mut factors {
                for (index, &variant) in variants.iter().enumerate() {
                    let dosages = &self.get_column(variant).get_dosages()[start..][..length];
                    for (value, &dosage) in factor.col_as_slice_mut(index).iter_mut().zip(dosages) {
                        *value = f64::from(dosage);
                    }
                }
            }
            let [left, right] = factors.each_ref().map(|(_, factor)| factor.subrows(0, length));
            let accumulation = if start == 0 { Accum::Replace } else { Accum::Add };
            matmul(out.rb_mut(), accumulation, left.transpose(), right, 1.0, Par::Seq);
        }
        Ok(())
    }

    /// Writes the correlations of `rows` with `columns`, in parallel. If `columns` is a prefix of `rows`,
    /// each pair is computed once.
    pub fn write_block(
        &self,
        rows: &[usize],
        columns: &[usize],
        mut out: MatMut<f64>,
        job: &Job,
    ) -> Result<()> {
        let is_symmetric = rows.starts_with(columns);
        split_columns(out.rb_mut(), TILE_SIZE).try_for_each(|(first, strip)| {
            let (first_row, width) = (if is_symmetric { first } else { 0 }, strip.ncols());
            self.write_strip(
                &rows[first_row..],
                &columns[first..][..width],
                strip.get_mut(first_row.., ..),
                job,
            )
        })?;
        if is_symmetric {
            mirror_lower_triangle(out.subrows_mut(0, columns.len()), job)?;
        }
        Ok(())
    }
}

/// Writes a column of `out` for each record, and returns the frequency of each counted allele, which is NaN
/// for a monomorphic variant.
pub fn pack_genotypes(records: &RecordView, out: &mut [u8], job: &Job) -> Result<Vec<f64>> {
    let sample_count = records.sample_count;
    let columns = out.par_chunks_mut(PackedGenotypes::count_column_bytes(records.coding, sample_count));
    let pack_column = |(variant, column): (usize, &mut [u8])| {
        job.check()?;
        column.fill(0);
        let (header, data) = cast_slice_mut::<_, u64>(column).split_at_mut(HEADER_WORDS);
        let (missing, values) = data.split_at_mut(count_plane_words(sample_count));
        let has_dosages = records.coding == Coding::Dosages;
        let (sum, sum_of_squares) = if has_dosages {
            pack_dosages(records, variant, missing, cast_slice_mut(values))
        } else {
            pack_calls(records, variant, missing, values)
        };
        let missing_count: u64 = missing.iter().map(|word| u64::from(word.count_ones())).sum();
        let called_count = sample_count as f64 - missing_count as f64;
        let scale = compute_scale(called_count, sum, sum_of_squares);
        cast_slice_mut(header)[0] = ColumnHeader {
            has_dosages: has_dosages.into(),
            sample_count: sample_count as u64,
            missing_count,
            sum,
            sum_of_squares,
            scale,
        };
        let allele_count = if has_dosages { sum } else { sum + called_count };
        Ok(if scale > 0.0 { allele_count / called_count / 2.0 } else { f64::NAN })
    };
    columns.enumerate().with_min_len(16).map(pack_column).collect()
}

/// Returns Sx and Sxx.
fn pack_dosages(records: &RecordView, variant: usize, missing: &mut [u64], values: &mut [f32]) -> (f64, f64) {
    let (mut sum, mut sum_of_squares) = (0.0, 0.0);
    for (sample, value) in values[..records.sample_count].iter_mut().enumerate() {
        let dosage = records.get_dosage(variant, sample);
        missing[sample / 64] |= u64::from(dosage.is_nan()) << (sample % 64);
        *value = if dosage.is_nan() { 0.0 } else { dosage };
        (sum, sum_of_squares) = (sum + f64::from(*value), sum_of_squares + f64::from(*value).powi(2));
    }
    (sum, sum_of_squares)
}

/// Returns Sx and Sxx. A word of a plane interleaves the samples of two words of the record.
fn pack_calls(records: &RecordView, variant: usize, missing: &mut [u64], values: &mut [u64]) -> (f64, f64) {
    const EVEN_BITS: u64 = 0x5555_5555_5555_5555;
    let (nonzero, positive) = values.split_at_mut(missing.len());
    for (index, bytes) in records.records[variant].chunks(8).enumerate() {
        let mut word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        if records.coding == Coding::Haplotypes {
            word = (word & EVEN_BITS) + (word >> 1 & EVEN_BITS);
        }
        let sample_mask = EVEN_BITS >> (2 * (32 * (index + 1)).saturating_sub(records.sample_count));
        let (low, high) = (word & sample_mask, word >> 1 & sample_mask);
        missing[index / 2] |= (low & high) << (index % 2);
        nonzero[index / 2] |= (!low & sample_mask) << (index % 2);
        positive[index / 2] |= (!low & high) << (index % 2);
    }
    let nonzero_count = count_common_bits(nonzero, nonzero);
    (2.0 * count_common_bits(positive, positive) - nonzero_count, nonzero_count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ld::view::{Correlation, Ld, LdSource};
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    /// Pearson's r in two passes, over the samples in which neither value is NaN.
    fn correlate_complete_pairs(x: &[f32], y: &[f32]) -> f64 {
        let pairs = x.iter().zip(y).map(|(&x, &y)| [f64::from(x), f64::from(y)]);
        let pairs: Vec<_> = pairs.filter(|[x, y]| !(x + y).is_nan()).collect();
        let means = [0, 1].map(|k| pairs.iter().map(|pair| pair[k]).sum::<f64>() / pairs.len() as f64);
        let compute_product = |a: usize, b: usize| {
            pairs.iter().map(|pair| (pair[a] - means[a]) * (pair[b] - means[b])).sum::<f64>()
        };
        let variance_product = compute_product(0, 0) * compute_product(1, 1);
        if variance_product > 0.0 { compute_product(0, 1) / variance_product.sqrt() } else { 0.0 }
    }

    #[test]
    fn every_accessor_gives_the_pairwise_correlations() {
        let (mut rng, job) = (ChaCha8Rng::seed_from_u64(1), Job::default());
        // The matrix of 3,100 variants is not cached.
        let shapes = [(5, 150), (64, 150), (257, 3100), (1100, 150)];
        for (coding, (sample_count, variant_count)) in [Coding::Counts, Coding::Dosages]
            .into_iter()
            .flat_map(|coding| shapes.map(|shape| (coding, shape)))
        {
            let dosages = Vec::from_fn(variant_count, |variant| {
                Vec::from_fn(sample_count, |_| match coding {
                    _ if rng.random_bool([0.0, 0.01, 0.6][variant % 3]) => f32::NAN,
                    Coding::Counts => f32::from(rng.random_range(0..3u8)),
                    _ => rng.random_range(0.0..2.0),
                })
            });
            let encode = |dosages: &Vec<f32>| -> Vec<u8> {
                let get_code = |dosage: f32| if dosage.is_nan() { 3 } else { dosage as u8 };
                let pack =
                    |dosages: &[f32]| dosages.iter().rfold(0, |byte, &dosage| byte << 2 | get_code(dosage));
                match coding {
                    Coding::Counts => dosages.chunks(4).map(pack).collect(),
                    _ => dosages.iter().flat_map(|dosage| dosage.to_le_bytes()).collect(),
                }
            };
            let bytes: Vec<u8> = dosages.iter().flat_map(encode).collect();
            let records = RecordView::new(&bytes, coding, sample_count, &Vec::from_fn(variant_count, |j| j));
            let column_bytes = PackedGenotypes::count_column_bytes(coding, sample_count);
            let mut words = vec![u64::MAX; column_bytes / 8 * variant_count];
            pack_genotypes(&records, cast_slice_mut(&mut words), &job).unwrap();

            let index = Vec::from_fn(140, |_| rng.random_range(0..variant_count));
            let factor = Vec::from_fn(140, |j| [1.0, -1.0, 0.0, 0.9][j % 4]);
            let expected = Mat::from_fn(140, 140, |i, j| {
                let r = correlate_complete_pairs(&dosages[index[i]], &dosages[index[j]]);
                if i == j { 1.0 } else { r * factor[i] * factor[j] }
            });
            let check = |i: usize, j: usize, r: f64| {
                assert!((r - expected[(i, j)]).abs() < 1e-9, "{coding:?} {i} {j}")
            };
            let source = LdSource::Packed(PackedGenotypes::new(cast_slice(&words), column_bytes));
            let (ld, mut column) = (Ld::new(source, index, factor), vec![0.0; 140]);
            for j in 0..140 {
                ld.write_column(j, &mut column);
                (0..140).for_each(|i| [column[i], ld.get(i, j)].into_iter().for_each(|r| check(i, j, r)));
            }
            let block = ld.extract_columns(70, &job).unwrap();
            (0..70).for_each(|j| (0..140).for_each(|i| check(i, j, block[(i, j)])));
            let check_column = |j: usize, r: &[f64]| (j + 1..).zip(r).map(|(i, &r)| check(i, j, r)).count();
            assert_eq!(ld.scan_columns(&job, check_column).unwrap(), Vec::from_fn(140, |j| 139 - j));
            assert_eq!(ld.has_costly_entries(), variant_count > 3000);
        }
    }
}
