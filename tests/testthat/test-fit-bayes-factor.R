# The reference values come from fine quadrature at two step sizes, and are accurate to 1e-7.
test_that("log Bayes factors match the reference values in every regime", {
  rows <- utils::read.delim(test_path("reference", "bayes_factors.tsv"))
  for (row in split(rows, seq_len(nrow(rows)))) {
    parse_numbers <- function(text) as.numeric(strsplit(text, ",")[[1]])
    precision <- matrix(parse_numbers(row$precision), row$d)
    estimates <- qr.coef(qr(precision, tol = 1e-10), parse_numbers(row$score))
    locus <- locus_joint(replace(estimates, is.na(estimates), 0), precision)
    actual <- vapply(
      list(prior_laplace(row$lambda), prior_gaussian(row$w)), log_bayes_factor, numeric(1),
      locus = locus, variants = seq_len(row$d)
    )
    expect_within(actual, c(row$log_bf_laplace, row$log_bf_gaussian), 1e-6, label = row$regime)
  }
})

test_that("one variant's Bayes factor is the integral against each prior's density", {
  locus <- locus_joint(0.17, 1 / 0.04^2)
  compute_normal_gamma_density <- function(b) {
    # The normal-gamma density with shape 2 and variance 0.02, in closed form.
    rate <- sqrt(2 * 2 / 0.02)
    rate / 4 * (1 + rate * abs(b)) * exp(-rate * abs(b))
  }
  cases <- list(
    list(prior_laplace(7.1), function(b) 7.1 / 2 * exp(-7.1 * abs(b))),
    list(prior_t(3, 0.1), function(b) stats::dt(b / 0.1, 3) / 0.1),
    list(prior_t(1, 0.02), function(b) stats::dcauchy(b, scale = 0.02)),
    list(prior_normal_gamma(2, 0.02), compute_normal_gamma_density),
    list(
      prior_mixture(c(3, 1), c(0.01, 0.25)),
      function(b) 0.75 * stats::dnorm(b, sd = 0.1) + 0.25 * stats::dnorm(b, sd = 0.5)
    )
  )
  for (case in cases) {
    integrand <- function(b) exp((0.17 * b - b^2 / 2) / 0.04^2) * case[[2]](b)
    half_integrals <- c(
      stats::integrate(integrand, -0.5, 0, rel.tol = 1e-10)$value,
      stats::integrate(integrand, 0, 0.7, rel.tol = 1e-10)$value
    )
    expect_within(log_bayes_factor(locus, 1, case[[1]]), log(sum(half_integrals)), 1e-7)
  }
})

test_that("the Bayes factors of independent variants multiply, at any effect size", {
  z <- c(50, -50, 200, 0.3, 4, -2, 1, 0, 7, -3, 2.5, 12)
  locus <- locus_joint(z * 0.04, diag(1 / 0.04^2, 12))
  single_log_bfs <- vapply(
    1:12, log_bayes_factor, numeric(1), locus = locus, prior = prior_laplace(7.1)
  )
  expect_within(log_bayes_factor(locus, 1:12, prior_laplace(7.1)), sum(single_log_bfs), 1e-6)
  expect_identical(log_bayes_factor(locus, integer(), prior_laplace(7.1)), 0)
})

test_that("variants are selected by id or index, and invalid ones are rejected", {
  locus <- locus_joint(c(a = 0.1, b = 0.2), diag(400, 2))
  expect_identical(log_bayes_factor(locus, "b"), log_bayes_factor(locus, 2))
  for (invalid in list("c", 3, c(1, 1), NA_real_, TRUE)) {
    expect_error(log_bayes_factor(locus, invalid), "`variants`", class = "lapmap_error_input")
  }
})
