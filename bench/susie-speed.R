# Time from statistics and LD to credible sets, against susie_rss(L = 10). Run from the repository
# root:
#
#   LAPMAP_DATA=<directory> Rscript bench/susie-speed.R
library(lapmap)
source("bench/simulated-loci.R")
source("bench/timing.R")
options(cli.progress_show_after = Inf, lapmap.threads = 2)
set.seed(1)

# Larger loci concatenate real regions, with the samples permuted in each repeat.
genotypes <- do.call(cbind, lapply(c("APOE", "CTLA4", "IFIH1"), read_panel_genotypes))
genotypes <- genotypes[, apply(genotypes, 2, sd) > 0]
concatenate_regions <- function(count) {
  copies <- replicate(ceiling(count / ncol(genotypes)), genotypes[sample(nrow(genotypes)), ], FALSE)
  as_region(do.call(cbind, copies)[, seq_len(count)])
}
make_lapmap_run <- function(locus, ld) {
  function() credible_sets(suppressWarnings(finemap(locus_summary(locus$stats, ld, locus$n))))
}
# The programs alternate on batches of loci. OpenBLAS's threads busy-wait after a call, so each
# lapmap batch starts after a delay.
compare_times <- function(regions, signals) {
  time_batch <- function(batch) {
    loci <- lapply(batch, function(k) simulate_locus(regions[[k]], rnorm(signals[k], sd = 8)))
    lds <- lapply(regions[batch], `[[`, "ld")
    Sys.sleep(0.5)
    cbind(
      mapply(function(locus, ld) measure_seconds(make_lapmap_run(locus, ld), 1, 0), loci, lds),
      mapply(function(locus, ld) measure_seconds(function() fit_susie(locus, ld), 1, 0), loci, lds)
    )
  }
  locus_indices <- seq_along(signals)
  times <- do.call(rbind, lapply(split(locus_indices, (locus_indices - 1) %/% 25), time_batch))
  ratio <- times[, 2] / times[, 1]
  data.frame(
    variants = ncol(regions[[1]]$ld), loci = length(signals), lapmap = median(times[, 1]),
    susie = median(times[, 2]), median_ratio = median(ratio), min_ratio = min(ratio),
    fraction_under_five = mean(ratio < 5), total_ratio = sum(times[, 2]) / sum(times[, 1])
  )
}
regions <- load_real_regions()
invisible(compare_times(regions[1], 2)) # loads susieR
print(digits = 3, rbind(
  compare_times(rep(regions, 110), rep(0:10, each = 5, times = 10)),
  compare_times(rep(list(concatenate_regions(5000)), 6), c(1, 2, 3, 5, 7, 10))
))

region <- concatenate_regions(20000)
for (count in c(3, 10)) {
  run <- make_lapmap_run(simulate_locus(region, rnorm(count, sd = 8)), region$ld)
  megabytes <- measure_peak_megabytes(function() elapsed <<- measure_seconds(run, 1, 0))
  cat(sprintf("20,000 variants, %d causal: %.1f s, %.0f MB\n", count, elapsed, megabytes))
}
