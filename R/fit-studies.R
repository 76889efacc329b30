# The fit of a locus from combine_studies(), and its results for each study.

# `result` has no `combined` if there is one study.
new_studies_fit <- function(locus, prior, settings, result) {
  fit <- new_fit(locus, prior, settings, result$combined %||% result)
  results <- result$studies %||% list(c(result$by_variant, result))
  ids <- list(fit$variants$id)
  fit$studies <- Map(tabulate_study, locus$studies, locus$alignments, results, ids)
  conflicts <- lapply(fit$studies, function(study) is_true(study$variants$conflict))
  fit$variants$conflict <- Reduce(`|`, conflicts)
  fit
}

tabulate_study <- function(study, alignment, result, ids) {
  index <- replace(alignment$index, alignment$sign == 0, NA)
  z_expected <- result$z_expected[index]
  outlier_probability <- result$outlier_probability[index]
  posterior <- lapply(result[c("pip", "mean", "sd")], replace, is.na(index), NA)
  variants <- c(
    list(id = ids, z = alignment$sign * study$variants$z[study$variants$kept][index]), posterior,
    list(
      z_expected = alignment$sign * z_expected, outlier_probability = outlier_probability,
      conflict = is_conflict(outlier_probability, study$z[index], z_expected)
    )
  )
  c(list(variants = list2DF(variants)), result[c("ld_size", "polygenic_variance")])
}

# The table of variants of `fit`, or of one of its studies.
select_study_variants <- function(fit, study) {
  if (is.null(study)) {
    return(fit$variants)
  }
  if (is.null(fit[["studies"]])) {
    stop_input("`study` needs a fit of `combine_studies()`, but this is a fit of one study.")
  }
  if (length(study) != 1) stop_argument("study", "the name of one study", study)
  fit$studies[[check_choice(study, names(fit$studies), "study")]]$variants
}

# For each study, the probability that each of `signals` acts in it, given that the signal exists.
compute_signal_activity <- function(fit, signals) {
  activity <- lapply(fit[["studies"]], function(study) {
    vapply(signals, FUN.VALUE = 0, function(signal) {
      rows <- signal$variants
      sum(study$variants$pip[rows], na.rm = TRUE) / sum(fit$variants$pip[rows])
    })
  })
  stats::setNames(activity, paste0("acts_in_", names(activity), recycle0 = TRUE))
}
