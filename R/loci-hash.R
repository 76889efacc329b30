# Hashes for the keys, checksums and file names of saved loci. They depend on no other package, so
# that an upgrade cannot invalidate a saved directory.

hash_bytes <- function(bytes) {
  .Call(wrap__hash_bytes, bytes)
}

# The hash of the serialisation of `x`, without the header that holds R's version. For a raw vector
# or a string it equals the hash that 0.1.0 saved.
hash_serialised <- function(x) {
  hash_bytes(serialize(x, NULL, xdr = FALSE, version = 2)[-(1:14)])
}

# A hash that is equal for identical() values, regardless of attribute order, string encoding and
# ALTREP representation.
hash_value <- function(x) {
  attributes <- attributes(x)
  attribute_names <- sort(as.character(names(attributes)), method = "radix")
  element_hashes <- if (is.list(x)) {
    vapply(unclass(x), hash_value, "", USE.NAMES = FALSE)
  } else if (is.atomic(x) || is.null(x)) {
    hash_elements(unclass(x))
  } else {
    hash_serialised(x)
  }
  hash_bytes(writeBin(con = raw(), c(
    typeof(x), element_hashes, attribute_names, vapply(attributes[attribute_names], hash_value, "")
  )))
}

# A hash for each chunk of the atomic vector `x`. Chunks bound the memory that is copied.
hash_elements <- function(x, chunk_size = 2^20) {
  vapply(seq_len(ceiling(length(x) / chunk_size)), function(k) {
    chunk <- unname(x[((k - 1) * chunk_size + 1):min(k * chunk_size, length(x))])
    # writeBin() does not distinguish NA from "NA".
    if (is.character(chunk)) chunk <- c(enc2utf8(chunk), which(is.na(chunk)))
    hash_bytes(writeBin(as.vector(chunk), raw(), endian = "little", useBytes = TRUE))
  }, "")
}
