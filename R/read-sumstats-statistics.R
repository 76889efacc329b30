# The columns from which a row's z-score is taken. The rule itself is `io/statistic/` in Rust.

# Returns the numeric columns of Rust's `StatisticColumns`, with NULL for those that `fields` lack.
parse_statistic_columns <- function(fields, describe_column) {
  get_numbers <- create_number_getter(fields, describe_column)
  get_log <- function(field) compute_log_odds_ratio(get_numbers(field), describe_column(field))
  beta <- get_numbers("beta")
  is_ratio <- is.null(beta) && !is.null(get_numbers("odds_ratio"))
  if (is_ratio) beta <- get_log("odds_ratio")
  columns <- list(
    beta = beta, se = get_numbers("se"), ci_lower = get_numbers("ci_lower"),
    ci_upper = get_numbers("ci_upper"), z = get_numbers("z"), chisq = get_numbers("chisq"),
    neg_log10_p = compute_neg_log10_p(
      get_numbers("neg_log10_p"), fields[["p"]], describe_column("p")
    ),
    score_z = get_numbers("score") / suppressWarnings(sqrt(get_numbers("score_variance") %||% NA)),
    rounding_variance = get_numbers("rounding_variance")
  )
  limits <- c("ci_lower", "ci_upper")
  if (all(lengths(columns[c("beta", limits)]) > 0) && are_limits_ratios(columns, is_ratio)) {
    columns[limits] <- lapply(limits, get_log)
  }
  flip <- get_numbers("flip")
  if (!is.null(flip)) {
    if (!all(flip %in% c(0, 1, NA))) stop_input(describe_column("flip"), " must hold 0 or 1.")
    columns <- reverse_effects(columns, which(flip == 1))
  }
  columns
}

# Limits are symmetric around `beta` on their own scale, which beside an odds ratio or a beta can
# be that of either.
are_limits_ratios <- function(columns, default) {
  lower <- columns$ci_lower
  upper <- columns$ci_upper
  compute_error <- function(sum) stats::median(abs(sum / 2 - columns$beta), na.rm = TRUE)
  is_nearer <- compute_error(log(pmax(lower * upper, 0))) < compute_error(lower + upper)
  !any(lower < 0, na.rm = TRUE) && if (is.na(is_nearer)) default else is_nearer
}

reverse_effects <- function(columns, rows) {
  for (field in c("beta", "z")) {
    if (!is.null(columns[[field]])) columns[[field]][rows] <- -columns[[field]][rows]
  }
  columns
}

# Returns `z`, its `rounding_variance` and, if `columns` has `beta` alone, the implied `se`.
resolve_z_scores <- function(columns, row_count, sample = NULL, keeps_conflicting_z = TRUE) {
  limit <- find_p_limit(columns$neg_log10_p)
  options <- list(
    row_count = row_count, p_limit = limit, keeps_conflicting_z = keeps_conflicting_z,
    # Different effects with one clamped p-value would get one z-score.
    is_p_limit_usable = limit == Inf ||
      length(unique(abs(columns$beta[which(columns$neg_log10_p == limit)]))) < 2
  )
  call_rust_job(
    function(runtime) .Call(wrap__resolve_statistics, columns, sample, options, runtime), "Reading"
  )
}

# -log10 of the p-values to which programs clamp: the machine epsilon, the smallest normal float and
# double, and the smallest double.
clamped_p_limits <- -log10(c(2^-52, 2^-126, 2^-1022, 2^-1074))
# A power of ten that is the smallest p-value is a clamp from this exponent on, if it is repeated.
min_clamped_exponent <- 15

# The largest of `neg_log10_p` if it is a program's limit and so only a bound, and otherwise Inf.
find_p_limit <- function(neg_log10_p) {
  limit <- max(neg_log10_p, 0, na.rm = TRUE)
  if (limit == Inf) limit <- max(neg_log10_p[is.finite(neg_log10_p)], 0)
  is_power <- limit >= min_clamped_exponent && abs(limit - round(limit)) < 1e-9 &&
    (round(limit) %% 100 == 0 || sum(neg_log10_p == limit, na.rm = TRUE) > 1)
  # Written with one digit, as 2e-16, a limit is up to 0.07 from its value.
  if (is_power || any(abs(limit - clamped_p_limits) < 0.07)) limit else Inf
}

# -log10(p), from `log10_p` of either sign or else from `p`. Text that underflows a double, such as
# 1.2E-400, is parsed as mantissa and exponent.
compute_neg_log10_p <- function(log10_p, p, label) {
  if (!is.null(log10_p)) {
    return(abs(log10_p))
  }
  if (!has_values(p)) {
    return(NULL)
  }
  if (is.factor(p)) p <- as.character(p)
  # A bound such as <1e-300 is not a value.
  if (is.character(p)) p[startsWith(p, "<")] <- NA
  numbers <- parse_numbers(p, label)
  if (min(numbers, 0, na.rm = TRUE) < 0 || max(numbers, 0, na.rm = TRUE) > 1) {
    invalid_rows <- which(numbers < 0 | numbers > 1)
    stop_input(
      label, " must hold p-values, but row ", format_count(invalid_rows[1]), " has ",
      numbers[invalid_rows[1]], ". If they are logarithms, name the column `neg_log10_p`."
    )
  }
  log10_p <- -log10(numbers)
  underflow_rows <- if (is.character(p)) which(numbers < 1e-300)
  underflow_rows <- underflow_rows[grepl("[eE]", p[underflow_rows])]
  if (length(underflow_rows) == 0) {
    return(log10_p)
  }
  parse_part <- function(pattern) parse_numbers(sub(pattern, "", p[underflow_rows]), label)
  replace(log10_p, underflow_rows, -log10(parse_part("[eE].*")) - parse_part(".*[eE]"))
}

# |z| of a two-sided p-value. Before R 4.3, qnorm() needs a Newton step in the far tail.
convert_p_to_z <- function(neg_log10_p) {
  log_tail <- -neg_log10_p * log(10) - log(2)
  z <- -stats::qnorm(log_tail, log.p = TRUE)
  tail_indices <- which(z > 30 & is.finite(z))
  tail_z <- z[tail_indices]
  newton_step <- (stats::pnorm(-tail_z, log.p = TRUE) - log_tail[tail_indices]) / tail_z
  replace(z, tail_indices, tail_z + newton_step)
}

compute_log_odds_ratio <- function(ratio, label) {
  if (any(ratio < 0, na.rm = TRUE)) {
    stop_input(
      label, " is named as an odds ratio but has negative values: ",
      format_truncated_list(ratio[which(ratio < 0)]),
      ". If they are log odds ratios, name the column `beta`."
    )
  }
  log(ratio)
}
