//! Tests of the graph through its public interface.

mod text;
