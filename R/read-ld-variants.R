# The variants of an LD matrix: from its dimnames, the `variants` argument, or a sidecar file.

# TRUE if `names` is NULL or is a default sequence such as V1, V2, ... or 1, 2, ...
is_default_dimnames <- function(names) {
  is_sequence <- function(prefix, from) {
    identical(names[1], paste0(prefix, from)) &&
      identical(names, paste0(prefix, seq_along(names) + from - 1))
  }
  is.null(names) || is_sequence("V", 1) || is_sequence("X", 1) || is_sequence("", 1) ||
    is_sequence("", 0)
}

# Default dimnames of `values` count as ids only if they include all of the statistics' `ids`.
match_default_dimnames <- function(values, ids) {
  for (names in dimnames(values)) {
    if (length(ids) > 0 && all(ids %in% names)) {
      return(new_ld_variants(list(id = names)))
    }
  }
}

# Spreadsheets and pivot tables sort the columns independently of the rows.
order_columns_as_rows <- function(values) {
  columns <- match_column_names(rownames(values), colnames(values))
  is_permuted <- length(columns) > 0 && is.unsorted(columns) && !has_unit_diagonal(values)
  if (is_permuted) values[, columns, drop = FALSE] else values
}

has_unit_diagonal <- function(values) {
  diagonal <- diag(values, names = FALSE)
  has_values(diagonal) && all(abs(diagonal - 1) <= max_rounding_error, na.rm = TRUE)
}

# The distinct indices of `ids` in `names`, which read.table() may have modified, or else NULL.
match_column_names <- function(ids, names) {
  columns <- match(ids, names)
  if (anyNA(columns)) columns <- match(toupper(make.names(ids)), toupper(make.names(names)))
  if (length(ids) > 0 && !anyNA(columns) && !anyDuplicated(columns)) columns
}

# read.table() modifies column names, so row names take precedence.
get_dimnames_variants <- function(values) {
  rows <- if (!is_default_dimnames(rownames(values))) rownames(values)
  columns <- if (!is_default_dimnames(colnames(values))) colnames(values)
  is_mismatch <- !is.null(rows) && !is.null(columns) && !identical(rows, columns) &&
    !identical(
      normalise_column_names(make.names(rows, TRUE)),
      normalise_column_names(make.names(columns, TRUE))
    )
  if (is_mismatch) {
    stop_input(
      "`ld` must have the same variants in the same order in its rows and columns.",
      variants = rows[!(rows == columns) %in% TRUE]
    )
  }
  ids <- rows %||% columns
  if (!is.null(ids)) new_ld_variants(list(id = ids))
}

check_ld_variants <- function(variants, variant_count) {
  if (is_string(variants) && (variant_count > 1 || file.exists(variants))) {
    variants <- read_variant_list(check_file(variants, "variants"), variant_count) %||%
      stop_file(variants, "does not have the variants of a .z file.")
  }
  if (is.atomic(variants)) variants <- list(id = variants)
  if (!is.list(variants) || is.null(variants[["id"]])) {
    stop_argument("variants", "ids, a path, or a data frame with an `id` column", variants)
  }
  if (length(variants[["id"]]) != variant_count) {
    stop_input(
      "`variants` has ", format_count(length(variants[["id"]])), " variants, but the matrix has ",
      format_count(variant_count), "."
    )
  }
  new_ld_variants(variants)
}

# The variant table of an LD source. `effect_allele` is the counted allele. The columns of a
# part of a file come with all its `file_chromosomes`.
new_ld_variants <- function(columns) {
  id <- as_text(columns[["id"]])
  missing_numbers <- rep(NA_real_, length(id))
  get_text <- function(field, normalise) get_text_column(columns, field, length(id), normalise)
  get_numbers <- function(field) {
    label <- paste0("`variants$", field, "`")
    parse_numbers(columns[[field]] %||% missing_numbers, label, is_integer = field == "position")
  }
  list2DF(list(
    id = id, chromosome = get_text("chromosome", function(names) {
      normalise_chromosome(names, others = columns[["file_chromosomes"]])
    }),
    position = get_numbers("position"),
    effect_allele = get_text("effect_allele", normalise_allele),
    other_allele = get_text("other_allele", normalise_allele), frequency = get_numbers("frequency")
  ))
}

# PLINK 2 always writes a .vars file. The other sidecar files may be stale, so they are used only if
# they have `variant_count` variants.
read_sidecar_variants <- function(path, variant_count) {
  vars_paths <- paste0(c(path, sub("[.](gz|zst|bin)$", "", path)), ".vars")
  if (any(file.exists(vars_paths))) {
    return(read_variant_list(vars_paths[file.exists(vars_paths)][1], variant_count))
  }
  prefix <- sub("[.]ld([.](gz|zst|bz2|xz|bin))?$", "", path)
  sidecar_paths <- paste0(prefix, c(".z", ".bim", ".snplist"))
  for (sidecar_path in sidecar_paths[file.exists(sidecar_paths)]) {
    variants <- read_variant_list(sidecar_path, variant_count)
    if (length(variants$id) == variant_count) {
      return(variants)
    }
  }
}

# Allele frequencies, or NULL if `path` is unreadable. They allow realignment of a matrix that PLINK
# signed by the minor allele.
read_plink_frequencies <- function(path) {
  tryCatch(lapmap_error = function(e) NULL, {
    reference <- query_genotypes(open_genotypes(path))
    rows <- seq_along(reference$slots)
    chunks <- split(rows, rows %/% ceiling(1e8 / length(reference$people)))
    unlist(use.names = FALSE, lapply(chunks, function(rows) {
      standardise_reference(load_variants(reference, rows))$variants$frequency
    }))
  })
}

read_variant_list <- function(path, variant_count) {
  if (grepl("[.](bim|pvar([.]zst)?)$", path)) {
    variants <- read_plink_variants(path)$variants
    if (length(variants$id) == variant_count) variants$frequency <- read_plink_frequencies(path)
    return(variants)
  }
  if (endsWith(path, ".z")) {
    return(read_z_variants(path))
  }
  list(id = trimws(read_first_lines(path, 2^24)))
}

# FINEMAP's and LDstore's .z has a header and alleles. CAVIAR's has only an id and z on each line.
read_z_variants <- function(path) {
  lines <- read_first_lines(path, 2^24)
  rows <- split_lines(utils::head(lines, 1))
  if (length(rows[[1]]) == 2 && is_matrix_entry(rows[[1]][2])) {
    return(list(id = vapply(split_lines(lines), `[`, "", 1)))
  }
  read_headed_variants(path, new_variant_filter())$variants %||% tryCatch(
    resolve_allele_columns(read_sumstats(path))[c(
      "id", "chromosome", "position", "effect_allele", "other_allele"
    )],
    lapmap_error_input = function(e) NULL
  )
}

# Reads a table with the columns of a FINEMAP .z as read_variant_table() does, or returns NULL.
read_headed_variants <- function(path, filter) {
  header <- read_first_lines(path, line_count = 1)[1]
  keys <- normalise_column_names(split_fields(header))
  fields <- match(c("rsid", "chromosome", "position", "allele1", "allele2"), keys)
  if (!anyNA(fields)) {
    source <- new_table_source(path, detect_separator(header), 1, length(keys))
    read_variant_table(source, fields, filter)
  }
}

read_polyfun_variants <- function(path, variant_count, filter) {
  table_path <- sub("npz$", "gz", path, ignore.case = TRUE)
  table <- if (file.exists(table_path)) read_headed_variants(table_path, filter)
  if (is.null(table)) {
    stop_file(
      path, "needs its variants: pass them as `read_ld(variants = )`, or provide '", table_path,
      "' with the columns rsid, chromosome, position, allele1 and allele2."
    )
  }
  check_sibling_count(path, variant_count, table_path, table$row_count, "variants")
  table$variants
}
