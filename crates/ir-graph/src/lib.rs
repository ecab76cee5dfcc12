//! shoal's sea-of-nodes IR: the graph, its builder, analyses, verifier and text form.
//!
//! Make a [`Module`], fill its functions with a [`Builder`], and hand it to the passes. [`Op`] defines every operation.
//!
//! # Invariants
//! - Each function has its own [`Graph`], and every edit keeps inputs and uses true in both directions.
//! - Control nodes form a control-flow graph, and effects are links of it. All other nodes float, bound only by their
//!   inputs.
//! - A memory state is named by a control node: memory as it is just after that node. A merge is its own memory phi.
//! - No arithmetic is undefined. [`fold`] is the one definition of each result.
//! - Nothing here knows a source language. Of a processor it knows only what a [`Target`] says; what is fixed for all
//!   is that addresses have 64 bits, that memory has the low byte first, and that calls follow the platform's C.
//! - Nothing recurses on its input, except to a fixed depth.
//!
//! # Cost
//! An edit takes O(1) for each edge that it touches. Analyses are near-linear in the graph.
//!
//! ```
//! use shoal_ir_graph::{BinaryOp, Builder, Linkage, Module, Signature, Type, text, verify};
//!
//! let mut module = Module::new();
//! let square = module.declare("square", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
//! let mut b = Builder::new(&mut module, square);
//! let x = b.param(0);
//! let product = b.binary(BinaryOp::Mul, x, x);
//! b.ret(Some(product));
//! b.finish()?;
//!
//! verify(&module)?;
//! assert!(text::print(&module).contains("v1 = imul v0, v0"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]
// The macro that reads a table of rules takes a step for each token.
#![recursion_limit = "1024"]

pub mod analysis;
mod backtrace;
mod builder;
mod cost;
mod debug;
mod dot;
mod emit;
pub mod fold;
mod graph;
pub mod hash;
mod id;
mod module;
mod op;
#[doc(hidden)]
pub mod parallel;
mod position;
mod report;
#[doc(hidden)]
pub mod rules;
pub mod stamp;
mod target;
pub mod text;
mod types;
mod verify;
mod view;

pub use analysis::Reading;
pub use backtrace::{Backtrace, Frame};
pub use builder::{Address, Block, BuildError, Builder, Value, Variable};
pub use cost::Work;
pub use debug::{Local, LocalScope, Locals, ScalarKind, SourceType, SourceVariable};
pub use dot::dot;
pub use emit::{Emit, Emitter};
pub use graph::{Fragment, Graph, Kinds, Slot, Stage, SwitchTable, Use, ValueTable};
pub use id::{
    BlockId, DataId, FileId, FuncId, InlinedId, LoopId, NodeId, NodeMap, SlotId, SourceTypeId, StampId, TableId,
};
pub use module::{
    Allowance, Bins, C_LIBRARY_PREFIX, Classes, Collection, Data, Effects, Extension, Function, Heap, InlinedCall,
    Intrinsic, Linkage, Module, Signature, Symbol, Symbols, TrapReads, external_name,
};
pub use op::{
    Access, AliasClass, AtomicOp, BinaryOp, Cond, DivideOp, FloatCond, Hint, Layout, Op, Reduction, Shape, TernaryOp,
    TrapCause, UnaryOp, VectorOp,
};
pub use position::Position;
pub use report::{Remark, Report};
pub use stamp::Stamp;
pub use target::{Feature, Target};
pub use types::Type;
pub use verify::{VerifyError, verify, verify_graph};
pub use view::{Allocation, BlockCopy, Comparison, Load, Place, Role, Select, Store};
