# Variants that have statistics but no LD. They are excluded while the LD is checked, and then
# restored with an LD factor of 0.

# Excludes `rows` until restore_rows_without_ld(), which logs `reason` for them.
exclude_from_ld <- function(change_log, rows, reason) {
  rows <- rows[change_log$kept[rows]]
  if (length(rows) > 0) {
    change_log$kept[rows] <- FALSE
    change_log$exclusions <- c(change_log$exclusions, list(list(rows = rows, reason = reason)))
  }
}

# The margin around the matched variants within which the LD's region is taken to extend. A panel
# can lack the outermost variants of a locus, but a wide margin would add a neighbouring locus.
region_margin_fraction <- 0.1
min_region_margin_bp <- 1e4

# Whether each of the unmatched `rows` of `stats` belongs to the locus of the `matched` rows. A row
# without a position does if most of `stats` matched.
is_in_matched_region <- function(stats, rows, matched) {
  coordinates <- .subset(stats, c("chromosome", "position"))
  spans <- compute_spanned_regions(select_rows(coordinates, matched))
  margin <- pmax(region_margin_fraction * (spans$end - spans$start), min_region_margin_bp)
  span_index <- match(stats$chromosome[rows], spans$chromosome)
  position <- stats$position[rows]
  is_inside <- position >= (spans$start - margin)[span_index] &
    position <= (spans$end + margin)[span_index]
  is_located <- !is.na(position) & !is.na(stats$chromosome[rows]) & nrow(spans) > 0
  is_elsewhere <- !is.na(stats$chromosome[rows]) & is.na(span_index) & nrow(spans) > 0
  ifelse(is_located, is_true(is_inside), !is_elsewhere & length(matched) > length(stats$id) / 2)
}

# Returns `ld` with the excluded rows added, except for duplicates.
restore_rows_without_ld <- function(ld, stats, z, change_log) {
  rows <- sort(unlist(lapply(change_log$exclusions, `[[`, "rows")))
  if (length(rows) == 0) {
    return(ld)
  }
  change_log$kept[rows] <- TRUE
  resolve_duplicates_without_ld(rows, ld$rows, stats, z, change_log)
  for (exclusion in change_log$exclusions) {
    restored <- exclusion$rows[change_log$kept[exclusion$rows]]
    record_change(change_log, restored, "kept without LD", exclusion$reason)
  }
  add_rows_without_ld(ld, rows[change_log$kept[rows]])
}

# The LD of a locus for which none is given.
build_absent_ld <- function(stats, z, change_log) {
  resolve_duplicates_without_ld(which(change_log$kept), integer(), stats, z, change_log)
  add_rows_without_ld(list(rows = integer()), which(change_log$kept))
}

# Each added row takes the index of a neighbouring variant, whose entries are all finite, so that
# its correlations are exactly 0 and a window of rows still reads a window of `ld$values`.
add_rows_without_ld <- function(ld, rows) {
  if (length(ld$rows) == 0) {
    return(list(
      values = matrix(1), is_genotypes = FALSE, rows = rows, index = rep(1L, length(rows)),
      factor = numeric(length(rows))
    ))
  }
  if (!ld$is_genotypes && anyNA(get_ld_diagonal(ld))) {
    ld <- symmetrise_ld(ld, "mean", diagonal_placeholders = get_ld_diagonal(ld))
  }
  sorted <- order(c(ld$rows, rows))
  ld$index <- c(ld$index, ld$index[pmax(findInterval(rows, ld$rows), 1)])[sorted]
  ld$factor <- c(ld$factor, numeric(length(rows)))[sorted]
  ld$frequency <- ld$frequency[sorted]
  ld$rows <- c(ld$rows, rows)[sorted]
  ld
}
