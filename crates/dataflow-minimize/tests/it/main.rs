//! Tests of the engine, and of the pass over shoal's graph.

mod engine;
#[cfg(feature = "graph")]
mod graph;
