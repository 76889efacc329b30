test_that("a candidate's PEP is the fraction of samples in which it has no signal", {
  withr::local_seed(1)
  samples <- simulate_samples(c(10, 14, 40), spread = 2, present = 0.95)
  candidates <- blip_candidates(samples, max_size = 8, max_pep = 0.3)
  expect_equal(
    candidates$pep, vapply(candidates$variants, \(x) compute_miss_rate(samples, list(x)), 0)
  )
  expect_equal(candidates$size, lengths(candidates$variants))
  expect_true(max(candidates$size) == 8 && max(candidates$pep) <= 0.3)
  expect_false(anyDuplicated(format_groups(candidates$variants)) > 0)
  expect_gt(attr(blip(samples), "power"), 0)
  expect_equal(attr(blip(blip_candidates(samples)), "power"), attr(blip(samples), "power"))
})

test_that("windows locate change points", {
  withr::local_seed(2)
  discoveries <- blip(blip_candidates(simulate_samples(c(10, 30, 50)), kinds = "windows"))
  expect_equal(nrow(discoveries), 3)
  expect_true(all(mapply(`%in%`, c(10, 30, 50), discoveries$variants)))
  expect_true(all(discoveries$size <= 5))
})

test_that("mutually exclusive variants are grouped, at any distance", {
  withr::local_seed(3)
  samples <- matrix(runif(2e5) < 0.06, 2000)
  exclusive_variants <- c(3, 50, 97)
  samples[, exclusive_variants] <- diag(3)[sample(3, 2000, replace = TRUE), ] == 1
  expect_true("3 50 97" %in% format_groups(blip(samples)$variants))
  expect_true("3 50 97" %in% format_groups(blip_candidates(samples, kinds = "posterior")$variants))
  expect_equal(nrow(blip_candidates(samples, kinds = character())), 0)
})

test_that("groups never span loci, and do not depend on the thread count", {
  withr::local_seed(4)
  loci <- list(a = simulate_samples(59), b = simulate_samples(2), c = simulate_samples(c(5, 9)))
  candidates <- blip_candidates(loci, threads = 2)
  expect_setequal(blip(candidates)$locus, names(loci))
  expect_identical(candidates, blip_candidates(loci, threads = 1))
  for (name in names(loci)) {
    expect_equal(
      candidates$variants[candidates$locus == name], blip_candidates(loci[[name]])$variants
    )
  }
  expect_equal(as.data.frame(blip(candidates)), as.data.frame(blip(loci)))
})

test_that("invalid settings are rejected", {
  expect_error(blip_candidates(diag(2), kinds = "tree"), "`kinds`", class = "lapmap_error_input")
  expect_error(blip_candidates(diag(2), max_size = 0), "`max_size`", class = "lapmap_error_input")
  expect_error(blip_candidates(diag(2), max_pep = 2), "`max_pep`", class = "lapmap_error_input")
})
