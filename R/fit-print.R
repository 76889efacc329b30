#' Summarise a fit
#'
#' @param object A [fit][lapmap_fit].
#' @param n How many variants and models to list.
#' @param ... Unused.
#' @return A list that prints as a report: the `fit`, its credible `sets`, and its `n` most
#'   probable `variants` and `models`.
#' @export
#' @examples
#' summary(finemap(locus_joint(est_log_ors, solve(est_cov_mat)), max_causal = 3))
summary.lapmap_fit <- function(object, n = 10, ...) {
  structure(
    list(
      fit = object, sets = credible_sets(object), variants = get_top_variants(object, n),
      models = top_models(object, n)
    ),
    class = "summary.lapmap_fit"
  )
}

get_top_variants <- function(fit, n) {
  rows <- utils::head(order(-fit$variants$pip, na.last = NA), check_count(n, "n"))
  fit$variants[rows, c("id", "pip", "z", "z_conditional", "mean", "sd")]
}

#' @export
print.lapmap_fit <- function(x, ...) {
  print_overview(x, credible_sets(x))
  print_table("Most probable variants", get_top_variants(x, 5))
  invisible(x)
}

#' @export
print.summary.lapmap_fit <- function(x, ...) {
  print_overview(x$fit, x$sets)
  print_table("Most probable variants", x$variants)
  models <- x$models
  models$variants <- ifelse(models$size == 0, "(none)", vapply(models$variants, toString, ""))
  print_table("Most probable models", models)
  invisible(x)
}

print_table <- function(title, table) {
  if (nrow(table) > 0) {
    cat("\n", title, ":\n", sep = "")
    print(table, digits = 3, row.names = FALSE)
  }
}

print_overview <- function(fit, sets) {
  accuracy <- fit$accuracy
  work_unit <- if (fit$method == "sample") "sweeps sampled" else "models enumerated"
  probable_sizes <- fit$sizes[fit$sizes$posterior >= 0.005, ]
  conflicts <- fit$variants$id[which(fit$variants$conflict)]
  lines <- c(
    paste0(
      "<lapmap fit> ", format_count(sum(fit$variants$kept)), " variants, prior ", format(fit$prior)
    ),
    paste0(
      format_count(accuracy$work), " ", work_unit, ", up to ", fit$max_causal,
      " causal; largest PIP error about ", signif(accuracy$error, 1)
    ),
    if (is.finite(fit$ld_size) && nrow(sets) > 0) {
      paste(
        "LD error as from a matched panel of", format_count(signif(fit$ld_size, 2)), "individuals"
      )
    },
    if (length(fit$condition_on) > 0) {
      paste("In every model:", format_truncated_list(fit$variants$id[fit$condition_on]))
    },
    if (length(conflicts) > 0) paste("In conflict with the LD:", format_truncated_list(conflicts)),
    paste0("log10 Bayes factor for any signal: ", round(fit$log_evidence / log(10), 1)),
    paste0(
      "Causal variants: ",
      toString(sprintf("P(%d) = %.2f", probable_sizes$size, probable_sizes$posterior))
    ),
    paste("Caution:", format_fit_warnings(fit), recycle0 = TRUE)
  )
  writeLines(c(strwrap(lines, getOption("width"), exdent = 2), ""))
  if (nrow(sets) > 0) cat("95% credible sets:\n")
  print(sets)
}
