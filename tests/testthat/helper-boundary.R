# Returns a copy of the package's functions in which `.Call()` is `interceptor`.
intercept_native_calls <- function(interceptor) {
  namespace <- asNamespace("lapmap")
  package <- new.env(parent = namespace)
  for (name in ls(namespace)) {
    object <- namespace[[name]]
    if (is.function(object) && identical(environment(object), namespace)) {
      # as.function() discards the bytecode, in which .Call() is inlined.
      package[[name]] <- as.function(c(formals(object), list(body(object))), package)
    }
  }
  package$.Call <- interceptor
  package
}

# Calls exported functions of `package`, on small inputs, until each entry point has run.
call_entry_points <- function(package) {
  withr::local_seed(1)
  withr::local_options(lapmap.threads = 2)
  directory <- withr::local_tempdir()
  write_lines <- function(name, lines) {
    writeLines(lines, file.path(directory, name))
    file.path(directory, name)
  }

  genotypes <- matrix(stats::rbinom(600, 2, 0.4), 200, dimnames = list(NULL, paste0("rs", 1:3)))
  phenotype <- stats::rbinom(200, 1, stats::plogis(2 * genotypes[, 1] - 2))
  covariates <- cbind(age = stats::rnorm(200))
  package$regress_joint(genotypes, phenotype, covariates)
  package$locus_genotypes(genotypes, phenotype, covariates)
  package$filter_variants(genotypes)
  package$simulate_case_control(diag(9), 1, 2, 5, 5)

  locus <- package$locus_joint(c(6, 0, 1), diag(3))
  fit <- package$finemap(locus)
  package$finemap(package$combine_studies(list(a = locus, b = package$locus_joint(3:1, diag(3)))))
  package$blip(fit)
  package$reweight_fit(fit, c(1, 0.5, 1.5), 1, locus, 2)
  package$compute_second_moments(fit$models, 3)
  package$blip(fit, error = "fwer")
  package$discover_regions(data.frame(sample = 1:4, x = c(1, 1, 2, 1)))
  package$compute_knockoff_statistics(locus, 0.5)
  package$log_bayes_factor(locus, 1:2, package$prior_laplace(1))
  package$marginal_log_bayes_factor(1, 0.2, package$prior_laplace(1))
  package$laplace_mv(3, c(6, 0, 1), diag(3), 2, 1, c(1, 1, 1), TRUE)

  sumstats <- package$read_sumstats(write_lines("sumstats.txt", c(
    "id chromosome position effect_allele other_allele beta se p",
    "rs1 1 100 A G 4.3 0.1 1e-403", "rs2 1 200 C T 0.1 0.1 0.32", "rs3 1 300 A C 0.2 0.1 0.046"
  )))
  package$parse_ids(c("1:100:A:G", "rs2"))
  package$read_ld(write_lines("square.ld", c("id,a,b", "a,1,0.5", "b,0.5,1")))
  package$read_ld(write_lines("triangle.ld", c("1", "0.5 1", "0.1 0 1")))
  vcf_path <- write_lines("panel.vcf", gsub(" ", "\t", c(
    "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d",
    "1 100 rs1 G A . . . GT 0|1 1|1 0|0 0|1", "1 200 rs2 T C . . . GT 1|1 0|1 0|0 0|0"
  )))
  package$read_panel(vcf_path)
  package$as.matrix.lapmap_ld(package$read_ld(vcf_path))
  phased_path <- write_lines("phased.vcf", sub("0|1", "1|0", readLines(vcf_path), fixed = TRUE))
  package$as.matrix.lapmap_ld(package$read_ld(phased_path))
  package$read_dosages(package$read_ld(get_genotype_fixture("zlib.bgen")), 1)
  package$read_ld(get_genotype_fixture("polyfun.npz"), region = "2:1-20000")
  asymmetric_ld <- matrix(c(1, 0.01, NA, 0.0101, 1, NA, NA, NA, 1), 3)
  suppressMessages(suppressWarnings(package$locus_summary(sumstats, asymmetric_ld, n = 1e5)))
  package$.Call(asNamespace("lapmap")$wrap__available_threads)
  package$hash_bytes(raw(3))

  # An error, with the indices of variants.
  try(package$regress_marginal(replace(genotypes, 1, Inf), phenotype), silent = TRUE)
}

# Returns the arguments, starting with the symbol, of the first call that `code(package)` makes to
# the entry point `name`, without running that entry point.
capture_native_call <- function(name, code) {
  package <- intercept_native_calls(function(symbol, ...) {
    if (symbol$name == name) rlang::signal("", "native_call", arguments = list(symbol, ...))
    .Call(symbol, ...)
  })
  tryCatch(code(package), native_call = function(condition) condition$arguments)
}
