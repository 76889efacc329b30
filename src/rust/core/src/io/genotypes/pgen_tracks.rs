//! The tracks of a .pgen record: biallelic calls, further alleles, phase and dosages.

use super::ReadSettings;
use crate::genotype::records::{Call, MISSING_CODE, Record, get_code};
use crate::io::binary::{ReadFields, check_data, make_data_error, take_bytes};
use crate::io::variants::RecordLocation;
use std::io;

const MULTIALLELIC_FLAG: u8 = 0x08;
const PHASE_FLAG: u8 = 0x10;
const DOSAGE_FLAGS: u8 = 0x60;
const SAMPLES_PER_GROUP: usize = 64;
/// The stored value of one copy of the allele.
const DOSAGE_UNIT: u16 = 1 << 14;

pub(super) fn is_ld_compressed(record_type: u8) -> bool {
    record_type & 6 == 2
}

fn read_varint(bytes: &mut &[u8]) -> io::Result<usize> {
    let mut value = 0;
    for shift in (0..35).step_by(7) {
        let byte = bytes.read_uint(1)?;
        value |= (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(make_data_error("an integer is too long"))
}

/// Element `index` of an array of `width`-bit values, where `width` divides 8.
#[inline]
fn get_bits(bytes: &[u8], width: usize, index: usize) -> u8 {
    bytes[index * width / 8] >> (index * width % 8) & u8::MAX >> (8 - width)
}

/// Reads a difflist: ascending sample indices, and a two-bit code for each if it `has_codes`.
fn read_difflist<'a>(
    bytes: &mut &'a [u8],
    sample_count: usize,
    has_codes: bool,
) -> io::Result<(Vec<usize>, &'a [u8])> {
    let length = read_varint(bytes)?;
    check_data(length <= sample_count, "a record lists too many samples")?;
    let (group_count, index_width) =
        (length.div_ceil(SAMPLES_PER_GROUP), sample_count.ilog2() as usize / 8 + 1);
    let mut group_starts = take_bytes(bytes, group_count * index_width)?;
    take_bytes(bytes, group_count.saturating_sub(1))?;
    let codes = take_bytes(bytes, if has_codes { length.div_ceil(4) } else { 0 })?;
    let (mut samples, mut sample) = (Vec::with_capacity(length), 0);
    for index in 0..length {
        sample = match index % SAMPLES_PER_GROUP {
            0 => group_starts.read_uint(index_width)?,
            _ => sample + read_varint(bytes)?,
        };
        check_data(
            sample < sample_count && samples.last() < Some(&sample),
            "a sample index is out of range",
        )?;
        samples.push(sample);
    }
    Ok((samples, codes))
}

/// Reads a bit for each of `candidates`, and returns those whose bit is set.
fn read_subset(bytes: &mut &[u8], candidates: Vec<usize>) -> io::Result<Vec<usize>> {
    let bits = take_bytes(bytes, candidates.len().div_ceil(8))?;
    Ok(candidates
        .into_iter()
        .enumerate()
        .filter(|&(index, _)| get_bits(bits, 1, index) == 1)
        .map(|(_, sample)| sample)
        .collect())
}

/// Each sample's count of alternate alleles as a two-bit code. `base` is the track that an LD-compressed
/// record refers to.
pub(super) fn decode_main_track(
    record_type: u8,
    bytes: &mut &[u8],
    sample_count: usize,
    base: Vec<u8>,
) -> io::Result<Vec<u8>> {
    let byte_count = sample_count.div_ceil(4);
    let mut codes = match record_type & 7 {
        0 => return take_bytes(bytes, byte_count).map(<[u8]>::to_vec),
        1 => {
            let common_codes = bytes.read_uint(1)? as u8;
            let (low_code, step) = (common_codes / 4, common_codes % 4);
            check_data(low_code + step < 4, "a record has an invalid pair of common genotypes")?;
            let expand = |bits: u8| {
                low_code * 0x55 + step * (bits & 1 | (bits & 2) << 1 | (bits & 4) << 2 | (bits & 8) << 3)
            };
            let bits = take_bytes(bytes, sample_count.div_ceil(8))?;
            bits.iter().flat_map(|byte| [expand(byte & 15), expand(byte >> 4)]).collect()
        }
        2 | 3 => base,
        // PLINK 2 writes type 5, with no bytes, for a variant whose every call is homozygous REF.
        5 => return Ok(vec![0; byte_count]),
        compression => vec![(compression & 3) * 0x55; byte_count],
    };
    let (samples, replacements) = read_difflist(bytes, sample_count, true)?;
    for (index, sample) in samples.into_iter().enumerate() {
        codes[sample / 4] ^= (get_code(&codes, sample) ^ get_code(replacements, index)) << (sample % 4 * 2);
    }
    if record_type & 7 == 3 {
        codes.iter_mut().for_each(|byte| *byte ^= (!*byte & 0x55) << 1);
    }
    Ok(codes)
}

/// Decodes the `tracks` that follow the main track, whose values are `codes`.
pub(super) fn decode_record(
    record_type: u8,
    codes: Vec<u8>,
    mut tracks: &[u8],
    sample_count: usize,
    location: RecordLocation,
    settings: &ReadSettings,
) -> io::Result<Record> {
    const LENGTH_MESSAGE: &str = "a record is longer than its fields";
    if record_type < MULTIALLELIC_FLAG && location.allele == 1 {
        check_data(tracks.is_empty(), LENGTH_MESSAGE)?;
        return Ok(Record::from_counts(codes, &settings.samples));
    }
    check_data(location.allele_count < 256, "a variant has more than 255 alleles")?;
    let mut alleles = Vec::from_fn(sample_count, |sample| {
        [[0, 0], [0, 1], [1, 1], [0, 0]][usize::from(get_code(&codes, sample))]
    });
    if record_type & MULTIALLELIC_FLAG != 0 {
        patch_alleles(&mut tracks, &codes, location.allele_count - 1, &mut alleles)?;
    }
    let is_phased = if record_type & PHASE_FLAG != 0 {
        order_alleles(&mut tracks, &mut alleles)?
    } else {
        vec![false; sample_count]
    };
    let get_call = |&sample: &usize| {
        let [first, second] = alleles[sample].map(|allele| usize::from(allele) == location.allele);
        if get_code(&codes, sample) == MISSING_CODE {
            Call::MISSING
        } else {
            Call::from_alleles(first, second, is_phased[sample])
        }
    };
    let mut calls: Vec<_> = settings.samples.indices.iter().map(get_call).collect();
    if record_type & DOSAGE_FLAGS == 0 {
        check_data(tracks.is_empty(), LENGTH_MESSAGE)?;
        return Ok(Record::from_calls(&calls));
    }
    if location.allele_count > 2 {
        return Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "dosages of multiallelic variants are not supported",
        ));
    }
    let stored = read_dosages(record_type, &mut tracks, sample_count)?;
    let get_dosage = |(&sample, call): (&usize, &Call)| match stored[sample] {
        u16::MAX => call.get_dosage(),
        value => f32::from(value) / f32::from(DOSAGE_UNIT),
    };
    let dosages: Vec<_> = settings.samples.indices.iter().zip(&calls).map(get_dosage).collect();
    Ok(settings.create_record(&mut calls, &dosages))
}

/// Replaces the first alternate allele in the calls that have a later one.
fn patch_alleles(
    bytes: &mut &[u8],
    codes: &[u8],
    alternate_count: usize,
    alleles: &mut [[u8; 2]],
) -> io::Result<()> {
    check_data(alternate_count > 1, "a record has more alleles than its .pvar")?;
    let formats = bytes.read_uint(1)?;
    for (code, format) in [(1, formats & 15), (2, formats >> 4)] {
        let samples = match format {
            0 => read_subset(
                bytes,
                (0..alleles.len()).filter(|&sample| get_code(codes, sample) == code).collect(),
            )?,
            1 => read_difflist(bytes, alleles.len(), false)?.0,
            15 => continue,
            _ => return Err(make_data_error("a multiallelic record has an unknown format")),
        };
        let count_bits = |max_value: usize| {
            max_value.checked_ilog2().map_or(0, |log| (log as usize + 1).next_power_of_two())
        };
        let (width, values_per_sample) = match code {
            1 => (count_bits(alternate_count - 2), 1),
            _ if alternate_count == 2 => (1, 1),
            _ => (count_bits(alternate_count - 1), 2),
        };
        let values = take_bytes(bytes, (samples.len() * values_per_sample * width).div_ceil(8))?;
        let get_value = |index| if width == 0 { 0 } else { get_bits(values, width, index) };
        for (index, sample) in samples.into_iter().enumerate() {
            alleles[sample] = match (code, values_per_sample) {
                (1, _) => [0, get_value(index).saturating_add(2)],
                (_, 1) => [get_value(index) + 1, 2],
                _ => [2 * index, 2 * index + 1].map(|index| get_value(index).saturating_add(1)),
            };
            check_data(
                usize::from(alleles[sample][1]) <= alternate_count,
                "an allele index is out of range",
            )?;
        }
    }
    Ok(())
}

/// Puts the alleles of the phased heterozygotes in haplotype order, and returns which samples those are.
fn order_alleles(bytes: &mut &[u8], alleles: &mut [[u8; 2]]) -> io::Result<Vec<bool>> {
    let mut samples: Vec<_> =
        (0..alleles.len()).filter(|&sample| alleles[sample][0] != alleles[sample][1]).collect();
    let (mut bits, mut first_bit) = (take_bytes(bytes, (samples.len() + 1).div_ceil(8))?, 1);
    if bits[0] & 1 == 1 {
        let mut indices = 1..;
        samples.retain(|_| indices.next().is_some_and(|index| get_bits(bits, 1, index) == 1));
        (bits, first_bit) = (take_bytes(bytes, samples.len().div_ceil(8))?, 0);
    }
    let mut is_phased = vec![false; alleles.len()];
    for (index, sample) in (first_bit..).zip(samples) {
        is_phased[sample] = true;
        alleles[sample].swap(0, get_bits(bits, 1, index).into());
    }
    Ok(is_phased)
}

/// Each sample's stored dosage, or `u16::MAX` if it has none.
fn read_dosages(record_type: u8, bytes: &mut &[u8], sample_count: usize) -> io::Result<Vec<u16>> {
    let samples = match record_type & DOSAGE_FLAGS {
        0x20 => read_difflist(bytes, sample_count, false)?.0,
        0x40 => (0..sample_count).collect(),
        _ => read_subset(bytes, (0..sample_count).collect())?,
    };
    let mut dosages = vec![u16::MAX; sample_count];
    for (&value, &sample) in take_bytes(bytes, 2 * samples.len())?.as_chunks().0.iter().zip(&samples) {
        dosages[sample] = u16::from_le_bytes(value);
    }
    let are_valid = dosages.iter().all(|&dosage| dosage <= 2 * DOSAGE_UNIT || dosage == u16::MAX);
    check_data(are_valid, "a dosage is above 2").map(|()| dosages)
}
