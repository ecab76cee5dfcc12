//! The run-time errors of WebAssembly.

use shoal_ir_graph::TrapCause;

/// Codes start here, clear of those that an embedder is likely to give its own traps.
const FIRST_CODE: u32 = 0x7761_0000;

/// Why a guest stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trap {
    /// It ran `unreachable`.
    Unreachable,
    /// It reached outside its memory, or a data segment.
    MemoryBounds,
    /// It reached outside a table, or an element segment.
    TableBounds,
    /// It called through an index outside the table.
    UndefinedElement,
    /// It called a null reference.
    UninitializedElement,
    /// It called a function as if that had another type.
    SignatureMismatch,
    /// It divided an integer by zero.
    DivideByZero,
    /// A quotient, or a float's whole part, did not fit its integer type.
    IntegerOverflow,
    /// It converted NaN to an integer.
    InvalidConversion,
    /// Its calls nested too deeply.
    StackExhausted,
    /// The system refused the addresses for its memory.
    NoAddressSpace,
    /// The system refused the first pages of its memory, a table or a stack.
    OutOfMemory,
    /// A function of the host failed.
    Host,
}

impl Trap {
    pub(crate) const ALL: [Self; 13] = [
        Self::Unreachable,
        Self::MemoryBounds,
        Self::TableBounds,
        Self::UndefinedElement,
        Self::UninitializedElement,
        Self::SignatureMismatch,
        Self::DivideByZero,
        Self::IntegerOverflow,
        Self::InvalidConversion,
        Self::StackExhausted,
        Self::NoAddressSpace,
        Self::OutOfMemory,
        Self::Host,
    ];

    /// What to tell the user, in the words of the specification's tests.
    pub const fn message(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable executed",
            Self::MemoryBounds => "out of bounds memory access",
            Self::TableBounds => "out of bounds table access",
            Self::UndefinedElement => "undefined element",
            Self::UninitializedElement => "uninitialized element",
            Self::SignatureMismatch => "indirect call type mismatch",
            Self::DivideByZero => "integer divide by zero",
            Self::IntegerOverflow => "integer overflow",
            Self::InvalidConversion => "invalid conversion to integer",
            Self::StackExhausted => "call stack exhausted",
            Self::NoAddressSpace => "cannot reserve 8 GiB of address space for the memory; is `ulimit -v` set?",
            Self::OutOfMemory => "out of memory",
            Self::Host => "a function of the host failed",
        }
    }

    /// The trap that translated code means by this cause and code.
    pub fn of(cause: TrapCause, code: Option<u32>) -> Option<Self> {
        match cause {
            TrapCause::OutOfBounds => Some(Self::MemoryBounds),
            TrapCause::StackOverflow => Some(Self::StackExhausted),
            TrapCause::OutOfMemory => Some(Self::OutOfMemory),
            _ => Self::ALL.into_iter().find(|trap| Some(trap.code()) == code),
        }
    }

    pub(crate) const fn code(self) -> u32 {
        FIRST_CODE + self as u32
    }
}
