# Enumeration time, compared with lapmapr's time per model if lapmapr is installed. Run from the
# repository root:
#
#   LAPMAP_DATA=<directory> Rscript bench/enumeration.R
#
# LAPMAP_SIMD=avx2 selects the instruction set of most laptops.
library(lapmap)
source("bench/simulated-loci.R")
source("bench/timing.R")
options(cli.progress_show_after = Inf)
set.seed(1)

region <- load_real_regions()$N3
stats <- simulate_locus(region, c(5, 4))$stats
large_locus <- locus_summary(stats, region$ld, ld_size = Inf)

# The paper's 77 variants and three more, with a ridge because lapmapr requires non-singular LD.
casp8 <- read_casp8_joint(1, 2)
precision <- diag(400, 80)
precision[1:77, 1:77] <- casp8$V_inv + diag(1e-3 * diag(casp8$V_inv))
beta_hat <- solve(precision, c(casp8$V_inv %*% casp8$beta_hat, rnorm(3, sd = 20)))
small_locus <- locus_joint(beta_hat, precision)

count_models <- function(count, size) sum(choose(count, seq_len(size)))
# lapmapr's cost per model increases with the variant count, so this underestimates it.
time_lapmapr <- function(name, count, size, parameter) {
  if (!requireNamespace("lapmapr", quietly = TRUE)) {
    return(NA)
  }
  indices <- seq_len(count)
  arguments <- list(
    count, beta_hat[indices], precision[indices, indices], size, parameter, rep(1, size), FALSE
  )
  run <- function() do.call(getExportedValue("lapmapr", name), arguments)
  measure_seconds(run, rounds = 1) / count_models(count, size)
}
laplace_3 <- time_lapmapr("laplace_mv", 20, 3, 7.1)
laplace_5 <- time_lapmapr("laplace_mv", 10, 5, 7.1)
gaussian <- time_lapmapr("gauss_mv", 80, 3, 0.04)

measure_case <- function(name, run, model_count, peer_seconds) {
  time_with_threads <- function(threads) {
    withr::with_options(list(lapmap.threads = threads), measure_seconds(run, rounds = 1))
  }
  megabytes <- measure_peak_megabytes(run)
  # Runs on one and two threads are interleaved, so that drift in machine speed affects both.
  times <- replicate(7, c(time_with_threads(1), time_with_threads(2)))
  two_thread_seconds <- median(times[2, ])
  data.frame(
    job = name, seconds = two_thread_seconds,
    ratio_to_lapmapr = round(peer_seconds * model_count / two_thread_seconds, -2),
    two_threads_over_one = median(times[1, ] / times[2, ]), megabytes = megabytes
  )
}
make_enumeration <- function(locus, prior, size, q) {
  function() suppressWarnings(finemap(locus, prior, size, q, NULL, FALSE, method = "enumerate"))
}
run_laplace_mv <- function() laplace_mv(80, beta_hat, precision, 3, 7.1, rep(1, 3), FALSE)
print(digits = 3, rbind(
  measure_case(
    "Laplace 80, K = 3", make_enumeration(small_locus, prior_laplace(7.1), 3, 0.04),
    count_models(80, 3), laplace_3
  ),
  measure_case("laplace_mv 80, K = 3", run_laplace_mv, count_models(80, 3), laplace_3),
  measure_case(
    "Laplace 80, K = 5", make_enumeration(small_locus, prior_laplace(7.1), 5, 0.04),
    count_models(80, 5), laplace_5
  ),
  measure_case(
    "Gaussian 80, K = 5", make_enumeration(small_locus, prior_gaussian(0.04), 5, 0.04),
    count_models(80, 5), gaussian
  ),
  measure_case(
    "Laplace 1,001, K = 3", make_enumeration(large_locus, prior_laplace(), 3, 1e-3),
    count_models(1001, 3), laplace_3
  )
))
cat("lapmapr, ms per model:", signif(1000 * c(laplace_3, laplace_5, gaussian), 3), "\n")
