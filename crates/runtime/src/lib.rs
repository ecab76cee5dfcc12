//! The heaps that compiled programs allocate from. They are IR, added to the module, so one text serves code in
//! memory, executables and objects.
//!
//! A module that has a [`Collection`](shoal_ir_graph::Collection) gets a mark-and-sweep collector. Any other gets a heap
//! that never frees and serves one thread at a time.
//!
//! # Invariants
//! - Objects have no headers and never move.
//! - A heap needs only Linux's libc. It lists its [mappings](Heap::mappings), so that they go when a loaded module does.
//! - It writes only memory of [`AliasClass::ALLOCATOR`](shoal_ir_graph::AliasClass::ALLOCATOR).
//! - It knows no pass: they meet only in [`Heap`].
//!
//! # Cost
//! System calls are rare, and pages that are not touched cost nothing. A collection takes time in proportion to what is
//! live, and the next comes after about as much again has been allocated.
//!
//! # Example
//! ```
//! let mut module = shoal_ir_graph::Module::new();
//! module.set_collection(shoal_ir_graph::Collection::default());
//! let heap = shoal_runtime::add_heap(&mut module);
//! assert!(module.graph(heap.refill()).is_some());
//! shoal_ir_graph::verify(&module)?;
//! # Ok::<(), shoal_ir_graph::VerifyError>(())
//! ```
#![forbid(unsafe_code)]

mod collected;
mod growing;
mod system;
// For `shoal-wasi`, which pins this crate's version. It is no part of the API.
#[doc(hidden)]
pub mod words;

use shoal_ir_graph::{Heap, Module};

/// Adds the heap that `module` asks for. Its graphs must be floating, and must still have their allocations.
pub fn add_heap(module: &mut Module) -> Heap {
    match module.collection() {
        Some(collection) => collected::add(module, collection),
        None => growing::add(module),
    }
}
