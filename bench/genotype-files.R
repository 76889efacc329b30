# Reads other programs' genotype and LD files, and prints the largest difference from each one's
# text twin, or from the dosages that PLINK 2 exports from it. It needs plink2.
library(lapmap)
source("bench/reference-data.R")

read_dosages <- function(path, ...) {
  lapmap:::read_dosages(lapmap:::query_genotypes(lapmap:::open_genotypes(path), ...))
}

report_difference <- function(path, actual, expected) {
  stopifnot(identical(dim(actual), dim(expected)), is.na(actual) == is.na(expected))
  cat(sprintf(
    "%-34s %5d x %4d  %.1e\n", basename(path), nrow(actual), ncol(actual),
    max(abs(actual - expected), na.rm = TRUE)
  ))
}

# The counts of each alternate allele in the GT fields of a VCF, scaled to a ploidy of 2.
parse_vcf_counts <- function(path) {
  sites <- utils::read.table(path, sep = "\t", colClasses = "character", quote = "")
  do.call(cbind, lapply(seq_len(nrow(sites)), function(row) {
    calls <- sub(":.*", "", unlist(sites[row, -(1:9)]))
    alleles <- lapply(strsplit(unique(calls), "[/|]"), strtoi)
    sapply(seq_along(strsplit(sites[row, 5], ",")[[1]]), function(allele) {
      vapply(alleles, function(call) 2 * mean(call == allele), 0)[match(calls, unique(calls))]
    })
  }))
}

export_vcf <- function(...) {
  prefix <- tempfile()
  stopifnot(system2("plink2", c(..., "--export vcf --silent --memory 2000 --out", prefix)) == 0)
  paste0(prefix, ".vcf")
}

get_reference_path <- function(name) get_data_path("genotypes", "bgen_reference", name)
probabilities <- t(utils::read.table(get_reference_path("example.gen"))[-(1:6)])
probabilities <- lapply(1:3, function(first) probabilities[seq(first, nrow(probabilities), 3), ])
gen_dosages <- (probabilities[[2]] + 2 * probabilities[[3]]) / Reduce(`+`, probabilities)
for (path in dir(get_reference_path(""), "^example.*bgen$", full.names = TRUE)) {
  report_difference(path, read_dosages(path), gen_dosages)
}
path <- get_reference_path("example.16bits.bgen")
positions <- utils::read.table(get_reference_path("example.gen"))[[4]]
stopifnot(lapmap:::open_genotypes(path)$header$is_indexed)
report_difference(
  paste0(path, ".bgi"), read_dosages(path, data.frame(chromosome = "1", start = 3e4, end = 6e4)),
  gen_dosages[, positions >= 3e4 & positions <= 6e4]
)
for (path in get_reference_path(c("complex.bgen", "complex.vcf"))) {
  report_difference(path, read_dosages(path), parse_vcf_counts(get_reference_path("complex.vcf")))
}
for (path in get_reference_path(c("haplotypes.bgen", "haplotypes.haps"))) {
  haplotypes <- t(utils::read.table(get_reference_path("haplotypes.haps"))[-(1:6)])
  report_difference(path, read_panel(path), haplotypes)
}

for (path in dir(get_data_path("genotypes"), "pgen$", full.names = TRUE, recursive = TRUE)) {
  prefix <- sub(".pgen$", "", path)
  vcf_path <- export_vcf("--pfile", prefix, if (file.exists(paste0(prefix, ".pvar.zst"))) "vzs")
  report_difference(path, read_dosages(path), parse_vcf_counts(vcf_path))
}
path <- get_data_path("genotypes", "regenie", "example.bed")
vcf_path <- export_vcf("--bfile", sub(".bed$", "", path))
report_difference(path, read_dosages(path), parse_vcf_counts(vcf_path))
sample_path <- get_data_path("genotypes", "regenie", "example_3chr.sample")
for (path in dir(get_data_path("genotypes", "regenie"), "bgen$", full.names = TRUE)) {
  vcf_path <- export_vcf("--bgen", path, "ref-first --sample", sample_path)
  report_difference(path, read_dosages(path), parse_vcf_counts(vcf_path))
}

path <- get_data_path("indexed", "csi", "genotype_100markers.vcf.gz")
stopifnot(lapmap:::open_genotypes(path)$header$is_indexed)
report_difference(
  path, read_dosages(path, data.frame(chromosome = "1", start = 20, end = 70)),
  parse_vcf_counts(path)[, 20:70]
)

twins <- c(
  "bcor/data.bcor" = "bcor/data.ld", "bcor/data.bgen" = "bcor/data.ld",
  "bcor/data.ld" = "bcor/data.ld", "npz_mock/mock.npz" = "npz_mock/mock.ld.txt"
)
for (name in names(twins)) {
  expected <- as.matrix(utils::read.table(get_data_path("ld", twins[name])))
  report_difference(name, as.matrix(read_ld(get_data_path("ld", name))), expected)
}
