stats <- read_sumstats(get_example_path("simulated.regenie.gz"))
fit <- fit_example_chromosome("1")
null_fit <- fit_example_chromosome("3")
sets <- credible_sets(fit)

test_that("plots show the fit, also without positions or credible sets", {
  withr::local_pdf(NULL)
  points <- ggplot2::layer_data(plot(fit), 2)
  kept <- fit$variants[fit$variants$kept, ]
  expect_equal(sort(points$y[points$PANEL == 2]), sort(kept$pip))
  expect_equal(max(points$y), max(stats$neg_log10_p[1:250], na.rm = TRUE), tolerance = 1e-4)
  expect_equal(nrow(ggplot2::layer_data(plot(fit), 3)), 2 * sum(sets$size))
  expect_equal(ggplot2::layer_data(plot(fit, "z"), 2)$y, kept$z)
  single <- finemap(locus_summary(create_z_table(200), matrix(1)))
  joint <- finemap(locus_joint(est_log_ors, solve(est_cov_mat)), max_causal = 3)
  for (other_fit in list(null_fit, single, joint)) {
    for (type in c("locus", "size", "z")) expect_silent(print(plot(other_fit, type)))
  }
  expect_input_error(plot(fit, "pie"), "`type`")
})
