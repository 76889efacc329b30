//! A sparse matrix in SciPy's COO format, as `save_npz()` writes it and PolyFun distributes UK Biobank's LD.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::io::binary::{ReadFields, check_data, make_data_error};
use crate::io::compression::to_read_error;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive};
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const ENTRIES_PER_CHUNK: usize = 1 << 16;

fn to_io_error(cause: rawzip::Error) -> io::Error {
    make_data_error(cause.to_string())
}

/// A one-dimensional .npy array in a zip archive.
struct ArrayReader<'a> {
    reader: Box<dyn Read + Send + 'a>,
    /// NumPy's name of the element type, such as "<f4".
    element_type: String,
    length: usize,
}

impl<'a> ArrayReader<'a> {
    fn open(archive: &'a ZipArchive<FileReader>, name: &str) -> io::Result<Self> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let mut entries = archive.entries(&mut buffer);
        let (wayfinder, compression) = loop {
            let Some(entry) = entries.next_entry().map_err(to_io_error)? else {
                let message =
                    format!("it has no array '{name}', so it is not a sparse matrix in SciPy's COO format");
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            };
            if entry.file_path().as_ref() == format!("{name}.npy").as_bytes() {
                break (entry.wayfinder(), entry.compression_method());
            }
        };
        let entry = archive.get_entry(wayfinder).map_err(to_io_error)?;
        let mut reader: Box<dyn Read + Send> = if compression == CompressionMethod::DEFLATE {
            Box::new(entry.verifying_reader(flate2::read::DeflateDecoder::new(entry.reader())))
        } else {
            Box::new(entry.verifying_reader(entry.reader()))
        };
        let magic = reader.read_bytes(8)?;
        check_data(magic.starts_with(b"\x93NUMPY"), "an array is not in NumPy's format")?;
        let header = reader.read_text(if magic[6] == 1 { 2 } else { 4 })?;
        let find_value = |start: &str, end: char| Some(header.split_once(start)?.1.split_once(end)?.0);
        let length = find_value("'shape': (", ',').and_then(|length| length.parse().ok());
        let fields = find_value("'descr': '", '\'').zip(length);
        let (element_type, length) =
            fields.ok_or_else(|| make_data_error("an array has an invalid header"))?;
        Ok(Self { reader, element_type: element_type.to_owned(), length })
    }

    fn read_values(&mut self, count: usize) -> io::Result<Vec<f64>> {
        fn read_as<const WIDTH: usize>(
            reader: &mut impl Read,
            count: usize,
            convert: impl Fn([u8; WIDTH]) -> f64,
        ) -> io::Result<Vec<f64>> {
            Ok(reader.read_bytes(count * WIDTH)?.as_chunks().0.iter().copied().map(convert).collect())
        }
        let reader = &mut self.reader;
        match self.element_type.as_str() {
            "<i4" => read_as(reader, count, |bytes| i32::from_le_bytes(bytes).into()),
            "<i8" => read_as(reader, count, |bytes| i64::from_le_bytes(bytes) as f64),
            "<f4" => read_as(reader, count, |bytes| f32::from_le_bytes(bytes).into()),
            "<f8" => read_as(reader, count, f64::from_le_bytes),
            other => {
                Err(make_data_error(format!("an array has the unsupported type '{}'", other.escape_debug())))
            }
        }
    }

    /// Reading to the end verifies the checksum.
    fn check_end(&mut self) -> io::Result<()> {
        check_data(self.reader.read(&mut [0])? == 0, "an array is longer than its shape")
    }
}

fn open_archive(path: &Path) -> io::Result<ZipArchive<FileReader>> {
    ZipArchive::from_file(File::open(path)?, &mut vec![0; RECOMMENDED_BUFFER_SIZE]).map_err(to_io_error)
}

fn read_size(archive: &ZipArchive<FileReader>) -> io::Result<usize> {
    let mut array = ArrayReader::open(archive, "shape")?;
    let shape = array.read_values(2)?;
    array.check_end()?;
    check_data(shape[0] == shape[1] && shape[0] >= 1.0, "its matrix is not square")?;
    Ok(shape[0] as usize)
}

pub fn count_npz_variants(path: &Path) -> Result<usize> {
    open_archive(path).and_then(|archive| read_size(&archive)).map_err(|cause| to_read_error(path, &cause))
}

/// Writes the lower triangle and the diagonal of the matrix of the ascending `variants` to `out`. The file
/// may store either triangle or both, and half of the diagonal, as PolyFun's do.
pub(super) fn read_npz_triangle(path: &Path, variants: &[usize], out: &mut [f64], job: &Job) -> Result<()> {
    let outcome = read_entries(path, variants, out, job);
    job.check()?;
    outcome.map_err(|cause| to_read_error(path, &cause))?;
    let size = variants.len();
    let is_halved = (0..size).all(|j| out[j * (size + 1)] < 0.75 || out[j * (size + 1)].is_nan());
    (0..size).filter(|_| is_halved).for_each(|j| out[j * (size + 1)] *= 2.0);
    Ok(())
}

fn read_entries(path: &Path, variants: &[usize], out: &mut [f64], job: &Job) -> io::Result<()> {
    let archive = open_archive(path)?;
    let stored_size = read_size(&archive)? as f64;
    let mut output_indices = vec![None; variants.last().map_or(0, |last| last + 1)];
    variants.iter().enumerate().for_each(|(index, &variant)| output_indices[variant] = Some(index));
    let arrays = ["row", "col", "data"].map(|name| ArrayReader::open(&archive, name));
    let mut arrays = arrays.into_iter().collect::<io::Result<Vec<_>>>()?;
    let entry_count = arrays[0].length;
    check_data(arrays.iter().all(|array| array.length == entry_count), "its arrays differ in length")?;
    out.par_chunks_mut(ENTRIES_PER_CHUNK).for_each(|values| values.fill(0.0));
    for start in (0..entry_count).step_by(ENTRIES_PER_CHUNK) {
        job.check().map_err(io::Error::other)?;
        let count = ENTRIES_PER_CHUNK.min(entry_count - start);
        let chunks =
            arrays.par_iter_mut().map(|array| array.read_values(count)).collect::<io::Result<Vec<_>>>()?;
        for ((&row, &column), &value) in chunks[0].iter().zip(&chunks[1]).zip(&chunks[2]) {
            check_data(row.min(column) >= 0.0 && row.max(column) < stored_size, "an index is out of range")?;
            let indices = [row, column].map(|index| output_indices.get(index as usize).copied().flatten());
            // A triangle may store the other's zeros explicitly.
            if let [Some(i), Some(j)] = indices
                && value != 0.0
            {
                out[i.min(j) * variants.len() + i.max(j)] = value;
            }
        }
        job.add_progress(count as f64 / entry_count as f64);
    }
    arrays.iter_mut().try_for_each(ArrayReader::check_end)
}
