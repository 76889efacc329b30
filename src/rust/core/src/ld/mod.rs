//! LD matrices: views and validation.

pub mod check;
pub mod impute;
pub mod joint;
pub mod packed;
pub mod view;
