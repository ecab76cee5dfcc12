//! The handler of memory faults. It takes stack overflows and accesses that may fault, and treats any other as the handler before it would.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGSEGV, sigaction, siginfo_t, ucontext_t};

use crate::backtrace::Stop;
use crate::pages::at;
use crate::{call, faults, host, stack, unwind};

/// Signal handlers belong to the process, so these do too.
static PREVIOUS: OnceLock<sigaction> = OnceLock::new();
/// Whether the previous handler asked to run only once, and has.
static IS_SPENT: AtomicBool = AtomicBool::new(false);

pub(crate) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        PREVIOUS.get_or_init(present_action);
        // The mask is left as it is, for the previous handler to have its own.
        set_action(host::fault_entry as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER);
    });
}

fn present_action() -> sigaction {
    // SAFETY: zeros are a valid `sigaction`, and this only asks.
    unsafe {
        let mut action = mem::zeroed();
        sigaction(SIGSEGV, ptr::null(), &mut action);
        action
    }
}

fn set_action(handler: usize, flags: c_int) {
    // SAFETY: zeros are a valid `sigaction`, and our callers' flags suit their handlers.
    unsafe {
        sigaction(SIGSEGV, &sigaction { sa_sigaction: handler, sa_flags: flags, ..mem::zeroed() }, ptr::null_mut())
    };
}

pub(crate) unsafe extern "C" fn on_fault(_: c_int, info: *mut siginfo_t, thread: *mut c_void) {
    // SAFETY: the kernel's pointers are valid.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        let is_ours =
            || take_overflow((*info).si_addr().addr(), &mut *thread.cast()) || faults::take(&mut *thread.cast());
        if was_sent || !is_ours() {
            pass_on(info, thread, was_sent);
        }
    }
}

/// Returns whether a fault at `address` is an overflow of a guarded call's stack, having dealt with it if so.
fn take_overflow(address: usize, thread: &mut ucontext_t) -> bool {
    let bounds = stack::bounds();
    let Some(activation) = call::innermost() else { return false };
    if !(bounds.guard().start..bounds.reserve().end).contains(&address) {
        return false;
    }
    stack::open_reserve(bounds.reserve().start);
    if !stack::bounds().is_reserve_open {
        return false;
    }
    // SAFETY: an activation is in the chain only while it lives, and its thread is stopped.
    let note = |stop: Option<Stop>| unsafe { (*activation.as_ptr()).overflow = stop };
    if bounds.guard().contains(&address) {
        note(None);
        // Even the reserve is used up, so whatever is running will never finish. Its frames make room for the trap.
        // SAFETY: an activation is in the chain only while it lives.
        host::resume_in_overflow(
            thread,
            Some(bounds.floor(unsafe { activation.as_ref() }.is_in_hook) - stack::LEAST_ROOM),
        );
        return true;
    }
    let [innermost, caller] = unwind::innermost_frames();
    match innermost {
        Some(frame) if frame.pc == host::stopped_at(thread) => {
            note(Some(Stop { overflow: Some(frame.pc), frame: caller }));
            host::resume_in_overflow(thread, None);
        }
        // A host function is running. It goes on, and returns into the trap.
        Some(frame) => {
            note(Some(Stop { overflow: None, frame: innermost }));
            let return_address = at::<usize>(frame.stack_pointer - host::ENTRY_DEPTH as usize);
            // SAFETY: that is on this thread's stack.
            unsafe {
                if return_address.read() == frame.pc {
                    return_address.write(host::overflow_address());
                }
            }
        }
        None => {}
    }
    true
}

unsafe fn pass_on(info: *mut siginfo_t, thread: *mut c_void, was_sent: bool) {
    let Some(previous) = PREVIOUS.get() else { return };
    let has = |flag: c_int| previous.sa_flags & flag != 0;
    let is_spent = has(libc::SA_RESETHAND) && IS_SPENT.swap(true, Ordering::Relaxed);
    // SAFETY: the handler has the signature that its flags promise. The mask is put back when we return.
    unsafe {
        match if is_spent { SIG_DFL } else { previous.sa_sigaction } {
            SIG_IGN if was_sent => return,
            SIG_DFL | SIG_IGN => set_action(SIG_DFL, 0),
            handler => {
                let mut mask = previous.sa_mask;
                if !has(libc::SA_NODEFER) {
                    libc::sigaddset(&mut mask, SIGSEGV);
                }
                libc::pthread_sigmask(libc::SIG_BLOCK, &mask, ptr::null_mut());
                if has(libc::SA_SIGINFO) {
                    mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                        SIGSEGV, info, thread,
                    );
                } else {
                    mem::transmute::<usize, extern "C" fn(c_int)>(handler)(SIGSEGV);
                }
            }
        }
        // To give up, a handler restores the default and counts on the fault to come again. One that was sent will not.
        if was_sent && present_action().sa_sigaction == SIG_DFL {
            libc::raise(SIGSEGV);
        }
    }
}
