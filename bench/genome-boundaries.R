# False discoveries and power of blip(finemap_loci()) where LD crosses the boundaries of loci,
# beside blip(finemap()) on the whole chromosome as one region. Run from the repository root:
#
#   LAPMAP_DATA=<directory> Rscript bench/genome-boundaries.R mice FIRST_SEED COUNT
#   LAPMAP_SIMULATION=<directory> Rscript bench/genome-boundaries.R human FIRST_SEED COUNT REGION...
#
# `found` has default settings. `given` has adjacent regions that cover the chromosome: of 10 Mb for
# mice, and for humans with a boundary within 5 variants of each causal one. A simulated human
# region is stretched from 0.5 to 10 Mb, so that its LD crosses the default window. Power is the sum
# of 1 / size over the true discoveries.
# nolint start: object_usage_linter.
library(lapmap)
source("bench/reference-data.R")
source("bench/genome-mice.R")
source("bench/design-loci.R")
options(lapmap.threads = 1, cli.progress_show_after = Inf)
arguments <- commandArgs(trailingOnly = TRUE)
seeds <- as.integer(arguments[2]) - 1 + seq_len(as.integer(arguments[3]))

score_study <- function(stats, ld, ld_size, causal, boundaries) {
  boundaries <- sort(unique(c(-1, boundaries[boundaries > 0], max(stats$position))))
  regions <- data.frame(
    chromosome = stats$chromosome[1], start = utils::head(boundaries, -1) + 1, end = boundaries[-1]
  )
  analyses <- list(
    one_region = function() finemap(locus_summary(stats, ld, ld_size = ld_size), seed = 1),
    found = function() finemap_loci(stats, ld, ld_size = ld_size, seed = 1),
    given = function() finemap_loci(stats, ld, regions, ld_size = ld_size, seed = 1)
  )
  t(vapply(analyses, function(analyse) {
    sets <- suppressWarnings(suppressMessages(blip(analyse())$variants))
    is_true <- vapply(sets, function(set) any(set %in% causal), NA)
    c(
      true = sum(is_true), false = sum(!is_true), power = sum(is_true / lengths(sets)),
      fdp = sum(!is_true) / max(length(sets), 1)
    )
  }, numeric(4)))
}

print_scores <- function(label, scores) {
  totals <- as.data.frame(Reduce(`+`, scores))
  cat(label, "-", length(scores), "traits\n")
  print(digits = 3, data.frame(
    totals[c("true", "false")], fdr = totals$fdp / length(scores),
    relative_count = totals$true / totals$true[1], relative_power = totals$power / totals$power[1]
  ))
}

if (arguments[1] == "mice") {
  mice <- load_mice()
  columns <- split(seq_len(nrow(mice$variants)), mice$variants$chromosome)
  ld <- lapply(columns, function(columns) crossprod(mice$genotypes[, columns]))
  print_scores("mice", lapply(seeds, function(seed) {
    set.seed(seed)
    chromosome <- sample(length(columns), 1)
    causal <- sample(columns[[chromosome]], sample(3, 1))
    trait <- simulate_mouse_trait(mice, causal, c(4, 16))
    stats <- regress_mouse_trait(mice, trait, columns[[chromosome]])
    boundaries <- seq(0, max(stats$position), 1e7)
    score_study(stats, ld[[chromosome]], Inf, mice$variants$id[causal], boundaries)
  }))
} else {
  simulator <- load_simulator()
  scores <- list()
  for (directory in arguments[-(1:3)]) {
    region <- simulator$read_region(directory)
    for (design in c("own", "panel_500")) {
      scores[[design]] <- c(scores[[design]], lapply(seeds, function(seed) {
        locus <- simulator$simulate_design(region, simulator$designs[[design]], seed)
        stats <- transform(locus$stats, position = 20 * position)
        rows <- match(locus$causal, stats$id) + sample(-5:5, length(locus$causal), TRUE)
        boundaries <- stats$position[pmin(pmax(rows, 1), nrow(stats))]
        score_study(stats, locus$ld, locus$ld_size, locus$causal, boundaries)
      }))
    }
  }
  invisible(Map(print_scores, names(scores), scores))
}
# nolint end
