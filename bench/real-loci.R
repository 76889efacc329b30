# Fine-maps every real locus in LAPMAP_DATA that has statistics and LD, at default settings.
library(lapmap)
source("bench/reference-data.R")

get_locus_path <- function(...) get_data_path("loci", ...)
load_object <- function(path) local(get(load(path)))

report_fit <- function(title, ..., known_id = NULL) {
  seconds <- system.time({
    fit <- suppressWarnings(suppressMessages(finemap(locus_summary(...), seed = 1)))
  })[["elapsed"]]
  sets <- credible_sets(fit)
  cat(sprintf(
    "\n%s: %d variants, %.2f s, LD error as from %.0f individuals, %d conflicts; top PIP %s\n",
    title, sum(fit$variants$kept), seconds, fit$ld_size, sum(fit$variants$conflict, na.rm = TRUE),
    names(which.max(pip(fit)))
  ))
  print(sets)
  if (!is.null(known_id)) {
    set_ids <- as.character(unlist(sets$variants))
    cat(known_id, "is in a set:", any(endsWith(set_ids, known_id)), "\n")
  }
  invisible(fit)
}

report_fit(
  "apoe", get_locus_path("apoe", "finemap.z"), get_locus_path("apoe", "reference.vcf.gz"),
  n = 420473, known_id = "rs429358"
)

for (path in dir(get_locus_path(), "[.]rds$", full.names = TRUE)) {
  locus <- readRDS(path)
  stats <- as.data.frame(locus[intersect(c("id", "beta", "se", "z"), names(locus))])
  known_id <- if (grepl("smim1", path)) "rs1175550"
  report_fit(
    basename(path), stats, unname(locus$R), n = locus$n, ld_size = locus$n_ref, known_id = known_id
  )
}

get_smim1_object <- function(name) load_object(get_locus_path("smim1_three_traits", name))
traits <- get_smim1_object("SMIM1.gwas.list.interval.fa25.rda")
for (name in names(traits)) {
  trait <- traits[[name]]
  z <- sign(trait$beta) * stats::qnorm(trait$P_value / 2, lower.tail = FALSE)
  report_fit(
    paste("smim1", name), data.frame(id = trait$rsID, z = z, frequency = trait$EAF),
    unname(get_smim1_object("SMIM1.corX.rda")), n = get_smim1_object("SMIM1.N.rda"),
    known_id = "rs1175550"
  )
}

for (path in dir(get_locus_path("t2d_bbj_ukb"), "[.]zscores$", full.names = TRUE)) {
  ld <- unname(as.matrix(utils::read.table(sub("zscores$", "ld", path))))
  report_fit(basename(path), utils::read.table(path, col.names = c("id", "z")), ld)
}

get_ldl_path <- function(suffix) {
  get_locus_path("glgc_ldl", paste0("EUR_1_25268937_26268937", suffix))
}
peer <- utils::read.delim(get_ldl_path(".rsparsepro.txt"))
stats <- with(peer, data.frame(id = RSID, effect_allele = A1, other_allele = A2, z = Z, n = N))
fit <- report_fit("glgc_ldl", stats, get_ldl_path(".bed"))
for (set in split(peer[peer$cs > 0, ], peer$cs[peer$cs > 0])) {
  cat(sprintf(
    "RSparsePro's set of %d, led by %s: lapmap's PIPs sum to %.2f, and its sets hold %d of them\n",
    nrow(set), set$RSID[which.max(set$PIP)], sum(pip(fit)[set$RSID]),
    sum(set$RSID %in% unlist(credible_sets(fit)$variants))
  ))
}
