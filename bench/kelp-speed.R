# Seconds that compute_knockoff_statistics() and kelp() take on two threads, for genomes of 1, 10
# and 40 simulated blocks of one region. Run from the repository root:
#
#   LAPMAP_SIMULATION=<directory of designs.R> Rscript bench/kelp-speed.R <region directory>
library(lapmap)
options(cli.progress_show_after = Inf, lapmap.threads = 2)
simulator <- new.env()
sys.source(file.path(Sys.getenv("LAPMAP_SIMULATION"), "designs.R"), simulator)
region <- simulator$read_region(commandArgs(trailingOnly = TRUE)[1])
loci <- lapply(1:40, function(seed) {
  study <- simulator$simulate_design(region, simulator$designs$own, seed)
  locus_summary(study$stats[c("id", "beta", "se", "n", "frequency")], study$ld, ld_size = Inf)
})
for (block_count in c(1, 10, 40)) {
  time <- system.time(kelp(compute_knockoff_statistics(loci[seq_len(block_count)], seed = 1)))
  cat(sprintf(
    "%d blocks of %d variants: %.2f s elapsed and %.2f CPU s a block\n", block_count,
    nrow(loci[[1]]$variants), time[["elapsed"]] / block_count, sum(time[1:2]) / block_count
  ))
}
