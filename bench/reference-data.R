# Helpers for scripts that read third-party data from the directory LAPMAP_DATA.

get_data_path <- function(...) {
  directory <- Sys.getenv("LAPMAP_DATA")
  if (!dir.exists(directory)) stop("Set LAPMAP_DATA to the data directory.", call. = FALSE)
  file.path(directory, ...)
}

# Joint estimates with this score and precision; the precision may be singular.
solve_joint_estimates <- function(score, precision) {
  sqrt_diagonal <- sqrt(diag(precision))
  decomposition <- eigen(precision / outer(sqrt_diagonal, sqrt_diagonal), symmetric = TRUE)
  selected <- decomposition$values > 1e-12 * decomposition$values[1]
  vectors <- decomposition$vectors[, selected, drop = FALSE]
  drop(
    vectors %*% (crossprod(vectors, score / sqrt_diagonal) / decomposition$values[selected])
  ) / sqrt_diagonal
}

# The first `count` variants of one of the paper's data sets.
read_casp8_joint <- function(scenario, dataset, count = NULL) {
  study <- readRDS(get_data_path("casp8", paste0("scenario", scenario, ".rds")))
  selected <- seq_len(count %||% nrow(study$ld))
  se <- study$se[selected, dataset]
  precision <- study$ld[selected, selected] / outer(se, se)
  list(
    beta_hat = solve_joint_estimates(study$beta[selected, dataset] / se^2, precision),
    V_inv = precision
  )
}

`%||%` <- rlang::`%||%`
