# Each case has the fixtures' `prefix`, the text file to corrupt, and the file to read.
text_cases <- list(
  DS = list(prefix = "dosages", corrupted = ".vcf.gz", read = ".vcf.gz"),
  GP = list(prefix = "dosages", corrupted = ".vcf.gz", read = ".vcf.gz", lines = gsub(" ", "\t", c(
    "##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c",
    "1 100 rs1 A G . . . GP 0.9,0.1,0 0,0.25,0.75 0,1,0",
    "1 200 rs2 C T . . . GP 0,0,1 . 0.2,0.3,0.5"
  ))),
  haps = list(prefix = "phased", corrupted = ".haps.gz", read = ".haps.gz"),
  pvar = list(prefix = "dosages", corrupted = ".pvar", read = ".pgen"),
  psam = list(prefix = "dosages", corrupted = ".psam", read = ".pgen"),
  sample = list(prefix = "layout1", corrupted = ".sample", read = ".bgen")
)

for (name in names(text_cases)) {
  test_that(paste("corrupted text gives an input error or valid dosages:", name), {
    withr::local_seed(1)
    case <- text_cases[[name]]
    prefix <- local_genotype_fixtures(case$prefix)
    path <- paste0(prefix, case$corrupted)
    bytes <- charToRaw(paste0(case$lines %||% readLines(path), "\n", collapse = ""))
    read_bytes <- function(bytes) {
      writeBin(bytes, path)
      tryCatch(
        suppressWarnings(read_all_dosages(paste0(prefix, case$read)), classes = "lapmap_warning"),
        lapmap_error_input = function(e) NULL, lapmap_error_too_large = function(e) NULL
      )
    }
    expected <- read_bytes(bytes)
    expect_true(is.matrix(expected))
    is_valid <- replicate(as.integer(Sys.getenv("LAPMAP_FUZZ_COUNT", "60")), {
      values <- read_bytes(mutate_bytes(bytes))
      # A list of variants or samples cannot change the dosages in a binary file.
      is.null(values) || if (case$read == case$corrupted) {
        all(values >= 0 & values <= 2, na.rm = TRUE)
      } else {
        identical(unname(values), unname(expected))
      }
    })
    expect_true(all(is_valid))
  })
}
