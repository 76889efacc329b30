# The output of `run(...)` in a new R process under the shell's `ulimit`. With SIGXFSZ ignored, a
# limit on the size of a file fails a write as a full disk does.
run_with_ulimit <- function(limit, run, ...) {
  testthat::skip_on_os(c("windows", "mac"))
  testthat::skip_on_cran()
  input <- withr::local_tempfile()
  environment(run) <- globalenv()
  saveRDS(list(run, list(...)), input)
  # OpenBLAS hangs at start-up if its own threads do not fit.
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = ":"), OPENBLAS_NUM_THREADS = 1)
  command <- paste(
    "trap '' XFSZ; ulimit", limit, ";", shQuote(file.path(R.home("bin"), "Rscript")),
    "-e 'invisible(do.call(do.call, readRDS(commandArgs(TRUE))))'", shQuote(input), "2>&1"
  )
  paste(system(command, intern = TRUE), collapse = " ")
}
