#' Discoveries at several resolutions from group knockoffs
#'
#' The frequentist counterpart of [blip()]. Knockoff e-value linear programming (KeLP) takes group
#' knockoff statistics for several partitions of the variants and selects disjoint groups,
#' preferring small ones, at one false discovery rate. The guarantee needs valid group knockoffs for
#' each partition, but no model of the trait. [compute_knockoff_statistics()] makes them from
#' z-scores and LD, and states what they assume.
#'
#' With `M` partitions of `n` groups in all, and `T` a partition's knockoff+ threshold at level
#' `gamma`, a group's e-value is `(n / M) * (W >= T) / (1 + sum(W <= -T))`. KeLP maximises the total
#' weight of `R` disjoint groups that each have an e-value of at least `n / (q * R)`. So it finds
#' either nothing or at least `M / q` groups.
#'
#' @param groups The value of [compute_knockoff_statistics()], without `statistics`. Or a list with
#'   an element for each partition, or a matrix or data frame with a column for each. A partition is
#'   a vector that gives each variant's group, named by the variants' ids if they have any, or a
#'   list of groups of ids or numbers. If such a list has the attribute `locus`, with an entry for
#'   each group, equal ids in different loci are different variants.
#' @param statistics A list with the knockoff statistics `W` of each partition, one for each group:
#'   named by group, or in the order of the groups' numbers, factor levels or list.
#' @param q The false discovery rate.
#' @param weight The value of a discovery: `"inverse_size"`, `"log_inverse_size"` or a function of
#'   a group's ids, as in [blip()].
#' @param gamma The level of each partition's threshold. It affects only the power, as long as it
#'   is chosen before seeing the statistics. The default, `q / M`, is the largest at which any one
#'   partition's groups can be reported on their own.
#' @return A data frame of class [lapmap_discoveries], with a row for each discovery: `locus` (if
#'   the groups have one), `variants` (a list column of ids), `size`, `resolution` (the partition's
#'   name or number), `statistic`, `e_value` and `weight`.
#' @references Gablenz and Sabatti (2024). Catch me if you can: signal localization with knockoff
#'   e-values. *Journal of the Royal Statistical Society Series B*.
#' @examples
#' # Simulated statistics: 30 pairs hold a signal, and 15 of those are resolved to one variant.
#' set.seed(1)
#' single <- rnorm(200) + 8 * (1:200 %in% seq(1, 30, by = 2))
#' pair <- rnorm(100) + 8 * (1:100 <= 30)
#' kelp(list(single = 1:200, pair = rep(1:100, each = 2)), list(single, pair), q = 0.2)
#' @export
kelp <- function(groups, statistics, q = 0.1, weight = "inverse_size", gamma = NULL) {
  q <- check_probability(q, "q")
  if (missing(statistics) && setequal(names(groups), c("groups", "statistics"))) {
    statistics <- groups$statistics
    groups <- groups$groups
  } else if (missing(statistics) || inherits(groups, "lapmap_knockoffs")) {
    stop_input(
      "Pass either `groups` and `statistics`, or the value of `compute_knockoff_statistics()` and ",
      "further arguments by name."
    )
  }
  partitions <- as_partitions(groups, statistics)
  gamma <- check_probability(gamma %||% (q / max(length(partitions), 1)), "gamma")
  group_counts <- vapply(partitions, function(partition) length(partition$statistic), 0L)
  concatenate_partitions <- function(get_field) {
    unlist(lapply(partitions, get_field), recursive = FALSE, use.names = FALSE)
  }
  statistic <- as.double(concatenate_partitions(function(partition) partition$statistic))
  e_value <- as.double(
    concatenate_partitions(
      function(partition) compute_knockoff_e_values(partition$statistic, gamma)
    )
  )
  e_value <- e_value * sum(group_counts) / length(partitions)

  candidates <- which(e_value > 0)
  e_value <- e_value[candidates]
  pool <- index_locus_groups(
    as.list(concatenate_partitions(function(partition) partition$groups)[candidates]),
    concatenate_partitions(function(partition) partition$locus)[candidates], "groups"
  )
  pool$position <- pool$pip <- rep(NA_real_, length(pool$ids))
  weights <- compute_group_weights(pool, weight)
  selection <- select_self_consistent(
    pool, weights, ceiling(sum(group_counts) / (q * e_value) - 1e-9)
  )

  chosen <- selection$chosen
  discoveries <- tabulate_candidates(pool, chosen)
  discoveries$resolution <- rep(names(partitions) %||% seq_along(partitions), group_counts)[
    candidates[chosen]
  ]
  discoveries$statistic <- statistic[candidates[chosen]]
  discoveries$e_value <- e_value[chosen]
  discoveries$weight <- weights[chosen]
  new_discoveries(discoveries, selection, pool, error = "fdr", q = q, achieved = NA_real_)
}

# As index_groups(), where each group has a `locus` and equal ids in different loci are distinct.
index_locus_groups <- function(groups, locus, name) {
  pool <- index_groups(groups, name)
  if (is.null(locus)) {
    return(pool)
  }
  keys <- (rep(match(locus, locus), pool$size) - 1) * length(pool$ids) + pool$members
  is_first <- !duplicated(keys)
  list(
    ids = pool$ids[pool$members[is_first]], members = match(keys, keys[is_first]),
    size = pool$size, locus = locus
  )
}

# The e-values of one partition, before scaling: 1 / (1 + #{W <= -T}) where W >= T, and else 0.
compute_knockoff_e_values <- function(statistic, gamma) {
  thresholds <- sort(unique(abs(statistic[statistic != 0])))
  count_at_least <- function(w) length(w) - findInterval(thresholds, sort(w), left.open = TRUE)
  negatives <- 1 + count_at_least(-statistic)
  first <- match(TRUE, negatives <= gamma * count_at_least(statistic) + 1e-9)
  if (is.na(first)) {
    return(double(length(statistic)))
  }
  (statistic >= thresholds[first]) / negatives[first]
}

# A group may be selected only if there are at least `min_discoveries` discoveries. Each distinct
# minimum gives a selection problem in which every group costs -1 and the budget is minus that
# minimum.
select_self_consistent <- function(pool, weights, min_discoveries) {
  best <- list(chosen = integer(), value = 0, bound = 0)
  for (discovery_count in sort(unique(min_discoveries))) {
    eligible <- which(min_discoveries <= discovery_count)
    if (length(eligible) < discovery_count) next
    members <- get_set_members(pool, eligible)
    subset <- list(ids = pool$ids, members = members, size = pool$size[eligible])
    selection <- select_groups(
      subset, weights[eligible], rep(-1, length(eligible)), -discovery_count
    )
    best$bound <- max(best$bound, selection$bound)
    if (selection$value > best$value) {
      best$chosen <- eligible[selection$chosen]
      best$value <- selection$value
    }
  }
  best
}

# For each partition, its `groups` of ids and their `statistic` and `locus`.
as_partitions <- function(groups, statistics) {
  if (is.matrix(groups) || is.data.frame(groups)) {
    table <- as.data.frame(groups, stringsAsFactors = FALSE)
    ids <- if (.row_names_info(table) > 0) rownames(table)
    groups <- stats::setNames(lapply(table, stats::setNames, ids), colnames(groups))
  }
  if (!is.list(groups)) stop_argument("groups", "a list of partitions", groups)
  if (!is.list(statistics) || length(statistics) != length(groups)) {
    expected <- paste("a list of", length(groups), "vectors, one for each partition")
    stop_argument("statistics", expected, statistics)
  }
  is_vector <- !vapply(groups, is.list, NA)
  if (length(unique(lengths(groups[is_vector]))) > 1) {
    stop_input("The partitions in `groups` must cover the same variants, but differ in length.")
  }
  partitions <- Map(
    as_partition, groups, reorder_by_names(statistics, names(groups)), seq_along(groups)
  )
  is_named <- unlist(lapply(partitions, function(partition) {
    if (length(partition$groups) > 0) !is.numeric(partition$groups[[1]])
  }))
  if (length(unique(is_named)) > 1) {
    stop_input("The partitions in `groups` must all give variants by id, or all by number.")
  }
  if (length(unique(vapply(partitions, function(partition) is.null(partition$locus), NA))) > 1) {
    stop_input("The partitions in `groups` must all have the attribute `locus`, or none.")
  }
  partitions
}

# Matches by name where the names are the same, and else by position.
reorder_by_names <- function(x, names) {
  if (has_same_names(x, names)) x[names] else x
}

has_same_names <- function(x, names) {
  !is.null(names) && !anyDuplicated(names) && setequal(names(x), names) && all(nzchar(names))
}

as_partition <- function(partition, statistic, partition_index) {
  name <- paste0("groups[[", partition_index, "]]")
  statistic_name <- paste0("statistics[[", partition_index, "]]")
  groups <- if (is.list(partition)) partition else split_by_label(partition, name)
  if (any(lengths(groups) == 0)) stop_input("`", name, "` has an empty group.")
  locus <- attr(partition, "locus")
  if (!is.null(locus) && (length(locus) != length(groups) || anyNA(locus))) {
    stop_input("The attribute `locus` of `", name, "` must name the locus of each group.")
  }
  indexed <- index_locus_groups(groups, locus, name)
  if (anyDuplicated(indexed$members)) {
    repeated <- indexed$ids[tabulate(indexed$members) > 1]
    stop_input("`", name, "` is not a partition: it repeats variants.", variants = repeated)
  }
  if (!is.numeric(statistic) || length(statistic) != length(groups)) {
    stop_argument(statistic_name, paste(length(groups), "numbers, one for each group"), statistic)
  }
  if (anyNA(statistic)) stop_input("`", statistic_name, "` has missing values.")
  if (is.character(partition) && !has_same_names(statistic, names(groups))) {
    stop_input("`", statistic_name, "` must be named by group, because text labels have no order.")
  }
  list(
    groups = unname(groups), locus = locus,
    statistic = as.double(reorder_by_names(statistic, names(groups)))
  )
}

split_by_label <- function(labels, name) {
  if (!is.atomic(labels) || is.null(labels) || anyNA(labels)) {
    stop_input("`", name, "` must give every variant's group, with none missing.")
  }
  split(names(labels) %||% seq_along(labels), labels, drop = TRUE)
}
