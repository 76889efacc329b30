# Detection of an estimated LD matrix that was set to 0 between blocks or beyond a band. A signal
# that extends across such a cut would be reported once on each side.

# About the |z| at which a variant that the LD does not link to a signal gets a credible set.
min_signal_z <- 5
# The most variants on each side of a cut whose LD and z-scores describe the cut.
max_cut_window <- 20
# Bounds the cost for a matrix with zeros. Other matrices cost two entries per signal variant.
max_checked_columns <- 500
# A hand-written column has fewer distinct values than this.
min_estimated_value_count <- 10

# `ld` is a matrix, and `coordinates` has the `chromosome` and `position` of its variants.
check_not_truncated <- function(ld, z, coordinates, ids) {
  signals <- which(abs(z) > min_signal_z)
  if (length(signals) < 2 || !has_zero_at_either_end(ld, signals)) {
    return(invisible())
  }
  sorted <- if (anyNA(coordinates$position)) {
    order(ld$index)
  } else {
    order(coordinates$chromosome, coordinates$position, ld$index, method = "radix")
  }
  for (ordering in list(sorted, rev(sorted))) {
    candidates <- signals[which(get_unscaled_ld(ld, signals, ordering[length(ordering)]) == 0)]
    for (variant in candidates[find_top_indices(z[candidates], max_checked_columns)]) {
      partner <- find_signal_beyond_cut(ld, z, coordinates, variant, ordering)
      if (length(partner) > 0) stop_truncated_ld(ids[c(variant, partner)], z[c(variant, partner)])
    }
  }
}

# Whether any of `variants` has r = 0 with the first or the last variant of the matrix.
has_zero_at_either_end <- function(ld, variants) {
  any(ld$values[range(ld$index), ld$index[variants]] == 0, na.rm = TRUE)
}

# The cut is where the correlations of `variant`, in `ordering`, become 0 and stay 0. Returns the
# strongest variant just beyond it, if that has a signal which the LD just before it can explain.
find_signal_beyond_cut <- function(ld, z, coordinates, variant, ordering) {
  r <- abs(ld$values[ld$index[ordering], ld$index[variant]])
  rank <- match(variant, ordering)
  r[rank] <- 1
  bounds <- range(which(r > 0))
  window <- min(max_cut_window, diff(bounds) %/% 4)
  before <- seq(to = bounds[2], length.out = window)
  beyond <- ordering[seq(bounds[2] + 1, length.out = min(window, length(r) - bounds[2]))]
  partner <- beyond[which.max(abs(z[beyond]))]
  expected_z <- abs(z[variant]) * max(r[before][ordering[before] != variant], 0)
  is_truncated <- expected_z > min_signal_z && isTRUE(abs(z[partner]) > min_signal_z) &&
    is_zero_region(ld, partner, ordering[seq_len(rank)], length(r) - bounds[2], window) &&
    !is_separated(coordinates, ordering[bounds], partner) &&
    is_estimated_column(r[bounds[1]:bounds[2]], rank - bounds[1] + 1)
  if (is_truncated) partner
}

# Rounding gives short runs of zeros. A cut also makes `partner` uncorrelated with every one of the
# `preceding` variants, and these and the `run_length` zeros beyond it fill at least two windows.
is_zero_region <- function(ld, partner, preceding, run_length, window) {
  length(preceding) + run_length >= 2 * window && all(get_unscaled_ld(ld, preceding, partner) == 0)
}

# Whether `variant` is on another chromosome than the block with the variants `block_ends`, or is
# further from it than its length, the longest distance at which it shows LD.
is_separated <- function(coordinates, block_ends, variant) {
  distances <- abs(diff(coordinates$position[c(block_ends, variant)]))
  isTRUE(coordinates$chromosome[variant] != coordinates$chromosome[block_ends[2]]) ||
    isTRUE(distances[2] > distances[1])
}

# Unlike a formula's, estimated |r| has many values and does not decay steadily from the diagonal.
is_estimated_column <- function(r, diagonal_index) {
  outward_steps <- diff(r) * ifelse(seq_along(r)[-1] > diagonal_index, 1, -1)
  outward_steps <- outward_steps[abs(outward_steps) > tie_tolerance]
  length(unique(signif(r, distinct_r_digits))) >= min_estimated_value_count &&
    isTRUE(mean(outward_steps > 0) > min_increasing_fraction)
}

stop_truncated_ld <- function(ids, z) {
  stop_input(
    "`ld` has exact zeros between blocks or beyond a band, where its correlations have not ",
    "decayed. Variants on the two sides have z = ", paste(signif(z, 3), collapse = " and "),
    ", so one signal would be reported twice. Pass the LD of the whole region, computed in one ",
    "piece, or reference genotypes. If the blocks are independent, fine-map each on its own.",
    variants = ids
  )
}
