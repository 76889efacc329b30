# Reference genotypes, as query_genotypes() returns them, and their LD.
#
# `slots` has the index of each variant's record. Until the records are loaded, they are those of
# the file, and `alleles` says which allele of each is counted. Loaded records are concatenated in
# `calls`, at `width` bytes each, and hold only the selected samples. `counts` maps a two-bit code
# to an allele count, and is empty for dosages. The fields of a loaded reference are part of the
# checkpoint key of finemap_loci().

is_reference <- function(ld) {
  inherits(ld, "lapmap_reference")
}

# The `counts` of a reference whose two-bit codes have one bit for each haplotype.
phased_allele_counts <- c(0, 1, 1, 2)

attach_records <- function(reference, records, requires_haplotypes) {
  if (requires_haplotypes && length(records$unphased_call) > 0) {
    sample <- records$unphased_call[2]
    stop_file(
      reference$path, "must have phased calls with no missing allele, but sample ",
      (reference$sample_ids %||% reference$people)[sample], " has a missing or unphased call.",
      variants = reference$variants$id[records$unphased_call[1]]
    )
  }
  sample_count <- length(reference$people)
  reference$calls <- records$calls
  reference$counts <- records$counts
  reference$width <- ceiling(sample_count * if (length(records$counts) == 0) 4 else 1 / 4)
  reference$slots <- seq_len(nrow(reference$variants))
  reference$alleles <- NULL
  reference$haploid_samples <- if (requires_haplotypes) records$haploid_samples
  reference
}

# Selects the variants `rows`, without copying their calls.
select_variants <- function(reference, rows) {
  reference$variants <- select_rows(reference$variants, rows)
  reference$slots <- reference$slots[rows]
  if (!is.null(reference$alleles)) reference$alleles <- subset_columns(reference$alleles, rows)
  reference
}

# As select_variants(), and reads the calls unless they are in memory.
load_variants <- function(reference, rows, requires_haplotypes = FALSE) {
  reference <- select_variants(reference, rows)
  if (!is.null(reference$calls)) {
    return(reference)
  }
  check_file_unchanged(reference)
  settings <- new_read_settings(reference, requires_haplotypes)
  records <- call_rust_job(function(runtime) {
    .Call(wrap__load_genotypes, reference, settings, runtime)
  }, "Reading genotypes")
  attach_records(reference, records, requires_haplotypes)
}

# A reference of the variants `rows` that is small enough to send to a worker.
subset_reference <- function(reference, rows) {
  reference <- select_variants(reference, rows)
  reference[c("sample_ids", "is_region_query")] <- NULL
  reference$header$legend <- NULL
  if (!is.null(reference$calls)) {
    records <- lapply((reference$slots - 1) * reference$width, function(offset) {
      reference$calls[(offset + 1):(offset + reference$width)]
    })
    reference$calls <- unlist(records) %||% raw()
    reference$slots <- seq_along(rows)
  }
  reference
}

# A reference of the variants `rows` that does not depend on its file.
load_reference <- function(reference, rows = seq_along(reference$slots)) {
  reference <- load_variants(subset_reference(reference, rows), seq_along(rows))
  fields <- c("variants", "people", "slots", "width", "counts", "calls")
  structure(.subset(reference, fields), class = class(reference))
}

# Weighted haplotypes take 16 bytes per call. Genotypes are used if those exceed the limit.
can_use_haplotypes <- function(reference) {
  identical(reference$counts, phased_allele_counts) &&
    16 * length(reference$people) * length(reference$slots) <= get_max_bytes()
}

# Adds to a loaded `reference` the `values` from which correlate_genotypes() computes its LD, and
# the counted allele's `frequency`, which is NaN for a monomorphic variant. `values` has a column
# for each variant: standardised haplotypes if it is phased, and otherwise packed bytes, in which
# missing calls are imputed from the LD if `imputes_calls`.
standardise_reference <- function(reference, imputes_calls = FALSE) {
  if (can_use_haplotypes(reference)) {
    reference$values <- allocate_matrix(2 * length(reference$people), length(reference$slots))
    frequency <- write_haplotypes(reference, rep(NA_real_, length(reference$slots)))
  } else {
    packed <- call_rust_job(function(runtime) {
      .Call(wrap__pack_genotypes, reference, reference$slots, imputes_calls, runtime)
    }, "Reading genotypes")
    reference$values <- packed$values
    frequency <- packed$frequency
  }
  reference$variants$frequency <- frequency
  reference
}

# Overwrites `reference$values` with its standardised haplotypes, weighted toward the study's
# frequencies of the counted alleles. Returns the unweighted frequencies.
write_haplotypes <- function(reference, study_frequency) {
  records <- .subset(reference, c("calls", "counts", "people"))
  call_rust_job(function(runtime) {
    .Call(
      wrap__standardise_haplotypes, records, reference$slots, study_frequency, reference$values,
      runtime
    )
  }, "Reading haplotypes")
}

# The correlations between the columns `i` and `j` of `values`, which is packed or standardised.
correlate_genotypes <- function(values, i, j) {
  if (!is.raw(values)) {
    is_whole <- identical(i, seq_len(ncol(values)))
    left <- if (is_whole) values else values[, i, drop = FALSE]
    return(crossprod(left, if (!identical(i, j)) values[, j, drop = FALSE]))
  }
  block <- allocate_matrix(length(i), length(j))
  call_rust_job(function(runtime) {
    .Call(wrap__correlate_genotypes, values, as.integer(i), as.integer(j), block, runtime)
  }, "Computing LD")
  block
}

# The pairwise correlations of the variants `rows`, with NaN for a monomorphic variant.
compute_reference_ld <- function(reference, rows = seq_along(reference$slots)) {
  check_ld_matrix_size(length(rows))
  reference <- standardise_reference(load_variants(reference, rows))
  r <- correlate_genotypes(reference$values, seq_along(rows), seq_along(rows))
  is_monomorphic <- is.na(reference$variants$frequency)
  r[is_monomorphic, ] <- NaN
  r[, is_monomorphic] <- NaN
  r
}
