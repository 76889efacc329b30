# Genomic regions, and lookup of the variants in them.

# Converts `regions` to a data frame of `name`, `chromosome`, `start` and `end`.
as_regions <- function(regions, name) {
  if (is_string(regions) && grepl("[.][A-Za-z]|[/\\\\]", regions) && !grepl(":[0-9]", regions)) {
    regions <- read_region_file(check_file(regions, name))
  }
  if (is.character(regions) || is.numeric(regions)) regions <- parse_regions(regions, name)
  indices <- if (is.list(regions)) find_region_columns(names(regions))
  if (length(indices) == 0) {
    expected <- paste(
      "text such as \"19:45e6-46e6\", the path of a BED file, or a data frame of `chromosome`,",
      "`start` and `end`"
    )
    stop_argument(name, expected, regions)
  }
  regions <- stats::setNames(.subset(regions, indices), names(indices))
  parse_bound <- function(field) {
    parse_numbers(regions[[field]], paste0("`", name, "$", field, "`"), TRUE)
  }
  table <- data.frame(
    chromosome = normalise_chromosome(regions[["chromosome"]], "spelling"),
    start = parse_bound("start"), end = parse_bound("end")
  )
  is_misspelled <- grepl("[^!-~]|^INF$", table$chromosome, perl = TRUE, useBytes = TRUE)
  invalid_rows <- which(!stats::complete.cases(table) | is_misspelled | table$start > table$end)
  if (length(invalid_rows) > 0) {
    stop_input(
      "Each of `", name, "` must have a chromosome and `start` <= `end`, but region ",
      invalid_rows[1], " is ", table$chromosome[invalid_rows[1]], ":", table$start[invalid_rows[1]],
      "-", table$end[invalid_rows[1]], "."
    )
  }
  default_names <- sprintf("%s:%.0f-%.0f", table$chromosome, table$start, table$end)
  given_names <- as.character(
    regions[["name"]] %||% ifelse(table$end == Inf, table$chromosome, default_names)
  )
  is_unnamed <- given_names %in% c(NA, "", ".")
  cbind(name = make.unique(ifelse(is_unnamed, default_names, given_names)), table)
}

region_columns <- list(
  chromosome = c("chromosome", "chrom", "chr", "seqnames", "xchrom", "xchr"),
  start = c("start", "chromstart", "from", "begin"), end = c("end", "chromend", "stop", "to"),
  name = "name"
)

# The index in `header` of each of `region_columns` that it has, or NULL if it lacks a coordinate.
find_region_columns <- function(header) {
  keys <- normalise_column_names(header)
  indices <- vapply(region_columns, function(names) stats::na.omit(match(names, keys))[1], 0L)
  if (!anyNA(indices[1:3])) indices[!is.na(indices)]
}

# Reads a BED file, whose starts count from 0. Under another extension, a table with a header is
# read as the data frame with those columns, whose starts count from 1.
read_region_file <- function(path) {
  stop_unreadable <- function(condition) {
    stop_file(path, "is not a table of regions: ", conditionMessage(condition))
  }
  connection <- file(path, encoding = "UTF-8-BOM")
  on.exit(close(connection))
  lines <- tryCatch(readLines(connection, warn = FALSE), warning = stop_unreadable)
  lines <- lines[grepl("[^ \t,;\"]", lines)]
  split_line <- function(line) strsplit(trimws(line), "[\t ,;]+")[[1]]
  header_index <- Position(function(line) {
    !is.null(find_region_columns(split_line(line)))
  }, utils::head(lines, 100), nomatch = 0)
  is_comment <- grepl("^\\s*(#|track\\s|browser\\s)", lines) | lines %in% lines[header_index]
  # A spreadsheet's error code, such as #N/A, is a missing value.
  is_comment[sub("[\t ,;].*", "", lines) %in% missing_value_tokens[-1]] <- FALSE
  rows <- lines[seq_along(lines) > header_index & !is_comment]
  if (length(rows) == 0) stop_file(path, "has no regions.")
  # The separator is what follows the first field.
  sep <- sub("^ *[^\t ,;]* *([\t,;]?).*", "\\1", rows[1])
  table <- tryCatch(error = stop_unreadable, warning = stop_unreadable, utils::read.table(
    text = c(lines[header_index], rows), header = header_index > 0, sep = sep, quote = "\"",
    comment.char = "", colClasses = "character", strip.white = TRUE, check.names = FALSE,
    row.names = NULL
  ))
  if (header_index == 0) names(table) <- names(region_columns)[seq_along(table)]
  indices <- find_region_columns(names(table))
  if (is.null(indices)) stop_file(path, "must have three columns: chromosome, start and end.")
  table <- stats::setNames(table[indices], names(indices))
  if (header_index == 0 || grepl("[.]bed([.]\\w+)?$", path, ignore.case = TRUE)) {
    table$start <- parse_numbers(table$start, paste0("The starts in '", path, "'"), TRUE) + 1
  }
  table
}

parse_regions <- function(text, name) {
  parts <- strsplit(gsub("[, ]", "", text), "[:-]")
  is_invalid <- !lengths(parts) %in% c(1, 3)
  if (any(is_invalid)) {
    stop_argument(name, "a region such as \"19:45000000-46000000\"", text[is_invalid][1])
  }
  extract_part <- function(k, default) {
    vapply(parts, function(x) c(x, default)[min(k, length(x) + 1)], "")
  }
  list(
    name = names(text), chromosome = extract_part(1, ""), start = extract_part(2, "0"),
    end = extract_part(3, "Inf")
  )
}

# For each of `regions`, the ascending row indices of the `variants` in it. `labels` are the
# chromosomes of their data set.
find_rows_in_regions <- function(variants, regions, labels = unique(variants$chromosome)) {
  regions$chromosome <- match_chromosomes(regions$chromosome, labels)
  rows <- rep(list(integer()), nrow(regions))
  chromosome <- data.table::chmatch(variants$chromosome, regions$chromosome)
  sorted <- order(chromosome, variants$position, na.last = NA, method = "radix")
  ends <- c(0, cumsum(tabulate(chromosome[sorted], nrow(regions))))
  for (chromosome_index in which(diff(ends) > 0)) {
    variant_rows <- sorted[seq(ends[chromosome_index] + 1, ends[chromosome_index + 1])]
    region_rows <- which(regions$chromosome == regions$chromosome[chromosome_index])
    position <- variants$position[variant_rows]
    offset <- findInterval(regions$start[region_rows], position, left.open = TRUE)
    count <- findInterval(regions$end[region_rows], position) - offset
    rows[region_rows] <- Map(
      function(offset, count) sort(variant_rows[offset + seq_len(count)]), offset, count
    )
  }
  rows
}

# The range of positions of `variants` on each chromosome.
compute_spanned_regions <- function(variants) {
  has_position <- !is.na(variants$position)
  positions <- split(variants$position[has_position], variants$chromosome[has_position])
  list2DF(list(
    chromosome = as.character(names(positions)),
    start = unname(vapply(positions, min, 0)), end = unname(vapply(positions, max, 0))
  ))
}
