//! Which nodes have changed since a pass last looked, so that it need not look at the rest again.

use super::kinds::{Row, oldest_first};
use crate::{Graph, NodeId};

impl Graph {
    /// Starts afresh the record of [`Self::unsettled`] nodes. A graph has one record, which the peephole keeps.
    pub fn settle(&mut self) {
        self.rows.iter_mut().for_each(|row| row.unsettled = 0);
    }

    /// The nodes that were added, or had their operation or an input changed, since [`Self::settle`]. Oldest first.
    #[inline]
    pub fn unsettled(&self) -> impl Iterator<Item = NodeId> + '_ {
        oldest_first(self.rows.iter().map(|row| row.unsettled))
    }

    /// Whether `node` is not among the [`Self::unsettled`].
    #[inline]
    pub fn is_settled(&self, node: NodeId) -> bool {
        self.rows[node.index() / Row::LENGTH].unsettled & Row::bit(node) == 0
    }
}
