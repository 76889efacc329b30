#' Read LD or reference genotypes
#'
#' [locus_summary()] and [finemap_loci()] take the path of any of these files as `ld`. Call
#' `read_ld()` yourself to specify a matrix's variants and alleles, to select individuals from a
#' reference panel, or to read a file once for several traits.
#'
#' @section Genotypes:
#' | file | variants and individuals | index |
#' | --- | --- | --- |
#' | `.bed`, or its prefix | its `.bim` and `.fam` | |
#' | `.pgen`, or its prefix | its `.pvar` or `.pvar.zst`, and `.psam` | |
#' | `.bgen`, 1.1 to 1.3 | its own, and a `.sample` if there is one | `.bgi` |
#' | `.vcf`: `DS`, or else `GT`, or else `GP` | its own | `.tbi`, `.csi` |
#' | `.haps`, `.hap` | its own or a `.legend`, and a `.sample` | |
#'
#' Genotypes are the safest choice, because the counted allele and the number of individuals are
#' certain. Dosages are used where the file has them. A haploid call counts as homozygous, and a
#' site with several alternate alleles gives a variant for each.
#'
#' For a locus, each missing call is imputed from the individual's calls at correlated variants,
#' with a fixed random error, so the LD is valid and not shrunk. [as.matrix()] instead takes each
#' correlation over the individuals in which both variants are called, as PLINK does. With many
#' missing calls those correlations contradict each other, so pass the genotypes, not that matrix.
#'
#' @section Matrices:
#' | file | from | ids and alleles |
#' | --- | --- | --- |
#' | `.ld`, `.ld.bin` | PLINK 1.9 `--r`, FINEMAP | a `.z`, `.bim` or `.snplist` |
#' | `.vcor1`, `.vcor1.bin` | PLINK 2 `--r-unphased square` | its `.vars` |
#' | `.vcor` | PLINK 2 `--r-unphased` | its own; `MAJ_A`, or else `REF_A`, is counted |
#' | `.bcor` | LDstore 2 | its own |
#' | `.npz` | PolyFun | the `.gz` of the same name |
#' | any other | a table of text | its row or column names, if any |
#'
#' A matrix may be square or a triangle, and binary in single or double precision. A list of pairs
#' is read if it has every pair. Ids are taken from a file of the same name and as many variants, if
#' there is one. Squared correlations (`--r2`, `.vcor2`) are rejected. A table or data frame with
#' ids may have its columns in any order, and further columns such as `CHR`, `BP`, `A1` and `A2`.
#' Any text file may be compressed with gzip, zstd, bzip2 or xz.
#'
#' @section Phased panels:
#' The LD of a phased panel is that of its haplotypes, which has half the sampling variance of the
#' genotypes' correlation. [locus_summary()] also weights the haplotypes, by maximum entropy with a
#' ridge penalty, toward the study's `frequency` where it has one. Frequencies of the other allele
#' are recognised, and those far from the panel's, as from another ancestry, have little weight. So
#' prefer a phased file to a `.bed` of the same panel.
#'
#' The genotypes are used instead if any call that is read is missing, fractional or an unphased
#' heterozygote, if the file has phase sets (`PS`), if its phase contradicts the genotypes' LD, or
#' if the haplotypes exceed the memory limit.
#'
#' @section Limits:
#' A locus's LD may take 8 GB, or `getOption("lapmap.max_bytes")`: a matrix of 31,000 variants, 32
#' billion hard calls, or 2 billion dosages. Only the locus's part is read of a `.bed`, `.pgen`,
#' `.bgen`, `.bcor` or indexed VCF, so the file must not change after `read_ld()`. Any other file is
#' read from start to end, and so is an indexed one if the statistics lack positions or seem to be
#' on another genome build. An index that does not match its file is ignored.
#'
#' @param ld The path of a file, or a correlation matrix as a matrix or data frame.
#' @param variants For a matrix, its variants in order: their ids; the path of a `.bim`, `.pvar`,
#'   FINEMAP `.z` or list of ids; or a data frame with `id` and any of `chromosome`,
#'   `position`, `effect_allele` (the allele that the matrix counts), `other_allele` and
#'   `frequency`.
#' @param samples For genotypes, the ids of the individuals to use. `NULL` uses all.
#' @param signed `TRUE` asserts that a matrix with no negative entry holds r and not its square.
#' @param region The regions to keep, such as `"19:45e6-46e6"`. `NULL` keeps every variant.
#' @return An object of class `lapmap_ld`, to pass as `ld`. [as.matrix()] gives its correlations.
#' @export
#' @examples
#' panel <- read_ld(system.file("extdata", "panel.bed", package = "lapmap"))
#' panel
#' as.matrix(panel)[1:3, 1:3]
read_ld <- function(ld, variants = NULL, samples = NULL, signed = FALSE, region = NULL) {
  if (!is.null(samples) && (!is.atomic(samples) || length(samples) == 0 || anyNA(samples))) {
    stop_argument("samples", "a vector of sample ids", samples)
  }
  if (!is.null(region)) region <- as_regions(region, "region")
  source <- as_ld(ld, variants, samples, list(regions = region), defers_query = is.null(region))
  if (is_reference(source)) {
    if (!is.null(variants)) {
      stop_input("`variants` must be NULL when `ld` holds genotypes, which have their own ids.")
    }
  } else {
    if (!is.null(samples)) {
      stop_input("`samples` must be NULL when `ld` is a matrix: it selects from genotypes.")
    }
    source$signed <- check_flag(signed, "signed")
  }
  if (is.null(region)) source else select_ld_region(source, region)
}

select_ld_region <- function(source, region) {
  variants <- if (!is.null(source$variants)) fill_missing_positions(source$variants)
  if (is.null(variants) || (nrow(variants) > 0 && !has_values(variants$chromosome))) {
    stop_input("`region` requires chromosomes and positions, and `ld` has none.")
  }
  rows <- sort(unique(unlist(find_rows_in_regions(variants, region))))
  if (length(rows) == 0) stop_input("`ld` has no variants in `region`.")
  if (is_reference(source)) {
    return(select_variants(source, rows))
  }
  source$variants <- select_rows(source$variants, rows)
  if (length(rows) < nrow(variants)) source$values <- source$values[rows, rows, drop = FALSE]
  source
}

# `variant_filter` has the `regions` and `ids` that are needed, and is evaluated lazily: only for a
# file that lists its variants. With `defers_query`, an indexed file is opened but not yet queried.
as_ld <- function(ld, variants = NULL, samples = NULL, variant_filter = NULL,
                  defers_query = FALSE) {
  if (is_string(ld)) {
    path <- resolve_ld_path(ld)
    if (is.null(detect_genotype_format(path))) {
      return(read_ld_file(path, variants, variant_filter))
    }
    ld <- open_reference(path, samples)
  } else if (!inherits(ld, "lapmap_ld") || !is.null(variants) || !is.null(samples)) {
    return(new_ld_matrix(ld, variants, from_file = FALSE))
  }
  needs_query <- is_reference(ld) && is.null(ld$variants)
  if (!needs_query || (defers_query && isTRUE(ld$header$is_indexed))) {
    return(ld)
  }
  query_genotypes(ld, variant_filter$regions, variant_filter$ids)
}

open_reference <- function(path, samples) {
  source <- open_genotypes(path, samples)
  if (length(source$people) < 3) {
    stop_input(
      "`ld` must have the genotypes of at least 3 individuals, not ", length(source$people), "."
    )
  }
  source
}

# `variants` takes precedence over those that `ld` describes.
new_ld_matrix <- function(ld, variants, from_file) {
  table <- if (is.data.frame(ld)) split_ld_table(ld) else list(values = ld)
  values <- order_columns_as_rows(as_ld_matrix(table$values))
  variants <- variants %||% table$variants
  if (!is.null(variants)) variants <- check_ld_variants(variants, ncol(values))
  variants <- variants %||% get_dimnames_variants(values)
  structure(
    list(variants = variants, values = values, signed = FALSE, from_file = from_file),
    class = "lapmap_ld"
  )
}

resolve_ld_path <- function(path) {
  path <- check_file(resolve_genotype_path(path), "ld")
  if (grepl("[.]vcor2([.]|$)", path)) stop_squared_file(path)
  if (grepl("[.](bcf|rds|rdata|xlsx?)$", path, ignore.case = TRUE)) {
    stop_file(
      path, "is in a format that lapmap does not read. ",
      "Convert it to VCF, PLINK's formats or a text matrix, or pass the matrix itself."
    )
  }
  path
}

stop_squared_file <- function(path) {
  stop_file(
    path, "holds squared correlations, and fine-mapping requires the signed r. ",
    "In PLINK use `--r square` or `--r-unphased square`."
  )
}

as_ld_matrix <- function(ld) {
  if (isS4(ld) && length(dim(ld)) == 2) {
    ld <- as.matrix(ld)
  } else if (is_number(ld) && is.null(dim(ld))) {
    ld <- matrix(ld)
  }
  if (!is.matrix(ld) || nrow(ld) != ncol(ld) || !(is.numeric(ld) || all(is.na(ld)))) {
    stop_argument("ld", "a square numeric matrix, or the path of an LD or genotype file", ld)
  }
  if (!is.double(ld)) storage.mode(ld) <- "double"
  ld
}

#' @export
print.lapmap_ld <- function(x, ...) {
  description <- if (is_reference(x)) {
    paste(
      if (is.null(x$variants)) "indexed" else format_count(nrow(x$variants)), "variants in",
      format_count(length(x$people)), "individuals"
    )
  } else {
    paste0(
      "a matrix of ", format_count(ncol(x$values)), " variants", if (is.null(x$variants)) ", no ids"
    )
  }
  cat("<lapmap LD> ", description, "\n", sep = "")
  invisible(x)
}

#' @export
as.matrix.lapmap_ld <- function(x, ...) {
  x <- as_ld(x)
  r <- if (is_reference(x)) compute_reference_ld(x) else fill_empty_triangle(x$values)
  if (!is.null(x$variants)) dimnames(r) <- list(x$variants$id, x$variants$id)
  r
}

# Mirrors a matrix in which one whole triangle, and no entry of the other, is missing.
fill_empty_triangle <- function(values) {
  if (nrow(values) < 3 || !anyNA(values)) {
    return(values)
  }
  is_missing <- is.na(values)
  diag(is_missing) <- FALSE
  is_triangle <- all(is_missing == lower.tri(values)) || all(is_missing == upper.tri(values))
  if (is_triangle) replace(values, is_missing, t(values)[is_missing]) else values
}
