#' Priors for the effect of a causal variant
#'
#' A prior is on the scale of the locus's effects, such as log odds ratios, or on that of z-scores
#' if the locus has nothing else. Each is a scale mixture of normals.
#'
#' * `prior_laplace()` has density `lambda / 2 * exp(-lambda * abs(b))` and variance
#'   `2 / lambda^2`. Walters and Yaacob (2023) use `lambda = 7.1` for log odds ratios.
#' * `prior_gaussian()` is normal with variance `w`; the paper uses 0.04.
#' * `prior_t()` is Student's t.
#' * `prior_normal_gamma()` is normal with a gamma-distributed variance. A `shape` of 1 is the
#'   Laplace prior; a smaller one has more mass near zero and in the tails.
#' * `prior_mixture()` is any mixture of zero-mean normals.
#'
#' The Laplace and Gaussian priors have closed forms and are the fastest. Under the others,
#' enumeration is practical up to three or four causal variants; sampling has no such limit.
#'
#' @section A scale from the data:
#' A `lambda`, `w`, `scale` or `variance` of `NULL` is set for each locus. Forward selection finds
#' the significant signals, and the prior gets their mean absolute effect (their root mean square
#' for the Gaussian), pooled with one effect of four median standard errors. So a change of units
#' changes no PIP, and a locus with no signal keeps a prior wide enough to favour the null model.
#' The value used is in the fit's `prior`.
#'
#' @param lambda The Laplace rate.
#' @param w The Gaussian variance.
#' @param df Degrees of freedom, from 1 to 1,000.
#' @param scale The t distribution's scale.
#' @param shape The gamma shape, from 0.01 to 1,000.
#' @param variance The prior's variance.
#' @param weights,variances The components' relative weights and their variances.
#' @return A prior, for [finemap()] or [log_bayes_factor()].
#' @seealso [estimate_lambda()], [prior_sensitivity()]
#' @name priors
#' @examples
#' prior_laplace(7.1)
#' prior_gaussian()
#' prior_mixture(weights = c(0.9, 0.1), variances = c(0.01, 0.25))
NULL

#' @rdname priors
#' @export
prior_laplace <- function(lambda = NULL) {
  new_prior("laplace", lambda = check_scale(lambda, "lambda"))
}

#' @rdname priors
#' @export
prior_gaussian <- function(w = NULL) {
  new_prior("gaussian", w = check_scale(w, "w"))
}

#' @rdname priors
#' @export
prior_t <- function(df = 4, scale = NULL) {
  new_prior("t", df = check_between(df, "df", 1, 1000), scale = check_scale(scale, "scale"))
}

#' @rdname priors
#' @export
prior_normal_gamma <- function(shape = 0.5, variance = NULL) {
  shape <- check_between(shape, "shape", 0.01, 1000)
  new_prior("normal_gamma", shape = shape, variance = check_scale(variance, "variance"))
}

#' @rdname priors
#' @export
prior_mixture <- function(weights, variances) {
  weights <- check_weights(weights, "weights")
  is_valid <- is.numeric(variances) && all(is.finite(variances) & variances > 0)
  if (!is_valid || length(variances) != length(weights)) {
    stop_argument("variances", "a positive number for each of `weights`", variances)
  }
  is_used <- weights > 0
  variances <- as.double(variances[is_used])
  new_prior("mixture", weights = weights[is_used] / sum(weights), variances = variances)
}

new_prior <- function(family, ...) {
  structure(list(family = family, ...), class = "lapmap_prior")
}

check_scale <- function(x, name) {
  if (!is.null(x)) check_positive(x, name)
}

# Sets a NULL scale of `prior` so that a typical effect has the size `effect`.
fill_prior_scale <- function(prior, effect) {
  switch(prior$family,
    laplace = prior_laplace(prior$lambda %||% (1 / effect)),
    gaussian = prior_gaussian(prior$w %||% effect^2),
    t = prior_t(prior$df, prior$scale %||% effect),
    normal_gamma = prior_normal_gamma(prior$shape, prior$variance %||% (2 * effect^2)),
    prior
  )
}

encode_prior <- function(prior) {
  check_class(prior, "lapmap_prior", "prior", "a prior, such as `prior_laplace()` returns")
  fit_scale <- any(lengths(prior) == 0)
  if (fit_scale) prior <- fill_prior_scale(prior, 1)
  list(family = prior$family, values = unlist(prior[-1], use.names = FALSE), fit_scale = fit_scale)
}

#' @export
format.lapmap_prior <- function(x, ...) {
  family_labels <- c(
    laplace = "Laplace", gaussian = "Gaussian", t = "Student's t", normal_gamma = "normal-gamma",
    mixture = "normal mixture"
  )
  values <- vapply(x[-1], function(value) {
    if (is.null(value)) "from the data" else paste("=", toString(signif(value, 3)))
  }, character(1))
  paste0(family_labels[[x$family]], " (", paste(names(values), values, collapse = "; "), ")")
}

#' @export
print.lapmap_prior <- function(x, ...) {
  cat("<lapmap prior> ", format(x), "\n", sep = "")
  invisible(x)
}
