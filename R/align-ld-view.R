# Access to the LD of a locus without copying it. `ld` is the `ld` field of a locus (see
# new_locus()) with one more element: `rows`, the row of the statistics for each entry of `index`.
# `i` and `j` are indices into `ld$index`.

# The matrix entries for the pairs (i[k], j[k]), before scaling by `ld$factor`. Not for genotypes.
get_unscaled_ld <- function(ld, i, j) {
  ld$values[cbind(ld$index[i], ld$index[j])]
}

get_ld_diagonal <- function(ld) {
  get_unscaled_ld(ld, seq_along(ld$index), seq_along(ld$index))
}

# The matrix of correlations between the variants `i` and the variants `j`.
get_ld_block <- function(ld, i, j) {
  block <- if (ld$is_genotypes) {
    correlate_genotypes(ld$values, ld$index[i], ld$index[j])
  } else {
    ld$values[ld$index[i], ld$index[j], drop = FALSE]
  }
  block * tcrossprod(ld$factor[i], ld$factor[j])
}

# The correlations of all variants with variant `j`. Unlike a block, it does not copy genotypes.
get_ld_column <- function(ld, j) {
  column <- if (ld$is_genotypes) {
    correlate_genotypes(ld$values, seq_len(ncol(ld$values)), ld$index[j])
  } else {
    ld$values[, ld$index[j]]
  }
  column[ld$index] * ld$factor * ld$factor[j]
}

# Removes the variants that `change_log` has dropped.
subset_ld_to_kept <- function(ld, change_log) {
  kept <- change_log$kept[ld$rows]
  ld[c("rows", "index", "factor")] <- subset_columns(ld[c("rows", "index", "factor")], kept)
  ld
}
