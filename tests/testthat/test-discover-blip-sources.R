test_that("dense, logical and sparse samples agree", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  samples <- simulate_samples(c(10, 40), present = 0.98)
  colnames(samples) <- paste0("rs", seq_len(ncol(samples)))
  expected <- blip(samples)
  expect_true("rs10" %in% expected$variants[[1]])
  sparse <- Matrix::Matrix(samples, sparse = TRUE)
  representations <- list(
    samples != 0, sparse, sparse != 0, methods::as(sparse, "TsparseMatrix"),
    methods::as(sparse, "RsparseMatrix"), methods::as(sparse, "nMatrix"),
    Matrix::Matrix(samples, sparse = FALSE)
  )
  for (x in representations) expect_identical(blip(x), expected)
  sparse@x[] <- 0
  expect_equal(nrow(blip(sparse)), 0)
})

test_that("invalid samples give an error, and implausible ones a warning", {
  samples <- cbind(a = c(1, 0), b = c(NA, 1))
  expect_error(blip(samples), "missing values.*\n.*b", class = "lapmap_error_input")
  expect_error(blip(matrix(0, 0, 3)), "no posterior samples", class = "lapmap_error_input")
  expect_error(blip(matrix("1")), "numeric or logical", class = "lapmap_error_input")
  expect_error(blip(cbind(a = 1, a = 0)), "repeated", class = "lapmap_error_input")
  expect_warning(blip(matrix(1:6 / 7, 3)), "no zeros", class = "lapmap_warning")
})

# Variants 1 and 2 are nearly the same. With an effect, 1 and 10 are causal.
simulate_regression <- function(effect, variants = 20) {
  x <- matrix(rnorm(300 * variants), 300, dimnames = list(NULL, paste0("v", seq_len(variants))))
  x[, 2] <- x[, 1] + rnorm(300, sd = 0.01)
  list(x = x, y = effect * (x[, 1] + x[, 10]) + rnorm(300))
}

test_that("a susieR fit gives its signals, with PEPs from its effects", {
  skip_if_not_installed("susieR")
  withr::local_seed(2)
  data <- simulate_regression(0.6)
  for (null_weight in list(NULL, 0.5)) {
    fit <- susieR::susie(data$x, data$y, null_weight = null_weight)
    discoveries <- blip(fit)
    expect_equal(format_groups(discoveries$variants), c("v1 v2", "v10"))
  }
  fit <- susieR::susie(data$x, data$y)
  candidates <- blip_candidates(fit)
  alpha <- fit$alpha[fit$V > 1e-9, ]
  pep <- vapply(candidates$variants, \(ids) prod(1 - rowSums(alpha[, ids, drop = FALSE])), 0)
  expect_contains_all(format_groups(candidates$variants), c("v1 v2", "v10"))
  expect_equal(candidates$pep, pep)
  fit$alpha[1, 1] <- NA
  expect_error(blip(fit), "alpha", class = "lapmap_error_input")
})

test_that("susieR's slot weights multiply the rows of alpha", {
  alpha <- rbind(c(a = 0.93, b = 0.07, c = 0), c(0, 0, 1))
  fit <- structure(list(alpha = alpha, slot_weights = c(0.7, 1)), class = "susie")
  candidates <- blip_candidates(fit, max_pep = 0.5)
  pep <- stats::setNames(candidates$pep, vapply(candidates$variants, toString, ""))
  expect_equal(pep[c("a", "c")], c(a = 1 - 0.7 * 0.93, c = 0))
  expect_input_error(blip(replace(fit, "slot_weights", 2)), "slot_weights")
})

test_that("susieR's unused and weak effects give no discovery in noise, and hide no signal", {
  skip_if_not_installed("susieR")
  withr::local_seed(3)
  discoveries <- replicate(20, {
    data <- simulate_regression(0)
    fixed_variance_fit <- susieR::susie(data$x, data$y, estimate_prior_variance = FALSE)
    nrow(blip(susieR::susie(data$x, data$y))) + nrow(blip(fixed_variance_fit))
  })
  expect_lte(sum(discoveries > 0), 1)
  data <- simulate_regression(0.6)
  fixed_variance_fit <- susieR::susie(data$x, data$y, estimate_prior_variance = FALSE)
  expect_contains_all(unlist(blip(fixed_variance_fit)$variants), c("v1", "v10"))
})

# Forty variants in a chain of LD, with expected z-scores `effects` at variants 10 and 30.
simulate_chain_locus <- function(effects, signs = rep(1, 40), extra = list()) {
  ld <- 0.97^abs(outer(1:40, 1:40, "-"))
  z <- drop(ld[, c(10, 30)] %*% effects + crossprod(chol(ld), rnorm(40)))
  stats <- list2DF(c(list(id = paste0("v", 1:40), z = z * signs), extra))
  locus_summary(stats, ld * outer(signs, signs), ld_size = Inf)
}

test_that("a fit's PEPs are those of its joint posterior, enumerated or sampled", {
  locus <- withr::with_seed(4, simulate_chain_locus(c(5, -6)))
  models <- c(list(integer()), as.list(1:40), utils::combn(40, 2, simplify = FALSE))
  prior <- prior_gaussian(25)
  log_bf <- c(0, vapply(models[-1], log_bayes_factor, 0, locus = locus, prior = prior))
  posterior <- prop.table(exp(log_bf - max(log_bf)) * (0.025 / 0.975)^lengths(models))
  for (method in c("enumerate", "sample")) {
    fit <- finemap(locus, prior, 2, 0.025, method = method, threads = 2, seed = 1)
    candidates <- blip_candidates(fit, threads = 2)
    exact <- vapply(candidates$variants, function(ids) {
      rows <- match(ids, fit$variants$id)
      sum(posterior[!vapply(models, function(model) any(model %in% rows), NA)])
    }, 0)
    expect_within(candidates$pep, exact, if (method == "sample") 0.02 else 0.001)
  }
})

test_that("candidates do not depend on the allele coding", {
  fits <- lapply(list(rep(1, 40), rep(c(1, -1, -1, 1), 10)), function(signs) {
    locus <- withr::with_seed(5, simulate_chain_locus(c(5, -6), signs))
    finemap(locus, max_causal = 2, method = "enumerate", threads = 2)
  })
  expect_contains_all(unlist(blip_candidates(fits[[1]])$variants), c("v10", "v30"))
  expect_equal(blip_candidates(fits[[1]]), blip_candidates(fits[[2]]))
})

test_that("fits give their signals, noise none, and overlapping loci a warning", {
  withr::local_seed(6)
  fit <- finemap(simulate_chain_locus(c(9, -9), extra = list(position = 1:40)), threads = 2)
  noise <- finemap(simulate_chain_locus(c(0, 0)), threads = 2)
  discoveries <- blip(list(signals = fit, noise = noise))
  expect_equal(discoveries$locus, c("signals", "signals"))
  expect_contains_all(unlist(discoveries$variants), c("v10", "v30"))
  expect_equal(nrow(blip(noise)), 0)
  expect_contains_all(
    format_groups(blip_candidates(fit)$variants), format_groups(credible_sets(fit)$variants)
  )
  family_wise <- blip(fit, error = "fwer")
  expect_lte(attr(family_wise, "achieved"), 0.05)
  expect_contains_all(unlist(family_wise$variants), c("v10", "v30"))
  expect_warning(blip(list(fit, fit)), "overlap", class = "lapmap_warning")
  fit$accuracy$converged <- FALSE
  expect_warning(blip(list(shaky = fit)), "convergence in locus shaky", class = "lapmap_warning")
})
