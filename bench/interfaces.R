# Times every exported function on small, typical and large inputs, against an alternative.
#
#   LAPMAP_DATA=<directory> Rscript bench/interfaces.R [--markdown] [PATTERN]
#
# PATTERN is a regular expression that selects calls. --markdown prints the tables of the speed
# vignette, which omit the small and large inputs. Times are elapsed milliseconds on two threads,
# and "Rust" is the percentage spent in lapmap's compiled code.
library(lapmap)
source("bench/interface-inputs.R")
source("bench/timing.R")
options(cli.progress_show_after = Inf, lapmap.threads = 2, warn = -1, width = 200)
data.table::setDTthreads(2)
fread <- data.table::fread
suppressPackageStartupMessages(library(susieR))

# Each entry is a call and, optionally, the alternative to compare it with.
jobs <- list(
  alist(read_sumstats(gwas_file), fread(gwas_file)),
  alist(read_sumstats(gwas_gz), fread(cmd = gunzip)),
  alist(read_ld(ld_file), fread(ld_file)),
  alist(read_ld(vcf_file), fread(vcf_file)),
  alist(read_panel(vcf_file), fread(vcf_file)),
  alist(read_panel(hap_file), fread(hap_file)),
  alist(locus_summary(stats, ld, 1e5)),
  alist(locus_summary(alleles, allele_ld, 1e5)),
  alist(locus_summary(alleles, vcf_file, 1e5)),
  alist(locus_joint(z, precision), chol(precision)),
  alist(locus_genotypes(genotypes, trait), crossprod(scale(genotypes))),
  alist(finemap(locus), susie_rss(z, ld, 1e5)),
  alist(finemap(locus_summary(weak, ld, 1e5)), run_susie(weak, ld, 1e5)),
  alist(finemap(locus_summary(huge, ld, 1e6)), run_susie(huge, ld, 1e6)),
  alist(finemap(locus_summary(biobank, ld, 1e6)), run_susie(biobank, ld, 1e6)),
  alist(finemap(locus_summary(perfect, perfect_ld, 1e5)), run_susie(perfect, perfect_ld, 1e5)),
  alist(finemap(locus, prior_gaussian())),
  alist(finemap(locus, prior_t())),
  alist(finemap(locus, max_causal = 2)),
  alist(finemap_loci(loci), lapply(loci, finemap)),
  alist(finemap_loci(alleles, allele_ld, "1", 1e5)),
  alist(prior_sensitivity(locus, lambda = c(3, 7, 20))),
  alist(choose_max_causal(locus, max_causal = 2)),
  alist(laplace_mv(size, z, precision, 1, 0.1, 1, FALSE)),
  alist(gauss_mv(size, z, precision, 1, 25, 1, FALSE)),
  alist(log_bayes_factor(locus, 1:3, prior_laplace(7))),
  alist(marginal_log_bayes_factor(stats$beta, stats$se, prior_laplace(7))),
  alist(prior_normal_gamma()),
  alist(prior_mixture(c(0.7, 0.3), c(0.01, 0.1))),
  alist(estimate_lambda(hits, 0.01, 100)),
  alist(credible_sets(fit), susie_get_cs(susie, Xcorr = ld)),
  alist(credible_variants(fit)),
  alist(pip(fit), susie_get_pip(susie)),
  alist(coef(fit), susie_get_posterior_mean(susie)),
  alist(size_posterior(fit)),
  alist(top_models(fit)),
  alist(posterior_samples(fit), susie_get_posterior_samples(susie, 1000)),
  alist(capture.output(fit), capture.output(summary(susie))),
  alist(ggplot2::ggplot_build(plot(fit))),
  alist(as_susie(fit)),
  alist(write_finemap(fit, prefix)),
  alist(blip(fit)),
  alist(blip_candidates(fit)),
  alist(kelp(groups, knockoffs)),
  alist(filter_variants(panel), crossprod(scale(panel))),
  alist(simulate_case_control(panel, 5, 1.3, 1000, 1000)),
  alist(regress_marginal(genotypes, case), fit_glm_marginal(genotypes, case)),
  alist(regress_joint(cohort, outcome), fit_glm_joint(cohort, outcome)),
  alist(average_roc(scores, 1:2), run_rocr(scores, 1:2, "tpr", "fpr")),
  alist(partial_auc(scores, 1:2), run_rocr(scores, 1:2, "auc", fpr.stop = 0.05))
)

# Each entry is a variant count, a repetition count, a call and, optionally, its alternative.
single_jobs <- list(
  alist(10, 10000, laplace_mv(size, z, precision, 2, 0.1, c(0.5, 0.5), FALSE)),
  alist(10, 10000, locus_summary(stats, ld, 1e5)),
  alist(10, 10000, finemap(locus, max_causal = 2)),
  alist(10, 200, finemap(locus_summary(stats, ld, 1e5)), susie_rss(z, ld, 1e5)),
  alist(NA, 10, lapply(real_files, read_sumstats), lapply(real_files, fread)),
  alist(20000, 1, locus_summary(stats, ld, 1e5)),
  alist(20000, 1, locus_summary(alleles, allele_ld, 1e5))
)

run_susie <- function(stats, ld, n) susie_rss(bhat = stats$beta, shat = stats$se, R = ld, n = n)
fit_glm_joint <- function(x, y) stats::glm.fit(cbind(1, x), y, family = stats::binomial())
fit_glm_marginal <- function(x, y) apply(x, 2, fit_glm_joint, y)
run_rocr <- function(scores, causal, ...) {
  ROCR::performance(ROCR::prediction(scores, array(row(scores) %in% causal, dim(scores))), ...)
}

untimed <- setdiff(getNamespaceExports("lapmap"), all.names(as.expression(unlist(jobs))))
if (length(untimed) > 0) stop("No job calls ", toString(untimed), ".")

rust_seconds <- 0
get_rust_value <- lapmap:::get_rust_value
utils::assignInNamespace("get_rust_value", ns = "lapmap", function(reply, ...) {
  start <- unclass(Sys.time()) - rust_seconds
  force(reply)
  rust_seconds <<- unclass(Sys.time()) - start
  get_rust_value(reply, ...)
})

# Milliseconds per call, and the percentage in Rust. Calls under 1 s are warmed up and repeated.
measure_call <- function(call, inputs, repeats = 1) {
  if (is.null(call)) {
    return(c(NA_real_, NA_real_))
  }
  mget(intersect(all.vars(call), names(inputs)), inputs)
  run <- function() for (k in seq_len(repeats)) eval(call, inputs)
  time_call <- function(...) {
    rust_seconds <<- 0
    start <- Sys.time()
    ms <- 1000 * measure_seconds(run, ...) / repeats
    c(ms, 100 * rust_seconds / as.numeric(Sys.time() - start, units = "secs"))
  }
  first <- time_call(1, 0)
  if (first[1] * repeats > 1000) first else time_call(3, 0.02)
}

format_call <- function(call) if (is.null(call)) "" else deparse1(call)
format_number <- function(x) {
  if (is.na(x)) "" else format(signif(x, 2), big.mark = ",", scientific = FALSE)
}

time_job <- function(job, inputs, repeats = 1) {
  peer <- job[2][[1]]
  times <- suppressMessages(vapply(list(job[[1]], peer), measure_call, numeric(2), inputs, repeats))
  data.frame(
    Call = format_call(job[[1]]), ms = format_number(times[1, 1]),
    Rust = sprintf("%.0f%%", times[2, 1]),
    Peer = format_call(peer), "Peer's ms" = format_number(times[1, 2]), check.names = FALSE
  )
}

print_table <- function(table, markdown) {
  is_code <- names(table) %in% c("Call", "Peer")
  if (markdown) {
    table[is_code] <- lapply(table[is_code], function(x) sub("(.+)", "`\\1`", x))
    separator_row <- ifelse(is_code, "---", "--:")
    rows <- apply(
      rbind(names(table), separator_row, trimws(as.matrix(table))), 1, paste, collapse = " | "
    )
    writeLines(c(paste("|", rows, "|"), ""))
  } else {
    table$Peer <- sub("[(].*", "", table$Peer)
    table[is_code] <- lapply(table[is_code], format)
    print(table, row.names = FALSE)
  }
}

arguments <- commandArgs(TRUE)
markdown <- "--markdown" %in% arguments
pattern <- c(setdiff(arguments, "--markdown"), "")[1]
jobs <- Filter(function(job) grepl(pattern, format_call(job[[1]])), jobs)
single_jobs <- Filter(function(job) grepl(pattern, format_call(job[[3]])), single_jobs)

set.seed(3)
european_genotypes <- do.call(cbind, lapply(c("IFIH1", "CTLA4", "APOE"), read_panel_genotypes))
european_genotypes <- european_genotypes[
  , !colSums(european_genotypes) %in% c(0, 2 * nrow(european_genotypes))
]

if (length(jobs) > 0) {
  sizes <- if (markdown) 400 else c(10, 400, 4000)
  tables <- lapply(sizes, function(size) {
    do.call(rbind, lapply(jobs, time_job, new_inputs(size, european_genotypes)))
  })
  table <- tables[[1]]
  for (column in c("ms", "Rust", "Peer's ms")) {
    cells <- lapply(tables, function(table) format(table[[column]], justify = "right"))
    table[[column]] <- do.call(paste, c(cells, sep = "  "))
  }
  if (!markdown) cat("Each column of figures is for", toString(sizes), "variants.\n")
  print_table(table, markdown)
}

if (length(single_jobs) > 0) {
  sizes <- vapply(single_jobs, function(job) as.double(job[[1]]), 0)
  # The largest LD matrix is computed from 50 samples, to limit setup time.
  inputs <- lapply(unique(sizes), function(size) {
    use_simulated <- isTRUE(size > ncol(european_genotypes))
    new_inputs(
      size, if (use_simulated) matrix(stats::rbinom(50 * size, 2, 0.5), 50) else european_genotypes
    )
  })
  rows <- Map(function(job, inputs) {
    cbind(
      time_job(job[-(1:2)], inputs, job[[2]]), Variants = format_number(job[[1]]),
      Calls = format_number(job[[2]])
    )
  }, single_jobs, inputs[match(sizes, unique(sizes))])
  print_table(do.call(rbind, rows)[c(1, 6, 7, 2:5)], markdown)
}
