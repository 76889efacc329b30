//! Region queries on a bgzip file through its tabix or CSI index.

mod index;

use super::compression::{BGZIP_EOF_MARKER, open_decompressed};
use super::regions::RegionSet;
use crate::base::job::Job;
use index::{Chunk, query_index};
use noodles_bgzf::{self as bgzf, VirtualPosition};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// A genome's index has a few megabytes. This bounds the memory that a corrupt one can take.
const MAX_INDEX_BYTES: u64 = 1 << 28;

/// The lines of a file that its index assigns to some regions.
///
/// It yields whole lines, each once and in file order, without the header. They include every line in the
/// regions and some outside them, so the caller filters by position.
pub struct IndexedLines {
    reader: bgzf::io::Reader<BufReader<File>>,
    chunks: std::vec::IntoIter<Chunk>,
    chunk_end: VirtualPosition,
    /// The zero-based indices of the chromosome and position fields on which the index was built.
    pub indexed_fields: (usize, usize),
    /// The chromosomes of the whole file, as it spells them.
    pub chromosomes: Vec<String>,
}

impl IndexedLines {
    /// Queries `path`.csi or `path`.tbi. Returns `None` unless one of them is a valid index of the file's
    /// current contents; the caller then scans the file.
    pub fn open(path: &Path, regions: &RegionSet) -> Option<Self> {
        ["csi", "tbi"]
            .iter()
            .find_map(|extension| Self::query(path, &path.with_added_extension(extension), regions))
    }

    fn query(path: &Path, index_path: &Path, regions: &RegionSet) -> Option<Self> {
        let mut bytes = Vec::new();
        open_decompressed(index_path, &Job::default())
            .ok()?
            .take(MAX_INDEX_BYTES)
            .read_to_end(&mut bytes)
            .ok()?;
        let query = query_index(&bytes, regions)?;
        let file = File::open(path).ok()?;
        let file_length = file.metadata().ok()?.len();
        let mut reader = bgzf::io::Reader::new(BufReader::new(file));
        is_end_of_data(&mut reader, query.indexed_end.into(), file_length).then(|| Self {
            reader,
            chunks: query.chunks.into_iter(),
            chunk_end: VirtualPosition::MIN,
            indexed_fields: query.indexed_fields,
            chromosomes: query.chromosomes,
        })
    }
}

/// True if the file's data ends at `position`. This detects an index of other contents, as modification
/// times cannot: copying changes them.
fn is_end_of_data(
    reader: &mut bgzf::io::Reader<BufReader<File>>,
    position: VirtualPosition,
    length: u64,
) -> bool {
    match position.into() {
        (block_offset, 0) => [block_offset, block_offset + BGZIP_EOF_MARKER.len() as u64].contains(&length),
        _ => reader.seek(position).is_ok() && reader.fill_buf().is_ok_and(<[u8]>::is_empty),
    }
}

impl BufRead for IndexedLines {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.reader.virtual_position() >= self.chunk_end || self.reader.fill_buf()?.is_empty() {
            let Some(chunk) = self.chunks.next() else { return Ok(&[]) };
            self.reader.seek(chunk.start.into())?;
            self.chunk_end = chunk.end.into();
        }
        let (position, end) = (self.reader.virtual_position(), self.chunk_end);
        let buffer = self.reader.fill_buf()?;
        let length = if position.compressed() < end.compressed() {
            buffer.len()
        } else {
            usize::from(end.uncompressed().saturating_sub(position.uncompressed())).min(buffer.len())
        };
        Ok(&buffer[..length])
    }

    fn consume(&mut self, byte_count: usize) {
        self.reader.consume(byte_count);
    }
}

impl Read for IndexedLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.fill_buf()?.read(buffer)?;
        self.consume(byte_count);
        Ok(byte_count)
    }
}
