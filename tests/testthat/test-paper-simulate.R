common <- casp8_scenarios$common[4]
rare <- casp8_scenarios$rare[4]

test_that("controls have the panel's frequencies and LD", {
  frequency <- colMeans(casp8_panel)
  common_indices <- which(frequency > 0.05)
  study <- simulate_case_control(
    casp8_panel, NULL, NULL, 0, 20000, seed = 1, variants = common_indices
  )
  error <- sqrt(frequency * (1 - frequency) / 40000)[common_indices]
  expect_within(colMeans(study$genotypes) / 2 / error, frequency[common_indices] / error, 4.5)
  expect_within(cor(study$genotypes), cor(casp8_panel[, common_indices]), 0.06)
})

test_that("a joint logistic fit returns the odds ratios of causal variants in LD", {
  study <- simulate_case_control(casp8_panel, c(rare, common), c(3, 0.6), 15000, 25000,
    seed = 2, variants = c(rare, common)
  )
  expect_equal(sum(study$phenotype), 15000)
  fit <- coef(summary(glm(study$phenotype ~ study$genotypes, family = binomial)))[-1, ]
  expect_within((fit[, 1] - log(c(3, 0.6))) / fit[, 2], c(0, 0), 4)
})

test_that("LD decays with the map and alleles mutate, as the copying model predicts", {
  panel <- cbind(a = rep(0:1, 10), b = rep(0:1, 10), c = 0)
  attr(panel, "variants") <- data.frame(cm = c(0, 0.05, 0.05))
  study <- simulate_case_control(panel, NULL, NULL, 0, 50000, seed = 3, mutation = 0.02)
  expected <- exp(-4 * 10000 * 0.0005 / 20) * (1 - 2 * 0.02)^2
  expect_lt(abs(cor(study$genotypes)[1, 2] - expected), 4 / sqrt(50000))
  expect_lt(abs(mean(study$genotypes[, "c"]) / 2 - 0.02), 4 * sqrt(0.02 / 1e5))

  exact <- simulate_case_control(panel, "a", 2, 99, 99, effective_size = 0, mutation = 0, seed = 3)
  expect_setequal(exact$genotypes[, "a"], 0:2)
  expect_equal(exact$genotypes[, "a"], exact$genotypes[, "b"])
})

test_that("replicates are independent, with the variance and power of theory", {
  frequency <- mean(casp8_panel[, common])
  z <- vapply(1:400, function(seed) {
    study <- simulate_case_control(casp8_panel, common, 1.25, 600, 600, seed, variants = common)
    sqrt(1200) * cor(study$genotypes, study$phenotype)
  }, 0)
  in_cases <- 1.25 * frequency / (1 + 0.25 * frequency)
  pooled <- (frequency + in_cases) / 2
  expected <- (in_cases - frequency) / sqrt(pooled * (1 - pooled) / 600)
  expect_gt(ks.test(unique(z), "pnorm", mean = expected)$p.value, 0.001)
  expect_gt(binom.test(sum(z > 1.96), 400, pnorm(expected - 1.96))$p.value, 0.001)
  expect_lt(abs(cor(z[-1], z[-400])), 4 / sqrt(400))
})

test_that("the seed determines the data, on any number of threads", {
  simulate_study <- function(...) simulate_case_control(casp8_panel, common, 2, 400, 400, ...)
  expect_identical(simulate_study(seed = 1, threads = 1), simulate_study(seed = 1, threads = 2))
  expect_false(identical(simulate_study(seed = 1), simulate_study(seed = 2)))
  expect_identical(withr::with_seed(1, simulate_study()), withr::with_seed(1, simulate_study()))
  expect_false(identical(simulate_study(), simulate_study()))
})

test_that("a panel may be a path", {
  path <- local_vcf(c("1 100 rs1 A G GT 0|1 1|1 0|0", "1 200 rs2 A G GT 0|1 1|0 0|0"))
  expect_identical(
    simulate_case_control(path, "rs2", 2, 5, 5, seed = 1),
    simulate_case_control(read_panel(path), 2, 2, 5, 5, seed = 1)
  )
})

test_that("invalid arguments are rejected with the argument's name", {
  panel <- cbind(a = c(0, 1, 1), b = 0, c = c(1, 0, 1))
  expect_rejected <- function(pattern, ...) {
    expect_error(simulate_case_control(...), pattern, class = "lapmap_error_input")
  }
  expect_rejected("phased.*Variants: a, c", 2 * panel, 1, 2, 5, 5)
  expect_rejected("`causal` .* has unknown", panel, "d", 2, 5, 5)
  expect_rejected("one allele.*Variant: b", panel, "b", 2, 5, 5)
  expect_rejected("`odds_ratio`", panel, 1, -0.2, 5, 5)
  expect_rejected("`odds_ratio`", panel, c(1, 3), 1:3, 5, 5)
  expect_rejected("`n_cases`", panel, 1, 2, 2.5, 5)
  expect_rejected("`panel`", "absent.vcf", 1, 2, 5, 5)
  expect_error(simulate_case_control(panel, 1, 2, 2e9, 2e9), class = "lapmap_error_too_large")
})
