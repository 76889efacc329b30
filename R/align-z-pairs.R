# Pairwise consistency of z-scores with the LD. Of two variants with correlation r, the weaker has z
# near r times the stronger's, with variance 1 - r^2, unless it is a signal itself.

# The strongest variants hold most of the evidence on signs, and their LD block is cheap.
linked_variant_count <- 100
# Rounding and another sample's LD leave this much variance even between perfect proxies.
min_pair_variance <- 0.01
# The panel size that the checks allow for: that of a 1000 Genomes superpopulation.
assumed_panel_size <- 500
# Heavy tails, so that one further signal cannot outweigh the other pairs.
pair_degrees_of_freedom <- 3
# A standardised residual under this fits its pair, as 99.7% of normal residuals do.
max_fitting_residual <- 3
# Partners with a weaker |r| share under half of their variance, and say little about each other.
min_linked_correlation <- 0.7

# Each of the strongest variants, with the stronger variant that it is most correlated with.
find_linked_pairs <- function(ld, z) {
  top <- find_top_indices(z, linked_variant_count)
  r <- get_ld_block(ld, top, top)
  r[upper.tri(r, diag = TRUE)] <- 0
  partner <- max.col(abs(r), "first")
  pairs <- list(weak = top, strong = top[partner], r = r[cbind(seq_along(top), partner)])
  subset_columns(pairs, -1)
}

compute_pair_residual <- function(z, partner_z, r) {
  (z - r * partner_z) / compute_pair_sd(partner_z, r)
}

compute_pair_sd <- function(partner_z, r) {
  sqrt(pmax(1 - r^2, min_pair_variance) * (1 + partner_z^2 / assumed_panel_size))
}

compute_pair_density <- function(z, partner_z, r) {
  residual <- compute_pair_residual(z, partner_z, r)
  stats::dt(residual, pair_degrees_of_freedom) / compute_pair_sd(partner_z, r)
}
