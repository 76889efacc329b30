# A mutable log of the changes that a locus constructor makes to the input variants `ids`.
new_change_log <- function(ids) {
  change_log <- new.env(parent = emptyenv())
  change_log$ids <- ids
  change_log$kept <- rep(TRUE, length(ids))
  change_log$entries <- list()
  change_log
}

# `rows` are row indices, or NA for a change to the whole LD matrix.
record_change <- function(change_log, rows, action, reason) {
  if (length(rows) > 0) {
    change_log$entries <- c(
      change_log$entries, list(list(rows = rows, action = action, reason = reason))
    )
  }
}

# Rows that are already dropped are skipped, so each is logged once, with its first `reason`.
drop_rows <- function(change_log, rows, reason, action = "dropped") {
  rows <- rows[change_log$kept[rows]]
  if (length(rows) > 0) change_log$kept[rows] <- FALSE
  record_change(change_log, rows, action, reason)
}

tabulate_changes <- function(change_log) {
  if (length(change_log$entries) == 0) {
    return(new_empty_changes())
  }
  rows <- lapply(change_log$entries, `[[`, "rows")
  expand_field <- function(name) rep(extract_field(change_log$entries, name, ""), lengths(rows))
  list2DF(list(
    id = change_log$ids[unlist(rows)], action = expand_field("action"),
    reason = expand_field("reason")
  ))
}

report_changes <- function(change_log) {
  lines <- vapply(change_log$entries, function(entry) {
    if (anyNA(entry$rows)) {
      return(paste0("* ", entry$action, ": ", entry$reason))
    }
    paste0(
      "* ", entry$action, " ", format_count(length(entry$rows)), ": ", entry$reason,
      " (", format_truncated_list(change_log$ids[entry$rows], 3), ")"
    )
  }, "")
  if (length(lines) > 0) {
    inform_lapmap(
      "Kept ", format_count(sum(change_log$kept)), " of ", format_count(length(change_log$kept)),
      " variants. The locus's `$changes` lists each change.\n", paste(lines, collapse = "\n")
    )
  }
}

new_empty_changes <- function() {
  list2DF(list(id = character(), action = character(), reason = character()))
}
