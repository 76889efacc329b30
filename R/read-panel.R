#' Read a panel of phased haplotypes
#'
#' Reads the reference haplotypes that [simulate_case_control()] copies from.
#'
#' @param path Phased genotypes in any format that [read_ld()] reads: VCF, `.pgen`, `.bgen`,
#'   `.haps`, or IMPUTE's `.hap` with a legend.
#' @param legend The IMPUTE legend file, with columns `id`, `position`, `a0` and `a1`. `NULL`
#'   searches the directory of `path` for the same name with `.legend` in place of `.hap`.
#' @param map A genetic map on the panel's genome build: a file in the layout of IMPUTE, HapMap,
#'   SHAPEIT, Eagle or PLINK, or a data frame with columns `position` and `cm`.
#' @param region The part to read, such as `"2:201950000-202150000"`. It is needed if the file
#'   holds several chromosomes.
#' @param samples The names of the individuals to keep.
#' @return An integer matrix of haplotypes x variants in order of position, where 1 is the
#'   alternate allele. Its attribute `"variants"` is a data frame of `id`, `position`, `ref`,
#'   `alt`, with `chromosome` if the file has it and `cm` from a map; subsetting the matrix drops
#'   it. An individual whose calls are all haploid, as a male's on X, gives one haplotype.
#'   A site with several alternate alleles gives a variant for each, and variants that share an id
#'   get their position and alleles added to it.
#' @export
#' @examples
#' path <- tempfile(fileext = ".hap")
#' writeLines(c("0 1 1 0", "0 1 0 0"), path)
#' writeLines(c("id position a0 a1", "v1 1000 A G", "v2 3000 C T"), sub("hap$", "legend", path))
#' read_panel(path, map = data.frame(position = c(0, 5000), cm = c(0, 0.005)))
read_panel <- function(path, legend = NULL, map = NULL, region = NULL, samples = NULL) {
  if (!is.null(region)) region <- as_regions(region, "region")
  if (NROW(region) > 1) stop_input("`region` must be one region, not ", nrow(region), ".")
  source <- open_genotypes(path, samples, "path", if (!is.null(legend)) "haps", legend)
  reference <- query_genotypes(source, region, requires_haplotypes = TRUE)
  rows <- select_panel_columns(reference$variants, region)
  reference <- load_variants(reference, rows, requires_haplotypes = TRUE)
  variants <- reference$variants
  variants <- deduplicate_vcf_ids(list2DF(Filter(length, list(
    id = variants$id, chromosome = if (has_values(variants$chromosome)) variants$chromosome,
    position = as.integer(variants$position), ref = variants$other_allele,
    alt = variants$effect_allele
  ))))
  if (!is.null(map)) variants$cm <- interpolate_genetic_map(map, variants)
  structure(unpack_haplotypes(reference), dimnames = list(NULL, variants$id), variants = variants)
}

unpack_haplotypes <- function(reference) {
  haplotypes <- .Call(wrap__unpack_haplotypes, reference, reference$slots)
  dim(haplotypes) <- c(2 * length(reference$people), length(reference$slots))
  haploid_samples <- reference$haploid_samples
  if (length(haploid_samples) == 0) haplotypes else haplotypes[-2 * haploid_samples, , drop = FALSE]
}

# The indices of the `variants` in `region`, sorted by position.
select_panel_columns <- function(variants, region) {
  chromosomes <- unique(variants$chromosome)
  if (length(chromosomes) > 1) {
    stop_input(
      "`path` holds chromosomes ", format_truncated_list(chromosomes), ". Select one with `region`."
    )
  }
  position <- variants$position
  indices <- which(position >= (region$start %||% -Inf) & position <= (region$end %||% Inf))
  if (length(indices) == 0) {
    stop_input("`path` has no variants", if (!is.null(region)) " in `region`", ".")
  }
  indices[order(position[indices])]
}

genetic_map_headers <- list(
  chromosome = c("chr", "#chr", "chrom", "chromosome"),
  position = c("position", "pos", "position(bp)", "pposition", "bp"),
  cm = c("cm", "genetic_map(cm)", "map(cm)", "gposition")
)

read_genetic_map <- function(path) {
  map <- read_whitespace_table(path, "map")
  # Only PLINK's format has no header.
  if (ncol(map) == 4 && grepl("^[0-9]+$", map[1, 4])) {
    return(stats::setNames(map, c("chromosome", "id", "cm", "position")))
  }
  stats::setNames(map[-1, , drop = FALSE], unlist(map[1, ]))
}

# The positions of `variants` in centimorgans, interpolated linearly in `map`.
interpolate_genetic_map <- function(map, variants) {
  if (!is.data.frame(map)) map <- read_genetic_map(map)
  get_column <- function(field) {
    as.character(unlist(map[tolower(names(map)) %in% genetic_map_headers[[field]]]))
  }
  position <- suppressWarnings(as.numeric(get_column("position")))
  cm <- suppressWarnings(as.numeric(get_column("cm")))
  if (any(lengths(list(position, cm)) != nrow(map)) || !all(is.finite(c(position, cm)))) {
    stop_input(
      "`map` must have one column of positions and one of centimorgans, all numbers. ",
      "Its columns are ", format_truncated_list(names(map)), "."
    )
  }
  rows <- order(position, cm)
  rows <- rows[is_on_chromosome(get_column("chromosome")[rows], variants$chromosome[1])]
  position <- position[rows]
  cm <- cm[rows]
  if (is.unsorted(cm)) {
    stop_input("`map` must cover one chromosome, with centimorgans that increase with position.")
  }
  is_covered <- variants$position >= min(position, Inf) & variants$position <= max(position, -Inf)
  if (length(unique(position)) < 2 || !any(is_covered)) {
    stop_input("`map` does not cover the panel. Check its chromosome and genome build.")
  }
  if (!all(is_covered)) {
    warn_lapmap(
      "The recombination rate is 0 outside the range of `map`.", variants = variants$id[!is_covered]
    )
  }
  stats::approx(position, cm, variants$position, rule = 2, ties = mean)$y
}

# Every row matches if `target` is NULL or `chromosomes` has missing values.
is_on_chromosome <- function(chromosomes, target) {
  if (is.null(target) || anyNA(chromosomes)) {
    return(TRUE)
  }
  normalise_chromosome(chromosomes) %in% normalise_chromosome(target)
}
