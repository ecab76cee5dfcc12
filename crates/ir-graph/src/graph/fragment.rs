//! Copying a piece of the control flow, as peeling, unrolling and jump threading do.

use smallvec::SmallVec;

use crate::analysis::Schedule;
use crate::hash::{HashMap, HashSet};
use crate::{BlockId, Graph, NodeId, Op, Role, Type, Use};

/// Blocks of a floating graph with one way in, whose values reach the rest only through phis, so that they can be copied.
#[derive(Clone, Debug)]
pub struct Fragment {
    /// All but the head and its phis, each node after its inputs except along the back edge of an inner loop.
    nodes: Vec<NodeId>,
    /// The headers of inner loops, and their phis.
    cyclic: Vec<NodeId>,
    /// The arms that lead out, each with the region where its copies meet.
    exits: Vec<(NodeId, NodeId)>,
    merges: Vec<NodeId>,
}

impl Fragment {
    /// Puts a region after each way out of `blocks`, and routes every use from outside through phis.
    ///
    /// `blocks` are in order. The first begins with a region and dominates the rest, and they are left only through
    /// arms. `schedule` is the plain one of a swept graph. One schedule serves several
    /// fragments, if all are enclosed before any other edit and none begins at another's [`Self::merges`].
    /// Sweep the graph when done, which also dissolves regions that got no copy.
    pub fn enclose(graph: &mut Graph, schedule: &Schedule, blocks: &[BlockId]) -> Self {
        let cfg = schedule.cfg();
        let head = cfg.head(blocks[0]);
        let mut members: HashSet<NodeId> = graph.phis(head).chain([head]).collect();
        let mut defs: Vec<NodeId> = [head].into_iter().chain(graph.phis(head)).collect();
        let first_copied = defs.len();
        let mut repair =
            Repair { schedule, blocks, entries: HashMap::default(), phis: HashMap::default(), merges: Vec::new() };
        let (mut exits, mut cyclic) = (Vec::new(), Vec::new());
        for &block in blocks {
            if block != blocks[0] && cfg.predecessors(block).iter().any(|&from| from >= block) {
                let is_merge = |node: &&NodeId| matches!(graph.op(**node), Op::Region | Op::Phi);
                cyclic.extend(schedule.nodes(block).iter().take_while(is_merge));
            }
            take_in(graph, schedule.nodes(block), &mut members, &mut defs);
            for &outside in cfg.successors(block).iter().filter(|next| blocks.binary_search(next).is_err()) {
                let arm = cfg.head(outside);
                members.insert(arm);
                defs.push(arm);
                if graph.arm_trap(arm).is_some() {
                    take_in(graph, schedule.nodes(outside), &mut members, &mut defs);
                } else {
                    let region = graph.add(Op::Region, Type::Control, &[], graph.position(arm));
                    graph.move_uses(arm, region);
                    graph.push_input(region, arm);
                    members.insert(region);
                    repair.entries.insert(outside, region);
                    exits.push((arm, region));
                }
            }
        }

        // A phi of the head reads its input in a predecessor, which may lie outside though the head dominates it.
        let comes_around = |edge: &Use| {
            let Role::Merged(way) = graph.role(*edge) else { return false };
            graph.region_of(edge.user) == head && blocks.binary_search(&cfg.predecessors(blocks[0])[way]).is_err()
        };
        let is_outside = |edge: &Use| !members.contains(&edge.user) || comes_around(edge);
        let outside = |&def: &NodeId| graph.uses(def).filter(is_outside).collect::<Vec<Use>>();
        for edge in defs.iter().flat_map(outside).collect::<Vec<Use>>() {
            repair.reroute(graph, edge);
        }
        Self { nodes: defs.split_off(first_copied), cyclic, exits, merges: repair.merges }
    }

    /// The regions, beyond those made for the exits, that [`Self::enclose`] gave new phis or other new uses.
    pub fn merges(&self) -> &[NodeId] {
        &self.merges
    }

    /// How many nodes a copy adds, at most.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Adds a copy whose exits join the original's.
    ///
    /// `names` comes with a stand-in for the head and each of its phis, and leaves with the copy of every node. The
    /// edges back to the head are the caller's to connect. Each arm of `taken` has its test deleted in the copy; the
    /// test's other arms must lead out.
    pub fn copy(&self, graph: &mut Graph, names: &mut HashMap<NodeId, NodeId>, taken: &[NodeId]) {
        let mut dropped: HashSet<NodeId> = taken.iter().map(|&arm| graph.test_of(arm)).collect();
        let name = |names: &HashMap<NodeId, NodeId>, node: NodeId| names.get(&node).copied().unwrap_or(node);
        for &node in &self.nodes {
            if taken.contains(&node) {
                names.insert(node, name(names, graph.control(graph.test_of(node))));
            } else if dropped.contains(&node) || graph.op(node).is_control() && dropped.contains(&graph.control(node)) {
                dropped.insert(node);
            } else {
                let inputs: SmallVec<[NodeId; 4]> =
                    graph.inputs(node).iter().map(|&input| name(names, input)).collect();
                names.insert(node, graph.add(graph.op(node), graph.ty(node), &inputs, graph.position(node)));
            }
        }
        for &node in &self.cyclic {
            for index in 0..graph.inputs(node).len() {
                graph.set_input(names[&node], index, name(names, graph.input(node, index)));
            }
        }
        for &(arm, region) in self.exits.iter().filter(|(arm, _)| !dropped.contains(arm)) {
            graph.push_input(region, names[&arm]);
            for phi in graph.phis(region).collect::<SmallVec<[NodeId; 8]>>() {
                graph.push_input(phi, name(names, graph.operand(phi)));
            }
        }
    }
}

/// Makes members of those `nodes` that read one.
fn take_in(graph: &Graph, nodes: &[NodeId], members: &mut HashSet<NodeId>, in_order: &mut Vec<NodeId>) {
    for &node in nodes {
        if graph.inputs(node).iter().any(|input| members.contains(input)) && members.insert(node) {
            in_order.push(node);
        }
    }
}

struct Repair<'a> {
    schedule: &'a Schedule,
    blocks: &'a [BlockId],
    /// The region that now begins each exit block.
    entries: HashMap<BlockId, NodeId>,
    /// The phi that carries a value into a block.
    phis: HashMap<(NodeId, BlockId), NodeId>,
    merges: Vec<NodeId>,
}

impl Repair<'_> {
    fn reroute(&mut self, graph: &mut Graph, Use { user, index }: Use) {
        let cfg = self.schedule.cfg();
        let Some(mut block) = self.schedule.block_of(user) else { return };
        if matches!(graph.op(user), Op::Phi) {
            block = cfg.predecessors(block)[index - 1];
        }
        let (def, mut unfilled) = (graph.input(user, index), Vec::new());
        let outer = match graph.ty(def) {
            Type::Control => self.region_of(self.first_outside(block)),
            _ => self.carrier(graph, def, block, &mut unfilled),
        };
        graph.set_input(user, index, outer);
        while let Some((phi, merge)) = unfilled.pop() {
            for &predecessor in cfg.predecessors(merge) {
                let value = self.carrier(graph, def, predecessor, &mut unfilled);
                graph.push_input(phi, value);
            }
        }
    }

    /// The phi that holds `value` in `block`.
    fn carrier(
        &mut self,
        graph: &mut Graph,
        value: NodeId,
        block: BlockId,
        unfilled: &mut Vec<(NodeId, BlockId)>,
    ) -> NodeId {
        let first = self.first_outside(block);
        let region = self.region_of(first);
        *self.phis.entry((value, first)).or_insert_with(|| {
            let phi = graph.add(Op::Phi, graph.ty(value), &[region], graph.position(value));
            if self.entries.contains_key(&first) {
                graph.push_input(phi, value)
            } else {
                unfilled.push((phi, first))
            }
            phi
        })
    }

    /// The dominator of `block` that lies just outside: an exit, or a merge of several.
    fn first_outside(&self, block: BlockId) -> BlockId {
        let dominators = self.schedule.cfg().dominators();
        let is_beyond =
            |block: BlockId| dominators.dominates(self.blocks[0], block) && self.blocks.binary_search(&block).is_err();
        dominators.nearest(block, |block| !dominators.parent(block).is_some_and(is_beyond))
    }

    fn region_of(&mut self, block: BlockId) -> NodeId {
        self.entries.get(&block).copied().unwrap_or_else(|| {
            let merge = self.schedule.cfg().head(block);
            self.merges.extend((!self.merges.contains(&merge)).then_some(merge));
            merge
        })
    }
}
