#' Read saved loci
#'
#' Opens the directory in which [finemap_loci()] saved its loci, in this or any earlier release,
#' without the statistics or the LD. It changes no file.
#'
#' The loci of the last finished run come first, as it returned them. Loci that other runs saved
#' follow, so one directory can collect a job for each chromosome, or what a killed run finished.
#' Where runs saved a locus of the same name, or regions that overlap, the newest is used. A damaged
#' file is skipped with a warning.
#'
#' @param directory The `folder` of [finemap_loci()].
#' @return A list of fits, as from [finemap_loci()].
#' @export
#' @examples
#' extdata <- function(name) system.file("extdata", name, package = "lapmap")
#' directory <- tempfile()
#' finemap_loci(extdata("simulated.regenie.gz"), extdata("panel.bed"), folder = directory)
#' read_loci(directory)
read_loci <- function(directory) {
  if (!is_string(directory)) stop_argument("directory", "the path of a directory", directory)
  if (!dir.exists(directory)) stop_file(directory, "is not an existing directory.")
  paths <- list_locus_checkpoints(directory)
  records <- lapply(paths, read_locus_record)
  is_unreadable <- vapply(records, is.null, NA)
  run <- find_checkpoint(directory, "run")$value
  if (all(is_unreadable) && (is.null(run) || length(paths) > 0)) {
    stop_file(directory, "has no readable locus that `finemap_loci()` saved.")
  }
  is_replaced <- sub("([.][0-9]+)?[.]rds$", "", paths) %in%
    sub("([.][0-9]+)?[.]rds$", "", paths[!is_unreadable])
  if (any(is_unreadable & !is_replaced)) {
    warn_lapmap(
      "Skipped files that are damaged or from a later release: ",
      format_truncated_list(paths[is_unreadable & !is_replaced]), "."
    )
  }
  records <- sort_by_region(records[!is_unreadable])
  records <- drop_superseded_records(c(restore_run_records(run, records), records))
  records <- lapply(records, replace, "reused", TRUE)
  assemble_loci(records, records, run$attributes)
}

# The saved outcome in `path`, with its task's `name` and `region` and its `key`, or NULL.
read_locus_record <- function(path) {
  checkpoint <- read_checkpoint(path)
  record <- checkpoint$value
  if (is.list(record) && inherits(record[["fit"]], "lapmap_fit")) {
    if (is.null(record[["name"]])) record <- c(record, describe_format_1_locus(path, record$fit))
    c(record, key = checkpoint$key)
  }
}

# Format 1 has a locus's name only in the file name, with underscores for punctuation. The hash in
# the file name identifies the original among likely candidates.
describe_format_1_locus <- function(path, fit) {
  stem <- sub("[.]rds$", "", basename(path))
  sanitised_name <- sub("^locus_(.*)_[0-9a-f]{8}$", "\\1", stem)
  characters <- strsplit(sanitised_name, "")[[1]]
  choices <- as.list(characters)
  choices[utils::tail(which(characters == "_"), 4)] <- list(c("_", ":", ".", " ", "/"))
  candidates <- do.call(paste0, expand.grid(choices, stringsAsFactors = FALSE))
  name <- Find(function(name) get_checkpoint_stem("locus", name) == stem, candidates) %||%
    sub("^locus_", "", stem)
  region <- if (grepl("^[^:-]+:[0-9]+-[0-9]+$", name)) {
    as_regions(name, "directory")
  } else if (has_values(fit$variants[["position"]])) {
    compute_spanned_regions(fit$variants)
  }
  list(name = name, region = if (NROW(region) == 1) as.list(region), run_id = "0.1.0", time = 0)
}

tabulate_task_regions <- function(tasks) {
  regions <- lapply(tasks, `[[`, "region")
  list2DF(list(
    chromosome = extract_field(regions, "chromosome", NA_character_),
    start = extract_field(regions, "start", NA_real_), end = extract_field(regions, "end", NA_real_)
  ))
}

sort_by_region <- function(records) {
  regions <- tabulate_task_regions(records)
  names <- extract_field(records, "name", "")
  parse_number <- function(text) suppressWarnings(as.double(text))
  records[order(
    parse_number(regions$chromosome), regions$chromosome, regions$start, parse_number(names), names,
    method = "radix"
  )]
}

# A record for each locus of the last finished `run`, with the fit from `records` that it returned.
restore_run_records <- function(run, records) {
  saved_keys <- paste(extract_field(records, "name", ""), extract_field(records, "key", ""))
  indices <- match(
    paste(extract_field(run$loci, "name", ""), extract_field(run$loci, "key", NA_character_)),
    saved_keys
  )
  Map(function(locus, index) {
    locus$fit <- records[[index]]$fit
    if (is.null(locus$fit) && !is.null(locus$key)) locus$message <- "Its file cannot be read."
    c(locus, list(run_id = "last", time = run$time))
  }, run$loci, indices)
}

# Keeps the newest of `records` for each name, unless its region overlaps a newer one of another
# run. The order is that of each name's first record.
drop_superseded_records <- function(records) {
  names <- extract_field(records, "name", "")
  times <- vapply(records, function(record) as.double(record$time), 0)
  newest <- order(times, decreasing = TRUE)
  newest <- newest[!duplicated(names[newest])]
  regions <- tabulate_task_regions(records)
  run_ids <- extract_field(records, "run_id", "")
  kept <- integer()
  for (run_id in unique(run_ids[newest])) {
    kept <- c(kept, Filter(function(index) {
      !any(
        regions$chromosome[kept] == regions$chromosome[index] &
          regions$start[kept] <= regions$end[index] & regions$end[kept] >= regions$start[index],
        na.rm = TRUE
      )
    }, newest[run_ids[newest] == run_id]))
  }
  if (length(kept) < length(newest)) {
    inform_lapmap(
      "Skipped loci that overlap those of a later run: ",
      format_truncated_list(names[setdiff(newest, kept)]), "."
    )
  }
  records[kept[order(match(names[kept], names))]]
}
