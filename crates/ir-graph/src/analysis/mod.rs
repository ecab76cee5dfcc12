//! Analyses of a graph. Each is a snapshot, true until the control flow is edited.
//!
//! A [`Schedule`], an order and [`Writes`] also describe values, and know nothing of later edits to those.

mod cfg;
mod dominators;
mod frequency;
mod frontiers;
mod lists;
mod loops;
mod order;
mod schedule;
mod writes;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use frontiers::Frontiers;
pub use loops::Loops;
pub use order::{earliest_points, inputs_first};
pub use schedule::Schedule;
pub use writes::Writes;
