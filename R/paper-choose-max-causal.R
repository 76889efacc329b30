#' Choose the largest number of causal variants
#'
#' The rule of Walters and Yaacob (2023, section 2.5): raise the cap K while the marginal
#' likelihood `f(K)` of all models of up to K variants still grows by a large factor. [finemap()]
#' needs no cap, so this is for analyses that follow the paper.
#'
#' As in the paper's Table 4, `f(K)` sums `q^d (1 - q)^(p - d)` times each model's likelihood and
#' omits the normaliser of the paper's equation 2, which changes with K. So a ratio is at
#' least 1, and `f(2) / f(1) - 1` is proportional to `q / (1 - q)`.
#'
#' @inheritParams finemap
#' @param prior_prob The prior probability that any one variant is causal: the paper's q. The
#'   default is one over the number of variants.
#' @param max_causal The largest K to try. `NULL` continues until a ratio is under `threshold`, or
#'   until the next K has over 300 million models.
#' @param threshold The minimum ratio that justifies a larger K. The paper suggests 1.5.
#' @return A data frame with a row for each K: `max_causal`; `prior`, the prior probability of K
#'   causal variants under the largest cap; `ratio`, `f(K) / f(K - 1)`, and its natural `log_ratio`;
#'   and `chosen`, which marks the last K whose ratio reaches `threshold`.
#' @export
#' @examples
#' locus <- locus_joint(est_log_ors, solve(est_cov_mat))
#' choose_max_causal(locus, prior_gaussian(0.04), max_causal = 5, prior_prob = 0.04)
choose_max_causal <- function(locus, prior = prior_laplace(), max_causal = NULL, prior_prob = NULL,
                              allow_no_causal = FALSE, weights = NULL, threshold = 1.5,
                              threads = NULL) {
  variant_count <- length(check_locus(locus)$z)
  if (variant_count == 0) stop_input("`locus` has no variants.")
  threshold <- check_between(threshold, "threshold", 1, Inf)
  max_size <- min(check_count(max_causal %||% 2, "max_causal"), variant_count)
  prior_prob <- prior_prob %||% (1 / max(variant_count, 2))
  repeat {
    settings <- build_fit_settings(
      locus, prior, max_size, prior_prob, NULL, allow_no_causal, weights
    )
    fit <- run_finemap(locus, prior, settings, threads)
    log_mass <- log(fit$sizes$prior) + fit$sizes$log_mean_bf
    log_f <- Reduce(add_log_values, log_mass, accumulate = TRUE)[-1]
    log_ratio <- c(NA, diff(log_f))
    is_last_size <- !is.null(max_causal) || fit$max_causal < max_size || max_size == variant_count
    if (is_last_size || log_ratio[max_size] < log(threshold)) break
    if (choose(variant_count, max_size + 1) > 3e8) {
      warn_lapmap(
        "The ratio still exceeds `threshold` at K = ", max_size,
        "; `finemap()` can sample larger models."
      )
      break
    }
    max_size <- max_size + 1
  }
  sizes <- seq_along(log_f)
  list2DF(list(
    max_causal = sizes, prior = fit$sizes$prior[-1], ratio = exp(log_ratio), log_ratio = log_ratio,
    chosen = sizes == max(1, which(log_ratio >= log(threshold)))
  ))
}
