# Builds a copy of lapmap in which each constant of the noise model is multiplied by the environment
# variable LAPMAP_FACTOR_<name>. A process reads each variable once, in its first fit.

constant_pattern <- "^( *)(pub )?const ([A-Z_]+): (f64|usize) = (.*);$"

# Constants that do not affect a result: indices, and sizes of storage or of tasks.
is_structural <- function(name, type, path) {
  name %in% c("BLOCK_SIZE", "MAX_DENSE_SIZE", "COUNT") |
    type == "usize" & basename(path) == "components.rs"
}

# Returns a data frame with the `name`, `value` and `file` of each constant.
list_constants <- function(paths) {
  do.call(rbind, lapply(paths, function(path) {
    lines <- grep(constant_pattern, readLines(path), value = TRUE)
    get_group <- function(group) sub(constant_pattern, group, lines)
    constants <- data.frame(
      name = get_group("\\3"), value = get_group("\\5"), file = rep(basename(path), length(lines))
    )
    constants[!is_structural(constants$name, get_group("\\4"), path), ]
  }))
}

instrument_lines <- function(lines, names) {
  is_definition <- grepl(constant_pattern, lines) & sub(constant_pattern, "\\3", lines) %in% names
  is_use <- !is_definition & !grepl("^ *use ", lines)
  use_pattern <- paste0("\\b((\\w+::)*(", paste(names, collapse = "|"), "))\\b")
  lines[is_use] <- gsub(use_pattern, "(*\\1)", lines[is_use], perl = TRUE)
  lines[is_definition] <- sub(constant_pattern, paste0(
    "\\1\\2static \\3: std::sync::LazyLock<\\4> = std::sync::LazyLock::new(|| ((\\5) as f64 * ",
    "std::env::var(\"LAPMAP_FACTOR_\\3\").map_or(1.0, |x| x.parse().unwrap())) as \\4);"
  ), lines[is_definition])
  lines
}

# Installs the checkout into `directory`/.library, and returns its constants. Unchanged files keep
# their times, so a second call compiles only what changed.
install_instrumented <- function(directory) {
  paths <- system2("git", "ls-files", stdout = TRUE)
  paths <- paths[file.exists(paths) & !grepl("^(tests|vignettes|bench|man)/", paths)]
  is_noise <- startsWith(paths, "src/rust/core/src/noise/")
  constants <- list_constants(paths[is_noise])
  for (index in seq_along(paths)) {
    target <- file.path(directory, paths[index])
    dir.create(dirname(target), showWarnings = FALSE, recursive = TRUE)
    if (is_noise[index]) {
      lines <- instrument_lines(readLines(paths[index]), constants$name)
      if (!file.exists(target) || !identical(readLines(target), lines)) writeLines(lines, target)
    } else if (!identical(unname(tools::md5sum(target)), unname(tools::md5sum(paths[index])))) {
      file.copy(paths[index], target, overwrite = TRUE)
    }
  }
  status <- system2(file.path(directory, "tools", "install"), c("--no-docs", "--no-test-load"))
  if (status != 0) stop("The instrumented copy in ", directory, " failed to install.")
  constants
}
