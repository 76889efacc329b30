#' A fine-mapping fit
#'
#' The value of [finemap()]. It is plain R data that [saveRDS()] can store, and it does not hold
#' the whole LD matrix.
#'
#' @section Fields:
#' * `variants`: the locus's table of variants, which `as.data.frame()` returns, with
#'     * `pip` and its Monte Carlo standard error `pip_se` (0 after enumeration);
#'     * `mean` and `sd`, the effect's posterior mean and standard deviation, counting 0 where the
#'       variant is not causal;
#'     * `z_conditional`, its z-score given the lead variants of the other probable signals;
#'     * `z_expected`, the z-score that those signals predict;
#'     * `outlier_probability`, the probability that its alleles are swapped or its z-score is
#'       grossly at odds with the LD, and `conflict`, whether that exceeds 0.5 for a z-score
#'       more than 3 from `z_expected`.
#' * `signals`: one list for each signal with a probability of 0.1 or more: its `variants` (rows
#'   of the table, best first), the `probability` that each adds, the `purity` up to each, and for
#'   every row of the table `log_bf` given the other signals and `r` with the lead. A correlation
#'   that the LD lacks is `NA`.
#' * `models`: a weighted sample of the joint posterior whose margins match the PIPs: `members`
#'   (rows, one model after another), and each model's `size` and `probability`.
#' * `top_models`: the most probable models in the same form, with `log_bf`.
#' * `sizes`: a data frame with each `size`, its `prior` and `posterior` probability and, after
#'   enumeration, `log_mean_bf`, the log of its models' mean Bayes factor.
#' * `log_evidence`: the log Bayes factor of at least one causal variant against none. After
#'   sampling it is an estimate.
#' * `prior`, `prior_prob`, `max_causal`, `method`: as used, with `NULL` defaults resolved. The
#'   default `prior_prob` is given by its prior mean.
#' * `condition_on`: the rows of the variants that are in every model.
#' * `accuracy`: the estimated largest `error` in a PIP, `tol`, whether it `converged` to that,
#'   the `work` done (models enumerated or sweeps sampled), and whether the `cap_binds`.
#' * `ld`: the rows of up to 300 `variants` with the largest PIPs, and their correlations `r`.
#' * `ld_size`: the size of a matched panel with as much error as the fit found in the LD; `Inf` if
#'   the z-scores were computed from the LD. Only a locus with a signal can measure it.
#' * `polygenic_variance`: the variance of the background effect of each variant, in squared
#'   z-scores.
#' * `studies`: only for [combine_studies()], each study's `variants`, `ld_size` and
#'   `polygenic_variance`. The fit's own `ld_size`, `polygenic_variance` and `outlier_probability`
#'   are then the worst of any study, its correlations the strongest, and its effects the
#'   precision-weighted average.
#' * `changes`: the locus's changes to its input.
#' * `format_version`: the version of this layout.
#'
#' Logarithms are natural.
#' @name lapmap_fit
NULL

new_fit <- function(locus, prior, settings, result) {
  kept <- locus$variants$kept
  rows <- which(kept)
  expand_to_all_rows <- function(x) if (all(kept)) x else x[match(seq_along(kept), rows)]
  map_members_to_rows <- function(models) {
    if (all(kept)) models else replace(models, "members", list(rows[models$members]))
  }
  by_variant <- result$by_variant
  by_variant$conflict <- is_conflict(by_variant$outlier_probability, locus$z, by_variant$z_expected)
  in_ld <- locus$ld$factor != 0
  signals <- lapply(result$signals, function(signal) {
    if (!all(in_ld)) signal <- mask_missing_ld(signal, in_ld)
    signal$variants <- rows[signal$variants]
    signal$log_bf <- expand_to_all_rows(signal$log_bf)
    signal$r <- expand_to_all_rows(signal$r)
    signal
  })
  max_size <- length(result$size_posterior) - 1L
  may_exceed_cap <- any(in_ld) && max_size < sum(settings$weights > 0) &&
    (result$signals_sought > max_size || is.null(settings$max_causal))
  structure(
    list(
      variants = list2DF(c(locus$variants, lapply(by_variant, expand_to_all_rows))),
      signals = signals,
      models = map_members_to_rows(result$models),
      top_models = c(map_members_to_rows(result$top), list(log_bf = result$top_log_bf)),
      sizes = list2DF(list(
        size = 0:max_size, prior = result$size_prior, posterior = result$size_posterior,
        log_mean_bf = c(0, result$log_mean_bf)[seq_len(max_size + 1)]
      )),
      log_evidence = result$log_evidence,
      prior = fill_prior_scale(prior, result$prior_scale),
      prior_prob = settings$prior_prob,
      max_causal = max_size,
      method = if (result$sampled) "sample" else "enumerate",
      accuracy = list(
        error = result$error, tol = result$tol, converged = result$error <= result$tol,
        work = result$work,
        cap_binds = may_exceed_cap && result$size_posterior[max_size + 1] > 0.05
      ),
      ld = list(
        variants = rows[result$ld_variants],
        r = matrix(result$ld_values, length(result$ld_variants))
      ),
      ld_size = result$ld_size,
      polygenic_variance = result$polygenic_variance,
      condition_on = rows[settings$condition_on],
      changes = locus$changes,
      format_version = 1L
    ),
    class = "lapmap_fit"
  )
}

is_conflict <- function(outlier_probability, z, z_expected) {
  outlier_probability > 0.5 & abs(z - z_expected) > 3
}

# The core gives a variant without LD the correlations of the variant that it was placed with.
mask_missing_ld <- function(signal, in_ld) {
  lead <- signal$variants[1]
  signal$r[!(in_ld & in_ld[lead]) & seq_along(in_ld) != lead] <- NA
  has_known_pair <- cumsum(in_ld[signal$variants]) > 1
  signal$purity[!has_known_pair & seq_along(has_known_pair) > 1] <- NA
  signal
}

check_fit <- function(fit) {
  check_class(fit, "lapmap_fit", "fit", "a fit, as `finemap()` returns")
}

# Messages on non-convergence and on a binding `max_causal`, for warnings and for print().
format_fit_warnings <- function(fit) {
  accuracy <- fit$accuracy
  cause <- if (fit$method == "sample") {
    paste0(
      "the chains reached their work limit while mixing slowly between ",
      format_truncated_list(fit$variants$id[which(2 * fit$variants$pip_se > accuracy$tol)]),
      ". See `pip_se`; a smaller `tol` raises that limit"
    )
  } else {
    "the largest models are too large to integrate more finely"
  }
  c(
    if (!accuracy$converged) {
      paste0(
        "PIPs have an estimated error of ", signif(1.05 * accuracy$error, 2), ", above `tol` = ",
        accuracy$tol, ": ", cause, "."
      )
    },
    if (accuracy$cap_binds) {
      paste0(
        "The cap of ", fit$max_causal,
        ngettext(fit$max_causal, " causal variant", " causal variants"),
        " binds: it has probability ", signif(fit$sizes$posterior[fit$max_causal + 1], 2),
        ", and signals may be missing. Raise `max_causal`, or leave it and `method` unset."
      )
    }
  )
}

#' @export
as.data.frame.lapmap_fit <- function(x, ...) {
  x$variants
}
