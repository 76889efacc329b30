#' Credible sets
#'
#' For each signal, the fewest of its variants that hold a causal variant with at least the
#' stated probability. That probability comes from the joint posterior, so it allows for the other
#' signals and for the chance that this one is not real. Sets do not overlap, and a set holds
#' every variant that the data cannot distinguish from its lead.
#'
#' @param fit A [fit][lapmap_fit].
#' @param coverage The probability that a set must reach.
#' @param min_purity Excludes every set in which two variants have a smaller absolute correlation
#'   than this; a large set is checked against its 100 most probable variants. `NULL` uses 0.5, but
#'   keeps a set of at most 2% of the locus and 50 variants, which localises its signal even so.
#'   A set without LD has a purity of `NA`, and is kept up to half of the locus or 50 variants.
#' @return A data frame with a row for each set: `signal` (its index in `fit$signals`), the `lead`
#'   variant, `size`, the `coverage` reached, `purity` (the minimum absolute correlation within it),
#'   and the list column `variants`, best first. The attribute `no_signal` is the probability of
#'   no causal variant, and `reason` says why there is no set, if there is none. For
#'   [combine_studies()], `acts_in_<study>` is the probability that the signal acts in that study.
#' @export
#' @examples
#' fit <- finemap(locus_joint(est_log_ors, solve(est_cov_mat)), seed = 1)
#' credible_sets(fit)
#' credible_sets(fit, coverage = 0.5)$variants
credible_sets <- function(fit, coverage = 0.95, min_purity = NULL) {
  check_fit(fit)
  coverage <- check_probability(coverage, "coverage")
  max_exempt_size <- if (is.null(min_purity)) min(0.02 * sum(fit$variants$kept), 50) else 0
  max_unknown_purity_size <- max(sum(fit$variants$kept) / 2, 50)
  min_purity <- check_between(min_purity %||% 0.5, "min_purity", 0, 1)
  size <- vapply(fit$signals, compute_set_size, integer(1), coverage, fit$variants)
  purity <- vapply(seq_along(size), function(k) fit$signals[[k]]$purity[size[k]], numeric(1))
  is_pure <- purity >= min_purity | is.na(purity) & !is.na(size) & size <= max_unknown_purity_size
  is_conditioned_on <- vapply(fit$signals, function(x) x$variants[1] %in% fit$condition_on, NA)
  reported <- which((is_pure | size <= max_exempt_size) & !is_conditioned_on)
  get_set_field <- function(field) {
    lapply(reported, function(k) fit$signals[[k]][[field]][seq_len(size[k])])
  }
  variants <- lapply(get_set_field("variants"), function(rows) fit$variants$id[rows])
  columns <- list(
    signal = reported, lead = vapply(variants, `[`, character(1), 1), size = size[reported],
    coverage = pmin(vapply(get_set_field("probability"), sum, numeric(1)), 1),
    purity = purity[reported]
  )
  activity <- compute_signal_activity(fit, fit$signals[reported])
  structure(
    list2DF(c(columns, activity, list(variants = variants))),
    no_signal = fit$sizes$posterior[1],
    reason = if (length(reported) == 0) explain_missing_sets(fit, coverage, purity),
    class = c("lapmap_sets", "data.frame")
  )
}

# The number of variants in the credible set of `signal`, or NA if it never reaches `coverage`.
compute_set_size <- function(signal, coverage, variants) {
  size <- match(TRUE, cumsum(signal$probability) >= coverage)
  if (is.na(size)) {
    return(size)
  }
  abs_z <- abs(variants$z[signal$variants])
  pip <- variants$pip[signal$variants]
  # A variant with the lead's |z| is included unless its PIP is much lower, as with a lower prior
  # weight.
  is_tied <- abs(abs_z - abs_z[1]) <= 1e-9 * abs_z[1] & pip > 0.6 * pip[1]
  max(size, which(is_tied))
}

explain_missing_sets <- function(fit, coverage, purity) {
  null_probability <- fit$sizes$posterior[1]
  max_probability <- max(
    0, vapply(fit$signals, function(signal) sum(signal$probability), numeric(1))
  )
  reason <- if (!any(fit$variants$kept)) {
    "The locus has no variants to analyse."
  } else if (null_probability > 1 - coverage) {
    "The evidence for any signal is too weak."
  } else if (all(is.na(purity))) {
    paste0(
      "No group of variants in LD holds a signal with probability ", coverage,
      if (max_probability > 0) paste0("; the best has ", signif(max_probability, 2)), "."
    )
  } else {
    paste0(
      "The signal cannot be localised: its set has purity ",
      signif(max(purity, na.rm = TRUE), 2), "."
    )
  }
  paste0(reason, " P(no signal) = ", signif(null_probability, 2), ".")
}

#' @export
print.lapmap_sets <- function(x, ...) {
  if (nrow(x) == 0) {
    cat("No credible sets. ", attr(x, "reason"), "\n", sep = "")
    return(invisible(x))
  }
  displayed <- as.data.frame(x)
  if (is.list(displayed[["variants"]])) {
    displayed$variants <- vapply(displayed$variants, format_truncated_list, character(1), n = 3)
  }
  print(displayed, digits = 3, row.names = FALSE)
  invisible(x)
}

# Each of `sets` as row indices of `fit$variants`. Ids are ambiguous, because a dropped row may
# share one.
get_set_rows <- function(fit, sets) {
  Map(function(signal, size) signal$variants[seq_len(size)], fit$signals[sets$signal], sets$size)
}
