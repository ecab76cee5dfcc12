//! Allocation: removing it where an object does not escape, and turning the rest into a pointer bump.
//!
//! [`scalar_replace`] is optional. [`expand_with_heap`] or [`expand_module`] must run before scheduling.
//!
//! # Invariants
//! - Every load sees the value that it saw before, and effect summaries stay true.
//! - The heap is the caller's choice, and is added only if something allocates. shoal's own is in `shoal-runtime`.
//! - Allocating writes only memory of [`shoal_ir_graph::AliasClass::ALLOCATOR`].
//! - Nothing here knows a source language, and nothing recurses on the input.
//!
//! # Cost
//! Expansion is linear. Scalar replacement is near-linear in the accesses and the phis that it makes.
//!
//! # Example
//! ```
//! use shoal_ir_graph::{Address, AliasClass, Builder, Linkage, Module, Report, Signature, Type};
//!
//! let mut module = Module::new();
//! let boxed = module.declare("boxed", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
//! let mut b = Builder::new(&mut module, boxed);
//! let (x, object) = (b.param(0), b.allocate(8));
//! let field = Address::new(object, AliasClass::new(1));
//! b.store(field, x);
//! let read = b.load(Type::I64, field);
//! b.ret(Some(read));
//! b.finish()?;
//!
//! let (graph, _) = module.graph_mut(boxed).unwrap();
//! shoal_opt_alloc::scalar_replace(graph, &mut Report::default());
//! assert!(graph.nodes().all(|node| !graph.op(node).is_effect()));
//! # Ok::<(), shoal_ir_graph::BuildError>(())
//! ```
#![forbid(unsafe_code)]

mod allocator;
mod bump;
mod expand;
mod scalar;

pub use expand::{expand_module, expand_with_heap};
pub use scalar::scalar_replace;
