# Predicates and arithmetic on atomic vectors.

# TRUE if `x` has at least one non-missing element.
has_values <- function(x) {
  length(x) > 0 && (!anyNA(x) || !all(is.na(x)))
}

# A vectorised isTRUE().
is_true <- function(x) {
  x & !is.na(x)
}

is_zero_one <- function(x) {
  !anyNA(x) && min(x) >= 0 && max(x) <= 1 && (!is.double(x) || all(x == trunc(x)))
}

# log(exp(a) + exp(b)) without overflow.
add_log_values <- function(a, b) {
  pmax(a, b) + log1p(exp(-abs(a - b)))
}

# The indices of the `count` largest |z|, in decreasing order.
find_top_indices <- function(z, count) {
  order(abs(z), decreasing = TRUE, method = "radix")[seq_len(min(count, length(z)))]
}

# TRUE for every occurrence, including the first, of a value that occurs more than once.
is_repeated <- function(x) {
  x %in% x[duplicated(x)]
}
