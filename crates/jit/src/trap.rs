//! Traps, and what becomes of one.

use std::fmt;
use std::io::Write;

use shoal_codegen::code::TrapKind;
use shoal_ir_graph::{Backtrace, Position, Symbols, TrapCause};

use crate::backtrace::{self, Stop};
use crate::loaded::Resident;
use crate::unwind::{self, Frame};
use crate::{ProgramId, call, host, stack};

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
    unsafe { raise_kind(cause.into()) }
}

/// As [`raise`], with a code of the front end's own.
///
/// # Safety
/// As for [`raise`].
pub unsafe fn raise_with(code: u32) -> ! {
    // SAFETY: the caller vouches for the frames.
    unsafe { raise_kind(TrapKind { code: Some(code), ..TrapCause::Own.into() }) }
}

unsafe fn raise_kind(kind: TrapKind) -> ! {
    // SAFETY: an activation and its program live until we leave, and the caller vouches for the frames.
    unsafe {
        let is_wanted = call::innermost().is_some_and(|activation| (*activation.as_ref().program).makes_backtraces);
        let [frame] = if is_wanted { unwind::innermost_frames() } else { [None] };
        end_call(kind, [0; 2], Stop { overflow: None, frame }, None)
    }
}

/// What a trap routine comes to: with its details and packed kind, the program that it is in, and the stack pointer that
/// it was called with.
pub(crate) unsafe extern "C" fn trapped(
    first: i64,
    second: i64,
    kind: u64,
    program: *const Resident,
    top: *const usize,
) -> ! {
    // SAFETY: a program's code runs only while it is loaded, and the return address is on top of the stack.
    unsafe {
        let frame = Frame { pc: top.read(), stack_pointer: top.addr() + host::ENTRY_DEPTH as usize };
        end_call(TrapKind::unpack(kind), [first, second], Stop { overflow: None, frame: Some(frame) }, program.as_ref())
    }
}

pub(crate) unsafe extern "C" fn overflowed() -> ! {
    // SAFETY: only compiled code is left between here and the guarded call, unless it was called back.
    unsafe {
        let stop = call::innermost().and_then(|activation| (*activation.as_ptr()).overflow);
        end_call(TrapCause::StackOverflow.into(), [0; 2], stop.unwrap_or_default(), None)
    }
}

unsafe fn end_call(kind: TrapKind, details: [i64; 2], stop: Stop, origin: Option<&Resident>) -> ! {
    // SAFETY: the activation and its program live until we leave. Whoever made the call vouched for the hooks, and
    // `fflush` of null flushes all of C's streams.
    unsafe {
        let Some(activation) = call::innermost().map(|activation| activation.as_ptr()) else {
            end_process(kind, details, stop, origin)
        };
        let (called, position) = (&*(*activation).program, position_of(stop, origin));
        let origin = origin.unwrap_or(called);
        if !(*activation).is_in_hook {
            call::run_hook(origin);
            if origin.trap_hook != called.trap_hook {
                call::run_hook(called);
            }
            libc::fflush(std::ptr::null_mut());
        }
        // After an overflow, or nearly one, this needs the reserve.
        stack::open_reserve(host::stack_pointer());
        backtrace::keep(explain(kind, details, stop, [called, origin]));
        (*activation).trap = Some(Trap::new(kind, position, origin.id));
        host::leave((*activation).entry)
    }
}

/// There is nobody to give the error to.
unsafe fn end_process(kind: TrapKind, details: [i64; 2], stop: Stop, origin: Option<&Resident>) -> ! {
    // SAFETY: as for `end_call`.
    let backtrace = unsafe {
        origin.inspect(|origin| call::run_hook(origin));
        libc::fflush(std::ptr::null_mut());
        origin.and_then(|origin| explain(kind, details, stop, [origin; 2]))
    };
    let no_symbols = Symbols::default();
    let symbols = origin.and_then(|origin| origin.source.as_ref()).map_or(&no_symbols, |source| &source.symbols);
    let mut error = symbols.trap_message(kind.cause, kind.code).to_owned();
    error.extend(symbols.describe(position_of(stop, origin)).map(|place| format!(" at {place}")));
    error.extend(backtrace.map(|backtrace| backtrace.to_string()));
    let status = origin.and_then(|origin| origin.stray_trap_status);
    if status.is_none() {
        error += "\nnote: no guarded call is under way on this thread, so the process aborts";
    }
    _ = writeln!(std::io::stderr(), "error: {error}");
    match status {
        // SAFETY: the process ends. It may be in the middle of `exit`, which must not be called again.
        Some(status) => unsafe { libc::_exit(status) },
        None => std::process::abort(),
    }
}

/// The position of a trap that the code of `origin` has called.
fn position_of(stop: Stop, origin: Option<&Resident>) -> Position {
    let site = || origin?.source.as_ref()?.sites.find(stop.frame?.pc);
    site().map_or(Position::NONE, |(_, position)| position)
}

/// The backtrace, if the program that was called, which comes first, asks for one.
unsafe fn explain(kind: TrapKind, details: [i64; 2], stop: Stop, programs: [&Resident; 2]) -> Option<Backtrace> {
    programs[0].makes_backtraces.then(|| {
        let mut backtrace = Backtrace::new(kind.cause, &details[..kind.detail_words().len()]);
        // SAFETY: the frames have not been left yet.
        unsafe { backtrace::walk(&mut backtrace, stop, &programs) };
        backtrace
    })
}
