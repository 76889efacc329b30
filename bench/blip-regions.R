# discover_regions() on simulated posteriors: its realised error rates, its objective and CPU time
# beside pyblip's BLiP_cts, and its memory for 1,000 sources. Run from the repository root:
#
#   PYTHON=<a Python with pyblip> Rscript bench/blip-regions.R [memory] [errors] [pyblip]
library(lapmap)
source("bench/timing.R")
source("tests/testthat/helper-regions.R")
options(cli.progress_show_after = Inf, width = 120)
parts <- commandArgs(trailingOnly = TRUE)
if (length(parts) == 0) parts <- c("memory", "errors", "pyblip")
set.seed(as.integer(Sys.getenv("LAPMAP_SEED", "2")))

if ("memory" %in% parts) {
  for (sd_range in list(c(5e-4, 2e-3), c(1e-3, 8e-3))) {
    samples <- sample_sources(simulate_sources(1000, 2, sd_range), 1000)
    time <- system.time(megabytes <- measure_peak_megabytes(function() {
      print(discover_regions(samples), n = 0)
    }))
    cat(sprintf(
      "1,000 sources with sd up to %g, 1,000 samples: %.1f CPU seconds, %.0f MB more\n",
      sd_range[2], sum(time[1:2]), megabytes
    ))
  }
}

# Further draws from the posterior are equally likely truths, so their mean error is the error rate.
if ("errors" %in% parts) {
  cases <- expand.grid(
    sample_count = c(200, 1000, 5000), dimension = 1:2, error = c("fdr", "pfer"),
    stringsAsFactors = FALSE
  )
  rates <- Map(function(sample_count, dimension, error) {
    rates <- replicate(20, {
      sources <- simulate_sources(40, dimension, c(0.002, 0.02) / c(10, 1)[dimension])
      regions <- discover_regions(sample_sources(sources, sample_count), 0.05, error)
      pep <- compute_region_peps(regions, sample_sources(sources, 2000), 2000)
      c(nrow(regions), sum(pep) / if (error == "fdr") max(length(pep), 1) else 1)
    })
    c(regions = mean(rates[1, ]), rate = mean(rates[2, ]), se = stats::sd(rates[2, ]) / sqrt(20))
  }, cases$sample_count, cases$dimension, cases$error)
  print(cbind(cases, round(do.call(rbind, rates), 4)))
}

if ("pyblip" %in% parts) {
  cases <- utils::read.table(header = TRUE, text = "
    source_count dimension min_sd max_sd sample_count q
    1            2         0.01   0.01   1000         0.05
    5            2         0.002  0.02   1000         0.1
    20           2         0.002  0.01   500          0.05
    20           2         0.01   0.04   400          0.1
    50           2         0.001  0.005  300          0.05
    10           1         0.001  0.01   1000         0.05
  ")
  for (row in seq_len(nrow(cases))) {
    case <- cases[row, ]
    sources <- simulate_sources(case$source_count, case$dimension, c(case$min_sd, case$max_sd))
    if (case$source_count == 1) sources$probability <- 1
    samples <- sample_sources(sources, case$sample_count)
    samples <- samples[rowSums(samples[-1] < 0 | samples[-1] > 1) == 0, ]
    path <- tempfile()
    data.table::fwrite(samples, path, col.names = FALSE)
    arguments <- c("bench/blip-regions-pyblip.py", path, case$sample_count, case$q)
    lines <- system2(Sys.getenv("PYTHON", "python3"), shQuote(arguments), stdout = TRUE)
    peer <- utils::read.table(text = grep("^result", lines, value = TRUE))
    time <- system.time(for (repetition in 1:3) {
      regions <- discover_regions(samples, case$q, sample_count = case$sample_count)
    })
    seconds <- sum(time[1:2]) / 3
    cases[row, c("regions", "peer_regions", "objective_ratio", "seconds", "speed_ratio")] <- list(
      nrow(regions), peer[[3]], attr(regions, "power") / peer[[2]], seconds, peer[[4]] / seconds
    )
  }
  print(cases, digits = 3)
}
