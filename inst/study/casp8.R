# The simulation study of Walters and Yaacob (2023), for any panel and causal variants.
# vignette("casp8") explains it.

## ---- simulate-scenario
paper_priors <- list(Laplace = prior_laplace(7.1), Gaussian = prior_gaussian(0.04))

# One data set of `n` samples for each seed, filtered and fitted as in the paper's section 2.7.
simulate_scenario <- function(panel, causal, odds_ratio, n, seeds) {
  kept <- filter_variants(panel, min_maf = 0.01, max_r2 = 0.99, keep = causal)
  studies <- lapply(seeds, function(seed) {
    simulate_case_control(panel, causal, odds_ratio, n / 2, n / 2, seed, variants = kept)
  })
  marginal <- lapply(studies, function(study) regress_marginal(study$genotypes, study$phenotype))
  log_bf <- sapply(marginal, function(fit) {
    marginal_log_bayes_factor(fit$beta, fit$se, paper_priors$Gaussian)
  })
  is_selected <- rowSums(log_bf >= 0, na.rm = TRUE) > 0 | names(kept) %in% causal
  lapply(studies, function(study) {
    # Collinearity and separation are recorded in the fit, so their warnings are suppressed.
    joint <- suppressWarnings(
      regress_joint(study$genotypes[, is_selected], study$phenotype), classes = "lapmap_warning"
    )
    list(locus = locus_joint(joint$beta_hat, joint$V_inv), joint = joint, n = n)
  })
}

# PIPs, variants x data sets. The paper's small `max_causal` often causes warnings, which are
# suppressed.
paper_pips <- function(sets, prior, max_causal = 2) {
  sapply(sets, function(set) {
    fit <- suppressWarnings(classes = "lapmap_warning", finemap(
      set$locus, prior, max_causal, prior_prob = 0.04, allow_no_causal = FALSE, method = "enumerate"
    ))
    pip(fit)
  })
}

## ---- the-rest
# Each row of `scenarios`, with its data sets and their PIPs under both priors.
run_study <- function(panel, scenarios, replicates = 50) {
  lapply(split(scenarios, scenarios$scenario), function(design) {
    causal <- c(design$common, design$rare)
    odds_ratio <- c(design$common_odds_ratio, design$rare_odds_ratio)
    seeds <- 1000 * design$scenario + seq_len(replicates)
    sets <- simulate_scenario(panel, causal, odds_ratio, design$n, seeds)
    list(causal = causal, sets = sets, pips = lapply(paper_priors, paper_pips, sets = sets))
  })
}

# The PIPs under both priors at K = 1 to 4, named L1, G1, L2 and so on.
pips_by_cap <- function(sets) {
  pips <- Map(paper_pips, list(sets), rep(paper_priors, 4), rep(1:4, each = 2))
  setNames(pips, paste0(c("L", "G"), rep(1:4, each = 2)))
}

# The rows of the paper's Table 3 after the first, for one matrix of PIPs.
table_3_column <- function(pips, causal) {
  ranks <- apply(-pips, 2, rank)
  by_variant <- lapply(causal, function(variant) {
    c(quantile(pips[variant, ], c(0.5, 0.1)), quantile(ranks[variant, ], c(0.5, 0.9, 1)))
  })
  unname(c(mean(colSums(pips)), unlist(by_variant)))
}

# Table 3 of the paper (CC BY), with the same rows.
published_table_3 <- matrix(
  c(
    1.00, 1.00, 1.77, 1.76, 2.39, 2.42, 2.86, 2.95,
    0.36, 0.36, 0.50, 0.47, 0.52, 0.48, 0.53, 0.49,
    0.07, 0.06, 0.12, 0.11, 0.13, 0.11, 0.14, 0.11,
    1.0, 1.5, 1.0, 2.0, 1.0, 1.5, 1.5, 1.5,
    3.0, 3.0, 3.1, 4.0, 4.0, 4.0, 4.0, 5.0,
    6, 6, 8, 10, 10, 12, 13, 19,
    0.00, 0.00, 0.26, 0.21, 0.37, 0.31, 0.42, 0.38,
    0.00, 0.00, 0.06, 0.05, 0.09, 0.07, 0.11, 0.09,
    5, 5, 2, 3, 2, 2, 2, 2,
    13.0, 10.1, 5.0, 5.0, 4.0, 5.0, 4.0, 5.0,
    25, 25, 27, 38, 26, 39, 26, 37
  ),
  ncol = 8, byrow = TRUE, dimnames = list(
    c("Posterior expected causal SNPs", paste(rep(c("SNP 1", "SNP 2"), each = 5), c(
      "PIP, median", "PIP, 10th percentile", "rank, median", "rank, 90th percentile", "rank, worst"
    ))),
    paste0(c("L", "G"), rep(1:4, each = 2))
  )
)

# The paper's Table 4, a row for each prior probability `q` that a variant is causal.
table_4 <- function(locus, q = c(0.04, 0.03, 0.02, 0.01)) {
  rows <- sapply(q, function(q) {
    caps <- choose_max_causal(locus, paper_priors$Gaussian, max_causal = 5, prior_prob = q)
    c(caps$prior, caps$ratio[-1])
  })
  structure(t(rows), dimnames = list(q, c(paste("d =", 1:5), paste0("f", 2:5, "/f", 1:4))))
}

# A mean over data sets, and the half-width of its 95% Monte Carlo interval.
mean_and_margin <- function(x, digits = 1) {
  margin <- qt(0.975, length(x) - 1) * sd(x) / sqrt(length(x))
  sprintf("%.*f \u00b1 %.*f", digits, mean(x), digits, margin)
}

# Partial AUCs in percent for each method's PIPs, and the paired difference between the priors.
auc_row <- function(pips, causal) {
  areas <- lapply(pips, function(scores) 100 * partial_auc(scores, causal))
  sapply(c(areas, list(`Laplace - Gaussian` = areas$Laplace - areas$Gaussian)), mean_and_margin)
}
