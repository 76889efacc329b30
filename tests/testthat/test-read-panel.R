sites <- c("2 300 rs2 C T,G GT 1|2 0|0 2|0", "2 100 rs1 A G GT 0|1 1|1 0/0")
haplotypes <- cbind(c(0, 1, 1, 1, 0, 0), c(1, 0, 0, 0, 0, 0), c(0, 1, 0, 0, 1, 0))
legend <- c("id position a0 a1", "rs1 100 A G", "rs2 300 C T", "rs2 300 C G")

local_impute <- function(hap = apply(haplotypes, 2, paste, collapse = " "), rows = legend,
                         env = parent.frame()) {
  directory <- withr::local_tempdir(.local_envir = env)
  writeLines(rows, file.path(directory, "panel.legend"))
  writeLines(hap, file.path(directory, "panel.hap"))
  file.path(directory, "panel.hap")
}

test_that("VCF and IMPUTE files give the same sorted panel", {
  for (path in c(local_vcf(sites), local_impute())) {
    panel <- read_panel(path)
    expect_equal(panel, haplotypes, ignore_attr = TRUE)
    expect_equal(colnames(panel), c("rs1", "rs2:300:C:T", "rs2:300:C:G"))
    expect_equal(attr(panel, "variants")$alt, c("G", "T", "G"))
    expect_equal(colnames(read_panel(path, region = "chr2:1-200")), "rs1")
    expect_error(read_panel(path, region = "2:1,000-2,000"), "no variants in `region`")
  }
  sample_subset <- read_panel(local_vcf(sites), samples = "c")
  expect_equal(sample_subset, haplotypes[5:6, ], ignore_attr = TRUE)
})

test_that("a haploid individual gives one haplotype", {
  path <- local_vcf(paste("X", 1:3, ". A G GT", c("0|1 1 0", "1|1 0 1", "0|0 1|0 1")))
  expect_equal(c(read_panel(path, region = "X:1-2")), c(0, 1, 1, 0, 1, 1, 0, 1))
  expect_equal(read_panel(path)[, 1], c(0, 1, 1, 1, 0))
})

test_that("maps in the usual layouts are interpolated", {
  layouts <- list(
    c("position COMBINED_rate(cM/Mb) Genetic_Map(cM)", "0 9 1", "400 9 3"),
    c("Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)", "chr2\t0\t9\t1", "chr2\t400\t9\t3"),
    c("pos chr cM", "0 1 7", "900 1 8", "400 2 3", "0 2 1"),
    c("2 . 1 0", "2 . 3 400")
  )
  for (lines in layouts) {
    panel <- read_panel(local_vcf(sites), map = withr::local_tempfile(lines = lines))
    expect_equal(attr(panel, "variants")$cm, c(1.5, 2.5, 2.5))
  }
})

test_that("invalid panels and maps are rejected", {
  expect_rejected <- function(pattern, ...) {
    expect_error(read_panel(...), pattern, class = "lapmap_error_input")
  }
  expect_rejected("chromosomes 2, 3", local_vcf(c(sites, "3 1 rs3 A G GT 0|1 1|1 0|0")))
  expect_rejected("2 variants, but its legend has 3", local_impute(c("0 1", "1 0")))
  expect_rejected("Line 3", local_impute(c("0 1 1 0", "1 0 0 0", "1 0")))
  expect_rejected("only the alleles 0 and 1", local_impute(c("0 1", "1 0", "2 0")))
  expect_rejected("header", local_impute(rows = legend[-1]))
  expect_rejected("`region`", local_impute(), region = "2:100")
  vcf <- local_vcf(sites)
  expect_rejected("does not cover", vcf, map = data.frame(position = c(1e6, 2e6), cm = 1:2))
  expect_rejected("increase with position", vcf, map = data.frame(position = c(0, 400), cm = 2:1))
  expect_rejected("centimorgans", vcf, map = data.frame(position = c(0, 400), rate = 1))
  expect_warning(read_panel(vcf, map = data.frame(position = c(0, 200), cm = 1:2)), "rs2")
})
