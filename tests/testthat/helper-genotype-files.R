get_genotype_fixture <- function(name) {
  testthat::test_path("fixtures", "genotypes", name)
}

# Copies the fixtures whose names start with `prefix` to a temporary directory, and returns their
# common path.
local_genotype_fixtures <- function(prefix, env = parent.frame()) {
  directory <- withr::local_tempdir(.local_envir = env)
  paths <- dir(get_genotype_fixture(""), paste0("^", prefix, "[.]"), full.names = TRUE)
  file.copy(paths, directory, copy.mode = FALSE)
  file.path(directory, prefix)
}

read_file_bytes <- function(path) {
  readBin(path, "raw", file.size(path))
}

read_all_dosages <- function(path, ..., samples = NULL) {
  read_dosages(query_genotypes(open_genotypes(path, samples), ...))
}

# The sample columns of a VCF fixture as text, with a column for each site.
read_vcf_fields <- function(name) {
  sites <- utils::read.table(get_genotype_fixture(name), colClasses = "character")
  structure(unname(t(sites[-(1:9)])), alternate_counts = lengths(strsplit(sites[[5]], ",")))
}

# The haplotypes x variants matrix of the phased fixtures.
get_fixture_haplotypes <- function() {
  matrix(as.integer(unlist(strsplit(read_vcf_fields("phased.vcf.gz"), "|", fixed = TRUE))), 202)
}

encode_integers <- function(values, width) {
  as.raw(t(outer(values, 256^(seq_len(width) - 1), "%/%") %% 256))
}

encode_text <- function(text, length_width) {
  c(encode_integers(nchar(text), length_width), charToRaw(text))
}

# Writes `r` in LDstore's format, at `width` bytes per value. Variant k is rsk at 2:10000k, A/G.
write_bcor <- function(r, path, width = 4) {
  variants <- unlist(lapply(seq_len(nrow(r)), function(k) {
    fields <- c(
      encode_integers(k - 1, 4), encode_text(paste0("rs", k), 2), encode_integers(10000 * k, 4),
      encode_text("02", 2), encode_text("A", 4), encode_text("G", 4)
    )
    c(encode_integers(length(fields), 4), fields)
  }))
  values <- round((r[lower.tri(r)] + 1) * 2^(8 * width - 2))
  values <- encode_integers(replace(values, is.na(values), 208 * 256^(width - 1)), width)
  writeBin(con = path, c(
    charToRaw("bcor1.1"), encode_integers(32 + length(variants) + length(values), 8),
    encode_integers(c(101, nrow(r)), 4), as.raw(match(width, c(2, 4, 8, 1)) - 1),
    encode_integers(32 + length(variants), 8), variants, values
  ))
  path
}

# Writes an uncompressed .bgen of one variant with `allele_count` alleles. `values` has the stored
# probabilities of all samples, as integers of `bit_count` bits.
write_bgen_variant <- function(path, ploidy, values, allele_count, bit_count, is_phased) {
  bits <- t(outer(values, 2^(seq_len(bit_count) - 1), "%/%") %% 2)
  data <- c(
    encode_integers(length(ploidy), 4), encode_integers(allele_count, 2),
    as.raw(c(range(ploidy %% 128), ploidy, is_phased, bit_count)),
    packBits(as.integer(c(bits, numeric(-length(bits) %% 8))))
  )
  writeBin(con = path, c(
    encode_integers(c(20, 20, 1, length(ploidy)), 4), charToRaw("bgen"), encode_integers(8, 4),
    unlist(lapply(c("v1", "", "1"), encode_text, 2)), encode_integers(100, 4),
    encode_integers(allele_count, 2), unlist(lapply(LETTERS[1:allele_count], encode_text, 4)),
    encode_integers(length(data), 4), data
  ))
  path
}
