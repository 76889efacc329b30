//! Error-controlled discoveries: candidate groups and regions, their selection, and group knockoffs.

mod clustering;
pub mod groups;
pub mod knockoffs;
pub mod regions;
pub mod select;
