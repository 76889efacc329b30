# blip() on the problems in $LAPMAP_DATA/blip, against their known optima and, where the Python
# that $PYTHON names has it, against pyblip. Times are CPU seconds, without reading the files.
#   LAPMAP_DATA=... PYTHON=... Rscript bench/blip-solver.R
library(lapmap)
directory <- file.path(Sys.getenv("LAPMAP_DATA"), "blip")
problems <- read.delim(file.path(directory, "expected.tsv"))

read_sets <- function(name) {
  table <- read.delim(file.path(directory, name), colClasses = c(members = "character"))
  table$variants <- lapply(strsplit(table$members, ",", fixed = TRUE), as.integer)
  table[names(table) != "members"]
}

read_samples <- function(case) {
  draws <- read_sets(paste0(case, ".samples.tsv.gz"))$variants
  samples <- matrix(0, length(draws), max(unlist(draws)))
  samples[cbind(rep(seq_along(draws), lengths(draws)), unlist(draws))] <- 1
  samples
}

read_peak_megabytes <- function() {
  status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status")
  as.numeric(gsub("\\D", "", grep("^VmHWM", status, value = TRUE))) / 1024
}

largest <- read_sets("gw400_large.tsv.gz")
seconds <- system.time(blip(largest, q = 0.1))[["elapsed"]]
cat(sprintf(
  "%d groups: %.2f s; the whole R process peaked at %.0f MB\n",
  nrow(largest), seconds, read_peak_megabytes()
))

for (case in unique(problems$case)) {
  candidates <- read_sets(paste0(case, ".tsv.gz"))
  for (row in which(problems$case == case)) {
    # The FWER needs the samples, so there the time includes making the candidates.
    x <- if (problems$error[row] == "fwer") read_samples(case) else candidates
    time <- system.time(discoveries <- blip(x, problems$q[row], problems$error[row]))
    problems[row, c("power", "gap", "seconds")] <-
      list(
        sum((1 - discoveries$pep) / lengths(discoveries$variants)), attr(discoveries, "gap"),
        sum(time[1:2])
      )
  }
}

is_fwer <- problems$error == "fwer"
cat(sprintf(
  "Largest distance from the optimum on the %d rows that are not fwer: %.1e; %d proven\n",
  sum(!is_fwer), max(abs(problems$power - problems$optimum)[!is_fwer]),
  sum(problems$gap[!is_fwer] == 0)
))

python <- Sys.getenv("PYTHON", "python3")
has_pyblip <- nzchar(Sys.which(python)) &&
  system2(python, c("-c", shQuote("import pyblip")), stderr = FALSE) == 0
if (has_pyblip) {
  driver <- "bench/blip-pyblip.py"
  lines <- system2(python, shQuote(c(driver, directory)), stdout = TRUE)
  peer <- read.table(text = grep("^result", lines, value = TRUE))
  problems[c("peer_power", "peer_seconds")] <- peer[2:3]
  completed <- problems[!is.na(problems$peer_seconds), ]
  cat(sprintf(
    "pyblip ran %d rows in %.1f s, and lapmap those in %.2f s: %.0f times; minimum ratio %.1f\n",
    nrow(completed), sum(completed$peer_seconds), sum(completed$seconds),
    sum(completed$peer_seconds) / sum(completed$seconds),
    min(completed$peer_seconds / completed$seconds)
  ))
  print(aggregate(cbind(seconds, peer_seconds) ~ case, problems, sum, na.action = na.pass))
}
columns <- c("case", "error", "q", "optimum", "pyblip_power", "power", "gap", "seconds")
options(width = 130)
print(problems[c(columns, if (has_pyblip) c("peer_power", "peer_seconds"))], digits = 7)
