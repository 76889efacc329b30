# Detection of z-scores that cannot be signed marginal statistics: all of one sign, or with missing
# values stored as 0.

# A table with fewer distinct z-scores may be written by hand, with exact zeros and one sign.
min_estimated_z_count <- 10
# Zeros are placeholders only if rounding gives as many with less than this probability.
max_zero_count_probability <- 1e-3
# Unsigned z-scores oppose the LD in about half of the pairs, and swapped alleles in a few.
min_unsigned_opposed_count <- 2
min_unsigned_opposed_fraction <- 0.1

has_estimated_values <- function(z) {
  length(unique(z)) >= min_estimated_z_count
}

# Drops the variants with z = 0, if they are too many for rounding and the LD contradicts one.
drop_zero_filled_rows <- function(ld, z, rounding_variance, change_log) {
  z <- z[ld$rows]
  zeros <- which(z == 0)
  if (length(zeros) == 0 || !has_estimated_values(z)) {
    return(ld)
  }
  # A z-score is rounded to 0 within an interval of width sqrt(12 variance), at most at the mode.
  width <- stats::median(sqrt(12 * rounding_variance[ld$rows[zeros]]))
  expected_count <- length(z) * min(width * stats::dnorm(0), 1)
  if (stats::ppois(length(zeros) - 1, expected_count, FALSE) > max_zero_count_probability) {
    return(ld)
  }
  checked <- zeros[unique(round(seq(1, length(zeros), length.out = max_checked_columns)))]
  if (are_zeros_contradicted(ld, z, checked)) {
    drop_rows(
      change_log, ld$rows[zeros],
      "its z-score is exactly 0, and the LD shows that such zeros stand for missing values"
    )
  }
  subset_ld_to_kept(ld, change_log)
}

# Two opposed effects can cancel at one variant and its perfect proxies. Its closest neighbour is
# then near 0 too, and a second such variant is improbable.
are_zeros_contradicted <- function(ld, z, zeros) {
  top <- find_top_indices(z, linked_variant_count)
  residuals <- abs(compute_pair_residual(0, z[top], get_ld_block(ld, top, zeros)))
  residuals <- apply(residuals, 2, max)
  contradicted <- which(residuals > min_excluding_residual)
  if (length(unique(signif(residuals[contradicted], distinct_z_digits))) != 1) {
    return(length(contradicted) > 0)
  }
  r <- get_ld_column(ld, zeros[contradicted[1]]) * (z != 0)
  nearest <- which.max(abs(r))
  abs(r[nearest]) > min_linked_correlation &&
    abs(compute_pair_residual(0, z[nearest], r[nearest])) > min_excluding_residual
}

# Effects that are all for the risk allele have one sign too, but then agree with the aligned LD.
check_signed <- function(ld, z) {
  if ((any(z < 0) && any(z > 0)) || !has_estimated_values(z)) {
    return(invisible())
  }
  pairs <- find_informative_pairs(ld, z, min_convention_correlation)
  is_unsigned <- sum(pairs$opposed) >= min_unsigned_opposed_count &&
    mean(pairs$opposed) > min_unsigned_opposed_fraction
  if (is_unsigned) {
    stop_input(
      "The z-scores in `stats` look unsigned: all are ", if (any(z > 0)) "positive" else "negative",
      ", even for variants that are negatively correlated in `ld`. A z from a p-value or a ",
      "chi-squared statistic needs the sign of its effect: pass `beta` or `odds_ratio`. If each ",
      "effect is for the risk allele, pass `effect_allele`, and LD that has alleles."
    )
  }
}
