//! Inlining and other optimizations across calls.
