//! Signals: a closed standard output while a program runs, and an interruption while temporary files exist.
#![allow(unsafe_code)] // Handlers are installed through the system.

use std::io;
use std::process::{Child, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use libc::c_int;

/// Sets what a signal does, and returns what it did. A handler does not restart the call that it interrupts.
fn handle(signal: c_int, handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and the handlers of this file call only what a handler may.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = handler;
        libc::sigaction(signal, &action, &mut previous);
        previous.sa_sigaction
    }
}

fn address(handler: extern "C" fn(c_int)) -> libc::sighandler_t {
    handler as libc::sighandler_t
}

/// Has the process end quietly at the second failed write since the reader of standard output left.
///
/// The first is the program's to deal with: it may be the flush before an error message. One that ignores it would
/// print into the void for ever. A write to any other broken pipe just fails.
pub(crate) fn end_when_output_is_closed() {
    extern "C" fn first(signal: c_int) {
        if is_output_closed() {
            handle(signal, address(second));
        }
    }
    extern "C" fn second(_: c_int) {
        // SAFETY: `_exit` may be called from a handler.
        unsafe { libc::_exit(0) }
    }
    handle(libc::SIGPIPE, address(first));
}

/// Has a write to a broken pipe just fail, which is how Rust starts.
pub(crate) fn ignore_broken_pipes() {
    handle(libc::SIGPIPE, libc::SIG_IGN);
}

/// Whether standard output is a pipe or a socket that nobody reads any more.
pub(crate) fn is_output_closed() -> bool {
    let mut output = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`.
    unsafe { libc::poll(&mut output, 1, 0) > 0 && output.revents & (libc::POLLERR | libc::POLLHUP) != 0 }
}

const INTERRUPTIONS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// The interruption that was put off, or zero. A handler can speak only through a static.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Runs `work`, and only then lets an interruption end the process, so that `work` removes its temporary files.
///
/// `work` must not wait for anything, except through [`wait_for`].
pub(crate) fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn put_off(signal: c_int) {
        PENDING.store(signal, SeqCst);
    }
    let previous = INTERRUPTIONS.map(|signal| (signal, handle(signal, address(put_off))));
    // What was ignored, as under `nohup`, stays ignored.
    for (signal, _) in previous.into_iter().filter(|&(_, handler)| handler == libc::SIG_IGN) {
        handle(signal, libc::SIG_IGN);
    }
    // A file that outgrows its limit is then a failed write.
    let on_large_file = handle(libc::SIGXFSZ, libc::SIG_IGN);
    let result = work();
    handle(libc::SIGXFSZ, on_large_file);
    for (signal, handler) in previous {
        handle(signal, handler);
    }
    if let signal @ 1.. = PENDING.swap(0, SeqCst) {
        // SAFETY: this only ends the process.
        unsafe { libc::raise(signal) };
    }
    result
}

/// Waits for `child` to end. An interruption that was put off ends it at once.
pub(crate) fn wait_for(mut child: Child) -> io::Result<ExitStatus> {
    while PENDING.load(SeqCst) == 0 {
        // SAFETY: zeros are a valid `siginfo_t`. The child is left for `wait` to reap.
        let has_ended = unsafe {
            libc::waitid(libc::P_PID, child.id(), &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT) == 0
        };
        if has_ended || io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return child.wait();
        }
    }
    child.kill()?;
    child.wait()
}
