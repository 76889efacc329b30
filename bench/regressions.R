# Accuracy and speed of the regressions against glm() and lm(), on a simulated study of 18,000
# samples x 80 variants. Times are the minimum of interleaved runs. lapmap runs on two threads and
# on one. glm() and lm() do not benefit from a second thread, so set OPENBLAS_NUM_THREADS to 1.

library(lapmap)
set.seed(1)

measure_min_ms <- function(run, times) {
  time_once <- function(i) {
    start <- Sys.time()
    run()
    1000 * as.numeric(Sys.time() - start, units = "secs")
  }
  min(vapply(seq_len(times), time_once, 0))
}

fit_reference <- function(y, x, exact) {
  if (!all(y %in% 0:1)) {
    return(lm(y ~ x))
  }
  fit <- glm(y ~ x, binomial, control = list(epsilon = if (exact) 1e-13 else 1e-8))
  # glm() computes its standard errors at the previous iterate.
  if (exact) glm(y ~ x, binomial, start = coef(fit)) else fit
}

compare_fits <- function(genotypes, y, covariates, joint) {
  groups <- if (joint) list(1:80) else 1:80
  compute_reference <- function(exact = FALSE) {
    do.call(rbind, lapply(groups, function(columns) {
      fit <- fit_reference(y, cbind(genotypes[, columns], covariates), exact)
      coef(summary(fit))[1 + seq_along(columns), 1:2, drop = FALSE]
    }))
  }
  regress <- if (joint) regress_joint else regress_marginal
  fit <- regress(genotypes, y, covariates)
  if (joint) fit <- list(beta = fit$beta_hat, se = sqrt(diag(solve(fit$V_inv))))
  time_lapmap <- function(threads) {
    measure_min_ms(function() regress(genotypes, y, covariates, threads = threads), 8)
  }
  rounds <- replicate(
    if (joint) 30 else 6, c(measure_min_ms(compute_reference, 1), time_lapmap(2), time_lapmap(1))
  )
  ms <- apply(rounds, 1, min)
  data.frame(
    difference = signif(max(abs(cbind(fit$beta, fit$se) - compute_reference(exact = TRUE))), 1),
    r_ms = round(ms[1]), lapmap_ms = round(ms[2], 1), ratio = round(ms[1] / ms[2]),
    on_one_thread = round(ms[1] / ms[3])
  )
}

# Few samples have identical genotypes over a megabase, so the grouped fit does not apply.
kept <- filter_variants(icogs_panel, min_maf = 0.05, max_r2 = 0.5)
kept <- kept[round(seq(1, length(kept), length.out = 80))]
study <- simulate_case_control(icogs_panel, kept[c(10, 50)], 1.2, 9000, 9000, variants = kept)
traits <- list(binary = study$phenotype, quantitative = study$phenotype + rnorm(18000))
covariates <- matrix(rnorm(18000 * 5), 18000) + 0.1 * study$phenotype

cases <- expand.grid(joint = c(FALSE, TRUE), covariates = c(0, 5), trait = names(traits))
results <- Map(function(joint, count, trait) {
  compare_fits(study$genotypes, traits[[trait]], if (count > 0) covariates, joint)
}, cases$joint, cases$covariates, as.character(cases$trait))
print(cbind(cases, do.call(rbind, results)), row.names = FALSE)
