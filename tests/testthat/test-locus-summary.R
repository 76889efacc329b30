study <- get_simulated_study()
stats <- study$stats
clean <- locus_summary(stats, study$ld)

test_that("valid input is not modified", {
  expect_silent(locus_summary(stats, study$ld))
  expect_equal(nrow(clean$changes), 0)
  expect_identical(clean$variants$kept, rep(TRUE, 200))
  expect_equal(clean$variants$z, stats$beta / stats$se)
  expect_null(clean$ld_size)
})

test_that("the corrected statistics are the genotypes' score and information", {
  centred <- scale(study$genotypes, scale = FALSE)
  variance <- var(study$trait)
  expect_equal(clean$z / clean$se, unname(drop(crossprod(centred, study$trait))) / variance)
  expect_equal(1 / clean$se^2, unname(colSums(centred^2)) / variance)
  from_z <- locus_summary(create_z_table(clean$variants$z), study$ld, n = 10000)
  expect_equal(from_z$z * from_z$se, unname(drop(cor(study$genotypes, study$trait))))
  expect_equal(
    locus_summary(create_z_table(c(8, 7)), create_pair_ld(0.9))[c("z", "se")],
    list(z = c(8, 7), se = c(1, 1))
  )
})

test_that("a matrix is not copied to reorder, drop or flip its variants", {
  ld <- read_ld(study$ld, variants = stats)
  locus <- create_locus(swap_alleles(stats, 1:50)[200:5, ], ld)
  expect_identical(rlang::obj_address(locus$ld$values), rlang::obj_address(study$ld))
  expect_equal(get_z_weighted_ld(locus), get_z_weighted_ld(clean)[200:5, 200:5])
})

test_that("one message summarises the changes", {
  stats$se[1:2] <- 0
  messages <- capture_messages(locus_summary(stats, study$ld[-3, -3]))
  expect_length(messages, 1)
  expect_match(messages, "Kept 198 of 200.*dropped 2.*rs1, rs2.*kept without LD 1.*rs3")
})

test_that("variants are matched by position, or by id across builds", {
  bed <- write_bed(study$panel, stats)
  expected <- get_z_weighted_ld(locus_summary(stats, bed))
  mixed <- flip_strand(swap_alleles(stats, seq(1, 200, 3)), seq(1, 200, 4))
  renamed <- transform(mixed, id = paste0("v", 1:200), chromosome = "chr7")
  in_ids <- with(
    mixed, data.frame(id = paste(7, position, other_allele, effect_allele, sep = "_"), beta, se, n)
  )
  shifted <- transform(mixed, position = position + 1000)
  for (input in list(renamed, in_ids, shifted, mixed[names(mixed) != "other_allele"])) {
    expect_equal(get_z_weighted_ld(create_locus(input, bed)), expected)
  }
})

test_that("a matrix's names can carry its alleles", {
  swapped <- swap_alleles(stats, 1:70)
  names <- list(
    with(stats, paste(chromosome, position, other_allele, effect_allele, sep = ":")),
    paste0(stats$id, "_", stats$effect_allele)
  )
  for (ids in names) {
    locus <- create_locus(swapped, structure(study$ld, dimnames = list(ids, ids)))
    expect_equal(get_z_weighted_ld(locus), get_z_weighted_ld(clean))
  }
})

test_that("exchanged or absent allele columns give a warning", {
  bed <- write_bed(study$panel, stats)
  exchanged <- transform(stats, effect_allele = other_allele, other_allele = effect_allele)
  expect_warning(create_locus(exchanged, bed), "wrong sign")
  expect_warning(create_locus(stats[c("id", "beta", "se")], bed), "no `effect_allele`")
})

test_that("a region's LD selects its variants from a larger table", {
  other_region <- transform(stats, id = paste0("far", 1:200), chromosome = "8", beta = 3 * beta)
  expect_no_warning(
    locus <- create_locus(
      rbind(other_region, stats, other_region[1:9, ]), write_bed(study$panel, stats)
    )
  )
  expect_equal(which(locus$variants$kept), 201:400)
})

test_that("matrices computed from a formula are not classified as squared", {
  withr::local_seed(1)
  position <- sort(runif(100))
  shuffled <- sample(100)
  by_distance <- exp(-20 * as.matrix(dist(position)))
  for (ld in list(toeplitz(0.8^(0:99))[shuffled, shuffled], by_distance, diag(100))) {
    z <- drop(ld[, c(30, 33)] %*% c(9, -7) + crossprod(chol(ld), rnorm(100)))
    expect_silent(locus_summary(create_z_table(z), ld))
  }
  expect_silent(
    locus_summary(create_z_table(c(8, -6.4)), read_ld(create_pair_ld(0.64), signed = TRUE))
  )
})

test_that("R's default names are not used as ids, unless the statistics use them", {
  ld <- as.data.frame(toeplitz(c(1, 0.9, 0.81)))
  expect_equal(locus_summary(create_z_table(c(9, 8, 10)), ld)$ld$index, 1:3)
  expect_equal(locus_summary(data.frame(id = c("V2", "V3", "V1"), z = 9), ld)$ld$index, c(2, 3, 1))
})

test_that("LD without ids in the wrong order gives a warning", {
  shuffled <- withr::with_seed(1, stats[sample(200), c("id", "beta", "se")])
  expect_warning(locus_summary(shuffled, unname(study$ld)), "same order")
})

test_that("a column of n that varies is kept", {
  expect_equal(
    locus_summary(create_z_table(c(3, 2, 1), n = c(900, NA, 500)), diag(3), n = 700)$n,
    c(900, 700, 500)
  )
  expect_equal(locus_summary(create_z_table(c(3, 2), n = 900), diag(2), n = 700)$n, c(700, 700))
})

test_that("errors name the invalid argument", {
  two_variants <- create_z_table(c(8, 7))
  expect_input_error(locus_summary(1:2, diag(2)), "`stats`")
  expect_input_error(locus_summary(two_variants["id"], diag(2)), "no signed effect")
  expect_input_error(locus_summary(two_variants["z"], diag(2)), "`id`")
  expect_input_error(locus_summary(transform(two_variants, z = c("8", "x")), diag(2)), "`z`.*row 2")
  expect_input_error(locus_summary(two_variants, diag(3)), "2 variants and `ld` has 3")
  expect_input_error(locus_summary(two_variants, matrix(0, 2, 3)), "`ld` must be a square")
  expect_input_error(locus_summary(two_variants, 4 * create_pair_ld(0.9)), "cov2cor")
  expect_input_error(locus_summary(two_variants, matrix(c(1, 0.9, 0.7, 1), 2)), "symmetric")
  expect_input_error(
    locus_summary(
      two_variants, structure(diag(2), dimnames = list(two_variants$id, rev(two_variants$id)))
    ),
    "same order"
  )
  expect_input_error(locus_summary(two_variants, diag(2), n = -1), "`n`")
  expect_input_error(locus_summary(two_variants, diag(2), n = 5.363), "thousands")
  expect_input_error(locus_summary(two_variants, diag(2), ld_size = 0), "`ld_size`")
})
