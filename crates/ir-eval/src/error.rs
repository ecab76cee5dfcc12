//! The ways in which a run can end without a result.

use std::fmt;

use shoal_ir_graph::{FuncId, NodeId, Position, TrapCause};

/// Why a module cannot be loaded, or a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The program stopped with a run-time error. Its trap hook has run.
    Trap {
        /// What went wrong.
        cause: TrapCause,
        /// Where, if that is known.
        position: Position,
    },
    /// The fuel ran out.
    OutOfFuel,
    /// The program did what has no meaning in the IR, or what the interpreter cannot do.
    Fault {
        /// The function that was running.
        function: FuncId,
        /// The node that was running.
        node: NodeId,
        /// Where the node came from, if that is known.
        position: Position,
        /// What it did.
        message: String,
    },
    /// The module uses an import of this name, and nothing supplies it.
    MissingImport(String),
    /// The host asked for something impossible, such as a call with too few arguments.
    Misuse(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Trap { cause, .. } => f.write_str(cause.message()),
            Error::OutOfFuel => f.write_str("the program ran out of fuel"),
            Error::Fault { message, .. } | Error::Misuse(message) => f.write_str(message),
            Error::MissingImport(name) => write!(f, "cannot find the symbol `{name}`"),
        }
    }
}

impl std::error::Error for Error {}

/// Why a step failed. The machine adds where.
pub(crate) enum Stop {
    Trap(TrapCause),
    OutOfFuel,
    Fault(String),
}

impl From<Stop> for Error {
    /// For a request of the host's, which has no place in the program.
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Trap(cause) => Error::Trap { cause, position: Position::NONE },
            Stop::OutOfFuel => Error::OutOfFuel,
            Stop::Fault(message) => Error::Misuse(message),
        }
    }
}
