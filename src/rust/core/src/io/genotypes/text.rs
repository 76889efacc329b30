//! A scan of a text file that has one site per line. Lines are read sequentially and parsed in parallel.

use super::ReadSettings;
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::memory::reserve_or_unwind;
use crate::genotype::records::{Record, RecordSet};
use crate::io::binary::decode_text;
use crate::io::compression::{open_decompressed, to_read_error};
use crate::io::variants::{Variant, parse_position};
use rayon::prelude::*;
use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const BLOCK_BYTES: usize = 1 << 18;
const MAX_LINE_BYTES: usize = 1 << 26;

#[derive(Debug)]
pub struct ScannedGenotypes {
    pub variants: Vec<Variant>,
    pub records: RecordSet,
}

/// The variants of some lines, or the description of an invalid line.
pub(super) type ParsedSite = std::result::Result<Vec<(Variant, Record)>, String>;

pub(super) struct LineReader<'a> {
    path: &'a Path,
    job: &'a Job,
    reader: Box<dyn BufRead + Send + 'a>,
    /// The number of lines read, or `None` if `reader` skips lines.
    line_count: Option<usize>,
}

/// Consecutive lines: their concatenated text, and the offset at which each ends.
#[derive(Default)]
struct LineBlock {
    text: Vec<u8>,
    line_ends: Vec<usize>,
    previous_line_count: Option<usize>,
}

fn trim_line(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

fn make_line_error(path: &Path, line_number: Option<usize>, line: &[u8], message: &str) -> Error {
    let location = line_number.map_or_else(
        || format!("The line '{}'", String::from_utf8_lossy(&line[..line.len().min(24)]).escape_debug()),
        |line_number| format!("Line {line_number}"),
    );
    Error::input(format!("{location} of '{}': {message}.", path.display()))
}

impl<'a> LineReader<'a> {
    pub fn open(path: &'a Path, job: &'a Job) -> Result<Self> {
        let reader = open_decompressed(path, job).map_err(|cause| to_read_error(path, &cause))?;
        Ok(Self { path, job, reader, line_count: Some(0) })
    }

    /// Continues with the lines of `reader`.
    pub fn replace_reader(&mut self, reader: impl BufRead + Send + 'a) {
        (self.reader, self.line_count) = (Box::new(reader), None);
    }

    /// Appends a line to `text`. Returns false at the end of the file.
    fn append_line(&mut self, text: &mut Vec<u8>) -> Result<bool> {
        self.job.check()?;
        let read = self.reader.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', text);
        let length = read.map_err(|cause| to_read_error(self.path, &cause))?;
        self.line_count = self.line_count.map(|count| count + 1);
        if length == MAX_LINE_BYTES {
            return Err(self.make_error("the line is longer than 64 MB"));
        }
        Ok(length > 0)
    }

    /// The next line that is not blank, or nothing at the end of the file.
    pub fn read_line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        while self.append_line(&mut line)? && trim_line(&line).is_empty() {
            line.clear();
        }
        Ok(trim_line(&line).to_vec())
    }

    /// An error in the line that was read last.
    pub fn make_error(&self, message: &str) -> Error {
        make_line_error(self.path, self.line_count, b"", message)
    }

    fn read_block(&mut self) -> Result<Option<LineBlock>> {
        let text = Vec::with_capacity(2 * BLOCK_BYTES);
        let mut block = LineBlock { text, line_ends: Vec::new(), previous_line_count: self.line_count };
        while block.text.len() < BLOCK_BYTES && self.append_line(&mut block.text)? {
            block.line_ends.push(block.text.len());
        }
        Ok((!block.text.is_empty()).then_some(block))
    }

    /// Parses each remaining line that is not blank.
    pub fn scan_sites(
        mut self,
        settings: &ReadSettings,
        parse_site: impl Fn(&[u8]) -> ParsedSite + Sync,
    ) -> Result<ScannedGenotypes> {
        let (path, total_bytes, has_failed) = (self.path, AtomicUsize::new(0), AtomicBool::new(false));
        let parse_block = |block: LineBlock| {
            let (mut variants, mut start) = (Vec::new(), 0);
            for (index, &end) in block.line_ends.iter().enumerate() {
                let line = trim_line(&block.text[std::mem::replace(&mut start, end)..end]);
                let line_number = block.previous_line_count.map(|count| count + index + 1);
                let site = if line.is_empty() { Ok(Vec::new()) } else { parse_site(line) };
                for variant in site.map_err(|message| make_line_error(path, line_number, line, &message))? {
                    settings.charge_record(&variant.1, &total_bytes)?;
                    variants.push(variant);
                }
            }
            Ok(variants)
        };
        // Blocks start in file order, so every block before an invalid one is parsed.
        let blocks =
            std::iter::from_fn(|| self.read_block().transpose()).take_while(|_| !has_failed.load(Relaxed));
        let parsed = blocks.enumerate().par_bridge().map(|(index, block)| {
            let parsed: Result<Vec<_>> = block.and_then(parse_block);
            has_failed.fetch_or(parsed.is_err(), Relaxed);
            (index, parsed)
        });
        let mut parsed: Vec<_> = parsed.collect();
        parsed.sort_unstable_by_key(|(index, _)| *index);
        let mut columns = (Vec::new(), Vec::new());
        for (_, block) in parsed {
            let block = block?;
            reserve_or_unwind(&mut columns.0, block.len());
            reserve_or_unwind(&mut columns.1, block.len());
            columns.extend(block);
        }
        let (variants, records) = (columns.0, settings.combine_records(columns.1)?);
        Ok(ScannedGenotypes { variants, records })
    }
}

pub(super) fn parse_site_position(field: &[u8]) -> std::result::Result<f64, String> {
    let text = decode_text(field);
    parse_position(&text).ok_or_else(|| format!("POS is '{text:.40}', not an exact integer"))
}

pub(super) fn check_field_count(
    actual: usize,
    expected: usize,
    units: [&str; 2],
) -> std::result::Result<(), String> {
    if actual == expected {
        return Ok(());
    }
    let hint = if actual < expected { "; the file may be truncated" } else { "" };
    Err(format!("{actual} {} for {expected} {}{hint}", units[0], units[1]))
}
