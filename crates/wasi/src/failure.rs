//! How routines fail.
//!
//! A failure is a word with its top bit set, and WASI's `errno` in its low bits. So a routine may give a count or a
//! failure, and a call, whose result has 32 bits, gives the guest a failure by just returning it.

use shoal_runtime::words::{Code, Operand, Word};

use crate::abi::Errno;

/// The failure with this `errno`.
pub(crate) fn failure(errno: Word<'_>) -> Word<'_> {
    errno | i64::MIN
}

impl<'c> Operand<'c> for Errno {
    fn word(self, c: Code<'c>) -> Word<'c> {
        c.int(i64::from(self.0) | i64::MIN)
    }
}

pub(crate) trait Fallible: Sized {
    /// Rust's `?`: if this is a failure, the function returns it.
    fn or_fail(self) -> Self;
}

impl Fallible for Word<'_> {
    fn or_fail(self) -> Self {
        self.code().return_if(self.is_negative(), self);
        self
    }
}

/// Runs `then` unless `result` is a failure, and gives the last result of the two.
pub(crate) fn and_then<'c>(result: Word<'c>, then: impl FnOnce() -> Word<'c>) -> Word<'c> {
    let c = result.code();
    let last = c.local(result);
    c.when(!result.is_negative(), || last.set(then()));
    last.get()
}
