#' Read summary statistics
#'
#' Reads the output of an association program into one standard table. The layout is recognised
#' from the whole header, because `Allele1` is the effect allele in some layouts and the other
#' allele in others. [locus_summary()] recognises the same layouts in a data frame.
#'
#' @section Formats:
#' | format | effect allele | notes |
#' | --- | --- | --- |
#' | GWAS-SSF, GWAS Catalog | `effect_allele` | |
#' | GWAS-VCF | `ALT` | a row for each `ALT`; `analysis` names the study |
#' | PLINK 2 `.glm.*`, PLINK 1.9 `.assoc*` | `A1` | only the `ADD` test |
#' | PLINK 1.9 `.qassoc` | not stated | [locus_summary()] tests for the minor allele |
#' | PLINK 1.9 `.meta` | `A1` | fixed effects; `N` counts studies and is ignored |
#' | REGENIE | `ALLELE1` | only the `ADD` test; for `--no-split`, `analysis = "Y1"` |
#' | SAIGE | `Allele2` | |
#' | BOLT-LMM, GEMMA | `ALLELE1` | see `case_fraction` |
#' | SNPTEST | `alleleB` | the frequentist additive test |
#' | METAL | `Allele1` | the sample-size scheme gives only z |
#' | GCTA `.ma`, fastGWA, LDSC, GLGC 2013 | `A1` | |
#' | PGC, daner | `A1` | the frequency is that of the controls |
#' | FinnGen, GLGC 2021 | `alt` | |
#' | FinnGen and GBMI meta-analyses | `ALT` | the meta-analysis, unless `analysis` names a study |
#' | Pan-UKB | `alt` | `analysis = "EUR"` or `"meta_hq"` |
#' | Neale lab, EPACTS | ALT in the id | |
#' | eQTL Catalogue | `alt` | `analysis` names the gene |
#' | GTEx, tensorQTL | ALT in the id | `analysis` names the gene; `n` is from `ma_count` |
#' | eQTLGen | `AssessedAllele` | `analysis` names the gene |
#' | BCAC 2017 | `a1` | `analysis = "bcac_icogs2"` |
#' | FINEMAP `.z`, `.snp` | not defined | `flip` is applied, and the `prob` of a `.z` is a prior |
#' | PAINTOR | not defined | ids are optional; `analysis` names the `Zscore` column |
#'
#' Other layouts are read if their column names are conventional (`SNP`, `CHR`, `BP`, `EA`, `NEA`,
#' `BETA`, `OR`, `SE`, `Z`, `P`, `N` and the like), and otherwise with `columns`. Allele columns of
#' unknown meaning are an error, as are PLINK's interaction and genotypic models, whose `ADD` rows
#' are not marginal statistics.
#'
#' @section The z-score:
#' Each row's z is taken from its most precise columns. The rounding of a column is inferred from
#' its first 1,000 values, and confines z to an interval. The reader starts from `beta / se`, and
#' moves to the narrower interval of a test statistic or a p-value where the two overlap. The
#' rounding that is left is `rounding_variance`, which [finemap()] treats as noise. `beta` and `se`
#' are returned as written; if you change them, they take precedence over `z`.
#'
#' A row with a missing or zero `se` gets its z from its test statistic, 95% confidence limits,
#' p-value or score statistic, in that order. An odds ratio is log-transformed, and its standard
#' error is taken to be on the log scale. A p-value too small for a double, such as `1.2E-400`,
#' keeps its value.
#'
#' @section Files:
#' Files may be compressed with gzip, bgzip, zstd, bzip2 or xz, and separated by tabs, spaces,
#' commas, semicolons or pipes. Lines above the header, `#` comments, blank lines, repeated headers,
#' decimal commas and letter case do not matter. A line with too few or too many fields, a "Total"
#' row, a position rounded to `1.23E+08` or a truncated archive is an error. A missing final newline
#' gives a warning, because it is the only trace of a cut inside the last field.
#'
#' With `region` or `analysis`, only the selected rows are kept in memory. If a bgzip file has a
#' `.tbi` or `.csi` index on its chromosome and position columns, only the region is read. An index
#' that does not match the file is not used.
#'
#' The text of the kept rows may be 8 GB, or `getOption("lapmap.max_bytes")`. A kept row takes about
#' 250 bytes of memory.
#'
#' @param path The path of the file.
#' @param region Keep only these regions: text such as `"19:45000000-46000000"` or `"chr19"`, a data
#'   frame of `chromosome` (or `chr`), `start` and `end`, or the path of a BED file.
#' @param columns The file's names for fields that are not recognised, as in
#'   `c(effect_allele = "A1", beta = "EFFECT")`. The fields are the first twelve columns of the
#'   value, and `odds_ratio`, `ci_lower`, `ci_upper`, `p`, `n_cases`, `n_controls`, `prior_weight`
#'   and `trait`, the column whose value `analysis` selects.
#' @param analysis For a file with several studies, traits or genes, the one to read. An Ensembl id
#'   may omit its version.
#' @param case_fraction For a binary trait analysed with a linear model, as BOLT-LMM does, the
#'   fraction f of individuals who are cases. `beta` and `se` are divided by f(1 - f), which gives
#'   log odds ratios. It changes no z-score.
#' @return A data frame with columns `id`, `chromosome`, `position`, `effect_allele`,
#'   `other_allele`, `beta`, `se`, `z`, `n`, `frequency` (of the effect allele), `neg_log10_p` and
#'   `rounding_variance`. Fields that the file lacks are `NA`. FINEMAP's files add `allele1`,
#'   `allele2`, `maf` and, for `prob`, `prior_weight`. The attribute `format` is the layout's name.
#'
#'   `chromosome` is text without `chr`, and the pseudo-autosomal regions are `"X"`. PLINK's codes
#'   23 to 26 are decoded as X, Y, X and MT, unless the file also has X or a higher autosome.
#' @seealso [locus_summary()], [finemap_loci()]
#' @export
#' @examples
#' path <- system.file("extdata", "simulated.regenie.gz", package = "lapmap")
#' head(read_sumstats(path, region = "1:1000000-1500000"))
read_sumstats <- function(path, region = NULL, columns = NULL, analysis = NULL,
                          case_fraction = NULL) {
  check_file(path, "path")
  columns <- check_column_mapping(columns)
  if (!is.null(region)) region <- as_regions(region, "region")
  if (!is.null(analysis) && !is_string(analysis)) stop_argument("analysis", "one name", analysis)
  if (!is.null(case_fraction)) check_probability(case_fraction, "case_fraction")
  file <- open_sumstats(path, columns, analysis)
  trait <- if (!file$layout$has_analyses) analysis
  filter <- create_sumstats_filter(file, region, trait)
  sample <- if (!is.null(filter)) read_fields(file, max_lines = sample_line_count)
  if (!is.null(region)) check_has_positions(file, sample)
  fields <- read_fields(file, filter)
  if (!is.null(filter$value) && length(fields[[1]]) == 0) {
    stop_file(
      path, "has no rows for `analysis` = \"", trait, "\"", if (!is.null(region)) " in `region`",
      ". Its first analyses are ", format_truncated_list(levels(sample$trait)), "."
    )
  }
  chromosomes <- attr(fields, "chromosomes")
  stats <- standardise_sumstats(fields, file$layout, file$describe_column, sample, chromosomes)
  if (!is.null(region)) stats <- filter_by_region(stats, region, chromosomes, path)
  if (!is.null(case_fraction)) stats <- convert_to_log_odds(stats, case_fraction)
  structure(stats, format = file$layout$format)
}

# The number of leading lines from which the rounding of a file's columns is inferred.
sample_line_count <- 1000

# The `chromosome`, `position` and `z` of every row of a file, without the memory that ids take, or
# NULL if it has positions only in its ids.
scan_sumstats <- function(path) {
  file <- open_sumstats(path)
  fields <- names(file$layout$indices)
  if (!all(c("chromosome", "position") %in% fields)) {
    return(NULL)
  }
  fields <- read_fields(file, selected = c("chromosome", "position", "test", statistic_fields))
  fields <- filter_additive_tests(fields, file$describe_column)
  position <- parse_numbers(fields$position, file$describe_column("position"), TRUE)
  chromosome <- normalise_chromosome(fields$chromosome)
  columns <- parse_statistic_columns(fields, file$describe_column)
  rm(fields)
  z <- resolve_z_scores(columns, length(position))$z
  if (has_values(position)) list2DF(list(chromosome = chromosome, position = position, z = z))
}

create_sumstats_filter <- function(file, region, trait) {
  get_index <- function(...) {
    Find(Negate(is.na), file$layout$indices[c(...)] + file$header$has_row_names)
  }
  if (!is.null(trait) && is.null(get_index("trait"))) {
    stop_file(
      file$path, "has one analysis, so `analysis` cannot be used. If a column names several ",
      "traits or genes, pass it as `columns = c(trait = )`."
    )
  }
  has_position <- !is.null(get_index("position"))
  id_field <- if (!has_position) get_index("site", "id")
  is_located <- if (has_position) !is.null(get_index("chromosome")) else !is.null(id_field)
  if (!is.null(region) && !is_located) {
    stop_file(file$path, "has no positions or no chromosomes, so `region` cannot be used.")
  }
  new_row_filter(
    get_index("chromosome"), get_index("position"), region, id_field, get_index("trait"), trait
  )
}

check_has_positions <- function(file, sample) {
  if (!has_values(sample[["position"]] %||% parse_ids(sample[["site"]] %||% sample$id)$position)) {
    stop_file(file$path, "has no positions, so `region` cannot be used.")
  }
}

filter_by_region <- function(stats, region, chromosomes, path) {
  located <- if (has_values(stats$position)) stats else list2DF(parse_ids(stats$id, chromosomes))
  labels <- union(unique(located$chromosome), normalise_chromosome(chromosomes %||% character()))
  rows <- sort(unique(unlist(find_rows_in_regions(located, region, labels))))
  if (length(rows) == 0) {
    warn_lapmap(
      "'", path, "' has no variants in ", format_truncated_list(region$name),
      ". Check the genome build."
    )
  }
  if (length(rows) < nrow(stats)) select_rows(stats, rows) else stats
}

# Scaled values no longer show their rounding, so `beta` takes the precision that `z` has.
convert_to_log_odds <- function(stats, case_fraction) {
  is_refined <- which(abs(stats$z * stats$se / stats$beta - 1) > 1e-12 & stats$se > 0)
  stats$beta[is_refined] <- stats$z[is_refined] * stats$se[is_refined]
  stats[c("beta", "se")] <- stats[c("beta", "se")] / (case_fraction * (1 - case_fraction))
  stats
}
