//! The allocator: a limit on the child's memory that works on every platform, which `RLIMIT_AS` does not, and the
//! return of a proxy's memory to the system.

#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;

use crate::protocol::EXIT_OUT_OF_MEMORY;

const UNLIMITED: isize = isize::MAX;

/// The bytes that may still be allocated.
static REMAINING: AtomicIsize = AtomicIsize::new(UNLIMITED);

/// Freeing a block of this many bytes wakes the thread that gives memory back.
const LARGE_LEN: usize = 256 << 10;
static TRIMMER: OnceLock<Thread> = OnceLock::new();

/// Has freed memory go back to the system within a second or so. Left alone, glibc keeps several times the largest
/// result.
///
/// It cannot give back the top of any heap but the first. So a process that is not busy has one heap, which
/// is faster for large results, and one with many threads at work has one for each core, and low thresholds.
pub fn give_back_when_idle(is_busy: bool) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        if is_busy {
            let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(64) as i32);
            tune(&[
                (libc::M_ARENA_MAX, cores),
                (libc::M_MMAP_THRESHOLD, 2 << 20),
                (libc::M_TRIM_THRESHOLD, 1 << 20),
            ]);
        } else {
            tune(&[(libc::M_ARENA_MAX, 1)]);
        }
        let trim = || {
            loop {
                std::thread::park();
                std::thread::sleep(std::time::Duration::from_secs(1));
                // SAFETY: it takes an integer, and releases only pages that are free.
                unsafe { libc::malloc_trim(0) };
            }
        };
        if let Ok(trimmer) = std::thread::Builder::new().spawn(trim) {
            TRIMMER.set(trimmer.thread().clone()).ok();
        }
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    let _ = is_busy;
}

/// The system's allocator, which in a jq child ends the process at the limit. Elsewhere it adds one load.
///
/// A program that serves as its own jq child must make this its `#[global_allocator]`.
#[derive(Debug)]
pub struct Metered;

/// Call before the child's worker starts. A thread's own heap would grow a page at a time, with a system call for each.
pub(crate) fn grow_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    tune(&[(libc::M_ARENA_MAX, 1), (libc::M_TOP_PAD, 4 << 20)]);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn tune(settings: &[(i32, i32)]) {
    for &(parameter, value) in settings {
        // SAFETY: it takes two integers, and locks what it changes.
        unsafe { libc::mallopt(parameter, value) };
    }
}

pub(crate) fn limit_to(bytes: usize) {
    REMAINING.store(isize::try_from(bytes).unwrap_or(UNLIMITED).min(UNLIMITED / 2), Relaxed);
}

/// Only one thread of the child allocates, so this needs no atomic subtraction.
#[inline]
fn spend(bytes: isize) {
    let remaining = REMAINING.load(Relaxed);
    if remaining == UNLIMITED {
        return;
    }
    if bytes > remaining {
        REMAINING.store(UNLIMITED, Relaxed);
        std::process::exit(EXIT_OUT_OF_MEMORY.into());
    }
    REMAINING.store(remaining - bytes, Relaxed);
}

// SAFETY: every call goes to `System` with its arguments unchanged, and nothing else in them unwinds or allocates.
unsafe impl GlobalAlloc for Metered {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        spend(layout.size().cast_signed());
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        spend(layout.size().cast_signed());
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        spend(new_size.cast_signed() - layout.size().cast_signed());
        unsafe { System.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        spend(-layout.size().cast_signed());
        if layout.size() >= LARGE_LEN
            && let Some(trimmer) = TRIMMER.get()
        {
            trimmer.unpark();
        }
        unsafe { System.dealloc(block, layout) }
    }
}
