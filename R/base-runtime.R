#' Threads, seeds, progress and memory
#'
#' Long computations run on several threads, stop within about a second of Ctrl-C, and show a
#' progress bar after two seconds. They work inside [parallel::mclapply()].
#' Results are the same on any number of threads.
#'
#' @section Memory:
#' Input whose text or matrix would pass `getOption("lapmap.max_bytes")`, 8 GB by default, is
#' refused. `Inf` removes the limit.
#'
#' Under a cap such as `ulimit -v`, a job that does not fit stops with a
#' [`lapmap_error_too_large`][lapmap-conditions], or with R's own "cannot allocate vector", and the
#' session goes on. For this lapmap reserves address space, though no physical memory: 64 MB, and
#' as much again for each of up to eight threads. With more threads than that, R can still abort at
#' the cap, and R's OpenBLAS can hang there. A system that kills a process for its memory use, as
#' containers do, gives no warning; there, save loci as they finish with `finemap_loci(folder = )`.
#'
#' @param threads The number of threads. `NULL` uses `getOption("lapmap.threads")`, or else every
#'   core that the process may use (two under `R CMD check`).
#' @param seed A whole number that fixes the random draws. `NULL` draws one from R's generator,
#'   so [set.seed()] works.
#' @name lapmap-runtime
NULL

resolve_threads <- function(threads = NULL) {
  threads <- threads %||% getOption("lapmap.threads") %||% get_default_threads()
  min(check_count(threads, "threads"), 256L)
}

get_default_threads <- local({
  core_count <- NULL
  function() {
    core_count <<- core_count %||% .Call(wrap__available_threads)
    if (nzchar(Sys.getenv("_R_CHECK_LIMIT_CORES_"))) min(core_count, 2L) else core_count
  }
})

resolve_seed <- function(seed = NULL) {
  check_count(seed %||% sample.int(.Machine$integer.max, 1), "seed", min = -.Machine$integer.max)
}

# Returns the value in the reply of a fallible entry point, or raises its error. `ids` maps the
# error's variant indices to names.
get_rust_value <- function(reply, ids = NULL) {
  if (is.null(reply$error)) {
    return(reply$value)
  }
  variants <- if (is.null(ids)) reply$variants else ids[reply$variants]
  stop_lapmap(reply$error, reply$message, variants = variants)
}

# Runs an entry point that uses the thread pool: `call(runtime)` passes `runtime` to .Call().
call_rust_job <- function(call, label, threads = NULL, ids = NULL) {
  frame <- environment()
  bar_id <- NULL
  report_progress <- function(fraction) {
    # An interrupt or a time limit inside cli would leave a bar whose cleanup raises another error.
    suspendInterrupts({
      bar_id <<- bar_id %||% cli::cli_progress_bar(label, total = 1000, .envir = frame)
      cli::cli_progress_update(id = bar_id, set = min(floor(fraction * 1000), 999), .envir = frame)
    })
  }
  runtime <- list(thread_count = resolve_threads(threads), report_progress = report_progress)
  get_rust_value(call(runtime), ids)
}

# For a handler that records errors and continues. R's error at setTimeLimit() has no class, and R
# clears the limit when it raises it, so the remaining work would run with no limit.
rethrow_time_limit <- function(condition) {
  messages <- gettext(domain = "R", c(
    "reached elapsed time limit", "reached session elapsed time limit",
    "reached CPU time limit", "reached session CPU time limit"
  ))
  if (conditionMessage(condition) %in% messages) stop(condition)
}

# Allocates an uninitialised matrix, for an entry point that writes every entry.
allocate_matrix <- function(row_count, column_count) {
  .Call(wrap__unfilled_matrix, row_count, column_count)
}
