#' A locus
#'
#' [locus_joint()], [locus_summary()] and [locus_genotypes()] reduce their input to one
#' likelihood, which [finemap()] takes: a z-score and a standard error for each variant, and the
#' correlations between the z-scores.
#'
#' @section Fields:
#' * `variants`: a data frame with a row for each variant given, in the order given: `id`; `beta`,
#'   `se` and `z` for the variant on its own; `kept`, whether it is analysed; `in_ld`, whether it
#'   is analysed and has LD; and whichever of `chromosome`, `position`, `effect_allele`,
#'   `other_allele`, `frequency` and `n` are known.
#' * `changes`: a data frame with a row for each change to the input: `id`, `action`, `reason`.
#' * `ld_size`: the sample size of the LD; `Inf` if it is from the study's own individuals, `NULL`
#'   if unknown.
#'
#' Other fields are internal.
#' @name lapmap_locus
NULL

# An error of this variance changes a log Bayes factor by under 0.01 for any |z| up to 100.
negligible_variance <- 1e-8

# `z`, `se`, `ld_index`, `ld_factor`, `n` and `frequency` have an entry for each kept variant. The
# likelihood has score z / se and precision r / outer(se, se), where
#   r[i, j] is ld_factor[i] * ld_factor[j] * ld[ld_index[i], ld_index[j]],
# so reordering, dropping, flipping and rescaling never copy `ld`, a symmetric double matrix.
# With `ld_is_genotypes`, `ld` is individuals or weighted haplotypes x variants, its columns centred
# and of unit length, and crossprod(ld) replaces it in the formula; or it is a raw matrix of packed
# genotypes, which get_ld_block() correlates. A variant without LD has an
# `ld_factor` of 0.
#
# `frequency` is the effect allele's, in (0, 1) or NA, or NULL if none is known. `has_se` is FALSE
# if `se` only sets the unit of the effects, as with z-scores alone. A locus saved by 0.1.0 has
# neither field, nor the column `in_ld`. `rounding_variance` is what the rounding of the input adds
# to the variance of each z, or NULL if that is negligible.
new_locus <- function(variants, z, se, ld, ld_index = seq_along(z), ld_factor = rep(1, length(z)),
                      ld_is_genotypes = FALSE, ld_size = Inf, n = NULL,
                      changes = new_empty_changes(), frequency = NULL, has_se = TRUE,
                      rounding_variance = NULL) {
  in_ld <- replace(variants$kept, variants$kept, ld_factor != 0)
  variants <- list2DF(append(variants, list(in_ld = in_ld), match("kept", names(variants))))
  structure(
    list(
      variants = variants, changes = changes, ld_size = ld_size,
      z = as.double(z), se = as.double(se), n = n,
      frequency = if (has_values(frequency)) as.double(frequency), has_se = has_se,
      rounding_variance = if (any(rounding_variance > negligible_variance)) rounding_variance,
      ld = list(
        values = ld, index = as.integer(ld_index), factor = as.double(ld_factor),
        is_genotypes = ld_is_genotypes
      )
    ),
    class = "lapmap_locus"
  )
}

check_locus <- function(locus) {
  check_class(locus, "lapmap_locus", "locus", "a locus, such as `locus_summary()` returns")
}

get_kept_ids <- function(locus) {
  locus$variants$id[locus$variants$kept]
}

#' @export
print.lapmap_locus <- function(x, ...) {
  variants <- x$variants[x$variants$kept, ]
  cat("<lapmap locus> ", format_count(nrow(variants)), " variants", sep = "")
  dropped_count <- sum(!x$variants$kept)
  cat(
    if (dropped_count > 0) paste0(" (", format_count(dropped_count), " more dropped)"), "\n",
    sep = ""
  )
  without_ld_count <- sum(x$ld$factor == 0)
  if (without_ld_count > 0) cat("Without LD: ", format_count(without_ld_count), "\n", sep = "")
  if (nrow(variants) > 0) {
    lead <- which.max(abs(variants$z))
    cat("Strongest: ", variants$id[lead], ", z = ", signif(variants$z[lead], 3), "\n", sep = "")
  }
  if (nrow(x$changes) > 0) cat("Changes to the input:", nrow(x$changes), "(see `$changes`)\n")
  invisible(x)
}

#' @export
as.data.frame.lapmap_locus <- function(x, ...) {
  x$variants
}
