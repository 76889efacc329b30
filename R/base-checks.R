# Argument validation. Each check returns the value in the type that Rust expects. `name` is the
# argument's name, for the error message.

describe_value <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.atomic(x) && length(x) == 1) {
    if (is.character(x)) encodeString(x, quote = "\"") else format(x)
  } else if (length(dim(x)) == 2) {
    paste0("a ", nrow(x), " x ", ncol(x), " ", class(x)[1])
  } else {
    paste0("a ", class(x)[1], " of length ", length(x))
  }
}

stop_argument <- function(name, expected, found) {
  stop_input("`", name, "` must be ", expected, ", not ", describe_value(found), ".")
}

is_number <- function(x) {
  is.numeric(x) && length(x) == 1 && !is.na(x)
}

check_positive <- function(x, name) {
  if (!is_number(x) || !is.finite(x) || x <= 0) stop_argument(name, "one positive number", x)
  as.double(x)
}

# Requires 0 < x < 1.
check_probability <- function(x, name) {
  if (!is_number(x) || x <= 0 || x >= 1) stop_argument(name, "one number between 0 and 1", x)
  as.double(x)
}

# Requires min <= x <= max.
check_between <- function(x, name, min, max) {
  if (!is_number(x) || x < min || x > max) {
    stop_argument(name, paste("one number from", min, "to", max), x)
  }
  as.double(x)
}

check_count <- function(x, name, min = 1) {
  if (!is_number(x) || x < min || x != trunc(x) || x > .Machine$integer.max) {
    stop_argument(name, paste("one integer of at least", min), x)
  }
  as.integer(x)
}

check_flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) stop_argument(name, "TRUE or FALSE", x)
  isTRUE(x)
}

# Like match.arg(), with a classed error and no partial matching.
check_choice <- function(x, choices, name) {
  if (identical(x, choices)) {
    return(choices[1])
  }
  if (!is.character(x) || length(x) != 1 || !x %in% choices) {
    stop_argument(name, paste0("one of \"", paste(choices, collapse = "\", \""), "\""), x)
  }
  x
}

check_class <- function(x, class, name, expected) {
  if (!inherits(x, class)) stop_argument(name, expected, x)
  x
}

# The indices in `ids` of `variants`, which are ids or indices.
match_variants <- function(variants, ids, name) {
  if (is.factor(variants)) variants <- as.character(variants)
  if (!is.character(variants) && !is.numeric(variants)) {
    stop_argument(name, "variant ids or indices", variants)
  }
  index <- match(variants, if (is.character(variants)) ids else seq_along(ids))
  if (anyNA(index)) {
    stop_input(
      "`", name, "` must identify existing variants, but has unknown ones.",
      variants = variants[is.na(index)]
    )
  }
  if (anyDuplicated(index)) {
    stop_input(
      "`", name, "` must be unique, but repeats variants.", variants = variants[duplicated(index)]
    )
  }
  index
}

stop_file <- function(path, ..., variants = NULL) {
  stop_input("'", path, "' ", ..., variants = variants)
}

check_file <- function(path, name) {
  if (!is_string(path)) stop_argument(name, "the path of one file", path)
  if (dir.exists(path)) stop_file(path, "is a directory, and `", name, "` must be a file.")
  if (!file.exists(path)) {
    stop_file(path, "does not exist, and `", name, "` must be an existing file.")
  }
  if (file.access(path, 4) != 0) stop_file(path, "cannot be read: permission denied.")
  if (file.size(path) == 0) stop_file(path, "is empty.")
  path
}

# Returns the weights `x` scaled to a maximum of 1. `ids` optionally names their variants.
check_weights <- function(x, name, ids = NULL) {
  if (!is.numeric(x) || length(x) == 0) stop_argument(name, "a numeric vector", x)
  is_invalid <- !is.finite(x) | x < 0
  if (any(is_invalid)) {
    stop_input(
      "`", name, "` must have no missing, infinite or negative values, but has ",
      format_truncated_list(x[is_invalid]), ".",
      variants = ids[is_invalid]
    )
  }
  if (all(x == 0)) stop_input("`", name, "` must not be all zero.")
  as.double(x / max(x))
}

check_estimates <- function(x, name) {
  if (is.data.frame(x)) x <- as.matrix(x)
  if (!is.numeric(x) || length(x) == 0 || sum(dim(x) > 1) > 1) {
    stop_argument(name, "a numeric vector or a one-column matrix", x)
  }
  ids <- if (length(x) == 1) rownames(x) %||% names(x) else names(drop(x))
  if (!all(is.finite(x))) {
    stop_input(
      "`", name, "` must have no missing or infinite values, but has ",
      format_truncated_list(x[!is.finite(x)]), ".",
      variants = (ids %||% seq_along(x))[!is.finite(x)]
    )
  }
  stats::setNames(as.double(x), ids)
}
