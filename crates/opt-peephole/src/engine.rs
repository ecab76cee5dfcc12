//! The rounds of rewriting: values first, on a snapshot of the control flow, then the edits to control.

use shoal_ir_graph::analysis::{Cfg, inputs_first};
use shoal_ir_graph::{Graph, NodeId, Op, Report, Symbols};

use crate::divisions::Divisions;
use crate::memory::{Memory, remove_dead_effects};
use crate::rewriter::Rewriter;
use crate::rules;

/// A round costs a sweep of the graph, and only a chain of tests that each decide the next needs many.
/// [`crate::propagate_constants`] follows such a chain in one go.
const MAX_ROUNDS: usize = 12;

pub(crate) fn run(graph: &mut Graph, symbols: &Symbols, report: &mut Report, seed: Option<u64>) {
    let mut cx = Rewriter::new(graph);
    let mut agenda: Option<Vec<NodeId>> = None;
    for _ in 0..MAX_ROUNDS {
        let cfg = Cfg::new(cx.graph);
        let mut nodes = agenda.unwrap_or_else(|| inputs_first(cx.graph, &cfg));
        if let Some(seed) = seed {
            nodes.sort_by_key(|node| (node.index() as u64 ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32));
        }
        let (mut memory, mut divisions) = (Memory::new(&cfg, symbols), Divisions::default());
        cx.drain(&nodes, |cx, node| match cx.graph.op(node) {
            Op::Load(_) => rules::simplify(cx, node).or_else(|| memory.simplify_load(cx, node)),
            Op::Divide(_) => rules::simplify(cx, node).or_else(|| divisions.share(cx, &cfg, node)),
            _ => rules::simplify(cx, node),
        });

        let needless_stores = memory.needless_stores(cx.graph);
        let mut changed = remove_dead_effects(cx.graph, symbols, &cfg, &needless_stores, report);
        if fold_decided_branches(cx.graph, &cfg, report) {
            changed.extend(cx.graph.sweep());
            changed.push(Graph::START);
        }
        if changed.is_empty() {
            break;
        }
        // A write that is gone may free any load, and a changed input may let a rule match two levels up.
        changed.retain(|&node| !cx.graph.is_removed(node) && !cx.graph.op(node).is_control());
        changed.sort_unstable();
        changed.dedup();
        let users: Vec<NodeId> = changed.iter().flat_map(|&node| cx.graph.users(node)).collect();
        let loads = cx.graph.nodes().filter(|&node| matches!(cx.graph.op(node), Op::Load(_)));
        agenda = Some(changed.into_iter().chain(users).chain(loads).collect());
    }
    cx.report(report);
}

pub(crate) fn run_late_rules(graph: &mut Graph, report: &mut Report) {
    let nodes: Vec<NodeId> = graph.nodes().filter(|&node| rules::is_late_candidate(graph, node)).collect();
    if !nodes.is_empty() {
        let mut cx = Rewriter::new(graph);
        cx.drain(&nodes, |cx, node| rules::simplify(cx, node).or_else(|| rules::simplify_late(cx, node)));
        cx.report(report);
    }
}

/// Returns whether any went, in which case the graph needs a sweep.
fn fold_decided_branches(graph: &mut Graph, cfg: &Cfg, report: &mut Report) -> bool {
    let mut folded = 0;
    for branch in cfg.blocks().map(|block| cfg.tail(block)) {
        let taken = match graph.op(branch) {
            Op::Branch(_) => graph.as_const(graph.input(branch, 1)).map(|condition| u32::from(condition == 0)),
            Op::Switch(table) => {
                graph.as_const(graph.input(branch, 1)).map(|key| graph.switch_table(table).arm_for(key))
            }
            _ => None,
        };
        if let Some(arm) = taken {
            report.remark(graph, branch, || "the test is of a constant".into());
            graph.fold_branch(branch, arm);
            folded += 1;
        }
    }
    report.count("constant branches", folded);
    folded > 0
}
