# A population of haplotypes, its statistics, and a phased panel of 150 individuals from it.
population <- icogs_panel[, which(abs(colMeans(icogs_panel) - 0.5) < 0.4)[201:400]]
population_ld <- unname(cor(population))
haplotypes <- withr::with_seed(1, population[sample(nrow(population), 300, replace = TRUE), ])
stats <- data.frame(
  id = paste0("rs", 1:200), chromosome = "7", position = 1000L * 1:200, effect_allele = "A",
  other_allele = "G", beta = 0.1 * population_ld[, 100], se = 0.01,
  frequency = unname(colMeans(population))
)
first <- haplotypes[c(TRUE, FALSE), ]
second <- haplotypes[c(FALSE, TRUE), ]

format_calls <- function(first, second) matrix(paste0(first, "|", second), nrow(first))

local_panel <- function(calls, format = "GT", env = parent.frame()) {
  sites <- paste(7, stats$position, stats$id, "G A", format, apply(calls, 2, paste, collapse = " "))
  local_vcf(sites, paste0("s", seq_len(nrow(calls))), env = env)
}

panel <- read_ld(local_panel(format_calls(first, second)))

get_weighted_ld <- function(study_frequency) {
  locus <- suppressWarnings(create_locus(replace(stats, "frequency", study_frequency), panel))
  get_correlations(locus)
}

compute_rmse <- function(r) sqrt(mean((r - population_ld)^2))

test_that("a phased panel gives its haplotypes' LD and its number of individuals", {
  expect_equal(unname(as.matrix(panel)), unname(cor(haplotypes)))
  expect_equal(get_weighted_ld(NA_real_), unname(cor(haplotypes)))
  # A frequency near 0.5 could be the other allele's, which would differ from the panel's.
  frequency <- colMeans(haplotypes)
  frequency[abs(frequency - 0.5) < 0.15] <- NA
  expect_equal(get_weighted_ld(list(frequency)), unname(cor(haplotypes)))
  locus <- create_locus(stats, panel)
  expect_equal(locus$ld_size, 150)
  expect_equal(colSums(locus$ld$values^2), rep(1, 200))
})

test_that("genotypes are used if the phase is incomplete or false, or does not fit in memory", {
  expected <- unname(cor(first + second))
  calls <- format_calls(first, second)
  is_swapped <- withr::with_seed(1, runif(length(calls)) < 0.5)
  unusable_calls <- list(
    replace(calls, max(which(calls == "0|1")), "0/1"),
    ifelse(matrix(is_swapped, 150), calls, format_calls(second, first)),
    format_calls(pmin(first, second), pmax(first, second))
  )
  for (unusable in unusable_calls) {
    expect_equal(unname(as.matrix(read_ld(local_panel(unusable)))), expected)
  }
  expect_equal(unname(as.matrix(read_ld(local_panel(calls, "GT:PS")))), expected)
  with_missing_call <- read_ld(local_panel(replace(calls, length(calls), ".|.")))
  expect_equal(unname(as.matrix(with_missing_call))[-200, -200], expected[-200, -200])
  withr::local_options(lapmap.max_bytes = 12 * 150 * 200)
  expect_equal(get_correlations(create_locus(stats, panel)), expected)
})

test_that("the study's frequencies bring the LD closer to the study's", {
  unweighted_rmse <- compute_rmse(cor(haplotypes))
  frequency <- stats$frequency
  usable_frequencies <- list(
    frequency, round(frequency, 2), 1 - frequency, pmin(frequency, 1 - frequency),
    replace(frequency, c(TRUE, FALSE), NA), replace(frequency, seq(1, 200, 20), 0.999)
  )
  for (usable in usable_frequencies) {
    expect_lt(compute_rmse(get_weighted_ld(list(usable))), 0.9 * unweighted_rmse)
  }
  for (unrelated in list(withr::with_seed(1, runif(200)), rev(frequency), 0.5, 0)) {
    expect_lt(compute_rmse(get_weighted_ld(list(unrelated))), 1.1 * unweighted_rmse)
  }
})

test_that("weighted LD is continuous, and invariant to variant order and allele coding", {
  expected <- get_z_weighted_ld(create_locus(stats, panel))
  recoded <- create_locus(swap_alleles(stats, 1:70)[200:1, ], panel)
  expect_equal(get_z_weighted_ld(recoded)[200:1, 200:1], expected, tolerance = 1e-6)
  reordered_panel <- subset_reference(panel, 200:1)
  expect_equal(get_z_weighted_ld(create_locus(stats, reordered_panel)), expected, tolerance = 1e-6)
  # Refining the grid around its largest step shrinks that step, unless it is a discontinuity.
  bounds <- c(0, 1)
  for (refinement in 1:6) {
    grid <- seq(bounds[1], bounds[2], length.out = 11)
    path <- lapply(grid, function(x) get_weighted_ld(list(replace(stats$frequency, 9, x))))
    steps <- mapply(function(a, b) max(abs(a - b)), path[-1], path[-11])
    bounds <- grid[which.max(steps) + 0:1]
  }
  expect_within(steps, 0, 1e-5)
})
