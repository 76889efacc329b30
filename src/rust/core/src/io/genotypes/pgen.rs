//! The header of a PLINK 2 .pgen, and the location of its records (plink-ng, `pgen_spec/`).

use super::pgen_tracks::{decode_main_track, decode_record, is_ld_compressed};
use super::{GenotypeHeader, GenotypeSource, ReadSettings};
use crate::base::error::Result;
use crate::genotype::records::Record;
use crate::io::binary::{ReadFields, check_data, make_data_error};
use crate::io::compression::to_read_error;
use crate::io::variants::RecordLocation;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

const FIXED_HEADER_BYTES: usize = 12;
const VARIANTS_PER_BLOCK: usize = 1 << 16;

/// The records of one block of variants.
struct BlockIndex {
    block: usize,
    record_types: Vec<u8>,
    /// The offset of each record, and of the end of the last.
    offsets: Vec<usize>,
}

pub(super) struct PgenReader {
    file: File,
    storage_mode: u8,
    /// The twelfth byte, which gives the widths of the header's arrays.
    header_format: u8,
    variant_count: usize,
    sample_count: usize,
    block_index: Option<BlockIndex>,
    /// The index and main track of the last record that an LD-compressed record referred to.
    base_record: Option<(usize, Vec<u8>)>,
}

impl PgenReader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut header = &file.read_bytes(FIXED_HEADER_BYTES)?[..];
        check_data(header.read_uint(2)? == 0x1b6c, "it does not start as a .pgen does")?;
        let storage_mode = header.read_uint(1)? as u8;
        let (variant_count, sample_count) = (header.read_uint(4)?, header.read_uint(4)?);
        let header_format = header[0];
        if !matches!(storage_mode, 0x02..=0x04 | 0x10 | 0x11) || header_format & 8 != 0 {
            let message =
                format!("storage mode {storage_mode:#04x} is not supported; rewrite it with --make-pgen");
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        check_data(variant_count > 0 && sample_count > 0, "it has no variants or no samples")?;
        Ok(Self {
            file,
            storage_mode,
            header_format,
            variant_count,
            sample_count,
            block_index: None,
            base_record: None,
        })
    }

    fn read_at(&mut self, offset: usize, length: usize) -> io::Result<Vec<u8>> {
        self.file.seek(SeekFrom::Start(offset as u64))?;
        self.file.read_bytes(length)
    }

    /// The bytes of the flags that mark provisional reference alleles.
    fn count_flag_bytes(&self, variant_count: usize) -> usize {
        if self.header_format >> 6 == 3 { variant_count.div_ceil(8) } else { 0 }
    }

    fn read_block_index(&mut self, block: usize) -> io::Result<BlockIndex> {
        let count = VARIANTS_PER_BLOCK.min(self.variant_count - block * VARIANTS_PER_BLOCK);
        if self.storage_mode < 0x10 {
            let dosage_track_count = usize::from(self.storage_mode - 2);
            let length = self.sample_count.div_ceil(4) + 2 * self.sample_count * dosage_track_count;
            let start = FIXED_HEADER_BYTES + self.count_flag_bytes(self.variant_count);
            let get_offset = |index: usize| {
                length.saturating_mul(block * VARIANTS_PER_BLOCK + index).saturating_add(start)
            };
            let record_types = vec![[0, 0x40, 0xc0][dosage_track_count]; count];
            return Ok(BlockIndex { block, record_types, offsets: (0..=count).map(get_offset).collect() });
        }
        let format = usize::from(self.header_format);
        let (types_per_byte, length_width) = (if format & 4 == 0 { 2 } else { 1 }, (format & 3) + 1);
        let full_block_bytes = VARIANTS_PER_BLOCK / types_per_byte
            + VARIANTS_PER_BLOCK * (length_width + (format >> 4 & 3))
            + self.count_flag_bytes(VARIANTS_PER_BLOCK);
        let first_offset = self.read_at(FIXED_HEADER_BYTES + 8 * block, 8)?.as_slice().read_uint(8)?;
        let arrays_start = FIXED_HEADER_BYTES + 8 * self.variant_count.div_ceil(VARIANTS_PER_BLOCK);
        let mut record_types =
            self.read_at(arrays_start + block * full_block_bytes, count.div_ceil(types_per_byte))?;
        if types_per_byte == 2 {
            record_types = record_types.iter().flat_map(|byte| [byte & 15, byte >> 4]).take(count).collect();
        }
        let mut offsets = vec![first_offset];
        for (index, mut length) in
            self.file.read_bytes(count * length_width)?.chunks(length_width).enumerate()
        {
            offsets.push(offsets[index].saturating_add(length.read_uint(length_width)?));
        }
        Ok(BlockIndex { block, record_types, offsets })
    }

    fn get_block_index(&mut self, variant: usize) -> io::Result<&BlockIndex> {
        check_data(variant < self.variant_count, "it has fewer variants than its .pvar")?;
        let block = variant / VARIANTS_PER_BLOCK;
        let index = match self.block_index.take() {
            Some(index) if index.block == block => index,
            _ => self.read_block_index(block)?,
        };
        Ok(self.block_index.insert(index))
    }

    /// The type and the bytes of a record.
    fn read_record_bytes(&mut self, variant: usize) -> io::Result<(u8, Vec<u8>)> {
        let (index, row) = (self.get_block_index(variant)?, variant % VARIANTS_PER_BLOCK);
        let (record_type, start, end) = (index.record_types[row], index.offsets[row], index.offsets[row + 1]);
        Ok((record_type, self.read_at(start, end - start)?))
    }

    /// The main track of the last record before `variant` that is not LD-compressed.
    fn read_base_track(&mut self, variant: usize) -> io::Result<Vec<u8>> {
        let row = variant % VARIANTS_PER_BLOCK;
        let record_types = &self.get_block_index(variant)?.record_types[..row];
        let base_row = record_types.iter().rposition(|&record_type| !is_ld_compressed(record_type));
        let base = variant - row
            + base_row.ok_or_else(|| make_data_error("a block starts with a compressed record"))?;
        let track = match self.base_record.take() {
            Some((cached, track)) if cached == base => track,
            _ => {
                let (record_type, bytes) = self.read_record_bytes(base)?;
                decode_main_track(record_type, &mut bytes.as_slice(), self.sample_count, Vec::new())?
            }
        };
        Ok(self.base_record.insert((base, track)).1.clone())
    }

    fn check_file_length(&mut self) -> io::Result<()> {
        let end = self.get_block_index(self.variant_count - 1)?.offsets.last().copied().unwrap_or(0) as u64;
        let length = self.file.metadata()?.len();
        // Only mode 0x11 has a footer.
        if length < end || length > end && self.storage_mode != 0x11 {
            return Err(make_data_error(format!("it has {length} bytes, but its records end at byte {end}")));
        }
        Ok(())
    }
}

impl GenotypeSource for PgenReader {
    fn read_record(&mut self, location: RecordLocation, settings: &ReadSettings) -> io::Result<Record> {
        let (record_type, bytes) = self.read_record_bytes(location.record)?;
        let base =
            if is_ld_compressed(record_type) { self.read_base_track(location.record)? } else { Vec::new() };
        let mut tracks = bytes.as_slice();
        let codes = decode_main_track(record_type, &mut tracks, self.sample_count, base)?;
        decode_record(record_type, codes, tracks, self.sample_count, location, settings)
    }
}

pub fn read_pgen_header(path: &Path) -> Result<GenotypeHeader> {
    let reader = PgenReader::open(path).and_then(|mut reader| reader.check_file_length().map(|()| reader));
    let PgenReader { sample_count, variant_count, .. } =
        reader.map_err(|cause| to_read_error(path, &cause))?;
    Ok(GenotypeHeader { sample_count, variant_count: Some(variant_count), ..GenotypeHeader::default() })
}
