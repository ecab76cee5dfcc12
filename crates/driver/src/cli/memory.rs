//! The compiler's own memory: a quick allocator, and a message when there is none left.
#![allow(unsafe_code)] // An allocator is unsafe to implement, and the limits come from the system.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::OnceLock;

use libmimalloc_sys::{mi_option_arena_reserve, mi_option_set};
use mimalloc::MiMalloc;

/// A compiler makes many short-lived tables, and mimalloc serves them quicker than libc does.
#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

/// Set once the user's program has started. An allocator has no other way to be told.
static PROGRAM_RUNS: OnceLock<()> = OnceLock::new();

/// Rust allocates before `main`, so this is run with the process's constructors.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static AT_START: extern "C" fn() = respect_limits;

/// Under a limit on address space, has mimalloc take it in small steps. Its usual 1 GiB may leave none for stacks.
extern "C" fn respect_limits() {
    const STEP_KIB: libc::c_long = 32 << 10;
    let is_limited = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY }
    };
    if is_limited(libc::RLIMIT_AS) || is_limited(libc::RLIMIT_DATA) {
        // SAFETY: there is only one thread yet.
        unsafe { mi_option_set(mi_option_arena_reserve, STEP_KIB) };
    }
}

/// From now on, running out of memory is a run-time error of the user's program.
pub(crate) fn blame_program() {
    _ = PROGRAM_RUNS.set(());
}

/// mimalloc, but a failure ends the process with a message and a status, where Rust would abort.
struct Reporting;

// SAFETY: every call goes to mimalloc as it came.
unsafe impl GlobalAlloc for Reporting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        or_exit(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() { exit_for_want_of_memory() } else { block }
}

#[cold]
fn exit_for_want_of_memory() -> ! {
    let (status, message) = match PROGRAM_RUNS.get() {
        Some(()) => (70, "error: out of memory\n"),
        None => (1, "error: memory is short: there is not enough to compile this program\n"),
    };
    crate::signals::ignore_broken_pipes();
    crate::engine::flush_c_output();
    // SAFETY: neither call allocates, or takes a lock that this thread may hold.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(status)
    }
}
