test_that("lapmapr's results are reproduced, in its layout", {
  for (call in readRDS(test_path("reference", "lapmapr_calls.rds"))) {
    actual <- do.call(call$fun, call$args)
    expect_equal(
      rapply(actual, attributes, how = "list"), rapply(call$value, attributes, how = "list")
    )
    expect_null(names(actual))
    expect_within(unlist(actual), unlist(call$value), if (call$args$maxk > 2) 1e-4 else 1e-6)
  }
})

test_that("the tables sum to one and to the PIPs, which are finemap()'s", {
  estimates <- withr::with_seed(1, simulate_estimates(regimes$casp8, 50))
  actual <- laplace_mv(50, estimates$beta_hat, estimates$V_inv, 3, 7.1, 1:4, TRUE)
  tables <- actual[[2]]
  expect_equal(tables[[3]][, 1:3], t(utils::combn(50, 3)), ignore_attr = TRUE)
  expect_equal(actual[[4]] + sum(vapply(1:3, function(k) sum(tables[[k]][, k + 1]), 0)), 1)
  sums <- lapply(1:3, function(k) rowsum(rep(tables[[k]][, k + 1], k), c(tables[[k]][, 1:k])))
  expect_equal(actual[[1]], c(Reduce(`+`, sums)))
  expected <- finemap(
    do.call(locus_joint, estimates), prior_laplace(7.1), size_prior = 1:4, tol = 1e-6
  )
  expect_within(actual[[1]], pip(expected), 1e-4)
})

test_that("independent SNPs get the product of their Wakefield factors", {
  beta <- c(0.15, 0.12)
  wakefield <- sqrt(0.0016 / 0.0416) * exp(beta^2 / 0.0016 / 2 * 0.04 / 0.0416)
  actual <- gauss_mv(2, beta, diag(625, 2), 2, 0.04, c(1, 0, 1), TRUE)
  expect_equal(actual[[2]][[2]][1, 3] / actual[[4]], prod(wakefield))
})

test_that("strong signals and perfect LD work", {
  expect_equal(laplace_mv(3, c(2, 2, 2), diag(625, 3), 3, 7.1, rep(1, 3), FALSE)[[1]], rep(1, 3))
  duplicates <- laplace_mv(2, c(0.1, 0.1), matrix(625, 2, 2), 2, 7.1, c(1, 1), FALSE)[[1]]
  expect_equal(duplicates[1], duplicates[2])
})

test_that("invalid input and oversized tables are rejected", {
  valid <- list(
    num_snps = 10, beta_hats = est_log_ors, V_inv = solve(est_cov_mat), maxk = 2, lambda = 7.1,
    prior_probs = c(1, 1), allow_no_causal = FALSE
  )
  invalid <- list(
    num_snps = 9, beta_hats = c(NA, 1:9), V_inv = diag(9), maxk = 11, lambda = -1,
    prior_probs = 1:3, prior_probs = c(-1, 2), allow_no_causal = "no"
  )
  for (k in seq_along(invalid)) {
    expect_error(
      do.call(laplace_mv, utils::modifyList(valid, invalid[k])), names(invalid)[k],
      class = "lapmap_error_input"
    )
  }
  expect_error(
    gauss_mv(300, numeric(300), diag(300), 5, 0.04, rep(1, 5), FALSE), "GB.*finemap",
    class = "lapmap_error_too_large"
  )
})
