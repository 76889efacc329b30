//! The header and the variants of a BGEN file, versions 1.1 to 1.3.

use super::bgen_index::BgenIndex;
use super::bgen_probabilities::{decode_layout_1, decode_layout_2};
use super::{GenotypeHeader, GenotypeSource, ReadSettings};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::memory::reserve_or_unwind;
use crate::genotype::records::Record;
use crate::io::binary::{ReadFields, check_data, make_data_error};
use crate::io::compression::to_read_error;
use crate::io::variants::{RecordLocation, Site, Variant, VariantFilter};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

/// A scan reads only the start of each record.
const BUFFER_BYTES: usize = 1024;
const MAX_UNCOMPRESSED_BYTES: usize = 1 << 30;

pub(super) struct BgenReader {
    file: BufReader<File>,
    file_length: usize,
    first_offset: usize,
    variant_count: usize,
    sample_count: usize,
    /// 0 for none, 1 for zlib and 2 for zstd.
    compression: usize,
    layout: usize,
    has_sample_ids: bool,
}

impl BgenReader {
    /// Leaves the file at the sample ids.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        let (first_offset, header_length) = (file.read_uint(4)? + 4, file.read_uint(4)?);
        let (variant_count, sample_count) = (file.read_uint(4)?, file.read_uint(4)?);
        let has_magic = matches!(&file.read_bytes(4)?[..], b"bgen" | [0, 0, 0, 0]);
        check_data(
            has_magic && (20..first_offset).contains(&header_length),
            "it does not start as a .bgen does",
        )?;
        file.seek_relative(header_length as i64 - 20)?;
        let flags = file.read_uint(4)?;
        let (compression, layout, has_sample_ids) = (flags & 3, flags >> 2 & 15, flags >> 31 == 1);
        check_data(compression < 3 && matches!(layout, 1 | 2), "it is not BGEN 1.1, 1.2 or 1.3")?;
        check_data(variant_count > 0 && sample_count > 0, "it has no variants or no samples")?;
        let file_length = file.get_ref().metadata()?.len() as usize;
        Ok(Self {
            file,
            file_length,
            first_offset,
            variant_count,
            sample_count,
            compression,
            layout,
            has_sample_ids,
        })
    }

    fn read_sample_ids(&mut self) -> io::Result<Vec<String>> {
        if !self.has_sample_ids {
            return Ok(Vec::new());
        }
        self.file.read_uint(4)?;
        check_data(self.file.read_uint(4)? == self.sample_count, "its sample counts differ")?;
        (0..self.sample_count).map(|_| self.file.read_text(2)).collect()
    }

    /// Reads the site at `offset`, and returns it with the length of the genotype data that follow.
    fn read_site(&mut self, offset: usize) -> io::Result<(Site, usize)> {
        let file = &mut self.file;
        check_data(offset < self.file_length, "it ends before its last variant")?;
        let position = file.stream_position()?;
        file.seek_relative(offset as i64 - position as i64)?;
        if self.layout == 1 {
            check_data(file.read_uint(4)? == self.sample_count, "its sample counts differ")?;
        }
        let (variant_id, rsid, chromosome) = (file.read_text(2)?, file.read_text(2)?, file.read_text(2)?);
        let position = file.read_uint(4)? as f64;
        let allele_count = if self.layout == 1 { 2 } else { file.read_uint(2)? };
        let alleles = (0..allele_count).map(|_| file.read_text(4)).collect::<io::Result<_>>()?;
        let data_length = if self.layout == 1 && self.compression == 0 {
            6 * self.sample_count
        } else {
            file.read_uint(4)?
        };
        let id = if matches!(rsid.as_str(), "" | ".") { variant_id } else { rsid };
        Ok((Site { id, chromosome, position, alleles }, data_length))
    }

    /// The uncompressed genotype data of the site at `offset`.
    fn read_genotype_data(&mut self, offset: usize) -> io::Result<Vec<u8>> {
        let (_, data_length) = self.read_site(offset)?;
        let data = self.file.read_bytes(data_length)?;
        if self.compression == 0 {
            return Ok(data);
        }
        let mut compressed = data.as_slice();
        let length = if self.layout == 1 { 6 * self.sample_count } else { compressed.read_uint(4)? };
        check_data(length <= MAX_UNCOMPRESSED_BYTES, "a variant has more than 1 GB of genotypes")?;
        let mut decoder: Box<dyn Read> = match self.compression {
            1 => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
            _ => Box::new(
                ruzstd::decoding::StreamingDecoder::new(compressed)
                    .map_err(|cause| make_data_error(cause.to_string()))?,
            ),
        };
        let uncompressed = decoder.read_bytes(length).map_err(|cause| make_data_error(cause.to_string()))?;
        // Reading to the end of the stream verifies zlib's checksum.
        check_data(decoder.read(&mut [0])? == 0, "a variant has more genotype data than it states")?;
        Ok(uncompressed)
    }

    fn read_header(&mut self, path: &Path) -> io::Result<GenotypeHeader> {
        let sample_ids = self.read_sample_ids()?;
        let data = self.read_genotype_data(self.first_offset)?;
        let has_samples = self.layout == 1 || data.as_slice().read_uint(4)? == self.sample_count;
        check_data(has_samples && data.len() > self.sample_count, "its sample counts differ")?;
        let (variant_count, is_indexed) = (Some(self.variant_count), BgenIndex::open(path).is_some());
        Ok(GenotypeHeader { sample_ids, sample_count: self.sample_count, variant_count, is_indexed })
    }

    /// Appends the variants of the site at `offset` if it passes `filter`, and returns the next offset.
    fn append_variants(
        &mut self,
        offset: usize,
        filter: &VariantFilter,
        variants: &mut Vec<Variant>,
    ) -> io::Result<usize> {
        let (site, data_length) = self.read_site(offset)?;
        if filter.contains_site(&site.chromosome, site.position, &site.id) {
            reserve_or_unwind(variants, site.alleles.len());
            variants.extend(site.split_alleles(offset));
        }
        Ok(self.file.stream_position()? as usize + data_length)
    }
}

impl GenotypeSource for BgenReader {
    fn read_record(&mut self, location: RecordLocation, settings: &ReadSettings) -> io::Result<Record> {
        let data = self.read_genotype_data(location.record)?;
        if self.layout == 1 {
            return Ok(decode_layout_1(&data, settings));
        }
        decode_layout_2(data, self.sample_count, location, settings)
    }
}

pub fn read_bgen_header(path: &Path) -> Result<GenotypeHeader> {
    BgenReader::open(path)
        .and_then(|mut reader| reader.read_header(path))
        .map_err(|cause| to_read_error(path, &cause))
}

/// The variants that pass `filter`, in file order. With `uses_index`, only its regions are searched.
pub fn list_bgen_variants(
    path: &Path,
    filter: &VariantFilter,
    uses_index: bool,
    job: &Job,
) -> Result<Vec<Variant>> {
    let to_error = |cause| to_read_error(path, &cause);
    let (mut reader, mut variants) = (BgenReader::open(path).map_err(to_error)?, Vec::new());
    if let Some(mut index) = BgenIndex::open(path) {
        for offset in index.find_offsets(filter, uses_index, job)? {
            job.check()?;
            reader.append_variants(offset, filter, &mut variants).map_err(to_error)?;
        }
        return Ok(variants);
    }
    let mut offset = reader.first_offset;
    for _ in 0..reader.variant_count {
        job.check()?;
        job.add_progress(1.0 / reader.variant_count as f64);
        offset = reader.append_variants(offset, filter, &mut variants).map_err(to_error)?;
    }
    let message = format!("it has {} bytes, but its variants end at byte {offset}", reader.file_length);
    check_data(offset == reader.file_length, &message).map_err(to_error)?;
    Ok(variants)
}
