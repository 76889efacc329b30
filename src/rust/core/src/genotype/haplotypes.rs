//! Phased haplotypes, and their standardisation to columns whose cross-product is the LD matrix.

use crate::base::error::Result;
use crate::base::job::Job;
use rayon::prelude::*;

/// Variant-major alleles at one bit per haplotype, with the first haplotype in the low bit. Each sample has
/// two consecutive haplotypes, and padding bits are 0.
pub struct Haplotypes<'a> {
    variants: Vec<&'a [u8]>,
    haplotype_count: usize,
}

/// Two variants with at least this squared genotype correlation have a known phase: nearly every sample that
/// is heterozygous at both carries the correlated alleles on one haplotype.
const MIN_KNOWN_PHASE_R2: f64 = 0.9;
/// The fraction of those samples that may have the other phase. Random phase gives 1/2, and a fraction e
/// multiplies r by about 1 - e, which beyond this value outweighs the gain from phase.
const MAX_PHASE_ERROR_RATE: f64 = 0.02;
/// The largest imbalance, (n10 - n01) / (n10 + n01), between the calls 1|0 and 0|1. It is near 0 for true
/// phase, and 1 if a program wrote unphased calls with the phased separator.
const MAX_HETEROZYGOTE_IMBALANCE: f64 = 0.5;

impl<'a> Haplotypes<'a> {
    pub fn new(records: impl IntoIterator<Item = &'a [u8]>, sample_count: usize) -> Self {
        Self { variants: records.into_iter().collect(), haplotype_count: 2 * sample_count }
    }

    pub fn get_haplotype_count(&self) -> usize {
        self.haplotype_count
    }

    /// The alleles of `variant`, 64 haplotypes at a time.
    pub(super) fn read_words(&self, variant: usize) -> impl Iterator<Item = u64> {
        let (words, tail) = self.variants[variant].as_chunks::<8>();
        let last_word =
            (!tail.is_empty()).then(|| tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
        words.iter().copied().map(u64::from_le_bytes).chain(last_word)
    }

    pub(super) fn compute_frequency(&self, variant: usize) -> f64 {
        f64::from(self.read_words(variant).map(u64::count_ones).sum::<u32>()) / self.haplotype_count as f64
    }

    /// The alleles of `variant` on the first and on the second haplotype, 32 samples at a time.
    fn read_sample_words(&self, variant: usize) -> impl Iterator<Item = [u64; 2]> {
        const EVEN_BITS: u64 = 0x5555_5555_5555_5555;
        self.read_words(variant).map(|word| [word & EVEN_BITS, word >> 1 & EVEN_BITS])
    }

    /// The sum over samples of the product of the two variants' centred allele counts.
    fn compute_genotype_product(&self, first: usize, second: usize) -> f64 {
        let words = self.read_sample_words(first).zip(self.read_sample_words(second));
        let count_products = |([a, b], [c, d]): ([u64; 2], [u64; 2])| {
            u64::from([a & c, a & d, b & c, b & d].map(u64::count_ones).iter().sum::<u32>())
        };
        words.map(count_products).sum::<u64>() as f64
            - 2.0
                * self.haplotype_count as f64
                * self.compute_frequency(first)
                * self.compute_frequency(second)
    }

    /// False if the order of the alleles within calls is evidently not their phase, or if no call is
    /// heterozygous. The phase is tested at consecutive variants.
    pub fn has_plausible_phase(&self) -> bool {
        let mut heterozygote_counts = [0.0; 2];
        let (mut error_count, mut double_heterozygote_count, mut previous_square) = (0.0, 0.0, 0.0);
        for variant in 0..self.variants.len() {
            for [first, second] in self.read_sample_words(variant) {
                heterozygote_counts[0] += f64::from((first & !second).count_ones());
                heterozygote_counts[1] += f64::from((second & !first).count_ones());
            }
            let square = self.compute_genotype_product(variant, variant);
            let product = self.compute_genotype_product(variant.saturating_sub(1), variant);
            if variant > 0 && product * product > MIN_KNOWN_PHASE_R2 * square * previous_square {
                for ([a, b], [c, d]) in
                    self.read_sample_words(variant - 1).zip(self.read_sample_words(variant))
                {
                    let double_heterozygotes = (a ^ b) & (c ^ d);
                    let errors = double_heterozygotes & if product > 0.0 { a ^ c } else { a ^ d };
                    double_heterozygote_count += f64::from(double_heterozygotes.count_ones());
                    error_count += f64::from(errors.count_ones());
                }
            }
            previous_square = square;
        }
        let [first_count, second_count] = heterozygote_counts;
        (first_count - second_count).abs() < MAX_HETEROZYGOTE_IMBALANCE * (first_count + second_count)
            && error_count <= MAX_PHASE_ERROR_RATE * double_heterozygote_count
    }

    /// Writes one column of `out` for each variant: sqrt(w) (h - m) / sqrt(m (1 - m)), where the `weights` w
    /// are positive and sum to 1, and m = w'h. Returns each variant's unweighted frequency. A monomorphic
    /// variant has a zero column and a frequency of NaN.
    pub fn standardise_alleles(&self, weights: &[f64], out: &mut [f64], job: &Job) -> Result<Vec<f64>> {
        let sqrt_weights: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let columns = out.par_chunks_mut(self.haplotype_count).zip(&self.variants).enumerate();
        let frequencies = columns.with_min_len(64).map(|(variant, (column, bytes))| {
            job.check()?;
            let frequency = self.compute_frequency(variant);
            if frequency == 0.0 || frequency == 1.0 {
                column.fill(0.0);
                return Ok(f64::NAN);
            }
            let get_allele = |index: usize| usize::from(bytes[index / 8] >> (index % 8) & 1);
            // Each allele's weight is summed separately, because 1 - m cancels for a rare allele.
            let [other, counted] = weights.iter().enumerate().fold([0.0; 2], |sums, (index, weight)| {
                let counted = weight * get_allele(index) as f64;
                [sums[0] + (weight - counted), sums[1] + counted]
            });
            let values = [-(counted / other).sqrt(), (other / counted).sqrt()];
            for (index, (value, sqrt_weight)) in column.iter_mut().zip(&sqrt_weights).enumerate() {
                *value = sqrt_weight * values[get_allele(index)];
            }
            Ok(frequency)
        });
        frequencies.collect()
    }
}
