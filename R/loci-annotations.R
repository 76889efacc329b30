#' Enrichment of causal variants in annotations
#'
#' The enrichments that [finemap_loci()] estimated from its `annotations`. They are fitted jointly,
#' so each is adjusted for the others. The priors of the loci use them shrunk toward 0, by as much
#' as the columns look like noise; this table does not, so that its intervals are valid.
#' `vignette("genome")` has the method and its accuracy.
#'
#' @param fits The value of [finemap_loci()] with `annotations`, or of [read_loci()].
#' @return A data frame with a row for each `annotation`: `log_enrichment`, the natural log of the
#'   factor by which one unit of it multiplies a variant's prior odds, and its standard error `se`.
#'   Both are `NA` for an annotation that varies within no locus. For `SNPVAR`, it is the power to
#'   which `SNPVAR` is raised.
#' @export
#' @examples
#' extdata <- function(name) system.file("extdata", name, package = "lapmap")
#' stats <- read_sumstats(extdata("simulated.regenie.gz"))
#' annotations <- data.frame(id = stats$id, coding = seq_len(nrow(stats)) %% 10 == 0)
#' get_enrichment(finemap_loci(stats, extdata("panel.bed"), annotations = annotations, seed = 1))
get_enrichment <- function(fits) {
  check_class(fits, "lapmap_loci", "fits", "the value of `finemap_loci()`")
  attr(fits, "enrichment") %||%
    stop_input("`fits` has no enrichment: pass `annotations` to `finemap_loci()`.")
}

# The table of the variants of `task`, or NULL if its file cannot be read, which fails the task.
get_task_variants <- function(task) {
  if (is.null(task$files)) {
    return(task[["locus"]]$variants %||% task[["stats"]])
  }
  tryCatch(suppressWarnings(read_sumstats(task$files[["z"]])), lapmap_error = function(e) NULL)
}

# For each of `tasks`, a matrix with the annotations of its variants.
match_task_annotations <- function(tasks, sources) {
  tables <- lapply(lapply(tasks, get_task_variants), function(variants) {
    fields <- c("id", "chromosome", "position", "effect_allele", "other_allele")
    .subset(variants, intersect(fields, names(variants)))
  })
  variants <- data.table::setDF(data.table::rbindlist(tables, fill = TRUE))
  values <- match_annotations(sources, variants)
  sizes <- vapply(tables, function(table) length(table$id), 0L)
  lapply(split_by_size(seq_len(nrow(values)), sizes), function(rows) values[rows, , drop = FALSE])
}

# Multiplies the weights of `task` by PolyFun's prior variances, if `values` has them. A variant
# without one gets the mean.
add_variance_weights <- function(task, values) {
  if (!"SNPVAR" %in% colnames(values) || !has_values(values[, "SNPVAR"])) {
    return(task)
  }
  variances <- exp(values[, "SNPVAR"])
  variances[is.na(variances)] <- mean(variances, na.rm = TRUE)
  weights <- task$settings$weights %||% get_task_variants(task)[["prior_weight"]]
  if (!is.null(names(weights))) weights <- match_named_weights(weights, get_task_variants(task)$id)
  if (length(weights) %in% c(0, length(variances))) {
    task$settings$weights <- (weights %||% 1) * variances
  }
  task
}

# The difference in each annotation to which its prior refers: 1 for an indicator, two standard
# deviations within loci for a score, and at least a fifth of the range of a score with outliers. NA
# if it varies in no locus.
compute_annotation_units <- function(loci, annotation_count) {
  variances <- ranges <- numeric(annotation_count)
  is_indicator <- rep(TRUE, annotation_count)
  for (locus in loci) {
    values <- locus$values[locus$is_annotated, , drop = FALSE]
    if (nrow(values) == 0) next
    variances <- variances + colMeans(values^2) / length(loci)
    for (k in seq_len(annotation_count)) {
      column <- values[, k]
      limits <- c(min(column), max(column))
      ranges[k] <- max(ranges[k], limits[2] - limits[1])
      # An imputed value is 0 after centring.
      if (any(column > limits[1] & column < limits[2] & column != 0)) is_indicator[k] <- FALSE
    }
  }
  units <- ifelse(is_indicator, ranges, pmax(2 * sqrt(variances), ranges / 5))
  replace(units, ranges == 0, NA)
}

# Estimates the prior from the fitted `outcomes` of `tasks`. Returns the table `enrichment`, the
# learned `rate`, and `tasks` for reweight_task(), which is NULL for a failed locus.
learn_locus_priors <- function(tasks, outcomes, annotations, hit_z) {
  indices <- which(vapply(outcomes, function(outcome) !is.null(outcome$fit), NA))
  weights <- lapply(indices, function(index) get_fit_weights(tasks[[index]], outcomes[[index]]$fit))
  loci <- Map(function(index, weights) {
    settings <- tasks[[index]]$settings
    has_default_sizes <- !isFALSE(settings$allow_no_causal) && is.null(c(
      settings$prior_prob, settings$size_prior, settings$max_causal, tasks[[index]]$files[["k"]]
    ))
    values <- annotations[[index]] %||% matrix(0, length(weights), 0)
    new_training_locus(
      outcomes[[index]]$fit, values[seq_along(weights), , drop = FALSE], weights,
      if (has_default_sizes) hit_z
    )
  }, indices, weights)
  names <- as.character(colnames(annotations[[1]]))
  units <- compute_annotation_units(loci, length(names))
  varying <- which(!is.na(units))
  for (k in seq_along(loci)) {
    loci[[k]]$values <- sweep(loci[[k]]$values[, varying, drop = FALSE], 2, units[varying], "/")
  }
  estimate <- estimate_enrichment(loci, length(varying))
  expand_to_all <- function(x) x[match(seq_along(names), varying)] / units
  learned_tasks <- vector("list", length(tasks))
  learned_tasks[indices] <- lapply(seq_along(indices), function(k) {
    theta <- estimate$locus_means[, k]
    ratio <- compute_prior_ratios(loci[[k]], utils::head(theta, -1))
    # Rounding keeps the checkpoint key from depending on the machine's last digits.
    prior <- list(
      ratio = signif(ratio, 6), weights = weights[[k]],
      rate = if (is.null(loci[[k]]$log_size_prior)) 1 else signif(exp(utils::tail(theta, 1)), 6)
    )
    c(tasks[[indices[k]]], list(prior = prior, fit = outcomes[[indices[k]]]$fit))
  })
  list(
    enrichment = list2DF(list(
      annotation = names,
      log_enrichment = expand_to_all(estimate$unshrunk$mean) + (names == "SNPVAR"),
      se = expand_to_all(estimate$unshrunk$sd)
    )),
    rate = exp(utils::tail(estimate$mean, 1)), tasks = learned_tasks
  )
}

# The prior weights with which the rows of `fit` were fitted; 0 for a dropped row.
get_fit_weights <- function(task, fit) {
  weights <- task$settings$weights
  if (is.null(names(weights))) weights <- utils::head(weights, nrow(fit$variants))
  kept_weights <- suppressMessages(normalise_variant_weights(weights, fit))
  replace(numeric(nrow(fit$variants)), fit$variants$kept, kept_weights)
}

# Replaces the fits of `outcomes` by those under the learned priors of `tasks`.
apply_learned_priors <- function(tasks, outcomes, context, shared) {
  indices <- which(lengths(tasks) > 0)
  context$stage <- "learned"
  results <- run_tasks(tasks[indices], context, load_learned_task, reweight_task, shared)
  outcomes[indices] <- Map(function(outcome, result) {
    # The warnings of the first fit still apply, and the locus is reused if that fit is.
    fields <- setdiff(names(result), c("message", "reused"))
    if (is.null(result$fit)) result else replace(outcome, fields, result[fields])
  }, outcomes[indices], results)
  outcomes
}

load_learned_task <- function(task, shared) {
  c(load_task(task, shared), task[c("prior", "fit")])
}

reweight_task <- function(input, shared, context) {
  prior <- input$prior
  locus <- build_task_locus(input, shared)
  fit <- reweight_fit(input$fit, prior$ratio, prior$rate, locus, context$threads)
  fit$variants$prior_weight <- replace(prior$weights * prior$ratio, !fit$variants$kept, NA)
  fit
}
