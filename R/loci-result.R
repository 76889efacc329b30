# The class `lapmap_loci`: a named list of fits with a table of their status.

# The value of finemap_loci() for the `outcomes` of run_tasks(), with further `attributes`. Reports
# failures, and records the run in the output directory.
new_loci <- function(tasks, outcomes, context, attributes = list()) {
  stop_if_failed(tasks, outcomes, context)
  save_errors <- unlist(lapply(outcomes, `[[`, "save_error"))
  if (length(save_errors) > 0) {
    warn_lapmap(
      length(save_errors), " of ", length(tasks), " loci are returned but not saved. ",
      save_errors[1]
    )
  } else if (!is.null(context$output_directory)) {
    for (message in write_run_record(tasks, outcomes, attributes, context)) warn_lapmap(message)
  }
  unreadable_paths <- unlist(lapply(outcomes, `[[`, "unreadable_path"))
  if (length(unreadable_paths) > 0) {
    warn_lapmap(
      "Refitted the loci of files that are damaged or from a later release, and kept the files: ",
      format_truncated_list(unreadable_paths), "."
    )
  }
  fits <- assemble_loci(tasks, outcomes, attributes)
  warn_about_loci(summary(fits))
  fits
}

stop_if_failed <- function(tasks, outcomes, context) {
  error_kinds <- extract_field(outcomes, "error_kind", NA_character_)
  index <- match(TRUE, !is.na(error_kinds))
  if (!is.na(index) && (context$on_failure == "error" || !anyNA(error_kinds))) {
    stop_lapmap(
      error_kinds[index],
      if (anyNA(error_kinds) || length(tasks) == 1) {
        paste0("Locus ", tasks[[index]]$name, " failed: ")
      } else {
        paste0("All ", length(tasks), " loci failed. The first is ", tasks[[index]]$name, ": ")
      },
      outcomes[[index]]$message
    )
  }
}

assemble_loci <- function(tasks, outcomes, attributes) {
  fits <- lapply(outcomes, `[[`, "fit")
  summaries <- lapply(fits, function(fit) if (!is.null(fit)) summarise_locus_fit(fit))
  status <- list2DF(c(
    list(locus = extract_field(tasks, "name", "")),
    tabulate_task_regions(tasks),
    list(
      status = extract_field(summaries, "status", "failed"),
      variants = extract_field(summaries, "variants", NA_integer_),
      sets = extract_field(summaries, "sets", NA_integer_),
      lead = extract_field(summaries, "lead", NA_character_),
      reused = extract_field(outcomes, "reused", FALSE),
      message = extract_field(outcomes, "message", "")
    )
  ))
  member_names <- lapply(tasks, function(task) task$region[["member_names"]])
  if (any(lengths(member_names) > 0)) {
    attributes$merged <- rep(status$locus, lengths(member_names))
    names(attributes$merged) <- unlist(member_names)
  }
  rlang::exec(
    structure, stats::setNames(fits, status$locus),
    status = status, !!!attributes, class = "lapmap_loci"
  )
}

summarise_locus_fit <- function(fit) {
  list(
    status = "ok", variants = sum(fit$variants$kept), sets = nrow(credible_sets(fit)),
    lead = fit$variants$id[which.max(fit$variants$pip)][1]
  )
}

warn_about_loci <- function(status) {
  warn_if_any <- function(is_affected, description) {
    if (any(is_affected)) {
      warn_lapmap(
        sum(is_affected), " of ", nrow(status), " loci ", description,
        "; `summary()` has each one's message. ",
        "The first is ", status$locus[is_affected][1], ": ", status$message[is_affected][1]
      )
    }
  }
  warn_if_any(status$status == "failed", "failed")
  warn_if_any(status$status == "ok" & nzchar(status$message), "gave warnings")
}

#' @export
summary.lapmap_loci <- function(object, ...) {
  attr(object, "status")
}

#' @export
print.lapmap_loci <- function(x, ...) {
  status <- summary(x)
  cat(
    "<lapmap loci> ", format_count(length(x)), ngettext(length(x), " locus, ", " loci, "),
    sum(status$status == "failed"), " failed, ", sum(status$sets, na.rm = TRUE), " credible sets\n",
    sep = ""
  )
  displayed <- utils::head(status, 20)
  displayed$status[displayed$status == "ok" & nzchar(displayed$message)] <- "ok, warned"
  if (length(x) > 0) {
    print(displayed[c("locus", "status", "variants", "sets", "lead")], row.names = FALSE)
  }
  if (length(x) > 20 || any(nzchar(status$message))) {
    cat("`summary()` has every locus and message.\n")
  }
  invisible(x)
}

#' @export
`[.lapmap_loci` <- function(x, i) {
  rows <- stats::setNames(seq_along(x), names(x))[resolve_locus_names(x, i)]
  if (anyNA(rows)) {
    stop_input("`i` selects no such locus. The loci are ", format_truncated_list(names(x)), ".")
  }
  fits <- unclass(x)[rows]
  attributes(fits) <- replace(
    attributes(x), c("names", "status"), list(names(fits), select_rows(summary(x), rows))
  )
  fits
}

#' @export
`[[.lapmap_loci` <- function(x, i, ...) {
  .subset2(x, resolve_locus_names(x, i), ...)
}

#' @export
`$.lapmap_loci` <- function(x, name) {
  .subset2(x, resolve_locus_names(x, name), exact = FALSE)
}

# Replaces each name of a region that was merged by the name of its locus.
resolve_locus_names <- function(x, names) {
  if (!is.character(names) || is.null(attr(x, "merged"))) {
    return(names)
  }
  merged_names <- unname(attr(x, "merged")[names])
  replace(names, !is.na(merged_names), merged_names[!is.na(merged_names)])
}

#' @export
as.data.frame.lapmap_loci <- function(x, ...) {
  bind_locus_tables(x, as.data.frame)
}

# Row-binds `make_table(fit)` for each of `fits`, with a first column `locus`.
bind_locus_tables <- function(fits, make_table) {
  tables <- lapply(Filter(Negate(is.null), unclass(fits)), make_table)
  if (length(tables) == 0) {
    return(data.frame(locus = character()))
  }
  data.table::setDF(data.table::rbindlist(tables, fill = TRUE, idcol = "locus"))
}
