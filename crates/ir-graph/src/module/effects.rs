//! Summaries of what a call may do.

use crate::AliasClass;

/// A set of alias classes. Past [`Classes::LIMIT`] members it becomes the set of all, so that it stays cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classes(Vec<AliasClass>);

impl Classes {
    /// The most classes that a set tells apart.
    pub const LIMIT: usize = 24;

    /// Every class.
    pub fn all() -> Self {
        Self(vec![AliasClass::ANY])
    }

    /// Adds a class.
    pub fn insert(&mut self, class: AliasClass) {
        if self.0 == [AliasClass::ANY] {
            return;
        }
        if let Err(place) = self.0.binary_search(&class) {
            if class == AliasClass::ANY || self.0.len() == Self::LIMIT {
                *self = Self::all();
            } else {
                self.0.insert(place, class);
            }
        }
    }

    /// Adds every class of `other`.
    pub fn insert_all(&mut self, other: &Classes) {
        other.0.iter().for_each(|&class| self.insert(class));
    }

    /// The members in order. The set of all has the one member [`AliasClass::ANY`].
    pub fn members(&self) -> &[AliasClass] {
        &self.0
    }

    /// Whether there is no member.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether some member may alias `class`.
    pub fn may_alias(&self, class: AliasClass) -> bool {
        self.0.iter().any(|member| member.may_alias(class))
    }
}

/// An upper bound on what a call does. Allocating is not an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effects {
    reads: Classes,
    writes: Classes,
    always_returns: bool,
}

impl Effects {
    /// A call that reads and writes these classes. It `always_returns` if it can neither trap nor run for ever.
    pub fn new(reads: Classes, writes: Classes, always_returns: bool) -> Self {
        Self { reads, writes, always_returns }
    }

    /// A call that may do anything.
    pub fn unknown() -> Self {
        Self::new(Classes::all(), Classes::all(), false)
    }

    /// A call that only computes its result.
    pub fn pure() -> Self {
        Self::new(Classes::default(), Classes::default(), true)
    }

    /// The classes that it may read.
    pub fn reads(&self) -> &Classes {
        &self.reads
    }

    /// The classes that it may write.
    pub fn writes(&self) -> &Classes {
        &self.writes
    }

    /// Whether it can neither trap nor run for ever.
    pub fn always_returns(&self) -> bool {
        self.always_returns
    }
}

/// What memory may be looked at after a trap, and so which stores must have happened by then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrapReads {
    /// As [`Self::All`], unless whoever runs the program knows that a trap ends it.
    #[default]
    Unstated,
    /// Only what the trap hook reads. All other memory is unspecified afterwards.
    Hook,
    /// All that can be reached: the host may go on.
    All,
}
