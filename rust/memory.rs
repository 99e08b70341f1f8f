//! Running out of memory: a message and exit code 70, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::c_int;
use std::hint::black_box;
use std::io::{self, Write};

const EXIT_INTERNAL: c_int = 70;

thread_local! {
    static CALLER_HANDLES_FAILURE: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    /// `exit` would run handlers that allocate, while other threads hold locks.
    safe fn _exit(status: c_int) -> !;
}

/// `Vec::try_reserve`, whose failure [`ExitOnFailure`] lets through.
pub fn try_reserve(bytes: &mut Vec<u8>, more: usize) -> io::Result<()> {
    // The optimiser takes an allocator to read no variable, and would drop the flag.
    let reserve: fn(&mut Vec<u8>, usize) -> _ = black_box(Vec::try_reserve);
    CALLER_HANDLES_FAILURE.set(true);
    let reserved = reserve(bytes, more);
    CALLER_HANDLES_FAILURE.set(false);
    // Not `OutOfMemory`, which Python would take for a `MemoryError` of the whole process.
    reserved.map_err(|_| io::Error::other("there is not enough memory for it"))
}

/// An allocator that ends the process when the one inside has no memory left.
pub struct ExitOnFailure<A>(pub A);

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() && !CALLER_HANDLES_FAILURE.get() {
        let _ =
            io::stderr().write_all(b"digline: out of memory. It is not a verdict on the suite\n");
        _exit(EXIT_INTERNAL);
    }
    block
}

// SAFETY: each method hands its arguments, and so its caller's promises, to the inner allocator.
#[expect(unsafe_op_in_unsafe_fn)]
unsafe impl<A: GlobalAlloc> GlobalAlloc for ExitOnFailure<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(self.0.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(self.0.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(self.0.realloc(block, layout, size))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.dealloc(block, layout);
    }
}
