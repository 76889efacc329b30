locus <- locus_joint(est_log_ors, solve(est_cov_mat))

test_that("choose_max_causal() gives the ratios of the paper's Table 4", {
  estimates <- list(beta_hat = est_log_ors, V_inv = solve(est_cov_mat))
  models <- list_models(10, 4)
  bf <- exp(vapply(models, compute_gaussian_log_bf, numeric(1), estimates = estimates, w = 0.04))
  f <- cumsum(rowsum(bf * 0.04^lengths(models) * 0.96^(10 - lengths(models)), lengths(models)))
  table <- choose_max_causal(locus, prior_gaussian(0.04), 4, 0.04)
  expect_equal(table$ratio, c(NA, f[-1] / f[-4]))
  grown <- choose_max_causal(locus, prior_gaussian(0.04), prior_prob = 0.04)
  expect_equal(grown$chosen, c(FALSE, TRUE, FALSE))
})
