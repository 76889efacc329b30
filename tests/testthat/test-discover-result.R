test_that("print() shows the level, the optimality and a truncated table", {
  discoveries <- blip(create_candidates(list("rs1", paste0("rs", 2:9)), c(0.02, 0)))
  expect_output(print(discoveries), "2 discoveries at FDR 0.05 \\(achieved: 0.01\\)")
  expect_output(print(discoveries), "1.105, proven optimal")
  expect_output(print(discoveries), "rs2, rs3, rs4 and 5 more +8 +<0.0001")
  expect_output(print(discoveries, n = 1), "and 1 more")
  expect_output(print(blip(list())), "0 discoveries")
})

test_that("a modified table loses the selection's attributes", {
  discoveries <- blip(create_candidates(list("rs1", "rs2"), c(0.08, 0)))
  expect_identical(class(discoveries[1, ]), "data.frame")
  expect_equal(attr(discoveries, "achieved"), 0.04)
  expect_null(attr(discoveries[1, ], "achieved"))
  expect_equal(discoveries[, "pep"], c(0.08, 0))
  expect_false(any(grepl("FDR", capture.output(print(rbind(discoveries, discoveries))))))
  expect_error(plot(rbind(discoveries, discoveries)), class = "lapmap_error_input")
})

test_that("plots show every discovered variant, or the count by size", {
  withr::local_seed(1)
  discoveries <- blip(list(a = simulate_samples(c(10, 30)), b = simulate_samples(20, spread = 0.1)))
  expect_equal(ggplot2::layer_data(plot(discoveries), 2)$x, unlist(discoveries$variants))
  counts <- ggplot2::layer_data(plot(discoveries, "sizes"), 2)
  expect_equal(range(counts$y), c(1, 3))
  withr::local_pdf(NULL)
  by_id <- blip(create_candidates(list("a", c("b", "c")), c(0, 0)))
  for (x in list(discoveries, by_id, blip(list()), kelp(list(1:30), list(1:30)))) {
    expect_silent(print(plot(x, "groups")))
    expect_silent(print(plot(x, "sizes")))
  }
})
