# Realised FDR and power of kelp() with exact Gaussian group knockoffs, on simulated data.
#   Rscript bench/kelp-fdr.R [replicates]
library(lapmap)
replicates <- c(as.integer(commandArgs(trailingOnly = TRUE)), 200)[1]
set.seed(1)
sample_count <- 1500
block_count <- 100
block_size <- 4
q <- 0.1
variant_count <- block_count * block_size
block_ld <- 0.8^abs(outer(1:block_size, 1:block_size, "-"))
sizes <- c(single = 1, pair = 2, block = 4)
partitions <- lapply(sizes, function(size) rep(seq_len(variant_count / size), each = size))

transform_blocks <- function(x, transform) {
  for (first in seq(1, variant_count, block_size)) {
    columns <- first + seq_len(block_size) - 1
    x[, columns] <- x[, columns] %*% transform
  }
  x
}
sample_noise <- function() matrix(stats::rnorm(sample_count * variant_count), sample_count)

# Equicorrelated group knockoffs: S is the largest multiple of the groups' own LD with S <= 2 LD,
# and given X the knockoffs are N(X - X LD^-1 S, 2 S - S LD^-1 S).
sample_knockoffs <- function(x, size) {
  group <- (seq_len(block_size) - 1) %/% size
  within_group_ld <- block_ld * outer(group, group, "==")
  s <- min(1, 1.8 * min(Re(eigen(solve(within_group_ld, block_ld))$values))) * within_group_ld
  shrinkage <- solve(block_ld, s)
  transform_blocks(x, diag(block_size) - shrinkage) + transform_blocks(
    sample_noise(), chol(2 * s - s %*% shrinkage)
  )
}

# The difference of ridge coefficients, which changes sign when a group swaps with its knockoffs.
compute_statistic <- function(x, y, size, labels) {
  augmented <- cbind(x, sample_knockoffs(x, size))
  beta <- abs(solve(crossprod(augmented) + diag(100, 2 * variant_count), crossprod(augmented, y)))
  drop(rowsum(beta[seq_len(variant_count)] - beta[-seq_len(variant_count)], labels))
}

runs <- replicate(replicates, {
  x <- transform_blocks(sample_noise(), chol(block_ld))
  causal <- sample.int(variant_count, 70)
  effects <- sample(c(-1, 1), 70, replace = TRUE) * stats::runif(70, 0.1, 0.5)
  y <- x[, causal] %*% effects + stats::rnorm(sample_count)
  statistics <- Map(
    compute_statistic, size = sizes, labels = partitions, MoreArgs = list(x = x, y = y)
  )
  score_discoveries <- function(discoveries) {
    is_true <- vapply(discoveries$variants, function(group) any(group %in% causal), NA)
    fdr <- sum(!is_true) / max(nrow(discoveries), 1)
    c(found = nrow(discoveries), fdr = fdr, power = sum(discoveries$weight[is_true]))
  }
  single_resolution <- lapply(
    names(sizes), function(name) kelp(partitions[name], statistics[name], q)
  )
  vapply(c(list(kelp(partitions, statistics, q)), single_resolution), score_discoveries, double(3))
})
fdr_se <- apply(runs["fdr", , ], 1, stats::sd) / sqrt(replicates)
table <- cbind(t(apply(runs, 1:2, mean)), fdr_se)
rownames(table) <- c("KeLP", paste("knockoff filter,", names(sizes)))
print(round(table, 3))
