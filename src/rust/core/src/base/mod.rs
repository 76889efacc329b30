//! Errors, cancellation, memory, vector arithmetic and containers.

pub mod error;
pub mod hash;
pub mod index_sets;
pub mod jagged_array;
pub mod job;
pub mod log_space;
pub mod matrix;
pub mod memory;
pub mod simd;
pub mod symmetric;
pub mod top_k;
