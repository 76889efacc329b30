test_that("pruning leaves no pair in high LD, a proxy for all it drops, and the named variants", {
  frequency <- colMeans(casp8_panel)
  r2 <- cor(casp8_panel)^2
  kept <- filter_variants(casp8_panel, min_maf = 0.05, max_r2 = 0.8)
  expect_gte(min(frequency[kept]), 0.05)
  expect_lte(max(r2[kept, kept] - diag(length(kept))), 0.8)
  dropped <- setdiff(which(frequency >= 0.05), kept)
  expect_gt(min(apply(r2[dropped, kept], 1, max)), 0.8)

  named <- c(dropped[1], which.min(frequency))
  kept_with_named <- filter_variants(casp8_panel, min_maf = 0.05, max_r2 = 0.8, keep = named)
  expect_true(all(named %in% kept_with_named))
  expect_lte(max(r2[dropped[1], setdiff(kept_with_named, named)]), 0.8)
})

test_that("frequencies are of the minor allele, among non-missing calls", {
  genotypes <- cbind(a = c(1, 0, 0, 0, 0), b = c(1, 2, 2, 2, 2), c = c(1, 0, NA, NA, 0), d = 1)
  expect_equal(filter_variants(genotypes, 0.1, 1), c(a = 1, b = 2, c = 3))
  expect_equal(filter_variants(genotypes, 0.15, 1), c(c = 3))
  expect_length(filter_variants(genotypes, 0.5), 0)
  expect_error(filter_variants(genotypes - 1), "count alleles", class = "lapmap_error_input")
  expect_error(filter_variants(genotypes, min_maf = 5), "`min_maf`")
})

test_that("the synthetic panel has the design of the paper's Table 1", {
  expect_equal(dim(casp8_panel), c(566, 412))
  published <- list(c(0.33, 0.08, 0.03), c(0.28, 0.10, 0.92))
  for (pair in 1:2) {
    causal <- unlist(casp8_scenarios[3 * pair, c("common", "rare")])
    maf <- unname(colMeans(casp8_panel[, causal]))
    ratio <- cor(casp8_panel[, causal])[1, 2]^2 / exp(diff(qlogis(maf)))
    expect_within(c(maf, ratio), published[[pair]], 0.02)
    expect_true(length(filter_variants(casp8_panel, keep = causal)) %in% 67:87)
  }
})
