# Checks simulate_case_control() over 2,000 replicates of scenario 4 (4,000 cases, 4,000 controls,
# causal variants in high LD) on the synthetic panel, and over 10,000 replicates each, its power
# with one causal variant.

library(lapmap)

replicates <- 2000
design <- casp8_scenarios[4, ]
causal <- c(design$common, design$rare)
odds_ratio <- c(design$common_odds_ratio, design$rare_odds_ratio)
kept <- names(filter_variants(casp8_panel, keep = causal))

sums <- list(frequency = 0, r = 0)
estimates <- vapply(seq_len(replicates), function(seed) {
  study <- simulate_case_control(casp8_panel, causal, odds_ratio, 4000, 4000, seed, kept)
  controls <- study$genotypes[study$phenotype == 0, ]
  covariance <- crossprod(controls) / 4000 - tcrossprod(colMeans(controls))
  sums <<- Map(`+`, sums, list(colMeans(controls) / 2, cov2cor(covariance)))
  regress_joint(study$genotypes[, causal], study$phenotype)$beta_hat
}, numeric(2))

margin <- 1.96 * apply(estimates, 1, sd) / sqrt(replicates)
result <- exp(rowMeans(estimates) + cbind(found = 0, lower = -margin, upper = margin))
print(round(cbind(expected = odds_ratio, result), 4))
cat("Distinct replicates:", ncol(unique(estimates, MARGIN = 2)), "of", replicates, "\n")
differences <- list(
  frequency = sums$frequency / replicates - colMeans(casp8_panel[, kept]),
  r = sums$r / replicates - cor(casp8_panel[, kept])
)
cat("Controls against the panel, median and largest difference:\n")
print(signif(sapply(differences, function(difference) quantile(abs(difference), c(0.5, 1))), 2))

# The Wald test of a log odds ratio from a 2 x 2 table of alleles.
compute_theoretical_power <- function(frequency, odds_ratio, n, level) {
  frequencies <- c(frequency, plogis(qlogis(frequency) + log(odds_ratio)))
  pnorm(log(odds_ratio) / sqrt(sum(1 / (n * frequencies * (1 - frequencies)))) + qnorm(level / 2))
}

replicates <- 10000
power <- merge(
  data.frame(variant = c(casp8_scenarios$common[1], casp8_scenarios$rare[1]), or = c(1.15, 1.25)),
  data.frame(n = c(8000, 14000, 18000))
)
power$theory <- mapply(
  compute_theoretical_power, colMeans(casp8_panel)[power$variant], power$or, power$n, level = 5e-8
)
power$found <- vapply(seq_len(nrow(power)), function(row) {
  case <- power[row, ]
  mean(vapply(row * replicates + seq_len(replicates), function(seed) {
    study <- simulate_case_control(
      casp8_panel, case$variant, case$or, case$n / 2, case$n / 2, seed, case$variant
    )
    regress_marginal(study$genotypes, study$phenotype)$p < 5e-8
  }, NA))
}, 0)
power$se <- sqrt(power$theory * (1 - power$theory) / replicates)
cat("Power at p < 5e-8:\n")
print(power, digits = 3, row.names = FALSE)
