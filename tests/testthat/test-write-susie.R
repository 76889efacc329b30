fit <- fit_example_chromosome("1")
null_fit <- fit_example_chromosome("3")
sets <- credible_sets(fit)

test_that("as_susie() has what coloc reads", {
  susie <- as_susie(fit)
  log_bf <- susie$lbf_variable
  expect_s3_class(susie, "susie")
  expect_true(all(is.finite(log_bf)))
  expect_equal(colnames(log_bf), fit$variants$id[fit$variants$kept])
  expect_equal(unname(lapply(susie$sets$cs, function(set) colnames(log_bf)[set])), sets$variants)
  for (k in 1:2) expect_true(which.max(log_bf[susie$sets$cs_index[k], ]) %in% susie$sets$cs[[k]])
  expect_null(as_susie(null_fit)$sets$cs)
})

test_that("a single signal's Bayes factors are Wakefield's", {
  table <- data.frame(id = c("a", "b"), beta = c(0.16, 0.14), se = 0.02)
  locus <- mark_consistent(locus_summary(table, create_pair_ld(0.9), ld_size = Inf))
  shrink <- 0.04 / (0.04 + 0.02^2)
  wakefield <- (log(1 - shrink) + shrink * c(a = 8, b = 7)^2) / 2
  log_bf <- as_susie(finemap(locus, prior_gaussian(0.04), prior_prob = 0.5))$lbf_variable
  expect_equal(log_bf[1, ], wakefield, tolerance = 1e-4)
})
