stats <- read_sumstats(get_example_path("simulated.regenie.gz"))
bed <- get_example_path("panel.bed")
fits <- fit_loci(stats)

# A locus that terminates the worker that reads it.
create_crashing_locus <- function() {
  locus <- structure(new.env(parent = baseenv()), class = "lapmap_locus")
  parent <- locus$parent <- Sys.getpid()
  kill_worker <- function() if (Sys.getpid() != parent) tools::pskill(Sys.getpid())
  environment(kill_worker) <- locus
  makeActiveBinding("z", kill_worker, locus)
  locus
}

test_that("the plan does not change the result", {
  skip_on_cran()
  directory <- withr::local_tempdir()
  fit_loci(stats, regions = names(fits)[1], folder = directory)
  previous <- future::plan("multisession", workers = 2)
  withr::defer(future::plan(previous))
  expect_identical(finemap_loci(stats, bed, seed = 1), fits)
  z_path <- local_lines(c("rsid effect_allele beta se", "rs1 A 0.16 0.02"))
  master_path <- local_lines(c("z;ld;n_samples", paste(z_path, local_lines("1"), 9000, sep = ";")))
  withr::with_options(list(lapmap.max_bytes = 10), expect_error(
    finemap_loci(master_path), "failed.*max_bytes", class = "lapmap_error_too_large"
  ))
  skip_if_not_installed("future.batchtools")
  withr::local_dir(withr::local_tempdir())
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  future::plan(future.batchtools::batchtools_local)
  resumed <- finemap_loci(stats, bed, folder = directory, seed = 1, threads = 1)
  expect_identical(c(resumed), c(fits))
  expect_equal(summary(resumed)$reused, c(TRUE, FALSE))
})

test_that("a worker crash fails only the locus that caused it", {
  skip_on_cran()
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  previous <- future::plan("multisession", workers = 2)
  withr::defer(future::plan(previous))
  loci <- replace(rep(list(locus), 20), 9, list(create_crashing_locus()))
  expect_warning(results <- finemap_loci(loci, seed = 1), "1 of 20 loci failed.* 9: The worker")
  expect_identical(unname(c(results[-9])), rep(list(finemap(locus, seed = 1)), 19))
  expect_equal(future::value(future::future(1)), 1)
})

test_that("a user's cluster continues without a worker that was lost before or during the run", {
  skip_on_cran()
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  cluster <- parallel::makeCluster(3)
  process_ids <- unlist(parallel::clusterCall(cluster, Sys.getpid))
  previous <- future::plan(future::cluster, workers = cluster)
  withr::defer({
    future::plan(previous)
    tools::pskill(process_ids)
    for (node in cluster) close(node$con)
  })
  tools::pskill(process_ids[1], tools::SIGKILL)
  locus <- locus_joint(est_log_ors, solve(est_cov_mat))
  loci <- replace(rep(list(locus), 12), 2, list(create_crashing_locus()))
  warnings <- capture_warnings(results <- finemap_loci(loci, seed = 1))
  expect_match(paste(warnings, collapse = " "), "other 2.*other 1.*1 of 12 loci failed")
  expect_identical(unname(c(results[-2])), rep(list(finemap(locus, seed = 1)), 11))
  expect_true(future::value(future::future(Sys.getpid())) %in% process_ids[2:3])
})

test_that("a failure is an error if it is requested, or if every locus fails", {
  directory <- withr::local_tempdir()
  regions <- c(first = "1", empty = "9", last = "2")
  expect_input_error(
    fit_loci(stats, regions = regions, folder = directory, on_failure = "error"),
    "Locus empty failed: `stats` has no variants"
  )
  expect_named(read_loci(directory), "first")
  expect_input_error(fit_loci(stats, regions = c("8", "9")), "All 2 loci failed")
})
