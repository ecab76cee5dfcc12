//! Taking less room while a graph waits for its turn.

use std::hint::select_unpredictable;

use super::{Link, NO_EDGE};
use crate::Graph;

impl Graph {
    /// Gives up the spare room, and all that can be found again: the lists of uses and the blocks. That is about half
    /// of a graph's memory. Ids keep their meaning, and every method works as before.
    ///
    /// The first to need the uses lists them again, in O(edges) and perhaps in another order.
    pub fn rest(&mut self) {
        self.links = Vec::new();
        self.relisted.take();
        self.cfg.take();
        // An allocator may keep a block that is only shrunk.
        if self.nodes.len() < self.positions.capacity() {
            (self.nodes, self.positions, self.rows) = (self.nodes.clone(), self.positions.clone(), self.rows.clone());
        }
        if self.defs.len() < self.defs.capacity() {
            self.defs = self.defs.clone();
        }
    }

    /// Makes room for this many more nodes.
    pub(crate) fn reserve(&mut self, nodes: usize) {
        let mut roomy = la_arena::Arena::with_capacity(self.nodes.len() + nodes);
        roomy.alloc_many(self.nodes.values().cloned());
        self.nodes = roomy;
        self.positions.reserve(nodes);
        self.rows.reserve(nodes / super::Row::LENGTH);
        self.defs.reserve(Self::EDGES_A_NODE * nodes);
        self.links.reserve(Self::EDGES_A_NODE * nodes);
    }

    #[inline]
    pub(super) fn links(&self) -> &[Link] {
        if self.links.is_empty() { self.links_at_rest() } else { &self.links }
    }

    #[cold]
    fn links_at_rest(&self) -> &[Link] {
        self.relisted.get_or_init(|| self.list_uses())
    }

    /// Every edit of an edge starts with this.
    #[inline]
    pub(super) fn wake(&mut self) {
        if self.links.is_empty() {
            self.wake_from_rest();
        }
    }

    #[cold]
    fn wake_from_rest(&mut self) {
        self.links = self.relisted.take().unwrap_or_else(|| self.list_uses());
    }

    /// Each node still names its first use, and the others go after that one.
    fn list_uses(&self) -> Vec<Link> {
        let mut links = Vec::with_capacity(self.defs.len() + self.defs.len() / 4);
        links.resize(self.defs.len(), Link::new(Self::START));
        for (user, node) in self.nodes.iter() {
            for edge in node.edges() {
                links[edge as usize].user = crate::NodeId(user);
                let first = self.nodes[self.defs[edge as usize].0].first_use;
                let (first, edge) = select_unpredictable(edge == first, (NO_EDGE, NO_EDGE), (first, edge));
                let next = std::mem::replace(&mut links[first as usize].next, edge);
                links[next as usize].previous = edge;
                let link = &mut links[edge as usize];
                (link.previous, link.next) = (first, next);
            }
        }
        links
    }
}
