//! Putting a copy of a callee's graph in the place of a call.

use shoal_ir_graph::{Emit, Graph, NodeId, NodeMap, Op};

/// Replaces `call` with the body of `callee`, and returns the calls in the copy.
///
/// The callee's start becomes the call's control input, as a guard and as a memory state too. The graph is left swept.
pub(crate) fn splice(graph: &mut Graph, call: NodeId, callee: &Graph) -> Vec<NodeId> {
    let (copies, calls) = copy_body(graph, call, callee);
    let copy = |node: NodeId| copies[node].unwrap_or(Graph::ANYWHERE);
    let exits: Vec<NodeId> = crate::returns(callee).collect();
    let ends: Vec<NodeId> = exits.iter().map(|&exit| copy(callee.control(exit))).collect();
    let end = if let [only] = ends[..] { only } else { graph.at(call).control(Op::Region, &ends) };
    if let Some(result) = graph.result(call) {
        let ty = graph.ty(result);
        let values: Vec<NodeId> = exits.iter().filter_map(|&exit| callee.returned(exit)).map(copy).collect();
        let value = match values[..] {
            [] => graph.constant(ty, 0),
            [only] => only,
            _ => graph.at(call).phi(ty, end, &values),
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
            Op::Start => graph.control(call),
            Op::Param(index) => graph.arguments(call)[index as usize],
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
