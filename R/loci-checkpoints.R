# The files in the output directory of finemap_loci(): `seed.rds`, a checkpoint for each locus, and
# `run.rds`, which lists the loci of the last finished run. A file that cannot be read is never
# overwritten: its successor gets a numbered name.

# Increment when the meaning of the saved data changes. Format 1 is that of 0.1.0.
checkpoint_format_version <- 2L

# Creates `output_directory` and returns the seed. The first seed is saved and reused by default,
# because a different seed invalidates every checkpoint.
prepare_output_directory <- function(output_directory, seed) {
  if (!is_string(output_directory) || !nzchar(output_directory)) {
    stop_argument("folder", "the path of a directory", output_directory)
  }
  dir.create(output_directory, showWarnings = FALSE, recursive = TRUE)
  if (!dir.exists(output_directory) || file.access(output_directory, 2) != 0) {
    stop_file(output_directory, "is not a writable directory, which `folder` must be.")
  }
  saved <- find_checkpoint(output_directory, "seed")
  seed <- resolve_seed(seed %||% saved$value %||% recover_seed(output_directory))
  if (is.null(saved$value)) write_checkpoint(saved$path, "seed", seed)
  seed
}

# The seed of the loci in `output_directory`, or NULL if it has none.
recover_seed <- function(output_directory) {
  paths <- list_locus_checkpoints(output_directory)
  for (path in paths[order(file.mtime(paths), decreasing = TRUE)]) {
    seed <- read_checkpoint(path)$value[["seed"]]
    if (!is.null(seed)) {
      return(seed)
    }
  }
  if (length(paths) > 0) {
    stop_file(
      file.path(output_directory, "seed.rds"), "is missing or damaged, so the seed of the saved ",
      "loci is unknown. Pass it as `seed`, or use another `folder`. `read_loci()` needs no seed."
    )
  }
}

# `stage` is "locus", or "learned" for a fit under learned priors. The hash distinguishes names that
# differ only in case or punctuation.
get_checkpoint_stem <- function(stage, name) {
  name <- enc2utf8(unname(name))
  sanitised_name <- substr(gsub("[^A-Za-z0-9-]", "_", name, useBytes = TRUE), 1, 60)
  paste(stage, sanitised_name, substr(hash_serialised(name), 1, 8), sep = "_")
}

list_locus_checkpoints <- function(output_directory) {
  dir(output_directory, "^(locus|learned)_.*_[0-9a-f]{8}([.][0-9]+)?[.]rds$", full.names = TRUE)
}

# Returns the first `path` for `stem` that is readable or absent, with its `key` and `value` if it
# exists, and the `unreadable_paths` before it.
find_checkpoint <- function(output_directory, stem) {
  unreadable_paths <- character()
  path <- file.path(output_directory, paste0(stem, ".rds"))
  while (is.null(checkpoint <- read_checkpoint(path)) && file.exists(path)) {
    unreadable_paths <- c(unreadable_paths, path)
    path <- file.path(output_directory, paste0(stem, ".", length(unreadable_paths), ".rds"))
  }
  c(checkpoint, list(path = path, unreadable_paths = unreadable_paths))
}

# Returns `key` and `value`, or NULL unless the file has a known format and a valid checksum.
read_checkpoint <- function(path) {
  checkpoint <- tryCatch(suppressWarnings(readRDS(path)), error = function(condition) {
    rethrow_time_limit(condition)
  })
  is_valid <- is.list(checkpoint) && is.raw(checkpoint[["bytes"]]) &&
    isTRUE(checkpoint[["format"]] %in% seq_len(checkpoint_format_version))
  if (is_valid) {
    hash <- if (checkpoint$format == 1) hash_serialised else hash_bytes
    if (identical(checkpoint$checksum, hash(checkpoint$bytes))) {
      list(key = checkpoint$key, value = unserialize(checkpoint$bytes))
    }
  }
}

write_checkpoint <- function(path, key, value) {
  bytes <- serialize(value, NULL)
  checkpoint <- list(
    format = checkpoint_format_version, key = key, checksum = hash_bytes(bytes), bytes = bytes
  )
  write_atomically(path, serialize(checkpoint, NULL))
}

# Returns the saved outcome of `task` if its key is `key`, and otherwise saves `compute_outcome()`.
reuse_or_save_outcome <- function(task, key, context, compute_outcome) {
  saved <- find_checkpoint(context$output_directory, get_checkpoint_stem(context$stage, task$name))
  if (identical(saved$key, key)) {
    return(c(saved$value[c("fit", "message")], key = key, reused = TRUE))
  }
  outcome <- compute_outcome()
  record <- c(outcome, describe_task(task), context[c("seed", "run_id")], list(time = Sys.time()))
  c(
    outcome, key = key, unreadable_path = utils::head(saved$unreadable_paths, 1),
    save_error = tryCatch(write_checkpoint(saved$path, key, record), error = conditionMessage)
  )
}

describe_task <- function(task) {
  list(name = task[["name"]], region = task[["region"]])
}

# Records the order, the failures and the `attributes` of a finished run. Returns NULL, or the
# message of an error.
write_run_record <- function(tasks, outcomes, attributes, context) {
  loci <- Map(function(task, outcome) {
    c(describe_task(task), list(key = outcome$key, message = outcome$message))
  }, tasks, outcomes)
  record <- list(loci = unname(loci), attributes = attributes, time = Sys.time())
  path <- find_checkpoint(context$output_directory, "run")$path
  tryCatch(write_checkpoint(path, "run", record), error = conditionMessage)
}
