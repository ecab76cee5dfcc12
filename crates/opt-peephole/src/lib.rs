//! Worklist rewriting, value numbering, memory forwarding and constant propagation.
