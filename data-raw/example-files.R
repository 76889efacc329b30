# Simulates inst/extdata: REGENIE output for a quantitative trait in 20,000 samples, and a reference
# panel of 500 other samples. Each of three "chromosomes" is a third of the synthetic icogs_panel.
# Run from the repository root.

set.seed(1)
haplotypes <- lapmap::icogs_panel
common <- which(colMeans(haplotypes) > 0.05)
columns <- common[round(seq(1, length(common), length.out = 750))]
chromosome <- rep(1:3, each = 250)
position <- attr(haplotypes, "variants")$position[columns]
position <- as.integer(1e6 + position - stats::ave(position, chromosome, FUN = min))
id <- sprintf("sim%d_%03d", chromosome, seq_len(250))
ref <- sample(c("A", "C", "G", "T"), 750, replace = TRUE)
alt <- vapply(ref, function(base) sample(setdiff(c("A", "C", "G", "T"), base), 1), "")

sample_genotypes <- function(count) {
  do.call(cbind, lapply(split(columns, chromosome), function(chromosome_columns) {
    sample_haplotypes <- function() {
      haplotypes[sample(nrow(haplotypes), count, replace = TRUE), chromosome_columns]
    }
    sample_haplotypes() + sample_haplotypes()
  }))
}

# Two signals on chromosome 1, one on chromosome 2 and none on chromosome 3.
n <- 20000
study <- sample_genotypes(n)
causal <- match(c("sim1_080", "sim1_177", "sim2_116"), id)
trait <- drop(scale(study[, causal]) %*% (c(11, -8, 8) / sqrt(n))) + stats::rnorm(n)
r <- drop(stats::cor(study, trait))
z <- r * sqrt((n - 2) / (1 - r^2))
beta <- r * stats::sd(trait) / apply(study, 2, stats::sd)

swapped <- stats::runif(750) < 0.3
sumstats <- data.frame(
  CHROM = chromosome, GENPOS = position, ID = id,
  ALLELE0 = ifelse(swapped, alt, ref), ALLELE1 = ifelse(swapped, ref, alt),
  A1FREQ = signif(abs(swapped - colMeans(study) / 2), 6), N = n, TEST = "ADD",
  BETA = signif(ifelse(swapped, -beta, beta), 6), SE = signif(beta / z, 6), CHISQ = signif(z^2, 6),
  LOG10P = signif(-stats::pchisq(z^2, 1, lower.tail = FALSE, log.p = TRUE) / log(10), 6), EXTRA = NA
)
sumstats[c(12, 301), c("BETA", "SE", "CHISQ", "LOG10P")] <- NA
utils::write.table(
  sumstats, gzfile("inst/extdata/simulated.regenie.gz"),
  quote = FALSE, row.names = FALSE
)

source("tests/testthat/helper-files.R")
in_panel <- -c(33, 140, 420)
variants <- data.frame(id, chromosome, position, effect_allele = alt, other_allele = ref)
invisible(write_bed(sample_genotypes(500)[, in_panel], variants[in_panel, ], "inst/extdata/panel"))
