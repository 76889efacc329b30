#' The Bayes factor of one model
#'
#' The evidence that exactly these variants are causal, against the null model.
#'
#' @inheritParams finemap
#' @param variants The model's variants, by id or by number: at most 25, or 200 under the
#'   Gaussian prior.
#' @return The natural log of the Bayes factor. Its error is under 1e-6, or a warning reports it;
#'   that can happen with ten or more variants in LD.
#' @export
#' @examples
#' locus <- locus_joint(est_log_ors, solve(est_cov_mat))
#' log_bayes_factor(locus, c(3, 8), prior_laplace(7.1))
#' log_bayes_factor(locus, c(3, 8), prior_gaussian(0.04))
log_bayes_factor <- function(locus, variants, prior = prior_laplace()) {
  if (is_combined(check_locus(locus))) {
    stop_input("`locus` must be of one study. For several, `top_models()` has Bayes factors.")
  }
  settings <- encode_prior(prior)
  if (length(variants) == 0) {
    return(0)
  }
  ids <- locus$variants$id
  rows <- if (is.numeric(variants)) match_variants(variants, ids, "variants")
  if (!all(locus$variants$kept[rows])) {
    stop_input(
      "`variants` must be kept in `locus`, but some were dropped.",
      variants = ids[rows][!locus$variants$kept[rows]]
    )
  }
  index <- match_variants(
    if (is.null(rows)) variants else ids[rows], get_kept_ids(locus), "variants"
  )
  max_size <- if (prior$family == "gaussian") 200 else 25
  if (length(index) > max_size) {
    stop_too_large("`variants` can have at most ", max_size, " entries, not ", length(index), ".")
  }
  result <- call_rust_job(
    function(runtime) {
      .Call(wrap__log_bayes_factor, encode_locus(locus), index, settings, runtime)
    },
    "Integrating"
  )
  if (result$error > 1e-6) {
    warn_lapmap("The log Bayes factor has an estimated error of ", signif(result$error, 2), ".")
  }
  result$log_bf
}
