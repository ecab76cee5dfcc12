//! Makes a case's calls, on the interpreter or natively.
#![allow(unsafe_code)] // Machine code and C are called here.

use std::fmt;
use std::fs::File;
use std::io::Read;

use shoal::codegen::{LoadOptions, Program, take_backtrace};
use shoal_ir_eval::{Error, Imports, Interpreter};
use shoal_ir_graph::{Backtrace, FuncId, Module, Position, TrapCause};

use crate::moving;

/// All that can be observed of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) output: String,
    pub(crate) end: End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Value(i64),
    /// With its position and its details, unless those are left open.
    Trap(TrapCause, Option<(Position, String)>),
    OwnTrap(u32, Position),
    TooLong,
    Fault(String),
}

impl End {
    fn trap(cause: TrapCause, position: Position, backtrace: &Backtrace) -> Self {
        End::Trap(cause, Some((position, backtrace.details().map_or(String::new(), |details| format!(": {details}")))))
    }
}

impl Outcome {
    /// Whether it is as `expected` says, which may leave a trap's position open.
    pub(crate) fn meets(&self, expected: &Outcome) -> bool {
        self.output == expected.output
            && match (&self.end, &expected.end) {
                (End::Trap(cause, _), End::Trap(expected, None)) => cause == expected,
                (end, expected) => end == expected,
            }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            End::Value(value) => write!(f, "{value}"),
            End::Trap(cause, None) => write!(f, "the trap `{}`", cause.name()),
            End::Trap(cause, Some((position, details))) => {
                write!(f, "the trap `{}` at {position:?}{details}", cause.name())
            }
            End::OwnTrap(code, position) => write!(f, "the trap {code} at {position:?}"),
            End::TooLong => f.write_str("no end"),
            End::Fault(message) => write!(f, "the fault \"{message}\""),
        }
    }
}

pub(crate) struct Engine {
    /// The file that this process's standard output goes to.
    pub(crate) printed: File,
}

impl Engine {
    /// Each call may take `fuel` steps.
    pub(crate) fn interpret(
        &self,
        module: &Module,
        calls: &[(FuncId, Vec<i64>)],
        fuel: u64,
    ) -> Result<Vec<Outcome>, String> {
        // SAFETY: generated programs use C as it allows. If a pass breaks that, only this worker suffers.
        let imports = unsafe { Imports::new().c_library() };
        let mut interpreter = Interpreter::new(module, imports).map_err(|error| error.to_string())?;
        let call = |(function, arguments): &(FuncId, Vec<i64>)| {
            interpreter.set_fuel(fuel);
            self.outcome(match interpreter.call(*function, arguments) {
                Ok(value) => End::Value(value.unwrap_or(0)),
                Err(Error::Trap { position, .. }) if let Some(code) = interpreter.trap_code() => {
                    End::OwnTrap(code, position)
                }
                Err(Error::Trap { cause, position }) => End::trap(cause, position, interpreter.backtrace()),
                Err(Error::OutOfFuel) => End::TooLong,
                Err(error) => End::Fault(error.to_string()),
            })
        };
        Ok(calls.iter().map(call).collect())
    }

    pub(crate) fn execute(&self, program: &Program<'_>, calls: &[(FuncId, Vec<i64>)]) -> Result<Vec<Outcome>, String> {
        let options =
            LoadOptions::default().stack_bytes(1 << 20).symbol(moving::ALLOCATE, moving::allocate as *const ());
        // SAFETY: no library is named.
        let loaded = unsafe { program.load(&options.backtraces(true)) }.map_err(|error| error.to_string())?;
        let call = |(function, arguments): &(FuncId, Vec<i64>)| {
            // SAFETY: as for `interpret`.
            self.outcome(match unsafe { loaded.call(*function, arguments) } {
                Ok(value) => End::Value(value.unwrap_or(0)),
                Err(trap) if let Some(code) = trap.code() => End::OwnTrap(code, trap.position()),
                Err(trap) => End::trap(trap.cause(), trap.position(), &take_backtrace().unwrap_or_default()),
            })
        };
        Ok(calls.iter().map(call).collect())
    }

    fn outcome(&self, end: End) -> Outcome {
        let mut bytes = Vec::new();
        match (&self.printed).read_to_end(&mut bytes) {
            Ok(_) => Outcome { output: String::from_utf8_lossy(&bytes).into_owned(), end },
            Err(error) => Outcome { output: String::new(), end: End::Fault(error.to_string()) },
        }
    }
}
