//! Traps, and what becomes of one.

use std::fmt;
use std::io::Write;

use shoal_codegen::code::unpack;
use shoal_ir_graph::{Position, TrapCause};

use crate::loaded::Resident;
use crate::{ProgramId, call, host};

/// A run-time error that ended a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    cause: TrapCause,
    position: Position,
    program: ProgramId,
}

impl Trap {
    pub(crate) fn new(cause: TrapCause, position: Position, program: ProgramId) -> Self {
        Self { cause, position, program }
    }

    /// Why the program stopped.
    pub fn cause(&self) -> TrapCause {
        self.cause
    }

    /// Where it stopped. A stack overflow has no position, nor has a trap that the host raised.
    pub fn position(&self) -> Position {
        self.position
    }

    /// The program whose files the position names. For a trap without a position, it may be the one that was called.
    pub fn program(&self) -> ProgramId {
        self.program
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.message())
    }
}

impl std::error::Error for Trap {}

/// Traps from a host function, as the code that called it might have.
///
/// # Safety
/// Every frame up to this thread's innermost [`Loaded::call`](crate::Loaded::call) is abandoned, the caller's too, so
/// none may have a destructor left to run. With no such call under way, the process aborts.
pub unsafe fn raise(cause: TrapCause) -> ! {
    // SAFETY: the caller vouches for the frames.
    unsafe { end_call(cause, Position::NONE, None) }
}

/// What a trap routine comes to, with the index of its cause and the program that it is in.
pub(crate) unsafe extern "C" fn trapped(position: u64, cause: usize, program: *const Resident) -> ! {
    // SAFETY: a program's code runs only while it is loaded.
    unsafe { end_call(TrapCause::ALL[cause], unpack(position), program.as_ref()) }
}

pub(crate) unsafe extern "C" fn overflowed() -> ! {
    // SAFETY: only compiled code is left between here and the guarded call, unless it was called back.
    unsafe { raise(TrapCause::StackOverflow) }
}

unsafe fn end_call(cause: TrapCause, position: Position, origin: Option<&Resident>) -> ! {
    // SAFETY: the activation and its program live until we leave. Whoever made the call vouched for the hooks, and
    // `fflush` of null flushes all of C's streams.
    unsafe {
        let Some(activation) = call::innermost().map(|activation| activation.as_ptr()) else {
            end_process(cause, position, origin)
        };
        let called = &*(*activation).program;
        let origin = origin.unwrap_or(called);
        if !(*activation).is_in_hook {
            call::run_hook(origin);
            if origin.trap_hook != called.trap_hook {
                call::run_hook(called);
            }
            libc::fflush(std::ptr::null_mut());
        }
        (*activation).trap = Some(Trap::new(cause, position, origin.id));
        host::leave((*activation).entry)
    }
}

/// There is nobody to give the error to.
unsafe fn end_process(cause: TrapCause, position: Position, origin: Option<&Resident>) -> ! {
    // SAFETY: as for `end_call`.
    unsafe {
        origin.inspect(|origin| call::run_hook(origin));
        libc::fflush(std::ptr::null_mut());
    }
    let path = origin.zip(position.file()).and_then(|(origin, file)| origin.files.get(file.index()));
    let place = path.map_or(String::new(), |path| format!(" at {path}:{}:{}", position.line(), position.column()));
    let status = origin.and_then(|origin| origin.stray_trap_status);
    let why = if status.is_some() {
        ""
    } else {
        "\nnote: no guarded call is under way on this thread, so the process aborts"
    };
    _ = writeln!(std::io::stderr(), "error: {}{place}{why}", cause.message());
    match status {
        // SAFETY: the process ends. It may be in the middle of `exit`, which must not be called again.
        Some(status) => unsafe { libc::_exit(status) },
        None => std::process::abort(),
    }
}
