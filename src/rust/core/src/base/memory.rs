//! Recovery from allocation failure, which by default aborts a Rust process.
//!
//! The allocator holds spare blocks. When a system allocation fails it frees them and retries, so that
//! execution reaches the next `Job::check()`, which returns an error. An allocation that may exceed the spare
//! blocks must use `reserve_or_unwind()`, `allocate_filled()` or a faer matrix, all of which unwind on
//! failure.

use crate::base::error::{Error, Result};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// A block is never accessed, so it uses only address space, and is large enough to be unmapped when freed.
const BLOCK_LAYOUT: Layout = Layout::new::<[u8; 32 << 20]>();

struct SpareBlock(NonNull<u8>);

impl Drop for SpareBlock {
    fn drop(&mut self) {
        // SAFETY: `reserve_spare_blocks` allocated it with this layout.
        unsafe { System.dealloc(self.0.as_ptr(), BLOCK_LAYOUT) }
    }
}

// SAFETY: a block is owned memory that nothing reads or writes.
unsafe impl Send for SpareBlock {}

const MAX_BLOCKS: usize = 18;

static SPARE_BLOCKS: Mutex<[Option<SpareBlock>; MAX_BLOCKS]> = Mutex::new([const { None }; MAX_BLOCKS]);
static HAS_ALLOCATION_FAILED: AtomicBool = AtomicBool::new(false);

/// The system allocator with a fallback on the spare blocks. The host installs it as the global allocator.
pub struct Allocator;

#[inline]
fn allocate_with_fallback(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let pointer = allocate();
    if pointer.is_null() { free_spare_blocks_and_retry(&allocate) } else { pointer }
}

#[cold]
fn free_spare_blocks_and_retry(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    HAS_ALLOCATION_FAILED.store(true, Relaxed);
    let mut spare_blocks = SPARE_BLOCKS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut blocks = spare_blocks.iter_mut().filter_map(Option::take);
    loop {
        let pointer = allocate();
        if !pointer.is_null() || blocks.next().is_none() {
            return pointer;
        }
    }
}

// SAFETY: every request is forwarded to `System` unchanged, and a failed request has no effect, so it can be
// retried.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate_with_fallback(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        allocate_with_fallback(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        allocate_with_fallback(|| unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Reallocates any freed spare blocks. The host calls this before each computation.
///
/// faer allocates twice the last-level cache size on each thread's first matrix product, so each thread adds
/// two blocks.
pub fn reserve_spare_blocks(thread_count: usize) -> Result<()> {
    let mut spare_blocks = SPARE_BLOCKS.lock().unwrap_or_else(PoisonError::into_inner);
    let required_slots = &mut spare_blocks[..MAX_BLOCKS.min(2 + 2 * thread_count)];
    for slot in required_slots.iter_mut().filter(|slot| slot.is_none()) {
        // SAFETY: the layout is not empty.
        *slot = NonNull::new(unsafe { System.alloc(BLOCK_LAYOUT) }).map(SpareBlock);
    }
    let is_incomplete = required_slots.iter().any(Option::is_none);
    if is_incomplete {
        spare_blocks.fill_with(|| None);
    }
    HAS_ALLOCATION_FAILED.store(is_incomplete, Relaxed);
    check_memory()
}

/// Frees the spare blocks, for use after an allocation failure in the host.
pub fn release_spare_blocks() {
    SPARE_BLOCKS.lock().unwrap_or_else(PoisonError::into_inner).fill_with(|| None);
}

/// Returns freed memory to the system. glibc otherwise retains it in per-thread arenas, which R cannot use.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

/// Fails unless `bytes` can be allocated. Call before code that cannot recover from allocation failure.
pub fn check_available_memory(bytes: usize) -> Result<()> {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(bytes).map_err(|_| Error::OutOfMemory)?;
    check_memory()
}

/// Fails if a system allocation has failed since `reserve_spare_blocks()`.
#[inline]
pub fn check_memory() -> Result<()> {
    if HAS_ALLOCATION_FAILED.load(Relaxed) { Err(Error::OutOfMemory) } else { Ok(()) }
}

/// As `check_memory()`, for a loop of small allocations that returns no `Result`.
#[inline]
pub fn unwind_if_out_of_memory() {
    check_memory().expect("enough memory");
}

/// Reserves capacity for `additional` values, or unwinds.
pub fn reserve_or_unwind<T>(values: &mut Vec<T>, additional: usize) {
    values.try_reserve(additional).expect("enough memory");
    unwind_if_out_of_memory();
}

/// As `vec![value; length]`, but unwinds on allocation failure.
pub fn allocate_filled<T: Clone>(value: T, length: usize) -> Vec<T> {
    let mut values = Vec::new();
    reserve_or_unwind(&mut values, length);
    values.resize(length, value);
    values
}
