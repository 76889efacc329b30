study <- simulate_small_study()
genotypes <- study$genotypes
y <- study$binary

test_that("the codings of a phenotype, genotypes and covariates do not change the estimates", {
  expected <- regress_marginal(genotypes, y, study$covariates)
  for (coded in list(y == 1, y + 1, factor(y, labels = c("well", "ill")), data.frame(y))) {
    expect_equal(regress_marginal(genotypes, coded, study$covariates), expected)
  }
  age <- study$covariates$age
  redundant <- cbind(model.matrix(~ site - 1, study$covariates), 1, 1e9 + 3e7 * age, -age)
  expect_equal(regress_marginal(as.data.frame(genotypes), y, redundant), expected)
})

test_that("samples are matched by name", {
  expected <- regress_marginal(genotypes, y, study$covariates)
  covariates <- study$covariates
  rownames(genotypes) <- rownames(covariates) <- names(y) <- paste0("p", seq_along(y))
  expect_equal(regress_marginal(genotypes, c(rev(y), extra = 1), covariates[600:1, ]), expected)
  names(y)[1] <- "stranger"
  expect_error(regress_marginal(genotypes, rev(y)), "different individuals")
})

test_that("genotypes may be a VCF file", {
  calls <- apply(genotypes, 2, function(g) paste(c("0/0", "0/1", "1/1")[g + 1], collapse = " "))
  path <- local_vcf(paste("1", 1:8, colnames(genotypes), "A G GT", calls), paste0("p", 1:600))
  fit <- regress_marginal(path, y)
  expect_within(fit$beta, regress_marginal(genotypes, y)$beta, 1e-12)
  expect_equal(fit$effect_allele, rep("G", 8))
})

test_that("a batch with only cases is excluded, which is the limit of glm()", {
  covariates <- study$covariates
  covariates$site[which(y == 1)[1:25]] <- "cases only"
  expect_message(fit <- regress_marginal(genotypes, y, covariates), "Excluded 25 individuals")
  expected <- suppressWarnings(fit_exact_glm(y, genotypes[, 2], covariates))
  expect_equal(fit$z[2], coef(summary(expected))["x", 3], tolerance = 1e-6)
})

test_that("invalid data are rejected with the argument's name", {
  expect_rejected <- function(pattern, ...) {
    expect_error(locus_genotypes(...), pattern, class = "lapmap_error_input")
  }
  expect_rejected("transpose", t(genotypes), y)
  expect_rejected("`covariates` has 5 individuals", genotypes, y, 1:5)
  expect_rejected("does not vary", genotypes, y * 0)
  expect_rejected("-9, 1, 2", genotypes, replace(y + 1, 1, -9))
  expect_rejected("two values", genotypes, study$quantitative, trait = "binary")
  expect_rejected("`phenotype` must be", genotypes, as.character(y))
  expect_rejected("infinite.*v2", replace(genotypes, 601, Inf), y)
  expect_rejected("-9.*v1", replace(genotypes, 1, -9L), y)
  expect_rejected("repeated column names", genotypes[, c(1, 1)], y)
  expect_rejected("column `id`", genotypes, y, data.frame(id = paste0("p", 1:600)))
  expect_rejected("cases from the controls", genotypes, y, covariates = y)
  expect_rejected("exactly", genotypes, study$quantitative, covariates = study$quantitative)
})
