# Simulated loci in numerical regimes that occur in practice. `se` is a typical standard error and
# `z` a typical causal z-score; `link` is the correlation between neighbours.
regimes <- list(
  casp8 = list(lambda = 7.1, se = 0.05, z = 4),
  null = list(lambda = 7.1, se = 0.05, z = 0),
  icogs = list(lambda = 7.1, se = 0.011, z = 6),
  biobank = list(lambda = 7.1, se = 0.002, z = 60),
  narrow_prior = list(lambda = 60, se = 0.12, z = 2),
  wide_prior = list(lambda = 0.5, se = 0.03, z = 4),
  little_data = list(lambda = 7.1, se = 1.6, z = 0.5),
  large_effect = list(lambda = 7.1, se = 0.05, z = 30),
  mixed_se = list(lambda = 7.1, se = 0.07, z = 5, spread = 1.5),
  tight_ld = list(lambda = 7.1, se = 0.035, z = 7, link = 0.9995),
  perfect_ld = list(lambda = 7.1, se = 0.035, z = 9, link = c(1, 1, 0.8)),
  huge_in_ld = list(lambda = 7.1, se = 0.01, z = 200, link = c(1, 0.9999, 0.8)),
  other_units = list(lambda = 0.0071, se = 50, z = 4)
)

# Correlations that decay along the locus, with random allele coding.
simulate_chain_ld <- function(count, link = stats::runif(count, 0.3, 0.99)) {
  distance <- cumsum(-log(link[sample.int(length(link), count, replace = TRUE)]))
  sign <- sample(c(-1, 1), count, replace = TRUE)
  exp(-abs(outer(distance, distance, "-"))) * outer(sign, sign)
}

# Arguments for locus_joint(), with two causal variants.
simulate_estimates <- function(regime, count) {
  ld <- if (is.null(regime$link)) simulate_chain_ld(count) else simulate_chain_ld(
    count, regime$link
  )
  se <- regime$se * exp(stats::rnorm(count, sd = rlang::`%||%`(regime$spread, 0.25)))
  decomposition <- eigen(ld, symmetric = TRUE)
  is_positive <- decomposition$values > 1e-10
  effects <- decomposition$vectors[, is_positive, drop = FALSE] %*% stats::rnorm(
    sum(is_positive), sd = decomposition$values[is_positive]^-0.5
  )
  causal <- sample.int(count, min(count, 2))
  effects[causal] <- effects[causal] + regime$z * stats::rnorm(length(causal))
  list(beta_hat = drop(effects) * se, V_inv = ld / outer(se, se))
}

simulate_locus <- function(regime, count) {
  do.call(locus_joint, simulate_estimates(regime, count))
}

# Disables the noise model, so that the likelihood is exactly z ~ N(R b, R).
mark_consistent <- function(locus) {
  locus$consistent <- TRUE
  locus
}

list_models <- function(count, max_causal) {
  unlist(lapply(seq_len(max_causal), utils::combn, x = count, simplify = FALSE), recursive = FALSE)
}

# PIPs with no null model, from each model's log prior plus log Bayes factor.
compute_exact_pips <- function(count, max_causal, log_weight) {
  models <- list_models(count, max_causal)
  log_weights <- vapply(models, log_weight, numeric(1))
  weights <- exp(log_weights - max(log_weights))
  as.vector(rowsum(rep(weights, lengths(models)), unlist(models))) / sum(weights)
}

compute_gaussian_log_bf <- function(estimates, model, w) {
  score <- drop(estimates$V_inv %*% estimates$beta_hat)[model]
  precision <- estimates$V_inv[model, model, drop = FALSE] + diag(1 / w, length(model))
  (sum(score * solve(precision, score)) - determinant(w * precision)$modulus[[1]]) / 2
}

# A fit with no null model and q = 0.1, whose cap may bind.
fit_with_cap <- function(locus, prior, max_causal, method = "enumerate", ...) {
  withCallingHandlers(
    finemap(locus, prior, max_causal, 0.1, allow_no_causal = FALSE, method = method, ...),
    lapmap_warning = function(warning) {
      if (startsWith(conditionMessage(warning), "The cap")) invokeRestart("muffleWarning")
    }
  )
}
