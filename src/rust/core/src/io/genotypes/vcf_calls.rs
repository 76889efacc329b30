//! The sample columns of a VCF site. A sample's value is its DS, or else its GT, or else its GP.

use super::ReadSettings;
use crate::genotype::records::{Call, Record};
use crate::io::binary::decode_text;
use crate::io::variants::RecordLocation;

/// How far rounding may take a dosage beyond its range, or a sum of probabilities from 1.
const MAX_ROUNDING_ERROR: f32 = 0.02;

type ParseResult<T> = Result<T, &'static str>;

/// The index in FORMAT of each key that is read.
pub(super) struct FormatKeys {
    call: Option<usize>,
    dosage: Option<usize>,
    /// Only without GT, beside which GP may be Phred-scaled.
    probabilities: Option<usize>,
    pub has_phase_set: bool,
}

impl FormatKeys {
    pub fn new(format: &[u8]) -> Self {
        let find_key = |name: &[u8]| format.split(|&byte| byte == b':').position(|key| key == name);
        let call = find_key(b"GT");
        let probabilities = find_key(b"GP").filter(|_| call.is_none());
        Self { call, dosage: find_key(b"DS"), probabilities, has_phase_set: find_key(b"PS").is_some() }
    }

    pub fn has_genotypes(&self) -> bool {
        self.call.or(self.dosage).or(self.probabilities).is_some()
    }
}

/// Parses the genotypes of one allele from `columns`, which has a field for each of `sample_ids`.
pub(super) fn parse_genotypes(
    columns: &[u8],
    keys: &FormatKeys,
    location: RecordLocation,
    sample_ids: &[String],
    settings: &ReadSettings,
) -> Result<Record, String> {
    let samples = &settings.samples.indices;
    if keys.call == Some(0)
        && location.allele == 1
        && columns.len() + 1 == 4 * sample_ids.len()
        && let Some(calls) = parse_simple_calls(columns)
    {
        return Ok(if settings.samples.is_prefix {
            Record::from_calls(&calls[..samples.len()])
        } else {
            Record::from_calls(&samples.iter().map(|&sample| calls[sample]).collect::<Vec<_>>())
        });
    }
    let fields: Vec<&[u8]> = columns.split(|&byte| byte == b'\t').collect();
    let (mut calls, mut dosages) = (Vec::with_capacity(samples.len()), Vec::with_capacity(samples.len()));
    let (mut haploid_dosage_indices, mut max_haploid_dosage) = (Vec::new(), 0f32);
    for (index, &sample) in samples.iter().enumerate() {
        let (call, call_dosage, dosage) =
            parse_sample(fields[sample], keys, location).map_err(|message| {
                format!("sample {} has '{:.40}', {message}", sample_ids[sample], decode_text(fields[sample]))
            })?;
        if let Some(dosage) = dosage.filter(|_| call.is_haploid()) {
            haploid_dosage_indices.push(index);
            max_haploid_dosage = max_haploid_dosage.max(dosage);
        }
        calls.push(call);
        dosages.push(dosage.unwrap_or(call_dosage));
    }
    // Minimac and PLINK 2 write a haploid dosage in [0, 1], and other programs in [0, 2].
    if max_haploid_dosage <= 1.0 {
        haploid_dosage_indices.into_iter().for_each(|index| dosages[index] *= 2.0);
    }
    Ok(settings.create_record(&mut calls, &dosages))
}

/// The calls, if every field is two of the alleles 0 and 1 or is missing, such as 0|1 and ./.
fn parse_simple_calls(columns: &[u8]) -> Option<Vec<Call>> {
    let (fields, &[first, separator, second]) = columns.as_chunks::<4>() else { return None };
    let mut are_valid = true;
    let mut parse_field = |&[first, separator, second, terminator]: &[u8; 4]| {
        let is_missing = (first == b'.') & (second == b'.');
        are_valid &= (is_missing | (first | 1 == b'1') & (second | 1 == b'1'))
            & ((separator == b'|') | (separator == b'/'))
            & (terminator == b'\t');
        if is_missing {
            Call::MISSING
        } else {
            Call::from_alleles(first == b'1', second == b'1', separator == b'|')
        }
    };
    let mut calls = Vec::with_capacity(fields.len() + 1);
    calls.extend(fields.iter().map(&mut parse_field));
    calls.push(parse_field(&[first, separator, second, b'\t']));
    are_valid.then_some(calls)
}

/// The call, its dosage, and the dosage that the field states.
fn parse_sample(
    field: &[u8],
    keys: &FormatKeys,
    location: RecordLocation,
) -> ParseResult<(Call, f32, Option<f32>)> {
    let get_value =
        |key: Option<usize>| field.split(|&byte| byte == b':').nth(key?).filter(|value| value != b".");
    let (call, call_dosage) = match (get_value(keys.call), get_value(keys.probabilities)) {
        (Some(call), _) => parse_call(call, location)?,
        (_, Some(probabilities)) => (Call::MISSING, parse_probabilities(probabilities, location)?),
        _ => (Call::MISSING, f32::NAN),
    };
    let dosage = get_value(keys.dosage).map(|dosages| parse_dosage(dosages, location)).transpose()?;
    Ok((call, call_dosage, dosage.flatten()))
}

/// The call and its dosage, which is twice the fraction of its alleles that are counted.
fn parse_call(text: &[u8], location: RecordLocation) -> ParseResult<(Call, f32)> {
    let is_separator = |byte: &u8| matches!(byte, b'|' | b'/');
    // VCF 4.4 may mark the phase of the first allele too.
    let alleles = if text.first().is_some_and(is_separator) { &text[1..] } else { text };
    let (mut counted_bits, mut ploidy, mut is_missing) = (0u64, 0, false);
    for digits in alleles.split(is_separator) {
        let allele = match digits {
            b"." => {
                is_missing = true;
                Some(0)
            }
            [digit @ b'0'..=b'9'] => Some(usize::from(digit - b'0')),
            _ => str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()),
        };
        let allele = allele.filter(|&allele| allele < location.allele_count && ploidy < u64::BITS);
        counted_bits |=
            u64::from(allele.ok_or("which is not a call of the site's alleles")? == location.allele)
                << ploidy;
        ploidy += 1;
    }
    let call = match ploidy {
        _ if is_missing => Call::MISSING,
        1 => Call::from_haploid(counted_bits == 1),
        2 => Call::from_alleles(counted_bits & 1 != 0, counted_bits & 2 != 0, alleles.contains(&b'|')),
        _ => return Ok((Call::MISSING, 2.0 * counted_bits.count_ones() as f32 / ploidy as f32)),
    };
    Ok((call, call.get_dosage()))
}

fn parse_number(text: &[u8]) -> Option<f32> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// `None` if the dosage is missing, or if there is not one for each alternate allele.
fn parse_dosage(text: &[u8], location: RecordLocation) -> ParseResult<Option<f32>> {
    let mut values = text.split(|&byte| byte == b',');
    if location.allele_count > 2 && values.clone().count() + 1 != location.allele_count {
        return Ok(None);
    }
    let value = if location.allele_count > 2 { values.nth(location.allele - 1) } else { Some(text) };
    let Some(value) = value.filter(|value| value != b".") else { return Ok(None) };
    match parse_number(value) {
        Some(dosage) if dosage.is_nan() => Ok(None),
        Some(dosage) if (dosage - 1.0).abs() <= 1.0 + MAX_ROUNDING_ERROR => Ok(Some(dosage.clamp(0.0, 2.0))),
        _ => Err("whose DS is not a dosage between 0 and 2"),
    }
}

/// The dosage from the probabilities of the haploid or diploid genotypes. All of them are 0 if it is missing.
fn parse_probabilities(text: &[u8], location: RecordLocation) -> ParseResult<f32> {
    const MESSAGE: &str = "whose GP is not a probability for each genotype";
    let RecordLocation { allele, allele_count, .. } = location;
    let values = text
        .split(|&byte| byte == b',')
        .map(|value| if value == b"." { Some(0.0) } else { parse_number(value) });
    let values: Vec<f32> = values.collect::<Option<_>>().ok_or(MESSAGE)?;
    let total: f32 = values.iter().sum();
    if values.iter().any(|value| !(0.0..=1.0).contains(value)) || total > 1.0 + MAX_ROUNDING_ERROR {
        return Err(MESSAGE);
    }
    let expected_count = if values.len() == allele_count {
        2.0 * values[allele]
    } else if values.len() == allele_count * (allele_count + 1) / 2 {
        let genotypes = (0..allele_count).flat_map(|second| (0..=second).map(move |first| (first, second)));
        let counts = genotypes
            .map(|(first, second)| f32::from(u8::from(first == allele) + u8::from(second == allele)));
        counts.zip(&values).map(|(count, probability)| count * probability).sum()
    } else {
        return Err(MESSAGE);
    };
    Ok((expected_count / total).clamp(0.0, 2.0))
}
