#' Group knockoff statistics from z-scores and LD
#'
#' Computes the input of [kelp()] for one locus or for the independent LD blocks of a genome. At
#' each resolution it groups the variants by LD, draws knockoffs (synthetic variants that have the
#' same LD and no effect), and fine-maps variants and knockoffs together. A group's statistic is the
#' sum of its variants' PIPs less that of its knockoffs. For a group without a causal variant,
#' either sign is equally likely, whatever the prior.
#'
#' @section Screening:
#' In dense genotypes almost every variant is a linear combination of variants in other groups, so
#' its knockoff must be a copy, and no fine group can be discovered. The z-scores are therefore
#' split at random into two independent parts. One, with `screening_fraction` of the information, is
#' fine-mapped, and variants with a negligible PIP are set aside. The other tests the groups of the
#' remaining variants. A group with no remaining variant has the statistic 0.
#'
#' @section What the guarantee rests on:
#' The false discovery rate of [kelp()] is controlled if all of these hold.
#'
#' 1. **The z-scores are normal with the locus's LD.** That is so for the study's own LD. For a
#'    panel, unequal sample sizes or a polygenic background, the knockoffs are drawn for the
#'    likelihood that [finemap()] learns from the locus. That is an estimate, so there the control
#'    is approximate; `vignette("blip")` measures it.
#' 2. **Screening keeps the causal variants**, or loses only ones too weak to lend their proxies a
#'    signal. It assumes that a locus has few of them. `screening_fraction = 0` drops this
#'    assumption, and suits only sparse genotypes or whole loci as groups.
#' 3. **Loci are independent, and contain their causal variants.** Give every LD block, or choose
#'    loci by genome-wide significance. At a looser threshold, null loci are chosen for their noise.
#'
#' The statistics are random, and so are the discoveries. Choose `seed` before seeing them.
#'
#' @param loci A [locus][lapmap_locus] with LD, or a list of loci that do not overlap. A list runs
#'   on the workers of the [future::plan()], with the same result as in one process. A locus needs
#'   memory for four square matrices of its variants, and time that grows with their number cubed.
#' @param resolutions Numbers from 0 to 1, one for each partition. Average linkage joins groups
#'   while the mean |r| between them is at least this: 1 joins only perfect proxies, and 0 the whole
#'   locus. `NULL` is `c(0.99, 0.9, 0.5)`. Each further one raises the fewest discoveries that
#'   [kelp()] can make.
#' @param screening_fraction The fraction of the information that screening uses, from 0 to 0.9.
#' @inheritParams lapmap-runtime
#' @return A list of class `lapmap_knockoffs`, whose two elements have an entry for each resolution:
#'   * `groups`: a list of groups of variant ids. For a list of loci, its attribute `locus` has each
#'     group's locus.
#'   * `statistics`: a number for each group.
#' @inherit kelp references
#' @examples
#' # 24 simulated loci, in each of which the third variant is causal
#' set.seed(1)
#' ld <- 0.8^abs(outer(1:6, 1:6, "-"))
#' loci <- lapply(1:24, function(k) {
#'   z <- drop(12 * ld[, 3] + rnorm(6) %*% chol(ld))
#'   locus_summary(data.frame(id = paste0("rs", k, "_", 1:6), z = z), ld, ld_size = Inf)
#' })
#' knockoffs <- compute_knockoff_statistics(loci, resolutions = c(0.9, 0.5), seed = 1)
#' knockoffs
#' print(kelp(knockoffs, q = 0.1), n = 5)
#' @export
compute_knockoff_statistics <- function(loci, resolutions = NULL, seed = NULL,
                                        screening_fraction = 0.4, threads = NULL) {
  is_single_locus <- inherits(loci, "lapmap_locus")
  tasks <- build_knockoff_tasks(if (is_single_locus) list(loci) else loci)
  settings <- list(
    resolutions = check_resolutions(resolutions %||% c(0.99, 0.9, 0.5)),
    screening_fraction = check_between(screening_fraction, "screening_fraction", 0, 0.9)
  )
  context <- new_run_context(NULL, seed, threads, on_failure = "error")
  warn_if_variants_shared(lapply(tasks, `[[`, "locus"))
  outcomes <- run_tasks(tasks, context, load_knockoff_task, compute_locus_statistics, settings)
  stop_if_failed(tasks, outcomes, context)

  partitions <- lapply(seq_along(settings$resolutions), function(resolution_index) {
    parts <- lapply(outcomes, function(outcome) outcome$fit[[resolution_index]])
    groups <- lapply(parts, `[[`, "groups")
    list(
      groups = structure(
        unlist(groups, recursive = FALSE),
        locus = if (!is_single_locus) rep(get_locus_names(loci), lengths(groups))
      ),
      statistics = unlist(lapply(parts, `[[`, "statistics"))
    )
  })
  names(partitions) <- settings$resolutions
  structure(
    list(
      groups = lapply(partitions, `[[`, "groups"),
      statistics = lapply(partitions, `[[`, "statistics")
    ),
    class = "lapmap_knockoffs"
  )
}

#' @export
print.lapmap_knockoffs <- function(x, ...) {
  cat("<lapmap knockoffs> ", format_count(sum(lengths(x$groups[[1]]))), " variants\n", sep = "")
  counts <- list(
    resolution = names(x$groups), groups = lengths(x$groups),
    `W > 0.5` = vapply(x$statistics, function(statistic) sum(statistic > 0.5), 0L),
    `W < -0.5` = vapply(x$statistics, function(statistic) sum(statistic < -0.5), 0L)
  )
  print(list2DF(counts), row.names = FALSE)
  invisible(x)
}

check_resolutions <- function(resolutions) {
  is_valid <- is.numeric(resolutions) && length(resolutions) > 0 && !anyNA(resolutions) &&
    all(resolutions >= 0 & resolutions <= 1) && !anyDuplicated(resolutions)
  if (!is_valid) stop_argument("resolutions", "distinct correlations from 0 to 1", resolutions)
  as.double(resolutions)
}

build_knockoff_tasks <- function(loci) {
  if (length(loci) == 0 || !is_locus_list(loci)) {
    stop_argument("loci", "a locus, such as `locus_summary()` returns, or a list of loci", loci)
  }
  if (anyDuplicated(names(loci), incomparables = "")) stop_input("`loci` must have distinct names.")
  names <- as.character(get_locus_names(loci))
  lapply(seq_along(loci), function(index) {
    locus <- loci[[index]]
    if (!has_ld(locus)) {
      stop_input("Locus ", names[index], " has no LD. Pass `ld` to `locus_summary()`.")
    }
    check_bytes(
      4 * 8 * length(locus$z)^2,
      paste0("Locus ", names[index], ", with ", format_count(length(locus$z)), " variants,"),
      "Split it into LD blocks."
    )
    list(name = names[index], index = index, locus = locus)
  })
}

load_knockoff_task <- function(task, settings) {
  task
}

# Ids may repeat between unrelated loci, so a variant is identified by id and position.
warn_if_variants_shared <- function(loci) {
  variants <- data.table::rbindlist(lapply(loci, function(locus) {
    position <- locus$variants[["position"]][locus$variants$kept] %||% NA
    list(id = get_kept_ids(locus), position = as.double(position))
  }))
  is_shared <- data.table::rowidv(variants) > 1 & !is.na(variants$position)
  if (any(is_shared)) {
    warn_lapmap(
      "`loci` overlap, so a signal may be discovered twice. Merge them into independent blocks.",
      variants = unique(variants$id[is_shared])
    )
  }
}
