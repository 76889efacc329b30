//! Rust values as R objects. Each function unwinds if R jumps out of an allocation.

use super::{Call, Element, NA_INTEGER, NA_REAL, Object, Sexp, ffi, unwind_on_jump};
use std::ffi::{CStr, c_int};

/// The number of strings created in one guarded operation.
const STRING_BATCH_SIZE: usize = 1024;

/// `list!(call, name = value, ...)` creates a named list from values that implement [`IntoR`].
macro_rules! list {
    ($call:expr, $($name:ident = $value:expr),+ $(,)?) => {
        $call.create_named_list([$((stringify!($name), $crate::r::IntoR::into_r($value, $call))),+])
    };
}

impl<'a> Call<'a> {
    fn allocate_object(self, sexptype: c_int, length: usize) -> Object<'a> {
        // R raises its own error for a length that is too large.
        let (length, mut sexp) = (length.try_into().unwrap_or(isize::MAX), Sexp::NONE);
        // SAFETY: `state` is valid for `'a`, and the new vector is one of its roots.
        unwind_on_jump(unsafe { ffi::lapmap_allocate_vector(self.state, sexptype, length, &mut sexp) });
        Object { sexp, call: self }
    }

    /// Returns a vector and its uninitialised elements, all of which the caller must write.
    pub fn allocate_vector<T: Element>(self, length: usize) -> (Object<'a>, &'a mut [T]) {
        let vector = self.allocate_object(T::SEXPTYPE, length);
        // SAFETY: the vector is new, and the binding does not read the objects that it creates.
        (vector, unsafe { vector.get_mutable_elements() }.expect("a vector that is not ALTREP"))
    }

    /// As [`Call::allocate_vector`], for a column-major matrix.
    pub fn allocate_matrix(self, row_count: usize, column_count: usize) -> (Object<'a>, &'a mut [f64]) {
        let dim =
            [row_count, column_count].map(|count| i32::try_from(count).expect("a dimension below 2^31"));
        let (matrix, elements) = self.allocate_vector(row_count * column_count);
        matrix.set_attribute(c"dim", dim.as_slice());
        (matrix, elements)
    }

    /// Creates a vector from the first `length` `values`, with no intermediate copy.
    pub fn create_vector<T: Scalar>(self, length: usize, values: impl IntoIterator<Item = T>) -> Object<'a> {
        let ((vector, elements), mut values) = (self.allocate_vector(length), values.into_iter());
        for element in elements {
            *element = values.next().expect("`length` values").into_element();
        }
        vector
    }

    /// Creates a vector with the value of `get_value` for each of `rows`.
    pub fn create_column<Row, T: Scalar>(self, rows: &[Row], get_value: impl Fn(&Row) -> T) -> Object<'a> {
        self.create_vector(rows.len(), rows.iter().map(get_value))
    }

    /// Creates a character vector from the first `length` `strings`. `None` is `NA`.
    pub fn create_strings<'s>(
        self,
        length: usize,
        strings: impl IntoIterator<Item = impl Into<Option<&'s str>>>,
    ) -> Object<'a> {
        let vector = self.allocate_object(ffi::STRSXP, length);
        let mut texts = strings.into_iter().map(|string| match string.into() {
            Some(string) => ffi::Text {
                bytes: string.as_ptr(),
                length: string.len().try_into().expect("a string shorter than 2^31 bytes"),
            },
            None => ffi::Text { bytes: std::ptr::null(), length: 0 },
        });
        let mut batch = Vec::with_capacity(length.min(STRING_BATCH_SIZE));
        for offset in (0..length).step_by(STRING_BATCH_SIZE) {
            let count = STRING_BATCH_SIZE.min(length - offset);
            batch.clear();
            batch.extend(texts.by_ref().take(count));
            assert_eq!(batch.len(), count, "fewer than `length` strings");
            // SAFETY: `offset + count <= length`, and the texts are valid for `'s`.
            unwind_on_jump(unsafe {
                ffi::lapmap_set_strings(self.state, vector.sexp, offset, batch.as_ptr(), count)
            });
        }
        vector
    }

    /// Creates a list without names.
    pub fn create_list(
        self,
        elements: impl IntoIterator<Item = Object<'a>, IntoIter: ExactSizeIterator>,
    ) -> Object<'a> {
        let elements = elements.into_iter();
        let length = elements.len();
        let list = self.allocate_object(ffi::VECSXP, length);
        for (index, element) in (0..length).zip(elements) {
            // SAFETY: both objects are protected, and `index < length`.
            unsafe { ffi::lapmap_set_element(list.sexp, index, element.sexp) };
        }
        list
    }

    pub fn create_named_list<const N: usize>(self, fields: [(&str, Object<'a>); N]) -> Object<'a> {
        let list = self.create_list(fields.map(|(_, element)| element));
        list.set_attribute(c"names", self.create_strings(N, fields.map(|(name, _)| name)));
        list
    }
}

impl<'a> Object<'a> {
    /// Only for an object that this call has created.
    pub fn set_attribute(self, name: &CStr, value: impl IntoR<'a>) {
        let value = value.into_r(self.call);
        // SAFETY: both objects are protected.
        unwind_on_jump(unsafe {
            ffi::lapmap_set_attribute(self.call.state, self.sexp, name.as_ptr(), value.sexp)
        });
    }
}

/// A value that is stored as one element of an atomic vector. `None` is `NA`.
pub trait Scalar: Copy {
    type Element: Element;
    fn into_element(self) -> Self::Element;
}

impl<T: Element> Scalar for T {
    type Element = T;
    fn into_element(self) -> T {
        self
    }
}

impl Scalar for Option<f64> {
    type Element = f64;
    fn into_element(self) -> f64 {
        self.unwrap_or(NA_REAL)
    }
}

impl Scalar for Option<i32> {
    type Element = i32;
    fn into_element(self) -> i32 {
        self.unwrap_or(NA_INTEGER)
    }
}

/// A value that can be an element of a list or an attribute.
pub trait IntoR<'a> {
    fn into_r(self, call: Call<'a>) -> Object<'a>;
}

impl<'a> IntoR<'a> for Object<'a> {
    fn into_r(self, _: Call<'a>) -> Self {
        self
    }
}

impl<'a> IntoR<'a> for () {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        // SAFETY: R's `NULL` needs no protection.
        Object { sexp: unsafe { ffi::lapmap_get_null() }, call }
    }
}

impl<'a, T: Scalar> IntoR<'a> for T {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        call.create_vector(1, [self])
    }
}

impl<'a> IntoR<'a> for bool {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        let vector = call.allocate_object(ffi::LGLSXP, 1);
        // SAFETY: the vector is new, and has one element of type `int`.
        unsafe { ffi::lapmap_get_mutable_data(vector.sexp).cast::<c_int>().write(self.into()) };
        vector
    }
}

impl<'a, T: Element> IntoR<'a> for &[T] {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        let (vector, elements) = call.allocate_vector(self.len());
        elements.copy_from_slice(self);
        vector
    }
}

impl<'a, T: Element> IntoR<'a> for Vec<T> {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        self.as_slice().into_r(call)
    }
}

impl<'a> IntoR<'a> for &str {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        call.create_strings(1, [self])
    }
}

impl<'a> IntoR<'a> for Vec<&str> {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        call.create_strings(self.len(), self)
    }
}

impl<'a> IntoR<'a> for Vec<String> {
    fn into_r(self, call: Call<'a>) -> Object<'a> {
        call.create_strings(self.len(), self.iter().map(String::as_str))
    }
}

/// Converts zero-based indices to R's one-based indices.
pub fn to_one_based(indices: impl IntoIterator<Item = usize>) -> Vec<i32> {
    let mut one_based = Vec::new();
    for index in indices {
        if one_based.len() == one_based.capacity() {
            lapmap_core::reserve_or_unwind(&mut one_based, 1);
        }
        one_based.push(index as i32 + 1);
    }
    one_based
}
