# Duplicate rows of one variant, and duplicate ids of different variants.

resolve_duplicates <- function(ld, stats, z, change_log) {
  # If the LD is matched by row order, a duplicated variant has two LD indices.
  by_row_order <- !anyDuplicated(ld$index)
  key <- if (by_row_order) build_variant_keys(stats, ld$rows) else ld$index
  if (!anyDuplicated(key)) {
    return(ld)
  }
  unique_indices <- which(!is_repeated(key))
  drop_duplicate_rows(
    ld$rows, key, stats, z, change_log,
    get_signs = function(indices) {
      if (by_row_order) get_duplicate_signs(ld, indices) else ld$factor[indices]
    },
    find_consistent = function(indices) {
      find_consistent_duplicates(ld, z[ld$rows], indices, unique_indices)
    }
  )
  subset_ld_to_kept(ld, change_log)
}

# Drops those of `rows`, which have no LD, that duplicate one of `ld_rows` or each other.
resolve_duplicates_without_ld <- function(rows, ld_rows, stats, z, change_log) {
  key <- build_variant_keys(stats, c(rows, ld_rows))
  if (!anyDuplicated(key)) {
    return(invisible())
  }
  is_in_ld <- key[seq_along(rows)] %in% key[-seq_along(rows)]
  drop_rows(change_log, rows[is_in_ld], "it duplicates a row that has LD")
  rows <- rows[!is_in_ld]
  allele <- stats$effect_allele[rows]
  drop_duplicate_rows(
    rows, key[which(!is_in_ld)], stats, z, change_log,
    get_signs = function(indices) ifelse(is_true(allele[indices] != allele[indices[1]]), -1, 1),
    find_consistent = function(indices) NULL
  )
}

# `rows` with the same `key` and equal z-scores are merged. Of conflicting rows, one is kept if all
# others have at most 80% of its sample size, or if `find_consistent()` returns it alone. That and
# `get_signs()`, which aligns the z-scores, take the indices in `rows` of one variant's duplicates.
drop_duplicate_rows <- function(rows, key, stats, z, change_log, get_signs, find_consistent) {
  is_duplicate <- is_repeated(key)
  z <- z[rows]
  n <- stats$n[rows]
  merged <- superseded <- unresolved <- integer()
  for (duplicates in split(which(is_duplicate), key[is_duplicate])) {
    if (diff(range(z[duplicates] * get_signs(duplicates))) <= 0.01 * max(abs(z[duplicates]), 1)) {
      merged <- c(merged, duplicates[-1])
      next
    }
    best <- which(n[duplicates] > 0.8 * max(n[duplicates]))
    if (length(best) != 1) best <- find_consistent(duplicates)
    if (length(best) == 1) {
      superseded <- c(superseded, duplicates[-best])
    } else {
      unresolved <- c(unresolved, duplicates)
    }
  }
  drop_rows(change_log, rows[sort(merged)], "it repeats another row", action = "merged")
  drop_rows(
    change_log, rows[sort(superseded)],
    "it conflicts with a duplicate row that has a larger sample or fits the LD better"
  )
  drop_rows(change_log, rows[sort(unresolved)], "it conflicts with a duplicate row")
  conflicts <- unique(stats$id[rows[c(superseded, unresolved)]])
  if (length(conflicts) > 0) {
    warn_lapmap("`stats` has duplicate rows with conflicting statistics.", variants = conflicts)
  }
}

build_variant_keys <- function(stats, rows) {
  id <- stats$id[rows]
  if (!anyDuplicated(id)) {
    return(id)
  }
  first <- (stats[["allele1"]] %||% stats$effect_allele)[rows]
  second <- (stats[["allele2"]] %||% stats$other_allele)[rows]
  # Allele order distinguishes two indels, but not two SNPs.
  swap <- (nchar(first) == nchar(second) & first > second) %in% TRUE
  paste(id, stats$position[rows], ifelse(swap, second, first), ifelse(swap, first, second))
}

get_duplicate_signs <- function(ld, duplicates) {
  is_negative <- (get_ld_block(ld, duplicates, duplicates[1]) < 0) %in% TRUE
  ifelse(is_negative, -1, 1)
}

# Results are named by id, so duplicate ids of kept variants get their alleles appended. The
# only one of them that is `in_ld` keeps its id.
deduplicate_kept_ids <- function(stats, in_ld, change_log) {
  kept <- which(change_log$kept)
  id <- stats$id
  if (!anyDuplicated(id[kept])) {
    return(id)
  }
  duplicate_rows <- setdiff(kept[is_repeated(id[kept])], which(in_ld)[!is_repeated(id[in_ld])])
  fields <- subset_columns(stats[c("id", "other_allele", "effect_allele")], duplicate_rows)
  extended_ids <- sub(":NA:NA$", "", join_id_fields(fields))
  id[duplicate_rows] <- utils::tail(
    make.unique(c(id[-duplicate_rows], extended_ids)), length(duplicate_rows)
  )
  record_change(change_log, duplicate_rows, "renamed", "different variants had the same id")
  id
}
