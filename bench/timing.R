# Elapsed seconds per call of `run`: the median of `rounds` batches, each at least `min_seconds`
# long.
measure_seconds <- function(run, rounds = 3, min_seconds = 0.2) {
  time_batch <- function() {
    start <- Sys.time()
    call_count <- 0
    repeat {
      run()
      call_count <- call_count + 1
      elapsed <- as.numeric(Sys.time() - start, units = "secs")
      if (elapsed >= min_seconds) break
    }
    elapsed / call_count
  }
  stats::median(replicate(rounds, time_batch()))
}

# The increase in peak resident memory during `run`, in MB. Linux only.
measure_peak_megabytes <- function(run) {
  read_status_megabytes <- function(field) {
    as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  gc()
  writeLines("5", "/proc/self/clear_refs")
  initial_rss <- read_status_megabytes("VmRSS")
  run()
  read_status_megabytes("VmHWM") - initial_rss
}
