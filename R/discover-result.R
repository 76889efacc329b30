#' Discoveries
#'
#' [blip()], [kelp()] and [discover_regions()] return a data frame of class `lapmap_discoveries`,
#' with a row for each discovered group or region. Its attributes describe the selection as a whole,
#' so a subset of it is a plain data frame.
#'
#' @section Attributes:
#' * `error`, `q`: the error rate controlled, and its level.
#' * `achieved`: that rate for these discoveries, under the posterior. `NA` for [kelp()].
#' * `power`: the objective, `sum((1 - pep) * weight)`, or `sum(weight)` for [kelp()].
#' * `bound`: no selection of the candidates within the level has more power.
#' * `gap`: `bound - power`. Zero means that the selection is proven optimal.
#'
#' @param x Discoveries.
#' @param n The maximum number of discoveries to show.
#' @param type `"groups"` draws each discovery's variants along its locus, and `"sizes"` counts the
#'   discoveries up to each size. The default is `"groups"` for at most `n` discoveries in at most
#'   six loci.
#' @param ... Unused.
#' @return `print()` returns `x` invisibly, and `plot()` a ggplot.
#' @name lapmap_discoveries
#' @examples
#' set.seed(1)
#' samples <- outer(round(rnorm(2000, 20, 1.5)), 1:50, "==") |
#'   outer(round(rnorm(2000, 35, 0.4)), 1:50, "==")
#' found <- blip(samples)
#' found
#' attr(found, "gap")
#' plot(found)
NULL

new_discoveries <- function(table, selection, pool, error, q, achieved) {
  members <- get_set_members(pool, selection$chosen)
  indices <- if (is.numeric(pool$ids)) {
    pool$ids[members]
  } else {
    get_within_locus_indices(pool, members)
  }
  structure(
    add_selection_attributes(table, selection, error, q, achieved),
    members = list(
      variants = table$variants, position = pool$position[members], pip = pool$pip[members],
      number = indices
    )
  )
}

add_selection_attributes <- function(table, selection, error, q, achieved) {
  structure(
    table,
    class = c("lapmap_discoveries", "data.frame"),
    error = error, q = q, achieved = achieved,
    power = selection$value, bound = selection$bound, gap = selection$bound - selection$value
  )
}

# The index of each of `members` within its locus.
get_within_locus_indices <- function(pool, members) {
  offsets <- c(0L, extract_field(pool$parts, "variants_before", 0L))
  members - offsets[findInterval(members - 1, offsets)]
}

# FALSE if rows were added or reordered by an operation that preserves attributes.
is_unmodified_selection <- function(x) {
  column <- if (inherits(x, "lapmap_regions")) "radius" else "variants"
  identical(x[[column]], attr(x, "members")[[column]] %||% NA)
}

#' @export
as.data.frame.lapmap_discoveries <- function(x, ...) {
  attributes(x) <- list(names = names(x), row.names = .row_names_info(x, 0L), class = "data.frame")
  x
}

#' @export
`[.lapmap_discoveries` <- function(x, ...) {
  x <- as.data.frame(x)
  NextMethod()
}

#' @rdname lapmap_discoveries
#' @export
print.lapmap_discoveries <- function(x, n = 20, ...) {
  if (!identical(n, Inf)) n <- check_count(n, "n", min = 0)
  if (is_unmodified_selection(x)) cat(describe_selection(x), sep = "\n")
  displayed <- utils::head(as.data.frame(x), n)
  if (nrow(displayed) > 0) {
    if (is.list(displayed$variants)) {
      displayed$variants <- vapply(displayed$variants, format_truncated_list, "", n = 3)
    }
    if (!is.null(displayed$pep)) displayed$pep <- format_pep(displayed$pep)
    if (inherits(x, "lapmap_regions")) {
      displayed <- format_centres(displayed, attr(x, "points")$axes)
    }
    print(displayed, digits = 3, right = FALSE)
  }
  if (nrow(x) > n) cat("... and ", format_count(nrow(x) - n), " more\n", sep = "")
  invisible(x)
}

# Rounds centres to two significant digits of the smallest radius, however large the coordinates.
format_centres <- function(regions, axes) {
  digits <- max(0, 1 - floor(log10(min(regions[["radius"]], 10))))
  axes <- intersect(axes, names(regions))
  replace(regions, axes, lapply(regions[axes], formatC, format = "f", digits = digits))
}

format_pep <- function(pep) {
  ifelse(pep < 1e-4, "<0.0001", sprintf("%.4f", pep))
}

describe_level <- function(x) {
  rates <- c(fdr = "FDR", local_fdr = "local FDR", pfer = "PFER", fwer = "FWER")
  paste(rates[[attr(x, "error")]], format(attr(x, "q")))
}

describe_selection <- function(x) {
  is_bayesian <- !is.na(attr(x, "achieved"))
  locus_count <- length(unique(x[["locus"]]))
  heading <- paste0(
    if (is_bayesian) "<BLiP> " else "<KeLP> ", format_count(nrow(x)),
    ngettext(nrow(x), " discovery", " discoveries"),
    if (locus_count > 1) paste0(" in ", format_count(locus_count), " loci"), " at ",
    describe_level(x),
    if (is_bayesian && nrow(x) > 0) paste0(" (achieved: ", round(attr(x, "achieved"), 4), ")")
  )
  gap <- attr(x, "gap")
  power <- paste0(
    if (is_bayesian) "Expected power " else "Total weight ", signif(attr(x, "power"), 5),
    if (gap == 0) ", proven optimal",
    if (gap > 0) paste0(", at most ", signif(gap, 2), " below the optimum (see ?blip)")
  )
  c(heading, if (nrow(x) > 0 || gap > 0) power)
}
