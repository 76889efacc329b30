#' Bayes factors of single variants
#'
#' The evidence that each variant is causal on its own, from its estimate and standard error.
#' Under [prior_gaussian()] this is Wakefield's Bayes factor, and under [prior_laplace()] its
#' Laplace counterpart. Walters and Yaacob (2023) filter variants on it.
#'
#' @param beta,se Estimates from marginal regressions, such as [regress_marginal()] gives, and
#'   their standard errors: vectors, or matrices of one shape.
#' @param prior The [prior][priors] of a causal variant's effect, with its scale given.
#' @return Natural log Bayes factors against the null, in the shape of `beta`; `NA` where an
#'   estimate or standard error is missing.
#' @seealso [log_bayes_factor()] for several variants together.
#' @export
#' @examples
#' marginal_log_bayes_factor(c(0.15, 0.02), c(0.04, 0.04), prior_gaussian(0.04))
#' marginal_log_bayes_factor(c(0.15, 0.02), c(0.04, 0.04), prior_laplace(7.1))
marginal_log_bayes_factor <- function(beta, se, prior) {
  settings <- encode_prior(prior)
  if (settings$fit_scale) stop_input("`prior` must have a scale, as in `prior_laplace(7.1)`.")
  if (!is.numeric(beta)) stop_argument("beta", "numeric", beta)
  if (!is.numeric(se) || length(se) != length(beta)) {
    stop_argument("se", "a number for each of `beta`", se)
  }
  is_present <- !is.na(beta) & !is.na(se)
  is_invalid <- is_present & !(is.finite(beta) & is.finite(se) & se > 0)
  if (any(is_invalid)) {
    stop_input(
      "`beta` must be finite, and `se` finite and positive.",
      variants = (names(beta) %||% seq_along(beta))[is_invalid]
    )
  }
  log_bf <- beta * NA_real_
  se <- as.double(se[is_present])
  log_bf[is_present] <- get_rust_value(
    .Call(wrap__marginal_log_bayes_factor, beta[is_present] / se, se, settings)
  )
  log_bf
}
