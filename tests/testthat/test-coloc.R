build_trait <- function(ld, causal, z, rows = seq_len(nrow(ld))) {
  stats <- simulate_study_stats(ld, replace(numeric(nrow(ld)), causal, z))
  locus_summary(stats[rows, ], ld[rows, rows], ld_size = Inf)
}

test_that("one signal a trait gives coloc.abf()'s sums of Wakefield's Bayes factors", {
  withr::local_seed(1)
  ld <- compute_ar_ld(40, 0.9)
  for (effects in list(c(6, 5), c(4, 3), c(7, 0), c(0, 0))) {
    z <- lapply(effects, function(effect) ld[, 12] * effect + drop(crossprod(chol(ld), rnorm(40))))
    bf <- lapply(z, function(z) exp(z^2 / 2 * 0.9) * sqrt(0.1))
    mass <- c(
      1, 1e-3 * sum(bf[[1]]), 2e-4 * sum(bf[[2]]),
      2e-7 * (sum(bf[[1]]) * sum(bf[[2]]) - sum(bf[[1]] * bf[[2]])), 5e-5 * sum(bf[[1]] * bf[[2]])
    )
    loci <- lapply(z, build_exact_study, ld, 0.05)
    result <- colocalise_traits(
      loci[[1]], loci[[2]], p1 = 1e-3, p2 = 2e-4, p12 = 5e-5, prior = prior_gaussian(0.15^2),
      max_causal = 1
    )
    expect_lt(max(abs(result$hypotheses - proportions(mass))), 1e-6)
    expect_lt(max(abs(result$variants$shared - 5e-5 * bf[[1]] * bf[[2]] / sum(mass))), 1e-6)
  }
})

test_that("two signals a trait match the sum over all pairs of models", {
  withr::local_seed(2)
  ld <- compute_ar_ld(20, 0.85)
  for (causal in list(c(3, 17), c(4, 16), c(6, 13), c(3, 10))) {
    fits <- lapply(list(c(3, 17), causal), function(causal) {
      z <- drop(ld[, causal] %*% c(6, 4.5) + crossprod(chol(ld), rnorm(20)))
      finemap(build_exact_study(z, ld, 0.05), prior_gaussian(0.09), 2, prior_prob = 0.05)
    })
    models <- lapply(fits, top_models, Inf)
    weights <- lapply(models, function(table) exp(table$log_bf) * 0.01^table$size)
    members <- lapply(models, function(table) {
      vapply(table$variants, function(model) paste0("v", 1:20) %in% model, logical(20))
    })
    shared_count <- crossprod(members[[1]], members[[2]])
    mass <- outer(weights[[1]], weights[[2]]) * 10^shared_count
    result <- colocalise_traits(fits[[1]], fits[[2]], p1 = 0.01, p2 = 0.01, p12 = 0.001)
    expect_lt(abs(result$shared - sum(mass[shared_count > 0]) / sum(mass)), 0.02)
    expect_lt(abs(sum(result$variants$shared) - sum(mass * shared_count) / sum(mass)), 0.04)
  }
})

test_that("a shared secondary signal is found beside distinct stronger ones", {
  withr::local_seed(3)
  ld <- compute_ar_ld(150, 0.9)
  result <- colocalise_traits(
    build_trait(ld, c(20, 75), c(14, 7)), build_trait(ld, c(130, 75), c(12, 7)), seed = 1
  )
  expect_gt(result$shared, 0.95)
  expect_equal(sum(result$hypotheses), 1)
  expect_identical(result$signals$probability > 0.5, seq_len(nrow(result$signals)) == 1)
  expect_true("v75" %in% result$signals$variants[[1]])
  expect_output(print(result), "shared causal variant")
  expect_no_error(ggplot2::ggplot_build(plot(result)))
})

test_that("a causal variant that one trait lacks is represented by its proxies", {
  withr::local_seed(4)
  ld <- compute_ar_ld(60, 0.95)
  result <- colocalise_traits(build_trait(ld, 30, 25), build_trait(ld, 30, 8, -30), seed = 1)
  expect_gt(result$shared, 0.8)
  expect_gt(result$signals$unmatched[1], 0.9)
})

test_that("many loci are paired by their variants, and need no LD", {
  withr::local_seed(5)
  ld <- compute_ar_ld(60, 0.9)
  gwas <- locus_summary(simulate_study_stats(ld, replace(numeric(60), 15, 9)))
  other_stats <- data.frame(id = c("x1", "x2"), z = c(8, 1))
  genes <- finemap_loci(seed = 1, list(
    same = build_trait(ld, 15, 7), distinct = build_trait(ld, 50, 7), none = build_trait(ld, 1, 0),
    elsewhere = locus_summary(other_stats)
  ))
  result <- colocalise_traits(gwas, genes)
  expect_identical(result$hypotheses$locus_y, c("same", "distinct", "none"))
  expect_identical(max.col(result$hypotheses[paste0("H", 0:4)]) - 1L, c(4L, 3L, 1L))
  expect_equal(result$shared[1], colocalise_traits(genes$same, gwas)$shared)
  expect_output(print(result), "3 pairs")
  expect_no_error(ggplot2::ggplot_build(plot(result)))
  expect_error(colocalise_traits(gwas, genes$elsewhere), "genome build")
  expect_error(colocalise_traits(gwas, 1), "`y` must be")
  expect_error(colocalise_traits(gwas, gwas, p12 = 2), "p12")
})
