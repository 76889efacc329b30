//! R objects as Rust values. Vectors and matrices are borrowed, not copied.
//!
//! The package's R code validates user input, so an object of the wrong type is an internal error: a panic.

use super::{Element, NA_INTEGER, Object, Sexp, ffi, unwind_on_jump};
use faer::MatRef;
use std::any::type_name;
use std::ffi::c_int;
use std::path::Path;

/// A type that an argument or a list element can be read as.
pub trait FromR<'a>: Sized {
    /// Returns `None` if `object` has the wrong type or length.
    fn from_r(object: Object<'a>) -> Option<Self>;
}

impl<'a> Object<'a> {
    /// Converts the object, or panics with a message that contains `name`.
    pub fn read<T: FromR<'a>>(self, name: &str) -> T {
        T::from_r(self).unwrap_or_else(|| panic!("`{name}` cannot be read as {}", type_name::<T>()))
    }

    /// Does not materialise an ALTREP vector.
    pub fn get_length(self) -> usize {
        let mut length = 0;
        // SAFETY: the object is protected, and every R object has a length.
        unwind_on_jump(unsafe { ffi::lapmap_read_vector(self.call.state, self.sexp, &mut length, None) });
        length
    }

    /// The row count and the column count. A vector without dimensions is one column.
    pub fn get_shape(self) -> (usize, usize) {
        assert!(
            matches!(self.get_type(), ffi::INTSXP | ffi::REALSXP | ffi::RAWSXP),
            "a matrix must be numeric or raw"
        );
        // SAFETY: the object is a vector, and protects its attributes.
        let dim = Object { sexp: unsafe { ffi::lapmap_get_dim(self.sexp) }, ..self };
        match <&[i32]>::from_r(dim) {
            Some(&[row_count, column_count]) => (row_count as usize, column_count as usize),
            _ => (self.get_length(), 1),
        }
    }

    fn get_type(self) -> c_int {
        // SAFETY: the object is protected.
        unsafe { ffi::lapmap_get_type(self.sexp) }
    }

    /// # Safety
    /// `T` must be the element type of a vector of type `sexptype`.
    unsafe fn get_elements<T>(self, sexptype: c_int) -> Option<&'a [T]> {
        if self.get_type() != sexptype {
            return None;
        }
        let (mut length, mut data) = (0, std::ptr::null());
        // SAFETY: the vector is protected for `'a`, and R does not modify an argument during a call. The
        // data pointer of an empty vector may be misaligned, so it is not used.
        unsafe {
            unwind_on_jump(ffi::lapmap_read_vector(self.call.state, self.sexp, &mut length, Some(&mut data)));
            Some(if length == 0 { &[] } else { std::slice::from_raw_parts(data.cast(), length) })
        }
    }

    /// # Safety
    /// No other reference to the elements may exist during `'a`.
    pub(super) unsafe fn get_mutable_elements<T: Element>(self) -> Option<&'a mut [T]> {
        if self.get_type() != T::SEXPTYPE {
            return None;
        }
        // SAFETY: the vector is protected for `'a`, and its elements have type `T`.
        match (self.get_length(), unsafe { ffi::lapmap_get_mutable_data(self.sexp) }) {
            (0, _) => Some(&mut []),
            (_, data) if data.is_null() => None,
            (length, data) => Some(unsafe { std::slice::from_raw_parts_mut(data.cast(), length) }),
        }
    }

    fn get_logicals(self) -> Option<&'a [i32]> {
        // SAFETY: R stores logicals as `int`.
        unsafe { self.get_elements(ffi::LGLSXP) }
    }

    fn get_strings(self) -> Option<&'a [RString]> {
        // SAFETY: a character vector is an array of CHARSXPs.
        unsafe { self.get_elements(ffi::STRSXP) }
    }

    /// True for `NULL`, and for a logical or numeric vector that is empty or a single `NA`.
    fn is_missing(self) -> bool {
        match self.get_type() {
            ffi::NILSXP => true,
            ffi::LGLSXP => matches!(self.get_logicals(), Some([] | [NA_INTEGER])),
            ffi::INTSXP | ffi::REALSXP => self.get_length() <= 1 && f64::from_r(self).is_none(),
            _ => false,
        }
    }
}

/// An element of a protected character vector. `NA` reads as "NA".
#[repr(transparent)]
struct RString(Sexp);

impl RString {
    fn get_bytes(&self) -> &[u8] {
        // SAFETY: a CHARSXP is immutable, and its vector protects it.
        unsafe {
            let text = ffi::lapmap_get_text(self.0);
            std::slice::from_raw_parts(text.bytes, text.length as usize)
        }
    }

    /// A string that is not marked as Latin-1 is decoded as UTF-8, with invalid bytes replaced.
    fn decode(&self) -> String {
        // SAFETY: it is a protected CHARSXP.
        if unsafe { ffi::lapmap_is_latin1(self.0) } {
            self.get_bytes().iter().copied().map(char::from).collect()
        } else {
            String::from_utf8_lossy(self.get_bytes()).into_owned()
        }
    }
}

/// A list with names.
#[derive(Clone, Copy)]
pub struct List<'a> {
    object: Object<'a>,
    elements: &'a [Sexp],
    names: &'a [RString],
}

impl<'a> List<'a> {
    /// Reads the element `name`, which must exist.
    pub fn get<T: FromR<'a>>(self, name: &str) -> T {
        let index = self.names.iter().position(|key| key.get_bytes() == name.as_bytes());
        let index = index.unwrap_or_else(|| panic!("the list has no element `{name}`"));
        Object { sexp: self.elements[index], ..self.object }.read(name)
    }
}

impl<'a> FromR<'a> for List<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        // SAFETY: a list is an array of SEXPs, and protects its elements and its names.
        let (elements, names) =
            unsafe { (object.get_elements(ffi::VECSXP)?, ffi::lapmap_get_names(object.sexp)) };
        let names = Object { sexp: names, ..object }.get_strings().unwrap_or_default();
        Some(Self { object, elements, names })
    }
}

/// The elements of a list.
impl<'a, T: FromR<'a>> FromR<'a> for Box<[T]> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        List::from_r(object)?.elements.iter().map(|&sexp| T::from_r(Object { sexp, ..object })).collect()
    }
}

/// R's one-based indices, converted to zero-based.
pub struct Indices<T = usize>(pub Vec<T>);

impl<T: TryFrom<i32>> FromR<'_> for Indices<T> {
    fn from_r(object: Object) -> Option<Self> {
        let one_based = <&[i32]>::from_r(object)?;
        let mut indices = Vec::new();
        lapmap_core::reserve_or_unwind(&mut indices, one_based.len());
        for index in one_based {
            indices.push(index.checked_sub(1)?.try_into().ok()?);
        }
        Some(Self(indices))
    }
}

/// A matrix from R's `allocate_matrix()`, to be written in place. R code must not pass it twice in one call.
pub struct Output<'a>(pub &'a mut [f64]);

impl<'a> FromR<'a> for Output<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        // SAFETY: R code allocates the matrix for this argument alone, and an argument is read once.
        unsafe { object.get_mutable_elements() }.map(Self)
    }
}

/// An R function of one number.
#[derive(Clone, Copy)]
pub struct Callback<'a>(Object<'a>);

impl Callback<'_> {
    /// Lets R signal a pending interrupt or an expired time limit, then calls the function with `progress`.
    /// Unwinds if R jumps out of either step.
    pub fn poll_session(self, progress: f64) {
        // SAFETY: the function is protected.
        unwind_on_jump(unsafe { ffi::lapmap_poll_session(self.0.call.state, self.0.sexp, progress) });
    }
}

impl<'a> FromR<'a> for Callback<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        (object.get_type() == ffi::CLOSXP).then_some(Self(object))
    }
}

impl<'a> FromR<'a> for Object<'a> {
    fn from_r(object: Self) -> Option<Self> {
        Some(object)
    }
}

impl<'a, T: FromR<'a>> FromR<'a> for Option<T> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        if object.is_missing() { Some(None) } else { T::from_r(object).map(Some) }
    }
}

impl<'a, T: Element> FromR<'a> for &'a [T] {
    fn from_r(object: Object<'a>) -> Option<Self> {
        // SAFETY: guaranteed by `Element`.
        unsafe { object.get_elements(T::SEXPTYPE) }
    }
}

impl<'a> FromR<'a> for MatRef<'a, f64> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let values = <&[f64]>::from_r(object)?;
        let (row_count, column_count) = object.get_shape();
        Some(MatRef::from_column_major_slice(values, row_count, column_count))
    }
}

/// A double or an integer that is not `NA` or `NaN`.
impl FromR<'_> for f64 {
    fn from_r(object: Object) -> Option<Self> {
        match (<&[f64]>::from_r(object), <&[i32]>::from_r(object)) {
            (Some(&[value]), _) if !value.is_nan() => Some(value),
            (_, Some(&[value])) if value != NA_INTEGER => Some(value.into()),
            _ => None,
        }
    }
}

impl FromR<'_> for i32 {
    fn from_r(object: Object) -> Option<Self> {
        f64::from_r(object).filter(|&value| f64::from(value as i32) == value).map(|value| value as i32)
    }
}

/// A non-negative number, rounded down. `Inf` is `usize::MAX`.
impl FromR<'_> for usize {
    fn from_r(object: Object) -> Option<Self> {
        f64::from_r(object).filter(|&value| value >= 0.0).map(|value| value as usize)
    }
}

/// R's `isTRUE()`.
impl FromR<'_> for bool {
    fn from_r(object: Object) -> Option<Self> {
        Some(matches!(object.get_logicals(), Some(&[value]) if value != 0 && value != NA_INTEGER))
    }
}

impl FromR<'_> for String {
    fn from_r(object: Object) -> Option<Self> {
        let [string] = object.get_strings()? else { return None };
        Some(string.decode())
    }
}

impl FromR<'_> for Vec<String> {
    fn from_r(object: Object) -> Option<Self> {
        Some(object.get_strings()?.iter().map(RString::decode).collect())
    }
}

/// A path in the native encoding, as `path.expand()` returns it. On Unix it need not be UTF-8.
impl<'a> FromR<'a> for &'a Path {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let [string] = object.get_strings()? else { return None };
        #[cfg(unix)]
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(string.get_bytes());
        #[cfg(not(unix))]
        let path = str::from_utf8(string.get_bytes()).ok()?;
        Some(Path::new(path))
    }
}
