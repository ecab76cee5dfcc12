//! Putting a copy of a callee's graph in the place of a call.

use shoal_ir_graph::{Graph, NodeId, NodeMap, Op, Type};

/// Replaces `call` with the body of `callee`, and returns the calls in the copy.
///
/// The callee's start becomes the call's control input, as a guard and as a memory state too. The graph is left swept.
pub(crate) fn splice(graph: &mut Graph, call: NodeId, callee: &Graph) -> Vec<NodeId> {
    let (copies, calls) = copy_body(graph, call, callee);
    let copy = |node: NodeId| copies[node].unwrap_or(Graph::ANYWHERE);
    let exits: Vec<&[NodeId]> = crate::returns(callee).map(|exit| callee.inputs(exit)).collect();
    let position = graph.position(call);

    let ends: Vec<NodeId> = exits.iter().map(|exit| copy(exit[0])).collect();
    let end = if let [only] = ends[..] { only } else { graph.add(Op::Region, Type::Control, &ends, position) };
    if let Some(result) = graph.result(call) {
        let values = exits.iter().map(|exit| copy(exit[1]));
        let value = match exits[..] {
            [] => graph.constant(graph.ty(result), 0),
            [only] => copy(only[1]),
            _ => graph.add(Op::Phi, graph.ty(result), &[end].into_iter().chain(values).collect::<Vec<_>>(), position),
        };
        graph.replace(result, value);
    }
    graph.replace(call, end);
    if exits.is_empty() {
        graph.sweep();
    }
    calls
}

fn copy_body(graph: &mut Graph, call: NodeId, callee: &Graph) -> (NodeMap<Option<NodeId>>, Vec<NodeId>) {
    let mut copies = NodeMap::new(callee, None);
    let (mut inputs, mut late_edges, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for node in callee.nodes() {
        copies[node] = Some(match callee.op(node) {
            Op::Return => continue,
            op if op.is_leaf() && !callee.is_used(node) => continue,
            Op::Start => graph.input(call, 0),
            Op::Param(index) => graph.input(call, 1 + index as usize),
            op => {
                inputs.clear();
                for (index, &input) in callee.inputs(node).iter().enumerate() {
                    late_edges.extend(copies[input].is_none().then_some((node, index)));
                    inputs.push(copies[input].unwrap_or(Graph::ANYWHERE));
                }
                let op = graph.import_op(callee, op);
                let copy = graph.add(op, callee.ty(node), &inputs, callee.position(node));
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
