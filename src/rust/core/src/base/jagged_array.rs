//! A list of variable-length rows in contiguous storage.

use crate::base::memory::reserve_or_unwind;
use std::ops::Range;

/// Row `i` is `elements[starts[i]..starts[i + 1]]`.
#[derive(Debug, Clone, PartialEq)]
pub struct JaggedArray<T> {
    starts: Vec<usize>,
    elements: Vec<T>,
}

impl<T> Default for JaggedArray<T> {
    fn default() -> Self {
        Self { starts: vec![0], elements: Vec::new() }
    }
}

impl<T> JaggedArray<T> {
    /// `starts` must be non-decreasing, from 0 to `elements.len()`.
    pub fn from_parts(starts: Vec<usize>, elements: Vec<T>) -> Self {
        debug_assert!(starts.is_sorted() && starts[0] == 0 && starts.last() == Some(&elements.len()));
        Self { starts, elements }
    }

    /// Appends `row` and returns the stored copy. Unwinds on allocation failure.
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) -> &mut [T] {
        let (start, row) = (self.elements.len(), row.into_iter());
        reserve_or_unwind(&mut self.elements, row.size_hint().0);
        reserve_or_unwind(&mut self.starts, 1);
        self.elements.extend(row);
        self.starts.push(self.elements.len());
        &mut self.elements[start..]
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The concatenation of all rows.
    pub fn get_elements(&self) -> &[T] {
        &self.elements
    }

    /// The range of `row` in [`Self::get_elements`].
    #[inline]
    pub fn get_range(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[T] {
        &self.elements[self.get_range(row)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.starts.array_windows().map(|&[start, end]| &self.elements[start..end])
    }
}
