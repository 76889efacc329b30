# Runs the 300 data sets of Walters and Yaacob (2023) and real CASP8 haplotypes (HapMap 2, CEU)
# through the package, and compares the results with the published ones.
# From the package's root: LAPMAP_DATA=... Rscript bench/casp8-validation.R

library(lapmap)
source("bench/reference-data.R")
source("inst/study/casp8.R")
options(width = 120)

print_table <- function(title, table) {
  cat("\n", title, "\n", sep = "")
  print(table, quote = FALSE)
}

published_studies <- lapply(1:6, function(scenario) {
  study <- readRDS(get_data_path("casp8", paste0("scenario", scenario, ".rds")))
  study$sets <- lapply(1:50, function(set) {
    list(locus = do.call(locus_joint, read_casp8_joint(scenario, set)))
  })
  study$pips <- lapply(paper_priors, paper_pips, sets = study$sets)
  study
})

compute_mean_auc <- function(pips, causal) round(100 * mean(partial_auc(unname(pips), causal)), 1)

print_table("The authors' data sets at K = 2", t(sapply(published_studies, function(study) {
  actual <- study$pips$Laplace
  published <- study$published$laplace
  c(
    distinct = length(unique(study$same_as)), correlation = round(cor(c(actual), c(published)), 3),
    median_largest_gap = round(median(apply(abs(actual - published), 2, max)), 2),
    sapply(study$pips, compute_mean_auc, study$causal),
    published = sapply(
      study$published[c("laplace", "gaussian", "finemap")], compute_mean_auc, study$causal
    )
  )
})))

first_study <- published_studies[[1]]
laplace <- lapply(1:4, paper_pips, sets = first_study$sets, prior = paper_priors$Laplace)
actual <- sapply(laplace, table_3_column, first_study$causal)
table_3 <- cbind(published_table_3[, paste0("L", 1:4)], actual)
colnames(table_3) <- paste0(rep(c("paper K", "lapmap K"), each = 4), 1:4)
print_table("Table 3, Laplace prior", round(table_3[, order(c(1:4, 1:4))], 2))
print_table("Figure 2, partial AUC at K = 1 to 4", rbind(
  lapmap = sapply(laplace, compute_mean_auc, first_study$causal),
  published = sapply(
    first_study$published$laplace_by_max_causal, compute_mean_auc, first_study$causal
  )
))
print_table("Table 4", round(table_4(first_study$sets[[1]]$locus), 2))

# The paper's window, 201,666,128 to 201,866,128, contains CASP8 on hg18. These are hg19 positions.
get_hapmap_path <- function(suffix) {
  get_data_path("panels", "casp8_hapmap2", paste0("casp8_1Mb.", suffix))
}
read_hapmap <- function(suffix) {
  read_panel(
    get_hapmap_path(suffix), map = get_hapmap_path("b37.gmap"), region = "2:201957883-202157883"
  )
}
hapmap <- read_hapmap("CEU.hg19.vcf.gz")
stopifnot(identical(c(hapmap), c(read_hapmap("CEU.hg19.hap.gz"))))

# The two variants that best match a row of Table 1, with the odds ratios of their minor alleles.
match_table_1 <- function(panel, scenarios, target) {
  frequency <- colMeans(panel)[filter_variants(panel, max_r2 = 1)]
  maf <- pmin(frequency, 1 - frequency)
  minor <- ifelse(frequency > 0.5, -1, 1)
  r <- cor(panel[, names(maf)]) * outer(minor, minor)
  ratio <- r^2 / exp(-outer(qlogis(maf), qlogis(maf), "-"))
  loss <- outer((maf - target[1])^2, 4 * (maf - target[2])^2, "+") + (ratio - target[3])^2 / 4
  pair <- c(arrayInd(which.min(ifelse(r > 0, loss, Inf)), dim(r)))
  cat(names(maf)[pair], "with MAFs and r^2/r^2max", round(c(maf[pair], ratio[t(pair)]), 2), "\n")
  scenarios[c("common", "rare")] <- as.list(names(maf)[pair])
  scenarios$common_odds_ratio <- scenarios$common_odds_ratio^minor[pair[1]]
  scenarios$rare_odds_ratio <- scenarios$rare_odds_ratio^minor[pair[2]]
  scenarios
}

cat("\nHapMap:", nrow(hapmap), "haplotypes,", ncol(hapmap), "SNPs. Causal pairs:\n")
scenarios <- rbind(
  match_table_1(hapmap, casp8_scenarios[1:3, ], c(0.33, 0.08, 0.03)),
  match_table_1(hapmap, casp8_scenarios[4:6, ], c(0.28, 0.10, 0.92))
)
results <- run_study(hapmap, scenarios)
print_table("Partial AUC on HapMap haplotypes", t(sapply(results, function(result) {
  c(SNPs = nrow(result$pips$Laplace), auc_row(result$pips, result$causal))
})))
