//! The rounds of rewriting: values first, on a snapshot of the control flow, then the edits to control.

use shoal_ir_graph::analysis::{Cfg, inputs_first};
use shoal_ir_graph::{Graph, Kinds, NodeId, Op, Report, Symbols, Target};

use crate::divisions::Divisions;
use crate::focus::Focus;
use crate::memory::Memory;
use crate::rewriter::{PATTERN_DEPTH, Rewriter, has_rules};
use crate::rules;

/// A round costs a sweep of the graph, and only a chain of tests that each decide the next needs many.
/// [`crate::propagate_constants`] follows such a chain in one go.
const MAX_ROUNDS: usize = 12;

pub(crate) fn run(graph: &mut Graph, symbols: &Symbols, report: &mut Report, mut focus: Focus, seed: Option<u64>) {
    let mut cx = Rewriter::new(graph);
    let mut agenda = first_agenda(&mut cx, &focus);
    let is_settled = (0..MAX_ROUNDS).any(|_| {
        if let Some(seed) = seed {
            agenda.sort_by_key(|node| (node.index() as u64 ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32));
        }
        let changed = round(&mut cx, symbols, &agenda, &focus, report);
        if changed.is_empty() {
            return true;
        }
        changed.into_iter().for_each(|node| cx.wake(node, PATTERN_DEPTH));
        // A write or a test that is gone may free a load, and may have given two guarded nodes one guard.
        focus = Focus::of(cx.graph);
        agenda = focus.guarded_nodes(cx.graph);
        false
    });
    cx.report(report);
    if is_settled {
        debug_assert_eq!(still_improvable(graph), None, "the peephole missed a wake-up");
    } else {
        report.count("functions that used up the rounds", 1);
    }
}

/// The nodes to visit first. Unless the focus is the whole graph, those that have changed are woken besides.
fn first_agenda(cx: &mut Rewriter<'_>, focus: &Focus) -> Vec<NodeId> {
    if let Focus::Whole = focus {
        let mut agenda = inputs_first(cx.graph, &Cfg::new(cx.graph));
        agenda.retain(|&node| has_rules(cx.graph.op(node)));
        return agenda;
    }
    for node in cx.graph.nodes_of(Kinds::FLOATING | Kinds::PHI).collect::<Vec<NodeId>>() {
        if cx.graph.is_settled(node) && cx.twin(node).is_some() {
            cx.wake(node, PATTERN_DEPTH);
        }
    }
    for node in cx.graph.unsettled().collect::<Vec<NodeId>>() {
        if has_rules(cx.graph.op(node)) {
            cx.wake(node, PATTERN_DEPTH);
        }
    }
    focus.guarded_nodes(cx.graph)
}

/// Returns the nodes whose inputs the edits to control have changed, and the start if there was any edit.
fn round(
    cx: &mut Rewriter<'_>,
    symbols: &Symbols,
    agenda: &[NodeId],
    focus: &Focus,
    report: &mut Report,
) -> Vec<NodeId> {
    let cfg = Cfg::new(cx.graph);
    let (mut memory, mut divisions) = (Memory::new(&cfg, symbols), Divisions::default());
    cx.drain(agenda, report, |cx, node| match cx.graph.op(node) {
        Op::Load(_) => rules::simplify(cx, node).or_else(|| memory.simplify_load(cx, node)),
        Op::Divide(_) => rules::simplify(cx, node).or_else(|| divisions.share(cx, &cfg, node)),
        _ => rules::simplify(cx, node),
    });

    cx.graph.settle();
    let mut changed = memory.remove_dead_effects(cx.graph, focus, report);
    if fold_decided_branches(cx.graph, &cfg, report) {
        changed.extend(cx.graph.sweep());
        changed.push(Graph::START);
    }
    changed
}

/// A node that has a twin, or that a rule would change on its shape alone.
///
/// What rules learn from stamps, linear forms and counts of uses is not waited for, since it can change far away.
fn still_improvable(graph: &Graph) -> Option<(NodeId, Op)> {
    let mut nodes = inputs_first(graph, &Cfg::new(graph));
    nodes.retain(|&node| has_rules(graph.op(node)));
    let mut copy = graph.clone();
    let mut cx = Rewriter::new(&mut copy);
    cx.is_short_sighted = true;
    let twinned = nodes.iter().copied().find(|&node| cx.twin(node).is_some());
    let node = twinned.or_else(|| {
        let suspect = nodes.iter().copied().find(|&node| rules::simplify(&mut cx, node).is_some())?;
        // Knowing more may be just why the rule holds back.
        rules::simplify(&mut Rewriter::new(&mut graph.clone()), suspect).map(|_| suspect)
    })?;
    Some((node, graph.op(node)))
}

pub(crate) fn run_late_rules(graph: &mut Graph, target: &Target, report: &mut Report) {
    let nodes = rules::late_candidates(graph);
    if !nodes.is_empty() {
        let mut cx = Rewriter::new(graph);
        cx.drain(&nodes, report, |cx, node| {
            rules::simplify(cx, node).or_else(|| rules::simplify_late(cx, target, node))
        });
        cx.report(report);
    }
}

/// Returns whether any went, in which case the graph needs a sweep.
fn fold_decided_branches(graph: &mut Graph, cfg: &Cfg, report: &mut Report) -> bool {
    let mut folded = 0;
    for test in cfg.blocks().map(|block| cfg.tail(block)) {
        if matches!(graph.op(test), Op::Branch(_) | Op::Switch(_))
            && let Some(key) = graph.as_const(graph.tested(test))
        {
            report.remark(graph, test, || "the test is of a constant".into());
            graph.fold_branch(test, arm_taken(graph, test, key));
            folded += 1;
        }
    }
    report.count("constant branches", folded);
    folded > 0
}

/// The arm that a branch or switch takes for `key`.
pub(crate) fn arm_taken(graph: &Graph, test: NodeId, key: i64) -> u32 {
    match graph.op(test) {
        Op::Switch(table) => graph.switch_table(table).arm_for(key),
        _ => u32::from(key == 0),
    }
}

#[test]
fn a_graph_that_was_never_rewritten_is_no_fixed_point() {
    let text = "export fn f(x: i64) -> i64 {\ny = iadd x, 1\nz = iadd y, 2\nreturn z\n}";
    let mut module = shoal_ir_graph::text::parse(text).unwrap();
    let (graph, symbols) = module.graph_mut(shoal_ir_graph::FuncId::new(0)).unwrap();
    assert!(still_improvable(graph).is_some());
    run(graph, symbols, &mut Report::default(), Focus::Whole, None);
    assert_eq!(still_improvable(graph), None);
}
