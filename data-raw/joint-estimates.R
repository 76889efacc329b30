# Simulates est_log_ors and est_cov_mat. Run from the package's root.
set.seed(2023)
sample_count <- 200000
frequency <- c(0.32, 0.30, 0.31, 0.28, 0.40, 0.22, 0.12, 0.11, 0.13, 0.35)

# Haplotypes are a thresholded Gaussian Markov chain, highly correlated around the two causal SNPs.
adjacent_correlation <- c(0.97, 0.995, 0.98, 0.6, 0.5, 0.4, 0.99, 0.97, 0.5)
distance <- cumsum(c(0, -log(adjacent_correlation)))
cholesky_factor <- chol(exp(-abs(outer(distance, distance, "-"))))
sample_haplotypes <- function() {
  sweep(
    matrix(rnorm(sample_count * 10), sample_count) %*% cholesky_factor, 2, qnorm(frequency), "<"
  )
}
genotypes <- sample_haplotypes() + sample_haplotypes()
case <- rbinom(sample_count, 1, plogis(-3 + genotypes[, c(3, 8)] %*% log(c(1.25, 1.3))))
study <- c(which(case == 1)[1:6000], which(case == 0)[1:6000])

model <- glm(case[study] ~ genotypes[study, ], family = binomial())
est_log_ors <- unname(coef(model)[-1])
est_cov_mat <- unname(vcov(model)[-1, -1])
save(est_log_ors, file = "data/est_log_ors.rda", compress = "xz", version = 3)
save(est_cov_mat, file = "data/est_cov_mat.rda", compress = "xz", version = 3)
