# Converts each input type of blip() to the fields that the search for candidate groups needs.

# Returns `parts`, one for each locus, and their `names` unless `x` is a single locus.
as_blip_sources <- function(x) {
  if (is.data.frame(x)) {
    return(parse_candidate_table(x, "x"))
  }
  if (!is.list(x) || inherits(x, c("lapmap_fit", "lapmap_locus", "susie"))) {
    warn_if_unconverged(list(x), "`x`")
    return(list(parts = list(as_blip_source(x, "x"))))
  }
  names <- get_locus_names(x)
  x <- unname(unclass(x))
  is_failed <- vapply(x, is.null, NA)
  if (any(is_failed)) {
    warn_lapmap("Loci with no fit are excluded: ", format_truncated_list(names[is_failed]), ".")
  }
  warn_if_unconverged(x, paste("locus", names))
  parts <- lapply(which(!is_failed), function(i) as_blip_source(x[[i]], paste0("x[[", i, "]]")))
  list(parts = parts, names = names[!is_failed])
}

get_locus_names <- function(x) {
  names <- names(x) %||% seq_along(x)
  unnamed <- which(is.na(names) | names == "")
  names[unnamed] <- unnamed
  if (anyDuplicated(names)) {
    stop_input(
      "`x` repeats the names of loci: ", format_truncated_list(unique(names[duplicated(names)])),
      "."
    )
  }
  names
}

warn_if_unconverged <- function(fits, names) {
  unconverged <- vapply(fits, function(fit) {
    if (inherits(fit, "lapmap_fit")) fit <- fit$accuracy
    is.list(fit) && isFALSE(fit[["converged"]])
  }, NA)
  if (any(unconverged)) {
    warn_lapmap(
      "PEPs may be inaccurate; no convergence in ", format_truncated_list(names[unconverged]), "."
    )
  }
}

as_blip_source <- function(x, name) {
  if (inherits(x, "lapmap_fit")) {
    convert_fit_to_source(x)
  } else if (inherits(x, "susie")) {
    convert_susie_to_source(x, name)
  } else if (is.matrix(x) || inherits(x, "Matrix")) {
    convert_samples_to_source(x, name)
  } else if (is.data.frame(x)) {
    x[["locus"]] <- NULL
    c(parse_candidate_table(x, name)$parts, list(new_empty_candidates(character())))[[1]]
  } else {
    expected <- "a fit, a matrix of posterior samples, a data frame of candidates or a list"
    stop_argument(name, expected, x)
  }
}

new_empty_candidates <- function(ids) {
  list(ids = ids, members = integer(), size = integer(), pep = double())
}

# The posterior is `samples`, or else `alpha`, whose first `supported` rows have evidence.
new_blip_source <- function(ids, samples = NULL, alpha = NULL, supported = 0L, position = NULL,
                       order = seq_along(ids), signals = list(), credible_sets = list(),
                       ld = NULL) {
  list(
    ids = ids, samples = samples, alpha = alpha, supported = supported, position = position,
    order = order, signals = lapply(signals, as.integer),
    credible_sets = lapply(credible_sets, as.integer),
    ld_variants = as.integer(ld$variants), ld = ld$r %||% double()
  )
}

convert_fit_to_source <- function(fit) {
  variants <- fit$variants
  kept <- which(variants$kept)
  position <- variants[["position"]]
  new_blip_source(
    variants$id,
    samples = fit$models, position = position,
    order = if (is.null(position)) kept else kept[order(position[kept])],
    signals = lapply(fit$signals, `[[`, "variants"),
    credible_sets = get_set_rows(fit, credible_sets(fit)),
    ld = fit$ld
  )
}

# Each row of `alpha` sums to 1 regardless of the data, so effects with zero prior variance or a
# Bayes factor below 1 are dropped: they would create false signals. An effect with weak evidence
# may lower a PEP, as it raises susieR's PIPs, but does not generate candidates.
convert_susie_to_source <- function(fit, name) {
  alpha <- check_alpha(fit[["alpha"]], name)
  alpha <- alpha * check_slot_weights(fit[["slot_weights"]] %||% fit[["c_hat"]], alpha, name)
  effects <- seq_len(nrow(alpha))
  log_bf <- rep_len(fit[["lbf"]] %||% Inf, nrow(alpha))
  is_reported <- effects %in% fit[["sets"]][["cs_index"]]
  is_active <- rep_len(fit[["V"]] %||% 1, nrow(alpha)) > 1e-9 & (log_bf > 0 | is_reported)
  supported <- which(is_active & (is_reported | log_bf > log(20)))
  columns <- setdiff(seq_len(ncol(alpha)), fit[["null_index"]])
  ids <- get_column_ids_or_indices(alpha[, columns, drop = FALSE], name)
  if (length(supported) == 0) {
    return(new_empty_candidates(ids))
  }
  alpha <- alpha[union(supported, which(is_active)), columns, drop = FALSE]
  new_blip_source(
    ids,
    alpha = alpha + 0, supported = length(supported),
    signals = lapply(seq_along(supported), function(effect) order(-alpha[effect, ])),
    credible_sets = lapply(unname(fit[["sets"]][["cs"]]), intersect, columns)
  )
}

check_alpha <- function(alpha, name) {
  is_valid <- is.matrix(alpha) && is.numeric(alpha) && !anyNA(alpha) &&
    all(alpha >= 0) && all(rowSums(alpha) < 1 + 1e-4)
  if (!is_valid) {
    stop_input("`", name, "$alpha` must be a matrix with a row of probabilities for each effect.")
  }
  alpha
}

# With a slot prior, a row of `alpha` is conditional on its effect being present, and susieR
# reports the probability of that.
check_slot_weights <- function(weights, alpha, name) {
  weights <- weights %||% rep(1, nrow(alpha))
  if (!is.numeric(weights) || length(weights) != nrow(alpha) ||
        !isTRUE(all(weights >= 0 & weights <= 1))) {
    stop_input("`", name, "$slot_weights` must have a probability for each row of `alpha`.")
  }
  as.double(weights)
}

convert_samples_to_source <- function(x, name) {
  if (nrow(x) == 0) stop_input("`", name, "` has no posterior samples: it needs a row for each.")
  if (is.matrix(x) && !is.numeric(x) && !is.logical(x)) {
    stop_argument(name, "a numeric or logical matrix of posterior samples", x)
  }
  ids <- get_column_ids_or_indices(x, name)
  if (anyNA(x)) {
    incomplete <- unique(find_true_cells(is.na(x))$column)
    stop_input("`", name, "` has missing values.", variants = ids[incomplete])
  }
  cells <- find_true_cells(if (is.logical(x)) x else x != 0)
  if (length(cells$row) == prod(dim(x)) && any(x != 1)) {
    warn_lapmap(
      "`", name, "` has no zeros, so every column is a certain signal. ",
      "BLiP needs samples from a sparse model, such as a spike and slab."
    )
  }
  samples <- list(
    members = cells$column[order(cells$row)], size = tabulate(cells$row, nrow(x)),
    probability = rep(1, nrow(x))
  )
  new_blip_source(ids, samples = samples)
}

find_true_cells <- function(is_signal) {
  find_indices <- if (is.matrix(is_signal)) which else Matrix::which
  cells <- find_indices(is_signal, arr.ind = TRUE, useNames = FALSE)
  list(row = as.integer(cells[, 1]), column = as.integer(cells[, 2]))
}

# Unnamed columns get integer ids, which can index the matrix.
get_column_ids_or_indices <- function(x, name) {
  if (is.null(colnames(x))) seq_len(ncol(x)) else get_column_ids(x, name)
}
