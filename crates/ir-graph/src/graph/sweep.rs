//! Collecting what is unreachable or unused, and renumbering what is left.

use super::{Node, Row};
use crate::{Graph, Kinds, NodeId, NodeMap, Op, Stage};

impl Graph {
    /// Removes unreachable control, and every value that no reachable control needs. A merge left with one predecessor
    /// loses its phis and, in a floating graph, goes too. Takes O(nodes + edges).
    ///
    /// Returns nodes whose inputs changed, some of which may since have been removed.
    pub fn sweep(&mut self) -> Vec<NodeId> {
        if self.swept_at == (self.revision, self.id_bound()) {
            return Vec::new();
        }
        let mut live = vec![false; self.id_bound()];
        let regions = self.reach_control(&mut live);
        let mut changed = Vec::new();
        for &region in &regions {
            self.drop_dead_predecessors(region, &live, &mut changed);
        }

        self.mark_needed(&mut live);
        for node in (0..).zip(live).filter(|&(_, is_live)| !is_live).map(|(index, _)| NodeId::new(index)) {
            if !self.is_removed(node) && !self.op(node).is_leaf() {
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
    fn mark_needed(&self, live: &mut [bool]) {
        for load in self.nodes_of(Kinds::LOAD).take_while(|_| self.has_faulting_loads) {
            live[load.index()] = self.is_faulting_load(load) & live[self.guard(load).index()];
        }
        let mut passed = Vec::new();
        for here in (0..live.len()).rev().map(NodeId::new) {
            let mut next = live[here.index()].then_some(here);
            while let Some(node) = next {
                for &input in self.inputs(node) {
                    if input > here && !live[input.index()] {
                        passed.push(input);
                    }
                    live[input.index()] = true;
                }
                next = passed.pop();
            }
        }
    }

    /// Marks the control nodes that the start reaches, and returns the regions among them, each after its dominators.
    fn reach_control(&self, reached: &mut [bool]) -> Vec<NodeId> {
        let is_region = |&node: &NodeId| matches!(self.op(node), Op::Region);
        if let Some(cfg) = self.cfg.get() {
            cfg.control().iter().for_each(|node| reached[node.index()] = true);
            return cfg.blocks().map(|block| cfg.head(block)).filter(is_region).collect();
        }

        // One pass finds what follows older nodes, as most do. Only the rest takes a search.
        let is_entered = |node: NodeId, reached: &[bool]| {
            let inputs = self.inputs(node);
            inputs.first().is_some_and(|before| reached[before.index()])
                || is_region(&node) && inputs.iter().any(|before| reached[before.index()])
        };
        let (mut found, mut missed) = (Vec::with_capacity(self.node_count() / 2), Vec::new());
        reached[Self::START.index()] = true;
        for node in self.nodes_of(Kinds::CONTROL) {
            reached[node.index()] = is_entered(node, reached);
            if reached[node.index()] { found.push(node) } else { missed.push(node) }
        }
        let mut searched = found.len();
        for node in missed {
            if !reached[node.index()] && is_entered(node, reached) {
                reached[node.index()] = true;
                found.push(node);
            }
            while let Some(&before) = found.get(searched) {
                searched += 1;
                let followers = self.users(before).filter(|&user| self.op(user).is_control());
                found.extend(followers.filter(|next| !std::mem::replace(&mut reached[next.index()], true)));
            }
        }
        found.retain(is_region);
        found
    }

    fn drop_dead_predecessors(&mut self, region: NodeId, reached: &[bool], changed: &mut Vec<NodeId>) {
        if self.inputs(region).iter().all(|predecessor| reached[predecessor.index()]) {
            return;
        }
        let phis: Vec<NodeId> = self.phis(region).collect();
        for index in (0..self.inputs(region).len()).rev() {
            if !reached[self.input(region, index).index()] {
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

    /// Has a very small graph rest, since most of its room is spare. A module may hold a great many such.
    pub(crate) fn trim(&mut self) {
        if 2 * self.id_bound() < Self::FIRST_CAPACITY {
            self.rest();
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
        for &old in &kept[2..] {
            let Node { op, ty, .. } = self.nodes[old.0];
            let node = dense.push_node(op, ty, self.inputs(old).len(), self.position(old));
            dense.defs.extend(self.inputs(old).iter().map(|&input| renamed[input]));
            if op.is_leaf() {
                dense.register_leaf(node);
            }
            if self.is_settled(old) {
                dense.row_mut(node).unsettled &= !Row::bit(node);
            }
        }
        // The lists of uses follow from their first edges, as after a rest.
        dense.links = Vec::new();
        for (edge, def) in (0..).zip(&dense.defs).skip(1) {
            dense.nodes[def.0].first_use = edge;
        }
        if self.stage != Stage::Floating {
            dense.set_schedule(self.placed().map(|node| renamed[node]).collect());
        }
        (dense.stage, dense.revision) = (self.stage, self.revision);
        (dense.has_faulting_loads, dense.has_moving_objects) = (self.has_faulting_loads, self.has_moving_objects);
        dense.tables = self.tables.take();
        *self = dense;
    }
}
