//! Dosages from the genotype and haplotype probabilities of a BGEN variant.

use super::ReadSettings;
use crate::genotype::records::{Call, Record, round_dosage};
use crate::io::binary::{ReadFields, check_data, take_bytes};
use crate::io::variants::RecordLocation;
use std::io;

const MISSING_FLAG: u8 = 0x80;
const PLOIDY_MASK: u8 = 0x3f;

fn round_to_call(dosage: f32) -> Call {
    Call::from_count(round_dosage(dosage))
}

/// Three 16-bit probabilities per sample, which are all 0 if it is missing.
pub(super) fn decode_layout_1(data: &[u8], settings: &ReadSettings) -> Record {
    let values = data.as_chunks::<2>().0;
    let get_dosage = |&sample: &usize| {
        let [zero, one, two] =
            [0, 1, 2].map(|index| f32::from(u16::from_le_bytes(values[3 * sample + index])));
        (one + 2.0 * two) / (zero + one + two)
    };
    let dosages: Vec<_> = settings.samples.indices.iter().map(get_dosage).collect();
    settings.create_record(&mut dosages.iter().copied().map(round_to_call).collect::<Vec<_>>(), &dosages)
}

/// Probabilities as multiples of 1 / `max_value`, packed at `bit_count` bits and followed by 8 bytes.
struct Probabilities<'a> {
    bytes: &'a [u8],
    bit_count: usize,
    max_value: u64,
}

impl Probabilities<'_> {
    fn check_value_count(&self, value_count: usize) -> io::Result<()> {
        let has_values = value_count.saturating_mul(self.bit_count).div_ceil(8) + 8 == self.bytes.len();
        check_data(has_values, "a variant has the wrong number of probabilities")
    }

    #[inline]
    fn get_value(&self, index: usize) -> u64 {
        let bit = index * self.bit_count;
        u64::from_le_bytes(*self.bytes[bit / 8..].first_chunk().expect("padding")) >> (bit % 8)
            & self.max_value
    }

    /// The expectation of `counts`, times `max_value`. The last probability is not stored.
    #[inline(always)]
    fn compute_expectation(&self, start: usize, counts: &[u8]) -> u64 {
        let (last_count, counts) = counts.split_last().expect("a genotype");
        let (mut total, mut expectation) = (0, 0);
        for (index, &count) in (start..).zip(counts) {
            let value = self.get_value(index);
            (total, expectation) = (total + value, expectation + value * u64::from(count));
        }
        expectation + self.max_value.saturating_sub(total) * u64::from(*last_count)
    }
}

/// C(ploidy + allele_count - 1, ploidy), or a number above any data length.
fn count_genotypes(ploidy: usize, allele_count: usize) -> usize {
    const LIMIT: usize = 1 << 40;
    (1..=ploidy).fold(
        1,
        |count, k| if count < LIMIT { (count * (allele_count - 1 + k) / k).min(LIMIT) } else { LIMIT },
    )
}

/// The copies of `allele` in each unphased genotype, in BGEN's colexicographic order.
fn list_allele_counts(ploidy: usize, RecordLocation { allele, allele_count, .. }: RecordLocation) -> Vec<u8> {
    let mut genotype = vec![0; ploidy];
    Vec::from_fn(count_genotypes(ploidy, allele_count), |_| {
        let count = genotype.iter().filter(|&&other| other == allele).count() as u8;
        if let Some(index) = (0..ploidy).find(|&index| genotype.get(index + 1) != Some(&genotype[index])) {
            genotype[index] += 1;
            genotype[..index].fill(0);
        }
        count
    })
}

/// A dosage is twice the expected fraction of a sample's alleles that are counted.
pub(super) fn decode_layout_2(
    mut data: Vec<u8>,
    sample_count: usize,
    location: RecordLocation,
    settings: &ReadSettings,
) -> io::Result<Record> {
    data.extend([0; 8]);
    let (mut bytes, allele_count) = (data.as_slice(), location.allele_count);
    let counts = (bytes.read_uint(4)?, bytes.read_uint(2)?);
    check_data(
        counts == (sample_count, allele_count),
        "a variant has the wrong number of samples or alleles",
    )?;
    let ploidies = &take_bytes(&mut bytes, 2 + sample_count)?[2..];
    let (phase_flag, bit_count) = (bytes.read_uint(1)?, bytes.read_uint(1)?);
    check_data(phase_flag < 2 && (1..=32).contains(&bit_count), "a variant has an invalid encoding")?;
    let is_phased = phase_flag == 1;

    let probabilities = Probabilities { bytes, bit_count, max_value: (1 << bit_count) - 1 };
    let is_diploid = ploidies.iter().fold(0, |others, ploidy| others | (ploidy & PLOIDY_MASK ^ 2)) == 0;
    let (mut calls, dosages) = if is_diploid && allele_count == 2 && !is_phased {
        decode_biallelic_diploids(&probabilities, ploidies, &settings.samples.indices)?
    } else {
        decode_samples(&probabilities, ploidies, is_phased, location, &settings.samples.indices)?
    };
    Ok(settings.create_record(&mut calls, &dosages))
}

/// The unphased variants of imputed data, several times as fast as [`decode_samples`].
fn decode_biallelic_diploids(
    probabilities: &Probabilities,
    ploidies: &[u8],
    samples: &[usize],
) -> io::Result<(Vec<Call>, Vec<f32>)> {
    probabilities.check_value_count(2 * ploidies.len())?;
    let scale = (probabilities.max_value as f64).recip();
    let get_dosage = |&sample: &usize| {
        let expectation = probabilities.compute_expectation(2 * sample, &[0, 1, 2]);
        if ploidies[sample] & MISSING_FLAG == 0 {
            (expectation as i64 as f64 * scale) as f32
        } else {
            f32::NAN
        }
    };
    let dosages: Vec<_> = samples.iter().map(get_dosage).collect();
    Ok((dosages.iter().copied().map(round_to_call).collect(), dosages))
}

fn decode_samples(
    probabilities: &Probabilities,
    ploidies: &[u8],
    is_phased: bool,
    location: RecordLocation,
    samples: &[usize],
) -> io::Result<(Vec<Call>, Vec<f32>)> {
    let allele_count = location.allele_count;
    let value_counts: [usize; 64] = std::array::from_fn(|ploidy| {
        if is_phased { ploidy * (allele_count - 1) } else { count_genotypes(ploidy, allele_count) - 1 }
    });
    let mut value_count = 0usize;
    let starts = Vec::from_fn(ploidies.len(), |sample| {
        let next_start =
            value_count.saturating_add(value_counts[usize::from(ploidies[sample] & PLOIDY_MASK)]);
        std::mem::replace(&mut value_count, next_start)
    });
    probabilities.check_value_count(value_count)?;
    let scale = 2.0 / probabilities.max_value as f64;
    let mut allele_counts: [Vec<u8>; 64] = std::array::from_fn(|_| Vec::new());
    let decode_sample = |&sample: &usize| {
        let (ploidy, start) = (usize::from(ploidies[sample] & PLOIDY_MASK), starts[sample]);
        if ploidies[sample] & MISSING_FLAG != 0 || ploidy == 0 {
            return (Call::MISSING, f32::NAN);
        }
        let unit_ploidy = if is_phased { 1 } else { ploidy };
        let counts = &mut allele_counts[unit_ploidy];
        if counts.is_empty() {
            *counts = list_allele_counts(unit_ploidy, location);
        }
        let (mut expectation, mut first_two) = (0, [0; 2]);
        for unit in 0..if is_phased { ploidy } else { 1 } {
            first_two[unit % 2] =
                probabilities.compute_expectation(start + unit * (allele_count - 1), counts);
            expectation += first_two[unit % 2];
        }
        let dosage = ((expectation as f64 * scale / ploidy as f64) as f32).min(2.0);
        let max_value = probabilities.max_value;
        let [first, second] = first_two.map(|expectation| 2 * expectation > max_value);
        // PLINK 2 writes an unphased heterozygote of a phased variant as 1/2 on each haplotype.
        let has_phase = is_phased && 3 * first_two[0].min(max_value.saturating_sub(first_two[0])) < max_value;
        let call = match ploidy {
            1 => Call::from_haploid(first),
            2 if has_phase => Call::from_haplotypes(first, second),
            2 => round_to_call(dosage),
            _ => Call::MISSING,
        };
        (call, dosage)
    };
    Ok(samples.iter().map(decode_sample).unzip())
}
