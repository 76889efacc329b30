//! LDstore's .bcor, version 1.1: the variants, and then the strict upper triangle by rows.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::memory::reserve_or_unwind;
use crate::io::binary::{ReadFields, check_data};
use crate::io::compression::to_read_error;
use crate::io::variants::{Site, Variant, VariantFilter};
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::Path;

struct BcorReader {
    file: BufReader<File>,
    variant_count: usize,
    /// The bytes of one correlation.
    value_bytes: usize,
    values_offset: usize,
}

impl BcorReader {
    /// Leaves the file at the first variant.
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        check_data(
            file.read_bytes(7)? == b"bcor1.1",
            "it does not start as a .bcor of LDstore 2 (version 1.1) does",
        )?;
        let (_file_size, _sample_count, variant_count) =
            (file.read_uint(8)?, file.read_uint(4)?, file.read_uint(4)?);
        let (compression, values_offset) = (file.read_uint(1)?, file.read_uint(8)?);
        check_data(compression < 4 && variant_count > 0, "its header is invalid")?;
        let (value_bytes, length) = ([2, 4, 8, 1][compression], file.get_ref().metadata()?.len() as usize);
        let end = (variant_count * (variant_count - 1) / 2)
            .saturating_mul(value_bytes)
            .saturating_add(values_offset);
        check_data(
            length == end,
            &format!("it has {length} bytes, but its {variant_count} variants need {end}"),
        )?;
        Ok(Self { file, variant_count, value_bytes, values_offset })
    }

    fn read_site(&mut self) -> io::Result<Site> {
        let length = self.file.read_uint(4)?;
        let mut fields = &self.file.read_bytes(length)?[..];
        let (_index, id, position) =
            (fields.read_uint(4)?, fields.read_text(2)?, fields.read_uint(4)? as f64);
        let (chromosome, alleles) = (fields.read_text(2)?, vec![fields.read_text(4)?, fields.read_text(4)?]);
        check_data(fields.is_empty(), "a variant is longer than its fields")?;
        Ok(Site { id, chromosome, position, alleles })
    }

    /// Writes the correlations of `variant` with the ascending, later variants `others`.
    fn read_row(&mut self, variant: usize, others: &[usize], out: &mut [f64]) -> io::Result<()> {
        let (Some(&first), Some(&last), width) = (others.first(), others.last(), self.value_bytes) else {
            return Ok(());
        };
        check_data(last < self.variant_count, "it changed while it was read")?;
        let first_index = variant * (2 * self.variant_count - variant - 1) / 2 + first - variant - 1;
        self.file.seek(SeekFrom::Start((self.values_offset + first_index * width) as u64))?;
        let bytes = self.file.read_bytes((last + 1 - first) * width)?;
        let (unit, missing_value) = (2f64.powi(2 - 8 * width as i32), 0xd0 << (8 * width - 8));
        for (r, other) in out.iter_mut().zip(others) {
            let value = (&bytes[(other - first) * width..]).read_uint(width)?;
            *r = if value == missing_value { f64::NAN } else { value as f64 * unit - 1.0 };
        }
        Ok(())
    }
}

/// The variants that pass `filter`. The second allele is the counted one.
pub fn list_bcor_variants(path: &Path, filter: &VariantFilter, job: &Job) -> Result<Vec<Variant>> {
    let to_error = |cause| to_read_error(path, &cause);
    let (mut reader, mut variants) = (BcorReader::open(path).map_err(to_error)?, Vec::new());
    for index in 0..reader.variant_count {
        job.check()?;
        let site = reader.read_site().map_err(to_error)?;
        if filter.contains_site(&site.chromosome, site.position, &site.id) {
            reserve_or_unwind(&mut variants, 1);
            variants.extend(site.split_alleles(index));
        }
    }
    let is_at_values = reader.file.stream_position().map_err(to_error)? == reader.values_offset as u64;
    check_data(is_at_values, "its variants do not end where its correlations start").map_err(to_error)?;
    Ok(variants)
}

/// Writes the lower triangle and the diagonal of the matrix of the ascending `variants` to `out`.
pub(super) fn read_bcor_triangle(path: &Path, variants: &[usize], out: &mut [f64], job: &Job) -> Result<()> {
    let columns = out.par_chunks_mut(variants.len().max(1)).enumerate().with_min_len(64);
    let read_column = |reader: &mut io::Result<BcorReader>, (j, column): (usize, &mut [f64])| {
        job.check()?;
        column[j] = 1.0;
        let reader = reader.as_mut().map_err(|cause| to_read_error(path, cause))?;
        reader
            .read_row(variants[j], &variants[j + 1..], &mut column[j + 1..])
            .map_err(|cause| to_read_error(path, &cause))
    };
    columns.try_for_each_init(|| BcorReader::open(path), read_column)
}
