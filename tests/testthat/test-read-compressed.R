lines <- c("SNP BETA SE", paste0("rs", 1:3000, " ", 1:3000 / 1000, " 0.05"))

compress_lines <- function(lines, program) {
  testthat::skip_if(!nzchar(Sys.which(program)), paste(program, "is not installed"))
  path <- withr::local_tempfile()
  system2(program, "-c", stdin = local_lines(lines), stdout = path)
  readBin(path, "raw", 1e6)
}

for (program in c("gzip", "bgzip", "zstd", "bzip2", "xz")) {
  test_that(paste(program, "files are read whole, and damage to them is an error"), {
    path <- withr::local_tempfile()
    read_bytes <- function(bytes) {
      writeBin(bytes, path)
      read_sumstats(path)
    }
    bytes <- compress_lines(lines, program)
    expected <- read_sumstats(local_lines(lines))
    expect_equal(read_bytes(bytes), expected)
    parts <- lapply(split(lines, seq_along(lines) > 1000), compress_lines, program)
    expect_equal(read_bytes(unlist(parts, use.names = FALSE)), expected)
    withr::local_seed(1)
    for (byte_count in c(length(bytes) - 1:4, sample(7:(length(bytes) - 1), 10))) {
      expect_input_error(read_bytes(bytes[seq_len(byte_count)]), "truncated")
    }
    for (index in sample(length(bytes), 30)) {
      damaged <- replace(bytes, index, xor(bytes[index], as.raw(sample(255, 1))))
      # Damage to an unused header field is harmless.
      stats <- tryCatch(read_bytes(damaged), lapmap_error_input = function(condition) expected)
      expect_equal(stats, expected)
    }
  })
}
