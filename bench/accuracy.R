# Maximum errors against reference values. Run from the repository root:
#
#   LAPMAP_DATA=<directory> Rscript bench/accuracy.R
library(lapmap)
source("bench/reference-data.R")

rows <- read.delim(get_data_path("reference", "bayes_factors.tsv"))
parse_numbers <- function(text) as.numeric(strsplit(text, ",")[[1]])
errors <- t(vapply(seq_len(nrow(rows)), function(i) {
  row <- rows[i, ]
  precision <- matrix(parse_numbers(row$precision), row$d)
  locus <- locus_joint(solve_joint_estimates(parse_numbers(row$score), precision), precision)
  compute_log_bf <- function(prior) log_bayes_factor(locus, seq_len(row$d), prior)
  abs(c(
    laplace = compute_log_bf(prior_laplace(row$lambda)) - row$log_bf_laplace,
    gaussian = compute_log_bf(prior_gaussian(row$w)) - row$log_bf_gaussian
  ))
}, numeric(2)))
cat("Log Bayes factors\n")
print(aggregate(errors, rows["regime"], max), digits = 2)

cat("\nPIPs at CASP8, against values accurate to 1e-5\n")
print(do.call(rbind, lapply(readRDS(get_data_path("reference", "exact_pips.rds")), function(case) {
  locus <- do.call(locus_joint, read_casp8_joint(case$scenario, case$dataset, case$p))
  fit_locus <- function(prior, method) {
    suppressWarnings(
      finemap(locus, prior, case$max_causal, 0.04, NULL, FALSE, NULL, method, seed = 1)
    )
  }
  laplace <- fit_locus(prior_laplace(7.1), "enumerate")
  data.frame(
    p = case$p, max_causal = case$max_causal,
    laplace = max(abs(pip(laplace) - case$laplace)), reported = laplace$accuracy$error,
    gaussian = max(abs(pip(fit_locus(prior_gaussian(0.04), "enumerate")) - case$gaussian)),
    sampled = max(abs(pip(fit_locus(prior_laplace(7.1), "sample")) - case$laplace))
  )
})), digits = 2)

cat("\nlapmapr's own results, which have Monte Carlo error at maxk = 3\n")
lapmapr_calls <- readRDS(get_data_path("reference", "lapmapr_calls.rds"))
print(do.call(rbind, lapply(lapmapr_calls, function(call) {
  result <- do.call(call$fun, call$args)
  data.frame(
    fun = call$fun, maxk = call$args$maxk, pip = max(abs(result[[1]] - call$value[[1]])),
    models = max(abs(unlist(result[[2]]) - unlist(call$value[[2]])))
  )
})), digits = 2)
