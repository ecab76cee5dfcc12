//! The earliest points of the few nodes that are asked about.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::Cfg;
use crate::{Graph, NodeId, NodeMap, Op, Stage};

/// As [`super::earliest_points`], on demand. A control node that is newer than the blocks counts as the start.
#[derive(Debug)]
pub(super) struct Points {
    cfg: Cfg,
    found: RefCell<NodeMap<Option<NodeId>>>,
}

impl Points {
    pub(super) fn new(graph: &Graph, cfg: &Cfg) -> Self {
        Self { cfg: cfg.clone(), found: RefCell::new(NodeMap::new(graph, None)) }
    }

    /// Takes amortized O(1).
    pub(super) fn earliest(&self, graph: &Graph, root: NodeId) -> NodeId {
        let mut found = self.found.borrow_mut();
        let mut path: SmallVec<[NodeId; 16]> = SmallVec::new();
        let mut node = root;
        loop {
            let known = |node: &NodeId| self.known(graph, &found, *node);
            if let Some(point) = known(&node) {
                let Some(user) = path.pop() else { return point };
                node = user;
            } else if let Some(&input) = graph.inputs(node).iter().find(|input| known(input).is_none()) {
                path.push(std::mem::replace(&mut node, input));
            } else {
                let latest = graph.inputs(node).iter().filter_map(known).reduce(|a, b| self.cfg.later(a, b));
                found[node] = latest;
            }
        }
    }

    #[inline]
    fn known(&self, graph: &Graph, found: &NodeMap<Option<NodeId>>, node: NodeId) -> Option<NodeId> {
        let control = match graph.op(node) {
            // Its guard and state are gone, so only its place tells when it may run.
            op if op.is_guarded() && graph.stage() == Stage::Fixed => graph.block_head(node).unwrap_or(Graph::START),
            op if op.may_reorder() => return found[node],
            Op::Phi => graph.region_of(node),
            Op::Result => graph.effect_of(node),
            _ => node,
        };
        Some(if self.cfg.contains(control) { control } else { Graph::START })
    }
}
