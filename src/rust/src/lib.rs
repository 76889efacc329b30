//! The binding to R: conversions, the thread pool and interrupts. Numerical work is in `lapmap-core`.

#[macro_use]
mod r;

mod blip;
mod fit;
mod genotypes;
mod hash;
mod knockoffs;
mod ld_check;
mod learn;
mod locus;
mod reference;
mod regress;
mod runtime;
mod simulate;
mod sumstats;
mod table;

#[global_allocator]
static ALLOCATOR: lapmap_core::Allocator = lapmap_core::Allocator;

// `src/entrypoint.c` registers each name with R, as `wrap__<name>`.
export_entry_points! {
    available_threads => runtime::count_available_threads();
    correlate_genotypes => reference::correlate_genotypes(genotypes, rows, columns, output, runtime);
    count_npz_variants => genotypes::count_npz_variants(path);
    calibrate_models => learn::calibrate_models(models, targets, runtime);
    covariate_basis => regress::compute_covariate_basis(covariates, output, runtime);
    cover_missing_ld => ld_check::cover_missing_ld(matrix, indices, missing_counts, priorities);
    coverage_increments => learn::compute_coverage_increments(models, variants);
    find_candidates => blip::find_candidates(sources, settings, runtime);
    find_regions => blip::find_candidate_regions(points, settings, runtime);
    finemap => fit::finemap(locus, settings, runtime);
    finemap_studies => fit::finemap_studies(loci, alignments, settings, runtime);
    first_lines => table::read_first_lines(path, byte_count, line_count);
    fit_null_model => regress::fit_null_model(data, runtime);
    genotype_likelihood => regress::compute_genotype_likelihood(data, ld_is_genotypes, runtime);
    genotype_summaries => regress::summarise_genotypes(data, runtime);
    hash_bytes => hash::hash_bytes(bytes);
    ld_asymmetry => ld_check::find_ld_asymmetry(matrix, indices, runtime);
    list_stored_variants => genotypes::list_stored_variants(path, format, filter, uses_index, runtime);
    load_genotypes => genotypes::load_genotypes(reference, settings, runtime);
    log_bayes_factor => fit::compute_log_bayes_factor(locus, variants, prior, runtime);
    marginal_log_bayes_factor => fit::compute_marginal_log_bayes_factors(z, se, prior);
    normalise_chromosomes => sumstats::normalise_chromosomes(names, form);
    pack_genotypes => reference::pack_genotypes(reference, rows, imputes_calls, runtime);
    parse_ids => sumstats::parse_ids(ids);
    prepare_knockoffs => knockoffs::prepare_knockoff_block(locus, resolutions, stream, output, runtime);
    prune_variants => regress::prune_variants(data, max_r2, protected_count, runtime);
    read_columns => table::read_columns(source, columns, runtime);
    read_genotype_header => genotypes::read_genotype_header(path, format, runtime);
    read_ld_submatrix => genotypes::read_ld_submatrix(path, is_bcor, variants, output, runtime);
    read_ragged => table::read_ragged(source, runtime);
    read_square => table::read_square(source, runtime);
    read_variant_table => genotypes::read_variant_table(source, fields, has_allele_lists, filter, runtime);
    reduce_joint => fit::reduce_joint(estimates, precision, runtime);
    regress_joint => regress::regress_joint(data, runtime);
    regress_marginal => regress::regress_marginal(data, runtime);
    scan_genotypes => genotypes::scan_genotypes(source, filter, uses_index, settings, runtime);
    resolve_statistics => sumstats::resolve_statistics(columns, sample, options, runtime);
    reweight_models => learn::reweight_models(models, log_ratio);
    sample_knockoffs => knockoffs::sample_knockoffs(z, ld, group_sizes, stream, runtime);
    scan_ld => ld_check::scan_ld(matrix, indices, runtime);
    second_moments => learn::compute_second_moments(models, count);
    select_groups => blip::select_groups(problem, effort, runtime);
    select_groups_family_wise => blip::select_groups_family_wise(problem, loci, effort, runtime);
    simulate_genotypes => simulate::simulate_genotypes(model, case_count, sample_count, seed, runtime);
    split_lines => table::split_lines(lines, separators);
    standardise_haplotypes => reference::standardise_haplotypes(reference, variants, frequencies, output, runtime);
    symmetrise_ld => ld_check::symmetrise_ld(matrix, indices, side, output, runtime);
    tabulate_models => fit::tabulate_models(locus, settings, tables, runtime);
    triple_defects => ld_check::compute_triple_defects(ld, indices);
    unfilled_matrix => runtime::allocate_uninitialised_matrix(row_count, column_count);
    unpack_dosages => reference::unpack_dosages(reference, rows, runtime);
    unpack_haplotypes => reference::unpack_haplotypes(reference, rows);
}
