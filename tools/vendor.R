# Writes src/rust/vendor.tar.xz, the crates that lapmap depends on, and inst/AUTHORS, their credits,
# into a copy of the package. Usage: Rscript tools/vendor.R DIRECTORY; tools/release runs it.

targets <- c(
  "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-unknown-linux-musl",
  "x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-pc-windows-gnu", "x86_64-unknown-freebsd"
)
excluded_pattern <- paste0(
  "^(tests|benches|examples|ci|Cargo[.]lock|Cargo[.]toml[.]orig|CHANGELOG.*|RELEASES.*",
  "|[.]git.*|.*[.](png|svg|pdf))$"
)

run_cargo <- function(...) {
  output <- system2("cargo", c(..., "--locked", "--quiet"), stdout = TRUE)
  if (!is.null(attr(output, "status"))) stop("cargo ", ..1, " failed.")
  output
}

# cargo requires a manifest and a library for every locked crate, even one that it will not compile.
prune_crate <- function(crate_directory, is_used) {
  files <- list.files(crate_directory, all.files = TRUE, no.. = TRUE)
  is_excluded <-
    if (is_used) grepl(excluded_pattern, files) else !grepl("^Cargo.toml$|checksum", files)
  unlink(file.path(crate_directory, files[is_excluded]), recursive = TRUE)
  unlink(grep("/test[-_]data$", list.dirs(crate_directory), value = TRUE), recursive = TRUE)
  if (!is_used) {
    dir.create(file.path(crate_directory, "src"))
    file.create(file.path(crate_directory, "src", "lib.rs"))
  }
  checksums <- file.path(crate_directory, ".cargo-checksum.json")
  package <- jsonlite::read_json(checksums)$package
  writeLines(sprintf('{"files":{},"package":"%s"}', package), checksums)
}

format_credit <- function(crate) {
  authors <- trimws(sub("<.*", "", unlist(crate$authors)))
  if (length(authors) == 0) authors <- paste("the", crate$name, "developers")
  c(
    "", paste(crate$name, crate$version), paste("  Authors:", toString(authors)),
    paste("  Licence:", crate$license), sprintf("  Source:  %s", crate$repository)
  )
}

setwd(file.path(commandArgs(trailingOnly = TRUE), "src", "rust"))
invisible(run_cargo("vendor", "--versioned-dirs", "--respect-source-config"))
tree <- run_cargo("tree", "--prefix=none", "--edges=no-dev", paste0("--target=", targets))
used <- sub("^(\\S+) v(\\S+).*", "\\1-\\2", tree)
for (name in list.files("vendor")) prune_crate(file.path("vendor", name), name %in% used)
stopifnot(system("tar -c --format=ustar vendor | xz -9 > vendor.tar.xz") == 0)
unlink("vendor", recursive = TRUE)

crates <- jsonlite::parse_json(run_cargo("metadata", "--format-version=1"))$packages
is_bundled <- function(x) !is.null(x$source) && paste(x$name, x$version, sep = "-") %in% used
writeLines(useBytes = TRUE, con = "../../inst/AUTHORS", c(
  "lapmap's source holds these Rust crates, with their licence files, in src/rust/vendor.tar.xz.",
  unlist(lapply(Filter(is_bundled, crates), format_credit))
))
