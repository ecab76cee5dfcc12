//! The rules for the places of a scheduled graph.

use super::dominance::check_load;
use super::{Fault, require};
use crate::analysis::Cfg;
use crate::{BlockId, Graph, NodeId, NodeMap, Op};

/// A node's block, and its rank in the whole order.
type Places = NodeMap<Option<(BlockId, usize)>>;

pub(super) fn check(graph: &Graph, cfg: &Cfg) -> Result<(), Fault> {
    let places = read_places(graph, cfg)?;
    for node in graph.nodes() {
        let (op, inputs) = (graph.op(node), graph.inputs(node));
        require!(places[node].is_some() != op.is_leaf(), node, "every node but the leaves must have a place");
        let comes_before = |input: NodeId, (block, rank): (BlockId, usize)| match places[input] {
            Some((defined, defined_rank)) if defined == block => defined_rank < rank,
            Some((defined, _)) => cfg.dominators().dominates(defined, block),
            None => true,
        };
        let is_defined = match (op, places[node]) {
            (Op::Region, _) | (_, None) => true,
            (Op::Phi, _) => {
                let mut values = graph.phi_values(node).iter().zip(graph.inputs(graph.region_of(node)));
                values.all(|(&value, &end)| comes_before(value, (cfg.block_of(end), usize::MAX)))
            }
            (_, Some(place)) => inputs.iter().all(|&input| comes_before(input, place)),
        };
        require!(is_defined, node, "an input of `{}` is not placed before it on every path", op.name());
    }

    let mut point = Graph::START;
    for node in graph.placed() {
        point = if graph.op(node).is_control() { node } else { point };
        check_load(graph, cfg, node, point)?;
    }
    Ok(())
}

fn read_places(graph: &Graph, cfg: &Cfg) -> Result<Places, Fault> {
    let mut places = NodeMap::new(graph, None);
    // The head of the block being read, its latest control node, and the node before this one.
    let (mut head, mut control, mut previous) = (Graph::START, Graph::START, Graph::START);
    for (rank, node) in graph.placed().enumerate() {
        let op = graph.op(node);
        require!(!op.is_leaf(), node, "a leaf cannot have a place");
        require!(rank > 0 || op.begins_block(), node, "the order must begin with the head of a block");
        if op.begins_block() {
            head = node;
        } else {
            require!(!graph.op(control).ends_block(), node, "it is placed after the end of its block");
            let (fits, rule) = match op {
                Op::Phi => (
                    graph.region_of(node) == head && (previous == head || graph.op(previous) == Op::Phi),
                    "a phi must come first in the block of its region",
                ),
                _ if op.is_result() => (
                    graph.effect_of(node) == control && (previous == control || graph.op(previous).is_result()),
                    "a result must directly follow its effect",
                ),
                _ => {
                    (!op.is_control() || graph.control(node) == control, "control nodes must be placed in their order")
                }
            };
            require!(fits, node, "{rule}");
        }
        require!(
            graph.block_head(node) == Some(head),
            node,
            "it is listed in another block than the one that it knows"
        );
        require!(places[node].replace((cfg.block_of(head), rank)).is_none(), node, "it is placed twice");
        control = if op.is_control() { node } else { control };
        previous = node;
    }
    Ok(places)
}
