# Access to genome-wide statistics and LD, in memory that is bounded by the rows that are requested.
#
# A variant's `key` orders the genome: its chromosome's index times `stride`, plus its position.
# `intervals` are a data frame of the keys `start` and `end`, which are inclusive.

# A larger file is scanned once, and read again for each set of intervals.
max_whole_file_bytes <- 2e7

# Returns an environment with the sorted `keys` of all variants and their `z`, the `chromosomes`,
# and the LD `sources`.
open_genome <- function(stats, ld, n, weights) {
  genome <- new.env(parent = emptyenv())
  genome$sources <- as_ld_sources(ld)
  genome$n <- n
  has_values_by_row <- length(n) > 1 || !is.null(weights)
  is_large_file <- is_string(stats) && file.size(check_file(stats, "stats")) > max_whole_file_bytes
  variants <- if (is_large_file && !has_values_by_row) scan_sumstats(stats)
  if (is.null(variants)) {
    genome$stats <- prepare_genome_sumstats(as_sumstats(stats), n, weights)
    variants <- locate_variants(genome)
  } else {
    genome$path <- stats
  }
  chromosomes <- unique(variants$chromosome)
  chromosomes <- chromosomes[!is.na(chromosomes)]
  numbers <- suppressWarnings(as.double(chromosomes))
  genome$chromosomes <- chromosomes[order(numbers, chromosomes, method = "radix")]
  genome$stride <- max(variants$position, 0, na.rm = TRUE) + 1
  keys <- compute_keys(genome, variants)
  if (!is.null(genome$stats)) genome$stats$key <- keys
  z <- variants$z
  rm(variants)
  if (!isFALSE(is.unsorted(keys))) {
    sorted <- order(keys, na.last = NA, method = "radix")
    keys <- keys[sorted]
    z <- z[sorted]
  }
  genome$keys <- keys
  genome$z <- z
  genome
}

as_ld_sources <- function(ld) {
  if (length(ld) == 0) stop_argument("ld", "reference genotypes or an LD matrix", ld)
  has_multiple_sources <- (is.character(ld) && is.null(dim(ld))) || identical(class(ld), "list")
  sources <- if (has_multiple_sources) as.list(ld) else list(ld)
  for (source in Filter(is_string, sources)) resolve_ld_path(source)
  sources
}

prepare_genome_sumstats <- function(stats, n, weights) {
  stats$n <- resolve_sample_sizes(stats$n, n)
  # Odds ratios given as `beta` would make every variant significant.
  sampled_rows <- which(is.finite(utils::head(stats$z, 1e4)))
  if (length(sampled_rows) >= 100) check_not_odds_ratios(stats, list(rows = sampled_rows))
  if (any(names(weights) %in% stats$id)) weights <- match_named_weights(weights, stats$id)
  if (!is.null(weights) && length(weights) != nrow(stats)) {
    stop_argument("weights", "a number for each row of `stats`", weights)
  }
  if (!is.null(weights)) stats$prior_weight <- unname(weights)
  stats
}

# The `chromosome`, `position` and `z` of each row of the statistics. Positions that they lack come
# from the LD, by id.
locate_variants <- function(genome) {
  stats <- genome$stats
  variants <- fill_missing_positions(stats)[c("chromosome", "position")]
  if (!has_values(variants$position) || !has_values(variants$chromosome)) {
    ld_variants <- data.table::rbindlist(lapply(seq_along(genome$sources), function(k) {
      genome$sources[[k]] <- as_ld(genome$sources[[k]], variant_filter = list(ids = stats$id))
      fill_missing_positions(get_ld_variants(genome$sources[[k]]))[c("id", names(variants))]
    }))
    variants <- select_rows(.subset(ld_variants, names(variants)), match(stats$id, ld_variants$id))
  }
  if (!has_values(variants$position) || !has_values(variants$chromosome)) {
    stop_input(
      "`stats` has no chromosomes and positions, and `ld` gives none for its ids, so there are no ",
      "regions."
    )
  }
  c(variants, list(z = stats$z))
}

get_ld_variants <- function(source) {
  source$variants %||% stop_input("For many loci, a matrix in `ld` must have ids as its dimnames.")
}

compute_keys <- function(genome, variants) {
  keys <- data.table::chmatch(variants$chromosome, genome$chromosomes) * genome$stride +
    variants$position
  if (min(variants$position, 0, na.rm = TRUE) < 0) keys[which(variants$position < 0)] <- NA
  keys
}

new_intervals <- function(start, end = start) {
  list2DF(list(start = as.double(start), end = as.double(end)))
}

# A region on a chromosome without statistics gets an interval that holds no key.
convert_regions_to_intervals <- function(genome, regions) {
  chromosome_count <- length(genome$chromosomes)
  origins <- list(chromosome = genome$chromosomes, position = numeric(chromosome_count))
  chromosomes <- list2DF(list(
    chromosome = regions$chromosome, start = numeric(nrow(regions)), end = numeric(nrow(regions))
  ))
  offset <- genome$stride *
    vapply(find_rows_in_regions(origins, chromosomes), function(rows) c(rows, 0)[1], 0)
  clamp_position <- function(position) pmax(pmin(position, genome$stride - 0.5), 0)
  new_intervals(offset + clamp_position(regions$start), offset + clamp_position(regions$end))
}

convert_intervals_to_regions <- function(genome, intervals) {
  index <- intervals$start %/% genome$stride
  list2DF(list(
    chromosome = c(NA, genome$chromosomes)[index + 1],
    start = ceiling(intervals$start - index * genome$stride),
    end = floor(intervals$end - index * genome$stride)
  ))
}

# The indices of the `first` and the `last` of the sorted `keys` in each of `intervals`.
find_index_ranges <- function(keys, intervals) {
  list(
    first = findInterval(intervals$start, keys, left.open = TRUE) + 1L,
    last = findInterval(intervals$end, keys)
  )
}

# The range of indices in `genome$keys` of each of the chromosomes `indices`.
find_chromosome_ranges <- function(genome, indices = seq_along(genome$chromosomes)) {
  starts <- indices * genome$stride
  find_index_ranges(genome$keys, new_intervals(starts, starts + genome$stride - 1))
}

# For each of `intervals`, the indices of the sorted `keys` in it.
find_keys_in_intervals <- function(keys, intervals) {
  ranges <- find_index_ranges(keys, intervals)
  Map(function(first, last) seq_len(last - first + 1) + (first - 1L), ranges$first, ranges$last)
}

# The regions of those `intervals` that can hold a variant.
list_searchable_regions <- function(genome, intervals) {
  regions <- convert_intervals_to_regions(genome, intervals)
  select_rows(regions, !is.na(regions$chromosome) & regions$start <= regions$end)
}

# The statistics in `intervals`, in the order of the input, with their `key`.
read_genome_rows <- function(genome, intervals) {
  if (is.null(genome$path)) {
    is_selected <- data.table::inrange(genome$stats$key, intervals$start, intervals$end)
    stats <- select_rows(genome$stats, which(is_selected & !is.na(genome$stats$key)))
  } else {
    # The first variant ensures a row: read_sumstats() warns if there is none.
    regions <- list_searchable_regions(genome, rbind(intervals, new_intervals(genome$keys[1])))
    stats <- prepare_genome_sumstats(read_sumstats(genome$path, regions), genome$n, NULL)
    stats$key <- compute_keys(genome, stats)
  }
  stats
}

# The LD source `index`, with at least its variants in `intervals` or with `ids`. A source that is
# read whole, regardless of the filter, is cached.
read_genome_ld <- function(genome, index, intervals, ids) {
  is_filtered <- FALSE
  source <- as_ld(genome$sources[[index]], variant_filter = {
    is_filtered <- TRUE
    list(regions = list_searchable_regions(genome, intervals), ids = expand_id_lists(ids)$id)
  })
  if (!is_filtered) genome$sources[[index]] <- source
  source
}

subset_ld <- function(source, rows) {
  if (length(rows) == nrow(source$variants)) {
    return(source)
  }
  if (is_reference(source)) {
    return(subset_reference(source, rows))
  }
  source$variants <- select_rows(source$variants, rows)
  source$values <- source$values[rows, rows, drop = FALSE]
  source
}
