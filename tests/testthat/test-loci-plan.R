create_effects <- function(count, indices, z) replace(numeric(count), indices, z)

expect_discoveries <- function(fits, causal_ids) {
  sets <- blip(fits, error = "local_fdr")$variants
  testthat::expect_length(sets, length(causal_ids))
  expect_contains_all(unlist(sets), causal_ids)
  testthat::expect_equal(anyDuplicated(as.data.frame(fits)$id), 0)
}

test_that("a signal whose LD crosses boundaries is counted once", {
  withr::local_seed(1)
  study <- simulate_chromosome(create_decaying_ld(300, 0.98), create_effects(300, 150, 25), 1, 1e5)
  found <- fit_chromosomes(list(study))
  expect_length(found, 1)
  expect_discoveries(found, "c1_150")

  regions <- c(a = "1:1-15000000", b = "1:15000001-17000000", c = "1:16000000-30000000")
  expect_message(given <- fit_chromosomes(list(study), regions), "Merged regions.*a\\+b\\+c")
  expect_discoveries(given, "c1_150")
  expect_identical(given$b, given[[1]])
  expect_identical(given[["c"]], given[[1]])
  expect_named(given["a"], "a+b+c")
  expect_identical(given[[1]], finemap(locus_summary(study$stats, study$ld, 1e6, Inf), seed = 1))
})

test_that("independent signals stay in separate loci, with the variants of their regions", {
  withr::local_seed(2)
  study <- simulate_chromosome(create_decaying_ld(300, 0.8), create_effects(300, c(60, 240), 9))
  expect_equal(summary(fit_chromosomes(list(study)))$variants, c(101, 101))
  # The overlap holds no signal, so it is divided.
  given <- fit_chromosomes(list(study), c("1:1-1600000", "1:1410000-3000000"))
  expect_equal(summary(given)$variants, c(150, 150))
  expect_discoveries(given, c("c1_60", "c1_240"))
})

test_that("a region is conditioned on a signal outside it, or gains it if it may be inside", {
  withr::local_seed(3)
  effects <- create_effects(200, c(90, 130), c(30, 9))
  study <- simulate_chromosome(create_decaying_ld(200, 0.97), effects)
  fits <- fit_chromosomes(list(study), "1:1000000-2000000", max_causal = 2)
  expect_discoveries(fits, "c1_130")
  fit <- fits[[1]]
  expect_equal(get_changed_ids(fit, "conditioned on"), "c1_90")
  expect_identical(fit$variants$id, study$stats$id[100:200])
  expect_within(sum(pip(fit)), sum(size_posterior(fit) * 0:2), 0.02)
  expect_within(withr::with_seed(1, colMeans(posterior_samples(fit, 5000))), pip(fit), 0.03)
  expect_output(print(summary(fit)), "c1_130")

  study <- simulate_chromosome(create_decaying_ld(200, 0.995), create_effects(200, 99, 8))
  expect_discoveries(fit_chromosomes(list(study), "1:1000000-2000000"), "c1_99")
})

test_that("a hit that a signal on another chromosome explains is no locus", {
  withr::local_seed(4)
  ld <- kronecker(create_pair_ld(0.4), create_decaying_ld(50, 0.8))
  study <- simulate_chromosome(ld, create_effects(100, 25, 30))
  study$stats$chromosome[51:100] <- 2
  expect_gt(abs(study$stats$z[75]), 8)
  expect_equal(summary(fit_chromosomes(list(study)))$chromosome, "1")
  expect_discoveries(fit_chromosomes(list(study), c("1", "2")), "c1_25")
})

test_that("merging stops at the limit on signals, and each is still found once", {
  withr::local_seed(5)
  causal <- seq(10, 600, 20)
  effects <- create_effects(600, causal, c(-14, 14))
  fits <- fit_chromosomes(list(simulate_chromosome(create_decaying_ld(600, 0.88), effects, 1, 3e4)))
  expect_gt(length(fits), 1)
  expect_lte(max(summary(fits)$sets), max_lead_count)
  expect_discoveries(fits, paste0("c1_", causal))
})

test_that("a file that is read by region gives the loci of its whole table", {
  path <- get_example_path("simulated.regenie.gz")
  expected <- fit_loci(read_sumstats(path))
  read_in_passes <- intercept_native_calls(.Call)
  read_in_passes$max_whole_file_bytes <- 0
  expect_identical(
    read_in_passes$finemap_loci(path, get_example_path("panel.bed"), seed = 1), expected
  )
})
