//! Cancellation, progress reporting and a work budget for a long-running computation.

use crate::base::error::{Error, Result};
use crate::base::memory;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

const PROGRESS_UNITS: f64 = (1u64 << 40) as f64;

/// State shared with worker threads, which poll it for cancellation or allocation failure and report
/// progress.
#[derive(Debug, Default)]
pub struct Job {
    is_cancelled: AtomicBool,
    progress: AtomicU64,
    /// Work charged so far and its limit, in nominal nanoseconds. A limit of 0 means unlimited.
    charged_work: AtomicU64,
    work_limit: AtomicU64,
}

impl Job {
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Fails after cancellation or allocation failure. Call at least every few tens of milliseconds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) { Err(Error::Interrupted) } else { memory::check_memory() }
    }

    /// Adds `fraction` of the whole job to the progress.
    pub fn add_progress(&self, fraction: f64) {
        self.progress.fetch_add((fraction * PROGRESS_UNITS) as u64, Relaxed);
    }

    /// Runs `work`, and returns `None` if it charges more than `nanoseconds`. Work is counted, not timed, so
    /// the outcome is deterministic.
    pub fn run_with_budget<T>(
        &self,
        nanoseconds: f64,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        self.charged_work.store(0, Relaxed);
        self.work_limit.store(nanoseconds as u64, Relaxed);
        let result = work();
        let is_over_budget = self.charged_work.load(Relaxed) > self.work_limit.swap(0, Relaxed);
        if is_over_budget { self.check().map(|()| None) } else { result.map(Some) }
    }

    /// Charges `nanoseconds` of upcoming work. Fails if the total exceeds the limit of
    /// [`Job::run_with_budget`].
    pub fn charge_budget(&self, nanoseconds: f64) -> Result<()> {
        let (work_limit, nanoseconds) = (self.work_limit.load(Relaxed), nanoseconds.min(1e15) as u64);
        let is_over_budget =
            work_limit > 0 && self.charged_work.fetch_add(nanoseconds, Relaxed) + nanoseconds > work_limit;
        if is_over_budget { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn get_progress(&self) -> f64 {
        (self.progress.load(Relaxed) as f64 / PROGRESS_UNITS).min(1.0)
    }
}
