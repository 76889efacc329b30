beta <- c(a = 0.15, b = -0.02, c = 0, d = -0.9)
se <- c(0.04, 0.01, 2, 0.3)

test_that("Bayes factors match Wakefield's formula and numerical integration", {
  wakefield <- dnorm(beta, 0, sqrt(se^2 + 0.04), log = TRUE) - dnorm(beta, 0, se, log = TRUE)
  expect_equal(marginal_log_bayes_factor(beta, se, prior_gaussian(0.04)), wakefield)
  integrate_numerically <- function(beta, se, density) {
    b <- seq(-15, 15, by = 2e-5)
    log(sum(dnorm(beta, b, se) * density(b)) * 2e-5 / dnorm(beta, 0, se))
  }
  laplace <- mapply(integrate_numerically, beta, se, list(function(b) dexp(abs(b), 7.1) / 2))
  expect_equal(marginal_log_bayes_factor(beta, se, prior_laplace(7.1)), laplace, tolerance = 1e-6)
  student <- mapply(integrate_numerically, beta, se, list(function(b) dt(b / 0.1, 4) / 0.1))
  expect_equal(marginal_log_bayes_factor(beta, se, prior_t(4, 0.1)), student, tolerance = 1e-6)
})

test_that("strong signals, other units and missing values are handled", {
  # Far from zero, the Laplace prior only tilts the likelihood.
  expected <- log(7.1 / 2 * sqrt(2 * pi) * 0.01) + (200 - 7.1 * 0.01)^2 / 2
  expect_equal(marginal_log_bayes_factor(2e-8, 1e-10, prior_laplace(7.1e8)), expected)
  actual <- marginal_log_bayes_factor(matrix(c(beta[1:3], NA), 2), se, prior_laplace(7.1))
  expect_equal(is.na(actual), matrix(c(FALSE, FALSE, FALSE, TRUE), 2))
  expect_equal(marginal_log_bayes_factor(NA_real_, 1, prior_laplace(1)), NA_real_)
  expect_error(marginal_log_bayes_factor(beta, se * c(1, 0), prior_laplace(1)), "Variants: b, d")
  expect_error(
    marginal_log_bayes_factor(beta, se, prior_laplace()), "scale",
    class = "lapmap_error_input"
  )
})
