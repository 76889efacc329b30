# In every format, allele G of rs1 (A/G, at 2:100) has beta 0.2 and se 0.05.
formats <- list(
  "GWAS-SSF" = c(
    paste(
      "chromosome base_pair_location effect_allele other_allele odds_ratio standard_error",
      "effect_allele_frequency neg_log_10_p_value variant_id rsid"
    ),
    "2 100 G A 1.221403 0.05 #NA 4.198 2_100_A_G rs1"
  ),
  "GWAS-VCF" = c(
    "##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT study",
    "2 100 rs1 A G . PASS . ES:SE:LP:ID 0.2:0.05:4.198:rs1", "2 200 rs2 C T . PASS . SE:ES 0.1:0.3"
  ),
  "PLINK 2" = c(
    "#CHROM POS ID REF ALT A1 FIRTH? TEST OBS_CT OR LOG(OR)_SE Z_STAT P",
    "2 100 rs1 G A G N AGE 900 3 0.1 11 1e-27", "2 100 rs1 G A G N ADD 900 1.221403 0.05 4 6.3e-5"
  ),
  "PLINK 1.9" = c(
    "CHR SNP BP A1 F_A F_U A2 CHISQ P OR", "2 rs1 100 G 0.3 0.26 A 16 6.3e-5 1.221403"
  ),
  "REGENIE" = c(
    "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA",
    "2 100 rs1 A G 0.3 900 ADD 0.2 0.05 16 4.198 NA"
  ),
  "SAIGE" = c(
    "CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE Tstat var p.value N_case N_ctrl",
    "2 100 rs1 A G 0.3 0.2 0.05 80 400 6.3e-5 400 500"
  ),
  "BOLT-LMM" = c(
    "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ F_MISS BETA SE P_BOLT_LMM_INF P_BOLT_LMM",
    "rs1 2 100 0.0001 G A 0.3 0 0.2 0.05 6.3E-05 5.0E-05"
  ),
  "METAL" = c(
    "MarkerName Allele1 Allele2 Effect StdErr log(P) Direction", "rs1 g a 0.2 0.05 -4.198 ++"
  ),
  "GCTA" = c("SNP A1 A2 freq b se p N", "rs1 G A 0.3 0.2 0.05 6.3e-5 900"),
  "fastGWA" = c(
    "CHR SNP POS A1 A2 N AF1 T SE_T P_noSPA BETA SE P CONVERGE",
    "2 rs1 100 G A 900 0.3 80 20 6e-5 0.2 0.05 6.3e-5 1"
  ),
  "FinnGen" = c(
    "#chrom pos ref alt rsids nearest_genes pval mlogp beta sebeta af_alt",
    "2 100 A G rs1 GENE 6.3e-5 4.198 0.2 0.05 0.3"
  ),
  "BCAC" = c(
    "var_name phase3_1kg_id chr position_b37 a0 a1 bcac_icogs2_beta bcac_icogs2_se",
    "2_100_A_G rs1 2 100 A G 0.2 0.05", "2_200_C_T NULL 2 200 C T NULL NULL"
  )
)

absent_columns <- list(
  "GWAS-SSF" = "n", "GWAS-VCF" = "n", "PLINK 1.9" = "n", "BOLT-LMM" = "n", "FinnGen" = "n",
  "METAL" = c("position", "n"), "GCTA" = "position", "BCAC" = c("n", "neg_log10_p")
)

for (format in names(formats)) {
  test_that(paste(format, "gives the effect allele, beta, se, position, n and p"), {
    for (sep in c(" ", "\t")) {
      stats <- read_sumstats(local_lines(gsub(" ", sep, formats[[format]])))
      expect_equal(attr(stats, "format"), format)
      first <- as.list(stats[1, ])
      expect_equal(first[c("id", "effect_allele", "other_allele")], list(
        id = "rs1", effect_allele = "G", other_allele = "A"
      ))
      expect_equal(
        unlist(first[c("beta", "se", "z")]), c(beta = 0.2, se = 0.05, z = 4), tolerance = 1e-5
      )
      expected <- c(position = 100, n = 900, neg_log10_p = 4.2)
      expected[absent_columns[[format]]] <- NA
      expect_equal(unlist(first[c("position", "n")]), expected[c("position", "n")])
      expect_equal(round(first$neg_log10_p, 2), expected[["neg_log10_p"]])
    }
  })
}

test_that("a column absent from a format is derived from the others, or is NA", {
  plink <- read_sumstats(local_lines(c(
    " CHR  SNP   BP  A1  TEST  NMISS     OR  STAT       P ",
    "  23  rs1  100   T   ADD    900  0.8187    -4  6.3e-5 "
  )))
  expect_equal(plink$se, 0.05, tolerance = 1e-3)
  expect_equal(c(plink$chromosome, plink$effect_allele, plink$other_allele), c("X", "T", NA))
  metal <- read_sumstats(
    local_lines(c("MarkerName Allele1 Allele2 Weight Zscore", "rs1 a g 900 -4"))
  )
  expect_equal(c(metal$beta, metal$z, metal$n), c(NA, -4, 900))
  limits <- read_sumstats(local_lines(c("rsid OR L95 U95", "rs1 1.221403 1.107386 1.347159")))
  expect_equal(limits$se, 0.05, tolerance = 1e-4)
  finemap <- read_sumstats(local_lines(c(
    "rsid chromosome position allele1 allele2 maf beta se", "rs1 02 100 A G 0.3 0.2 0.05"
  )))
  expect_equal(c(finemap$chromosome, finemap$effect_allele, finemap$allele2), c("2", NA, "G"))
})

test_that("p-values below the smallest double keep their value", {
  p <- c("1.2E-400", "3e-330", "1e-20000", "0.05")
  for (rows in list(1:4, c(2, 4))) {
    stats <- read_sumstats(local_lines(c("SNP BETA SE P", paste0("rs", 1:4, " -0.5 NA ", p)[rows])))
    expected <- c(400 - log10(1.2), 330 - log10(3), 20000, -log10(0.05))[rows]
    expect_equal(-(pnorm(stats$z, log.p = TRUE) + log(2)) / log(10), expected, tolerance = 1e-8)
  }
})

test_that("an unknown layout, or one of several analyses, must be specified", {
  path <- local_lines(c("SNP A1 A2 EFFECT SE", "rs1 G A 0.2 0.05"))
  expect_input_error(read_sumstats(path), "no signed effect")
  expect_input_error(read_sumstats(path, columns = c(beta = "EFFECT")), "which allele")
  expect_input_error(read_sumstats(path, columns = c(beta = "B")), "header has only")
  expect_input_error(read_sumstats(path, columns = c(bet = "EFFECT")), "names among")
  stats <- read_sumstats(
    path, columns = c(beta = "effect", effect_allele = "A2", other_allele = "A1")
  )
  expect_equal(c(stats$effect_allele, stats$beta), c("A", "0.2"))

  bcac <- local_lines(paste(formats$BCAC, c("bcac_onco2_beta bcac_onco2_se", "0.4 0.1", "0 1")))
  expect_input_error(read_sumstats(bcac), "bcac_icogs2, bcac_onco2")
  stats <- read_sumstats(bcac, analysis = "bcac_onco2")
  expect_equal(stats$beta, c(0.4, 0))
  expect_equal(stats$id, c("rs1", "2_200_C_T"))
})

test_that("a linear model's effects become log odds ratios", {
  stats <- read_sumstats(local_lines(formats$`BOLT-LMM`), case_fraction = 0.2)
  expect_equal(c(stats$beta, stats$se, stats$z), c(1.25, 0.3125, 4))
})

clean <- c(
  "SNP\tCHR\tBP\tEA\tNEA\tBETA\tSE", "rs1\t1\t1500000\tT\tC\t-0.2\t0.05",
  "rs2\tX\t200\tT\tG\t0.125\t0.5"
)

test_that("variations in separator, encoding and layout give the same table", {
  expected <- read_sumstats(local_lines(clean))
  expect_equal(c(expected$position, expected$beta), c(1500000, 200, -0.2, 0.125))
  variations <- list(
    commas = gsub("\t", ",", clean),
    german = chartr("\t.", ";,", clean),
    crlf = paste0(clean, "\r"),
    bom = replace(clean, 1, paste0("\ufeff", clean[1])),
    lower = tolower(clean),
    title = c("Table 1: beta, by SNP", "", clean[1:2], "", clean[3], ""),
    chr = sub("\t(1|X)\t", "\tchr\\1\t", clean),
    quoted = paste0("\"", gsub("\t", "\",\"", clean), "\""),
    empty_cells = c(clean[1:2], "\t\t\t\t\t\t", clean[3]),
    blanks = c(clean[1:2], "  ", "# a note", clean[3]),
    own_header = c(clean[1], gsub("\t", " ", clean[-1])),
    joined = clean[c(1, 2, 1, 3)],
    thousands = sub("1500000", "1,500,000", clean),
    minus = sub("-", "\u2212", clean),
    row_names = paste0(c("", "1\t", "2\t"), clean),
    trailing = paste0(clean, "\t")
  )
  for (name in names(variations)) {
    expect_equal(read_sumstats(local_lines(variations[[name]])), expected, info = name)
  }
})

test_that("a region selects the same rows as text and as a data frame", {
  path <- get_example_path("simulated.regenie.gz")
  all <- read_sumstats(path)
  expected_ids <- all$id[all$chromosome == "2" & all$position >= 1e6 & all$position <= 1.1e6]
  regions <- list("chr2:1,000,000-1,100,000", data.frame(chromosome = 2, start = 1e6, end = 1.1e6))
  expect_gt(length(expected_ids), 0)
  for (region in regions) expect_equal(read_sumstats(path, region)$id, expected_ids)
  expect_equal(nrow(read_sumstats(path, c("1", "3"))), 500)
  expect_warning(read_sumstats(path, "9"), "no variants")
  expect_input_error(read_sumstats(path, "2:9-1"), "start")
  expect_input_error(read_sumstats(local_lines(formats$METAL), "2"), "no positions")
})

test_that("corrupted files are rejected with the cause", {
  expect_input_error(read_sumstats(tempfile()), "does not exist")
  expect_input_error(read_sumstats(tempdir()), "is a directory")
  expect_input_error(read_sumstats(local_lines(character())), "empty")
  expect_input_error(read_sumstats(local_lines(clean[1])), "no variants")
  expect_input_error(read_sumstats(local_lines(c(clean, "rs3\t1\t30"))), "truncated")
  expect_input_error(
    read_sumstats(local_lines(append(clean, "rs3\t1", 1))), "Line 2.*2 fields, not 7"
  )
  expect_input_error(read_sumstats(local_lines(sub("0.125", "high", clean))), "`BETA`.*row 2.*high")
  expect_input_error(read_sumstats(local_lines(sub("0.125", "0,125", clean))), "0,125")
  expect_input_error(read_sumstats(local_lines(sub("BETA", "OR", clean))), "negative")
  expect_input_error(read_sumstats(local_lines(sub("NEA", "SE", clean))), "Two columns")

  truncated_path <- withr::local_tempfile(fileext = ".gz")
  file_bytes <- readBin(get_example_path("simulated.regenie.gz"), "raw", 1e6)
  for (bytes in c(12, 5000, length(file_bytes) - 3)) {
    writeBin(file_bytes[seq_len(bytes)], truncated_path)
    expect_input_error(read_sumstats(truncated_path), "truncated")
  }
  writeBin(iconv(paste(clean, collapse = "\n"), to = "UTF-16LE", toRaw = TRUE)[[1]], truncated_path)
  expect_input_error(read_sumstats(truncated_path), "UTF-8")
})

test_that("the size limit counts a file's uncompressed text", {
  withr::local_options(lapmap.max_bytes = 30000)
  expect_error(
    read_sumstats(get_example_path("simulated.regenie.gz")), class = "lapmap_error_too_large"
  )
})

test_that("a file of many blocks keeps its order, its rare values and its line numbers", {
  count <- 30000
  beta <- withr::with_seed(1, round(rnorm(count), 4))
  p <- replace(rep("0.1", count), c(5, 29000), c("1e-400", "2.5E-1000"))
  id <- paste0("rs", seq_len(count))
  rows <- paste(replace(id, 25000, "."), paste0("v", seq_len(count)), beta, 0.5, p)
  header <- c(rep("## a comment of some length", 6000), "", "rsid variant_id BETA SE P")
  for (threads in 1:2) {
    withr::local_options(lapmap.threads = threads)
    stats <- read_sumstats(local_lines(c(header, rows)))
    expect_equal(stats$id, replace(id, 25000, "v25000"))
    expect_equal(stats$beta, beta)
    expect_equal(stats$neg_log10_p, replace(rep(1, count), c(5, 29000), c(400, 1000 - log10(2.5))))
    final_rows <- c("a a \u22120.25 0.5 0.1", "b b 1 #DIV/0! 0.1")
    stats <- read_sumstats(local_lines(c(header, rows, final_rows)))
    expect_equal(stats$beta, c(beta, -0.25, 1))
    expect_equal(stats$se, c(rep(0.5, count + 1), NA))
    corrupted <- paste0(c(header, replace(rows, c(20000, 29999), "a b")), "\r")
    expect_input_error(read_sumstats(local_lines(corrupted)), "Line 26002 .* 2 fields")
  }
})

test_that("any number of comments is skipped, and so is a row that is commented out", {
  expected <- read_sumstats(local_lines(clean))
  variations <- list(
    many = c(paste("# note", 1:500), clean),
    listing = c("# Columns: SNP CHR BP EA NEA BETA SE P N", clean),
    same_listing = c(paste0("#", clean[1]), clean),
    commented_header = c("# a note", paste("#", clean[1]), clean[-1]),
    commented_row = append(clean, "#rs3\t1\t5\tT\tC\t1\t1", 2)
  )
  for (name in names(variations)) {
    expect_equal(read_sumstats(local_lines(variations[[name]])), expected, info = name)
  }
})

test_that("a row that is not a variant, or has lost digits, is an error that names its line", {
  total <- "Total\t\t\t\t\t0.1\t0.55"
  expect_input_error(read_sumstats(local_lines(c(clean, total))), "Line 4.*Total")
  for (position in c("1.23E+08", "1.23457e+08", "1,23E+08")) {
    path <- local_lines(sub("200", position, clean))
    expect_input_error(read_sumstats(path), "Line 3.*rounded")
    expect_input_error(read_sumstats(path, "X:5-6"), "Line 3.*rounded")
  }
  path <- local_lines(c("SNP CHR BP Z", paste0("rs", 1:9, " 1 1.23e+08 1")))
  expect_input_error(read_sumstats(path), "rounded")
  path <- local_lines(c("SNP CHR BP Z", "a 1 1e+05 1", "b 1 1.23456789E+08 1"))
  expect_equal(read_sumstats(path)$position, c(1e5, 123456789))
  unnamed_field <- c("CHR SNP POS BETA SE", sprintf("7 rs%d 0 %d 0.2 0.1", 1:3, 1:3))
  expect_input_error(read_sumstats(local_lines(unnamed_field)), "Line 2.*6 fields, not 5")
  unnamed_field <- c("SNP POS BETA SE", sprintf("rs%d 0 %d 0.2 0.1", 1:3, 1:3))
  expect_input_error(read_sumstats(local_lines(unnamed_field)), "Line 2.*5 fields, not 4")
})

test_that("a point separates thousands beside decimal commas, and a doubled quote is one", {
  stats <- read_sumstats(local_lines(c(
    "SNP;CHR;BP;BETA;SE;N", "\"a\"\"b\";1;123.000;0,2;0,05;20.000", "c;1;1.123.001;0,1;0,05;900"
  )))
  expect_equal(as.list(stats[c("id", "position", "n")]), list(
    id = c("a\"b", "c"), position = c(123000, 1123001), n = c(20000, 900)
  ))
})

test_that("a missing final newline gives a warning, as it is the only trace of some cuts", {
  path <- withr::local_tempfile()
  cat(paste(clean, collapse = "\n"), file = path)
  expect_warning(stats <- read_sumstats(path), "truncated")
  expect_equal(stats, expect_silent(read_sumstats(local_lines(clean))))
})

test_that("with a region the size limit counts only its rows, and Inf removes the limit", {
  path <- get_example_path("simulated.regenie.gz")
  withr::local_options(lapmap.max_bytes = 30000)
  expect_gt(nrow(read_sumstats(path, "2:1e6-1.1e6")), 0)
  withr::local_options(lapmap.max_bytes = Inf)
  stats <- read_sumstats(path)
  expect_equal(scan_sumstats(path), stats[c("chromosome", "position", "z")])
})

test_that("ids that are created on access behave as an ordinary character vector", {
  expected <- c(paste0("rs", 1:50), "r\u00e9f")
  path <- local_lines(c("id z", paste(expected, 1)))
  read_ids <- function() read_sumstats(path)$id
  expect_identical(read_ids()[c(51, 2, 2, NA)], expected[c(51, 2, 2, NA)])
  expect_identical(serialize(read_ids(), NULL), serialize(expected, NULL))
  expect_identical(data.table::chmatch(rev(expected), read_ids()), 51:1)
  expect_identical(sort(read_ids()), sort(expected))
  ids <- read_ids()
  edited <- replace(ids, 3, "")
  expect_identical(list(ids, edited), list(expected, replace(expected, 3, "")))
  table <- data.table::setDT(read_sumstats(path))
  data.table::set(table, 3L, "id", "")
  expect_identical(data.table::setorderv(table, "id")$id, sort(edited, method = "radix"))
  ids <- read_ids()
  withr::defer(gctorture(FALSE))
  gctorture(TRUE)
  pasted <- paste(ids[1:5], ids[6:10])
  gctorture(FALSE)
  expect_identical(pasted, paste(expected[1:5], expected[6:10]))
})
