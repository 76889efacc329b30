# Normalisation of chromosome names and alleles.

clean_text <- function(x) {
  x <- iconv(as_text(x), "UTF-8", "UTF-8", sub = "?")
  x <- gsub("^[\\h\\v]+|[\\h\\v]+$", "", x, perl = TRUE)
  replace(x, x %in% missing_value_tokens, NA)
}

# With `form = "label"`, 23 to 26 are PLINK's codes for X, Y and MT unless `x` or the rest of its
# data set, `others`, has X or a higher number. "spelling" never decodes them; "key" always does.
normalise_chromosome <- function(x, form = "label", others = NULL) {
  map_distinct(x, function(distinct) {
    names <- clean_text(c(as_text(distinct), others))
    is_scientific <- grepl("^[0-9]([.][0-9]+)?[eE][+]0*[01]$", names, useBytes = TRUE)
    names[is_scientific] <- as_text(as.double(names[is_scientific]))
    is_present <- !is.na(names)
    names[is_present] <- .Call(wrap__normalise_chromosomes, names[is_present], form)
    names[seq_along(distinct)]
  })
}

# The name among a data set's distinct `labels` for each of `chromosomes`: the same name if there is
# one, and otherwise its synonym, such as X for 23. Data with autosomes above 26 have no synonyms.
match_chromosomes <- function(chromosomes, labels) {
  if (all(chromosomes %in% labels) || any(suppressWarnings(as.double(labels)) > 26, na.rm = TRUE)) {
    return(chromosomes)
  }
  keys <- lapply(list(chromosomes, labels), normalise_chromosome, "key")
  synonyms <- labels[match(keys[[1]], keys[[2]])]
  ifelse(chromosomes %in% labels | is.na(synonyms), chromosomes, synonyms)
}

normalise_allele <- function(x) {
  # read.table() converts a column of T alleles to logical.
  map_distinct(x, function(x) {
    x <- toupper(clean_text(x))
    replace(x, x %in% "TRUE", "T")
  })
}

# Some array data code the bases as 1 to 4. With only 1 and 2, they are labels and not bases.
decode_numeric_alleles <- function(variants) {
  fields <- c("effect_allele", "other_allele")
  if (!any(c(variants$effect_allele[1], variants$other_allele[1]) %in% 1:4)) {
    return(variants)
  }
  codes <- unique(c(variants$effect_allele, variants$other_allele))
  if (any(codes %in% 3:4) && all(codes %in% c(1:4, NA))) {
    variants[fields] <- lapply(variants[fields], chartr, old = "1234", new = "ACGT")
  }
  variants
}

# Removes the bases that both alleles share, first from the end and then from the start, and leaves
# at least one base in each (Tan, Abecasis and Kang 2015, without the left alignment that needs the
# genome). The second ALT of a record can pad the first: CATT/CT is CAT/C.
trim_alleles <- function(variants) {
  is_sequence <- function(x) grepl("^[ACGTN]+$", x, perl = TRUE, useBytes = TRUE)
  rows <- which(nchar(variants$effect_allele, "bytes", keepNA = TRUE) > 1)
  rows <- rows[is_sequence(variants$effect_allele[rows]) & is_sequence(variants$other_allele[rows])]
  rows <- rows[nchar(variants$other_allele[rows]) > 1]
  if (length(rows) == 0) {
    return(variants)
  }
  alleles <- list(variants$effect_allele[rows], variants$other_allele[rows])
  count_shared_bases <- function(a, b) {
    indices <- seq_len(min(length(a), length(b)) - 1)
    suffix <- sum(cumprod(rev(a)[indices] == rev(b)[indices]))
    c(sum(cumprod(utils::head(a[indices] == b[indices], length(indices) - suffix))), suffix)
  }
  bases <- lapply(alleles, lapply, charToRaw)
  shared <- mapply(count_shared_bases, bases[[1]], bases[[2]])
  trim <- function(x) substring(x, shared[1, ] + 1, nchar(x) - shared[2, ])
  variants$effect_allele[rows] <- trim(alleles[[1]])
  variants$other_allele[rows] <- trim(alleles[[2]])
  if (!is.null(variants$position)) variants$position[rows] <- variants$position[rows] + shared[1, ]
  variants
}

# The alleles and positions by which `variants` are matched.
normalise_variants <- function(variants) {
  trim_alleles(decode_numeric_alleles(resolve_allele_columns(variants)))
}

# Fills `effect_allele` and `other_allele` from FINEMAP's `allele2` and `allele1`, or from the ids.
# FINEMAP's allele order is consistent across variants, which suffices for alignment. PLINK's
# missing allele code, 0, becomes NA.
resolve_allele_columns <- function(variants) {
  if (!is.null(variants$allele2) && !has_values(variants$effect_allele)) {
    variants[c("effect_allele", "other_allele")] <- variants[c("allele2", "allele1")]
  }
  for (field in c("effect_allele", "other_allele")) {
    unknown <- which(.subset2(variants, field) == "0")
    if (length(unknown) > 0) variants[[field]][unknown] <- NA
  }
  fill_fields_from_ids(variants)
}
