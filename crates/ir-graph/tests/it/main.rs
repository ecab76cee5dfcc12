//! Tests of the graph through its public interface.

mod analysis;
mod builder;
mod links;
mod ssa;
mod text;
mod values;
mod verifier;
