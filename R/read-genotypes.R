# One interface to genotype files of every format. open_genotypes() reads a file's samples,
# query_genotypes() finds its variants in regions or by id, and read_dosages() reads some of them.

# The pattern of each format's file names.
genotype_file_patterns <- c(
  bed = "[.]bed$", pgen = "[.]pgen$", bgen = "[.]bgen$", vcf = "[.]vcf([.](b?gz|zst|bz2|xz))?$",
  haps = "[.]haps?([.](b?gz|zst|bz2|xz))?$"
)

# The name of the format of `path`, or NULL if it is not a genotype file.
detect_genotype_format <- function(path) {
  is_match <- vapply(genotype_file_patterns, grepl, NA, path, ignore.case = TRUE, useBytes = TRUE)
  if (any(is_match)) names(which(is_match))
}

# The genotype file of a file set that `path` names by its prefix, its variants or its samples.
# Any other `path` is returned unchanged.
resolve_genotype_path <- function(path) {
  candidates <- if (grepl("[.](bim|fam)$", path)) {
    sub("...$", "bed", path)
  } else if (grepl("[.](pvar([.]zst)?|psam)$", path)) {
    sub("(pvar([.]zst)?|psam)$", "pgen", path)
  } else if (!utils::file_test("-f", path)) {
    paste0(path, c(".bed", ".pgen", ".bgen"))
  }
  c(candidates[file.exists(as.character(candidates))], path)[1]
}

# Returns a reference without variants. Its `sample_ids` are those of the selected `samples`, in
# their order, or NULL if the file has none, and `people` has their indices in the file. `name` is
# the argument that gave `path`.
open_genotypes <- function(path, samples = NULL, name = "ld", format = NULL, legend = NULL) {
  path <- check_file(if (is_string(path)) resolve_genotype_path(path) else path, name)
  format <- format %||% detect_genotype_format(path) %||% "vcf"
  stamp <- get_file_stamp(path)
  header <- switch(format,
    bed = , pgen = read_plink_header(path, format, name), bgen = read_bgen_header(path),
    haps = read_haps_header(path, legend), vcf = read_genotype_header(path, format)
  )
  people <- find_sample_indices(header, samples, path)
  structure(
    list(
      variants = NULL, people = people, sample_ids = header$sample_ids[people],
      format = header$format %||% format, stamp = stamp,
      header = header[names(header) != "sample_ids"],
      # A link may point to a file of another name, with no index beside it.
      path = file.path(normalizePath(dirname(path)), basename(path))
    ),
    class = c("lapmap_reference", "lapmap_ld")
  )
}

read_genotype_header <- function(path, format) {
  header <- call_rust_job(function(runtime) {
    .Call(wrap__read_genotype_header, path.expand(path), format, runtime)
  }, "Reading genotypes")
  if (length(header$sample_ids) == 0) header$sample_ids <- NULL
  header
}

find_sample_indices <- function(header, samples, path) {
  if (is.null(samples)) {
    return(seq_len(header$sample_count))
  }
  if (is.null(header$sample_ids)) {
    stop_file(path, "has no sample ids for `samples`, and no .sample file of the same name.")
  }
  samples <- as_text(samples)
  unknown_samples <- setdiff(samples, header$sample_ids)
  if (length(unknown_samples) > 0) {
    stop_file(path, "lacks some of `samples`: ", format_truncated_list(unknown_samples), ".")
  }
  order(match(header$sample_ids, samples), na.last = NA)
}

get_file_stamp <- function(path) {
  c(file.size(path), as.double(file.mtime(path)))
}

check_file_unchanged <- function(reference) {
  check_file(reference$path, "ld")
  if (!identical(get_file_stamp(reference$path), reference$stamp)) {
    stop_file(reference$path, "has changed since `read_ld()` read it. Read it again.")
  }
}

new_variant_filter <- function(regions = NULL, ids = NULL) {
  list(
    chromosome = as.character(regions$chromosome), start = as.double(regions$start),
    end = as.double(regions$end), ids = as.character(ids[!is.na(ids)])
  )
}

new_read_settings <- function(reference, requires_haplotypes) {
  list(
    samples = reference$people, requires_haplotypes = requires_haplotypes,
    max_bytes = get_max_bytes(), too_large = format_limit_message(
      paste0("The genotype data to read from '", reference$path, "'"),
      "Use a smaller region, or fewer samples with `read_ld(samples = )`."
    )
  )
}

# Adds to `source`, from open_genotypes(), the variants that are in `regions` (as from as_regions())
# or have one of `ids`; with neither, all. A site gives a variant for each alternate allele. An
# index is searched for `regions` alone, and `is_region_query` records that. The calls of a text
# file are read at once, and those of a binary file when they are needed.
query_genotypes <- function(source, regions = NULL, ids = NULL, requires_haplotypes = FALSE) {
  check_file_unchanged(source)
  filter <- new_variant_filter(regions, ids)
  uses_index <- isTRUE(source$header$is_indexed) && NROW(regions) > 0
  source$is_region_query <- uses_index && length(filter$ids) > 0
  if (source$format %in% c("vcf", "haps")) {
    return(scan_text_genotypes(source, filter, uses_index, requires_haplotypes))
  }
  variants <- if (source$format == "bgen") {
    list_stored_variants(source$path, "bgen", filter, uses_index)
  } else {
    list_plink_variants(source, filter)
  }
  source$variants <- new_ld_variants(variants)
  source$slots <- variants$slot
  source$alleles <- variants[c("allele", "allele_count")]
  source$width <- ceiling(source$header$sample_count / 4)
  source
}

list_stored_variants <- function(path, format, filter, uses_index = FALSE) {
  call_rust_job(function(runtime) {
    .Call(wrap__list_stored_variants, path.expand(path), format, filter, uses_index, runtime)
  }, "Reading variants")
}

scan_text_genotypes <- function(source, filter, uses_index, requires_haplotypes) {
  file <- list(path = source$path, haps_layout = source$header$haps_layout)
  settings <- new_read_settings(source, requires_haplotypes)
  scan <- call_rust_job(function(runtime) {
    .Call(wrap__scan_genotypes, file, filter, uses_index, settings, runtime)
  }, "Reading genotypes")
  warn_if_unterminated(source$path)
  legend <- source$header$legend
  if (!is.null(legend) && length(legend$id) != length(scan$variants$id)) {
    stop_file(
      source$path, "has ", format_count(length(scan$variants$id)), " variants, but its legend has ",
      format_count(length(legend$id)), "."
    )
  }
  source$variants <- new_ld_variants(legend %||% scan$variants)
  attach_records(source, scan$records, requires_haplotypes)
}

# A samples x `rows` matrix of the dosages of `reference$variants$effect_allele`, with NA for a
# missing call. It holds integers if all are hard calls. A haploid call counts as 0 or 2.
read_dosages <- function(reference, rows = seq_along(reference$slots)) {
  ids <- reference$variants$id[rows]
  sample_ids <- reference$sample_ids
  check_matrix_size(length(reference$people), length(rows), "Use a smaller region.")
  reference <- load_variants(reference, rows)
  dosages <- call_rust_job(function(runtime) {
    .Call(wrap__unpack_dosages, reference, reference$slots, runtime)
  }, "Reading genotypes")
  dim(dosages) <- c(length(reference$people), length(rows))
  dimnames(dosages) <- list(sample_ids, ids)
  dosages
}
