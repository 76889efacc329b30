#' Simulate a case-control study from reference haplotypes
#'
#' Draws each haplotype as a mosaic of the panel's, with recombination and mutation (the copying
#' model of Li and Stephens 2003, which HAPGEN2 also uses). Controls are drawn from the population.
#' Cases are drawn so that the log odds of disease are exactly linear in the causal genotypes.
#' Individuals are independent of each other, and so are data sets with different seeds.
#'
#' With \eqn{k} haplotypes in the panel, the copied haplotype changes \eqn{4 N_e / k} times a
#' morgan, so a small panel's long-range LD weakens. Distances come from the map given to
#' [read_panel()]. Without one the rate is 0.2 cM/Mb, a low rate that preserves the panel's LD
#' blocks, and variants without positions are assumed to be 500 base pairs apart.
#'
#' @param panel A 0/1 matrix of haplotypes x variants in order of position, such as
#'   [casp8_panel] or the value of [read_panel()], or the path of a phased file.
#' @param causal The column numbers or ids of the causal variants; `NULL` for none.
#' @param odds_ratio The odds ratio for each copy of allele 1: one for each causal variant, or one
#'   for all.
#' @param n_cases,n_controls The numbers of individuals.
#' @param variants The column numbers or ids of the variants to return, which need not include the
#'   causal ones. `NULL` returns all.
#' @param effective_size The effective population size \eqn{N_e}; 0 disables recombination.
#' @param mutation The probability that a copied allele changes. `NULL` takes Li and Stephens's
#'   \eqn{\theta / (2 (k + \theta))}, where \eqn{1 / \theta = \sum_{i < k} 1 / i}.
#' @inheritParams lapmap-runtime
#' @return A list, ready for [locus_genotypes()]:
#' * `genotypes`: an integer matrix of individuals x variants that counts allele 1.
#' * `phenotype`: 1 for the cases, who come first, and 0 for the controls.
#' @export
#' @examples
#' study <- simulate_case_control(casp8_panel, casp8_scenarios$common[1], odds_ratio = 1.5,
#'   n_cases = 1000, n_controls = 1000, seed = 1
#' )
#' table(study$phenotype, study$genotypes[, casp8_scenarios$common[1]])
simulate_case_control <- function(panel, causal, odds_ratio, n_cases, n_controls, seed = NULL,
                                  variants = NULL, effective_size = 10000, mutation = NULL,
                                  threads = NULL) {
  if (rlang::is_string(panel)) panel <- read_panel(check_file(panel, "panel"))
  if (is.data.frame(panel)) panel <- as.matrix(panel)
  if (!is.matrix(panel) || !mode(panel) %in% c("numeric", "logical") || any(dim(panel) < 2:1)) {
    stop_argument("panel", "a 0/1 matrix of two or more haplotypes x variants, or a path", panel)
  }
  ids <- get_column_ids(panel, "panel")
  causal <- match_variants(causal %||% integer(), ids, "causal")
  variants <- match_variants(variants %||% seq_along(ids), ids, "variants")
  if (length(variants) == 0) stop_input("`variants` is empty.")
  n_cases <- check_count(n_cases, "n_cases", min = 0)
  n_controls <- check_count(n_controls, "n_controls", min = 0)
  sample_count <- check_study_size(as.double(n_cases) + n_controls, length(variants))

  # The copying process is Markov, so only `variants` and `causal` need to be simulated.
  simulated <- sort(union(variants, causal))
  alleles <- if (length(simulated) < length(ids)) panel[, simulated, drop = FALSE] else panel
  check_alleles(alleles, match(causal, simulated), ids[simulated])
  model <- list(
    panel = as.integer(alleles), causal = match(causal, simulated),
    odds_ratio = check_odds_ratios(odds_ratio, length(causal)),
    distance = compute_expected_switches(panel, effective_size)[simulated],
    mutation = resolve_mutation_probability(mutation, nrow(panel))
  )
  seed <- resolve_seed(seed)
  simulate_genotypes <- function(runtime) {
    .Call(wrap__simulate_genotypes, model, n_cases, sample_count, seed, runtime)
  }
  genotypes <- call_rust_job(simulate_genotypes, "Simulating", threads)
  dim(genotypes) <- c(sample_count, length(simulated))
  dimnames(genotypes) <- list(NULL, ids[simulated])
  if (!identical(variants, simulated)) {
    genotypes <- genotypes[, match(variants, simulated), drop = FALSE]
  }
  list(genotypes = genotypes, phenotype = rep(1:0, c(n_cases, n_controls)))
}

check_study_size <- function(sample_count, variant_count) {
  if (sample_count == 0) stop_input("`n_cases` and `n_controls` are both 0.")
  check_bytes(
    4 * sample_count * variant_count,
    paste(
      "A study of", format_count(sample_count), "individuals and", format_count(variant_count),
      "variants"
    ),
    "Request fewer individuals or `variants`."
  )
  check_count(sample_count, "n_cases + n_controls")
}

check_alleles <- function(alleles, causal, ids) {
  if (!is_zero_one(alleles)) {
    stop_input(
      "`panel` must hold phased haplotypes, as 0 and 1 with none missing.",
      variants = ids[!apply(alleles, 2, is_zero_one)]
    )
  }
  is_monomorphic <- colMeans(alleles[, causal, drop = FALSE]) %in% 0:1
  if (any(is_monomorphic)) {
    stop_input(
      "`causal` must be polymorphic, but has variants with one allele in `panel`.",
      variants = ids[causal][is_monomorphic]
    )
  }
}

check_odds_ratios <- function(odds_ratio, causal_count) {
  if (causal_count == 0) {
    return(numeric())
  }
  if (!is.numeric(odds_ratio) || !length(odds_ratio) %in% c(1, causal_count) ||
        !isTRUE(all(odds_ratio >= 1e-6 & odds_ratio <= 1e6))) {
    expected <- "between 1e-6 and 1e6, one for each causal variant or one for all"
    stop_argument("odds_ratio", expected, odds_ratio)
  }
  rep_len(as.double(odds_ratio), causal_count)
}

# The expected number of template switches between the first variant and each variant.
compute_expected_switches <- function(panel, effective_size) {
  effective_size <- check_count(effective_size, "effective_size", min = 0)
  variants <- attr(panel, "variants")
  cm <- variants[["cm"]] %||% (0.2e-6 * (variants[["position"]] %||% (500 * seq_len(ncol(panel)))))
  if (length(cm) != ncol(panel) || !all(is.finite(cm)) || is.unsorted(cm)) {
    stop_input(
      "The \"variants\" attribute of `panel` must give one position per column, in increasing ",
      "order."
    )
  }
  4 * effective_size / nrow(panel) * (cm - cm[1]) / 100
}

resolve_mutation_probability <- function(mutation, haplotype_count) {
  theta <- 1 / sum(1 / seq_len(haplotype_count - 1))
  check_between(mutation %||% (theta / (2 * (haplotype_count + theta))), "mutation", 0, 0.5)
}
