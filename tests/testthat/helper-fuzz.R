# Small files of each format that lapmap parses. In each case, `read(directory)` returns the numbers
# that lapmap reads, and `parse(files)` those that an independent parser finds in the same bytes.
# A case without `parse` has a predicate `verify(files, actual)`.
get_fuzz_cases <- function() {
  create_ld_reader <- function(name) {
    function(directory) as.matrix(lapmap::read_ld(file.path(directory, name)))
  }
  create_panel_reader <- function(name, map_name = NULL) {
    function(directory) {
      map_path <- if (!is.null(map_name)) file.path(directory, map_name)
      panel <- lapmap::read_panel(file.path(directory, name), map = map_path)
      rbind(attr(panel, "variants")$position, panel)
    }
  }
  vcf_lines <- gsub(" ", "\t", c(
    "##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d",
    "1 100 rs1 A G . PASS . GT 0|1 1|1 0|0 0|1", "1 200 . C T,CT . . . GT:DP 1|2:7 0|0:0 2|2:3 0|1",
    "1 300 rs3 G A . PASS AF=0.5 GT 1|0 0|1 0|0 1|1"
  ))
  z_lines <- c(
    "rsid chromosome position allele1 allele2 maf beta se",
    "rs1 1 100 A G 0.2 0.16 0.02", "rs2 1 200 C T 0.2 -0.144 0.02"
  )
  list(
    vcf = list(
      files = list(a.vcf = chartr("|", "/", vcf_lines)), read = create_ld_reader("a.vcf"),
      parse = function(files) {
        haplotypes <- parse_vcf(files$a.vcf)[-1, , drop = FALSE]
        sample_indices <- (seq_len(NROW(haplotypes)) + 1) %/% 2
        if (!is.null(haplotypes)) correlate_pairwise(rowsum(haplotypes, sample_indices))
      }
    ),
    phased_vcf = list(
      files = list(a.vcf = vcf_lines), read = create_panel_reader("a.vcf"),
      parse = function(files) sort_by_position(parse_vcf(files$a.vcf))
    ),
    bed = list(
      files = list(
        a.bed = as.raw(c(0x6c, 0x1b, 1, 0x38, 0xb2)),
        a.bim = c("1\trs1\t0\t100\tA\tG", "1\trs2\t0\t200\tC\tT"),
        a.fam = paste(1:4, letters[1:4], 0, 0, 1, -9)
      ),
      read = create_ld_reader("a.bed"), parse = parse_bed
    ),
    hap = list(
      files = list(
        a.hap = c("0 1 1 0", "0 1 0 0"),
        a.legend = c("id position a0 a1", "v1 10 A G", "v2 30 C T"),
        a.map = c("position rate cM", "1 0.5 0", "50 0.5 0.005")
      ),
      read = create_panel_reader("a.hap", "a.map"),
      parse = function(files) {
        haplotypes <- sapply(split_records(files$a.hap), parse_numbers)
        sort_by_position(rbind(parse_column(files$a.legend, "position", 2), haplotypes))
      }
    ),
    sumstats = list(
      files = list(a.z = z_lines),
      read = function(directory) {
        as.matrix(lapmap::read_sumstats(file.path(directory, "a.z"))[c("beta", "se")])
      },
      parse = function(files) parse_effects(files$a.z)
    ),
    text_ld = list(
      files = list(a.ld = c("id,a,b", "a,1,-0.9", "b,-0.9,1")), read = create_ld_reader("a.ld"),
      verify = function(files, actual) is_text_of_matrix(files$a.ld, actual)
    ),
    triangle_ld = list(
      files = list(a.ld = c("1", "-0.9 1", "0.1 0 1")), read = create_ld_reader("a.ld"),
      verify = function(files, actual) is_text_of_matrix(files$a.ld, actual)
    ),
    pairs_ld = list(
      files = list(a.ld = c("SNP_A SNP_B R", "a b -0.9", "a c 0.1", "b c 0")),
      read = create_ld_reader("a.ld"),
      # Without its header, the file may be a matrix.
      verify = function(files, actual) {
        is_text_of_matrix(files$a.ld, actual) || are_equal_numbers(actual, parse_pairs(files$a.ld))
      }
    ),
    binary_ld = list(
      files = list(a.ld.bin = writeBin(c(1, -0.9, -0.9, 1), raw(), 4, endian = "little")),
      read = create_ld_reader("a.ld.bin"), parse = function(files) parse_binary_ld(files$a.ld.bin)
    ),
    master = list(
      files = list(
        master = c("z;ld;snp;config;cred;log;k;n_samples", "a.z;a.ld;a.snp;;;;a.k;9000"),
        a.z = z_lines, a.ld = c("1 -0.9", "-0.9 1"), a.k = "0.9 0.1"
      ),
      read = read_master_effects, parse = function(files) parse_effects(files$a.z)
    )
  )
}

# finemap_loci() stores a locus's error as text, so this raises it again.
read_master_effects <- function(directory) {
  fits <- lapmap::finemap_loci(file.path(directory, "master"), seed = 1)
  if (length(fits) == 0 || is.null(fits[[1]])) {
    message <- c(summary(fits)$message, "No loci.")[1]
    rlang::abort(message, if (!grepl("Internal error", message)) "lapmap_error_input")
  }
  as.matrix(fits[[1]]$variants[c("beta", "se")])
}

mutate_bytes <- function(bytes) {
  tokens <- c(
    lapply(c(0, 9, 10, 13, 32, 34, 35, 44, 46, 47, 58, 59, 124, 233, 255), as.raw),
    lapply(c("NA", "-1", "1e999", "99999999999", "NaN", "0", "%s", "\ufeff"), charToRaw)
  )
  offset <- sample.int(length(bytes) + 1, 1) - 1
  prefix <- utils::head(bytes, offset)
  get_suffix <- function(skipped_count) bytes[seq_along(bytes) > offset + skipped_count]
  switch(sample.int(6, 1),
    prefix,
    c(prefix, get_suffix(sample.int(12, 1))),
    c(prefix, sample(tokens, 1)[[1]], get_suffix(0)),
    c(prefix, sample(tokens, 1)[[1]], get_suffix(1)),
    c(prefix, as.raw(sample(0:255, 1)), get_suffix(1)),
    c(prefix, utils::tail(prefix, sample.int(40, 1)), get_suffix(0))
  )
}

# Returns NULL if lapmap reads `files` as the independent parser does, NA if it rejects them with
# an error about its input, and otherwise a description of the failure.
check_fuzz_files <- function(case, files, directory) {
  Map(writeBin, files, file.path(directory, names(files)))
  actual <- tryCatch(
    suppressWarnings(suppressMessages(case$read(directory)), classes = "lapmap_warning"),
    error = identity, warning = identity
  )
  if (inherits(actual, c("lapmap_error_input", "lapmap_error_too_large"))) {
    return(NA)
  }
  if (inherits(actual, "condition")) {
    return(conditionMessage(actual))
  }
  is_correct <- try(silent = TRUE, if (is.null(case$parse)) {
    case$verify(files, actual)
  } else {
    are_equal_numbers(actual, case$parse(files))
  })
  if (!isTRUE(is_correct)) paste("misread as", toString(actual))
}

# Reads `count` mutated copies of a case's files, and describes each failure with the mutated text.
find_fuzz_failures <- function(case, count) {
  directory <- withr::local_tempdir()
  original_files <- lapply(case$files, function(content) {
    if (is.raw(content)) content else charToRaw(paste0(content, "\n", collapse = ""))
  })
  stopifnot(is.null(check_fuzz_files(case, original_files, directory)))
  unlist(replicate(count, simplify = FALSE, {
    files <- original_files
    name <- sample(names(files), 1)
    for (step in seq_len(sample.int(3, 1))) files[[name]] <- mutate_bytes(files[[name]])
    failure <- check_fuzz_files(case, files, directory)
    if (is.character(failure)) {
      text <- encodeString(rawToChar(replace(files[[name]], files[[name]] == 0, as.raw(1))))
      paste0(failure, " <- ", name, ": ", text)
    }
  }))
}

# Parsers that share no code with lapmap's. They do not validate: lapmap has accepted the file.

# Returns the lines that have content, without byte-order marks at their start.
decode_lines <- function(bytes, line_ending = "[\r\n]+") {
  text <- iconv(rawToChar(replace(bytes, bytes == 0, as.raw(1))), "UTF-8", "UTF-8", sub = "?")
  lines <- sub("^\ufeff+", "", strsplit(text, line_ending)[[1]])
  lines[grepl("[^ \t,;\"|]", lines)]
}

# Returns the fields of each line. A line that starts with "#" is a comment, unless it has as many
# fields as another line.
split_records <- function(bytes) {
  lines <- decode_lines(bytes)
  records <- regmatches(lines, gregexpr("\"[^\"]*\"(?=[ \t]|$)|[^ \t]+", lines, perl = TRUE))
  is_comment <- startsWith(trimws(lines), "#")
  records[!is_comment | lengths(records) %in% lengths(records[!is_comment])]
}

# Ignores quotes and non-printing characters, and accepts a decimal comma.
parse_numbers <- function(fields) {
  suppressWarnings(as.numeric(chartr(",", ".", gsub("[\"[:cntrl:]\ufeff]", "", fields))))
}

# Returns the column `name`, or the column at `default_index` if the header lacks that name.
parse_column <- function(bytes, name, default_index = NA) {
  records <- split_records(bytes)
  field_count <- length(records[[length(records)]])
  keys <- lapply(records, function(fields) gsub("[^a-z0-9]", "", tolower(fields)))
  header_index <- Position(function(fields) name %in% fields, keys, nomatch = 1)
  header <- records[[header_index]]
  rows <- Filter(function(fields) !identical(fields, header), records[-seq_len(header_index)])
  # Rows may start with a row name that the header lacks.
  index <- match(name, keys[[header_index]], default_index) + (field_count == length(header) + 1)
  parse_numbers(vapply(rows, `[`, "", index))
}

parse_effects <- function(bytes) {
  # Below the header, "#" starts a comment even if the row is complete.
  lines <- decode_lines(bytes)
  is_comment <- grepl("^[ \t]*#", lines) & !grepl("beta", lines, ignore.case = TRUE)
  bytes <- charToRaw(paste(lines[!is_comment], collapse = "\n"))
  cbind(parse_column(bytes, "beta"), parse_column(bytes, "se"))
}

# Returns a column for each alternate allele: its position, then each haplotype's 0 or 1.
parse_vcf <- function(bytes) {
  lines <- decode_lines(bytes, "\r*\n|\r+$")
  records <- strsplit(lines[!startsWith(lines, "#")], "\t")
  do.call(cbind, lapply(records, function(fields) {
    call_index <- match("GT", strsplit(fields[9], ":")[[1]])
    calls <- vapply(strsplit(fields[-(1:9)], ":"), `[`, "", as.integer(call_index))
    calls <- strsplit(sub("^[/|]", "", calls), "[/|]")
    alleles <- parse_numbers(unlist(lapply(calls, rep_len, 2)))
    alternate_count <- nchar(gsub("[^,]", "", fields[5])) + 1
    rbind(parse_numbers(fields[2]), outer(alleles, seq_len(alternate_count), "=="))
  }))
}

sort_by_position <- function(columns) {
  columns[, order(columns[1, ]), drop = FALSE]
}

# A pair has correlation 0 if either variant is constant where both are called.
correlate_pairwise <- function(genotypes) {
  r <- suppressWarnings(stats::cor(genotypes, use = "pairwise.complete.obs"))
  replace(r, is.na(r) & !is.na(tcrossprod(diag(r))), 0)
}

parse_bed <- function(files) {
  sample_count <- length(split_records(files$a.fam))
  bits <- matrix(as.integer(rawToBits(files$a.bed[-(1:3)])), 2)
  genotypes <- matrix(c(2, NA, 1, 0)[1 + bits[1, ] + 2 * bits[2, ]], 4 * ceiling(sample_count / 4))
  correlate_pairwise(genotypes[seq_len(sample_count), , drop = FALSE])
}

# read_ld() leaves the other triangle zero.
expand_triangle <- function(entries) {
  size <- (sqrt(8 * length(entries) + 1) - 1) / 2
  values <- matrix(0, size, size)
  replace(values, upper.tri(values, diag = TRUE), entries)
}

# True if the file is the lower triangle of `values`, or if the rows of `values` are the last
# fields of lines of the file, in order. lapmap may skip other lines as titles or headers.
is_text_of_matrix <- function(bytes, values) {
  lines <- paste0(trimws(decode_lines(bytes)), " ")
  records <- lapply(strsplit(lines, "[ \t]*[,;|][ \t]*|[ \t]+"), parse_numbers)
  # strsplit() drops an empty last field.
  has_empty_field <- grepl("[,;|] $", lines)
  padded_records <- Map(c, records, lapply(has_empty_field, function(flag) if (flag) NA))
  if (identical(lengths(records), seq_along(records)) && length(records) == nrow(values)) {
    return(are_equal_numbers(values, expand_triangle(unlist(records))))
  }
  row <- 1
  for (index in seq_along(records)) {
    ends_with_row <- function(numbers) {
      are_equal_numbers(values[row, ], utils::tail(numbers, ncol(values)))
    }
    if (ends_with_row(records[[index]]) || ends_with_row(padded_records[[index]])) row <- row + 1
    if (row > nrow(values)) break
  }
  row > nrow(values)
}

# All non-finite values count as equal.
are_equal_numbers <- function(actual, expected) {
  normalise <- function(values) replace(as.double(values), !is.finite(values), NA)
  isTRUE(all.equal(normalise(actual), normalise(expected)))
}

parse_pairs <- function(bytes) {
  records <- split_records(bytes)
  rows <- do.call(rbind, Filter(function(fields) !identical(fields, records[[1]]), records))
  ids <- unique(c(rows[, 1:2]))
  indices <- matrix(match(rows[, 1:2], ids), ncol = 2)
  values <- diag(length(ids))
  values[indices] <- values[indices[, 2:1, drop = FALSE]] <- parse_numbers(rows[, 3])
  values
}

# The first layout that fits the file's size, and in which every entry on the diagonal is 1.
parse_binary_ld <- function(bytes) {
  for (entry_bytes in c(4, 8)) {
    entries <- readBin(bytes, "double", length(bytes), entry_bytes, endian = "little")
    layouts <- list(
      if (sqrt(length(entries)) %% 1 == 0) matrix(entries, sqrt(length(entries))),
      if (sqrt(8 * length(entries) + 1) %% 1 == 0) expand_triangle(entries)
    )
    for (values in Filter(length, layouts)) {
      if (isTRUE(all(abs(diag(values) - 1) < 0.01))) {
        return(values)
      }
    }
  }
}
