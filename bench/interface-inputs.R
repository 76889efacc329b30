# The inputs of interfaces.R: simulated studies on real genotypes.
source("bench/simulated-loci.R")

write_table <- function(table, extension, ...) {
  path <- tempfile(fileext = extension)
  data.table::fwrite(table, path, quote = FALSE, na = "NA", ...)
  path
}

simulate_regenie_table <- function(rows) {
  z <- stats::rnorm(rows)
  se <- stats::runif(rows, 0.01, 0.1)
  numbers <- list(
    A1FREQ = stats::runif(rows), INFO = stats::runif(rows), BETA = z * se, SE = se, CHISQ = z^2,
    LOG10P = -log10(2 * stats::pnorm(-abs(z)))
  )
  data.frame(
    CHROM = sort(sample(22, rows, TRUE)), GENPOS = sample(2e8, rows),
    ID = paste0("rs", sample(1e9, rows)), ALLELE0 = sample(c("A", "C"), rows, TRUE),
    ALLELE1 = sample(c("G", "T"), rows, TRUE), N = 412000L, TEST = "ADD", lapply(numbers, signif)
  )
}

add_alleles <- function(stats) {
  count <- nrow(stats)
  cbind(
    stats, chromosome = "1", position = 100 * seq_len(count),
    effect_allele = sample(c("A", "T"), count, TRUE),
    other_allele = sample(c("C", "G"), count, TRUE),
    p = 2 * stats::pnorm(-abs(stats$beta / stats$se))
  )
}

write_vcf <- function(genotypes, variants) {
  calls <- matrix(c("0|0", "0|1", "1|1")[t(genotypes) + 1], ncol(genotypes))
  sites <- data.frame(
    "#CHROM" = 1, POS = as.integer(variants$position), ID = variants$id,
    REF = variants$other_allele, ALT = variants$effect_allele, QUAL = ".", FILTER = ".", INFO = ".",
    FORMAT = "GT", p = calls, check.names = FALSE
  )
  write_table(sites, ".vcf", sep = "\t")
}

# Lazily evaluated inputs, which depend on `size` and `european_genotypes`.
input_expressions <- alist(
  genotypes = european_genotypes[, seq_len(size)],
  region = as_region(genotypes),
  ld = region$ld,
  stats = simulate_locus(region, c(9, -7))$stats,
  weak = simulate_locus(region, 3.5)$stats,
  huge = simulate_locus(region, c(200, 12), n = 1e6)$stats,
  # One million samples, and a trait scale that reduces the standard errors by a further factor of
  # 5.
  biobank = transform(
    simulate_locus(region, c(30, -9, 7), n = 1e6)$stats, se = se / 5, beta = beta / 5
  ),
  duplicated_region = as_region(genotypes[, rep(seq_len(size / 5), each = 5)]),
  perfect = simulate_locus(duplicated_region, c(9, -7))$stats,
  perfect_ld = duplicated_region$ld,
  alleles = add_alleles(stats),
  allele_ld = read_ld(ld, alleles),
  locus = locus_summary(stats, ld, 1e5, Inf),
  loci = stats::setNames(rep(list(locus), 4), 1:4),
  fit = finemap(locus),
  z = stats$beta / stats$se,
  susie = susie_rss(z, ld, 1e5),
  precision = ld + diag(0.01, size),
  trait = genotypes[, 5] + stats::rnorm(nrow(genotypes)),
  case = as.integer(trait > stats::median(trait)),
  panel = `colnames<-`(genotypes %/% 2L, stats$id),
  # A joint fit requires more samples than variants.
  cohort = matrix(stats::rbinom(5000 * ceiling(size / 10), 2, 0.3), 5000),
  outcome = stats::rbinom(nrow(cohort), 1, 0.5),
  scores = matrix(stats::runif(100 * size), size),
  groups = list(seq_len(size), (seq_len(size) + 1) %/% 2),
  knockoffs = lapply(size / 1:2, function(n) stats::rnorm(n) + 8 * (seq_len(n) <= n / 4)),
  hits = 0.06 + stats::rexp(size, 20),
  gwas_file = write_table(simulate_regenie_table(100 * size), ".regenie", sep = " "),
  gwas_gz = write_table(simulate_regenie_table(100 * size), ".regenie.gz", sep = " "),
  gunzip = paste("gzip -dc", shQuote(gwas_gz)),
  ld_file = write_table(as.data.frame(round(ld, 6)), ".ld", sep = " ", col.names = FALSE),
  vcf_file = write_vcf(genotypes, alleles),
  hap_file = {
    path <- write_table(as.data.frame(t(panel)), ".hap", sep = " ", col.names = FALSE)
    legend <- transform(alleles, position = as.integer(position))
    legend <- legend[c("id", "position", "other_allele", "effect_allele")]
    data.table::fwrite(legend, sub("hap$", "legend", path), sep = " ")
    path
  },
  prefix = tempfile(),
  real_files = Filter(
    function(x) !endsWith(x, "gz"), dir(get_data_path("formats"), full.names = TRUE)
  )
)

new_inputs <- function(size, european_genotypes) {
  inputs <- list2env(
    list(size = size, european_genotypes = european_genotypes), parent = globalenv()
  )
  for (name in names(input_expressions)) {
    do.call(delayedAssign, list(name, input_expressions[[name]], inputs, inputs))
  }
  inputs
}
