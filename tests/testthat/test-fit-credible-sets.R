test_that("a set's coverage is the posterior probability that it contains a causal variant", {
  withr::local_seed(1)
  for (name in c("icogs", "perfect_ld", "large_effect", "tight_ld")) {
    locus <- simulate_locus(regimes[[name]], 14)
    prior <- prior_laplace(regimes[[name]]$lambda)
    models <- top_models(fit_with_cap(locus, prior, 3), Inf)
    for (method in c("enumerate", "sample")) {
      sets <- credible_sets(fit_with_cap(locus, prior, 3, method), 0.9, min_purity = 0)
      expected <- vapply(sets$variants, function(set) {
        sum(models$probability[vapply(models$variants, function(model) any(model %in% set), NA)])
      }, numeric(1))
      expect_gt(nrow(sets), 0)
      expect_within(sets$coverage, expected, if (method == "sample") 0.025 else 2e-3, label = name)
      expect_true(all(sets$coverage >= 0.9))
      expect_equal(anyDuplicated(unlist(sets$variants)), 0)
    }
  }
})

test_that("each signal gets its own set, with its purity, and duplicates share a set", {
  ld <- matrix(0.3, 34, 34)
  ld[1:30, 1:30] <- 1
  ld[31:32, 31:32] <- 0.99
  diag(ld) <- 1
  fit <- finemap(locus_joint(replace(numeric(34), c(1, 31, 32), c(12, 4, 4)), ld), max_causal = 3)
  sets <- credible_sets(fit)
  expect_equal(lapply(sets$variants, function(set) sort(as.integer(set))), list(1:30, 31:32))
  expect_equal(sets$purity, c(1, 0.99))
  # Given the other signal, a z-score is its residual divided by sqrt(1 - r^2).
  z <- fit$variants$z
  expect_within(fit$variants$z_conditional[31], (z[31] - 0.3 * z[1]) / sqrt(0.91), 0.02)
})

test_that("an empty result has a `reason` attribute", {
  empty_sets <- credible_sets(finemap(locus_joint(c(0.5, -1, 0.2), diag(3))))
  expect_equal(nrow(empty_sets), 0)
  expect_gt(attr(empty_sets, "no_signal"), 0.5)
  expect_output(print(empty_sets), "too weak. P\\(no signal\\)")
  ambiguous_fit <- fit_with_cap(locus_joint(c(6, 6, 0), diag(3)), prior_laplace(), 1)
  expect_match(attr(credible_sets(ambiguous_fit), "reason"), "cannot be localised")
  weak <- finemap(locus_joint(c(2.9, 2.9, 2.9), diag(3)))
  expect_match(attr(credible_sets(weak), "reason"), "No group of variants in LD")
})

test_that("a signal at one of two variants in weak LD gets a set, subject to `min_purity`", {
  ld <- diag(200)
  ld[1, 2] <- ld[2, 1] <- 0.45
  fit <- finemap(locus_joint(replace(numeric(200), 1:2, 4.9 / 1.45), ld), max_causal = 3)
  sets <- credible_sets(fit)
  expect_equal(lapply(sets$variants, sort), list(c("1", "2")))
  expect_equal(sets$purity, 0.45)
  expect_equal(nrow(credible_sets(fit, min_purity = 0.5)), 0)
})

test_that("posterior samples have the PIPs as their marginal means", {
  withr::local_seed(2)
  fit <- finemap(simulate_locus(regimes$casp8, 100))
  expect_within(colMeans(posterior_samples(fit, 20000)), pip(fit), 0.015)
  expect_output(print(summary(fit)), "Most probable models")
})

test_that("a certain signal in tight LD always gets a set", {
  withr::local_seed(3)
  for (case in 1:20) {
    ld <- simulate_chain_ld(14, 0.9995)
    locus <- locus_joint(replace(stats::rnorm(14), 7, 15) * 0.035, ld / 0.035^2)
    fit <- fit_with_cap(locus, prior_laplace(7.1), 3, c("enumerate", "sample")[1 + case %% 2])
    expect_gte(nrow(credible_sets(fit)), 1)
  }
})

test_that("a signal that spans the locus gets a set, whose coverage is the true one", {
  withr::local_seed(1)
  for (case in list(c(60, 1), c(60, 0.9995), c(1500, 1), c(1500, 0.9995))) {
    count <- case[1]
    r <- case[2]
    z <- 9 + sqrt(1 - r) * stats::rnorm(count)
    ld <- matrix(r, count, count) + diag(1 - r, count)
    locus <- mark_consistent(
      locus_summary(data.frame(id = seq_len(count), z = z), ld, ld_size = Inf)
    )
    # Closed forms for one and two effects of prior variance 50, over a common factor.
    a <- 1 + 1 / 50
    single_weights <- exp(z^2 / (2 * a) - 40) / sqrt(50 * a) / (count - 1)
    quadratic <- (a * outer(z^2, z^2, "+") - 2 * r * outer(z, z)) / (a^2 - r^2)
    pair_weights <- exp(quadratic / 2 - 40) / (50 * sqrt(a^2 - r^2)) / (count - 1)^2 * upper.tri(ld)
    for (method in c("enumerate", "sample")) {
      fit <- suppressWarnings(finemap(locus, prior_gaussian(50), 2, 1 / count, method = method))
      sets <- credible_sets(fit)
      expect_equal(nrow(sets), 1)
      excluded <- -as.integer(sets$variants[[1]])
      miss_probability <- (sum(single_weights[excluded]) + sum(pair_weights[excluded, excluded])) /
        (sum(single_weights) + sum(pair_weights))
      expect_within(sets$coverage, 1 - miss_probability, 0.02, label = paste(count, r, method))
    }
  }
})

test_that("the polygenic background does not absorb a signal that spans the locus", {
  for (count in c(60, 1500)) {
    locus <- locus_summary(create_z_table(rep(9, count)), matrix(1, count, count), ld_size = Inf)
    sets <- credible_sets(finemap(locus, seed = 1))
    expect_equal(nrow(sets), 1, label = paste("The number of sets among", count, "variants"))
  }
})
