# Parsing and generation of variant ids.

# Parses ids such as 19:45411941:T:C, chr19_45411941_T_C_b37 or 19:45411941. The last allele is the
# effect allele.
parse_ids <- function(ids, other_chromosomes = NULL) {
  parts <- .Call(wrap__parse_ids, as.character(ids))
  parts$chromosome <- normalise_chromosome(parts$chromosome, others = other_chromosomes)
  alleles <- c("effect_allele", "other_allele")
  replace(parts, alleles, lapply(parts[alleles], normalise_allele))
}

# Fills position and allele columns that are entirely missing from `variants$id`.
fill_fields_from_ids <- function(variants) {
  lacks_positions <- !has_values(variants$position)
  lacks_alleles <- !has_values(variants$effect_allele)
  if (lacks_positions || lacks_alleles) {
    fields <- c(
      if (lacks_positions) c("chromosome", "position"),
      if (lacks_alleles) c("effect_allele", "other_allele")
    )
    variants[fields] <- parse_ids(variants$id)[fields]
  }
  variants
}

fill_missing_positions <- function(variants) {
  if (has_values(variants$position)) variants else fill_fields_from_ids(variants)
}

# Splits lists of ids, such as rs50;rs900 in a VCF or rs50,rs900 in FinnGen's files. Returns every
# `id`, whole or from a list, with its `row`.
expand_id_lists <- function(ids) {
  list_rows <- grep("[;,]", ids, perl = TRUE, useBytes = TRUE)
  members <- strsplit(ids[list_rows], "[;,]", useBytes = TRUE)
  row <- rep(list_rows, lengths(members))
  members <- as.character(unlist(members))
  # A comma also separates alleles in an id such as 1:100:A:C,T.
  is_id <- grepl("[0-9]", members, useBytes = TRUE)
  list(id = c(ids, members[is_id]), row = c(seq_along(ids), row[is_id]))
}

# Whether each of `ids` is among `targets`. Either may hold lists of ids.
has_any_id <- function(ids, targets) {
  expanded <- expand_id_lists(ids)
  is_found <- data.table::`%chin%`(expanded$id, expand_id_lists(targets)$id)
  replace(logical(length(ids)), expanded$row[is_found], TRUE)
}

# Joins the vectors of the list `fields` with colons.
join_id_fields <- function(fields) {
  do.call(paste, c(fields, sep = ":"))
}

# Ids of the form chromosome:position:other_allele:effect_allele, without missing fields.
format_positional_ids <- function(variants, rows) {
  columns <- c("chromosome", "position", "other_allele", "effect_allele")
  fields <- subset_columns(variants[columns], rows)
  fields$position <- sprintf("%.0f", fields$position)
  gsub(":NA", "", join_id_fields(fields), fixed = TRUE)
}

# Appends :position:ref:alt to missing (".") and duplicate ids.
deduplicate_vcf_ids <- function(variants) {
  is_ambiguous <- variants$id %in% "." | is_repeated(variants$id)
  extended_ids <- join_id_fields(variants[c("id", "position", "ref", "alt")])
  variants$id <- make.unique(ifelse(is_ambiguous, extended_ids, variants$id))
  variants
}

# The default ids "1", "2", ...
generate_default_ids <- function(variant_count) {
  as.character(seq_len(variant_count))
}

# Validates `ids`, or returns default ids if it is NULL. `label` names them in an error message.
resolve_ids <- function(ids, variant_count, label) {
  ids <- ids %||% generate_default_ids(variant_count)
  is_invalid <- is.na(ids) | duplicated(ids)
  if (any(is_invalid)) {
    stop_input(
      "Variant ids must be distinct, but there are missing or repeated ", label, ".",
      variants = unique(ids[is_invalid])
    )
  }
  ids
}

get_column_ids <- function(x, name) {
  resolve_ids(colnames(x), ncol(x), paste0("column names in `", name, "`"))
}
