//! Summaries of what each function reads and writes.

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{Classes, Effects, FuncId, Graph, Kinds, Module, Op, Report, Stage};

use crate::call_graph::CallGraph;

/// Gives each function with a body the alias classes that it reads and writes, and says if it always returns.
///
/// Functions that call each other share a summary. A function with a loop or a recursive call may never return.
pub fn summarize_effects(module: &mut Module, report: &mut Report) {
    let calls = CallGraph::new(module);
    let mut harmless = 0;
    for group in calls.bottom_up() {
        if module.graph(group[0]).is_none() {
            continue;
        }
        // Calls within the group then add nothing of their own.
        group.iter().for_each(|&func| module.set_effects(func, Effects::pure()));
        let effects = summarize(module, &group, calls.is_recursive(&group));
        harmless += if effects.writes().is_empty() { group.len() as u64 } else { 0 };
        group.iter().for_each(|&func| module.set_effects(func, effects.clone()));
    }
    report.count("functions that write nothing", harmless);
}

fn summarize(module: &Module, group: &[FuncId], is_recursive: bool) -> Effects {
    let (mut reads, mut writes, mut returns) = (Classes::default(), Classes::default(), !is_recursive);
    for graph in group.iter().filter_map(|&func| module.graph(func)) {
        let is_fixed = graph.stage() == Stage::Fixed;
        for node in graph.nodes_of(Kinds::LOAD | Kinds::EFFECT | Kinds::TRAP) {
            returns &= !graph.op(node).may_fault();
            match graph.op(node) {
                Op::Load(access) if is_fixed || graph.state(node) != Graph::ANYWHERE => reads.insert(access.class()),
                Op::Store(access) => writes.insert(access.class()),
                Op::MaskedLoad(access, _) => reads.insert(access.class()),
                op if let Some(class) = op.touched_class() => {
                    reads.insert(class);
                    writes.insert(class);
                }
                Op::Call(callee) => {
                    let effects = module.function(callee).effects();
                    reads.insert_all(effects.reads());
                    writes.insert_all(effects.writes());
                    returns &= effects.always_returns();
                }
                Op::CallIndirect { .. } => return Effects::unknown(),
                Op::Trap(_) => returns = false,
                _ => {}
            }
        }
        returns = returns && !has_cycle(graph);
    }
    Effects::new(reads, writes, returns)
}

fn has_cycle(graph: &Graph) -> bool {
    crate::cost::may_loop(graph) && {
        let cfg = Cfg::new(graph);
        cfg.blocks().any(|block| cfg.predecessors(block).iter().any(|&from| from >= block))
    }
}
