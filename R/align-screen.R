# Validation of the summary statistics that needs no LD.

has_standard_errors <- function(stats) {
  has_values(stats$beta) && has_values(stats$se)
}

# Drops the rows whose `z`, from recover_statistics(), is unusable.
screen_statistics <- function(stats, z, change_log) {
  if (has_standard_errors(stats)) {
    drop_rows(
      change_log, which(!is_usable_se(stats$se)),
      "its standard error is missing, infinite or not positive"
    )
  }
  drop_rows(change_log, which(!is.finite(z)), "its effect or z-score is missing or infinite")
  drop_rows(change_log, which(!(stats$n > 2 & stats$n < Inf)), "its sample size is not usable")
  max_n <- max(stats$n, 0, na.rm = TRUE)
  if (max_n < 100 && max_n != round(max_n)) {
    stop_input(
      "The sample size `n` must be a count, but its maximum is ", max_n,
      ". If the point separates thousands, remove it."
    )
  }
  extreme_rows <- which(change_log$kept & abs(z) > 1e6)
  if (length(extreme_rows) > 0) {
    stop_input(
      "`stats` must have |z| <= 1e6, but has ", signif(z[extreme_rows[1]], 3),
      ". Check its columns.", variants = stats$id[extreme_rows]
    )
  }
}

# Compares `z` with the z-score implied by the p-value, or else with `stats$z`. Returns TRUE if
# p-values confirmed `z`.
check_against_p <- function(stats, z, change_log) {
  has_p <- has_values(stats$neg_log10_p)
  if (!has_p && identical(stats$z, z)) {
    return(FALSE)
  }
  rows <- which(change_log$kept)
  implied_z <- if (has_p) convert_p_to_z(stats$neg_log10_p[rows]) else abs(stats$z[rows])
  if (has_p) implied_z[is_underflowed_p(stats$neg_log10_p, z)[rows]] <- NA
  abs_z <- abs(z[rows])
  max_abs_z <- abs_z + sqrt(3 * stats$rounding_variance[rows])
  # The p-value of a t statistic implies a smaller z, and programs clamp p near 1e-300.
  n <- replace(stats$n[rows], is.na(stats$n[rows]), 100)
  min_implied_z <- pmin(sqrt(n * log1p(abs_z^2 / n)), 20)
  is_inconsistent <- min_implied_z > 1.4 * implied_z + 1 | pmin(implied_z, 37) > 1.4 * max_abs_z + 1
  informative <- which(pmax(abs_z, implied_z) > 3)
  column <- if (has_p) "p-value" else "z column"
  # In a large locus, one or two inconsistent rows indicate row errors, not a wrong column.
  error_threshold <- max(length(informative) / 2, if (length(rows) < 10) 1 else 3)
  if (sum(is_inconsistent[informative]) >= error_threshold) {
    stop_input(
      "The effects and standard errors in `stats` disagree with its ", column,
      ". Check that `beta` ",
      "is not an odds ratio (name that column `odds_ratio`), and that `se` is its standard error.",
      variants = stats$id[rows[informative[is_inconsistent[informative]]]]
    )
  }
  drop_rows(
    change_log, rows[informative[is_inconsistent[informative]]],
    paste("its beta / se disagrees with its", column)
  )
  has_p && length(informative) > 0
}

# A two-sided p-value underflows a double from about this |z|.
min_underflow_z <- 37

# Whether each p-value only shows that it underflowed: 0, a program's limit, or 1 beside a huge `z`.
is_underflowed_p <- function(neg_log10_p, z) {
  limit <- find_p_limit(neg_log10_p)
  is_at_limit <- neg_log10_p == limit & abs(z) > convert_p_to_z(limit)
  is_true(neg_log10_p == Inf | is_at_limit | (neg_log10_p == 0 & abs(z) > min_underflow_z))
}
