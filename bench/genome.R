# Times finemap_loci() on a simulated genome: 10 million variants in a gzipped REGENIE file and a
# PLINK reference of 500 samples, with 200 loci of about 2,000 variants. The genome repeats three
# real regions of the 1000 Genomes Project; its statistics are simulated on their LD.
#
# Usage: Rscript bench/genome.R DIRECTORY [PLAN]
# The first run writes 2 GB to DIRECTORY and stops. PLAN is sequential, multisession or batchtools.
# With a third argument, finished loci are saved there. Peak memory is read from Linux's /proc.
# nolint start: object_usage_linter.
library(lapmap)
source("bench/simulated-loci.R")
arguments <- commandArgs(trailingOnly = TRUE)
get_output_path <- function(name) file.path(arguments[1], name)
block_size <- 2000
blocks <- 5000

# One real region, with a reference resampled so that adjacent blocks are independent.
make_block <- function(genotypes) {
  columns <- rep_len(which(apply(genotypes, 2, stats::sd) > 0.2), block_size)
  study <- genotypes[, columns]
  panel <- study[sample(nrow(study), 500, replace = TRUE), ]
  list(
    region = as_region(study), frequency = colMeans(study) / 2,
    bytes = as.raw(colSums(matrix(c(3, 2, 0)[panel + 1], 4) * 4^(0:3)))
  )
}

write_chromosome <- function(chromosome, block_indices, block_templates, loci, bed) {
  blocks <- block_templates[block_indices %% length(block_templates) + 1]
  for (block in blocks) writeBin(block$bytes, bed)
  studies <- Map(function(block, block_index) {
    secondary_effects <- stats::rnorm(sample(0:2, 1), 0, 8)
    simulate_locus(
      block$region,
      if (block_index %in% loci) c(stats::runif(1, 8, 16), secondary_effects) else numeric()
    )
  }, blocks, block_indices)
  first <- (block_indices - 1) * block_size
  id <- sprintf("rs%.0f", first[1] + seq_len(length(block_indices) * block_size))
  stats <- data.table::rbindlist(lapply(studies, `[[`, "stats"))
  position <- 500L * seq_along(id)
  ref <- sample(4, length(id), replace = TRUE)
  alt <- c("A", "C", "G", "T")[(ref + sample(0:2, length(id), replace = TRUE)) %% 4 + 1]
  ref <- c("A", "C", "G", "T")[ref]
  swapped <- stats::runif(length(id)) < 0.3
  z <- stats$beta / stats$se
  data.table::fwrite(list(
    CHROM = rep(chromosome, length(id)), GENPOS = position, ID = id,
    ALLELE0 = ifelse(swapped, alt, ref), ALLELE1 = ifelse(swapped, ref, alt),
    A1FREQ = signif(abs(swapped - unlist(lapply(blocks, `[[`, "frequency"))), 6),
    N = rep(100000L, length(id)), TEST = rep("ADD", length(id)),
    BETA = signif(stats$beta * (1 - 2 * swapped), 6), SE = signif(stats$se, 6),
    CHISQ = signif(z^2, 6),
    LOG10P = signif(-(stats::pnorm(-abs(z), log.p = TRUE) + log(2)) / log(10), 6)
  ), get_output_path("study.regenie.gz"), sep = " ", append = chromosome > 1)
  bim <- data.frame(chromosome, id, 0L, position, alt, ref)
  data.table::fwrite(
    bim, get_output_path("panel.bim"), sep = "\t", col.names = FALSE, append = chromosome > 1
  )
  unlist(
    Map(
      function(study, first) sprintf("rs%.0f", first + match(study$causal, study$stats$id)),
      studies, first
    )
  )
}

write_genome <- function() {
  set.seed(1)
  dir.create(arguments[1], showWarnings = FALSE)
  block_templates <- lapply(
    rep(lapply(c("APOE", "CTLA4", "IFIH1"), read_panel_genotypes), 2), make_block
  )
  bed <- file(get_output_path("panel.bed"), "wb")
  on.exit(close(bed))
  writeBin(as.raw(c(0x6c, 0x1b, 1)), bed)
  writeLines(sprintf("p%d p%d 0 0 0 -9", 1:500, 1:500), get_output_path("panel.fam"))
  block_indices <- split(seq_len(blocks), rep(1:20, each = blocks / 20))
  causal <- Map(
    write_chromosome, 1:20, block_indices, list(block_templates), list(seq(12, blocks, 25)),
    list(bed)
  )
  writeLines(unlist(causal), get_output_path("causal.txt"))
}

read_peak_gb <- function() {
  line <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  as.double(gsub("[^0-9]", "", line)) * 1024 / 1e9
}

if (!file.exists(get_output_path("causal.txt"))) {
  write_genome()
  quit()
}
plan <- c(arguments[-1], "sequential")[1]
strategy <- switch(plan,
  multisession = future::tweak(future::multisession, workers = 2),
  batchtools = future.batchtools::batchtools_local,
  future::sequential
)
future::plan(strategy)
time <- system.time(fits <- finemap_loci(
  get_output_path("study.regenie.gz"), get_output_path("panel.bed"),
  folder = if (length(arguments) > 2) arguments[3], seed = 1
))
status <- summary(fits)
sets <- unlist(
  lapply(fits[status$status == "ok"], function(fit) credible_sets(fit)$variants), FALSE
)
workers <- if (plan == "multisession") unlist(future::value(lapply(1:2, function(k) {
  future::future({
    Sys.sleep(1)
    read_peak_gb()
  })
})))
cat(sprintf(
  "%s: %.0f s (%.0f s of this process's CPU), peak %.2f GB and %.2f GB in workers\n",
  plan, time[[3]], time[[1]] + time[[2]], read_peak_gb(), sum(workers)
))
cat(sprintf(
  "%d loci (%d failed, %d warned, %d reused) of a median %.0f variants; hash of the PIPs %s\n",
  nrow(status), sum(status$status == "failed"), sum(nzchar(status$message)), sum(status$reused),
  stats::median(status$variants, na.rm = TRUE), substr(rlang::hash(as.data.frame(fits)$pip), 1, 12)
))
print(score_sets(sets, readLines(get_output_path("causal.txt"))))
# nolint end
