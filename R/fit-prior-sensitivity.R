#' How PIPs depend on the prior
#'
#' Fine-maps a locus under each combination of Laplace rate and prior probability, as Walters and
#' Yaacob (2023) advise.
#'
#' @inheritParams finemap
#' @param lambda Laplace rates. The default is the rate chosen from the data, a third of it, and
#'   three times it.
#' @param prior_prob Prior probabilities that one variant is causal. The default is 0.5, 1 and 3
#'   over the number of variants.
#' @param variants The variants to show, by id or number. The default is the ten with the largest
#'   maximum PIP.
#' @param ... Other arguments of [finemap()].
#' @return A data frame with a row for each setting: `lambda`, `prior_prob`, the posterior
#'   `expected_causal` number of variants, `log_evidence`, and a column of PIPs for each variant.
#' @export
#' @examples
#' locus <- locus_joint(est_log_ors, solve(est_cov_mat))
#' prior_sensitivity(locus, lambda = c(3, 7.1, 20), prior_prob = c(0.01, 0.04), max_causal = 3)
prior_sensitivity <- function(locus, lambda = NULL, prior_prob = NULL, variants = NULL, ...) {
  ids <- check_locus(locus)$variants$id
  if (!is.null(variants)) variants <- match_variants(variants, ids, "variants")
  lambda <- lambda %||% (finemap(locus, ...)$prior$lambda * c(1 / 3, 1, 3))
  prior_prob <- prior_prob %||% (c(0.5, 1, 3) / max(length(locus$z), 4))
  table <- expand.grid(
    lambda = vapply(lambda, check_positive, numeric(1), "lambda"),
    prior_prob = vapply(prior_prob, check_probability, numeric(1), "prior_prob"),
    KEEP.OUT.ATTRS = FALSE
  )
  if (nrow(table) == 0) stop_input("`lambda` and `prior_prob` must each have a value.")
  fits <- Map(
    function(lambda, q) finemap(locus, prior_laplace(lambda), prior_prob = q, ...),
    table$lambda, table$prior_prob
  )
  pips <- do.call(rbind, lapply(fits, pip))
  table$expected_causal <- rowSums(pips, na.rm = TRUE)
  table$log_evidence <- extract_field(fits, "log_evidence", NA_real_)
  variants <- variants %||% utils::head(order(-apply(pips, 2, max), na.last = NA), 10)
  cbind(table, pips[, variants, drop = FALSE])
}
