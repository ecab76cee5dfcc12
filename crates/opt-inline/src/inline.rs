//! Choosing the calls to inline.

use std::cell::LazyCell;
use std::collections::VecDeque;

use shoal_ir_graph::{FuncId, Graph, Kinds, Module, NodeId, Op, Report, Symbols};

use crate::call_graph::CallGraph;
use crate::cold::{cold_calls, may_have_cold_code};
use crate::cost::{self, Callee, Heat};
use crate::splice::splice;
use crate::{direct, floating};

/// A function may grow by this, plus twice its size.
const FUNCTION_GROWTH: usize = 400;
/// A module may grow by this, plus a quarter of its nodes.
const MODULE_GROWTH: usize = 4000;
/// A function takes in its sole callees until it has this many nodes. Larger ones allocate registers badly and slowly.
const MERGED_NODES: usize = 2000;

/// Inlines small functions, callees before their callers.
///
/// A larger callee qualifies in a loop, with constant arguments, or if it takes or returns a fresh object. On a cold
/// path only one that is no larger than its call does. A caller that is itself small enough to be inlined is first
/// given to `clean_up`; all others are left for a later pass to simplify.
pub fn inline(module: &mut Module, report: &mut Report, mut clean_up: impl FnMut(&mut Graph, &Symbols, &mut Report)) {
    if module.has_collector() {
        return;
    }
    let calls = CallGraph::new(module);
    let nodes: usize = module.graphs().map(|(_, graph)| graph.node_count()).sum();
    let (budget, eagerness) = (MODULE_GROWTH + nodes / 4, cost::eagerness(nodes));
    let mut inliner = Inliner { callees: vec![None; module.functions().len()], budget, eagerness };
    let mut inlined = 0;
    for group in calls.bottom_up() {
        let is_recursive = calls.is_recursive(&group);
        for func in group {
            if floating(module, func).is_none() {
                continue;
            }
            let Some(mut graph) = module.take_graph(func) else { continue };
            report.enter(func);
            let heat = if is_recursive { Heat::InRecursion } else { Heat::Plain };
            let sites = inliner.sites(&graph, calls.calls(func), heat);
            let count = inliner.expand(module, func, &mut graph, sites, report);
            let is_called = calls.times_called(func) > 0 || !calls.knows_callers(func);
            if count > 0 && is_called && graph.total_instructions() <= cost::LARGEST {
                clean_up(&mut graph, module, report);
            }
            inliner.callees[func.index()] = if is_recursive { None } else { Callee::new(&graph) };
            inlined += count;
            module.define(func, graph);
        }
    }
    report.count("calls inlined", inlined);
}

struct Inliner {
    /// The functions that are done and may be inlined.
    callees: Vec<Option<Callee>>,
    /// How much the module may yet grow.
    budget: usize,
    eagerness: f32,
}

impl Inliner {
    /// The calls that may be worth inlining, the most frequent first.
    fn sites(&self, graph: &Graph, calls: &[(NodeId, FuncId)], heat: Heat) -> VecDeque<(NodeId, Heat)> {
        let candidates = || {
            let with_callee = calls.iter().filter_map(|&(call, callee)| Some((call, self.callees[callee.index()]?)));
            with_callee.filter(|(call, callee)| callee.is_worth_inlining(graph, *call, Heat::InLoop, self.eagerness))
        };
        let sites = || candidates().map(|(call, _)| call);
        if candidates().all(|(_, callee)| callee.is_tiny()) || !cost::may_loop(graph) && !may_have_cold_code(graph) {
            return sites().map(|call| (call, heat)).collect();
        }
        cost::ranked(graph, sites(), heat).into()
    }

    /// Returns how many calls were inlined.
    fn expand(
        &mut self,
        module: &mut Module,
        caller: FuncId,
        graph: &mut Graph,
        mut sites: VecDeque<(NodeId, Heat)>,
        report: &mut Report,
    ) -> u64 {
        if sites.is_empty() {
            return 0;
        }
        let mut room = FUNCTION_GROWTH + 2 * graph.total_instructions();
        let mut count = 0;
        let first_copy = graph.id_bound();
        while let Some((call, heat)) = sites.pop_front() {
            let Op::Call(func) = graph.op(call) else { continue };
            let Some(callee) = self.callees[func.index()] else { continue };
            // A call that came with a copy always pays, or a function that is passed to itself would never end.
            let is_free = callee.is_tiny() && call.index() < first_copy;
            let growth = if is_free { 0 } else { callee.size + 1 };
            if growth > room.min(self.budget) || !callee.is_worth_inlining(graph, call, heat, self.eagerness) {
                continue;
            }
            let Some(body) = module.take_graph(func) else { continue };
            (room, self.budget, count) = (room - growth, self.budget - growth, count + 1);
            report.remark_inlined(graph, call, || format!("inlined `{}`", module.function(func).name()));
            let copies = splice(module, graph, call, func, &body);
            let cold = LazyCell::new(|| cold_calls(&body));
            for (original, copied) in body.nodes_of(Kinds::CALL).zip(copies) {
                let call = direct::make_direct(graph, module, caller, copied).unwrap_or(copied);
                if call != copied || heat == Heat::InLoop {
                    sites.push_back((call, if cold.contains(&original) { Heat::Cold } else { heat }));
                }
            }
            module.define(func, body);
        }
        count
    }
}

/// Moves each function that is called from just one place to that place, unless that is cold, while the caller stays
/// of moderate size.
///
/// It works from the callers down, so that no body is copied twice, however long a chain of such functions is.
/// Functions that nothing leads to are dropped first.
pub fn inline_sole_callees(module: &mut Module, report: &mut Report) {
    if module.has_collector() {
        return;
    }
    let calls = CallGraph::new(module);
    // A dead function may call a sole callee too, and must not be left to refer to one without a body.
    calls.drop_dead(module);
    let sole = sole_callees(module, &calls);
    let is_sole = |func: FuncId| sole[func.index()];
    let mut inlined = 0;
    for func in calls.bottom_up().into_iter().rev().flatten() {
        let mut pending: VecDeque<NodeId> =
            calls.calls(func).iter().filter(|&&(_, callee)| is_sole(callee)).map(|&(call, _)| call).collect();
        if pending.is_empty() || floating(module, func).is_none() {
            continue;
        }
        let Some(mut graph) = module.take_graph(func) else { continue };
        report.enter(func);
        while let Some(call) = pending.pop_front() {
            let Op::Call(callee) = graph.op(call) else { continue };
            let fits =
                floating(module, callee).is_some_and(|body| graph.node_count() + body.node_count() <= MERGED_NODES);
            if let Some(body) = (is_sole(callee) && fits).then(|| module.take_graph(callee)).flatten() {
                report.remark_inlined(&graph, call, || {
                    format!("inlined `{}`, its only call", module.function(callee).name())
                });
                for copied in splice(module, &mut graph, call, callee, &body) {
                    pending.push_back(direct::make_direct(&mut graph, module, func, copied).unwrap_or(copied));
                }
                inlined += 1;
            }
        }
        module.define(func, graph);
    }
    report.count("calls inlined", inlined);
}

/// For each function, whether it has just one call, and that is not cold.
fn sole_callees(module: &Module, calls: &CallGraph) -> Vec<bool> {
    let mut sole: Vec<bool> =
        module.functions().map(|(func, _)| calls.knows_callers(func) && calls.times_called(func) == 1).collect();
    for (func, graph) in module.graphs() {
        let is_candidate = |&(_, callee): &(NodeId, FuncId)| sole[callee.index()] && module.graph(callee).is_some();
        if graph.node_count() <= MERGED_NODES && calls.calls(func).iter().any(is_candidate) {
            for call in cold_calls(graph) {
                if let Op::Call(callee) = graph.op(call) {
                    sole[callee.index()] = false;
                }
            }
        }
    }
    sole
}
