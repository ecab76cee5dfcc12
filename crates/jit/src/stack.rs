//! Each thread's stack for compiled code.
//!
//! From low addresses to high: a guard, the reserve, and the stack proper. The reserve is a guard too, until the stack
//! overflows into it. It is then opened, for a host function to finish in and the trap hook to run in.

use std::cell::Cell;
use std::ops::Range;
use std::{io, mem, ptr};

use shoal_codegen::link::GUARD_BYTES;

use crate::call;
use crate::pages::{self, Mapping, PAGE, READ_WRITE, at};

const RESERVE_BYTES: usize = 2 << 20;
/// A guarded call that would start with less than this has overflowed already.
pub(crate) const LEAST_ROOM: usize = 32 << 10;
/// A trap hook has at least this much.
const HOOK_BYTES: usize = 512 << 10;
/// The unwinder runs on the signal stack. A smaller one than this, such as Rust gives each thread, is replaced.
const SIGNAL_STACK_BYTES: usize = 64 << 10;

thread_local! {
    /// Plain data, which a signal handler may read.
    static BOUNDS: Cell<Bounds> = const { Cell::new(Bounds::NONE) };
    static PAGES: Pages = const { Pages { stack: Cell::new(None), signal_stack: Cell::new(None) } };
}

/// Where this thread's stack lies.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// The low end of the stack proper.
    limit: usize,
    size: usize,
    /// The most that has been asked for, which the address space may not have had.
    wanted: usize,
    pub(crate) is_reserve_open: bool,
}

impl Bounds {
    const NONE: Self = Self { limit: 0, size: 0, wanted: 0, is_reserve_open: false };

    pub(crate) fn reserve(&self) -> Range<usize> {
        self.limit.saturating_sub(RESERVE_BYTES)..self.limit
    }

    pub(crate) fn guard(&self) -> Range<usize> {
        self.reserve().start.saturating_sub(GUARD_BYTES)..self.reserve().start
    }

    /// No guarded call starts below this. Only a trap hook's may start in the reserve.
    #[inline]
    pub(crate) fn floor(&self, is_in_hook: bool) -> usize {
        if is_in_hook { self.reserve().start + 2 * LEAST_ROOM } else { self.limit + LEAST_ROOM }
    }

    /// Whether `address` is on this stack, and below `end`.
    #[inline]
    fn has_below(&self, address: usize, end: usize) -> bool {
        self.limit != 0 && (self.reserve().start..end).contains(&address)
    }
}

#[inline]
pub(crate) fn bounds() -> Bounds {
    BOUNDS.get()
}

/// Where a stack of `bytes` starts, for a call that is inside no other. A thread that is ending gets 0, for its own.
#[inline]
pub(crate) fn top(bytes: usize) -> io::Result<usize> {
    let bytes = bytes.clamp(GUARD_BYTES, 1 << 44);
    if bytes > bounds().wanted
        && let Ok(grown) = PAGES.try_with(|pages| pages.grow(bytes))
    {
        grown?;
    }
    let Bounds { limit, size, .. } = bounds();
    Ok(limit + bytes.min(size))
}

/// Whether a call inside another can start here.
#[inline]
pub(crate) fn has_room(stack_pointer: usize, is_in_hook: bool) -> bool {
    let bounds = bounds();
    !bounds.has_below(stack_pointer, bounds.floor(is_in_hook))
}

/// Opens the reserve if the stack is nearly used up. A signal handler may call this.
pub(crate) fn open_reserve(stack_pointer: usize) {
    let bounds = bounds();
    // SAFETY: the pages are ours, and only gain rights.
    if bounds.has_below(stack_pointer, bounds.limit + HOOK_BYTES)
        && unsafe { pages::protect(bounds.reserve(), READ_WRITE) }.is_ok()
    {
        BOUNDS.set(Bounds { is_reserve_open: true, ..bounds });
    }
}

/// Makes the reserve a guard again, if it is open. With `is_idle`, the memory of the whole stack goes back too.
///
/// # Safety
/// No frame may be in the reserve, nor with `is_idle` anywhere in the stack.
#[inline]
pub(crate) unsafe fn close_reserve(is_idle: bool) {
    let bounds = bounds();
    // SAFETY: the caller vouches that the pages are out of use.
    unsafe {
        if bounds.is_reserve_open && pages::renew(bounds.reserve(), libc::PROT_NONE).is_ok() {
            BOUNDS.set(Bounds { is_reserve_open: false, ..bounds });
            let unused = bounds.limit..bounds.limit + if is_idle { bounds.size } else { 0 };
            _ = pages::renew(unused, READ_WRITE);
        }
    }
}

struct Pages {
    stack: Cell<Option<Mapping>>,
    signal_stack: Cell<Option<Mapping>>,
}

impl Pages {
    /// Takes a smaller stack if the address space has no room for `wanted`.
    #[cold]
    fn grow(&self, wanted: usize) -> io::Result<()> {
        crate::signals::install();
        self.see_to_signal_stack()?;
        BOUNDS.set(Bounds::NONE);
        self.stack.set(None);
        let mut size = wanted.next_multiple_of(PAGE);
        let stack = loop {
            match Mapping::new(GUARD_BYTES + RESERVE_BYTES + size, libc::PROT_NONE) {
                Err(_) if size > 8 << 20 => size = (size / 4).next_multiple_of(PAGE),
                mapped => break mapped?,
            }
        };
        let limit = stack.range().end - size;
        // SAFETY: the pages are new. Huge ones would cost each thread megabytes for its first frame.
        unsafe {
            pages::protect(limit..limit + size, READ_WRITE)?;
            libc::madvise(at(limit), size, libc::MADV_NOHUGEPAGE);
        }
        self.stack.set(Some(stack));
        BOUNDS.set(Bounds { limit, size, wanted, is_reserve_open: false });
        Ok(())
    }

    fn see_to_signal_stack(&self) -> io::Result<()> {
        let present = signal_stack();
        if present.ss_flags & libc::SS_DISABLE != 0 || present.ss_size < SIGNAL_STACK_BYTES {
            let pages = Mapping::new(PAGE + SIGNAL_STACK_BYTES, READ_WRITE)?;
            let start = pages.range().start + PAGE;
            // SAFETY: the pages are new, and are withdrawn before they go.
            unsafe {
                pages::protect(start - PAGE..start, libc::PROT_NONE)?;
                libc::sigaltstack(
                    &libc::stack_t { ss_sp: at(start), ss_flags: 0, ss_size: SIGNAL_STACK_BYTES },
                    ptr::null_mut(),
                );
            }
            self.signal_stack.set(Some(pages));
        }
        Ok(())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // C's `exit` runs a thread's destructors where it is called, which may be on this very stack.
        if call::innermost().is_some() {
            return mem::forget((self.stack.take(), self.signal_stack.take()));
        }
        BOUNDS.set(Bounds::NONE);
        if self.signal_stack.get_mut().as_ref().is_some_and(|ours| ours.range().contains(&signal_stack().ss_sp.addr()))
        {
            let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
            // SAFETY: this only withdraws the signal stack.
            unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
        }
    }
}

fn signal_stack() -> libc::stack_t {
    // SAFETY: zeros are a valid `stack_t`, and this only asks.
    unsafe {
        let mut present = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut present);
        present
    }
}
