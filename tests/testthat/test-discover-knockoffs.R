# Loci with the covariance `ld`, in which the variants `causal` have the expected z-score `effect`.
simulate_knockoff_loci <- function(locus_count, ld, causal, effect, given_ld = ld, ld_size = Inf) {
  spectrum <- eigen(ld, symmetric = TRUE)
  root <- t(spectrum$vectors) * sqrt(pmax(spectrum$values, 0))
  replicate(locus_count, simplify = FALSE, {
    z <- effect * rowSums(ld[, causal, drop = FALSE]) + drop(rnorm(ncol(ld)) %*% root)
    stats <- data.frame(id = colnames(ld) %||% paste0("v", seq_along(z)), z = z)
    suppressMessages(locus_summary(stats, given_ld, ld_size = ld_size))
  })
}

create_autoregressive_ld <- function(variant_count, r) {
  r^abs(outer(seq_len(variant_count), seq_len(variant_count), "-"))
}

test_that("a null group's statistic is symmetric about 0, also beside a signal", {
  withr::local_seed(1)
  ld <- create_autoregressive_ld(4, 0.9)[c(1, 1:4), c(1, 1:4)]
  loci <- simulate_knockoff_loci(300, ld, causal = 3, effect = 6)
  for (screening_fraction in c(0, 0.4)) {
    knockoffs <- compute_knockoff_statistics(loci, 0.99, 1, screening_fraction)
    expect_equal(knockoffs$groups[[1]][1:4], list(c("v1", "v2"), "v3", "v4", "v5"))
    statistics <- matrix(knockoffs$statistics[[1]], 4)
    expect_lt(wilcox.test(statistics[2, ], alternative = "greater", exact = FALSE)$p.value, 1e-10)
    # Swapping a group with its knockoffs negates its statistic and keeps the others.
    for (null_group in c(1, 3, 4)) {
      null_statistics <- statistics[null_group, ]
      is_tested <- null_statistics != 0
      expect_gt(sum(is_tested), 50)
      expect_gt(wilcox.test(null_statistics, exact = FALSE)$p.value, 0.001)
      by_sign <- split(statistics[2, is_tested], null_statistics[is_tested] > 0)
      expect_gt(wilcox.test(by_sign[[1]], by_sign[[2]], exact = FALSE)$p.value, 0.001)
    }
  }
})

test_that("kelp() finds the signals in singular LD, with the study's LD or a panel's", {
  withr::local_seed(1)
  common <- casp8_panel[, abs(colMeans(casp8_panel) - 0.5) < 0.48]
  ld <- cor(common)
  causal <- c(20, 120)
  haplotypes <- common[sample(nrow(common), 4000, replace = TRUE), ]
  for (ld_size in c(Inf, 2000)) {
    given_ld <- if (is.finite(ld_size)) cor(haplotypes) else ld
    loci <- c(
      simulate_knockoff_loci(30, ld, causal, 12, given_ld, ld_size),
      simulate_knockoff_loci(10, ld, integer(), 0, given_ld, ld_size)
    )
    found <- kelp(compute_knockoff_statistics(loci, seed = 1), q = 0.1)
    has_causal <- vapply(found$variants, function(ids) any(ids %in% colnames(ld)[causal]), NA)
    expect_gte(nrow(found), 45)
    expect_lte(mean(!has_causal | found$locus > 30), 0.1)
  }
})

test_that("each resolution partitions the variants as average linkage does", {
  withr::local_seed(1)
  ld <- cor(matrix(rnorm(600), 20))
  locus <- simulate_knockoff_loci(1, ld, 1, 8)[[1]]
  resolutions <- c(1, 0.4, 0.2, 0)
  knockoffs <- compute_knockoff_statistics(locus, resolutions)
  tree <- hclust(as.dist(1 - abs(ld)), "average")
  expected <- lapply(1 - resolutions, function(height) {
    unname(split(paste0("v", 1:30), cutree(tree, h = height)))
  })
  expect_equal(unname(knockoffs$groups), expected)
  expect_equal(lengths(knockoffs$statistics), lengths(knockoffs$groups))
  expect_output(print(knockoffs), "<lapmap knockoffs> 30 variants")
  expect_equal(nrow(kelp(knockoffs)), 0)
})

test_that("statistics depend on the seed, and not on threads or workers", {
  withr::local_seed(1)
  loci <- rep(simulate_knockoff_loci(1, create_autoregressive_ld(200, 0.9), 100, 8), 3)
  expected <- compute_knockoff_statistics(loci, seed = 1, threads = 1)
  expect_identical(compute_knockoff_statistics(loci, seed = 1, threads = 2), expected)
  expect_false(identical(compute_knockoff_statistics(loci, seed = 2), expected))
  by_locus <- split(expected$statistics[[1]], attr(expected$groups[[1]], "locus"))
  expect_equal(anyDuplicated(by_locus), 0)
  skip_on_cran()
  previous_plan <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(previous_plan))
  expect_identical(compute_knockoff_statistics(loci, seed = 1), expected)
})

test_that("kelp() takes the statistics whole or in parts, and keeps loci with equal ids apart", {
  withr::local_seed(1)
  loci <- simulate_knockoff_loci(12, diag(2), 2, 20)
  names(loci) <- letters[1:12]
  knockoffs <- compute_knockoff_statistics(loci, 0.9)
  found <- kelp(knockoffs)
  expect_equal(found$locus[unlist(found$variants) == "v2"], letters[1:12])
  expect_identical(kelp(knockoffs$groups, knockoffs$statistics), found)
  expect_s3_class(ggplot2::ggplot_build(plot(found, "groups")), "ggplot_built")
  expect_input_error(kelp(knockoffs, 0.1), "by name")
  expect_input_error(kelp(knockoffs$groups), "`statistics`")
})

test_that("a causal variant without LD is in the group that gets its signal", {
  withr::local_seed(1)
  ld <- kronecker(diag(5), 0.995 + diag(0.005, 4))
  dimnames(ld) <- rep(list(paste0("v", 1:20)), 2)
  found <- kelp(compute_knockoff_statistics(
    simulate_knockoff_loci(15, ld, 6, 12, ld[-6, -6]), 0.9
  ))
  expect_gte(sum(vapply(found$variants, function(ids) "v6" %in% ids, NA)), 14)
})

test_that("invalid input is an error, and overlapping loci give a warning", {
  stats <- data.frame(id = c("a", "b"), chromosome = "1", position = 1:2, z = c(5, 0))
  locus <- locus_summary(stats, diag(2))
  expect_input_error(compute_knockoff_statistics(stats), "`loci` must be a locus")
  expect_input_error(compute_knockoff_statistics(list()), "`loci` must be a locus")
  expect_input_error(compute_knockoff_statistics(list(a = locus, a = locus)), "distinct names")
  expect_input_error(compute_knockoff_statistics(list(locus, locus_summary(stats))), "2 has no LD")
  for (resolutions in list(2, c(0.5, 0.5), NA_real_, "fine", double())) {
    expect_input_error(compute_knockoff_statistics(locus, resolutions), "`resolutions`")
  }
  expect_input_error(compute_knockoff_statistics(locus, screening_fraction = 1), "0 to 0.9")
  expect_warning(compute_knockoff_statistics(list(locus, locus)), "`loci` overlap")
  withr::local_options(lapmap.max_bytes = 100)
  expect_error(compute_knockoff_statistics(locus), "Split it", class = "lapmap_error_too_large")
})
