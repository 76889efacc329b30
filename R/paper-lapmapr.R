#' lapmapr's interface
#'
#' Drop-in replacements for the two functions of the lapmapr package: a script changes only the
#' package's name. `vignette("lapmapr")` shows where the numbers differ and why. New analyses
#' should use [finemap()], which stores no table of models.
#'
#' PIPs are within 1e-6 of the exact values up to `maxk = 2` and 1e-4 beyond; under the Gaussian
#' prior they are exact. Under the Laplace prior, the probability of an improbable model of three or
#' more SNPs can have a relative error of about 1%.
#'
#' @param num_snps The number of SNPs.
#' @param beta_hats Their estimates from a joint regression: a vector or a one-column matrix.
#' @param V_inv The inverse of the estimates' covariance matrix. It may be singular.
#' @param maxk The maximum number of causal SNPs in a model. Tables of over 4 GB, which is half of
#'   the [limit on memory][lapmap-runtime], are rejected; 80 SNPs at `maxk = 5` take 1.2 GB.
#' @param lambda The rate of the Laplace prior.
#' @param w The variance of the Gaussian prior.
#' @param prior_probs The relative prior probabilities of 1 to `maxk` causal SNPs, or of 0 to
#'   `maxk` with `allow_no_causal = TRUE`. Models of one size are equally likely.
#' @param allow_no_causal Whether the model with no causal SNP is allowed.
#' @return An unnamed list:
#' 1. the PIPs;
#' 2. `maxk` matrices, the k-th with a row for each model in the order of
#'    `t(combn(num_snps, k))`: k SNP numbers, then the model's posterior probability;
#' 3. `prior_probs` as given;
#' 4. with `allow_no_causal = TRUE`, the posterior probability of no causal SNP.
#' @name lapmapr
#' @examples
#' result <- laplace_mv(10, est_log_ors, solve(est_cov_mat), 2, 7.1, c(0.6, 0.4), FALSE)
#' round(result[[1]], 3)
#' head(result[[2]][[2]])
#'
#' gauss_mv(10, est_log_ors, solve(est_cov_mat), 2, 0.04, c(0.2, 0.5, 0.3), TRUE)[[4]]
NULL

# nolint start: object_name_linter.
#' @rdname lapmapr
#' @export
laplace_mv <- function(num_snps, beta_hats, V_inv, maxk, lambda, prior_probs, allow_no_causal) {
  prior <- prior_laplace(check_positive(lambda, "lambda"))
  tabulate_models(num_snps, beta_hats, V_inv, maxk, prior, prior_probs, allow_no_causal)
}

#' @rdname lapmapr
#' @export
gauss_mv <- function(num_snps, beta_hats, V_inv, maxk, w, prior_probs, allow_no_causal) {
  prior <- prior_gaussian(check_positive(w, "w"))
  tabulate_models(num_snps, beta_hats, V_inv, maxk, prior, prior_probs, allow_no_causal)
}
# nolint end

tabulate_models <- function(variant_count, estimates, precision, maxk, prior, prior_probs,
                            allow_null) {
  variant_count <- check_count(variant_count, "num_snps")
  estimates <- check_estimates(estimates, "beta_hats")
  if (length(estimates) != variant_count) {
    stop_input(
      "`beta_hats` has ", length(estimates), " values, but `num_snps` is ", variant_count, "."
    )
  }
  precision <- check_precision(precision, variant_count, "num_snps")
  maxk <- check_count(maxk, "maxk")
  if (maxk > variant_count) {
    stop_input("`maxk` allows ", maxk, " causal variants, but there are only ", variant_count, ".")
  }
  allow_null <- check_flag(allow_null, "allow_no_causal")
  size_prior <- check_size_prior(prior_probs, maxk, allow_null, "prior_probs")
  check_table_size(variant_count, maxk)
  locus <- build_joint_locus(
    estimates, precision, names(estimates) %||% generate_default_ids(variant_count)
  )
  settings <- build_fit_settings(locus, prior, size_prior = size_prior)
  tables <- lapply(seq_len(maxk), function(k) allocate_matrix(choose(variant_count, k), k + 1))
  result <- call_rust_job(
    function(runtime) {
      .Call(wrap__tabulate_models, encode_locus(locus), settings, tables, runtime)
    },
    "Enumerating"
  )
  if (result$error > 1e-4) {
    warn_lapmap("PIPs have an estimated error of ", signif(result$error, 2), ".")
  }
  c(list(result$pip, tables, prior_probs), if (allow_null) list(result$null_probability))
}

check_table_size <- function(variant_count, maxk) {
  model_counts <- choose(variant_count, seq_len(maxk))
  gigabytes <- sum(model_counts * (seq_len(maxk) + 1)) * 8 / 1e9
  # Filling the tables, or modifying one in R, doubles the memory use.
  max_gigabytes <- get_max_bytes() / 2e9
  if (gigabytes > max_gigabytes || max(model_counts) > .Machine$integer.max) {
    stop_too_large(
      "The table of ", format_count(sum(model_counts)), " models would take ", signif(gigabytes, 3),
      " GB, and the limit is ", max_gigabytes,
      " GB. `finemap()` gives the same PIPs without the table."
    )
  }
}
