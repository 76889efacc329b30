# colocalise_traits() on simulated pairs of a GWAS and an eQTL study, beside coloc.susie().
#
#   LAPMAP_SIMULATION=<directory of designs.R> Rscript bench/colocalisation.R PAIRS <region>...
#
# Each region has PAIRS pairs, of which half share a causal variant. The peer is run if
# `coloc.susie()` is defined, as by `library(coloc)` in the profile.
cache <- new.env()
sys.source("bench/design-loci.R", cache)
simulator <- cache$load_simulator()
arguments <- commandArgs(trailingOnly = TRUE)
options(lapmap.threads = 1, cli.progress_show_after = Inf, width = 140)
peer <- get0("coloc.susie")

measure_cpu <- function(expression) sum(system.time(expression, gcFirst = FALSE)[1:2])

# The largest probability that two signals are one; 0 if a trait has no credible set.
run_peer <- function(traits) {
  fits <- lapply(traits, function(trait) {
    z <- stats::setNames(trait$stats$beta / trait$stats$se, trait$stats$id)
    fit <- susieR::susie_rss(z, trait$ld, trait$n)
    colnames(fit$lbf_variable) <- names(z)
    fit
  })
  max(0, peer(fits[[1]], fits[[2]])$summary$PP.H4.abf)
}

score_pair <- function(index, region) {
  seed <- region$seed_offset + index
  traits <- simulator$simulate_traits(region$get_data(), index %% 2 == 0, seed)
  seconds <- measure_cpu({
    fits <- lapply(traits, function(trait) {
      lapmap::finemap(lapmap::locus_summary(trait$stats, trait$ld, ld_size = Inf), seed = index)
    })
    default_priors <- lapmap::colocalise_traits(fits[[1]], fits[[2]])$shared
  })
  # A trait has two causal variants on average, and half of the pairs share one.
  p <- c(1.5, 0.5) / nrow(traits$gwas$stats)
  design_priors <- lapmap::colocalise_traits(fits[[1]], fits[[2]], p[1], p[1], p[2])$shared
  coloc_susie <- NA
  peer_seconds <- if (is.null(peer)) NA else measure_cpu(coloc_susie <- run_peer(traits))
  is_shared <- any(traits$gwas$causal %in% traits$eqtl$causal)
  data.frame(is_shared, default_priors, design_priors, coloc_susie, seconds, peer_seconds)
}

results <- do.call(rbind, lapply(arguments[-1], function(directory) {
  region <- cache$open_region(directory, simulator)
  indices <- seq_len(as.integer(arguments[1]))
  do.call(rbind, suppressWarnings(suppressMessages(lapply(indices, score_pair, region))))
}))
is_shared <- results$is_shared
peer_false_count <- sum(results$coloc_susie[!is_shared] > 0.8)
summarise_method <- function(probability) {
  differences <- outer(probability[is_shared], probability[!is_shared], "-")
  threshold <- sort(probability[!is_shared], decreasing = TRUE)[peer_false_count + 1][1]
  c(
    auc = mean(1 + sign(differences)) / 2, true_over_0.8 = sum(probability[is_shared] > 0.8),
    false_over_0.8 = sum(probability[!is_shared] > 0.8),
    true_at_peer_false_count = sum(probability[is_shared] > threshold)
  )
}
cat(nrow(results), "pairs,", sum(is_shared), "shared. CPU seconds:", colSums(results[5:6]), "\n")
print(t(sapply(results[2:4], summarise_method)), digits = 3)
for (priors in c("design_priors", "default_priors")) {
  bin <- cut(results[[priors]], c(0, 0.1, 0.3, 0.5, 0.7, 0.9, 1), include.lowest = TRUE)
  cat("\nCalibration under", priors, "\n")
  print(digits = 2, cbind(
    pairs = table(bin), mean_probability = tapply(results[[priors]], bin, mean),
    shared_share = tapply(is_shared, bin, mean)
  ))
}
