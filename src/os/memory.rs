//! Running out of memory. Rust's answer is to abort, which gives neither a next step nor one of our exit codes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

static ON_EXHAUSTION: OnceLock<fn() -> !> = OnceLock::new();

/// From now on, a failed allocation calls `end`, which must not allocate. That includes one by `try_reserve`.
pub fn on_exhaustion(end: fn() -> !) {
    let _ = ON_EXHAUSTION.set(end);
}

/// Asks the system for this many bytes, and gives them back untouched.
pub fn is_available(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: The size is not zero, and the block is freed with the layout that it was asked for with.
    unsafe {
        // The compiler would otherwise remove an allocation that nothing uses.
        let block = std::hint::black_box(System.alloc(layout));
        if !block.is_null() {
            System.dealloc(block, layout);
        }
        !block.is_null()
    }
}

/// The system's allocator, which calls what `on_exhaustion` was given when it fails.
pub struct Allocator;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null()
        && let Some(end) = ON_EXHAUSTION.get()
    {
        end();
    }
    block
}

// SAFETY: Each method hands its arguments to `System`, and returns what that returns.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller has met the terms of this same method.
        checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller has met the terms of this same method.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: The caller has met the terms of this same method.
        checked(unsafe { System.realloc(block, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The caller has met the terms of this same method.
        unsafe { System.dealloc(block, layout) }
    }
}
