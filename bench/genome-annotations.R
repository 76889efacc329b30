# Power, false sets, enrichments and time with priors learned from annotations, beside no
# annotations and the true weights. Run from the repository root:
#
#   LAPMAP_SIMULATION=<directory> Rscript bench/genome-annotations.R SEED DESIGN REGION...
#
# 120 loci are divided among the regions, each with its own 30 annotations. In `enriched`, three of
# them multiply the odds by 12, 5 and 2. `noise` has the same loci with 30 other, unrelated columns.
# nolint start: object_usage_linter.
library(lapmap)
source("bench/design-loci.R")
options(lapmap.threads = 1, cli.progress_show_after = Inf, width = 120)
arguments <- commandArgs(trailingOnly = TRUE)
simulator <- load_simulator()
directories <- arguments[-(1:2)]

simulate_study <- function(region, seed) {
  annotations <- simulator$simulate_annotations(region, seed)
  noise <- simulator$simulate_annotations(region, seed + 1e6)
  study <- simulator$simulate_design(
    region, simulator$designs[[arguments[2]]], seed + 2e6, annotations$weights
  )
  rows <- match(study$stats$id, annotations$table$id)
  ids <- paste0(seed, "_", study$stats$id)
  select_annotations <- function(x) replace(x$table[rows, ], "id", ids)
  list(
    ld = study$ld, ld_size = study$ld_size, stats = replace(study$stats, "id", ids),
    causal = paste0(seed, "_", study$causal), weights = annotations$weights[rows],
    enriched = select_annotations(annotations), noise = select_annotations(noise)
  )
}

studies <- unlist(recursive = FALSE, lapply(seq_along(directories), function(k) {
  region <- simulator$read_region(directories[k])
  ld <- NULL
  lapply(seq_len(120 / length(directories)), function(index) {
    study <- simulate_study(region, 1e4 * as.integer(arguments[1]) + 200 * k + index)
    # The loci of a region share one matrix.
    ld <<- ld %||% unname(study$ld)
    study$locus <- suppressMessages(locus_summary(study$stats, ld, ld_size = study$ld_size))
    replace(study, "ld", NULL)
  })
}))
loci <- lapply(studies, `[[`, "locus")
bind_annotations <- function(name) data.table::rbindlist(lapply(studies, `[[`, name))
measure_cpu <- function(code) list(seconds = sum(system.time(value <- code)[1:2]), fits = value)
runs <- suppressWarnings(list(
  none = measure_cpu(finemap_loci(loci, seed = 1)),
  true_weights = measure_cpu(lapply(studies, function(study) {
    finemap(study$locus, weights = study$weights, seed = 1)
  })),
  enriched = measure_cpu(finemap_loci(loci, annotations = bind_annotations("enriched"), seed = 1)),
  noise = measure_cpu(finemap_loci(loci, annotations = bind_annotations("noise"), seed = 1))
))
scores <- as.data.frame(t(vapply(runs, function(run) {
  c(rowSums(mapply(function(fit, study) {
    simulator$score_discoveries(credible_sets(fit)$variants, pip(fit), study$causal)
  }, run$fits, studies)), seconds = run$seconds)
}, numeric(7))))
print(digits = 3, transform(
  scores, over_true = power / power[2], over_none = power / power[1], time = seconds / seconds[1]
))
for (name in c("enriched", "noise")) {
  table <- get_enrichment(runs[[name]]$fits)
  table$truth <- if (name == "enriched") log(c(12, 5, 2, rep(1, 27))) else 0
  is_covered <- abs(table$log_enrichment - table$truth) < 1.96 * table$se
  cat(name, ": the 95% intervals cover", sum(is_covered), "of 30\n")
  if (name == "enriched") print(utils::head(table, 5), digits = 2)
}
# nolint end
