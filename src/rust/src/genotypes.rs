//! Entry points that read genotype files, variant tables and binary LD matrices.

use crate::r::{Call, FromR, Indices, IntoR, List, Object, Output, to_one_based};
use crate::reference::encode_coding;
use crate::runtime::Runtime;
use lapmap_core::{
    GenomicRegion, HapsLayout, ReadSettings, RecordLocation, RecordSet, RegionSet, Result, SampleSelection,
    TableSource, Variant, VariantFields, VariantFilter,
};
use std::path::Path;

/// An estimate of the memory that R needs for a variant's columns and its id.
const BYTES_PER_VARIANT: usize = 170;

/// The value of R's `new_variant_filter()`.
impl FromR<'_> for VariantFilter {
    fn from_r(object: Object) -> Option<Self> {
        let filter = List::from_r(object)?;
        let intervals = filter.get::<&[f64]>("start").iter().zip(filter.get::<&[f64]>("end"));
        let regions = filter.get::<Vec<String>>("chromosome").into_iter().zip(intervals);
        let regions = regions.map(|(chromosome, (&start, &end))| GenomicRegion { chromosome, start, end });
        Some(Self::new(RegionSet::new(regions.collect()), &filter.get::<Vec<String>>("ids")))
    }
}

/// The value of R's `new_read_settings()`.
impl FromR<'_> for ReadSettings {
    fn from_r(object: Object) -> Option<Self> {
        let settings = List::from_r(object)?;
        Some(Self {
            samples: SampleSelection::new(settings.get::<Indices>("samples").0),
            requires_haplotypes: settings.get("requires_haplotypes"),
            max_bytes: settings.get("max_bytes"),
            too_large_message: settings.get("too_large"),
        })
    }
}

fn convert_variants<'a>(call: Call<'a>, variants: &[Variant], filter: &VariantFilter) -> Result<Object<'a>> {
    lapmap_core::check_available_memory(BYTES_PER_VARIANT * variants.len())?;
    let create_text_column =
        |get_text: fn(&Variant) -> &str| call.create_strings(variants.len(), variants.iter().map(get_text));
    Ok(list!(
        call,
        id = create_text_column(|variant| &variant.id),
        chromosome = create_text_column(|variant| &variant.chromosome),
        position = call.create_column(variants, |variant| variant.position),
        effect_allele = create_text_column(|variant| &variant.counted_allele),
        other_allele = create_text_column(|variant| &variant.other_allele),
        slot = call.create_column(variants, |variant| variant.location.record as f64 + 1.0),
        allele = call.create_column(variants, |variant| variant.location.allele as i32),
        allele_count = call.create_column(variants, |variant| variant.location.allele_count as i32),
        file_chromosomes = filter.list_chromosomes()
    ))
}

fn convert_records<'a>(call: Call<'a>, records: &RecordSet, runtime: Runtime) -> Result<Object<'a>> {
    let (calls, bytes) = call.allocate_vector(records.count_bytes());
    runtime.run(|job| records.write_bytes(bytes, job))?;
    Ok(list!(
        call,
        calls = calls,
        counts = encode_coding(records.coding),
        unphased_call = to_one_based(records.find_unphased_call().into_iter().flatten()),
        haploid_samples = to_one_based(records.find_haploid_samples())
    ))
}

/// `format` is "vcf", "pgen" or "bgen".
pub fn read_genotype_header<'a>(
    call: Call<'a>,
    path: &Path,
    format: String,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let header = runtime.run(|job| match format.as_str() {
        "vcf" => lapmap_core::read_vcf_header(path, job),
        "pgen" => lapmap_core::read_pgen_header(path),
        _ => lapmap_core::read_bgen_header(path),
    })?;
    Ok(list!(
        call,
        sample_ids = header.sample_ids,
        sample_count = header.sample_count as f64,
        variant_count = header.variant_count.map(|count| count as f64),
        is_indexed = header.is_indexed
    ))
}

/// Reads the variants and the records of a .haps if `source` has a `haps_layout`, and otherwise of a VCF.
pub fn scan_genotypes<'a>(
    call: Call<'a>,
    source: List,
    filter: VariantFilter,
    uses_index: bool,
    settings: ReadSettings,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let path = source.get("path");
    let layout = source.get::<Option<List>>("haps_layout").map(|layout| HapsLayout {
        site_field_count: layout.get("site_field_count"),
        haplotype_count: layout.get("haplotype_count"),
    });
    let genotypes = runtime.run(|job| match layout {
        Some(layout) => lapmap_core::scan_haps(path, layout, &filter, &settings, job),
        None => lapmap_core::scan_vcf(path, &filter, uses_index, &settings, job),
    })?;
    Ok(list!(
        call,
        variants = convert_variants(call, &genotypes.variants, &filter)?,
        records = convert_records(call, &genotypes.records, runtime)?
    ))
}

/// `format` is "bgen" or "bcor".
pub fn list_stored_variants<'a>(
    call: Call<'a>,
    path: &Path,
    format: String,
    filter: VariantFilter,
    uses_index: bool,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let variants = runtime.run(|job| match format.as_str() {
        "bgen" => lapmap_core::list_bgen_variants(path, &filter, uses_index, job),
        _ => lapmap_core::list_bcor_variants(path, &filter, job),
    })?;
    convert_variants(call, &variants, &filter)
}

/// `fields` has the indices of the id, the chromosome, the position, the other allele and the counted allele.
pub fn read_variant_table<'a>(
    call: Call<'a>,
    source: TableSource,
    Indices(fields): Indices,
    has_allele_lists: bool,
    filter: VariantFilter,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let [id, chromosome, position, other_allele, counted_allele] =
        fields.try_into().expect("5 field indices");
    let fields = VariantFields { id, chromosome, position, other_allele, counted_allele, has_allele_lists };
    let (variants, row_count) =
        runtime.run(|job| lapmap_core::read_variant_list(&source, fields, &filter, job))?;
    Ok(list!(call, variants = convert_variants(call, &variants, &filter)?, row_count = row_count as f64))
}

/// Reads the records of a reference that is stored in a .bed, .pgen or .bgen.
pub fn load_genotypes<'a>(
    call: Call<'a>,
    reference: List,
    settings: ReadSettings,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let (path, bed_record_bytes) = (reference.get("path"), reference.get("width"));
    let (slots, alleles): (&[f64], List) = (reference.get("slots"), reference.get("alleles"));
    let alleles = alleles.get::<&[i32]>("allele").iter().zip(alleles.get::<&[i32]>("allele_count"));
    let locations = slots.iter().zip(alleles).map(|(&slot, (&allele, &allele_count))| RecordLocation {
        record: slot as usize - 1,
        allele: allele as usize,
        allele_count: allele_count as usize,
    });
    let locations: Vec<_> = locations.collect();
    let records =
        runtime.run(|job| lapmap_core::load_records(path, bed_record_bytes, &locations, &settings, job))?;
    convert_records(call, &records, runtime)
}

pub fn count_npz_variants<'a>(call: Call<'a>, path: &Path) -> Result<Object<'a>> {
    Ok((lapmap_core::count_npz_variants(path)? as f64).into_r(call))
}

/// Fills `output` with the matrix of the ascending `variants` of a .bcor or an .npz.
pub fn read_ld_submatrix<'a>(
    call: Call<'a>,
    path: &Path,
    is_bcor: bool,
    Indices(variants): Indices,
    Output(output): Output,
    runtime: Runtime,
) -> Result<Object<'a>> {
    runtime.run(|job| lapmap_core::read_ld_submatrix(path, is_bcor, &variants, output, job))?;
    Ok(().into_r(call))
}
