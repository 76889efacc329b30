# Conversion of the fields of any layout to the table that read_sumstats() returns.

# Columns that only some tables have, and that a data frame passes on under these names.
optional_sumstats_columns <- c("allele1", "allele2", "maf", "allele_columns")

# A data frame with allele columns of unknown meaning gets their names as `allele_columns`. That is
# an error only beside LD that has alleles.
as_sumstats <- function(stats) {
  if (is_string(stats)) {
    return(read_sumstats(check_file(stats, "stats")))
  }
  check_class(stats, "data.frame", "stats", "a data frame or the path of a file")
  layout <- find_columns(names(stats))
  check_required_fields(layout, names(stats), "`stats`")
  passed <- setdiff(intersect(optional_sumstats_columns, names(stats)), names(layout$indices))
  # read_sumstats() returns these columns for a FINEMAP file, with no effect allele.
  lacks_effect_allele <- "effect_allele" %in% names(stats) && !has_values(stats[["effect_allele"]])
  if (!lacks_effect_allele || !all(c("allele1", "allele2") %in% passed)) {
    passed <- setdiff(passed, c("allele1", "allele2", "maf"))
  }
  layout$indices[passed] <- match(passed, names(stats))
  describe_column <- function(field) {
    paste0("Column `", names(stats)[layout$indices[field]], "` of `stats`")
  }
  fields <- stats::setNames(.subset(stats, layout$indices), names(layout$indices))
  is_malformed <- lengths(fields) != nrow(stats) | vapply(fields, is.list, NA)
  if (any(is_malformed)) {
    stop_input(describe_column(names(which(is_malformed))[1]), " must be an atomic vector.")
  }
  unassigned <- find_unassigned_alleles(
    layout, names(stats), function(k) utils::head(.subset2(stats, k), 50)
  )
  if (length(unassigned) > 0) fields$allele_columns <- rep(toString(unassigned), nrow(stats))
  standardise_sumstats(fields, layout, describe_column)
}

# `describe_column(field)` identifies a field's column in an error message. If `fields` are a subset
# of a file, `sample` has the fields of its first rows and `chromosomes` its chromosomes.
standardise_sumstats <- function(fields, layout, describe_column, sample = NULL,
                                 chromosomes = NULL) {
  fields <- filter_additive_tests(fields, describe_column)
  row_count <- length(fields[[1]])
  get_text <- function(field, normalise) get_text_column(fields, field, row_count, normalise)
  get_numbers <- create_number_getter(fields, describe_column)
  # A subset of a standard table no longer shows whether its 23 was an autosome.
  form <- if (is.null(fields[["rounding_variance"]])) "label" else "spelling"
  columns <- parse_statistic_columns(fields, describe_column)
  if (!is.null(sample)) sample <- filter_additive_tests(sample, describe_column, is_sample = TRUE)
  resolved <- resolve_z_scores(
    columns, row_count, if (!is.null(sample)) parse_statistic_columns(sample, describe_column)
  )
  derived <- derive_sample_fields(fields, describe_column, sample %||% fields)
  stats <- list(
    id = get_text("id", as_text),
    chromosome = get_text("chromosome", function(x) normalise_chromosome(x, form, chromosomes)),
    position = get_numbers("position", TRUE),
    effect_allele = get_text("effect_allele", normalise_allele),
    other_allele = get_text("other_allele", normalise_allele),
    beta = columns$beta %||% (resolved$z * columns$se), se = columns$se %||% resolved$se,
    z = resolved$z, n = derived$n %||% rep(layout$n, row_count), frequency = derived$frequency,
    neg_log10_p = columns$neg_log10_p, rounding_variance = resolved$rounding_variance
  )
  is_absent <- lengths(stats) < row_count | vapply(stats, is.null, NA)
  if (any(is_absent)) stats[is_absent] <- list(rep(NA_real_, row_count))
  check_positions(stats$position, describe_column)
  if (!is.null(fields[["ref"]]) && !has_values(stats$other_allele)) {
    ref <- get_text("ref", normalise_allele)
    stats$other_allele <- data.table::fifelse(
      stats$effect_allele == ref, get_text("alt", normalise_allele), ref
    )
  }
  if (!is.null(fields[["site"]])) {
    parts <- parse_ids(fields$site, chromosomes)
    absent <- names(Filter(Negate(has_values), stats[names(parts)]))
    stats[absent] <- parts[absent]
  }
  if (!is.null(fields[["allele1"]])) {
    stats[c("allele1", "allele2")] <- lapply(c("allele1", "allele2"), get_text, normalise_allele)
  }
  if (!is.null(fields[["maf"]])) stats$maf <- get_numbers("maf")
  stats$prior_weight <- get_numbers("prior_weight")
  stats$allele_columns <- fields[["allele_columns"]]
  if (!isTRUE(attr(fields, "is_lazy_text_complete"))) {
    stats$id <- fill_missing_ids(stats, fields[["other_id"]])
  }
  check_single_trait(fields[["trait"]], stats, layout$declares_trait)
  list2DF(stats)
}

# Returns a function that parses one of `fields`, and gives NULL if it is absent or has no values.
create_number_getter <- function(fields, describe_column) {
  function(field, is_integer = FALSE) {
    x <- if (!is.null(fields[[field]])) {
      parse_numbers(fields[[field]], describe_column(field), is_integer)
    }
    if (has_values(x)) x
  }
}

# Returns `n` and `frequency`, from their own columns or from counts. Either may be NULL.
derive_sample_fields <- function(fields, describe_column, first_rows) {
  get_numbers <- create_number_getter(fields, describe_column)
  get_count <- function(field) get_numbers(field, TRUE)
  discard_empty <- function(x) if (length(x) > 0) x
  count <- get_count("allele_count")
  total <- get_count("allele_number")
  # Some files of the eQTL Catalogue have the names of these two columns exchanged.
  if (!is.null(count) && !is.null(total)) {
    total_count <- pmax(count, total)
    count <- pmin(count, total)
    total <- total_count
  }
  n <- get_count("n") %||% get_count("other_n") %||% discard_empty(total / 2) %||%
    discard_empty(get_count("n_cases") + get_count("n_controls"))
  if (is.null(n) && !is.null(fields[["minor_count"]])) {
    n <- rep(estimate_qtl_sample_size(first_rows, describe_column), length(fields[[1]]))
  }
  genotypes <- lapply(c("n_aa", "n_ab", "n_bb"), get_numbers)
  frequency <- get_numbers("frequency") %||% discard_empty(count / (2 * n)) %||%
    discard_empty((genotypes[[2]] / 2 + genotypes[[3]]) / Reduce(`+`, genotypes))
  list(n = n, frequency = frequency)
}

# tensorQTL counts minor alleles in rounded dosages, so a single row gives n only approximately.
estimate_qtl_sample_size <- function(fields, describe_column) {
  get_numbers <- create_number_getter(lapply(fields, utils::head, 1000), describe_column)
  frequency <- get_numbers("minor_frequency") %||% get_numbers("frequency")
  n <- get_numbers("minor_count") / (2 * pmin(frequency, 1 - frequency))
  round(stats::median(n[is.finite(n)]))
}

# PLINK and REGENIE also write rows for covariates and for other genetic models.
filter_additive_tests <- function(fields, describe_column, is_sample = FALSE) {
  test <- fields[["test"]]
  if (!has_values(test) || (identical(levels(test), "ADD") && !anyNA(test))) {
    return(fields)
  }
  test <- map_distinct(test, function(x) toupper(clean_text(x)))
  check_marginal_tests(unique(test), describe_column("test"))
  rows <- which(test == "ADD")
  if (length(rows) == 0) rows <- which(test == "ADD-CONDTL")
  if (length(rows) == 0 && !is_sample) {
    stop_input(
      describe_column("test"), " has no additive test (ADD), only ",
      format_truncated_list(unique(test)), "."
    )
  }
  if (length(rows) < length(test)) subset_columns(fields, rows) else fields
}

# In PLINK's interaction and genotypic models, the ADD row is conditional on the other terms.
check_marginal_tests <- function(tests, label) {
  patterns <- c(interaction = "^ADDX.", genotypic = "^(DOMDEV|GENO_2DF)$")
  for (model in names(patterns)) {
    terms <- grep(patterns[[model]], tests, value = TRUE)
    if (length(terms) > 0) {
      stop_input(
        label, " has ", format_truncated_list(sub("^ADDX", "ADDx", terms)), ", from PLINK's ",
        model, " model, so its ADD rows are conditional on those terms and are not marginal ",
        "statistics. Run the regression again without `", model, "`."
      )
    }
  }
}

# Unless the layout declares it, a column such as `gene` may only annotate the variants. It then
# names traits if a variant has different statistics under two of its values.
check_single_trait <- function(trait, stats, is_declared) {
  traits <- if (!is.null(trait)) setdiff(unique(trait), NA)
  if (length(traits) < 2) {
    return(invisible())
  }
  if (is_declared) stop_several_analyses(traits)
  first <- data.table::chmatch(stats$id, stats$id)
  if (any(trait != trait[first] & stats$z != stats$z[first], na.rm = TRUE)) {
    stop_several_analyses(traits)
  }
}

check_positions <- function(position, describe_column) {
  invalid_rows <- which(position != trunc(position) | abs(position) > 1e11)
  if (length(invalid_rows) > 0) {
    stop_input(
      describe_column("position"), " must hold integer base-pair positions, but row ",
      format_count(invalid_rows[1]), " has ", position[invalid_rows[1]], "."
    )
  }
}

fill_missing_ids <- function(stats, other_ids) {
  id <- stats$id
  missing_rows <- which(data.table::`%chin%`(id, c(NA, "", ".")))
  if (length(missing_rows) == 0) {
    return(id)
  }
  id[missing_rows] <- if (is.null(other_ids)) NA else clean_text(other_ids[missing_rows])
  missing_rows <- missing_rows[is.na(id[missing_rows])]
  has_position <- !is.na(stats$position[missing_rows])
  id[missing_rows[has_position]] <- format_positional_ids(stats, missing_rows[has_position])
  replace(id, missing_rows[!has_position], paste0("row", missing_rows[!has_position]))
}
