study <- get_simulated_study()
variants <- study$stats[1:30, ]
genotypes <- study$panel[, 1:30]
r <- unname(cor(genotypes))
read_correlations <- function(ld) get_correlations(create_locus(variants, ld))

test_that("genotypes give their correlations, over the individuals in which both are called", {
  incomplete <- withr::with_seed(1, replace(genotypes, sample(length(genotypes), 300), NA))
  for (write_file in c(write_bed, write_genotype_vcf)) {
    actual <- as.matrix(read_ld(write_file(incomplete, variants)))
    expect_equal(unname(actual), unname(cor(incomplete, use = "pairwise.complete.obs")))
    locus <- locus_summary(variants[c(25, 3, 4), ], write_file(genotypes, variants))
    expect_equal(get_correlations(locus), r[c(25, 3, 4), c(25, 3, 4)])
    expect_equal(locus$ld_size, 501)
    expect_equal(ncol(locus$ld$values), 3)
  }
  prefix <- sub(".bed$", "", write_bed(genotypes, variants))
  expect_equal(locus_summary(variants, prefix, ld_size = Inf)$ld_size, Inf)
})

test_that("a locus with missing calls has valid LD that is nearer the truth than pairwise LD", {
  withr::local_seed(1)
  complete <- study$genotypes[1:3000, ]
  missing_rates <- rep(runif(200, 0, 0.3), each = 3000)
  incomplete <- replace(complete, runif(length(complete)) < missing_rates, NA)
  panel <- read_ld(write_bed(incomplete, study$stats))
  expected <- unname(cor(complete))
  actual <- get_correlations(create_locus(study$stats, panel))
  expect_within(sum(actual * expected) / sum(expected^2), 1, 0.003)
  expect_lt(norm(actual - expected, "F"), norm(as.matrix(panel) - expected, "F"))
  expect_gt(min(eigen(actual, only.values = TRUE)$values), -1e-10)
  recoded_panel <- write_bed(2 - incomplete, swap_alleles(study$stats, 1:200))
  expect_equal(get_correlations(create_locus(study$stats, recoded_panel)), actual)
  stats <- create_z_table(25 * expected[, study$causal], effect_allele = study$stats$effect_allele)
  fit <- fit_sumstats(stats, panel, n = 1e5, ld_size = Inf)
  expect_one_signal(fit, stats$id[study$causal])
})

test_that("missing calls do not bias a weak correlation", {
  withr::local_seed(1)
  for (shared_fraction in c(0.3, 0.6, 0.9, 1)) {
    first <- rbinom(20000, 2, 0.3)
    complete <- cbind(first, ifelse(runif(20000) < shared_fraction, first, sample(first)))
    panel <- write_bed(replace(complete, runif(40000) < 0.3, NA), variants[1:2, ])
    # Mean imputation multiplies r by 0.7.
    ratio <- get_correlations(create_locus(variants[1:2, ], panel))[1, 2] / cor(complete)[1, 2]
    expect_within(ratio, 1, 0.07)
  }
})

test_that("`samples` selects samples", {
  for (path in c(write_bed(genotypes, variants), write_genotype_vcf(genotypes, variants))) {
    ld <- read_ld(path, samples = paste0("p", 101:300))
    expect_equal(unname(as.matrix(ld)), unname(cor(genotypes[101:300, ])))
    expect_input_error(read_ld(path, samples = c("p1", "p2", "p3", "nobody")), "nobody")
  }
})

test_that("a corrupted PLINK file set is rejected", {
  bed <- write_bed(genotypes, variants)
  bytes <- readBin(bed, "raw", 1e6)
  writeBin(head(bytes, -1), bed)
  expect_input_error(read_ld(bed), "truncated")
  writeBin(replace(bytes, 3, as.raw(0)), bed)
  expect_input_error(read_ld(bed), "variant-major")
  writeBin(bytes, bed)
  withr::with_options(
    list(lapmap.max_bytes = 3000),
    expect_error(locus_summary(variants, bed), class = "lapmap_error_too_large")
  )
  unlink(sub("bed$", "fam", bed))
  expect_input_error(read_ld(bed), "fam' does not exist")
})

test_that("text matrices are read in every shape", {
  rows <- apply(r, 1, paste, collapse = "\t")
  named <- withr::local_tempfile(fileext = ".csv")
  write.csv(structure(r[30:1, 30:1], dimnames = rep(list(rev(variants$id)), 2)), named)
  files <- list(
    local_lines(rows, ".ld"), local_lines(paste0(gsub("\t", " ", rows), " \r"), ".ld"),
    local_lines(c("LD", "", chartr("\t.", ";,", rows))),
    local_lines(vapply(1:30, function(i) paste(r[i, 1:i], collapse = "\t"), "")),
    local_lines(c(paste(variants$id, collapse = "\t"), rows)),
    local_lines(paste(variants$id, rows, sep = "\t")), named
  )
  for (path in files) expect_equal(read_correlations(path), r)
  expect_input_error(read_ld(local_lines(rows[-30])), "29 rows and 30 columns")
  expect_input_error(read_ld(local_lines(c(rows[-30], substr(rows[30], 1, 50)))), "truncated")
  expect_input_error(read_ld(local_lines(sub("\t", "\tx", rows))), "numbers|square")
})

test_that("every entry of a large text matrix is read into the correct row and column", {
  values <- matrix(seq_len(203^2) / 1e5, 203)
  values[200, 7] <- NA
  rows <- apply(values, 1, paste, collapse = " ")
  ids <- paste0("v", 203:1)
  expect_equal(unname(as.matrix(read_ld(local_lines(rows)))), values)
  for (lines in list(paste(ids, rows), chartr(" .", ";,", paste(ids, rows)))) {
    expect_equal(as.matrix(read_ld(local_lines(lines))), `dimnames<-`(values, list(ids, ids)))
  }
  corrupted <- charToRaw(paste0(ids, " ", rows, "\n", collapse = ""))
  corrupted[utils::tail(which(corrupted == charToRaw("v")), 2)] <- as.raw(c(0xff, 0))
  writeBin(corrupted, path <- withr::local_tempfile())
  expect_equal(rownames(as.matrix(read_ld(path)))[202:203], c("\ufffd2", "1"))
  expect_input_error(read_ld(local_lines(c(rows, rows[1]))), "204 rows and 203 columns")
})

test_that("binary matrices are distinguished by their size", {
  path <- withr::local_tempfile(fileext = ".ld.bin")
  for (size in c(4, 8)) {
    for (entries in list(c(r), r[upper.tri(r, diag = TRUE)])) {
      writeBin(entries, path, size)
      expect_equal(read_correlations(path), r, tolerance = 1e-6)
      writeBin(entries[-1], path, size)
      expect_input_error(read_ld(path), "truncated")
    }
  }
})

test_that("ids and alleles come from a matrix's sidecar file", {
  rows <- apply(r[30:1, 30:1], 1, paste, collapse = "\t")
  vcor <- local_lines(rows, ".unphased.vcor1")
  writeLines(rev(variants$id), paste0(vcor, ".vars"))
  expect_equal(read_correlations(vcor), r)
  ld <- local_lines(rows, ".ld")
  write_bed(genotypes[, 30:1], variants[30:1, ], sub(".ld$", "", ld))
  expected <- get_z_weighted_ld(locus_summary(variants, r))
  expect_equal(get_z_weighted_ld(create_locus(swap_alleles(variants, c(2, 9)), ld)), expected)
  expect_input_error(read_ld(ld, variants = c("a", "b")), "has 2 variants")
})

test_that("lists of pairs must be complete, and squared correlations are rejected", {
  pair_indices <- which(upper.tri(r), arr.ind = TRUE)
  pairs <- c(
    "SNP_A SNP_B R",
    paste(variants$id[pair_indices[, 1]], variants$id[pair_indices[, 2]], r[pair_indices])
  )
  expect_equal(read_correlations(local_lines(pairs, ".ld")), r)
  expect_input_error(read_ld(local_lines(pairs[-5], ".ld")), "only some pairs")
  expect_input_error(read_ld(local_lines(sub(" R$", " R2", pairs), ".ld")), "squared")
  expect_input_error(read_ld(local_lines("1", ".vcor2")), "squared")
  expect_input_error(read_ld(local_lines("x", ".bcf")), "does not read")
})
