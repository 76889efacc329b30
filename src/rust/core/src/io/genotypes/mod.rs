//! Readers of genotype files. Each decodes a variant to a [`Record`].
//!
//! A text file (VCF, .haps) is scanned once for its variants and their records. A binary file (.bed, .pgen,
//! .bgen) has its variants listed first, and [`load_records`] then reads any of them.

pub mod bgen;
mod bgen_index;
mod bgen_probabilities;
pub mod haps;
pub mod pgen;
mod pgen_tracks;
mod sqlite;
pub mod text;
pub mod vcf;
mod vcf_calls;

use super::binary::ReadFields;
use super::compression::to_read_error;
use super::variants::RecordLocation;
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::genotype::records::{Call, Record, RecordSet, SampleSelection};
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const BED_MAGIC: [u8; 3] = [0x6c, 0x1b, 0x01];

/// What a file says before its first variant.
#[derive(Debug, Default)]
pub struct GenotypeHeader {
    /// Empty if the file does not name its samples.
    pub sample_ids: Vec<String>,
    pub sample_count: usize,
    pub variant_count: Option<usize>,
    /// True if an index of the file's current contents is beside it.
    pub is_indexed: bool,
}

#[derive(Debug)]
pub struct ReadSettings {
    pub samples: SampleSelection,
    /// True to read the hard calls and trust their phase. Otherwise dosages take precedence, and the phase
    /// is kept only if it is plausible.
    pub requires_haplotypes: bool,
    pub max_bytes: usize,
    /// The error message for records of more than `max_bytes`.
    pub too_large_message: String,
}

impl ReadSettings {
    fn create_record(&self, calls: &mut [Call], dosages: &[f32]) -> Record {
        if self.requires_haplotypes {
            Record::from_calls(calls)
        } else {
            Record::from_dosages(calls, dosages)
        }
    }

    fn check_size(&self, byte_count: usize) -> Result<()> {
        if byte_count > self.max_bytes {
            Err(Error::TooLarge(self.too_large_message.clone()))
        } else {
            Ok(())
        }
    }

    /// Adds the size of `record` to `total_bytes`, and fails if that exceeds the limit.
    fn charge_record(&self, record: &Record, total_bytes: &AtomicUsize) -> Result<()> {
        self.check_size(total_bytes.fetch_add(record.count_bytes(), Relaxed))
    }

    fn combine_records(&self, records: Vec<Record>) -> Result<RecordSet> {
        let mut records = RecordSet::new(records, self.samples.indices.len());
        if !self.requires_haplotypes {
            records.verify_phase();
        }
        self.check_size(records.count_bytes()).map(|()| records)
    }
}

/// A file whose records can be read in any order.
trait GenotypeSource {
    fn read_record(&mut self, location: RecordLocation, settings: &ReadSettings) -> io::Result<Record>;
}

struct BedReader {
    file: File,
    record_bytes: usize,
}

impl GenotypeSource for BedReader {
    fn read_record(&mut self, location: RecordLocation, settings: &ReadSettings) -> io::Result<Record> {
        self.file.seek(SeekFrom::Start((BED_MAGIC.len() + location.record * self.record_bytes) as u64))?;
        let mut bytes = self.file.read_bytes(self.record_bytes)?;
        // The codes 0 to 3 stand for 2, missing, 1 and 0 copies of the first allele.
        bytes.iter_mut().for_each(|byte| *byte = (*byte ^ *byte >> 1) & 0x55 | !*byte & 0xaa);
        Ok(Record::from_counts(bytes, &settings.samples))
    }
}

fn open_source(path: &Path, bed_record_bytes: usize) -> io::Result<Box<dyn GenotypeSource>> {
    let mut file = File::open(path)?;
    let magic = file.read_bytes(BED_MAGIC.len())?;
    Ok(if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bgen")) {
        Box::new(bgen::BgenReader::open(path)?)
    } else if magic == BED_MAGIC {
        Box::new(BedReader { file, record_bytes: bed_record_bytes })
    } else {
        Box::new(pgen::PgenReader::open(path)?)
    })
}

/// Reads the records at `locations` of a .bed, .pgen or .bgen. Only a .bed does not state its record size.
pub fn load_records(
    path: &Path,
    bed_record_bytes: usize,
    locations: &[RecordLocation],
    settings: &ReadSettings,
    job: &Job,
) -> Result<RecordSet> {
    const MIN_RECORDS_PER_READER: usize = 64;
    let total_bytes = AtomicUsize::new(0);
    let read_record = |source: &mut io::Result<Box<dyn GenotypeSource>>, &location| {
        job.check()?;
        let source = source.as_mut().map_err(|cause| to_read_error(path, cause))?;
        let record = source.read_record(location, settings).map_err(|cause| to_read_error(path, &cause))?;
        job.add_progress(1.0 / locations.len() as f64);
        settings.charge_record(&record, &total_bytes).map(|()| record)
    };
    let locations = locations.par_iter().with_min_len(MIN_RECORDS_PER_READER);
    let records = locations.map_init(|| open_source(path, bed_record_bytes), read_record);
    settings.combine_records(records.collect::<Result<_>>()?)
}
