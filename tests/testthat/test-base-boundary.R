# Tens of minutes of work.
run_long_job <- function(package = asNamespace("lapmap")) {
  locus <- locus_joint(sin(1:200), diag(200))
  package$finemap(locus, max_causal = 6, method = "enumerate", threads = 2)
}

expect_idle_workers <- function() {
  cpu_seconds <- system.time(Sys.sleep(0.3))[["user.self"]]
  testthat::expect_lt(cpu_seconds, 0.05)
  testthat::expect_gt(pip(finemap(locus_joint(c(6, 0, 1), diag(3)), threads = 2))[[1]], 0.99)
}

test_that("every entry point returns the same value if each allocation triggers a collection", {
  tested_calls <- character()
  call_with_gctorture <- function(symbol, ...) {
    # The progress bar would make thousands of allocations.
    arguments <- lapply(list(...), function(argument) {
      if (is.list(argument) && is.function(argument[["report_progress"]])) {
        argument$report_progress <- identity
      }
      argument
    })
    expected <- do.call(.Call, c(list(symbol), arguments))
    is_error <- is.list(expected) && is.character(expected[["error"]])
    key <- if (is_error) "error" else symbol$name
    if (key %in% tested_calls) {
      return(expected)
    }
    tested_calls <<- c(tested_calls, key)
    native_call <- as.call(c(list(.Call, symbol), arguments))
    on.exit(gctorture2(0))
    gctorture2(1)
    actual <- eval(native_call)
    gctorture2(0)
    if (key == "wrap__unfilled_matrix") {
      expect_identical(dim(actual), dim(expected))
    } else {
      expect_identical(actual, expected, label = key)
    }
    expected
  }
  call_entry_points(intercept_native_calls(call_with_gctorture))
  expect_setequal(tested_calls, c(names(getDLLRegisteredRoutines("lapmap")$.Call), "error"))
})

test_that("a collection during the first call of a process does not free the return value", {
  skip_if_not_installed("callr")
  skip_on_cran()
  get_thread_count <- function(allocation_count) {
    symbol <- asNamespace("lapmap")$wrap__available_threads
    gctorture2(0)
    gctorture2(1e9, allocation_count)
    thread_count <- .Call(symbol)
    gctorture2(0)
    # Overwrites `thread_count` if it was freed.
    lapply(1:3e5, function(index) index + 1000L)
    thread_count
  }
  thread_counts <- lapply(1:8, function(count) callr::r(get_thread_count, list(count)))
  expect_identical(thread_counts, rep(list(.Call(wrap__available_threads)), 8))
})

test_that("an interrupt at the end of any collection unwinds the call", {
  skip_if_not_installed("callr")
  skip_on_os("windows")
  arguments <- capture_native_call("wrap__finemap", function(package) {
    package$finemap(locus_joint(c(6, 0, 1), diag(3)), threads = 1, seed = 1)
  })
  arguments[[4]]$report_progress <- identity
  interrupt_each_allocation <- function(arguments) {
    native_call <- as.call(c(list(.Call, asNamespace("lapmap")$wrap__finemap), arguments))
    lapply(1:100, function(allocation_count) {
      outcome <- "not interrupted"
      tryCatch(
        {
          tools::pskill(Sys.getpid(), tools::SIGINT)
          gctorture2(1e9, allocation_count)
          eval(native_call)
          # Handles the interrupt if the call made fewer allocations.
          Sys.sleep(1)
        },
        interrupt = function(condition) outcome <<- "interrupted"
      )
      gctorture2(0)
      list(outcome, eval(native_call))
    })
  }
  results <- callr::r(interrupt_each_allocation, list(arguments[-1]), timeout = 120)
  expect_identical(unique(results), list(list("interrupted", do.call(.Call, arguments))))
})

test_that("a time limit is an ordinary R error, and stops the workers", {
  withr::defer(setTimeLimit())
  run_with_time_limit <- function() {
    setTimeLimit(elapsed = 1, transient = TRUE)
    run_long_job()
  }
  condition <- tryCatch(run_with_time_limit(), error = identity, interrupt = identity)
  setTimeLimit()
  expect_s3_class(condition, "error")
  expect_equal(conditionMessage(condition), gettext("reached elapsed time limit", domain = "R"))
  expect_idle_workers()
})

test_that("a time limit stops finemap_loci(), rather than failing one locus", {
  loci <- list(long = locus_joint(sin(1:200), diag(200)))
  withr::defer(setTimeLimit())
  run_with_time_limit <- function() {
    setTimeLimit(elapsed = 1, transient = TRUE)
    finemap_loci(loci, max_causal = 6, method = "enumerate", threads = 2)
  }
  expect_error(run_with_time_limit(), gettext("reached elapsed time limit", domain = "R"))
})

test_that("a condition from the progress callback reaches its handler, and stops the workers", {
  arguments <- capture_native_call("wrap__finemap", run_long_job)
  arguments[[4]]$report_progress <- function(fraction) {
    # A nested call has its own state.
    rlang::abort("", "callback_error", nested_value = .Call(wrap__split_lines, "a b", " "))
  }
  condition <- expect_error(do.call(.Call, arguments), class = "callback_error")
  expect_identical(condition$nested_value, list(c("a", "b")))
  expect_idle_workers()
})

test_that("a failure to materialise an ALTREP argument is an ordinary R error", {
  prior <- capture_native_call("wrap__marginal_log_bayes_factor", function(package) {
    package$marginal_log_bayes_factor(1, 0.2, prior_laplace(1))
  })[[4]]
  # The sequence would take 8 PB.
  expect_error(.Call(wrap__marginal_log_bayes_factor, 1:1e15, 1, prior), "allocate|memory")
  expect_length(.Call(wrap__marginal_log_bayes_factor, 1, 1, prior)$value, 1)
})

test_that("a matrix in an ALTREP wrapper is read without a copy", {
  ld <- diag(1000)
  wrapped_ld <- .Internal(wrap_meta(ld, NA_integer_, 0L))
  arguments <- capture_native_call("wrap__scan_ld", function(package) {
    package$locus_summary(data.frame(id = paste0("rs", 1:1000), z = 0.1), ld, n = 1e4)
  })
  expected <- do.call(.Call, arguments)
  arguments[[2]] <- wrapped_ld
  # The wrapper would retain its copy.
  cells_before <- gc()["Vcells", "used"]
  actual <- do.call(.Call, arguments)
  expect_lt(gc()["Vcells", "used"] - cells_before, length(ld) / 2)
  expect_identical(actual, expected)
})

test_that("a returned matrix is modified without a copy", {
  skip_if_not(capabilities("profmem"))
  output <- .Call(wrap__unfilled_matrix, 10, 10)
  tracemem(output)
  expect_output(output[1] <- 0, NA)
  untracemem(output)
})

test_that("an argument of the wrong type is an error that names it", {
  reply <- .Call(wrap__first_lines, "path", "many", 1)
  expect_identical(reply$error, "internal")
  expect_match(reply$message, "`byte_count`")
  expect_error(.Call(wrap__split_lines, 1, " "), "split_lines")
})

test_that("strings that are not UTF-8 are decoded", {
  latin1_line <- iconv("caf\u00e9 b", "UTF-8", "latin1")
  invalid_line <- rawToChar(as.raw(c(0x61, 0xff)))
  expect_identical(
    .Call(wrap__split_lines, c(latin1_line, invalid_line), c(" ", " ")),
    list(c("caf\u00e9", "b"), "a\ufffd")
  )
})
