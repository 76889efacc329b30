# Invariants of the noise model, and each source of noise against the truth of a simulation.

common <- which(abs(colMeans(icogs_panel) - 0.5) < 0.45)[1:300]
haplotypes <- icogs_panel[, common]
draw_genotypes <- function(count) {
  draw <- function() haplotypes[sample.int(nrow(haplotypes), count, TRUE), ]
  unname(draw() + draw())
}
withr::with_seed(1, {
  genotypes <- draw_genotypes(3000)
  panel_ld <- cor(draw_genotypes(400))
})
standardised <- scale(genotypes) / sqrt(nrow(genotypes) - 1)
own_ld <- crossprod(standardised)
frequency <- colMeans(genotypes) / 2
ids <- paste0("v", seq_along(common))

simulate_z <- function(causal, effects) {
  signal <- standardised[, causal, drop = FALSE] %*% effects
  drop(crossprod(standardised, signal + stats::rnorm(nrow(standardised))))
}
create_stats <- function(z, n = 1e5) {
  se <- 1 / sqrt(2 * frequency * (1 - frequency) * n)
  data.frame(id = ids, beta = z * se, se = se, n = n, frequency = frequency)
}
fit_locus <- function(stats, ld, ld_size = NULL, ...) {
  locus <- suppressWarnings(suppressMessages(locus_summary(stats, ld, ld_size = ld_size)))
  suppressWarnings(finemap(locus, seed = 1, ...))
}
# The numbers of true and false sets over replicates of `fit_replicate(causal)`.
count_sets <- function(causal_count, fit_replicate, replicate_count = 12) {
  rowSums(replicate(replicate_count, {
    causal <- sample(length(ids), causal_count)
    sets <- credible_sets(fit_replicate(causal))$variants
    is_true <- vapply(sets, function(set) any(set %in% ids[causal]), NA)
    c(true = sum(is_true), false = sum(!is_true))
  }))
}

test_that("PIPs do not depend on variant order, allele coding, units or threads", {
  withr::local_seed(2)
  stats <- create_stats(simulate_z(c(40, 220), c(14, -9)))
  get_pips <- function(stats, ld, ...) pip(fit_locus(stats, ld, 400, max_causal = 2, ...))[ids]
  expected <- get_pips(stats, panel_ld, threads = 1)
  expect_gt(sum(expected), 1.9)
  expect_identical(get_pips(stats, panel_ld, threads = 2), expected)
  order <- sample(length(ids))
  expect_within(get_pips(stats[order, ], panel_ld[order, order]), expected, 1e-4)
  signs <- sample(c(-1, 1), length(ids), TRUE)
  recoded <- transform(stats, beta = beta * signs, frequency = 0.5 + signs * (frequency - 0.5))
  expect_within(get_pips(recoded, panel_ld * tcrossprod(signs)), expected, 1e-4)
  rescaled <- transform(stats, beta = beta * 1e3, se = se * 1e3)
  expect_within(get_pips(rescaled, panel_ld), expected, 1e-4)
})

test_that("PIPs are continuous in z, n and the LD", {
  get_pip <- function(z = 7, r = 0.9, n = 1e4) {
    stats <- data.frame(id = c("a", "b"), z = c(10, z), n = c(1e4, n))
    pip(fit_locus(stats, create_pair_ld(r), 500))[["b"]]
  }
  # Bisection keeps the half with the larger step, which shrinks to 0 only if there is no jump.
  measure_jump <- function(get_value, from, to) {
    grid <- seq(from, to, length.out = 12)
    for (iteration in 1:16) {
      steps <- abs(diff(vapply(grid, get_value, 0)))
      grid <- seq(grid[which.max(steps)], grid[which.max(steps) + 1], length.out = 4)
    }
    max(steps)
  }
  expect_gt(abs(get_pip(z = -2, r = 0.5) - get_pip(z = 5, r = 0.5)), 0.5)
  expect_lt(measure_jump(function(z) get_pip(z = z), -10, 9.5), 0.005)
  expect_lt(measure_jump(function(r) get_pip(z = -2, r = r), 0.3, 0.98), 0.005)
  expect_lt(measure_jump(function(n) get_pip(n = n), 2000, 12000), 0.005)
})

test_that("with exact LD the posterior is close to the exact one, and the LD is trusted", {
  withr::local_seed(3)
  locus <- create_locus(create_stats(simulate_z(c(40, 220), c(14, -9))), own_ld)
  fit <- function(locus) finemap(locus, prior_laplace(20), max_causal = 2, prior_prob = 0.01)
  expect_within(pip(fit(locus)), pip(fit(replace(locus, "consistent", TRUE))), 0.03)
  expect_gt(fit(locus)$ld_size, 1e4)
})

test_that("the size of a panel is learned from the z-scores", {
  withr::local_seed(4)
  sizes <- replicate(6, {
    fit_locus(create_stats(simulate_z(sample(300, 2), c(30, 20))), panel_ld)$ld_size
  })
  expect_within(log(stats::median(sizes)), log(400), log(3))
})

test_that("a lone signal is located by its own z-score when the panel's LD is grossly wrong", {
  withr::local_seed(11)
  counts <- count_sets(1, function(causal) {
    # A founder population: a few haplotypes, with a few migrants that keep every variant present.
    founders <- haplotypes[sample(sample.int(nrow(haplotypes), 12), 800, TRUE), ]
    ld <- cor(rbind(founders[1:400, ] + founders[401:800, ], draw_genotypes(60)))
    fit_locus(create_stats(simulate_z(causal, 20)), unname(ld), 460)
  })
  expect_gte(counts[["true"]], 11)
  expect_lte(counts[["false"]], 1)
})

test_that("a polygenic background gives far fewer false sets than exact LD would", {
  withr::local_seed(5)
  ld <- simulate_chain_ld(length(ids), 0.9)
  root <- chol(ld)
  count_with <- function(is_exact) {
    withr::local_seed(5)
    count_sets(1, function(causal) {
      effects <- replace(stats::rnorm(length(ids), sd = 0.6), causal, 30)
      z <- drop(ld %*% effects + crossprod(root, stats::rnorm(length(ids))))
      locus <- create_locus(data.frame(id = ids, z = z), ld, ld_size = Inf)
      suppressWarnings(finemap(replace(locus, "consistent", is_exact), seed = 1, tol = 0.05))
    })
  }
  counts <- count_with(FALSE)
  expect_gte(counts[["true"]], 11)
  expect_lt(counts[["false"]], count_with(TRUE)[["false"]] / 3)
})

test_that("imputed variants and missing cohorts give no false sets", {
  withr::local_seed(6)
  imputed <- count_sets(1, function(causal) {
    info <- stats::rbeta(300, 12, 1)
    z <- sqrt(info) * simulate_z(causal, 20) + sqrt(1 - info) * stats::rnorm(300)
    fit_locus(transform(create_stats(z), beta = beta / sqrt(info), se = se / sqrt(info)), own_ld)
  })
  incomplete <- count_sets(1, function(causal) {
    is_missing <- replace(stats::runif(300) < 0.3, causal, TRUE)
    first <- simulate_z(causal, 10)
    z <- ifelse(is_missing, first, (first + simulate_z(causal, 10)) / sqrt(2))
    fit_locus(create_stats(z, ifelse(is_missing, 5e4, 1e5)), own_ld)
  })
  for (counts in list(imputed, incomplete)) {
    expect_gte(counts[["true"]], 11)
    expect_lte(counts[["false"]], 1)
  }
})

test_that("a sample size that the statistics contradict gives no false sets", {
  withr::local_seed(7)
  counts <- count_sets(2, function(causal) {
    fit_locus(transform(create_stats(simulate_z(causal, c(30, 20)), 2e4), n = 2000), own_ld, Inf)
  }, 6)
  expect_gte(counts[["true"]], 10)
  expect_lte(counts[["false"]], 1)
})

test_that("many signals in weak LD are not taken for noise", {
  withr::local_seed(8)
  ld <- stats::toeplitz((-0.5)^(0:599))
  causal <- seq(20, 580, by = 40)
  z <- drop(ld[, causal] %*% rep(8, 15) + crossprod(chol(ld), stats::rnorm(600)))
  sets <- credible_sets(fit_locus(data.frame(id = 1:600, z = z), ld))
  expect_gte(sum(sets$lead %in% causal), 14)
  expect_lte(sum(!sets$lead %in% causal), 1)
})

test_that("a causal variant that the LD lacks is in its signal's set", {
  withr::local_seed(9)
  dimnames(own_ld) <- list(ids, ids)
  counts <- count_sets(1, function(causal) {
    fit <- fit_locus(create_stats(simulate_z(causal, 15)), own_ld[-causal, -causal], Inf)
    expect_equal(which(!fit$variants$in_ld), causal)
    fit
  })
  expect_gte(counts[["true"]], 11)
  expect_lte(counts[["false"]], 1)
})

test_that("without LD, PIPs are Wakefield's single-signal posterior", {
  withr::local_seed(10)
  stats <- create_stats(simulate_z(40, 8))[c("id", "beta", "se")]
  fit <- expect_silent(finemap(locus_summary(stats), prior_gaussian(0.002)))
  bayes_factors <- with(stats, dnorm(beta, sd = sqrt(se^2 + 0.002)) / dnorm(beta, sd = se))
  expect_within(unname(pip(fit)), bayes_factors / sum(bayes_factors), 1e-6)
  expect_true("v40" %in% credible_sets(fit)$variants[[1]])
  expect_error(finemap(locus_summary(stats), max_causal = 2), class = "lapmap_error_input")
})

test_that("`condition_on` gives the posterior of the models that hold its variants", {
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  variant_ids <- locus$variants$id
  prior <- prior_gaussian(0.04)
  models <- c(list(3), lapply(setdiff(seq_along(variant_ids), 3), c, 3))
  weights <- vapply(models, function(model) {
    exp(log_bayes_factor(locus, variant_ids[model], prior)) * (0.2 / 0.8)^length(model)
  }, 0)
  expected <- append(weights[-1] / sum(weights), 1, after = 2)
  for (method in c("enumerate", "sample")) {
    fit <- suppressWarnings(finemap(
      locus, prior, 2, 0.2, method = method, seed = 1, condition_on = variant_ids[3]
    ))
    expect_within(unname(pip(fit)), expected, if (method == "sample") 0.015 else 1e-6)
    expect_false(variant_ids[3] %in% unlist(credible_sets(fit)$variants))
  }
  expect_error(finemap(locus, condition_on = "unknown"), "unknown", class = "lapmap_error_input")
})

test_that("conditioning on one signal leaves the other's set", {
  withr::local_seed(11)
  stats <- create_stats(simulate_z(c(40, 220), c(20, -12)))
  fit <- fit_locus(stats, panel_ld, 400, condition_on = "v40")
  expect_equal(pip(fit)[["v40"]], 1)
  expect_equal(nrow(credible_sets(fit)), 1)
  expect_true("v220" %in% credible_sets(fit)$variants[[1]])
})

test_that("the default prior on the number of signals is beta-binomial", {
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  count <- length(locus$z)
  fit <- finemap(locus, prior_gaussian(0.04), max_causal = count + 5, method = "enumerate")
  b <- 2 / fit$prior_prob - 2
  sizes <- 0:count
  expected <- choose(count, sizes) * beta(2 + sizes, b + count - sizes) / beta(2, b)
  expect_equal(fit$sizes$prior, expected)
})
