# The time and memory of the whole CASP8 study: 300 data sets simulated, filtered, fitted and
# fine-mapped under both priors, and scenario 1 up to four causal variants.

library(lapmap)
source(system.file("study", "casp8.R", package = "lapmap"))
options(lapmap.threads = 2)

seconds <- rbind(
  scenarios = system.time(study <- run_study(casp8_panel, casp8_scenarios)),
  caps = system.time(pips_by_cap(study[[1]]$sets))
)
seconds <- cbind(elapsed = seconds[, "elapsed"], cpu = rowSums(seconds[, 1:2]))
print(round(rbind(seconds, total = colSums(seconds)), 1))
if (file.exists("/proc/self/status")) {
  writeLines(grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
}
