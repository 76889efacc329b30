# Readers of LD matrix files. A triangular matrix is returned with zeros in the other triangle.

# The largest error attributed to rounding, as in correlations printed to two decimals.
max_rounding_error <- 0.015

check_ld_matrix_size <- function(variant_count) {
  check_bytes(
    8 * variant_count^2, paste("An LD matrix of", format_count(variant_count), "variants"),
    "Use a smaller region, or pass genotypes as `ld`."
  )
}

# Only `variant_filter`'s part of a .bcor or an .npz is read.
read_ld_file <- function(path, variants, variant_filter) {
  if (grepl("[.](bcor|npz)$", path, ignore.case = TRUE)) {
    filter <- if (is.null(variants)) variant_filter
    return(read_ld_submatrix(path, variants, new_variant_filter(filter$regions, filter$ids)))
  }
  ld <- if (is_binary_ld_path(path)) list(values = read_binary_ld(path)) else read_text_ld(path)
  variants <- variants %||% ld$variants %||%
    if (is.null(colnames(ld$values))) read_sidecar_variants(path, nrow(ld$values))
  new_ld_matrix(ld$values, variants, from_file = TRUE)
}

read_ld_submatrix <- function(path, variants, filter) {
  is_bcor <- grepl("[.]bcor$", path, ignore.case = TRUE)
  if (is_bcor) {
    stored <- list_stored_variants(path, "bcor", filter)
  } else {
    variant_count <- get_rust_value(.Call(wrap__count_npz_variants, path.expand(path)))
    stored <- if (is.null(variants)) read_polyfun_variants(path, variant_count, filter)
  }
  rows <- stored$slot %||% seq_len(variant_count)
  check_ld_matrix_size(length(rows))
  values <- allocate_matrix(length(rows), length(rows))
  call_rust_job(function(runtime) {
    .Call(wrap__read_ld_submatrix, path.expand(path), is_bcor, as.integer(rows), values, runtime)
  }, "Reading LD")
  new_ld_matrix(values, variants %||% stored, from_file = TRUE)
}

# The matrix of a file, without its sidecar files.
read_ld_matrix <- function(path) {
  if (is_binary_ld_path(path)) read_binary_ld(path) else read_text_ld(path)$values
}

is_binary_ld_path <- function(path) {
  grepl("[.]bin$", path, ignore.case = TRUE)
}

# The file size determines the candidate shapes and precisions; the first with a unit diagonal is
# used.
read_binary_ld <- function(path) {
  shapes <- expand.grid(bytes = c(8, 4), square = c(TRUE, FALSE))
  shapes$entries <- file.size(path) / shapes$bytes
  shapes$count <- ifelse(
    shapes$square, sqrt(shapes$entries), (sqrt(8 * shapes$entries + 1) - 1) / 2
  )
  check_ld_matrix_size(floor(min(shapes$count)))
  for (k in which(shapes$count %% 1 == 0)) {
    variant_count <- shapes$count[k]
    check_ld_matrix_size(variant_count)
    values <- readBin(path, "double", shapes$entries[k], shapes$bytes[k], endian = "little")
    if (shapes$square[k]) {
      dim(values) <- c(variant_count, variant_count)
    } else {
      values <- unpack_triangle(values, variant_count)
    }
    if (has_unit_diagonal(values)) {
      return(values)
    }
  }
  stop_file(
    path, "is truncated, or not a binary LD matrix: its ", format_count(file.size(path)),
    " bytes do not encode a square or triangular correlation matrix."
  )
}

# The rows of a lower triangle are the columns of an upper one.
unpack_triangle <- function(entries, variant_count) {
  values <- matrix(0, variant_count, variant_count)
  for (j in seq_len(variant_count)) values[seq_len(j), j] <- entries[j * (j - 1) / 2 + seq_len(j)]
  values
}
