r <- cor(get_fixture_haplotypes()[, 1:20])
ids <- paste0("rs", 1:20)
stats <- data.frame(
  id = ids, chromosome = "2", position = 10000 * 1:20, effect_allele = "G", other_allele = "A",
  beta = 0.06 * r[, 10], se = 0.01
)
swapped_stats <- swap_alleles(stats, c(2, 9, 10))
expected_weighted_ld <- get_z_weighted_ld(create_locus(stats, r))

local_csv <- function(table, ..., env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".csv", .local_envir = env)
  utils::write.csv(table, path, na = "", ...)
  path
}

test_that("a .bcor is read at every precision, with its missing values", {
  path <- withr::local_tempfile(fileext = ".bcor")
  for (width in c(1, 2, 4, 8)) {
    actual <- as.matrix(read_ld(write_bcor(replace(r, 3, NA), path, width)))
    expect_identical(dimnames(actual), list(ids, ids))
    expect_identical(which(is.na(actual)), c(3L, 41L))
    expect_within(actual[-c(3, 41)], r[-c(3, 41)], max(2^(1 - 8 * width), 1e-15) * 1.01)
  }
})

test_that("only the required part of a .bcor or an .npz is read, and its alleles are aligned", {
  bcor <- write_bcor(r, withr::local_tempfile(fileext = ".bcor"))
  for (path in c(bcor, get_genotype_fixture("polyfun.npz"))) {
    expect_within(as.matrix(read_ld(path)), r, 1e-7)
    regions <- c("2:30000-50000", "2:190000-200000")
    expect_within(as.matrix(read_ld(path, region = regions)), r[c(3:5, 19:20), c(3:5, 19:20)], 1e-7)
    locus <- create_locus(swapped_stats[8:15, ], path)
    expect_identical(dim(locus$ld$values), c(8L, 8L))
    expect_within(get_z_weighted_ld(locus), expected_weighted_ld[8:15, 8:15], 1e-5)
  }
})

test_that("an .npz needs a list of all its variants", {
  prefix <- local_genotype_fixtures("polyfun")
  writeLines(utils::head(readLines(paste0(prefix, ".gz")), -1), paste0(prefix, ".gz"))
  expect_input_error(read_ld(paste0(prefix, ".npz")), "has 20 variants.* has 19")
  unlink(paste0(prefix, ".gz"))
  expect_input_error(read_ld(paste0(prefix, ".npz")), "needs its variants")
  expect_within(as.matrix(read_ld(paste0(prefix, ".npz"), ids)), r, 1e-7)
})

test_that("the counted alleles of PLINK 2's .vcor are used", {
  sign <- rep(c(1, -1, -1, 1), 5)
  alleles <- list(counted = ifelse(sign > 0, "G", "A"), other = ifelse(sign > 0, "A", "G"))
  pairs <- which(upper.tri(r), arr.ind = TRUE)
  layouts <- list(
    c(MAJ = "counted"), c(REF = "counted", ALT = "other"), c(REF = "other", MAJ = "counted")
  )
  for (layout in layouts) {
    variants <- do.call(paste, c(stats[c("chromosome", "position", "id")], alleles[layout]))
    keys <- outer(c("CHROM", "POS", "ID", names(layout)), c("_A", "_B"), paste0)
    lines <- c(
      paste0("#", paste(c(keys, "UNPHASED_R"), collapse = " ")),
      paste(variants[pairs[, 1]], variants[pairs[, 2]], (r * tcrossprod(sign))[pairs])
    )
    # Weak statistics cannot reveal the signs.
    weak_stats <- replace(swapped_stats, "se", 1)
    locus <- create_locus(weak_stats, local_lines(chartr(" ", "\t", lines), ".vcor"))
    expect_equal(get_z_weighted_ld(locus), expected_weighted_ld / 1e4)
  }
})

test_that("a matrix is read as spreadsheets save it", {
  for (labels in list(ids, as.character(1001:1020), as.character(1:20), paste0("2:", 1:20))) {
    named <- `dimnames<-`(r, list(labels, labels))
    tables <- list(
      named, replace(named, upper.tri(r), NA), replace(named, lower.tri(r), NA), named[, 20:1],
      replace(named, upper.tri(r), NA)[, c(2:20, 1)]
    )
    for (table in tables) {
      expect_equal(as.matrix(read_ld(local_csv(table))), named)
      expect_equal(as.matrix(read_ld(utils::read.csv(local_csv(table)))), named)
    }
    expect_equal(unname(as.matrix(read_ld(local_csv(named, row.names = FALSE)))), r)
    expect_input_error(read_ld(local_csv(named[-20, ])), "truncated")
    expect_input_error(read_ld(local_csv(named[1:15, ])), "truncated")
  }
})

test_that("a triangle with ids may omit its empty cells, and ids may be in any column", {
  named <- `dimnames<-`(r, list(ids, ids))
  lines <- readLines(local_csv(replace(named, upper.tri(r), NA)))
  for (rows in list(2:21, 17:21)) {
    trimmed <- replace(lines, rows, sub(",+$", "", lines[rows]))
    expect_equal(as.matrix(read_ld(local_lines(trimmed))), named)
    expect_input_error(read_ld(local_lines(trimmed[-21])), "truncated")
  }
  table <- data.frame(`colnames<-`(r, toupper(ids)), snp = ids)
  expect_equal(as.matrix(read_ld(local_csv(table, row.names = FALSE))), named)
  names(table)[21] <- ""
  expect_equal(as.matrix(read_ld(local_csv(table, row.names = FALSE))), named)
})

test_that("further columns describe the variants", {
  matrix <- `colnames<-`(r, ids)
  description <- data.frame(CHR = 2, BP = stats$position, A1 = "G", A2 = "A", MAF = 0.2, gene = "x")
  tables <- list(
    data.frame(SNP = ids, description, matrix), data.frame(description, rsid = ids, matrix[, 20:1]),
    data.frame(SNP = ids, matrix, description)
  )
  for (table in tables) {
    for (ld in list(table, local_csv(table, row.names = FALSE), local_csv(table))) {
      expect_equal(get_z_weighted_ld(create_locus(swapped_stats, ld)), expected_weighted_ld)
    }
    expect_input_error(read_ld(local_csv(table[1:18, ], row.names = FALSE)), "truncated")
  }
})

test_that("comments above a matrix are skipped", {
  rows <- apply(r, 1, paste, collapse = " ")
  for (count in c(1, 40)) {
    path <- local_lines(c(rep("# LD, from a panel", count), rows))
    expect_equal(unname(as.matrix(read_ld(path))), r)
  }
})

test_that("a .z beside a matrix gives its ids, with or without a header", {
  path <- local_lines(apply(r[20:1, 20:1], 1, paste, collapse = " "), ".ld")
  z_path <- sub("ld$", "z", path)
  withr::defer(unlink(z_path))
  ldstore_lines <- c("rsid chromosome position allele1 allele2", paste(rev(ids), 2, 20:1, "A G"))
  for (lines in list(paste(rev(ids), 1.5), ldstore_lines)) {
    writeLines(lines, z_path)
    expect_equal(get_correlations(create_locus(stats, path)), r)
  }
  writeLines("unrelated text", z_path)
  expect_null(read_ld(path)$variants)
})
