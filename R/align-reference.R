# Reference genotypes as the LD of a locus.

# In one genome build, more than this fraction of the sparser list's positions are in the other.
# Two builds share a position by chance at the density of the variants, which is a few per cent.
min_shared_position_fraction <- 0.2

# Subsets `reference` to the variants that can match `stats`, with their genotypes as `values`.
load_overlapping_genotypes <- function(reference, stats) {
  stats <- fill_missing_positions(stats)
  if (isTRUE(reference$is_region_query) && !shares_positions(reference$variants, stats)) {
    reference <- query_genotypes(reference, ids = stats$id)
  }
  ld_variants <- reference$variants
  has_id <- has_any_id(ld_variants$id, stats$id)
  spanned <- unlist(find_rows_in_regions(ld_variants, compute_spanned_regions(stats)))
  rows <- sort(unique(c(spanned, which(has_id))))
  if (length(rows) == 0) rows <- seq_len(min(nrow(ld_variants), 1))
  ld_variants <- select_rows(ld_variants, rows)
  # Trimming the bases that two alleles share moves a variant.
  positions <- c(stats$position, trim_alleles(stats)$position)
  is_matchable <- has_id[rows] | ld_variants$position %in% positions |
    trim_alleles(ld_variants)$position %in% positions
  check_locus_size(sum(is_matchable))
  reference <- load_variants(reference, rows[is_matchable])
  reference <- standardise_reference(reference, imputes_calls = TRUE)
  # Variants that cannot match are placed last: they only count towards the match rates.
  unmatchable <- select_rows(ld_variants, !is_matchable)
  reference$variants <- list2DF(Map(c, reference$variants, unmatchable))
  reference
}

# FALSE if `stats` seems to be on another genome build, so that only its ids can be matched.
shares_positions <- function(ld_variants, stats) {
  sum(ld_variants$position %in% stats$position) >
    min_shared_position_fraction * min(nrow(ld_variants), nrow(stats))
}

# Weights the haplotypes in `ld$values`, in place, toward the study's effect allele `frequency`.
reweight_haplotypes <- function(ld, reference, frequency) {
  if (ld$is_genotypes && !is.raw(ld$values) && has_values(frequency)) {
    counted_frequency <- rep(NA_real_, ncol(ld$values))
    counted_frequency[ld$index] <- flip_frequency(frequency, sign(ld$factor))
    write_haplotypes(reference, counted_frequency)
  }
}

check_locus_size <- function(variant_count) {
  if (variant_count > 2e5) {
    stop_too_large(
      "A locus may have at most 200,000 variants, but `stats` gives ",
      format_count(variant_count),
      ". Select a region with `read_sumstats(region = )`, or use `finemap_loci()`."
    )
  }
}
