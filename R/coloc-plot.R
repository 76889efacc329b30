#' Plot a colocalisation
#'
#' For one pair of loci, draws each trait's association and below them each variant's probability
#' of being causal for both. The joint credible sets of the pairs of signals that are probably one
#' are circled. For many loci, draws the five hypotheses of the 30 most probably shared pairs.
#'
#' @param x The value of [colocalise_traits()].
#' @param labels The names of the two traits.
#' @param ... Unused.
#' @return A ggplot object.
#' @export
#' @examples
#' ld <- 0.9^abs(outer(1:30, 1:30, "-"))
#' build_trait <- function(z) {
#'   locus_summary(data.frame(id = paste0("rs", 1:30), z = z * ld[, 10]), ld, ld_size = Inf)
#' }
#' plot(colocalise_traits(build_trait(9), build_trait(6), seed = 1), c("GWAS", "eQTL"))
plot.lapmap_colocalisation <- function(x, labels = c("Trait x", "Trait y"), ...) {
  if (!is.character(labels) || length(unique(labels)) != 2 || length(labels) != 2) {
    stop_argument("labels", "two different names", labels)
  }
  plot <- if (is.data.frame(x$hypotheses)) {
    plot_hypotheses(x$hypotheses, labels)
  } else {
    plot_shared_variants(x, labels)
  }
  plot + ggplot2::theme_bw() + ggplot2::theme(
    panel.grid.minor = ggplot2::element_blank(), strip.placement = "outside",
    strip.background = ggplot2::element_blank(), legend.position = "bottom"
  )
}

plot_shared_variants <- function(result, labels) {
  variants <- result$variants
  has_position <- !anyNA(variants$position)
  variants$x <- if (has_position) variants$position / 1e6 else seq_len(nrow(variants))
  pairs <- result$signals[result$signals$probability >= 0.5, ]
  set_labels <- sprintf("%s (%d)", pairs$lead, pairs$size)
  variants$set <- rep(set_labels, pairs$size)[match(variants$id, unlist(pairs$variants))]
  compute_association <- function(z) -(stats::pnorm(-abs(z), log.p = TRUE) + log(2)) / log(10)
  panels <- factor(1:3, labels = c(paste0(labels, "\n-log10 p"), "P(causal\nfor both)"))
  points <- rbind(
    cbind(variants, panel = panels[1], y = compute_association(variants$z_x)),
    cbind(variants, panel = panels[2], y = compute_association(variants$z_y)),
    cbind(variants, panel = panels[3], y = variants$shared)
  )
  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_blank(data = data.frame(x = points$x[1], y = 0:1, panel = panels[3])) +
    ggplot2::geom_point(colour = "grey45", size = 1) +
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$set), points[!is.na(points$set), ],
      shape = 1, size = 3, stroke = 0.7
    ) +
    ggplot2::facet_grid(panel ~ ., scales = "free_y", switch = "y") +
    ggplot2::labs(
      subtitle = sprintf("P(a shared causal variant) = %.2f", result$shared),
      x = if (has_position) "Position (Mb)" else "Variant", y = NULL,
      colour = "Joint set:\nlead (size)"
    )
}

plot_hypotheses <- function(hypotheses, labels) {
  top <- hypotheses[utils::head(order(-hypotheses$H4), 30), ]
  pair_names <- make.unique(paste(top$locus_x, top$locus_y, sep = " / "))
  kinds <- c("Neither", paste(labels, "only"), "Distinct", "Shared")
  bars <- data.frame(
    pair = factor(pair_names, rev(pair_names)), kind = factor(rep(kinds, each = nrow(top)), kinds),
    probability = unlist(top[paste0("H", 0:4)], use.names = FALSE)
  )
  ggplot2::ggplot(bars, ggplot2::aes(.data$probability, .data$pair, fill = .data$kind)) +
    ggplot2::geom_col() +
    ggplot2::scale_fill_manual(
      NULL, values = c("grey88", "#9ECAE1", "#3182BD", "#E69F00", "#009E73"),
      guide = ggplot2::guide_legend(nrow = 2, reverse = TRUE)
    ) +
    ggplot2::labs(x = "Probability", y = NULL)
}
