# Finds the layout of a table of summary statistics, and the column of each field.

# The index in `keys` of the first match of each of `candidates`, or NA.
match_keys <- function(candidates, keys) {
  indices <- match(candidates, keys)
  for (k in which(startsWith(candidates, "^"))) indices[k] <- grep(candidates[k], keys)[1]
  indices
}

detect_format <- function(keys) {
  is_match <- function(format) {
    !anyNA(match_keys(format$required, keys)) && !all(is.na(match_keys(format$any_of, keys))) &&
      all(keys %in% (format$only %||% keys))
  }
  is_excluded <- seq_along(sumstats_formats) %in% required_keys$format[!required_keys$key %in% keys]
  candidates <- sumstats_formats[!is_excluded]
  names(candidates)[Position(is_match, candidates, nomatch = length(candidates))]
}

# Returns the `format` of `header`; `indices`, the column index of each field; `n`, if the header
# gives it; and `has_analyses`, whether `analysis` selects columns.
find_columns <- function(header, columns = NULL, analysis = NULL) {
  keys <- normalise_column_names(header)
  format_name <- detect_format(keys)
  format <- sumstats_formats[[format_name]]
  candidates <- c(format$columns, common_columns)
  candidate_keys <- unlist(candidates, use.names = FALSE)
  has_analyses <- !is.null(format$analyses) && !any(c("beta", "z") %in% names(columns))
  if (has_analyses) {
    analyses <- regexec(format$analyses, header, ignore.case = TRUE, useBytes = TRUE)
    analyses <- vapply(Filter(length, regmatches(header, analyses)), `[`, "", 2)
    selected <- select_analysis(analyses, analysis, format$default_analysis)
    if (!isTRUE(grepl(format$default_analysis %||% NA, selected, ignore.case = TRUE))) {
      format$ignored <- format$default_analysis_keys
    }
    candidate_keys <- sub("%s", normalise_column_names(selected), candidate_keys, fixed = TRUE)
  }
  is_ignored <- keys %in% format$ignored
  indices <- match_keys(candidate_keys, replace(keys, is_ignored, ""))
  names(indices) <- rep(names(candidates), lengths(candidates))
  exact_matches <- match(names(common_columns), replace(header, is_ignored, ""))
  names(exact_matches) <- names(common_columns)
  indices <- c(if (!is.null(columns)) match_column_mapping(header, columns), exact_matches, indices)
  indices <- select_field_indices(indices, columns)
  duplicate_names <- if (anyDuplicated(header)) {
    intersect(header[indices], header[duplicated(header)])
  }
  if (length(duplicate_names) > 0) {
    stop_input("Two columns are named `", duplicate_names[1], "`. Rename or remove one.")
  }
  if (format_name == "GWAS-VCF") {
    studies <- header[-seq_len(match("format", keys))]
    indices <- c(
      indices, format = match("format", keys),
      study = match(select_analysis(studies, analysis), header)
    )
  }
  list(
    format = format_name, indices = indices, n = parse_header_sample_size(keys, format),
    has_analyses = has_analyses || format_name == "GWAS-VCF",
    declares_trait = "trait" %in% c(names(format$columns), names(columns))
  )
}

# Keeps the first of the candidate `indices` for each field and for each column.
select_field_indices <- function(indices, columns) {
  is_site <- names(indices) == "site"
  is_repeat <- duplicated(replace(indices, is_site, NA)) & !is_site
  indices <- indices[!is.na(indices) & !is_repeat]
  # The second id column is the fallback for missing ids.
  names(indices)[which(names(indices) == "id")[-1]] <- "other_id"
  indices <- indices[!duplicated(names(indices))]
  if ("odds_ratio" %in% names(columns)) {
    indices <- indices[names(indices) != "beta" | "beta" %in% names(columns)]
  }
  indices
}

parse_header_sample_size <- function(keys, format) {
  if (!is.null(format$n_in_header)) {
    sum(as.double(sub(format$n_in_header, "\\1", grep(format$n_in_header, keys, value = TRUE))))
  }
}

stop_missing_field <- function(description, problem, header, example) {
  stop_input(
    description, " ", problem, ". Its columns are: ",
    format_truncated_list(substr(header, 1, 40), 20),
    ". Name them with `read_sumstats(columns = c(", example, "))`."
  )
}

check_required_fields <- function(layout, header, description) {
  has_any <- function(...) any(c(...) %in% names(layout$indices))
  stop_missing <- function(...) stop_missing_field(description, ..., header = header)
  if (!has_any("z", "study", "beta", "odds_ratio")) {
    stop_missing("has no signed effect: no beta, odds ratio or z", "beta = , se = ")
  }
  if (!has_any("z", "study", "se", "ci_lower", "chisq", "p", "neg_log10_p")) {
    stop_missing("has effects but no standard error, test statistic or p-value", "se = ")
  }
  has_ids <- has_any("id", "site") || (has_any("chromosome") && has_any("position"))
  if (!has_ids && sumstats_formats[[layout$format]]$needs_ids) {
    stop_missing("has no variant `id`, and no chromosome and position", "id = ")
  }
}

# The names of the columns that hold alleles, if `layout` does not say which is the effect allele.
# `get_values(k)` returns the first values of column k, by which an unknown name is recognised.
find_unassigned_alleles <- function(layout, header, get_values) {
  if (any(c("effect_allele", "allele1", "site") %in% names(layout$indices))) {
    return(character())
  }
  keys <- normalise_column_names(header)
  assigned <- layout$indices[names(layout$indices) != "other_allele"]
  has_bases <- vapply(seq_along(header), function(k) {
    values <- if (!k %in% assigned) get_values(k)
    values <- if (is.character(values) || is.factor(values)) setdiff(values, NA)
    length(values) > 0 && mean(grepl("^[ACGT]+$", values, TRUE, useBytes = TRUE)) >= 0.5
  }, NA)
  is_allele <- has_bases & (sum(has_bases) > 1 | grepl("allele", keys))
  header[is_allele | (keys %in% ambiguous_allele_columns & !seq_along(keys) %in% assigned)]
}

match_column_mapping <- function(header, columns) {
  indices <- match(columns, header)
  indices[is.na(indices)] <- match(
    normalise_column_names(columns[is.na(indices)]), normalise_column_names(header)
  )
  if (anyNA(indices)) {
    stop_input(
      "`columns` names ", format_truncated_list(columns[is.na(indices)]),
      ", but the header has only ", format_truncated_list(header, 30), "."
    )
  }
  stats::setNames(indices, names(columns))
}

check_column_mapping <- function(columns) {
  if (is.list(columns)) columns <- unlist(columns)
  fields <- names(common_columns)
  is_valid <- is.character(columns) && !anyNA(columns) && !is.null(names(columns)) &&
    all(names(columns) %in% fields)
  if (!is.null(columns) && !is_valid) {
    stop_input(
      "`columns` must be a named vector such as c(beta = \"EFFECT\"), with names among ",
      paste(fields, collapse = ", "), "."
    )
  }
  columns
}

select_analysis <- function(analyses, analysis, default_pattern = NULL) {
  if (length(analyses) == 0) stop_input("The table has no column of association results.")
  selected <- if (is_string(analysis)) {
    c(intersect(analysis, analyses), analyses[tolower(analyses) == tolower(analysis)])
  } else if (length(analyses) == 1) {
    analyses
  } else if (!is.null(default_pattern)) {
    grep(default_pattern, analyses, ignore.case = TRUE, value = TRUE)
  }
  if (length(selected) == 0) stop_several_analyses(analyses)
  selected[1]
}

stop_several_analyses <- function(analyses) {
  stop_input(
    "The table holds ", format_count(length(analyses)),
    " analyses. Select one with `read_sumstats(analysis = )`: ",
    format_truncated_list(analyses, 20), "."
  )
}
