# Reads real outputs of association programs, checks each against its own p-values, and takes the
# APOE locus from its raw files to a plot.
library(lapmap)
source("bench/reference-data.R")

# The p-value of beta / se should equal the p-value in the file.
print(do.call(rbind, lapply(dir(get_data_path("formats"), full.names = TRUE), function(path) {
  stats <- read_sumstats(path)
  z <- if (all(is.na(stats$se))) stats$z else stats$beta / stats$se
  data.frame(
    file = substr(basename(path), 1, 32), format = attr(stats, "format"), rows = nrow(stats),
    median_z_gap = stats::median(
      abs(abs(z) - lapmap:::convert_p_to_z(stats$neg_log10_p)), na.rm = TRUE
    )
  )
})), digits = 2)

get_apoe_path <- function(name) get_data_path("loci", "apoe", name)
time <- system.time({
  locus <- locus_summary(get_apoe_path("finemap.z"), get_apoe_path("reference.vcf.gz"), n = 420473)
  fit <- finemap(locus, seed = 1)
})
ggplot2::ggsave(tempfile(fileext = ".png"), plot(fit), width = 7, height = 4.5)
finemap_pips <- utils::read.table(
  get_apoe_path("finemap.snp"), header = TRUE
)[1:5, c("rsid", "prob")]
print(cbind(finemap_pips, lapmap = pip(fit)[finemap_pips$rsid]), digits = 2, row.names = FALSE)
cat(sprintf("APOE, files to fit: %.2f s; lead %s\n", time[[3]], names(which.max(pip(fit)))))
