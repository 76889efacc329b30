//! The input LD, in which a variant that it lacks has the correlations of the variant with which it was placed.

use crate::ld::view::{Correlation, Ld};

#[derive(Clone)]
pub struct GroupingLd<'a> {
    ld: Ld<'a>,
    /// Each variant's row of `ld` and sign. The row after the last is uncorrelated with the rest.
    rows: Vec<(usize, f64)>,
}

impl<'a> GroupingLd<'a> {
    pub fn new(ld: Ld<'a>, rows: Vec<(usize, f64)>) -> Self {
        Self { ld, rows }
    }
}

impl Correlation for GroupingLd<'_> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn has_costly_entries(&self) -> bool {
        self.ld.has_costly_entries()
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        let ((row, row_sign), (column, column_sign)) = (self.rows[i], self.rows[j]);
        let r =
            if row.max(column) < self.ld.len() { self.ld.get(row, column) } else { f64::from(row == column) };
        r * row_sign * column_sign
    }

    fn write_column(&self, j: usize, out: &mut [f64]) {
        let ((own, own_sign), mut column) = (self.rows[j], vec![0.0; self.ld.len() + 1]);
        if own < self.ld.len() {
            self.ld.write_column(own, &mut column);
        }
        column[own] = 1.0;
        out.iter_mut().zip(&self.rows).for_each(|(r, &(row, sign))| *r = column[row] * sign * own_sign);
    }
}
