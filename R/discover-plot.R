#' @rdname lapmap_discoveries
#' @export
plot.lapmap_discoveries <- function(x, type = NULL, n = 12, ...) {
  n <- check_count(n, "n")
  type <- type %||% if (nrow(x) <= n && length(unique(x[["locus"]])) <= 6) "groups" else "sizes"
  type <- check_choice(type, c("groups", "sizes"), "type")
  check_unmodified_selection(x)
  figure <- if (nrow(x) == 0) {
    ggplot2::ggplot()
  } else if (type == "groups") {
    plot_groups(x, n)
  } else {
    plot_group_sizes(x$size)
  }
  add_selection_theme(figure, x)
}

#' @rdname lapmap_discoveries
#' @export
plot.lapmap_regions <- function(x, ...) {
  check_unmodified_selection(x)
  points <- attr(x, "points")
  regions <- list2DF(list(
    x = x[[points$axes[1]]], y = x[[utils::tail(points$axes, 1)]], radius = x$radius, pep = x$pep
  ))
  figure <- if (is.null(points$y)) plot_intervals(regions, points) else plot_discs(regions, points)
  colour_scale <- ggplot2::scale_colour_gradient(
    "PEP",
    low = "#08519C", high = "#E6550D", limits = c(0, max(x$pep, 0.01)),
    aesthetics = c("colour", "fill")
  )
  add_selection_theme(figure + colour_scale, x)
}

plot_intervals <- function(regions, points) {
  bounds <- ggplot2::aes(
    xmin = .data$x - .data$radius, xmax = .data$x + .data$radius, fill = .data$pep
  )
  # Bins of whole numbers have a whole width, so that each has the same number of them.
  bin_width <- if (length(points$x) > 0) compute_extent(points) / 300 else 1
  if (is_whole_numbers(points$x)) bin_width <- ceiling(bin_width)
  ggplot2::ggplot() +
    ggplot2::geom_rect(bounds, regions, ymin = -Inf, ymax = Inf, alpha = 0.45) +
    ggplot2::geom_histogram(
      ggplot2::aes(.data$x, weight = 1 / points$sample_count), list2DF(points["x"]),
      binwidth = bin_width, boundary = 0.5, fill = "grey25"
    ) +
    ggplot2::labs(x = points$axes, y = "Expected signals in the bin")
}

plot_discs <- function(regions, points) {
  index <- rep(seq_len(nrow(regions)), each = 49)
  angle <- rep_len(seq(0, 2 * pi, length.out = 49), length(index))
  outlines <- list2DF(list(
    x = regions$x[index] + regions$radius[index] * cos(angle),
    y = regions$y[index] + regions$radius[index] * sin(angle),
    region = index, pep = regions$pep[index]
  ))
  ggplot2::ggplot(list2DF(points[c("x", "y")]), ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_point(colour = "grey45", alpha = 0.3, shape = ".") +
    ggplot2::geom_path(ggplot2::aes(group = .data$region, colour = .data$pep), outlines) +
    ggplot2::coord_fixed() +
    ggplot2::labs(x = points$axes[1], y = points$axes[2])
}

check_unmodified_selection <- function(x) {
  if (!is_unmodified_selection(x)) {
    stop_input(
      "`x` must have the rows that `blip()`, `kelp()` or `discover_regions()` returned, in the ",
      "same order."
    )
  }
}

add_selection_theme <- function(figure, x) {
  figure +
    ggplot2::labs(title = sub("<(.*)>", "\\1:", describe_selection(x)[1])) +
    ggplot2::theme_bw() +
    ggplot2::theme(
      plot.title = ggplot2::element_text(size = ggplot2::rel(1)), plot.title.position = "plot",
      panel.grid.minor = ggplot2::element_blank(), strip.background = ggplot2::element_blank()
    )
}

# A row for each variant of the first `n` discoveries.
tabulate_discovery_variants <- function(x, n) {
  members <- attr(x, "members")
  size <- lengths(x$variants)
  label <- paste0(
    "#", seq_along(size), ": ",
    ifelse(size == 1, vapply(x$variants, format_truncated_list, ""), paste(size, "variants")),
    if (!is.null(x[["pep"]])) paste0(", PEP ", format_pep(x$pep))
  )
  row <- rep(seq_along(size), size)
  position <- if (anyNA(members$position)) members$number else members$position / 1e6
  points <- data.frame(
    position = position, from = stats::ave(position, row, FUN = min),
    to = stats::ave(position, row, FUN = max),
    discovery = factor(label[row], rev(label)), pip = pmin(members$pip, 1)
  )
  if (!is.null(x[["locus"]])) points$locus <- factor(x$locus[row], unique(x$locus))
  droplevels(points[row <= n, ])
}

plot_groups <- function(x, n) {
  points <- tabulate_discovery_variants(x, n)
  locus_count <- nlevels(points[["locus"]])
  has_positions <- !anyNA(attr(x, "members")$position)
  size_mapping <- if (!anyNA(points$pip)) ggplot2::aes(size = .data$pip)
  compute_breaks <- function(limits) {
    breaks <- pretty(limits, if (locus_count > 4) 2 else 4)
    if (has_positions) breaks else breaks[breaks == round(breaks)]
  }
  ggplot2::ggplot(points, ggplot2::aes(.data$position, .data$discovery)) +
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$from, xmax = .data$to), colour = "grey60") +
    ggplot2::geom_point(size_mapping, colour = "#3182BD", alpha = 0.7) +
    ggplot2::scale_size("PIP", limits = c(0, 1), range = c(0.6, 5), breaks = c(0.1, 0.5, 1)) +
    ggplot2::scale_x_continuous(breaks = compute_breaks, expand = ggplot2::expansion(0.12)) +
    ggplot2::labs(
      x = if (has_positions) "Position (Mb)" else "Variant", y = NULL,
      subtitle = if (n < nrow(x)) paste("The first", n)
    ) +
    if (locus_count > 0) ggplot2::facet_wrap("locus", scales = "free", ncol = 1 + (locus_count > 4))
}

plot_group_sizes <- function(sizes) {
  size <- sort(unique(c(1L, sizes)))
  counts <- data.frame(size = size, discoveries = findInterval(size, sort(sizes)))
  ggplot2::ggplot(counts, ggplot2::aes(.data$size, .data$discoveries)) +
    list(if (length(size) > 1) ggplot2::geom_step(colour = "#3182BD")) +
    ggplot2::geom_point(colour = "#3182BD") +
    ggplot2::scale_x_log10(breaks = c(outer(c(1, 2, 5), 10^(0:5)))) +
    ggplot2::expand_limits(y = 0) +
    ggplot2::labs(x = "Variants in the group", y = "Discoveries of at most this size")
}
