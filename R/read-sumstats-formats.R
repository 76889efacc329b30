# The layouts of summary statistics, for files and data frames alike. Column names are compared as
# keys, in lower case and without punctuation, so "#CHROM" is "chrom" and "LOG(OR)_SE" is "logorse".
# A key that starts with "^" is a regular expression, and "%s" stands for the selected analysis.

# Keys with the same meaning in every layout, in order of precedence.
common_columns <- list(
  id = c("id", "rsid", "snp", "markername", "markerid", "snpid", "rsids", "variantid", "variant"),
  chromosome = c("chromosome", "chrom", "chr", "xchrom", "xchr"),
  position = c("position", "basepairlocation", "pos", "bp"),
  effect_allele = c("effectallele", "ea", "testedallele", "assessedallele", "codedallele"),
  other_allele = c("otherallele", "oa", "nea", "noneffectallele", "noncodedallele"),
  beta = c("beta", "logor"),
  odds_ratio = c("oddsratio", "or", "hazardratio"),
  se = c("se", "standarderror", "stderr", "sebeta", "logorse"),
  ci_lower = c("cilower", "l95", "or95l"),
  ci_upper = c("ciupper", "u95", "or95u"),
  z = c("z", "zscore", "zstat"),
  p = c("p", "pvalue", "pval"),
  neg_log10_p = c("neglog10p", "neglog10pvalue", "log10p", "mlogp"),
  n = c("n", "samplesize", "totalsamplesize", "ntotal", "nsamples"),
  n_cases = c("ncases", "ncase"),
  n_controls = c("ncontrols", "nctrl", "ncontrol"),
  frequency = c("frequency", "effectallelefrequency", "eaf"),
  trait = c("moleculartraitid", "phenotypeid", "geneid", "trait", "phenotype", "gene"),
  prior_weight = "priorweight",
  rounding_variance = "roundingvariance"
)

# Allele columns that hold the effect allele in some layouts and the other allele in others.
ambiguous_allele_columns <- c(
  "a0", "a1", "a2", "allele0", "allele1", "allele2", "allelea", "alleleb", "ref", "alt"
)

# A layout matches a header that has all of `required`, one of `any_of`, and nothing outside `only`.
# * `...`: the keys of each field, which take precedence over `common_columns`. Besides those, the
#   fields are `site`, an id that spells out the position and REF and ALT, and the inputs of
#   derive_sample_fields() and parse_statistic_columns().
# * `documentation`: where the program defines its columns and its effect allele.
# * `ignored`: keys that do not have their common meaning.
# * `analyses`: for several analyses side by side, a regular expression that captures the name of
#   each from a column name. `default_analysis` matches the one that is the file's main result,
#   and `default_analysis_keys` describe only that one.
# * `n_in_header`: a regular expression that captures sample counts from keys.
# * `needs_ids`: FALSE if the rows may be identified by their order alone.
new_sumstats_format <- function(required, any_of = required, ..., documentation, only = NULL,
                                ignored = NULL, analyses = NULL, default_analysis = NULL,
                                default_analysis_keys = NULL, n_in_header = NULL,
                                needs_ids = TRUE) {
  list(
    required = required, any_of = any_of, columns = list(...), documentation = documentation,
    only = only, ignored = ignored, analyses = analyses, default_analysis = default_analysis,
    default_analysis_keys = default_analysis_keys, n_in_header = n_in_header, needs_ids = needs_ids
  )
}

# The first match is used.
sumstats_formats <- list(
  "GWAS-SSF" = new_sumstats_format(
    "effectallele",
    documentation = "GWAS Catalog, summary statistics standard, data file fields"
  ),
  "GWAS-VCF" = new_sumstats_format(
    c("ref", "alt", "qual", "filter", "format"),
    effect_allele = "alt", other_allele = "ref",
    documentation = "GWAS-VCF specification 1.0 to 1.2, FORMAT keys"
  ),
  "PLINK 2" = new_sumstats_format(
    c("id", "a1"), c("obsct", "errcode", "omitted", "tstat", "zstat", "logorse"),
    effect_allele = "a1", other_allele = c("omitted", "ax"), ref = "ref", alt = "alt",
    z = c("tstat", "torfstat", "zorfstat"), n = "obsct", frequency = "a1freq", test = "test",
    documentation = "PLINK 2.0 file formats, .glm.linear and .glm.logistic"
  ),
  "PLINK 1.9" = new_sumstats_format(
    c("chr", "snp", "bp"), c("nmiss", "fa", "ca"),
    effect_allele = "a1", other_allele = "a2", z = c("stat", "t"), chisq = "chisq", n = "nmiss",
    test = "test", documentation = "PLINK 1.9 file formats, .assoc, .assoc.linear and .qassoc"
  ),
  "PLINK .meta" = new_sumstats_format(
    c("snp", "n", "p", "pr", "q", "i"),
    effect_allele = "a1", other_allele = "a2", ignored = "n",
    documentation = "PLINK 1.9 file formats, .meta; N is the number of studies"
  ),
  "REGENIE --no-split" = new_sumstats_format(
    c("genpos", "allele0", "allele1", "^betay[0-9]+$"), analyses = "^beta.(y[0-9]+)$",
    position = "genpos", effect_allele = "allele1", other_allele = "allele0", beta = "beta%s",
    se = "se%s", chisq = "chisq%s", neg_log10_p = "log10p%s", frequency = "a1freq", test = "test",
    documentation = "REGENIE documentation, step 2 output"
  ),
  "REGENIE" = new_sumstats_format(
    c("genpos", "allele0", "allele1", "log10p"),
    position = "genpos", effect_allele = "allele1", other_allele = "allele0", chisq = "chisq",
    frequency = "a1freq", test = "test", documentation = "REGENIE documentation, step 2 output"
  ),
  "BOLT-LMM" = new_sumstats_format(
    c("allele1", "allele0"), c("pboltlmminf", "pboltlmm", "plinreg"),
    effect_allele = "allele1", other_allele = "allele0", frequency = "a1freq",
    p = c("pboltlmminf", "pboltlmm", "plinreg"),
    documentation = "BOLT-LMM user manual, association test statistics"
  ),
  "GEMMA" = new_sumstats_format(
    c("rs", "ps", "allele1", "allele0"),
    id = "rs", position = "ps", effect_allele = "allele1", other_allele = "allele0",
    frequency = "af", n = "nobs", p = c("pwald", "plrt", "pscore"),
    documentation = "GEMMA user manual, association tests, output files"
  ),
  "SAIGE" = new_sumstats_format(
    c("allele1", "allele2"), c("acallele2", "afallele2", "tstat"),
    effect_allele = "allele2", other_allele = "allele1", frequency = "afallele2",
    score = "tstat", score_variance = c("var", "vart"),
    documentation = "SAIGE documentation, step 2 single-variant output"
  ),
  "METAL" = new_sumstats_format(
    c("markername", "allele1", "allele2"), c("stderr", "zscore", "direction"),
    effect_allele = "allele1", other_allele = "allele2", beta = "effect",
    n = c("totalsamplesize", "weight"), frequency = "freq1", neg_log10_p = "logp",
    documentation = "METAL documentation, and the .info file beside each result"
  ),
  "SNPTEST" = new_sumstats_format(
    c("allelea", "alleleb", "^.*frequentistadd.*beta1"),
    effect_allele = "alleleb", other_allele = "allelea", beta = "^.*frequentistadd.*beta1",
    se = "^.*frequentistadd.*se1", n = "alltotal", n_aa = "allaa", n_ab = "allab", n_bb = "allbb",
    p = c("^.*frequentistaddwaldpvalue1?$", "^.*frequentistadd.*pvalue$"),
    id = c("rsid", "alternateids"),
    documentation = "SNPTEST documentation, frequentist association tests"
  ),
  "EPACTS" = new_sumstats_format(
    c("markerid", "ns", "pvalue"), c("beg", "begin"),
    position = c("beg", "begin"), site = "markerid", n = "ns", allele_count = "ac",
    z = c("tstat", "zstat", "score"),
    documentation = "EPACTS documentation, single-variant output; ids are CHROM:POS_REF/ALT"
  ),
  "daner" = new_sumstats_format(
    c("a1", "a2", "^frqa[0-9]+$", "^frqu[0-9]+$"), n_in_header = "^frq[au]([0-9]+)$",
    effect_allele = "a1", other_allele = "a2", frequency = "^frqu[0-9]+$", n_cases = "nca",
    n_controls = "nco", documentation = "Ricopili documentation, daner files"
  ),
  "PGC" = new_sumstats_format(
    c("a1", "a2", "fcas", "fcon"),
    effect_allele = "a1", other_allele = "a2", frequency = "fcon", n_cases = "ncas",
    n_controls = "ncon", documentation = "The ## header of the PGC's summary statistics files"
  ),
  "fastGWA" = new_sumstats_format(
    c("snp", "a1", "a2", "af1"),
    effect_allele = "a1", other_allele = "a2", frequency = "af1",
    documentation = "GCTA documentation, fastGWA output"
  ),
  "GCTA" = new_sumstats_format(
    c("snp", "a1", "a2", "freq"), c("b", "beta"),
    effect_allele = "a1", other_allele = "a2", frequency = "freq", beta = "b",
    documentation = "GCTA documentation, COJO's .ma input and MLMA output"
  ),
  "LDSC" = new_sumstats_format(
    c("snp", "a1", "a2", "z", "n"), only = c("snp", "a1", "a2", "z", "n", "frq", "info", "chisq"),
    effect_allele = "a1", other_allele = "a2",
    documentation = "LDSC wiki, summary statistics file format"
  ),
  "GLGC" = new_sumstats_format(
    c("ref", "alt", "pooledaltaf"),
    effect_allele = "alt", other_allele = "ref", position = c("posb37", "posb38"),
    frequency = "pooledaltaf", beta = c("effectsize", "metaleffect"),
    se = c("effectsizesd", "metalstderr"), neg_log10_p = "pvalueneglog10", p = "metalpvalue",
    documentation = "README of the Global Lipids Genetics Consortium's 2021 results"
  ),
  "GLGC 2013" = new_sumstats_format(
    c("snphg19", "a1", "a2"),
    effect_allele = "a1", other_allele = "a2", site = "snphg19", frequency = "freqa11000geur",
    documentation = "README of the Global Lipids Genetics Consortium's 2013 results"
  ),
  "FinnGen meta-analysis" = new_sumstats_format(
    c("ref", "alt", "^(all)?invvarmetabeta$"),
    analyses = "^(.+)_beta$", default_analysis = "^(all_)?inv_var_meta$",
    effect_allele = "alt", other_allele = "ref", beta = "%sbeta", se = "%ssebeta",
    p = c("%sp", "%spval"), neg_log10_p = "%smlogp", frequency = c("%safalt", "allmetaaf"),
    n = "allmetasamplen",
    default_analysis_keys = c("allmetaaf", "allmetasamplen", "ncase", "nctrl"),
    documentation = "FinnGen's and GBMI's meta-analysis READMEs; all_meta_N counts studies"
  ),
  "FinnGen" = new_sumstats_format(
    c("ref", "alt", "sebeta"),
    effect_allele = "alt", other_allele = "ref", frequency = "afalt",
    documentation = "FinnGen documentation, data description"
  ),
  "Pan-UKB" = new_sumstats_format(
    c("chr", "pos", "ref", "alt", "^beta(meta|metahq|afr|amr|csa|eas|eur|mid)$"),
    analyses = "^beta_(.+)$", effect_allele = "alt", other_allele = "ref", beta = "beta%s",
    se = "se%s", neg_log10_p = "neglog10pval%s", frequency = c("af%s", "afcontrols%s"),
    documentation = "Pan-UK Biobank documentation, per-phenotype files"
  ),
  "Neale" = new_sumstats_format(
    c("variant", "ncompletesamples", "ytx"),
    site = "variant", n = "ncompletesamples", allele_count = "ac", z = "tstat",
    documentation = "README of the Neale lab's UK Biobank results; ids are chr:pos:ref:alt"
  ),
  "eQTL Catalogue" = new_sumstats_format(
    c("moleculartraitid", "ref", "alt"),
    effect_allele = "alt", other_allele = "ref", trait = "moleculartraitid",
    allele_count = "ac", allele_number = "an",
    documentation = "eQTL Catalogue resources, tabix/Columns.md"
  ),
  "GTEx" = new_sumstats_format(
    c("variantid", "slope", "slopese"),
    site = "variantid", beta = "slope", se = "slopese", p = "pvalnominal", frequency = "af",
    trait = c("phenotypeid", "geneid"), minor_count = "macount", minor_frequency = "maf",
    documentation = "tensorQTL documentation, outputs; ids are chr_pos_ref_alt_build"
  ),
  "eQTLGen" = new_sumstats_format(
    c("assessedallele", "snpchr", "snppos"),
    chromosome = "snpchr", position = "snppos", n = "nrsamples", trait = "gene",
    documentation = "README of eQTLGen's cis-eQTL results"
  ),
  "BCAC" = new_sumstats_format(
    c("a0", "a1", "positionb37"), analyses = "^(.+)_beta$",
    id = c("phase31kgid", "varname"), position = "positionb37", effect_allele = "a1",
    other_allele = "a0", beta = "%sbeta", se = "%sse", frequency = "%seafcontrols",
    p = c("%sp1dfwald", "%sp1df"), documentation = "Description of BCAC's 2017 summary results"
  ),
  "FINEMAP .snp" = new_sumstats_format(
    c("rsid", "chromosome", "position", "allele1", "allele2", "beta", "se", "maf", "log10bf"),
    allele1 = "allele1", allele2 = "allele2", maf = "maf",
    documentation = "FINEMAP 1.4 manual, SNP file; its prob is a result, not a prior"
  ),
  "FINEMAP" = new_sumstats_format(
    c("rsid", "chromosome", "position", "allele1", "allele2", "beta", "se", "maf"),
    allele1 = "allele1", allele2 = "allele2", maf = "maf", flip = "flip", prior_weight = "prob",
    documentation = "FINEMAP 1.4 manual, Z file"
  ),
  "PAINTOR" = new_sumstats_format(
    "^zscore", analyses = "^(z.?score.*)$", default_analysis = "^z.?score$", z = "%s",
    needs_ids = FALSE, documentation = "PAINTOR wiki, input files and formats"
  ),
  "other" = new_sumstats_format(character(), documentation = NA)
)

# A study's column of a GWAS-VCF holds values such as 0.03:0.01:2.5, named by FORMAT as ES:SE:LP.
gwas_vcf_tags <- c(
  beta = "ES", se = "SE", z = "EZ", neg_log10_p = "LP", frequency = "AF", n = "SS", other_n = "NS",
  other_id = "ID"
)

# The required `key`s that are not regular expressions, each with the index of its `format`.
required_keys <- local({
  required <- lapply(sumstats_formats, `[[`, "required")
  key <- unlist(required, use.names = FALSE)
  is_literal <- !startsWith(key, "^")
  list(key = key[is_literal], format = rep(seq_along(required), lengths(required))[is_literal])
})
