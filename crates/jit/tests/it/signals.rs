//! Faults that are not ours. Each test has a process of its own, since handlers belong to the process.

use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{mem, ptr};

use libc::{SIGSEGV, SIGUSR1};

use crate::{BASICS, Code, in_child};

/// Sets a handler, unless it is to stay Rust's; makes a guarded call, which sets ours; and then does `work`.
fn after(handler: Option<(usize, c_int)>, work: fn(&Code)) -> ExitStatus {
    let child = || {
        if let Some((sa_sigaction, sa_flags)) = handler {
            let mut action = libc::sigaction { sa_sigaction, sa_flags, ..unsafe { mem::zeroed() } };
            unsafe { libc::sigaddset(&mut action.sa_mask, SIGUSR1) };
            unsafe { libc::sigaction(SIGSEGV, &action, ptr::null_mut()) };
        }
        let code = Code::new(&format!("{BASICS}export fn wild() {{\nstore [null + 8], 1\nreturn\n}}"), &[]);
        code.call("deep", &[-1]).unwrap_err();
        work(&code);
    };
    in_child(&[], child).status
}

fn fault(code: &Code) {
    _ = code.call("wild", &[]);
}

fn send(_: &Code) {
    unsafe { libc::raise(SIGSEGV) };
}

/// Exits with 10, plus 1 if the signal itself is blocked and 2 if `SIGUSR1` is.
extern "C" fn tell_mask(_: c_int) {
    unsafe {
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::_exit(10 + libc::sigismember(&mask, SIGSEGV) + 2 * libc::sigismember(&mask, SIGUSR1));
    }
}

#[test]
fn the_earlier_handler_has_its_mask() {
    assert_eq!(after(Some((tell_mask as *const () as usize, 0)), fault).code(), Some(13));
}

#[test]
fn the_earlier_handler_may_be_entered_again() {
    assert_eq!(after(Some((tell_mask as *const () as usize, libc::SA_NODEFER)), send).code(), Some(12));
}

#[test]
fn a_handler_for_one_time_runs_once() {
    extern "C" fn shrug(_: c_int) {}
    assert_eq!(after(Some((shrug as *const () as usize, libc::SA_RESETHAND)), fault).signal(), Some(SIGSEGV));
}

#[test]
fn a_signal_that_was_sent_kills_by_default() {
    assert_eq!(after(Some((libc::SIG_DFL, 0)), send).signal(), Some(SIGSEGV));
}

#[test]
fn a_signal_that_was_sent_kills_after_rusts_handler() {
    assert_eq!(after(None, send).signal(), Some(SIGSEGV));
}

#[test]
fn an_ignored_signal_leaves_overflows_caught() {
    let work = |code: &Code| {
        send(code);
        code.call("deep", &[-1]).unwrap_err();
    };
    assert_eq!(after(Some((libc::SIG_IGN, 0)), work).code(), Some(0));
}

#[test]
fn a_wild_store_is_no_trap() {
    assert_eq!(after(None, fault).signal(), Some(SIGSEGV));
}
