# Genotypes in LD, with covariates and both kinds of trait.
simulate_small_study <- function(sample_count = 600, variants = 8, seed = 1) {
  withr::local_seed(seed)
  draw_haplotypes <- function() {
    latent <- matrix(rnorm(sample_count * variants), sample_count) %*% chol(0.8^abs(outer(
      seq_len(variants), seq_len(variants), "-"
    )))
    latent > 0.4
  }
  genotypes <- draw_haplotypes() + draw_haplotypes()
  colnames(genotypes) <- paste0("v", seq_len(variants))
  covariates <- data.frame(
    age = rnorm(sample_count, 60, 8), site = sample(c("a", "b", "c"), sample_count, replace = TRUE)
  )
  risk <- 0.6 * genotypes[, 2] + 0.05 * (covariates$age - 60) + (covariates$site == "b") - 1
  list(
    genotypes = genotypes, covariates = covariates,
    binary = rbinom(sample_count, 1, plogis(risk)),
    quantitative = 170 + 5 * (risk + rnorm(sample_count))
  )
}

# glm() to full precision. Its standard errors use the previous iteration, so it is refitted.
fit_exact_glm <- function(y, x, covariates = NULL) {
  family <- if (all(y %in% c(0, 1, NA))) binomial else gaussian
  data <- data.frame(c(list(y = y), covariates), x)
  fit <- glm(y ~ ., family, data, control = list(epsilon = 1e-13))
  if (anyNA(coef(fit))) fit else glm(y ~ ., family, data, start = coef(fit))
}
