//! Collecting what is unreachable or unused, and renumbering what is left.

use super::{Link, NO_EDGE, Node};
use crate::{Graph, NodeId, NodeMap, Op, Stage};

impl Graph {
    /// Removes unreachable control, and every value that no reachable control needs. A merge left with one predecessor
    /// loses its phis and, in a floating graph, goes too. Takes O(nodes + edges).
    ///
    /// Returns nodes whose inputs changed, some of which may since have been removed.
    pub fn sweep(&mut self) -> Vec<NodeId> {
        if self.swept_at == (self.revision, self.id_bound()) {
            return Vec::new();
        }
        let mut live = NodeMap::new(self, false);
        let reached = self.reachable_control(&mut live);
        let mut changed = Vec::new();
        let regions: Vec<NodeId> =
            reached.iter().copied().filter(|&node| matches!(self.op(node), Op::Region)).collect();
        for &region in &regions {
            self.drop_dead_predecessors(region, &live, &mut changed);
        }

        self.mark_needed(&mut live);
        for node in (0..self.id_bound()).map(NodeId::new) {
            if !live[node] && !self.is_removed(node) && !self.op(node).is_leaf() {
                self.erase(node);
            }
        }

        for region in regions {
            if self.inputs(region).len() == 1 {
                self.dissolve(region, &mut changed);
            }
        }
        self.swept_at = (self.revision, self.id_bound());
        changed
    }

    /// Adds to the reachable control what it needs. Most inputs are older than their users, so one pass from the
    /// newest node back finds them in the order in which they lie in memory.
    fn mark_needed(&self, live: &mut NodeMap<bool>) {
        let mut passed = Vec::new();
        for here in (0..self.id_bound()).rev().map(NodeId::new) {
            live[here] |= self.is_faulting_load(here) && live[self.guard(here)];
            let mut next = live[here].then_some(here);
            while let Some(node) = next {
                for &input in self.inputs(node) {
                    if !std::mem::replace(&mut live[input], true) & (input > here) {
                        passed.push(input);
                    }
                }
                next = passed.pop();
            }
        }
    }

    /// The control nodes that the start reaches, each after its dominators.
    fn reachable_control(&self, reached: &mut NodeMap<bool>) -> Vec<NodeId> {
        let mut order = Vec::with_capacity(self.node_count());
        if let Some(cfg) = self.cfg.get() {
            cfg.blocks().for_each(|block| order.extend_from_slice(cfg.chain(block)));
            order.iter().for_each(|&node| reached[node] = true);
            return order;
        }
        order.push(Self::START);
        reached[Self::START] = true;
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            done += 1;
            for user in self.users(node) {
                if self.op(user).is_control() && !std::mem::replace(&mut reached[user], true) {
                    order.push(user);
                }
            }
        }
        order
    }

    fn drop_dead_predecessors(&mut self, region: NodeId, reached: &NodeMap<bool>, changed: &mut Vec<NodeId>) {
        if self.inputs(region).iter().all(|&predecessor| reached[predecessor]) {
            return;
        }
        let phis: Vec<NodeId> = self.phis(region).collect();
        for index in (0..self.inputs(region).len()).rev() {
            if !reached[self.input(region, index)] {
                phis.iter().for_each(|&phi| self.swap_remove_input(phi, index + 1));
                self.swap_remove_input(region, index);
            }
        }
        changed.extend(phis);
        changed.push(region);
    }

    fn dissolve(&mut self, region: NodeId, changed: &mut Vec<NodeId>) {
        for phi in self.phis(region).collect::<Vec<_>>() {
            changed.extend(self.users(phi));
            self.move_uses(phi, self.operand(phi));
            self.erase(phi);
        }
        if self.stage == Stage::Floating {
            changed.extend(self.users(region));
            self.replace(region, self.control(region));
        }
    }

    /// Gives back the room that a very small graph has not used. A module may hold a great many such.
    pub(crate) fn trim(&mut self) {
        if 2 * self.id_bound() < Self::FIRST_CAPACITY {
            self.nodes.shrink_to_fit();
            self.defs.shrink_to_fit();
            self.links.shrink_to_fit();
            self.positions.shrink_to_fit();
            self.callers.shrink_to_fit();
        }
    }

    /// Renumbers the nodes without gaps, keeping their order, and drops unused leaves. Every id changes meaning.
    pub fn compact(&mut self) {
        let is_kept = |node: &NodeId| *node == Self::ANYWHERE || !self.op(*node).is_leaf() || self.is_used(*node);
        let kept: Vec<NodeId> = self.nodes().filter(is_kept).collect();
        let mut renamed = NodeMap::new(self, Self::START);
        for (index, &node) in kept.iter().enumerate() {
            renamed[node] = NodeId::new(index);
        }

        let mut dense = Self::with_capacity(kept.len() + kept.len() / 8);
        dense.positions[0] = self.positions[0];
        for &node in &kept[2..] {
            let Node { op, ty, edge_count, .. } = self.nodes[node.0];
            let first_edge = dense.defs.len() as u32;
            let user = NodeId(dense.nodes.alloc(Node::new(op, ty, first_edge, edge_count)));
            dense.positions.push(self.position(node));
            dense.defs.extend(self.inputs(node).iter().map(|&input| renamed[input]));
            dense.links.resize(dense.defs.len(), Link { user, previous: NO_EDGE, next: NO_EDGE });
            if op.is_leaf() {
                dense.leaves.insert((op, ty), user);
            }
        }
        for edge in 0..dense.defs.len() {
            dense.link(edge as u32, dense.defs[edge]);
        }

        dense.nodes.values_mut().zip(&kept).for_each(|(node, &old)| node.is_settled = self.is_settled(old));

        if self.stage != Stage::Floating {
            dense.set_schedule(self.placed().map(|node| renamed[node]).collect());
        }
        (dense.stage, dense.revision) = (self.stage, self.revision);
        (dense.has_faulting_loads, dense.has_moving_objects) = (self.has_faulting_loads, self.has_moving_objects);
        dense.tables = std::mem::take(&mut self.tables);
        *self = dense;
    }
}
