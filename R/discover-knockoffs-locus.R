# The knockoff statistics of one locus.
#
# With z ~ N(R b, R), independent noise e ~ N(0, R) and the screening fraction f, the parts
#   screening = sqrt(f) z + sqrt(1 - f) e    and    test = sqrt(1 - f) z - sqrt(f) e
# are independent, and z = sqrt(f) screening + sqrt(1 - f) test. Knockoffs are drawn for `test`
# alone. Adding `screening` back to variants and knockoffs alike gives z and knockoffs of z whose
# separation is (1 - f) D, and given `screening`, null groups are still exchangeable.

# Screening keeps the variants with at least this PIP, or one over their number if that is less. Its
# prior expects a tenth of the usual number of causal variants, which removes the diffuse PIPs of
# variants near no signal and barely changes those within a signal.
min_screening_pip <- 1e-3
screening_prior_ratio <- 0.1

# The PIPs only rank groups, so their error lowers the power but cannot raise the error rate.
knockoff_pip_tolerance <- 0.05

# Returns, for each resolution, `groups` of ids and their `statistics`.
compute_locus_statistics <- function(task, settings, context) {
  settings <- c(settings, context[c("seed", "threads")])
  block <- screen_knockoff_block(task$locus, task$index, settings)
  lapply(seq_along(block$partitions), function(resolution_index) {
    list(
      groups = unname(split(get_kept_ids(task$locus), block$partitions[[resolution_index]])),
      statistics = compute_group_statistics(block, resolution_index, settings)
    )
  })
}

# Returns `partitions`, with a label for every variant, and the indices of the `screened` variants
# with their `z`, `test_z` and `ld`.
screen_knockoff_block <- function(locus, block_index, settings) {
  variant_count <- length(locus$z)
  ld <- allocate_matrix(variant_count, variant_count)
  stream <- list(seed = settings$seed, block_index = block_index, step_index = 0L)
  block <- call_rust_job(
    function(runtime) {
      .Call(wrap__prepare_knockoffs, encode_locus(locus), settings$resolutions, stream, ld, runtime)
    },
    "Preparing knockoffs", settings$threads, get_kept_ids(locus)
  )
  fraction <- settings$screening_fraction
  prior_prob <- get_default_prior_prob(variant_count)
  screened <- seq_len(variant_count)
  if (fraction > 0) {
    screening_z <- sqrt(fraction) * block$z + sqrt(1 - fraction) * block$noise
    pip <- sample_consistent_pips(screening_z, ld, screening_prior_ratio * prior_prob, settings)
    screened <- which(pip >= min(min_screening_pip, 1 / variant_count))
  }
  list(
    partitions = block$partitions, screened = screened, prior_prob = prior_prob, stream = stream,
    z = block$z[screened], ld = ld[screened, screened, drop = FALSE],
    test_z = (sqrt(1 - fraction) * block$z - sqrt(fraction) * block$noise)[screened]
  )
}

# A statistic for each group of a partition, in the order of the labels. `compute_importance()`
# scores every variant and knockoff.
compute_group_statistics <- function(block, resolution_index, settings,
                                     compute_importance = sample_consistent_pips) {
  labels <- as.integer(factor(block$partitions[[resolution_index]]))
  statistics <- double(max(labels))
  if (length(block$screened) == 0) {
    return(statistics)
  }
  rows <- order(labels[block$screened])
  tested <- rle(labels[block$screened][rows])
  ld <- block$ld[rows, rows, drop = FALSE]
  test_z <- block$test_z[rows]
  stream <- replace(block$stream, "step_index", resolution_index)
  knockoffs <- call_rust_job(
    function(runtime) .Call(wrap__sample_knockoffs, test_z, ld, tested$lengths, stream, runtime),
    "Sampling knockoffs", settings$threads
  )

  test_fraction <- 1 - settings$screening_fraction
  shift <- sqrt(test_fraction) * (knockoffs$z - test_z)
  is_swapped <- rep(knockoffs$is_swapped, tested$lengths)
  cross_ld <- ld - test_fraction * knockoffs$separation
  importance <- compute_importance(
    block$z[rows] + c(shift * is_swapped, shift * !is_swapped),
    rbind(cbind(ld, cross_ld), cbind(cross_ld, ld)), block$prior_prob / 2, settings
  )
  difference <- (importance[seq_along(rows)] - importance[-seq_along(rows)]) * (1 - 2 * is_swapped)
  replace(statistics, tested$values, rowsum(difference, inverse.rle(tested)))
}

# The PIPs of z-scores whose covariance is exactly `ld`.
sample_consistent_pips <- function(z, ld, prior_prob, settings) {
  variants <- list2DF(list(id = as.character(seq_along(z)), z = z, kept = rep(TRUE, length(z))))
  locus <- new_locus(variants, z, rep(1, length(z)), ld, has_se = FALSE)
  locus$consistent <- TRUE
  prior <- prior_laplace()
  fit_settings <- build_fit_settings(
    locus, prior,
    prior_prob = prior_prob, method = "sample", tol = knockoff_pip_tolerance, seed = settings$seed
  )
  run_finemap(locus, prior, fit_settings, settings$threads)$variants$pip
}
