#' Filter variants by allele frequency and LD
#'
#' The first two filters of Walters and Yaacob (2023): drop rare variants, then keep one variant of
#' each cluster in high LD. [finemap()] needs neither, and a causal variant that is filtered out
#' transfers its probability to a proxy, so they are for reproducing studies that used them.
#'
#' @param genotypes A matrix of individuals x variants that counts alleles, or of 0/1 haplotypes x
#'   variants, or the path of a VCF file.
#' @param min_maf The smallest minor allele frequency to keep. Constant variants are always dropped.
#' @param max_r2 The largest squared correlation between two kept variants. Variants are taken in
#'   column order, after those in `keep`. 1 disables pruning.
#' @param keep The ids or column numbers of variants that are kept regardless of frequency and LD.
#' @param ploidy 2 for genotypes and 1 for haplotypes. `NULL` is 1 if no value exceeds 1.
#' @inheritParams lapmap-runtime
#' @return The column numbers of the kept variants, in order and named by id.
#' @seealso [marginal_log_bayes_factor()] for the third filter.
#' @export
#' @examples
#' causal <- c(casp8_scenarios$common[1], casp8_scenarios$rare[1])
#' length(filter_variants(casp8_panel, keep = causal))
filter_variants <- function(genotypes, min_maf = 0.01, max_r2 = 0.99, keep = NULL, ploidy = NULL,
                            threads = NULL) {
  data <- prepare_genotype_data(genotypes)
  ids <- data$variants$id
  min_maf <- check_between(min_maf, "min_maf", 0, 0.5)
  max_r2 <- check_between(max_r2, "max_r2", 0, 1)
  keep <- match_variants(keep %||% integer(), ids, "keep")
  maf <- compute_maf(data, ploidy, threads)
  # The tolerance keeps a frequency of exactly min_maf, whichever allele is counted.
  candidates <- union(keep, which(maf > 0 & maf >= min_maf - 1e-12))
  if (max_r2 < 1 && length(candidates) > 1) {
    check_matrix_size(length(candidates), length(candidates), "Prune a smaller region.")
    data$genotypes <- data$genotypes[, candidates, drop = FALSE]
    prune_variants <- function(runtime) {
      .Call(wrap__prune_variants, data, max_r2, length(keep), runtime)
    }
    candidates <- candidates[call_rust_job(prune_variants, "Computing LD", threads)]
  }
  candidates <- sort(candidates)
  stats::setNames(candidates, ids[candidates])
}

compute_maf <- function(data, ploidy, threads) {
  ids <- data$variants$id
  summarise_calls <- function(runtime) .Call(wrap__genotype_summaries, data, runtime)
  calls <- call_rust_job(summarise_calls, "Counting alleles", threads, ids)
  ploidy <- check_count(ploidy %||% (1 + any(calls$max > 1)), "ploidy")
  is_out_of_range <- calls$min < 0 | calls$max > ploidy
  if (any(is_out_of_range)) {
    stop_input(
      "`genotypes` must count alleles, from 0 to ", ploidy, ".", variants = ids[is_out_of_range]
    )
  }
  ifelse(calls$min < calls$max, pmin(calls$mean, ploidy - calls$mean) / ploidy, 0)
}
