# Fits a locus given variants that belong to other loci. They are the last rows of its statistics,
# are in every model, and are then removed from the fit, so that no signal is reported twice.

# `settings` for finemap(), with those of the last `external_count` variants of `locus` that have LD
# added to `condition_on`.
add_external_conditions <- function(settings, locus, external_count) {
  variants <- locus$variants
  is_external <- seq_len(nrow(variants)) > nrow(variants) - external_count
  ids <- variants$id[is_external & variants$in_ld]
  if (!is.null(settings$weights)) {
    settings$weights[is_external] <- mean(settings$weights[!is_external], na.rm = TRUE) *
      variants$in_ld[is_external]
  } else if (any(is_external & variants$kept & !variants$in_ld)) {
    settings$weights <- as.double(!is_external | variants$in_ld)
  }
  settings$condition_on <- c(settings$condition_on, ids)
  if (is_number(settings$max_causal)) settings$max_causal <- settings$max_causal + length(ids)
  if (!is.null(settings$size_prior)) {
    settings$size_prior <- c(numeric(length(ids)), settings$size_prior)
  }
  settings
}

remove_external_variants <- function(fit, external_count) {
  row_count <- nrow(fit$variants) - external_count
  rows <- seq_len(row_count)
  conditioned_ids <- fit$variants$id[fit$condition_on[fit$condition_on > row_count]]
  removed_count <- length(conditioned_ids)
  fit$changes <- rbind(fit$changes, list2DF(list(
    id = conditioned_ids, action = rep("conditioned on", removed_count),
    reason = rep("it leads a signal outside the locus that is in LD with it", removed_count)
  )))
  fit$variants <- select_rows(fit$variants, rows)
  fit$condition_on <- fit$condition_on[fit$condition_on <= row_count]
  signals <- Filter(function(signal) signal$variants[1] <= row_count, fit$signals)
  fit$signals <- lapply(signals, function(signal) {
    by_member <- c("variants", "probability", "purity")
    signal[by_member] <- subset_columns(signal[by_member], signal$variants <= row_count)
    signal[c("log_bf", "r")] <- subset_columns(signal[c("log_bf", "r")], rows)
    signal
  })
  for (field in c("models", "top_models")) {
    fit[[field]]$members <- fit[[field]]$members[fit[[field]]$members <= row_count]
    fit[[field]]$size <- fit[[field]]$size - removed_count
  }
  is_internal <- fit$ld$variants <= row_count
  fit$ld$variants <- fit$ld$variants[is_internal]
  fit$ld$r <- fit$ld$r[is_internal, is_internal, drop = FALSE]
  fit$sizes <- select_rows(fit$sizes, fit$sizes$size >= removed_count)
  fit$sizes$size <- fit$sizes$size - removed_count
  fit$max_causal <- fit$max_causal - removed_count
  if (removed_count > 0) {
    compute_log_odds <- function(probabilities) log(sum(probabilities[-1]) / probabilities[1])
    fit$log_evidence <- compute_log_odds(fit$sizes$posterior) - compute_log_odds(fit$sizes$prior)
  }
  fit
}
