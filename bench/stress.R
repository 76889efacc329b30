# Tests every long-running call in a forked worker, under SIGINT and under memory limits, and fuzzes
# the parsers. All inputs are simulated. Prints one line per case, and fails if any case fails.
# Requires Linux, prlimit (util-linux) and about 4 GB. Run from the repository root:
#
#   Rscript bench/stress.R [PATTERN that selects calls]
library(lapmap)
source("tests/testthat/helper-fuzz.R")
options(lapmap.threads = 2, cli.progress_show_after = Inf)
pattern <- c(commandArgs(TRUE), "")[1]

interrupt_delays <- c(0.15, 0.6, 1.5)
# Two threads reserve 192 MB of the headroom.
headroom_megabytes <- c(205, 260, 400, 600)

build_ar1_ld <- function(p) stats::toeplitz((-0.9)^(seq_len(p) - 1))

compute_z_scores <- function(ld) {
  signals <- round(seq(1, ncol(ld), length.out = 8))
  data.frame(id = paste0("v", seq_len(ncol(ld))), z = drop(ld[, signals] %*% rep(5, 8)))
}

# Runs in a fork, like every lapmap call here, because later forks would inherit the threads'
# memory.
build_ar1_locus <- function(p) {
  ld <- build_ar1_ld(p)
  run_in_fork(locus_summary(compute_z_scores(ld), ld, ld_size = Inf))$value
}

simulate_study <- function(sample_count, p) {
  calls <- rep_len(sample(c(0:2, 0:2, 0:2, NA), 1e6 + 3, TRUE), sample_count * p)
  list(genotypes = matrix(calls, sample_count), phenotype = stats::rbinom(sample_count, 1, 0.5))
}

write_file <- function(lines, extension, path = tempfile()) {
  data.table::fwrite(list(lines), paste0(path, extension), quote = FALSE)
  paste0(path, extension)
}

# Every site has the same calls, which the reader does not exploit.
write_vcf <- function(sample_count, p) {
  path <- tempfile(fileext = ".vcf")
  header <- c(
    "#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", 1:sample_count
  )
  calls <- paste(sample(c("0|0", "0|1", "1|1"), sample_count, TRUE), collapse = "\t")
  sites <- list(1, 1:p, paste0("v", 1:p), "A", "G", ".", ".", ".", "GT", calls)
  writeLines(paste(header, collapse = "\t"), path)
  data.table::fwrite(lapply(sites, rep_len, p), path, TRUE, sep = "\t", quote = FALSE)
  path
}

write_bed <- function(sample_count, p) {
  prefix <- tempfile()
  write_file(paste(1, paste0("v", 1:p), 0, 1:p, "A", "G"), ".bim", prefix)
  write_file(paste(1:sample_count, 1:sample_count, 0, 0, 0, -9), ".fam", prefix)
  calls <- rep_len(as.raw(sample(0:255, 1e5 + 3, TRUE)), sample_count / 4 * p)
  writeBin(c(as.raw(c(0x6c, 0x1b, 1)), calls), paste0(prefix, ".bed"))
  prefix
}

# Each entry returns a function and its arguments; `select_size` chooses the small or large input.
calls <- list(
  sampler = function(select_size) {
    list(
      finemap, build_ar1_locus(select_size(200, 3000)), method = "sample",
      tol = select_size(0.01, 1e-5), seed = 1
    )
  },
  enumeration = function(select_size) {
    list(finemap, build_ar1_locus(select_size(20, 200)), max_causal = 5, method = "enumerate")
  },
  laplace_mv = function(select_size) {
    p <- select_size(12, 80)
    list(laplace_mv, p, sin(1:p), 9 * build_ar1_ld(p), 5, 7.1, rep(1, 5), FALSE)
  },
  locus_joint = function(select_size) {
    list(locus_joint, sin(1:select_size(50, 7000)), build_ar1_ld(select_size(50, 7000)))
  },
  locus_summary = function(select_size) {
    ld <- build_ar1_ld(select_size(600, 7000))
    list(locus_summary, compute_z_scores(ld), replace(ld, upper.tri(ld), 0))
  },
  read_ld = function(select_size) {
    path <- tempfile(fileext = ".ld")
    data.table::fwrite(
      as.data.frame(round(build_ar1_ld(select_size(50, 6000)), 4)), path, col.names = FALSE
    )
    list(read_ld, path)
  },
  read_ld_triangle = function(select_size) {
    rows <- vapply(
      seq_len(select_size(50, 7000)) - 1, function(k) paste0(strrep("-0.1 ", k), 1), ""
    )
    list(read_ld, write_file(rows, ".ld"))
  },
  read_sumstats = function(select_size) {
    p <- select_size(100, 3e6)
    path <- tempfile(fileext = ".csv")
    data.table::fwrite(list(id = 1:p, beta = round(stats::rnorm(p), 4), se = rep(1, p)), path)
    list(read_sumstats, path)
  },
  bed = function(select_size) {
    p <- select_size(100, 6000)
    stats <- data.frame(id = paste0("v", 1:p), z = stats::rnorm(p))
    list(locus_summary, stats, write_bed(select_size(100, 20000), p))
  },
  vcf = function(select_size) list(read_ld, write_vcf(select_size(100, 10), select_size(100, 2e6))),
  read_panel_vcf = function(select_size) {
    list(read_panel, write_vcf(select_size(100, 2500), select_size(100, 20000)))
  },
  read_panel_hap = function(select_size) {
    p <- select_size(100, 8000)
    prefix <- tempfile()
    write_file(c("id position a0 a1", paste(1:p, 1:p, "A G")), ".legend", prefix)
    list(read_panel, write_file(rep(paste(rep(0:1, p / 4), collapse = " "), p), ".hap", prefix))
  },
  regress_marginal = function(select_size) {
    sample_count <- select_size(500, 20000)
    covariates <- matrix(stats::rnorm(10 * sample_count), sample_count)
    c(regress_marginal, simulate_study(sample_count, select_size(20, 2000)), list(covariates))
  },
  regress_joint = function(select_size) {
    c(regress_joint, simulate_study(select_size(500, 8000), select_size(20, 4000)))
  },
  locus_genotypes = function(select_size) {
    c(locus_genotypes, simulate_study(select_size(500, 8000), select_size(20, 5000)))
  },
  simulate_case_control = function(select_size) {
    list(simulate_case_control, casp8_panel, "sim51", 1.3, select_size(500, 2e5), 500, seed = 1)
  },
  blip = function(select_size) {
    draws <- select_size(500, 20000)
    at <- round(stats::rnorm(40 * draws, rep(25 * 1:40, each = draws), 3))
    list(blip, replace(matrix(FALSE, draws, 1050), cbind(1:draws, at), TRUE), error = "fwer")
  },
  kelp = function(select_size) {
    p <- select_size(1000, 5e5)
    statistics <- lapply(c(1, 2, 4), function(k) stats::rnorm(p / k) + 8 * (1:(p / k) %% 3 == 0))
    list(kelp, lapply(c(1, 2, 4), function(k) rep(1:(p / k), each = k)), statistics)
  },
  finemap_loci = function(select_size) {
    list(
      finemap_loci, rep(list(build_ar1_locus(select_size(50, 1000))), select_size(2, 2000)),
      seed = 1
    )
  }
)

run_call <- function(call) suppressMessages(suppressWarnings(do.call(call[[1]], call[-1])))

is_usable <- function() abs(sum(size_posterior(finemap(locus_joint(1:3, diag(3))))) - 1) < 1e-9

# Evaluates `code` in a fork that receives SIGINT after `delay`. `value` is NULL on a crash or
# timeout.
run_in_fork <- function(code, delay = NULL) {
  job <- parallel::mcparallel({
    # R prints an empty line for each SIGINT.
    sink(file(nullfile(), "w"), type = "message")
    code
  })
  collect_result <- function(seconds) suppressWarnings(parallel::mccollect(job, FALSE, seconds))
  result <- if (!is.null(delay)) collect_result(delay)
  sent <- Sys.time()
  if (is.null(result)) {
    if (!is.null(delay)) tools::pskill(job$pid, tools::SIGINT)
    result <- collect_result(60)
    if (is.null(result)) tools::pskill(job$pid, tools::SIGKILL)
  }
  list(value = result[[1]], sent = sent)
}

# Seconds from SIGINT to its handler: NA if the call finished first, Inf if R crashed or is
# unusable.
measure_interrupt_latency <- function(delay, call) {
  fork <- run_in_fork(delay = delay, {
    # R may handle SIGINT only after the call has returned.
    stopped <- tryCatch(
      is.null(list(run_call(call), Sys.sleep(0.01))), interrupt = function(e) TRUE
    )
    list(stopped = stopped, at = Sys.time(), usable = is_usable())
  })
  if (!is.list(fork$value) || !fork$value$usable) {
    return(Inf)
  }
  if (fork$value$stopped) as.double(fork$value$at - fork$sent, units = "secs") else NA
}

limit_memory <- function(headroom) {
  used <- as.double(gsub("\\D", "", grep("VmSize", readLines("/proc/self/status"), value = TRUE)))
  system2("prlimit", sprintf("--pid %d --as=%.0f:", Sys.getpid(), 1024 * used + 2^20 * headroom))
}

# The outcome of `call` with `headroom` MB of free address space; "ran" if it finishes or is
# interrupted.
run_with_memory_limit <- function(headroom, call) {
  outcome <- run_in_fork(delay = 1, {
    outcome <- tryCatch(
      if (!is.null(list(limit_memory(headroom), run_call(call)))) "ran",
      interrupt = function(e) "ran", lapmap_error_too_large = function(e) "refused",
      lapmap_error = function(e) "FAULT", error = function(e) "R's error"
    )
    restore_limit <- function(...) {
      if (limit_memory(1e6) == 0 && is_usable()) outcome else "UNUSABLE"
    }
    # SIGINT may arrive after the call has returned.
    tryCatch(c(restore_limit(), Sys.sleep(0)), interrupt = restore_limit)
  })$value
  if (is.character(outcome)) outcome else "CRASH"
}

passed <- logical()
report_result <- function(name, check_name, ok, detail = "") {
  cat(sprintf("%-4s %-21s %-7s %s\n", if (ok) "ok" else "FAIL", name, check_name, detail))
  passed <<- c(passed, ok)
}

for (name in grep(pattern, names(calls), value = TRUE)) {
  set.seed(1)
  call <- calls[[name]](function(small, large) small)
  is_identical <- run_in_fork(identical(run_call(call), run_in_fork(run_call(call))$value))$value
  report_result(name, "fork", isTRUE(is_identical))
  call <- calls[[name]](function(small, large) large)
  invisible(gc())
  latency <- max(vapply(interrupt_delays, measure_interrupt_latency, 0, call), -Inf, na.rm = TRUE)
  report_result(
    name, "Ctrl-C", latency > -Inf && latency < 1.5, sprintf("stopped within %.2f s", latency)
  )
  outcomes <- vapply(headroom_megabytes, run_with_memory_limit, "", call)
  survived <- outcomes %in% c("ran", "refused", "R's error")
  report_result(name, "memory", all(survived), toString(outcomes))
  unlink(dir(tempdir(), full.names = TRUE))
}

samples <- if (grepl(pattern, "fuzz")) get_fuzz_cases()
for (name in names(samples)) {
  set.seed(2)
  failures <- find_fuzz_failures(samples[[name]], 300)
  report_result(name, "fuzz", is.null(failures), c(failures, "300 corrupted copies")[1])
}
quit(status = !all(passed))
