//! Judges a schedule, without trusting how it was made.

use std::fmt;

use shoal_ir_graph::analysis::inputs_first;
use shoal_ir_graph::{AliasClass, BlockId, Graph, NodeId, NodeMap, Op, Symbols};

use crate::problem::Problem;

/// Why a function cannot be scheduled, or why a schedule is not legal. Nodes and blocks go by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The block cannot be reached, names a block or node that does not exist, or is the entry and has predecessors.
    MalformedBlock(usize),
    /// The node has inputs that it cannot have, or its kind does not agree with where it is pinned.
    MalformedNode(usize),
    /// The node is on a cycle of inputs that passes through no phi.
    FloatingCycle(usize),
    /// The node is needed, but has no place.
    Missing(usize),
    /// The node is placed twice, or is not where it is pinned, or comes before a phi or after the end of its block.
    Misplaced(usize),
    /// Some path reaches a node without passing one of its inputs.
    InputTooLate {
        /// The node that reads.
        node: usize,
        /// What it reads.
        input: usize,
    },
    /// A load may run after a write that it must precede.
    Overwritten {
        /// The load.
        load: usize,
        /// The write.
        write: usize,
    },
    /// The node is a copy of one that does not float, or its inputs do not stand for those of its original.
    FalseCopy(usize),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::MalformedBlock(block) => write!(f, "block {block} is unreachable, or lists what it may not"),
            Error::MalformedNode(node) => write!(f, "the kind of node {node} does not fit its inputs or its place"),
            Error::FloatingCycle(node) => write!(f, "node {node} depends on itself, and not through a phi"),
            Error::Missing(node) => write!(f, "node {node} is needed, but has no place"),
            Error::Misplaced(node) => write!(f, "node {node} is placed twice, or out of its block's fixed order"),
            Error::InputTooLate { node, input } => write!(f, "node {node} may run before its input {input}"),
            Error::Overwritten { load, write } => write!(f, "load {load} may run after {write} overwrites its memory"),
            Error::FalseCopy(node) => write!(f, "node {node} does not compute what its original does"),
        }
    }
}

impl std::error::Error for Error {}

/// Where a node stands: the control node at or before it, and its index in the whole order.
type Place = Option<(NodeId, usize)>;

/// Checks an order that lists the nodes block by block.
pub(crate) fn order(graph: &Graph, problem: &Problem, symbols: &Symbols, order: &[NodeId]) -> Result<(), Error> {
    let cfg = &problem.cfg;
    let places = read_places(graph, problem, order)?;
    if let Some(node) =
        inputs_first(graph, cfg).into_iter().find(|&node| !graph.op(node).is_leaf() && places[node].is_none())
    {
        return Err(Error::Missing(node.index()));
    }
    let mut loads = Vec::new();
    for (position, &node) in order.iter().enumerate() {
        let Some((point, _)) = places[node].filter(|_| !graph.op(node).begins_block()) else { continue };
        for (index, &input) in graph.inputs(node).iter().enumerate().filter(|(_, input)| !graph.op(**input).is_leaf()) {
            let (given, given_at) = places[input].ok_or(Error::Missing(input.index()))?;
            let is_in_time = match graph.op(node) {
                Op::Phi if index > 0 => cfg.dominates(given, graph.input(point, index - 1)),
                _ => cfg.dominates(given, point) && (given != point || given_at < position),
            };
            if !is_in_time {
                return Err(Error::InputTooLate { node: node.index(), input: input.index() });
            }
        }
    }
    for &load in &problem.floating {
        if let (Op::Load(access), Some((point, _))) = (graph.op(load), places[load])
            && graph.state(load) != Graph::ANYWHERE
        {
            loads.push((access.class(), problem.earliest[load], point, load));
        }
    }
    check_loads(graph, problem, symbols, loads)
}

fn read_places(graph: &Graph, problem: &Problem, order: &[NodeId]) -> Result<NodeMap<Place>, Error> {
    let mut places = NodeMap::new(graph, None);
    let (mut point, mut previous) = (Graph::START, Graph::START);
    for (position, &node) in order.iter().enumerate() {
        let op = graph.op(node);
        let fits = match op {
            _ if op.begins_block() => problem.cfg.contains(node),
            Op::Phi => graph.region_of(node) == point && (previous == point || matches!(graph.op(previous), Op::Phi)),
            _ if op.is_result() => {
                graph.effect_of(node) == point && (previous == point || graph.op(previous).is_result())
            }
            Op::Load(access) if access.may_fault() => graph.guard(node) == point,
            _ if op.is_control() => graph.control(node) == point,
            _ => op.may_reorder() && !graph.op(point).ends_block(),
        };
        if op.is_control() {
            point = node;
        }
        if !fits || places[node].replace((point, position)).is_some() {
            return Err(Error::Misplaced(node.index()));
        }
        previous = node;
    }
    Ok(places)
}

/// Walks back along every path from each load's point to its earliest one. Loads alike in both share their marks.
fn check_loads(
    graph: &Graph,
    problem: &Problem,
    symbols: &Symbols,
    mut loads: Vec<(AliasClass, NodeId, NodeId, NodeId)>,
) -> Result<(), Error> {
    let cfg = &problem.cfg;
    loads.sort_unstable();
    let mut passed = NodeMap::new(graph, None);
    let mut pending = Vec::new();
    for (class, earliest, point, load) in loads {
        pending.push(point);
        while let Some(control) = pending.pop() {
            if control == earliest || passed[control].replace((class, earliest)) == Some((class, earliest)) {
                continue;
            }
            if symbols.may_write(graph.op(control), class) {
                return Err(Error::Overwritten { load: load.index(), write: control.index() });
            }
            match cfg.rank(control) {
                0 => {
                    pending.extend(cfg.predecessors(cfg.block_of(control)).iter().map(|&from: &BlockId| cfg.tail(from)))
                }
                _ => pending.push(graph.control(control)),
            }
        }
    }
    Ok(())
}
