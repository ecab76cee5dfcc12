//! Source files, spans and diagnostics for shoal's front ends.
