#' A fit in the form that coloc reads
#'
#' Gives `coloc::coloc.susie()` one row of Bayes factors for each signal: that of each variant
#' being the signal, given the other signals, against its absence. Colocalisation matches the two
#' traits' variants by id.
#'
#' @param fit A [fit][lapmap_fit].
#' @param ... Passed to [credible_sets()], such as `coverage`. coloc compares only the signals that
#'   have a set.
#' @return A list of class `susie`, for the variants that were analysed:
#' * `lbf_variable`: signals x variants, natural log Bayes factors. As in susieR's fits, there is
#'   one column for each variant, which is the length of coloc's `prior_weights1`.
#' * `alpha`: the same rows as probabilities that sum to 1.
#' * `sets`: `cs`, each set's column numbers; `cs_index`, its row; `coverage` and `purity`.
#' * `pip`: the fit's own PIPs.
#' @export
#' @examples
#' fit <- finemap(locus_joint(est_log_ors, solve(est_cov_mat)), seed = 1)
#' str(as_susie(fit))
#' # Then: coloc::coloc.susie(as_susie(fit), as_susie(other_fit))
as_susie <- function(fit, ...) {
  sets <- credible_sets(fit, ...)
  kept <- which(fit$variants$kept)
  ids <- fit$variants$id[kept]
  log_bf <- matrix(0, length(fit$signals), length(kept), dimnames = list(NULL, ids))
  alpha <- log_bf
  for (k in seq_along(fit$signals)) {
    row <- fit$signals[[k]]$log_bf[kept]
    # coloc requires a finite value even for an excluded variant.
    row[!is.finite(row)] <- min(row[is.finite(row)], 0) - 100
    log_bf[k, ] <- row
    alpha[k, ] <- proportions(exp(row - max(row)))
  }
  labels <- sprintf("L%d", sets$signal)
  columns <- lapply(get_set_rows(fit, sets), function(rows) {
    stats::setNames(match(rows, kept), fit$variants$id[rows])
  })
  structure(
    list(
      lbf_variable = log_bf, alpha = alpha, null_index = 0,
      pip = stats::setNames(fit$variants$pip[kept], ids),
      sets = list(
        cs = if (nrow(sets) > 0) stats::setNames(columns, labels), cs_index = sets$signal,
        coverage = sets$coverage,
        purity = data.frame(min.abs.corr = sets$purity, row.names = labels)
      )
    ),
    class = "susie"
  )
}
