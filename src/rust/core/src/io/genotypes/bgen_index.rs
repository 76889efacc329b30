//! The .bgi index that bgenix writes beside a .bgen.

use super::sqlite::{Database, Row, RowVisitor, Value};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::io::binary::{decode_text, make_data_error};
use crate::io::compression::to_read_error;
use crate::io::variants::VariantFilter;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Parts of bgenix's CREATE statement, without whitespace. A table without rowids stores its key first.
const PRIMARY_KEY: &str = "PRIMARYKEY(chromosome,position,rsid,allele1,allele2,file_start_position))";
const WITHOUT_ROWID: &str = "WITHOUTROWID";

pub(super) struct BgenIndex {
    path: PathBuf,
    database: Database,
    root_page: usize,
    /// The index of `file_start_position` in a stored row.
    offset_column: usize,
}

impl BgenIndex {
    /// `None` unless the index has bgenix's schema, and records the .bgen's current length and first bytes.
    pub fn open(bgen_path: &Path) -> Option<Self> {
        let path = bgen_path.with_added_extension("bgi");
        let mut database = Database::open(&path).ok()?;
        let (mut metadata, (metadata_page, _)) = (Vec::<Row>::new(), database.find_table("Metadata").ok()?);
        database.visit_table(metadata_page, &mut metadata).ok()?;
        let [_, Value::Integer(length), _, Value::Bytes(first_bytes), ..] = &metadata.first()?[..] else {
            return None;
        };
        let (mut file, mut actual_bytes) = (File::open(bgen_path).ok()?, vec![0; first_bytes.len()]);
        file.read_exact(&mut actual_bytes).ok()?;
        let (root_page, sql) = database.find_table("Variant").ok()?;
        let sql: String = decode_text(&sql).split_whitespace().collect();
        let offset_column = if sql.ends_with(WITHOUT_ROWID) { 5 } else { 6 };
        let is_valid = file.metadata().ok()?.len() == *length
            && actual_bytes == *first_bytes
            && sql.contains(PRIMARY_KEY);
        is_valid.then_some(Self { path, database, root_page, offset_column })
    }

    /// The ascending offsets of the sites that may pass `filter`. With `is_region_query`, ids outside its
    /// regions may be omitted.
    pub fn find_offsets(
        &mut self,
        filter: &VariantFilter,
        is_region_query: bool,
        job: &Job,
    ) -> Result<Vec<usize>> {
        let mut search =
            Search { filter, is_region_query, job, offset_column: self.offset_column, offsets: Vec::new() };
        let outcome = self.database.visit_table(self.root_page, &mut search);
        job.check()?;
        outcome.map_err(|cause| to_read_error(&self.path, &cause))?;
        search.offsets.sort_unstable();
        Ok(search.offsets)
    }
}

struct Search<'a> {
    filter: &'a VariantFilter,
    is_region_query: bool,
    job: &'a Job,
    offset_column: usize,
    offsets: Vec<usize>,
}

impl RowVisitor for Search<'_> {
    fn visit_row(&mut self, row: &[Value]) -> io::Result<()> {
        self.job.check().map_err(io::Error::other)?;
        let (
            [Value::Bytes(chromosome), Value::Integer(position), Value::Bytes(rsid), ..],
            Some(&Value::Integer(offset)),
        ) = (row, row.get(self.offset_column))
        else {
            return Err(make_data_error("a row does not describe a variant"));
        };
        // A site without an rsid is known by another id, which the index lacks.
        if matches!(&rsid[..], b"" | b".")
            || self.filter.contains_site(&decode_text(chromosome), *position as f64, &decode_text(rsid))
        {
            self.offsets.push(offset as usize);
        }
        Ok(())
    }

    fn needs_range(&mut self, lower: &[Value], upper: &[Value]) -> bool {
        match (lower, upper) {
            (
                [Value::Bytes(chromosome), Value::Integer(start), ..],
                [Value::Bytes(other), Value::Integer(end), ..],
            ) if self.is_region_query && chromosome == other => {
                let intervals = self.filter.regions.get_intervals(&decode_text(chromosome)).0;
                let index = intervals.partition_point(|interval| interval.1 < *start as f64);
                intervals.get(index).is_some_and(|interval| interval.0 <= *end as f64)
            }
            _ => true,
        }
    }
}
