#' Synthetic haplotype panels
#'
#' Two panels of 566 **synthetic** haplotypes, simulated by the coalescent with a European-like
#' history. They hold no real individual's data, and their variants are not real SNPs.
#'
#' `casp8_panel` has 412 variants in 200 kb and substitutes for the region that Walters and Yaacob
#' (2023) simulated from. The region and its variants were selected from 2,000 simulated regions,
#' only for two causal pairs that match the paper's allele frequencies, LD and numbers of close
#' proxies. `icogs_panel` has 1,733 variants in 1.07 Mb, like their iCOGS
#' region.
#'
#' @format Integer matrices of haplotypes x variants, as [read_panel()] returns. 1 is the minor
#'   allele.
#' @source `data-raw/panels.R` in the package's sources.
#' @seealso [casp8_scenarios], [simulate_case_control()], `vignette("casp8")`
#' @examples
#' dim(casp8_panel)
#' head(attr(casp8_panel, "variants"))
"casp8_panel"

#' @rdname casp8_panel
#' @format NULL
"icogs_panel"

#' The six scenarios of the CASP8 study
#'
#' Table 1 of Walters and Yaacob (2023), with causal variants in the synthetic [casp8_panel].
#'
#' The paper gives odds ratios of 1.15 and 1.25 without naming the alleles. In the authors' data
#' sets for scenarios 4 to 6, each causal SNP's marginal effect is about half of that, so the two
#' risk alleles are negatively correlated and mask each other. Here the common variant's minor
#' allele is therefore protective in those scenarios.
#'
#' @format A data frame with a row for each scenario:
#' * `scenario`: its number.
#' * `ld`: `"low"` or `"high"`, the LD between the causal variants.
#' * `n`: the number of individuals, half of them cases.
#' * `common`, `rare`: the ids of the causal variants.
#' * `common_odds_ratio`, `rare_odds_ratio`: the odds ratios of their minor alleles.
#' @source `data-raw/panels.R` in the package's sources.
#' @examples
#' casp8_scenarios
"casp8_scenarios"
