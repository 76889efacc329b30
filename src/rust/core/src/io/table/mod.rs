//! Readers for delimited text files, including spreadsheet exports.

mod columns;
mod fields;
mod filter;
mod lines;
mod matrix;
mod rows;
pub mod variant_list;

pub use columns::{ColumnKind, ColumnSpec, ColumnValues, read_columns};
pub use fields::{MissingTokens, push_sanitised, split_fields};
pub use filter::{LocationFields, RowFilter};
pub use lines::read_first_lines;
pub use matrix::read_numeric_table;
pub use rows::{TableLayout, TableSource};
