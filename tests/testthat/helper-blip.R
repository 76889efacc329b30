create_candidates <- function(variants, pep) {
  list2DF(list(variants = variants, pep = pep))
}

# The maximum total value of disjoint groups whose indices satisfy `is_feasible`, by brute force.
compute_optimal_value <- function(groups, value, is_feasible) {
  extend_packing <- function(chosen, open_indices) {
    best_value <- if (length(chosen) > 0 && is_feasible(chosen)) sum(value[chosen]) else 0
    for (group in open_indices) {
      is_disjoint <- vapply(
        groups[open_indices], function(other) !any(other %in% groups[[group]]), NA
      )
      best_value <- max(
        best_value,
        extend_packing(c(chosen, group), open_indices[is_disjoint & open_indices > group])
      )
    }
    best_value
  }
  extend_packing(integer(), seq_along(groups))
}

# Samples in which each signal is at one variant near its centre, or is absent.
simulate_samples <- function(centres, spread = 1, present = 1, samples = 500, variants = 60) {
  x <- matrix(0, samples, variants)
  for (centre in centres) {
    columns <- pmin(pmax(round(stats::rnorm(samples, centre, spread)), 1), variants)
    rows <- which(stats::runif(samples) < present)
    x[cbind(rows, columns[rows])] <- stats::rnorm(length(rows))
  }
  x
}

# The fraction of samples in which at least one of the groups contains no signal.
compute_miss_rate <- function(samples, groups) {
  is_missed <- lapply(groups, function(group) rowSums(samples[, group, drop = FALSE] != 0) == 0)
  mean(Reduce(`|`, is_missed, FALSE))
}

format_groups <- function(groups) {
  sort(vapply(groups, function(group) paste(sort(group), collapse = " "), ""))
}
