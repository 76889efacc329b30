fit_loci <- function(stats, ld = get_example_path("panel.bed"), ..., seed = 1) {
  finemap_loci(stats, ld, ..., seed = seed, threads = 2)
}

# The LD of `count` variants whose correlation decays by the factor `decay` from one to the next.
create_decaying_ld <- function(count, decay) {
  decay^abs(outer(seq_len(count), seq_len(count), "-"))
}

# Statistics with noise that follows `ld`, times sqrt(`inflation`). `effects` are expected z-scores.
simulate_chromosome <- function(ld, effects, chromosome = 1, spacing = 1e4, inflation = 1) {
  z <- drop(ld %*% effects + sqrt(inflation) * crossprod(chol(ld), stats::rnorm(nrow(ld))))
  ids <- paste0("c", chromosome, "_", seq_along(z))
  list(
    stats = data.frame(id = ids, chromosome = chromosome, position = spacing * seq_along(z), z = z),
    ld = structure(ld, dimnames = list(ids, ids))
  )
}

fit_chromosomes <- function(chromosomes, ...) {
  stats <- do.call(rbind, lapply(chromosomes, `[[`, "stats"))
  fit_loci(stats, lapply(chromosomes, `[[`, "ld"), ..., n = 1e6, ld_size = Inf)
}
