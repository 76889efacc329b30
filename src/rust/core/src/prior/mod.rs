//! Priors on effects and on models, and integrals over one effect.

pub mod effect;
pub mod gauss_rule;
pub mod kernel;
pub mod kernel_f32;
pub mod model;
