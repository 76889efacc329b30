# The prior of vignette("studies"), as covariance matrices with their probabilities.
list_patterns <- function(study_count) {
  studies <- seq_len(study_count)
  build_covariance <- function(active, correlation) {
    tcrossprod(studies %in% active) * (correlation + (1 - correlation) * diag(study_count))
  }
  subsets <- c(as.list(studies), if (study_count > 2) lapply(studies, setdiff, x = studies))
  list(
    covariances = c(
      lapply(c(0.99, 0.8, 0.3), build_covariance, active = studies),
      lapply(subsets, build_covariance, 0.8)
    ),
    probability = c(0.35, 0.35, 0.1, rep(0.2 / length(subsets), length(subsets)))
  )
}

# PIPs for up to two causal variants, from the normal density of all studies' stacked statistics.
# `score` has a column for each study, and the variances `t` have the probabilities `weights`.
integrate_by_brute_force <- function(score, precisions, t, weights, prior_prob, max_causal) {
  patterns <- list_patterns(ncol(score))
  grid <- expand.grid(node = seq_along(t), pattern = seq_along(patterns$probability))
  probability <- weights[grid$node] * patterns$probability[grid$pattern]
  covariances <- Map(`*`, t[grid$node], patterns$covariances[grid$pattern])
  stacked <- as.matrix(Matrix::bdiag(precisions))
  compute_bayes_factor <- function(model) {
    rows <- c(t(outer(model, nrow(score) * (seq_len(ncol(score)) - 1), "+")))
    choices <- as.matrix(expand.grid(rep(list(seq_along(probability)), length(model))))
    sum(apply(choices, 1, function(choice) {
      prior <- matrix(0, length(rows), length(rows))
      for (k in seq_along(choice)) {
        block <- (k - 1) * ncol(score) + seq_len(ncol(score))
        prior[block, block] <- covariances[[choice[k]]]
      }
      spread <- diag(length(rows)) + prior %*% stacked[rows, rows]
      chi_square <- sum(score[rows] * solve(spread, prior %*% score[rows]))
      prod(probability[choice]) * exp(chi_square / 2) / sqrt(det(spread))
    }))
  }
  models <- as.list(seq_len(nrow(score)))
  if (max_causal > 1) models <- c(models, utils::combn(nrow(score), 2, simplify = FALSE))
  mass <- vapply(models, compute_bayes_factor, 0) * (prior_prob / (1 - prior_prob))^lengths(models)
  drop(rowsum(rep(mass, lengths(models)), unlist(models))) / (1 + sum(mass))
}

build_small_studies <- function() {
  z <- cbind(c(4.2, 3.6, 1, -2.5), c(2, 3.1, 0.5, -2.8), c(1.5, 0, 0.3, 1))
  se <- c(0.02, 0.03, 0.05)
  ld <- lapply(c(0.8, 0.5, -0.3), compute_ar_ld, variant_count = 4)
  # The third study lacks the second variant.
  studies <- list(
    a = build_exact_study(z[, 1], ld[[1]], se[1]), b = build_exact_study(z[, 2], ld[[2]], se[2]),
    c = build_exact_study(z[-2, 3], ld[[3]][-2, -2], se[3], c("v1", "v3", "v4"))
  )
  ld[[3]][2, ] <- ld[[3]][, 2] <- 0
  list(studies = studies, score = sweep(z, 2, se, "/"), precisions = Map(`/`, ld, se^2))
}

simulate_two_studies <- function(effects = cbind(c(9, 7), c(7, 0)), r = c(0.97, 0.7)) {
  ld <- lapply(r, compute_ar_ld, variant_count = 120)
  stats <- lapply(1:2, function(k) {
    simulate_study_stats(ld[[k]], replace(numeric(120), c(30, 100), effects[, k]))
  })
  list(stats = stats::setNames(stats, c("eur", "afr")), ld = ld)
}

fit_studies <- function(stats, ld, ...) {
  finemap(combine_studies(Map(locus_summary, stats, ld, ld_size = Inf)), seed = 1, ...)
}

# A fit of one causal variant is enumerated, so that it has no Monte Carlo error.
allow_binding_cap <- function(fit) {
  withCallingHandlers(fit, warning = function(condition) {
    if (grepl("cap of", conditionMessage(condition))) invokeRestart("muffleWarning")
  })
}

test_that("enumeration and sampling match brute-force integration under a Gaussian prior", {
  skip_if_not_installed("Matrix")
  data <- build_small_studies()
  expected <- integrate_by_brute_force(data$score, data$precisions, 0.01, 1, 0.1, 2)
  run <- function(method) {
    finemap(combine_studies(data$studies), prior_gaussian(0.01), 2, 0.1, method = method, seed = 1)
  }
  enumerated <- run("enumerate")
  sampled <- run("sample")
  expect_lt(max(abs(pip(enumerated) - expected)), 1e-9)
  expect_lt(max(abs(pip(sampled) - expected)), 0.01)
  expect_lt(abs(sampled$log_evidence - enumerated$log_evidence), 0.1)
})

test_that("the Laplace prior matches a fine sum over its exponential variance", {
  skip_if_not_installed("Matrix")
  data <- build_small_studies()
  t <- exp(seq(-22, 1, by = 0.25))
  weights <- 0.25 * t * stats::dexp(t, 15^2 / 2)
  expected <- integrate_by_brute_force(data$score, data$precisions, t, weights, 0.1, 1)
  locus <- combine_studies(data$studies)
  fit <- allow_binding_cap(finemap(locus, prior_laplace(15), 1, 0.1))
  expect_lt(max(abs(pip(fit) - expected)), 1e-6)
  for (prior in list(prior_laplace(15), prior_t(4, 0.05))) {
    run <- function(method) finemap(locus, prior, 2, 0.1, method = method, seed = 1)
    expect_lt(max(abs(pip(run("sample")) - pip(run("enumerate")))), 0.01)
  }
})

test_that("one study gives finemap()'s PIPs and effects", {
  withr::local_seed(1)
  data <- simulate_two_studies()
  locus <- locus_summary(data$stats$eur, data$ld[[1]])
  expected <- finemap(locus, seed = 1)
  fit <- finemap(combine_studies(list(eur = locus)), seed = 1)
  expect_identical(pip(fit), pip(expected))
  expect_identical(coef(fit, study = "eur"), coef(expected))
})

test_that("a second ancestry narrows a set, and each signal's studies are found", {
  withr::local_seed(1)
  data <- simulate_two_studies(r = c(0.995, 0.7))
  fit <- fit_studies(data$stats, data$ld)
  sets <- credible_sets(fit)
  alone <- credible_sets(fit_studies(data$stats[1], data$ld[1]))
  expect_identical(sets$variants[[1]], "v30")
  expect_gt(min(alone$size), 1)
  expect_true("v100" %in% sets$variants[[2]])
  expect_gt(min(sets$acts_in_eur, sets$acts_in_afr[1]), 0.99)
  # The prior probability of acting in a given study is 0.9.
  expect_lt(sets$acts_in_afr[2], 0.7)
  expect_true(all(pip(fit, study = "afr") <= pip(fit)))
  expect_lt(abs(coef(fit, study = "afr")["v30", "mean"] - data$stats$afr$beta[30]), 0.01)
  expect_true("v30" %in% unlist(blip(fit)$variants))
  for (type in c("locus", "size", "z")) expect_no_error(ggplot2::ggplot_build(plot(fit, type)))
  expect_output(print(summary(fit)), "acts_in_afr")
})

test_that("study order, threads, allele coding, strand, ids and variant order change nothing", {
  withr::local_seed(2)
  data <- simulate_two_studies()
  data$stats <- lapply(data$stats, transform, other_allele = c("G", "T"))
  fit_one_signal <- function(stats, ld) allow_binding_cap(fit_studies(stats, ld, max_causal = 1))
  expected <- fit_one_signal(data$stats, data$ld)
  expect_identical(fit_one_signal(rev(data$stats), rev(data$ld)), expected)
  expect_identical(
    fit_studies(data$stats, data$ld, threads = 1), fit_studies(data$stats, data$ld, threads = 2)
  )

  stats <- data$stats$eur
  sign <- sample(c(-1, 1), 120, replace = TRUE)
  stats[sign < 0, 4:5] <- stats[sign < 0, 5:4]
  stats[4:5] <- lapply(stats[4:5], chartr, old = "ACGT", new = "TGCA")
  stats[c("beta", "id")] <- list(stats$beta * sign, paste0("other", 1:120))
  rows <- sample(120)
  ld <- (data$ld[[1]] * tcrossprod(sign))[rows, rows]
  fit <- fit_one_signal(list(eur = stats[rows, ], afr = data$stats$afr), list(ld, data$ld[[2]]))
  expect_equal(pip(fit), pip(expected), tolerance = 1e-6)
  expect_equal(coef(fit, study = "eur"), coef(expected, study = "eur"), tolerance = 1e-4)
})

test_that("conditioning, weights and a missing variant carry over to several studies", {
  withr::local_seed(3)
  data <- simulate_two_studies()
  data$stats$afr <- data$stats$afr[-100, ]
  data$ld[[2]] <- data$ld[[2]][-100, -100]
  weights <- replace(rep(1, 120), 99, 0)
  fit <- fit_studies(data$stats, data$ld, condition_on = "v30", weights = weights)
  expect_equal(unname(pip(fit)[c("v30", "v99")]), c(1, 0))
  expect_identical(nrow(credible_sets(fit)), 1L)
  expect_true("v100" %in% credible_sets(fit)$variants[[1]])
  expect_identical(names(which(is.na(pip(fit, study = "afr")))), "v100")
})

test_that("studies that cannot be combined give an error that names the cause", {
  withr::local_seed(4)
  data <- simulate_two_studies()
  loci <- Map(locus_summary, data$stats, data$ld)
  combine_with <- function(...) combine_studies(list(eur = loci$eur, afr = locus_summary(...)))
  elsewhere <- transform(data$stats$afr, id = paste0("x", id), position = position + 1)
  expect_error(combine_studies(unname(loci)), "distinct name")
  expect_error(combine_studies(loci$eur), "named list of loci")
  expect_error(combine_studies(list(a = loci$eur, b = loci$eur)), "different individuals")
  expect_error(combine_with(elsewhere, data$ld[[2]]), "genome build")
  expect_error(combine_with(data$stats$afr[-(4:5)], data$ld[[2]]), "effect_allele")
  expect_error(combine_with(data$stats$afr), "lack it: afr")
  expect_error(pip(finemap(loci$eur, seed = 1), study = "eur"), "combine_studies")
  expect_error(pip(finemap(combine_studies(loci), seed = 1), study = "eas"), "afr")
})
