# PLINK's file sets: .bed with .bim and .fam, and .pgen with .pvar and .psam.

bed_magic <- as.raw(c(0x6c, 0x1b, 0x01))
# The records of a .bed in which the padding is checked.
checked_record_count <- 100

# The first of the files with the name of `path` and one of `extensions`, which may be compressed.
find_sibling_file <- function(path, extensions) {
  prefix <- sub("[.][^.]*([.](b?gz|zst|bz2|xz))?$", "", path)
  suffixes <- c("", ".zst", ".gz")
  candidates <- paste0(prefix, ".", rep(extensions, each = length(suffixes)), suffixes)
  c(candidates[file.exists(candidates)], candidates)[1]
}

read_plink_header <- function(path, format, name) {
  is_bed <- identical(readBin(path, "raw", 3), bed_magic)
  if (format == "bed" && !is_bed) stop_file(path, "is not a variant-major PLINK .bed file.")
  extensions <- list(c(if (format == "pgen") "pvar", "bim"), c(if (format == "pgen") "psam", "fam"))
  paths <- vapply(extensions, function(x) check_file(find_sibling_file(path, x), name), "")
  sample_ids <- read_fam_ids(paths[2])
  header <- if (is_bed) {
    list(format = "bed", sample_count = length(sample_ids))
  } else {
    read_genotype_header(path, "pgen")
  }
  check_sibling_count(path, header$sample_count, paths[2], length(sample_ids), "individuals")
  c(header, list(
    sample_ids = sample_ids, variant_path = normalizePath(paths[1]), sample_path = paths[2]
  ))
}

check_sibling_count <- function(path, count, sibling_path, sibling_count, unit) {
  if (count != sibling_count) {
    stop_file(
      path, "has ", format_count(count), " ", unit, ", but '", sibling_path, "' has ",
      format_count(sibling_count), ". A file is truncated, or they are from different data sets."
    )
  }
}

# The layout of one of PLINK's tables: `skip`, the number of its leading # lines; its `width`; and
# `keys`, the column names if one of those lines starts with a name in `first_keys`.
read_plink_table_layout <- function(path, first_keys) {
  lines <- read_first_lines(path, 2^26, line_count = 1)
  skip <- match(FALSE, startsWith(lines, "#")) - 1
  if (is.na(skip)) stop_file(path, "has a header but no rows. It may be truncated.")
  header_pattern <- paste0("^#(", paste(first_keys, collapse = "|"), ")(\\s|$)")
  header <- grep(header_pattern, lines[seq_len(skip)], value = TRUE, useBytes = TRUE)
  keys <- if (length(header) > 0) split_fields(substring(header[length(header)], 2), " ")
  # The INFO column of a tab-separated .pvar may hold spaces.
  is_tabbed <- "INFO" %in% keys && grepl("\t", header[1], fixed = TRUE)
  width <- length(keys %||% split_fields(lines[skip + 1], " "))
  list(sep = if (is_tabbed) "\t" else " ", skip = skip, width = width, keys = keys)
}

# Reads a .fam or a .psam. Some programs write additional phenotypes after the sixth column.
read_fam_ids <- function(path) {
  layout <- read_plink_table_layout(path, c("FID", "IID"))
  column <- if (is.null(layout$keys)) 2 else match("IID", layout$keys)
  if (is.na(column)) stop_file(path, "has no column IID.")
  width <- if (is.null(layout$keys)) max(layout$width, 6) else layout$width
  read_table_columns(new_table_source(path, " ", layout$skip, width), column, "text")[[1]]
}

# Reads a .bim or a .pvar as read_variant_table() does. A .bim may lack its centimorgans.
read_plink_variants <- function(path, filter = new_variant_filter()) {
  layout <- read_plink_table_layout(path, "CHROM")
  keys <- layout$keys %||% c("CHROM", "ID", if (layout$width != 5) "CM", "POS", "ALT", "REF")
  required_keys <- c("ID", "CHROM", "POS", "REF", "ALT")
  if (!all(required_keys %in% keys)) {
    stop_file(path, "has no column ", setdiff(required_keys, keys)[1], ".")
  }
  source <- new_table_source(path, layout$sep, layout$skip, length(keys))
  read_variant_table(source, match(required_keys, keys), filter, !is.null(layout$keys))
}

# Returns the `variants` that pass `filter`, and the table's `row_count`. `fields` has the indices
# of the id, the chromosome, the position, the other allele and the counted allele.
read_variant_table <- function(source, fields, filter, has_allele_lists = FALSE) {
  table <- call_rust_job(function(runtime) {
    .Call(wrap__read_variant_table, source, fields, has_allele_lists, filter, runtime)
  }, "Reading variants")
  warn_if_unterminated(source$path)
  table
}

list_plink_variants <- function(source, filter) {
  header <- source$header
  table <- read_plink_variants(header$variant_path, filter)
  if (source$format == "bed") {
    check_bed_layout(source$path, table$row_count, header)
  } else {
    check_sibling_count(
      source$path, header$variant_count, header$variant_path, table$row_count, "variants"
    )
  }
  table$variants
}

# A record is padded to a multiple of four samples, so the size does not show that a .fam lacks up
# to three rows. The padding does: a writer fills it with a constant, and genotypes vary.
check_bed_layout <- function(path, variant_count, header) {
  width <- ceiling(header$sample_count / 4)
  expected_bytes <- length(bed_magic) + variant_count * width
  if (file.size(path) != expected_bytes) {
    stop_file(
      path, "has ", format_count(file.size(path)), " bytes, but the ", format_count(variant_count),
      " variants of its .bim and ", format_count(header$sample_count),
      " individuals of its .fam need ", format_count(expected_bytes),
      ". A file is truncated, or the files are from different data sets."
    )
  }
  if (header$sample_count %% 4 == 0) {
    return(invisible())
  }
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  records <- unique(round(seq(1, variant_count, length.out = checked_record_count)))
  padding <- vapply(records, function(record) {
    seek(connection, length(bed_magic) + record * width - 1)
    readBin(connection, "integer", size = 1, signed = FALSE) %/% 4^(header$sample_count %% 4)
  }, 0)
  if (any(padding != padding[1])) {
    stop_file(
      path, "has genotypes of more individuals than the ", format_count(header$sample_count),
      " of '", header$sample_path, "'. That file is truncated, or from a different data set."
    )
  }
}
