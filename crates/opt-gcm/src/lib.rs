//! Global code motion, for shoal's graph or any other IR.
