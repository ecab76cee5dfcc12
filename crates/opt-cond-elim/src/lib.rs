//! Read fixing, conditional elimination and range-check removal.
#![forbid(unsafe_code)]

mod fix_reads;

pub use fix_reads::fix_reads;
