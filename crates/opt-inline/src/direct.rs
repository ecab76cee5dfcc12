//! Calls of function values that are known.

use shoal_ir_graph::{Emit, FuncId, Graph, Kinds, Module, NodeId, Op, Report, Stage, Symbols};

/// Turns each indirect call of a function's address into a direct one, if the signatures agree.
pub fn make_calls_direct(module: &mut Module, report: &mut Report) {
    let (graphs, symbols) = module.graphs_mut();
    let mut count = 0;
    for (func, graph) in graphs.into_iter().filter(|(_, graph)| graph.stage() == Stage::Floating) {
        let calls: Vec<NodeId> =
            graph.nodes_of(Kinds::CALL).filter(|&node| matches!(graph.op(node), Op::CallIndirect { .. })).collect();
        count += calls.into_iter().filter_map(|call| make_direct(graph, symbols, func, call)).count();
    }
    report.count("calls made direct", count as u64);
}

/// The direct call that has replaced `call`, if one could.
pub(crate) fn make_direct(graph: &mut Graph, symbols: &Symbols, caller: FuncId, call: NodeId) -> Option<NodeId> {
    let (Op::CallIndirect { variadic }, [control, callee, arguments @ ..]) = (graph.op(call), graph.inputs(call))
    else {
        return None;
    };
    let Op::FuncAddr(func) = graph.op(graph.unrefined(*callee)) else { return None };
    let signature = symbols.function(func).signature();
    let fixed = if variadic { signature.params().len() } else { arguments.len() };
    let agrees = variadic == signature.is_variadic()
        && arguments.iter().take(fixed).map(|&argument| graph.ty(argument)).eq(signature.params().iter().copied())
        && graph.results_fit(call, signature.results())
        && (!graph.is_tail_call(call) || signature.results() == symbols.function(caller).signature().results());
    if !agrees || graph.is_tail_call(call) && symbols.as_intrinsic(func).is_some() {
        return None;
    }
    let inputs: Vec<NodeId> = [control].into_iter().chain(arguments).copied().collect();
    let direct = graph.at(call).control(Op::Call(func), &inputs);
    graph.replace(call, direct);
    Some(direct)
}
