#' Errors, warnings and messages
#'
#' Every error that lapmap raises has class `lapmap_error` and one of the classes below, so that
#' a script can catch it with [tryCatch()]. If specific variants cause the error, the message lists
#' the first five and the condition's `variants` field holds them all.
#'
#' * `lapmap_error_input`: an argument or a file is invalid.
#' * `lapmap_error_too_large`: the job would exceed a time or memory limit.
#' * `lapmap_error_internal`: a bug in lapmap; please report it.
#'
#' Warnings have class `lapmap_warning`, and messages `lapmap_message`.
#' @name lapmap-conditions
#' @examples
#' tryCatch(prior_laplace(-1), lapmap_error_input = conditionMessage)
NULL

# Messages are concatenated, never interpolated, so user-supplied text is not evaluated.
stop_lapmap <- function(kind, ..., variants = NULL) {
  stop(errorCondition(
    append_variant_list(paste0(...), variants),
    variants = variants, class = c(paste0("lapmap_error_", kind), "lapmap_error")
  ))
}

stop_input <- function(..., variants = NULL) {
  stop_lapmap("input", ..., variants = variants)
}

stop_too_large <- function(...) {
  stop_lapmap("too_large", ...)
}

warn_lapmap <- function(..., variants = NULL) {
  warning(warningCondition(
    append_variant_list(paste0(...), variants),
    variants = variants, class = "lapmap_warning"
  ))
}

inform_lapmap <- function(...) {
  condition <- simpleMessage(paste0(..., "\n"))
  class(condition) <- c("lapmap_message", class(condition))
  message(condition)
}

append_variant_list <- function(message, variants) {
  if (length(variants) == 0) {
    return(message)
  }
  paste0(
    message, "\n", ngettext(length(variants), "Variant: ", "Variants: "),
    format_truncated_list(variants)
  )
}

format_truncated_list <- function(x, n = 5) {
  listed <- paste(utils::head(x, n), collapse = ", ")
  if (length(x) > n) paste0(listed, " and ", format_count(length(x) - n), " more") else listed
}

format_count <- function(x) {
  if (x < 1e15) formatC(x, format = "f", digits = 0, big.mark = ",") else format(x)
}
