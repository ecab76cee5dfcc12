//! Global code motion: picks a place for each floating node (Click, PLDI 1995).
//!
//! [`gcm`] schedules a shoal graph, and [`check_graph`] judges the result. For any other IR, implement [`Schedulable`]
//! and call [`schedule_split`] and [`check_split`], or [`schedule`] and [`check`] if its nodes must not be copied.
//!
//! A value is computed as late as its uses allow, unless that is in a loop that it can leave with profit, or keeps
//! more operands waiting than it needs registers itself. A shared value is copied for its users where the copies
//! run less often than it would, or spare a register across a call.
//!
//! # Invariants
//! - A definition dominates its uses; a phi uses its input in the matching predecessor.
//! - Nothing that may overwrite what a load reads runs between the load's earliest point and its place.
//! - Equal inputs give equal schedules.
//! - Nothing here knows a source language. Registers and costs are the [`Target`]'s.
//! - Nothing recurses on the input.
//!
//! # Cost
//! O(E log B) for E edges and B blocks, plus one step for each loop that a node leaves.
//!
//! # Example
//! ```
//! use shoal_ir_graph::{BinaryOp, Graph, Module, Op, Position, Report, Type};
//!
//! let mut graph = Graph::new();
//! let x = graph.leaf(Op::Param(0), Type::I64);
//! let square = graph.add(Op::Binary(BinaryOp::Mul), Type::I64, &[x, x], Position::NONE);
//! graph.add(Op::Return, Type::Control, &[Graph::START, square], Position::NONE);
//!
//! let module = Module::new();
//! shoal_opt_gcm::gcm(&mut graph, &module, &mut Report::default());
//! assert_eq!(graph.block_head(square), Some(Graph::START));
//! assert_eq!(shoal_opt_gcm::check_graph(&graph, &module), Ok(()));
//! ```
#![forbid(unsafe_code)]

mod check;
mod copies;
mod foreign;
mod late;
mod order;
mod pressure;
mod problem;
mod split;
mod terrain;

use shoal_ir_graph::analysis::{Cfg, Schedule};
use shoal_ir_graph::{Emit, Graph, Kinds, NodeId, Op, Report, Stage, Symbols};

pub use check::Error;
pub use copies::{Split, check_split, schedule_split};
pub use foreign::{Kind, Schedulable, check, schedule};
use problem::Problem;
pub use shoal_ir_graph::{AliasClass, Target};

/// As [`gcm_for`] the default target.
pub fn gcm(graph: &mut Graph, symbols: &Symbols, report: &mut Report) {
    gcm_for(graph, symbols, &Target::default(), report);
}

/// Schedules a floating graph, dropping the values that nothing needs. A scheduled graph is left as it is.
pub fn gcm_for(graph: &mut Graph, symbols: &Symbols, target: &Target, report: &mut Report) {
    if graph.stage() != Stage::Floating {
        return;
    }
    graph.sweep();
    clone_comparisons(graph);
    let (problem, most_copies) = (Problem::of_swept(graph), graph.node_count());
    let Solution { order, .. } = solve(graph, problem, symbols, target, most_copies, report);
    graph.set_schedule(order);
}

/// Gives a floating graph its plain legal schedule, for when compile time matters more than run time.
pub fn schedule_plainly(graph: &mut Graph) {
    if graph.stage() != Stage::Floating {
        return;
    }
    let order = Schedule::by_age(graph).into_order();
    // The start is of none of these kinds.
    let has_unneeded = order.len() <= graph.count_of(Kinds::CONTROL | Kinds::FLOATING | Kinds::PHI | Kinds::RESULT);
    graph.set_schedule(order);
    if has_unneeded {
        graph.sweep();
    }
}

/// Whether [`schedule_plainly`] will do for `graph`. It will not for an interpreter: all that the arms of its switch
/// share would be computed before the switch, on every trip.
pub fn suits_plain_schedule(graph: &Graph) -> bool {
    const MANY_ARMS: u32 = 24;
    let is_wide =
        |&test: &NodeId| matches!(graph.op(test), Op::Switch(id) if graph.switch_table(id).arm_count() >= MANY_ARMS);
    let is_in_loop = |switch: NodeId| {
        let cfg = Cfg::new(graph);
        cfg.loops().innermost(cfg.block_of(switch)).is_some()
    };
    !graph.nodes_of(Kinds::TEST).filter(is_wide).any(is_in_loop)
}

/// Checks the places of a graph whose reads are not yet fixed, whoever chose them.
///
/// It shares no reasoning about memory with [`gcm`]: it walks the paths, so it can take O(loads * blocks).
///
/// # Errors
/// The first rule that is broken. Nodes go by their [`NodeId::index`].
pub fn check_graph(graph: &Graph, symbols: &Symbols) -> Result<(), Error> {
    let schedule = Schedule::of(graph);
    check::order(graph, &Problem::new(graph, schedule.cfg().clone()), symbols, &schedule.into_order())
}

struct Solution {
    /// Every needed node but the leaves, block by block.
    order: Vec<NodeId>,
    /// Each copy that was added to the graph, with its original.
    copies: Vec<(NodeId, NodeId)>,
}

fn solve(
    graph: &mut Graph,
    mut problem: Problem,
    symbols: &Symbols,
    target: &Target,
    most_copies: usize,
    report: &mut Report,
) -> Solution {
    let terrain = terrain::Terrain::new(graph, &problem.cfg);
    let late::Placement { mut points, copies } =
        late::place(graph, &mut problem, &terrain, symbols, target, most_copies, report);
    pressure::relieve(graph, &problem, &terrain, &mut points);
    Solution { order: order::arrange(graph, &problem, &points), copies }
}

/// Gives each branch and select a comparison of its own, since testing again is cheaper than keeping a flag.
fn clone_comparisons(graph: &mut Graph) {
    for user in graph.nodes_of(Kinds::TEST | Kinds::SELECT).collect::<Vec<NodeId>>() {
        let test = graph.operands(user)[0];
        let is_switch = matches!(graph.op(user), Op::Switch(_));
        if !is_switch && problem::is_comparison(graph.op(test)) && graph.sole_user(test).is_none() {
            let (op, ty, operands) = (graph.op(test), graph.ty(test), graph.pair(test));
            let copy = graph.at(test).add(op, ty, &operands);
            graph.set_operand(user, 0, copy);
        }
    }
}
