# `expected` has the length of `actual`, or is one number. NULL, empty and missing values fail.
expect_within <- function(actual, expected, tolerance, label = NULL) {
  label <- paste(c(label, deparse1(substitute(actual))), collapse = ": ")
  is_comparable <- is.numeric(actual) && is.numeric(expected) && length(actual) > 0 &&
    length(expected) %in% c(1, length(actual))
  difference <- if (is_comparable) max(abs(actual - expected)) else NA
  testthat::expect(isTRUE(difference < tolerance), sprintf(
    "%s has %d values for %d expected. The largest difference is %g, and the tolerance %g.",
    label, length(actual), length(expected), difference, tolerance
  ))
}

expect_contains_all <- function(actual, expected) {
  stopifnot(length(expected) > 0)
  testthat::expect_equal(setdiff(expected, actual), expected[0])
}

expect_input_error <- function(code, regexp = NULL) {
  testthat::expect_error(code, regexp, class = "lapmap_error_input")
}

expect_one_signal <- function(fit, id) {
  sets <- credible_sets(fit)
  others <- setdiff(names(pip(fit)), unlist(sets$variants))
  testthat::expect_equal(nrow(sets), 1)
  testthat::expect_true(id %in% unlist(sets$variants))
  testthat::expect_lt(max(0, pip(fit)[others], na.rm = TRUE), 0.5)
}
