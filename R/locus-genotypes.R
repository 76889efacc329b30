#' A locus from individual genotypes
#'
#' Reduces genotypes, a binary or quantitative trait and covariates to the likelihood that
#' [finemap()] takes. There may be more variants than individuals, and variants in perfect LD.
#'
#' The likelihood is each variant's score and information after the covariates. Large effects would
#' distort those under the null, so the significant signals are first found by forward selection;
#' the residual variance, or the logistic weights, then come from the model that includes them.
#' Where cases are few, one or two of them can give a rare variant a large score, so the weights are
#' adjusted to keep such scores near their likelihood ratios. A quantitative trait's signal that
#' is barely significant lowers the residual variance only in part.
#'
#' Pass covariates rather than residuals. If the genotypes and the phenotype are already
#' residualised, the degrees of freedom are those of their rank, which `changes` reports. That can
#' be detected for up to 2,000 individuals, and only if the variants span all remaining dimensions.
#'
#' A missing call is imputed from up to 16 of the variants most correlated with its own. Mean
#' imputation would transfer part of a strong causal variant's effect to its proxies, as false
#' signals.
#'
#' Individuals are assumed to be unrelated. Those with a missing phenotype or covariate are
#' excluded, with a message, as are those whose case status the covariates predict perfectly. A
#' variant that is constant, or that the covariates span, is dropped and listed in the locus's
#' `changes`.
#'
#' @param genotypes A matrix of individuals x variants that holds allele counts or dosages, `NA`
#'   where missing, with the variants' ids as column names. Or the path of a VCF file of the region.
#' @param phenotype A value for each individual. It is matched to the rows of `genotypes` by name if
#'   both have names, and otherwise by position; so are `covariates`.
#' @param covariates A vector, matrix or data frame with a row for each individual. Factors and text
#'   become indicators. An intercept is always included.
#' @param trait `"auto"` treats a phenotype with two values as binary, the larger value or second
#'   level being the cases.
#' @inheritParams lapmap-runtime
#' @return A [locus][lapmap_locus]. The `beta`, `se` and `z` of its `variants` are those of
#'   [regress_marginal()], with any lost degrees of freedom accounted for.
#' @export
#' @examples
#' study <- simulate_case_control(casp8_panel, casp8_scenarios$common[1], odds_ratio = 1.4,
#'   n_cases = 1500, n_controls = 1500, seed = 1
#' )
#' locus_genotypes(study$genotypes, study$phenotype)
locus_genotypes <- function(genotypes, phenotype, covariates = NULL,
                            trait = c("auto", "binary", "quantitative"), threads = NULL) {
  data <- prepare_study_data(genotypes, phenotype, covariates, trait, threads)
  ids <- data$variants$id
  sample_count <- length(data$rows)
  # Store the smaller of the genotype matrix and the correlation matrix.
  ld_is_genotypes <- sample_count < length(ids)
  check_matrix_size(min(sample_count, length(ids)), length(ids), "Analyse a smaller region.")
  marginal <- fit_marginal_regressions(data, threads)
  variants <- marginal$variants
  compute_likelihood <- function(runtime) {
    .Call(wrap__genotype_likelihood, data, ld_is_genotypes, runtime)
  }
  likelihood <- call_rust_job(compute_likelihood, "Computing LD", threads, ids)

  change_log <- new_change_log(ids)
  uninformative <- which(is.na(likelihood$z) | is.na(variants$beta))
  drop_rows(change_log, uninformative, "constant, collinear with covariates, or too few calls")
  variants <- adjust_for_lost_dimensions(variants, likelihood$lost_dimensions, data, change_log)
  report_changes(change_log)
  variants[c("p", "frequency", "firth")] <- NULL
  variants$kept <- change_log$kept
  kept <- which(change_log$kept)
  locus <- new_locus(variants, likelihood$z[kept], likelihood$se[kept], likelihood$ld,
    ld_index = kept, ld_is_genotypes = ld_is_genotypes, changes = tabulate_changes(change_log),
    frequency = if (marginal$has_allele_counts) marginal$variants$frequency[kept]
  )
  # The z-scores and the LD come from the same genotypes, so they are consistent.
  locus$consistent <- TRUE
  locus
}

# Corrects the marginal statistics of data that were residualised on `lost_dimensions` covariates.
adjust_for_lost_dimensions <- function(variants, lost_dimensions, data, change_log) {
  lost_count <- round(lost_dimensions)
  if (lost_count == 0) {
    return(variants)
  }
  degrees_of_freedom <- variants$n - ncol(data$covariates) - 1
  variants$se <- variants$se * sqrt(degrees_of_freedom / pmax(degrees_of_freedom - lost_count, 1))
  variants$z <- variants$beta / variants$se
  record_change(change_log, NA_integer_, "adjusted", paste0(
    "the degrees of freedom were reduced by ", lost_count, ", because `genotypes` and `phenotype` ",
    "have the rank of data that were residualised on that many covariates"
  ))
  variants
}
