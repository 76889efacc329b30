get_example_path <- function(name) {
  system.file("extdata", name, package = "lapmap", mustWork = TRUE)
}

local_lines <- function(lines, fileext = ".txt", env = parent.frame()) {
  path <- withr::local_tempfile(fileext = fileext, .local_envir = env)
  writeLines(lines, path, useBytes = TRUE)
  path
}

# `genotypes` counts the effect allele of `variants`. Returns the path of the .bed.
write_bed <- function(genotypes, variants, prefix = tempfile()) {
  write_table <- function(table, extension) {
    utils::write.table(
      table, paste0(prefix, extension),
      sep = "\t", quote = FALSE, row.names = FALSE, col.names = FALSE
    )
  }
  sample_ids <- paste0("p", seq_len(nrow(genotypes)))
  write_table(data.frame(sample_ids, sample_ids, 0, 0, 0, -9), ".fam")
  write_table(cbind(variants[c("chromosome", "id")], 0, variants[c(
    "position", "effect_allele", "other_allele"
  )]), ".bim")
  codes <- matrix(0, 4 * ceiling(nrow(genotypes) / 4), ncol(genotypes))
  codes[seq_len(nrow(genotypes)), ] <- ifelse(is.na(genotypes), 1, c(3, 2, 0)[genotypes + 1])
  bytes <- c(0x6c, 0x1b, 1, colSums(matrix(codes, 4) * 4^(0:3)))
  writeBin(as.raw(bytes), paste0(prefix, ".bed"))
  paste0(prefix, ".bed")
}

write_genotype_vcf <- function(genotypes, variants, path = tempfile(fileext = ".vcf")) {
  calls <- ifelse(is.na(genotypes), "./.", c("0/0", "0/1", "1/1")[genotypes + 1])
  fixed_columns <- c("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
  sites <- paste(
    variants$chromosome, as.integer(variants$position), variants$id, variants$other_allele,
    variants$effect_allele, ".", ".", ".", "GT", apply(calls, 2, paste, collapse = "\t"),
    sep = "\t"
  )
  writeLines(
    c(paste(c(fixed_columns, paste0("p", seq_len(nrow(calls)))), collapse = "\t"), sites), path
  )
  path
}

# A study of one causal variant among 200 of the synthetic panel, with z near 12, and a reference
# panel of other samples. `proxy` is the causal variant's closest distinguishable neighbour.
get_simulated_study <- local({
  study <- NULL
  simulate_study <- function(n = 10000) {
    haplotypes <- icogs_panel[, which(colMeans(icogs_panel) > 0.1)[201:400]]
    recoded <- stats::runif(200) < 0.5
    haplotypes[, recoded] <- 1L - haplotypes[, recoded]
    draw_haplotypes <- function(count) haplotypes[sample(nrow(haplotypes), count, replace = TRUE), ]
    genotypes <- draw_haplotypes(n) + draw_haplotypes(n)
    ld <- stats::cor(genotypes)
    causal <- which.max(rowSums(abs(ld) > 0.8 & abs(ld) < 0.95) - 5 * rowSums(abs(ld) > 0.99))
    trait <- 12 / sqrt(n) * drop(scale(genotypes[, causal])) + stats::rnorm(n)
    r <- drop(stats::cor(genotypes, trait))
    beta <- r * stats::sd(trait) / apply(genotypes, 2, stats::sd)
    stats <- data.frame(
      id = paste0("rs", 1:200), chromosome = "7", position = 1000L * 1:200,
      effect_allele = sample(c("A", "T"), 200, TRUE), other_allele = sample(c("C", "G"), 200, TRUE),
      beta = beta, se = beta / r * sqrt((1 - r^2) / (n - 2)), frequency = colMeans(genotypes) / 2,
      n = n, row.names = NULL
    )
    dimnames(ld) <- list(stats$id, stats$id)
    list(
      stats = stats, ld = ld, genotypes = genotypes, trait = trait,
      panel = draw_haplotypes(501) + draw_haplotypes(501),
      causal = unname(causal),
      proxy = unname(which.max(abs(ld[causal, ]) * (abs(ld[causal, ]) < 0.95)))
    )
  }
  function() study <<- study %||% withr::with_seed(1, simulate_study())
})

swap_alleles <- function(stats, rows) {
  alleles <- c("effect_allele", "other_allele")
  stats[rows, alleles] <- stats[rows, rev(alleles)]
  stats$beta[rows] <- -stats$beta[rows]
  if (!is.null(stats$frequency)) stats$frequency[rows] <- 1 - stats$frequency[rows]
  stats
}

flip_strand <- function(stats, rows) {
  for (allele in c("effect_allele", "other_allele")) {
    stats[rows, allele] <- chartr("ACGT", "TGCA", stats[rows, allele])
  }
  stats
}

# The correlation matrix that a locus passes to the model.
get_correlations <- function(locus) {
  ld <- locus$ld
  r <- unname(get_ld_block(ld, seq_along(ld$index), seq_along(ld$index)))
  diag(r) <- 1
  r
}

# z[i] * r[i, j] * z[j], which does not depend on the allele coding.
get_z_weighted_ld <- function(locus) {
  get_correlations(locus) * tcrossprod(locus$z)
}

create_locus <- function(...) {
  suppressMessages(locus_summary(...))
}

get_changed_ids <- function(locus, action) {
  locus$changes$id[locus$changes$action == action]
}

create_pair_ld <- function(r) {
  matrix(c(1, r, r, 1), 2)
}

create_z_table <- function(z, ...) {
  data.frame(id = paste0("rs", seq_along(z)), z = z, ...)
}

fit_sumstats <- function(stats, ld, ..., n = 10000) {
  finemap(create_locus(stats, ld, n = n, ...), seed = 1, threads = 2)
}

# Chromosome 1 of the packaged study has two signals, and chromosome 3 has none.
fit_example_chromosome <- function(chromosome) {
  stats <- read_sumstats(get_example_path("simulated.regenie.gz"), region = chromosome)
  fit_sumstats(stats, get_example_path("panel.bed"), n = NULL)
}
