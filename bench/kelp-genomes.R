# Realised FDR and power of kelp() on lapmap's own knockoff statistics, at q = 0.1, on simulated
# genomes of 80 loci of which 20 are null. Beside it: the knockoff filter at each single resolution,
# and blip(). Power is the sum of 1 / size over true groups. Run from the repository root:
#
#   LAPMAP_SIMULATION=<directory of designs.R> \
#     Rscript bench/kelp-genomes.R <designs, as own,panel_5000> <genomes> <region directory>...
#
# LAPMAP_LASSO=1 adds the lasso statistic on the same knockoffs, which needs glmnet.
# LAPMAP_SCREENING sets `screening_fraction`.
library(lapmap)
options(cli.progress_show_after = Inf, width = 120)
arguments <- commandArgs(trailingOnly = TRUE)
simulator <- new.env()
sys.source(file.path(Sys.getenv("LAPMAP_SIMULATION"), "designs.R"), simulator)
regions <- lapply(arguments[-(1:2)], simulator$read_region)
screening_fraction <- as.numeric(Sys.getenv("LAPMAP_SCREENING", "0.4"))
q <- 0.1

simulate_genome <- function(design, genome_index) {
  lapply(1:80, function(locus_index) {
    region_index <- 1 + locus_index %% length(regions)
    region <- regions[[region_index]]
    seed <- 1e5 * (nrow(region$variants) + genome_index) + locus_index
    if (locus_index > 60) design$causal <- 0
    study <- simulator$simulate_design(region, design, seed)
    # The loci reuse a few regions, so their positions are shifted apart.
    study$stats$position <- study$stats$position + 1e6 * locus_index
    locus <- suppressMessages(locus_summary(study$stats, study$ld, ld_size = study$ld_size))
    list(locus = locus, causal = study$causal)
  })
}

# The absolute lasso coefficients, at 0.6 times the expected largest |z| of noise.
compute_lasso_importance <- function(z, ld, prior_prob, settings) {
  root <- chol(ld + diag(1e-6, length(z)))
  penalty <- 0.6 * sqrt(2 * log(length(z))) / length(z)
  fit <- glmnet::glmnet(
    root, backsolve(root, z, transpose = TRUE),
    lambda = penalty * c(8, 4, 2, 1), standardize = FALSE, intercept = FALSE, maxit = 1e7
  )
  abs(fit$beta[, ncol(fit$beta)])
}

compute_lasso_statistics <- function(loci, resolutions, seed) {
  settings <- list(resolutions = resolutions, screening_fraction = screening_fraction, seed = seed)
  by_locus <- lapply(seq_along(loci), function(locus_index) {
    block <- lapmap:::screen_knockoff_block(loci[[locus_index]], locus_index, settings)
    lapply(seq_along(resolutions), function(resolution_index) {
      lapmap:::compute_group_statistics(block, resolution_index, settings, compute_lasso_importance)
    })
  })
  do.call(Map, c(list(c), by_locus))
}

score_genome <- function(design, genome_index) {
  genome <- simulate_genome(design, genome_index)
  loci <- lapply(genome, `[[`, "locus")
  time <- system.time(
    knockoffs <- compute_knockoff_statistics(loci, NULL, genome_index, screening_fraction)
  )
  resolutions <- names(knockoffs$groups)
  run_filters <- function(statistics, suffix = "") {
    single <- lapply(seq_along(resolutions), function(k) {
      kelp(knockoffs$groups[k], statistics[k], q)
    })
    methods <- c(list(kelp(knockoffs$groups, statistics, q)), single)
    stats::setNames(methods, paste0(c("kelp()", paste("knockoff filter at", resolutions)), suffix))
  }
  methods <- run_filters(knockoffs$statistics)
  if (nzchar(Sys.getenv("LAPMAP_LASSO"))) {
    lasso <- compute_lasso_statistics(loci, as.numeric(resolutions), genome_index)
    methods <- c(methods, run_filters(lasso, ", lasso"))
  }
  methods$`blip()` <- suppressWarnings(blip(lapply(loci, finemap, seed = genome_index), q))
  scores <- vapply(methods, function(found) {
    is_true <- vapply(seq_len(nrow(found)), function(row) {
      any(found$variants[[row]] %in% genome[[found$locus[row]]]$causal)
    }, NA)
    fdr <- sum(!is_true) / max(nrow(found), 1)
    c(discoveries = nrow(found), fdr = fdr, power = sum(is_true / found$size))
  }, double(3))
  message(sprintf(
    "Genome %d: %d discoveries, FDP %.3f; %.2f CPU seconds a locus",
    genome_index, scores[1, 1], scores[2, 1], sum(time[1:2]) / 80
  ))
  scores
}

genome_count <- as.integer(arguments[2])
for (design_name in strsplit(arguments[1], ",")[[1]]) {
  scores <- simplify2array(
    lapply(seq_len(genome_count), score_genome, design = simulator$designs[[design_name]])
  )
  se <- t(apply(scores, 1:2, stats::sd)) / sqrt(genome_count)
  cat(design_name, "\n")
  print(round(digits = 3, cbind(
    t(apply(scores, 1:2, mean)),
    fdr_se = se[, "fdr"], power_se = se[, "power"],
    min_discoveries = apply(scores["discoveries", , , drop = FALSE], 2, min)
  )))
}
