//! Genotype and haplotype storage, haplotype weights, and chromosome names.

pub mod chromosome;
pub mod haplotypes;
pub mod matrix;
pub mod records;
pub mod reweight;
