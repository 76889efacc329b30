#' A locus from the estimates of a joint regression
#'
#' The input of Walters and Yaacob (2023): the effects of all variants from one regression, and
#' the inverse of their covariance. For marginal statistics use [locus_summary()].
#'
#' @param beta_hat The estimates: a vector or a one-column matrix. Its names, or else those of
#'   `V_inv`, are the variants' ids; without names they are numbered.
#' @param V_inv The inverse of the estimates' covariance matrix. It may be singular, as it is in
#'   perfect LD. Asymmetry and negative eigenvalues within rounding error are repaired.
#'   If both arguments have names, they are matched by name.
#' @return A [locus][lapmap_locus].
#' @export
#' @examples
#' locus_joint(est_log_ors, solve(est_cov_mat))
locus_joint <- function(beta_hat, V_inv) { # nolint: object_name_linter.
  beta_hat <- check_estimates(beta_hat, "beta_hat")
  precision <- check_precision(V_inv, length(beta_hat), "beta_hat")
  ids <- names(beta_hat)
  matrix_ids <- colnames(precision) %||% rownames(precision)
  if (!is.null(ids) && !is.null(matrix_ids) && !identical(ids, matrix_ids)) {
    if (any(ids %in% matrix_ids)) {
      permutation <- match_variants(ids, matrix_ids, "beta_hat")
      precision <- precision[permutation, permutation, drop = FALSE]
    }
  }
  ids <- resolve_ids(ids %||% matrix_ids, length(beta_hat), "names in `beta_hat` or `V_inv`")
  build_joint_locus(beta_hat, precision, ids)
}

build_joint_locus <- function(beta_hat, precision, ids) {
  joint <- call_rust_job(
    function(runtime) .Call(wrap__reduce_joint, beta_hat, precision, runtime),
    "Checking V_inv",
    ids = ids
  )
  dim(joint$correlation) <- dim(precision)
  beta <- replace(joint$z * joint$se, !is.finite(joint$se), NA)
  variants <- list(id = ids, beta = beta, se = joint$se, z = joint$z, kept = rep(TRUE, length(ids)))
  locus <- new_locus(list2DF(variants), joint$z, joint$se, joint$correlation)
  # The z-scores are computed from `precision`, so they are consistent with the LD.
  locus$consistent <- TRUE
  locus
}

check_precision <- function(x, size, size_argument) {
  if (is.data.frame(x) || isS4(x) || is_number(x)) x <- as.matrix(x)
  if (!is.numeric(x) || !identical(dim(x), c(size, size))) {
    stop_argument(
      "V_inv", paste0("a ", size, " x ", size, " matrix, to match `", size_argument, "`"), x
    )
  }
  if (!is.double(x)) storage.mode(x) <- "double"
  x
}
