test_that("sampling agrees with enumeration in every regime", {
  withr::local_seed(1)
  for (name in names(regimes)) {
    locus <- simulate_locus(regimes[[name]], 40)
    prior <- prior_laplace(regimes[[name]]$lambda)
    exact <- fit_with_cap(locus, prior, 3)
    fit <- fit_with_cap(locus, prior, 3, "sample")
    expect_within(pip(fit), pip(exact), 0.02, label = name)
    expect_within(size_posterior(fit), size_posterior(exact), 0.04, label = name)
    expect_within(fit$log_evidence, exact$log_evidence, 0.1, label = name)
    expect_within(coef(fit) / max(abs(coef(exact))), coef(exact) / max(abs(coef(exact))), 0.1)
  }
})

test_that("sampling agrees with enumeration under every prior, weights and size prior", {
  locus <- withr::with_seed(2, simulate_locus(regimes$casp8, 20))
  priors <- list(
    prior_gaussian(), prior_t(), prior_normal_gamma(0.3), prior_mixture(1:2, c(0.001, 0.1))
  )
  for (prior in priors) {
    fit <- function(method) {
      finemap(
        locus, prior, size_prior = c(1, 2, 0, 3), weights = rep(0:3, 5), method = method, seed = 1
      )
    }
    expect_within(pip(fit("sample")), pip(fit("enumerate")), 0.02)
  }
})

test_that("the Monte Carlo standard errors are calibrated", {
  locus <- withr::with_seed(3, simulate_locus(regimes$casp8, 40))
  exact <- pip(fit_with_cap(locus, prior_laplace(7.1), 4))
  uncertain <- exact > 0.05 & exact < 0.99
  scores <- vapply(1:20, function(seed) {
    variants <- fit_with_cap(locus, prior_laplace(7.1), 4, "sample", seed = seed)$variants
    ((variants$pip - exact) / variants$pip_se)[uncertain]
  }, numeric(sum(uncertain)))
  expect_within(sqrt(mean(scores^2)), 1, 0.35)
})

test_that("the standard errors cover the error where the chains have zero variance", {
  ld <- simulate_chain_ld(40, 0.99999)
  z <- withr::with_seed(12, drop(200 * ld[, 20] + crossprod(chol(ld), stats::rnorm(40))))
  locus <- locus_summary(data.frame(id = 1:40, z = z), ld, ld_size = Inf)
  fit <- function(method) suppressWarnings(finemap(locus, max_causal = 1, method = method))$variants
  sampled <- fit("sample")
  scores <- ((sampled$pip - fit("enumerate")$pip) / sampled$pip_se)[sampled$pip > 0.02]
  expect_gt(length(scores), 2)
  expect_lt(max(abs(scores)), 2)
})

test_that("skipping variants in most sweeps biases no PIP", {
  withr::local_seed(10)
  ld <- simulate_chain_ld(800, 0.98)
  for (effects in list(c(0, 0), c(7, 3), c(4, -4))) {
    z <- drop(ld[, c(300, 360)] %*% effects + crossprod(chol(ld), stats::rnorm(800)))
    locus <- locus_summary(data.frame(id = 1:800, z = z), ld, ld_size = Inf)
    fit <- function(...) suppressWarnings(finemap(locus, max_causal = 2, ...))
    exact <- pip(fit(method = "enumerate"))
    sampled <- pip(fit(method = "sample"))
    rare <- exact < 0.001
    expect_gt(sum(rare), 400)
    expect_within(sum(sampled[rare]) / sum(exact[rare]), 1, 0.1)
    expect_within(stats::median(sampled[rare] / exact[rare]), 1, 0.1)
    expect_within(sampled, exact, 0.02)
  }
})

test_that("the sampled evidence is correct when the prior fixes the number of signals", {
  ld <- simulate_chain_ld(300, 0.9)
  z <- withr::with_seed(11, drop(crossprod(chol(ld), stats::rnorm(300))))
  locus <- locus_summary(data.frame(id = 1:300, z = z), ld, ld_size = Inf)
  compute_log_evidence <- function(method) {
    finemap(locus, size_prior = c(0, 0, 1), method = method, seed = 1)$log_evidence
  }
  expect_within(compute_log_evidence("sample"), compute_log_evidence("enumerate"), 0.25)
})

test_that("the sampler finds a pair with a stronger tag variant, and a pair whose effects cancel", {
  ld <- diag(300)
  ld[1:3, 1:3] <- c(1, 0.1, 0.7, 0.1, 1, 0.7, 0.7, 0.7, 1)
  ld[200, 201] <- ld[201, 200] <- 0.98
  effects <- replace(numeric(300), c(1, 2, 200, 201), c(15, 15, 50, -50))
  fit <- finemap(locus_joint(effects, ld), seed = 1)
  expect_identical(fit$method, "sample")
  expect_setequal(unlist(credible_sets(fit)$variants), c("1", "2", "200", "201"))
})

test_that("both causal variants of susieR's convergence example get a set", {
  skip_if_not_installed("susieR")
  example <- get(utils::data("FinemappingConvergence", package = "susieR", envir = environment()))
  stats <- data.frame(id = colnames(example$XtX), z = example$z)
  fit <- finemap(locus_summary(stats, stats::cov2cor(example$XtX), example$n), seed = 1)
  is_member <- vapply(credible_sets(fit)$variants, function(set) {
    stats$id[example$true_coef != 0] %in% set
  }, logical(2))
  expect_equal(c(rowSums(is_member), colSums(is_member)), rep(1, 4))
})

test_that("the cap grows to twenty signals, and no signal yields no set", {
  withr::local_seed(4)
  ld <- simulate_chain_ld(400, 0.8)
  noise <- drop(crossprod(chol(ld), stats::rnorm(400)))
  causal <- seq(10, 400, 20)
  fit_z <- function(z) finemap(locus_summary(data.frame(id = 1:400, z = z), ld, ld_size = Inf))
  fit <- fit_z(noise + 12 * rowSums(ld[, causal]))
  expect_setequal(credible_sets(fit)$lead, as.character(causal))
  expect_false(fit$accuracy$cap_binds)
  expect_equal(nrow(credible_sets(fit_z(noise))), 0)
})

test_that("a small locus is enumerated, unless tight LD makes that slow", {
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  expect_equal(finemap(locus, prior_prob = 0.1)$method, "enumerate")
  tight <- locus_joint(replace(numeric(10), c(2, 9), c(20, 12)), simulate_chain_ld(10, 0.9999))
  fits <- lapply(1:2, function(threads) {
    finemap(tight, prior_laplace(0.5), threads = threads, seed = 1)
  })
  expect_equal(fits[[1]]$method, "sample")
  expect_identical(fits[[1]], fits[[2]])
})

test_that("PIPs do not depend on the units", {
  estimates <- withr::with_seed(5, simulate_estimates(regimes$icogs, 100))
  fit <- function(unit) {
    finemap(locus_joint(estimates$beta_hat * unit, estimates$V_inv / unit^2), seed = 1)
  }
  expect_within(pip(fit(1e6)), pip(fit(1)), 1e-6)
  expect_equal(fit(1e6)$prior$lambda * 1e6 / fit(1)$prior$lambda, 1)
  expect_equal(coef(fit(1e6)) / 1e6, coef(fit(1)), tolerance = 1e-6)
})

test_that("a seed determines the result on any number of threads, and so does set.seed()", {
  locus <- withr::with_seed(6, simulate_locus(regimes$casp8, 100))
  fit <- finemap(locus, seed = 3, threads = 1)
  expect_identical(finemap(locus, seed = 3, threads = 2), fit)
  expect_false(identical(pip(finemap(locus, seed = 4)), pip(fit)))
  expect_identical(withr::with_seed(1, finemap(locus)), withr::with_seed(1, finemap(locus)))
})

test_that("a fit reports a missed tolerance and a binding `max_causal`", {
  fit <- finemap(withr::with_seed(6, simulate_locus(regimes$casp8, 100)), seed = 1)
  fit$accuracy[c("tol", "converged")] <- list(1e-4, FALSE)
  expect_output(print(fit), "Caution: PIPs have an estimated error")
  locus <- locus_joint(c(10, 9, 8), diag(3))
  expect_warning(finemap(locus, max_causal = 2), "cap of 2", class = "lapmap_warning")
  expect_silent(finemap(locus))
})

test_that("summary statistics and genotypes agree when effects explain much of the trait", {
  withr::local_seed(8)
  genotypes <- matrix(stats::rbinom(400 * 30, 2, 0.3), 400)
  trait <- drop(genotypes[, 1:3] %*% c(2, -1.5, 0.3)) + stats::rnorm(400)
  locus <- locus_summary(regress_marginal(genotypes, trait), cor(genotypes), 400, Inf)
  expect_within(
    pip(finemap(locus, max_causal = 4)),
    pip(finemap(locus_genotypes(genotypes, trait), max_causal = 4)), 0.05
  )
})

test_that("a large locus of genotypes is sampled as it is enumerated, on any number of threads", {
  withr::local_seed(13)
  founders <- matrix(stats::rbinom(150 * 100, 2, 0.4), 150)[, rep(1:100, each = 12)]
  changed <- stats::runif(length(founders)) < 0.1
  genotypes <- replace(founders, changed, stats::rbinom(sum(changed), 2, 0.4))
  trait <- drop(genotypes[, c(100, 700)] %*% c(1, 0.5)) + stats::rnorm(150)
  locus <- locus_genotypes(genotypes, trait)
  expect_true(locus$ld$is_genotypes)
  fit <- function(...) suppressWarnings(finemap(locus, max_causal = 2, seed = 1, ...))
  sampled <- fit(method = "sample", threads = 2)
  expect_within(pip(sampled), pip(fit(method = "enumerate")), 0.02)
  expect_identical(fit(method = "sample", threads = 1), sampled)
})
