//! The control edges, turned forward and searched from the start.

use crate::{Graph, Kinds, NodeId, Op};

pub(super) struct Flow {
    /// For a control node: [`WITHIN_BLOCK`] and the next one, or else where its exits are listed.
    next: Vec<u32>,
    /// Lists of the heads that follow a block, each after its length. The first is empty.
    exits: Vec<NodeId>,
}

const WITHIN_BLOCK: u32 = 1 << 31;

/// A block that has been found.
#[derive(Clone, Copy)]
pub(super) struct Chain {
    /// Where its control nodes are, among those found.
    pub(super) start: u32,
    pub(super) end: u32,
    /// For [`Flow::exits`].
    pub(super) exits: u32,
}

impl Flow {
    pub(super) fn new(graph: &Graph) -> Self {
        let (mut next, mut exits) = (vec![0; graph.id_bound()], Vec::with_capacity(graph.id_bound() / 2));
        let mut list = |count: usize, head: NodeId| {
            exits.push(NodeId::new(count));
            exits.extend(std::iter::repeat_n(head, count));
            (exits.len() - count - 1) as u32
        };
        list(0, Graph::START);
        for node in graph.nodes_of(Kinds::EFFECT | Kinds::TEST | Kinds::RETURN | Kinds::TRAP) {
            next[graph.control(node).index()] = WITHIN_BLOCK | node.index() as u32;
        }
        for region in graph.nodes_of(Kinds::REGION) {
            let place = list(1, region);
            graph.inputs(region).iter().for_each(|end| next[end.index()] = place);
        }
        for test in graph.nodes_of(Kinds::TEST) {
            let arms = if let Op::Switch(table) = graph.op(test) { graph.switch_table(table).arm_count() } else { 2 };
            next[test.index()] = list(arms as usize, Graph::START);
        }
        for arm in graph.nodes_of(Kinds::ARM) {
            // An arm of a test that has been folded stays until the next sweep.
            if let (Op::Arm(index), &[test]) = (graph.op(arm), graph.inputs(arm))
                && matches!(graph.op(test), Op::Branch(_) | Op::Switch(_))
            {
                exits[(next[test.index()] + 1 + index) as usize] = arm;
            }
        }
        Self { next, exits }
    }

    /// The heads of the blocks that follow a chain.
    #[inline]
    pub(super) fn exits(&self, place: u32) -> &[NodeId] {
        let place = place as usize;
        &self.exits[place + 1..place + 1 + self.exits[place].index()]
    }

    /// The reachable control nodes, and the blocks that they form, in reverse postorder.
    pub(super) fn search(&self) -> (Vec<NodeId>, Vec<Chain>) {
        let mut found = Vec::with_capacity(self.next.len() / 2);
        let (mut order, mut path) = (Vec::with_capacity(self.exits.len()), Vec::with_capacity(64));
        let mut seen = vec![false; self.next.len()];
        seen[Graph::START.index()] = true;
        let mut chain = self.gather(Graph::START, &mut found);
        let mut unvisited = self.exits(chain.exits);
        loop {
            // The last arm is searched first, so that the first comes first in the result.
            if let Some(&head) = unvisited.split_off_last() {
                if !std::mem::replace(&mut seen[head.index()], true) {
                    path.push((chain, unvisited));
                    chain = self.gather(head, &mut found);
                    unvisited = self.exits(chain.exits);
                }
            } else {
                order.push(chain);
                let Some(resumed) = path.pop() else { break };
                (chain, unvisited) = resumed;
            }
        }
        order.reverse();
        (found, order)
    }

    /// Adds the control nodes of the block at `head` to `found`.
    #[inline(always)]
    fn gather(&self, head: NodeId, found: &mut Vec<NodeId>) -> Chain {
        let (start, mut node) = (found.len() as u32, head);
        loop {
            found.push(node);
            let next = self.next[node.index()];
            if next & WITHIN_BLOCK == 0 {
                return Chain { start, end: found.len() as u32, exits: next };
            }
            node = NodeId::new((next ^ WITHIN_BLOCK) as usize);
        }
    }
}
