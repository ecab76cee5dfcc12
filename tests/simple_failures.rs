//! Failures of input and output, and of the boundary with C, that must not look like success.
