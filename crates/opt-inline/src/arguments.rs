//! Constants that cross calls (Callahan, Cooper, Kennedy and Torczon, 1986).

use shoal_ir_graph::{Graph, Module, NodeId, Op, Report, Stage, Type};

use crate::call_graph::CallGraph;

/// What is passed for a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passed {
    Nothing,
    Always(Op),
    Varies,
}

/// Replaces each parameter that gets the same constant at every call, and each result that is always the same constant.
///
/// A parameter is taken to be constant until shown otherwise, so a recursive call that only hands it on does no harm.
/// Functions that nothing leads to are dropped first.
pub fn propagate_arguments(module: &mut Module, report: &mut Report) {
    let calls = CallGraph::new(module);
    // A dead caller could pass anything.
    calls.drop_dead(module);
    let mut first_param = Vec::with_capacity(module.functions().len());
    let mut passed = Vec::new();
    for (func, function) in module.functions() {
        first_param.push(passed.len());
        let is_closed = calls.knows_callers(func) && module.graph(func).is_some();
        let initial = if is_closed { Passed::Nothing } else { Passed::Varies };
        passed.extend(function.signature().params().iter().map(|_| initial));
    }
    solve(module, &calls, &first_param, &mut passed);

    let results: Vec<Option<Op>> = module.functions().map(|(func, _)| constant_result(module.graph(func)?)).collect();
    let (mut parameters, mut replaced_results) = (0, 0);
    let (graphs, symbols) = module.graphs_mut();
    for (func, graph) in graphs.into_iter().filter(|(_, graph)| graph.stage() == Stage::Floating) {
        for (index, &ty) in symbols.function(func).signature().params().iter().enumerate() {
            if let Passed::Always(constant) = passed[first_param[func.index()] + index] {
                let (param, constant) = (graph.leaf(Op::Param(index as u32), ty), graph.leaf(constant, ty));
                parameters += u64::from(graph.is_used(param));
                graph.move_uses(param, constant);
            }
        }
        for &(call, callee) in calls.calls(func) {
            if let Some((constant, result)) = results[callee.index()].and_then(|op| Some((op, graph.result(call)?))) {
                let constant = graph.leaf(constant, graph.ty(result));
                graph.replace(result, constant);
                replaced_results += 1;
            }
        }
    }
    report.count("constant parameters", parameters);
    report.count("constant results", replaced_results);
}

/// Each parameter changes at most twice, so this is linear in the arguments.
fn solve(module: &Module, calls: &CallGraph, first_param: &[usize], passed: &mut [Passed]) {
    let mut handed_on: Vec<(usize, usize)> = Vec::new();
    let mut pending: Vec<(usize, Passed)> = Vec::new();
    for (caller, graph) in module.graphs() {
        for &(call, callee) in calls.calls(caller).iter().filter(|&&(_, callee)| module.graph(callee).is_some()) {
            for (param, &argument) in (first_param[callee.index()]..).zip(graph.arguments(call)) {
                match graph.op(argument) {
                    Op::Param(index) if calls.knows_callers(caller) => {
                        handed_on.push((first_param[caller.index()] + index as usize, param));
                    }
                    _ => pending.push((param, as_constant(graph, argument).map_or(Passed::Varies, Passed::Always))),
                }
            }
        }
    }
    handed_on.sort_unstable();
    while let Some((param, value)) = pending.pop() {
        let merged = if passed[param] == Passed::Nothing || passed[param] == value { value } else { Passed::Varies };
        if std::mem::replace(&mut passed[param], merged) != merged {
            let onward = &handed_on[handed_on.partition_point(|&(from, _)| from < param)..];
            pending.extend(onward.iter().take_while(|&&(from, _)| from == param).map(|&(_, to)| (to, merged)));
        }
    }
}

/// The leaf that `value` is, if it means the same in every function.
fn as_constant(graph: &Graph, value: NodeId) -> Option<Op> {
    Some(graph.op(value)).filter(|op| matches!(op, Op::Const(_) | Op::FuncAddr(_) | Op::DataAddr(_)))
}

/// A null result is left alone: the call may be what keeps a load on it from running.
fn constant_result(graph: &Graph) -> Option<Op> {
    let mut values = crate::returns(graph).map(|exit| graph.returned(exit));
    let first = values.next()??;
    let is_address = graph.ty(first) == Type::Ptr && graph.as_const(first).is_some();
    as_constant(graph, first).filter(|_| !is_address && values.all(|value| value == Some(first)))
}
