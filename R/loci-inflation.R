# Separates the inflation of genome-wide statistics into confounding and polygenicity.
#
# In a block of variants with LD R, let u be an eigenvector of R with eigenvalue d. The score
# u'z / sqrt(d) has variance `intercept + slope * l`, where l is the sum of its squared correlations
# with the variants. This is LD score regression on principal components, whose scores are
# independent and whose l reaches almost 0. Effects act through l; confounding does not.

# The variants in a block, those on each side that count towards l, and the most blocks.
inflation_block_size <- 200
inflation_flank_size <- 100
max_inflation_block_count <- 50
# Without an effect, a block exceeds this chi-square, times the intercept, with probability 0.003.
max_null_chi_square <- 20
# Inflation up to this is not examined: the blocks cannot resolve it.
min_examined_inflation <- 1.1
# LD beyond the flanks and sparse effects move up to this share of polygenic inflation into the
# intercept.
max_attenuation_ratio <- 0.2
# Beyond this, over 80% of the statistics' variance is not sampling error, and the results would
# rest on the assumption that confounding is Gaussian and uniform along the genome.
max_correctable_inflation <- 5

# The median chi-square statistic over its expected value, on at most a million of the variants.
compute_genomic_inflation <- function(z) {
  z <- z[seq.int(1, by = max(length(z) %/% 1e6, 1), length.out = min(length(z), 1e6))]
  stats::median(z[is.finite(z)]^2) / stats::qchisq(0.5, 1)
}

# TRUE if the variants span many independent regions. One signal can inflate all of a single region.
is_genome_wide <- function(genome) {
  count <- length(genome$keys)
  (length(genome$chromosomes) >= 3 && count >= 4 * inflation_block_size) ||
    (count >= 20 * inflation_block_size && genome$keys[count] - genome$keys[1] >= 1e7)
}

# Returns `intervals` that are spread over the genome, with the `core` of each without its flanks.
# They exclude the variants that stand out even at `genomic_inflation`.
select_inflation_blocks <- function(genome, genomic_inflation) {
  chromosomes <- find_chromosome_ranges(genome)
  block_counts <- ceiling((chromosomes$last - chromosomes$first + 1) / inflation_block_size)
  first <- sequence(block_counts, chromosomes$first, inflation_block_size)
  limits <- lapply(chromosomes, rep, block_counts)
  last <- pmin(first + inflation_block_size - 1, limits$last)
  significant <- which(abs(genome$z) > sqrt(max_null_chi_square * genomic_inflation))
  selected <- setdiff(seq_along(first), findInterval(significant, first))
  selected <- selected[unique(round(seq(
    1, length(selected), length.out = min(length(selected), max_inflation_block_count)
  )))]
  get_intervals <- function(flank_size) {
    new_intervals(
      genome$keys[pmax(first - flank_size, limits$first)[selected]],
      genome$keys[pmin(last + flank_size, limits$last)[selected]]
    )
  }
  list(intervals = get_intervals(inflation_flank_size), core = get_intervals(0))
}

# The `chi_square` and `ld_score` of the `components` and the `variants` of one block, and its
# `peak` chi-square. `rows` are the probe's rows in the block and its flanks, and `core_rows` those
# in the block.
score_inflation_block <- function(probe, rows, core_rows) {
  link <- select_link(probe, core_rows)
  ld <- if (!is.null(link)) load_probe_ld(link, rows)
  core <- utils::head(which(ld$rows %in% core_rows), 2 * inflation_block_size)
  if (length(core) < 2) {
    return(NULL)
  }
  r <- ld$get_block(seq_along(ld$rows), core)
  z <- probe$stats$z[ld$rows[core]]
  decomposition <- eigen(r[core, ], symmetric = TRUE)
  # Sampling error dominates the eigenvalues of a panel below about its variants per individual.
  is_resolved <- decomposition$values > max(0.1, 2 * length(core) / link$size)
  loadings <- decomposition$vectors[, is_resolved, drop = FALSE] %*%
    diag(1 / sqrt(decomposition$values[is_resolved]), sum(is_resolved))
  list(
    components = list(
      chi_square = drop(crossprod(loadings, z))^2, ld_score = colSums((r %*% loadings)^2)
    ),
    variants = list(chi_square = z^2, ld_score = colSums(r^2)), peak = max(probe$stats$z[rows]^2)
  )
}

# Fits chi_square ~ (intercept + slope * ld_score) * chi-square(1), with slope >= 0, by iteratively
# reweighted least squares. Values are capped at 9 times their mean, which limits the influence of
# single large effects and lowers the mean by 0.5%.
regress_on_ld_scores <- function(chi_square, ld_score) {
  expected <- rep(max(stats::median(chi_square) / stats::qchisq(0.5, 1), 0.01), length(chi_square))
  for (iteration in 1:30) {
    response <- pmin(chi_square, 9 * expected) / expected
    design <- cbind(1, ld_score) / expected
    fit <- stats::.lm.fit(design, response)
    if (fit$rank < 2 || fit$coefficients[2] < 0) {
      design <- design[, 1, drop = FALSE]
      fit <- stats::.lm.fit(design, response)
    }
    expected <- pmax(expected * (1 + response - fit$residuals) / 2, 0.01)
  }
  list(intercept = fit$coefficients[1], se = sqrt(2 * solve(crossprod(design))[1, 1]))
}

# Returns `intercept` and its `se`. Both are NA if the LD covers too few of the `blocks`, and `se`
# is infinite if too few of them are free of large effects.
estimate_confounding <- function(probe, blocks) {
  find_rows <- function(intervals) find_keys_in_intervals(probe$stats$key, intervals)
  scores <- Filter(Negate(is.null), Map(
    score_inflation_block, list(probe), find_rows(blocks$intervals), find_rows(blocks$core)
  ))
  estimate <- estimate_intercept(scores)
  # A few large effects do not follow the regression, and would count as confounding.
  while (!is.na(estimate$intercept) && is.finite(estimate$se)) {
    is_null <- extract_field(scores, "peak", 0) < max_null_chi_square * max(estimate$intercept, 1)
    if (all(is_null)) break
    scores <- scores[is_null]
    update <- estimate_intercept(scores)
    if (is.na(update$intercept)) estimate$se <- Inf else estimate <- update
  }
  estimate
}

estimate_intercept <- function(scores) {
  bind_scores <- function(name) data.table::rbindlist(lapply(scores, `[[`, name))
  components <- bind_scores("components")
  if (nrow(components) < 30 || stats::median(components$chi_square) == 0) {
    return(list(intercept = NA_real_, se = NA_real_))
  }
  estimate <- regress_on_ld_scores(components$chi_square, components$ld_score)
  # LD of another population inflates the components but not the variants. Those with the least LD
  # bound the confounding, since they carry the least of the effects.
  variants <- bind_scores("variants")
  chi_square <- variants$chi_square[variants$ld_score <= stats::quantile(variants$ld_score, 0.25)]
  bound <- regress_on_ld_scores(chi_square, 0 * chi_square)
  estimate$intercept <- min(estimate$intercept, bound$intercept + 2 * bound$se)
  estimate
}

# Returns the factor by which to divide the chi-square statistics, and reports it.
choose_inflation_factor <- function(genomic_inflation, estimate) {
  description <- paste0("The genomic inflation of `stats` is ", signif(genomic_inflation, 3))
  override <- "If you know the intercept of LD score regression, pass it as `inflation`."
  if (is.na(estimate$intercept)) {
    report <- if (genomic_inflation > max_correctable_inflation) stop_input else warn_lapmap
    report(
      description, ", and `ld` has too few variants away from the signals to tell confounding ",
      "from polygenicity. Use genome-wide LD. ", override
    )
    return(1)
  }
  description <- paste0(
    description, ", and the intercept of its regression on LD scores is ",
    signif(max(estimate$intercept, 0), 3), " (standard error ", signif(estimate$se, 2), "). "
  )
  margin <- sqrt((3 * estimate$se)^2 + (max_attenuation_ratio * (genomic_inflation - 1))^2)
  if (estimate$intercept < 1 + margin) {
    inform_lapmap(description, "Effects in LD can explain it, so the statistics are not corrected.")
    return(1)
  }
  causes <- paste(
    "That indicates relatedness, population structure, overlapping cohorts or wrong standard",
    "errors. "
  )
  if (estimate$intercept > max_correctable_inflation) {
    stop_input(
      description, causes, "No correction is valid beyond ", max_correctable_inflation,
      ": repeat the association test with a mixed model or principal components. ",
      "If only the standard errors are wrong, pass the intercept as `inflation`."
    )
  }
  warn_lapmap(
    description, causes, "The variances of the estimates were multiplied by the intercept; a ",
    "mixed model would have more power."
  )
  estimate$intercept
}

# Without the variants of large p, the noise is underestimated and causal variants are missing.
check_not_filtered_by_p <- function(genome) {
  z <- genome$z
  if (length(genome$chromosomes) >= 3 && length(z) >= 200 && !any(abs(z) < 1.5, na.rm = TRUE)) {
    stop_input(
      "`stats` has no variant with |z| below 1.5, so it was filtered by p-value. ",
      "Fine-mapping needs every variant of a locus."
    )
  }
}

# Multiplies the variances of the estimates of `locus` by `inflation`.
correct_inflation <- function(locus, inflation) {
  if (inflation == 1) {
    return(locus)
  }
  locus$z <- locus$z / sqrt(inflation)
  locus$se <- locus$se * sqrt(inflation)
  locus$variants$z <- locus$variants$z / sqrt(inflation)
  locus$variants$se <- locus$variants$se * sqrt(inflation)
  if (!is.null(locus$rounding_variance)) {
    locus$rounding_variance <- locus$rounding_variance / inflation
  }
  locus$changes <- rbind(locus$changes, list2DF(list(
    id = NA_character_, action = "rescaled",
    reason = paste("the statistics are inflated by a factor of", signif(inflation, 3))
  )))
  locus
}
