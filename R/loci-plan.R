# Plans loci in which every signal is counted once. A `unit` is a window around a hit or a region of
# the user's. Units that share a signal are merged into one locus, up to a size limit, and a locus
# is conditioned on the leads of other signals in LD with it.

# The limits of a merged or extended locus. The noise model's 192 pivots span about 20 signals.
max_locus_variant_count <- 20000
max_lead_count <- 20

# A window around the strongest of the variants at `keys`, then around the strongest outside that,
# and so on, sorted.
find_windows <- function(genome, keys, z, window) {
  keys <- keys[order(-abs(z))]
  centres <- lapply(split(keys, keys %/% genome$stride), function(keys) {
    centres <- numeric()
    while (length(keys) > 0) {
      centres <- c(centres, keys[1])
      keys <- keys[abs(keys - keys[1]) > window]
    }
    centres
  })
  centres <- sort(as.double(unlist(centres)))
  regions <- convert_intervals_to_regions(genome, new_intervals(centres))
  regions$start <- pmax(regions$start - window, pmin(regions$start, 1))
  regions$end <- regions$end + window
  regions
}

# Returns a list of loci, each with its `name`, `region`, `intervals`, `member_names` if it merges
# regions of the user's, `proxy_keys` of variants that it holds regardless of the intervals, and
# `conditioned`, the keys and ids of leads elsewhere. `regions` is NULL to find them.
plan_loci <- function(genome, probe, regions, hit_z, window) {
  is_found <- is.null(regions)
  keys <- probe$stats$key
  z <- probe$stats$z
  is_outside <- abs(z) > min(min_suggestive_z, hit_z)
  suggestive <- which(is_outside)
  find_suggestive_rows <- function(intervals) {
    lapply(find_keys_in_intervals(keys[suggestive], intervals), function(k) suggestive[k])
  }
  given_rows <- if (!is_found) find_suggestive_rows(convert_regions_to_intervals(genome, regions))
  is_outside[unlist(given_rows)] <- FALSE
  hits <- which(is_outside & abs(z) > hit_z)
  windows <- find_windows(genome, keys[hits], z[hits], window)
  # Beside regions of the user's, windows are not fitted, but their signals are allowed for.
  units <- rbind(regions[names(windows)], windows)
  fitted_count <- nrow(regions %||% windows)
  if (fitted_count == 0) {
    return(list())
  }
  intervals <- convert_regions_to_intervals(genome, units)
  window_rows <- find_suggestive_rows(utils::tail(intervals, nrow(windows)))
  unit_rows <- c(given_rows, lapply(window_rows, function(rows) rows[is_outside[rows]]))
  examined <- which(abs(z) > min(min_suggestive_z, hit_z) | probe$in_grid)
  nearby_rows <- find_nearby_rows(genome, keys[examined], intervals)
  leads <- find_leads(probe, unit_rows, lapply(nearby_rows, function(k) examined[k]), hit_z)

  intervals <- utils::head(intervals, fitted_count)
  max_variant_count <- get_max_variant_count(probe)
  if (is_found) intervals <- extend_intervals(genome, intervals, leads, max_variant_count)
  leads$units <- find_signal_units(leads, keys, intervals)
  edges <- list_unit_edges(genome, intervals, leads, is_found)
  groups <- merge_units(genome, intervals, edges, leads, max_variant_count)
  leads$group <- groups[vapply(leads$units, `[`, 0L, 1)]
  leads$shifted_by <- find_shifting_leads(leads, keys, intervals)
  loci <- lapply(split(seq_along(groups), groups), function(members) {
    describe_locus(genome, probe, members, intervals, leads, if (is_found) hit_z)
  })
  name_loci(genome, unname(Filter(Negate(is.null), loci)), units, regions$name)
}

get_max_variant_count <- function(probe) {
  sample_counts <- vapply(probe$links, function(link) length(link$source$people), 0)
  min(max_locus_variant_count, get_max_bytes() / (8 * max(sample_counts, 1)))
}

# For each of `intervals`, the indices of the nearest `keys` of its chromosome, within 10 Mb or half
# of the largest locus, whichever is further.
find_nearby_rows <- function(genome, keys, intervals) {
  limits <- widen_intervals(genome, intervals, max_locus_variant_count / 2)
  chromosome_start <- intervals$start %/% genome$stride * genome$stride
  limits$start <- pmax(pmin(limits$start, intervals$start - 1e7), chromosome_start)
  limits$end <- pmin(pmax(limits$end, intervals$end + 1e7), chromosome_start + genome$stride - 0.5)
  inner <- find_index_ranges(keys, intervals)
  outer <- find_index_ranges(keys, limits)
  first <- pmax(outer$first, inner$first - max_neighbour_count)
  last <- pmin(outer$last, inner$last + max_neighbour_count)
  Map(function(first, last) seq_len(last - first + 1) + (first - 1), first, last)
}

# Adds up to `count` variants on each side, regardless of chromosomes.
widen_intervals <- function(genome, intervals, count) {
  ranges <- find_index_ranges(genome$keys, intervals)
  get_key <- function(index) genome$keys[pmax(pmin(index, length(genome$keys)), 1)]
  new_intervals(
    pmin(intervals$start, get_key(ranges$first - count)),
    pmax(intervals$end, get_key(ranges$last + count))
  )
}

# The leads of all units: the columns of find_region_leads(), each one's `unit`, its marginal `z`,
# its `conditional_z` given the stronger leads of the genome, and whether it `is_independent`.
# `pairs` has their correlations.
find_leads <- function(probe, unit_rows, nearby_rows, hit_z) {
  min_z <- min(min_lead_z, hit_z)
  tables <- Map(find_region_leads, list(probe), unit_rows, nearby_rows, min_z)
  fields <- c("row", "local_z", "start", "end", "proxies", "shifted")
  leads <- sapply(fields, simplify = FALSE, function(name) {
    do.call(c, lapply(tables, `[[`, name)) %||% integer()
  })
  leads$unit <- rep(seq_along(tables), vapply(tables, NROW, 0L))
  leads$z <- probe$stats$z[leads$row]
  leads$pairs <- find_lead_correlations(probe, leads$row)
  leads$conditional_z <- compute_conditional_lead_z(leads$z, leads$pairs, min_z)
  leads$is_independent <- abs(leads$conditional_z) >= min_z
  leads
}

# Extends each window over the variants in LD with its independent leads.
extend_intervals <- function(genome, intervals, leads, max_variant_count) {
  ranges <- find_index_ranges(genome$keys, intervals)
  spare_counts <- pmax(max_variant_count - (ranges$last - ranges$first + 1), 0)
  limits <- widen_intervals(genome, intervals, spare_counts %/% 2)
  for (lead in which(leads$is_independent)) {
    unit <- leads$unit[lead]
    span <- range(leads$start[lead], leads$end[lead], intervals$start[unit], intervals$end[unit])
    intervals$start[unit] <- max(span[1], limits$start[unit])
    intervals$end[unit] <- min(span[2], limits$end[unit])
  }
  intervals
}

# For each independent lead, the fitted units that hold one of its proxies, starting with its own.
find_signal_units <- function(leads, keys, intervals) {
  lapply(seq_along(leads$row), function(lead) {
    if (!leads$is_independent[lead]) {
      return(integer())
    }
    proxy_keys <- sort(keys[leads$proxies[[lead]]])
    ranges <- find_index_ranges(proxy_keys, intervals)
    units <- which(ranges$last >= ranges$first)
    union(intersect(leads$unit[lead], units), units)
  })
}

# For each of `intervals`, the independent leads that move the z-score of one of its variants.
find_shifting_leads <- function(leads, keys, intervals) {
  rows <- leads$shifted[leads$is_independent]
  shifting <- rep(which(leads$is_independent), lengths(rows))[order(as.integer(unlist(rows)))]
  indices <- find_keys_in_intervals(keys[sort(as.integer(unlist(rows)))], intervals)
  lapply(indices, function(k) unique(shifting[k]))
}

# The pairs of units to merge, as a matrix of two columns in order of priority: those that share a
# signal's proxies, those with leads in strong LD, those within a signal's LD, nearest first, and
# those that overlap. Regions of the user's that only overlap are merged if one is inside the other.
list_unit_edges <- function(genome, intervals, leads, is_found) {
  shared <- lapply(leads$units[lengths(leads$units) > 1], function(x) cbind(x[1], x[-1]))
  pairs <- select_rows(leads$pairs, which(leads$pairs$is_strong))
  pairs <- select_rows(pairs, order(-abs(pairs$r)))
  correlated <- cbind(leads$unit[pairs$from], leads$unit[pairs$to])
  chromosomes <- intervals$start %/% genome$stride
  correlated <- correlated[which(chromosomes[correlated[, 1]] == chromosomes[correlated[, 2]]), ]

  ranges <- find_index_ranges(genome$keys, intervals)
  spanned <- do.call(rbind, lapply(which(lengths(leads$units) > 0), function(lead) {
    owner <- leads$units[[lead]][1]
    units <- which(intervals$start <= leads$end[lead] & intervals$end >= leads$start[lead])
    units <- units[ranges$last[units] >= ranges$first[units]]
    cbind(rep(owner, length(units)), units, abs(ranges$first[units] - ranges$first[owner]))
  }))
  if (!is.null(spanned)) spanned <- spanned[order(spanned[, 3]), 1:2]

  sorted <- order(intervals$start, -intervals$end)
  sorted <- sorted[ranges$last[sorted] >= ranges$first[sorted]]
  furthest_end <- cummax(intervals$end[sorted])
  previous <- utils::head(sorted[match(furthest_end, intervals$end[sorted])], -1)
  following <- sorted[-1]
  overlap <- intervals$end[previous] - intervals$start[following]
  is_merged <- if (is_found) overlap >= 0 else ranges$last[previous] >= ranges$last[following]
  overlapping <- cbind(previous, following)[which(is_merged)[order(-overlap[is_merged])], ]
  unname(rbind(matrix(0L, 0, 2), do.call(rbind, shared), correlated, spanned, overlapping))
}

# Each unit's group, which is the index of its first unit. A merge is refused if it would exceed a
# limit that neither of its parts does.
merge_units <- function(genome, intervals, edges, leads, max_variant_count) {
  groups <- seq_len(nrow(intervals))
  ranges <- find_index_ranges(genome$keys, intervals)
  lead_counts <- tabulate(vapply(leads$units, `[`, 0L, 1), length(groups))
  count_variants <- function(units) {
    units <- units[order(ranges$first[units])]
    covered <- c(0, cummax(ranges$last[units]))[seq_along(units)]
    sum(pmax(ranges$last[units] - pmax(ranges$first[units] - 1, covered), 0))
  }
  edges <- unique(edges)
  for (k in seq_len(nrow(edges))) {
    if (groups[edges[k, 1]] == groups[edges[k, 2]]) next
    parts <- lapply(groups[edges[k, ]], function(group) which(groups == group))
    units <- unlist(parts)
    variant_count <- count_variants(units)
    is_nested <- variant_count == max(vapply(parts, count_variants, 0))
    is_small <- variant_count <= max_variant_count && sum(lead_counts[units]) <= max_lead_count
    if (is_nested || is_small) groups[units] <- min(units)
  }
  groups
}

# The locus of the units `members`. With `hit_z`, it is NULL if signals elsewhere explain its hits.
describe_locus <- function(genome, probe, members, intervals, leads, hit_z) {
  owned <- which(leads$group == members[1])
  local <- union(owned, which(leads$unit %in% members))
  pairs <- leads$pairs
  shifts <- abs(pairs$r) * pmax(abs(leads$z), abs(leads$conditional_z))[pairs$from]
  shifting <- pairs$from[pairs$to %in% local & shifts > min_conditioned_shift]
  conditioned <- setdiff(
    c(shifting[leads$is_independent[shifting]], unlist(leads$shifted_by[members])), owned
  )
  conditioned <- conditioned[find_top_indices(leads$z[conditioned], max_lead_count)]
  is_significant <- pmin(abs(leads$conditional_z), abs(leads$local_z))[owned] > hit_z
  if (!is.null(hit_z) && length(conditioned) > 0 && !any(is_significant)) {
    return(NULL)
  }
  list(
    members = members, intervals = select_rows(intervals, members),
    lead_keys = probe$stats$key[leads$row[owned]],
    proxy_keys = unique(probe$stats$key[unlist(leads$proxies[owned])]),
    conditioned = select_rows(probe$stats[c("key", "id")], leads$row[conditioned])
  )
}

# Adds each locus's `name` and `region`, which spans its `units`, intervals and proxies.
name_loci <- function(genome, loci, units, given_names) {
  loci <- lapply(loci, function(locus) {
    span <- range(locus$intervals$start, locus$intervals$end, locus$proxy_keys)
    extent <- convert_intervals_to_regions(genome, new_intervals(span[1], span[2]))
    is_empty <- extent$start > extent$end || is.na(extent$chromosome)
    regions <- rbind(units[locus$members, ], if (!is_empty) extent)
    locus$region <- list(
      chromosome = regions$chromosome[1], start = min(regions$start), end = max(regions$end)
    )
    locus$name <- paste(given_names[locus$members], collapse = "+")
    if (length(locus$members) > 1) locus$region$member_names <- given_names[locus$members]
    locus
  })
  names <- extract_field(loci, "name", "")
  if (is.null(given_names) && length(loci) > 0) {
    names <- as_regions(tabulate_task_regions(loci), "regions")$name
  }
  Map(replace, loci, "name", make.unique(names))
}

# For each of `loci`, its indices of `keys`. Each variant is in one locus: that of which it is a
# lead or a proxy, or else that whose boundary is furthest from it.
assign_variants <- function(loci, keys) {
  sorted <- order(keys)
  intervals <- data.table::rbindlist(lapply(loci, `[[`, "intervals"), idcol = "locus")
  indices <- find_keys_in_intervals(keys[sorted], intervals)
  owners <- rep(NA_integer_, length(keys))
  depths <- rep(-1, length(keys))
  for (k in seq_along(indices)) {
    rows <- sorted[indices[[k]]]
    depth <- pmin(keys[rows] - intervals$start[k], intervals$end[k] - keys[rows])
    is_deeper <- depth > depths[rows]
    owners[rows[is_deeper]] <- intervals$locus[k]
    depths[rows[is_deeper]] <- depth[is_deeper]
  }
  for (field in c("proxy_keys", "lead_keys")) {
    claimed_keys <- lapply(loci, `[[`, field)
    claims <- rep(seq_along(loci), lengths(claimed_keys))[match(keys, unlist(claimed_keys))]
    owners <- data.table::fcoalesce(claims, owners)
  }
  unname(split(seq_along(keys), factor(owners, seq_along(loci))))
}
