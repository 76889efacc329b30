# Gives coloc.susie() pairs of fits whose signals are shared or distinct, simulated on real LD.
#
# Usage: Rscript bench/coloc.R [FILE]
# Where lapmap and coloc are in different libraries, run it in each in turn: the first saves the
# fits to FILE and the second reads them.
# nolint start: object_usage_linter.
fits_path <- c(commandArgs(trailingOnly = TRUE), tempfile())[1]

simulate_pair <- function(region, shared) {
  fit_as_susie <- function(study) {
    lapmap::as_susie(lapmap::finemap(lapmap::locus_summary(study$stats, region$ld, study$n, Inf)))
  }
  first <- simulate_locus(region, c(10, 8))
  causal <- match(first$causal, first$stats$id)
  # Resample until the causal variant is shared with the first study, or has r^2 < 0.5 with both of
  # its causal variants.
  repeat {
    second <- simulate_locus(region, 9)
    other <- match(second$causal, second$stats$id)
    if (if (shared) other %in% causal else max(region$ld[other, causal]^2) < 0.5) break
  }
  list(shared = shared, first = fit_as_susie(first), second = fit_as_susie(second))
}

if (!file.exists(fits_path)) {
  source("bench/simulated-loci.R")
  set.seed(1)
  saveRDS(Map(simulate_pair, rep(load_real_regions(), each = 8), c(TRUE, FALSE)), fits_path)
}
if (requireNamespace("coloc", quietly = TRUE)) {
  pairs <- readRDS(fits_path)
  max_h4 <- vapply(pairs, function(pair) {
    max(0, coloc::coloc.susie(pair$first, pair$second)$summary$PP.H4.abf)
  }, 0)
  shared <- vapply(pairs, `[[`, NA, "shared")
  cat("coloc", format(utils::packageVersion("coloc")), "\n")
  print(table(shared, `P(H4) > 0.8` = max_h4 > 0.8))
  print(tapply(max_h4, shared, function(x) round(stats::quantile(x, c(0, 0.5, 1)), 3)))
}
# nolint end
