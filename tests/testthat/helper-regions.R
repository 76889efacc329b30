# A simulated posterior of point sources in the unit square or interval. Each source is present with
# its own probability, at a normal location whose sd is log-uniform on `sd_range`.
simulate_sources <- function(source_count, dimension, sd_range) {
  list(
    centre = matrix(stats::runif(source_count * dimension, 0.05, 0.95), source_count),
    sd = exp(stats::runif(source_count, log(sd_range[1]), log(sd_range[2]))),
    probability = pmin(stats::runif(source_count, 0.3, 2.3), 1)
  )
}

sample_sources <- function(sources, sample_count) {
  source <- rep(seq_along(sources$sd), sample_count)
  sample <- rep(seq_len(sample_count), each = length(sources$sd))
  is_present <- stats::runif(length(source)) < sources$probability[source]
  source <- source[is_present]
  centre <- sources$centre[source, , drop = FALSE]
  colnames(centre) <- c("x", "y")[seq_len(ncol(centre))]
  noise <- sources$sd[source] * stats::rnorm(length(centre))
  data.frame(sample = sample[is_present], centre + noise)
}

# The proportion of `samples` with no point in each of `regions`, by brute force.
compute_region_peps <- function(regions, samples, sample_count) {
  axes <- setdiff(names(samples), "sample")
  vapply(seq_len(nrow(regions)), function(row) {
    squares <- lapply(axes, function(axis) (samples[[axis]] - regions[[axis]][row])^2)
    is_inside <- Reduce(`+`, squares) <= regions$radius[row]^2
    1 - length(unique(samples$sample[is_inside])) / sample_count
  }, 0)
}
