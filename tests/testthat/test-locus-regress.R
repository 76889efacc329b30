study <- simulate_small_study()
ids <- colnames(study$genotypes)

test_that("marginal estimates match glm() and lm(), with dosages and missing data", {
  withr::local_seed(2)
  missing <- replace(study$genotypes, sample(600 * 4, 150), NA)
  dosages <- missing * 0.9 + runif(length(missing), 0, 0.2)
  for (trait in c("binary", "quantitative")) {
    y <- replace(study[[trait]], 1:3, NA)
    for (genotypes in list(missing, dosages)) {
      for (covariates in list(NULL, study$covariates)) {
        expect_message(fit <- regress_marginal(genotypes, y, covariates), "Excluded 3 individuals")
        expected <- t(vapply(ids, function(id) {
          coef(summary(fit_exact_glm(y, genotypes[, id], covariates)))["x", ]
        }, numeric(4)))
        expect_within(as.matrix(fit[c("beta", "se", "z", "p")]) / expected, 1, 1e-6)
        expect_equal(fit$n, unname(colSums(!is.na(genotypes[-(1:3), ]))))
      }
    }
  }
})

test_that("joint estimates match glm() and lm()", {
  for (y in study[c("binary", "quantitative")]) {
    for (covariates in list(NULL, study$covariates)) {
      fit <- regress_joint(study$genotypes, y, covariates)
      expected <- fit_exact_glm(y, study$genotypes, covariates)
      expect_equal(fit$beta_hat, coef(expected)[ids], tolerance = 1e-7)
      expect_equal(fit$V_inv, solve(vcov(expected)[ids, ids]), tolerance = 1e-7)
    }
  }
})

test_that("a linear joint fit matches lm() on hard calls, and with one dosage among them", {
  withr::local_seed(4)
  for (sample_count in c(40, 512, 1100)) {
    calls <- sapply(c(0.1, 0.5, 0.9), function(frequency) rbinom(sample_count, 2, frequency))
    y <- drop(calls %*% c(0.3, 0, -0.2)) + rnorm(sample_count)
    for (genotypes in list(calls, replace(calls, length(calls), 1.5))) {
      fit <- regress_joint(genotypes, y)
      expected <- lm(y ~ genotypes)
      expect_equal(unname(fit$beta_hat), unname(coef(expected)[-1]), tolerance = 1e-10)
      expect_equal(unname(fit$V_inv), unname(solve(vcov(expected)[-1, -1])), tolerance = 1e-10)
    }
  }
})

test_that("a wide joint fit is the same on any number of threads", {
  wide <- simulate_small_study(1200, 210)
  fit <- regress_joint(wide$genotypes, wide$quantitative, threads = 2)
  expect_equal(unname(fit$beta_hat), unname(coef(lm(wide$quantitative ~ wide$genotypes))[-1]))
  expect_identical(fit, regress_joint(wide$genotypes, wide$quantitative, threads = 1))
})

test_that("collinear variants keep their likelihood", {
  genotypes <- cbind(study$genotypes, flipped = 2 - study$genotypes[, 2], constant = 1)
  for (y in study[c("binary", "quantitative")]) {
    expect_warning(fit <- regress_joint(genotypes, y), "flipped, constant")
    full_rank_fit <- regress_joint(study$genotypes, y)
    expect_equal(fit$beta_hat, c(full_rank_fit$beta_hat, flipped = 0, constant = 0))
    score <- drop(fit$V_inv %*% fit$beta_hat)
    expect_equal(score[ids], drop(full_rank_fit$V_inv %*% full_rank_fit$beta_hat))
    expect_equal(score[["flipped"]], -score[["v2"]])
    marginal <- regress_marginal(genotypes, y, covariates = genotypes[, c(2, 2)])
    expect_equal(marginal$id[is.na(marginal$beta)], c("v2", "flipped", "constant"))
  }
})

test_that("separation gives Firth's estimate, which adds a half to each cell of a 2 x 2 table", {
  y <- rep(1:0, c(40, 60))
  for (carriers in c(1, 12, 40)) {
    genotypes <- cbind(rare = rep(1:0, c(carriers, 100 - carriers)))
    cells <- c(carriers, 0, 40 - carriers, 60) + 0.5
    expected <- c(sum(log(cells) * c(1, -1, -1, 1)), sqrt(sum(1 / cells)))
    marginal <- regress_marginal(genotypes, y)
    expect_true(marginal$firth)
    expect_equal(c(marginal$beta, marginal$se), expected, tolerance = 1e-6)
    expect_equal(regress_marginal(genotypes / 2, y)$z, marginal$z, tolerance = 1e-5)
    expect_warning(joint <- regress_joint(genotypes, y), "Firth")
    expect_equal(unname(c(joint$beta_hat, joint$V_inv^-0.5)), expected, tolerance = 1e-6)
  }
})

test_that("Firth's joint estimate maximises the penalised likelihood", {
  y <- study$binary
  # These two differ only in three cases.
  genotypes <- cbind(study$genotypes[, 1:2], twin = study$genotypes[, 2])
  genotypes[which(y == 1 & genotypes[, 2] == 0)[1:3], "twin"] <- 1
  x <- cbind(1, genotypes)
  compute_penalised_likelihood <- function(beta) {
    p <- plogis(drop(x %*% beta))
    sum(dbinom(y, 1, p, log = TRUE)) + log(det(crossprod(x * sqrt(p * (1 - p))))) / 2
  }
  best <- optim(
    numeric(4), compute_penalised_likelihood, method = "BFGS",
    control = list(fnscale = -1, reltol = 0)
  )
  expect_warning(fit <- regress_joint(genotypes, y), "Firth")
  expect_equal(unname(fit$beta_hat), best$par[-1], tolerance = 1e-4)
})

test_that("a variant called only in cases, or only in controls, has no estimate", {
  genotypes <- study$genotypes[, 1:3]
  genotypes[study$binary == 0, 1] <- genotypes[study$binary == 1, 2] <- NA
  expect_equal(is.na(regress_marginal(genotypes, study$binary)$beta), c(TRUE, TRUE, FALSE))
})

test_that("an unidentifiable or exact joint fit is an error", {
  expect_error(
    regress_joint(study$genotypes[1:9, ], study$quantitative[1:9]), "locus_genotypes",
    class = "lapmap_error_input"
  )
  expect_error(regress_joint(study$genotypes, study$genotypes[, 1] * 3), "exactly")
})
