test_that("regions are the same as text, a data frame, a BED file or a table", {
  expected <- as_regions(c("1:101-200", "X:1-50"), "regions")
  bed_rows <- c("chr1\t100\t200", "chrX\t0\t50")
  inputs <- list(
    data.frame(CHR = c("1E+00", "X"), Start = c(101, 1), stop = c(200, 50)),
    local_lines(bed_rows, ".bed"),
    local_lines(c("track name=loci", "# a note", paste0(bed_rows, "\t.\t0\t+\r"), ""), ".bed"),
    local_lines(c("chr \t start \t stop", gsub("\t", " \t ", bed_rows)), ".bed"),
    local_lines(c("\ufeff\"chr\",\"start\",\"end\"", "1,101,200", "X,1,50"), ".csv")
  )
  for (input in inputs) expect_equal(as_regions(input, "regions"), expected)
  named <- local_lines(paste0(bed_rows, c("\tgene A", "\tgene B")), ".bed")
  expect_equal(as_regions(named, "regions")$name, c("gene A", "gene B"))
})

test_that("a file that does not hold regions is an error", {
  expect_input_error(as_regions("absent.bed", "regions"), "does not exist")
  expect_input_error(as_regions(local_lines("1\t100", ".bed"), "regions"), "three columns")
  expect_input_error(as_regions(local_lines(c("1\t5\t9", "1\t10"), ".bed"), "regions"), "line 2")
  for (chromosome in c("#N/A", "", "\uff11")) {
    path <- local_lines(paste0(c(chromosome, "2"), "\t5\t9"), ".bed")
    expect_input_error(as_regions(path, "regions"), "must have a chromosome")
  }
  expect_input_error(as_regions(get_example_path("panel.bed"), "regions"), "not a table")
})
