#' Simulated estimates for ten SNPs
#'
#' Log odds ratios from a joint logistic regression, and their covariance, in a simulated study of
#' 6,000 cases and 6,000 controls. The third and eighth SNPs are causal, with odds ratios of 1.25
#' and 1.3. The names and shapes are those of lapmapr's example data; the values are lapmap's own.
#'
#' @format `est_log_ors` is a vector of length 10, and `est_cov_mat` a 10 x 10 matrix.
#' @source Simulated by `data-raw/joint-estimates.R` in the package's sources.
#' @examples
#' est_log_ors / sqrt(diag(est_cov_mat))
"est_log_ors"

#' @rdname est_log_ors
#' @format NULL
"est_cov_mat"
