//! Putting a copy of a callee's graph in the place of a call.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Emit, FuncId, Graph, InlinedId, Module, NodeId, NodeMap, Op, Position};

/// Replaces `call` with `callee`, the body of `func`, and returns the calls in the copy.
///
/// The callee's start becomes the call's control input, as a guard and as a memory state too. The graph is left swept.
/// In the place of a tail call, the callee's returns and tail calls become the caller's own.
pub(crate) fn splice(
    module: &mut Module,
    graph: &mut Graph,
    call: NodeId,
    func: FuncId,
    callee: &Graph,
) -> Vec<NodeId> {
    let tail_return = graph.sole_user(call).filter(|_| graph.is_tail_call(call));
    let mut positions = Positions::new(module, func, graph.position(call));
    let (copies, calls) = copy_body(graph, call, callee, tail_return.is_some(), &mut positions);
    let signature = module.function(func).signature();
    if let Some(exit) = tail_return {
        graph.remove(exit);
        graph.remove(call);
        return calls;
    }
    let copy = |node: NodeId| copies[node].unwrap_or(Graph::ANYWHERE);
    let (mut ends, mut given) = (Vec::new(), Vec::new());
    for exit in crate::returns(callee) {
        let end = copy(callee.control(exit));
        ends.push(end);
        match callee.op(exit) {
            Op::TailReturn => given.extend(graph.add_results(end, signature.results())),
            _ => given.extend(callee.operands(exit).iter().map(|&value| copy(value))),
        }
    }
    let end = if let [only] = ends[..] { only } else { graph.at(call).control(Op::Region, &ends) };
    for result in graph.results(call).collect::<Vec<_>>() {
        let (ty, (index, _)) = (graph.ty(result), graph.op(result).result_place().unwrap_or_default());
        let values: Vec<NodeId> = given.iter().skip(index).step_by(signature.results().len()).copied().collect();
        let value = match values[..] {
            [] => graph.constant(ty, 0),
            [only] => only,
            _ => graph.at(call).phi(ty, end, &values),
        };
        graph.replace(result, value);
    }
    graph.replace(call, end);
    if ends.is_empty() {
        graph.sweep();
    }
    calls
}

/// Turns the callee's positions into the caller's, which lie in one more inlined call.
struct Positions<'m> {
    module: &'m mut Module,
    /// The call that is being inlined.
    outermost: InlinedId,
    /// The copy of each call that the callee had inlined.
    copies: HashMap<InlinedId, InlinedId>,
}

impl<'m> Positions<'m> {
    fn new(module: &'m mut Module, callee: FuncId, call: Position) -> Self {
        Self { outermost: module.add_inlined_call(callee, call), module, copies: HashMap::default() }
    }

    #[inline]
    fn in_caller(&mut self, position: Position) -> Position {
        position.within(Some(position.inlined().map_or(self.outermost, |inner| self.copy_of(inner))))
    }

    /// It recurses to `InlinedCall::MAX_DEPTH` at most.
    fn copy_of(&mut self, id: InlinedId) -> InlinedId {
        if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let call = self.module.inlined_calls()[id.index()];
        let position = self.in_caller(call.position());
        let copy = self.module.add_inlined_call(call.callee(), position);
        self.copies.insert(id, copy);
        copy
    }
}

fn copy_body(
    graph: &mut Graph,
    call: NodeId,
    callee: &Graph,
    keeps_returns: bool,
    positions: &mut Positions<'_>,
) -> (NodeMap<Option<NodeId>>, Vec<NodeId>) {
    let mut copies = NodeMap::new(callee, None);
    let (mut inputs, mut late_edges, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for node in callee.nodes() {
        copies[node] = Some(match callee.op(node) {
            op if op.is_return() && !keeps_returns => continue,
            op if op.is_leaf() && !callee.is_used(node) => continue,
            Op::Start => graph.control(call),
            Op::Param(index) => graph.arguments(call)[index as usize],
            op => {
                inputs.clear();
                for (index, &input) in callee.inputs(node).iter().enumerate() {
                    late_edges.extend(copies[input].is_none().then_some((node, index)));
                    inputs.push(copies[input].unwrap_or(Graph::ANYWHERE));
                }
                let op = graph.import_op(callee, op);
                let copy = graph.add(op, callee.ty(node), &inputs, positions.in_caller(callee.position(node)));
                calls.extend(op.is_call().then_some(copy));
                copy
            }
        });
    }
    for (node, index) in late_edges {
        if let (Some(user), Some(input)) = (copies[node], copies[callee.input(node, index)]) {
            graph.set_input(user, index, input);
        }
    }
    (copies, calls)
}
