//! Lowers checked Simple programs to shoal's graph.
