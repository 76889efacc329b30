//! A single pass over a table's rows. Blocks are read sequentially and parsed in parallel.

use super::fields::{MissingTokens, split_fields};
use super::filter::{LocationFields, RowFilter, RowMatcher};
use super::lines::{BlockReader, decode_block, has_content, iter_lines};
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::io::tabix::IndexedLines;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// The labels of the rows that people add below a table in a spreadsheet.
const SUMMARY_LABELS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "mean", "average"];

/// The format of a table.
#[derive(Debug, Clone)]
pub struct TableLayout {
    /// A space matches any run of spaces and tabs.
    pub separator: u8,
    /// The number of non-blank lines before the first row. The last is the header, whose repeats are skipped.
    pub skip_count: usize,
    /// The number of fields per row, ignoring trailing empty fields. `None` allows any number.
    pub field_count: Option<usize>,
    /// True if no row starts with a free-form name, so that `#` always starts a comment and a label such as
    /// "Total" is an error.
    pub has_variant_rows: bool,
    pub missing: MissingTokens,
}

/// A table in a file, which may be compressed.
#[derive(Debug, Clone)]
pub struct TableSource<'a> {
    pub path: &'a Path,
    pub layout: TableLayout,
    pub filter: RowFilter,
    /// Reading stops at the end of the block that reaches this number of lines.
    pub max_lines: Option<usize>,
    /// The limit on the uncompressed text or, with a filter, on the text of the rows that pass.
    pub max_bytes: usize,
    pub too_large_message: String,
}

/// The description of an invalid line, completing the sentence "Line N of 'path' ...".
pub(super) type RowError = String;

/// What parsing one block found besides its rows.
#[derive(Default)]
struct BlockSummary {
    /// The number of lines up to and including the first invalid one.
    line_count: usize,
    error: Option<RowError>,
    selected_bytes: usize,
    chromosomes: Vec<String>,
}

impl TableLayout {
    fn is_comment(&self, fields: &[&str]) -> bool {
        fields.first().is_some_and(|first| first.starts_with('#') && !self.missing.contains(first))
    }

    fn check_row(&self, fields: &[&str], actual_count: usize) -> Option<RowError> {
        let label = fields.iter().find(|field| !field.is_empty()).filter(|_| self.has_variant_rows);
        if let Some(label) = label.map(|label| label.trim_end_matches(':'))
            && label.len() > 2
            && SUMMARY_LABELS.iter().any(|summary| summary.eq_ignore_ascii_case(label))
        {
            return Some(format!("is a \"{label}\" row, not a variant. Remove it."));
        }
        let expected_count = self.field_count?;
        (fields.len() < expected_count || actual_count > expected_count).then(|| {
            let hint = if actual_count < expected_count { " The file may be truncated." } else { "" };
            format!("has {actual_count} fields, not {expected_count}.{hint}")
        })
    }
}

impl TableSource<'_> {
    /// Calls `push_row` on each row of `block` that passes the filter, and stops at the first error.
    fn parse_rows(
        &self,
        block: &str,
        header: &str,
        mut push_row: impl FnMut(&[&str]) -> Option<RowError>,
    ) -> BlockSummary {
        let (layout, mut matcher) = (&self.layout, RowMatcher::new(&self.filter));
        let (mut fields, mut summary) = (Vec::new(), BlockSummary::default());
        for line in iter_lines(block) {
            summary.line_count += 1;
            if !has_content(line) || line == header {
                continue;
            }
            let actual_count = split_fields(line, layout.separator, &mut fields);
            let error = layout.check_row(&fields, actual_count);
            if (error.is_some() || layout.has_variant_rows) && layout.is_comment(&fields) {
                continue;
            }
            summary.error = error;
            if summary.error.is_none() && matcher.accepts_row(&fields) {
                summary.selected_bytes += line.len();
                summary.error = push_row(&fields[..layout.field_count.unwrap_or(actual_count)]);
            }
            if summary.error.is_some() {
                break;
            }
        }
        BlockSummary { chromosomes: matcher.into_chromosomes(), ..summary }
    }

    /// Consumes the lines before the first row. Returns their count, the header, and the rest of its block.
    fn read_header(&self, blocks: &mut BlockReader) -> Result<(usize, String, Vec<u8>)> {
        let (mut line_count, mut header, mut remainder, mut skipped_count) =
            (0, String::new(), Vec::new(), 0);
        while skipped_count < self.layout.skip_count {
            let Some(block) = blocks.read_small_block()? else { break };
            for line in iter_lines(&decode_block(block)) {
                if skipped_count == self.layout.skip_count {
                    remainder.extend([line.as_bytes(), b"\n"].into_iter().flatten());
                    continue;
                }
                line_count += 1;
                skipped_count += usize::from(has_content(line));
                line.clone_into(&mut header);
            }
        }
        Ok((line_count, header, remainder))
    }

    /// Opens the file's index, if it has one on the fields that the filter tests.
    fn open_index(&self) -> Option<IndexedLines> {
        let (fields, regions) = self.filter.regions.as_ref()?;
        IndexedLines::open(self.path, regions).filter(|lines| {
            let (chromosome, position) = lines.indexed_fields;
            *fields == LocationFields::Coordinates { chromosome, position }
        })
    }

    /// Parses each block into a `new_chunk()` with `push_row`, and returns the chunks in file order.
    pub(super) fn parse_chunks<Chunk: Send>(
        &self,
        new_chunk: impl Fn() -> Chunk + Sync,
        push_row: impl Fn(&mut Chunk, &[&str]) -> Option<RowError> + Sync,
        job: &Job,
    ) -> Result<Vec<Chunk>> {
        Ok(self.parse_chunks_and_chromosomes(new_chunk, push_row, job)?.0)
    }

    /// As [`TableSource::parse_chunks`]. With regions, it also returns the chromosomes of the whole file.
    pub(super) fn parse_chunks_and_chromosomes<Chunk: Send>(
        &self,
        new_chunk: impl Fn() -> Chunk + Sync,
        push_row: impl Fn(&mut Chunk, &[&str]) -> Option<RowError> + Sync,
        job: &Job,
    ) -> Result<(Vec<Chunk>, BTreeSet<String>)> {
        let mut blocks = BlockReader::open(self.path, job)?;
        let (header_line_count, header, mut first_block) = self.read_header(&mut blocks)?;
        let (mut line_number, mut chromosomes) = (Some(header_line_count), BTreeSet::new());
        if let Some(lines) = self.open_index() {
            chromosomes.extend(lines.chromosomes.iter().cloned());
            (blocks, first_block, line_number) = (blocks.with_reader(lines), Vec::new(), None);
        }
        // Blocks start in file order, so all blocks before an invalid one are parsed and the first error is
        // reported.
        let (has_failed, counted_bytes) = (AtomicBool::new(false), AtomicUsize::new(0));
        let mut remaining_lines = self.max_lines;
        let mut blocks = std::iter::once(Ok(first_block)).chain(blocks);
        let blocks = std::iter::from_fn(|| {
            let block =
                (remaining_lines != Some(0) && !has_failed.load(Relaxed)).then(|| blocks.next())??;
            if let (Some(count), Ok(block)) = (&mut remaining_lines, &block) {
                *count = count.saturating_sub(memchr::memchr_iter(b'\n', block).count());
            }
            Some(block)
        });
        let parse_block = |block: Vec<u8>| {
            let (mut chunk, block) = (new_chunk(), decode_block(block));
            let summary = self.parse_rows(&block, &header, |row| push_row(&mut chunk, row));
            let bytes = if self.filter.is_active() { summary.selected_bytes } else { block.len() };
            if self.max_lines.is_none() && counted_bytes.fetch_add(bytes, Relaxed) + bytes > self.max_bytes {
                return Err(Error::TooLarge(self.too_large_message.clone()));
            }
            Ok(((summary.selected_bytes > 0).then_some(chunk), summary))
        };
        let parsed = blocks.enumerate().par_bridge().map(|(index, block)| {
            let parsed = block.and_then(parse_block);
            has_failed.fetch_or(!matches!(parsed, Ok((_, BlockSummary { error: None, .. }))), Relaxed);
            (index, parsed)
        });
        let mut parsed: Vec<_> = parsed.collect();
        parsed.sort_unstable_by_key(|(index, _)| *index);
        let mut chunks = Vec::new();
        for (_, parsed) in parsed {
            let (chunk, summary) = parsed?;
            line_number = line_number.map(|number| number + summary.line_count);
            if let Some(message) = summary.error {
                let line = line_number.map_or("A line".to_owned(), |number| format!("Line {number}"));
                return Err(Error::input(format!("{line} of '{}' {message}", self.path.display())));
            }
            chunks.extend(chunk);
            chromosomes.extend(summary.chromosomes);
        }
        Ok((chunks, chromosomes))
    }
}
