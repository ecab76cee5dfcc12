//! Analyses of a graph. Each question is answered in one place, and each answer is a snapshot, true until the control
//! flow is edited. Those that also describe values know nothing of later edits to them.
//!
//! | Question | Ask |
//! | --- | --- |
//! | Blocks, dominators and loops | [`Cfg`], which the graph keeps |
//! | Where definitions meet | [`Frontiers`] |
//! | How often a block runs | [`Frequencies`] |
//! | An order in which the nodes can run | [`Schedule`], [`inputs_first`], [`earliest_points`], [`floating_nodes`] |
//! | What an index is a sum of | [`Linear`] |
//! | Whether two accesses overlap | [`Aliases`], on [`Location`]s |
//! | Which write a load last saw | [`Writes`] |
//! | Which stores can still be read | [`unread_stores`] |
//! | What varies in a loop, and how it steps | [`Nest`], and its [`Loop`]s |
//! | How many trips a loop makes | [`Counted`], and its [`Trips`] |
//! | What a value can be | [`crate::stamp::evaluate`] |
//! | Whether a value only encodes a comparison | [`Choice`] |
//! | What an operation costs | [`crate::Work`], priced by the [`crate::Target`] |

mod aliases;
mod bases;
mod cfg;
mod choices;
mod counters;
mod dominators;
mod drift;
mod flow;
mod frequency;
mod frontiers;
mod linear;
mod lists;
mod liveness;
mod loops;
mod nest;
mod order;
mod points;
mod schedule;
mod trips;
mod writes;

pub use aliases::{Aliases, Location, Overlap};
pub use bases::bases_to_keep;
pub use cfg::Cfg;
pub use choices::Choice;
pub use counters::{Counter, Progression};
pub use dominators::Dominators;
pub use drift::Drift;
pub use frequency::Frequencies;
pub use frontiers::Frontiers;
pub use linear::{Linear, Reading, Term};
pub use liveness::unread_stores;
pub use loops::Loops;
pub use nest::{Exit, Loop, Nest};
pub use order::{earliest_points, floating_nodes, inputs_first};
pub use schedule::Schedule;
pub use trips::{Counted, Extent, Trips};
pub use writes::Writes;
