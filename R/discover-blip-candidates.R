#' Candidate groups for BLiP
#'
#' The groups among which [blip()] chooses, with their posterior error probabilities (PEPs). Call
#' it to change how they are made, or to filter or weight them, and pass the result to [blip()].
#'
#' Every single variant is considered, and these `kinds` of group:
#'
#' * `"windows"`: runs of neighbouring variants, and runs that skip the variants of low PIP.
#' * `"ld"`: for a lapmap fit, the clusters of an average-linkage tree on |r|, and the best
#'   variants of each cluster, in order of PIP.
#' * `"posterior"`: the same for a tree that joins variants which substitute for one another in the
#'   posterior, and groups grown from each likely variant by that rule.
#' * `"signals"`: for a lapmap or susieR fit, each signal's best variants, up to ten times
#'   `max_size` of them, and its credible set, regardless of size.
#'
#' No group spans loci or depends on allele coding. A group is omitted if its last variant does
#' not lower the PEP.
#'
#' @inheritParams blip
#' @param kinds The kinds of group to make.
#' @param max_size The maximum number of variants in a group.
#' @param max_pep The largest PEP of a group.
#' @inheritParams lapmap-runtime
#' @return A data frame with a row for each group: `locus` (for a list), `variants` (a list column
#'   of ids), `size` and `pep`.
#' @examples
#' # A change point that the posterior puts near time 20
#' set.seed(1)
#' samples <- outer(round(rnorm(2000, 20, 1.5)), 1:50, "==")
#' candidates <- blip_candidates(samples, kinds = "windows", max_size = 10)
#' head(candidates)
#' blip(candidates, weight = function(times) 1 / (1 + diff(range(times))))
#' @export
blip_candidates <- function(x, kinds = c("windows", "ld", "posterior", "signals"), max_size = 25,
                            max_pep = 0.5, threads = NULL) {
  pool <- build_candidate_pool(x, build_candidate_settings(kinds, max_size, max_pep), threads)
  tabulate_candidates(pool, seq_along(pool$size))
}

group_kinds <- c("windows", "ld", "posterior", "signals")

build_candidate_settings <- function(kinds = group_kinds, max_size = 25, max_pep = 0.5) {
  for (kind in kinds) check_choice(kind, group_kinds, "kinds")
  c(
    list(
      max_size = check_count(max_size, "max_size"),
      max_pep = check_probability(max_pep, "max_pep")
    ),
    stats::setNames(as.list(group_kinds %in% kinds), group_kinds)
  )
}

# The candidate groups of all loci. Variants are indexed consecutively across loci and have `ids`,
# `position` and `pip`. Groups have `size`, `pep`, `locus` and `row` (in an input data frame);
# `members` concatenates their variant indices. `parts` has the data of each locus.
build_candidate_pool <- function(x, settings, threads = NULL) {
  loci <- as_blip_sources(x)
  parts <- loci$parts
  needs_search <- vapply(parts, function(part) is.null(part$pep), NA)
  if (any(needs_search)) {
    candidates <- call_rust_job(
      function(runtime) .Call(wrap__find_candidates, parts[needs_search], settings, runtime),
      "Finding candidate groups", threads
    )
    parts[needs_search] <- Map(c, parts[needs_search], candidates)
  }
  get_lengths <- function(name) vapply(parts, function(part) length(part[[name]]), 0L)
  variant_counts <- get_lengths("ids")
  group_counts <- get_lengths("pep")
  parts <- Map(
    function(part, ...) c(part, list(...)), parts,
    variants_before = cumsum(variant_counts) - variant_counts,
    groups_before = cumsum(group_counts) - group_counts
  )
  concatenate_parts <- function(get_field) {
    if (length(parts) == 1) get_field(parts[[1]]) else unlist(lapply(parts, get_field))
  }
  get_variant_field <- function(name) {
    as.double(concatenate_parts(function(part) part[[name]] %||% rep(NA_real_, length(part$ids))))
  }
  list(
    parts = parts, ids = concatenate_parts(function(part) part$ids) %||% character(),
    position = get_variant_field("position"), pip = get_variant_field("pip"),
    members = as.integer(concatenate_parts(function(part) part$members + part$variants_before)),
    size = as.integer(concatenate_parts(function(part) part$size)),
    pep = as.double(concatenate_parts(function(part) part$pep)),
    locus = if (!is.null(loci$names)) rep(loci$names, group_counts), row = loci$row
  )
}

get_group_ids <- function(pool, indices) {
  split_by_size(pool$ids[get_set_members(pool, indices)], pool$size[indices])
}

tabulate_candidates <- function(pool, indices) {
  columns <- list(
    locus = pool$locus[indices], variants = get_group_ids(pool, indices),
    size = pool$size[indices], pep = pool$pep[indices]
  )
  list2DF(Filter(Negate(is.null), columns))
}

# Converts a data frame of candidates to one part, or to one part for each value of `x$locus`.
parse_candidate_table <- function(x, name) {
  if (nrow(x) == 0) {
    return(list(parts = list(), names = x[["locus"]], row = integer()))
  }
  if (!is.list(x[["variants"]]) || is.null(x[["pep"]])) {
    stop_input(
      "`", name, "`, a data frame of candidates, needs a list column `variants` and a column ",
      "`pep`. Posterior samples must be a matrix."
    )
  }
  pep <- x[["pep"]]
  if (!is.numeric(pep)) stop_argument(paste0(name, "$pep"), "numbers between 0 and 1", pep)
  stop_if_invalid_rows(
    is.na(pep) | pep < 0 | pep > 1, name, "a `pep` that is missing or outside [0, 1]"
  )
  variants <- unclass(x[["variants"]])
  stop_if_invalid_rows(lengths(variants) == 0, name, "an empty group")
  build_part <- function(rows) {
    c(index_groups(variants[rows], paste0(name, "$variants")), list(pep = pep[rows]))
  }
  locus <- x[["locus"]]
  if (is.null(locus)) {
    return(list(parts = list(build_part(TRUE)), row = seq_along(pep)))
  }
  stop_if_invalid_rows(is.na(locus), name, "a missing `locus`")
  rows <- unname(split(seq_along(pep), match(locus, unique(locus))))
  list(parts = lapply(rows, build_part), names = unique(locus), row = unlist(rows))
}

stop_if_invalid_rows <- function(is_invalid, name, problem) {
  rows <- which(is_invalid)
  if (length(rows) > 0) {
    stop_input(
      "`", name, "` has ", problem, " in ", ngettext(length(rows), "row ", "rows "),
      format_truncated_list(rows), "."
    )
  }
}

# Converts a list of id vectors to their distinct `ids` and each group's `members` and `size`.
index_groups <- function(groups, name) {
  groups <- rapply(groups, as.character, classes = "factor", how = "replace")
  all_ids <- unlist(groups, recursive = FALSE, use.names = FALSE) %||% character()
  if (!(is.character(all_ids) || is.numeric(all_ids)) || anyNA(all_ids)) {
    stop_input("`", name, "` must hold vectors of variant ids or numbers, with none missing.")
  }
  ids <- unique(all_ids)
  list(ids = ids, members = match(all_ids, ids), size = lengths(groups, use.names = FALSE))
}
