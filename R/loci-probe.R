# A probe holds a small part of the genome's variants with their LD, from which the inflation is
# estimated and the loci are planned.

# The sample size that is assumed for a matrix without `ld_size`.
default_ld_size <- 1000

# The keys of up to 1,000 evenly spaced variants on each of the chromosomes `indices`. They show how
# far LD extends, regardless of the statistics.
select_grid_keys <- function(genome, indices) {
  ranges <- find_chromosome_ranges(genome, indices)
  counts <- ranges$last - ranges$first + 1
  steps <- ceiling(counts / 1000)
  genome$keys[sequence(ceiling(counts / steps), ranges$first, steps)]
}

# Returns the `stats` in `intervals`, sorted by key, and their `links` to the LD sources. A link has
# the `source`, its sample `size`, and each row's `index` in it and allele `sign`.
read_probe <- function(genome, intervals, ld_size) {
  stats <- read_genome_rows(genome, intervals)
  rows <- which(is.finite(stats$z))
  stats <- select_rows(stats, rows[order(stats$key[rows])])
  links <- lapply(seq_along(genome$sources), function(k) {
    source <- read_genome_ld(genome, k, intervals, stats$id)
    matches <- match_alleles(stats, get_ld_variants(source), new_change_log(stats$id))
    rows <- sort(unique(matches$index))
    if (length(rows) > 0) {
      list(
        source = subset_ld(source, rows), index = match(matches$index, rows), sign = matches$sign,
        size = ld_size %||% if (is_reference(source)) length(source$people) else default_ld_size
      )
    }
  })
  list(stats = stats, links = Filter(Negate(is.null), links))
}

# As match_to_ld(), without its checks of the match rate, which apply to a locus.
match_alleles <- function(stats, ld_variants, change_log) {
  ld_variants <- normalise_variants(split_counted_allele(ld_variants, stats$id))
  stats <- normalise_variants(stats)
  pairs <- find_candidate_pairs(stats, ld_variants)
  pairs <- list2DF(c(pairs, compare_alleles(stats, ld_variants, pairs)))
  selected <- select_best_pairs(pairs, stats, change_log)
  select_rows(selected[c("index", "sign")], match(seq_along(stats$id), selected$row))
}

# The link with the most of the probe's `rows`, or NULL if there is none.
select_link <- function(probe, rows) {
  counts <- vapply(probe$links, function(link) sum(!is.na(link$index[rows])), 0L)
  if (any(counts > 0)) probe$links[[which.max(counts)]]
}

# Returns the `rows` that have LD in `link`; their minor allele counts there, `Inf` for a matrix;
# and `get_block(i, j)`, the correlations between the variants `rows[i]` and `rows[j]`.
load_probe_ld <- function(link, rows) {
  rows <- rows[!is.na(link$index[rows])]
  ld <- list(
    values = link$source$values, index = link$index[rows], factor = link$sign[rows],
    is_genotypes = is_reference(link$source)
  )
  if (ld$is_genotypes) {
    indices <- sort(unique(ld$index))
    genotypes <- standardise_reference(load_variants(link$source, indices))
    ld[c("values", "index")] <- list(genotypes$values, match(ld$index, indices))
    frequency <- genotypes$variants$frequency[ld$index]
    allele_counts <- 2 * length(link$source$people) * pmin(frequency, 1 - frequency)
  } else {
    allele_counts <- ifelse(get_ld_diagonal(ld) > 0, Inf, NA)
  }
  usable <- which(allele_counts > 0)
  get_block <- function(i, j) {
    block <- get_ld_block(ld, usable[i], usable[j])
    replace(block, !is.finite(block), 0)
  }
  list(rows = rows[usable], allele_counts = allele_counts[usable], get_block = get_block)
}
