//! The boundary with R, and the only unsafe code of the binding.
//!
//! * Rust never calls R's C API. It calls `src/boundary.c`, which intercepts any longjmp; Rust then unwinds
//!   to the entry point, and C resumes the jump.
//! * An [`Object`] is reachable from an argument of the `.Call()` or from the call's list of roots, so it is
//!   protected for as long as its lifetime lasts. R's collector does not move objects.
//! * [`Call`] and [`Object`] are neither `Send` nor `Sync`, so a worker thread can get only slices.

// `entry` uses the macro that `write` defines.
#[macro_use]
mod write;
#[macro_use]
mod entry;
mod ffi;
mod read;

pub use entry::run_entry_point;
pub use ffi::{CallState, Sexp};
pub use read::{Callback, FromR, Indices, List, Output};
pub use write::{IntoR, Scalar, to_one_based};

use std::ffi::c_int;
use std::marker::PhantomData;

const NA_INTEGER: i32 = i32::MIN;
pub const NA_REAL: f64 = f64::from_bits(0x7FF0_0000_0000_07A2);

/// The `.Call()` in progress, which lasts for `'a`.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    state: *mut CallState,
    lifetime: PhantomData<&'a CallState>,
}

/// An R object that is protected for `'a`.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    sexp: Sexp,
    call: Call<'a>,
}

/// The element type of an atomic R vector.
///
/// # Safety
/// `Self` must have the layout of an element of a vector of type `SEXPTYPE`, and no invalid bit pattern.
pub unsafe trait Element: Copy + 'static {
    const SEXPTYPE: c_int;
}

// SAFETY: R stores these types as `double`, `int` and `unsigned char`.
unsafe impl Element for f64 {
    const SEXPTYPE: c_int = ffi::REALSXP;
}
unsafe impl Element for i32 {
    const SEXPTYPE: c_int = ffi::INTSXP;
}
unsafe impl Element for u8 {
    const SEXPTYPE: c_int = ffi::RAWSXP;
}

/// The panic payload that unwinds Rust's frames while R's longjmp is suspended.
struct Jump;

/// Takes the result of a guarded operation of `boundary.c`.
fn unwind_on_jump(has_completed: bool) {
    if !has_completed {
        std::panic::resume_unwind(Box::new(Jump));
    }
}
