#' Plot a fit
#'
#' * `"locus"` shows each variant's association and PIP by position. The fill is its squared
#'   correlation with the lead variant of the strongest signal, and a ring marks each credible set.
#' * `"size"` shows the prior and posterior probability of each number of causal variants.
#' * `"z"` shows each z-score against the one that the fitted signals and the LD predict. Points
#'   far from the line suggest an allele swap or LD from a different population; conflicts are
#'   labelled.
#'
#' @param x A [fit][lapmap_fit].
#' @param type The plot type.
#' @param coverage The coverage of the credible sets.
#' @param ... Unused.
#' @return A ggplot, to print, add to, or save with [ggplot2::ggsave()].
#' @export
#' @examples
#' extdata <- function(name) system.file("extdata", name, package = "lapmap")
#' stats <- read_sumstats(extdata("simulated.regenie.gz"), region = "1")
#' fit <- finemap(locus_summary(stats, extdata("panel.bed")), seed = 1)
#' plot(fit)
#' plot(fit, "z")
plot.lapmap_fit <- function(x, type = c("locus", "size", "z"), coverage = 0.95, ...) {
  type <- check_choice(type, c("locus", "size", "z"), "type")
  if (!any(x$variants$kept)) stop_input("`x` has no variants to plot.")
  plot <- switch(type,
    locus = plot_locus(prepare_plot_variants(x, coverage), x, coverage),
    size = plot_size(x$sizes),
    z = plot_z(prepare_plot_variants(x, coverage), coverage)
  )
  plot + ggplot2::theme_bw() + ggplot2::theme(
    panel.grid.minor = ggplot2::element_blank(), strip.placement = "outside",
    strip.background = ggplot2::element_blank(),
    strip.text = ggplot2::element_text(size = ggplot2::rel(1))
  )
}

# The kept variants, with their credible `set`, whether they are its `lead`, and `r2`.
prepare_plot_variants <- function(fit, coverage) {
  variants <- fit$variants
  sets <- credible_sets(fit, coverage)
  members <- get_set_rows(fit, sets)
  labels <- sprintf("%d: %s (%d)", sets$signal, sets$lead, sets$size)
  variants$index <- seq_along(variants$id)
  variants$set <- factor(rep(labels, sets$size), labels)[match(variants$index, unlist(members))]
  variants$lead <- variants$index %in% vapply(members, `[`, 0L, 1)
  variants$r2 <- if (length(fit$signals) > 0) pmin(fit$signals[[1]]$r^2, 1) else NA_real_
  variants[variants$kept, ]
}

build_set_colour_scale <- function(variants, coverage) {
  set_count <- nlevels(variants$set)
  okabe_ito <- c("#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9")
  ggplot2::scale_colour_manual(
    paste0(100 * coverage, "% credible set:\nlead (size)"),
    values = if (set_count <= 6) okabe_ito else grDevices::hcl.colors(set_count, "Dark 3"),
    guide = ggplot2::guide_legend(order = 1, ncol = 1 + (set_count > 10))
  )
}

plot_locus <- function(variants, fit, coverage) {
  chromosome <- unique(variants[["chromosome"]])
  has_position <- length(chromosome) == 1 && !is.null(variants[["position"]]) &&
    !anyNA(variants$position)
  variants$x <- if (has_position) variants$position / 1e6 else variants$index
  variants <- variants[order(variants$r2), ]
  association <- -(stats::pnorm(-abs(variants$z), log.p = TRUE) + log(2)) / log(10)
  panels <- factor(1:2, labels = c("-log[10]~italic(p)", "PIP"))
  points <- rbind(
    cbind(variants, panel = panels[1], y = association),
    cbind(variants, panel = panels[2], y = variants$pip)
  )
  leads <- points[points$lead & points$panel == "PIP", ]
  is_right_half <- leads$x > mean(range(points$x))
  ld_title <- if (length(fit$signals) > 0) {
    bquote(italic(r)^2 ~ "with" ~ .(fit$variants$id[fit$signals[[1]]$variants[1]]))
  }
  reason <- attr(credible_sets(fit, coverage), "reason")
  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_blank(
      data = data.frame(x = points$x[1], y = c(0, 0, 1), panel = panels[c(1, 2, 2)])
    ) +
    ggplot2::geom_point(
      ggplot2::aes(fill = .data$r2), shape = 21, size = 1.8, colour = "grey45", stroke = 0.15
    ) +
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$set), points[!is.na(points$set), ],
      shape = 1, size = 3, stroke = 0.7
    ) +
    ggplot2::geom_text(
      ggplot2::aes(label = paste0("   ", .data$id, "   ")), leads,
      hjust = as.double(is_right_half), size = 3, check_overlap = TRUE
    ) +
    ggplot2::facet_grid(
      panel ~ ., scales = "free_y", switch = "y", labeller = ggplot2::label_parsed
    ) +
    ggplot2::scale_fill_gradientn(
      ld_title,
      colours = c("grey88", "#9ECAE1", "#3182BD", "#08204B"), limits = c(0, 1), na.value = "grey88",
      guide = if (is.null(ld_title)) "none" else ggplot2::guide_colourbar(order = 2, barheight = 4)
    ) +
    build_set_colour_scale(variants, coverage) +
    ggplot2::labs(
      caption = if (!is.null(reason)) paste("No credible set.", reason),
      x = if (has_position) paste0("Position on chromosome ", chromosome, " (Mb)") else "Variant",
      y = NULL
    )
}

plot_size <- function(sizes) {
  sizes <- sizes[sizes$size <= max(sizes$size[sizes$posterior > 0.001], 2) + 1, ]
  bars <- data.frame(
    size = factor(sizes$size), probability = c(sizes$prior, sizes$posterior),
    kind = factor(rep(1:2, each = nrow(sizes)), labels = c("Prior", "Posterior"))
  )
  ggplot2::ggplot(bars, ggplot2::aes(.data$size, .data$probability, fill = .data$kind)) +
    ggplot2::geom_col(position = "dodge", width = 0.7) +
    ggplot2::scale_fill_manual(NULL, values = c("grey75", "#3182BD")) +
    ggplot2::coord_cartesian(ylim = c(0, 1)) +
    ggplot2::labs(x = "Number of causal variants", y = "Probability")
}

plot_z <- function(variants, coverage) {
  conflicts <- variants[which(variants$conflict), ]
  conflicts <- conflicts[order(-abs(conflicts$z - conflicts$z_expected)), ]
  conflicts$kind <- rep("Conflicts with the LD", nrow(conflicts))
  limits <- range(variants$z, variants$z_expected, na.rm = TRUE)
  ggplot2::ggplot(variants, ggplot2::aes(.data$z_expected, .data$z)) +
    ggplot2::geom_abline(colour = "grey70") +
    ggplot2::geom_point(colour = "grey35", size = 1, alpha = 0.6) +
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$set), variants[!is.na(variants$set), ],
      shape = 1, size = 3, stroke = 0.7
    ) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$kind), conflicts, size = 3, colour = "#B2182B") +
    ggplot2::geom_text(
      ggplot2::aes(label = paste0("   ", .data$id, "   ")), utils::head(conflicts, 10),
      hjust = "inward", size = 3, check_overlap = TRUE
    ) +
    ggplot2::scale_shape_manual(NULL, values = 4) +
    build_set_colour_scale(variants, coverage) +
    ggplot2::coord_fixed(xlim = limits, ylim = limits) +
    ggplot2::labs(x = "z expected from the signals and the LD", y = "Observed z")
}
