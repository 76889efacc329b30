#' A locus from summary statistics and LD
#'
#' Joins marginal association statistics to the LD between the variants, aligns their alleles, and
#' checks both for input errors that cause high-confidence false positives. Each change is a row
#' of the locus's `changes`, and one message summarises them.
#'
#' @section Matching:
#' Variants are matched by id, and otherwise by chromosome and position; where both sides have
#' alleles, these must agree too. Positions and alleles are also read from ids such as
#' `19:45411941:T:C`. Any id of a list such as `rs1;rs2` matches, padded alleles are trimmed
#' (CATT/CT is CAT/C), and bases may be coded 1 to 4. A matrix without ids must have the variants of
#' `stats` in the same order. If half or fewer match, or the lead variant or a significant row with
#' unusable statistics is dropped, there is a warning.
#'
#' @section Variants without LD:
#' A variant that the LD lacks still has a z-score, so it is kept with `in_ld = FALSE` and gets a
#' PIP. Only variants outside the LD's region are dropped, so that genome-wide statistics can be
#' used with the LD of one locus. That region is the span of the matched variants, extended on each
#' side by a tenth of its length or by 10 kb, whichever is more. An unmatched variant without a
#' position is kept if more than half of `stats` matched.
#'
#' @section What is changed:
#' | input | result |
#' | --- | --- |
#' | swapped alleles, or the other strand | aligned |
#' | A/T and C/G | strand inferred from other variants, frequency and LD; logged if uncertain |
#' | an indel with reversed alleles (C/CT, CT/C) | aligned if id or frequency agrees, or no LD |
#' | a matrix that counts minor or major alleles | aligned, given `frequency` |
#' | many signs that contradict the LD | inferred from the z-scores, with a warning |
#' | no alleles, and effects for the minor allele | aligned to reference genotypes |
#' | missing or zero se | z from another column or, if p underflowed, from `frequency` and `n` |
#' | p of 0, clamped, or underflowed and stored as 1 | z from `beta` and `se` |
#' | no column gives z; z inconsistent with p; missing z stored as 0 | dropped |
#' | not in the LD, other alleles there, monomorphic, or missing LD | kept without LD |
#' | outside the LD's region | dropped |
#' | a duplicated variant | merged; if they conflict, a warning, and at most one is kept |
#' | a matrix with one triangle | mirrored |
#' | defects of a matrix up to 0.015, as from rounding | repaired |
#'
#' These are errors: a matrix that looks squared, is not symmetric, has a correlation beyond 1, or
#' has impossible correlations among three of the 50 strongest variants or three in a row; an
#' estimated matrix that was set to 0 between blocks or beyond a band, if its LD has not decayed at
#' the cut and there is |z| > 5 on both sides; a `beta` that looks like odds ratios or mostly
#' disagrees with the p-values; z-scores that have lost their signs; and allele columns of unknown
#' meaning, such as `A1` and `A2` outside a known layout, if the LD has alleles.
#'
#' Alignment changes the signs of the LD, so effects stay those of your effect alleles. These
#' steps settle conventions of a whole file; [finemap()] weighs single swapped alleles and outliers.
#'
#' @section Sample size:
#' A large effect lowers the residual variance, and so its own standard error. Where `n` is known,
#' the model uses z times \eqn{\sqrt{(n - 1) / (z^2 + n - 2)}}, as susieR does. With z-scores
#' alone, effects are in standard deviations of the trait per standard deviation of the genotype
#' if `n` is known, and in standard errors if not.
#'
#' A column of `n` that is too small for the statistics, as when it counts a meta-analysis's
#' cohorts, is not used, with a warning.
#'
#' @param stats The path of a file that [read_sumstats()] reads, or a data frame with `id` and
#'   either `beta` and `se`, or `z`. The columns `chromosome`, `position`, `effect_allele`,
#'   `other_allele`, `frequency` (of the effect allele), `n` and `p` are used if present, as are
#'   the other names that [read_sumstats()] knows.
#' @param ld A signed correlation matrix, the path of an LD file or of reference genotypes, or the
#'   value of [read_ld()], which lists the formats and limits. A matrix is not copied unless it has
#'   to be made symmetric. The haplotypes of a phased VCF are weighted toward the study's
#'   `frequency`. With `NULL`, [finemap()] gives the posterior for a single signal.
#' @param n The study's sample size, or one for each row of `stats`. One number does not replace a
#'   column `n` that varies between variants, unless it is at least ten times its maximum.
#' @param ld_size The number of individuals that `ld` is from. [finemap()] learns the LD's precision
#'   from the data, and this sets its prior. `Inf` declares that they are the study's own
#'   individuals, not that the LD is exact. `NULL` counts the individuals in reference genotypes,
#'   and is unknown for a matrix.
#' @return A [locus][lapmap_locus].
#' @export
#' @examples
#' stats <- data.frame(id = c("rs1", "rs2"), beta = c(0.16, 0.144), se = 0.02)
#' locus_summary(stats, matrix(c(1, 0.9, 0.9, 1), 2), n = 10000)
#'
#' extdata <- function(name) system.file("extdata", name, package = "lapmap")
#' stats <- read_sumstats(extdata("simulated.regenie.gz"), region = "1")
#' locus <- locus_summary(stats, extdata("panel.bed"))
#' head(locus$changes)
locus_summary <- function(stats, ld = NULL, n = NULL, ld_size = NULL) {
  ld_size <- check_ld_size(ld_size)
  stats <- as_sumstats(stats)
  stats$n <- resolve_sample_sizes(discard_contradicted_sizes(stats, !is.null(n)), n)
  source <- if (!is.null(ld)) {
    as_ld(ld, variant_filter = list(
      regions = compute_spanned_regions(fill_missing_positions(stats)), ids = stats$id
    ))
  }
  change_log <- new_change_log(stats$id)
  recovered <- recover_statistics(stats, change_log)
  stats <- recovered$stats
  z <- recovered$z
  screen_statistics(stats, z, change_log)
  agrees_with_p <- check_against_p(stats, z, change_log)
  unusable <- which(!change_log$kept)
  ld <- if (is.null(source)) {
    check_locus_size(sum(change_log$kept))
    build_absent_ld(stats, z, change_log)
  } else {
    align_ld(stats, z, source, change_log)
  }
  if (!agrees_with_p) check_not_odds_ratios(stats, ld)
  in_ld <- replace(change_log$kept, ld$rows, ld$factor != 0)
  stats$id <- change_log$ids <- deduplicate_kept_ids(stats, in_ld, change_log)
  report_changes(change_log)
  warn_if_signal_dropped(stats, recovered$strength, unusable, change_log)
  rows <- ld$rows
  n <- if (has_values(stats$n[rows])) fill_with_median(stats$n[rows])
  has_se <- has_standard_errors(stats)
  model <- adjust_for_sample_size(z[rows], if (has_se) stats$se[rows], n)
  optional_columns <- setdiff(
    names(stats), c("id", "beta", "se", "z", "neg_log10_p", "rounding_variance", "allele_columns")
  )
  variants <- c(
    .subset(stats, c("id", "beta", "se")), list(z = z, kept = change_log$kept),
    Filter(has_values, .subset(stats, optional_columns))
  )
  new_locus(
    list2DF(variants), model$z, model$se, ld$values, ld$index, ld$factor, ld$is_genotypes,
    ld_size = ld_size %||% if (is_reference(source)) as.double(length(source$people)),
    n = n, changes = tabulate_changes(change_log),
    frequency = resolve_frequencies(stats$frequency[rows], ld), has_se = has_se,
    rounding_variance = stats$rounding_variance[rows] * model$slope^2
  )
}

# The study's effect allele frequencies, or else those of the LD. A frequency that was rounded to 0
# or 1 counts as unknown.
resolve_frequencies <- function(study_frequency, ld) {
  discard_invalid <- function(x) replace(x, !is_true(x > 0 & x < 1), NA)
  frequency <- discard_invalid(as.double(study_frequency))
  if (is.null(ld$frequency)) {
    return(frequency)
  }
  data.table::fcoalesce(frequency, discard_invalid(flip_frequency(ld$frequency, sign(ld$factor))))
}

check_ld_size <- function(ld_size) {
  if (!is.null(ld_size) && (!is_number(ld_size) || ld_size < 3)) {
    stop_argument("ld_size", "NULL, Inf or a sample size of at least 3", ld_size)
  }
  if (!is.null(ld_size)) as.double(ld_size)
}

# Returns the `ld` field of the locus, with `rows`, the row of `stats` for each of its variants.
align_ld <- function(stats, z, source, change_log) {
  if (is_reference(source)) source <- load_overlapping_genotypes(source, stats)
  ld_variants <- source$variants %||% match_default_dimnames(source$values, stats$id)
  matches <- match_to_ld(stats, ld_variants, ncol(source$values), change_log)
  ld <- subset_ld_to_kept(change_log = change_log, list(
    values = source$values, is_genotypes = is_reference(source), from_file = source$from_file,
    rows = seq_along(z), index = matches$index, factor = matches$sign
  ))
  if (ld$is_genotypes) {
    is_monomorphic <- is.na(source$variants$frequency[ld$index])
    exclude_from_ld(change_log, ld$rows[is_monomorphic], "it is monomorphic in the reference")
    ld <- subset_ld_to_kept(ld, change_log)
    warn_if_unaligned(matches$compared[ld$rows])
  }
  ld <- resolve_duplicates(ld, stats, z, change_log)
  if (!ld$is_genotypes) {
    ld <- check_ld_matrix(
      ld, z, change_log, source$signed, get_coordinates(stats, ld_variants, matches$index)
    )
  }
  ld <- drop_zero_filled_rows(ld, z, stats$rounding_variance, change_log)
  ld$frequency <- source$variants$frequency[matches$index[ld$rows]]
  ld <- orient_ld(
    ld, z[ld$rows], stats$frequency[ld$rows], subset_columns(matches, ld$rows), change_log
  )
  reweight_haplotypes(ld, source, stats$frequency[ld$rows])
  restore_rows_without_ld(ld, stats, z, change_log)
}

# The chromosomes and positions of the rows of `stats`, or else of their variants in the LD.
get_coordinates <- function(stats, ld_variants, ld_indices) {
  variants <- if (has_values(stats$chromosome)) stats else fill_missing_positions(stats)
  if (!has_values(variants$chromosome) && !is.null(ld_variants)) {
    variants <- select_rows(fill_missing_positions(ld_variants), ld_indices)
  }
  .subset(variants, c("chromosome", "position"))
}

warn_if_unaligned <- function(compared) {
  if (length(compared) > 1 && !any(compared)) {
    warn_lapmap(
      "`stats` has no `effect_allele`, so its effects are assumed to be for the alleles that the ",
      "reference counts: ALT in a VCF, the first in a .bim."
    )
  }
}

# A variant's own effect scales the residual variance in its `se` by (n - 1) / (z^2 + n - 2).
# Reversing that puts all variants on the scale of the trait's variance and leaves beta unchanged.
# `slope` is the derivative of the new z in the old.
adjust_for_sample_size <- function(z, se, n) {
  if (is.null(n)) {
    return(list(z = z, se = se %||% rep(1, length(z)), slope = 1))
  }
  shrinkage <- sqrt((n - 1) / (z^2 + n - 2))
  list(
    z = z * shrinkage, se = if (is.null(se)) 1 / sqrt(n - 1) else se / shrinkage,
    slope = shrinkage * (n - 2) / (z^2 + n - 2)
  )
}
