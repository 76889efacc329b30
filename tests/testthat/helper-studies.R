# A study with exact LD `r`, whose effects have the precision `r / (se se')`.
build_exact_study <- function(z, r, se, ids = paste0("v", seq_along(z))) {
  precision <- r / tcrossprod(rep_len(se, length(z)))
  locus_joint(stats::setNames(drop(solve(precision, z / se)), ids), precision)
}

compute_ar_ld <- function(variant_count, r) {
  r^abs(outer(seq_len(variant_count), seq_len(variant_count), "-"))
}

# A study whose z-scores have the mean `ld %*% effects`, with positions and alleles.
simulate_study_stats <- function(ld, effects, se = 0.01) {
  count <- length(effects)
  z <- drop(ld %*% effects + crossprod(chol(ld), stats::rnorm(count)))
  data.frame(
    id = paste0("v", seq_len(count)), chromosome = "1", position = 1000 * seq_len(count),
    effect_allele = "A", other_allele = "G", beta = z * se, se = se
  )
}
