//! Reads a file in blocks of complete lines.

use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::io::compression::{open_decompressed, to_read_error};
use std::io::{BufRead, Read};
use std::path::Path;

const BLOCK_BYTES: u64 = 1 << 17;
const MAX_LINE_BYTES: u64 = 1 << 26;

pub(super) struct BlockReader<'a> {
    path: &'a Path,
    reader: Box<dyn BufRead + Send + 'a>,
    job: &'a Job,
}

impl<'a> BlockReader<'a> {
    pub fn open(path: &'a Path, job: &'a Job) -> Result<Self> {
        Ok(Self {
            path,
            reader: open_decompressed(path, job).map_err(|cause| to_read_error(path, &cause))?,
            job,
        })
    }

    /// Continues with the lines of `reader`.
    pub fn with_reader(self, reader: impl BufRead + Send + 'a) -> Self {
        Self { reader: Box::new(reader), ..self }
    }

    /// Reads little more than a header needs.
    pub fn read_small_block(&mut self) -> Result<Option<Vec<u8>>> {
        self.read_block(1 << 13)
    }

    /// Reads `bytes` bytes and the remainder of the last line. Returns `None` at the end of the file.
    fn read_block(&mut self, bytes: u64) -> Result<Option<Vec<u8>>> {
        self.job.check()?;
        let mut block = Vec::with_capacity(2 * bytes as usize);
        let remainder = (self.reader.by_ref().take(bytes).read_to_end(&mut block))
            .and_then(|_| self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut block));
        if remainder.map_err(|cause| to_read_error(self.path, &cause))? as u64 == MAX_LINE_BYTES {
            return Err(Error::TooLarge(format!("'{}' has a line longer than 64 MB.", self.path.display())));
        }
        Ok((!block.is_empty()).then_some(block))
    }
}

impl Iterator for BlockReader<'_> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_block(BLOCK_BYTES).transpose()
    }
}

/// Decodes `block` as UTF-8, replacing invalid sequences. A valid block is not copied.
pub(super) fn decode_block(block: Vec<u8>) -> String {
    String::from_utf8_lossy_owned(block)
}

/// The lines of `block`, terminated by LF, CR or CRLF.
pub(super) fn iter_lines(block: &str) -> impl Iterator<Item = &str> {
    let mut remainder = block;
    std::iter::from_fn(move || {
        if remainder.is_empty() {
            return None;
        }
        let (line, tail) = remainder
            .split_at(memchr::memchr2(b'\n', b'\r', remainder.as_bytes()).unwrap_or(remainder.len()));
        let after_returns = tail.trim_start_matches('\r');
        remainder = after_returns.strip_prefix('\n').unwrap_or(after_returns);
        Some(line.trim_start_matches('\u{feff}'))
    })
}

pub(super) fn has_content(line: &str) -> bool {
    line.bytes().any(|byte| !b" \t,;\"|".contains(&byte))
}

/// The non-blank lines that start in approximately the first `bytes` bytes, up to `max_lines` lines excluding
/// those that start with `#`.
pub fn read_first_lines(path: &Path, bytes: usize, max_lines: usize) -> Result<Vec<String>> {
    let job = Job::default();
    let mut blocks = BlockReader::open(path, &job)?;
    let (mut result, mut bytes_read, mut line_count) = (Vec::new(), 0, 0);
    while bytes_read < bytes && line_count < max_lines {
        let Some(block) = blocks.read_small_block()? else { break };
        if block.contains(&0) {
            return Err(Error::input(format!(
                "'{}' is not plain text. Save it as UTF-8, plain or compressed: not UTF-16, Excel or zip.",
                path.display()
            )));
        }
        bytes_read += block.len();
        for line in iter_lines(&decode_block(block)).filter(|line| has_content(line)) {
            if line_count < max_lines {
                line_count += usize::from(!line.starts_with('#'));
                result.push(line.to_owned());
            }
        }
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_terminator_ends_one_line() {
        let result: Vec<&str> = iter_lines("\u{feff}a\nb\r\n\nc\r\r\nd\re").collect();
        assert_eq!(result, ["a", "b", "", "c", "d", "e"]);
    }
}
