exact <- withr::with_seed(1, {
  frequency <- runif(2000, 0.05, 0.95)
  z <- rnorm(2000, sd = 6)
  se <- 1 / sqrt(2 * frequency * (1 - frequency) * 1e5)
  data.frame(
    id = paste0("rs", seq_along(z)), beta = z * se, se = se, z = z, p = 2 * pnorm(-abs(z)),
    frequency = frequency
  )
})

local_table <- function(table, env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  utils::write.table(table, path, quote = FALSE, row.names = FALSE)
  path
}

round_ratio <- function(log_ratio) round(exp(log_ratio), 2)

rounded_tables <- with(exact, list(
  beta_and_se = data.frame(id, beta = round(beta, 3), se = round(se, 4)),
  with_p = data.frame(id, beta = round(beta, 3), se = round(se, 3), p = signif(p, 3)),
  with_log_p = data.frame(
    id, beta = round(beta, 3), se = round(se, 3), mlogp = round(-log10(p), 3)
  ),
  with_z = data.frame(id, beta = round(beta, 3), se = round(se, 3), z = round(z, 3)),
  coarse_z = data.frame(id, z = round(z, 1)),
  coarse_p = data.frame(id, beta = signif(beta, 2), p = signif(p, 1)),
  odds_ratio = data.frame(id, OR = round_ratio(beta), se = round(se, 4), p = signif(p, 3)),
  limits = data.frame(
    id, OR = round_ratio(beta), L95 = round_ratio(beta - 1.96 * se),
    U95 = round_ratio(beta + 1.96 * se), p = signif(p, 3)
  )
))

for (name in names(rounded_tables)) {
  test_that(paste("z is within its stated rounding error of the unrounded value:", name), {
    stats <- read_sumstats(local_table(rounded_tables[[name]]))
    ratios <- (stats$z - exact$z)^2 / pmax(stats$rounding_variance, 1e-8)
    expect_within(log(mean(ratios)), 0, log(3))
    if (!name %in% c("beta_and_se", "coarse_z", "coarse_p")) {
      expect_within(stats$z[abs(exact$z) > 3], exact$z[abs(exact$z) > 3], 0.005)
    }
    expect_equal(as_sumstats(rounded_tables[[name]]), stats, ignore_attr = "format")
    for (rows in list(1:2000, 1:5)) {
      locus <- create_locus(stats[rows, ])
      expect_equal(locus$z, stats$z[rows])
      expect_equal(locus$rounding_variance, stats$rounding_variance[rows])
    }
  })
}

test_that("unrounded and hand-written values have no rounding variance", {
  expect_null(locus_summary(local_table(exact))$rounding_variance)
  typed <- data.frame(id = c("a", "b"), beta = c(0.16, 0.14), se = 0.02)
  expect_null(locus_summary(typed)$rounding_variance)
  expect_null(locus_summary(data.frame(exact[c("id", "beta")], se = 0.02))$rounding_variance)
})

test_that("a column computed from rounded values adds no precision", {
  table <- rounded_tables$beta_and_se
  expected <- as_sumstats(table)$rounding_variance
  table$z <- table$beta / table$se
  table$p <- signif(2 * pnorm(-abs(table$z)), 6)
  expect_equal(as_sumstats(table)$rounding_variance, expected)
})

test_that("an edit of `beta` or `se` overrides the z that was read", {
  stats <- read_sumstats(local_table(rounded_tables$with_p))
  stats$se <- stats$se * sqrt(1.1)
  stats$beta <- -stats$beta
  is_strong <- abs(stats$z) > 1
  expect_equal(create_locus(stats)$variants$z[is_strong], (stats$beta / stats$se)[is_strong])
})

test_that("p gives the z of R's quantile function in every range", {
  neg_log10_p <- c(0.001 * pi, exp(seq(-4, 12, length.out = 300)))
  stats <- as_sumstats(data.frame(id = seq_along(neg_log10_p), beta = -1, neg_log10_p))
  expect_equal(-(pnorm(stats$z, log.p = TRUE) + log(2)) / log(10), neg_log10_p, tolerance = 1e-10)
  expect_within(-stats$z, convert_p_to_z(neg_log10_p), 1e-6)
})

test_that("confidence limits are on the scale that they are symmetric on", {
  limits <- with(exact, cbind(beta - qnorm(0.975) * se, beta + qnorm(0.975) * se))
  for (transform in c(exp, identity)) {
    table <- with(exact, data.frame(id, beta, OR = exp(beta)))
    table[c("L95", "U95")] <- transform(limits)
    expect_equal(as_sumstats(table)$z, exact$z)
    expect_equal(as_sumstats(table[-3])$z, exact$z)
  }
})

top <- 1:3
underflowed <- exact[1:200, c("id", "beta", "se", "p", "frequency")]
underflowed$beta[top] <- c(42, -41, 40) * underflowed$se[top]
expected_z <- underflowed$beta / underflowed$se

test_that("a p-value that underflowed or was clamped does not drop or change its row", {
  for (p in c(0, 1, 1e-300, .Machine$double.xmin, 5e-324)) {
    underflowed$p[top] <- p
    expect_equal(expect_silent(locus_summary(underflowed))$z, expected_z)
  }
  underflowed$p <- pmax(2 * pnorm(-abs(expected_z)), 2.2e-16)
  expect_equal(expect_silent(locus_summary(underflowed))$z, expected_z)
})

test_that("a row without se is recovered from its p, its score or its frequency", {
  underflowed$p[top] <- 0
  for (se in c(0, NA)) {
    table <- underflowed
    table$se[c(top, 10)] <- se
    expect_message(locus <- locus_summary(table), "recovered 4")
    expect_equal(locus$z, expected_z)
    expect_equal(locus$se, underflowed$se)
    saige <- with(underflowed, data.frame(
      id, Allele1 = "A", Allele2 = "G", beta, se = table$se, p, Tstat = beta / se^2, var = 1 / se^2
    ))
    expect_equal(create_locus(saige)$z, expected_z)
  }
})

test_that("a significant row that cannot be recovered is named, whichever column shows it", {
  table <- underflowed[c("id", "beta", "se", "p")]
  table$p[top] <- 1e-320
  table$p[1] <- 0
  expect_warning(create_locus(within(table, se[1] <- 0)), "lead variant.*rs1$")
  table$p[5] <- 1e-12
  expect_warning(create_locus(within(table, beta[5] <- NA)), "Significant.*rs5$")
  expect_warning(create_locus(within(table[1:3], se[1] <- NA)), "rs1$")
})

test_that("a sample size that counts studies is not used", {
  table <- exact[1:200, c("id", "beta", "se", "p")]
  for (n in list(3, rep_len(20:30, 200))) {
    expect_warning(locus <- locus_summary(cbind(table, n)), "count cohorts")
    expect_equal(locus$z, exact$z[1:200])
    expect_equal(expect_silent(locus_summary(cbind(table, n), n = 9000))$n, rep(9000, 200))
  }
  small_study <- data.frame(id = "rs1", z = 9, p = 2 * pt(-9, 28), n = 30)
  expect_equal(expect_silent(locus_summary(small_study))$n, 30)
})
