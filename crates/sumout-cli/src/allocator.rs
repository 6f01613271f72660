//! The program's allocator: mimalloc, with huge pages for large blocks only.
//!
//! Huge pages halve the time that a large table takes to fill. mimalloc would use them for all its memory,
//! which adds some 10 MB to every run, however small.

#![expect(unsafe_code, reason = "an allocator and its settings are foreign calls")]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

/// For `#[global_allocator]`, with a call of [`configure`] at the start.
pub struct Allocator;

/// Allows huge pages on request. mimalloc, built not to ask for them, forbids them to the whole process.
pub fn configure() {
    #[cfg(target_os = "linux")]
    // SAFETY: this setting takes no pointer, and a refusal changes nothing.
    unsafe {
        let off: libc::c_ulong = 0;
        libc::prctl(libc::PR_SET_THP_DISABLE, off, off, off, off);
    }
}

// SAFETY: every call goes to mimalloc unchanged, and advice changes neither a mapping nor its contents.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's guarantees are passed on.
        advised(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { MiMalloc.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// Asks for huge pages around a large block.
#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    const HUGE_PAGE: usize = 2 << 20;
    if size >= HUGE_PAGE / 2 && !block.is_null() {
        #[cfg(target_os = "linux")]
        {
            let before = block.addr() % HUGE_PAGE;
            let length = (before + size).next_multiple_of(HUGE_PAGE);
            // SAFETY: this advice is harmless on any range, and a refusal changes nothing.
            unsafe { libc::madvise(block.wrapping_sub(before).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    block
}
