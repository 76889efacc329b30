# What finemap_loci() makes of inflated statistics. Run from the repository root:
#
#   LAPMAP_DATA=<directory> Rscript bench/genome-inflation.R mice FIRST_SEED COUNT
#   LAPMAP_SIMULATION=<directory> Rscript bench/genome-inflation.R human FIRST_SEED COUNT REGION
#
# Each row has the medians of the genomic inflation and of the factor applied, the number of runs
# that were refused, and the true and false discoveries of blip(), without and with the correction.
# nolint start: object_usage_linter.
library(lapmap)
source("bench/reference-data.R")
source("bench/genome-mice.R")
source("bench/design-loci.R")
options(lapmap.threads = 1, cli.progress_show_after = Inf, width = 120)
arguments <- commandArgs(trailingOnly = TRUE)
seeds <- as.integer(arguments[2]) - 1 + seq_len(as.integer(arguments[3]))

score_study <- function(stats, ld, ld_size, causal) {
  analyse <- function(inflation) {
    suppressWarnings(suppressMessages(tryCatch(
      finemap_loci(stats, ld, ld_size = ld_size, seed = 1, inflation = inflation),
      lapmap_error_input = function(condition) NULL
    )))
  }
  count_discoveries <- function(fits) {
    sets <- if (length(fits) > 0) suppressWarnings(blip(fits))$variants
    is_true <- vapply(sets, function(set) any(set %in% causal), NA)
    c(true = sum(is_true), false = sum(!is_true))
  }
  fits <- analyse(NULL)
  applied <- attr(fits, "inflation")[["applied"]] %||% NA
  uncorrected <- if (identical(applied, 1)) fits else analyse(1)
  c(
    genomic = attr(uncorrected, "inflation")[["genomic"]], applied = applied,
    refused = is.null(fits), uncorrected = count_discoveries(uncorrected), count_discoveries(fits)
  )
}

print_scenarios <- function(scenarios, simulate) {
  print(digits = 3, t(vapply(scenarios, function(scenario) {
    scores <- sapply(seeds, function(seed) do.call(score_study, simulate(scenario, seed)))
    c(apply(scores[1:2, , drop = FALSE], 1, stats::median, na.rm = TRUE), rowSums(scores)[-(1:2)])
  }, numeric(7))))
}

if (arguments[1] == "mice") {
  mice <- load_mice()
  ld <- crossprod(mice$genotypes)
  # Least squares without a correction for relatedness, on three large effects and a background.
  backgrounds <- c(no_background = 0, background_0.2 = 0.2, background_0.5 = 0.5)
  print_scenarios(backgrounds, function(background, seed) {
    set.seed(seed)
    causal <- sample(ncol(ld), 3)
    trait <- simulate_mouse_trait(mice, causal, c(8, 20), background)
    list(regress_mouse_trait(mice, trait, seq_len(ncol(ld))), ld, Inf, mice$variants$id[causal])
  })
} else {
  simulator <- load_simulator()
  region <- simulator$read_region(arguments[4])
  # A genome has 20 copies of the region, `signal_count` of them with causal variants. Confounding
  # adds noise that follows the LD, as drift does, so that the variance is `intercept`.
  simulate_genome <- function(scenario, seed) {
    design <- list(panel = scenario$panel, background = scenario$background %||% 0)
    studies <- lapply(1:20, function(k) {
      z_sd <- if (k <= scenario$signal_count) 12 else 1e-6
      study <- simulator$simulate_design(region, c(design, z_sd = z_sd), 100 * seed + k)
      drift <- drop(crossprod(region$eur$cholesky, stats::rnorm(nrow(region$variants))))
      drift <- drift[match(study$stats$id, region$variants$id)]
      study$stats$beta <- study$stats$beta + sqrt(scenario$intercept - 1) * drift * study$stats$se
      study$stats[c("id", "chromosome")] <- list(paste0(k, "_", study$stats$id), as.character(k))
      study$ld <- read_ld(unname(study$ld), study$stats$id)
      replace(study, "causal", list(if (z_sd > 1) paste0(k, "_", study$causal)))
    })
    get_field <- function(name) lapply(studies, `[[`, name)
    stats <- do.call(rbind, get_field("stats"))
    list(stats, get_field("ld"), studies[[1]]$ld_size, unlist(get_field("causal")))
  }
  print_scenarios(list(
    signals_everywhere = list(panel = "eur_500", signal_count = 20, intercept = 1),
    founder_panel = list(panel = "fin_500", signal_count = 20, intercept = 1),
    polygenic = list(panel = "eur_500", signal_count = 4, intercept = 1, background = 30),
    confounded_1.5 = list(panel = "eur_500", signal_count = 4, intercept = 1.5),
    confounded_3 = list(panel = "eur_500", signal_count = 4, intercept = 3),
    confounded_11 = list(panel = "eur_500", signal_count = 4, intercept = 11)
  ), simulate_genome)
}
# nolint end
