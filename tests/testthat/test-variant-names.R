test_that("the table and VCF readers normalise chromosome names identically", {
  chromosomes <- c("Chr01", "chrom_2", "3.0", "23", "24", "26")
  expected <- c("1", "2", "3", "X", "Y", "MT")
  ids <- paste0("rs", seq_along(chromosomes))
  sumstats_path <- local_lines(c(
    "id chromosome position beta se", paste(c(ids, "rs7"), c(chromosomes, NA), 100, 0.1, 0.1)
  ))
  vcf_path <- local_vcf(paste(chromosomes, 100, ids, "A G GT 0|1 1|1 0|0"))
  expect_identical(read_sumstats(sumstats_path)$chromosome, c(expected, NA))
  for (region in unique(expected)) {
    expect_identical(colnames(read_panel(vcf_path, region = region)), ids[expected == region])
  }
})

test_that("alleles are trimmed to their shortest form", {
  variants <- list(
    position = rep(100, 6), other_allele = c("CATT", "CATT", "GCA", "AT", "TTT", "<DEL>"),
    effect_allele = c("CT", "C", "GTA", "GC", "TT", "<DUP>")
  )
  expect_equal(trim_alleles(variants), list(
    position = c(100, 100, 101, 100, 100, 100),
    other_allele = c("CAT", "CATT", "C", "AT", "TT", "<DEL>"),
    effect_allele = c("C", "C", "T", "GC", "T", "<DUP>")
  ))
})

test_that("padded alleles, id lists and bases coded 1 to 4 match a reference", {
  study <- get_simulated_study()
  stats <- study$stats[1:30, ]
  stats[5, c("other_allele", "effect_allele")] <- c("CAT", "C")
  get_ld <- function(stats, variants) {
    get_z_weighted_ld(create_locus(stats, write_genotype_vcf(study$panel[, 1:30], variants)))
  }
  expected <- get_ld(stats, stats)
  padded <- replace(stats, "id", paste0("v", 1:30))
  padded[5, c("other_allele", "effect_allele")] <- c("CATT", "CT")
  expect_equal(get_ld(stats, padded), expected)
  listed <- stats
  listed$id[1:2] <- c("rs1,rs900", "rs901,rs2")
  unlocated <- stats[setdiff(names(stats), c("chromosome", "position"))]
  expect_equal(get_ld(unlocated, replace(stats, "id", sub(",", ";", listed$id))), expected)
  expect_true(all(create_locus(listed, study$ld)$variants$in_ld))
  expect_equal(has_any_id(c("rs1;rs2", "rs3", "rs4"), c("rs2", "rs9,rs3")), c(TRUE, TRUE, FALSE))
  coded <- swap_alleles(stats[-5, ], 1:10)
  alleles <- c("effect_allele", "other_allele")
  coded[alleles] <- lapply(coded[alleles], function(x) match(x, c("A", "C", "G", "T")))
  expect_equal(get_ld(coded, stats), expected[-5, -5])
})

test_that("23 to 26 are sex chromosomes only in data with no X and no higher autosome", {
  write_chromosomes <- function(names, env = parent.frame()) {
    local_lines(c("id chr pos z", paste0("v", names, " ", names, " 100 1")), env = env)
  }
  human <- write_chromosomes(22:26)
  expect_equal(read_sumstats(human)$chromosome, c("22", "X", "Y", "X", "MT"))
  expect_equal(read_sumstats(human, "chrY")$id, "v24")
  expect_equal(read_sumstats(human, "XY")$id, c("v23", "v25"))
  expect_equal(read_sumstats(write_chromosomes(c(1, "PAR1")), "23")$id, "vPAR1")
  cattle <- write_chromosomes(c(23, "X"))
  for (name in c("23", "X")) {
    stats <- read_sumstats(cattle, name)
    expect_equal(c(stats$id, stats$chromosome), c(paste0("v", name), name))
    expect_equal(locus_summary(stats)$variants$chromosome, name)
  }
  expect_warning(read_sumstats(write_chromosomes(c(23, 38)), "X"), "no variants")
})
