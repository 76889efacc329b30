# Learns the prior across loci from their fits.
#
# Within a locus, the prior odds of variant j are proportional to exp(a_j'theta), for its
# annotations a_j, and are scaled to a mean of 1. So `theta` does not change the number of causal
# variants, on which the selection of significant loci depends. A last coefficient is the log of a
# factor on all prior odds; its likelihood is conditional on whether each locus is significant.

# The prior of a coefficient is a mixture of normals with these standard deviations. Their weights
# are estimated, with these pseudocounts, so that columns of noise shrink to 0 and large enrichments
# hardly shrink.
enrichment_prior_sds <- c(0.02, 0.25, 0.5, 1, 2)
enrichment_prior_counts <- c(1, 0.25, 0.25, 0.25, 0.25)
log_rate_prior_sd <- 0.5

# What the likelihood needs from one locus. `values` has the annotations of the rows of
# `fit$variants`, and `weights` their prior weights in the fit, which are 0 for dropped rows.
# `hit_z` is NULL if the rate is not learned.
new_training_locus <- function(fit, values, weights, hit_z) {
  weights[fit$condition_on] <- 0
  is_missing <- is.na(values)
  is_annotated <- weights > 0 & rowSums(is_missing) < ncol(values)
  # A missing value takes its column's mean, and a variant without any value keeps its weight.
  means <- colMeans(values[is_annotated, , drop = FALSE], na.rm = TRUE)
  values <- sweep(values, 2, means)
  values[is.na(values) | !is_annotated] <- 0
  list(
    models = pool_models(fit), values = values, is_annotated = is_annotated,
    weights = weights * is_annotated,
    log_size_prior = if (!is.null(hit_z)) compute_selected_size_prior(fit, hit_z)
  )
}

# For 0, 1, ... causal variants, the log of the default prior times the probability that the locus
# has a significant variant, or that it has none if so.
compute_selected_size_prior <- function(fit, hit_z) {
  variant_count <- sum(fit$variants$kept)
  size <- 0:min(variant_count, fit$max_causal + 60)
  if (!any(fit$variants$in_ld)) size <- 0:1
  log_prior <- lchoose(variant_count, size) +
    lbeta(2 + size, 2 / fit$prior_prob - 2 + variant_count - size)
  # An effect's |z| is exponential, with the mean of the locus's signals and one pseudo-signal of 4.
  signals <- Filter(function(signal) sum(signal$probability) > 0.5, fit$signals)
  lead_z <- fit$variants$z_conditional[vapply(signals, function(signal) signal$variants[1], 0L)]
  log_miss <- size * log1p(-exp(-hit_z / mean(c(4, abs(lead_z)))))
  is_significant <- any(abs(fit$variants$z[fit$variants$kept]) > hit_z)
  log_prior + if (is_significant) log(-expm1(log_miss)) else log_miss
}

# Each variant's factor on its prior odds, for the coefficients `theta` of the annotations.
compute_prior_ratios <- function(locus, theta) {
  log_ratio <- drop(locus$values %*% theta)
  # The cap keeps a ratio finite and positive.
  ratio <- exp(pmax(log_ratio - max(log_ratio), -200))
  replace(ratio / stats::weighted.mean(ratio, locus$weights), !locus$is_annotated, 1)
}

# The `gradient` of the locus's log likelihood in `theta`, and the negative Hessian, `information`.
compute_locus_derivatives <- function(locus, theta) {
  rate_index <- length(theta)
  models <- locus$models
  ratio <- compute_prior_ratios(locus, theta[-rate_index])
  posterior <- reweight_pooled_models(models, ratio * exp(theta[rate_index]))
  prior <- locus$weights * ratio / max(sum(locus$weights), 1e-300)
  pip <- posterior$mass[models$pool] * posterior$share * locus$is_annotated
  # A model's score is the sum of its members' annotations, each less their prior mean, and its
  # size.
  prior_mean <- drop(prior %*% locus$values)
  pool_sums <- sum_by_group(
    cbind(locus$values, locus$is_annotated) * posterior$share, models$pool, length(posterior$mass)
  )
  pool_means <- pool_sums[, -rate_index, drop = FALSE] - outer(pool_sums[, rate_index], prior_mean)
  scores <- cbind(pool_means, 1)
  gradient <- drop(posterior$mass %*% scores)
  models$probability <- posterior$probability
  information <- tcrossprod(gradient) -
    crossprod(scores, compute_second_moments(models, nrow(scores)) %*% scores)
  # The members' prior variance, less their posterior variance within pools.
  excess <- sum(pip) * prior - pip
  cross_term <- outer(drop(excess %*% locus$values), prior_mean)
  information[-rate_index, -rate_index] <- information[-rate_index, -rate_index] +
    crossprod(locus$values, locus$values * excess) - cross_term - t(cross_term) +
    crossprod(pool_means * sqrt(posterior$mass))
  if (is.null(locus$log_size_prior)) {
    gradient[rate_index] <- information[rate_index, ] <- information[, rate_index] <- 0
  } else {
    size <- seq_along(locus$log_size_prior) - 1
    log_prior <- locus$log_size_prior + size * theta[rate_index]
    size_prior <- proportions(exp(log_prior - max(log_prior)))
    gradient[rate_index] <- gradient[rate_index] - sum(size * size_prior)
    information[rate_index, rate_index] <- information[rate_index, rate_index] +
      sum(size^2 * size_prior) - sum(size * size_prior)^2
  }
  list(gradient = gradient, information = information)
}

# Expectation propagation for the likelihood exp(linear'theta - theta' information theta / 2) and
# the mixture prior. `state` has each coefficient's Gaussian site, `precision` and `shift`, and the
# mixture's `weights`. Adds the posterior `mean` and `covariance`, and `unshrunk`, each
# coefficient's posterior under the widest component, whose intervals also cover a coefficient that
# is rare in size.
update_shrinkage <- function(state, linear, information) {
  shrunk <- seq_len(length(linear) - 1)
  for (iteration in 1:25) {
    state$covariance <- chol2inv(chol(information + diag(state$precision, length(linear))))
    state$mean <- drop(state$covariance %*% (linear + state$shift))
    variance <- diag(state$covariance)[shrunk]
    cavity_precision <- pmax(1 / variance - state$precision[shrunk], 1e-9)
    cavity_shift <- state$mean[shrunk] / variance - state$shift[shrunk]
    variances <- 1 / outer(cavity_precision, enrichment_prior_sds^-2, "+")
    means <- variances * cavity_shift
    log_weights <- (means * cavity_shift + log(variances)) / 2 +
      rep(log(state$weights / enrichment_prior_sds), each = length(shrunk))
    memberships <- exp(log_weights - log_weights[cbind(shrunk, max.col(log_weights, "first"))])
    memberships <- memberships / rowSums(memberships)
    state$weights <- proportions(colSums(memberships) + enrichment_prior_counts)
    mean <- rowSums(memberships * means)
    variance <- rowSums(memberships * (variances + (means - mean)^2))
    state$unshrunk <- list(mean = means[, ncol(means)], sd = sqrt(variances[, ncol(means)]))
    # A site is no wider than the widest component, which keeps the posterior proper.
    precision <- pmax(1 / variance - cavity_precision, max(enrichment_prior_sds)^-2)
    shift <- mean * (precision + cavity_precision) - cavity_shift
    state$precision[shrunk] <- (state$precision[shrunk] + precision) / 2
    state$shift[shrunk] <- (state$shift[shrunk] + shift) / 2
  }
  state
}

# Newton's method on the training `loci`. Returns the coefficients' posterior `mean`, their
# `unshrunk` estimates, and `locus_means`, a column for each locus with the mean given the other
# loci.
estimate_enrichment <- function(loci, annotation_count) {
  theta <- numeric(annotation_count + 1)
  state <- list(
    precision = c(rep(1, annotation_count), log_rate_prior_sd^-2), shift = theta,
    weights = proportions(enrichment_prior_counts)
  )
  for (iteration in 1:30) {
    information <- 0
    gradients <- matrix(nrow = length(theta), vapply(loci, function(locus) {
      derivatives <- compute_locus_derivatives(locus, theta)
      information <<- information + derivatives$information
      derivatives$gradient
    }, theta))
    # Away from its maximum, the likelihood need not be concave.
    decomposition <- eigen(information, symmetric = TRUE)
    information <- crossprod(t(decomposition$vectors) * sqrt(abs(decomposition$values)))
    state <- update_shrinkage(state, rowSums(gradients) + drop(information %*% theta), information)
    step <- state$mean - theta
    # The bound on a step shrinks, so that an oscillation converges.
    theta <- theta + step / max(1, abs(step) / 0.85^(iteration - 1))
    if (max(abs(step)) < 0.05) break
  }
  locus_means <- theta - state$covariance %*% gradients
  list(mean = theta, unshrunk = state$unshrunk, locus_means = locus_means)
}
