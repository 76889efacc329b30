# Matches each row of the statistics to a variant of the LD, and derives its sign from the alleles.

# Returns, for each row of `stats`: `index` in `ld_variants`; `sign`, -1 where the LD counts the
# other allele; and the fields of compare_alleles().
match_to_ld <- function(stats, ld_variants, ld_variant_count, change_log) {
  rows <- seq_along(stats$id)
  identity_match <- list(index = rows, sign = rep(1, length(rows)))
  if (is.null(ld_variants)) {
    if (length(rows) != ld_variant_count) {
      stop_input(
        "`stats` has ", format_count(length(rows)), " variants and `ld` has ",
        format_count(ld_variant_count),
        ". LD without ids must have the same variants in the same order; ",
        "otherwise pass its ids as dimnames, or through `read_ld(variants = )`."
      )
    }
    return(identity_match)
  }
  ld_variants <- split_counted_allele(ld_variants, stats$id)
  check_effect_allele_known(stats, ld_variants)
  same_order <- identical(stats$id, ld_variants$id)
  if (same_order && !has_values(ld_variants$effect_allele) && !has_values(stats$effect_allele)) {
    return(identity_match)
  }
  stats <- normalise_variants(stats)
  ld_variants <- normalise_variants(ld_variants)
  pairs <- if (same_order &&
                 !(has_values(ld_variants$effect_allele) && anyDuplicated(ld_variants$id))) {
    list2DF(list(row = rows, index = rows, by_id = rep(TRUE, length(rows))))
  } else {
    find_candidate_pairs(stats, ld_variants)
  }
  pairs <- list2DF(c(pairs, compare_alleles(stats, ld_variants, pairs)))
  selected <- select_best_pairs(pairs, stats, change_log)
  report_matches(stats, ld_variants, selected$row, change_log)
  lapply(select_rows(selected, match(rows, selected$row)), unname)
}

check_effect_allele_known <- function(stats, ld_variants) {
  columns <- stats[["allele_columns"]][1]
  if (has_values(columns) && has_values(resolve_allele_columns(ld_variants)$effect_allele)) {
    stop_input(
      "`ld` has alleles, but it is ambiguous which column of `stats` is the effect allele: ",
      columns, ". Name the columns `effect_allele` and `other_allele`."
    )
  }
}

# PLINK's `--recode A` appends the counted allele to each id, as in rs429358_C.
split_counted_allele <- function(ld_variants, ids) {
  has_allele_suffix <- function(id) all(grepl("_[ACGT0]+$", id, useBytes = TRUE))
  if (has_allele_suffix(ld_variants$id[1]) && has_allele_suffix(ld_variants$id) &&
        !has_values(ld_variants$effect_allele)) {
    stems <- sub("_[ACGT0]+$", "", ld_variants$id)
    if (sum(stems %in% ids) > sum(ld_variants$id %in% ids)) {
      ld_variants[c("id", "effect_allele")] <- list(
        stems, substring(ld_variants$id, nchar(stems) + 2)
      )
    }
  }
  ld_variants
}

# An inner join: every pair of equal keys, as `row` in `x` and `index` in `y`.
join_keys <- function(x, y) {
  first <- match(y, y, incomparables = NA)
  sorted <- order(first, na.last = NA, method = "radix")
  key_counts <- tabulate(first, length(y))
  target <- match(x, y, incomparables = NA)
  matched_rows <- which(!is.na(target))
  target <- target[matched_rows]
  if (sum(as.double(key_counts[target])) > 100 * length(x) + 1e6) {
    stop_input("`stats` and `ld` repeat the same ids or positions too often to be matched.")
  }
  start <- (cumsum(key_counts) - key_counts + 1L)[target]
  list(
    row = rep(matched_rows, key_counts[target]), index = sorted[sequence(key_counts[target], start)]
  )
}

# Pairs with the same id, and pairs at the same position unless the id matches indicate different
# genome builds.
find_candidate_pairs <- function(stats, ld_variants) {
  ids <- lapply(list(stats$id, ld_variants$id), expand_id_lists)
  by_id <- join_keys(ids[[1]]$id, ids[[2]]$id)
  by_id <- list(row = ids[[1]]$row[by_id$row], index = ids[[2]]$row[by_id$index])
  if (length(by_id$row) == 0) by_id <- join_keys(make.names(stats$id), ld_variants$id)
  chromosomes <- unique(ld_variants$chromosome)
  encode_position <- function(chromosome, position) {
    match(chromosome, chromosomes, incomparables = NA) * 1e12 + position
  }
  stats_keys <- encode_position(
    map_distinct(stats$chromosome, function(x) match_chromosomes(x, chromosomes)), stats$position
  )
  ld_keys <- encode_position(ld_variants$chromosome, ld_variants$position)
  same_build <- !isTRUE(mean(stats_keys[by_id$row] == ld_keys[by_id$index], na.rm = TRUE) < 0.5)
  by_position <- if (same_build) join_keys(stats_keys, ld_keys)
  pairs <- list2DF(list(
    row = c(by_id$row, by_position$row), index = c(by_id$index, by_position$index),
    by_id = rep(c(TRUE, FALSE), c(length(by_id$row), length(by_position$row)))
  ))
  select_rows(pairs, !duplicated(pairs$row * as.double(nrow(ld_variants)) + pairs$index))
}

complement_alleles <- function(alleles) {
  c("T", "G", "C", "A")[data.table::chmatch(alleles, c("A", "C", "G", "T"))]
}

# Compares the alleles of `pairs`. `sign` is NA if they are incompatible, and 1 if either side has
# none. `frequency_difference` is between the aligned allele frequencies.
compare_alleles <- function(stats, ld_variants, pairs) {
  counted <- ld_variants$effect_allele[pairs$index]
  uncounted <- ld_variants$other_allele[pairs$index]
  length_difference <- nchar(counted) - nchar(uncounted)
  is_coded <- function(allele) data.table::`%chin%`(allele, c("I", "D"))
  decode_indel <- function(allele) {
    coded <- which(is_coded(allele) & length_difference != 0)
    is_counted <- (allele[coded] == "I") == (length_difference[coded] > 0)
    replace(allele, coded, ifelse(is_counted, counted[coded], uncounted[coded]))
  }
  effect <- decode_indel(stats$effect_allele[pairs$row])
  other <- decode_indel(stats$other_allele[pairs$row])
  compute_sign <- function(effect, other) {
    is_compatible <- function(a, b) !is_true(effect != a | other != b)
    data.table::fcase(is_compatible(counted, uncounted), 1, is_compatible(uncounted, counted), -1)
  }
  compared <- !is.na(effect) & !is.na(counted)
  sign <- replace(compute_sign(effect, other), !compared, 1)
  opposite <- list(effect = complement_alleles(effect), other = complement_alleles(other))
  is_snp <- !is.na(opposite$effect) & (is.na(other) | !is.na(opposite$other))
  other_strand <- is.na(sign) & is_snp
  if (any(other_strand)) {
    sign[other_strand] <- compute_sign(opposite$effect, opposite$other)[other_strand]
  }
  symmetric <- complement_alleles(counted) == uncounted | opposite$effect == other
  # Allele order is undefined for a single allele and for I/D codes.
  ordered <- !is.na(other) & !is_coded(stats$effect_allele[pairs$row])
  ld_frequency <- flip_frequency(ld_variants$frequency[pairs$index], sign)
  list(
    sign = sign, compared = compared, other_strand = other_strand,
    palindromic = compared & is_true(symmetric),
    indel = compared & ordered & is_true(length_difference != 0),
    frequency_difference = stats$frequency[pairs$row] - ld_frequency
  )
}

flip_frequency <- function(frequency, sign) {
  0.5 + sign * (frequency - 0.5)
}

# Selects one of `pairs` for each row of `stats` that has a unique best match.
select_best_pairs <- function(pairs, stats, change_log) {
  compatible <- select_rows(pairs, !is.na(pairs$sign))
  # C/CT and CT/C can be distinct variants. The SNPs show this study's usual allele order.
  snp_signs <- compatible$sign[compatible$compared & !compatible$indel & !compatible$palindromic]
  usual_sign <- if (isTRUE(mean(snp_signs < 0) > 0.9) && length(snp_signs) >= 5) -1 else 1
  compatible$reversed <- compatible$indel & compatible$sign != usual_sign
  same_frequency <- abs(compatible$frequency_difference) < 0.1 &
    abs(stats$frequency[compatible$row] - 0.5) > 0.1
  confirmed <- compatible$by_id | same_frequency
  is_ambiguous <- compatible$reversed & !is_true(confirmed)
  cost <- 8 * is_ambiguous + 4 * compatible$other_strand + 2 * (!compatible$by_id) +
    compatible$reversed
  sorted <- order(compatible$row, cost)
  best <- sorted[!duplicated(compatible$row[sorted])]
  tied <- setdiff(which(cost == cost[best][match(compatible$row, compatible$row[best])]), best)
  # Two entries with the same alleles are one variant listed twice.
  first <- best[match(compatible$row[tied], compatible$row[best])]
  has_both_alleles <- !is.na(stats$other_allele[compatible$row[tied]]) & compatible$compared[tied]
  tied <- tied[!has_both_alleles | compatible$sign[tied] != compatible$sign[first]]
  exclude_from_ld(
    change_log, setdiff(pairs$row, compatible$row), "its alleles are not those in the LD"
  )
  exclude_from_ld(change_log, unique(compatible$row[tied]), "it fits several variants in the LD")
  exclude_from_ld(
    change_log, compatible$row[best[is_ambiguous[best]]],
    "it is an indel whose alleles are the other way round in the LD, which may be another variant"
  )
  selected <- select_rows(compatible, best)
  # An inexact match is discarded if another row matches the same LD variant by id.
  is_inexact <- selected$reversed | selected$other_strand | is.na(stats$other_allele[selected$row])
  select_rows(
    selected, selected$by_id | !(is_inexact & selected$index %in% selected$index[selected$by_id])
  )
}

# Logs unmatched rows and checks the match rate. The rate is computed near the LD's variants, so
# that genome-wide statistics can be used with the LD of one region.
report_matches <- function(stats, ld_variants, matched, change_log) {
  is_usable <- change_log$kept
  covered <- seq_along(stats$id)
  if (length(matched) < length(covered) && has_values(stats$position) &&
        has_values(ld_variants$position)) {
    spans <- compute_spanned_regions(ld_variants)
    spans[c("start", "end")] <- list(spans$start - 1e6, spans$end + 1e6)
    nearby_rows <- unlist(find_rows_in_regions(stats, spans))
    if (mean(matched %in% nearby_rows) > 0.5 && length(matched) > 0) {
      covered <- sort(unique(c(nearby_rows, matched, which(is.na(stats$position)))))
      drop_rows(
        change_log, setdiff(seq_along(stats$id), covered), "it is far from the LD's variants"
      )
    }
  }
  unmatched <- setdiff(covered, matched)
  if (length(unmatched) > 0) {
    is_in_region <- is_in_matched_region(stats, unmatched, matched)
    exclude_from_ld(change_log, unmatched[is_in_region], "it is not in the LD")
    drop_rows(
      change_log, unmatched[!is_in_region], "it is not in the LD, nor known to be in its region"
    )
  }
  change_log$covered <- covered
  if (!any(is_usable)) {
    return(invisible())
  }
  rates <- length(matched) / c(length(covered), max(nrow(ld_variants), 1))
  format_match_rates <- function() {
    paste0(
      "Only ", format_count(length(matched)), " of the ", format_count(length(covered)),
      " variants in `stats` (", round(100 * rates[1]), "%) match one of the ",
      format_count(nrow(ld_variants)), " in `ld` (", round(100 * rates[2]),
      "%). Check that both use the same genome build, region and kind of id: `stats` has ",
      describe_variant(stats, covered[1]), " and `ld` has ", describe_variant(ld_variants, 1), "."
    )
  }
  # Different genome builds share a few positions by chance.
  is_chance_match <- max(rates) < 0.05 && !any(stats$id[matched] %in% ld_variants$id)
  if (length(matched) == 0 || is_chance_match) stop_input(format_match_rates())
  if (rates[1] <= 0.5) warn_lapmap(format_match_rates())
}

describe_variant <- function(variants, row) {
  if (nrow(variants) == 0) {
    return("no variant there")
  }
  location <- if (!is.na(variants$position[row])) {
    paste0(" at ", format_positional_ids(variants, row))
  }
  paste0(variants$id[row], location)
}
