study <- get_simulated_study()
lead <- study$causal
stats <- transform(study$stats, beta = 30 * se * study$ld[, lead])
# Two blocks, cut next to the lead variant.
block <- 1 + (1:200 > lead)
is_same_block <- outer(block, block, "==")

test_that("zeros that cut through a signal are an error", {
  is_in_band <- abs(outer(1:200, 1:200, "-")) <= 60
  for (mask in list(is_same_block, is_in_band)) {
    for (input in list(stats, stats[200:1, c("id", "beta", "se")])) {
      expect_input_error(locus_summary(input, study$ld * mask), "exact zeros.*reference genotypes")
    }
  }
})

test_that("zeros are accepted if no signal crosses them", {
  ld <- study$ld * is_same_block
  expect_silent(locus_summary(transform(stats, beta = beta / 10), ld))
  expect_silent(locus_summary(transform(stats, beta = beta * (block == 1)), ld))
  expect_silent(locus_summary(transform(stats, chromosome = block), ld))
  expect_silent(locus_summary(transform(stats, position = position + 1e6 * block), ld))
})

test_that("a correlation that was rounded to zero is not a cut", {
  withr::local_seed(1)
  ld <- cor(matrix(rnorm(5000 * 100), 5000) %*% chol(toeplitz(0.9^(0:99))))
  ld[1:3, 100] <- ld[100, 1:3] <- 0
  expect_silent(locus_summary(create_z_table(drop(ld[, c(2, 100)] %*% c(1000, 20))), ld))
})

test_that("zeros are accepted where the LD has decayed, and in hand-written matrices", {
  withr::local_seed(1)
  decaying <- cor(matrix(rnorm(5000 * 100), 5000) %*% chol(toeplitz(0.8^(0:99))))
  blocks <- list(decaying, toeplitz(0.99^(0:99)), 0.1 * diag(100) + 0.9, diag(100))
  for (block_ld in blocks) {
    ld <- kronecker(diag(2), block_ld)
    expect_silent(locus_summary(create_z_table(drop(ld[, c(50, 150)] %*% c(30, 20))), ld))
  }
  band <- decaying * (abs(outer(1:100, 1:100, "-")) <= 40)
  expect_silent(locus_summary(create_z_table(drop(decaying[, c(20, 65)] %*% c(30, 20))), band))
})
