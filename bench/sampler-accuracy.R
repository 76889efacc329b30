# Compares sampled with enumerated PIPs, and fits every real locus. Run from the repository root:
#
#   LAPMAP_DATA=<directory> Rscript bench/sampler-accuracy.R
library(lapmap)
source("bench/simulated-loci.R")
options(cli.progress_show_after = Inf, width = 120)
set.seed(1)

# The maximum PEP error among blip()'s candidate groups with a PEP below 0.2.
compute_group_error <- function(sampled, exact) {
  groups <- blip_candidates(sampled)
  groups <- groups[groups$pep < 0.2, ]
  model <- rep(seq_along(exact$models$size), exact$models$size)
  member <- exact$variants$id[exact$models$members]
  compute_group_probability <- function(ids) {
    sum(exact$models$probability[unique(model[member %in% ids])])
  }
  max(abs(1 - vapply(groups$variants, compute_group_probability, 0) - groups$pep), 0)
}
compare_methods <- function(name, loci, ...) {
  errors <- vapply(loci, function(locus) {
    fit_locus <- function(method) suppressWarnings(finemap(locus, ..., method = method))
    exact <- fit_locus("enumerate")
    sampled <- fit_locus("sample")
    error <- abs(pip(sampled) - pip(exact))
    uncertain <- which(pip(exact) > 0.02 & pip(exact) < 0.98)
    c(
      max(error), abs(sampled$log_evidence - exact$log_evidence),
      sum(error[uncertain] < 2 * sampled$variants$pip_se[uncertain]), length(uncertain),
      compute_group_error(sampled, exact)
    )
  }, numeric(5))
  data.frame(
    case = name, loci = length(loci), pip_error = max(errors[1, ]),
    group_error = max(errors[5, ]), log_evidence_error = max(errors[2, ]),
    within_two_se = sum(errors[3, ]) / sum(errors[4, ])
  )
}
casp8 <- Map(
  function(...) do.call(locus_joint, read_casp8_joint(...)), rep(1:6, 10), rep(1:10, each = 6)
)
regions <- load_real_regions()
simulate_real_loci <- function(count, effects) {
  lapply(rep_len(regions, count), function(region) {
    locus_summary(simulate_locus(region, effects(), n = 1e7)$stats, region$ld, ld_size = Inf)
  })
}
print(digits = 2, rbind(
  compare_methods("CASP8, K = 4", casp8, prior_laplace(7.1), 4, 0.04),
  compare_methods(
    "1,000 variants, K = 2", simulate_real_loci(40, function() rnorm(2, sd = 8)), max_causal = 2
  ),
  compare_methods(
    "1,000 variants, K = 3", simulate_real_loci(10, function() rnorm(3, sd = 8)), max_causal = 3
  ),
  compare_methods("z of 200, K = 2", simulate_real_loci(10, function() c(200, 8)), max_causal = 2)
))

for (path in Sys.glob(get_data_path("loci", "*.rds"))) {
  x <- readRDS(path)
  locus <- locus_summary(data.frame(id = x$id, beta = x$beta, se = x$se), unname(x$R), x$n)
  cat(
    "\n", basename(path), ": ", system.time(fit <- suppressWarnings(finemap(locus)))[[3]], " s\n",
    sep = ""
  )
  lapmap:::print_overview(fit, credible_sets(fit))
}
