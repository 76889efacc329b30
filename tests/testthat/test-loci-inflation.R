# Ten chromosomes, of which the first has an effect that stays significant after any correction.
simulate_genome <- function(inflation = 1, polygenic_sd = 0) {
  withr::local_seed(1)
  ld <- create_decaying_ld(200, 0.9)
  lapply(1:10, function(chromosome) {
    effects <- stats::rnorm(200, sd = polygenic_sd)
    if (chromosome == 1) effects[100] <- 12 * sqrt(inflation)
    simulate_chromosome(ld, effects, chromosome, inflation = inflation)
  })
}

test_that("confounding is estimated and corrected", {
  genome <- simulate_genome(inflation = 4)
  expect_warning(fits <- fit_chromosomes(genome), "genomic inflation.*relatedness")
  inflation <- attr(fits, "inflation")
  expect_within(inflation[["applied"]], 4, 3 * inflation[["se"]])
  expect_lt(inflation[["se"]], 0.4)
  expect_equal(credible_sets(fits[[1]])$lead, "c1_100")
  expect_equal(sum(summary(fits)$sets), 1)
  expect_gt(sum(summary(fit_chromosomes(genome, inflation = 1))$sets), 3)
})

test_that("polygenic inflation is reported and not corrected", {
  expect_message(fits <- fit_chromosomes(simulate_genome(polygenic_sd = 0.35)), "not corrected")
  expect_gt(attr(fits, "inflation")[["genomic"]], 1.7)
  expect_equal(attr(fits, "inflation")[["applied"]], 1)
})

test_that("the signals of a single region are not taken for inflation", {
  withr::local_seed(1)
  effects <- replace(numeric(800), seq(50, 800, 100), 12)
  study <- simulate_chromosome(create_decaying_ld(800, 0.96), effects, spacing = 100)
  fits <- expect_no_warning(fit_chromosomes(list(study)))
  expect_gt(attr(fits, "inflation")[["genomic"]], 10)
  expect_equal(summary(fits)$sets, 8)
})

test_that("statistics that no correction makes valid are refused", {
  genome <- simulate_genome(inflation = 11)
  expect_input_error(fit_chromosomes(genome), "genomic inflation.*mixed model")
  expect_equal(summary(fit_chromosomes(genome, inflation = 11))$lead, "c1_100")
  for (k in 1:10) genome[[k]]$stats <- genome[[k]]$stats[abs(genome[[k]]$stats$z) > 3, ]
  expect_input_error(fit_chromosomes(genome), "filtered by p-value")
})

test_that("a given inflation is applied and recorded", {
  stats <- read_sumstats(get_example_path("simulated.regenie.gz"))
  fits <- expect_silent(fit_loci(stats, inflation = 2))
  variants <- fits[[1]]$variants
  expect_equal(variants$z, stats$z[match(variants$id, stats$id)] / sqrt(2))
  expect_contains_all(fits[[1]]$changes$action, "rescaled")
})
