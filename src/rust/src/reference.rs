//! Entry points for reference genotypes that are in memory. `rows` selects variants of `reference`.

use crate::r::{Call, FromR, Indices, IntoR, List, Object, Output, Scalar};
use crate::runtime::Runtime;
use faer::MatMut;
use lapmap_core::{Coding, Haplotypes, PackedGenotypes, RecordView, Result};

/// The `counts` of a reference: the allele count of each two-bit code.
pub fn encode_coding(coding: Coding) -> &'static [f64] {
    match coding {
        Coding::Haplotypes => &[0.0, 1.0, 1.0, 2.0],
        Coding::Counts => &[0.0, 1.0, 2.0, f64::NAN],
        Coding::Dosages => &[],
    }
}

fn view_records<'a>(reference: List<'a>, Indices(rows): Indices) -> RecordView<'a> {
    let coding = match reference.get::<&[f64]>("counts") {
        [] => Coding::Dosages,
        counts if counts == encode_coding(Coding::Haplotypes) => Coding::Haplotypes,
        _ => Coding::Counts,
    };
    RecordView::new(reference.get("calls"), coding, reference.get::<Object>("people").get_length(), &rows)
}

impl<'a> FromR<'a> for PackedGenotypes<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        <&[u8]>::from_r(object).map(|bytes| Self::new(bytes, object.get_shape().0))
    }
}

/// Returns the samples x `rows` matrix as a column-major vector: integers for hard calls, else doubles.
pub fn unpack_dosages<'a>(
    call: Call<'a>,
    reference: List,
    rows: Indices,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let records = view_records(reference, rows);
    let length = records.sample_count * records.records.len();
    let discard_nan = |dosage: f32| (!dosage.is_nan()).then_some(dosage);
    if records.coding == Coding::Dosages {
        let (vector, elements) = call.allocate_vector(length);
        let convert = |dosage| discard_nan(dosage).map(f64::from).into_element();
        return runtime.run(|job| records.write_dosages(elements, convert, job)).map(|()| vector);
    }
    let (vector, elements) = call.allocate_vector(length);
    let convert = |dosage| discard_nan(dosage).map(|count| count as i32).into_element();
    runtime.run(|job| records.write_dosages(elements, convert, job)).map(|()| vector)
}

/// Returns the haplotypes x `rows` matrix of a phased reference as a column-major vector.
pub fn unpack_haplotypes<'a>(call: Call<'a>, reference: List, rows: Indices) -> Object<'a> {
    let records = view_records(reference, rows);
    let haplotype_count = 2 * records.sample_count;
    let alleles = records
        .records
        .iter()
        .flat_map(|record| (0..haplotype_count).map(|index| i32::from(record[index / 8] >> (index % 8) & 1)));
    call.create_vector(haplotype_count * records.records.len(), alleles)
}

/// Returns the raw matrix `values`, with a column for each variant, and the allele frequencies.
pub fn pack_genotypes<'a>(
    call: Call<'a>,
    reference: List,
    rows: Indices,
    imputes_calls: bool,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let records = view_records(reference, rows);
    let shape =
        [PackedGenotypes::count_column_bytes(records.coding, records.sample_count), records.records.len()];
    let (values, bytes) = call.allocate_vector(shape[0] * shape[1]);
    values.set_attribute(c"dim", shape.map(|count| count as i32).as_slice());
    let frequency = runtime.run(|job| {
        let frequency = lapmap_core::pack_genotypes(&records, bytes, job)?;
        if imputes_calls {
            lapmap_core::impute_packed_genotypes(bytes, shape[0], job)?;
        }
        Ok(frequency)
    })?;
    Ok(list!(call, values = values, frequency = frequency))
}

/// Fills `output` with the correlations between the variants `rows` and `columns`.
pub fn correlate_genotypes<'a>(
    call: Call<'a>,
    genotypes: PackedGenotypes,
    Indices(rows): Indices,
    Indices(columns): Indices,
    Output(output): Output,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let block = MatMut::from_column_major_slice_mut(output, rows.len(), columns.len());
    runtime.run(|job| genotypes.write_block(&rows, &columns, block, job))?;
    Ok(().into_r(call))
}

/// Fills `output` with standardised haplotypes that are weighted toward `study_frequencies`, and returns the
/// unweighted allele frequencies.
pub fn standardise_haplotypes<'a>(
    call: Call<'a>,
    reference: List,
    rows: Indices,
    study_frequencies: &[f64],
    Output(output): Output,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let records = view_records(reference, rows);
    let haplotypes = Haplotypes::new(records.records, records.sample_count);
    let frequencies = runtime.run(|job| {
        let weights = lapmap_core::compute_haplotype_weights(&haplotypes, study_frequencies, job)?;
        haplotypes.standardise_alleles(&weights, output, job)
    })?;
    Ok(frequencies.into_r(call))
}
