//! The numerical core of lapmap, independent of R. `ARCHITECTURE.md` describes its layers.
//!
//! Every module is private: this list is the whole interface.

mod base;
mod discover;
mod fit;
mod genotype;
mod infer;
mod io;
mod ld;
mod learn;
mod likelihood;
mod noise;
mod prior;
mod regress;
mod simulate;
mod summary;

pub use base::error::{Error, Result};
pub use base::index_sets::IndexSets;
pub use base::job::Job;
pub use base::memory::{
    Allocator, check_available_memory, check_memory, release_spare_blocks, reserve_or_unwind,
    reserve_spare_blocks, trim_heap,
};

pub use discover::groups::posterior::{SignalPosterior, SignalSamples, SingleEffects};
pub use discover::groups::{CandidateGroups, CandidateSettings, CandidateSource, find_candidates};
pub use discover::knockoffs::RandomStream;
pub use discover::knockoffs::block::prepare_knockoff_block;
pub use discover::knockoffs::sampling::sample_knockoffs;
pub use discover::regions::{RegionSettings, find_candidate_regions};
pub use discover::select::family_wise::{SampledLocus, select_groups_family_wise};
pub use discover::select::{GroupSelection, PackingProblem, select_groups};

pub use fit::{
    FitSettings, InferenceMethod, LocusFit, MultiStudyFit, PriorChoice, compute_log_bayes_factor, finemap,
    finemap_studies, tabulate_models,
};
pub use infer::calibrate::calibrate_weights;
pub use infer::models::WeightedModels;
pub use learn::StoredModels;
pub use likelihood::single_variant::compute_marginal_log_bayes_factors;
pub use likelihood::studies::StudyAlignment;
pub use noise::{LdOrigin, Locus};
pub use prior::effect::Prior;
pub use prior::kernel::Node;
pub use prior::model::SizePrior;

pub use genotype::chromosome::{normalise_chromosome, normalise_chromosome_spelling, resolve_chromosomes};
pub use genotype::haplotypes::Haplotypes;
pub use genotype::matrix::{CallSummary, GenotypeMatrix, GenotypeValues};
pub use genotype::records::{Coding, RecordSet, RecordView, SampleSelection};
pub use genotype::reweight::compute_haplotype_weights;
pub use io::genotypes::bgen::{list_bgen_variants, read_bgen_header};
pub use io::genotypes::haps::{HapsLayout, scan_haps};
pub use io::genotypes::pgen::read_pgen_header;
pub use io::genotypes::vcf::{read_vcf_header, scan_vcf};
pub use io::genotypes::{ReadSettings, load_records};
pub use io::ld::bcor::list_bcor_variants;
pub use io::ld::npz::count_npz_variants;
pub use io::ld::read_ld_submatrix;
pub use io::regions::{GenomicRegion, RegionSet};
pub use io::statistic::{StatisticColumns, StatisticSettings, resolve_statistics};
pub use io::tabix::IndexedLines;
pub use io::table::variant_list::{VariantFields, read_variant_list};
pub use io::table::{
    ColumnKind, ColumnSpec, ColumnValues, LocationFields, MissingTokens, RowFilter, TableLayout, TableSource,
    push_sanitised, read_columns, read_first_lines, read_numeric_table, split_fields,
};
pub use io::variant_id::PositionalId;
pub use io::variants::{RecordLocation, Variant, VariantFilter};
pub use ld::check::{
    ColumnStatistics, SourceTriangle, compute_triple_defects, cover_missing_entries, find_max_asymmetry,
    scan_ld, symmetrise_ld,
};
pub use ld::impute::impute_packed_genotypes;
pub use ld::joint::standardise_joint_estimates;
pub use ld::packed::{PackedGenotypes, pack_genotypes};
pub use ld::view::{Ld, LdSource};
pub use regress::{
    LdForm, MarginalEstimate, NullModel, Phenotype, compute_genotype_likelihood, prune_variants,
    regress_joint, regress_marginal, write_covariate_basis,
};
pub use simulate::{CausalEffect, CopyingModel};
