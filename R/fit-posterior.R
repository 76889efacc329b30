#' Read the posterior from a fit
#'
#' These accessors behave identically after enumeration and sampling.
#'
#' @param fit,object A [fit][lapmap_fit].
#' @param n The number of models or samples. A fit keeps its 1,000 most probable models.
#' @param study For a fit of [combine_studies()], the name of one study. Its PIP is the probability
#'   that a variant is causal and acts in that study, and is `NA` if the study lacks the variant.
#'   Its effects are for the combined locus's effect allele. Both are conditional on the leads of
#'   the other signals.
#' @param ... Unused.
#' @return
#' * `pip()`: each variant's posterior inclusion probability, named and in the order given; `NA`
#'   for a variant that was dropped.
#' * `size_posterior()`: the probability of 0, 1, 2, ... causal variants, named by that number.
#' * `top_models()`: a data frame of the most probable models, with the list column `variants`,
#'   `size`, `probability` and the natural log Bayes factor `log_bf`. Under the Laplace prior
#'   `log_bf` can have an error of about 0.01 for a low-probability model of three or more variants,
#'   and for any model after sampling; [log_bayes_factor()] is exact.
#' * `coef()`: a matrix with a row for each variant, and the posterior `mean` and `sd` of its
#'   effect. After enumeration they come from expectation propagation, which is exact under
#'   the Gaussian prior.
#' * `posterior_samples()`: a 0/1 matrix with a row for each draw and a column for each variant.
#'   It uses R's generator, so [set.seed()] fixes it.
#' @name posterior
#' @examples
#' fit <- finemap(locus_joint(est_log_ors, solve(est_cov_mat)), max_causal = 3)
#' pip(fit)
#' size_posterior(fit)
#' top_models(fit, 3)
#' coef(fit)
#' colMeans(posterior_samples(fit))
NULL

#' @rdname posterior
#' @export
pip <- function(fit, study = NULL) {
  variants <- select_study_variants(check_fit(fit), study)
  stats::setNames(variants$pip, variants$id)
}

#' @rdname posterior
#' @export
size_posterior <- function(fit) {
  check_fit(fit)
  stats::setNames(fit$sizes$posterior, fit$sizes$size)
}

#' @rdname posterior
#' @export
top_models <- function(fit, n = 10) {
  top <- check_fit(fit)$top_models
  indices <- seq_len(min(if (identical(n, Inf)) n else check_count(n, "n"), length(top$size)))
  variants <- split_by_size(fit$variants$id[get_set_members(top, indices)], top$size[indices])
  list2DF(list(
    variants = variants, size = top$size[indices], probability = top$probability[indices],
    log_bf = top$log_bf[indices]
  ))
}

#' @rdname posterior
#' @export
coef.lapmap_fit <- function(object, ..., study = NULL) {
  variants <- select_study_variants(object, study)
  matrix(c(variants$mean, variants$sd), ncol = 2, dimnames = list(variants$id, c("mean", "sd")))
}

#' @rdname posterior
#' @export
posterior_samples <- function(fit, n = 1000) {
  models <- check_fit(fit)$models
  n <- check_count(n, "n")
  if (as.double(n) * nrow(fit$variants) > 2^30) {
    stop_too_large("`n` = ", n, " samples of ", nrow(fit$variants), " variants would exceed 4 GB.")
  }
  model_indices <- sample.int(length(models$size), n, replace = TRUE, prob = models$probability)
  sizes <- models$size[model_indices]
  members <- get_set_members(models, model_indices)
  samples <- matrix(0L, n, nrow(fit$variants), dimnames = list(NULL, fit$variants$id))
  samples[cbind(rep(seq_len(n), sizes), members)] <- 1L
  samples
}
