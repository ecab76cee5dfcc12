//! The few edits through which every link is made and broken.

use smallvec::SmallVec;

use super::{Kind, Link, NO_EDGE, Node, Row};
use crate::{Graph, NodeId, Op, Position, Type};

impl Graph {
    /// Adds a node, and registers it with its inputs. A leaf that is already there is reused.
    pub fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId], position: Position) -> NodeId {
        if op.is_leaf() {
            return self.leaf(op, ty);
        }
        self.wake();
        let user = self.push_node(op, ty, inputs.len(), position);
        self.revision += inputs.len() as u64;
        if self.cfg.get().is_some() && op.is_control() {
            self.cfg.take();
        }
        for &def in inputs {
            let edge = self.defs.len() as u32;
            let next = std::mem::replace(&mut self.nodes[def.0].first_use, edge);
            self.links[next as usize].previous = edge;
            self.links.push(Link { user, previous: NO_EDGE, next });
            self.defs.push(def);
        }
        user
    }

    /// Adds a node whose edges are to be the next ones.
    #[inline(always)]
    pub(super) fn push_node(&mut self, op: Op, ty: Type, edge_count: usize, position: Position) -> NodeId {
        let (kind, first_edge, edge_count) = (Kind::of(op), self.defs.len() as u32, edge_count as u32);
        let node = NodeId(self.nodes.alloc(Node { op, ty, room: 0, kind, first_edge, edge_count, first_use: NO_EDGE }));
        self.positions.push(position);
        if node.index().is_multiple_of(Row::LENGTH) {
            self.rows.push(Row::default());
        }
        self.row_mut(node).insert(node, kind);
        if !self.has_faulting_loads {
            self.has_faulting_loads = op.may_fault();
        }
        node
    }

    /// Changes what `node` does, keeping its inputs and type. Neither operation may be a leaf.
    pub fn set_op(&mut self, node: NodeId, op: Op) {
        debug_assert!(!op.is_leaf() && !self.op(node).is_leaf());
        if !matches!(op, Op::Store(_)) && op.is_control() {
            self.cfg.take();
        }
        let (old, new) = (self.nodes[node.0].kind, Kind::of(op));
        (self.nodes[node.0].op, self.nodes[node.0].kind) = (op, new);
        self.row_mut(node).remove(node, old);
        self.row_mut(node).insert(node, new);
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
            self.wake();
            self.unlink(edge);
            self.link(edge, def);
        }
    }

    /// Gives `node` one more input, in amortized O(1).
    pub fn push_input(&mut self, node: NodeId, def: NodeId) {
        self.wake();
        let Node { room, edge_count, .. } = self.nodes[node.0];
        if room == 0 || edge_count == 1 << room {
            self.move_edges(node, (edge_count + 1).next_power_of_two().max(4));
        }
        self.nodes[node.0].edge_count += 1;
        // A rest forgets whose the spare edges are.
        let edge = self.nodes[node.0].first_edge + edge_count;
        self.links[edge as usize].user = node;
        self.link(edge, def);
    }

    /// Gives `node` these `count` further inputs, and no room to spare.
    pub(crate) fn extend_inputs(&mut self, node: NodeId, count: usize, defs: impl Iterator<Item = NodeId>) {
        self.wake();
        self.move_edges(node, self.nodes[node.0].edge_count + count as u32);
        for (edge, def) in (self.nodes[node.0].edges().end..).zip(defs) {
            self.link(edge, def);
        }
        let node = &mut self.nodes[node.0];
        (node.edge_count, node.room) = (node.edge_count + count as u32, 0);
    }

    fn move_edges(&mut self, user: NodeId, capacity: u32) {
        let Node { first_edge, edge_count, .. } = self.nodes[user.0];
        let moved = self.defs.len() as u32;
        self.defs.resize((moved + capacity) as usize, Self::START);
        self.links.resize(self.defs.len(), Link::new(user));
        for index in 0..edge_count {
            let def = self.unlink(first_edge + index);
            self.link(moved + index, def);
        }
        let node = &mut self.nodes[user.0];
        (node.first_edge, node.room) = (moved, capacity.ilog2() as u8);
    }

    /// Drops an input of `node`, and puts the last one in its place. The old input stays even if unused.
    pub fn swap_remove_input(&mut self, node: NodeId, index: usize) {
        self.wake();
        let last = self.inputs(node).len() - 1;
        self.set_input(node, index, self.input(node, last));
        self.unlink(self.nodes[node.0].first_edge + last as u32);
        self.nodes[node.0].edge_count -= 1;
    }

    /// Makes every edge that reads `old` read `new`, in O(uses of `old`). `old` stays.
    pub fn move_uses(&mut self, old: NodeId, new: NodeId) {
        if old == new || !self.is_used(old) {
            return;
        }
        self.wake();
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
        self.wake();
        let mut dying = SmallVec::<[NodeId; 8]>::new();
        let mut next = Some(node);
        while let Some(node) = next {
            for edge in self.mark_removed(node) {
                let def = self.detach(edge);
                if !self.is_used(def) && self.op(def).may_remove() && def != spared {
                    dying.push(def);
                }
            }
            next = dying.pop();
        }
    }

    /// Removes `node` alone, whatever uses it.
    pub(super) fn erase(&mut self, node: NodeId) {
        self.wake();
        for edge in self.mark_removed(node) {
            self.detach(edge);
        }
    }

    /// Returns the edges that are still to be detached.
    fn mark_removed(&mut self, node: NodeId) -> std::ops::Range<u32> {
        let (Node { op, kind, .. }, edges) = (self.nodes[node.0].clone(), self.nodes[node.0].edges());
        if op.is_control() {
            self.cfg.take();
        }
        self.row_mut(node).remove(node, kind);
        (self.nodes[node.0].op, self.nodes[node.0].edge_count) = (Op::Removed, 0);
        self.removed += 1;
        self.revision += edges.len() as u64;
        edges
    }

    #[inline(always)]
    fn link(&mut self, edge: u32, def: NodeId) {
        self.note_edit(edge, def);
        let next = std::mem::replace(&mut self.nodes[def.0].first_use, edge);
        self.links[next as usize].previous = edge;
        self.defs[edge as usize] = def;
        let link = &mut self.links[edge as usize];
        (link.previous, link.next) = (NO_EDGE, next);
    }

    /// Returns the node that the edge read.
    #[inline(always)]
    fn unlink(&mut self, edge: u32) -> NodeId {
        self.note_edit(edge, self.defs[edge as usize]);
        self.detach(edge)
    }

    /// As [`Self::unlink`], for an edge of a node that is gone.
    #[inline(always)]
    fn detach(&mut self, edge: u32) -> NodeId {
        let (def, Link { previous, next, .. }) = (self.defs[edge as usize], self.links[edge as usize]);
        self.links[previous as usize].next = next;
        self.links[next as usize].previous = previous;
        let first = &mut self.nodes[def.0].first_use;
        *first = std::hint::select_unpredictable(*first == edge, next, *first);
        def
    }

    #[inline(always)]
    fn note_edit(&mut self, edge: u32, def: NodeId) {
        self.revision += 1;
        let user = self.links[edge as usize].user;
        self.row_mut(user).unsettled |= Row::bit(user);
        if self.cfg.get().is_some() && self.ty(user) == Type::Control && self.ty(def) == Type::Control {
            self.cfg.take();
        }
    }
}
