test_that("areas and average curves agree with ROCR, ties included", {
  skip_if_not_installed("ROCR")
  withr::local_seed(1)
  is_causal <- 1:60 %in% c(3, 10, 41)
  scores <- round(matrix(rnorm(60 * 20), 60) + 2 * is_causal, 1)
  prediction <- ROCR::prediction(scores, matrix(is_causal, 60, 20))
  for (stop in c(0.05, 0.3, 1)) {
    expected <- unlist(ROCR::performance(prediction, "auc", fpr.stop = stop)@y.values) / stop
    expect_equal(partial_auc(scores, which(is_causal), stop), expected)
  }
  curve <- average_roc(scores, which(is_causal), seq(0, 0.3, length.out = 6001))
  expect_equal(mean(curve$tpr), mean(partial_auc(scores, which(is_causal), 0.3)), tolerance = 1e-3)
})

test_that("perfect, tied and missing scores give the known areas", {
  scores <- cbind(c(a = 3, b = 2, c = 1), 1, c(NA, 0, 0))
  expect_equal(partial_auc(scores, "a", max_fpr = 0.5), c(1, 0.25, 0))
  expect_equal(partial_auc(scores, list(3, 2, 2), max_fpr = 1), c(0, 0.5, 0.75))
  expect_equal(average_roc(scores, "a", c(0, 0.5, 1))$tpr, c(1, 1.5, 3) / 3)
  expect_error(partial_auc(scores, 1:3), "not all", class = "lapmap_error_input")
  expect_error(partial_auc(scores, 1, max_fpr = 5), "`max_fpr`")
})
