# Finds the signals of a genome by stepwise selection among its suggestive variants, and the LD
# between them. A `lead` is the variant that stands for a signal.

# Only variants above this |z| (p = 0.001) are examined.
min_suggestive_z <- 3.3
# A signal below this conditional |z| gives no credible set.
min_lead_z <- 4
# Variants with this r-squared to a lead belong in its locus.
min_locus_r2 <- 0.1
# A correlation in a panel counts if it is this many standard errors from 0.
min_correlation_z <- 4
# So does a stretch in which a tenth of the variants have a correlation of this size with it.
min_long_range_r <- 0.1
# A locus is conditioned on a lead elsewhere that moves one of its z-scores by this much.
min_conditioned_shift <- 2
# Each region's leads are compared with this many of the probe's variants on each side of it.
max_neighbour_count <- 1000

is_real_correlation <- function(r, ld_size, min_z = min_correlation_z) {
  r != 0 & abs(r) > min_z / sqrt(ld_size)
}

# TRUE if the LD is strong enough for one locus. Rare alleles can share their few carriers by
# chance, so the sample size is at most twice the smaller of `allele_counts`.
is_locus_correlation <- function(r, ld_size, allele_counts) {
  r^2 >= min_locus_r2 & is_real_correlation(r, pmin(ld_size, 2 * allele_counts))
}

# Forward selection. Returns the `indices` of the selected variants, and their `z` given the earlier
# ones. Error in the LD adds `explained / ld_size` to the variance of a conditional z-score.
select_stepwise <- function(z, get_column, ld_size, min_z, max_count) {
  variance <- rep(1, length(z))
  factors <- matrix(0, length(z), 0)
  selected <- list(indices = integer(), z = numeric())
  explained <- 0
  while (length(selected$indices) < max_count) {
    # The conditional z-score of a near-collinear variant is mostly error.
    conditional_z <- ifelse(variance > 0.1, z / sqrt(abs(variance) + explained / ld_size), 0)
    index <- which.max(abs(conditional_z))
    if (length(index) == 0 || abs(conditional_z[index]) < min_z) break
    selected <- list(indices = c(selected$indices, index), z = c(selected$z, conditional_z[index]))
    column <- drop(get_column(index) - factors %*% factors[index, ]) / sqrt(variance[index])
    effect <- z[index] / sqrt(variance[index])
    z <- z - column * effect
    variance <- variance - column^2
    explained <- explained + effect^2
    factors <- cbind(factors, column)
  }
  selected
}

# The leads among the probe's `rows`, as a data frame with the `row` of each, its `local_z` given
# the earlier ones, and the keys at the `start` and the `end` of its LD. Its list columns are the
# rows of its `proxies`, which may be the causal variant, and of the `shifted` variants, whose
# z-scores it moves. These come from `rows` and `nearby_rows`.
find_region_leads <- function(probe, rows, nearby_rows, min_z) {
  link <- if (any(abs(probe$stats$z[rows]) >= min_z)) select_link(probe, rows)
  if (is.null(link)) {
    return(NULL)
  }
  ld <- load_probe_ld(link, union(rows, nearby_rows))
  z <- probe$stats$z[ld$rows]
  inner <- which(ld$rows %in% rows)
  selected <- select_stepwise(
    z[inner], function(index) ld$get_block(inner, inner[index]), link$size, min_z, max_lead_count
  )
  leads <- inner[selected$indices]
  r <- ld$get_block(seq_along(z), leads)
  keys <- probe$stats$key[ld$rows]
  data.table::rbindlist(lapply(seq_along(leads), function(k) {
    lead <- leads[k]
    is_real <- is_real_correlation(r[, k], link$size)
    # A Bayes factor within 1,000 of the lead's, allowing for a tenth fewer individuals.
    is_plausible <- z^2 >= 0.9 * z[lead]^2 - 2 * log(1000)
    allele_counts <- pmin(ld$allele_counts, ld$allele_counts[lead])
    # The study has this LD if a z-score is nearer to what the lead predicts than to 0.
    is_strong <- is_locus_correlation(r[, k], link$size, allele_counts) &
      abs(z - r[, k] * z[lead]) < abs(z) & abs(z) > min_suggestive_z
    in_grid <- probe$in_grid[ld$rows]
    span <- range(keys[is_strong], find_long_range_span(
      keys[lead], keys[in_grid], (is_real & abs(r[, k]) >= min_long_range_r)[in_grid]
    ))
    list(
      row = ld$rows[lead], local_z = selected$z[k], start = span[1], end = span[2],
      proxies = list(union(ld$rows[lead], ld$rows[is_plausible & is_real & r[, k]^2 >= 0.25])),
      shifted = list(ld$rows[is_real & abs(r[, k] * z[lead]) > min_conditioned_shift])
    )
  }))
}

# On each side of `lead_key`, the one of `keys` up to which the count of `is_correlated` most
# exceeds a tenth of the variants. A single correlation by chance does not extend it far.
find_long_range_span <- function(lead_key, keys, is_correlated) {
  vapply(c(-1, 1), function(direction) {
    indices <- which(sign(keys - lead_key) == direction)
    indices <- indices[order(direction * keys[indices])]
    c(lead_key, keys[indices])[which.max(cumsum(c(0, is_correlated[indices] - 0.1)))]
  }, 0)
}

# The pairs of leads `from` and `to`, in both orders, that have a real correlation `r`, with the
# `ld_size` behind it and whether it `is_strong` enough for one locus. `rows` are the leads' rows.
find_lead_correlations <- function(probe, rows) {
  pairs <- data.table::rbindlist(c(
    list(list(
      from = integer(), to = integer(), r = numeric(), ld_size = numeric(), is_strong = logical()
    )),
    unlist(lapply(probe$links, correlate_leads, rows), recursive = FALSE)
  ))
  select_rows(pairs, pairs$from != pairs$to & !duplicated(pairs$from * length(rows) + pairs$to))
}

correlate_leads <- function(link, rows) {
  ld <- load_probe_ld(link, rows)
  leads <- which(rows %in% ld$rows)
  # Among all pairs, one correlation by chance has a probability of 0.01.
  min_z <- max(min_correlation_z, -stats::qnorm(0.01 / max(length(leads), 1)^2))
  # Chunks of columns bound the memory.
  lapply(split(seq_along(leads), seq_along(leads) %/% 500), function(columns) {
    r <- ld$get_block(seq_along(leads), columns)
    # Smaller correlations move no z-score by 1, up to a lead of 50.
    cells <- which(abs(r) > 0.02 & is_real_correlation(r, link$size, min_z), arr.ind = TRUE)
    from <- cells[, 1]
    to <- columns[cells[, 2]]
    allele_counts <- pmin(ld$allele_counts[from], ld$allele_counts[to])
    list(
      from = leads[from], to = leads[to], r = r[cells], ld_size = rep(link$size, length(from)),
      is_strong = is_locus_correlation(r[cells], link$size, allele_counts)
    )
  })
}

# Each lead's z-score given the stronger independent leads in LD with it. A lead is independent if
# that reaches `min_z`, and otherwise only reflects the others.
compute_conditional_lead_z <- function(z, pairs, min_z) {
  pair_indices <- split(seq_len(nrow(pairs)), factor(pairs$to, seq_along(z)))
  conditional_z <- numeric(length(z))
  for (lead in order(-abs(z))) {
    links <- pair_indices[[lead]]
    links <- links[abs(conditional_z[pairs$from[links]]) >= min_z]
    links <- links[find_top_indices(pairs$r[links] * z[pairs$from[links]], max_lead_count)]
    others <- pairs$from[links]
    r <- diag(length(others))
    for (k in seq_along(others)) {
      indices <- pair_indices[[others[k]]]
      r[-k, k] <- data.table::fcoalesce(pairs$r[indices][match(others[-k], pairs$from[indices])], 0)
    }
    # The ridge allows for correlations that were set to 0.
    solution <- if (length(others) > 0) {
      qr.coef(qr(r + diag(1e-3, length(others))), cbind(pairs$r[links], z[others]))
    } else {
      matrix(0, 0, 2)
    }
    solution[is.na(solution)] <- 0
    variance <- max(1 - sum(pairs$r[links] * solution[, 1]), 0.1) +
      abs(sum(z[others] * solution[, 2])) / min(pairs$ld_size[links], Inf)
    conditional_z[lead] <- (z[lead] - sum(pairs$r[links] * solution[, 2])) / sqrt(variance)
  }
  conditional_z
}
