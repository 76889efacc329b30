stats <- read_sumstats(get_example_path("simulated.regenie.gz"))
bed <- get_example_path("panel.bed")
fits <- fit_loci(stats)

test_that("loci are found around hits, and are fitted as finemap() fits them", {
  status <- summary(fits)
  expect_equal(status$chromosome, c("1", "2"))
  expect_equal(status$sets, c(2, 1))
  expect_contains_all(credible_variants(fits)$id, c("sim1_080", "sim1_177", "sim2_116"))
  single_fit <- finemap(create_locus(stats[stats$chromosome == "2", ], bed), seed = 1, threads = 1)
  expect_identical(fits[[2]], single_fit)
  expect_equal(summary(fits[2]), status[2, ], ignore_attr = TRUE)
  expect_equal(as.data.frame(fits)$locus, rep(names(fits), each = 250))
  expect_output(print(fits), "2 loci, 0 failed, 3 credible sets")
  expect_message(empty_fits <- fit_loci(stats, p_threshold = 1e-200), "no loci")
  expect_length(empty_fits, 0)
})

test_that("blip() accepts the result, including failed loci", {
  mixed <- suppressWarnings(fit_loci(stats, regions = c(a = "1", none = "9", b = "2")))
  expect_warning(actual <- blip(mixed), "none")
  expect_setequal(actual$locus, c("a", "b"))
  expect_contains_all(unlist(actual$variants), c("sim1_080", "sim1_177", "sim2_116"))
})

test_that("every type of reference is accepted, and can supply the positions", {
  panel <- read_ld(bed)
  counts <- read_dosages(panel)
  vcfs <- vapply(split(seq_len(ncol(counts)), panel$variants$chromosome), function(part) {
    write_genotype_vcf(counts[, part], panel$variants[part, ])
  }, "")
  columns <- setdiff(names(stats), c("chromosome", "position"))
  stats <- stats[stats$id %in% panel$variants$id, ]
  without_positions <- stats[columns]
  expected <- credible_variants(fit_loci(stats))$id
  matrix <- read_ld(as.matrix(panel), panel$variants)
  results <- list(
    fit_loci(stats, vcfs), fit_loci(without_positions), fit_loci(stats, matrix, ld_size = 500)
  )
  for (other in results) {
    expect_setequal(credible_variants(other)$id, expected)
  }
})

test_that("a failing locus gets a status and the other loci are fitted", {
  stats$neg_log10_p[stats$chromosome == "1"] <- 0
  regions <- data.frame(
    name = c("bad", "good", "empty"), chromosome = c(1, 2, 9), start = 0, end = 1e7
  )
  expect_warning(mixed <- fit_loci(stats, regions = regions), "2 of 3 loci failed")
  expect_equal(summary(mixed)$status, c("failed", "ok", "failed"))
  expect_match(summary(mixed)$message[1], "disagree")
  expect_null(mixed$bad)
  expect_identical(mixed$good, fits[[2]])
  expect_input_error(fit_loci(stats, max_casual = 2), "max_casual")
  expect_input_error(fit_loci(stats, "absent.bed"), "does not exist")
})

test_that("a FINEMAP master file is read, with its prior", {
  directory <- withr::local_tempdir()
  write_lines <- function(name, ...) writeLines(c(...), file.path(directory, name))
  write_lines(
    "a.z", "rsid chromosome position allele1 allele2 maf beta se",
    "rs1 1 1 A G 0.2 0.16 0.02", "rs2 1 2 C T 0.2 -0.144 0.02"
  )
  write_lines("a.ld", "1 -0.9", "-0.9 1")
  write_lines("a.k", "0.9 0.1")
  write_lines(
    "master", "n_samples;ld;z;snp;config;cred;log;k", "9000;a.ld;a.z;;;;;a.k", "9000;b.ld;b.z;;;;;"
  )
  expect_warning(
    master <- finemap_loci(file.path(directory, "master"), seed = 1), "b.z' does not exist"
  )
  locus <- locus_summary(
    data.frame(id = c("rs1", "rs2"), beta = c(0.16, -0.144), se = 0.02), create_pair_ld(-0.9), 9000
  )
  expect_equal(
    pip(master$a), pip(finemap(locus, size_prior = c(0.9, 0.1), allow_no_causal = FALSE, seed = 1))
  )
  expect_identical(finemap_loci(list(x = locus), seed = 1)$x, finemap(locus, seed = 1))
  write_lines("master", "z;ld;n_samples", "a.z;a.ld;9.000")
  expect_input_error(finemap_loci(file.path(directory, "master")), "9.000, which is ambiguous")
  write_lines("master", "z;ld;snp;config", "a.z;a.ld;a.snp;a.config")
  expect_input_error(finemap_loci(file.path(directory, "master")), "needs columns .*n_samples")
})

test_that("saved loci are usable in a new process", {
  skip_if_not_installed("callr")
  path <- withr::local_tempfile()
  saveRDS(fits, path)
  read_results <- function(path) {
    list(lapmap::credible_variants(readRDS(path)), lapmap::blip(readRDS(path)))
  }
  expect_equal(nrow(read_results(path)[[2]]), 3)
  expect_identical(callr::r(read_results, list(path)), read_results(path))
})

test_that("progress is reported for each locus", {
  messages <- character()
  withr::local_options(progressr.enable = TRUE)
  withCallingHandlers(
    fit_loci(stats), progression = function(step) messages <<- c(messages, step$message)
  )
  expect_setequal(messages, names(fits))
})
