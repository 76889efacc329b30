compute_e_values <- function(w, gamma) {
  for (threshold in sort(abs(w[w != 0]))) {
    if ((1 + sum(w <= -threshold)) / max(sum(w >= threshold), 1) <= gamma) {
      return((w >= threshold) / (1 + sum(w <= -threshold)))
    }
  }
  0 * w
}

test_that("small problems agree with brute force", {
  withr::local_seed(1)
  nonempty_count <- 0
  for (trial in 1:30) {
    labels <- list(1:8, sample(rep(1:4, 2)))
    statistics <- list(round(rnorm(8, 1.5, 2)), round(rnorm(4, 3, 2)))
    groups <- c(as.list(1:8), unname(split(1:8, labels[[2]])))
    e <- 12 / 2 * unlist(lapply(statistics, compute_e_values, gamma = 0.4))
    passed <- which(e > 0)
    weights <- 1 / lengths(groups[passed])
    best_value <- compute_optimal_value(groups[passed], weights, function(chosen) {
      all(e[passed[chosen]] >= 12 / (0.5 * length(chosen)) - 1e-9)
    })
    discoveries <- kelp(labels, statistics, q = 0.5, gamma = 0.4)
    expect_equal(c(sum(discoveries$weight), attr(discoveries, "gap")), c(best_value, 0))
    expect_length(discoveries$e_value, nrow(discoveries))
    expect_true(all(discoveries$e_value >= 12 / (0.5 * nrow(discoveries)) - 1e-9))
    nonempty_count <- nonempty_count + (best_value > 0)
  }
  expect_true(nonempty_count > 5 && nonempty_count < 30)
})

test_that("one partition is the knockoff filter", {
  withr::local_seed(2)
  w <- rnorm(200) + 3 * (1:200 <= 50)
  discoveries <- kelp(list(1:200), list(w), q = 0.1)
  expect_gt(nrow(discoveries), 10)
  expect_equal(unlist(discoveries$variants), which(compute_e_values(w, 0.1) > 0))
})

test_that("the FDR holds when null statistics have random signs", {
  withr::local_seed(3)
  pair <- rep(1:100, each = 2)
  runs <- replicate(100, {
    causal <- sample(200, 40)
    statistics <- list(rnorm(200, 2 * 1:200 %in% causal), rnorm(100, 4 * 1:100 %in% pair[causal]))
    discoveries <- kelp(list(1:200, pair), statistics, q = 0.2)
    is_true <- vapply(discoveries$variants, function(group) any(group %in% causal), NA)
    c(false_share = sum(!is_true) / max(nrow(discoveries), 1), true = sum(is_true))
  })
  expect_lte(mean(runs["false_share", ]), 0.2)
  expect_gt(mean(runs["true", ]), 20)
})

test_that("partitions may be labels, lists or a table", {
  withr::local_seed(4)
  ids <- paste0("rs", 1:60)
  pair <- rep(1:30, each = 2)
  statistics <- list(fine = rnorm(60) + 9 * (1:60 %in% seq(1, 23, 2)), coarse = rnorm(30) + 9)
  labels <- list(fine = setNames(1:60, ids), coarse = setNames(pair, ids))
  expected <- kelp(labels, statistics, 0.2)
  expect_setequal(expected$resolution, c("fine", "coarse"))
  expect_equal(kelp(do.call(cbind, labels), statistics, 0.2), expected)
  expect_equal(kelp(as.data.frame(labels), rev(statistics), 0.2), expected)
  lists <- list(fine = as.list(ids), coarse = split(ids, pair))
  expect_equal(kelp(lists, statistics, 0.2), expected)
  labels$coarse[] <- paste0("g", pair)
  expect_error(kelp(labels, statistics), "named by group", class = "lapmap_error_input")
  names(statistics$coarse) <- paste0("g", 1:30)
  expect_setequal(
    format_groups(kelp(labels, statistics, 0.2)$variants), format_groups(expected$variants)
  )
})

test_that("no evidence gives an empty table, and invalid input an error", {
  expect_equal(nrow(kelp(list(1:5), list(rep(0, 5)))), 0)
  expect_equal(nrow(kelp(list(), list())), 0)
  expect_input_error(kelp(1:3, list(1:3)), "`groups`")
  expect_input_error(kelp(list(1:3), 1:3), "`statistics`")
  expect_input_error(kelp(list(1:3), list(1:2)), "3 numbers")
  expect_input_error(kelp(list(1:3), list(c(1, NA, 2))), "missing")
  expect_input_error(kelp(list(c(1, NA)), list(1)), "missing")
  expect_input_error(kelp(list(1:3, 1:2), list(1:3, 1:2)), "differ in length")
  expect_input_error(kelp(list(list(1:2, 2:3)), list(1:2)), "not a partition")
  expect_input_error(kelp(list(list(1, NULL)), list(1:2)), "empty group")
  expect_input_error(kelp(list(1:2, list("a", "b")), list(1:2, 1:2)), "by id")
  expect_input_error(kelp(list(1:3), list(1:3), q = 1), "`q`")
})
