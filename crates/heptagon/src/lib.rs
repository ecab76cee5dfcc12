//! Heptagon's dataflow kernel: checks, minimization and lowering.
