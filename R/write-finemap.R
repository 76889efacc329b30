#' Write a fit as FINEMAP's output files
#'
#' Writes `.snp`, `.config` and `.cred` files with the columns of FINEMAP 1.4, for pipelines that
#' read those. Fields that lapmap does not compute are `NA`: heritability, the effects within one
#' configuration, and the mean and median LD of a set.
#'
#' `allele2` is the effect allele. Effects are in the units of the input, where FINEMAP's are
#' standardised. `log10bf` is a variant's posterior odds over its prior odds without `weights`.
#' There is one `.cred` file, whose sets are those of [credible_sets()] and so allow for any number
#' of causal variants. Characters of an id that would split a field or start a spreadsheet's formula
#' are percent-encoded.
#'
#' @param fit A [fit][lapmap_fit].
#' @param prefix The files' path without the extension. Existing files are replaced.
#' @param ... Passed to [credible_sets()], such as `coverage`.
#' @return The three paths, invisibly.
#' @export
#' @examples
#' fit <- finemap(locus_joint(est_log_ors, solve(est_cov_mat)), seed = 1)
#' paths <- write_finemap(fit, tempfile())
#' writeLines(readLines(paths[["snp"]], 3))
#' unlink(paths)
write_finemap <- function(fit, prefix, ...) {
  sets <- credible_sets(fit, ...)
  if (!is_string(prefix) || !nzchar(prefix)) stop_argument("prefix", "one path", prefix)
  files <- list(
    snp = format_snp_file(fit), config = format_config_file(fit), cred = format_cred_file(fit, sets)
  )
  paths <- stats::setNames(paste0(prefix, ".", names(files)), names(files))
  encode_lines <- function(lines) charToRaw(paste(c(enc2utf8(lines), ""), collapse = "\n"))
  write_atomically(paths, lapply(files, encode_lines))
  invisible(paths)
}

encode_field <- function(text) {
  text <- iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")
  special_pattern <- "^[=+@-](?=.)|[[:space:][:cntrl:],\"'#%]"
  indices <- grep(special_pattern, text, perl = TRUE)
  matches <- gregexpr(special_pattern, text[indices], perl = TRUE)
  percent_encode <- function(matches) {
    vapply(matches, function(x) paste0("%", toupper(charToRaw(x)), collapse = ""), "")
  }
  regmatches(text[indices], matches) <- lapply(regmatches(text[indices], matches), percent_encode)
  text
}

# Text in `columns` must already be encoded by encode_field().
format_table_lines <- function(columns) {
  format_column <- function(x) {
    if (is.double(x)) map_distinct(x, function(x) sprintf("%.6g", x)) else x
  }
  formatted <- lapply(columns, format_column)
  c(paste(names(columns), collapse = " "), do.call(paste, c(unname(formatted), recycle0 = TRUE)))
}

format_snp_file <- function(fit) {
  index <- order(-fit$variants$pip, na.last = NA)
  variants <- select_rows(fit$variants, index)
  get_column <- function(...) {
    Find(Negate(is.null), .subset(variants, c(...))) %||% rep(NA_real_, length(index))
  }
  get_text <- function(...) {
    map_distinct(get_column(...), function(x) encode_field(paste(x, recycle0 = TRUE)))
  }
  pip <- pmin(variants$pip, 1)
  prior <- sum(fit$sizes$size * fit$sizes$prior) / length(index)
  mean_incl <- variants$mean / pip
  format_table_lines(list(
    index = index, rsid = get_text("id"), chromosome = get_text("chromosome"),
    position = sprintf("%.0f", get_column("position")),
    allele1 = get_text("allele1", "other_allele"), allele2 = get_text("allele2", "effect_allele"),
    maf = pmin(get_column("frequency", "maf"), 1 - get_column("frequency", "maf")),
    beta = get_column("beta"), se = get_column("se"), z = variants$z, prob = pip,
    log10bf = (stats::qlogis(pmin(pmax(pip, 1e-300), 1 - 1e-15)) - stats::qlogis(prior)) / log(10),
    mean = variants$mean, sd = variants$sd, mean_incl = mean_incl,
    sd_incl = sqrt(pmax((variants$sd^2 + variants$mean^2) / pip - mean_incl^2, 0))
  ))
}

format_config_file <- function(fit) {
  models <- top_models(fit, Inf)
  models <- select_rows(models, models$size > 0)
  fields <- map_distinct(as.character(unlist(models$variants)), encode_field)
  starts <- cumsum(models$size) - models$size
  config <- fields[starts + 1]
  for (k in seq_len(max(models$size, 0))[-1]) {
    model_indices <- which(models$size >= k)
    config[model_indices] <- paste(
      config[model_indices], fields[starts[model_indices] + k], sep = ","
    )
  }
  missing_column <- rep(NA_real_, nrow(models))
  format_table_lines(list(
    rank = seq_along(missing_column), config = config,
    prob = models$probability, log10bf = models$log_bf / log(10),
    odds = models$probability[1] / models$probability, k = models$size,
    prob_norm_k = pmin(models$probability / fit$sizes$posterior[models$size + 1], 1),
    h2 = missing_column, h2_0.95CI = missing_column, mean = missing_column, sd = missing_column
  ))
}

format_cred_file <- function(fit, sets) {
  signals <- fit$signals[sets$signal]
  index <- seq_len(max(sets$size, 0))
  columns <- list(index = index)
  for (k in seq_along(signals)) {
    columns[[paste0("cred", k)]] <- encode_field(sets$variants[[k]])[index]
    columns[[paste0("prob", k)]] <- signals[[k]]$probability[seq_len(sets$size[k])][index]
  }
  # A signal's Bayes factor is the mean of its variants'.
  log10_bf <- vapply(signals, function(signal) {
    max_log_bf <- max(signal$log_bf, na.rm = TRUE)
    (max_log_bf + log(mean(exp(signal$log_bf - max_log_bf), na.rm = TRUE))) / log(10)
  }, 0)
  format_comment <- function(name, values) {
    paste(c(name, sprintf("%.6g NA", values)), collapse = " ")
  }
  c(
    sprintf(
      "# Post-Pr(# of causal SNPs is %d) = %.6g", nrow(sets), fit$sizes$posterior[nrow(sets) + 1]
    ),
    format_comment("#log10bf", log10_bf), format_comment("#min(|ld|)", sets$purity),
    format_comment("#mean(|ld|)", NA * sets$purity),
    format_comment("#median(|ld|)", NA * sets$purity),
    format_table_lines(columns)
  )
}
