//! Tests of the graph through its public interface.

mod analysis;
mod builder;
mod ssa;
mod text;
