#' Fine-map a locus
#'
#' Computes the posterior over which variants are causal, and from it each variant's posterior
#' inclusion probability (PIP), the signals, and their effects.
#'
#' `"enumerate"` sums over every model of up to `max_causal` variants and gives the same answer
#' on every run. `"sample"` runs four Markov chains on the same posterior until two Monte Carlo
#' standard errors of every PIP are within `tol`. `"auto"` enumerates where that is fast.
#' `vignette("method")` has the details.
#'
#' For a locus from [locus_summary()], the fit first learns how the z-scores depart from the LD:
#' through the LD's own error, unequal sample sizes, imputation, a polygenic background, outliers
#' and swapped alleles. There is nothing to switch on. A locus without LD gets the posterior for at
#' most one causal variant.
#'
#' A warning is raised when `tol` was not met, and when the data hold more signals than `max_causal`
#' allows. An enumeration of over 1e11 models, or of over about three hours of one core, is rejected
#' before it starts.
#'
#' @param locus A locus from [locus_summary()], [locus_genotypes()], [locus_joint()] or
#'   [combine_studies()].
#' @param prior The [prior][priors] of a causal variant's effect.
#' @param max_causal The maximum number of causal variants in a model. `NULL` raises the cap, up to
#'   60, until it does not bind. A cap above the number of variants does not bind.
#' @param prior_prob The prior probability that any one variant is causal: the paper's q. By
#'   default q is unknown, with a Beta(2, b) prior under which about `1 + 3 p / (p + 100)`
#'   of `p` variants are expected to be causal.
#' @param size_prior In place of `prior_prob`, the relative prior probabilities of 0, 1, 2, ...
#'   causal variants, or of 1, 2, ... with `allow_no_causal = FALSE`.
#' @param allow_no_causal Whether the model with no causal variant is allowed.
#' @param weights Relative prior weights, one for each variant given to the locus, in order or by
#'   name. They are scaled to mean 1 and multiply each variant's prior odds. With `size_prior`
#'   they distribute each size's probability and leave its total unchanged. A variant that named
#'   weights omit gets their mean. `NULL` uses the `prob` column of a FINEMAP `.z` file, if any.
#' @param method How to compute the posterior.
#' @param tol The absolute error tolerance of a PIP. The default is 0.01 for sampling; for
#'   enumeration it is 1e-6 up to two causal variants and 1e-4 beyond. A sampled probability of a
#'   whole group of variants can have three times that error.
#' @inheritParams lapmap-runtime
#' @param condition_on The ids of variants that are in every model, such as known causal variants.
#'   Their PIPs are 1, their credible sets are not reported, and `max_causal` counts them.
#' @return A [fit][lapmap_fit].
#' @references Walters, K. and Yaacob, H. (2023). Bayesian multivariant fine mapping using the
#'   Laplace prior. *Genetic Epidemiology*. \doi{10.1002/gepi.22517}
#' @seealso [pip()], [credible_sets()], [choose_max_causal()], [blip()]
#' @export
#' @examples
#' locus <- locus_joint(est_log_ors, solve(est_cov_mat))
#' finemap(locus, seed = 1)
#'
#' # The paper's settings
#' finemap(locus, prior_laplace(7.1), max_causal = 2, prior_prob = 0.04, allow_no_causal = FALSE)
finemap <- function(locus, prior = prior_laplace(), max_causal = NULL, prior_prob = NULL,
                    size_prior = NULL, allow_no_causal = TRUE, weights = NULL,
                    method = c("auto", "enumerate", "sample"),
                    tol = NULL, threads = NULL, seed = NULL, condition_on = NULL) {
  check_locus(locus)
  method <- check_choice(method, c("auto", "enumerate", "sample"), "method")
  settings <- build_fit_settings(
    locus, prior, max_causal, prior_prob, size_prior, allow_no_causal, weights, method, tol, seed,
    condition_on
  )
  fit <- run_finemap(locus, prior, settings, threads)
  for (warning_text in format_fit_warnings(fit)) warn_lapmap(warning_text)
  conflicts <- fit$variants$id[which(fit$variants$conflict)]
  if (length(conflicts) > 0) {
    warn_lapmap(
      "Some z-scores conflict with the LD, as after an allele swap or with LD from other ",
      "individuals. The conflicts were not treated as signals; check these variants.",
      variants = conflicts
    )
  }
  fit
}

run_finemap <- function(locus, prior, settings, threads) {
  if (length(locus$z) == 0) {
    stop_input("`locus` has no variants to analyse. Check the region, and see its `$changes`.")
  }
  result <- call_rust_job(
    function(runtime) call_finemap(locus, settings, runtime), "Fine-mapping", threads,
    get_kept_ids(locus)
  )
  (if (is_combined(locus)) new_studies_fit else new_fit)(locus, prior, settings, result)
}

call_finemap <- function(locus, settings, runtime) {
  loci <- lapply(unname(locus[["studies"]]) %||% list(locus), encode_locus)
  if (length(loci) == 1) {
    return(.Call(wrap__finemap, loci[[1]], settings, runtime))
  }
  .Call(wrap__finemap_studies, loci, unname(locus$alignments), settings, runtime)
}

encode_locus <- function(locus) {
  list(
    z = locus$z, se = locus$se, ld = locus$ld, n = as.double(locus$n),
    frequency = as.double(locus$frequency), has_se = isTRUE(locus$has_se),
    position = as.double(locus$variants[["position"]][locus$variants$kept]),
    ld_size = if (!is.null(locus$ld_size)) as.double(locus$ld_size),
    rounding_variance = as.double(locus$rounding_variance),
    consistent = isTRUE(locus$consistent)
  )
}

build_fit_settings <- function(locus, prior, max_causal = NULL, prior_prob = NULL,
                               size_prior = NULL, allow_no_causal = TRUE, weights = NULL,
                               method = "enumerate", tol = NULL, seed = NULL,
                               condition_on = NULL) {
  variant_count <- length(locus$z)
  allow_no_causal <- check_flag(allow_no_causal, "allow_no_causal")
  if (!is.null(max_causal)) max_causal <- check_count(max_causal, "max_causal")
  is_prior_prob_learned <- is.null(prior_prob) && is.null(size_prior)
  if (is.null(size_prior)) {
    prior_prob <- check_probability(
      prior_prob %||% get_default_prior_prob(variant_count), "prior_prob"
    )
  } else if (is.null(prior_prob)) {
    size_prior <- check_size_prior(size_prior, max_causal, allow_no_causal, "size_prior")
    max_causal <- length(size_prior) - 1L
  } else {
    stop_input("Pass `prior_prob` or `size_prior`, not both.")
  }
  if (variant_count > 0 && !has_ld(locus)) max_causal <- check_single_signal(max_causal)
  if (!is.null(max_causal)) max_causal <- min(max_causal, max(variant_count, 1L))
  weights <- normalise_variant_weights(weights, locus)
  list(
    prior = encode_prior(prior), max_causal = max_causal, prior_prob = prior_prob,
    is_prior_prob_learned = is_prior_prob_learned, size_prior = size_prior,
    allow_no_causal = allow_no_causal, weights = weights,
    condition_on = check_condition_on(condition_on, locus, max_causal, weights), method = method,
    tol = if (!is.null(tol)) check_between(tol, "tol", 1e-10, 0.5),
    seed = if (method != "enumerate" || !is.null(seed)) resolve_seed(seed)
  )
}

# The prior mean of the probability that a variant is causal. The expected number of causal variants
# rises from 1 in a handful of variants to 4 in a whole locus.
get_default_prior_prob <- function(variant_count) {
  expected_count <- 1 + 3 * variant_count / (variant_count + 100)
  min(expected_count / (variant_count + 1), 0.5)
}

has_ld <- function(locus) {
  any(locus$ld$factor != 0)
}

check_single_signal <- function(max_causal) {
  if (!is.null(max_causal) && max_causal > 1) {
    stop_input(
      "A locus without LD allows one causal variant, not ", max_causal,
      ". Pass `ld` to `locus_summary()`."
    )
  }
  1L
}

# Returns the indices of the variants `ids` among the kept variants.
check_condition_on <- function(ids, locus, max_causal, weights) {
  if (is.factor(ids)) ids <- as.character(ids)
  if (!is.null(ids) && !is.character(ids)) stop_argument("condition_on", "variant ids", ids)
  ids <- unique(ids)
  indices <- match(ids, get_kept_ids(locus))
  is_usable <- locus$ld$factor[indices] != 0 & is.finite(locus$se[indices]) & weights[indices] > 0
  if (!all(is_usable %in% TRUE)) {
    stop_input(
      "`condition_on` must name kept variants that have LD and a positive weight.",
      variants = ids[!is_usable %in% TRUE]
    )
  }
  if (length(ids) > (max_causal %||% Inf)) {
    stop_input(
      "`max_causal` counts the ", length(ids), " variants of `condition_on`, but is ", max_causal,
      "."
    )
  }
  indices
}

# Returns the relative probabilities of 0, 1, ... causal variants.
check_size_prior <- function(x, max_causal, allow_no_causal, name) {
  x <- check_weights(x, name)
  expected_length <- (max_causal %||% max(length(x) - allow_no_causal, 1)) + allow_no_causal
  if (length(x) != expected_length) {
    stop_input(
      "`", name, "` must have ", expected_length, " values, for ", 1 - allow_no_causal, " to ",
      expected_length - allow_no_causal, " causal variants, not ", length(x),
      ". It starts at 0 only with `allow_no_causal = TRUE`."
    )
  }
  if (allow_no_causal) x else c(0, x)
}

# The `weights` of the kept variants, scaled to mean 1.
normalise_variant_weights <- function(weights, locus) {
  kept <- locus$variants$kept
  ids <- locus$variants$id
  weights <- weights %||% locus$variants[["prior_weight"]]
  if (is.null(weights) || !any(kept)) {
    return(rep(1, sum(kept)))
  }
  if (any(names(weights) %in% ids)) {
    weights <- replace(numeric(length(ids)), kept, match_named_weights(weights, ids[kept]))
  } else if (length(weights) != length(ids)) {
    stop_argument("weights", paste("one number for each of the", length(ids), "variants"), weights)
  }
  weights <- check_weights(weights[kept], "weights", ids[kept])
  weights / mean(weights)
}

# The `weights` named `ids`. An omitted variant gets the mean of the others, so that its prior
# probability is what it would be without weights.
match_named_weights <- function(weights, ids) {
  if (!is.numeric(weights)) stop_argument("weights", "a numeric vector", weights)
  is_omitted <- !ids %in% names(weights)
  weights <- unname(weights[ids])
  if (any(is_omitted)) {
    inform_lapmap(append_variant_list(
      "`weights` omits some variants, which get the mean weight.", ids[is_omitted]
    ))
    weights[is_omitted] <- if (all(is_omitted)) 1 else mean(weights[!is_omitted], na.rm = TRUE)
  }
  weights
}
