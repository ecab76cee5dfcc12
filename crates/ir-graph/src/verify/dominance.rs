//! The rules that let a floating graph be scheduled.

use super::{Fault, require};
use crate::analysis::{Cfg, inputs_first};
use crate::{Graph, Load, NodeId, NodeMap, Op, Place};

/// How many control nodes before a load are searched for a store that overwrites it.
const STORE_SEARCH_STEPS: usize = 32;

pub(super) fn check(graph: &Graph, cfg: &Cfg) -> Result<(), Fault> {
    let order = inputs_first(graph, cfg);
    let points = earliest_points(graph, cfg, &order)?;
    let reaches = |value: NodeId, point: NodeId| points[value].is_some_and(|defined| cfg.dominates(defined, point));
    for node in order {
        match graph.op(node) {
            Op::Phi => {
                for (&value, &end) in graph.phi_values(node).iter().zip(graph.inputs(graph.region_of(node))) {
                    require!(
                        reaches(value, end),
                        node,
                        "a value of the phi is not defined on every path to its predecessor"
                    );
                }
            }
            Op::Load(_) => check_load(graph, cfg, node, points[node].unwrap_or(Graph::START))?,
            op if op.is_effect() || op.ends_block() => {
                let is_defined = graph.operands(node).iter().all(|&value| reaches(value, graph.control(node)));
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
            Op::Phi => Some(graph.region_of(node)),
            op if op.is_result() => Some(graph.effect_of(node)),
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
    let Some(Load { guard, state, place }) = graph.as_load(load) else { return Ok(()) };
    let is_in_turn = !place.access.may_fault() || point == guard;
    require!(is_in_turn, load, "a load that may fault must run just after its guard");
    if state == Graph::ANYWHERE {
        return Ok(());
    }
    let address = |place: Place| place.parts().map(|part| graph.unrefined(part));
    let between = std::iter::successors(Some(point), |&node| cfg.previous(node)).take_while(|&node| node != state);
    for node in between.take(STORE_SEARCH_STEPS) {
        let overwrites = graph
            .as_store(node)
            .is_some_and(|store| store.place.access == place.access && address(store.place).eq(address(place)));
        require!(!overwrites, load, "a store overwrites the load's bytes between its state and the load");
    }
    Ok(())
}
