# Makes the synthetic data sets casp8_panel, casp8_scenarios and icogs_panel, in a few minutes.
# Run from the package's root, with msprime 1.4 installed for python3: Rscript data-raw/panels.R

output_directory <- tempdir()
stopifnot(system2("python3", c("data-raw/panels.py", shQuote(output_directory))) == 0)

read_sites <- function(name) {
  read.table(
    file.path(output_directory, name), header = TRUE, colClasses = c(alleles = "character")
  )
}

as_panel <- function(sites) {
  id <- paste0("sim", seq_len(nrow(sites)))
  panel <- vapply(strsplit(sites$alleles, ""), as.integer, integer(nchar(sites$alleles[1])))
  colnames(panel) <- id
  structure(panel, variants = data.frame(id, position = sites$position, cm = sites$cm))
}

sites <- read_sites("casp8.txt")
casp8_panel <- as_panel(sites)
icogs_panel <- as_panel(read_sites("icogs.txt"))

ld <- rep(c("low", "high"), each = 3)
get_causal_ids <- function(role) colnames(casp8_panel)[match(paste0(ld, "_", role), sites$role)]
casp8_scenarios <- data.frame(
  scenario = 1:6, ld, n = c(8000L, 14000L, 18000L),
  common = get_causal_ids("common"), rare = get_causal_ids("rare"),
  common_odds_ratio = ifelse(ld == "low", 1.15, 1 / 1.15), rare_odds_ratio = 1.25
)

for (name in c("casp8_panel", "casp8_scenarios", "icogs_panel")) {
  save(list = name, file = file.path("data", paste0(name, ".rda")), compress = "xz")
}
