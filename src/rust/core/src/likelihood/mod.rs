//! The likelihood of the effects, its conditional forms, and stepwise selection.

pub mod candidates;
pub mod column_cache;
pub mod conditional;
pub mod quadratic;
pub mod rank_one;
pub mod single_variant;
pub mod state;
pub mod stepwise;
pub mod studies;
