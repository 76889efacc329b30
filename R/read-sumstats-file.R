# Finds the header of a file of summary statistics, and reads its fields.

# Returns the file's `path`, `header` and `layout`, and `describe_column(field)` for error messages.
open_sumstats <- function(path, columns = NULL, analysis = NULL) {
  header <- find_header(path, columns)
  layout <- find_columns(header$names, columns, analysis)
  description <- paste0("'", path, "'")
  check_required_fields(layout, header$names, description)
  header$has_row_names <- has_row_names(header, layout$indices["id"])
  get_values <- function(k) vapply(header$rows, `[`, "", k + header$has_row_names)
  unassigned <- find_unassigned_alleles(layout, header$names, get_values)
  if (length(unassigned) > 0) {
    problem <- paste(
      "is in no known format, so it is ambiguous which allele is the effect allele:",
      toString(unassigned)
    )
    stop_missing_field(description, problem, header$names, "effect_allele = , other_allele = ")
  }
  if (layout$format == "GWAS-VCF") {
    layout$n <- parse_vcf_sample_size(header$preamble, header$names[layout$indices["study"]])
  }
  describe_column <- function(field) {
    if (layout$format == "GWAS-VCF" && field %in% names(gwas_vcf_tags)) {
      return(paste("Field", gwas_vcf_tags[field], "of", description))
    }
    name <- c(header$names[layout$indices[names(layout$indices) == field]], field)[1]
    paste0("Column `", name, "` of ", description)
  }
  get_first_values <- function(fields) {
    indices <- layout$indices[names(layout$indices) %in% fields] + header$has_row_names
    unlist(lapply(header$rows, `[`, indices))
  }
  list(
    path = path, header = header, layout = layout, describe_column = describe_column,
    get_first_values = get_first_values
  )
}

# The number of lines, besides comments, among which the header is sought.
max_title_lines <- 50

# The header is the line with the most recognised column names. Of the `#` comments, only the last
# ones are candidates, and one that lists the columns yields to a header below it.
find_header <- function(path, columns) {
  lines <- read_first_lines(path, 2^24, line_count = max_title_lines + 2)
  is_comment <- startsWith(lines, "#")
  comments <- which(is_comment & !startsWith(lines, "##"))
  candidates <- sort(c(utils::tail(comments, max_title_lines), which(!is_comment)))
  if (length(candidates) == 0) stop_file(path, "has comments but no header in its first 16 MB.")
  text <- sub("^# +", "#", substr(lines[candidates], 1, 1e5))
  seps <- detect_separator(text)
  names <- split_lines(text, seps)
  scores <- count_known_columns(names, columns)
  best <- which.max(scores)
  for (k in seq_along(candidates)[-seq_len(best)]) {
    if (!is_comment[candidates[best]] || any(grepl("^[-+.0-9]+$", names[[k]]))) break
    if (scores[k] >= if (is_comment[candidates[k]]) scores[best] else 2) best <- k
  }
  rows <- lines[seq_along(lines) > candidates[best] & !is_comment]
  sep <- seps[best]
  # A manually added header may be tab-delimited when the rows are space-delimited.
  if (sep == "\t" && length(rows) > 0 && detect_separator(rows[1]) == " ") sep <- " "
  list(
    names = names[[best]], line = candidates[best], sep = sep, rows = split_lines(rows, sep),
    preamble = lines[seq_len(candidates[best] - 1)]
  )
}

# For each vector of `names`, the number of distinct column names that some layout knows.
count_known_columns <- function(names, columns) {
  known_keys <- c(
    unlist(common_columns, use.names = FALSE), ambiguous_allele_columns, required_keys$key,
    normalise_column_names(columns)
  )
  keys <- normalise_column_names(unlist(names))
  matches <- match(replace(keys, startsWith(keys, "zscore"), "zscore"), known_keys)
  line <- rep(seq_along(names), lengths(names))
  tabulate(line[!is.na(matches) & !duplicated(matches * length(names) + line)], length(names))
}

# write.table() starts each row with a name that the header lacks: a row number, or the variant's
# id. Any other extra field could be anywhere in the row, and is an error when the rows are read.
has_row_names <- function(header, id_index) {
  rows <- utils::head(header$rows, max_title_lines)
  if (length(rows) == 0 || any(utils::head(lengths(rows), 2) != length(header$names) + 1)) {
    return(FALSE)
  }
  names <- vapply(rows, `[`, "", 1)
  ids <- vapply(rows, `[`, "", id_index + 1)
  !anyDuplicated(names) && (all(grepl("^[0-9.]+$", names)) || identical(names, ids))
}

field_kinds <- c(
  id = "text", other_id = "text", site = "text", p = "probability", position = "position",
  chromosome = "category", effect_allele = "category", other_allele = "category", ref = "category",
  alt = "category", allele1 = "category", allele2 = "category", test = "category",
  format = "category", trait = "category"
)
count_fields <- c("position", "n", "n_cases", "n_controls", "allele_count", "allele_number")
statistic_fields <- c(
  "beta", "odds_ratio", "se", "ci_lower", "ci_upper", "z", "chisq", "p", "neg_log10_p", "score",
  "score_variance", "rounding_variance", "flip"
)

# Reads the `selected` fields of `file`, from open_sumstats(), or all of them.
read_fields <- function(file, filter = NULL, max_lines = NULL, selected = NULL) {
  header <- file$header
  indices <- file$layout$indices + header$has_row_names
  source <- new_table_source(
    file$path, header$sep, header$line, length(header$names) + header$has_row_names, filter,
    has_variant_rows = TRUE, max_lines = max_lines
  )
  is_vcf <- "study" %in% names(indices)
  tags <- if (is_vcf) gwas_vcf_tags else character()
  fields <- c(setdiff(names(indices), c("study", names(tags))), names(tags))
  if (!is.null(selected)) fields <- intersect(fields, c(selected, if (is_vcf) vcf_record_fields))
  is_tagged <- fields %in% names(tags)
  kind <- ifelse(fields %in% names(field_kinds), field_kinds[fields], "number")
  has_decimal_commas <- !is_vcf &&
    any(grepl("[0-9],[0-9]", file$get_first_values(statistic_fields), perl = TRUE))
  if (has_decimal_commas) kind[fields %in% find_grouped_fields(file)] <- "text"
  # A subset of rows is read to be used, so its ids are needed at once.
  if (is.null(filter) && is.null(max_lines)) kind[fields == "id"] <- "lazy_text"
  columns <- read_table_columns(
    source, indices[replace(fields, is_tagged, "study")], kind,
    tag = ifelse(is_tagged, tags[fields], ""), tag_field = ifelse(is_tagged, indices["format"], 0),
    fallback_for = ifelse(fields == "other_id" & "id" %in% fields, indices["id"], 0)
  )
  if (length(header$rows) == 0 && length(columns[[1]]) == 0) {
    stop_file(file$path, "has a header but no variants.")
  }
  names(columns) <- fields
  check_scientific_positions(file)
  for (field in intersect(fields, if (has_decimal_commas) count_fields)) {
    if (is.character(columns[[field]])) columns[[field]] <- remove_grouping_points(columns[[field]])
  }
  columns <- restore_underflowed_p(columns, file$describe_column("p"))
  if (is_vcf) split_gwas_vcf_records(columns, file$path) else columns
}

# The fields in which a point, beside decimal commas, may separate thousands.
find_grouped_fields <- function(file) {
  has_points <- any(grepl(".", file$get_first_values("position"), fixed = TRUE))
  setdiff(count_fields, if (!has_points) "position")
}

remove_grouping_points <- function(text) {
  gsub("(?<=\\d)[.](?=\\d{3}(\\D|$))", "", text, perl = TRUE)
}

# Rust rejects a position that visibly lost digits. One such as 1.23e+08 can be exact, but not in
# many rows of a table, which has at most a few variants at one position.
max_variants_per_position <- 4
check_scientific_positions <- function(file) {
  positions <- grep("e+", file$get_first_values("position"), fixed = TRUE, value = TRUE)
  counts <- tabulate(match(positions, positions))
  if (max(counts) > max_variants_per_position) {
    stop_input(
      file$describe_column("position"), " repeats the rounded position ",
      positions[which.max(counts)], " from line ", file$header$line + 1,
      " on. Save the positions as integers."
    )
  }
}

restore_underflowed_p <- function(fields, label) {
  underflowed <- attr(fields[["p"]], "tiny")
  if (!is.null(underflowed) && !has_values(fields[["neg_log10_p"]])) {
    log10_p <- compute_neg_log10_p(NULL, fields$p, label)
    fields$neg_log10_p <- replace(
      log10_p, underflowed$rows, compute_neg_log10_p(NULL, underflowed$text, label)
    )
  }
  fields
}

vcf_record_fields <- c("format", "effect_allele")

# Gives each ALT allele of a multiallelic record its own row.
split_gwas_vcf_records <- function(fields, path) {
  if (length(fields$format) > 0 && !any(grepl("(^|:)E[SZ](:|$)", levels(fields$format)))) {
    stop_file(path, "is a VCF without ES or EZ fields, so it holds no summary statistics.")
  }
  counts <- lengths(strsplit(levels(fields$effect_allele), ",", fixed = TRUE))
  if (all(counts <= 1)) {
    return(fields)
  }
  counts <- pmax(counts[fields$effect_allele], 1, na.rm = TRUE)
  fields[] <- subset_columns(fields, rep(seq_along(counts), counts))
  allele_index <- sequence(counts)
  for (field in intersect(c("effect_allele", names(gwas_vcf_tags)), names(fields))) {
    if (is.numeric(fields[[field]])) {
      # One effect cannot be that of several alleles.
      if (field %in% statistic_fields) fields[[field]][rep(counts, counts) > 1] <- NA
      next
    }
    values <- as.character(fields[[field]])
    rows <- grep(",", values, fixed = TRUE)
    items <- strsplit(values[rows], ",", fixed = TRUE)
    fields[[field]] <- replace(values, rows, unlist(Map(`[`, items, allele_index[rows])))
  }
  fields
}

# The study's sample size in the header, or NULL.
parse_vcf_sample_size <- function(comments, study) {
  line <- comments[startsWith(comments, paste0("##SAMPLE=<ID=", study, ","))]
  sum_values <- function(keys) {
    matches <- regmatches(line, gregexpr(paste0("\\b(", keys, ")=\\K[0-9.]+"), line, perl = TRUE))
    sum(suppressWarnings(as.double(unlist(matches))))
  }
  Find(function(n) isTRUE(n > 0), lapply(c("TotalCases|TotalControls", "TotalSamples"), sum_values))
}
