# LD that differs from the study's, alleles inferred from z-scores, and unequal sample sizes.

study <- get_simulated_study()
stats <- study$stats
bare <- stats[c("id", "beta", "se", "n")]
causal <- study$causal
causal_id <- stats$id[causal]
proxy <- study$proxy
bed <- write_bed(study$panel, stats)

two_snps <- data.frame(
  id = c("rs1", "rs2"), chromosome = 1, position = c(100, 200),
  effect_allele = c("G", "T"), other_allele = c("A", "C"), beta = c(0.16, 0.144), se = 0.02
)

test_that("A/T and C/G variants are judged by frequency or by LD", {
  palindromic <- transform(two_snps, other_allele = "A", frequency = 0.2)
  given <- flip_strand(palindromic, 2)
  expect_equal(
    get_correlations(create_locus(given, read_ld(create_pair_ld(0.1), palindromic))),
    create_pair_ld(0.1)
  )
  given$frequency <- NULL
  ld <- read_ld(create_pair_ld(0.9), palindromic)
  expect_equal(pip(fit_sumstats(given, ld)), pip(fit_sumstats(palindromic, ld)), tolerance = 1e-4)

  rows <- unique(c(causal, proxy, seq(1, 200, 6)))
  stats$other_allele[rows] <- chartr("AT", "TA", stats$effect_allele[rows])
  bed <- write_bed(study$panel, stats)
  expected <- get_z_weighted_ld(expect_silent(locus_summary(stats, bed)))
  strong <- abs(stats$beta / stats$se) > 4
  for (flipped in list(causal, proxy, seq(1, 200, 2), 1:200)) {
    given <- flip_strand(stats, flipped)
    expect_equal(get_z_weighted_ld(create_locus(given, bed)), expected)
    given$frequency <- NULL
    expect_equal(
      get_z_weighted_ld(create_locus(given, bed))[strong, strong], expected[strong, strong]
    )
  }
})

test_that("without alleles, a swapped variant is named and is no second signal", {
  fit <- suppressWarnings(fit_sumstats(create_z_table(c(8, -7.2)), create_pair_ld(0.9)))
  expect_true(any(fit$variants$conflict))
  expect_lte(nrow(credible_sets(fit)), 1)
  expect_lt(fit$sizes$posterior[fit$sizes$size == 2], 0.5)

  bare$beta[proxy] <- -bare$beta[proxy]
  fit <- suppressWarnings(fit_sumstats(bare, study$ld))
  expect_equal(which(fit$variants$conflict), proxy)
  expect_one_signal(fit, causal_id)
})

test_that("a panel's LD that conflicts with the study's makes no confident second signal", {
  fit <- suppressWarnings(fit_sumstats(create_z_table(c(10, 6)), create_pair_ld(0.95)))
  expect_lt(pip(fit)[["rs2"]], 0.6)
  expect_one_signal(fit, "rs1")

  bare$beta[proxy] <- 0.5 * bare$beta[proxy]
  fit <- suppressWarnings(fit_sumstats(bare, study$ld))
  expect_true(fit$variants$conflict[proxy])
  expect_one_signal(fit, causal_id)
})

test_that("a huge signal with a panel's LD is one signal", {
  expect_one_signal(
    suppressWarnings(fit_sumstats(create_z_table(c(100, 90)), create_pair_ld(0.95))), "rs1"
  )
  z <- unname(100 * study$ld[, causal])
  for (size in list(NULL, 501)) {
    fit <- suppressWarnings(
      fit_sumstats(create_z_table(z), unname(cor(study$panel)), ld_size = size, n = 1e6)
    )
    expect_one_signal(fit, causal_id)
  }
})

test_that("unequal sample sizes make no second signal", {
  expect_one_signal(
    fit_sumstats(create_z_table(c(10, 4.95), n = c(10000, 2500)), create_pair_ld(0.99)), "rs1"
  )
  rows <- setdiff(c(proxy, seq(1, 200, 3)), causal)
  for (row in rows) {
    model <- lm(study$trait[1:2500] ~ study$genotypes[1:2500, row])
    bare[row, c("beta", "se", "n")] <- c(coef(summary(model))[2, 1:2], 2500)
  }
  expect_one_signal(fit_sumstats(bare, study$ld), causal_id)
})

test_that("a masked signal is kept with the study's own LD", {
  fit <- fit_sumstats(create_z_table(c(10, 0)), create_pair_ld(0.6), ld_size = Inf)
  expect_gt(min(pip(fit)), 0.99)
  expect_equal(fit$variants$z, c(10, 0))
  expect_lt(fit$variants$z_conditional[2], -7)

  masked <- which.min(abs(abs(study$ld[causal, ]) - 0.6))
  effects <- solve(study$ld[c(causal, masked), c(causal, masked)], c(10, 0))
  z <- unname(drop(study$ld[, c(causal, masked)] %*% effects))
  sets <- credible_sets(fit_sumstats(create_z_table(z), study$ld, ld_size = Inf))
  expect_equal(nrow(sets), 2)
  expect_true(all(stats$id[c(causal, masked)] %in% unlist(sets$variants)))
})

test_that("the z-scores overrule names that mislead about the counted allele", {
  clean <- locus_summary(stats, study$ld)
  minor <- ifelse(stats$frequency > 0.5, -1, 1)
  by_minor <- study$ld * tcrossprod(minor)
  misnamed <- read_ld(study$ld, swap_alleles(stats, minor < 0))
  for (ld in list(by_minor, read_ld(by_minor, stats), misnamed)) {
    expect_equal(get_z_weighted_ld(create_locus(stats, ld)), get_z_weighted_ld(clean))
  }
  expect_warning(locus <- create_locus(stats[c("id", "beta", "se", "n")], by_minor), "inferred")
  strong <- abs(clean$z) > 4
  expect_equal(get_z_weighted_ld(locus)[strong, strong], get_z_weighted_ld(clean)[strong, strong])
})

test_that("opposed effects in tight LD are not taken for wrong signs", {
  tight <- which(study$ld > 0.93 & study$ld < 0.98 & upper.tri(study$ld), arr.ind = TRUE)
  for (k in round(seq(1, nrow(tight), length.out = 20))) {
    z <- unname(drop(study$ld[, tight[k, ]] %*% c(60, -60)))
    expect_silent(locus_summary(create_z_table(z, frequency = stats$frequency), study$ld))
  }
})

test_that("with a panel's LD there is no false signal, and both methods agree", {
  withr::local_seed(7)
  draw_genotypes <- function(count) {
    haplotypes <- function() casp8_panel[sample.int(nrow(casp8_panel), count, TRUE), common]
    haplotypes() + haplotypes()
  }
  common <- which(abs(colMeans(casp8_panel) - 0.5) < 0.4)
  study <- scale(draw_genotypes(5000)) / sqrt(4999)
  for (causal in c(10, 40, 70)) {
    z <- drop(crossprod(study, 40 * study[, causal] + stats::rnorm(5000)))
    for (size in list(NULL, 300)) {
      locus <- locus_summary(
        data.frame(id = seq_along(z), z = z), unname(cor(draw_genotypes(300))), ld_size = size
      )
      sampled <- suppressWarnings(finemap(locus, max_causal = 3, method = "sample"))
      expect_within(pip(sampled), pip(suppressWarnings(finemap(locus, max_causal = 3))), 0.02)
      sets <- credible_sets(sampled)$variants
      expect_length(sets, 1)
      expect_true(causal %in% sets[[1]])
    }
  }
})

test_that("LD of another ancestry, or of a tiny undeclared panel, seldom gives a false signal", {
  withr::local_seed(8)
  haplotypes <- icogs_panel[, which(abs(colMeans(icogs_panel) - 0.5) < 0.45)[1:400]]
  draw_genotypes <- function(count, frequency = NULL) {
    draw <- function() haplotypes[sample.int(nrow(haplotypes), count, TRUE, frequency), ]
    unname(draw() + draw())
  }
  study <- scale(draw_genotypes(2000)) / sqrt(1999)
  drifted <- stats::rgamma(nrow(haplotypes), 0.15)
  for (panel in list(draw_genotypes(2000, drifted), draw_genotypes(60))) {
    varies <- which(apply(panel, 2, sd) > 0)
    ld <- cor(panel[, varies])
    counts <- vapply(sample(varies, 20), function(causal) {
      z <- drop(crossprod(study[, varies], 25 * study[, causal] + stats::rnorm(2000)))
      locus <- suppressWarnings(suppressMessages(locus_summary(data.frame(id = varies, z), ld)))
      sets <- credible_sets(suppressWarnings(finemap(locus, tol = 0.05)))$variants
      is_true <- vapply(sets, function(set) causal %in% set, logical(1))
      c(true = sum(is_true), false = sum(!is_true))
    }, numeric(2))
    expect_lte(sum(counts["false", ]), 2)
    expect_gte(sum(counts["true", ]), 15)
  }
})

test_that("proxies that a panel has no LD for share one set, and true zeros are believed", {
  withr::local_seed(9)
  ld <- 0.1 + 0.9 * simulate_chain_ld(300, 0.8)
  noise <- drop(crossprod(chol(ld), stats::rnorm(300)))
  get_sets <- function(z, ld, size) {
    locus <- create_locus(data.frame(id = seq_along(z), z), ld, ld_size = size)
    sets <- credible_sets(suppressWarnings(finemap(locus)))$variants
    lapply(sets, function(set) sort(as.integer(set)))
  }
  rare <- 101:104
  ld[rare, ] <- ld[, rare] <- 0
  diag(ld) <- 1
  expect_equal(get_sets(replace(noise, rare, 15), ld, 2000), list(rare))

  blocks <- diag(60)
  blocks[1:40, 1:40] <- simulate_chain_ld(40, 0.5)
  z <- drop(blocks[, c(10, 50)] %*% c(12, 9) + crossprod(chol(blocks), stats::rnorm(60)))
  expect_equal(get_sets(z, blocks, NULL), list(10, 50))
})

test_that("a causal variant measured in fewer individuals is not lost to its proxy", {
  stats <- data.frame(id = c("full", "thin"), z = c(9.9, 5), n = c(10000, 2500))
  fit <- finemap(locus_summary(stats, matrix(c(1, 0.99, 0.99, 1), 2), ld_size = Inf))
  expect_setequal(credible_sets(fit)$variants[[1]], stats$id)
})

test_that("a weak signal among swapped alleles is counted once", {
  ld <- diag(60)
  ld[1:30, 1:30] <- 0.98
  diag(ld) <- 1
  sign <- rep(c(1, -1), 30)
  ld <- ld * outer(sign, sign)
  z <- sign * c(rep(c(4, 4, -4), 10), sin(1:30))
  expect_warning(
    fit <- finemap(locus_summary(data.frame(id = 1:60, z = z), ld), prior_prob = 1 / 60, seed = 1),
    "conflict"
  )
  expect_equal(which(fit$variants$conflict), seq(3, 30, 3))
  expect_lt(sum(pip(fit)[1:30]), 1.5)
})

test_that("a region without a signal reports no conflict and no panel size", {
  stats <- read_sumstats(get_example_path("simulated.regenie.gz"), region = "3")
  fit <- expect_silent(finemap(create_locus(stats, get_example_path("panel.bed")), seed = 1))
  expect_false(any(fit$variants$conflict, na.rm = TRUE))
  expect_false(any(grepl("matched panel", capture.output(print(fit)))))
})
