//! The declarations of `src/boundary.c`, which documents them.

use std::ffi::{c_char, c_int, c_void};

pub const NILSXP: c_int = 0;
pub const CLOSXP: c_int = 3;
pub const LGLSXP: c_int = 10;
pub const INTSXP: c_int = 13;
pub const REALSXP: c_int = 14;
pub const STRSXP: c_int = 16;
pub const VECSXP: c_int = 19;
pub const RAWSXP: c_int = 24;

/// R's `SEXP`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Sexp(*mut c_void);

impl Sexp {
    /// C's null pointer, which is not R's `NULL`.
    pub const NONE: Self = Self(std::ptr::null_mut());
}

/// C's `Call`, which is opaque.
#[repr(C)]
pub struct CallState([u8; 0]);

#[repr(C)]
pub struct Text {
    pub bytes: *const u8,
    pub length: c_int,
}

unsafe extern "C" {
    pub fn lapmap_get_null() -> Sexp;
    pub fn lapmap_get_type(object: Sexp) -> c_int;
    pub fn lapmap_get_names(list: Sexp) -> Sexp;
    pub fn lapmap_get_dim(vector: Sexp) -> Sexp;
    pub fn lapmap_get_text(string: Sexp) -> Text;
    pub fn lapmap_is_latin1(string: Sexp) -> bool;
    pub fn lapmap_get_mutable_data(vector: Sexp) -> *mut c_void;
    pub fn lapmap_set_element(list: Sexp, index: usize, element: Sexp);

    pub fn lapmap_read_vector(
        call: *mut CallState,
        vector: Sexp,
        length: &mut usize,
        data: Option<&mut *const c_void>,
    ) -> bool;
    pub fn lapmap_allocate_vector(
        call: *mut CallState,
        sexptype: c_int,
        length: isize,
        vector: &mut Sexp,
    ) -> bool;
    pub fn lapmap_set_strings(
        call: *mut CallState,
        vector: Sexp,
        offset: usize,
        texts: *const Text,
        count: usize,
    ) -> bool;
    pub fn lapmap_set_attribute(call: *mut CallState, object: Sexp, name: *const c_char, value: Sexp)
    -> bool;
    pub fn lapmap_poll_session(call: *mut CallState, callback: Sexp, progress: f64) -> bool;
}
