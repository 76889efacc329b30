haplotypes <- get_fixture_haplotypes()
genotypes <- haplotypes[c(TRUE, FALSE), ] + haplotypes[c(FALSE, TRUE), ]
stats <- data.frame(
  id = paste0("rs", 1:40), chromosome = "2", position = 10000 * 1:40, effect_allele = "G",
  other_allele = "A", beta = 0.06 * cor(genotypes)[1:40, 20], se = 0.01,
  frequency = colMeans(haplotypes)[1:40]
)
unphased_paths <- get_genotype_fixture(paste0("unphased.", c("bed", "pgen", "bgen", "vcf.gz")))
phased_paths <- get_genotype_fixture(paste0("phased.", c("vcf.gz", "pgen", "bgen", "haps.gz")))

test_that("every compression of a .pgen gives the calls of the VCF that it was written from", {
  fields <- read_vcf_fields("calls.vcf.gz")
  expected <- do.call(cbind, lapply(seq_len(ncol(fields)), function(site) {
    alleles <- matrix(strtoi(unlist(strsplit(fields[, site], "[/|]"))), 2)
    sapply(seq_len(attr(fields, "alternate_counts")[site]), function(k) colSums(alleles == k))
  }))
  for (path in get_genotype_fixture(c("calls.pgen", "calls.vcf.gz"))) {
    expect_equal(unname(read_all_dosages(path)), expected)
    # The third record is stored as differences from the first.
    dosages <- read_all_dosages(path, ids = "rs3", samples = c("s601", "s2", "s77"))
    expect_identical(dimnames(dosages), list(c("s601", "s2", "s77"), "rs3"))
    expect_equal(c(dosages), expected[c(601, 2, 77), 3])
  }
  read_haplotypes <- function(name) {
    read_panel(get_genotype_fixture(name), region = "1:160000-160000")
  }
  expect_identical(read_haplotypes("calls.pgen"), read_haplotypes("calls.vcf.gz"))
})

test_that("dosages are read from every format that has them, and give the LD", {
  expected <- suppressWarnings(as.double(sub(".*:", "", read_vcf_fields("dosages.vcf.gz"))))
  dim(expected) <- c(101, 6)
  weak_stats <- create_z_table(rep(1, 6), effect_allele = "G", other_allele = "A")
  tolerances <- c(
    dosages.vcf.gz = 1e-6, dosages.pgen = 1e-4, layout1.bgen = 1e-4, zstd.bgen = 1e-4,
    zlib.bgen = 1 / 255
  )
  for (name in names(tolerances)) {
    dosages <- unname(read_all_dosages(get_genotype_fixture(name)))
    expect_identical(is.na(dosages), is.na(expected))
    expect_within(dosages[!is.na(dosages)], expected[!is.na(expected)], tolerances[name], name)
    r <- as.matrix(read_ld(get_genotype_fixture(name)))
    expect_within(r, cor(dosages, use = "pairwise.complete.obs"), 1e-12, name)
    expect_within(get_correlations(create_locus(weak_stats, get_genotype_fixture(name))), r, 0.15)
  }
})

test_that("one panel gives the same PIPs in every format", {
  get_pips <- function(path) pip(fit_sumstats(stats, path))
  for (paths in list(unphased_paths, phased_paths)) {
    expected <- get_pips(paths[1])
    expect_gt(expected[["rs20"]], 0.01)
    for (path in paths[-1]) expect_equal(get_pips(path), expected)
  }
  expect_equal(get_correlations(create_locus(stats, unphased_paths[2])), cor(genotypes[, 1:40]))
  for (path in phased_paths) {
    expect_equal(unname(as.matrix(read_ld(path))), cor(haplotypes))
    expect_equal(read_panel(path, region = "10"), haplotypes[, 41:60], ignore_attr = TRUE)
  }
  expect_input_error(read_panel(unphased_paths[2], region = "2"), "unphased call")
})

test_that("`region` and `samples` select the same genotypes in every format", {
  samples <- c(90:101, 1:30)
  for (path in unphased_paths) {
    for (region in list(1:3, 17:33, 40, 41:60)) {
      text <- sprintf("chr%d:%d0000-%d0000", if (region[1] > 40) 10 else 2, region[1], max(region))
      reference <- read_ld(path, samples = paste0("s", samples), region = text)
      expect_identical(reference$variants$id, paste0("rs", region))
      expect_equal(unname(as.matrix(reference)), cor(genotypes[samples, region, drop = FALSE]))
    }
    expect_input_error(read_ld(path, region = "3"), "no variants in `region`")
  }
  expect_input_error(read_ld(get_genotype_fixture("zlib.bgen"), samples = "x"), "lacks some")
})

test_that("a query through an index equals a scan, and reads no other part of the file", {
  prefix <- local_genotype_fixtures("phased")
  bgen <- paste0(prefix, ".bgen")
  for (first in seq(1, 56, 5)) {
    regions <- data.frame(chromosome = c("2", "10"), start = 1e4 * first, end = 1e4 * (first + 4))
    for (path in c(phased_paths[c(1, 3)], unphased_paths[3:4])) {
      expect_true(open_genotypes(path)$header$is_indexed)
      expect_identical(colnames(read_all_dosages(path, regions)), paste0("rs", first + 0:4))
    }
  }
  bytes <- read_file_bytes(bgen)
  writeBin(replace(bytes, length(bytes) - 0:300, as.raw(255)), bgen)
  expect_equal(get_correlations(create_locus(stats[1:7], bgen)), cor(haplotypes[, 1:40]))
  unlink(paste0(bgen, ".bgi"))
  expect_input_error(locus_summary(stats, bgen), "truncated or corrupt")
})

test_that("an index does not hide variants that match only by id", {
  for (path in unphased_paths[3:4]) {
    for (position in list(stats$position + 155000, NA)) {
      locus <- create_locus(replace(stats, "position", position), read_ld(path))
      expect_equal(get_correlations(locus), cor(genotypes[, 1:40]))
    }
  }
})

test_that("the index of another file is not used", {
  prefix <- local_genotype_fixtures("unphased")
  file.copy(get_genotype_fixture("phased.bgen.bgi"), paste0(prefix, ".bgen.bgi"), overwrite = TRUE)
  locus <- create_locus(stats, paste0(prefix, ".bgen"))
  expect_equal(get_correlations(locus), cor(genotypes[, 1:40]))
})

test_that("BGEN probabilities of any ploidy, allele count and precision give dosages", {
  path <- withr::local_tempfile(fileext = ".bgen")
  for (bit_count in c(3, 8, 13, 32)) {
    one <- 2^bit_count - 1
    # A haploid C; a diploid A/C; a missing call; a triploid B/B/C; A/A or B/B at 1 to `one` - 1.
    values <- c(0, 0, 0, 0, 0, one, 0, rep(0, 5), replace(numeric(9), 7, one), 1, 0, one - 1, 0, 0)
    write_bgen_variant(path, c(1, 2, 130, 3, 2), values, 3, bit_count, FALSE)
    expected <- cbind(c(0, 0, NA, 4 / 3, 2 - 2 / one), c(2, 1, NA, 2 / 3, 0))
    expect_equal(unname(read_all_dosages(path)), expected, tolerance = 1e-6)
    write_bgen_variant(path, c(2, 1, 2), c(one, 0, 0, 2, one), 2, bit_count, TRUE)
    expect_equal(c(read_all_dosages(path)), c(1, 2, 1 - 2 / one), tolerance = 1e-6)
  }
})

test_that("a .haps is read as bcftools writes it", {
  path <- local_lines(fileext = ".hap", c(
    "X:100_A_G X:100_A_G 100 A G 0 1 1 - 0* 1*", "X:200_C_T rs2 200 C T 1 1 0 - ? ?"
  ))
  expect_equal(unname(read_all_dosages(path)), cbind(c(1, 2, 1), c(2, 0, NA)))
  expect_identical(read_ld(path, region = "X:150-250")$variants$effect_allele, "T")
})

test_that("a file that changes after read_ld() is an error", {
  for (extension in c(".bed", ".pgen", ".bgen", ".vcf.gz")) {
    path <- paste0(local_genotype_fixtures("unphased"), extension)
    Sys.setFileTime(path, Sys.time() - 60)
    reference <- read_ld(path)
    writeBin(read_file_bytes(path), path)
    expect_input_error(locus_summary(stats, reference), "has changed")
  }
})

test_that("a sample or variant table that lacks rows is an error", {
  tables <- list(c("fam", "bed"), c("bim", "bed"), c("psam", "pgen"), c("pvar", "pgen"))
  for (extensions in c(tables, list(c("sample", "bgen")))) {
    paths <- paste0(local_genotype_fixtures("unphased"), ".", extensions)
    writeLines(utils::head(readLines(paths[1]), -1), paths[1])
    expect_input_error(read_ld(paths[2]), "truncated")
  }
  bed <- write_bed(genotypes[1:100, 1:40], stats)
  for (row_count in 99:97) {
    writeLines(readLines(sub("bed$", "fam", bed))[1:row_count], sub("bed$", "fam", bed))
    expect_input_error(read_ld(bed), "more individuals")
  }
})

test_that("PLINK's tables may have comments, further phenotypes and R's exponents", {
  prefix <- local_genotype_fixtures("unphased")
  edit_lines <- function(extension, edit) {
    writeLines(edit(readLines(paste0(prefix, extension))), paste0(prefix, extension))
  }
  comments <- c(rep("# a b c d e", 30), "#CHR SNP CM BP A1 A2")
  edit_lines(".bim", function(lines) c(comments, sub("\t100000\t", "\t1e+05\t", lines)))
  edit_lines(".fam", function(lines) c(comments, paste(lines, 1.2)))
  expect_equal(get_correlations(create_locus(stats, prefix)), cor(genotypes[, 1:40]))
  edit_lines(".bim", function(lines) sub("\t120000\t", "\t1.2E+05\t", lines))
  expect_input_error(read_ld(prefix), "Line 43 .*1.2E")
})

test_that("the size limit of genotypes names its option", {
  withr::local_options(lapmap.max_bytes = 1000)
  expect_error(
    locus_summary(stats, phased_paths[1]), "lapmap.max_bytes", class = "lapmap_error_too_large"
  )
})
