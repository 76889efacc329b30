#' Score a ranking against the true causal variants
#'
#' How well PIPs, or any other scores, rank the causal variants of simulated data sets. Tied scores
#' count as if ordered at random.
#'
#' `average_roc()` averages the data sets' ROC curves vertically: at each false positive rate it
#' takes the mean true positive rate. `partial_auc()` gives the area under each curve up to
#' `max_fpr`, as a fraction of its maximum. The mean of those areas is the area under the
#' average curve, and their spread gives its Monte Carlo error.
#'
#' @param scores A matrix of variants x data sets, or a vector for one data set. Larger scores rank
#'   first, and `NA`, the PIP of a dropped variant, ranks last.
#' @param causal The row numbers or names of the causal variants, or a list of them with an entry
#'   for each data set.
#' @param fpr The false positive rates at which to evaluate the curves. At a vertical segment, the
#'   upper value is used.
#' @param max_fpr The false positive rate at which the area stops; 1 gives the whole AUC.
#' @return `average_roc()`: a data frame of `fpr`, the mean `tpr`, and its standard error `se`.
#'
#'   `partial_auc()`: a number from 0 to 1 for each data set.
#' @export
#' @examples
#' pips <- cbind(c(0.9, 0.1, 0.6, 0.2, 0), c(0.3, 0.7, 0.8, 0.1, 0))
#' average_roc(pips, causal = c(1, 3), fpr = c(0, 0.5, 1))
#' partial_auc(pips, causal = c(1, 3), max_fpr = 0.5)
average_roc <- function(scores, causal, fpr = seq(0, 1, by = 0.001)) {
  if (!is.numeric(fpr) || length(fpr) == 0 || !isTRUE(all(fpr >= 0 & fpr <= 1))) {
    stop_argument("fpr", "rates from 0 to 1", fpr)
  }
  tpr <- do.call(cbind, lapply(compute_roc_curves(scores, causal), interpolate_roc_curve, fpr))
  data.frame(fpr, tpr = rowMeans(tpr), se = apply(tpr, 1, stats::sd) / sqrt(ncol(tpr)))
}

#' @rdname average_roc
#' @export
partial_auc <- function(scores, causal, max_fpr = 0.05) {
  max_fpr <- check_between(check_positive(max_fpr, "max_fpr"), "max_fpr", 0, 1)
  compute_area <- function(curve) {
    is_in_range <- curve$fpr <= max_fpr
    fpr <- c(curve$fpr[is_in_range], max_fpr)
    tpr <- c(curve$tpr[is_in_range], interpolate_roc_curve(curve, max_fpr))
    sum(diff(fpr) * (tpr[-1] + tpr[-length(tpr)]) / 2) / max_fpr
  }
  vapply(compute_roc_curves(scores, causal), compute_area, 0)
}

# The vertices of each data set's ROC curve, from (0, 0) to (1, 1).
compute_roc_curves <- function(scores, causal) {
  if (!is.numeric(scores) || length(dim(scores)) > 2 || length(scores) == 0) {
    stop_argument("scores", "a numeric vector, or a matrix of variants x data sets", scores)
  }
  scores <- as.matrix(scores)
  if (!is.list(causal)) causal <- rep(list(causal), ncol(scores))
  if (length(causal) != ncol(scores)) {
    stop_argument("causal", paste("a vector, or a list of", ncol(scores)), causal)
  }
  rows <- seq_len(nrow(scores))
  lapply(seq_len(ncol(scores)), function(set) {
    is_causal <- rows %in% match_variants(causal[[set]], rownames(scores) %||% rows, "causal")
    if (all(is_causal) || !any(is_causal)) {
      stop_input("`causal` must name some of the variants, but not all.")
    }
    score <- scores[, set]
    score_rank <- match(score, sort(unique(score), decreasing = TRUE, na.last = TRUE))
    compute_rate <- function(is_included) {
      c(0, cumsum(tabulate(score_rank[is_included], max(score_rank)))) / sum(is_included)
    }
    list(fpr = compute_rate(!is_causal), tpr = compute_rate(is_causal))
  })
}

interpolate_roc_curve <- function(curve, fpr) {
  left <- findInterval(fpr + 1e-12, curve$fpr)
  right <- pmin(left + 1, length(curve$fpr))
  fraction <- ifelse(
    left == right, 0, (fpr - curve$fpr[left]) / (curve$fpr[right] - curve$fpr[left])
  )
  curve$tpr[left] + fraction * (curve$tpr[right] - curve$tpr[left])
}
