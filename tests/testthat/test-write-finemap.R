stats <- read_sumstats(get_example_path("simulated.regenie.gz"))
fit <- fit_example_chromosome("1")
null_fit <- fit_example_chromosome("3")
sets <- credible_sets(fit)

test_that("the FINEMAP files contain the fit", {
  read_table <- function(path) read.table(path, header = TRUE)
  paths <- write_finemap(fit, file.path(withr::local_tempdir(), "fit"))
  snp <- read_table(paths[["snp"]])
  expect_equal(snp$prob, unname(sort(pip(fit), decreasing = TRUE)), tolerance = 1e-5)
  expect_equal(
    snp[c("rsid", "position", "allele2", "beta")],
    stats[snp$index, c("id", "position", "effect_allele", "beta")],
    tolerance = 1e-5, ignore_attr = TRUE
  )
  config <- read_table(paths[["config"]])
  expect_equal(strsplit(config$config[1:5], ","), top_models(fit, 5)$variants)
  cred <- read_table(paths[["cred"]])
  expect_equal(lapply(cred[c(2, 4)], function(x) c(na.omit(x))), sets$variants, ignore_attr = TRUE)
  expect_equal(unname(colSums(cred[c(3, 5)], na.rm = TRUE)), sets$coverage, tolerance = 1e-5)
  expect_equal(nrow(read_table(write_finemap(null_fit, tempfile())[["cred"]])), 0)
  expect_input_error(write_finemap(fit, file.path(tempfile(), "fit")), "could not be written")
})

test_that("ids with special characters are escaped as one text field", {
  ids <- c("=1+1", "a b,c\n#\"")
  fit_with_special_ids <- finemap(
    locus_summary(data.frame(id = ids, z = c(8, 7.9)), create_pair_ld(0.99))
  )
  paths <- write_finemap(fit_with_special_ids, tempfile())
  written <- read.table(paths[["snp"]], header = TRUE)$rsid
  expect_match(written, "^[%a-z][^ ,]+$")
  expect_equal(URLdecode(written), ids)
})
