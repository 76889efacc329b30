# Rows whose statistics underflowed or are missing: recovery, and a report of those that are lost.

# The |z| of p = 5e-8.
significant_z <- 5.45
# The fewest complete rows from which a standard error is predicted.
min_predictor_count <- 10

is_usable_se <- function(se) {
  is.finite(se) & se > 0
}

# Returns `stats` with the missing `beta` and `se` that its other columns determine; `z`, on which
# the model is fitted; and `strength`, |z| or, for a row without one, a prediction of it.
recover_statistics <- function(stats, change_log) {
  columns <- list(ci_lower = NULL, ci_upper = NULL, chisq = NULL, score_z = NULL)
  fields <- c("beta", "se", "z", "neg_log10_p", "rounding_variance")
  resolved <- resolve_z_scores(
    c(columns, .subset(stats, fields)), nrow(stats), keeps_conflicting_z = FALSE
  )
  z <- resolved$z
  stats$rounding_variance <- resolved$rounding_variance
  rows <- if (has_standard_errors(stats)) which(!is_usable_se(stats$se) | !is.finite(stats$beta))
  if (length(rows) == 0) {
    return(list(stats = stats, z = z, strength = abs(z)))
  }
  prediction <- predict_standard_errors(stats, rows)
  beta <- stats$beta[rows]
  predicted_z <- beta / prediction$se
  # A failed test can have any beta, so a prediction needs a sign that the test underflowed.
  is_top <- is_true(abs(predicted_z) > max(abs(z), significant_z, na.rm = TRUE))
  neg_log10_p <- stats$neg_log10_p[rows]
  is_underflowed <- neg_log10_p >= find_p_limit(stats$neg_log10_p) |
    (is_top & stats$se[rows] == 0 & neg_log10_p %in% c(0, NA))
  is_predicted <- is_true(is.na(z[rows]) & is_underflowed & prediction$is_modelled & beta != 0)
  z[rows[is_predicted]] <- predicted_z[is_predicted]
  stats$rounding_variance[rows[is_predicted]] <-
    predicted_z[is_predicted]^2 * prediction$log_variance
  is_guessed <- is_top & is.na(z[rows])
  strength <- replace(abs(z), rows[is_guessed], abs(predicted_z[is_guessed]))
  discard_unusable <- function(se) replace(se, !is_usable_se(se), NA)
  se <- data.table::fcoalesce(
    discard_unusable(stats$se[rows]), discard_unusable(abs(beta / z[rows])), prediction$se
  )
  is_recovered <- is.finite(z[rows]) & !is.na(se)
  stats$se[rows[is_recovered]] <- se[is_recovered]
  stats$beta[rows[is_recovered]] <- (z[rows] * se)[is_recovered]
  record_change(
    change_log, rows[is_recovered], "recovered",
    "its effect or standard error is missing or zero, so its z-score is from its other columns"
  )
  list(stats = stats, z = z, strength = strength)
}

# Predicts the `se` of `rows` as c / sqrt(n f (1 - f)), with c and the `log_variance` of the error
# from the other rows. A row that `is_modelled` has a frequency f; the rest get the median `se`.
predict_standard_errors <- function(stats, rows) {
  frequency <- if (has_values(stats$frequency)) stats$frequency else stats[["maf"]] %||% NA
  n <- if (has_values(stats$n)) fill_with_median(stats$n) else 1
  log_scale <- rep_len(suppressWarnings(-log(n * frequency * (1 - frequency)) / 2), nrow(stats))
  is_usable <- is_usable_se(stats$se)
  residuals <- log(stats$se[is_usable]) - log_scale[is_usable]
  residuals <- residuals[is.finite(residuals)]
  is_modelled <- is.finite(log_scale[rows]) & length(residuals) >= min_predictor_count
  modelled_se <- exp(log_scale[rows] + stats::median(residuals))
  list(
    se = as.double(ifelse(is_modelled, modelled_se, stats::median(stats$se[is_usable]))),
    is_modelled = is_modelled, log_variance = stats::mad(residuals)^2
  )
}

fill_with_median <- function(x) {
  if (anyNA(x)) replace(x, is.na(x), stats::median(x, na.rm = TRUE)) else x
}

# Without a causal variant, fine-mapping attributes its signal to a proxy. This names the lead
# variant if it was dropped, and every significant one of the `unusable` rows.
warn_if_signal_dropped <- function(stats, strength, unusable, change_log) {
  covered <- change_log$covered %||% seq_along(strength)
  max_kept_z <- max(strength[change_log$kept], 0)
  unusable <- intersect(unusable, covered)
  strength[unusable] <- pmax(
    strength[unusable], abs(stats$z[unusable]), convert_p_to_z(stats$neg_log10_p[unusable]),
    na.rm = TRUE
  )
  lead <- covered[which.max(strength[covered])]
  lead <- lead[strength[lead] > max(1.001 * max_kept_z, 4)]
  lost <- union(lead, unusable[which(strength[unusable] > significant_z)])
  if (length(lost) > 0) {
    warn_lapmap(
      if (length(lead) > 0) "The lead variant was" else "Significant variants were",
      " dropped (|z| = ", signif(max(strength[lost]), 3), "; the largest remaining is ",
      signif(max_kept_z, 3), "), so credible sets may miss the causal variant. See `$changes`.",
      variants = stats$id[lost]
    )
  }
}
