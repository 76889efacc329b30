study <- get_simulated_study()
table <- create_z_table(study$stats$beta / study$stats$se)
minor_signs <- ifelse(study$stats$frequency > 0.5, -1, 1)

test_that("unsigned z-scores are an error, and effects for the risk allele are not", {
  for (z in list(abs(table$z), -abs(table$z), table$z^2)) {
    expect_input_error(locus_summary(create_z_table(z), study$ld), "unsigned")
  }
  for_risk_allele <- swap_alleles(study$stats, table$z < 0)
  ld <- read_ld(study$ld, study$stats)
  expect_equal(
    get_z_weighted_ld(create_locus(for_risk_allele, ld)),
    get_z_weighted_ld(create_locus(study$stats, ld))
  )
})

test_that("missing z-scores that are stored as 0 are dropped, and rounded ones are not", {
  missing_rows <- setdiff(seq(3, 200, 7), study$causal)
  locus <- create_locus(create_z_table(replace(table$z, missing_rows, 0)), study$ld)
  expect_equal(which(!locus$variants$kept), missing_rows)
  rounded <- create_z_table(round(table$z))
  expect_gt(sum(rounded$z == 0), 0)
  expect_true(all(create_locus(rounded, study$ld)$variants$kept))
})

test_that("effects for the minor allele are aligned to genotypes that count ALT", {
  path <- write_genotype_vcf(study$panel, study$stats)
  expected <- get_z_weighted_ld(create_locus(study$stats[c(1:7, 9)], path))
  qassoc <- transform(study$stats[c("id", "beta", "se", "n")], beta = beta * minor_signs)
  expect_warning(locus <- create_locus(qassoc, path), "no `effect_allele`")
  is_decided <- abs(study$stats$frequency - 0.5) > 0.05
  expect_equal(get_z_weighted_ld(locus)[is_decided, is_decided], expected[is_decided, is_decided])
})

test_that("a coding that only resembles the minor allele's is not reported as that", {
  stats <- study$stats[c("id", "beta", "se", "frequency", "n")]
  is_major <- withr::with_seed(1, runif(200) < 0.15)
  ld <- study$ld * tcrossprod(ifelse(is_major, -1, 1) * minor_signs)
  expect_warning(fit <- fit_sumstats(stats, ld), "inferred")
  expect_false(any(grepl("minor", suppressWarnings(create_locus(stats, ld))$changes$reason)))
  expect_one_signal(fit, stats$id[study$causal])
})

test_that("a signed matrix whose entries happen to be positive is accepted", {
  withr::local_seed(1)
  factors <- matrix(rnorm(4000), 2000)
  factors[, 2] <- residuals(lm(factors[, 2] ~ factors[, 1])) + 0.015 * factors[, 1]
  ld <- cor(factors[, rep(1:2, each = 12)] + rnorm(48000, sd = 0.1))
  expect_gt(min(ld), 0)
  expect_silent(locus_summary(create_z_table(8 * ld[, 1]), ld))
  ld <- create_pair_ld(0.3)
  expect_warning(locus <- locus_summary(create_z_table(c(8, -4.4)), ld), "two signals")
  expect_equal(get_correlations(locus), ld)
})
