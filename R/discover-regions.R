#' The finest regions of a line or plane that a posterior supports
#'
#' [blip()] for signals at continuous locations, such as change points in a series or point sources
#' in an image. From posterior samples of the locations it selects disjoint intervals or discs, each
#' claimed to hold a signal, that maximise the expected power `sum((1 - pep) * weight)` at a stated
#' error rate. A region's posterior error probability (PEP) is the proportion of samples with no
#' point in it.
#'
#' Candidate regions are centred on the posterior's modes, and off-centre where signals are close.
#' They need no grid, and the coordinates may have any unit and range. Distance is Euclidean, so two
#' coordinates must share their unit. On a line of whole numbers, regions end halfway between two.
#'
#' The error rates and the solver are those of [blip()], with the FWER bounded by `sum(pep)`. Among
#' many similar regions the selection favours those whose PEP is too low by chance, so with `n`
#' samples each region counts `pep + (pep / n^2)^(1/3)` against `q`. That assumes nearly independent
#' samples, so thin a Markov chain. The PFER and FWER need at least 1,000 samples.
#'
#' @param samples A data frame with a row for each signal in each posterior sample: the column
#'   `sample`, which identifies the sample, and one or two numeric columns of coordinates. A row
#'   whose coordinates are all `NA` is a sample without signals.
#' @inheritParams blip
#' @param weight The value of a true discovery: `"inverse_radius"`, or a vectorised function of the
#'   radius that does not increase with it, such as `function(radius) 1 / radius^2`.
#' @param min_radius The smallest radius of a region. `NULL` is 0.5 if all coordinates are whole
#'   numbers, and otherwise a millionth of their range.
#' @param sample_count The number of posterior samples, including those without signals, which have
#'   no row. `NULL` counts the levels of a factor `sample`, or else its distinct values. Gaps in a
#'   sequence of whole numbers count too, with a message.
#' @inheritParams lapmap-runtime
#' @return A data frame of class `lapmap_regions` and [lapmap_discoveries], with a row for each
#'   region: the coordinates of its centre, named as in `samples`, `radius`, `pep` and `weight`.
#'   `plot()` draws the regions over the samples.
#' @seealso `vignette("blip")` for an image and a series.
#' @inherit blip references
#' @examples
#' # A bright source, and a faint one that 4% of the samples lack
#' set.seed(1)
#' bright <- data.frame(sample = 1:1000, x = rnorm(1000, 2, 0.1), y = rnorm(1000, 3, 0.1))
#' faint <- data.frame(sample = 1:960, x = rnorm(960, 5, 0.4), y = rnorm(960, 4, 0.4))
#' regions <- discover_regions(rbind(bright, faint), q = 0.05)
#' regions
#' plot(regions)
#' @export
discover_regions <- function(samples, q = 0.05, error = c("fdr", "local_fdr", "pfer", "fwer"),
                             weight = "inverse_radius", min_radius = NULL, sample_count = NULL,
                             threads = NULL) {
  error <- check_choice(error, c("fdr", "local_fdr", "pfer", "fwer"), "error")
  q <- check_level(q, error)
  if (!is.function(weight)) check_choice(weight, "inverse_radius", "weight")
  points <- parse_point_samples(samples, sample_count)
  candidates <- find_candidate_regions(points, q, get_max_pep(q, error), min_radius, threads)
  weights <- compute_region_weights(candidates$radius, weight)
  pool <- replace(candidates, "pep", list(add_selection_bias(candidates$pep, points$sample_count)))
  selection <- select_within_level(pool, (1 - candidates$pep) * weights, error, q)

  chosen <- selection$chosen[order(candidates$x[selection$chosen])]
  centres <- stats::setNames(candidates[c("x", "y")[seq_along(points$axes)]], points$axes)
  columns <- c(centres, candidates[c("radius", "pep")], list(weight = weights))
  regions <- add_selection_attributes(
    list2DF(subset_columns(columns, chosen)), selection, error, q,
    compute_error_rate(candidates$pep[chosen], error)
  )
  structure(
    regions,
    class = c("lapmap_regions", class(regions)), members = list(radius = regions$radius),
    points = thin_points(points)
  )
}

# The selection favours regions whose PEP is too low by chance. It maximises a smooth function plus
# the noise of an empirical distribution function, so the bias has the cube-root order
# (pep / n^2)^(1/3). Its factor is 0.5 to 0.8 for simulated normal posteriors.
add_selection_bias <- function(pep, sample_count) {
  pep + (pep / sample_count^2)^(1 / 3)
}

# Returns the points' `x`, `y` (empty on a line) and `sample` index, the names of the `axes`, the
# `sample_count`, and the `nonempty_count` of samples with points.
parse_point_samples <- function(samples, sample_count) {
  if (is.matrix(samples)) samples <- as.data.frame(samples)
  if (!is.data.frame(samples)) stop_argument("samples", "a data frame", samples)
  axes <- names(samples)[names(samples) != "sample"]
  if (length(axes) != ncol(samples) - 1 || !length(axes) %in% 1:2) {
    stop_input(
      "`samples` must have the column `sample` and one or two columns of coordinates, but has ",
      format_truncated_list(paste0("`", names(samples), "`")), "."
    )
  }
  if (anyDuplicated(c(axes, "radius", "pep", "weight"))) {
    stop_input("Coordinates in `samples` need distinct names other than radius, pep and weight.")
  }
  coordinates <- lapply(axes, function(axis) {
    values <- samples[[axis]]
    if (!is.null(dim(values)) || !is.numeric(values) && has_values(values)) {
      stop_argument(paste0("samples$", axis), "a numeric vector", values)
    }
    as.double(values)
  })
  ids <- samples[["sample"]]
  if (!is.atomic(ids)) stop_argument("samples$sample", "a vector of sample ids", ids)
  stop_if_invalid_rows(is.na(ids), "samples", "a missing `sample`")
  is_empty <- Reduce(`&`, lapply(coordinates, is.na))
  is_valid <- Reduce(`&`, lapply(coordinates, function(values) is_true(abs(values) < 1e100)))
  stop_if_invalid_rows(!is_valid & !is_empty, "samples", "a missing or infinite coordinate")

  distinct_ids <- unique(ids)
  sample_count <- if (is.null(sample_count)) {
    count_samples(distinct_ids)
  } else {
    check_count(sample_count, "sample_count", min = max(length(distinct_ids), 1))
  }
  if (any(is_empty)) {
    coordinates <- subset_columns(coordinates, !is_empty)
    ids <- ids[!is_empty]
    distinct_ids <- unique(ids)
  }
  list(
    x = coordinates[[1]], y = as.double(unlist(coordinates[-1])), sample = match(ids, distinct_ids),
    axes = axes, sample_count = sample_count, nonempty_count = length(distinct_ids)
  )
}

# A sample without signals has no row, and omitting it would understate every PEP. Whole numbers are
# taken as an arithmetic sequence, which thinning and a discarded burn-in preserve.
count_samples <- function(ids) {
  if (length(ids) == 0) {
    stop_input("`samples` has no rows. If no sample has a signal, pass `sample_count`.")
  }
  if (is.factor(ids)) {
    return(nlevels(ids))
  }
  if (length(ids) == 1 || !is_whole_numbers(ids)) {
    return(length(ids))
  }
  gaps <- unique(diff(sort(as.double(ids))))
  step <- Reduce(compute_gcd, gaps)
  # The sequence is taken to start at 1 unless that needs a longer gap than any other.
  first <- if (step == 1 && min(ids) <= max(gaps)) min(ids, 1) else min(ids)
  sample_count <- (max(ids) - first) / step + 1
  if (sample_count > length(ids)) {
    inform_lapmap(
      "`samples$sample` skips ", format_count(sample_count - length(ids)), " of ",
      format_count(sample_count), " numbers, which count as samples without signals. ",
      "If they are not, pass `sample_count`."
    )
  }
  sample_count
}

compute_gcd <- function(a, b) {
  if (b == 0) a else compute_gcd(b, a %% b)
}

is_whole_numbers <- function(x) {
  is.numeric(x) && all(is.finite(x) & x == trunc(x))
}

# Returns a pool for select_within_level(), whose groups are regions with `x`, `y` and `radius`.
find_candidate_regions <- function(points, q, max_pep, min_radius, threads) {
  is_integer <- is_whole_numbers(points$x) && is_whole_numbers(points$y)
  min_radius <- check_positive(
    min_radius %||% if (is_integer) 0.5 else 1e-6 * compute_extent(points), "min_radius"
  )
  sample_count <- check_count(points$sample_count, "sample_count")
  # PEPs decrease geometrically to 0, and include the largest that is within `q` on its own.
  small_counts <- 0:min(sample_count * min(q, max_pep), points$nonempty_count)
  miss_counts <- c(
    floor(sample_count * max(max_pep, 0.5) * c(0.75^(0:30), 0)),
    sum(add_selection_bias(small_counts / sample_count, sample_count) < q) - 1
  )
  coverage_counts <- sort(unique(sample_count - miss_counts))
  coverage_counts <- coverage_counts[coverage_counts <= points$nonempty_count]
  settings <- list(
    coverage_counts = as.integer(coverage_counts), min_radius = min_radius,
    sample_count = sample_count,
    is_integer_line = is_integer && length(points$axes) == 1,
    # Finer off-centre discs add under 1% to the power in a crowded image, in four times the time.
    ring_offsets = c(0.5, 1), direction_count = 8L, off_centre_stride = 2L,
    min_surplus_reduction = as.integer(ceiling(0.02 * sample_count))
  )
  regions <- call_rust_job(
    function(runtime) .Call(wrap__find_regions, points, settings, runtime),
    "Finding candidate regions", threads
  )
  regions$pep <- regions$miss_count / sample_count
  kept <- which(regions$pep <= max_pep)
  c(
    subset_columns(regions[c("x", "y", "radius", "pep", "size")], kept),
    list(members = get_set_members(regions, kept), ids = seq_len(max(regions$members, 0)))
  )
}

# The longer side of the points' bounding box, or 1 if they coincide.
compute_extent <- function(points) {
  extent <- max(vapply(Filter(length, points[c("x", "y")]), function(x) max(x) - min(x), 0))
  if (extent > 0) extent else 1
}

compute_region_weights <- function(radius, weight) {
  weights <- if (is.function(weight) && length(radius) > 0) weight(radius) else 1 / radius
  is_valid <- is.numeric(weights) && length(weights) == length(radius) &&
    all(is.finite(weights) & weights >= 0)
  if (!is_valid) {
    stop_input(
      "`weight` must return a finite, non-negative number for each of the ", length(radius),
      " radii that it is given, but returned ", describe_value(weights), "."
    )
  }
  if (is.unsorted(-weights[order(radius)])) stop_input("`weight` must not increase with radius.")
  as.double(weights)
}

# The points of evenly spaced samples, about 20,000 at most, and the number of samples that they
# represent.
thin_points <- function(points) {
  stride <- max(1, min(ceiling(length(points$x) / 2e4), points$nonempty_count))
  rows <- which(points$sample %% stride == 0)
  list(
    x = points$x[rows], y = if (length(points$axes) == 2) points$y[rows], axes = points$axes,
    sample_count = points$sample_count / stride
  )
}
