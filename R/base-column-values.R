# Conversion of column values from a file or a data frame.

missing_value_tokens <- c(
  "", ".", "NA", "#NA", "N/A", "#N/A", "NULL", "NaN", "nan", "-nan", "na", "n/a", "null",
  # Spreadsheet error codes, and the output of older Windows programs for NaN and Inf.
  "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!",
  "1.#QNAN", "-1.#QNAN", "1.#IND", "-1.#IND", "1.#INF", "-1.#INF"
)

# Converts the column `x` to double. `label` identifies it in an error message. With `is_integer`,
# thousands separators are accepted.
parse_numbers <- function(x, label, is_integer = FALSE) {
  if (is.numeric(x) || (is.logical(x) && all(is.na(x)))) {
    return(as.double(x))
  }
  text <- as.character(x)
  numbers <- suppressWarnings(as.double(iconv(text, "latin1", "ASCII", sub = "?")))
  unparsed_rows <- which(is.na(numbers) & !text %in% c(NA, missing_value_tokens))
  if (length(unparsed_rows) > 0) {
    # A comma is ambiguous in a column that also has decimal points.
    decimal_comma <- !is_integer && !any(grepl(".", text[!is.na(numbers)], fixed = TRUE))
    numbers[unparsed_rows] <- suppressWarnings(
      as.double(normalise_number_text(text[unparsed_rows], is_integer, decimal_comma))
    )
  }
  invalid_rows <- unparsed_rows[is.na(numbers[unparsed_rows])]
  if (length(invalid_rows) > 0) {
    stop_input(
      label, " must hold numbers, but row ", format_count(invalid_rows[1]), " has ",
      describe_value(substr(iconv(text[invalid_rows[1]], sub = "?"), 1, 40)), "."
    )
  }
  numbers
}

normalise_number_text <- function(text, is_integer, decimal_comma) {
  text <- gsub("\u00a0|\u202f", " ", iconv(text, "UTF-8", "UTF-8", sub = "?"))
  text <- trimws(gsub("\u2212", "-", text))
  if (is_integer) text <- gsub("(?<=\\d)[, '](?=\\d{3}(\\D|$))", "", text, perl = TRUE)
  if (is_integer || decimal_comma) text <- sub(",", ".", text, fixed = TRUE)
  text
}

# Applies `transform` once per distinct value of `x`, for columns such as chromosomes and alleles.
map_distinct <- function(x, transform) {
  if (is.factor(x)) {
    return(transform(levels(x))[x])
  }
  distinct <- unique(x)
  transformed <- transform(distinct)
  if (identical(transformed, distinct)) x else transformed[match(x, distinct)]
}

as_text <- function(x) {
  if (is.double(x)) ifelse(is.na(x), NA_character_, sprintf("%.15g", x)) else as.character(x)
}

# The keys by which column names are compared: lower case, without punctuation.
normalise_column_names <- function(names) {
  tolower(gsub("[^A-Za-z0-9]", "", names, perl = TRUE, useBytes = TRUE))
}
