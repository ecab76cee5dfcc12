//! Heptagon's dataflow kernel.
#![forbid(unsafe_code)]

mod check;
mod constant;
mod elaborate;
mod error;
mod format;
mod layout;
pub mod limits;
mod minimize;
mod normal;
mod operator;
mod print;
mod program;
mod report;
mod schedule;
mod syntax;
mod types;

pub use program::{Program, check};
pub use report::{Counts, NodeReport};
