precision <- solve(est_cov_mat)
ids <- paste0("rs", 1:10)
named <- stats::setNames(est_log_ors, ids)

test_that("estimates and matrix are matched by name", {
  dimnames(precision) <- list(ids, ids)
  expect_equal(locus_joint(named, precision[10:1, 10:1]), locus_joint(as.matrix(named), precision))
  expect_equal(locus_joint(est_log_ors, as.data.frame(precision))$variants$id, ids)
})

test_that("an invalid matrix is rejected, with the offending variants", {
  get_error_variants <- function(matrix, problem) {
    expect_error(locus_joint(named, matrix), problem, class = "lapmap_error_input")$variants
  }
  expect_equal(get_error_variants(replace(precision, 12, NA), "missing"), "rs2")
  expect_equal(get_error_variants(replace(precision, 12, -1), "negative"), "rs2")
  expect_equal(get_error_variants(replace(precision, 2, 0), "symmetric"), c("rs1", "rs2"))
  indefinite <- diag(10)
  indefinite[3:5, 3:5] <- c(1, 0.9, 0.9, 0.9, 1, 0.5, 0.9, 0.5, 1)
  expect_equal(get_error_variants(indefinite, "positive semi-definite"), "rs5")
  expect_equal(expect_error(locus_joint(replace(named, 4, Inf), precision))$variants, "rs4")
})

test_that("a rounded singular matrix gives the PIPs of the unrounded one", {
  estimates <- withr::with_seed(1, simulate_estimates(regimes$perfect_ld, 20))
  fit_precision <- function(matrix) {
    fit_with_cap(locus_joint(estimates$beta_hat, matrix), prior_laplace(7.1), 3)
  }
  expect_within(
    pip(fit_precision(signif(estimates$V_inv, 5))), pip(fit_precision(estimates$V_inv)), 0.01
  )
})
