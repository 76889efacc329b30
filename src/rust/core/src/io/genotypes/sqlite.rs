//! Read-only traversal of the b-trees of an SQLite database (sqlite.org/fileformat2.html).
//!
//! It serves .bgi files only. SQLite's own source would add over 2 MB to the package.

use crate::io::binary::{ReadFields, check_data, make_data_error, take_bytes};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

const FILE_HEADER_BYTES: usize = 100;
/// SQLite's own limit.
const MAX_TREE_DEPTH: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Integer(u64),
    /// Text or a blob.
    Bytes(Vec<u8>),
    Other,
}

pub(super) type Row = Vec<Value>;

pub(super) trait RowVisitor {
    fn visit_row(&mut self, row: &[Value]) -> io::Result<()>;

    /// False to skip the rows that a table without rowids sorts between `lower` and `upper`.
    fn needs_range(&mut self, _lower: &[Value], _upper: &[Value]) -> bool {
        true
    }
}

impl RowVisitor for Vec<Row> {
    fn visit_row(&mut self, row: &[Value]) -> io::Result<()> {
        self.push(row.to_vec());
        Ok(())
    }
}

pub(super) struct Database {
    file: File,
    page_bytes: usize,
    usable_bytes: usize,
    page_count: usize,
    /// The pages that the current traversal may still read. A valid one reads each at most once.
    remaining_page_count: usize,
}

fn read_big_endian(bytes: &mut &[u8], width: usize) -> io::Result<usize> {
    Ok(take_bytes(bytes, width)?.iter().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn read_varint(bytes: &mut &[u8]) -> io::Result<usize> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = bytes.read_uint(1)?;
        value = value << 7 | byte & 0x7f;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Ok(value << 8 | bytes.read_uint(1)?)
}

fn decode_row(payload: &[u8]) -> io::Result<Row> {
    let mut values = payload;
    let mut types = take_bytes(&mut values, read_varint(&mut { payload })?)?;
    read_varint(&mut types)?;
    let mut row = Vec::new();
    while !types.is_empty() {
        row.push(match read_varint(&mut types)? {
            code @ 1..=6 => {
                Value::Integer(read_big_endian(&mut values, [1, 2, 3, 4, 6, 8][code - 1])? as u64)
            }
            7 => take_bytes(&mut values, 8).map(|_| Value::Other)?,
            code @ (8 | 9) => Value::Integer(code as u64 - 8),
            code @ 12.. => Value::Bytes(take_bytes(&mut values, (code - 12) / 2)?.to_vec()),
            _ => Value::Other,
        });
    }
    Ok(row)
}

impl Database {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let header = file.read_bytes(FILE_HEADER_BYTES)?;
        let page_bytes = usize::from(header[16]) << 8 | usize::from(header[17]) << 16;
        let is_valid =
            header.starts_with(b"SQLite format 3\0") && page_bytes >= 512 && page_bytes.is_power_of_two();
        check_data(is_valid, "it is not an SQLite database")?;
        let page_count = file.metadata()?.len() as usize / page_bytes;
        check_data(page_count >= read_big_endian(&mut &header[28..], 4)?, "it lacks some pages")?;
        let usable_bytes = page_bytes - usize::from(header[20]);
        Ok(Self { file, page_bytes, usable_bytes, page_count, remaining_page_count: 0 })
    }

    /// The root page of the table `name`, and its CREATE statement.
    pub fn find_table(&mut self, name: &str) -> io::Result<(usize, Vec<u8>)> {
        let mut schema = Vec::new();
        self.visit_table(1, &mut schema)?;
        let table = schema.iter().find_map(|row: &Row| match &row[..] {
            [_, Value::Bytes(table), _, Value::Integer(root), Value::Bytes(sql)]
                if table == name.as_bytes() =>
            {
                Some((*root as usize, sql.clone()))
            }
            _ => None,
        });
        table.ok_or_else(|| make_data_error(format!("it has no table {name}")))
    }

    pub fn visit_table(&mut self, root_page: usize, visitor: &mut impl RowVisitor) -> io::Result<()> {
        self.remaining_page_count = self.page_count;
        self.visit_page(root_page, [None, None], 0, visitor)
    }

    fn read_page(&mut self, page_number: usize) -> io::Result<Vec<u8>> {
        let is_valid = (1..=self.page_count).contains(&page_number) && self.remaining_page_count > 0;
        check_data(is_valid, "a page number is invalid")?;
        self.remaining_page_count -= 1;
        self.file.seek(SeekFrom::Start(((page_number - 1) * self.page_bytes) as u64))?;
        self.file.read_bytes(self.usable_bytes)
    }

    /// Visits the subtree whose rows lie between `bounds`.
    fn visit_page(
        &mut self,
        page_number: usize,
        bounds: [Option<&[Value]>; 2],
        depth: usize,
        visitor: &mut impl RowVisitor,
    ) -> io::Result<()> {
        if let [Some(lower), Some(upper)] = bounds
            && !visitor.needs_range(lower, upper)
        {
            return Ok(());
        }
        let page = self.read_page(page_number)?;
        let mut header = &page[if page_number == 1 { FILE_HEADER_BYTES } else { 0 }..];
        let fields = take_bytes(&mut header, 8)?;
        check_data(
            matches!(fields[0], 2 | 5 | 10 | 13) && depth < MAX_TREE_DEPTH,
            "a page is not part of a table",
        )?;
        let (is_interior, has_rowids) = (fields[0] & 8 == 0, fields[0] & 1 == 1);
        let last_child = if is_interior { Some(read_big_endian(&mut header, 4)?) } else { None };
        let mut previous_row: Option<Row> = None;
        for _ in 0..read_big_endian(&mut &fields[3..], 2)? {
            let mut cell = page.get(read_big_endian(&mut header, 2)?..).unwrap_or_default();
            let child = if is_interior { Some(read_big_endian(&mut cell, 4)?) } else { None };
            let row = if is_interior && has_rowids { None } else { Some(self.read_row(cell, has_rowids)?) };
            if let Some(child) = child {
                self.visit_page(
                    child,
                    [previous_row.as_deref().or(bounds[0]), row.as_deref()],
                    depth + 1,
                    visitor,
                )?;
            }
            row.as_deref().map(|row| visitor.visit_row(row)).transpose()?;
            previous_row = row;
        }
        let Some(child) = last_child else { return Ok(()) };
        self.visit_page(child, [previous_row.as_deref().or(bounds[0]), bounds[1]], depth + 1, visitor)
    }

    /// Reads the row of `cell`, and of its overflow pages.
    fn read_row(&mut self, mut cell: &[u8], has_rowid: bool) -> io::Result<Row> {
        let (length, usable) = (read_varint(&mut cell)?, self.usable_bytes);
        if has_rowid {
            read_varint(&mut cell)?;
        }
        let max_local = if has_rowid { usable - 35 } else { (usable - 12) * 64 / 255 - 23 };
        if length <= max_local {
            return decode_row(take_bytes(&mut cell, length)?);
        }
        let min_local = (usable - 12) * 32 / 255 - 23;
        let local = min_local + (length - min_local) % (usable - 4);
        let mut payload = take_bytes(&mut cell, if local <= max_local { local } else { min_local })?.to_vec();
        let mut next_page = read_big_endian(&mut cell, 4)?;
        while payload.len() < length {
            let mut page = &self.read_page(next_page)?[..];
            next_page = read_big_endian(&mut page, 4)?;
            payload.extend(page);
        }
        decode_row(&payload[..length])
    }
}
