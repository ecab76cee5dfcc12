//! The reference interpreter for shoal's graph.
