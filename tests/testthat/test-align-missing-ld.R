study <- get_simulated_study()
stats <- study$stats
complete <- locus_summary(stats, study$ld)

test_that("a variant that the LD lacks keeps its statistics and has a factor of 0", {
  missing_rows <- c(1, 50, 200)
  with_missing_entries <- study$ld
  with_missing_entries[missing_rows, ] <- with_missing_entries[, missing_rows] <- NaN
  with_missing_diagonal <- study$ld[-missing_rows, -missing_rows]
  diag(with_missing_diagonal) <- NA
  other_alleles <- stats
  other_alleles$effect_allele[missing_rows] <- "ACGT"
  sources <- list(
    study$ld[-missing_rows, -missing_rows], with_missing_entries, with_missing_diagonal,
    replace(with_missing_entries, is.na(with_missing_entries), 0), read_ld(study$ld, other_alleles)
  )
  expected_ld <- replace(unname(study$ld), is.na(with_missing_entries), 0)
  for (source in sources) {
    locus <- create_locus(stats, source)
    expect_true(all(locus$variants$kept))
    expect_equal(which(!locus$variants$in_ld), missing_rows)
    expect_equal(get_changed_ids(locus, "kept without LD"), stats$id[missing_rows])
    expect_equal(locus[c("z", "se", "n")], complete[c("z", "se", "n")])
    expect_equal(unname(get_ld_block(locus$ld, 1:200, 1:200)), expected_ld)
  }
  expect_output(print(locus), "Without LD: 3")
})

test_that("an unmatched variant outside the LD's region is dropped", {
  extra <- transform(stats[1:4, ], id = paste0("extra", 1:4), beta = 0)
  extra$position <- max(stats$position) + c(5e3, 5e5, 5e6, 5e3)
  extra$chromosome[4] <- "8"
  for (source in list(study$ld, write_bed(study$panel, stats))) {
    variants <- create_locus(rbind(stats, extra), source)$variants
    expect_equal(variants$kept[201:204], c(TRUE, FALSE, FALSE, FALSE))
    expect_equal(variants$in_ld, 1:204 <= 200)
  }
})

test_that("without positions, unmatched variants are kept only if most variants match", {
  table <- stats[c("id", "beta", "se")]
  expect_equal(sum(create_locus(table, study$ld[1:101, 1:101])$variants$kept), 200)
  locus <- suppressWarnings(create_locus(table, study$ld[1:100, 1:100]))
  expect_equal(which(locus$variants$kept), 1:100)
})

test_that("duplicates without LD are merged, and another allele does not rename a variant", {
  other_allele <- transform(stats[7, ], effect_allele = "ACGT")
  input <- rbind(stats, swap_alleles(stats, 3)[3, ], other_allele)
  locus <- create_locus(input, read_ld(study$ld[-3, -3], stats[-3, ]))
  expect_equal(which(!locus$variants$kept), 201)
  expect_equal(get_changed_ids(locus, "merged"), "rs3")
  extended_id <- paste0("rs7:", stats$other_allele[7], ":ACGT")
  expect_equal(locus$variants$id[c(7, 202)], c("rs7", extended_id))
  expect_warning(locus <- create_locus(data.frame(id = c(1, 1, 2), z = c(8, 4, 9))), "conflicting")
  expect_equal(locus$variants$kept, c(FALSE, FALSE, TRUE))
})

test_that("without `ld`, no variant has LD and no change is logged", {
  expect_silent(locus <- locus_summary(stats))
  expect_equal(nrow(locus$changes), 0)
  expect_equal(locus$variants$in_ld, logical(200))
  expect_equal(locus[c("z", "se", "n")], complete[c("z", "se", "n")])
  expect_identical(
    locus$ld,
    list(values = matrix(1), index = rep(1L, 200), factor = numeric(200), is_genotypes = FALSE)
  )
  expect_input_error(locus_summary(transform(stats, beta = exp(beta))), "odds ratios")
})

test_that("a locus has the study's effect allele frequencies, or else the panel's", {
  input <- swap_alleles(stats, 1:100)
  input$frequency[c(2, 3, 150)] <- c(NA, 0, NA)
  panel_frequency <- unname(colMeans(study$panel)) / 2
  expected <- replace(
    input$frequency, c(2, 3, 150), c(1 - panel_frequency[2:3], panel_frequency[150])
  )
  expect_equal(create_locus(input, write_bed(study$panel, stats))$frequency, expected)
  expect_equal(which(is.na(locus_summary(input)$frequency)), c(2, 3, 150))
  expect_true(complete$has_se)
  from_z <- locus_summary(create_z_table(c(8, 7)), create_pair_ld(0.9), n = 1000)
  expect_identical(from_z[c("frequency", "has_se")], list(frequency = NULL, has_se = FALSE))
})

test_that("every constructor reports which variants have LD", {
  expect_true(all(locus_joint(est_log_ors, solve(est_cov_mat))$variants$in_ld))
  small <- simulate_small_study()
  small$genotypes[, 3] <- 1
  locus <- suppressMessages(locus_genotypes(small$genotypes, small$quantitative))
  expect_equal(locus$variants$in_ld, 1:8 != 3)
  expect_equal(locus$frequency, unname(colMeans(small$genotypes)[-3]) / 2)
  expect_null(locus_genotypes(small$genotypes[, -3] - 1, small$quantitative)$frequency)
})
