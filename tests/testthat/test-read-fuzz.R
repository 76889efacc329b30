fuzz_cases <- get_fuzz_cases()

for (format in names(fuzz_cases)) {
  test_that(paste("a corrupted file is read correctly or gets an input error:", format), {
    withr::local_seed(1)
    expect_null(find_fuzz_failures(fuzz_cases[[format]], 40))
  })

  test_that(paste("the fuzz test detects a wrong value:", format), {
    case <- fuzz_cases[[format]]
    case$read <- function(directory) -fuzz_cases[[format]]$read(directory)
    expect_error(find_fuzz_failures(case, 0), "is not TRUE")
  })
}
