# Delimited text files, including those exported from spreadsheets.

# Describes a table file for Rust. `skip` counts non-blank lines, and `width` is the field count.
# With a `filter` from new_row_filter(), the size limit applies to the rows that pass. See
# `TableSource` in Rust for the other arguments.
new_table_source <- function(path, sep, skip = 0, width = NULL, filter = NULL,
                             has_variant_rows = FALSE, max_lines = NULL) {
  limit_message <- format_limit_message(
    paste0("The text of '", path, "'"), "Split it, or select a smaller region."
  )
  is_whole <- is.null(filter) && is.null(max_lines)
  if (is_whole && file.size(path) > get_max_bytes()) stop_too_large(limit_message)
  list(
    path = path.expand(path), sep = sep, skip = as.double(skip), width = as.double(width),
    filter = filter, has_variant_rows = has_variant_rows, max_lines = max_lines,
    missing = missing_value_tokens, max_bytes = get_max_bytes(), too_large = limit_message
  )
}

# Selects, while a table is read, the rows that have `value` in `value_field` and may be in
# `regions`, from as_regions(). Rows are located by `chromosome_field` and `position_field`, through
# the file's tabix or CSI index if it has one, or else by a positional id in `id_field`. A few rows
# outside `regions` can pass, so apply find_rows_in_regions() to the result.
new_row_filter <- function(chromosome_field = NULL, position_field = NULL, regions = NULL,
                           id_field = NULL, value_field = NULL, value = NULL) {
  if (!is.null(regions)) {
    regions <- list(
      chromosome = regions$chromosome, start = as.double(regions$start),
      end = as.double(regions$end)
    )
  }
  if (!is.null(regions) || !is.null(value)) as.list(environment())
}

# Reads the columns at the indices `fields` into a list. Each `kind` is "text", "category" (a
# factor), "number", "position" or "probability". A numeric column is returned as text, for
# parse_numbers(), if any value needs normalisation. Probabilities that underflow a double are also
# in the attribute `tiny`, as `rows` and `text`. With a filter on regions, the list's attribute
# `chromosomes` has those of the whole file. See `ColumnSpec` in Rust for the other arguments.
#
# One column may be "lazy_text", whose strings are created on access. The list's attribute
# `is_lazy_text_complete` says that none is missing, which anyNA() would create them all to learn.
read_table_columns <- function(source, fields, kind, tag = "", tag_field = 0, fallback_for = 0) {
  column_specs <- list(
    field = as.double(fields), kind = kind, tag = tag, tags_in = as.double(tag_field),
    stands_in_for = as.double(fallback_for)
  )
  column_specs <- lapply(column_specs, rep_len, length(fields))
  columns <- call_rust_job(
    function(runtime) .Call(wrap__read_columns, source, column_specs, runtime), "Reading"
  )
  for (k in which(column_specs$kind == "lazy_text")) {
    attr(columns, "is_lazy_text_complete") <- !columns[[k]]$has_missing
    columns[[k]] <- .Call(wrap__lazy_strings, columns[[k]])
  }
  if (is.null(source$max_lines)) warn_if_unterminated(source$path)
  columns
}

# A cut inside a row's last field leaves no other trace than the missing line terminator. Compressed
# files end in binary checksums, which detect truncation.
warn_if_unterminated <- function(path) {
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  seek(connection, max(file.size(path) - 256, 0))
  bytes <- readBin(connection, "raw", 256)
  is_text <- all(as.integer(bytes[bytes < 32]) %in% utf8ToInt("\t\r\n"))
  if (is_text && grepl("[^\\s\"][ \t]*\\z", rawToChar(bytes), perl = TRUE, useBytes = TRUE)) {
    warn_lapmap(
      "'", path, "' does not end with a newline, so it may be truncated inside its last line. ",
      "If it is complete, add a final newline."
    )
  }
}

# The non-blank lines in the first `max_bytes` of `path`, up to `line_count` lines that do not start
# with `#`.
read_first_lines <- function(path, max_bytes = 2^20, line_count = Inf) {
  lines <- get_rust_value(.Call(wrap__first_lines, path.expand(path), max_bytes, line_count))
  if (length(lines) == 0) stop_file(path, "is empty, or truncated at its start.")
  lines
}

detect_separator <- function(lines) {
  sep <- rep(" ", length(lines))
  # Later candidates take precedence. A leading or trailing tab is padding, not a separator.
  for (candidate in c("|", ",", ";")) sep[grepl(candidate, lines, fixed = TRUE)] <- candidate
  replace(sep, grepl("[^ \t] *\t\\s*\\S", lines, perl = TRUE, useBytes = TRUE), "\t")
}

# The fields of each line, without trailing empty fields.
split_lines <- function(lines, sep = detect_separator(lines)) {
  .Call(wrap__split_lines, lines, rep_len(sep, length(lines)))
}

split_fields <- function(line, sep = detect_separator(line)) {
  split_lines(line, sep)[[1]]
}
