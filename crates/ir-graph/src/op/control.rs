//! What branches and traps carry.

named_enum! {
    /// What is expected of a branch's condition.
    #[non_exhaustive]
    Hint {
        /// Nothing. An arm that only traps is taken to be cold anyway.
        Unknown = "unknown",
        /// Nearly always true.
        Likely = "likely",
        /// Nearly always false.
        Unlikely = "unlikely",
        /// True about as often as false, so that a loop which it ends is short.
        Even = "even",
    }
}

impl Hint {
    /// What is expected of the opposite condition.
    pub fn opposite(self) -> Self {
        match self {
            Hint::Unknown | Hint::Even => self,
            Hint::Likely => Hint::Unlikely,
            Hint::Unlikely => Hint::Likely,
        }
    }
}

named_enum! {
    /// Why a program stops with a run-time error.
    #[non_exhaustive]
    TrapCause {
        /// An index outside its array.
        Index = "index",
        /// An array length that is negative or too large.
        Length = "length",
        /// An integer division by zero.
        DivideByZero = "divide_by_zero",
        /// An allocation that failed.
        OutOfMemory = "out_of_memory",
        /// Calls nested too deeply.
        StackOverflow = "stack_overflow",
        /// A point that the front end held to be unreachable.
        Unreachable = "unreachable",
        /// A condition that the program asserted, and that is false.
        Assertion = "assertion",
        /// A cause of the front end's own, which has a code: see [`crate::Module::declare_trap`].
        Own = "own",
        /// An access that [may fault](crate::Access::faulting), and did.
        OutOfBounds = "out_of_bounds",
    }
}

impl TrapCause {
    /// For each number that may explain such a trap, the words that come before it.
    pub const fn detail_words(self) -> &'static [&'static str] {
        match self {
            TrapCause::Index => &["the index is ", ", but the length is "],
            TrapCause::Length => &["the length is "],
            _ => &[],
        }
    }

    /// What to tell the user.
    pub const fn message(self) -> &'static str {
        match self {
            TrapCause::Own => "run-time error",
            TrapCause::Index => "array index out of range",
            TrapCause::Length => "array length is negative or too large",
            TrapCause::DivideByZero => "integer division by zero",
            TrapCause::OutOfMemory => "out of memory",
            TrapCause::StackOverflow => "stack overflow",
            TrapCause::Unreachable => "unreachable code was reached",
            TrapCause::Assertion => "assertion failed",
            TrapCause::OutOfBounds => "out of bounds memory access",
        }
    }
}
