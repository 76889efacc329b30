//! Entry points for delimited text files.

use crate::r::{Call, FromR, IntoR, List, Object, to_one_based};
use crate::runtime::Runtime;
use lapmap_core::{
    ColumnKind, ColumnSpec, ColumnValues, GenomicRegion, LocationFields, MissingTokens, RegionSet, Result,
    RowFilter, TableLayout, TableSource,
};
use std::path::Path;

/// An estimate of the memory that R needs for a distinct string.
const BYTES_PER_STRING: usize = 110;
/// Rust's copy of a longer column is returned to the system before R allocates the next column.
const MIN_TRIMMED_ROW_COUNT: usize = 1_000_000;

/// Decodes the value of `new_row_filter()`, whose field indices are one-based.
fn read_row_filter(filter: List) -> RowFilter {
    let get_field = |name| filter.get::<Option<usize>>(name).map(|field| field - 1);
    let regions = filter.get::<Option<List>>("regions").map(|regions| {
        let (starts, ends): (&[f64], &[f64]) = (regions.get("start"), regions.get("end"));
        let regions = (regions.get::<Vec<String>>("chromosome").into_iter().zip(starts.iter().zip(ends)))
            .map(|(chromosome, (&start, &end))| GenomicRegion { chromosome, start, end });
        let fields = match get_field("chromosome_field").zip(get_field("position_field")) {
            Some((chromosome, position)) => LocationFields::Coordinates { chromosome, position },
            None => LocationFields::Id(get_field("id_field").expect("an id field")),
        };
        (fields, RegionSet::new(regions.collect()))
    });
    RowFilter { regions, selection: get_field("value_field").zip(filter.get("value")) }
}

impl<'a> FromR<'a> for TableSource<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let source = List::from_r(object)?;
        let layout = TableLayout {
            separator: source.get::<String>("sep").as_bytes()[0],
            skip_count: source.get("skip"),
            field_count: source.get("width"),
            has_variant_rows: source.get("has_variant_rows"),
            missing: MissingTokens::new(source.get("missing")),
        };
        Some(TableSource {
            path: source.get("path"),
            layout,
            filter: source.get::<Option<List>>("filter").map(read_row_filter).unwrap_or_default(),
            max_lines: source.get("max_lines"),
            max_bytes: source.get("max_bytes"),
            too_large_message: source.get("too_large"),
        })
    }
}

/// Returns the arguments of `src/lazy_strings.c`, and whether any row is missing.
fn pack_text<'a>(call: Call<'a>, values: &ColumnValues) -> Object<'a> {
    let (bytes, mut remainder) = call.allocate_vector::<u8>(values.iter_text_blocks().map(str::len).sum());
    for block in values.iter_text_blocks() {
        remainder.split_off_mut(..block.len()).expect("the total length").copy_from_slice(block.as_bytes());
    }
    let (mut end, mut has_missing) = (0, false);
    let ends = values.iter_text().map(|text| {
        has_missing |= text.is_none();
        end += text.map_or(0, str::len);
        end as f64
    });
    let ends = call.create_vector(values.get_row_count(), ends);
    list!(call, bytes = bytes, ends = ends, has_missing = has_missing)
}

fn convert_column<'a>(call: Call<'a>, values: &ColumnValues) -> Object<'a> {
    let row_count = values.get_row_count();
    let vector = match values.kind {
        ColumnKind::Text => call.create_strings(row_count, values.iter_text()),
        ColumnKind::LazyText => pack_text(call, values),
        ColumnKind::Category => {
            let mut levels = Vec::new();
            let codes = values.iter_level_indices(&mut levels).map(|code| code.map(|code| code as i32 + 1));
            let factor = call.create_vector(row_count, codes);
            factor.set_attribute(c"levels", levels);
            factor.set_attribute(c"class", "factor");
            factor
        }
        _ => call.create_vector(
            row_count,
            values.iter_numbers().map(|number| (!number.is_nan()).then_some(number)),
        ),
    };
    let (underflow_rows, underflow_text) = values.get_underflows();
    if !underflow_rows.is_empty() {
        vector
            .set_attribute(c"tiny", list!(call, rows = to_one_based(underflow_rows), text = underflow_text));
    }
    vector
}

pub fn read_first_lines<'a>(
    call: Call<'a>,
    path: &Path,
    byte_count: usize,
    line_count: usize,
) -> Result<Object<'a>> {
    Ok(lapmap_core::read_first_lines(path, byte_count, line_count)?.into_r(call))
}

pub fn split_lines(call: Call, lines: Vec<String>, separators: Vec<String>) -> Object {
    let mut fields = Vec::new();
    call.create_list(lines.iter().zip(&separators).map(|(line, separator)| {
        let field_count = lapmap_core::split_fields(line, separator.as_bytes()[0], &mut fields);
        let sanitise = |field: &&str| {
            let mut text = String::new();
            lapmap_core::push_sanitised(&mut text, field);
            text
        };
        fields[..field_count].iter().map(sanitise).collect::<Vec<_>>().into_r(call)
    }))
}

/// `columns` has one vector for each field of [`ColumnSpec`]. A field index of 0 means none.
pub fn read_columns<'a>(
    call: Call<'a>,
    source: TableSource,
    columns: List,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let (kinds, tags): (Vec<String>, Vec<String>) = (columns.get("kind"), columns.get("tag"));
    let get_field_index = |name, index: usize| (columns.get::<&[f64]>(name)[index] as usize).checked_sub(1);
    let columns = kinds.iter().zip(tags).enumerate().map(|(index, (kind, tag))| ColumnSpec {
        field: get_field_index("field", index).expect("a positive field index"),
        kind: match kind.as_str() {
            "text" => ColumnKind::Text,
            "lazy_text" => ColumnKind::LazyText,
            "category" => ColumnKind::Category,
            "position" => ColumnKind::Position,
            "probability" => ColumnKind::Probability,
            _ => ColumnKind::Number,
        },
        tag: get_field_index("tags_in", index).map(|tag_field| (tag_field, tag)),
        fallback_for: get_field_index("stands_in_for", index),
    });
    let columns = columns.collect();
    let (columns, chromosomes) = runtime.run(|job| lapmap_core::read_columns(&source, columns, job))?;
    let estimate_bytes = |values: &ColumnValues| {
        values.get_row_count() * if values.kind == ColumnKind::Text { BYTES_PER_STRING } else { 8 }
    };
    lapmap_core::check_available_memory(columns.iter().map(estimate_bytes).sum())?;
    let vectors = call.create_list(columns.into_iter().map(|values| {
        let vector = convert_column(call, &values);
        if values.get_row_count() > MIN_TRIMMED_ROW_COUNT {
            drop(values);
            lapmap_core::trim_heap();
        }
        vector
    }));
    if !chromosomes.is_empty() {
        let chromosomes = chromosomes.into_iter().filter(|name| !name.contains('\0'));
        vectors.set_attribute(c"chromosomes", chromosomes.collect::<Vec<_>>());
    }
    Ok(vectors)
}

/// Returns as `values` the square matrix of the last columns, which is empty if rows outnumber columns.
pub fn read_square<'a>(call: Call<'a>, source: TableSource, runtime: Runtime) -> Result<Object<'a>> {
    let width = source.layout.field_count.expect("a column count");
    let numbers = runtime.run(|job| lapmap_core::read_numeric_table(&source, job))?;
    let first_fields = numbers.get_first_fields();
    let size = if first_fields.len() <= width { first_fields.len() } else { 0 };
    let (values, elements) = call.allocate_matrix(size, size);
    runtime.run(|job| numbers.copy_columns(width, elements, job))?;
    Ok(list!(
        call,
        values = values,
        first_fields = first_fields,
        odd = to_one_based(numbers.get_non_numeric_columns())
    ))
}

/// Returns every number in row-major order. Rows may differ in length.
pub fn read_ragged<'a>(call: Call<'a>, source: TableSource, runtime: Runtime) -> Result<Object<'a>> {
    let numbers = runtime.run(|job| lapmap_core::read_numeric_table(&source, job))?;
    Ok(call.create_vector(numbers.iter_row_major().count(), numbers.iter_row_major()))
}
