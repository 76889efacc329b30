# Changes the prior weights of a fit by importance sampling of its models, without refitting.
#
# A variant with a small PIP is in too few sampled models for its own weight to be averaged out. So
# such variants are pooled, within each signal and outside all of them: a pool has their mean
# weight, and its posterior mass is divided in proportion to PIP times weight.

max_pooled_pip <- 0.02

# The models of `fit` with pools as their members. `pool` and `pip` have an entry for each row of
# `fit$variants`. A variant that is not pooled is its own pool, and one in every model is omitted.
pool_models <- function(fit) {
  pip <- data.table::fcoalesce(fit$variants$pip, 0)
  labels <- numeric(length(pip))
  for (k in seq_along(fit$signals)) labels[fit$signals[[k]]$variants] <- -k
  labels[pip >= max_pooled_pip] <- which(pip >= max_pooled_pip)
  pool <- match(labels, unique(labels))
  is_free <- !fit$models$members %in% fit$condition_on
  pip[fit$condition_on] <- 0
  list(
    pip = pip, pool = pool, members = pool[fit$models$members[is_free]],
    size = fit$models$size - length(fit$condition_on), probability = fit$models$probability
  )
}

# The sums of the rows of `values` for each of the `groups` from 1 to `group_count`, as a matrix.
sum_by_group <- function(values, groups, group_count) {
  sums <- matrix(0, group_count, NCOL(values))
  sums[tabulate(groups, group_count) > 0, ] <- rowsum(values, groups)
  sums
}

# The posterior of the pooled `models` when each variant's prior odds are multiplied by `ratio`.
# Returns each model's `probability`, each pool's mean `ratio` and expected number of members,
# `mass`, each variant's `share` of its pool, and the log of the normalising constant.
reweight_pooled_models <- function(models, ratio) {
  sums <- sum_by_group(cbind(models$pip, models$pip * ratio), models$pool, max(models$pool))
  pool_ratio <- ifelse(sums[, 2] > 0, sums[, 2] / sums[, 1], 1)
  c(
    reweight_models(models, pool_ratio),
    list(ratio = pool_ratio, share = models$pip * ratio / pmax(sums[models$pool, 2], 1e-300))
  )
}

reweight_models <- function(models, ratio) {
  .Call(wrap__reweight_models, models, log(ratio))
}

# The expected products of the numbers of times that a model has each of `member_count` members.
compute_second_moments <- function(models, member_count) {
  matrix(.Call(wrap__second_moments, models, member_count), member_count)
}

# Returns `fit` for prior odds that are multiplied by `rate` times each variant's `ratio`, whose
# prior mean is 1. `locus` is that of the fit, and gives the LD of the signals.
reweight_fit <- function(fit, ratio, rate, locus, threads) {
  ratio <- replace(ratio * rate, fit$condition_on, 1)
  models <- pool_models(fit)
  before <- reweight_pooled_models(models, rep(1, length(ratio)))
  after <- reweight_pooled_models(models, ratio)
  # A pool that is in no sampled model has a negligible probability.
  mass_ratio <- ifelse(before$mass > 0, after$mass / before$mass, pmin(after$ratio, 1)) /
    after$ratio
  pip <- pmin(fit$variants$pip * ratio * mass_ratio[models$pool], 1)
  pip[fit$condition_on] <- 1
  fit$variants <- replace_pips(fit$variants, pip)

  fit[c("sizes", "log_evidence")] <- reweight_sizes(fit, after, rate)
  fit$models$probability <- calibrate_models(
    fit$models, reweight_models(fit$models, ratio)$probability, pip, threads
  )
  top <- fit$top_models
  top_weights <- reweight_models(top, ratio)
  top$probability <- top_weights$probability *
    exp(min(top_weights$log_normaliser - after$log_normaliser, 0))
  sorted <- order(top$probability, decreasing = TRUE)
  fit$top_models <- c(
    list(members = get_set_members(top, sorted)),
    subset_columns(top[c("size", "probability", "log_bf")], sorted)
  )
  signals <- lapply(fit$signals, rank_signal_variants, fit, locus)
  probabilities <- vapply(signals, function(signal) sum(signal$probability), 0)
  # As after finemap(): the probable signals keep their order, and the others follow by probability.
  fit$signals <- signals[order(-pmin(probabilities, 0.95))[seq_len(sum(probabilities >= 0.1))]]
  fit
}

# An effect's moments given that its variant is causal are taken to be unchanged.
replace_pips <- function(variants, pip) {
  factor <- ifelse(variants$pip > 0, pip / variants$pip, 1)
  mean_square <- factor * (variants$sd^2 + variants$mean^2)
  variants$mean <- factor * variants$mean
  variants$sd <- sqrt(pmax(mean_square - variants$mean^2, 0))
  variants$pip_se <- factor * variants$pip_se
  variants$pip <- pip
  variants
}

# Adjusts each model's `probability` so that their margins match those of `pip` that exceed 0.001.
calibrate_models <- function(models, probability, pip, threads) {
  models$probability <- pmax(probability, 1e-300)
  targets <- ifelse(is_true(pip > 1e-3), pip, NaN)
  calibrate <- function(runtime) .Call(wrap__calibrate_models, models, targets, runtime)
  call_rust_job(calibrate, "Reweighting", threads)
}

# The `sizes` and the `log_evidence` of `fit` under the `reweighted` models.
reweight_sizes <- function(fit, reweighted, rate) {
  sizes <- fit$sizes
  sums <- sum_by_group(
    cbind(fit$models$probability, reweighted$probability), fit$models$size + 1L, nrow(sizes)
  )
  prior_factors <- rate^(sizes$size - length(fit$condition_on))
  factors <- ifelse(
    sums[, 1] > 0, sums[, 2] / sums[, 1] * exp(reweighted$log_normaliser), prior_factors
  )
  log_evidence <- fit$log_evidence +
    log(stats::weighted.mean(factors[-1], sizes$posterior[-1] + 1e-300)) -
    log(stats::weighted.mean(prior_factors[-1], sizes$prior[-1]))
  sizes$prior <- proportions(sizes$prior * prior_factors)
  sizes$posterior <- proportions(sizes$posterior * factors)
  sizes$log_mean_bf <- sizes$log_mean_bf + log(factors / prior_factors)
  list(sizes, log_evidence)
}

# Sorts the variants of `signal` by the PIPs of `fit`, and recomputes what depends on their order.
rank_signal_variants <- function(signal, fit, locus) {
  # The rows of the fit are the first rows of the locus.
  kept_indices <- replace(cumsum(locus$variants$kept), !locus$variants$kept, NA)
  in_ld <- is_true(locus$ld$factor[kept_indices] != 0)[seq_along(signal$r)]
  rows <- signal$variants[order(-fit$variants$pip[signal$variants])]
  if (rows[1] != signal$variants[1]) {
    signal$r <- get_ld_column(locus$ld, kept_indices[rows[1]])[kept_indices][seq_along(signal$r)]
  }
  # Variants in weak LD with the lead are ranked last, unless 95% coverage requires them.
  is_weak <- is_true(abs(signal$r[rows]) < 0.5) & in_ld[rows] & in_ld[rows[1]]
  if (any(is_weak) && sum(compute_coverage_increments(fit$models, rows[!is_weak])) >= 0.95) {
    rows <- c(rows[!is_weak], rows[is_weak])
  }
  signal$variants <- rows
  signal$probability <- compute_coverage_increments(fit$models, rows)
  r <- abs(get_ld_block(locus$ld, kept_indices[rows], kept_indices[utils::head(rows, 100)]))
  top <- seq_len(ncol(r))
  r[top, ][upper.tri(diag(ncol(r)), diag = TRUE)] <- 1
  r[!in_ld[rows], ] <- 1
  r[, !in_ld[rows[top]]] <- 1
  signal$purity <- cummin(r[cbind(seq_along(rows), max.col(-r, "first"))])
  if (all(in_ld[fit$variants$kept])) signal else mask_missing_ld(signal, in_ld)
}

# For each of `rows`, the probability of the `models` that contain it and no earlier one.
compute_coverage_increments <- function(models, rows) {
  .Call(wrap__coverage_increments, models, rows)
}
