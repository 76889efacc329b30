test_that("small problems with ties agree with brute force", {
  withr::local_seed(1)
  for (trial in 1:40) {
    groups <- replicate(10, sample(8, sample(3, 1)), simplify = FALSE)
    pep <- sample(0:8, 10, replace = TRUE) / 20
    weight <- if (trial %% 2 == 0) 1 / lengths(groups) else sample(0:3, 10, replace = TRUE)
    constraints <- list(
      fdr = function(chosen) mean(pep[chosen]) <= 0.15 + 1e-12,
      local_fdr = function(chosen) all(pep[chosen] < 0.15),
      pfer = function(chosen) sum(pep[chosen]) <= 0.15 + 1e-12,
      fwer = function(chosen) sum(pep[chosen]) <= 0.15 + 1e-12
    )
    for (error in names(constraints)) {
      discoveries <- blip(create_candidates(groups, pep), 0.15, error, weight)
      best_value <- compute_optimal_value(groups, (1 - pep) * weight, constraints[[error]])
      expect_equal(
        c(
          sum((1 - discoveries$pep) * discoveries$weight), attr(discoveries, "power"),
          attr(discoveries, "bound")
        ),
        rep(best_value, 3)
      )
      expect_true(
        !anyDuplicated(unlist(discoveries$variants)) && attr(discoveries, "achieved") < 0.15 + 1e-12
      )
    }
  }
})

test_that("the FWER of samples is exact, and agrees with brute force", {
  withr::local_seed(2)
  for (trial in 1:10) {
    samples <- matrix(runif(300) < rep(runif(5, 0.5, 0.98), each = 60), 60)
    candidates <- blip_candidates(samples, max_pep = 0.25)
    best_value <- compute_optimal_value(
      candidates$variants, (1 - candidates$pep) / candidates$size,
      function(chosen) compute_miss_rate(samples, candidates$variants[chosen]) <= 0.25
    )
    discoveries <- blip(samples, 0.25, "fwer")
    expect_gt(best_value, 0)
    expect_equal(c(attr(discoveries, "power"), attr(discoveries, "gap")), c(best_value, 0))
    expect_equal(attr(discoveries, "achieved"), compute_miss_rate(samples, discoveries$variants))
  }
})

test_that("signals that are absent from the same samples count once in the FWER", {
  samples <- matrix(rep(c(0, 1), c(4, 96)), 100, 5)
  expect_equal(nrow(blip(samples, 0.05, "fwer")), 5)
  expect_equal(nrow(blip(samples, 0.05, "pfer")), 1)
  expect_equal(nrow(blip(samples, 0.1, "pfer")), 2)
  expect_equal(nrow(blip(samples, 2, "pfer")), 5)
  other <- create_candidates(list("a", "b"), c(0.01, 0.03))
  discoveries <- blip(list(other, samples, samples), 0.05, "fwer")
  expect_equal(c(nrow(discoveries), attr(discoveries, "achieved")), c(6, 0.05))
})

test_that("loci share one budget, and have separate id namespaces", {
  certain <- create_candidates(list("a", "b"), c(0, 0))
  uncertain <- create_candidates(list("a"), 0.14)
  expect_equal(nrow(blip(uncertain)), 0)
  discoveries <- blip(list(first = certain, second = uncertain))
  expect_equal(discoveries$locus, c("first", "first", "second"))
  expect_equal(discoveries$variants, list("a", "b", "a"))
  expect_equal(blip(list(certain, uncertain))$locus, c(1, 1, 2))

  mixed <- cbind(rbind(certain, uncertain), locus = c("x", "x", "y"))[c(1, 3, 2), ]
  expect_equal(blip(mixed, weight = c(1, 3, 2))$weight, c(1, 2, 3))
})

test_that("failed loci are excluded with a warning, and the others keep their names", {
  certain <- create_candidates(list("a"), 0)
  loci <- structure(list(one = NULL, two = certain), class = "lapmap_loci")
  expect_warning(discoveries <- blip(loci), "one", class = "lapmap_warning")
  expect_equal(discoveries$locus, "two")
  expect_equal(suppressWarnings(blip(list(NULL, certain)))$locus, 2)
})

test_that("weights come from the group size, a function or a vector", {
  candidates <- create_candidates(list("a", c("a", "b", "c", "d")), c(0.04, 0))
  expect_equal(blip(candidates)$variants, list("a"))
  expect_equal(blip(candidates[2, ], weight = "log_inverse_size")$weight, 1 / 3)
  expect_equal(blip(candidates, weight = function(ids) 1 + ("d" %in% ids))$size, 4)
  candidates$weight <- c(1, 5)
  expect_message(blip(candidates), "weight = x\\$weight", class = "lapmap_message")
  expect_equal(blip(candidates, weight = candidates$weight)$weight, 5)
})

test_that("a problem that exceeds `lapmap.effort` gets a feasible solution and a valid bound", {
  withr::local_seed(3)
  groups <- replicate(150, sample(30, sample(2:4, 1)), simplify = FALSE)
  candidates <- create_candidates(groups, runif(150, 0, 0.2))
  weight <- lengths(groups) * runif(150, 0.9, 1.1)
  exact <- blip(candidates, weight = weight)
  withr::local_options(lapmap.effort = 1e-5)
  approximate <- blip(candidates, weight = weight)
  expect_equal(attr(exact, "gap"), 0)
  expect_gt(nrow(approximate), 0)
  expect_gt(attr(approximate, "gap"), 0)
  expect_gte(attr(approximate, "bound"), attr(exact, "power"))
  expect_lte(sum(approximate$pep - 0.05), 1e-12)
  expect_false(anyDuplicated(unlist(approximate$variants)) > 0)
  expect_output(print(approximate), "below the optimum")
})

test_that("no candidates, or noise, give an empty table", {
  withr::local_seed(4)
  empty_inputs <- list(
    create_candidates(list(), double()), list(), matrix(0, 10, 5), matrix(0, 10, 0),
    create_candidates(list(1, 2), c(1, 0.9)), matrix(runif(2e5) < 0.005, 1000)
  )
  for (x in empty_inputs) {
    for (error in c("fdr", "local_fdr", "pfer", "fwer")) {
      discoveries <- blip(x, error = error)
      expect_equal(c(nrow(discoveries), attr(discoveries, "gap")), c(0, 0))
      expect_contains_all(names(discoveries), c("variants", "pep", "weight"))
    }
  }
})

test_that("invalid input is rejected, with its cause", {
  valid <- create_candidates(list("a", "b"), c(0.01, 0.02))
  for (pep in c(-0.1, 1.1, NA)) {
    expect_input_error(blip(create_candidates(list(1, 2), c(0, pep))), "pep.*row 2")
  }
  expect_input_error(blip(create_candidates(list(1), "0.1")), "x\\$pep")
  expect_input_error(blip(create_candidates(list(1, NULL), c(0, 0))), "empty group in row 2")
  expect_input_error(blip(create_candidates(list(c(1, NA)), 0)), "none missing")
  expect_input_error(blip(create_candidates(list(list(1)), 0)), "x\\$variants")
  expect_input_error(blip(create_candidates(list(c("a", "b", "b")), 0)), "repeats.*\n.*b")
  expect_input_error(blip(data.frame(variants = "a", pep = 0)), "list column")
  for (q in list(0, 1, NA, c(0.1, 0.2), "0.1")) expect_input_error(blip(valid, q), "`q`")
  expect_input_error(blip(valid, error = "FDP"), "`error`")
  for (weight in list("size", 1, c(1, -1), c(1, NA), c(1, Inf), function(ids) "a", NULL)) {
    expect_input_error(blip(valid, weight = weight), "`weight`")
  }
  expect_input_error(blip(diag(2), weight = c(1, 1)), "give a function")
  expect_input_error(blip(1:3), "`x` must be a fit")
  expect_input_error(blip(list(valid, "fit")), "x\\[\\[2\\]\\]")
  expect_input_error(blip(list(a = valid, a = valid)), "repeats the names")
})
