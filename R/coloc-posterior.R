# The joint posterior of two traits, from their separate posteriors.
#
# Under coloc's priors, a pair of models has the product of its two separate weights, times
# kappa = p12 / (p1 p2) for each variant in both. A fit's sample is too small to hold the rare
# coincidences that kappa magnifies. So it gives only the number of causal variants in each group,
# where a group is a signal or the rest of the locus, and the PIPs place them within the groups.

colocalise_fits <- function(x, y, priors, coverage) {
  variants <- lapply(list(x, y), get_study_variants)
  match <- match_study_variants(variants[[1]], variants[[2]], c("`x`", "`y`"))
  common <- which(!is.na(match$index))
  rows_x <- which(x$variants$kept)[common]
  rows_y <- which(y$variants$kept)[match$index[common]]
  groups_x <- summarise_groups(x, rows_x, priors[["p1"]])
  groups_y <- summarise_groups(y, rows_y, priors[["p2"]])
  overlap <- crossprod(exp(groups_x$log_location), exp(groups_y$log_location))
  kappa <- priors[["p12"]] / (priors[["p1"]] * priors[["p2"]])
  sums <- sum_matchings(groups_x, groups_y, overlap, kappa)

  null_x <- groups_x$weight[1]
  null_y <- groups_y$weight[1]
  with_null <- c(null_x * null_y, (1 - null_x) * null_y, null_x * (1 - null_y)) / sums$total
  pairs <- lapply(list(x = row(overlap), y = col(overlap), probability = sums$by_pair), c)
  # A difference loses a small probability. Two signals rarely share more than one variant.
  lower_bound <- max(0, sums$by_pair[-nrow(overlap), -ncol(overlap)])
  shared <- min(max(1 - sums$disjoint / sums$total, lower_bound), 1 - sum(with_null))
  pairs$probability <- pmin(pairs$probability, shared)
  location <- normalise_log_columns(
    groups_x$log_location[, pairs$x, drop = FALSE] + groups_y$log_location[, pairs$y, drop = FALSE]
  )
  ids <- x$variants$id[rows_x]
  list(
    shared = shared,
    hypotheses = stats::setNames(
      c(with_null, max(1 - sum(with_null) - shared, 0), shared), paste0("H", 0:4)
    ),
    signals = tabulate_signal_pairs(groups_x, groups_y, pairs, exp(location), ids, coverage),
    variants = list2DF(list(
      id = ids, chromosome = variants[[1]]$chromosome[common],
      position = variants[[1]]$position[common],
      z_x = x$variants$z[rows_x], z_y = match$sign[common] * y$variants$z[rows_y],
      pip_x = x$variants$pip[rows_x], pip_y = y$variants$pip[rows_y],
      shared = pmin(drop(exp(location) %*% pairs$probability), 1)
    ))
  )
}

normalise_log_columns <- function(log_weights) {
  log_weights <- sweep(log_weights, 2, apply(log_weights, 2, max))
  sweep(log_weights, 2, log(colSums(exp(log_weights))))
}

# Describes the signals of `fit`, and last the rest of its variants, under the prior odds `odds` for
# each variant. `counts` has a row for each distinct combination of the groups' numbers of causal
# variants, the null model first, and `weight` has their probabilities. `log_location` has a column
# for each group: where its causal variant is among the common `rows`.
summarise_groups <- function(fit, rows, odds) {
  signals <- fit$signals
  group_count <- length(signals) + 1L
  members <- lapply(signals, `[[`, "variants")
  group <- rep(group_count, nrow(fit$variants))
  group[unlist(members)] <- rep(seq_along(members), lengths(members))
  pip <- data.table::fcoalesce(fit$variants$pip, 0)
  group_pips <- pip * outer(group, seq_len(group_count), "==")
  shares <- sweep(group_pips, 2, pmax(colSums(group_pips), 1e-300), "/")[rows, , drop = FALSE]
  unmatched <- replace(pmax(1 - colSums(shares), 0), group_count, 0)
  # Given the other signals, the Bayes factors rank the proxies whose PIPs underflow.
  log_bfs <- c(lapply(signals, function(signal) signal$log_bf[rows]), list(0 * rows))
  log_proxies <- normalise_log_columns(do.call(cbind, log_bfs))
  log_proxies <- sweep(log_proxies, 2, log(pmax(unmatched, 1e-12)), "+")
  c(
    reweight_group_counts(fit, group, group_count, odds),
    list(
      log_location = add_log_values(log(shares), log_proxies), unmatched = unmatched,
      lead = c(fit$variants$id[vapply(members, `[`, 0L, 1)], NA)
    )
  )
}

reweight_group_counts <- function(fit, group, group_count, odds) {
  models <- fit$models
  model_count <- length(models$size)
  cells <- rep(seq_len(model_count), models$size) + model_count * (group[models$members] - 1L)
  counts <- matrix(tabulate(cells, model_count * group_count), model_count)
  is_null <- models$size == 0
  counts <- counts[!is_null, , drop = FALSE]
  combination <- data.table::frankv(as.data.frame(counts), ties.method = "dense")
  probability <- drop(rowsum(models$probability[!is_null], combination))
  counts <- counts[match(seq_along(probability), combination), , drop = FALSE]
  # A size's weight against the null model is its mean Bayes factor times its new prior odds. The
  # sample gives only the shares within a size: it may hold no null model.
  size <- rowSums(counts)
  sizes <- fit$sizes[-1, ]
  log_mean_bf <- fit$log_evidence + log(sizes$posterior / sum(sizes$posterior)) -
    log(sizes$prior / sum(sizes$prior))
  log_weight <- log_mean_bf[size] + lchoose(sum(fit$variants$kept), size) + size * log(odds) +
    log(probability / stats::ave(probability, size, FUN = sum))
  weight <- exp(normalise_log_columns(cbind(c(0, data.table::fcoalesce(log_weight, -Inf)))))
  list(counts = rbind(0L, counts), weight = drop(weight))
}

# The expectation of kappa^(shared variants) is the sum, over the ways to match some causal variants
# of one trait with some of the other, of (kappa - 1)^size times the probability that each matched
# pair coincides. Returns that `total`; `disjoint`, the same for kappa = 0, which is the probability
# that nothing is shared; and `by_pair`, the posterior expected number of variants that each pair of
# groups shares. A branch is skipped if it can add less than 1e-6 of the total.
sum_matchings <- function(groups_x, groups_y, overlap, kappa) {
  max_factor <- max(kappa, 2)
  expected_count <- function(groups) colSums(groups$counts * groups$weight)
  gains <- max_factor * overlap * outer(expected_count(groups_x), expected_count(groups_y))
  edges <- order(-gains)[seq_len(sum(gains > 0))]
  edge_x <- row(overlap)[edges]
  edge_y <- col(overlap)[edges]
  sums <- list(total = 1, disjoint = 1, by_pair = 0 * overlap)
  # `x` and `y` hold the counts that are not yet matched, and weights times the number of choices.
  match_one <- function(side, group) {
    side$weight <- side$weight * side$counts[, group]
    side$counts[, group] <- pmax(side$counts[, group] - 1L, 0L)
    side
  }
  extend_matching <- function(x, y, matched, log_scale) {
    candidates <- which(seq_along(edges) >= max(matched, 1))
    repeats <- 1 + tabulate(matched, length(edges))[candidates]
    ratios <- overlap[edges[candidates]] / repeats *
      expected_count(x)[edge_x[candidates]] * expected_count(y)[edge_y[candidates]]
    size <- length(matched) + 1
    log_terms <- log_scale + log(ratios)
    log_later_gains <- rev(cumsum(rev(log1p(max_factor * ratios)))) - log1p(max_factor * ratios)
    for (k in which(ratios > 0)) {
      log_bound <- log_terms[k] + size * log(max_factor) + log_later_gains[k]
      if (size > 1 && log_bound < log(1e-6 * sums$total)) next
      edge <- candidates[k]
      term <- exp(log_terms[k]) * (kappa - 1)^(size - 1)
      sums$total <<- sums$total + term * (kappa - 1)
      sums$disjoint <<- sums$disjoint + exp(log_terms[k]) * (-1)^size
      edge_counts <- tabulate(edges[c(matched, edge)], length(overlap))
      sums$by_pair <<- sums$by_pair + kappa * term * edge_counts
      sides <- list(match_one(x, edge_x[edge]), match_one(y, edge_y[edge]))
      sides <- lapply(sides, function(side) replace(side, "weight", list(proportions(side$weight))))
      extend_matching(sides[[1]], sides[[2]], c(matched, edge), log_terms[k])
    }
  }
  extend_matching(groups_x[c("counts", "weight")], groups_y[c("counts", "weight")], integer(), 0)
  replace(sums, "by_pair", list(sums$by_pair / sums$total))
}

tabulate_signal_pairs <- function(groups_x, groups_y, pairs, location, ids, coverage) {
  get_signal <- function(groups, index) replace(index, is.na(groups$lead[index]), NA)
  table <- list2DF(list(
    signal_x = get_signal(groups_x, pairs$x), signal_y = get_signal(groups_y, pairs$y),
    lead_x = groups_x$lead[pairs$x], lead_y = groups_y$lead[pairs$y],
    probability = pairs$probability,
    unmatched = pmax(groups_x$unmatched[pairs$x], groups_y$unmatched[pairs$y])
  ))
  listed <- which(!is.na(table$signal_x + table$signal_y) | table$probability > 0.01)
  listed <- listed[order(-table$probability[listed])]
  sets <- lapply(listed, function(pair) {
    probability <- location[, pair]
    sorted <- order(-probability)
    last <- sorted[match(TRUE, cumsum(probability[sorted]) >= coverage, length(sorted))]
    # Variants that the data cannot tell from the last one are included.
    ids[sorted[probability[sorted] >= probability[last] * (1 - 1e-6)]]
  })
  list2DF(c(
    select_rows(table, listed),
    list(lead = vapply(sets, `[`, "", 1), size = lengths(sets), variants = sets)
  ))
}
