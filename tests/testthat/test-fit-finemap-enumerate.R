test_that("Gaussian PIPs are those of brute force, to rounding", {
  withr::local_seed(1)
  for (name in c("casp8", "null", "mixed_se", "perfect_ld", "little_data", "other_units")) {
    estimates <- simulate_estimates(regimes[[name]], 11)
    w <- 2 / regimes[[name]]$lambda^2
    expected <- compute_exact_pips(11, 4, function(model) {
      compute_gaussian_log_bf(estimates, model, w) + length(model) * log(0.1 / 0.9)
    })
    fit <- fit_with_cap(do.call(locus_joint, estimates), prior_gaussian(w), 4)
    expect_within(pip(fit), expected, 1e-10, label = name)
  }
})

test_that("Laplace PIPs are those of brute force in every regime, within the reported error", {
  withr::local_seed(2)
  for (name in names(regimes)) {
    locus <- simulate_locus(regimes[[name]], 9)
    prior <- prior_laplace(regimes[[name]]$lambda)
    compute_log_weight <- function(model) {
      log_bayes_factor(locus, model, prior) + length(model) * log(1 / 9)
    }
    expect_within(
      pip(fit_with_cap(locus, prior, 2)), compute_exact_pips(9, 2, compute_log_weight), 1e-6,
      label = name
    )
    expected <- compute_exact_pips(9, 4, compute_log_weight)
    fit <- fit_with_cap(locus, prior, 4)
    expect_within(pip(fit), expected, 1e-4, label = name)
    expect_lte(fit$accuracy$error, 1e-4)
    expect_within(pip(fit_with_cap(locus, prior, 4, tol = 1e-6)), expected, 1e-6, label = name)
  }
})

test_that("where only a sample of models gets quadrature, PIPs match quadrature on all", {
  withr::local_seed(3)
  for (name in names(regimes)) {
    locus <- simulate_locus(regimes[[name]], 36)
    lambda <- regimes[[name]]$lambda
    # With shape 1 this is the Laplace prior, computed without expectation propagation.
    # It is slow for large effects, where a small `tol` forces quadrature on every model instead.
    is_large_effect <- regimes[[name]]$z >= 30
    prior <- if (is_large_effect) prior_laplace(lambda) else prior_normal_gamma(1, 2 / lambda^2)
    expected <- fit_with_cap(locus, prior, 3, tol = 1e-6)
    expect_within(
      pip(fit_with_cap(locus, prior_laplace(lambda), 3)), pip(expected), 1e-4, label = name
    )
  }
})

test_that("results do not depend on the run, the threads, the order or the allele coding", {
  withr::local_seed(4)
  estimates <- simulate_estimates(regimes$casp8, 45)
  locus <- do.call(locus_joint, estimates)
  order <- sample(45)
  sign <- sample(c(-1, 1), 45, replace = TRUE)
  recoded <- locus_joint(
    (estimates$beta_hat * sign)[order], (estimates$V_inv * outer(sign, sign))[order, order]
  )
  for (prior in list(prior_laplace(7.1), prior_gaussian(0.04), prior_laplace())) {
    fit <- fit_with_cap(locus, prior, 4, threads = 1)
    expect_identical(fit_with_cap(locus, prior, 4, threads = 2), fit)
    expect_within(pip(fit_with_cap(recoded, prior, 4)), pip(fit)[order], 1e-4)
  }
})

test_that("narrower SIMD instruction sets give the same PIPs", {
  skip_if_not_installed("callr")
  locus <- withr::with_seed(5, simulate_locus(regimes$casp8, 21))
  compute_pips <- function(locus) {
    fit <- function(...) suppressWarnings(lapmap::finemap(locus, ..., threads = 1, seed = 1))
    cbind(
      lapmap::pip(fit(lapmap::prior_gaussian(0.04), 3)),
      lapmap::pip(fit(lapmap::prior_laplace(7.1), 3)),
      lapmap::pip(fit(lapmap::prior_laplace(7.1), 3, method = "sample"))
    )
  }
  expected <- compute_pips(locus)
  for (instruction_set in c("avx2", "scalar")) {
    actual <- callr::r(
      compute_pips, list(locus), env = c(callr::rcmd_safe_env(), LAPMAP_SIMD = instruction_set)
    )
    for (column in 1:3) {
      expect_within(
        actual[, column], expected[, column], c(1e-12, 1e-4, 0.02)[column], label = instruction_set
      )
    }
  }
})

test_that("size priors, the null model and weights enter as documented", {
  estimates <- withr::with_seed(6, simulate_estimates(regimes$null, 7))
  locus <- do.call(locus_joint, estimates)
  weights <- c(1, 4, 0, 2, 1, 0.5, 3)
  models <- list_models(7, 3)
  size <- lengths(models)
  bf <- exp(vapply(models, compute_gaussian_log_bf, numeric(1), estimates = estimates, w = 0.04))
  product <- vapply(models, function(model) prod(weights[model] / mean(weights)), numeric(1))
  expect_posterior <- function(fit, null, prior) {
    total <- null + sum(prior * bf)
    expect_equal(unname(size_posterior(fit)), c(null, rowsum(prior * bf, size)) / total)
    expect_equal(unname(pip(fit)), c(rowsum(rep(prior * bf, size), unlist(models))) / total)
    expect_equal(fit$log_evidence, log(sum(prior * bf) / sum(prior)))
    best <- which.max(prior * bf)
    top <- top_models(fit, 2)
    top <- top[top$size > 0, ][1, ]
    expect_equal(top$variants[[1]], as.character(models[[best]]))
    expect_equal(c(top$probability, top$log_bf), c(prior[best] * bf[best] / total, log(bf[best])))
  }
  gaussian <- prior_gaussian(0.04)
  expect_posterior(finemap(locus, gaussian, 3, 0.2, weights = weights), 1, product * 0.25^size)
  size_weights <- c(2, 3, 0, 1)
  expect_posterior(
    finemap(locus, gaussian, size_prior = size_weights, weights = weights),
    2, size_weights[size + 1] * product / ave(product, size, FUN = sum)
  )
})

test_that("effects are the posterior's under the Gaussian prior", {
  estimates <- withr::with_seed(7, simulate_estimates(regimes$casp8, 6))
  fit <- fit_with_cap(do.call(locus_joint, estimates), prior_gaussian(0.04), 3)
  top <- top_models(fit, Inf)
  moments <- Reduce(`+`, Map(function(ids, probability) {
    model <- as.integer(ids)
    covariance <- solve(estimates$V_inv[model, model] + diag(25, length(model)))
    mean <- drop(covariance %*% (estimates$V_inv %*% estimates$beta_hat)[model])
    replace(matrix(0, 6, 2), c(model, model + 6), probability * c(mean, mean^2 + diag(covariance)))
  }, top$variants, top$probability))
  expect_equal(unname(coef(fit)), cbind(moments[, 1], sqrt(moments[, 2] - moments[, 1]^2)))
})

test_that("very large z-scores and variants with zero precision give no NaN", {
  fit <- finemap(locus_joint(c(2, 2, 8, 0, 1), diag(c(625, 625, 625, 625, 0))), max_causal = 4)
  expect_equal(unname(pip(fit)[1:3]), c(1, 1, 1))
  expect_length(fit$log_evidence, 1)
  expect_true(all(is.finite(c(pip(fit), coef(fit), size_posterior(fit), fit$log_evidence))))
})

test_that("model sizes above the number of variants are ignored", {
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  compute_pips <- function(...) pip(finemap(locus, prior_gaussian(0.04), ..., method = "enumerate"))
  expect_equal(compute_pips(max_causal = 11), compute_pips(max_causal = 10))
  expect_equal(compute_pips(size_prior = rep(1, 12)), compute_pips(size_prior = rep(1, 11)))
})

test_that("invalid input is rejected with its argument's name", {
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  invalid <- list(
    max_causal = 0, prior_prob = -0.1, prior_prob = 1, size_prior = c(1, -1),
    weights = 1:3, weights = rep(0, 10), weights = c(NA, 1:9),
    allow_no_causal = NA, method = "exact", tol = 0, threads = 0, seed = "a", prior = 7.1,
    prior = prior_laplace(1e-9)
  )
  for (k in seq_along(invalid)) {
    expect_error(
      do.call(finemap, c(list(locus), invalid[k])), names(invalid)[k],
      class = "lapmap_error_input"
    )
  }
  expect_error(finemap(locus, prior_prob = 0.1, size_prior = 1:3), "not both")
  expect_error(
    finemap(locus_joint(numeric(500), diag(500)), max_causal = 8, method = "enumerate"),
    "9.31e16 models",
    class = "lapmap_error_too_large"
  )
})
