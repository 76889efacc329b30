#' A table of the variants in credible sets
#'
#' @param x A [fit][lapmap_fit], or the value of [finemap_loci()].
#' @param ... Passed to [credible_sets()], such as `coverage`.
#' @return A data frame with a row for each variant of each set, best first, and no list column:
#'   `locus`, for several loci; `signal`; `id`, and whichever of `chromosome`, `position`, the
#'   alleles, `frequency`, `beta`, `se` and `z` are known; `in_ld`; `pip`; `r2`, its squared
#'   correlation with the set's lead variant, `NA` if either has no LD; and the set's `set_size`,
#'   `coverage` and `purity`.
#' @seealso [credible_sets()] has a row for each set, and `as.data.frame()` one for every variant.
#' @export
#' @examples
#' fit <- finemap(locus_joint(est_log_ors, solve(est_cov_mat)), seed = 1)
#' credible_variants(fit, coverage = 0.8)
credible_variants <- function(x, ...) {
  if (inherits(x, "lapmap_loci")) {
    return(bind_locus_tables(x, function(fit) credible_variants(fit, ...)))
  }
  check_class(x, "lapmap_fit", "x", "a fit, or the value of `finemap_loci()`")
  sets <- credible_sets(x, ...)
  members <- get_set_rows(x, sets)
  output_columns <- c(
    "id", "chromosome", "position", "effect_allele", "other_allele", "allele1", "allele2",
    "frequency", "beta", "se", "z", "in_ld", "pip"
  )
  # In a fit saved by 0.1.0, every kept variant has LD.
  in_ld <- x$variants$in_ld <- x$variants$in_ld %||% x$variants$kept
  columns <- Filter(has_values, .subset(x$variants, intersect(output_columns, names(x$variants))))
  get_correlations_with_lead <- function(signal, rows) {
    replace(signal$r[rows], rows != rows[1] & !(in_ld[rows] & in_ld[rows[1]]), NA)
  }
  r <- Map(get_correlations_with_lead, x$signals[sets$signal], members)
  repeat_per_variant <- function(values) rep(values, sets$size)
  list2DF(c(
    list(signal = repeat_per_variant(sets$signal)),
    subset_columns(columns, as.integer(unlist(members))),
    list(
      r2 = as.double(unlist(r))^2, set_size = repeat_per_variant(sets$size),
      coverage = repeat_per_variant(sets$coverage),
      purity = repeat_per_variant(sets$purity)
    )
  ))
}
