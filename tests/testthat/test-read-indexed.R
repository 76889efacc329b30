skip_if(!nzchar(Sys.which("tabix")), "tabix is not installed")

table <- withr::with_seed(1, {
  z <- rnorm(30000)
  data.frame(
    chromosome = rep(c("chr1", "chr23", "chrX"), each = 10000), id = paste0("rs", seq_along(z)),
    position = c(replicate(3, sort(sample(2e7, 10000)))), beta = round(z * 0.004, 4), se = 0.004,
    p = signif(2 * pnorm(-abs(z)), 4)
  )
})

write_bgzip <- function(table, path) {
  data.table::fwrite(table, sub("[.]gz$", "", path), sep = "\t", scipen = 9)
  system2("bgzip", c("-f", sub("[.]gz$", "", path)))
}

local_indexed_table <- function(flags = NULL, env = parent.frame()) {
  path <- file.path(withr::local_tempdir(.local_envir = env), "stats.tsv.gz")
  write_bgzip(table, path)
  system2("tabix", c("-s1 -b3 -e3 -S1", flags, path))
  path
}

for (flags in c("", "--csi", "--zero-based")) {
  test_that(paste("regions read through an index are those rows of the whole file:", flags), {
    path <- local_indexed_table(flags)
    whole <- read_sumstats(path)
    withr::local_seed(2)
    for (count in c(1, 1, 3, 40)) {
      rows <- sample(nrow(whole), count)
      regions <- data.frame(
        chromosome = whole$chromosome[rows], start = whole$position[rows],
        end = whole$position[rows] + sample(c(0, 1e5, 5e6, 1e12), count, TRUE, 4:1)
      )
      is_inside <- Reduce(`|`, Map(function(chromosome, start, end) {
        whole$chromosome == chromosome & whole$position >= start & whole$position <= end
      }, regions$chromosome, regions$start, regions$end))
      expect_equal(read_sumstats(path, regions), whole[is_inside, ], ignore_attr = "row.names")
    }
  })
}

test_that("an index avoids the rest of the file", {
  path <- local_indexed_table()
  expected <- read_sumstats(path, "1:1e7-2e7")
  bytes <- readBin(path, "raw", 1e7)
  writeBin(replace(bytes, length(bytes) %/% 2 + 0:9, as.raw(0)), path)
  expect_equal(read_sumstats(path, "1:1e7-2e7"), expected)
  expect_input_error(read_sumstats(path, "23"), "corrupt")
  writeBin(utils::head(bytes, -28), path)
  expect_input_error(read_sumstats(path, "1:1-1e6"), "truncated")
})

test_that("an index that is stale, truncated or for other columns is not used", {
  path <- local_indexed_table()
  index_path <- paste0(path, ".tbi")
  get_ids <- function(...) read_sumstats(path, "X:1-5e6", ...)$id
  expected <- table$id[table$chromosome == "chrX" & table$position <= 5e6]
  index <- readBin(index_path, "raw", 1e7)
  for (byte_count in c(10, length(index) %/% 2)) {
    writeBin(index[seq_len(byte_count)], index_path)
    expect_equal(get_ids(), expected)
  }
  writeBin(index, index_path)
  write_bgzip(table[-(1:5000), ], path)
  expect_equal(get_ids(), expected)
  write_bgzip(cbind(table, lifted = 2e7 - table$position), path)
  system2("tabix", c("-f -s1 -b3 -e3 -S1", path))
  expect_equal(
    get_ids(columns = c(position = "lifted")),
    table$id[table$chromosome == "chrX" & table$position >= 1.5e7]
  )
})
