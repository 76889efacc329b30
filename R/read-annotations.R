# Annotations of variants, from data frames and from BED, LD score regression and PolyFun files.

# The normalised names of the columns that identify a variant, and of those that are ignored.
annotation_key_columns <- list(
  id = c("id", "snp", "rsid", "variantid", "snpid"),
  chromosome = c("chromosome", "chr", "chrom"),
  position = c("position", "bp", "pos"),
  effect_allele = c("effectallele", "a1", "alt"), other_allele = c("otherallele", "a2", "ref"),
  ignored = "cm"
)
# A BED file has an annotation for each name in its fourth column, up to this many.
max_bed_category_count <- 50

# Validates the argument `annotations`. Returns a named list of data frames and paths.
as_annotation_sources <- function(annotations) {
  sources <- if (is.data.frame(annotations)) list(annotations) else as.list(annotations)
  is_valid <- vapply(sources, function(source) is.data.frame(source) || is_string(source), NA)
  if (length(sources) == 0 || !all(is_valid)) {
    stop_argument("annotations", "a data frame, or paths of files", annotations)
  }
  for (path in Filter(is_string, sources)) {
    if (identical(readBin(check_file(path, "annotations"), "raw", 4), charToRaw("PAR1"))) {
      stop_file(
        path, "is a Parquet file, which lapmap does not read. ",
        "Pass `nanoparquet::read_parquet()` of it as `annotations`."
      )
    }
  }
  stats::setNames(sources, rlang::names2(sources))
}

# A matrix with a row for each of `variants` and a column for each annotation of `sources`, NA where
# there is no value. Columns of the same name are combined, as from a file for each chromosome.
# PolyFun's `SNPVAR` is given as its log.
match_annotations <- function(sources, variants) {
  for (field in c("chromosome", "effect_allele", "other_allele")) {
    variants[[field]] <- as.character(variants[[field]] %||% rep(NA, nrow(variants)))
  }
  variants <- fill_missing_positions(variants)
  columns <- list()
  for (k in seq_along(sources)) {
    source <- sources[[k]]
    is_bed <- is_string(source) &&
      grepl("[.](bed|narrowPeak|broadPeak)([.][a-z0-9]{2,3})?$", source, ignore.case = TRUE)
    values <- if (is_bed) {
      match_bed_annotations(source, names(sources)[k], variants)
    } else {
      match_table_annotations(source, variants)
    }
    for (name in names(values)) {
      previous <- columns[[name]] %||% values[[name]]
      columns[[name]] <- if (is_bed) {
        pmax(previous, values[[name]], na.rm = TRUE)
      } else {
        data.table::fcoalesce(previous, values[[name]])
      }
    }
  }
  unmatched <- names(columns)[!vapply(columns, has_values, NA)]
  if (length(unmatched) == length(columns)) {
    stop_input(
      "`annotations` has none of the variants of the loci, such as ", describe_variant_id(variants),
      ". Check that both use the same kind of id, or the same genome build."
    )
  }
  do.call(cbind, columns)
}

describe_variant_id <- function(variants) {
  location <- paste0(" at ", variants$chromosome[1], ":", sprintf("%.0f", variants$position[1]))
  paste0(variants$id[1], if (!is.na(variants$position[1])) location)
}

match_bed_annotations <- function(path, name, variants) {
  if (!has_values(variants$position)) {
    stop_file(path, "annotates positions, but the variants have none.")
  }
  intervals <- read_region_file(path)
  if (!nzchar(name)) name <- sub("[.][A-Za-z]+([.][a-z0-9]{2,3})?$", "", basename(path))
  intervals$chromosome <- normalise_chromosome(intervals$chromosome, "spelling")
  intervals$end <- parse_numbers(intervals$end, paste0("The ends in '", path, "'"), TRUE)
  intervals <- select_rows(intervals, which(intervals$start <= intervals$end))
  # Categories repeat and are not numbers, unlike the names and scores of peaks.
  categories <- unique(intervals$name)
  has_categories <- length(categories) %in% 2:max_bed_category_count &&
    all(is_repeated(intervals$name) | nrow(intervals) > 2 * max_bed_category_count) &&
    all(is.na(suppressWarnings(as.double(categories))) & !categories %in% c(NA, "", "."))
  groups <- if (has_categories) intervals$name else rep(name, nrow(intervals))
  lapply(split(seq_along(groups), factor(groups, unique(groups))), function(rows) {
    covered <- unlist(find_rows_in_regions(variants, select_rows(intervals, rows)))
    replace(0 * variants$position, covered, 1)
  })
}

match_table_annotations <- function(source, variants) {
  label <- if (is_string(source)) paste0("'", source, "'") else "`annotations`"
  table <- if (is_string(source)) open_annotation_table(source) else wrap_data_frame(source)
  keys <- normalise_column_names(table$names)
  # Numeric columns named like alleles, such as a1 and a2, are annotations.
  allele_keys <- unlist(annotation_key_columns[c("effect_allele", "other_allele")])
  keys[keys %in% allele_keys & table$is_numeric] <- ""
  key_indices <- vapply(annotation_key_columns, function(names) {
    c(stats::na.omit(match(names, keys)), NA)[1]
  }, 0L)
  if (is.na(key_indices["id"]) && anyNA(key_indices[c("chromosome", "position")])) {
    stop_input(
      label, " must have a column `id` or `SNP`, or columns for chromosome and position, but has ",
      format_truncated_list(table$names), "."
    )
  }
  has_variances <- "snpvar" %in% keys
  indices <- which(
    if (has_variances) keys == "snpvar" else !keys %in% unlist(annotation_key_columns)
  )
  if (length(indices) == 0 || anyDuplicated(table$names[indices])) {
    stop_input(label, " must have a column for each annotation, with distinct names.")
  }
  key_indices <- key_indices[!is.na(key_indices) & names(key_indices) != "ignored"]
  is_number <- c(names(key_indices) == "position", rep(TRUE, length(indices)))
  columns <- table$read(c(key_indices, indices), ifelse(is_number, "number", "text"))
  names(columns) <- c(names(key_indices), table$names[indices])
  rows <- match_annotated_variants(variants, columns[seq_along(key_indices)], label)
  values <- columns[-seq_along(key_indices)]
  values <- Map(parse_annotation_values, values, paste0("Column `", names(values), "` of ", label))
  if (has_variances) values <- list(SNPVAR = convert_variances_to_logs(values[[1]], label))
  subset_columns(values, rows)
}

# A table has its column `names`, whether each `is_numeric`, and `read(indices, kinds)`, which
# returns those columns.
wrap_data_frame <- function(table) {
  list(
    names = names(table),
    is_numeric = vapply(table, function(x) is.numeric(x) || is.logical(x), NA),
    read = function(indices, kinds) .subset(table, indices)
  )
}

open_annotation_table <- function(path) {
  lines <- read_first_lines(path, line_count = 20)
  header_index <- match(FALSE, startsWith(lines, "##"), 1)
  separator <- detect_separator(lines[header_index])
  rows <- split_lines(lines[header_index:length(lines)], separator)
  source <- new_table_source(path, separator, header_index, length(rows[[1]]))
  is_numeric <- function(index) {
    !any(grepl("^[ACGTDI]+$", vapply(rows[-1], `[`, "", index), ignore.case = TRUE))
  }
  list(
    names = rows[[1]], is_numeric = vapply(seq_along(rows[[1]]), is_numeric, NA),
    read = function(indices, kinds) read_table_columns(source, indices, kinds)
  )
}

parse_annotation_values <- function(values, label) {
  if (is.character(values) && all(toupper(values) %in% c("TRUE", "FALSE", NA))) {
    values <- toupper(values) == "TRUE"
  }
  values <- if (is.logical(values)) as.double(values) else parse_numbers(values, label)
  if (any(is.infinite(values))) stop_input(label, " must be finite or NA, but has infinite values.")
  values
}

# As in PolyFun, no variance is below a hundredth of the largest, which also keeps every variant.
convert_variances_to_logs <- function(variances, label) {
  if (!any(variances > 0, na.rm = TRUE)) {
    stop_input("`SNPVAR` of ", label, " must have a positive value, but has none.")
  }
  log(pmax(variances, max(variances, na.rm = TRUE) / 100))
}

# For each of `variants`, its row among the identifying `columns` of a table, or NA. Ids and
# positions are tried with the alleles and then without. Positions are not used if the ids show that
# the genome builds differ.
match_annotated_variants <- function(variants, columns, label) {
  row_count <- length(columns[[1]])
  table <- list(
    id = get_text_column(columns, "id", row_count, as_text),
    chromosome = get_text_column(columns, "chromosome", row_count, function(x) {
      normalise_chromosome(x, others = unique(variants$chromosome))
    }),
    position = parse_numbers(
      columns$position %||% rep(NA, row_count), paste("The positions of", label), TRUE
    ),
    effect_allele = get_text_column(columns, "effect_allele", row_count, normalise_allele),
    other_allele = get_text_column(columns, "other_allele", row_count, normalise_allele)
  )
  table$id[table$id %in% missing_value_tokens] <- NA
  by_id <- match(variants$id, table$id, incomparables = NA)
  if (anyNA(by_id)) table <- fill_missing_positions(table)
  chromosomes <- unique(variants$chromosome)
  encode_position <- function(x) {
    match(x$chromosome, chromosomes, incomparables = NA) * 1e12 + x$position
  }
  positions <- list(variants = encode_position(variants), table = encode_position(table))
  is_same_build <- !isTRUE(mean(positions$variants == positions$table[by_id], na.rm = TRUE) < 0.5)
  rows <- refine_by_alleles(variants, table, variants$id, table$id)
  if (!is_same_build) {
    return(rows)
  }
  data.table::fcoalesce(
    rows, refine_by_alleles(variants, table, positions$variants, positions$table)
  )
}

# Matches `variant_keys` to `table_keys`. Among rows with the same key, that with the variant's
# alleles is preferred.
refine_by_alleles <- function(variants, table, variant_keys, table_keys) {
  rows <- match(variant_keys, table_keys, incomparables = NA)
  candidates <- which(is_repeated(table_keys) & !is.na(table_keys) & !is.na(table$effect_allele))
  affected <- which(variant_keys %in% table_keys[candidates])
  encode_alleles <- function(x, keys, rows) {
    alleles <- subset_columns(.subset(x, c("effect_allele", "other_allele")), rows)
    paste(as_text(keys[rows]), do.call(pmin, alleles), do.call(pmax, alleles))
  }
  exact_rows <- candidates[match(
    encode_alleles(variants, variant_keys, affected), encode_alleles(table, table_keys, candidates)
  )]
  replace(rows, affected, data.table::fcoalesce(exact_rows, rows[affected]))
}
