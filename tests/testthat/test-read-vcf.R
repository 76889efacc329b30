sites <- c(
  "1 100 rs1 A G GT 0|1 1|1 0|0",
  "1 200 . C T,CT GT:DP 1/2:7 ./.:0 2|2:31",
  "chrX 300 rs3 G A GT 1 0/1 ./1"
)

read_vcf_dosages <- function(sites, ...) {
  unname(read_all_dosages(local_vcf(sites), ...))
}

test_that("calls are counted, with multi-allelic sites split and missing calls kept", {
  for (open in list(file, gzfile)) {
    vcf <- read_ld(local_vcf(sites, open = open))
    expect_equal(vcf$sample_ids, c("a", "b", "c"))
    expect_equal(vcf$variants[1:5], data.frame(
      id = c("rs1", "1:200:C:T", "1:200:C:CT", "rs3"), chromosome = c("1", "1", "1", "X"),
      position = c(100, 200, 200, 300), effect_allele = c("G", "T", "CT", "A"),
      other_allele = c("A", "C", "C", "G")
    ))
    expected <- cbind(c(1, 2, 0), c(1, NA, 0), c(1, NA, 2), c(2, 1, NA))
    expect_equal(unname(read_dosages(vcf)), expected)
    expect_equal(unname(read_dosages(vcf, c(4, 1))), expected[, c(4, 1)])
  }
})

test_that("a sample's value is its DS, or else its GT, or else its GP", {
  expected <- list(
    "G DS 0.25 . 2" = c(0.25, NA, 2), "G GT:DS 0/1:1.25 1/1 ./.:0.5" = c(1.25, 2, 0.5),
    "G DS:GT .:0/1 2.001:1/1 0" = c(1, 2, 0), "G GT:DS 1:0.75 0:0 0/1:0.75" = c(1.5, 0, 0.75),
    "G GT:DS 1:1.75 0:0 0/1:1" = c(1.75, 0, 1), "G,T DS 0.5,1 0,0 .,." = c(0.5, 0, NA, 1, 0, NA),
    "G GP 0,0.5,0.5 0,0,0 0.75,0.25" = c(1.5, NA, 0.5), "G GT:GP 0/1:30,0,40 . 1/1" = c(1, NA, 2),
    "G GT |0|1 /1/1 |1" = c(1, 2, 2), "G GT 0/0/0/1 1/1/1/1 0/." = c(0.5, 2, NA),
    "G DP 3 4 5" = rep(NA, 3)
  )
  for (site in names(expected)) {
    dosages <- read_vcf_dosages(c(sites[1], paste("1 200 rs2 A", site)))
    expect_equal(c(dosages), c(1, 2, 0, expected[[site]]), label = site)
  }
  phased <- local_vcf("1 100 rs1 A G GT:DS |0|1:0.9 |1|0:1.1 /0/0:0")
  expect_equal(c(read_panel(phased)), c(0, 1, 1, 0, 0, 0))
})

test_that("random haplotypes survive a round trip, with any padding", {
  withr::local_seed(1)
  for (sample_count in c(1, 4, 9)) {
    haplotypes <- matrix(rbinom(2 * sample_count * 6, 1, 0.5), ncol = 6)
    calls <- apply(haplotypes, 2, function(h) paste0(h, c("|", " "), collapse = ""))
    path <- local_vcf(
      paste("2", 1:6, ". A C GT", trimws(calls)), paste0("s", seq_len(sample_count))
    )
    expect_equal(read_panel(path), haplotypes, ignore_attr = TRUE)
    counts <- rowsum(haplotypes, rep(seq_len(sample_count), each = 2))
    expect_equal(read_all_dosages(path), counts, ignore_attr = TRUE)
  }
})

test_that("`regions`, `ids` and `samples` filter the calls", {
  path <- local_vcf(c(sites, "01 400 rs4;rs5 A G GT 0/0 0/1 1/1"))
  find_ids <- function(...) colnames(read_all_dosages(path, ...))
  regions <- data.frame(chromosome = c("chr1", "23"), start = c(50, 300), end = c(100, 300))
  expect_equal(find_ids(regions), c("rs1", "rs3"))
  expect_equal(find_ids(regions[1, ], ids = "rs3"), c("rs1", "rs3"))
  expect_equal(find_ids(ids = "rs5"), "rs4;rs5")
  expect_equal(find_ids(as_regions("1:400-500", "region")), "rs4;rs5")
  expect_equal(dim(read_all_dosages(path, ids = "absent")), c(3, 0))
  expect_equal(c(read_all_dosages(path, ids = "rs1", samples = c("c", "b"))), c(0, 2))
  expect_input_error(read_all_dosages(path, samples = "d"), "`samples`: d")
})

test_that("a region's chromosome 23 is an autosome if the file has X or a higher number", {
  read_chromosome <- function(other) {
    path <- local_vcf(paste(c(23, other), c(100, 900), ". A G GT 0|1 1|1 0|0"))
    attr(read_panel(path, region = "23:1-200"), "variants")$chromosome
  }
  expect_identical(unlist(lapply(c("22", "29", "X"), read_chromosome)), c("X", "23", "23"))
})

test_that("parse errors report their line", {
  expect_parse_error <- function(site, pattern, ...) {
    expect_input_error(read_vcf_dosages(site, ...), pattern)
  }
  expect_parse_error("1 100 rs1 A G GT 0|1 1|1", "Line 3 .* truncated")
  expect_parse_error(c(rep(sites, 5000), "1 100 rs1 A G GT 0|1"), "Line 15003 .* truncated")
  expect_parse_error("1 100 rs1 A G GT 0|1 1|1", "truncated", ids = "rs2")
  expect_parse_error("1 100 rs1 A G GT 0|1 1|1 0|", "sample c has '0\\|'")
  expect_parse_error("1 100 rs1 A G GT 0|2 1|1 0|0", "sample a has '0\\|2'")
  expect_parse_error("1 1.23E+08 rs1 A G GT 0|1 1|1 0|0", "POS")
  expect_parse_error("1 100 rs1 A G DS 0.1 -9 0.0", "sample b .* DS")
  expect_parse_error("1 100 rs1 A G GP 0,0,1 0,30,40 1,0,0", "sample b .* GP")
  expect_parse_error("1 100 rs1 A G DP 1 2 3", "GT, DS or GP")
  expect_input_error(read_panel(local_vcf("1 100 rs1 A G GT 0|1 0/1 0|0")), "sample b .*unphased")
  expect_input_error(read_panel(local_vcf("1 100 rs1 A G GT 0|1 .|. 0|0")), "sample b .* missing")
  expect_input_error(read_panel(withr::local_tempfile(lines = "id,z")), "#CHROM")
})

test_that("a cut in the header is an error, and a cut in the last call a warning", {
  path <- local_vcf(sites[1])
  bytes <- read_file_bytes(path)
  for (length in seq_len(length(bytes) - 4)) {
    writeBin(bytes[seq_len(length)], path)
    expect_input_error(read_ld(path), if (length > 30) "truncated")
  }
  writeBin(utils::head(bytes, -3), path)
  expect_warning(read_ld(path), "truncated", class = "lapmap_warning")
})

test_that("a truncated gzip or bgzip file is an error", {
  path <- local_vcf(sites, open = gzfile)
  gzip <- readBin(path, "raw", 1e4)
  writeBin(utils::head(gzip, -12), path)
  expect_error(read_all_dosages(path), "truncated", class = "lapmap_error_input")

  header <- as.raw(c(31, 139, 8, 4, 0, 0, 0, 0, 0, 255, 6, 0, 66, 67, 2, 0))
  block <- c(header, as.raw(c(length(gzip) + 7, 0)), gzip[-(1:10)])
  writeBin(c(block, header, as.raw(c(27, 0, 3, rep(0, 9)))), path)
  expect_equal(nrow(read_ld(path)$variants), 4)
  writeBin(block, path)
  expect_error(read_all_dosages(path), "truncated", class = "lapmap_error_input")
})

test_that("a byte-order mark and CRLF line endings do not change the result", {
  path <- local_vcf(sites)
  clean <- read_all_dosages(path)
  writeBin(charToRaw(paste0("\ufeff", paste0(readLines(path), "\r\n", collapse = ""))), path)
  expect_identical(read_all_dosages(path), clean)
})
