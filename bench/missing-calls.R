# False credible sets and power on simulated traits when up to 30% of each variant's calls in the
# reference are missing, beside the complete reference and mean imputation.
# Usage: Rscript bench/missing-calls.R PREFIX..., each a .bed of at least 6,000 individuals.
library(lapmap)
source("tests/testthat/helper-files.R")
set.seed(1)

study_size <- 1e5
loci_per_file <- 12

create_references <- function(genotypes, variants) {
  missing_rates <- rep(stats::runif(ncol(genotypes), 0, 0.3), each = nrow(genotypes))
  incomplete <- replace(genotypes, stats::runif(length(genotypes)) < missing_rates, NA)
  centred <- scale(incomplete, scale = FALSE)
  list(
    complete = read_ld(write_bed(genotypes, variants)),
    missing = read_ld(write_bed(incomplete, variants)),
    mean_imputed = read_ld(stats::cor(replace(centred, is.na(centred), 0)), variants[1:5])
  )
}

score_file <- function(prefix) {
  source <- read_ld(prefix)
  genotypes <- lapmap:::read_dosages(source)[1:6000, ]
  columns <- utils::head(which(abs(colMeans(genotypes) - 1) < 0.9), 400)
  variants <- source$variants[columns, ]
  study <- genotypes[1:5500, columns]
  standardised <- scale(study) / sqrt(nrow(study) - 1)
  references <- c(
    own = create_references(study, variants),
    panel_500 = create_references(genotypes[5501:6000, columns], variants)
  )
  Reduce(`+`, replicate(loci_per_file, simplify = FALSE, {
    causal <- sample(length(columns), sample(3, 1))
    trait <- standardised[, causal, drop = FALSE] %*% stats::rnorm(length(causal), sd = 15)
    z <- drop(crossprod(standardised, trait + stats::rnorm(nrow(study))))
    stats <- data.frame(variants[1:5], z = z * sqrt((study_size - 2) / (study_size - 1 - z^2)))
    t(vapply(names(references), function(name) {
      ld_size <- if (startsWith(name, "own")) Inf else 500
      locus <- suppressMessages(locus_summary(stats, references[[name]], study_size, ld_size))
      sets <- credible_sets(suppressMessages(finemap(locus, seed = 1)))$variants
      is_true <- vapply(sets, function(set) any(set %in% variants$id[causal]), NA)
      c(sets = length(sets), false = sum(!is_true), power = sum(is_true / lengths(sets)))
    }, numeric(3)))
  }))
}

print(Reduce(`+`, lapply(commandArgs(trailingOnly = TRUE), score_file)), digits = 3)
