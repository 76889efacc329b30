# The loci of bench/designs.R and their reference scores, simulated once and cached on disk.
#
# A region's cache directory has one file for each locus, each distinct LD matrix and each distinct
# input of susie_rss(). Its path contains checksums of the simulator and of the region's variants.

`%||%` <- rlang::`%||%`

get_required_variable <- function(name) {
  value <- Sys.getenv(name)
  if (!nzchar(value)) stop("The environment variable ", name, " must name a directory.")
  value
}

# Returns an environment with the definitions of $LAPMAP_SIMULATION/designs.R and its `checksum`.
load_simulator <- function() {
  path <- file.path(get_required_variable("LAPMAP_SIMULATION"), "designs.R")
  simulator <- new.env()
  sys.source(path, simulator)
  simulator$checksum <- unname(tools::md5sum(path))
  simulator
}

# `seed_offset` is a function of the region's variants, so a locus does not depend on which other
# regions are requested. `get_data()` reads the region, about 0.8 GB, on its first call.
open_region <- function(directory, simulator) {
  checksum <- unname(tools::md5sum(file.path(directory, "eur.bim")))
  if (is.na(checksum)) stop("The region directory ", directory, " has no eur.bim.")
  cache_directory <- file.path(
    get_required_variable("LAPMAP_DESIGNS_CACHE"), substr(simulator$checksum, 1, 8),
    substr(checksum, 1, 8)
  )
  dir.create(cache_directory, showWarnings = FALSE, recursive = TRUE)
  data <- NULL
  list(
    directory = directory, cache_directory = cache_directory,
    seed_offset = 10000 * strtoi(substr(checksum, 1, 4), 16),
    get_data = function() data <<- data %||% simulator$read_region(directory)
  )
}

# Returns the cache entry `key`, from `compute()` if it is absent. The rename is atomic, so
# processes can share a cache.
read_or_compute <- function(region, key, compute) {
  path <- file.path(region$cache_directory, paste0(key, ".rds"))
  if (file.exists(path)) {
    return(readRDS(path))
  }
  value <- compute()
  temporary_path <- paste0(path, ".", Sys.getpid())
  saveRDS(value, temporary_path, compress = !is.matrix(value))
  file.rename(temporary_path, path)
  value
}

# The design's LD matrix before a locus drops variants from it. Designs that differ only in their
# statistics share one file.
load_design_ld <- function(region, simulator, design) {
  compute_ld <- function() {
    complete_design <- utils::modifyList(design, list(ld_missing_rate = 0))
    simulator$simulate_design(region$get_data(), complete_design, seed = 1)$ld
  }
  pooled_name <- paste(names(design$cohorts) %||% "eur", design$cohorts, sep = "", collapse = "_")
  read_or_compute(region, paste0("ld-", design$panel %||% pooled_name), compute_ld)
}

# Returns simulate_design()'s locus with `reference_stats`: the same variants and causal effects in
# one European cohort, with no background, missing cohort or imputation.
#
# The effects and the generator's state are captured from the simulation of the first cohort. They
# are not redrawn, because the number of preceding draws depends on the design.
simulate_with_reference <- function(data, simulator, design, seed) {
  first_cohort <- NULL
  instrumented <- new.env(parent = simulator)
  instrumented$simulate_marginal_stats <- function(group, effects, n) {
    first_cohort <<- first_cohort %||% list(effects = effects, state = globalenv()$.Random.seed)
    simulator$simulate_marginal_stats(group, effects, n)
  }
  simulate_design <- simulator$simulate_design
  environment(simulate_design) <- instrumented
  locus <- simulate_design(data, design, seed)

  is_causal <- data$variants$id %in% locus$causal
  effects <- first_cohort$effects * is_causal
  assign(".Random.seed", first_cohort$state, globalenv()) # nolint: object_name_linter.
  stats <- simulator$simulate_marginal_stats(data$eur, effects, locus$n)
  stats <- stats[match(locus$stats$id, data$variants$id), c("beta", "se")]
  locus$reference_stats <- data.frame(id = locus$stats$id, beta = stats$beta, se = stats$se)

  has_background <- !is.null(design$background)
  has_exact_stats <- !has_background && is.null(design$cohorts) && is.null(design$imputed)
  stopifnot(
    all(effects[is_causal] != 0), has_background || all(effects == first_cohort$effects),
    !has_exact_stats || isTRUE(all.equal(c(stats), c(locus$stats[names(stats)])))
  )
  locus
}

# As simulate_with_reference(), with `ld_ids` in place of `ld`, and without the path `panel`.
load_locus <- function(region, simulator, design_name, seed) {
  read_or_compute(region, sprintf("locus-%s-%d", design_name, seed), function() {
    design <- simulator$designs[[design_name]]
    locus <- simulate_with_reference(region$get_data(), simulator, design, seed)
    locus$ld_ids <- colnames(locus$ld)
    locus[setdiff(names(locus), c("ld", "panel"))]
  })
}

# The scores of susie_rss() on the locus's `reference_stats` with the study's LD.
load_reference_scores <- function(region, simulator, design, locus) {
  stats <- locus$reference_stats
  effect_count <- if (max(design$causal %||% 0) > 10) 20 else 10
  input <- list(stats, locus$n, locus$causal, effect_count, utils::packageVersion("susieR"))
  read_or_compute(region, paste0("reference-", rlang::hash(input)), function() {
    ld <- load_design_ld(region, simulator, simulator$designs$own)[stats$id, stats$id]
    fit <- suppressWarnings(suppressMessages(
      susieR::susie_rss(bhat = stats$beta, shat = stats$se, R = ld, n = locus$n, L = effect_count)
    ))
    sets <- lapply(unname(fit$sets$cs), function(set) stats$id[set])
    simulator$score_discoveries(sets, stats::setNames(fit$pip, stats$id), locus$causal)
  })
}
