# Realised FDR and power of blip() at a global q = 0.05, on simulated loci with real LD, compared
# with the 95% credible sets of lapmap and susie_rss, and with BLiP on susie_rss's fits.
#
#   LAPMAP_DATA=... Rscript bench/blip-power.R [loci] [sd of the causal z-scores] [seed]
library(lapmap)
source("bench/simulated-loci.R")
settings <- c(loci = 400, sd = 6, seed = 1)
arguments <- as.numeric(commandArgs(trailingOnly = TRUE))
settings[seq_along(arguments)] <- arguments
set.seed(settings[["seed"]])
regions <- load_real_regions()

loci <- lapply(seq_len(settings[["loci"]]), function(locus_index) {
  region <- regions[[1 + locus_index %% length(regions)]]
  study <- simulate_locus(region, stats::rnorm(sample(0:4, 1), sd = settings[["sd"]]))
  locus <- locus_summary(study$stats, region$ld, n = study$n, ld_size = Inf)
  z <- study$stats$beta / study$stats$se
  susie <- suppressMessages(susieR::susie_rss(z, region$ld, n = study$n, L = 10))
  colnames(susie$alpha) <- study$stats$id
  list(
    causal = study$causal, susie = susie,
    fit = finemap(locus, seed = locus_index), refit = finemap(locus, seed = -locus_index)
  )
})
extract_field <- function(name) lapply(loci, `[[`, name)
split_by_locus <- function(discoveries) {
  split(discoveries$variants, factor(discoveries$locus, seq_along(loci)))
}

time <- system.time(discoveries <- blip(extract_field("fit")))
methods <- list(
  "susie_rss, 95% sets" = lapply(
    extract_field("susie"), function(fit) get_susie_sets(fit, colnames(fit$alpha))
  ),
  "susie_rss, BLiP" = split_by_locus(blip(extract_field("susie"))),
  "lapmap, 95% sets" = lapply(extract_field("fit"), function(fit) credible_sets(fit)$variants),
  "lapmap, BLiP" = split_by_locus(discoveries),
  "lapmap with other seeds, BLiP" = split_by_locus(blip(extract_field("refit")))
)
scores <- lapply(methods, function(sets) mapply(score_sets, sets, extract_field("causal")))

# A ratio of sums over loci, and its standard error by the delta method.
estimate_ratio <- function(numerator, denominator) {
  estimate <- sum(numerator) / sum(denominator)
  c(estimate, sqrt(sum((numerator - estimate * denominator)^2)) / sum(denominator))
}
table <- t(vapply(scores, function(score) {
  c(
    rowSums(score), estimate_ratio(score["false", ], score["sets", ]),
    estimate_ratio(score["power", ], scores[[1]]["power", ])
  )
}, double(7)))
colnames(table)[4:7] <- c("fdr", "se", "power_ratio", "se")
print(settings)
print(round(table, 3))

keys <- lapply(methods[4:5], function(sets) {
  paste(rep(seq_along(sets), lengths(sets)), vapply(unlist(sets, FALSE), toString, ""))
})
is_same <- keys[[1]] %in% keys[[2]]
cat(sprintf(
  "With other seeds %.0f%% of the groups, and %.0f%% of the weight, are exactly the same\n",
  100 * mean(is_same), 100 * sum(discoveries$weight[is_same]) / sum(discoveries$weight)
))
cat(sprintf("blip(): %.2f CPU seconds, gap %g\n", sum(time[1:2]), attr(discoveries, "gap")))
