//! What a front end holds while it builds: values, variables and blocks, each marked with the builder that made it.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use super::trie::Key;
use crate::NodeId;

/// A value made by a [`Builder`](super::Builder).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) NodeId, pub(super) Owner);

/// A variable of a [`Builder`](super::Builder), which holds values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub(super) Key, pub(super) Owner);

/// A place in a [`Builder`](super::Builder)'s function that can be jumped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) u32, pub(super) Owner);

/// Tells one builder from another. It is random, so it shows in no hash and no text: output must not depend on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner(u32);

impl Owner {
    pub(super) fn new() -> Self {
        Self(RandomState::new().hash_one(()) as u32)
    }
}

impl Hash for Owner {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
