//! The posterior over models, by enumeration or sampling.

pub mod calibrate;
pub mod enumerate;
pub mod ep;
pub mod evidence;
pub mod models;
pub mod modes;
pub mod posterior;
pub mod sample;
