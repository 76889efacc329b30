# CPU time per locus of finemap_loci() and read_loci() as the number of loci grows. The loci are
# small, so that any cost of planning, saving and collecting them that is not linear shows.
#
# Usage: Rscript bench/genome-scaling.R LOCUS_COUNT...
library(lapmap)
source("tests/testthat/helper-files.R")
options(lapmap.threads = 1, cli.progress_show_after = Inf)
set.seed(1)
for (locus_count in as.integer(commandArgs(trailingOnly = TRUE))) {
  # Each locus has 10 independent variants, of which the first is causal.
  locus <- rep(seq_len(locus_count), each = 10)
  stats <- data.frame(
    id = paste0("rs", seq_along(locus)), chromosome = (locus - 1) %/% (locus_count / 20) + 1,
    position = as.integer(2e6 * ((locus - 1) %% (locus_count / 20)) + 1e3 * 1:10),
    effect_allele = "A", other_allele = "G", z = stats::rnorm(length(locus), c(9, numeric(9)))
  )
  bed <- write_bed(matrix(stats::rbinom(200 * nrow(stats), 2, 0.3), 200), stats)
  directory <- tempfile()
  time <- system.time(fits <- suppressWarnings(suppressMessages(
    finemap_loci(stats, bed, n = 1e5, max_causal = 1, folder = directory, seed = 1)
  )))
  read_time <- system.time(read_loci(directory))
  cat(sprintf(
    "%d loci: %.1f ms per locus to fit, and %.1f ms to read\n", length(fits),
    1000 * sum(time[1:2]) / length(fits), 1000 * sum(read_time[1:2]) / length(fits)
  ))
}
