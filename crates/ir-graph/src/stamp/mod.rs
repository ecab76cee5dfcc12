//! Stamps: what a value can be.

use crate::Type;

/// A set of values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(Type, bool);

impl Stamp {
    /// Every address but null.
    pub fn non_null() -> Self {
        Self(Type::Ptr, true)
    }
}
