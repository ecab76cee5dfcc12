//! Traps, and what becomes of one.

use std::fmt;
use std::io::Write;

use shoal_codegen::code::{TrapKind, unpack};
use shoal_ir_graph::{Position, Symbols, TrapCause};

use crate::loaded::Resident;
use crate::{ProgramId, call, host};

/// A run-time error that ended a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    kind: TrapKind,
    position: Position,
    program: ProgramId,
}

impl Trap {
    pub(crate) fn new(kind: TrapKind, position: Position, program: ProgramId) -> Self {
        Self { kind, position, program }
    }

    /// Why the program stopped.
    pub fn cause(&self) -> TrapCause {
        self.kind.cause
    }

    /// The code, if the cause is the front end's own. [`Symbols::trap_message`] gives its message.
    pub fn code(&self) -> Option<u32> {
        self.kind.code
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
        f.write_str(self.cause().message())?;
        self.code().map_or(Ok(()), |code| write!(f, " {code}"))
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
    unsafe { end_call(cause.into(), Position::NONE, None) }
}

/// As [`raise`], with a code of the front end's own.
///
/// # Safety
/// As for [`raise`].
pub unsafe fn raise_with(code: u32) -> ! {
    // SAFETY: the caller vouches for the frames.
    unsafe { end_call(TrapKind { cause: TrapCause::Own, code: Some(code) }, Position::NONE, None) }
}

/// What a trap routine comes to, with its packed position and kind, and the program that it is in.
pub(crate) unsafe extern "C" fn trapped(position: u64, kind: u64, program: *const Resident) -> ! {
    // SAFETY: a program's code runs only while it is loaded.
    unsafe { end_call(TrapKind::unpack(kind), unpack(position), program.as_ref()) }
}

pub(crate) unsafe extern "C" fn overflowed() -> ! {
    // SAFETY: only compiled code is left between here and the guarded call, unless it was called back.
    unsafe { raise(TrapCause::StackOverflow) }
}

unsafe fn end_call(kind: TrapKind, position: Position, origin: Option<&Resident>) -> ! {
    // SAFETY: the activation and its program live until we leave. Whoever made the call vouched for the hooks, and
    // `fflush` of null flushes all of C's streams.
    unsafe {
        let Some(activation) = call::innermost().map(|activation| activation.as_ptr()) else {
            end_process(kind, position, origin)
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
        (*activation).trap = Some(Trap::new(kind, position, origin.id));
        host::leave((*activation).entry)
    }
}

/// There is nobody to give the error to.
unsafe fn end_process(kind: TrapKind, position: Position, origin: Option<&Resident>) -> ! {
    // SAFETY: as for `end_call`.
    unsafe {
        origin.inspect(|origin| call::run_hook(origin));
        libc::fflush(std::ptr::null_mut());
    }
    let unworded = Wording::default();
    let error = origin.and_then(|origin| origin.wording.as_deref()).unwrap_or(&unworded).describe(kind, position);
    let status = origin.and_then(|origin| origin.stray_trap_status);
    let why = if status.is_some() {
        ""
    } else {
        "\nnote: no guarded call is under way on this thread, so the process aborts"
    };
    _ = writeln!(std::io::stderr(), "error: {error}{why}");
    match status {
        // SAFETY: the process ends. It may be in the middle of `exit`, which must not be called again.
        Some(status) => unsafe { libc::_exit(status) },
        None => std::process::abort(),
    }
}

/// What a program keeps of its module, to describe a trap that nobody takes.
#[derive(Default)]
pub(crate) struct Wording {
    files: Vec<String>,
    messages: Vec<(u32, String)>,
}

impl Wording {
    pub(crate) fn of(symbols: &Symbols) -> Self {
        let messages = symbols.own_traps().map(|(code, message)| (code, message.to_owned())).collect();
        Self { files: symbols.files().to_vec(), messages }
    }

    fn describe(&self, kind: TrapKind, position: Position) -> String {
        let own = self.messages.iter().find(|(code, _)| Some(*code) == kind.code);
        let message = own.map_or(kind.cause.message(), |(_, message)| message);
        match position.file().and_then(|file| self.files.get(file.index())) {
            Some(path) => format!("{message} at {path}:{}:{}", position.line(), position.column()),
            None => message.to_owned(),
        }
    }
}
