# Checks that use z-scores to detect squared LD, odds ratios given as `beta`, and inconsistent
# duplicate rows.

# An evenly spaced sample of this many variants has 1,770 pairs, enough to show sampling noise.
noise_sample_count <- 60
# The |r| that is above rounding error and within the sampling error of most panels.
near_zero_range <- c(1e-7, 0.02)
# If signed, this many distinct values near zero are all positive with probability 1e-6.
min_near_zero_count <- 20
# Correlations that agree to this many digits are one value, as in single precision.
distinct_r_digits <- 6
# Smaller differences between correlations are floating-point error.
tie_tolerance <- 1e-9
# Away from the diagonal, estimated |r| increases at half of its steps and a formula's at none.
min_increasing_fraction <- 0.25
# A power law has few distinct steps between sorted log values: at most this many, to these digits.
max_formula_step_count <- 10
log_step_digits <- 3
# A residual that the strongest 100 pairs reach by chance in under 1% of loci.
min_contradicting_residual <- 4
# Just over the median |residual| of pairs that fit, which is 0.67.
max_median_residual <- 0.8

# Opposed effects that exceed the largest z by this factor need an improbably close cancellation.
max_joint_effect_factor <- 2

# Null odds ratios are about 1 / se standard errors from 0, many times their distance from 1.
min_odds_ratio_z_factor <- 4
# Among odds ratios, some variant is within this many standard errors of 1.
max_null_log_z <- 2
# Fewer true betas than this can all be positive and near 1 by chance.
min_conclusive_beta_count <- 10
# In such a small table, odds ratios must show a signal with at least this |z|.
min_signal_log_z <- 4
# Above this r, nearly equal z-scores are expected of betas and of odds ratios alike.
max_discriminating_correlation <- 0.92

# Raises an error if `ld`, a matrix with no negative entry, appears to hold r^2 or |r|. That is only
# a warning if two opposed signals explain the z-scores too.
check_not_squared <- function(ld, z) {
  is_noiseless <- length(z) > 1 && lacks_sampling_noise(ld)
  if (length(z) < 2 || !(is_noiseless || is_root_better_fit(ld, z))) {
    return(invisible())
  }
  advice <- paste(
    "fine-mapping needs the signed r. In PLINK use `--r square` or `--r-unphased square`, or pass",
    "the genotypes as `ld`. If it is signed, pass `read_ld(ld, signed = TRUE)`."
  )
  if (is_noiseless || !fits_two_signals(ld, z)) {
    stop_input(
      "`ld` looks squared: it has no negative entry, as if it held r^2 or |r|, and ", advice
    )
  }
  warn_lapmap(
    "`ld` has no negative entry, so z-scores of opposite sign are taken as two signals. That is ",
    "wrong if it holds r^2 or |r|: ", advice
  )
}

# Estimated correlations near zero are negative half of the time. A matrix written from a formula
# is identified by its few distinct values, or by a monotone decay from the diagonal.
lacks_sampling_noise <- function(ld) {
  count <- length(ld$index)
  sampled <- order(ld$index)[unique(round(seq(1, count, length.out = noise_sample_count)))]
  r <- abs(get_ld_block(ld, sampled, sampled))
  below <- lower.tri(r)
  # Linked variants share the sign of their correlation with a third, so only the first counts.
  is_distinct <- rowSums(below & r > min_linked_correlation, na.rm = TRUE) == 0
  is_near_zero <- below & r > near_zero_range[1] & r < near_zero_range[2] &
    outer(is_distinct, is_distinct)
  near_zero <- unique(signif(r[is_near_zero], distinct_r_digits))
  is_increasing <- diff(r)[below[-nrow(r), , drop = FALSE]] > tie_tolerance
  steps <- diff(sort(log(near_zero)))
  length(near_zero) >= min_near_zero_count && mean(is_increasing) > min_increasing_fraction &&
    length(unique(round(steps, log_step_digits))) > max_formula_step_count
}

# Whether some z has the wrong sign for the matrix, and square roots of either sign explain the
# z-scores well, and better than swapped alleles do.
is_root_better_fit <- function(ld, z) {
  pairs <- find_linked_pairs(ld, z)
  weak <- z[pairs$weak]
  strong <- z[pairs$strong]
  opposed <- weak * strong * pairs$r < 0 &
    abs(compute_pair_residual(weak, strong, pairs$r)) > min_contradicting_residual
  compute_log_density <- function(r) sum(log(compute_pair_density(abs(weak), abs(strong), r)))
  root <- sqrt(abs(pairs$r))
  root_residual <- compute_pair_residual(abs(weak), abs(strong), root)
  any(opposed) && compute_log_density(root) > compute_log_density(abs(pairs$r)) &&
    stats::median(abs(root_residual[opposed])) < max_median_residual
}

# Whether the matrix as it is explains the z-scores by two effects that do not mostly cancel.
fits_two_signals <- function(ld, z) {
  top <- find_top_indices(z, linked_variant_count)
  r <- get_ld_block(ld, top, top)
  z <- z[top]
  second <- which.max(abs(compute_pair_residual(z, z[1], r[, 1]))[-1]) + 1
  if (!isTRUE(abs(r[second, 1]) < near_perfect_correlation)) {
    return(FALSE)
  }
  signals <- c(1, second)
  weights <- r[, signals] %*% solve(r[signals, signals])
  explained <- sqrt(pmin(rowSums(weights * r[, signals]), 1))
  residuals <- (z - weights %*% z[signals]) / compute_pair_sd(z[1], explained)
  all(abs(solve(r[signals, signals], z[signals])) < max_joint_effect_factor * abs(z[1])) &&
    all(abs(residuals) < min_contradicting_residual)
}

# Odds ratios are all positive, and near 1 for null variants. A few true betas can meet that
# test too, so these must also show a signal after a log transform and be inconsistent with a single
# signal before it.
check_not_odds_ratios <- function(stats, ld) {
  beta <- stats$beta[ld$rows]
  se <- stats$se[ld$rows]
  if (length(beta) < 2 || !isTRUE(all(beta > 0 & se > 0))) {
    return(invisible())
  }
  given_z <- beta / se
  log_z <- abs(log(beta)) / se
  is_suspect <- stats::median(given_z) > min_odds_ratio_z_factor * max(stats::median(log_z), 1) &&
    min(log_z) < max_null_log_z
  if (is_suspect && length(beta) < min_conclusive_beta_count) {
    pairs <- find_linked_pairs(ld, given_z)
    residual <- given_z[pairs$weak] - pairs$r * given_z[pairs$strong]
    is_suspect <- max(log_z) > min_signal_log_z && !all(
      pairs$r > max_discriminating_correlation |
        abs(residual) < max_fitting_residual * sqrt(pmax(1 - pairs$r^2, 0))
    )
  }
  if (is_suspect) {
    stop_input(
      "`beta` looks like odds ratios: every value is positive, and they centre on ",
      signif(stats::median(beta), 3), ". Log-transform them, or name the column `odds_ratio`. ",
      "If they are betas, add their p-values as a column `p`."
    )
  }
}

find_consistent_duplicates <- function(ld, z, duplicates, others) {
  r <- get_ld_block(ld, duplicates, others)
  nearest <- which.max(abs(r[1, ]))
  if (length(nearest) == 1 && abs(r[1, nearest]) > min_linked_correlation) {
    residuals <- compute_pair_residual(z[duplicates], z[others[nearest]], r[, nearest])
    which(abs(residuals) < max_fitting_residual)
  }
}
