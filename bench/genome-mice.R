# Simulated traits on the real genotypes of 1,814 related mice (the BGLR package), whose LD spans
# whole chromosomes.

load_mice <- function() {
  mice <- new.env()
  load(get_data_path("loci", "mice", "mice.RData"), mice) # nolint: object_usage_linter.
  genotypes <- scale(mice$mice.X) / sqrt(nrow(mice$mice.X) - 1)
  map <- mice$mice.map
  list(
    genotypes = genotypes, phenotypes = mice$mice.pheno,
    variants = data.frame(id = map$snp_id, chromosome = map$chr, position = round(map$mbp * 1e6))
  )
}

# Least squares for each of the variants `columns` alone.
regress_mouse_trait <- function(mice, trait, columns) {
  n <- length(trait)
  r <- drop(crossprod(mice$genotypes, scale(trait) / sqrt(n - 1)))[columns]
  cbind(mice$variants[columns, ], beta = r, se = sqrt((1 - r^2) / (n - 2)), n = n)
}

# The `causal` variants have expected z-scores from `z_range`. All variants together explain a share
# `background` of the rest of the variance.
simulate_mouse_trait <- function(mice, causal, z_range, background = 0) {
  z <- sample(c(-1, 1), length(causal), TRUE) * stats::runif(length(causal), z_range[1], z_range[2])
  polygenic <- scale(mice$genotypes %*% stats::rnorm(ncol(mice$genotypes)))
  drop(mice$genotypes[, causal, drop = FALSE] %*% z + sqrt(background) * polygenic) +
    stats::rnorm(nrow(mice$genotypes), sd = sqrt(1 - background))
}
