# Input errors from public bug reports, each as a minimal example and inside a simulated locus.

study <- get_simulated_study()
stats <- study$stats
without_alleles <- stats[c("id", "beta", "se", "n")]
causal <- study$causal
causal_id <- stats$id[causal]
proxy <- study$proxy
bed <- write_bed(study$panel, stats)

two_snps <- data.frame(
  id = c("rs1", "rs2"), chromosome = 1, position = c(100, 200),
  effect_allele = c("G", "T"), other_allele = c("A", "C"), beta = c(0.16, 0.144), se = 0.02
)
two_ld <- read_ld(create_pair_ld(0.9), two_snps)
two_pips <- pip(fit_sumstats(two_snps, two_ld))
clean_pips <- pip(fit_sumstats(stats, bed))

test_that("the valid inputs have one signal", {
  expect_one_signal(fit_sumstats(two_snps, two_ld), "rs1")
  expect_one_signal(fit_sumstats(stats, study$ld), causal_id)
  expect_one_signal(fit_sumstats(stats, bed), causal_id)
})

test_that("swapped alleles and the other strand are aligned", {
  for (input in list(swap_alleles(two_snps, 2), flip_strand(swap_alleles(two_snps, 2), 2))) {
    fit <- fit_sumstats(input, two_ld)
    expect_equal(pip(fit), two_pips, tolerance = 1e-4)
    expect_equal(get_changed_ids(fit, "flipped"), "rs2")
  }
  fit <- fit_sumstats(flip_strand(swap_alleles(stats, seq(1, 200, 2)), seq(1, 200, 3)), bed)
  expect_within(pip(fit), clean_pips, 0.03)
})

test_that("a matrix of squared correlations is rejected", {
  expect_input_error(
    locus_summary(create_z_table(c(8, -6.4)), create_pair_ld(0.64), n = 10000), "looks squared"
  )
  expect_input_error(locus_summary(stats, study$ld^2), "looks squared")
  expect_input_error(
    locus_summary(transform(without_alleles, beta = abs(beta)), study$ld^2), "looks squared"
  )
  expect_input_error(locus_summary(stats, abs(study$ld)), "looks squared")
})

test_that("a missing z, or an infinite or zero se, drops the variant", {
  input <- c(list(create_z_table(c(10, NA))), lapply(c(Inf, 0, NA), function(invalid_se) {
    data.frame(id = c("rs1", "rs2"), beta = 0.2, se = c(0.02, invalid_se))
  }))
  for (table in input) {
    expect_message(locus_summary(table, create_pair_ld(0.9)), "dropped 1.*rs2")
    expect_equal(
      pip(fit_sumstats(table, create_pair_ld(0.9))), c(rs1 = 1, rs2 = NA), tolerance = 1e-6
    )
  }
  stats$se[proxy] <- 0
  fit <- fit_sumstats(stats, study$ld)
  expect_equal(unname(which(is.na(pip(fit)))), proxy)
  expect_one_signal(fit, causal_id)
})

test_that("statistics in another order are joined on ids", {
  ld <- toeplitz(c(1, 0.9, 0.81))
  dimnames(ld) <- rep(list(paste0("rs", 1:3)), 2)
  table <- create_z_table(c(10, 9, 8.1))
  expect_equal(
    pip(fit_sumstats(table[c(2, 3, 1), ], ld)), pip(fit_sumstats(table, ld))[c(2, 3, 1)],
    tolerance = 1e-4
  )
  fit <- fit_sumstats(stats[order(stats$se), ], study$ld)
  expect_named(pip(fit), stats$id[order(stats$se)])
  expect_one_signal(fit, causal_id)
})

test_that("odds ratios are logged if named, and rejected as betas", {
  ratios <- data.frame(id = c("rs1", "rs2"), OR = c(1.2, 1), se = 0.02)
  expect_equal(locus_summary(ratios, diag(2))$variants$beta, log(c(1.2, 1)))
  names(ratios)[2] <- "beta"
  for (r in c(0, 0.5, 0.9)) {
    expect_input_error(locus_summary(ratios, create_pair_ld(r)), "odds ratios")
  }
  expect_input_error(locus_summary(cbind(ratios, p = c(1e-19, 1)), diag(2)), "disagree")
  expect_input_error(locus_summary(transform(stats, beta = exp(beta)), bed), "odds ratios")

  stats$p <- 2 * pnorm(-abs(stats$beta / stats$se))
  expect_input_error(locus_summary(transform(stats, beta = beta / log(10)), bed), "disagree")
  stats$beta[proxy] <- 10 * stats$beta[proxy]
  expect_equal(
    get_changed_ids(suppressWarnings(create_locus(stats, bed)), "dropped"), stats$id[proxy]
  )
  for (z in list(c(100, 90), c(10, 9))) {
    expect_silent(
      locus_summary(data.frame(id = 1:2, beta = c(1, 0.9), se = 1 / z[1]), create_pair_ld(0.95))
    )
  }
})

test_that("missing LD is attributed to the fewest variants", {
  ld <- toeplitz(c(1, 0.9, 0.81))
  ld[2, -2] <- ld[-2, 2] <- NaN
  expect_message(locus <- locus_summary(create_z_table(c(8, 7, 6)), ld), "rs2")
  expect_equal(locus$variants$in_ld, c(TRUE, FALSE, TRUE))

  panel <- study$panel
  panel[, c(5, proxy)] <- 2
  incomplete <- suppressWarnings(cor(panel))
  incomplete[9, 11:12] <- incomplete[11:12, 9] <- NA
  locus <- create_locus(stats, unname(incomplete))
  expect_setequal(get_changed_ids(locus, "kept without LD"), stats$id[c(5, 9, proxy)])
  locus <- create_locus(stats, write_bed(panel, stats))
  expect_setequal(get_changed_ids(locus, "kept without LD"), stats$id[c(5, proxy)])
})

test_that("indefinite LD is rejected, and rounding is repaired", {
  indefinite <- matrix(c(1, 0.9, 0.9, 0.9, 1, 0.5, 0.9, 0.5, 1), 3)
  error <- expect_input_error(locus_summary(create_z_table(c(8, 7, 7)), indefinite), "not a valid")
  expect_setequal(error$variants, c("rs1", "rs2", "rs3"))
  expect_input_error(locus_summary(create_z_table(c(8, 7)), create_pair_ld(1.2)), "1.2.*rs1, rs2")
  expect_message(
    locus <- locus_summary(create_z_table(c(8, 8)), create_pair_ld(1.0001)), "repaired.*1e-04"
  )
  expect_within(get_correlations(locus)[1, 2], 1, 1e-12)

  for (rows in list(order(-abs(stats$beta / stats$se))[c(1, 5, 9)], 1:3)) {
    ld <- study$ld
    ld[rows, rows] <- indefinite
    error <- expect_input_error(locus_summary(stats, ld), "not a valid")
    expect_true(any(stats$id[rows] %in% error$variants))
  }
  ld <- study$ld
  ld[7, 150] <- ld[150, 7] <- -1.2
  expect_equal(expect_input_error(locus_summary(stats, ld))$variants, c("rs7", "rs150"))
  fit <- fit_sumstats(stats, round(study$ld, 2))
  expect_match(fit$changes$reason, "rounding defect of up to 0.0")
  expect_one_signal(fit, causal_id)
})

test_that("identical rows are merged and conflicting ones reported", {
  fit <- fit_sumstats(data.frame(id = "rs1", z = c(8, 8)), create_pair_ld(1))
  expect_equal(unname(pip(fit)), c(1, NA), tolerance = 1e-6)
  expect_equal(get_changed_ids(fit, "merged"), "rs1")
  warnings <- capture_warnings(
    locus <- create_locus(data.frame(id = "rs1", z = c(8, 4)), create_pair_ld(1))
  )
  expect_match(warnings[1], "conflicting.*rs1")
  expect_identical(locus$variants$kept, c(FALSE, FALSE))
  expect_equal(
    diff(unname(pip(fit_sumstats(create_z_table(c(8, 8)), create_pair_ld(1))))), 0, tolerance = 1e-4
  )

  with_duplicates <- rbind(
    stats, swap_alleles(stats, causal)[causal, ], transform(stats[proxy, ], beta = beta / 2)
  )
  expect_warning(fit <- fit_sumstats(with_duplicates, bed), stats$id[proxy])
  expect_equal(fit$variants$kept, 1:202 <= 200)
  expect_within(pip(fit)[1:200], clean_pips, 0.03)
})

test_that("variants at one position are distinguished by their alleles", {
  move_to_one_site <- function(stats, rows, effect, other) {
    stats[rows, c("id", "position")] <- stats[rows[1], c("id", "position")]
    stats[rows, c("effect_allele", "other_allele")] <- list(effect, other)
    stats
  }
  expected <- get_z_weighted_ld(locus_summary(stats, bed))
  for (alleles in list(list(c("G", "T"), "A"), list(c("CT", "C"), c("C", "CT")))) {
    two <- move_to_one_site(two_snps, 1:2, alleles[[1]], alleles[[2]])
    locus <- create_locus(two, read_ld(create_pair_ld(0.9), two[2:1, ]))
    expect_equal(locus$ld$index, 2:1)
    expect_length(unique(locus$variants$id), 2)

    shared <- move_to_one_site(stats, c(causal, proxy), alleles[[1]], alleles[[2]])
    locus <- create_locus(shared[200:1, ], write_bed(study$panel, shared))
    expect_equal(get_z_weighted_ld(locus), expected[200:1, 200:1])
  }
})

test_that("an indel is never swapped silently", {
  cases <- list(list(two_snps, create_pair_ld(0.9), 2), list(without_alleles, study$ld, proxy))
  for (case in cases) {
    row <- case[[3]]
    input <- if (row == 2) two_snps else stats[names(stats) != "frequency"]
    input[row, c("effect_allele", "other_allele")] <- list("CT", "C")
    ld <- read_ld(case[[2]], input)
    input <- swap_alleles(input, row)
    expect_match(create_locus(input, ld)$changes$reason, "indel")
    input$id[row] <- "unknown"
    expect_equal(get_changed_ids(create_locus(input, ld), "kept without LD"), "unknown")
  }
})

test_that("a p-value of 1.2E-400 gives a finite z", {
  path <- local_lines(c("id beta p", "rs1 0.5 1.2E-400", "rs2 0.45 1e-324"))
  expect_one_signal(fit_sumstats(path, create_pair_ld(0.9), n = NULL), "rs1")
  z <- unname(45 * study$ld[, causal])
  log_p <- (pnorm(-abs(z), log.p = TRUE) + log(2)) / log(10)
  p <- sprintf("%.4fE%.0f", 10^(log_p %% 1), floor(log_p))
  for (se in c(0.01, NA)) {
    path <- local_lines(c("id beta se p", paste(stats$id, z / 100, se, p)))
    expect_equal(locus_summary(path, study$ld)$z, z, tolerance = 1e-3)
  }
})

test_that("a low match rate and a dropped lead variant are reported", {
  shift_build <- function(stats) transform(stats, id = paste0(id, "b"), position = position + 17)
  expect_input_error(locus_summary(shift_build(two_snps), two_ld), "0%.*genome build")
  expect_input_error(locus_summary(shift_build(stats), bed), "0%.*genome build")
  expect_warning(create_locus(two_snps, read_ld(matrix(1), two_snps[1, ])), "50%.*genome build")
  rows <- unique(c(which.max(abs(stats$beta / stats$se)), 1:40))
  expect_warning(create_locus(stats, study$ld[rows, rows]), "of the 200 variants.*genome build")

  distant_lead <- transform(two_snps, position = c(100, 5e5))
  warnings <- capture_warnings(create_locus(distant_lead, read_ld(matrix(1), distant_lead[2, ])))
  expect_match(warnings, "lead variant was dropped.*rs1", all = FALSE)
  kept <- abs(study$ld[rows[1], ]) < 0.97
  expect_no_warning(locus <- create_locus(stats, study$ld[kept, kept]))
  expect_equal(locus$variants$in_ld, unname(kept))
})

test_that("LD may be a data frame, or one triangle", {
  for (case in list(list(two_snps, create_pair_ld(0.9)), list(stats, study$ld))) {
    ld <- case[[2]]
    representations <- list(
      as.data.frame(ld), data.frame(id = case[[1]]$id, ld, row.names = NULL),
      ld * lower.tri(ld, diag = TRUE), ld * upper.tri(ld), replace(ld, upper.tri(ld), NA)
    )
    for (representation in representations) {
      expect_equal(get_correlations(create_locus(case[[1]], representation)), unname(ld))
    }
  }
})

test_that("zero or one variant never stops a batch", {
  expect_equal(pip(fit_sumstats(create_z_table(8), matrix(1))), c(rs1 = 1), tolerance = 1e-6)
  expect_equal(nrow(locus_summary(create_z_table(8)[0, ], matrix(0, 0, 0))$variants), 0)
  position <- stats$position[which.min(abs(stats$beta / stats$se))]
  regions <- data.frame(chromosome = 7, start = c(1, position), end = c(2, position))
  expect_warning(
    fits <- finemap_loci(stats, bed, regions, seed = 1, threads = 2), "1 of 2 loci failed"
  )
  expect_equal(summary(fits)$status, c("failed", "ok"))
  expect_equal(summary(fits)$variants, c(NA, 1))
})
