# The Oxford formats: .bgen, .haps, and IMPUTE's .hap with a .legend. Each may have a .sample.

# A .sample takes precedence, because PLINK 2 joins the family id to the ids inside a .bgen.
read_bgen_header <- function(path) {
  header <- read_genotype_header(path, "bgen")
  header$sample_ids <- read_oxford_sample_ids(path, header$sample_count) %||% header$sample_ids
  header
}

# The ids in the sample file beside `path`, or NULL if there is none.
read_oxford_sample_ids <- function(path, sample_count) {
  sample_path <- find_sibling_file(path, c("sample", "samples"))
  if (!file.exists(sample_path)) {
    return(NULL)
  }
  table <- read_whitespace_table(sample_path, "ld")
  has_type_row <- identical(table[2, 1], "0") && all(table[2, ] %in% c(0, "D", "C", "P", "B"))
  ids <- table[[if (identical(toupper(table[1, 2]), "ID_2")) 2 else 1]][-seq_len(1 + has_type_row)]
  check_sibling_count(path, sample_count, sample_path, length(ids), "individuals")
  ids
}

# A line of a .haps starts with 5 or 6 fields that describe the variant, and a line of a .hap with
# none. The last haplotype of an odd number is a haploid sample.
read_haps_header <- function(path, legend) {
  fields <- split_fields(read_first_lines(path, 2^24, line_count = 1)[1], " ")
  has_legend <- !is.null(legend) || length(fields) < 7 || all(grepl("^[01?-][*]?$", fields[1:6]))
  site_field_count <- if (has_legend) 0 else 6 - length(fields) %% 2
  haplotype_count <- length(fields) - site_field_count
  sample_count <- ceiling(haplotype_count / 2)
  list(
    sample_count = sample_count, sample_ids = read_oxford_sample_ids(path, sample_count),
    haps_layout = list(site_field_count = site_field_count, haplotype_count = haplotype_count),
    legend = if (has_legend) read_legend(legend %||% find_legend(path))
  )
}

find_legend <- function(path) {
  legend_path <- find_sibling_file(path, "legend")
  if (!file.exists(legend_path)) {
    stop_file(
      path, "does not describe its variants, and '", legend_path, "' does not exist. ",
      "Give the legend that name, or pass its path to `read_panel()` as `legend`."
    )
  }
  legend_path
}

read_whitespace_table <- function(path, name) {
  first_line <- read_first_lines(check_file(path, name), 2^24, line_count = 1)[1]
  width <- length(split_fields(first_line, " "))
  list2DF(read_table_columns(new_table_source(path, " ", width = width), seq_len(width), "text"))
}

read_legend <- function(path) {
  legend <- read_whitespace_table(path, "legend")
  if (ncol(legend) < 4 || !grepl("^pos", legend[1, 2], ignore.case = TRUE)) {
    stop_input("`legend` must start with a header such as \"id position a0 a1\".")
  }
  legend <- stats::setNames(legend[-1, 1:4], c("id", "position", "other_allele", "effect_allele"))
  is_integer <- grepl("^[0-9]{1,9}$", legend$position)
  if (!all(is_integer)) {
    stop_input(
      "`legend` must have integer positions, but has ",
      format_truncated_list(legend$position[!is_integer]), ".", variants = legend$id[!is_integer]
    )
  }
  legend$id[is.na(legend$id)] <- "."
  legend
}
