# False sets, power and time of combine_studies() on simulated ancestries, beside MultiSuSiE.
#
#   LAPMAP_SIMULATION=<directory of designs.R> \
#     Rscript bench/studies.R LOCI PEER_LOCI DESIGNS <region directory>...
#
# Each region has LOCI loci for each design that the regular expression DESIGNS matches. MultiSuSiE
# is run on the first PEER_LOCI of them, by `python3` with that package on its path. Each method has
# one thread.
cache <- new.env()
sys.source("bench/design-loci.R", cache)
simulator <- cache$load_simulator()
arguments <- commandArgs(trailingOnly = TRUE)
locus_count <- as.integer(arguments[1])
peer_count <- as.integer(arguments[2])
design_names <- grep(arguments[3], names(simulator$study_designs), value = TRUE)
options(lapmap.threads = 1, cli.progress_show_after = Inf, width = 140)

run_lapmap <- function(locus, seed) {
  time <- system.time(gcFirst = FALSE, suppressWarnings(suppressMessages({
    studies <- lapply(locus$studies, function(study) {
      lapmap::locus_summary(study$stats, study$ld, ld_size = study$ld_size)
    })
    fit <- lapmap::finemap(lapmap::combine_studies(studies), seed = seed)
    sets <- lapmap::credible_sets(fit)$variants
  })))
  scores <- simulator$score_discoveries(sets, lapmap::pip(fit), locus$causal)
  c(scores[c("sets", "false", "power")], cpu_seconds = time[["user.self"]] + time[["sys.self"]])
}

# The loci of one design and region have the same LD, which is written once.
run_multisusie <- function(loci) {
  directory <- withr::local_tempdir()
  studies <- loci[[1]]$studies
  ids <- unique(unlist(lapply(studies, function(study) study$stats$id)))
  indices <- lapply(studies, function(study) match(ids, study$stats$id))
  write_doubles <- function(name, values) writeBin(as.double(values), file.path(directory, name))
  write_doubles("n", vapply(studies, `[[`, 0, "n"))
  write_doubles("ld", unlist(Map(function(study, rows) study$ld[rows, rows], studies, indices)))
  for (column in c("beta", "se")) {
    write_doubles(column, unlist(lapply(loci, function(locus) {
      Map(function(study, rows) study$stats[[column]][rows], locus$studies, indices)
    })))
  }
  lines <- system2("python3", c("bench/studies-multisusie.py", directory), stdout = TRUE)
  stopifnot(length(lines) == length(loci))
  t(mapply(strsplit(lines, ";"), loci, FUN = function(fields, locus) {
    sets <- lapply(strsplit(fields[-1], ","), function(set) ids[as.integer(set) + 1])
    scores <- simulator$score_discoveries(sets, numeric(), locus$causal)
    c(scores[c("sets", "false", "power")], cpu_seconds = as.double(fields[1]))
  }))
}

run_design <- function(design_name, region) {
  simulate <- function(index) {
    design <- simulator$study_designs[[design_name]]
    simulator$simulate_studies(region$get_data(), design, region$seed_offset + index)
  }
  indices <- seq_len(locus_count)
  scores <- t(vapply(indices, function(index) run_lapmap(simulate(index), index), numeric(4)))
  results <- data.frame(design = design_name, method = "lapmap", loci = 1, scores)
  if (peer_count == 0) {
    return(results)
  }
  peer_scores <- run_multisusie(lapply(seq_len(peer_count), simulate))
  rbind(
    results, replace(results[seq_len(peer_count), ], "method", "lapmap, on the peer's loci"),
    data.frame(design = design_name, method = "MultiSuSiE", loci = 1, peer_scores)
  )
}

results <- do.call(rbind, lapply(arguments[-(1:3)], function(directory) {
  do.call(rbind, lapply(design_names, run_design, cache$open_region(directory, simulator)))
}))
totals <- stats::aggregate(. ~ method + design, results, sum)
print(cbind(totals, false_share = totals$false / totals$sets), digits = 3, row.names = FALSE)
