#' Combine several studies of one trait
#'
#' Builds one locus from studies of different individuals, such as several ancestries or cohorts.
#' [finemap()] then fits one set of causal variants to all of them. Each study keeps its own
#' variants, LD, sample sizes and noise model.
#'
#' A causal variant's effects are correlated across studies, and may be absent from some. The fit
#' averages over that for each variant; `vignette("studies")` states the prior. A variant is causal
#' if it acts in any study. `pip(fit, study = )` and `coef(fit, study = )` give one study's, and
#' [credible_sets()] has the probability that each signal acts in each study.
#'
#' Variants are matched by id, or by position and alleles, and their effects are aligned to one
#' allele. A variant that a study lacks is taken to be too rare there to have an effect. So give
#' each study all its variants, and impute its common ones: a causal variant that one study did not
#' measure loses to a proxy that it did.
#'
#' Effects must have the same unit in every study. If a study has z-scores alone, effects are per
#' standard deviation of the genotype in all.
#'
#' @param studies A named list of up to 8 [loci][lapmap_locus] of the same region.
#' @return A [locus][lapmap_locus] with every variant that a study kept, sorted by position. Its
#'   `z`, `beta` and `se` are those of a fixed-effect meta-analysis. The order of `studies` does not
#'   matter.
#' @seealso [colocalise_traits()] for different traits.
#' @export
#' @examples
#' # Two variants are in perfect LD in one population, and not in the other
#' build_study <- function(beta, r) {
#'   stats <- data.frame(id = c("rs1", "rs2"), beta = beta, se = 0.02)
#'   locus_summary(stats, matrix(c(1, r, r, 1), 2), ld_size = Inf)
#' }
#' studies <- list(eur = build_study(c(0.16, 0.16), 1), afr = build_study(c(0.1, 0.03), 0.3))
#' fit <- finemap(combine_studies(studies), seed = 1)
#' credible_sets(fit)
#' coef(fit, study = "afr")
combine_studies <- function(studies) {
  studies <- unify_effect_units(check_studies(studies))
  merged <- merge_study_variants(studies)
  gather <- function(get_values, absent_value) {
    do.call(cbind, Map(studies, merged$alignments, f = function(study, alignment) {
      replace(get_values(study)[alignment$index], alignment$sign == 0, absent_value)
    }))
  }
  get_kept_column <- function(name) function(study) study$variants[[name]][study$variants$kept]
  signs <- do.call(cbind, lapply(merged$alignments, `[[`, "sign"))
  inverse_se <- 1 / gather(function(study) study$se, Inf)
  se <- 1 / sqrt(rowSums(inverse_se^2))
  combine_z <- function(z) data.table::fcoalesce(rowSums(signs * z * inverse_se) * se, 0)
  z <- combine_z(gather(get_kept_column("z"), 0))
  has_se <- studies[[1]]$has_se
  has_n <- all(vapply(studies, function(study) !is.null(study$n), NA))
  n <- if (has_n) rowSums(gather(function(study) rep_len(study$n, length(study$z)), 0))
  reported_se <- if (has_se) se else rep(NA_real_, length(z))
  coordinates <- setdiff(identity_columns, c("id", "frequency"))
  variants <- c(
    list(id = merged$variants$id, beta = z * reported_se, se = reported_se, z = z),
    list(kept = rep(TRUE, length(z))),
    Filter(has_values, c(merged$variants[coordinates], n = list(n)))
  )
  locus <- new_locus(
    list2DF(variants), combine_z(gather(function(study) study$z, 0)), se, NULL,
    ld_factor = rowSums(gather(function(study) study$ld$factor != 0, FALSE)) > 0, n = n,
    changes = bind_study_changes(studies), has_se = has_se
  )
  locus[c("studies", "alignments")] <- list(studies, merged$alignments)
  locus
}

is_combined <- function(locus) {
  !is.null(locus[["studies"]])
}

# Returns the studies sorted by name, so that their order changes nothing.
check_studies <- function(studies) {
  is_single_locus <- function(x) inherits(x, "lapmap_locus") && !is_combined(x)
  if (!is.list(studies) || length(studies) == 0 || !all(vapply(studies, is_single_locus, NA))) {
    stop_argument("studies", "a named list of loci, each of one study", studies)
  }
  check_study_names(studies, "studies")
  for (name in names(studies)) {
    if (length(studies[[name]]$z) == 0) stop_input("Study ", name, " has no variants.")
  }
  lacks_ld <- !vapply(studies, function(study) any(study$ld$factor != 0), NA)
  if (any(lacks_ld) && !all(lacks_ld)) {
    stop_input(
      "Either every study has LD, or none has and one causal variant is allowed. These lack it: ",
      format_truncated_list(names(studies)[lacks_ld]), "."
    )
  }
  repeated <- anyDuplicated(lapply(studies, `[[`, "z"))
  if (repeated > 0) {
    stop_input(
      "Study ", names(studies)[repeated], " has the z-scores of another. `studies` must be of ",
      "different individuals."
    )
  }
  studies[order(names(studies), method = "radix")]
}

check_study_names <- function(studies, argument) {
  study_names <- rlang::names2(studies)
  if (!all(nzchar(study_names)) || anyDuplicated(study_names)) {
    stop_input("`", argument, "` must have a distinct name for each study, such as `eur`.")
  }
  if (length(studies) > 8) {
    stop_too_large(
      "`", argument, "` may have at most 8 studies, not ", length(studies),
      ". Meta-analyse the cohorts of each ancestry first."
    )
  }
}

# Unless every study has standard errors, effects are put on the scale of standardised genotypes.
unify_effect_units <- function(studies) {
  # A locus saved by 0.1.0 has no `has_se`.
  has_own_se <- function(study) study$has_se %||% has_values(study$variants$se)
  has_se <- all(vapply(studies, has_own_se, NA))
  has_n <- all(vapply(studies, function(study) !is.null(study$n), NA))
  lapply(studies, function(study) {
    if (!has_se) {
      se <- rep_len(if (has_n) 1 / sqrt(study$n - 1) else 1, length(study$z))
      study$se <- replace(se, is.infinite(study$se), Inf)
    }
    replace(study, "has_se", has_se)
  })
}

# Returns the union of the studies' kept `variants`, and for each study the `index` and `sign` of
# each of those among its own. Both are 1 and 0 where the study lacks the variant.
merge_study_variants <- function(studies) {
  tables <- lapply(studies, get_study_variants)
  has_alleles <- vapply(tables, function(table) has_values(table$effect_allele), NA)
  if (any(has_alleles) && !all(has_alleles)) {
    stop_input(
      "Effects cannot be aligned, because only some studies have `effect_allele`. These lack it: ",
      format_truncated_list(names(studies)[!has_alleles]), "."
    )
  }
  variants <- tables[[1]]
  matches <- list(list(index = seq_len(nrow(variants)), sign = rep(1, nrow(variants))))
  for (k in seq_along(tables)[-1]) {
    labels <- c(paste("Study", names(tables)[k]), toString(names(tables)[seq_len(k - 1)]))
    match <- match_study_variants(tables[[k]], variants, labels)
    new_rows <- which(is.na(match$index))
    match$index[new_rows] <- nrow(variants) + seq_along(new_rows)
    match$sign[new_rows] <- 1
    variants <- list2DF(Map(c, variants, select_rows(tables[[k]], new_rows)))
    matches[[k]] <- match
  }
  variants$id <- make.unique(variants$id)
  sorted <- if (length(studies) > 1) order(variants$position) else seq_len(nrow(variants))
  alignments <- lapply(matches, function(match) {
    index <- match(sorted, match$index)
    list(
      index = data.table::fcoalesce(index, 1L), sign = data.table::fcoalesce(match$sign[index], 0)
    )
  })
  names(alignments) <- names(studies)
  list(variants = select_rows(variants, sorted), alignments = alignments)
}

bind_study_changes <- function(studies) {
  changes <- data.table::rbindlist(lapply(studies, `[[`, "changes"), idcol = "study")
  data.table::setDF(data.table::setcolorder(changes, names(new_empty_changes())))
}
