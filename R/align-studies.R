# Matches the variants of two studies, by the rules that match statistics to LD.

identity_columns <- c("id", "chromosome", "position", "effect_allele", "other_allele", "frequency")

# The kept rows of the variant table of a locus or fit, with `z` and every identity column.
get_study_variants <- function(x) {
  variants <- select_rows(x$variants, which(x$variants$kept))
  for (column in setdiff(identity_columns, names(variants))) {
    is_numeric <- column %in% c("position", "frequency")
    variants[[column]] <- rep(if (is_numeric) NA_real_ else NA_character_, nrow(variants))
  }
  normalise_variants(variants)[c(identity_columns, "z")]
}

# For each row of `variants`: its `index` in `targets`, which is NA if there is none and is never
# repeated; and `sign`, -1 where the effect alleles differ. `labels` names the two in an error.
match_study_variants <- function(variants, targets, labels) {
  pairs <- find_candidate_pairs(variants, targets)
  pairs <- list2DF(c(pairs, compare_alleles(variants, targets, pairs)))
  # Frequencies differ between populations, so they cannot confirm a match.
  pairs$frequency_difference <- rep(NA_real_, nrow(pairs))
  change_log <- new_change_log(variants$id)
  pairs <- select_best_pairs(pairs, variants, change_log)
  pairs <- select_rows(pairs, order(!pairs$by_id))
  pairs <- select_rows(pairs, change_log$kept[pairs$row] & !duplicated(pairs$index))
  share <- nrow(pairs) / min(nrow(variants), nrow(targets))
  # Different genome builds share a few positions by chance.
  if (nrow(pairs) == 0 || share < 0.05 && !any(pairs$by_id)) {
    stop_input(
      labels[1], " and ", labels[2], " have ", nrow(pairs), " variants in common. Check that both ",
      "use the same genome build, region and kind of id: the first has ",
      describe_variant(variants, 1), " and the second has ", describe_variant(targets, 1), "."
    )
  }
  pairs$sign <- orient_palindromic_pairs(pairs, variants$z[pairs$row] * targets$z[pairs$index])
  subset_columns(pairs[c("index", "sign", "compared")], match(seq_len(nrow(variants)), pairs$row))
}

# The alleles of an A/T or C/G variant do not show its strand, so it takes that of the other SNPs.
# Where those disagree, its effects are given the same sign, which `z_product` shows.
orient_palindromic_pairs <- function(pairs, z_product) {
  is_informative <- pairs$compared & !pairs$palindromic & !pairs$indel
  other_strand_share <- sum(pairs$other_strand[is_informative]) / max(sum(is_informative), 1)
  palindromic_sign <- if (other_strand_share < 0.05) {
    pairs$sign
  } else if (other_strand_share > 0.95) {
    -pairs$sign
  } else {
    ifelse(z_product < 0, -1, 1)
  }
  ifelse(pairs$palindromic, palindromic_sign, pairs$sign)
}
