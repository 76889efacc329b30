locus <- locus_joint(est_log_ors, solve(est_cov_mat))

test_that("the sensitivity table contains each setting's PIPs", {
  table <- prior_sensitivity(locus, c(3, 20), c(0.01, 0.1), variants = c(8, 9), max_causal = 3)
  expect_equal(dim(table), c(4, 6))
  expect_equal(unlist(table[4, 5:6]), pip(finemap(locus, prior_laplace(20), 3, 0.1))[8:9])
})
