#' @section Where to start:
#' 1. Create a locus with [locus_summary()], [locus_genotypes()] or [locus_joint()].
#' 2. Fit it with [finemap()], or fit a whole study with [finemap_loci()].
#' 3. Read the fit with [credible_sets()], [pip()] and [plot()][plot.lapmap_fit], or make
#'    discoveries at a stated error rate with [blip()].
#'
#' `vignette("lapmap")` demonstrates these steps. [laplace_mv()] and [gauss_mv()] replace lapmapr's
#' functions. [lapmap-runtime] covers threads, seeds and memory, and [lapmap-conditions] errors.
#' @keywords internal
#' @useDynLib lapmap, .registration = TRUE
#' @importFrom rlang %||% .data is_string
"_PACKAGE"
