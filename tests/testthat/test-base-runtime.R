test_that("forked workers run after the parent has used its threads", {
  skip_on_os("windows")
  locus <- withr::with_seed(1, simulate_locus(regimes$casp8, 50))
  fit_locus <- function(method) {
    fit_with_cap(locus, prior_laplace(7.1), 4, method, threads = 2, seed = 1)
  }
  methods <- c("enumerate", "sample")
  in_parent <- lapply(methods, fit_locus)
  expect_identical(parallel::mclapply(methods, fit_locus, mc.cores = 2), in_parent)
})

test_that("Ctrl-C stops a long job, which shows its progress, and leaves R usable", {
  skip_on_os("windows")
  skip_if_not_installed("callr")
  process <- callr::r_bg(function() {
    options(cli.progress_show_after = 0, cli.dynamic = FALSE, lapmap.threads = 2)
    locus <- lapmap::locus_joint(sin(1:200), diag(200))
    # Tens of minutes of work.
    outcome <- tryCatch(
      lapmap::finemap(locus, max_causal = 6, method = "enumerate"),
      interrupt = function(condition) "interrupted"
    )
    list(outcome, lapmap::finemap(locus, max_causal = 1)$method)
  })
  withr::defer(process$kill())
  process$poll_io(60000)
  expect_match(process$read_error(), "Fine-mapping")
  process$interrupt()
  process$wait(60000)
  expect_equal(process$get_result(), list("interrupted", "enumerate"))
})

test_that("a job that exceeds a memory limit gets an error, and the next job runs", {
  output <- run_with_ulimit("-v 1200000", function() {
    classify <- function(code) {
      tryCatch(class(code), lapmap_error_too_large = function(e) "rejected")
    }
    fit_small_locus <- function(threads) {
      lapmap::finemap(lapmap::locus_joint(1:3, diag(3)), threads = threads)
    }
    options(lapmap.threads = 2)
    # R's 390 MB matrix fits under the limit, but the core's two further matrices do not.
    cat(classify(lapmap::locus_joint(sin(1:7000), diag(7000))), classify(fit_small_locus(2)), "")
    cat(classify(fit_small_locus(256)), classify(fit_small_locus(2)))
  })
  expect_equal(output, "rejected lapmap_fit rejected lapmap_fit")
})

test_that("the spare blocks are released when R runs out of memory inside a call", {
  output <- run_with_ulimit("-v 1200000", function() {
    get_virtual_kilobytes <- function() {
      as.double(gsub("\\D", "", grep("VmSize", readLines("/proc/self/status"), value = TRUE)))
    }
    simulate_cases <- function(n) lapmap::simulate_case_control(diag(9), 1, 2, n, 5, threads = 2)
    simulate_cases(5)
    before <- get_virtual_kilobytes()
    cat(
      class(try(simulate_cases(1e8), silent = TRUE)), before - get_virtual_kilobytes() > 1e5,
      length(simulate_cases(5))
    )
  })
  expect_equal(output, "try-error TRUE 2")
})
