ld <- create_decaying_ld(100, 0.97)
studies <- withr::with_seed(1, lapply(1:60, function(k) {
  annotations <- data.frame(coding = rbinom(100, 1, 0.1), score = rnorm(100, 50, 10))
  causal <- sample(100, 1, prob = 10^annotations$coding)
  study <- simulate_chromosome(ld, replace(numeric(100), causal, 7), k)
  list(
    locus = locus_summary(study$stats, study$ld, 1e5, Inf), causal = causal,
    annotations = cbind(id = study$stats$id, annotations)
  )
}))
loci <- lapply(studies, `[[`, "locus")
annotations <- do.call(rbind, lapply(studies, `[[`, "annotations"))

test_that("reweighting a fit agrees with fitting under those weights", {
  withr::local_seed(2)
  study <- simulate_chromosome(ld, replace(numeric(100), c(30, 70), c(6, -6)))
  # Variant 35 has no LD.
  locus <- create_locus(study$stats, study$ld[-35, -35], 1e5, Inf)
  weights <- proportions(10^rbinom(100, 1, 0.2)) * 100
  fit <- finemap(locus, prior_prob = 0.02, seed = 1, tol = 0.003)
  expected <- finemap(locus, prior_prob = 0.01 / 0.99, weights = weights, seed = 1, tol = 0.003)
  actual <- reweight_fit(fit, weights, 0.5, locus, 2)
  expect_gt(max(abs(pip(fit) - pip(expected))), 0.15)
  expect_within(pip(actual), pip(expected), 0.02)
  expect_within(coef(actual), coef(expected), 0.05 * max(abs(coef(expected))))
  expect_within(size_posterior(actual)[1:5], size_posterior(expected)[1:5], 0.03)
  expect_within(actual$log_evidence, expected$log_evidence, 0.2)
  expect_identical(top_models(actual, 1)$variants, top_models(expected, 1)$variants)
  expect_within(colMeans(posterior_samples(actual, 20000)), pip(expected), 0.03)
  for (k in 1:2) {
    signal <- actual$signals[[k]]
    rows <- signal$variants[1:5]
    expect_equal(signal$r[-35], unname(ld[-35, rows[1]]))
    expect_equal(signal$purity[5], min(ld[setdiff(rows, 35), setdiff(rows, 35)]))
    expect_identical(rows[1], expected$signals[[k]]$variants[1])
  }
})

test_that("the likelihood's derivatives are those of its value", {
  fit <- finemap(loci[[1]], seed = 1)
  values <- as.matrix(studies[[1]]$annotations[-1]) / rep(c(1, 20), each = 100)
  values[1:10, ] <- NA
  locus <- new_training_locus(fit, values, rep(1, 100), 5.45)
  compute_log_likelihood <- function(theta) {
    ratio <- compute_prior_ratios(locus, theta[1:2]) * exp(theta[3])
    sizes <- seq_along(locus$log_size_prior) - 1
    reweight_pooled_models(locus$models, ratio)$log_normaliser -
      log(sum(exp(locus$log_size_prior + sizes * theta[3])))
  }
  theta <- c(1, -0.5, -0.2)
  derivatives <- compute_locus_derivatives(locus, theta)
  gradient <- apply(diag(1e-5, 3), 1, function(step) {
    (compute_log_likelihood(theta + step) - compute_log_likelihood(theta - step)) / 2e-5
  })
  expect_within(derivatives$gradient, gradient, 1e-6)
  expect_within(derivatives$information, -optimHess(theta, compute_log_likelihood), 0.01)
})

test_that("enrichments are recovered, raise the causal variants' PIPs, and are saved", {
  directory <- withr::local_tempdir()
  plain <- fit_loci(loci, NULL, folder = directory)
  learned <- fit_loci(loci, NULL, annotations = annotations[-(1:50), ], folder = directory)
  expect_true(all(summary(learned)$reused))
  enrichment <- get_enrichment(learned)
  expect_named(enrichment, c("annotation", "log_enrichment", "se"))
  expect_true(all(abs(enrichment$log_enrichment - c(log(10), 0)) < 2.5 * enrichment$se))
  expect_lt(enrichment$se[1], 0.4)
  # Every locus has one causal variant, where the default prior expects more.
  expect_lt(attr(learned, "rate"), 0.7)
  sum_causal_log_pips <- function(fits) {
    sum(mapply(function(fit, study) log(pip(fit)[study$causal]), fits, studies))
  }
  expect_gt(sum_causal_log_pips(learned), sum_causal_log_pips(plain) + 5)
  expect_equal(learned[[1]]$variants$prior_weight[1:50], rep(1, 50))

  saved <- read_loci(directory)
  expect_identical(c(saved), c(learned))
  expect_identical(get_enrichment(saved[1:2]), enrichment)
  unlearned <- fit_loci(
    loci, NULL, annotations = annotations, learn_prior = FALSE, folder = directory
  )
  expect_identical(c(unlearned), c(plain))
  expect_gt(get_enrichment(unlearned)$log_enrichment[1], 1)
  expect_identical(c(read_loci(directory)), c(plain))
  expect_input_error(get_enrichment(plain), "pass `annotations`")
})

test_that("a locus of several studies is not reweighted or rescaled", {
  create_study <- function(z) locus_summary(data.frame(id = c("a", "b"), z = z), diag(2), 1e5, Inf)
  combined <- list(combine_studies(list(x = create_study(c(7, 1)), y = create_study(c(5, -2)))))
  expect_input_error(finemap_loci(combined, annotations = annotations), "combine_studies")
  expect_input_error(finemap_loci(combined, inflation = 2), "combine_studies")
})

test_that("a locus does not learn its prior from itself", {
  annotations <- data.frame(id = loci[[1]]$variants$id, a1 = 0)
  plain <- finemap(loci[[1]], prior_prob = 0.01, seed = 1)
  annotations$a1[order(-pip(plain))[2]] <- 1
  fits <- fit_loci(loci[1], NULL, annotations = annotations, prior_prob = 0.01)
  expect_within(pip(fits[[1]]), pip(plain), 0.02)
})

test_that("PolyFun's variances are weights, and a variant without one is kept", {
  variances <- 1e-8 * 5^studies[[1]]$annotations$coding
  path <- local_lines(c(
    "CHR SNP BP A1 A2 SNPVAR Z N",
    paste(1, paste0("c1_", 2:100), 2:100, "A G", variances[-1], 9, 1e5)
  ))
  fits <- fit_loci(loci[1], NULL, annotations = path, learn_prior = FALSE)
  weights <- c(mean(variances[-1]), variances[-1])
  expect_within(pip(fits[[1]]), pip(finemap(loci[[1]], weights = weights, seed = 1)), 0.01)
  expect_equal(get_enrichment(fits)$annotation, "SNPVAR")
})

test_that("files and data frames are matched by id, position and alleles", {
  variants <- data.frame(
    id = c("rs1", "rs2", "x", "rs4", "rs5"), chromosome = c("1", "1", "1", "1", "X"),
    position = c(100, 200, 300, 400, 100), effect_allele = "A", other_allele = "G"
  )
  match_sources <- function(x) match_annotations(as_annotation_sources(x), variants)
  autosomes <- local_lines(fileext = ".annot", c(
    "CHR\tBP\tSNP\tCM\tA1\tA2\tcoding", "1\t100\trs1\t0\tA\tG\t1", "1\t200\trs2\t0\tA\tT\t5",
    "1\t200\trs2\t0\tG\tA\t2", "1\t300\trs3\t0\tA\tG\t3"
  ))
  x_chromosome <- local_lines(c("CHR,BP,coding", "chrX,100,4"), ".csv")
  peaks <- local_lines(c("track name=peaks", "chr1\t100\t200\tp1", "chrX\t99\t100\tp2"), ".bed")
  expect_equal(
    match_sources(c(autosomes, x_chromosome, peak = peaks)),
    cbind(coding = c(1, 2, 3, NA, 4), peak = c(0, 1, 0, 0, 1))
  )
  states <- local_lines(paste0("1\t", 0:3 * 100, "\t", 1:4 * 100, "\t", c("Enh", "Tss")), ".bed")
  expect_equal(match_sources(states), cbind(Enh = c(1, 0, 1, 0, 0), Tss = c(0, 1, 0, 1, 0)))
  # The ids show another genome build, so the position 300 is another variant.
  other_build <- data.frame(id = c("rs1", "rs2"), chr = 1, pos = c(300, 500), a1 = c(TRUE, FALSE))
  expect_equal(match_sources(other_build), cbind(a1 = c(1, 0, NA, NA, NA)))

  expect_input_error(match_sources(data.frame(id = "rs9", a = 1)), "none of the variants")
  expect_input_error(match_sources(data.frame(id = "rs1", gene = "APOE")), "`gene`.*numbers")
  expect_input_error(match_sources(data.frame(a = 1)), "must have a column `id`")
  expect_input_error(match_sources(local_lines("PAR1")), "Parquet")
  expect_input_error(match_sources(1), "`annotations` must be a data frame")
})
