//! Copies of a function for the functions that are passed to it, as for a sort and its order.

use std::collections::VecDeque;

use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{FuncId, Graph, Kinds, Linkage, Module, NodeId, Op, Report, Type};

use crate::call_graph::CallGraph;
use crate::floating;

/// The most nodes that a function may have to be copied.
const LARGEST: usize = 2000;
/// A module may grow by this, plus a quarter of its nodes.
const MODULE_GROWTH: usize = 6000;

/// A function's parameter, by index.
type Parameter = (FuncId, u32);
/// A function, with the functions that some of its parameters are.
type Binding = (FuncId, Vec<(u32, FuncId)>);

/// Gives each call that passes a known function a copy of its callee in which that function is a constant, if the
/// callee calls it, or hands it on to one that does. Calls that pass the same functions share a copy, so a recursion
/// stays in its own. Reports `functions specialized`.
pub fn specialize(module: &mut Module, report: &mut Report) {
    let passes_function = |(_, graph): (FuncId, &Graph)| {
        let is_argument = |node| graph.users(node).any(|user| matches!(graph.op(user), Op::Call(_)));
        graph.nodes_of(Kinds::ADDRESS).any(|node| matches!(graph.op(node), Op::FuncAddr(_)) && is_argument(node))
    };
    if module.has_collector() || !module.graphs().any(passes_function) {
        return;
    }
    let calls = CallGraph::new(module);
    let called = called_parameters(module, &calls);
    let mut budget = MODULE_GROWTH + module.graphs().map(|(_, graph)| graph.node_count()).sum::<usize>() / 4;
    let mut copies: HashMap<Binding, FuncId> = HashMap::default();
    let mut callers: VecDeque<FuncId> = module.graphs().map(|(func, _)| func).filter(|&f| calls.is_live(f)).collect();
    while let Some(caller) = callers.pop_front() {
        let Some(graph) = floating(module, caller) else { continue };
        let sites: Vec<(NodeId, Binding)> =
            graph.nodes_of(Kinds::CALL).filter_map(|node| Some((node, binding(graph, node, &called)?))).collect();
        report.enter(caller);
        for (call, binding) in sites {
            if !copies.contains_key(&binding) {
                let Some(copy) = add_copy(module, &binding, &mut budget) else {
                    report.count("calls past the budget for copies", 1);
                    continue;
                };
                callers.push_back(copy);
                copies.insert(binding.clone(), copy);
            }
            if let Some((graph, _)) = module.graph_mut(caller) {
                report.remark(graph, call, || "this calls a copy that knows the functions passed to it".into());
                graph.set_op(call, Op::Call(copies[&binding]));
            }
        }
    }
    report.count("functions specialized", copies.len() as u64);
}

/// The parameters that their function calls, or hands on to another of these.
fn called_parameters(module: &Module, calls: &CallGraph) -> HashSet<Parameter> {
    let (mut pending, mut handed_on): (Vec<Parameter>, HashMap<Parameter, Vec<Parameter>>) = Default::default();
    for (func, _) in module.graphs().filter(|&(func, _)| calls.is_live(func)) {
        let Some(graph) = floating(module, func).filter(|graph| graph.node_count() <= LARGEST) else { continue };
        let parameter = |value: NodeId| match graph.op(graph.unrefined(value)) {
            Op::Param(index) if graph.ty(value) == Type::Ptr => Some((func, index)),
            _ => None,
        };
        let indirect_calls =
            graph.nodes_of(Kinds::CALL).filter(|&node| matches!(graph.op(node), Op::CallIndirect { .. }));
        pending.extend(indirect_calls.filter_map(|call| parameter(graph.operands(call)[0])));
        for &(call, callee) in calls.calls(func) {
            for (index, &argument) in (0..).zip(graph.arguments(call)) {
                if let Some(own) = parameter(argument) {
                    handed_on.entry((callee, index)).or_default().push(own);
                }
            }
        }
    }
    let mut called = HashSet::default();
    while let Some(parameter) = pending.pop() {
        called.insert(parameter);
        pending.extend(handed_on.remove(&parameter).unwrap_or_default());
    }
    called
}

/// What `node` passes, if it is a call that passes a known function for one of the `called` parameters.
fn binding(graph: &Graph, node: NodeId, called: &HashSet<Parameter>) -> Option<Binding> {
    let Op::Call(callee) = graph.op(node) else { return None };
    let bound = |(index, &argument): (u32, &NodeId)| match graph.op(graph.unrefined(argument)) {
        Op::FuncAddr(passed) if called.contains(&(callee, index)) => Some((index, passed)),
        _ => None,
    };
    let functions: Vec<(u32, FuncId)> = (0..).zip(graph.arguments(node)).filter_map(bound).collect();
    (!functions.is_empty()).then_some((callee, functions))
}

/// The copy keeps the signature and the name, which is only a label for a local function.
fn add_copy(module: &mut Module, (func, functions): &Binding, budget: &mut usize) -> Option<FuncId> {
    let body = floating(module, *func)?;
    *budget = budget.checked_sub(body.node_count())?;
    let mut graph = body.clone();
    for &(index, passed) in functions {
        let [parameter, address] = [Op::Param(index), Op::FuncAddr(passed)].map(|leaf| graph.leaf(leaf, Type::Ptr));
        graph.move_uses(parameter, address);
    }
    let original = module.function(*func).clone();
    let copy = module.declare(original.name(), original.signature().clone(), Linkage::Local);
    module.set_effects(copy, original.effects().clone());
    module.set_source_name(copy, original.source_name());
    module.define(copy, graph);
    Some(copy)
}
