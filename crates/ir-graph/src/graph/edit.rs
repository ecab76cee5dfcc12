//! The few edits through which every link is made and broken.

use smallvec::SmallVec;

use super::{Link, NO_EDGE, Node};
use crate::{Graph, NodeId, Op, Position, Type};

impl Graph {
    /// Adds a node, and registers it with its inputs. A leaf that is already there is reused.
    pub fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId], position: Position) -> NodeId {
        if op.is_leaf() { self.leaf(op, ty) } else { self.allocate(op, ty, inputs, position) }
    }

    /// The one node for this leaf. Leaves stay when unused, until the graph is compacted.
    pub fn leaf(&mut self, op: Op, ty: Type) -> NodeId {
        let fresh = NodeId::new(self.id_bound());
        let node = *self.leaves.entry((op, ty)).or_insert(fresh);
        if node == fresh {
            self.allocate(op, ty, &[], Position::NONE);
        }
        node
    }

    /// The constant of type `ty` with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: i64) -> NodeId {
        self.leaf(Op::Const(ty.wrap(bits)), ty)
    }

    #[inline]
    fn allocate(&mut self, op: Op, ty: Type, inputs: &[NodeId], position: Position) -> NodeId {
        let (first_edge, edge_count) = (self.defs.len() as u32, inputs.len() as u32);
        let user = NodeId(self.nodes.alloc(Node::new(op, ty, first_edge, edge_count)));
        self.positions.push(position);
        self.has_faulting_loads |= op.may_fault();
        for &def in inputs {
            self.defs.push(def);
            self.links.push(Link { user, previous: NO_EDGE, next: NO_EDGE });
            self.link(self.defs.len() as u32 - 1, def);
        }
        user
    }

    /// Changes what `node` does, keeping its inputs and type. Neither operation may be a leaf.
    pub fn set_op(&mut self, node: NodeId, op: Op) {
        debug_assert!(!op.is_leaf() && !self.op(node).is_leaf());
        if !matches!(op, Op::Store(_)) && op.is_control() {
            self.cfg.take();
        }
        (self.nodes[node.0].op, self.nodes[node.0].is_settled) = (op, false);
        self.has_faulting_loads |= op.may_fault();
        self.revision += 1;
    }

    /// Changes where `node` is said to come from.
    pub fn set_position(&mut self, node: NodeId, position: Position) {
        self.positions[node.index()] = position;
    }

    /// Makes an input of `node` read `def`. The old input stays even if unused: see [`Self::remove_if_unused`].
    pub fn set_input(&mut self, node: NodeId, index: usize, def: NodeId) {
        if self.input(node, index) != def {
            let edge = self.nodes[node.0].first_edge + index as u32;
            self.unlink(edge);
            self.link(edge, def);
        }
    }

    /// Gives `node` one more input, in amortized O(1).
    pub fn push_input(&mut self, node: NodeId, def: NodeId) {
        let Node { room, edge_count, .. } = self.nodes[node.0];
        if room == 0 || edge_count == 1 << room {
            self.move_edges(node, (edge_count + 1).next_power_of_two().max(4));
        }
        self.nodes[node.0].edge_count += 1;
        self.link(self.nodes[node.0].first_edge + edge_count, def);
    }

    fn move_edges(&mut self, user: NodeId, capacity: u32) {
        let Node { first_edge, edge_count, .. } = self.nodes[user.0];
        let moved = self.defs.len() as u32;
        self.defs.resize((moved + capacity) as usize, Self::START);
        self.links.resize(self.defs.len(), Link { user, previous: NO_EDGE, next: NO_EDGE });
        for index in 0..edge_count {
            let def = self.unlink(first_edge + index);
            self.link(moved + index, def);
        }
        let node = &mut self.nodes[user.0];
        (node.first_edge, node.room) = (moved, capacity.ilog2() as u8);
    }

    /// Drops an input of `node`, and puts the last one in its place. The old input stays even if unused.
    pub fn swap_remove_input(&mut self, node: NodeId, index: usize) {
        let last = self.inputs(node).len() - 1;
        self.set_input(node, index, self.input(node, last));
        self.unlink(self.nodes[node.0].first_edge + last as u32);
        self.nodes[node.0].edge_count -= 1;
    }

    /// Makes every edge that reads `old` read `new`, in O(uses of `old`). `old` stays.
    pub fn move_uses(&mut self, old: NodeId, new: NodeId) {
        if old == new {
            return;
        }
        let mut edge = std::mem::replace(&mut self.nodes[old.0].first_use, NO_EDGE);
        while edge != NO_EDGE {
            let next = self.links[edge as usize].next;
            self.link(edge, new);
            edge = next;
        }
    }

    /// Moves the uses of `old` to `new`, then removes `old` and whatever dies with it. `new` must not read `old`.
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        if old != new {
            self.move_uses(old, new);
            self.remove_sparing(old, new);
        }
    }

    /// Removes `node`, which nothing may use, and every value that only it kept alive. Leaves and control nodes among
    /// its inputs stay, and so do dead cycles until [`Self::sweep`].
    pub fn remove(&mut self, node: NodeId) {
        self.remove_sparing(node, Self::START);
    }

    /// Removes `node` as [`Self::remove`] does, if it is a value that nothing uses.
    pub fn remove_if_unused(&mut self, node: NodeId) {
        if !self.is_used(node) && self.op(node).may_remove() {
            self.remove(node);
        }
    }

    fn remove_sparing(&mut self, node: NodeId, spared: NodeId) {
        debug_assert!(!self.is_used(node), "{node:?} is removed while in use");
        if self.op(node).is_leaf() || self.is_removed(node) {
            return;
        }
        let mut dying = SmallVec::<[NodeId; 8]>::from_slice(&[node]);
        while let Some(node) = dying.pop() {
            for edge in self.mark_removed(node) {
                let def = self.unlink(edge);
                if !self.is_used(def) && self.op(def).may_remove() && def != spared {
                    dying.push(def);
                }
            }
        }
    }

    /// Removes `node` alone, whatever uses it.
    pub(super) fn erase(&mut self, node: NodeId) {
        for edge in self.mark_removed(node) {
            self.unlink(edge);
        }
    }

    /// Returns the edges that are still to be unlinked.
    fn mark_removed(&mut self, node: NodeId) -> std::ops::Range<u32> {
        self.removed += 1;
        let node = &mut self.nodes[node.0];
        node.op = Op::Removed;
        node.first_edge..node.first_edge + std::mem::take(&mut node.edge_count)
    }

    #[inline]
    pub(super) fn link(&mut self, edge: u32, def: NodeId) {
        self.note_edit(edge, def);
        let next = std::mem::replace(&mut self.nodes[def.0].first_use, edge);
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = edge;
        }
        self.defs[edge as usize] = def;
        let link = &mut self.links[edge as usize];
        (link.previous, link.next) = (NO_EDGE, next);
    }

    /// Returns the node that the edge read.
    #[inline]
    fn unlink(&mut self, edge: u32) -> NodeId {
        let (def, Link { previous, next, .. }) = (self.defs[edge as usize], self.links[edge as usize]);
        self.note_edit(edge, def);
        match self.links.get_mut(previous as usize) {
            Some(previous) => previous.next = next,
            None => self.nodes[def.0].first_use = next,
        }
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = previous;
        }
        def
    }

    #[inline(always)]
    fn note_edit(&mut self, edge: u32, def: NodeId) {
        self.revision += 1;
        let user = &mut self.nodes[self.links[edge as usize].user.0];
        user.is_settled = false;
        if user.ty == Type::Control && self.ty(def) == Type::Control {
            self.cfg.take();
        }
    }
}
