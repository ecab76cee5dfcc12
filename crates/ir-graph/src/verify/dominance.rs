//! The rules that let a floating graph be scheduled.

use super::{Fault, require};
use crate::analysis::{Cfg, inputs_first};
use crate::{Graph, NodeId, NodeMap, Op};

/// How many control nodes before a load are searched for a store that overwrites it.
const STORE_SEARCH_STEPS: usize = 32;

pub(super) fn check(graph: &Graph, cfg: &Cfg) -> Result<(), Fault> {
    let order = inputs_first(graph, cfg);
    let points = earliest_points(graph, cfg, &order)?;
    let reaches = |value: NodeId, point: NodeId| points[value].is_some_and(|defined| cfg.dominates(defined, point));
    for node in order {
        let inputs = graph.inputs(node);
        match graph.op(node) {
            Op::Phi => {
                for (&value, &end) in inputs[1..].iter().zip(graph.inputs(inputs[0])) {
                    require!(
                        reaches(value, end),
                        node,
                        "a value of the phi is not defined on every path to its predecessor"
                    );
                }
            }
            Op::Load(_) => check_load(graph, cfg, node, points[node].unwrap_or(Graph::START))?,
            op if op.is_effect() || op.ends_block() => {
                let is_defined = inputs[1..].iter().all(|&value| reaches(value, inputs[0]));
                require!(is_defined, node, "an operand of `{}` is not defined on every path to it", op.name());
            }
            _ => {}
        }
    }
    Ok(())
}

/// As [`crate::analysis::earliest_points`], but trusting nothing.
fn earliest_points(graph: &Graph, cfg: &Cfg, order: &[NodeId]) -> Result<NodeMap<Option<NodeId>>, Fault> {
    let mut points = NodeMap::new(graph, None);
    for &node in order {
        points[node] = match graph.op(node) {
            Op::Phi | Op::Result => Some(graph.input(node, 0)),
            op if op.is_control() => Some(node),
            op => op.is_leaf().then_some(Graph::START),
        };
    }
    for &node in order.iter().filter(|&&node| graph.op(node).may_reorder()) {
        let mut point = Graph::START;
        for &input in graph.inputs(node) {
            let Some(defined) = points[input] else {
                return Err(Fault { node, message: "the value is needed to compute itself".to_owned() });
            };
            if cfg.dominates(point, defined) {
                point = defined;
            }
            require!(cfg.dominates(defined, point), node, "its inputs are defined on different paths");
        }
        points[node] = Some(point);
    }
    Ok(points)
}

/// Looks for a store to the very address of `load`, which runs after `point`, on the way back to its state.
pub(super) fn check_load(graph: &Graph, cfg: &Cfg, load: NodeId, point: NodeId) -> Result<(), Fault> {
    let (Op::Load(read), &[_, state, ..]) = (graph.op(load), graph.inputs(load)) else { return Ok(()) };
    if state == Graph::ANYWHERE {
        return Ok(());
    }
    let address = |node: NodeId| graph.inputs(node)[2..].iter().map(|&part| graph.unrefined(part));
    let between = std::iter::successors(Some(point), |&node| cfg.previous(node)).take_while(|&node| node != state);
    for node in between.take(STORE_SEARCH_STEPS) {
        let overwrites = graph.op(node) == Op::Store(read) && address(node).eq(address(load));
        require!(!overwrites, load, "a store overwrites the load's bytes between its state and the load");
    }
    Ok(())
}
