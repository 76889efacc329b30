# Validates individual-level data and assembles it for Rust. The genotypes are never copied: `rows`
# indexes the analysed samples, and `phenotype` and `covariates` hold only those samples.
prepare_study_data <- function(genotypes, phenotype, covariates, trait, threads) {
  data <- prepare_genotype_data(genotypes)
  trait <- check_choice(trait, c("auto", "binary", "quantitative"), "trait")
  phenotype <- prepare_phenotype(phenotype, data$genotypes)
  covariates <- build_covariate_matrix(covariates, data$genotypes)
  if (anyNA(phenotype) || anyNA(covariates)) {
    is_complete <- stats::complete.cases(cbind(phenotype, covariates))
    report_excluded_samples(sum(!is_complete), "with a missing phenotype or covariate")
    data$rows <- which(is_complete)
  }
  data$binary <- is_binary_trait(subset_samples(phenotype, data$rows), trait)
  add_null_model(data, phenotype, covariates, threads)
}

subset_samples <- function(x, rows) {
  if (length(rows) == NROW(x) && !is.unsorted(rows)) {
    return(x)
  }
  if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]
}

# Adds the trait and the covariates and, for a binary trait, the coefficients of the null model.
add_null_model <- function(data, phenotype, covariates, threads) {
  values <- subset_samples(phenotype, data$rows)
  data$phenotype <- if (data$binary) as.double(values == max(values)) else values - mean(values)
  data$covariates <- compute_covariate_basis(subset_samples(covariates, data$rows), threads)
  data$null <- if (data$binary) stats::qlogis(sum(data$phenotype) / length(values)) else numeric()
  if (!data$binary || ncol(covariates) == 0) {
    return(data)
  }
  fit_null <- function(runtime) .Call(wrap__fit_null_model, data, runtime)
  null_model <- call_rust_job(fit_null, "Fitting covariates", threads)
  if (is.null(null_model$separated)) {
    data$null <- null_model$coefficients
    return(data)
  }
  data$rows <- data$rows[-null_model$separated]
  if (length(unique(phenotype[data$rows])) < 2) {
    stop_input("`covariates` separate the cases from the controls perfectly.")
  }
  report_excluded_samples(
    length(null_model$separated), "whose case status the covariates predict perfectly"
  )
  add_null_model(data, phenotype, covariates, threads)
}

report_excluded_samples <- function(sample_count, reason) {
  if (sample_count > 0) {
    noun <- ngettext(sample_count, " individual ", " individuals ")
    inform_lapmap("Excluded ", format_count(sample_count), noun, reason, ".")
  }
}

prepare_genotype_data <- function(genotypes) {
  variants <- NULL
  if (rlang::is_string(genotypes)) {
    reference <- query_genotypes(open_genotypes(genotypes, name = "genotypes"))
    fields <- c("id", "chromosome", "position", "other_allele", "effect_allele")
    variants <- reference$variants[fields]
    variants$position <- as.integer(variants$position)
    variants$id <- deduplicate_vcf_ids(
      list(id = variants$id, position = variants$position, ref = variants[[4]], alt = variants[[5]])
    )$id
    genotypes <- read_dosages(reference)
    colnames(genotypes) <- variants$id
  }
  if (is.data.frame(genotypes) || inherits(genotypes, "Matrix")) genotypes <- as.matrix(genotypes)
  if (is.character(genotypes)) {
    stop_input("`genotypes` must be numeric, but holds text. Move any ids to its row names.")
  }
  if (is.logical(genotypes)) storage.mode(genotypes) <- "integer"
  if (!is.matrix(genotypes) || !is.numeric(genotypes) || length(genotypes) == 0) {
    stop_argument(
      "genotypes", "a numeric matrix of individuals x variants, or a VCF file", genotypes
    )
  }
  variants <- variants %||% list2DF(list(id = get_column_ids(genotypes, "genotypes")))
  list(genotypes = genotypes, variants = variants, rows = seq_len(nrow(genotypes)))
}

# For each row of `genotypes`, its index among the `sample_count` samples of the argument `name`: by
# `sample_names` if they include all row names, and otherwise by order.
match_samples <- function(sample_names, sample_count, genotypes, name) {
  genotype_names <- rownames(genotypes)
  by_name <- match(genotype_names, sample_names)
  if (length(by_name) > 0 && !anyNA(by_name) && !anyDuplicated(genotype_names) &&
        !anyDuplicated(sample_names)) {
    return(by_name)
  }
  if (sample_count != nrow(genotypes)) {
    stop_input(
      "`", name, "` has ", format_count(sample_count), " individuals, but `genotypes` has ",
      format_count(nrow(genotypes)), " rows", if (sample_count == ncol(genotypes)) "; transpose it",
      "."
    )
  }
  if (any(genotype_names %in% sample_names & genotype_names != sample_names, na.rm = TRUE)) {
    stop_input("`", name, "` and `genotypes` name different individuals, in a different order.")
  }
  seq_len(sample_count)
}

# Integer row names of a data frame are row indices, not sample ids.
get_sample_names <- function(x) {
  if (is.data.frame(x) && !is.character(attr(x, "row.names"))) NULL else rownames(x) %||% names(x)
}

prepare_phenotype <- function(phenotype, genotypes) {
  sample_names <- get_sample_names(phenotype)
  if (length(dim(phenotype)) == 2 && ncol(phenotype) == 1) phenotype <- phenotype[, 1, drop = TRUE]
  if (is.factor(phenotype) && nlevels(droplevels(phenotype)) <= 2) {
    phenotype <- as.integer(droplevels(phenotype)) - 1
  }
  if (!(is.numeric(phenotype) || is.logical(phenotype)) || NCOL(phenotype) != 1) {
    stop_argument("phenotype", "a numeric or logical vector, or a factor of two levels", phenotype)
  }
  if (any(is.infinite(phenotype))) {
    stop_input("`phenotype` must be finite or NA, but has infinite values.")
  }
  subset_samples(
    as.double(phenotype), match_samples(sample_names, length(phenotype), genotypes, "phenotype")
  )
}

is_binary_trait <- function(phenotype, trait) {
  # The first 100 values usually suffice to identify a quantitative trait.
  values <- unique(utils::head(phenotype, 100))
  if (length(values) <= 4) values <- unique(phenotype)
  if (length(values) < 2) {
    stop_input("`phenotype` does not vary among individuals with complete data.")
  }
  if (trait == "binary" && length(values) > 2) {
    stop_input(
      "A binary `phenotype` must have two values, not ", format_truncated_list(sort(values)), "."
    )
  }
  if (trait != "auto") {
    return(trait == "binary")
  }
  if (length(values) > 2 && all(values %in% c(-9, 0, 1, 2))) {
    stop_input(
      "`phenotype` has the values ", format_truncated_list(sort(values)),
      ". If it is case status, write missing values as NA; if not, set `trait = \"quantitative\"`."
    )
  }
  length(values) == 2
}

# Numeric columns are unchanged. A factor becomes an indicator for each level but the first.
build_covariate_matrix <- function(covariates, genotypes) {
  if (is.null(covariates)) {
    return(matrix(0, nrow(genotypes), 0))
  }
  if (!is.atomic(covariates) && !is.data.frame(covariates)) {
    stop_argument("covariates", "a vector, a matrix or a data frame", covariates)
  }
  rows <- match_samples(get_sample_names(covariates), NROW(covariates), genotypes, "covariates")
  if (!is.numeric(covariates)) {
    covariates <- as.data.frame(covariates)
    columns <- Map(encode_covariate, covariates, names(covariates))
    covariates <- do.call(cbind, c(list(matrix(0, nrow(covariates), 0)), columns))
  }
  if (any(is.infinite(covariates))) {
    stop_input("`covariates` must be finite or NA, but has infinite values.")
  }
  subset_samples(as.matrix(covariates), rows)
}

encode_covariate <- function(values, name) {
  if (is.list(values)) {
    stop_input("`covariates` must have atomic columns, but `", name, "` is a list column.")
  }
  if (!is.character(values) && !is.factor(values)) {
    return(unclass(values))
  }
  values <- factor(values)
  if (nlevels(values) > min(1000, max(2, length(values) / 2))) {
    stop_input(
      "The column `", name, "` of `covariates` is text with ", format_count(nlevels(values)),
      " different values. Remove it if it holds ids, or convert it if it holds numbers."
    )
  }
  outer(as.integer(values), seq_len(nlevels(values))[-1], "==")
}

# An intercept column, then an orthogonal basis of `covariates`, which may be collinear.
compute_covariate_basis <- function(covariates, threads) {
  sample_count <- nrow(covariates)
  if (!is.double(covariates)) storage.mode(covariates) <- "double"
  basis <- allocate_matrix(sample_count, ncol(covariates) + 1)
  fill_basis <- function(runtime) .Call(wrap__covariate_basis, covariates, basis, runtime)
  rank <- call_rust_job(fill_basis, "Fitting covariates", threads)
  if (rank < ncol(basis)) basis <- basis[, seq_len(rank), drop = FALSE]
  if (sample_count < ncol(basis) + 2) {
    stop_input(
      sample_count, " individuals are too few to fit an intercept, the covariates and a variant."
    )
  }
  basis
}
