//! Retains the highest-priority models of a stream, independently of the order in which threads offer them.
//!
//! With priority `measure / U` for a uniform `U`, the first `n` entries are a sample in which a model has
//! inclusion probability `min(1, measure / priority[n])`, for every `n` (Duffield, Lund and Thorup's priority
//! sampling).

use crate::base::top_k::retain_top_k;
use std::cmp::Ordering;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug, Clone, Copy)]
pub struct ReservoirEntry {
    pub rank: u64,
    pub log_weight: f64,
    pub log_measure: f64,
    pub log_priority: f64,
}

fn compare_priority(a: &ReservoirEntry, b: &ReservoirEntry) -> Ordering {
    b.log_priority.total_cmp(&a.log_priority).then(a.rank.cmp(&b.rank))
}

pub struct Reservoir {
    capacity: usize,
    entries: Mutex<Vec<ReservoirEntry>>,
    log_cutoff: AtomicU64,
}

/// Entries in descending order of priority.
#[derive(Debug, Default)]
pub struct PrioritySample {
    pub entries: Vec<ReservoirEntry>,
    /// The highest priority among the excluded models, if any.
    log_cutoff: Option<f64>,
}

impl Reservoir {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default(), log_cutoff: AtomicU64::new(f64::NEG_INFINITY.to_bits()) }
    }

    /// Entries with a lower log priority are discarded.
    pub fn get_log_threshold(&self) -> f64 {
        f64::from_bits(self.log_cutoff.load(Relaxed))
    }

    /// Drains `batch` into the reservoir. If `can_defer` and the lock is contended, leaves `batch` unchanged.
    pub fn offer_batch(&self, batch: &mut Vec<ReservoirEntry>, can_defer: bool) {
        let entries = if can_defer { self.entries.try_lock().ok() } else { self.entries.lock().ok() };
        let Some(mut entries) = entries else { return };
        entries.append(batch);
        if entries.len() > self.capacity + self.capacity / 2 + 1 {
            let cutoff = entries.select_nth_unstable_by(self.capacity, compare_priority).1.log_priority;
            entries.truncate(self.capacity + 1);
            self.log_cutoff.store(cutoff.to_bits(), Relaxed);
        }
    }

    pub fn into_sample(self) -> PrioritySample {
        let mut entries = self.entries.into_inner().expect("no worker has panicked");
        let log_cutoff =
            retain_top_k(&mut entries, self.capacity, compare_priority).map(|entry| entry.log_priority);
        PrioritySample { entries, log_cutoff }
    }
}

impl PrioritySample {
    /// The log threshold for the sample that consists of the first `count` entries.
    pub fn get_log_threshold(&self, count: usize) -> f64 {
        let next = self.entries.get(count).map(|entry| entry.log_priority);
        next.or(self.log_cutoff).unwrap_or(f64::NEG_INFINITY)
    }
}

impl ReservoirEntry {
    /// The log inclusion probability in a sample with this threshold.
    pub fn compute_log_inclusion(&self, log_threshold: f64) -> f64 {
        (self.log_measure - log_threshold).min(0.0)
    }
}
