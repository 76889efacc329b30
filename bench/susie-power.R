# Calibration, coverage and power against susie_rss, on simulated traits with real LD. Run from the
# repository root:
#
#   LAPMAP_DATA=<directory> Rscript bench/susie-power.R [loci per design] [seed]
library(lapmap)
source("bench/simulated-loci.R")
options(cli.progress_show_after = Inf)
settings <- replace(c(220, 1), seq_along(commandArgs(TRUE)), as.numeric(commandArgs(TRUE)))
set.seed(settings[2])
regions <- load_real_regions()

# Half of the loci have normal effects and half have heavy-tailed ones, of about equal variance.
sample_effects <- function(count, is_heavy_tailed) {
  if (is_heavy_tailed) rt(count, 3) / sqrt(3) else rnorm(count)
}
designs <- list(
  "z sd 6" = function(region, effects) simulate_locus(region, 6 * effects),
  "z sd 12" = function(region, effects) simulate_locus(region, 12 * effects, n = 1e6),
  "500 people" = function(region, effects) simulate_trait(region, effects, runif(1, 0.05, 0.4))
)
run_case <- function(design, locus_index) {
  region <- regions[[sample.int(length(regions), 1)]]
  locus <- designs[[design]](region, sample_effects(locus_index %% 11, locus_index %% 2 == 0))
  fit_locus <- function(ld_size) {
    suppressWarnings(finemap(locus_summary(locus$stats, region$ld, locus$n, ld_size)))
  }
  fits <- list(lapmap = fit_locus(Inf), undeclared = fit_locus(NULL))
  susie <- fit_susie(locus, region$ld)
  sets <- lapply(fits, function(fit) credible_sets(fit)$variants)
  sets$susie <- get_susie_sets(susie, locus$stats$id)
  scores <- t(vapply(sets, score_sets, numeric(3), locus$causal))
  null <- length(locus$causal) == 0
  list(
    scores = data.frame(
      design, method = names(sets), scores, null, null_with_set = null & lengths(sets) > 0,
      unconverged = !c(
        fits$lapmap$accuracy$converged, fits$undeclared$accuracy$converged, susie$converged
      )
    ),
    pips = cbind(
      lapmap = pip(fits$lapmap), susie = susie$pip, causal = locus$stats$id %in% locus$causal
    )
  )
}
cases <- expand.grid(
  number = seq_len(settings[1]), design = names(designs), stringsAsFactors = FALSE
)
results <- Map(run_case, cases$design, cases$number)

scores <- do.call(rbind, lapply(results, `[[`, "scores"))
print(aggregate(. ~ method + design, scores, sum), digits = 4)
print(aggregate(. ~ method, scores[-1], sum), digits = 4)
pips <- as.data.frame(do.call(rbind, lapply(results, `[[`, "pips")))
for (method in c("lapmap", "susie")) {
  bin <- cut(pips[[method]], c(0, 0.01, 0.1, 0.5, 0.9, 1), include.lowest = TRUE)
  print(
    cbind(aggregate(pips[c(method, "causal")], list(bin = bin), mean), n = c(table(bin))),
    digits = 3
  )
}
