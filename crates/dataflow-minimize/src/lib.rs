//! Finds the equations of a cyclic system that always have equal values.
//!
//! Hash-consing merges upwards from what is known to be equal, so it never enters a cycle. This crate starts from the
//! other end: it assumes that equations with equal heads are equal, and splits classes until the members of each have
//! alike children. That is automaton minimization, done by splitting on the smaller half as Hopcroft does.
//!
//! Implement [`Equations`] for your IR and call [`partition`]. With `default-features = false` the crate has no
//! dependencies. The default feature `graph` adds `minimize`, the pass that merges twin phis in shoal's own graph.
//!
//! ```
//! use shoal_dataflow_minimize::{Child, Equations, partition};
//!
//! struct System(Vec<(&'static str, Vec<usize>)>);
//!
//! impl Equations for System {
//!     type Head = &'static str;
//!     fn count(&self) -> usize {
//!         self.0.len()
//!     }
//!     fn head(&self, equation: usize) -> Option<&'static str> {
//!         Some(self.0[equation].0).filter(|&head| head != "input")
//!     }
//!     fn children(&self, equation: usize) -> impl Iterator<Item = Child> {
//!         self.0[equation].1.iter().map(|&child| Child::of(child))
//!     }
//! }
//!
//! // a = delay(a + x); b = delay(b + x)
//! let system = System(vec![
//!     ("input", vec![]),
//!     ("delay", vec![2]),
//!     ("add", vec![1, 0]),
//!     ("delay", vec![4]),
//!     ("add", vec![3, 0]),
//! ]);
//! let classes = partition(&system);
//! assert_eq!(classes.representative(3), 1);
//! assert_eq!(classes.class_count(), 3);
//! ```
//!
//! # Invariants
//! - The result is the coarsest stable partition. It is unique, so nothing depends on the order of work.
//! - An equation without a head, such as an input or an effect, is alone in its class.
//! - The engine knows no IR, changes nothing, and does not recurse.
//!
//! # Cost
//! O((n + m) log n) time and O(n + m) space, for n equations with m children in all.
#![forbid(unsafe_code)]

mod classes;
mod equations;
#[cfg(feature = "graph")]
mod graph;
mod refine;

pub use equations::{Child, Equations, Partition, partition};
#[cfg(feature = "graph")]
pub use graph::minimize;
