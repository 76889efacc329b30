# Writes `sites`, with spaces for tabs and without QUAL, FILTER and INFO, as a VCF file.
local_vcf <- function(sites, samples = c("a", "b", "c"), open = file, env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".vcf", .local_envir = env)
  header <- paste(c("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", samples), collapse = " ")
  sites <- sub("^((\\S+ ){5})", "\\1. PASS . ", sites)
  connection <- open(path, "wb")
  writeLines(c("##fileformat=VCFv4.2", gsub(" ", "\t", c(header, sites))), connection)
  close(connection)
  path
}
