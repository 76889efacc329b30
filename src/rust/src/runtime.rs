//! Runs work on a thread pool while R's thread checks for interrupts and reports progress.

use crate::r::{Call, Callback, FromR, IntoR, List, Object};
use lapmap_core::{Error, Job, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const STACK_BYTES: usize = 2 << 20;

/// The list that R's `call_rust_job()` passes to an entry point.
#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    thread_count: usize,
    report_progress: Callback<'a>,
}

impl<'a> FromR<'a> for Runtime<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let list = List::from_r(object)?;
        Some(Self { thread_count: list.get("thread_count"), report_progress: list.get("report_progress") })
    }
}

struct CancelOnDrop<'a>(&'a Job);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Runtime<'_> {
    /// Runs `work` in the thread pool. rayon must not be used outside this function.
    ///
    /// If R jumps meanwhile, the job is cancelled, and every worker has stopped before this function unwinds.
    pub fn run<T: Send>(self, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        lapmap_core::check_memory().and_then(|()| lapmap_core::reserve_spare_blocks(self.thread_count))?;
        let job = &Job::default();
        let (sender, receiver) = channel();
        get_thread_pool(self.thread_count)?.in_place_scope(|scope| {
            let _cancel_on_drop = CancelOnDrop(job);
            scope.spawn(move |_| drop(sender.send(work(job))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return job.check().and(result),
                    // The worker panicked, and the scope propagates the panic.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
                    Err(RecvTimeoutError::Timeout) => self.report_progress.poll_session(job.get_progress()),
                }
            }
        })
    }
}

/// The pool of this process. rayon's global pool would hang in a forked child, which has none of its threads.
fn get_thread_pool(thread_count: usize) -> Result<Arc<ThreadPool>> {
    static CACHE: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let process_id = std::process::id();
    match cache.take() {
        Some((owner_id, pool)) if owner_id != process_id => std::mem::forget(pool),
        Some((_, pool)) if pool.current_num_threads() == thread_count => {
            return Ok(cache.insert((process_id, pool)).1.clone());
        }
        _ => {}
    }
    // A thread that gets a stack but cannot allocate thread-local storage aborts the process.
    lapmap_core::check_available_memory(2 * STACK_BYTES * thread_count)?;
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).stack_size(STACK_BYTES).build();
    let pool =
        pool.map_err(|cause| Error::TooLarge(format!("Cannot start {thread_count} threads: {cause}.")))?;
    pool.broadcast(|_| ());
    Ok(cache.insert((process_id, Arc::new(pool))).1.clone())
}

/// The number of cores that this process may use, within a scheduler's or container's limits.
pub fn count_available_threads(call: Call) -> Object {
    std::thread::available_parallelism().map_or(1, |count| count.get() as i32).into_r(call)
}

/// A matrix for a job to fill. `matrix()` would first initialise it, and ignore interrupts meanwhile.
pub fn allocate_uninitialised_matrix(call: Call, row_count: usize, column_count: usize) -> Object {
    call.allocate_matrix(row_count, column_count).0
}
