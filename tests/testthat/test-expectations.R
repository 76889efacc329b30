test_that("expect_within() fails on NULL, empty, missing and recycled values", {
  expect_success(expect_within(c(1, 1.05), 1, 0.1))
  expect_failure(expect_within(c(1, 1.2), 1, 0.1))
  for (actual in list(NULL, numeric(), c(1, NA), c(1, NaN), 1, c(1, 1, 1, 1), list(1, 1))) {
    expect_failure(expect_within(actual, c(1, 1), 0.1))
  }
  expect_failure(expect_within(1, NULL, 0.1))
})

test_that("expect_contains_all() fails on a missing element", {
  expect_success(expect_contains_all(c("a", "b"), "b"))
  expect_failure(expect_contains_all("a", c("a", "b")))
  expect_failure(expect_contains_all(NULL, "a"))
})
