haplotypes <- casp8_panel[, filter_variants(casp8_panel, min_maf = 0.05)]
lead <- colnames(haplotypes)[which.min(abs(colMeans(haplotypes) - 0.3))]

simulate_population <- function(sample_count) {
  simulate_case_control(haplotypes, NULL, NULL, 0, sample_count, seed = 1)$genotypes
}

enumerate_pairs <- function(locus) {
  finemap(locus, prior_gaussian(1), max_causal = 2, method = "enumerate", threads = 1)
}

test_that("a quantitative trait has lm()'s likelihood, with the residual variance of its signal", {
  study <- simulate_small_study()
  locus <- locus_genotypes(study$genotypes, study$quantitative, study$covariates)
  regress_out_covariates <- function(x) resid(lm(x ~ ., study$covariates))
  x <- regress_out_covariates(study$genotypes)
  y <- regress_out_covariates(study$quantitative)
  noise <- sum(resid(lm(y ~ x[, 2]))^2) / (600 - 5)
  compute_log_density <- function(v) -(determinant(v)$modulus[1] + sum(y * solve(v, y))) / 2
  expected <- compute_log_density(diag(noise, 600) + 4 * tcrossprod(x[, c(2, 5)])) -
    compute_log_density(diag(noise, 600))
  expect_equal(log_bayes_factor(locus, c(2, 5), prior_gaussian(4)), expected)
  marginal <- regress_marginal(study$genotypes, study$quantitative, study$covariates)
  expect_equal(locus$variants[c("id", "beta", "se")], marginal[c("id", "beta", "se")])
})

test_that("a binary trait has nearly the PIPs of the joint logistic fit", {
  study <- simulate_small_study(5000)
  joint <- fit_exact_glm(study$binary, study$genotypes, study$covariates)
  ids <- colnames(study$genotypes)
  expected <- enumerate_pairs(locus_joint(coef(joint)[ids], solve(vcov(joint)[ids, ids])))
  actual <- enumerate_pairs(locus_genotypes(study$genotypes, study$binary, study$covariates))
  expect_within(pip(actual), pip(expected), 0.01)
})

test_that("a large effect neither masks a small one nor causes a false one", {
  withr::local_seed(1)
  genotypes <- simulate_population(2000)
  small <- colnames(genotypes)[which.min(abs(cor(genotypes, genotypes[, lead])))]
  y <- 10 * genotypes[, lead] + rnorm(2000)
  fit <- enumerate_pairs(locus_genotypes(genotypes, y))
  expect_lt(size_posterior(fit)[["2"]], 0.5)
  expect_contains_all(unlist(credible_sets(fit)$variants), lead)
  y <- y + 0.2 * drop(scale(genotypes[, small]))
  expect_gt(size_posterior(enumerate_pairs(locus_genotypes(genotypes, y)))[["2"]], 0.99)

  study <- simulate_case_control(haplotypes, lead, 5, 600, 20000, seed = 2)
  fit <- enumerate_pairs(locus_genotypes(study$genotypes, study$phenotype))
  expect_lt(size_posterior(fit)[["2"]], 0.5)
  expect_contains_all(unlist(credible_sets(fit)$variants), lead)
})

test_that("missing calls cause no false signal, unlike mean imputation", {
  withr::local_seed(1)
  genotypes <- simulate_population(3000)
  y <- 2 * genotypes[, lead] + rnorm(3000)
  genotypes[runif(length(genotypes)) < 0.1] <- NA
  fit <- enumerate_pairs(locus_genotypes(genotypes, y))
  expect_gt(pip(fit)[[lead]], 0.9)
  expect_lt(size_posterior(fit)[["2"]], 0.5)
  means <- apply(genotypes, 2, function(x) replace(x, is.na(x), mean(x, na.rm = TRUE)))
  expect_warning(enumerate_pairs(locus_genotypes(means, y)), "cap of 2")
})

test_that("more variants than samples, perfect LD and constant variants are handled", {
  withr::local_seed(1)
  genotypes <- matrix(rbinom(60 * 150, 2, 0.4), 60)
  genotypes[, 2] <- 2 - genotypes[, 1]
  genotypes[, 3] <- 1
  genotypes[, 4] <- NA
  y <- 3 * genotypes[, 1] + rnorm(60)
  expect_message(locus <- locus_genotypes(genotypes, y), "dropped 2")
  expect_equal(locus$changes$id, c("3", "4"))
  expect_equal(unname(pip(enumerate_pairs(locus))[1:4]), c(0.5, 0.5, NA, NA), tolerance = 0.02)
  # The LD of a few variants is stored as a matrix, and that of many as genotypes.
  small_locus <- locus_genotypes(genotypes[, c(1, 2, 9)], y)
  expect_equal(
    log_bayes_factor(locus, c("1", "9"), prior_laplace(1)),
    log_bayes_factor(small_locus, c(1, 3), prior_laplace(1))
  )
})

test_that("a variant that only cases carry is found", {
  study <- simulate_small_study(1000)
  only_cases <- replace(integer(1000), which(study$binary == 1)[1:40], 1L)
  locus <- locus_genotypes(cbind(study$genotypes, only_cases), study$binary)
  expect_gt(pip(enumerate_pairs(locus))[["only_cases"]], 0.99)
})

test_that("with few cases, a rare variant's z^2 is near its likelihood-ratio statistic", {
  y <- rep(1:0, c(50, 4950))
  for (carriers in list(c(1, 0), c(2, 3), c(7, 93))) {
    rare <- replace(y * 0, c(seq_len(carriers[1]), 50 + seq_len(carriers[2])), 1)
    fit <- suppressWarnings(glm(y ~ rare, binomial))
    z <- locus_genotypes(cbind(rare, copy = rare), y)$z
    expect_equal(z^2, rep(fit$null.deviance - fit$deviance, 2), tolerance = 0.15)
  }
  common <- rep_len(c(0, 1, 1, 2), 5000)
  duplicates <- locus_genotypes(cbind(common, twin = replace(common, 1, 1)), y)
  expect_lt(log_bayes_factor(duplicates, 1:2, prior_gaussian(25)), log(100))
})

test_that("the locus is the same on any number of threads", {
  study <- simulate_small_study(5000, 20)
  study$genotypes[1:50, 3] <- NA
  build_locus <- function(threads) {
    locus_genotypes(study$genotypes, study$binary, study$covariates, threads = threads)
  }
  expect_identical(build_locus(1), build_locus(2))
})

# 47 individuals whose 300 variants span every dimension, with 22 covariates.
simulate_small_eqtl <- function() {
  withr::local_seed(1)
  genotypes <- matrix(rbinom(47 * 300, 2, 0.4), 47)
  covariates <- matrix(rnorm(47 * 22), 47)
  list(genotypes = genotypes, covariates = covariates, noise = rnorm(47))
}

test_that("residualised data give the locus of the original data and their covariates", {
  study <- simulate_small_eqtl()
  residualise <- function(x) qr.resid(qr(cbind(1, study$covariates)), x)
  for (effect in c(0, 3)) {
    y <- effect * study$genotypes[, 7] + study$noise
    expected <- locus_genotypes(study$genotypes, y, study$covariates)
    for (digits in c(15, 4)) {
      expect_message(
        locus <- locus_genotypes(round(residualise(study$genotypes), digits), residualise(y)),
        "reduced by 22"
      )
      expect_equal(locus[c("z", "se")], expected[c("z", "se")], tolerance = 1e-3)
      expect_equal(locus$variants$z, expected$variants$z, tolerance = 1e-3)
    }
  }
})

test_that("few variants or a large effect are not taken for lost degrees of freedom", {
  study <- simulate_small_eqtl()
  y <- drop(study$genotypes[, 1:2] %*% c(1000, 100)) + study$noise
  for (variant_count in c(2, 30, 300)) {
    genotypes <- study$genotypes[, seq_len(variant_count)]
    expect_silent(locus <- locus_genotypes(genotypes - 1, y))
    expect_equal(locus$z, locus_genotypes(genotypes, y)$z, tolerance = 1e-6)
  }
})

test_that("the residual variance is continuous as a signal becomes significant", {
  study <- simulate_small_eqtl()
  log_se <- vapply(seq(0, 2, 0.01), function(effect) {
    log(locus_genotypes(study$genotypes, effect * study$genotypes[, 7] + study$noise)$se[1])
  }, 0)
  # Including the signal all at once would be a step of 0.14.
  expect_within(diff(log_se), 0, 0.03)
  expect_gt(max(log_se) - log_se[201], 0.1)
})
