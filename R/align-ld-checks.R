# Validation and repair of a user-supplied LD matrix. `ld` is as in align-ld-view.R.

# `z` and `coordinates` have an entry for each row of the statistics. `coordinates` is evaluated
# lazily, and only for a matrix with zeros.
check_ld_matrix <- function(ld, z, change_log, signed, coordinates) {
  scan <- scan_ld(ld)
  triangle <- detect_single_triangle(scan)
  if (!is.null(triangle)) {
    record_change(
      change_log, NA_integer_, "repaired", paste("LD had only its", triangle, "triangle")
    )
    ld <- symmetrise_ld(ld, triangle, diagonal_placeholders = c(0, 0.5, NA, NaN))
    scan <- scan_ld(ld)
  }
  undefined <- find_undefined_variants(ld, scan, z)
  if (length(undefined) > 0) {
    exclude_from_ld(
      change_log, ld$rows[undefined], "its LD is missing, as for a monomorphic variant"
    )
    ld <- subset_ld_to_kept(ld, change_log)
    scan <- scan_ld(ld)
  }
  check_diagonal(ld, change_log$ids)
  excess <- check_correlation_range(ld, scan, change_log$ids)
  if (!scan$symmetric) ld <- repair_asymmetry(ld, change_log)
  if (!signed && min(scan$above$least, 0) == 0) check_not_squared(ld, z[ld$rows])
  check_not_truncated(ld, z[ld$rows], subset_columns(coordinates, ld$rows), change_log$ids[ld$rows])
  repair_indefinite(ld, excess, z[ld$rows], change_log)
}

scan_ld <- function(ld) {
  call_rust_job(function(runtime) .Call(wrap__scan_ld, ld$values, ld$index, runtime), "Checking LD")
}

detect_single_triangle <- function(scan) {
  is_filled <- c(lower = any(scan$below$largest > 0), upper = any(scan$above$largest > 0))
  if (sum(is_filled) == 1) names(which(is_filled))
}

# The only function that copies the matrix. If every diagonal entry is in `diagonal_placeholders`,
# the diagonal becomes 1.
symmetrise_ld <- function(ld, triangle, diagonal_placeholders = NULL) {
  diagonal <- get_ld_diagonal(ld)
  variant_count <- length(ld$index)
  values <- allocate_matrix(variant_count, variant_count)
  call_rust_job(function(runtime) {
    .Call(wrap__symmetrise_ld, ld$values, ld$index, triangle, values, runtime)
  }, "Checking LD")
  if (!all(diagonal %in% diagonal_placeholders)) {
    values[cbind(seq_len(variant_count), seq_len(variant_count))] <- diagonal
  }
  ld$values <- values
  ld$index <- seq_len(variant_count)
  ld
}

# The indices of all-zero columns, and of a small set of variants that covers every missing entry.
find_undefined_variants <- function(ld, scan, z) {
  diagonal <- get_ld_diagonal(ld)
  is_unlinked <- scan$above$largest == 0 & scan$below$largest == 0
  is_empty <- is_unlinked & (diagonal %in% c(0, NA, NaN) | are_zeros_missing(ld, is_unlinked))
  missing_counts <- scan$above$missing + scan$below$missing
  if (all(missing_counts == 0)) {
    return(which(is_empty))
  }
  priority <- ifelse(is_empty, -1, abs(z[ld$rows]))
  union(
    which(is_empty),
    get_rust_value(.Call(wrap__cover_missing_ld, ld$values, ld$index, missing_counts, priority))
  )
}

# A panel has no LD for a monomorphic variant, which is often written as zeros. That is so for a
# minority of the variants of a matrix whose other entries, being estimates, are seldom exactly 0.
are_zeros_missing <- function(ld, is_unlinked) {
  linked <- which(!is_unlinked)
  if (!any(is_unlinked) || length(linked) < max(20, 4 * sum(is_unlinked))) {
    return(FALSE)
  }
  sampled <- ld$index[linked[round(seq(1, length(linked), length.out = 20))]]
  mean(ld$values[sampled, sampled] %in% 0) < 0.25
}

check_diagonal <- function(ld, ids) {
  diagonal <- get_ld_diagonal(ld)
  invalid_indices <- which(abs(diagonal - 1) > max_rounding_error)
  if (length(invalid_indices) > 0) {
    stop_input(
      "`ld` must be a correlation matrix, but its diagonal holds ",
      signif(diagonal[invalid_indices[1]], 4), ". If it holds covariances, pass `cov2cor(ld)`.",
      variants = ids[ld$rows[invalid_indices]]
    )
  }
}

# Returns the amount by which each variant's largest |r| exceeds 1.
check_correlation_range <- function(ld, scan, ids) {
  excess <- pmax.int(scan$above$largest, scan$below$largest, 1) - 1
  if (any(excess > max_rounding_error)) {
    stop_input(
      "`ld` must hold correlations between -1 and 1, but one has absolute value ",
      signif(1 + max(excess), 4), ".",
      variants = ids[ld$rows[excess > max_rounding_error]]
    )
  }
  excess
}

repair_asymmetry <- function(ld, change_log) {
  asymmetry <- call_rust_job(function(runtime) {
    .Call(wrap__ld_asymmetry, ld$values, ld$index, runtime)
  }, "Checking LD")
  description <- paste("its two triangles differ by up to", signif(asymmetry$gap, 2))
  if (asymmetry$gap > max_rounding_error) {
    stop_input(
      "`ld` must be symmetric, but ", description, ".",
      variants = change_log$ids[ld$rows[asymmetry$pair]]
    )
  }
  # Single-precision rounding error is below this threshold and does not justify a copy.
  if (asymmetry$gap < 2e-7) {
    return(ld)
  }
  record_change(
    change_log, NA_integer_, "repaired", paste("LD was averaged with its transpose:", description)
  )
  symmetrise_ld(ld, "mean")
}

# A pair or triple whose smallest eigenvalue is -d becomes valid when d is added to its diagonal.
# Scaling back to a correlation matrix divides each variant's r by sqrt(1 + d).
repair_indefinite <- function(ld, excess, z, change_log) {
  triples <- get_rust_value(.Call(wrap__triple_defects, ld, find_top_indices(z, 50)))
  if (any(triples$defects > max_rounding_error)) {
    r <- get_unscaled_ld(ld, triples$worst[c(1, 1, 2)], triples$worst[c(2, 3, 3)])
    stop_input(
      "`ld` is not a valid correlation matrix: no three variants can have the correlations ",
      paste(signif(r, 3), collapse = ", "), " (an eigenvalue of ", signif(-max(triples$defects), 2),
      "). Compute all of it from the same individuals, or pass their genotypes as `ld`.",
      variants = change_log$ids[ld$rows[triples$worst]]
    )
  }
  repaired <- which(excess > 1e-9 | triples$defects > 1e-5)
  if (length(repaired) > 0) {
    defect <- pmax(excess, triples$defects)[repaired]
    ld$factor[repaired] <- ld$factor[repaired] / sqrt(1 + defect)
    record_change(change_log, ld$rows[repaired], "repaired", paste(
      "LD was shrunk to remove a rounding defect of up to", signif(max(defect), 2)
    ))
  }
  ld
}
