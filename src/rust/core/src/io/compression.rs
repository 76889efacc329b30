//! Files that may be compressed with gzip, bgzip, zstd, bzip2 or xz.

use crate::base::error::Error;
use crate::base::job::Job;
use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

const BUFFER_BYTES: usize = 1 << 18;
/// Limits the dictionary that a header can request. `xz -9` needs 65 MB.
const MAX_XZ_KILOBYTES: u32 = 1 << 19;
/// The empty block that ends a bgzip file (SAM specification, section 4.1.2).
pub(super) const BGZIP_EOF_MARKER: &[u8; 28] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// Reports the fraction of `file` that has been read as the progress of `job`.
struct ProgressReader<'a> {
    file: File,
    length: u64,
    job: &'a Job,
}

impl Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.job.add_progress(count as f64 / self.length.max(1) as f64);
        Ok(count)
    }
}

/// Decodes concatenated zstd frames and verifies their checksums. ruzstd's own reader does neither.
struct MultiZstdDecoder<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Read for MultiZstdDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let to_io_error = |cause| io::Error::new(io::ErrorKind::InvalidData, cause);
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let strategy = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.source, strategy).map_err(to_io_error)?;
                continue;
            }
            let stored_checksum = self.frame.get_checksum_from_data();
            if stored_checksum.is_some() && stored_checksum != self.frame.get_calculated_checksum() {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a zstd checksum does not match"));
            }
            if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match self.frame.reset(&mut self.source) {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    let length = u64::from(length);
                    if io::copy(&mut self.source.by_ref().take(length), &mut io::sink())? < length {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
                result => result.map_err(to_io_error)?,
            }
        }
        self.frame.read(buffer)
    }
}

/// Opens a file as a reader of its uncompressed bytes. The compression is detected from the magic number.
pub fn open_decompressed<'a>(path: &Path, job: &'a Job) -> io::Result<Box<dyn BufRead + Send + 'a>> {
    let mut file = File::open(path)?;
    let mut header = Vec::new();
    Read::by_ref(&mut file).take(16).read_to_end(&mut header)?;
    // A bgzip file truncated at a block boundary is still valid gzip, so check its end-of-file marker.
    if header.get(10..16) == Some(&BGZIP_EOF_MARKER[10..16]) {
        let mut end = [0; BGZIP_EOF_MARKER.len()];
        file.seek(SeekFrom::End(-(end.len() as i64)))?;
        file.read_exact(&mut end)?;
        if &end != BGZIP_EOF_MARKER {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the bgzip end-of-file marker is missing",
            ));
        }
    }
    file.rewind()?;
    let length = file.metadata()?.len();
    let bytes = BufReader::with_capacity(BUFFER_BYTES, ProgressReader { file, length, job });
    let decoder: Box<dyn Read + Send> = match header[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
        // A frame, or a skippable frame, with which pzstd starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(MultiZstdDecoder { source: bytes, frame: FrameDecoder::new() })
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(MultiBzDecoder::new(bytes)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(XzReader::new_mem_limit(bytes, true, MAX_XZ_KILOBYTES))
        }
        _ => return Ok(Box::new(bytes)),
    };
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, decoder)))
}

pub fn to_read_error(path: &Path, cause: &io::Error) -> Error {
    let description = match cause.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            " is truncated or corrupt"
        }
        _ => " cannot be read",
    };
    Error::input(format!("'{}'{description}: {cause}.", path.display()))
}
