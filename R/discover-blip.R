#' The finest discoveries that a posterior supports
#'
#' In tight LD no single variant is certain, but a small group may be. Bayesian linear programming
#' (BLiP) selects disjoint groups of variants, each claimed to hold a signal, that maximise the
#' expected power `sum((1 - pep) * weight)` at a stated error rate. A group's posterior error
#' probability (PEP) is the probability that it holds no signal.
#'
#' @section Error rates:
#' | `error` | quantity bounded by `q` |
#' | --- | --- |
#' | `"fdr"` | the expected proportion of false discoveries: `mean(pep) <= q` |
#' | `"local_fdr"` | each discovery's own PEP: `pep < q` |
#' | `"pfer"` | the expected number of false discoveries: `sum(pep) <= q`, which may exceed 1 |
#' | `"fwer"` | the probability of any false discovery |
#'
#' The FWER of a locus comes from its joint posterior where there is one (a lapmap fit, or
#' samples), and is otherwise bounded by `sum(pep)`. Over loci the FWERs are added.
#'
#' These rates are posterior expectations: they hold as far as the model, its prior and the LD are
#' right. Under `"fdr"` discoveries with a low PEP offset those with a high PEP, so one discovery's
#' PEP can be far above `q`; report its `pep` when you cite it individually.
#'
#' @section The solver:
#' The integer programme is solved exactly, and every answer is checked to be disjoint and within
#' the level. Work is capped, at about ten seconds and more for millions of groups, by counting
#' operations, so the answer does not depend on the machine's speed. A problem that reaches the cap
#' returns the best selection found, still within the level, with a positive `gap`;
#' `options(lapmap.effort = 10)` allows ten times the work. The FWER of a sampled locus with dozens
#' of signals is such a problem, and its bound is loose.
#'
#' @param x One of:
#'   * a fit from [finemap()];
#'   * a susieR fit. Effects with no prior variance, or with a Bayes factor under 1, are dropped;
#'   * a matrix of posterior samples from any model, dense or from the Matrix package: a row for
#'     each sample and a column for each variant (or time point, or pixel), non-zero for a signal.
#'     Ids are the column names, or else the column numbers;
#'   * a data frame of candidates, all of which are considered, with a list column `variants` and a
#'     column `pep`. With a column `locus`, equal ids in different loci are different variants;
#'   * a list of these, one for each locus, such as [finemap_loci()] returns. The loci share one
#'     error budget and must not overlap. `NULL`, a locus that failed, is excluded with a warning.
#' @param q The level of the error rate.
#' @param error The error rate to control.
#' @param weight The value of a true discovery: `"inverse_size"`, `1 / size`;
#'   `"log_inverse_size"`, `1 / (1 + log2(size))`; a function from one group's ids to a number; or,
#'   for a data frame of candidates, a number for each row. None may be negative.
#' @return A data frame of class [lapmap_discoveries], with a row for each discovery: `locus` (for a
#'   list: its name or number), `variants` (a list column of ids), `size`, `pep` and `weight`. It
#'   has no rows if nothing can be discovered.
#' @seealso [blip_candidates()] for the groups considered, [kelp()] for a frequentist guarantee,
#'   [discover_regions()] for continuous locations, and `vignette("blip")`.
#' @references Spector and Janson (2022). Controlled discovery and localization of signals via
#'   Bayesian linear programming. \doi{10.48550/arXiv.2203.17208}
#' @examples
#' # Variant 1 is nearly certain. Another signal is variant 3 or 4, but the data cannot say which.
#' set.seed(1)
#' third <- runif(1000) < 0.5
#' samples <- cbind(v1 = runif(1000) < 0.99, v2 = runif(1000) < 0.1, v3 = third, v4 = !third)
#' blip(samples, q = 0.05)
#'
#' candidates <- data.frame(pep = c(0.3, 0.01, 0.02))
#' candidates$variants <- list("rs1", c("rs1", "rs2"), "rs3")
#' blip(candidates, q = 0.1, error = "local_fdr")
#' @export
blip <- function(x, q = 0.05, error = c("fdr", "local_fdr", "pfer", "fwer"),
                 weight = "inverse_size") {
  error <- check_choice(error, c("fdr", "local_fdr", "pfer", "fwer"), "error")
  q <- check_level(q, error)
  if (is.numeric(weight) && !is.data.frame(x)) {
    stop_input("`weight` can be numeric only for a data frame of candidates; give a function.")
  }
  pool <- build_candidate_pool(x, build_candidate_settings(max_pep = get_max_pep(q, error)))
  weights <- compute_group_weights(pool, weight)
  if (missing(weight) && is.data.frame(x)) report_unused_weights(x, weights[order(pool$row)])

  selection <- select_within_level(pool, (1 - pool$pep) * weights, error, q)
  chosen <- selection$chosen
  discoveries <- tabulate_candidates(pool, chosen)
  discoveries$weight <- weights[chosen]
  warn_if_loci_overlap(pool, chosen)
  new_discoveries(discoveries, selection, pool, error = error, q = q, achieved = selection$error)
}

check_level <- function(q, error) {
  if (error == "pfer") check_positive(q, "q") else check_probability(q, "q")
}

# The largest PEP of a candidate.
get_max_pep <- function(q, error) {
  if (error == "fdr") max(q, 0.5) else if (q < 1) q else 0.5
}

select_within_level <- function(pool, value, error, q) {
  pep <- pool$pep
  cost <- switch(error,
    fdr = pep - q,
    local_fdr = as.double(pep >= q),
    pep
  )
  # The tolerance accepts sums that equal `q` up to rounding error.
  budget <- q * (error %in% c("pfer", "fwer")) + 1e-11 * min(q, 0.1)
  sampled_loci <- if (error == "fwer") Filter(function(part) !is.null(part$samples), pool$parts)
  selection <- select_groups(pool, value, cost, budget, sampled_loci)
  if (length(sampled_loci) == 0) selection$error <- compute_error_rate(pep[selection$chosen], error)
  selection
}

compute_error_rate <- function(pep, error) {
  switch(error,
    fdr = sum(pep) / max(length(pep), 1),
    local_fdr = max(pep, 0),
    sum(pep)
  )
}

# Selects disjoint groups of maximum total `value` with total `cost` <= `budget`. Returns their
# indices `chosen`, their `value`, and an upper `bound` on it.
select_groups <- function(pool, value, cost, budget, sampled_loci = NULL) {
  effort <- check_positive(getOption("lapmap.effort", 1), "options(lapmap.effort)")
  problem <- list(
    members = pool$members, size = pool$size, variants = length(pool$ids),
    value = value, cost = cost, budget = budget
  )
  run_solver <- function(runtime) {
    if (length(sampled_loci) == 0) {
      .Call(wrap__select_groups, problem, effort, runtime)
    } else {
      .Call(wrap__select_groups_family_wise, problem, sampled_loci, effort, runtime)
    }
  }
  call_rust_job(run_solver, "Selecting groups", ids = pool$ids)
}

compute_group_weights <- function(pool, weight) {
  if (is.function(weight)) {
    weights <- lapply(get_group_ids(pool, seq_along(pool$size)), weight)
    is_invalid <- lengths(weights) != 1 | !vapply(weights, is.numeric, NA)
    if (any(is_invalid)) {
      stop_input(
        "`weight` must return one number, not ", describe_value(weights[is_invalid][[1]]), "."
      )
    }
    weights <- unlist(weights, use.names = FALSE)
  } else if (is.numeric(weight) && !is.null(pool$row)) {
    if (length(weight) != length(pool$row)) {
      stop_argument("weight", paste(length(pool$row), "numbers, one for each candidate"), weight)
    }
    weights <- weight[pool$row]
  } else {
    weights <- switch(check_choice(weight, c("inverse_size", "log_inverse_size"), "weight"),
      inverse_size = 1 / pool$size,
      log_inverse_size = 1 / (1 + log2(pool$size))
    )
  }
  invalid_groups <- which(!is.finite(weights) | weights < 0)
  if (length(invalid_groups) > 0) {
    stop_input(
      "`weight` must be finite and not negative, but is ", weights[invalid_groups[1]],
      " for a group.",
      variants = get_group_ids(pool, invalid_groups[1])[[1]]
    )
  }
  as.double(weights)
}

report_unused_weights <- function(x, used) {
  if (!is.null(x[["weight"]]) && !isTRUE(all.equal(x[["weight"]], used))) {
    inform_lapmap("Weights are 1 / size. To use the column `weight`, pass `weight = x$weight`.")
  }
}

# Ids may repeat between unrelated loci, so a variant is identified by id and position.
warn_if_loci_overlap <- function(pool, chosen) {
  members <- get_set_members(pool, chosen)
  members <- members[!is.na(pool$position[members])]
  is_duplicate <- duplicated(paste(pool$ids[members], pool$position[members]))
  if (any(is_duplicate)) {
    warn_lapmap(
      "Loci overlap, so a signal may be discovered twice. Merge them and fit again.",
      variants = unique(pool$ids[members[is_duplicate]])
    )
  }
}
