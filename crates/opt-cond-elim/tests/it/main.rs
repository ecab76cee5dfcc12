//! Tests that need more than a filetest: random programs, options, counters and huge graphs.

mod api;
mod random;
