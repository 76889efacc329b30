locus <- locus_joint(est_log_ors, solve(est_cov_mat))

test_that("refitting with a fit's prior reproduces the fit", {
  for (prior in list(prior_laplace(), prior_gaussian(), prior_t(), prior_normal_gamma())) {
    fit <- finemap(locus, prior, 3)
    expect_equal(pip(finemap(locus, fit$prior, 3)), pip(fit), tolerance = 1e-6)
  }
})

test_that("invalid parameters are rejected", {
  calls <- alist(
    prior_laplace(0), prior_gaussian(NA), prior_t(0.5), prior_normal_gamma(1, Inf),
    prior_mixture(1:2, 1), prior_mixture(c(1, -1), 1:2)
  )
  for (call in calls) expect_error(eval(call), class = "lapmap_error_input")
})

test_that("estimate_lambda() recovers the rate from hits that passed the threshold", {
  withr::local_seed(1)
  se <- rep(0.01, 40000)
  beta <- stats::rexp(40000, 40) * c(-1, 1) + stats::rnorm(40000, sd = se)
  hit <- abs(beta / se) > stats::qnorm(2.5e-8, lower.tail = FALSE)
  expect_equal(estimate_lambda(beta[hit], se[hit], sum(!hit)), 40, tolerance = 0.02)
  expect_equal(estimate_lambda(beta[hit], 0.01), 40, tolerance = 0.05)
  expect_error(estimate_lambda(beta, se), "p_threshold", class = "lapmap_error_input")
})
