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
    #[inline]
    pub(super) fn earliest(&self, graph: &Graph, node: NodeId) -> NodeId {
        self.pinned(graph, node).unwrap_or_else(|| self.search(graph, node))
    }

    fn search(&self, graph: &Graph, root: NodeId) -> NodeId {
        let mut found = self.found.borrow_mut();
        if let Some(point) = found[root] {
            return point;
        }
        // Each node that waits for an input, with its later inputs and the last point of its earlier ones.
        let mut path: SmallVec<[(NodeId, &[NodeId], NodeId); 8]> = SmallVec::new();
        let (mut node, mut unseen, mut latest) = (root, graph.inputs(root), Graph::START);
        loop {
            let Some(&input) = unseen.split_off_first() else {
                found[node] = Some(latest);
                let Some((user, rest, earlier)) = path.pop() else { return latest };
                (node, unseen, latest) = (user, rest, self.cfg.later(earlier, latest));
                continue;
            };
            match self.pinned(graph, input).or_else(|| found[input]) {
                Some(point) => latest = self.cfg.later(latest, point),
                None => {
                    path.push((node, unseen, latest));
                    (node, unseen, latest) = (input, graph.inputs(input), Graph::START);
                }
            }
        }
    }

    /// The point of a node that does not float.
    #[inline(always)]
    fn pinned(&self, graph: &Graph, node: NodeId) -> Option<NodeId> {
        let control = match graph.op(node) {
            op if op.is_arithmetic() => return None,
            // Its guard and state are gone, so only its place tells when it may run.
            op if op.is_guarded() && graph.stage() == Stage::Fixed => graph.block_head(node).unwrap_or(Graph::START),
            op if op.is_guarded() => return None,
            Op::Phi => graph.region_of(node),
            op if op.is_result() => graph.effect_of(node),
            _ => node,
        };
        Some(if self.cfg.contains(control) { control } else { Graph::START })
    }
}
