fit <- fit_example_chromosome("1")
null_fit <- fit_example_chromosome("3")
sets <- credible_sets(fit)

test_that("the table has each set's variants", {
  table <- credible_variants(fit)
  expect_contains_all(table$id, c("sim1_080", "sim1_177"))
  expect_equal(unname(split(table$id, table$signal)), sets$variants)
  expect_equal(table$pip, unname(pip(fit)[table$id]))
  r <- as.matrix(read_ld(get_example_path("panel.bed")))
  expect_equal(table$in_ld, table$id %in% rownames(r))
  leads <- rep(sets$lead, sets$size)
  expected_r <- r[cbind(match(table$id, rownames(r)), match(leads, rownames(r)))]
  expect_equal(table$r2, replace(expected_r^2, table$id == leads, 1))
  expect_named(credible_variants(null_fit), names(table))
})
