//! The genotypes of one allele of one variant, in the form to which every file format is decoded.

use super::haplotypes::Haplotypes;
use crate::base::error::Result;
use crate::base::job::Job;
use rayon::prelude::*;

/// The two-bit code of a missing call in [`Coding::Counts`].
pub const MISSING_CODE: u8 = 3;

/// The meaning of a record's bytes. Two-bit codes start in the low bits, and padding bits are 0. A record
/// can be converted to any later coding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coding {
    /// Two bits per sample, one for each haplotype.
    Haplotypes,
    /// Two bits per sample: the allele count, or [`MISSING_CODE`].
    Counts,
    /// A little-endian `f32` in [0, 2] per sample, or NaN if it is missing.
    Dosages,
}

impl Coding {
    pub fn count_record_bytes(self, sample_count: usize) -> usize {
        if self == Self::Dosages { 4 * sample_count } else { sample_count.div_ceil(4) }
    }
}

/// One sample's hard call. A haploid call counts as homozygous, as in PLINK.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Call(u8);

impl Call {
    pub const UNPHASED_HETEROZYGOTE: Self = Self(4);
    pub const MISSING: Self = Self(5);
    const HAPLOID_FLAG: u8 = 8;

    #[inline(always)]
    pub fn from_haplotypes(first: bool, second: bool) -> Self {
        Self(u8::from(first) | u8::from(second) << 1)
    }

    #[inline(always)]
    pub fn from_alleles(first: bool, second: bool, is_phased: bool) -> Self {
        if is_phased || first == second {
            Self::from_haplotypes(first, second)
        } else {
            Self::UNPHASED_HETEROZYGOTE
        }
    }

    pub fn from_haploid(allele: bool) -> Self {
        Self(Self::from_haplotypes(allele, allele).0 | Self::HAPLOID_FLAG)
    }

    /// The call with a code of [`Coding::Counts`].
    #[inline]
    pub fn from_count(code: u8) -> Self {
        [Self(0), Self::UNPHASED_HETEROZYGOTE, Self(3), Self::MISSING][usize::from(code)]
    }

    #[inline]
    fn get_count(self) -> u8 {
        [0, 1, 1, 2, 1, MISSING_CODE, 0, 0][usize::from(self.0 & 7)]
    }

    #[inline]
    pub fn get_dosage(self) -> f32 {
        decode_count(self.get_count())
    }

    pub fn is_haploid(self) -> bool {
        self.0 & Self::HAPLOID_FLAG != 0
    }

    fn lacks_phase(self) -> bool {
        self.0 & Self::UNPHASED_HETEROZYGOTE.0 != 0
    }
}

#[inline]
fn decode_count(code: u8) -> f32 {
    [0.0, 1.0, 2.0, f32::NAN][usize::from(code)]
}

/// The nearest code of [`Coding::Counts`], without branches.
#[inline]
pub fn round_dosage(dosage: f32) -> u8 {
    u8::from(dosage >= 0.5) + u8::from(dosage >= 1.5) + MISSING_CODE * u8::from(dosage.is_nan())
}

/// The two-bit code at `index`.
#[inline]
pub fn get_code(bytes: &[u8], index: usize) -> u8 {
    bytes[index / 4] >> (index % 4 * 2) & 3
}

fn pack_codes<T: Copy>(values: &[T], get_code: impl Fn(T) -> u8) -> Vec<u8> {
    let pack = |values: &[T]| values.iter().rfold(0, |byte, &value| byte << 2 | get_code(value));
    let (groups, tail) = values.as_chunks::<4>();
    groups.iter().map(|group| pack(group)).chain((!tail.is_empty()).then(|| pack(tail))).collect()
}

/// Converts a byte of [`Coding::Haplotypes`] to [`Coding::Counts`].
#[inline]
pub fn sum_haplotypes(byte: u8) -> u8 {
    (byte & 0x55) + (byte >> 1 & 0x55)
}

/// One allele's genotypes in the selected samples, in the first coding that holds them exactly.
#[derive(Debug, Clone)]
pub struct Record {
    coding: Coding,
    bytes: Vec<u8>,
    /// The first sample whose call is missing or an unphased heterozygote.
    unphased_sample: Option<usize>,
    /// A two-bit code per sample, 1 if its call is haploid. Empty if none is.
    haploid_flags: Vec<u8>,
}

impl Record {
    pub fn from_calls(calls: &[Call]) -> Self {
        let union = Call(calls.iter().fold(0, |union, call| union | call.0));
        let haploid_flags =
            if union.is_haploid() { pack_codes(calls, |call| call.is_haploid().into()) } else { Vec::new() };
        if union.lacks_phase() {
            let unphased_sample = calls.iter().position(|call| call.lacks_phase());
            let bytes = pack_codes(calls, Call::get_count);
            return Self { coding: Coding::Counts, bytes, unphased_sample, haploid_flags };
        }
        let bytes = pack_codes(calls, |call| call.0 & 3);
        Self { coding: Coding::Haplotypes, bytes, unphased_sample: None, haploid_flags }
    }

    /// `dosages` take precedence. `calls` add phase and ploidy where they agree with them.
    pub fn from_dosages(calls: &mut [Call], dosages: &[f32]) -> Self {
        let is_fractional = |dosage: f32| (dosage > 0.0) & (dosage != 1.0) & (dosage != 2.0);
        if dosages.iter().fold(false, |any, &dosage| any | is_fractional(dosage)) {
            let bytes =
                dosages.iter().map(|dosage| dosage.to_le_bytes()).collect::<Vec<_>>().into_flattened();
            return Self { coding: Coding::Dosages, bytes, unphased_sample: None, haploid_flags: Vec::new() };
        }
        for (call, dosage) in calls.iter_mut().zip(dosages) {
            let count = round_dosage(*dosage);
            if count != call.get_count() {
                *call = Call::from_count(count);
            }
        }
        Self::from_calls(calls)
    }

    /// Selects `samples` from `bytes`, which has a code of [`Coding::Counts`] for each stored sample.
    pub fn from_counts(mut bytes: Vec<u8>, samples: &SampleSelection) -> Self {
        let sample_count = samples.indices.len();
        if samples.is_prefix {
            bytes.truncate(sample_count.div_ceil(4));
            if let Some(last) = bytes.last_mut() {
                *last &= u8::MAX >> (2 * (sample_count.next_multiple_of(4) - sample_count));
            }
        } else {
            bytes = pack_codes(&samples.indices, |index| get_code(&bytes, index));
        }
        let unphased_sample = bytes
            .iter()
            .position(|byte| byte & 0x55 != 0)
            .map(|index| 4 * index + (bytes[index] & 0x55).trailing_zeros() as usize / 2);
        if unphased_sample.is_none() {
            bytes.iter_mut().for_each(|byte| *byte |= *byte >> 1);
        }
        let coding = if unphased_sample.is_some() { Coding::Counts } else { Coding::Haplotypes };
        Self { coding, bytes, unphased_sample, haploid_flags: Vec::new() }
    }

    pub fn count_bytes(&self) -> usize {
        self.bytes.len() + self.haploid_flags.len()
    }

    fn write_as(&self, coding: Coding, out: &mut [u8]) {
        if coding == self.coding {
            out.copy_from_slice(&self.bytes);
        } else if coding == Coding::Counts {
            out.iter_mut().zip(&self.bytes).for_each(|(out, &byte)| *out = sum_haplotypes(byte));
        } else {
            for (sample, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
                *out = get_dosage(&self.bytes, self.coding, sample).to_le_bytes();
            }
        }
    }
}

#[inline]
fn get_dosage(record: &[u8], coding: Coding, sample: usize) -> f32 {
    match coding {
        Coding::Haplotypes => decode_count(sum_haplotypes(get_code(record, sample))),
        Coding::Counts => decode_count(get_code(record, sample)),
        Coding::Dosages => f32::from_le_bytes(record.as_chunks().0[sample]),
    }
}

/// The zero-based indices of the samples to read, in output order.
#[derive(Debug, Clone)]
pub struct SampleSelection {
    pub indices: Vec<usize>,
    /// True if `indices` is 0, 1, 2, ...
    pub is_prefix: bool,
}

impl SampleSelection {
    pub fn new(indices: Vec<usize>) -> Self {
        Self { is_prefix: indices.iter().copied().eq(0..indices.len()), indices }
    }
}

/// The records of several variants, and the coding that they share.
#[derive(Debug)]
pub struct RecordSet {
    records: Vec<Record>,
    sample_count: usize,
    pub coding: Coding,
}

impl RecordSet {
    pub fn new(records: Vec<Record>, sample_count: usize) -> Self {
        let coding = records.iter().map(|record| record.coding).max().unwrap_or(Coding::Counts);
        Self { records, sample_count, coding }
    }

    pub fn discard_phase(&mut self) {
        self.coding = self.coding.max(Coding::Counts);
    }

    /// Discards the phase unless the LD confirms it.
    pub fn verify_phase(&mut self) {
        let records = self.records.iter().map(|record| record.bytes.as_slice());
        if self.coding == Coding::Haplotypes
            && !Haplotypes::new(records, self.sample_count).has_plausible_phase()
        {
            self.discard_phase();
        }
    }

    pub fn count_bytes(&self) -> usize {
        self.records.len() * self.coding.count_record_bytes(self.sample_count)
    }

    /// The variant and the sample of the first call that is missing or an unphased heterozygote.
    pub fn find_unphased_call(&self) -> Option<[usize; 2]> {
        self.records.iter().enumerate().find_map(|(variant, record)| Some([variant, record.unphased_sample?]))
    }

    /// The samples whose every call is haploid.
    pub fn find_haploid_samples(&self) -> Vec<usize> {
        let is_haploid = |record: &Record, sample| {
            !record.haploid_flags.is_empty() && get_code(&record.haploid_flags, sample) == 1
        };
        let samples = 0..if self.records.is_empty() { 0 } else { self.sample_count };
        samples.filter(|&sample| self.records.iter().all(|record| is_haploid(record, sample))).collect()
    }

    /// Concatenates the records in `out`, which has [`Self::count_bytes`] bytes.
    pub fn write_bytes(&self, out: &mut [u8], job: &Job) -> Result<()> {
        let chunks = out.par_chunks_mut(self.coding.count_record_bytes(self.sample_count).max(1));
        chunks.zip(&self.records).try_for_each(|(out, record)| {
            record.write_as(self.coding, out);
            job.check()
        })
    }
}

/// A view of some of the records that [`RecordSet::write_bytes`] wrote.
#[derive(Debug)]
pub struct RecordView<'a> {
    pub records: Vec<&'a [u8]>,
    pub sample_count: usize,
    pub coding: Coding,
}

impl<'a> RecordView<'a> {
    pub fn new(bytes: &'a [u8], coding: Coding, sample_count: usize, variants: &[usize]) -> Self {
        let width = coding.count_record_bytes(sample_count);
        let records = variants.iter().map(|variant| &bytes[variant * width..][..width]).collect();
        Self { records, sample_count, coding }
    }

    /// NaN for a missing call.
    #[inline]
    pub fn get_dosage(&self, variant: usize, sample: usize) -> f32 {
        get_dosage(self.records[variant], self.coding, sample)
    }

    /// Writes the samples x variants matrix of `convert(dosage)` to `out`.
    pub fn write_dosages<T: Send>(
        &self,
        out: &mut [T],
        convert: impl Fn(f32) -> T + Sync,
        job: &Job,
    ) -> Result<()> {
        out.par_chunks_mut(self.sample_count).enumerate().try_for_each(|(variant, column)| {
            for (sample, value) in column.iter_mut().enumerate() {
                *value = convert(self.get_dosage(variant, sample));
            }
            job.check()
        })
    }
}
