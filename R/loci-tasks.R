# Splits the input of finemap_loci() into tasks: small, self-contained lists to send to workers.
# Each has a `name`, `settings` for finemap(), and a `locus`, `files`, or `stats` and `ld`.

is_locus_list <- function(x) {
  is.list(x) && !is.data.frame(x) && all(vapply(x, inherits, NA, "lapmap_locus"))
}

# Rescaling and reweighting would not reach the studies inside a combined locus.
check_not_combined <- function(loci, inflation, annotations, learn_prior) {
  is_adjusted <- learn_prior || !is.null(annotations) || !is.null(inflation)
  if (is_adjusted && any(vapply(loci, is_combined, NA))) {
    stop_input(
      "`annotations`, `learn_prior` and `inflation` must be unset for loci from ",
      "`combine_studies()`."
    )
  }
}

build_locus_tasks <- function(loci, settings) {
  names <- rlang::names2(loci)
  names <- make.unique(ifelse(nzchar(names), names, as.character(seq_along(loci))))
  Map(function(name, locus) list(name = name, locus = locus, settings = settings), names, loci)
}

read_master_lines <- function(path) {
  lines <- read_first_lines(path, 2^24)
  utils::tail(lines, 1 - find_master_header(lines) + length(lines))
}

find_master_header <- function(lines) {
  is_header <- function(line) {
    keys <- normalise_column_names(split_fields(line))
    any(c("ld", "bcor", "bgen") %in% keys) && any(c("config", "cred", "nsamples") %in% keys)
  }
  Position(is_header, substr(utils::head(lines, 20), 1, 1000))
}

is_master_file <- function(x) {
  is_string(x) && !is.na(find_master_header(read_first_lines(check_file(x, "stats"))))
}

build_master_tasks <- function(path, n, settings) {
  lines <- read_master_lines(path)
  rows <- lapply(lines, split_fields, detect_separator(lines[1]))
  keys <- normalise_column_names(rows[[1]])
  ld_key <- intersect(c("ld", "bcor"), keys)[1]
  if (is.na(ld_key)) stop_file(path, "needs a column `ld` or `bcor`. Pass a .bgen as `ld` instead.")
  keys[keys == ld_key] <- "ld"
  if (!all(c("z", "nsamples") %in% keys)) stop_file(path, "needs columns `z` and `n_samples`.")
  if (length(rows) == 1) stop_file(path, "has a header but no loci.")
  # FINEMAP resolves paths against its working directory, usually that of the master file.
  resolve_path <- function(file) {
    relative_path <- file.path(dirname(path), file)
    normalizePath(
      if (file.exists(file) || !file.exists(relative_path)) file else relative_path,
      mustWork = FALSE
    )
  }
  tasks <- lapply(seq_along(rows)[-1], function(k) {
    if (length(rows[[k]]) < max(match(c("z", "ld", "nsamples"), keys))) {
      stop_file(path, "has too few fields in: ", lines[k])
    }
    row <- as.list(stats::setNames(rows[[k]][seq_along(keys)], keys))
    files <- Filter(function(file) !file %in% c(NA, ""), row[intersect(c("z", "ld", "k"), keys)])
    list(
      name = sub("[.]z([.]gz)?$", "", basename(row[["z"]])), files = lapply(files, resolve_path),
      n = n %||% parse_master_sample_size(row$nsamples, path),
      settings = settings
    )
  })
  Map(replace, tasks, "name", make.unique(extract_field(tasks, "name", "")))
}

parse_master_sample_size <- function(text, path) {
  label <- paste0("`n_samples` of '", path, "'")
  if (grepl("^[0-9]{1,3}[.][0-9]{3}$", text)) {
    stop_input(label, " has ", text, ", which is ambiguous. Write it without the point.")
  }
  parse_numbers(text, label, is_integer = TRUE)
}

# Reads the files that `task` references. The value holds every input of the result and is hashed
# into the checkpoint key, so a change to its structure invalidates saved checkpoints.
load_task <- function(task, shared) {
  if (!is.null(task$error_message)) stop_input(task$error_message)
  if (is_reference(task$ld)) task$ld <- load_reference(task$ld)
  if (!is.null(task$files)) {
    task$stats <- read_sumstats(task$files[["z"]])
    path <- resolve_ld_path(task$files[["ld"]])
    task$ld <- if (endsWith(path, ".bcor")) as_ld(path) else read_ld_matrix(path)
    has_size_settings <- any(c("size_prior", "prior_prob", "max_causal") %in% names(task$settings))
    if (!is.null(task$files[["k"]]) && !has_size_settings) {
      line <- read_first_lines(check_file(task$files[["k"]], "k"))[1]
      task$settings$size_prior <- parse_numbers(
        split_fields(line), paste0("'", task$files[["k"]], "'")
      )
      task$settings$allow_no_causal <- FALSE
    }
  }
  fields <- c("locus", "stats", "ld", "n", "settings", "external_count")
  sapply(fields, function(name) task[[name]], simplify = FALSE)
}

# Returns `tasks`, and the `inflation` of the statistics.
build_region_tasks <- function(stats, ld, regions, n, ld_size, settings, p_threshold, window,
                               inflation) {
  if (!is.null(regions)) regions <- as_regions(regions, "regions")
  genome <- open_genome(stats, ld, n, settings$weights)
  hit_z <- convert_p_to_z(-log10(p_threshold))
  survey <- survey_genome(genome, regions, hit_z, ld_size, inflation)
  loci <- plan_loci(genome, survey$probe, regions, hit_z, window)
  survey$probe <- genome$z <- NULL
  if (length(loci) == 0) {
    inform_lapmap("No variant has p below ", p_threshold, ", so there are no loci.")
    return(list(tasks = list(), inflation = survey$inflation))
  }
  merged_names <- unlist(lapply(loci, function(x) if (!is.null(x$region$member_names)) x$name))
  if (length(merged_names) > 0) {
    inform_lapmap("Merged regions that share a signal: ", format_truncated_list(merged_names), ".")
  }
  genome$keys <- genome$keys[1]
  list(tasks = read_locus_tasks(genome, loci, settings), inflation = survey$inflation)
}

# Returns the `inflation` as a named vector, and a `probe` that has the
# suggestive variants of the chromosomes of `regions`.
survey_genome <- function(genome, regions, hit_z, ld_size, inflation) {
  genomic_inflation <- compute_genomic_inflation(genome$z)
  if (is.null(inflation)) check_not_filtered_by_p(genome)
  is_examined <- is.null(inflation) && isTRUE(genomic_inflation > min_examined_inflation) &&
    is_genome_wide(genome)
  blocks <- if (is_examined) select_inflation_blocks(genome, genomic_inflation)
  keys <- genome$keys[which(abs(genome$z) > min(min_suggestive_z, hit_z))]
  if (!is.null(regions)) {
    chromosomes <- convert_regions_to_intervals(genome, regions)$start %/% genome$stride
    keys <- keys[keys %/% genome$stride %in% chromosomes]
  }
  grid_keys <- select_grid_keys(genome, unique(keys %/% genome$stride))
  intervals <- rbind(new_intervals(unique(c(genome$keys[1], keys, grid_keys))), blocks$intervals)
  probe <- read_probe(genome, intervals, ld_size)
  probe$in_grid <- probe$stats$key %in% grid_keys
  estimate <- list(intercept = NA_real_, se = NA_real_)
  if (NROW(blocks$intervals) > 0) {
    estimate <- estimate_confounding(probe, blocks)
    inflation <- choose_inflation_factor(genomic_inflation, estimate)
  }
  # Rounding keeps the checkpoint key from depending on the machine's last digits.
  applied <- signif(inflation %||% 1, 6)
  probe$stats$z <- probe$stats$z / sqrt(applied)
  inflation <- c(genomic = genomic_inflation, unlist(estimate), applied = applied)
  list(probe = probe, inflation = inflation)
}

read_locus_tasks <- function(genome, loci, settings) {
  intervals <- data.table::setDF(data.table::rbindlist(idcol = "locus", lapply(loci, function(x) {
    rbind(x$intervals, new_intervals(c(x$proxy_keys, x$conditioned$key)))
  })))
  stats <- read_genome_rows(genome, intervals[c("start", "end")])
  genome$stats <- NULL
  rows <- assign_variants(loci, stats$key)
  conditioned <- data.table::rbindlist(lapply(loci, `[[`, "conditioned"))
  candidates <- which(stats$key %in% conditioned$key)
  external_rows <- split_by_size(
    candidates[match(
      paste(conditioned$key, conditioned$id), paste(stats$key[candidates], stats$id[candidates])
    )],
    vapply(loci, function(locus) nrow(locus$conditioned), 0L)
  )
  stats$key <- NULL
  tables <- Map(function(...) select_rows(stats, c(...)), rows, external_rows)
  rm(stats)
  subsets <- split_ld(genome, intervals, lapply(tables, `[[`, "id"))
  check_condition_ids(settings$condition_on, tables)
  lapply(seq_along(loci), function(k) {
    settings$weights <- tables[[k]][["prior_weight"]]
    own_ids <- utils::head(tables[[k]]$id, length(rows[[k]]))
    settings$condition_on <- intersect(own_ids, as.character(settings$condition_on))
    error_message <- if (length(rows[[k]]) == 0) {
      "`stats` has no variants in this region."
    } else if (is.null(subsets[[k]])) {
      "`ld` has no variants in this region. Check that both use the same genome build."
    }
    list(
      name = loci[[k]]$name, region = loci[[k]]$region, stats = tables[[k]], ld = subsets[[k]],
      settings = settings, external_count = length(external_rows[[k]]),
      error_message = error_message
    )
  })
}

check_condition_ids <- function(ids, tables) {
  if (length(ids) > 0) {
    unknown_ids <- setdiff(as.character(ids), unlist(lapply(tables, `[[`, "id")))
    if (length(unknown_ids) > 0) {
      stop_input("`condition_on` must name variants of the loci.", variants = unknown_ids)
    }
  }
}

# For each locus, the subset of the LD source with the most of its variants, or NULL. `intervals`
# have the index of their `locus`, and `ids` has a vector for each locus.
split_ld <- function(genome, intervals, ids) {
  subsets <- vector("list", length(ids))
  sizes <- integer(length(ids))
  all_ids <- unlist(ids)
  id_items <- expand_id_lists(all_ids)
  id_loci <- rep(seq_along(ids), lengths(ids))[id_items$row]
  regions <- convert_intervals_to_regions(genome, intervals)
  is_searchable <- !is.na(regions$chromosome) & regions$start <= regions$end
  for (index in seq_along(genome$sources)) {
    source <- read_genome_ld(genome, index, intervals, all_ids)
    ld_variants <- fill_missing_positions(get_ld_variants(source))
    by_position <- find_rows_in_regions(ld_variants, select_rows(regions, is_searchable))
    ld_items <- expand_id_lists(ld_variants$id)
    rows <- split(
      c(unlist(by_position), ld_items$row[data.table::chmatch(id_items$id, ld_items$id)]),
      factor(c(rep(intervals$locus[is_searchable], lengths(by_position)), id_loci), seq_along(ids))
    )
    for (k in seq_along(subsets)) {
      locus_rows <- sort(unique(rows[[k]]))
      if (length(locus_rows) > sizes[k]) {
        sizes[k] <- length(locus_rows)
        subsets[[k]] <- subset_ld(source, locus_rows)
      }
    }
  }
  subsets
}
