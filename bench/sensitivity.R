# How far each constant of the noise model moves the PIPs when it is doubled, or halved if it is a
# probability over a half. Run from the repository root:
#
#   LAPMAP_SIMULATION=<directory of designs.R> LAPMAP_DESIGNS_CACHE=<directory> \
#     Rscript bench/sensitivity.R BUILD_DIRECTORY LOCI <region directory>...
#
# Each design has LOCI loci in each region, given alternately with and without `ld_size`. A locus's
# change is its largest change in a PIP. The row "seed" is the Monte Carlo error of that.
source("bench/instrument-constants.R")
cache <- new.env()
sys.source("bench/design-loci.R", cache)
simulator <- cache$load_simulator()
arguments <- commandArgs(trailingOnly = TRUE)
constants <- install_instrumented(arguments[1])
library(lapmap, lib.loc = file.path(arguments[1], ".library"))
options(lapmap.threads = 1, cli.progress_show_after = Inf, width = 140)

load_loci <- function(design_name, region) {
  ld <- cache$load_design_ld(region, simulator, simulator$designs[[design_name]])
  lapply(seq_len(as.integer(arguments[2])), function(index) {
    locus <- cache$load_locus(region, simulator, design_name, region$seed_offset + index)
    ld_size <- if (index %% 2 == 1) locus$ld_size
    suppressWarnings(suppressMessages(
      locus_summary(locus$stats, ld[locus$ld_ids, locus$ld_ids], ld_size = ld_size)
    ))
  })
}
loci <- unlist(recursive = FALSE, lapply(arguments[-(1:2)], function(directory) {
  by_design <- lapply(names(simulator$designs), load_loci, cache$open_region(directory, simulator))
  unlist(by_design, recursive = FALSE)
}))

# A forked process has not yet read the factors.
compute_pips <- function(factors, seed = 1) {
  parallel::mccollect(parallel::mcparallel({
    do.call(Sys.setenv, stats::setNames(as.list(factors), paste0("LAPMAP_FACTOR_", names(factors))))
    lapply(loci, function(locus) pip(suppressWarnings(finemap(locus, tol = 0.05, seed = seed))))
  }))[[1]]
}
baseline <- compute_pips(c(none = 1))
summarise_changes <- function(pips) {
  changes <- mapply(function(a, b) max(abs(a - b), na.rm = TRUE), pips, baseline)
  c(mean_change = mean(changes), max_change = max(changes))
}
value <- suppressWarnings(as.double(constants$value))
constants$factor <- ifelse(value > 0.5 & value < 1 & !is.na(value), 0.5, 2)
changes <- vapply(seq_len(nrow(constants)), FUN.VALUE = numeric(2), function(row) {
  summarise_changes(compute_pips(stats::setNames(constants$factor[row], constants$name[row])))
})
seed_changes <- summarise_changes(compute_pips(c(none = 1), seed = 2))
table <- rbind(
  data.frame(name = "seed", value = "", file = "", factor = NA, t(seed_changes)),
  data.frame(constants, t(changes))
)
cat(length(loci), "loci\n")
print(table[order(-table$mean_change), ], digits = 2, row.names = FALSE)
