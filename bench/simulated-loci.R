# Simulated association studies on real genotypes, shared by the benchmarks.
source("bench/reference-data.R")

read_panel_genotypes <- function(gene, keep = function(sample_ids, european) european) {
  path <- get_data_path("panels", paste0("1KGP_hg19_", gene, "_1MB.vcf.gz"))
  vcf <- read_ld(path)
  european <- vcf$sample_ids %in% readLines(get_data_path("panels", "eur.samples.txt"))
  lapmap:::read_dosages(vcf)[keep(vcf$sample_ids, european), ]
}

# susieR's two regions of about 1,000 variants, and the central `variants` of three 1000 Genomes
# regions in European samples. Each has standardised `genotypes`, their `sd` and `ld`.
load_real_regions <- function(variants = 1000) {
  load_susie_example <- function(name) {
    get(utils::data(list = name, package = "susieR", envir = environment()))$X
  }
  select_central_variants <- function(x) {
    x <- x[, apply(x, 2, stats::sd) > 0]
    x[, max(0, (ncol(x) - variants) %/% 2) + seq_len(min(variants, ncol(x)))]
  }
  regions <- c(
    list(N2 = load_susie_example("N2finemapping"), N3 = load_susie_example("N3finemapping")),
    sapply(
      c("APOE", "CTLA4", "IFIH1"),
      function(gene) select_central_variants(read_panel_genotypes(gene)),
      simplify = FALSE
    )
  )
  lapply(regions, as_region)
}

as_region <- function(genotypes) {
  scaled <- scale(unname(genotypes)) / sqrt(nrow(genotypes) - 1)
  list(genotypes = scaled[, ], sd = apply(unname(genotypes), 2, stats::sd), ld = crossprod(scaled))
}

# A study of `n` samples with the region's LD, and one causal variant for each expected z-score in
# `effects`. Returns `stats` for locus_summary(), the `causal` variants' ids, and `n`.
simulate_locus <- function(region, effects, n = 1e5) {
  variant_count <- ncol(region$ld)
  causal <- sample.int(variant_count, length(effects))
  noise <- crossprod(region$genotypes, stats::rnorm(nrow(region$genotypes)))
  signal <- drop(region$ld[, causal, drop = FALSE] %*% effects)
  score <- signal + drop(noise) * sqrt(1 - sum(signal[causal] * effects) / (n - 1))
  compute_marginal_statistics(score, region$sd, causal, n)
}

# A quantitative trait in the region's samples; `effects` explain a fraction `heritability` of its
# variance.
simulate_trait <- function(region, effects, heritability) {
  n <- nrow(region$genotypes)
  causal <- sample.int(ncol(region$ld), length(effects))
  trait <- stats::rnorm(n)
  if (length(effects) > 0) {
    genetic <- drop(scale(region$genotypes[, causal, drop = FALSE] %*% effects))
    trait <- sqrt(heritability) * genetic + sqrt(1 - heritability) * trait
  }
  compute_marginal_statistics(drop(crossprod(region$genotypes, scale(trait))), region$sd, causal, n)
}

# Single-variant regressions on a trait of variance 1, from `score` = sqrt(n - 1) x correlation.
compute_marginal_statistics <- function(score, sd, causal, n) {
  beta <- score / (sd * sqrt(n - 1))
  se <- sqrt((n - 1 - score^2) / (n - 2)) / (sd * sqrt(n - 1))
  id <- paste0("v", seq_along(score))
  list(stats = data.frame(id = id, beta = beta, se = se), causal = id[causal], n = n)
}

# The LD of `size` samples drawn with replacement. A monomorphic variant has zero correlations.
compute_reference_ld <- function(genotypes, size = NULL) {
  if (!is.null(size)) genotypes <- genotypes[sample.int(nrow(genotypes), size, replace = TRUE), ]
  centred <- scale(unname(genotypes), scale = FALSE)
  norms <- sqrt(colSums(centred^2))
  ld <- crossprod(sweep(centred, 2, ifelse(norms > 1e-9, norms, Inf), "/"))
  diag(ld) <- 1
  ld
}

# The ids in each of susie_rss's 95% sets.
get_susie_sets <- function(fit, ids) {
  lapply(unname(fit$sets$cs), function(set) ids[set])
}

# Power is the sum of 1 / size over the sets that contain a causal variant.
score_sets <- function(sets, causal) {
  is_true <- vapply(sets, function(set) any(set %in% causal), logical(1))
  c(sets = length(sets), false = sum(!is_true), power = sum(1 / lengths(sets)[is_true]))
}

fit_susie <- function(locus, ld) {
  suppressWarnings(suppressMessages(
    susieR::susie_rss(bhat = locus$stats$beta, shat = locus$stats$se, R = ld, n = locus$n, L = 10)
  ))
}
