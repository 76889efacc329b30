# From a genotype file of 20,000 simulated individuals and 1,200 variants to credible sets, beside
# the time that PLINK 1.9 takes for the LD matrix alone. Both use two threads. It needs plink1.9 and
# plink2. Usage: Rscript bench/ld-speed.R [PREFIX], where PREFIX is a larger .bed to take them from.
library(lapmap)
options(lapmap.threads = 2, cli.progress_show_after = Inf)
set.seed(1)

sample_count <- 20000
variant_count <- 1200
prefix <- tempfile()
run_plink <- function(program, ...) {
  stopifnot(system2(program, c(..., "--threads 2 --memory 2000 --silent")) == 0)
}

source_prefix <- commandArgs(trailingOnly = TRUE)
genotypes <- if (length(source_prefix) > 0) {
  lapmap:::read_dosages(read_ld(source_prefix))[seq_len(sample_count), ]
} else {
  draw_haplotypes <- function() icogs_panel[sample(nrow(icogs_panel), sample_count, TRUE), ]
  draw_haplotypes() + draw_haplotypes()
}
maf <- 0.5 - abs(colMeans(genotypes) / 2 - 0.5)
genotypes <- unname(genotypes[, sort(order(-maf)[seq_len(variant_count)])])

# Three causal variants with z = 9, and the noise that this LD implies.
standardised <- scale(genotypes) / sqrt(sample_count - 1)
trait <- standardised[, sample(variant_count, 3)] %*% rep(9, 3) + stats::rnorm(sample_count)
stats <- data.frame(
  id = paste0("rs", seq_len(variant_count)), chromosome = 1,
  position = 400L * seq_len(variant_count), effect_allele = "A", other_allele = "G",
  z = drop(crossprod(standardised, trait)), n = sample_count
)
source("tests/testthat/helper-files.R")

measure_times <- function(run) {
  gc()
  time <- system.time(run(), gcFirst = FALSE)
  c(elapsed = time[["elapsed"]], cpu = sum(time[-3]))
}

compare_with_plink <- function(missing_rate, extension) {
  is_missing <- stats::runif(length(genotypes)) < missing_rate
  write_bed(replace(genotypes, is_missing, NA), stats, prefix)
  if (extension != "bed") {
    output <- c(pgen = "--make-pgen", bgen = "--export bgen-1.2 bits=8", vcf = "--export vcf")
    run_plink("plink2", "--bfile", prefix, output[extension], "--out", prefix)
  }
  find_sets <- function() {
    locus <- suppressMessages(locus_summary(stats, paste0(prefix, ".", extension)))
    credible_sets(finemap(locus, seed = 1))
  }
  compute_matrix <- function() run_plink("plink1.9", "--bfile", prefix, "--r bin4 --out", prefix)
  times <- replicate(3, c(lapmap = measure_times(find_sets), plink = measure_times(compute_matrix)))
  times <- apply(times, 1, stats::median)
  data.frame(
    extension, missing_rate, sets = nrow(find_sets()), t(times),
    elapsed_ratio = times[["plink.elapsed"]] / times[["lapmap.elapsed"]],
    cpu_ratio = times[["plink.cpu"]] / times[["lapmap.cpu"]]
  )
}

results <- Map(compare_with_plink, c(0, 0.02, 0, 0, 0), c("bed", "bed", "pgen", "bgen", "vcf"))
print(do.call(rbind, results), digits = 2, row.names = FALSE)
