# Inference from z-scores of the signs that alleles do not determine. `matches` is the value of
# match_to_ld() for `ld$rows`; `z` and `frequency` are the statistics for the same rows.

# Two large opposed effects can reverse a pair with r = 0.95, but not one above this.
near_perfect_correlation <- 0.99
# Above this |r|, the z-scores of a pair have nearly the same magnitude whatever the effects.
tight_correlation <- 0.93
# The weakest |r| that is evidence on a file's convention: over four standard errors in a panel.
min_convention_correlation <- 0.2
# If a pair's stronger |z| is below this, both signs of r fit it.
min_informative_z <- 1
# A sign is excluded by a standardised residual beyond this, which has probability 6e-7.
min_excluding_residual <- 5
# Outliers give a few misfits. A wrong order gives this many, and this many per fitting pair.
min_misfit_count <- 20
min_misfit_ratio <- 2
# Fewer opposed variants, or a smaller fraction of pairs, are single errors that finemap() weighs.
min_opposed_variant_count <- 6
min_opposed_fraction <- 0.04
# z-scores that agree to this many digits, the precision of most files, are of perfect proxies.
distinct_z_digits <- 4
# One swapped variant opposes its neighbours on both sides, so a convention needs more pairs.
min_opposed_pair_count <- 3
# Under the right coding, swapped alleles and further signals oppose about this fraction of pairs.
residual_opposed_fraction <- 0.01
# The log odds against a convention. PLINK's files often have one, as do tables without alleles.
convention_log_odds <- c(expected = log(100), unexpected = log(1e4))
# The log odds against a coding that is neither the given one nor a convention, but resembles one.
unknown_coding_log_odds <- log(100)
# The number of signals as strong as the lead that a locus is taken to hold.
assumed_signal_count <- 3
# Exchanged allele columns: enough variants for a stable mean, and the factor by which it improves.
min_frequency_count <- 20
min_exchange_improvement <- 2

# A strand with log odds under this, a probability of 0.88, is logged as a guess.
min_confident_log_odds <- 2
# Caps on the log odds: merged files mix strands, and a frequency can be the other allele's.
max_strand_log_odds <- 5
max_frequency_log_odds <- 10
# Beyond these log odds one heavy-tailed pair seldom changes the strand, so its LD is not computed.
decided_log_odds <- 8
# The prior standard deviation of a frequency difference, as between related populations, and its
# weight in variants.
prior_frequency_sd <- 0.06
prior_frequency_count <- 5
# Added in quadrature, so that near 0.5 the frequency never decides the strand alone.
min_frequency_sd <- 0.03
# Scales |z| so that it only breaks ties between log odds; screening rejects a larger |z|.
max_abs_z <- 1e6
# The search for an anchor covers this many neighbours on each side, and as many of the strongest.
anchor_candidate_count <- 50
# The targets whose LD is computed in one block.
anchor_chunk_size <- 32

orient_ld <- function(ld, z, frequency, matches, change_log) {
  if (length(z) < 2) {
    return(ld)
  }
  check_signed(ld, z)
  by_alleles <- sign(ld$factor)
  given_pairs <- find_informative_pairs(ld, z, min_convention_correlation)
  is_expected <- isTRUE(ld$from_file) || (ld$is_genotypes && !any(matches$compared))
  convention <- infer_allele_convention(given_pairs, by_alleles, frequency, ld, z, is_expected)
  pairs <- given_pairs
  record_flips <- function(which, reason) {
    record_change(change_log, ld$rows[which(which)], "flipped", reason)
  }
  if (!is.null(convention)) {
    ld$factor <- abs(ld$factor) * convention$sign
    if (convention$is_complete) record_flips(convention$sign < 0, convention$reason)
    pairs <- find_informative_pairs(ld, z)
  } else if (!is.null(matches$compared)) {
    check_frequencies(frequency, matches)
    odds <- compute_strand_log_odds(ld, z, frequency, matches)
    palindromes <- ifelse(odds < 0, -1, 1)
    if (any(matches$other_strand)) {
      record_change(
        change_log, ld$rows[abs(odds) < min_confident_log_odds], "guessed",
        "it is A/T or C/G, and its strand is unsure"
      )
    }
    ld$factor <- ld$factor * palindromes
    is_same_strand <- palindromes > 0 & !matches$other_strand
    record_flips(is_same_strand & by_alleles < 0 & !matches$indel, "the LD counts its other allele")
    record_flips(
      by_alleles < 0 & matches$indel, "it is an indel, and the LD counts its other allele"
    )
    record_flips(matches$other_strand, "its alleles are on the other strand")
    record_flips(
      palindromes < 0, "it is A/T or C/G, and frequency or LD puts it on the other strand"
    )
    if (any(palindromes < 0)) pairs <- find_informative_pairs(ld, z)
  }
  tight_pair_count <- sum(abs(pairs$r) > tight_correlation)
  if (pairs$misfits >= max(min_misfit_count, min_misfit_ratio * tight_pair_count) &&
        !isFALSE(convention$is_complete)) {
    warn_lapmap(
      "Most variants in tight LD have z-scores of different magnitude. Check that `stats` and ",
      "`ld` have ",
      "the same variants in the same order, and come from individuals of the same ancestry."
    )
  } else if (isFALSE(convention$is_complete) || has_widespread_sign_errors(pairs, z)) {
    recorded <- if (isFALSE(convention$is_complete)) 1 else sign(ld$factor)
    ld$factor <- ld$factor * infer_signs_from_z(ld, z)
    record_flips(
      sign(ld$factor) != recorded, "its sign was inferred from its neighbours' z-scores"
    )
    warn_lapmap(
      "The signs of the z-scores contradict the LD in ", sum(given_pairs$opposed), " of ",
      length(given_pairs$opposed), " linked pairs, so the two do not count the same alleles. ",
      "Signs were inferred from the z-scores, which can hide further signals. Give ",
      "`effect_allele` and `other_allele`, and reference genotypes as `ld`."
    )
  }
  ld
}

# Linked pairs in which one sign of r fits the z-scores and the other does not, and the number of
# `misfits`, tight pairs in which neither does.
find_informative_pairs <- function(ld, z, min_r = min_linked_correlation) {
  pairs <- find_linked_pairs(ld, z)
  if (!ld$is_genotypes) pairs <- Map(c, pairs, find_adjacent_pairs(ld, z))
  is_linked <- abs(pairs$r) > min_r & abs(z[pairs$strong]) > min_informative_z
  pairs <- lapply(pairs, `[`, which(is_linked))
  same <- abs(compute_pair_residual(z[pairs$weak], z[pairs$strong], pairs$r))
  opposite <- abs(compute_pair_residual(z[pairs$weak], z[pairs$strong], -pairs$r))
  pairs$opposed <- opposite < same
  fits <- pmin.int(same, opposite) < max_fitting_residual
  misfits <- sum(!fits & abs(pairs$r) > tight_correlation)
  is_informative <- fits & pmax.int(same, opposite) > min_excluding_residual
  c(lapply(pairs, `[`, which(is_informative)), misfits = misfits)
}

# Pairs each variant with the next two in the matrix. Even small z-scores determine the sign of a
# highly correlated pair.
find_adjacent_pairs <- function(ld, z) {
  sorted <- order(ld$index, method = "radix")
  i <- c(utils::head(sorted, -1), utils::head(sorted, -2))
  j <- c(sorted[-1], sorted[-(1:2)])
  r <- get_unscaled_ld(ld, i, j) * ld$factor[i] * ld$factor[j]
  shift <- (j - i) * (abs(z[j]) < abs(z[i]))
  list(weak = i + shift, strong = j - shift, r = r)
}

# TRUE if more `pairs` are opposed than isolated allele errors or a small reference can explain.
has_widespread_sign_errors <- function(pairs, z) {
  tight <- abs(pairs$r) > near_perfect_correlation
  opposed <- pairs$opposed & tight
  # Variants with the same z-score count once.
  count_distinct_z <- function(rows) {
    length(unique(signif(abs(z[rows[opposed]]), distinct_z_digits)))
  }
  min(count_distinct_z(pairs$weak), count_distinct_z(pairs$strong)) >= min_opposed_variant_count &&
    sum(opposed) > max(min_opposed_fraction * sum(tight), pairs$misfits)
}

# The log-likelihood of `opposed` pairs if each is opposed with probability `fraction`.
compute_coding_log_likelihood <- function(opposed, fraction = residual_opposed_fraction) {
  sum(opposed) * log(fraction) + sum(!opposed) * log1p(-fraction)
}

# Returns the allele convention that `pairs` favour over `by_alleles`, or NULL. A matrix does not
# record its counted alleles. PLINK counts the minor or the major allele, which give the same r.
#
# The convention `is_complete` unless it leaves too many pairs opposed. It then only resembles the
# true coding, as the minor allele resembles ALT.
infer_allele_convention <- function(pairs, by_alleles, frequency, ld, z, is_expected) {
  if (sum(pairs$opposed) < min_opposed_pair_count) {
    return(NULL)
  }
  get_minor_allele_sign <- function(frequency) ifelse((frequency > 0.5) %in% TRUE, -1, 1)
  panel_minor <- get_minor_allele_sign(ld$frequency %||% NA)
  conventions <- if (ld$is_genotypes) {
    list(list(sign = panel_minor, reason = "the z-scores show that effects are for minor alleles"))
  } else {
    list(
      list(sign = abs(by_alleles), reason = ""),
      list(
        sign = if (has_values(ld$frequency)) by_alleles * panel_minor else get_minor_allele_sign(
          frequency
        ),
        reason = "the z-scores show that the LD counts minor or major alleles"
      )
    )
  }
  opposed <- lapply(conventions, function(convention) {
    changed <- convention$sign * by_alleles
    xor(pairs$opposed, changed[pairs$weak] != changed[pairs$strong])
  })
  best <- which.min(vapply(opposed, sum, 0))
  opposed <- opposed[[best]]
  # Each coding is scored at its own fraction of opposed pairs, so a few repairs among many opposed
  # pairs, as with LD of another ancestry, are no evidence.
  score_coding <- function(opposed) {
    compute_coding_log_likelihood(opposed, min(max(mean(opposed), residual_opposed_fraction), 0.5))
  }
  threshold <- convention_log_odds[[if (is_expected) "expected" else "unexpected"]]
  if (score_coding(opposed) - score_coding(pairs$opposed) > threshold) {
    excess <- score_coding(opposed) - compute_coding_log_likelihood(opposed)
    ld$factor <- abs(ld$factor) * conventions[[best]]$sign
    is_complete <- excess < unknown_coding_log_odds ||
      compute_sign_inference_gain(ld, z) < unknown_coding_log_odds
    c(conventions[[best]], is_complete = is_complete)
  }
}

# The gain in the log posterior of the strongest variants' z-scores if their signs are inferred.
# Further signals also oppose pairs, so this allows an effect at every variant: z is normal with
# covariance R + v R^2 + e I, for an effect variance v and the LD's error e.
compute_sign_inference_gain <- function(ld, z) {
  top <- find_top_indices(z, linked_variant_count)
  ld[c("index", "factor")] <- list(ld$index[top], ld$factor[top])
  z <- z[top]
  spectrum <- eigen(get_ld_block(ld, seq_along(z), seq_along(z)), symmetric = TRUE)
  values <- pmax(spectrum$values, 0)
  effect_variance <- z[1]^2 * assumed_signal_count / length(z)
  variances <- values + effect_variance * values^2 + compute_pair_sd(z[1], 1)^2
  compute_log_density <- function(z) -sum(crossprod(spectrum$vectors, z)^2 / variances) / 2
  signs <- infer_signs_from_z(ld, z)
  compute_log_density(z * signs) - compute_log_density(z) - lchoose(length(z), sum(signs < 0))
}

check_frequencies <- function(frequency, matches) {
  unambiguous <- which(
    matches$compared & !matches$palindromic & !is.na(matches$frequency_difference)
  )
  panel <- frequency[unambiguous] - matches$frequency_difference[unambiguous]
  exchanged_gap <- mean(abs(1 - frequency[unambiguous] - panel))
  given_gap <- mean(abs(matches$frequency_difference[unambiguous]))
  if (length(unambiguous) >= min_frequency_count &&
        exchanged_gap < given_gap / min_exchange_improvement) {
    warn_lapmap(
      "The frequencies in `stats` are those of the other allele in the reference. If the two ",
      "allele columns are exchanged, every effect has the wrong sign, though PIPs are not affected."
    )
  }
}

# The log odds that each variant is on the strand that its alleles imply. For A/T and C/G variants
# it sums three terms: the strands of the other variants, the agreement with the reference
# frequency, and the agreement in sign with the most correlated variant of known strand.
compute_strand_log_odds <- function(ld, z, frequency, matches) {
  certain <- rep(Inf, length(z))
  targets <- which(matches$palindromic)
  unambiguous <- matches$compared & !matches$palindromic
  if (length(targets) == 0) {
    return(certain)
  }
  clamp <- function(x, limit) pmin(pmax(replace(x, is.na(x), 0), -limit), limit)
  strands <- matches$other_strand[unambiguous & !matches$indel]
  by_strand <- clamp(log((sum(!strands) + 1) / (sum(strands) + 1)), max_strand_log_odds)
  gaps <- stats::na.omit(matches$frequency_difference[unambiguous])
  variance <- min_frequency_sd^2 + (sum(gaps^2) + prior_frequency_count * prior_frequency_sd^2) /
    (length(gaps) + prior_frequency_count)
  gap <- matches$frequency_difference[targets]
  by_frequency <- clamp(
    ((2 * frequency[targets] - gap - 1)^2 - gap^2) / (2 * variance), max_frequency_log_odds
  )
  odds <- by_strand + by_frequency
  anchors <- if (any(unambiguous)) {
    which(unambiguous)
  } else {
    targets[which.max(abs(odds) + abs(z[targets]) / max_abs_z)]
  }
  anchor_z <- if (any(unambiguous)) z else replace(z, targets, z[targets] * ifelse(odds < 0, -1, 1))
  undecided <- which(abs(odds) < decided_log_odds)
  near <- find_nearest_anchors(ld, z, targets[undecided], anchors)
  compute_density <- function(r) {
    compute_pair_density(z[targets[undecided]], anchor_z[near$anchor], r)
  }
  by_ld <- near$r^2 * log(compute_density(near$r) / compute_density(-near$r)) *
    (near$anchor != targets[undecided])
  replace(certain, targets, replace(odds, undecided, odds[undecided] + by_ld))
}

# Each target's most correlated anchor, among its neighbours and the strongest ones.
find_nearest_anchors <- function(ld, z, targets, anchors) {
  top <- anchors[find_top_indices(z[anchors], anchor_candidate_count)]
  anchors <- anchors[order(ld$index[anchors])]
  anchor <- r <- numeric(length(targets))
  for (chunk in split(order(ld$index[targets]), (seq_along(targets) - 1) %/% anchor_chunk_size)) {
    span <- findInterval(range(ld$index[targets[chunk]]), ld$index[anchors]) +
      c(-1, 1) * anchor_candidate_count
    candidates <- union(anchors[max(span[1], 1):min(span[2], length(anchors))], top)
    block <- get_ld_block(ld, targets[chunk], candidates)
    best <- max.col(abs(block), "first")
    anchor[chunk] <- candidates[best]
    r[chunk] <- block[cbind(seq_along(chunk), best)]
  }
  list(anchor = anchor, r = r)
}

# Grows a tree from the lead variant, always along the pair with the most evidence for its sign:
# the log odds are 2 r z_i z_j / (1 - r^2), plus those of the signs so far.
infer_signs_from_z <- function(ld, z) {
  signs <- odds <- numeric(length(z))
  sign_counts <- c(1, 1)
  added <- which.max(abs(z))
  for (step in seq_along(z)) {
    signs[added] <- if (odds[added] + log(sign_counts[1] / sign_counts[2]) < 0) -1 else 1
    sign_counts <- sign_counts + (signs[added] == c(1, -1))
    r <- get_ld_column(ld, added)
    candidate_odds <- 2 * signs[added] * r * z * z[added] / pmax(1 - r^2, min_pair_variance)
    better <- abs(candidate_odds) > abs(odds)
    odds[better] <- candidate_odds[better]
    added <- which.max(abs(odds) - (signs != 0) * .Machine$double.xmax)
  }
  if (mean(signs) < 0) -signs else signs
}
