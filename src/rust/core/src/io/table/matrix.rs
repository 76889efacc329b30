//! Reads a numeric table, in which each row may start with a name.

use super::fields::push_sanitised;
use super::rows::TableSource;
use crate::base::error::Result;
use crate::base::job::Job;
use rayon::prelude::*;
use std::collections::BTreeSet;

const TILE_WIDTH: usize = 16;

#[derive(Debug, Default)]
struct NumericChunk {
    numbers: Vec<f64>,
    first_fields: Vec<String>,
    non_numeric_columns: BTreeSet<usize>,
}

/// Every field as a number, with NaN for missing and non-numeric fields.
#[derive(Debug)]
pub struct NumericTable(Vec<NumericChunk>);

impl NumericTable {
    /// Each row's first field.
    pub fn get_first_fields(&self) -> Vec<&str> {
        self.0.iter().flat_map(|chunk| &chunk.first_fields).map(String::as_str).collect()
    }

    /// The indices of the columns with a field that is neither numeric nor missing.
    pub fn get_non_numeric_columns(&self) -> BTreeSet<usize> {
        self.0.iter().flat_map(|chunk| &chunk.non_numeric_columns).copied().collect()
    }

    pub fn iter_row_major(&self) -> impl Iterator<Item = f64> {
        self.0.iter().flat_map(|chunk| chunk.numbers.iter().copied())
    }

    /// Copies the last `out.len() / row_count` of the table's `width` columns to `out`, column-major.
    pub fn copy_columns(&self, width: usize, out: &mut [f64], job: &Job) -> Result<()> {
        let rows: Vec<&[f64]> = self.0.iter().flat_map(|chunk| chunk.numbers.chunks(width)).collect();
        let row_count = rows.len().max(1);
        let first = width - out.len() / row_count;
        out.par_chunks_mut(row_count * TILE_WIDTH).enumerate().try_for_each(|(tile_index, out)| {
            let column_count = out.len() / row_count;
            for (i, row) in rows.iter().enumerate() {
                for (j, &number) in row[first + tile_index * TILE_WIDTH..][..column_count].iter().enumerate()
                {
                    out[j * row_count + i] = number;
                }
            }
            job.check()
        })
    }
}

/// Reads every field of `source`. If its layout has no field count, a non-numeric field is an error.
pub fn read_numeric_table(source: &TableSource, job: &Job) -> Result<NumericTable> {
    let layout = &source.layout;
    let push_row = |chunk: &mut NumericChunk, row: &[&str]| {
        let mut first = String::new();
        push_sanitised(&mut first, row.first().unwrap_or(&""));
        chunk.first_fields.push(first);
        chunk.numbers.reserve(row.len());
        for (column, field) in row.iter().enumerate() {
            let number = layout.missing.parse_number(field);
            if number.is_none() {
                if layout.field_count.is_none() {
                    return Some(format!(
                        "must hold only numbers, but has \"{:.40}\".",
                        field.escape_debug().to_string()
                    ));
                }
                chunk.non_numeric_columns.insert(column);
            }
            chunk.numbers.push(number.unwrap_or(f64::NAN));
        }
        None
    };
    source.parse_chunks(NumericChunk::default, push_row, job).map(NumericTable)
}
