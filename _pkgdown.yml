template:
  bootstrap: 5

articles:
  - title: Using lapmap
    navbar: ~
    contents: [lapmap, files, genome, studies, colocalisation, blip, susie, lapmapr]
  - title: Method and measurements
    navbar: Method and measurements
    contents: [method, speed, casp8, icogs]

reference:
  - title: Make a locus
    desc: A locus holds one region's data, checked and matched with its LD.
    contents:
      - read_sumstats
      - read_ld
      - locus_summary
      - locus_genotypes
      - locus_joint
      - combine_studies
      - lapmap_locus
  - title: Fine-map
    contents:
      - finemap
      - finemap_loci
      - read_loci
      - get_enrichment
      - lapmap_fit
  - title: Choose priors
    contents:
      - priors
      - estimate_lambda
      - choose_max_causal
      - prior_sensitivity
  - title: Read a fit
    contents:
      - posterior
      - credible_sets
      - credible_variants
      - summary.lapmap_fit
      - plot.lapmap_fit
      - write_finemap
      - as_susie
  - title: Compare two traits
    contents:
      - colocalise_traits
      - plot.lapmap_colocalisation
  - title: Make discoveries with error control
    contents:
      - blip
      - blip_candidates
      - discover_regions
      - kelp
      - compute_knockoff_statistics
      - lapmap_discoveries
  - title: Bayes factors
    contents:
      - log_bayes_factor
      - marginal_log_bayes_factor
  - title: In place of lapmapr
    contents:
      - lapmapr
      - est_log_ors
  - title: Simulate and score studies
    contents:
      - read_panel
      - filter_variants
      - simulate_case_control
      - regress_marginal
      - average_roc
      - casp8_panel
      - casp8_scenarios
  - title: Threads, seeds and errors
    contents:
      - lapmap-runtime
      - lapmap-conditions
