# The limit on the size of inputs and matrices, `options(lapmap.max_bytes)`.

get_max_bytes <- function() {
  max_bytes <- getOption("lapmap.max_bytes", 8e9)
  if (identical(max_bytes, Inf)) Inf else check_positive(max_bytes, "options(lapmap.max_bytes)")
}

format_limit_message <- function(description, hint) {
  paste0(
    description, " exceeds the limit of ", signif(get_max_bytes() / 1e9, 3), " GB. ", hint,
    " With enough memory, raise `options(lapmap.max_bytes)`."
  )
}

check_bytes <- function(bytes, description, hint) {
  if (bytes > get_max_bytes()) stop_too_large(format_limit_message(description, hint))
}

check_matrix_size <- function(row_count, column_count, hint) {
  check_bytes(
    8 * row_count * column_count,
    paste("A", format_count(row_count), "x", format_count(column_count), "matrix"), hint
  )
}
