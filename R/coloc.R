#' Colocalise two traits
#'
#' Computes the probability that two traits have a causal variant in common, from their two
#' posteriors over models. It needs no credible set, allows any number of signals, and inherits each
#' fit's allowance for error in the LD. The traits must be measured in different individuals.
#'
#' The priors are coloc's (Giambartolomei et al. 2014), and replace each fit's prior on its number
#' of causal variants. With one causal variant for each trait and the same effect prior, the
#' hypotheses' probabilities are those of `coloc.abf()`.
#'
#' Variants are matched by id, or by position and alleles. Where a signal may be at a variant that
#' the other trait lacks, its best proxies among the common variants represent it. `unmatched` is
#' the probability of that, and a pair with a high value rests on those proxies.
#'
#' @param x,y Two [loci][lapmap_locus] or [fits][lapmap_fit] of one region. Either may be many: a
#'   named list, or the value of [finemap_loci()]. Each locus of `x` is then paired with every locus
#'   of `y` that shares a variant with it.
#' @param p1,p2 The prior probability that a variant is causal for `x` alone, and for `y` alone.
#' @param p12 The prior probability that it is causal for both.
#' @param coverage The coverage of the joint credible sets.
#' @param ... Arguments of [finemap()], for an input that is not yet fitted.
#' @return A list of class `lapmap_colocalisation`, which [plot()] draws.
#' * `shared`: the probability that at least one variant is causal for both traits.
#' * `hypotheses`: the probabilities of `H0`, no causal variant; `H1` and `H2`, some for `x` or `y`
#'   alone; `H3`, some for each and none in common; and `H4`, which is `shared`.
#' * `signals`: a data frame with a row for each pair of signals: their indices in the field
#'   `signals` and their leads; the `probability` that both exist and are one variant; `unmatched`;
#'   and the credible set if they are one, as `lead`, `size` and the list column `variants`. A
#'   signal of `NA` is any variant outside that trait's signals, and is listed if its probability
#'   is over 0.01.
#' * `variants`: the common variants, with each trait's `z` and `pip` and the probability `shared`
#'   that the variant is causal for both.
#'
#' For many loci, `hypotheses` is a data frame with a row for each pair of loci, `shared` is its
#' column `H4`, and every table starts with `locus_x` and `locus_y`.
#' @references Giambartolomei, C. et al. (2014). Bayesian test for colocalisation between pairs of
#'   genetic association studies using summary statistics. *PLoS Genetics*.
#'   \doi{10.1371/journal.pgen.1004383}
#' @seealso `vignette("colocalisation")`; [combine_studies()] for one trait in several studies.
#' @export
#' @examples
#' ld <- 0.9^abs(outer(1:30, 1:30, "-"))
#' build_trait <- function(causal, z) {
#'   locus_summary(data.frame(id = paste0("rs", 1:30), z = z * ld[, causal]), ld, ld_size = Inf)
#' }
#' gwas <- build_trait(10, 9)
#' colocalise_traits(gwas, build_trait(10, 6), seed = 1)
#' colocalise_traits(gwas, build_trait(20, 6), seed = 1)$hypotheses
colocalise_traits <- function(x, y, p1 = 1e-4, p2 = 1e-4, p12 = 1e-5, coverage = 0.95, ...) {
  priors <- c(
    p1 = check_probability(p1, "p1"), p2 = check_probability(p2, "p2"),
    p12 = check_probability(p12, "p12")
  )
  coverage <- check_probability(coverage, "coverage")
  check_fit_arguments(...)
  traits <- Map(list_trait_loci, list(x, y), c("x", "y"))
  pairs <- if (is_one_trait(x) && is_one_trait(y)) list(x = 1, y = 1) else find_locus_pairs(traits)
  fits <- Map(traits, pairs, f = function(loci, indices) {
    indices <- unique(indices)
    fit_locus <- function(locus) if (inherits(locus, "lapmap_fit")) locus else finemap(locus, ...)
    replace(loci, indices, lapply(loci[indices], fit_locus))
  })
  results <- Map(colocalise_fits, fits[[1]][pairs$x], fits[[2]][pairs$y], list(priors), coverage)
  result <- if (is_one_trait(x) && is_one_trait(y)) {
    results[[1]]
  } else {
    bind_colocalisations(results, names(fits[[1]])[pairs$x], names(fits[[2]])[pairs$y])
  }
  structure(c(result, list(priors = priors)), class = "lapmap_colocalisation")
}

check_fit_arguments <- function(..., threads = NULL, seed = NULL) {
  check_finemap_arguments(...)
}

is_one_trait <- function(x) {
  inherits(x, c("lapmap_locus", "lapmap_fit"))
}

# A named list of loci or fits, without the loci that failed.
list_trait_loci <- function(x, name) {
  if (is_one_trait(x)) {
    return(stats::setNames(list(x), name))
  }
  loci <- if (is.list(x)) Filter(Negate(is.null), stats::setNames(c(unclass(x)), names(x)))
  if (length(loci) == 0 || !all(vapply(loci, is_one_trait, NA))) {
    stop_argument(name, "a locus, a fit, or a list of them", x)
  }
  is_unnamed <- !nzchar(rlang::names2(loci))
  stats::setNames(loci, ifelse(is_unnamed, seq_along(loci), rlang::names2(loci)))
}

# The indices `x` and `y` of the pairs of loci that have an id or a position in common.
find_locus_pairs <- function(traits) {
  list_keys <- function(locus) {
    variants <- get_study_variants(locus)
    position_keys <- join_id_fields(variants[c("chromosome", "position")])
    list(name = unique(c(variants$id, position_keys[!is.na(variants$position)])))
  }
  keys <- lapply(traits, function(loci) {
    data.table::rbindlist(lapply(unname(loci), list_keys), idcol = "locus")
  })
  pairs <- merge(keys[[1]], keys[[2]], by = "name", allow.cartesian = TRUE)
  if (nrow(pairs) == 0) {
    stop_input(
      "No locus of `x` shares a variant with a locus of `y`. Check that both use the same genome ",
      "build or kind of id."
    )
  }
  y_count <- length(traits[[2]])
  codes <- sort(unique((pairs$locus.x - 1) * y_count + pairs$locus.y - 1))
  list(x = codes %/% y_count + 1, y = codes %% y_count + 1)
}

bind_colocalisations <- function(results, names_x, names_y) {
  bind_tables <- function(get_table) {
    tables <- Map(results, names_x, names_y, f = function(result, name_x, name_y) {
      table <- get_table(result)
      list2DF(c(lapply(list(locus_x = name_x, locus_y = name_y), rep, nrow(table)), table))
    })
    data.table::setDF(data.table::rbindlist(tables))
  }
  hypotheses <- bind_tables(function(result) list2DF(as.list(result$hypotheses)))
  list(
    shared = hypotheses$H4, hypotheses = hypotheses,
    signals = bind_tables(function(result) result$signals),
    variants = bind_tables(function(result) result$variants)
  )
}

#' @export
print.lapmap_colocalisation <- function(x, ...) {
  if (is.data.frame(x$hypotheses)) {
    cat("<lapmap colocalisation> ", format_count(length(x$shared)), " pairs of loci\n", sep = "")
    top_pairs <- x$hypotheses[utils::head(order(-x$shared), 20), ]
    top_pairs[-(1:2)] <- round(top_pairs[-(1:2)], 3)
    print_table("Most probably shared", top_pairs)
    return(invisible(x))
  }
  cat("<lapmap colocalisation> ", format_count(nrow(x$variants)), " common variants\n", sep = "")
  cat("P(a shared causal variant) = ", sprintf("%.3f", x$shared), "\n", sep = "")
  cat(toString(sprintf("%s = %.3f", names(x$hypotheses), x$hypotheses)), "\n", sep = "")
  columns <- c("lead_x", "lead_y", "probability", "unmatched", "lead", "size")
  signals <- utils::head(x$signals[x$signals$probability > 0.01, columns], 10)
  signals[c("probability", "unmatched")] <- round(signals[c("probability", "unmatched")], 3)
  print_table("Pairs of signals that may be one", signals)
  invisible(x)
}
