# In every layout, allele G of the variant A/G at 2:100 has z = 4. Unless an entry says otherwise,
# beta is 0.2, se is 0.05, the id is rs1, and `n` and `frequency` are missing.
layouts <- list(
  list("daner", n = 900, frequency = 0.3, lines = c(
    "CHR SNP BP A1 A2 FRQ_A_400 FRQ_U_500 INFO OR SE P ngt",
    "2 rs1 100 G A 0.34 0.3 0.99 1.221403 0.05 6.3e-5 0"
  )),
  list("daner", n = 700, frequency = 0.3, lines = c(
    "CHR SNP BP A1 A2 FRQ_A_400 FRQ_U_500 INFO OR SE P Nca Nco Neff_half",
    "2 rs1 100 G A 0.34 0.3 0.99 1.221403 0.05 6.3e-5 300 400 340"
  )),
  list("PGC", n = 900, frequency = 0.3, lines = c(
    "CHROM ID POS A1 A2 FCAS FCON IMPINFO BETA SE PVAL NCAS NCON NEFF",
    "2 rs1 100 G A 0.34 0.3 0.99 0.2 0.05 6.3e-5 400 500 440"
  )),
  list("LDSC", n = 900, beta = NA, se = NA, position = NA, lines = c(
    "SNP A1 A2 Z N", "rs1 G A 4.000 900.000"
  )),
  list("eQTL Catalogue", n = 900, frequency = 0.3, lines = c(
    "molecular_trait_id chromosome position ref alt variant maf pvalue beta se ac an gene_id rsid",
    "ENSG1 2 100 A G chr2_100_A_G 0.3 6.3e-5 0.2 0.05 540 1800 ENSG1 rs1"
  )),
  list("GTEx", id = "chr2_100_A_G_b38", n = 900, lines = c(
    "gene_id variant_id tss_distance ma_samples ma_count maf pval_nominal slope slope_se",
    "ENSG1.2 chr2_100_A_G_b38 -5 450 540 0.3 6.3e-5 0.2 0.05"
  )),
  list("GTEx", id = "chr2_100_A_G_b38", n = 900, frequency = 0.7, lines = c(
    "phenotype_id variant_id start_distance af ma_samples ma_count pval_nominal slope slope_se",
    "ENSG1.2 chr2_100_A_G_b38 -5 0.7 450 540 6.3e-5 0.2 0.05"
  )),
  list("eQTLGen", n = 900, beta = NA, se = NA, lines = c(
    "Pvalue SNP SNPChr SNPPos AssessedAllele OtherAllele Zscore Gene GenePos NrCohorts NrSamples",
    "6.3e-5 rs1 2 100 G A 4 ENSG1 500 3 900"
  )),
  list("Pan-UKB", id = "2:100:A:G", frequency = 0.3, lines = c(
    "chr pos ref alt af_cases_EUR af_controls_EUR beta_EUR se_EUR neglog10_pval_EUR",
    "2 100 A G 0.34 0.3 2.000e-01 5.000e-02 4.198e+00"
  )),
  list("SNPTEST", n = 900, frequency = 0.3, lines = c(
    paste(
      "alternate_ids rsid chromosome position alleleA alleleB all_AA all_AB all_BB all_total",
      "all_OR frequentist_add_pvalue frequentist_add_info frequentist_add_beta_1",
      "frequentist_add_se_1 comment"
    ),
    "--- rs1 02 100 A G 441 378 81 900 1.3 6.3e-5 0.99 0.2 0.05 NA"
  )),
  list("GEMMA", frequency = 0.3, lines = c(
    "chr rs ps n_miss allele1 allele0 af beta se logl_H1 l_remle p_wald",
    "2 rs1 100 0 G A 0.300 2.000000e-01 5.000000e-02 -1.5e+03 4.3e+00 6.3e-05"
  )),
  list("EPACTS", id = "2:100_A/G_Intron:GENE", n = 900, frequency = 0.3, lines = c(
    "#CHROM BEGIN END MARKER_ID NS AC CALLRATE MAF PVALUE BETA SEBETA TSTAT R2",
    "2 100 100 2:100_A/G_Intron:GENE 900 540 1 0.3 6.3e-5 0.2 0.05 4 0.02"
  )),
  list("GLGC", n = 900, frequency = 0.3, lines = c(
    "rsID CHROM POS_b37 REF ALT N N_studies POOLED_ALT_AF EFFECT_SIZE SE pvalue_neg_log10 pvalue",
    "rs1 2 100 A G 900 3 0.3 0.2 0.05 4.198 6.3e-5"
  )),
  list("GLGC 2013", n = 900, frequency = 0.3, lines = c(
    "SNP_hg18 SNP_hg19 rsid A1 A2 beta se N P-value Freq.A1.1000G.EUR",
    "chr2:90 chr2:100 rs1 g a 0.2000 0.0500 900.00 6.3e-5 0.3"
  )),
  list("REGENIE --no-split", n = 900, frequency = 0.3, lines = c(
    "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA.Y1 SE.Y1 CHISQ.Y1 LOG10P.Y1 EXTRA",
    "2 100 rs1 A G 0.3 900 ADD 0.2 0.05 16 4.198 NA"
  )),
  list("FinnGen meta-analysis", lines = c(
    paste(
      "#CHR POS REF ALT SNP FINNGEN_beta FINNGEN_sebeta all_meta_N all_inv_var_meta_beta",
      "all_inv_var_meta_sebeta all_inv_var_meta_p leave_FINNGEN_inv_var_meta_beta rsid"
    ),
    "2 100 A G 2:100:A:G 0.3 0.1 2 0.2 0.05 6.3e-5 0.1 rs1"
  )),
  list("PLINK .meta", lines = c(
    "CHR BP SNP A1 A2 N P P(R) OR OR(R) Q I",
    "2 100 rs1 G A 3 6.334248e-05 0.01 1.221403 1.3 0.2 30"
  )),
  list("PLINK 1.9", lines = c(
    "CHR SNP BP A1 C_A C_U A2 CHISQ P OR", "2 rs1 100 G 272 300 A 16 6.3e-5 1.221403"
  )),
  list("Neale", id = "2:100:A:G", n = 900, frequency = 0.7, lines = c(
    "variant minor_allele minor_AF n_complete_samples AC ytx beta se tstat pval",
    "2:100:A:G A 0.3 900 1260 12.5 0.2 0.05 4 6.3e-5"
  ))
)

for (layout in layouts) {
  test_that(paste(layout[[1]], "gives the same fields from a file and from a data frame"), {
    expected <- list(
      id = "rs1", position = 100, effect_allele = "G", other_allele = "A", beta = 0.2, se = 0.05,
      z = 4, n = NA, frequency = NA
    )
    expected <- utils::modifyList(expected, layout[intersect(names(layout), names(expected))])
    expected[is.na(expected)] <- NA_real_
    path <- local_lines(layout$lines)
    stats <- read_sumstats(path)
    expect_equal(attr(stats, "format"), layout[[1]])
    expect_equal(as.list(stats[names(expected)]), expected, tolerance = 1e-5)
    table <- utils::read.table(path, header = TRUE, comment.char = "")
    expect_equal(as_sumstats(table), stats, ignore_attr = "format")
    expect_equal(as_sumstats(stats), stats, ignore_attr = "format")
    if (!is.na(expected$position)) {
      expect_equal(read_sumstats(path, "chr2:100-100"), stats)
      expect_warning(read_sumstats(path, "2:101-200"), "no variants")
    }
  })
}

test_that("each layout cites its documentation", {
  documentation <- lapply(sumstats_formats, `[[`, "documentation")
  expect_equal(names(Filter(Negate(is.character), documentation)), "other")
})

test_that("`analysis` selects one of several sets of columns", {
  expect_selection <- function(lines, analysis, choices) {
    path <- local_lines(lines)
    expect_input_error(read_sumstats(path), choices)
    expect_equal(read_sumstats(path, analysis = analysis)$z, c(-3, 1))
  }
  expect_selection(
    c("chr pos ref alt beta_meta beta_EUR se_meta se_EUR", "1 5 A G 1 -3 1 1", "1 6 A G 2 1 1 1"),
    "eur", "meta, EUR"
  )
  expect_selection(c(
    "CHROM GENPOS ID ALLELE0 ALLELE1 BETA.Y1 SE.Y1 BETA.Y2 SE.Y2",
    "1 5 a A G 1 1 -3 1", "1 6 b A G 2 1 1 1"
  ), "Y2", "Y1, Y2")
  expect_selection(c("ZSCORE.P1 ZSCORE.P2", "2 -3", "0 1"), "ZSCORE.P2", "ZSCORE.P1, ZSCORE.P2")
  locus <- locus_summary(local_lines(c("Zscore", "8", "7")), create_pair_ld(0.9))
  expect_equal(locus$z, c(8, 7))
})

test_that("`analysis` selects one of several genes", {
  lines <- c(
    "gene_id variant_id slope slope_se", "ENSG1.4 1_5_A_G 1 1", "ENSG12.1 1_5_A_G 2 1",
    "ENSG1.4 1_900_A_G 3 1"
  )
  path <- local_lines(lines)
  expect_input_error(read_sumstats(path), "ENSG1.4, ENSG12.1")
  expect_input_error(locus_summary(utils::read.table(path, header = TRUE)), "2 analyses")
  expect_equal(read_sumstats(path, analysis = "ENSG1")$z, c(1, 3))
  expect_equal(read_sumstats(path, "1:1-10", analysis = "ENSG12.1")$z, 2)
  expect_equal(read_sumstats(path, "1:800-900")$z, 3)
  expect_input_error(read_sumstats(path, analysis = "ENSG2"), "no rows.*ENSG1.4")

  path <- local_lines(c("SNP Z gene tissue", "rs1 1 APOE liver", "rs2 2 APOC1 blood"))
  expect_equal(read_sumstats(path)$z, 1:2)
  expect_equal(read_sumstats(path, columns = c(trait = "tissue"), analysis = "blood")$z, 2)
  expect_input_error(read_sumstats(local_lines(c("SNP Z trait", "a 1 x", "a 2 y"))), "x, y")
})

test_that("a GWAS-VCF gives n from NS, and a row for each ALT", {
  stats <- read_sumstats(local_lines(c(
    "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT study",
    "2 100 . A G . . . ES:SE:NS:ID 0.2:0.05:900:rs1",
    "2 200 rs2 C T,CA . . . ES:SE:NS 0.1,-0.3:0.1,0.15:800"
  )))
  expect_equal(as.list(stats[c("id", "effect_allele", "z", "n")]), list(
    id = c("rs1", "rs2", "rs2"), effect_allele = c("G", "T", "CA"), z = c(4, 1, -2),
    n = c(900, 800, 800)
  ))
})

test_that("alleles of unknown meaning are an error in a file, and beside LD with alleles", {
  study <- get_simulated_study()
  stats <- study$stats[c("id", "effect_allele", "other_allele", "beta", "se")]
  with_alleles <- read_ld(study$ld, study$stats)
  for (names in list(c("A1", "A2"), c("alleleA", "alleleB"), c("Tested", "Baseline"))) {
    names(stats)[2:3] <- names
    expect_input_error(locus_summary(stats, with_alleles), toString(names))
    expect_true(all(locus_summary(stats, study$ld)$variants$in_ld))
    path <- withr::local_tempfile()
    utils::write.csv(stats, path, row.names = FALSE)
    expect_input_error(read_sumstats(path), "which allele")
  }
  swapped <- swap_alleles(study$stats, 1:50)
  names(swapped)[4:5] <- c("AssessedAllele", "OtherAllele")
  expect_equal(
    get_z_weighted_ld(create_locus(swapped, with_alleles)),
    get_z_weighted_ld(create_locus(study$stats, with_alleles))
  )
})

test_that("ADD rows that are conditional on other genetic terms are an error", {
  read_tests <- function(tests) {
    read_sumstats(local_lines(c(
      "#CHROM POS ID REF ALT A1 TEST OBS_CT BETA SE", paste("1 5 rs1 A G G", tests, "900 0.2 0.05")
    )))
  }
  expect_equal(read_tests(c("ADD", "AGE"))$z, 4)
  expect_input_error(read_tests(c("ADD", "AGE", "ADDxAGE")), "ADDxAGE.*interaction")
  expect_input_error(read_tests(c("ADD", "DOMDEV", "GENO_2DF")), "genotypic")
})

test_that("a FINEMAP .z gives its flips, its prior and its minor allele frequencies", {
  header <- "rsid chromosome position allele1 allele2 maf beta se"
  rows <- c("rs1 1 100 A G 0.2 0.12 0.02", "rs2 1 200 C T 0.3 -0.11 0.02")
  path <- local_lines(paste(c(header, rows), c("flip prob", "0 0.01", "1 0.09")))
  expect_equal(read_sumstats(path)$z, c(6, 5.5))
  fit <- fit_sumstats(path, create_pair_ld(0.9))
  aligned <- local_lines(c(header, sub("-", "", rows)))
  locus <- create_locus(aligned, create_pair_ld(0.9), n = 10000)
  expect_equal(pip(fit), pip(finemap(locus, weights = c(1, 9), seed = 1)))
  snp_path <- write_finemap(fit, withr::local_tempfile())[["snp"]]
  written <- read_sumstats(snp_path)
  expect_equal(written$maf[order(written$id)], c(0.2, 0.3))
  expect_null(written$prior_weight)
})
