stats <- read_sumstats(get_example_path("simulated.regenie.gz"))
bed <- get_example_path("panel.bed")
fits <- fit_loci(stats)

test_that("files written together are all replaced, or none is", {
  paths <- file.path(withr::local_tempdir(), c("small", "large"))
  write_atomically(paths, list(raw(1), raw(2)))
  output <- run_with_ulimit("-f 64", function(paths) {
    write_files <- utils::getFromNamespace("write_atomically", "lapmap")
    tryCatch(write_files(paths, list(raw(10), raw(1e6))), lapmap_error = function(e) cat(e$message))
  }, paths)
  expect_match(output, "large' could not be written")
  expect_equal(file.size(paths), c(1, 2))
  expect_length(dir(dirname(paths[1]), all.files = TRUE, no.. = TRUE), 2)
})

test_that("an output directory is reused only for the same input and settings", {
  directory <- withr::local_tempdir()
  panel <- file.path(withr::local_tempdir(), "panel.bed")
  file.copy(dir(dirname(bed), "^panel", full.names = TRUE), dirname(panel), copy.mode = FALSE)
  get_reused_flags <- function(stats, ..., seed = NULL) {
    summary(fit_loci(stats, panel, ..., folder = directory, seed = seed))$reused
  }
  first <- fit_loci(stats, panel, folder = directory, seed = NULL)
  second <- fit_loci(stats, panel, folder = directory, seed = NULL)
  expect_equal(summary(second)$reused, c(TRUE, TRUE))
  expect_identical(c(second), c(first))

  stats$se[1] <- 1.01 * stats$se[1]
  expect_equal(get_reused_flags(stats), c(FALSE, TRUE))
  bytes <- readBin(panel, "raw", 1e6)
  writeBin(replace(bytes, 3 + 125 * 300, xor(bytes[3 + 125 * 300 - 1], as.raw(1))), panel)
  expect_equal(get_reused_flags(stats), c(TRUE, FALSE))
  for (change in list(list(prior = prior_gaussian()), list(ld_size = 400), list(seed = 5))) {
    expect_false(do.call(get_reused_flags, c(list(stats, regions = names(first)[2]), change)))
    get_reused_flags(stats, regions = names(first)[2])
  }
})

test_that("an incomplete write preserves the old file, and the fit is still returned", {
  directory <- withr::local_tempdir()
  fit_loci(stats, folder = directory)
  before <- tools::md5sum(dir(directory, full.names = TRUE, all.files = TRUE, no.. = TRUE))
  output <- run_with_ulimit("-f 64", function(...) {
    cat(length(lapmap::finemap_loci(...)[[2]]$signals) > 0)
  }, stats, bed, folder = directory, seed = 2, threads = 1)
  expect_match(output, "TRUE.*2 of 2 loci are returned but not saved")
  expect_equal(
    tools::md5sum(dir(directory, full.names = TRUE, all.files = TRUE, no.. = TRUE)), before
  )
})

test_that("a run that is killed resumes to the same result", {
  skip_on_cran()
  skip_if_not_installed("callr")
  directory <- withr::local_tempdir()
  loci <- rep(lapply(split(stats, stats$chromosome)[1:2], create_locus, bed), 6)
  arguments <- list(loci, folder = directory, seed = 1, threads = 1)
  process <- callr::r_bg(
    function(arguments) do.call(lapmap::finemap_loci, arguments), list(arguments)
  )
  while (process$is_alive() && length(dir(directory, "^locus")) < 2) Sys.sleep(0.005)
  process$kill()
  saved_count <- length(dir(directory, "^locus"))
  expect_gte(saved_count, 2)
  expect_length(read_loci(directory), saved_count)
  resumed <- fit_loci(loci, NULL, folder = directory)
  expect_equal(sum(summary(resumed)$reused), saved_count)
  expect_identical(unname(c(resumed)), rep(unname(c(fits)), 6))
})

test_that("hashes are XXH3-128, and ignore attribute order, encoding and ALTREP", {
  # The reference implementation's hash of no bytes.
  expect_identical(hash_bytes(raw()), "99aa06d3014798d86001c324468d497f")
  x <- structure(list(1:3, "\u00e9"), a = 1, b = 2)
  expect_identical(
    hash_value(x),
    hash_value(structure(list(c(1L, 2L, 3L), iconv("\u00e9", "UTF-8", "latin1")), b = 2, a = 1))
  )
  distinct <- list(
    NULL, list(), "NA", NA_character_, c("a", "b"), c("ab", ""), 1, 1L, c(a = 1), list(1),
    matrix(1), numeric(2^20 + 1), c(numeric(2^20), 1), factor("a"), factor("b")
  )
  expect_equal(anyDuplicated(vapply(distinct, hash_value, "")), 0)
})

test_that("a file that cannot be read is kept, and its locus is saved under another name", {
  directory <- withr::local_tempdir()
  first <- fit_loci(stats, folder = directory, seed = NULL)
  paths <- dir(directory, full.names = TRUE)
  writeBin(head(readBin(paths[1], "raw", 1e7), 5000), paths[1])
  expect_warning(partial <- read_loci(directory), basename(paths[1]))
  expect_equal(summary(partial)$status, c("failed", "ok"))
  saveRDS(replace(readRDS(paths[3]), "format", 99L), paths[3])
  file.create(paths[4])
  checksums <- tools::md5sum(paths)

  expect_warning(second <- fit_loci(stats, folder = directory, seed = NULL), "kept the files")
  expect_equal(summary(second)$reused, c(FALSE, TRUE))
  expect_identical(c(second), c(first))
  expect_identical(tools::md5sum(paths), checksums)
  expect_equal(summary(fit_loci(stats, folder = directory, seed = NULL))$reused, c(TRUE, TRUE))
  expect_identical(c(expect_silent(read_loci(directory))), c(first))
})

test_that("read_loci() returns the last run, then loci of other runs that it does not overlap", {
  directory <- withr::local_tempdir()
  expect_input_error(read_loci(directory), "no readable locus")
  fit_loci(stats, regions = c(old = "1"), folder = directory)
  last <- suppressWarnings(fit_loci(stats, regions = c(none = "9", b = "2"), folder = directory))
  saved <- read_loci(directory)
  expect_identical(c(saved), c(last, list(old = fits[[1]])))
  columns <- setdiff(names(summary(last)), "reused")
  expect_identical(summary(saved[1:2])[columns], summary(last)[columns])
  fit_loci(stats, regions = c(new = "1"), folder = directory, max_causal = 3)
  expect_message(saved <- read_loci(directory), "later run: old")
  expect_named(saved, c("new", "b"))
})
