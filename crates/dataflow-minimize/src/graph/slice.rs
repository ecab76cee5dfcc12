//! The part of a graph that the suspects can affect, as a system of equations.

use shoal_ir_graph::{Cond, FloatCond, Graph, NodeId, NodeMap, Op, Type};

use crate::{Child, Equations};

/// The suspects, the floating values that follow from them, and the floating values that all those read.
pub(super) struct Slice {
    /// Each after its inputs, unless it is a phi.
    nodes: Vec<NodeId>,
    indices: NodeMap<u32>,
    /// Whether a node may have a twin. The others equal only themselves, and what they read is not followed.
    may_merge: NodeMap<bool>,
    /// The children of node `n` are `children[bounds[n]..bounds[n + 1]]`, as they were before any merging.
    children: Vec<u32>,
    bounds: Vec<u32>,
}

const UNSEEN: u32 = u32::MAX;
const OPEN: u32 = u32::MAX - 1;

impl Slice {
    pub(super) fn around(graph: &Graph, suspects: &[NodeId]) -> Self {
        let (indices, may_merge) = (NodeMap::new(graph, UNSEEN), NodeMap::new(graph, false));
        let mut slice = Self { nodes: Vec::new(), indices, may_merge, children: Vec::new(), bounds: vec![0] };
        let mut roots = slice.mark_followers(graph, suspects);
        roots.extend(suspects.iter().flat_map(|&phi| graph.inputs(phi)));
        slice.number_inputs_first(graph, roots);
        for &node in &slice.nodes {
            let inputs = if slice.may_merge[node] { graph.inputs(node) } else { &[] };
            slice.children.extend(inputs.iter().map(|&input| slice.indices[child(graph, node, input)]));
            slice.bounds.push(slice.children.len() as u32);
        }
        slice
    }

    /// Returns the suspects and what follows from them.
    fn mark_followers(&mut self, graph: &Graph, suspects: &[NodeId]) -> Vec<NodeId> {
        suspects.iter().for_each(|&phi| self.may_merge[phi] = true);
        let mut marked = suspects.to_vec();
        let mut next = 0;
        while let Some(&node) = marked.get(next) {
            let floating = graph.users(node).filter(|&user| graph.op(user).may_reorder());
            marked.extend(floating.filter(|&user| !std::mem::replace(&mut self.may_merge[user], true)));
            next += 1;
        }
        marked
    }

    fn number_inputs_first(&mut self, graph: &Graph, mut stack: Vec<NodeId>) {
        while let Some(&node) = stack.last() {
            if self.indices[node] == UNSEEN && graph.op(node).may_reorder() {
                (self.indices[node], self.may_merge[node]) = (OPEN, true);
                stack.extend(graph.inputs(node).iter().filter(|&&input| self.indices[input] == UNSEEN));
                continue;
            }
            stack.pop();
            if self.indices[node] >= OPEN {
                self.indices[node] = self.nodes.len() as u32;
                self.nodes.push(node);
            }
        }
    }

    pub(super) fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    pub(super) fn index_of(&self, node: NodeId) -> usize {
        self.indices[node] as usize
    }

    /// The index of the child at each input of the node at `index`.
    pub(super) fn children(&self, index: usize) -> &[u32] {
        &self.children[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    pub(super) fn equations<'a>(&'a self, graph: &'a Graph) -> impl Equations + 'a {
        System { slice: self, graph }
    }
}

/// What `reader` is taken to read. A refinement of an address, or of a load's index, may be all that keeps a load below
/// the test that makes it safe, so those are not looked through.
fn child(graph: &Graph, reader: NodeId, input: NodeId) -> NodeId {
    let holds_a_load =
        graph.ty(input) == Type::Ptr || graph.ty(reader) == Type::Ptr || matches!(graph.op(reader), Op::Load(_));
    if holds_a_load { input } else { graph.unrefined(input) }
}

struct System<'a> {
    slice: &'a Slice,
    graph: &'a Graph,
}

impl Equations for System<'_> {
    type Head = (Op, Type);

    fn count(&self) -> usize {
        self.slice.nodes.len()
    }

    fn head(&self, index: usize) -> Option<(Op, Type)> {
        let node = self.slice.nodes[index];
        self.slice.may_merge[node].then(|| (self.graph.op(node), self.graph.ty(node)))
    }

    /// A phi's region, a guard and a memory state are children like any other, and equal only themselves.
    fn children(&self, index: usize) -> impl Iterator<Item = Child> {
        self.slice.children(index).iter().map(|&child| Child::of(child as usize))
    }

    fn commuting_children(&self, index: usize) -> usize {
        match self.graph.op(self.slice.nodes[index]) {
            Op::Binary(operation) if operation.is_commutative() => 2,
            Op::Compare(Cond::Eq | Cond::Ne) | Op::FloatCompare(FloatCond::Eq | FloatCond::Ne) => 2,
            _ => 0,
        }
    }
}
