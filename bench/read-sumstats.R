# read_sumstats() on a simulated REGENIE file of 10 million rows, beside data.table::fread() and
# tabix, on two threads. Usage: Rscript bench/read-sumstats.R DIRECTORY [ROUNDS [ROWS]]
# The files take 1.2 GB in DIRECTORY, and are reused. Each whole file is read in a new process.

source("bench/timing.R")
arguments <- commandArgs(trailingOnly = TRUE)
path <- file.path(arguments[1], "simulated.regenie")
compressed_path <- paste0(path, ".gz")
round_count <- if (length(arguments) > 1) as.integer(arguments[2]) else 3
total_row_count <- if (length(arguments) > 2) as.double(arguments[3]) else 1e7
options(lapmap.threads = 2, cli.progress_show_after = Inf)
# OpenMP hangs in a forked process once its parent has used threads.
data.table::setDTthreads(1)

write_chromosome <- function(chromosome, row_count = total_row_count / 20) {
  frequency <- stats::runif(row_count, 0.01, 0.99)
  se <- 1 / sqrt(2 * frequency * (1 - frequency) * 4e5)
  z <- stats::rnorm(row_count)
  first <- sample(4, row_count, TRUE)
  bases <- rep(c("A", "C", "G", "T"), 2)
  data.table::fwrite(sep = "\t", append = chromosome > 1, file = path, x = list(
    CHROM = rep(chromosome, row_count), GENPOS = sort(sample.int(15e7, row_count)),
    ID = paste0("rs", 20L * sample.int(4e7, row_count) + chromosome), ALLELE0 = bases[first],
    ALLELE1 = bases[first + sample(3, row_count, TRUE)], A1FREQ = signif(frequency, 6),
    N = rep(400000L, row_count), TEST = rep("ADD", row_count), BETA = signif(z * se, 6),
    SE = signif(se, 6), CHISQ = signif(z^2, 6),
    LOG10P = signif(-log10(2 * stats::pnorm(-abs(z))), 6)
  ))
}

if (!file.exists(paste0(compressed_path, ".tbi"))) {
  set.seed(1)
  for (chromosome in 1:20) write_chromosome(chromosome)
  system2("bgzip", c("-@2 -l2 -c", shQuote(path)), stdout = compressed_path)
  system2("tabix", c("-s1 -b2 -e2 -S1", shQuote(compressed_path)))
}

# The elapsed seconds, CPU seconds and peak megabytes of `call` in a forked process.
measure_call <- function(call) {
  parallel::mccollect(parallel::mcparallel({
    data.table::setDTthreads(2)
    timing <- NULL
    megabytes <- measure_peak_megabytes(function() timing <<- system.time(eval(call)))
    c(seconds = timing[["elapsed"]], cpu_seconds = sum(timing[-3]), megabytes = megabytes)
  }))[[1]]
}

calls <- alist(
  data.table::fread(path, showProgress = FALSE), lapmap::read_sumstats(path),
  # Ids become R strings on access, and anyNA() accesses all of them.
  anyNA(lapmap::read_sumstats(path)$id),
  lapmap::read_sumstats(path, "7"), lapmap::read_sumstats(path, c("1:1-1e6", "20:1e8-101e6"))
)
invisible(loadNamespace("lapmap"))
results <- replicate(round_count, t(sapply(calls, measure_call)))
print(data.frame(call = sapply(calls, deparse1), signif(apply(results, 1:2, stats::median), 3)))

data.table::setDTthreads(2)
for (region in c("7:50000000-51000000", "7:50000000-53000000")) {
  command <- paste("tabix", shQuote(compressed_path), region)
  readers <- list(
    function() lapmap::read_sumstats(compressed_path, region),
    function() data.table::fread(cmd = command)
  )
  stopifnot(identical(readers[[1]]()$id, readers[[2]]()[[3]]))
  seconds <- replicate(5 * round_count, sapply(readers, measure_seconds, rounds = 1))
  milliseconds <- signif(1000 * apply(seconds, 1, stats::median), 3)
  cat(region, "in", milliseconds[1], "ms; tabix and fread() in", milliseconds[2], "ms\n")
}
