#' Estimate the Laplace rate from GWAS top hits
#'
#' Fits `lambda` by maximum likelihood to the estimated effects of a trait's independent hits.
#' Each estimate is a Laplace effect plus normal error. Hits are only those that passed the
#' significance threshold, so without a correction they overestimate effect sizes.
#'
#' With `n_undiscovered`, the likelihood is the hits' density times the probability that that
#' many more signals missed the threshold, with standard errors like the hits'. With `NULL`, it is
#' the hits' density given that they were significant, which needs no such count but is less
#' precise.
#'
#' @param beta,se The hits' estimated effects and standard errors; a single `se` is recycled.
#' @param n_undiscovered An estimate of the number of true signals that were not significant.
#' @param p_threshold The two-sided p-value that a hit had to pass.
#' @return The estimate of `lambda`, for [prior_laplace()].
#' @export
#' @examples
#' set.seed(1) # simulated hits, with lambda = 20
#' beta <- rexp(500, 20) * sample(c(-1, 1), 500, replace = TRUE) + rnorm(500, sd = 0.01)
#' hits <- beta[abs(beta) / 0.01 > 5.46]
#' estimate_lambda(hits, 0.01, n_undiscovered = 500 - length(hits))
#' 1 / mean(abs(hits)) # ignoring the threshold
estimate_lambda <- function(beta, se, n_undiscovered = NULL, p_threshold = 5e-8) {
  beta <- check_estimates(beta, "beta")
  if (!is.numeric(se) || !length(se) %in% c(1, length(beta)) || !all(is.finite(se) & se > 0)) {
    stop_argument("se", "one positive number, or one for each `beta`", se)
  }
  if (!is.null(n_undiscovered)) check_between(n_undiscovered, "n_undiscovered", 0, 1e9)
  cutoff <- stats::qnorm(
    check_between(p_threshold, "p_threshold", 1e-300, 1) / 2, lower.tail = FALSE
  )
  z <- abs(beta) / se
  # Published estimates are rounded, so a hit's z-score can be slightly below `cutoff`.
  if (any(z < 0.9 * cutoff)) {
    stop_input(
      "Every hit must pass `p_threshold` (|z| >= ", signif(cutoff, 3),
      "), but the smallest |z| is ", signif(min(z), 3), ".",
      variants = (names(beta) %||% seq_along(beta))[z < 0.9 * cutoff]
    )
  }
  compute_log_likelihood <- function(log_lambda) {
    rate <- exp(log_lambda) * se
    # log(exp(rate^2 / 2 - rate x) pnorm(x - rate)): the convolution of the Laplace prior and the
    # normal error over one half-line. The power needs the two half-lines separately, and
    # marginal_log_bayes_factor() returns only their sum.
    compute_log_half <- function(x) rate^2 / 2 - rate * x + stats::pnorm(x - rate, log.p = TRUE)
    log_density <- log(rate / 2) + add_log_values(compute_log_half(z), compute_log_half(-z))
    log_power <- add_log_values(
      log(2) + stats::pnorm(-cutoff, log.p = TRUE),
      compute_log_half(cutoff) + log1p(-exp(compute_log_half(-cutoff) - compute_log_half(cutoff)))
    )
    if (is.null(n_undiscovered)) {
      return(sum(log_density - log_power))
    }
    miss_probability <- max(mean(-expm1(log_power)), .Machine$double.xmin)
    sum(log_density) + n_undiscovered * log(miss_probability)
  }
  search_interval <- c(-log(max(abs(beta), se)) - 5, log(100 / stats::median(se)))
  optimum <- stats::optimize(compute_log_likelihood, search_interval, maximum = TRUE, tol = 1e-9)
  log_estimate <- optimum$maximum
  if (log_estimate > search_interval[2] - 0.01) {
    stop_input(
      "`lambda` has no finite estimate: `beta` is consistent with noise that passed `p_threshold`."
    )
  }
  exp(log_estimate)
}
