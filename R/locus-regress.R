#' Regress a trait on genotypes
#'
#' Logistic regression for a binary trait and linear regression for a quantitative one, with an
#' intercept and any covariates. `regress_marginal()` fits each variant on its own, as an
#' association study does. `regress_joint()` fits all together, which is the input that Walters and
#' Yaacob (2023) use. To fine-map genotypes, [locus_genotypes()] is simpler and needs no joint fit.
#'
#' @section Edge cases:
#' * **Missing calls.** `regress_marginal()` uses the individuals with a call of each variant, and
#'   gives `NA` if they are all cases or all controls. `regress_joint()` imputes missing calls as
#'   [locus_genotypes()] does.
#' * **Separation.** Where the likelihood has no maximum, as when only cases carry an allele, the
#'   estimates are Firth's penalised ones, and `firth` is `TRUE`.
#' * **Collinearity.** A variant that is constant, or that the covariates span, has `NA` as its
#'   marginal estimate. In a joint fit, a variant that earlier columns span gets a `beta_hat` of 0,
#'   with a warning. `V_inv` is then singular, and the two still give every variant its correct
#'   likelihood in [locus_joint()].
#' @inheritParams locus_genotypes
#' @return `regress_marginal()`: a data frame with a row for each variant: `id`; `beta`, the effect
#'   or log odds ratio of a copy of the counted allele; `se`; `z`; `p`, from the t distribution for
#'   a quantitative trait; `n`, the individuals used; `frequency`, half their mean genotype; and
#'   `firth`.
#'
#'   `regress_joint()`: a list of `beta_hat`, the named estimates; `V_inv`, the inverse of their
#'   covariance; `collinear`, the ids of variants with no estimate of their own; and `firth`.
#' @export
#' @examples
#' causal <- casp8_scenarios$common[1]
#' kept <- filter_variants(casp8_panel, min_maf = 0.1, max_r2 = 0.5, keep = causal)
#' study <- simulate_case_control(casp8_panel, causal, 1.3, 2000, 2000, seed = 1, variants = kept)
#' head(regress_marginal(study$genotypes, study$phenotype))
#' regress_joint(study$genotypes, study$phenotype)$beta_hat
regress_marginal <- function(genotypes, phenotype, covariates = NULL,
                             trait = c("auto", "binary", "quantitative"), threads = NULL) {
  data <- prepare_study_data(genotypes, phenotype, covariates, trait, threads)
  fit_marginal_regressions(data, threads)$variants
}

# Returns the table of `variants`, and `has_allele_counts`: whether all genotypes are in [0, 2].
fit_marginal_regressions <- function(data, threads) {
  run_regression <- function(runtime) .Call(wrap__regress_marginal, data, runtime)
  result <- call_rust_job(run_regression, "Regressing", threads, data$variants$id)
  estimates <- result$estimates
  z <- estimates$beta / estimates$se
  variants <- list2DF(c(data$variants, list(
    beta = estimates$beta, se = estimates$se, z = z, p = 2 * stats::pt(-abs(z), estimates$freedom),
    n = length(data$rows) - result$calls$missing, frequency = result$calls$mean / 2,
    firth = estimates$firth %in% 1
  )))
  list(variants = variants, has_allele_counts = all(result$calls$min >= 0 & result$calls$max <= 2))
}

#' @rdname regress_marginal
#' @export
regress_joint <- function(genotypes, phenotype, covariates = NULL,
                          trait = c("auto", "binary", "quantitative"), threads = NULL) {
  data <- prepare_study_data(genotypes, phenotype, covariates, trait, threads)
  ids <- data$variants$id
  sample_count <- length(data$rows)
  hint <- "Use locus_genotypes(), which needs no joint fit."
  if (length(ids) + ncol(data$covariates) >= sample_count) {
    stop_input(
      format_count(sample_count), " individuals are too few to fit ", format_count(length(ids)),
      " variants jointly. ", hint
    )
  }
  if (length(ids) > 5000) {
    stop_too_large(
      "A joint fit takes at most 5,000 variants, but `genotypes` has ", format_count(length(ids)),
      ". ", hint
    )
  }
  run_regression <- function(runtime) .Call(wrap__regress_joint, data, runtime)
  fit <- call_rust_job(run_regression, "Regressing", threads, ids)
  if (length(fit$collinear) > 0) {
    warn_lapmap(
      "Constant or collinear variants have no joint estimate of their own, and a `beta_hat` of 0.",
      variants = ids[fit$collinear]
    )
  }
  if (fit$firth) {
    warn_lapmap("The genotypes separate some cases from controls, so the estimates are Firth's.")
  }
  list(
    beta_hat = stats::setNames(fit$beta, ids),
    V_inv = matrix(fit$precision, length(ids), dimnames = list(ids, ids)),
    collinear = ids[fit$collinear], firth = fit$firth
  )
}
