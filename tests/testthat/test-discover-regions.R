count_overlaps <- function(regions, axes) {
  distances <- as.matrix(stats::dist(as.data.frame(regions)[axes]))
  sum((distances < outer(regions$radius, regions$radius, "+"))[upper.tri(distances)])
}

test_that("one normal source gets its highest-density region, in any unit and at any origin", {
  withr::local_seed(1)
  noise <- matrix(rnorm(2e4), ncol = 2)
  for (case in list(c(0, 1), c(-3e8, 50), c(1e-6, 1e-9))) {
    points <- data.frame(sample = 1:1e4, ra = noise[, 1], dec = noise[, 2])
    points[-1] <- case[1] + case[2] * points[-1]
    disc <- discover_regions(points)
    expect_named(disc, c("ra", "dec", "radius", "pep", "weight"))
    expect_within((c(disc$ra, disc$dec) - case[1]) / case[2], 0, 0.1)
    expect_within(disc$radius / case[2], sqrt(qchisq(0.95, 2)), 0.05)
    interval <- discover_regions(points[1:2])
    expect_within(interval$radius / case[2], quantile(abs(noise[, 1]), 0.95), 0.05)
  }
})

test_that("regions are disjoint, have the PEPs of their samples and keep each error rate", {
  withr::local_seed(1)
  for (axes in list("x", c("x", "y"))) {
    sources <- simulate_sources(25, length(axes), c(0.001, 0.004) * 10^(length(axes) - 1))
    samples <- sample_sources(sources, 400)
    for (error in c("fdr", "local_fdr", "pfer", "fwer")) {
      regions <- discover_regions(samples, 0.1, error)
      expect_gt(nrow(regions), 8)
      expect_equal(count_overlaps(regions, axes), 0)
      expect_equal(regions$pep, compute_region_peps(regions, samples, 400))
      rate <- switch(error, fdr = mean, local_fdr = max, sum)(regions$pep)
      expect_lte(rate, 0.1)
      expect_equal(attr(regions, "achieved"), rate)
      expect_equal(attr(regions, "power"), sum((1 - regions$pep) / regions$radius))
    }
  }
})

test_that("the FDR holds on further draws from the posterior, with few samples", {
  withr::local_seed(1)
  rates <- replicate(10, {
    sources <- simulate_sources(40, 2, c(0.002, 0.02))
    regions <- discover_regions(sample_sources(sources, 200), 0.05)
    mean(compute_region_peps(regions, sample_sources(sources, 1000), 1000))
  })
  expect_lt(mean(rates), 0.05)
  expect_gt(mean(rates), 0.04)
})

test_that("two close sources are separated, and one with two modes is covered by one region", {
  withr::local_seed(1)
  pair <- data.frame(sample = 1:2000, x = rnorm(4000, rep(c(0, 3.5), each = 2000)), y = rnorm(4000))
  regions <- discover_regions(pair, 0.1)
  expect_equal(nrow(regions), 2)
  expect_equal(count_overlaps(regions, c("x", "y")), 0)

  bimodal <- data.frame(sample = 1:2000, x = rnorm(2000, rep(c(0, 10), c(1600, 400)), 0.01))
  expect_within(unlist(discover_regions(bimodal)[c("x", "radius")]), c(5, 5), 0.05)
})

test_that("whole numbers give intervals that end between them, and pixels of radius 0.5", {
  times <- data.frame(sample = 1:100, time = c(rep(7L, 100), rep(8:10, c(30, 40, 30))))
  regions <- discover_regions(times, 0.01)
  expect_equal(regions$time, c(7, 9))
  expect_equal(regions$radius, c(0.5, 1.5))
  expect_equal(discover_regions(times[1:100, ], min_radius = 2)$radius, 2)
  pixels <- data.frame(sample = 1:100, x = rep(3:4, each = 100), y = 5)
  expect_equal(discover_regions(pixels)$radius, c(0.5, 0.5))
  expect_equal(discover_regions(data.frame(sample = 1:100, x = 0.25))$x, 0.25)
})

test_that("samples without signals count, however they are given", {
  is_present <- rep_len(c(FALSE, TRUE, TRUE, TRUE, TRUE), 1000)
  rows <- data.frame(sample = 1:1000, x = ifelse(is_present, 3, NA))
  present <- rows[is_present, ]
  get_pep <- function(samples, ...) discover_regions(samples, 0.3, ...)$pep
  expect_equal(get_pep(rows), 0.2)
  expect_equal(get_pep(present, sample_count = 1000), 0.2)
  expect_equal(get_pep(transform(present, sample = factor(sample, 1:1000))), 0.2)
  expect_message(expect_equal(get_pep(present), 0.2), "skips 200 of 1,000")
  thinned <- transform(present, sample = 5000 + 10 * sample)
  expect_message(expect_equal(get_pep(thinned), 199 / 999), "skips 199 of 999")
  expect_equal(get_pep(transform(present, sample = paste0("s", sample))), 0)
  expect_equal(nrow(discover_regions(rows)), 0)
  expect_equal(nrow(discover_regions(present, sample_count = 1e9)), 0)
  expect_equal(nrow(discover_regions(rows[0, ], sample_count = 10)), 0)
  expect_equal(nrow(discover_regions(data.frame(sample = 1:10, x = NA))), 0)
})

test_that("the result does not depend on the thread count, and follows `weight`", {
  withr::local_seed(1)
  samples <- sample_sources(simulate_sources(30, 2, c(0.005, 0.03)), 300)
  regions <- discover_regions(samples, threads = 1)
  expect_identical(discover_regions(samples, threads = 2), regions)
  by_area <- discover_regions(samples, weight = function(radius) radius^-2)
  expect_gt(attr(by_area, "power"), sum((1 - regions$pep) / regions$radius^2))
})

test_that("regions print and plot, also if there are none", {
  withr::local_seed(1)
  samples <- data.frame(sample = 1:500, x = rnorm(500, 123456.7, 0.1), y = rnorm(500))
  expect_output(print(discover_regions(samples[1:2])), "1 discovery at FDR 0.05.*123456.[67]")
  for (columns in list(1:2, 1:3)) {
    regions <- discover_regions(samples[columns])
    layers <- ggplot2::ggplot_build(plot(regions))$data
    outline <- if (length(columns) == 2) c(layers[[1]]$xmin, layers[[1]]$xmax) else layers[[2]]$x
    expect_within(range(outline), regions$x + c(-1, 1) * regions$radius, 1e-6)
    expect_s3_class(regions[1, ], "data.frame", exact = TRUE)
    expect_input_error(plot(rbind(regions, regions)), "same order")
    for (row_count in c(0, 100)) {
      empty <- discover_regions(samples[seq_len(row_count), columns], sample_count = 500)
      expect_s3_class(ggplot2::ggplot_build(plot(empty)), "ggplot_built")
    }
  }
})

test_that("invalid samples and arguments are input errors", {
  samples <- data.frame(sample = 1:3, x = c(0.1, 0.2, 0.3), y = 1)
  expect_input_error(discover_regions(1:3), "a data frame")
  expect_input_error(discover_regions(samples[-1]), "the column `sample`")
  expect_input_error(discover_regions(cbind(samples, flux = 1)), "`flux`")
  expect_input_error(discover_regions(samples[0, ]), "no rows")
  expect_input_error(discover_regions(transform(samples, x = "a")), "samples\\$x")
  expect_input_error(discover_regions(transform(samples, x = c(1, NA, Inf))), "rows 2, 3")
  expect_input_error(discover_regions(transform(samples, sample = c(1, NA, 2))), "row 2")
  expect_input_error(discover_regions(data.frame(sample = 1, radius = 1)), "other than radius")
  expect_input_error(discover_regions(samples, sample_count = 2), "at least 3")
  expect_input_error(discover_regions(samples, min_radius = 0), "min_radius")
  expect_input_error(discover_regions(samples, q = 1), "`q`")
  expect_input_error(discover_regions(samples, weight = identity), "must not increase")
  expect_input_error(discover_regions(samples, weight = function(radius) 1), "for each")
})
