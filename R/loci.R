#' Fine-map many loci
#'
#' Finds the loci around a study's significant variants, or takes your regions, and runs
#' [locus_summary()] and [finemap()] on each. A locus that fails gets the status `"failed"` and the
#' others continue. If every locus fails, that is an error. `vignette("genome")` has the methods and
#' their accuracy.
#'
#' @section Loci follow the LD:
#' The strongest variant with p below `p_threshold` gets `window` base pairs on either side, then
#' the strongest outside that, and so on. Statistics without positions take them from `ld`, by id.
#' Windows and your `regions` are then adjusted so that each signal is counted once:
#'
#' * A window grows as far as the LD of its signals extends, in a cross to the whole chromosome. A
#'   region of yours only gains the variants outside it that may be the cause of one of its signals.
#' * Loci within the LD of one signal are merged, as are windows that overlap and a region inside
#'   another. Regions `a` and `b` become the locus `a+b`, which either name also selects. Other
#'   overlaps are divided, so no variant is in two loci.
#' * Merging and growth stop at 20,000 variants or 20 signals. A locus is conditioned on the lead
#'   variants of signals outside it that move its z-scores, and its `changes` list them. A window
#'   whose hits those signals explain is omitted.
#'
#' The loci of a master file or a list have no LD between them, and are fitted as they are.
#'
#' @section Inflation:
#' If `stats` is genome-wide and its genomic inflation is above 1.1, a regression on LD scores
#' divides it into effects, which each locus models, and an intercept. An intercept clearly above 1
#' is confounding: the variances of the estimates are multiplied by it, with a warning. Above 5 that
#' is not valid, and is an error.
#'
#' @section Annotations:
#' A data frame needs `id`, or `chromosome` and `position`, and a numeric column for each
#' annotation. Files may be compressed, and columns of the same name in several files are combined.
#'
#' | file | annotations |
#' | --- | --- |
#' | `.bed`, `.narrowPeak` | one, named as its path or file, or each category in column 4 |
#' | `.annot`, or a similar table | every column but `CHR`, `BP`, `SNP`, `CM`, `A1` and `A2` |
#' | PolyFun's, with `SNPVAR` | prior weights, used even with `learn_prior = FALSE` |
#'
#' Variants are matched by id, and otherwise by position. A variant without annotations keeps the
#' mean prior weight of its locus. With `learn_prior`, the enrichments and the rate of causal
#' variants are estimated across loci, and each fit is reweighted to the prior that the other loci
#' imply. Its variants gain a column `prior_weight`. The rate is not learned if `...` sets or limits
#' it.
#'
#' @section Workers and progress:
#' Loci run on the current [future::plan()], from one core to a cluster through
#' future.batchtools, and the results are the same on all. Workers need lapmap, and access to
#' `folder`, to a `.bed` and to the files that a master file names. For a progress bar, call
#' `progressr::handlers(global = TRUE)`. If a worker terminates, as when it runs out of memory, the
#' plan is restarted and that worker's loci are run again one at a time, so only a locus that
#' crashes its worker fails. Ctrl-C also restarts the plan; each old worker stops after its locus.
#' A cluster that you made yourself cannot be restarted: the plan continues with its other workers,
#' and the lost loci run in a local process. Workers get the session's `lapmap.*` options.
#'
#' @section Saving and resuming:
#' With `folder`, each locus is saved atomically as it finishes. A later call reuses it
#' only if its statistics, its LD, the settings, the seed and the version of lapmap are the same.
#' With `seed = NULL` the directory's first seed is kept. A locus that cannot be saved, as on a full
#' disk, is still returned, with a warning. A file that cannot be read is never overwritten.
#' [read_loci()] opens the directory.
#'
#' @param stats Genome-wide statistics, as for [locus_summary()]; or the path of a FINEMAP master
#'   file, whose `z`, `ld` or `bcor`, `n_samples` and `k` are used; or a list of
#'   [loci][lapmap_locus].
#' @param ld Reference genotypes or a matrix with ids, as for [locus_summary()], or several, such as
#'   a path for each chromosome. Not needed for a master file or a list of loci. A region in which
#'   it has no variant fails.
#' @param regions The loci: text such as `"19:45000000-46000000"`, the path of a BED file, or a data
#'   frame of `chromosome`, `start`, `end` and optionally `name`. `NULL` finds them.
#' @inheritParams locus_summary
#' @param ... Passed to [finemap()]. `weights` are for the rows of `stats`, in order or by name.
#' @param p_threshold,window The significance threshold, and the base pairs on either side of a hit.
#' @param folder The directory in which to save finished loci.
#' @param threads Threads for each locus. `NULL` means one if the plan has several workers, and
#'   otherwise the [default][lapmap-runtime].
#' @inheritParams lapmap-runtime
#' @param annotations A data frame, or paths of files; see "Annotations". For a list of loci, it
#'   covers the ids of all of them.
#' @param learn_prior Whether to learn the prior across loci. With `FALSE`, [get_enrichment()] still
#'   reports enrichments, but a locus's prior does not depend on the others.
#' @param inflation The factor by which confounding inflates the chi-square statistics, such as the
#'   intercept of LD score regression. `NULL` estimates it, and 1 leaves the statistics as they are.
#' @param on_failure `"error"` stops at the first locus that fails. Finished loci stay in `folder`.
#' @return A named list of fits, of class `lapmap_loci`, with `NULL` for a locus that failed. It can
#'   be passed directly to [blip()] or [credible_variants()]. `summary()` returns its attribute
#'   `status`, a data frame with a row for each locus: `locus`, `chromosome`, `start`, `end`;
#'   `status`, `"ok"` or `"failed"`; the numbers of `variants` analysed and of credible `sets`;
#'   `lead`, the variant with the largest PIP; whether it was `reused` from `folder`; and its error
#'   or warnings as `message`. `as.data.frame()` has a row for each variant of each locus. The
#'   attribute `inflation` has the `genomic` inflation, the `intercept` with its `se`, and the
#'   factor `applied`. The attribute `rate` is the learned factor on the prior odds of every
#'   variant.
#' @export
#' @examples
#' extdata <- function(name) system.file("extdata", name, package = "lapmap")
#' fits <- finemap_loci(extdata("simulated.regenie.gz"), extdata("panel.bed"), seed = 1)
#' fits
finemap_loci <- function(stats, ld = NULL, regions = NULL, n = NULL, ld_size = NULL, ...,
                         p_threshold = 5e-8, window = 5e5, folder = NULL, threads = NULL,
                         seed = NULL, annotations = NULL, learn_prior = !is.null(annotations),
                         on_failure = c("warn", "error"), inflation = NULL) {
  learn_prior <- check_flag(learn_prior, "learn_prior")
  if (!is.null(annotations)) annotations <- as_annotation_sources(annotations)
  settings <- check_finemap_arguments(...)
  ld_size <- check_ld_size(ld_size)
  check_probability(p_threshold, "p_threshold")
  check_positive(window, "window")
  context <- new_run_context(folder, seed, threads, on_failure)
  has_own_ld <- is_locus_list(stats) || is_master_file(stats)
  if (has_own_ld && !(is.null(ld) && is.null(regions))) {
    stop_input(
      "`ld` and `regions` must be NULL when `stats` is a master file or a list of loci, which has ",
      "its own LD."
    )
  }
  if (!is.null(inflation)) inflation <- check_between(inflation, "inflation", 1, 1e6)
  plan <- if (is_locus_list(stats)) {
    check_not_combined(stats, inflation, annotations, learn_prior)
    list(tasks = build_locus_tasks(stats, settings))
  } else if (has_own_ld) {
    list(tasks = build_master_tasks(stats, n, settings))
  } else {
    build_region_tasks(stats, ld, regions, n, ld_size, settings, p_threshold, window, inflation)
  }
  hit_z <- if (learn_prior) convert_p_to_z(-log10(p_threshold))
  shared <- list(ld_size = ld_size, inflation = plan$inflation[["applied"]] %||% inflation %||% 1)
  fit_planned_loci(plan, context, shared, annotations, hit_z)
}

# `hit_z` is the |z| at which a locus is significant, or NULL if priors are not learned.
fit_planned_loci <- function(plan, context, shared, annotation_sources, hit_z) {
  tasks <- plan$tasks
  attributes <- list(inflation = plan$inflation)
  annotations <- NULL
  if (!is.null(annotation_sources) && length(tasks) > 0) {
    annotations <- match_task_annotations(tasks, annotation_sources)
    tasks <- Map(add_variance_weights, tasks, annotations)
  }
  outcomes <- run_tasks(tasks, context, load_task, fit_task, shared)
  if (length(tasks) > 0 && !(is.null(annotations) && is.null(hit_z))) {
    stop_if_failed(tasks, outcomes, context)
    learned <- learn_locus_priors(tasks, outcomes, annotations, hit_z)
    attributes$enrichment <- learned$enrichment
    if (!is.null(hit_z)) {
      attributes$rate <- learned$rate
      outcomes <- apply_learned_priors(learned$tasks, outcomes, context, shared)
    }
  }
  new_loci(tasks, outcomes, context, attributes)
}

check_finemap_arguments <- function(...) {
  settings <- list(...)
  valid_names <- setdiff(names(formals(finemap)), c("locus", "threads", "seed"))
  unknown_names <- setdiff(rlang::names2(settings), valid_names)
  if (length(unknown_names) > 0) {
    stop_input(
      "`...` takes named arguments of `finemap()`, and `", unknown_names[1], "` is not one: ",
      paste(valid_names, collapse = ", "), "."
    )
  }
  settings[intersect(valid_names, names(settings))]
}

build_task_locus <- function(input, shared) {
  locus <- input$locus %||% locus_summary(input$stats, input$ld, input$n, shared$ld_size)
  correct_inflation(locus, shared$inflation)
}

fit_task <- function(input, shared, context) {
  locus <- build_task_locus(input, shared)
  settings <- input$settings
  has_external_variants <- isTRUE(input$external_count > 0)
  if (has_external_variants) {
    settings <- add_external_conditions(settings, locus, input$external_count)
  }
  fit <- rlang::exec(finemap, locus, !!!settings, threads = context$threads, seed = context$seed)
  if (has_external_variants) remove_external_variants(fit, input$external_count) else fit
}
