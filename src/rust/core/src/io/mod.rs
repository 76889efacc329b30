//! File readers.

mod binary;
pub mod compression;
pub mod genotypes;
pub mod ld;
pub mod regions;
pub mod statistic;
pub mod tabix;
pub mod table;
pub mod variant_id;
pub mod variants;
