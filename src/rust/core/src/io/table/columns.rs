//! Reads selected columns of a table as text or numbers.

use super::fields::{MissingTokens, has_lost_digits, push_sanitised};
use super::rows::{RowError, TableSource};
use crate::base::error::Result;
use crate::base::job::Job;
use std::collections::{BTreeSet, HashMap};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ColumnKind {
    Text,
    /// Text with mostly distinct values, such as ids, which the host converts only on access.
    LazyText,
    /// Text with few distinct values, such as alleles.
    Category,
    Number,
    /// Base-pair positions. Scientific notation that has lost digits is an error.
    Position,
    /// Numbers. Values below 1e-300, which may underflow, also keep their text.
    Probability,
}

#[derive(Debug, Clone)]
pub struct ColumnSpec {
    pub field: usize,
    pub kind: ColumnKind,
    /// For VCF sample values such as 0.03:0.01: the index of the FORMAT field (such as ES:SE) and the key to
    /// extract.
    pub tag: Option<(usize, String)>,
    /// The index of a preferred field. This column is read only in rows where that field is missing.
    pub fallback_for: Option<usize>,
}

/// A column's values in one block of rows.
#[derive(Debug, Default)]
struct ColumnChunk {
    numbers: Vec<f64>,
    text: String,
    text_ends: Vec<u32>,
    has_non_numeric: bool,
    underflows: Vec<(usize, String)>,
}

impl ColumnSpec {
    fn extract_field<'a>(&self, row: &[&'a str], missing: &MissingTokens) -> &'a str {
        if self.fallback_for.is_some_and(|other| !missing.contains(row[other])) {
            return "";
        }
        let Some((names, tag)) = &self.tag else { return row[self.field] };
        let items = |field: usize| row[field].split([':']);
        items(*names)
            .position(|name| name == tag)
            .and_then(|index| items(self.field).nth(index))
            .unwrap_or("")
    }

    fn push_value(&self, chunk: &mut ColumnChunk, row: &[&str], missing: &MissingTokens) -> Option<RowError> {
        let field = self.extract_field(row, missing);
        if matches!(self.kind, ColumnKind::Text | ColumnKind::LazyText | ColumnKind::Category) {
            if !missing.contains(field) {
                push_sanitised(&mut chunk.text, field);
            }
            chunk.text_ends.push(chunk.text.len() as u32);
            return None;
        }
        let number = missing.parse_number(field);
        if self.kind == ColumnKind::Probability && number.is_some_and(|p| p < 1e-300) {
            chunk.underflows.push((chunk.numbers.len(), field.to_owned()));
        }
        if self.kind == ColumnKind::Position && field.contains('+') {
            let value = number.or_else(|| field.replacen(',', ".", 1).parse().ok());
            if value.is_some_and(|value| has_lost_digits(field, value)) {
                return Some(format!(
                    "has the position {field:.40}, which was rounded. Save the positions as integers."
                ));
            }
        }
        chunk.has_non_numeric |= number.is_none();
        chunk.numbers.push(number.unwrap_or(f64::NAN));
        None
    }
}

/// A column's values. A numeric column with any non-numeric field is read as `Text`.
#[derive(Debug)]
pub struct ColumnValues {
    pub kind: ColumnKind,
    chunks: Vec<ColumnChunk>,
}

impl ColumnValues {
    pub fn get_row_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.numbers.len() + chunk.text_ends.len()).sum()
    }

    /// The numeric values, with NaN for missing.
    pub fn iter_numbers(&self) -> impl Iterator<Item = f64> {
        self.chunks.iter().flat_map(|chunk| chunk.numbers.iter().copied())
    }

    pub fn iter_text(&self) -> impl Iterator<Item = Option<&str>> {
        self.chunks.iter().flat_map(|chunk| {
            chunk.text_ends.iter().scan(0, |start, &end| {
                let text = &chunk.text[std::mem::replace(start, end as usize)..end as usize];
                Some((!text.is_empty()).then_some(text))
            })
        })
    }

    /// The text of all rows, concatenated in blocks.
    pub fn iter_text_blocks(&self) -> impl Iterator<Item = &str> {
        self.chunks.iter().map(|chunk| chunk.text.as_str())
    }

    /// The index of each row's text in `levels`, to which new values are appended.
    pub fn iter_level_indices<'a>(
        &'a self,
        levels: &mut Vec<&'a str>,
    ) -> impl Iterator<Item = Option<usize>> {
        // Caching the last value for each initial byte avoids most hash lookups.
        let (mut level_indices, mut last_by_initial) = (HashMap::new(), [("", 0); 256]);
        self.iter_text().map(move |text| {
            let text = text?;
            let last = &mut last_by_initial[usize::from(text.as_bytes()[0])];
            if !last.0.bytes().eq(text.bytes()) {
                let index = level_indices.entry(text).or_insert_with(|| {
                    levels.push(text);
                    levels.len() - 1
                });
                *last = (text, *index);
            }
            Some(last.1)
        })
    }

    /// The row indices and text of the probabilities below 1e-300.
    pub fn get_underflows(&self) -> (Vec<usize>, Vec<&str>) {
        let (mut rows, mut text, mut row_offset) = (Vec::new(), Vec::new(), 0);
        for chunk in &self.chunks {
            rows.extend(chunk.underflows.iter().map(|(row, _)| row_offset + row));
            text.extend(chunk.underflows.iter().map(|(_, text)| text.as_str()));
            row_offset += chunk.numbers.len();
        }
        (rows, text)
    }
}

/// Reads `columns` from `source`, whose layout must specify a field count. If its filter has regions, this
/// also returns the chromosomes of the whole file.
pub fn read_columns(
    source: &TableSource,
    mut columns: Vec<ColumnSpec>,
    job: &Job,
) -> Result<(Vec<ColumnValues>, BTreeSet<String>)> {
    let new_chunks = || columns.iter().map(|_| ColumnChunk::default()).collect::<Vec<_>>();
    let push_value = |chunks: &mut Vec<ColumnChunk>, row: &[&str]| {
        columns
            .iter()
            .zip(chunks)
            .find_map(|(column, chunk)| column.push_value(chunk, row, &source.layout.missing))
    };
    let mut values: Vec<_> =
        columns.iter().map(|column| ColumnValues { kind: column.kind, chunks: Vec::new() }).collect();
    let (blocks, chromosomes) = source.parse_chunks_and_chromosomes(new_chunks, push_value, job)?;
    for chunks in blocks {
        values.iter_mut().zip(chunks).for_each(|(values, chunk)| values.chunks.push(chunk));
    }
    let has_non_numeric = |values: &ColumnValues| values.chunks.iter().any(|chunk| chunk.has_non_numeric);
    if !values.iter().any(has_non_numeric) {
        return Ok((values, chromosomes));
    }
    for (column, values) in columns.iter_mut().zip(values) {
        if has_non_numeric(&values) {
            column.kind = ColumnKind::Text;
        }
    }
    read_columns(source, columns, job)
}
