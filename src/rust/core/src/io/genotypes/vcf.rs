//! The header and the sites of a VCF file.

use super::text::{LineReader, ParsedSite, ScannedGenotypes, check_field_count, parse_site_position};
use super::vcf_calls::{FormatKeys, parse_genotypes};
use super::{GenotypeHeader, ReadSettings};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::io::binary::decode_text;
use crate::io::regions::RegionSet;
use crate::io::tabix::IndexedLines;
use crate::io::variants::{Site, VariantFilter};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// CHROM, POS, ID, REF, ALT, QUAL, FILTER, INFO and FORMAT.
const FIXED_COLUMN_COUNT: usize = 9;
/// PLINK 2's limit. Each alternate allele costs a pass over the line.
const MAX_ALLELE_COUNT: usize = 255;

/// What the FORMAT of some site that was read has.
#[derive(Default)]
struct FormatFlags {
    has_genotypes: AtomicBool,
    has_phase_sets: AtomicBool,
}

/// Reads through the `#CHROM` line, and returns the sample ids.
fn read_sample_ids(lines: &mut LineReader) -> Result<Vec<String>> {
    let mut line = lines.read_line()?;
    while line.starts_with(b"#") && !line.starts_with(b"#CHROM") {
        line = lines.read_line()?;
    }
    if !line.starts_with(b"#CHROM\t") {
        let hint = if line.is_empty() { "; the file may be truncated" } else { "" };
        return Err(
            lines.make_error(&format!("expected the tab-separated #CHROM header of a VCF file{hint}"))
        );
    }
    let sample_ids: Vec<_> =
        line.split(|&byte| byte == b'\t').skip(FIXED_COLUMN_COUNT).map(decode_text).collect();
    if sample_ids.is_empty() {
        return Err(
            lines.make_error("the header names no samples, so the file is truncated or has no genotypes")
        );
    }
    Ok(sample_ids)
}

pub fn read_vcf_header(path: &Path, job: &Job) -> Result<GenotypeHeader> {
    let mut lines = LineReader::open(path, job)?;
    let sample_ids = read_sample_ids(&mut lines)?;
    if lines.read_line()?.is_empty() {
        return Err(lines.make_error("no variant follows the header; the file may be truncated"));
    }
    let is_indexed = IndexedLines::open(path, &RegionSet::default()).is_some();
    Ok(GenotypeHeader { sample_count: sample_ids.len(), sample_ids, variant_count: None, is_indexed })
}

/// Reads the sites that pass `filter`. With `uses_index`, only its regions are searched.
pub fn scan_vcf(
    path: &Path,
    filter: &VariantFilter,
    uses_index: bool,
    settings: &ReadSettings,
    job: &Job,
) -> Result<ScannedGenotypes> {
    let mut lines = LineReader::open(path, job)?;
    let sample_ids = read_sample_ids(&mut lines)?;
    if uses_index && let Some(indexed_lines) = IndexedLines::open(path, &filter.regions) {
        indexed_lines.chromosomes.iter().for_each(|chromosome| _ = filter.get_intervals(chromosome));
        lines.replace_reader(indexed_lines);
    }
    let flags = FormatFlags::default();
    let mut genotypes =
        lines.scan_sites(settings, |line| parse_site(line, &sample_ids, filter, settings, &flags))?;
    if !genotypes.variants.is_empty() && !flags.has_genotypes.into_inner() {
        return Err(Error::input(format!("'{}' has no FORMAT field GT, DS or GP.", path.display())));
    }
    // The phase holds only within a phase set.
    if flags.has_phase_sets.into_inner() && !settings.requires_haplotypes {
        genotypes.records.discard_phase();
    }
    Ok(genotypes)
}

fn parse_site(
    line: &[u8],
    sample_ids: &[String],
    filter: &VariantFilter,
    settings: &ReadSettings,
    flags: &FormatFlags,
) -> ParsedSite {
    let mut columns = line.splitn(FIXED_COLUMN_COUNT + 1, |&byte| byte == b'\t');
    let mut next = || columns.next().ok_or("too few columns; the file may be truncated");
    let (chromosome, position, id) =
        (decode_text(next()?), parse_site_position(next()?)?, decode_text(next()?));
    let (reference, alternates, _, _, _, format, samples) =
        (next()?, next()?, next()?, next()?, next()?, next()?, next()?);
    let field_count = memchr::memchr_iter(b'\t', samples).count() + 1;
    check_field_count(field_count, sample_ids.len(), ["genotypes", "samples"])?;
    if !filter.contains_site(&chromosome, position, &id) {
        return Ok(Vec::new());
    }
    let alleles: Vec<_> = [reference].into_iter().chain(alternates.split(|&byte| byte == b',')).collect();
    if alleles.len() > MAX_ALLELE_COUNT {
        return Err(format!(
            "the site has {} alleles, but at most {MAX_ALLELE_COUNT} are supported",
            alleles.len()
        ));
    }
    let keys = FormatKeys::new(format);
    flags.has_phase_sets.fetch_or(keys.has_phase_set, Relaxed);
    flags.has_genotypes.fetch_or(keys.has_genotypes(), Relaxed);
    let site = Site { id, chromosome, position, alleles: alleles.into_iter().map(decode_text).collect() };
    let variants = site.split_alleles(0).map(|variant| {
        let record = parse_genotypes(samples, &keys, variant.location, sample_ids, settings)?;
        Ok((variant, record))
    });
    variants.collect()
}
