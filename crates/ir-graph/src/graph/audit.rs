//! The part of verification that needs to see inside the graph.

use super::NO_EDGE;
use crate::{Graph, NodeId};

impl Graph {
    /// A node whose list of uses is not exactly the edges that read it, if there is one.
    pub(crate) fn find_broken_link(&self) -> Option<NodeId> {
        let mut readers = vec![0u32; self.id_bound()];
        self.nodes().flat_map(|node| self.inputs(node)).for_each(|def| readers[def.index()] += 1);
        self.nodes().find(|&def| !self.lists_its_uses(def, readers[def.index()]))
    }

    fn lists_its_uses(&self, def: NodeId, count: u32) -> bool {
        let (mut previous, mut edge) = (NO_EDGE, self.nodes[def.0].first_use);
        for _ in 0..count {
            let Some(link) = self.links().get(edge as usize) else { return false };
            let user = &self.nodes[link.user.0];
            let is_owned = user.edges().contains(&edge);
            if !is_owned || link.previous != previous || self.defs[edge as usize] != def {
                return false;
            }
            (previous, edge) = (edge, link.next);
        }
        edge == NO_EDGE
    }
}
