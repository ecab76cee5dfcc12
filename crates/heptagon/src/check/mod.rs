//! The checks that follow names and types, in the order in which they run.
//!
//! Causality and initialization are defined on equations as written, so they read the tree of blocks. Clocks are
//! inferred on its translation.

pub(crate) mod causality;
pub(crate) mod clocks;
pub(crate) mod initialization;
