//! A work limit in counted operations rather than elapsed time, so that results are machine-independent.

use crate::base::job::Job;

pub struct WorkBudget<'a> {
    remaining: f64,
    job: &'a Job,
}

impl<'a> WorkBudget<'a> {
    /// One operation is nominally one nanosecond.
    pub fn new(operations: f64, job: &'a Job) -> Self {
        Self { remaining: operations, job }
    }

    #[inline]
    pub fn charge(&mut self, operations: usize) {
        self.remaining -= operations as f64;
    }

    pub fn get_remaining(&self) -> f64 {
        self.remaining
    }

    /// True if no operations remain or the job is cancelled. The entry points report cancellation.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        crate::base::memory::unwind_if_out_of_memory();
        self.remaining <= 0.0 || self.job.check().is_err()
    }
}
