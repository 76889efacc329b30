# Objects that release 0.1.0 saved. See fixtures/format-1/create.R.
read_fixture <- function(name) readRDS(test_path("fixtures", "format-1", paste0(name, ".rds")))
expected <- read_fixture("expected")

test_that("a saved fit is printed, summarised, plotted and exported", {
  fit <- read_fixture("fit")
  expect_identical(pip(fit), expected$pips)
  expect_identical(coef(fit), expected$effects)
  expect_identical(size_posterior(fit), expected$size_posterior)
  expect_identical(as.data.frame(fit)$pip, unname(expected$pips))
  expect_output(print(fit), "25 variants.*sim1_080")
  expect_output(print(summary(fit)), "sim1_080")

  expect_identical(credible_sets(fit)$variants, expected$credible_sets)
  expect_identical(credible_variants(fit)$id, unlist(expected$credible_sets))
  expect_identical(top_models(fit, 1)$variants, list("sim1_080"))
  expect_within(withr::with_seed(1, colMeans(posterior_samples(fit, 20000))), expected$pips, 0.03)
  expect_identical(blip(fit)$variants, expected$discoveries)

  withr::local_pdf(NULL)
  for (type in c("locus", "size", "z")) expect_silent(print(plot(fit, type)))
  expect_length(as_susie(fit)$sets$cs, 1)
  paths <- write_finemap(fit, file.path(withr::local_tempdir(), "fit"))
  expect_identical(utils::read.table(paths[["snp"]], header = TRUE)$rsid[1], "sim1_080")
})

for (source in c("matrix", "panel", "genotypes", "joint")) {
  test_that(paste("a saved locus is printed and refitted:", source), {
    locus <- read_fixture(paste0("locus-", source))
    expected_pips <- expected$locus_pips[[source]]
    expect_output(print(locus), paste(length(expected_pips), "variants"))
    expect_identical(as.data.frame(locus)$id, names(expected_pips))
    fit <- finemap(locus, max_causal = 3, seed = 1)
    lead_id <- names(which.max(expected_pips))
    expect_contains_all(unlist(credible_sets(fit)$variants), lead_id)
    expect_true(is.finite(log_bayes_factor(locus, lead_id)))
  })
}

test_that("a saved exact locus gives the PIPs of 0.1.0 under the priors of 0.1.0", {
  # The values of `lambda` that 0.1.0 estimated at these loci.
  lambdas <- c(genotypes = 1.42963, joint = 5.700605)
  for (source in names(lambdas)) {
    expected_pips <- expected$locus_pips[[source]]
    fit <- finemap(
      read_fixture(paste0("locus-", source)), prior_laplace(lambdas[[source]]),
      max_causal = 3, prior_prob = 1 / length(expected_pips), seed = 1
    )
    expect_within(pip(fit), expected_pips, 1e-3, label = source)
  }
})

test_that("a saved locus of summary statistics gives the PIPs of a new one from the same files", {
  sumstats <- read_sumstats(get_example_path("simulated.regenie.gz"))
  sumstats <- sumstats[match("sim1_080", sumstats$id) + -12:12, ]
  panel_path <- get_example_path("panel.bed")
  ld <- as.matrix(read_ld(panel_path))[sumstats$id, sumstats$id]
  loci <- list(
    panel = create_locus(sumstats, panel_path), matrix = create_locus(sumstats, ld, ld_size = 500)
  )
  compute_pips <- function(locus) pip(finemap(locus, max_causal = 3, seed = 1))
  for (source in names(loci)) {
    new_locus <- loci[[source]]
    # The noise model reads these fields, which 0.1.0 did not save.
    new_locus[c("frequency", "has_se")] <- NULL
    saved_locus <- read_fixture(paste0("locus-", source))
    expect_within(compute_pips(saved_locus), compute_pips(new_locus), 1e-3, label = source)
  }
})

test_that("saved discoveries are printed, subsetted and plotted", {
  discoveries <- read_fixture("discoveries")
  expect_identical(as.data.frame(discoveries)$variants, expected$discoveries)
  expect_identical(discoveries[1, ]$size, 8L)
  expect_output(print(discoveries), "1 discovery at FDR 0.05")
  withr::local_pdf(NULL)
  for (type in c("groups", "sizes")) expect_silent(print(plot(discoveries, type)))
})

test_that("saved loci are printed, summarised, subsetted and passed to blip()", {
  fits <- read_fixture("loci")
  expect_output(print(fits), "2 loci, 0 failed, 2 credible sets")
  expect_identical(summary(fits)$lead, c("sim1_080", "sim2_116"))
  expect_identical(summary(fits["second"])$locus, "second")
  expect_identical(as.data.frame(fits)$pip, unlist(expected$loci_pips, use.names = FALSE))
  expect_contains_all(credible_variants(fits)$id, c("sim1_080", "sim2_116"))
  expect_identical(blip(fits)$variants, expected$loci_discoveries)
  withr::local_pdf(NULL)
  expect_silent(print(plot(fits$first)))
})

test_that("a saved finemap_loci() directory is read, and its checksums are verified", {
  source_directory <- test_path("fixtures", "format-1", "loci")
  fits <- read_loci(source_directory)
  expect_identical(c(fits), c(read_fixture("loci")))
  expect_equal(summary(fits)[1:8], summary(read_fixture("loci"))[1:8])

  directory <- withr::local_tempdir()
  file.copy(dir(source_directory, "^locus", full.names = TRUE), directory, copy.mode = FALSE)
  paths <- dir(directory, full.names = TRUE)
  expect_input_error(finemap_loci(list(), folder = directory), "the seed of the saved loci")
  checkpoint <- readRDS(paths[1])
  checkpoint$bytes[5000] <- !checkpoint$bytes[5000]
  saveRDS(checkpoint, paths[1])
  # The name that 0.1.0 gave to the file of this region.
  file.rename(paths[2], file.path(directory, "locus_2_1000-2000_f93a691e.rds"))
  expect_warning(fits <- read_loci(directory), "locus_first")
  expect_named(fits, "2:1000-2000")
})

test_that("a saved finemap_loci() directory is resumed", {
  parent_directory <- withr::local_tempdir()
  source_directory <- test_path("fixtures", "format-1", "loci")
  file.copy(source_directory, parent_directory, recursive = TRUE, copy.mode = FALSE)
  output_directory <- file.path(parent_directory, "loci")
  resume_loci <- function(seed = NULL, directory = output_directory) {
    sumstats <- read_sumstats(get_example_path("simulated.regenie.gz"))
    panel_path <- get_example_path("panel.bed")
    finemap_loci(
      sumstats, panel_path, expected$regions, max_causal = 2, folder = directory, seed = seed
    )
  }
  fits <- resume_loci()
  new_fits <- resume_loci(seed = 7, directory = NULL)
  expect_within(unlist(lapply(fits, pip)), unlist(lapply(new_fits, pip)), 1e-3)
  expect_setequal(dir(output_directory), c(dir(source_directory), "run.rds"))
  # The key includes lapmap's version, so the loci are refitted and replaced.
  expect_identical(summary(fits)$reused, c(FALSE, FALSE))
  # The first run took its seed from the directory.
  expect_identical(summary(resume_loci(seed = 7))$reused, c(TRUE, TRUE))
})
