study <- get_simulated_study()
causal <- study$causal

test_that("the default cap does not bind, and `max_causal` warns when it does", {
  independent_locus <- locus_summary(create_z_table(c(10, 9, 8)), diag(3), n = 10000)
  expect_gt(min(pip(finemap(independent_locus))), 0.99)
  expect_warning(finemap(independent_locus, max_causal = 2), "cap of 2")

  rows <- causal
  for (k in 1:2) rows <- c(rows, which.min(apply(abs(study$ld[rows, , drop = FALSE]), 2, max)))
  locus <- locus_summary(create_z_table(unname(drop(study$ld[, rows] %*% c(10, 9, 8)))), study$ld)
  expect_equal(nrow(credible_sets(finemap(locus, seed = 1, threads = 2))), 3)
  warnings <- capture_warnings(finemap(locus, max_causal = 2, seed = 1, threads = 2))
  expect_match(warnings, "cap of 2", all = FALSE)
})

test_that("no signal gives an empty table with a reason", {
  noise <- withr::with_seed(1, drop(cor(study$genotypes, rnorm(10000)))) * 100
  loci <- list(
    create_locus(create_z_table(c(0.5, -0.3)), create_pair_ld(0.1), n = 10000),
    create_locus(create_z_table(unname(noise)), study$ld, n = 10000)
  )
  for (locus in loci) {
    fit <- finemap(locus, seed = 1, threads = 2)
    sets <- suppressMessages(credible_sets(fit))
    expect_s3_class(sets, "data.frame")
    expect_equal(nrow(sets), 0)
    expect_lt(fit$log_evidence, 0)
    expect_output(print(sets), "signal")
    # P(no signal) depends on the prior, which here expects one causal variant.
    sparse_fit <- finemap(locus, prior_prob = 1 / length(locus$z), seed = 1, threads = 2)
    expect_gt(size_posterior(sparse_fit)[["0"]], 0.5)
  }
})

test_that("a saved fit is usable in a new process, and stores no large LD matrix", {
  skip_if_not_installed("callr")
  fit <- finemap(withr::with_seed(2, simulate_locus(regimes$icogs, 700)), seed = 1)
  path <- withr::local_tempfile()
  saveRDS(fit, path)
  read_sets <- function(path) lapmap::credible_sets(readRDS(path))
  expect_gt(nrow(credible_sets(fit)), 0)
  expect_identical(callr::r(read_sets, list(path)), credible_sets(fit))
  expect_lt(utils::object.size(fit), 8 * 700^2 / 2)
})

test_that("a locus with no usable variant is an error, not evidence against a signal", {
  for (stats in list(create_z_table(NA_real_), create_z_table(8)[0, ])) {
    locus <- create_locus(stats, diag(nrow(stats)))
    expect_input_error(finemap(locus), "no variants")
  }
})

test_that("a variant that named `weights` omit gets their mean", {
  locus <- locus_joint(c(a = 3, b = 3, c = 3), diag(3))
  expect_message(fit <- finemap(locus, weights = c(c = 1, a = 5, x = 90)), "omits.*Variant: b")
  expect_equal(pip(fit), pip(finemap(locus, weights = c(5, 3, 1))))
})

test_that("`max_causal` above the variant count does not bind", {
  locus <- create_locus(create_z_table(c(8, 3)), create_pair_ld(0.4))
  expect_equal(pip(finemap(locus, max_causal = 10)), pip(finemap(locus, max_causal = 2)))
})
