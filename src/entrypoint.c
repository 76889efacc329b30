// Registers the functions that rust/src/lib.rs exports, as `wrap__<name>`.

#include "boundary.h"
#include "lazy_strings.h"

#include <R_ext/Rdynload.h>

// The name and the argument count of each entry point.
#define FOR_EACH_ENTRY_POINT(X) \
  X(available_threads, 0) \
  X(calibrate_models, 3) \
  X(correlate_genotypes, 5) \
  X(count_npz_variants, 1) \
  X(covariate_basis, 3) \
  X(cover_missing_ld, 4) \
  X(coverage_increments, 2) \
  X(find_candidates, 3) \
  X(find_regions, 3) \
  X(finemap, 3) \
  X(finemap_studies, 4) \
  X(first_lines, 3) \
  X(fit_null_model, 2) \
  X(genotype_likelihood, 3) \
  X(genotype_summaries, 2) \
  X(hash_bytes, 1) \
  X(ld_asymmetry, 3) \
  X(list_stored_variants, 5) \
  X(load_genotypes, 3) \
  X(log_bayes_factor, 4) \
  X(marginal_log_bayes_factor, 3) \
  X(normalise_chromosomes, 2) \
  X(pack_genotypes, 4) \
  X(parse_ids, 1) \
  X(prepare_knockoffs, 5) \
  X(prune_variants, 4) \
  X(read_columns, 3) \
  X(read_genotype_header, 3) \
  X(read_ld_submatrix, 5) \
  X(read_ragged, 2) \
  X(read_square, 2) \
  X(read_variant_table, 5) \
  X(reduce_joint, 3) \
  X(regress_joint, 2) \
  X(regress_marginal, 2) \
  X(resolve_statistics, 4) \
  X(reweight_models, 2) \
  X(sample_knockoffs, 5) \
  X(scan_genotypes, 5) \
  X(scan_ld, 3) \
  X(second_moments, 2) \
  X(select_groups, 3) \
  X(select_groups_family_wise, 4) \
  X(simulate_genotypes, 5) \
  X(split_lines, 2) \
  X(standardise_haplotypes, 5) \
  X(symmetrise_ld, 5) \
  X(tabulate_models, 4) \
  X(triple_defects, 2) \
  X(unfilled_matrix, 2) \
  X(unpack_dosages, 3) \
  X(unpack_haplotypes, 2)

#define PARAMETERS_0 void
#define PARAMETERS_1 SEXP a
#define PARAMETERS_2 SEXP a, SEXP b
#define PARAMETERS_3 SEXP a, SEXP b, SEXP c
#define PARAMETERS_4 SEXP a, SEXP b, SEXP c, SEXP d
#define PARAMETERS_5 SEXP a, SEXP b, SEXP c, SEXP d, SEXP e
// C has no empty arrays.
#define ARGUMENTS_0 NULL
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d
#define ARGUMENTS_5 a, b, c, d, e

#define DEFINE_WRAPPER(name, count) \
  EntryPoint lapmap_entry_##name; \
  static SEXP wrap__##name(PARAMETERS_##count) { \
    const SEXP arguments[] = {ARGUMENTS_##count}; \
    return lapmap_run_entry_point(lapmap_entry_##name, #name, arguments, count); \
  }
FOR_EACH_ENTRY_POINT(DEFINE_WRAPPER)

#define DESCRIBE_WRAPPER(name, count) {"wrap__" #name, (DL_FUNC)&wrap__##name, count},
static const R_CallMethodDef call_methods[] = {
  FOR_EACH_ENTRY_POINT(DESCRIBE_WRAPPER)
  {"wrap__lazy_strings", (DL_FUNC)&lapmap_create_lazy_strings, 1},
  {NULL, NULL, 0}
};

void lapmap_install_panic_hook(void);

attribute_visible void R_init_lapmap(DllInfo *dll) {
  lapmap_install_panic_hook();
  lapmap_register_lazy_strings(dll);
  R_registerRoutines(dll, NULL, call_methods, NULL, NULL);
  R_useDynamicSymbols(dll, FALSE);
}
