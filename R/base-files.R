# Atomic file output.

# `bytes` is a raw vector, or a list with one for each of `paths`. No file is replaced until all
# temporary files are complete. R reports a full disk by a warning or not at all, so the file sizes
# are checked.
write_atomically <- function(paths, bytes) {
  if (is.raw(bytes)) bytes <- list(bytes)
  temporary_paths <- tempfile(".partial", dirname(paths))
  on.exit(unlink(temporary_paths))
  try(suppressWarnings(Map(writeBin, bytes, temporary_paths)), silent = TRUE)
  is_written <- (file.size(temporary_paths) == lengths(bytes)) %in% TRUE
  if (all(is_written)) is_written <- suppressWarnings(file.rename(temporary_paths, paths))
  if (!all(is_written)) {
    stop_file(
      paths[!is_written][1],
      "could not be written. Check that its directory exists and the disk is not full."
    )
  }
  invisible()
}
