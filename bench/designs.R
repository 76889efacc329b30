# False credible sets, power, PIP calibration and time on simulated study designs, at default
# settings, for the lapmap that R_LIBS selects. Run from the repository root:
#
#   LAPMAP_SIMULATION=<directory of designs.R> LAPMAP_DESIGNS_CACHE=<directory> \
#     Rscript bench/designs.R [options] <region directory>...
#
#   --loci=50        loci per region and design
#   --seed=1         the first seed; each region adds its own offset, and designs share seeds
#   --designs=a,b    a subset of the designs
#   --inputs=a,b     a subset of given, no_ld_size, z_only and phased (panel_500 only)
#   --output=<file>  saves the per-locus results as an RDS data frame
#   --workers=2      forks workers with one thread each, so times are not comparable
#   --cache-only     simulates the loci and scores the reference, without running lapmap
#
# Power is relative to susie_rss() on the same causal effects in one cohort, with that cohort's LD.
# An error counts as no sets. A variant that has no PIP in a fit counts as PIP 0.
cache <- new.env()
sys.source("bench/design-loci.R", cache)
`%||%` <- rlang::`%||%`
options(cli.progress_show_after = Inf, width = 140)

# The largest share of false sets and the smallest relative power for the input `given`.
targets <- utils::read.table(header = TRUE, row.names = 1, text = "
  design                  max_false  min_power
  own                     0.05       0.96
  own_weak                0.05       0.89
  own_strong              0.05       1.00
  own_many_signals        0.05       1.00
  own_small               0.05       1.02
  own_polygenic           0.05       0.89
  own_unadjusted          0.08       0.71
  panel_5000              0.05       0.94
  panel_500               0.05       0.76
  panel_500_strong        0.05       0.65
  panel_500_many_signals  0.08       0.64
  panel_incomplete        0.05       0.79
  panel_founder           0.08       0.49
  panel_neighbour         0.08       0.25
  meta_incomplete         0.08       0.73
  meta_imputed            0.08       0.74
  meta_ancestries         0.08       0.58
")
get_target <- function(design_name, input) {
  switch(input,
    given = targets[match(design_name, rownames(targets)), ],
    phased = list(max_false = 0.05, min_power = 0.83),
    list(max_false = 0.12, min_power = 0)
  )
}
input_names <- c("given", "no_ld_size", "z_only", "phased")
pip_breaks <- c(0, 0.01, 0.1, 0.5, 0.9, 1)

parse_arguments <- function(arguments, design_names) {
  is_option <- startsWith(arguments, "--")
  values <- as.list(sub("^[^=]*=?", "", arguments[is_option]))
  names(values) <- sub("^--([^=]*).*", "\\1", arguments[is_option])
  check_subset <- function(found, expected, description) {
    unknown <- setdiff(found, expected)
    if (length(unknown) > 0) {
      stop("Unknown ", description, ": ", toString(unknown), ". Expected: ", toString(expected))
    }
    found
  }
  parse_subset <- function(name, choices) {
    if (is.null(values[[name]])) {
      return(choices)
    }
    check_subset(unique(strsplit(values[[name]], ",")[[1]]), choices, name)
  }
  parse_count <- function(name, default) {
    text <- values[[name]] %||% default
    if (!grepl("^[1-9][0-9]*$", text)) stop("--", name, " must be a positive integer, not ", text)
    as.integer(text)
  }
  option_names <- c("loci", "seed", "designs", "inputs", "output", "workers", "cache-only")
  check_subset(names(values), option_names, "options")
  if (all(is_option)) stop("Expected at least one region directory.")
  list(
    directories = arguments[!is_option], locus_count = parse_count("loci", 50),
    first_seed = parse_count("seed", 1), worker_count = parse_count("workers", 1),
    design_names = parse_subset("designs", design_names),
    inputs = parse_subset("inputs", input_names), output_path = values[["output"]],
    is_cache_only = "cache-only" %in% names(values)
  )
}

# The arguments of locus_summary().
build_input <- function(input, locus, ld, phased_panel) {
  stats <- locus$stats
  switch(input,
    given = list(stats = stats, ld = ld, ld_size = locus$ld_size),
    no_ld_size = list(stats = stats, ld = ld),
    z_only = list(stats = data.frame(id = stats$id, z = stats$beta / stats$se), ld = ld),
    phased = list(stats = stats, ld = phased_panel, ld_size = locus$ld_size)
  )
}

# For each bin of PIPs: its variant count, the sum of its PIPs and its count of causal variants.
tabulate_pips <- function(pips, causal) {
  bin <- cut(pmin(pips, 1), pip_breaks, include.lowest = TRUE)
  sum_by_bin <- function(x) tapply(x, bin, sum, default = 0)
  cbind(variants = table(bin), pip = sum_by_bin(pips), causal = sum_by_bin(names(pips) %in% causal))
}

# Fits one locus, and returns one row of results.
score_fit <- function(arguments, locus, seed, simulator) {
  time <- system.time(gcFirst = FALSE, {
    fit <- tryCatch(error = identity, suppressWarnings(suppressMessages({
      aligned <- lapmap::locus_summary(arguments$stats, arguments$ld, ld_size = arguments$ld_size)
      lapmap::finemap(aligned, seed = seed)
    })))
  })
  has_failed <- inherits(fit, "error")
  sets <- if (has_failed) list() else lapmap::credible_sets(fit)$variants
  pips <- numeric()
  if (!has_failed) {
    pips <- stats::setNames(lapmap::pip(fit)[locus$stats$id], locus$stats$id)
    pips[is.na(pips)] <- 0
  }
  data.frame(
    t(simulator$score_discoveries(sets, pips, locus$causal)),
    seconds = time[["elapsed"]], cpu_seconds = time[["user.self"]] + time[["sys.self"]],
    error = if (has_failed) conditionMessage(fit) else NA_character_,
    set_ids = I(list(sets)), causal_ids = I(list(locus$causal)),
    pip_bins = I(list(tabulate_pips(pips, locus$causal)))
  )
}

# As lapply(), on forked workers. mclapply() returns an error or NULL for a worker that failed.
map_on_workers <- function(x, run, worker_count) {
  results <- parallel::mclapply(x, run, mc.cores = worker_count)
  for (result in results) {
    if (is.null(result) || inherits(result, "try-error")) stop("A worker failed: ", result)
  }
  results
}

# Returns one row for each locus and input.
run_design <- function(design_name, region, simulator, settings) {
  design <- simulator$designs[[design_name]]
  inputs <- setdiff(settings$inputs, if (design_name != "panel_500") "phased")
  if (length(inputs) == 0) {
    return(NULL)
  }
  seeds <- region$seed_offset + settings$first_seed + seq_len(settings$locus_count) - 1
  design_ld <- cache$load_design_ld(region, simulator, design)
  loci <- lapply(seeds, function(seed) cache$load_locus(region, simulator, design_name, seed))
  references <- map_on_workers(
    loci, function(locus) cache$load_reference_scores(region, simulator, design, locus),
    settings$worker_count
  )
  if (settings$is_cache_only) {
    return(NULL)
  }
  phased_panel <- if ("phased" %in% inputs) {
    lapmap::read_ld(file.path(region$directory, paste0(design$panel, ".vcf.gz")))
  }
  run_locus <- function(index) {
    locus <- loci[[index]]
    is_complete <- identical(locus$ld_ids, colnames(design_ld))
    ld <- if (is_complete) design_ld else design_ld[locus$ld_ids, locus$ld_ids]
    rows <- lapply(inputs, function(input) {
      score_fit(build_input(input, locus, ld, phased_panel), locus, seeds[index], simulator)
    })
    data.frame(
      design = design_name, input = inputs, region = region$directory, seed = seeds[index],
      reference_power = references[[index]][["power"]], do.call(rbind, rows)
    )
  }
  do.call(rbind, map_on_workers(seq_along(loci), run_locus, settings$worker_count))
}

summarise_design <- function(results) {
  target <- get_target(results$design[1], results$input[1])
  false_share <- sum(results$false) / max(sum(results$sets), 1)
  power <- sum(results$power) / sum(results$reference_power)
  data.frame(
    design = results$design[1], loci = nrow(results), sets = sum(results$sets),
    false_share = round(false_share, 3), power = round(power, 3),
    max_false = target$max_false, min_power = target$min_power,
    is_met = sum(results$sets) > 0 && false_share <= target$max_false && power >= target$min_power,
    errors = sum(!is.na(results$error)), seconds = round(sum(results$seconds), 2),
    cpu_seconds = round(sum(results$cpu_seconds), 2)
  )
}

print_report <- function(results) {
  for (input in intersect(input_names, results$input)) {
    rows <- results[results$input == input, ]
    by_design <- lapply(split(rows, factor(rows$design, unique(rows$design))), summarise_design)
    by_design <- do.call(rbind, by_design)
    cat(sprintf(
      "\n%s: %d of %d targets met, %d errors, %.1f s (%.1f s of CPU)\n", input,
      sum(by_design$is_met, na.rm = TRUE), nrow(by_design), sum(by_design$errors),
      sum(rows$seconds), sum(rows$cpu_seconds)
    ))
    print(by_design, row.names = FALSE)
  }
  if ("given" %in% results$input) {
    bins <- as.data.frame(Reduce(`+`, results$pip_bins[results$input == "given"]))
    cat("\nPIP calibration over the designs, for the input `given`\n")
    print(digits = 3, data.frame(
      bins[c("variants", "causal")], mean_pip = bins$pip / bins$variants,
      causal_share = bins$causal / bins$variants, causal_over_pip = bins$causal / bins$pip
    ))
  }
  if (any(!is.na(results$error))) {
    cat("\nThe most frequent errors\n")
    counts <- utils::head(sort(table(substr(results$error, 1, 120)), decreasing = TRUE), 5)
    writeLines(sprintf("%5d  %s", counts, names(counts)))
  }
}

simulator <- cache$load_simulator()
settings <- parse_arguments(commandArgs(TRUE), names(simulator$designs))
if (settings$worker_count > 1) options(lapmap.threads = 1)
if (!settings$is_cache_only) {
  cat(sprintf(
    "lapmap %s in %s; reference susieR %s\n", getNamespaceVersion(loadNamespace("lapmap")),
    dirname(find.package("lapmap")), utils::packageVersion("susieR")
  ))
}
results <- do.call(rbind, lapply(settings$directories, function(directory) {
  region <- cache$open_region(directory, simulator)
  rows <- lapply(settings$design_names, run_design, region, simulator, settings)
  message("Completed region ", directory)
  do.call(rbind, rows)
}))
if (!is.null(results)) {
  if (!is.null(settings$output_path)) saveRDS(results, settings$output_path)
  print_report(results)
}
