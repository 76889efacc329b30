# The sample size of each variant, from a column and from the argument `n`.

# No study has fewer individuals than this, but a meta-analysis often has fewer cohorts.
min_sample_size <- 10
# Below this size, a variant that explains half of the variance suggests a count of cohorts. Above
# it, only one that explains `max_explained_fraction` does.
min_trusted_sample_size <- 50
max_explained_fraction <- 0.95
# A column that is this many times smaller than the argument `n` does not count individuals.
min_override_factor <- 10

# Returns `stats$n`, or NA if the statistics contradict it, with a warning unless `is_silent`.
discard_contradicted_sizes <- function(stats, is_silent) {
  n <- stats$n
  lead <- which.max(abs(stats$z) + 0 * n)
  max_n <- max(n, 0, na.rm = TRUE)
  if (length(lead) == 0 || max_n != round(max_n)) {
    return(n)
  }
  abs_z <- abs(stats$z[lead])
  explained_fraction <- abs_z^2 / (abs_z^2 + max_n)
  is_implausible <- explained_fraction >
    if (max_n < min_trusted_sample_size) 0.5 else max_explained_fraction
  is_contradicted <- max_n < min_sample_size ||
    (is_implausible && !is_t_test(abs_z, stats$neg_log10_p[lead], max_n))
  if (is_contradicted) {
    if (!is_silent) {
      warn_lapmap(
        "The sample size in `stats` is at most ", format_count(max_n), ", which is too small for ",
        "a study with |z| = ", signif(abs_z, 3), ". It may count cohorts, and is not used. ",
        "Pass the number of individuals as `n`."
      )
    }
    n[] <- NA
  }
  n
}

# Whether the p-value of `abs_z` is nearer to that of a t test in `n` individuals than of a z test.
is_t_test <- function(abs_z, neg_log10_p, n) {
  log_tails <- c(stats::pt(-abs_z, n - 2, log.p = TRUE), stats::pnorm(-abs_z, log.p = TRUE))
  isTRUE(which.min(abs(log(neg_log10_p * log(10) / -log_tails))) == 1)
}

# `n` replaces the table's column `column_n`. If that varies on the scale of a scalar `n`, then `n`
# only fills its missing values.
resolve_sample_sizes <- function(column_n, n) {
  if (is.null(n)) {
    return(column_n)
  }
  per_variant <- length(n) == length(column_n) && length(n) != 1
  if (!is.numeric(n) || !(per_variant || (is_number(n) && is.finite(n) && n > 2))) {
    stop_argument("n", "one number above 2, or a number for each row of `stats`", n)
  }
  if (!per_variant && varies_on_scale(column_n, n)) {
    replace(column_n, is.na(column_n), n)
  } else {
    rep_len(as.double(n), length(column_n))
  }
}

varies_on_scale <- function(column_n, n) {
  bounds <- if (has_values(column_n)) range(column_n, na.rm = TRUE) else c(0, 0)
  bounds[1] < bounds[2] && n < min_override_factor * bounds[2]
}
