# Accessors for lists of columns, lists of records, and index sets.

# Subsets each vector of the list `columns` by `rows`.
subset_columns <- function(columns, rows) {
  lapply(columns, `[`, rows)
}

# A data frame of `rows` of `table`. Faster than `[.data.frame`, and drops row names.
select_rows <- function(table, rows) {
  list2DF(subset_columns(unclass(table), rows))
}

# `normalise(columns[[field]])`, or `row_count` missing strings if there is no such column.
get_text_column <- function(columns, field, row_count, normalise) {
  if (is.null(columns[[field]])) rep(NA_character_, row_count) else normalise(columns[[field]])
}

# The scalar `field` of each of `records`. `default` replaces NULL and sets the result's type.
extract_field <- function(records, field, default) {
  vapply(records, function(record) record[[field]] %||% default, default, USE.NAMES = FALSE)
}

# The concatenated members of the sets at `indices`. `sets$members` concatenates all sets, and
# `sets$size` has their lengths.
get_set_members <- function(sets, indices) {
  size <- sets$size[indices]
  sets$members[sequence(size, from = cumsum(sets$size)[indices] - size + 1L)]
}

# Splits `values` into an unnamed list of consecutive vectors of lengths `sizes`.
split_by_size <- function(values, sizes) {
  group <- structure(
    rep(seq_along(sizes), sizes),
    levels = as.character(seq_along(sizes)), class = "factor"
  )
  unname(split(values, group))
}
