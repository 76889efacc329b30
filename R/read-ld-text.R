# Text files of LD: matrices as programs and spreadsheets save them, and PLINK's lists of pairs.

# The lines from which the layout is detected.
sampled_line_count <- 12

# Returns the matrix as `values`, and its `variants` if the file has more than their ids.
read_text_ld <- function(path) {
  head <- read_ld_head(path)
  lines <- head$lines
  # The last of these lines is the least likely to be a title.
  sep <- detect_separator(lines[length(lines)])
  rows <- split_lines(lines, sep)
  widths <- lengths(rows)
  pair_header <- Position(function(row) {
    any(c("snpa", "ida") %in% normalise_column_names(utils::head(row, 50)))
  }, rows)
  create_source <- function(skip, width = NULL) new_table_source(path, sep, head$skip + skip, width)
  if (!is.na(pair_header)) {
    keys <- normalise_column_names(rows[[pair_header]])
    return(read_ld_pairs(create_source(pair_header, length(keys)), keys))
  }
  if (length(rows) > 1 && identical(widths, seq_along(rows)) &&
        all(is_matrix_entry(unlist(rows)))) {
    return(list(values = read_text_triangle(create_source(0))))
  }
  check_ld_matrix_size(max(widths) - 1)
  layout <- detect_labelled_layout(rows) %||% detect_numeric_layout(rows, path)
  source <- create_source(layout$skip, layout$width)
  body_widths <- widths[seq_along(widths) > layout$skip]
  if (is.null(layout$header) || !identical(body_widths, seq_along(body_widths) + 1L)) {
    return(read_text_square(source, layout$header))
  }
  tryCatch(read_text_square(source, layout$header), lapmap_error_input = function(error) {
    read_labelled_triangle(source, layout$header) %||% stop(error)
  })
}

# A lower triangle with ids whose rows omit their empty cells, as Excel's can. NULL if it is not.
read_labelled_triangle <- function(source, header) {
  lines <- read_first_lines(source$path, get_max_bytes())
  rows <- split_lines(lines[-seq_len(source$skip)], source$sep)
  ids <- vapply(rows, `[`, "", 1)
  if (identical(lengths(rows), seq_len(source$width - 1) + 1L) &&
        identical(ids, utils::tail(header, length(ids)))) {
    warn_if_unterminated(source$path)
    entries <- parse_numbers(unlist(lapply(rows, `[`, -1)), paste0("'", source$path, "'"))
    values <- unpack_triangle(entries, length(ids))
    values[lower.tri(values)] <- NA
    list(values = values, variants = list(id = ids))
  }
}

# The first `lines` after the comments, and the number of those to `skip`. The last # line is kept,
# because it may be a header.
read_ld_head <- function(path) {
  lines <- read_first_lines(path, 2^22, sampled_line_count)
  comment_count <- match(FALSE, startsWith(lines, "#"), nomatch = length(lines)) - 1
  has_header <- comment_count > 0 && grepl("^#\\w", lines[comment_count], useBytes = TRUE)
  skip <- comment_count - has_header
  list(lines = utils::head(lines[seq_along(lines) > skip], sampled_line_count), skip = skip)
}

parse_matrix_entries <- function(fields) {
  values <- suppressWarnings(as.double(fields))
  unparsed <- which(is.na(values))
  replace(
    values, unparsed,
    suppressWarnings(as.double(normalise_number_text(fields[unparsed], FALSE, TRUE)))
  )
}

is_matrix_entry <- function(fields) {
  fields %in% missing_value_tokens | !is.na(parse_matrix_entries(fields))
}

# TRUE for each of `values` that is missing or could be a correlation.
is_in_unit_range <- function(values) {
  !is_true(abs(values) > 1 + max_rounding_error)
}

# The layout of a table whose header names the ids in one of its columns, or NULL. This holds
# whatever the ids look like, and whichever cells are empty.
detect_labelled_layout <- function(rows) {
  for (skip in seq_len(max(length(rows) - 2, 0))) {
    header <- rows[[skip]]
    body <- rows[-seq_len(skip)]
    is_id_column <- function(column) {
      ids <- vapply(body, `[`, "", column)
      !is.null(match_column_names(ids, header)) &&
        !all(is_matrix_entry(ids) & is_in_unit_range(parse_matrix_entries(ids)))
    }
    id_column <- Find(is_id_column, utils::head(which(body[[1]] %in% header), sampled_line_count))
    if (!is.null(id_column)) {
      # write.table() omits the header of the row names.
      lacks_corner <- max(lengths(body)) > length(header) ||
        (id_column == 1 && header[1] == body[[1]][1])
      return(list(skip = skip, width = length(header) + lacks_corner, header = header))
    }
  }
}

# The layout of a table that starts at its first row of numbers, or of correlations if it has one.
detect_numeric_layout <- function(rows, path) {
  widths <- lengths(rows)
  is_candidate <- widths >= min(max(widths), 2) & vapply(rows, is_matrix_row, NA)
  if (!any(is_candidate)) stop_file(path, "is not a matrix of numbers.")
  has_correlations <- vapply(rows, function(row) {
    mean(is_in_unit_range(parse_matrix_entries(row[-1]))) > 0.5
  }, NA)
  first_row <- which(is_candidate)[1]
  # Ids that are numbers are far from correlations, and the rows of a covariance matrix are not.
  if (first_row < length(rows) && all(has_correlations[-seq_len(first_row)] %in% TRUE) &&
        all(grepl("^[0-9]*$", rows[[first_row]][-1])) && !isTRUE(has_correlations[first_row])) {
    first_row <- first_row + 1
  }
  header <- if (first_row > 1 && widths[first_row - 1] >= widths[first_row] - 1) {
    rows[[first_row - 1]]
  }
  list(skip = first_row - 1, width = max(widths[first_row], length(header)), header = header)
}

# TRUE if `fields`, after an optional row name, are numbers. A header has ids or consecutive
# integers.
is_matrix_row <- function(fields) {
  entries <- if (length(fields) > 1) fields[-1] else fields
  is_sequence <- length(entries) > 1 && isTRUE(all(diff(parse_matrix_entries(entries)) == 1)) &&
    max(parse_matrix_entries(entries)) > 1
  isTRUE(mean(is_matrix_entry(entries)) > 0.5) && !is_sequence
}

read_text_triangle <- function(source) {
  entries <- call_rust_job(function(runtime) .Call(wrap__read_ragged, source, runtime), "Reading")
  variant_count <- (sqrt(8 * length(entries) + 1) - 1) / 2
  if (variant_count %% 1 != 0) {
    stop_file(source$path, "is truncated: its last row has too few entries.")
  }
  check_ld_matrix_size(variant_count)
  warn_if_unterminated(source$path)
  unpack_triangle(entries, variant_count)
}

# TRUE if the first of the `width` columns of `table` has the ids of a matrix in the others.
has_leading_ids <- function(table, width, header) {
  variant_count <- length(table$first_fields)
  is_text_elsewhere <- identical(table$odd > 1, TRUE) && !identical(header[1], "")
  width == variant_count + 1 && !is_text_elsewhere && any(
    1 %in% table$odd, identical(header[1], ""), length(header) == variant_count,
    !is_in_unit_range(parse_matrix_entries(table$first_fields))
  )
}

read_text_square <- function(source, header) {
  table <- call_rust_job(function(runtime) .Call(wrap__read_square, source, runtime), "Reading")
  variant_count <- length(table$first_fields)
  has_row_names <- has_leading_ids(table, source$width, header)
  if (source$width != variant_count + has_row_names) {
    return(read_ld_table(source, header, table))
  }
  warn_if_unterminated(source$path)
  unparsed <- table$odd[table$odd > has_row_names]
  text <- if (length(unparsed) > 0) read_table_columns(source, unparsed, "text")
  for (k in seq_along(unparsed)) {
    label <- paste0("Column ", unparsed[k], " of '", source$path, "'")
    table$values[, unparsed[k] - has_row_names] <- parse_numbers(text[[k]], label)
  }
  row_names <- if (has_row_names) table$first_fields
  column_names <- if (length(header) >= variant_count) utils::tail(header, variant_count)
  # `dimnames<-` would copy the matrix.
  data.table::setattr(table$values, "dimnames", list(row_names, column_names %||% row_names))
  table["values"]
}

# Reads a table that is not square, if its further columns describe the variants.
read_ld_table <- function(source, header, table) {
  row_count <- length(table$first_fields)
  columns <- if (source$width > row_count && length(header) >= source$width - 1) {
    # A header omits the name of the first column, or an empty name of the last.
    unnamed_column <- if (identical(table$odd == source$width, TRUE)) source$width else 1
    names <- if (length(header) < source$width) append(header, "id", unnamed_column - 1) else header
    kinds <- ifelse(seq_along(names) == 1 | is_id_name(names), "text", "number")
    list2DF(stats::setNames(read_table_columns(source, seq_along(names), kinds), names))
  }
  if (is.null(columns) || is.null(find_matrix_columns(columns))) {
    stop_file(
      source$path, "is truncated, or not a square matrix: it has ", format_count(row_count),
      " rows and ", format_count(source$width), " columns.",
      if (source$width > row_count + 1) {
        " Columns that describe the variants need a header, with the ids above the matrix."
      }
    )
  }
  split_ld_table(columns)
}

# The names of the columns that describe variants. A name that is no field only shows that its
# column is not part of the matrix.
ld_table_keys <- list(
  id = c("id", "snp", "rsid", "snpid", "variant", "variantid", "marker", "markername", "name"),
  chromosome = c("chromosome", "chrom", "chr"), position = c("position", "pos", "bp"),
  effect_allele = c("effectallele", "ea", "counted", "a1", "alt", "allele2"),
  other_allele = c("otherallele", "oa", "nea", "a2", "a0", "ref", "allele1"),
  unused = c(
    "maf", "af", "eaf", "freq", "frequency", "info", "cm", "beta", "se", "z", "p", "pval", "pvalue"
  )
)

is_id_name <- function(names) {
  normalise_column_names(names) %in% ld_table_keys$id
}

# The `ids` of the rows of `table`, and the `columns` that they name, or NULL. It is also NULL if
# another column could be that of a variant whose row is lost.
find_matrix_columns <- function(table) {
  is_candidate <- seq_along(table) == 1 | is_id_name(names(table)) | !vapply(table, is.numeric, NA)
  for (ids in c(list(get_table_row_names(table)), lapply(table[is_candidate], as_text))) {
    columns <- match_column_names(ids, names(table))
    if (!is.null(columns)) {
      is_unknown <- !normalise_column_names(names(table)) %in% c("", unlist(ld_table_keys))
      is_variant <- vapply(table[setdiff(which(is_unknown), columns)], function(values) {
        all(is_matrix_entry(values) | is.na(values)) &&
          all(is_in_unit_range(parse_matrix_entries(values)))
      }, NA)
      return(if (!any(is_variant)) list(ids = ids, columns = columns))
    }
  }
}

get_table_row_names <- function(table) {
  if (is.character(attr(table, "row.names"))) rownames(table)
}

# Splits a data frame into the matrix `values` and, if other columns describe them, its `variants`.
split_ld_table <- function(table) {
  table <- as.data.frame(table)
  found <- if (ncol(table) > nrow(table)) find_matrix_columns(table)
  if (is.null(found)) {
    has_id_column <- ncol(table) == nrow(table) + 1 && nrow(table) > 0
    values <- as.matrix(table[seq_along(table) > has_id_column])
    if (has_id_column) rownames(values) <- as_text(table[[1]])
    return(list(values = values))
  }
  values <- vapply(found$columns, function(column) {
    parse_numbers(table[[column]], paste0("Column `", names(table)[column], "` of `ld`"))
  }, numeric(nrow(table)))
  dim(values) <- rep(nrow(table), 2)
  descriptions <- table[-found$columns]
  keys <- normalise_column_names(names(descriptions))
  fields <- c("chromosome", "position", "effect_allele", "other_allele")
  variants <- lapply(ld_table_keys[fields], function(names) {
    if (any(keys %in% names)) descriptions[[which(keys %in% names)[1]]]
  })
  list(values = values, variants = c(list(id = found$ids), variants))
}

# Reads PLINK's pairwise output, which by default omits distant and weakly correlated pairs.
read_ld_pairs <- function(source, keys) {
  path <- source$path
  find_column <- function(names) stats::na.omit(match(names, keys))[1]
  r_column <- find_column(c("r", "unphasedr", "phasedr"))
  if (is.na(r_column)) stop_squared_file(path)
  # PLINK 2 signs r by the major alleles, or by REF with `ref-based`, and lists that allele.
  is_major <- "maja" %in% keys
  prefixes <- list(
    id = c("snp", "id"), chromosome = c("chrom", "chr"), position = c("pos", "bp"),
    effect_allele = if (is_major) "maj" else "ref", other_allele = if (is_major) "nonmaj" else "alt"
  )
  columns <- vapply(prefixes, function(prefix) {
    c(find_column(paste0(prefix, "a")), find_column(paste0(prefix, "b")))
  }, integer(2))
  if (anyNA(columns[, "id"])) stop_file(path, "does not name the second variant of each pair.")
  columns <- columns[, !is.na(colSums(columns)), drop = FALSE]
  kinds <- c(rep("text", length(columns)), "number")
  pairs <- read_table_columns(source, c(columns, r_column), kinds)
  fields <- lapply(seq_len(ncol(columns)), function(k) c(pairs[[2 * k - 1]], pairs[[2 * k]]))
  names(fields) <- colnames(columns)
  # Ids may be missing or repeated.
  key_fields <- c(fields[1], Filter(Negate(anyNA), fields[-1]))
  variant_keys <- data.table::frankv(key_fields, ties.method = "dense")
  first_rows <- which(!duplicated(variant_keys))
  r <- parse_numbers(pairs[[length(pairs)]], paste0("The correlations of '", path, "'"))
  values <- fill_pair_matrix(match(variant_keys, variant_keys[first_rows]), r, path)
  list(values = values, variants = subset_columns(fields, first_rows))
}

# `indices` has the first variant of each pair, and then the second of each.
fill_pair_matrix <- function(indices, r, path) {
  variant_count <- max(indices, 0)
  stop_incomplete <- function() {
    stop_file(
      path, "lists only some pairs of its ", format_count(variant_count), " variants, and ",
      "fine-mapping requires all. In PLINK use `--r square` or `--r-unphased square`."
    )
  }
  if (length(r) < max(choose(variant_count, 2), 1)) stop_incomplete()
  indices <- matrix(indices, ncol = 2)
  values <- matrix(Inf, variant_count, variant_count)
  values[rbind(indices, indices[, 2:1])] <- r
  diag(values) <- 1
  if (any(is.infinite(values))) stop_incomplete()
  values
}
