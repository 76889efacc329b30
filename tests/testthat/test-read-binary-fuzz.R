# Each case has the fixtures' `prefix`, the file to corrupt, and the file to read. The values of a
# file with checksums, or of one whose index is corrupted, must not change.
binary_cases <- list(
  list(prefix = "calls", corrupted = ".pgen"), list(prefix = "dosages", corrupted = ".pgen"),
  list(prefix = "zlib", corrupted = ".bgen", is_exact = TRUE),
  list(prefix = "layout1", corrupted = ".bgen", is_exact = TRUE),
  list(prefix = "zstd", corrupted = ".bgen"),
  list(prefix = "polyfun", corrupted = ".npz", is_exact = TRUE),
  list(prefix = "polyfun", corrupted = ".bcor", write = function(path) write_bcor(diag(4), path)),
  list(prefix = "ploidy", corrupted = ".bgen", write = function(path) {
    write_bgen_variant(path, c(1, 2, 3), c(0, 1, 0:4, rep(1, 9)), 3, 5, FALSE)
  }),
  list(prefix = "phased", corrupted = ".bgen.bgi", read = ".bgen"),
  list(prefix = "unphased", corrupted = ".bgen.bgi", read = ".bgen")
)
mutation_count <- as.integer(Sys.getenv("LAPMAP_FUZZ_COUNT", "60"))

# The values in `path`, or NULL if it is rejected.
read_binary_values <- function(path) {
  tryCatch(
    if (grepl("gen$", path)) {
      unname(read_all_dosages(path, if (grepl("phased", path)) as_regions("2", "region")))
    } else {
      read_ld(path)$values
    },
    lapmap_error_input = function(e) NULL, lapmap_error_too_large = function(e) NULL
  )
}

for (case in binary_cases) {
  name <- paste0(case$prefix, case$corrupted)
  test_that(paste("corruption gives an input error or valid values:", name), {
    withr::local_seed(1)
    prefix <- local_genotype_fixtures(case$prefix)
    path <- paste0(prefix, case$corrupted)
    if (!is.null(case$write)) case$write(path)
    bytes <- read_file_bytes(path)
    read_bytes <- function(bytes) {
      writeBin(bytes, path)
      read_binary_values(paste0(prefix, case$read %||% case$corrupted))
    }
    expected <- read_bytes(bytes)
    expect_true(is.matrix(expected))
    # A truncated index is not used.
    lengths <- unique(round(seq(1, length(bytes) - 1, length.out = mutation_count / 2)))
    truncated <- lapply(lengths, function(length) read_bytes(bytes[seq_len(length)]))
    expect_identical(unique(truncated), list(if (!is.null(case$read)) expected))
    is_valid <- replicate(mutation_count, {
      # Half of the mutations are in the header.
      offset <- sample(if (runif(1) < 0.5) min(length(bytes), 120) else length(bytes), 1)
      values <- read_bytes(replace(bytes, offset, as.raw(sample(c(0, 255, sample(255, 2)), 1))))
      is.null(values) || if (isTRUE(case$is_exact)) {
        identical(values, expected)
      } else {
        !grepl("gen", path) || all(values >= 0 & values <= 2, na.rm = TRUE)
      }
    })
    expect_true(all(is_valid))
  })
}
