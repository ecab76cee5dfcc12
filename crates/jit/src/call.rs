//! Guarded calls: those that a trap can end. Each thread has a chain of them, as host and compiled code call by turns.

use std::cell::Cell;
use std::ptr::NonNull;

use shoal_ir_graph::{Position, TrapCause};

use crate::backtrace::{self, Stop};
use crate::host::{self, Entry};
use crate::loaded::Resident;
use crate::{Trap, stack};

thread_local! {
    static INNERMOST: Cell<Option<NonNull<Activation>>> = const { Cell::new(None) };
}

/// A guarded call that is under way.
pub(crate) struct Activation {
    pub(crate) entry: *mut Entry,
    pub(crate) program: *const Resident,
    /// Whether it is a trap hook's, or is inside one. A trap there runs no further hook.
    pub(crate) is_in_hook: bool,
    pub(crate) trap: Option<Trap>,
    /// Where its stack has overflowed, from the signal until the trap.
    pub(crate) overflow: Option<Stop>,
}

/// This thread's innermost guarded call.
#[inline]
pub(crate) fn innermost() -> Option<NonNull<Activation>> {
    INNERMOST.get()
}

/// Makes a call into `program`: on the thread's stack for compiled code, or right here if it is inside another.
///
/// # Safety
/// The entry must suit its function, and the caller vouches for what that does.
#[inline]
pub(crate) unsafe fn guarded(program: &Resident, entry: &mut Entry) -> Result<(), Trap> {
    let refuse = |cause: TrapCause| {
        backtrace::keep(None);
        Err(Trap::new(cause.into(), Position::NONE, program.id))
    };
    // SAFETY: an activation is in the chain only while it lives.
    let is_in_hook = innermost().is_some_and(|outer| unsafe { outer.as_ref() }.is_in_hook);
    if innermost().is_none() {
        let Ok(top) = stack::top(program.stack_bytes) else { return refuse(TrapCause::OutOfMemory) };
        entry.stack = top;
    } else if !stack::has_room(host::stack_pointer(), is_in_hook) {
        return refuse(TrapCause::StackOverflow);
    }
    // SAFETY: the caller vouches for the call.
    unsafe { activate(program, entry, is_in_hook) }
}

/// Calls the trap hook of `program`, if it has one, below the frames that have trapped: it may read their slots.
///
/// # Safety
/// The caller vouches for what the hook does.
pub(crate) unsafe fn run_hook(program: &Resident) {
    if let Some(hook) = program.trap_hook {
        stack::open_reserve(host::stack_pointer());
        // SAFETY: a hook takes nothing. The first trap is the one to report, whatever becomes of it.
        _ = unsafe { activate(program, &mut Entry::new(hook), true) };
    }
}

#[inline]
unsafe fn activate(program: &Resident, entry: *mut Entry, is_in_hook: bool) -> Result<(), Trap> {
    let mut activation = Activation { entry, program, is_in_hook, trap: None, overflow: None };
    let _unlink = Unlink { outer: INNERMOST.replace(NonNull::new(&raw mut activation)), is_in_hook };
    // SAFETY: the caller vouches for the call. A trap writes the activation through the chain.
    unsafe {
        host::enter(entry);
        (&raw const activation.trap).read().map_or(Ok(()), Err)
    }
}

/// Ends an activation, even if a panic is passing through it.
struct Unlink {
    outer: Option<NonNull<Activation>>,
    is_in_hook: bool,
}

impl Drop for Unlink {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
        if !self.is_in_hook {
            // SAFETY: only a hook's calls start in the reserve, and the outermost call starts on another stack.
            unsafe { stack::close_reserve(self.outer.is_none()) };
        }
    }
}
