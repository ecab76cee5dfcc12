//! The compiler's own memory: a quick allocator, and a message when there is none left.
#![allow(unsafe_code)] // An allocator is unsafe to implement, and the limits come from the system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

use libmimalloc_sys::{mi_collect, mi_option_allow_thp, mi_option_arena_reserve, mi_option_set, mi_process_init};
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

/// mimalloc is the quicker with blocks up to this size. But it keeps the room of a freed block for others of about its
/// size, where libc joins it to its neighbours: with the larger blocks there, a large module takes a fifth less memory.
const SMALL_BLOCK: usize = 1024;

/// Set once the user's program has started. An allocator has no other way to be told.
static PROGRAM_RUNS: OnceLock<()> = OnceLock::new();

/// Rust allocates before `main`, so this is run with the process's constructors.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static AT_START: extern "C" fn() = prepare_heaps;

extern "C" fn prepare_heaps() {
    const STEP_KIB: libc::c_long = 32 << 10;
    let is_limited = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY }
    };
    // Small blocks would leave huge pages mostly empty. Told so before it starts, mimalloc would deny them to libc too.
    // SAFETY: there is only one thread yet.
    unsafe {
        mi_process_init();
        mi_option_set(mi_option_allow_thp, 0);
    }
    if is_limited(libc::RLIMIT_AS) || is_limited(libc::RLIMIT_DATA) {
        // mimalloc's usual step of 1 GiB may leave no address space for stacks.
        // SAFETY: there is only one thread yet.
        unsafe { mi_option_set(mi_option_arena_reserve, STEP_KIB) };
    } else {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        give_libc_huge_pages();
    }
}

/// Has libc take one long stretch of addresses, keep it, and fill it with huge pages. That saves a twentieth of the time
/// of a quick compilation. If the system refuses, libc goes on in its usual small steps.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn give_libc_huge_pages() {
    const STRETCH: i32 = 1 << 30;
    const USUAL_STEP: i32 = 128 << 10;
    /// The most that libc allows.
    const LARGEST_IN_HEAP: i32 = 32 << 20;
    // SAFETY: the settings and the advice change no byte, and the block is freed once, unread.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_TOP_PAD, STRETCH);
        let start = libc::sbrk(0);
        libc::free(std::hint::black_box(libc::malloc(2 * USUAL_STEP as usize)));
        libc::madvise(start, libc::sbrk(0).addr() - start.addr(), libc::MADV_HUGEPAGE);
        libc::mallopt(libc::M_TOP_PAD, USUAL_STEP);
    }
}

/// Returns free memory to the system, since neither allocator can use the other's.
pub(crate) fn give_back() {
    // SAFETY: both touch only free memory.
    unsafe {
        mi_collect(true);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        libc::malloc_trim(usize::MAX);
    }
}

/// From now on, running out of memory is a run-time error of the user's program.
pub(crate) fn blame_program() {
    _ = PROGRAM_RUNS.set(());
}

/// libc or mimalloc. A failure ends the process with a message and a status, where Rust would abort.
struct BySize;

// SAFETY: a block's size says whose it is, and every call goes to that allocator as it came.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { if is_libcs(layout) { System.alloc(layout) } else { MiMalloc.alloc(layout) } })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { if is_libcs(layout) { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            let resized = Layout::from_size_align_unchecked(size, layout.align());
            match (is_libcs(layout), is_libcs(resized)) {
                (true, true) => or_exit(System.realloc(block, layout, size)),
                (false, false) => or_exit(MiMalloc.realloc(block, layout, size)),
                _ => {
                    let moved = self.alloc(resized);
                    moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                    self.dealloc(block, layout);
                    moved
                }
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { if is_libcs(layout) { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) } }
    }
}

#[inline]
fn is_libcs(layout: Layout) -> bool {
    layout.size() > SMALL_BLOCK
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
