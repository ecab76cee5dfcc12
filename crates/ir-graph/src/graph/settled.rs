//! Which nodes have changed since a pass last looked, so that it need not look at the rest again.

use crate::{Graph, NodeId};

impl Graph {
    /// Starts afresh the record of [`Self::unsettled`] nodes. A graph has one record, which the peephole keeps.
    pub fn settle(&mut self) {
        self.nodes.values_mut().for_each(|node| node.is_settled = true);
    }

    /// The nodes that were added, or had their operation or an input changed, since [`Self::settle`]. Oldest first.
    pub fn unsettled(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.nodes().filter(|&node| !self.is_settled(node))
    }

    /// Whether `node` is as it was at the last [`Self::settle`].
    #[inline]
    pub fn is_settled(&self, node: NodeId) -> bool {
        self.nodes[node.0].is_settled
    }
}
