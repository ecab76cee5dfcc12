//! Finding the paths that seldom run: those that end the program, and those that enlarge an array.

use shoal_ir_graph::analysis::{Cfg, Frequencies};
use shoal_ir_graph::{
    AliasClass, BlockId, Emit, FuncId, Graph, Hint, Kinds, Linkage, Module, NodeId, Op, Report, Stage, TrapCause, Type,
};

use crate::call_graph::CallGraph;

/// C's functions that do not return. An embedder's own may have such a name, so they only give hints.
const ENDINGS: &[&str] = &["exit", "_exit", "_Exit", "quick_exit", "abort", "__assert_fail", "longjmp", "siglongjmp"];
/// How many dominators are searched for the test that leads to growth.
const MAX_DOMINATORS: usize = 16;
/// How many operations deep that test is searched for what it reads.
const TEST_DEPTH: u32 = 4;

/// What every call of a function comes to.
#[derive(Clone, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Ordinary,
    /// It replaces an array by a new one, and stores to these classes.
    Grows(Vec<AliasClass>),
    /// It calls one of [`ENDINGS`].
    Ends,
    NeverReturns,
}

/// Ends the block at each call of a function that cannot return, and hints against the branches that lead to C's `exit`
/// and its kin, or to the growth of a full array. Later passes then keep those paths out of the way.
///
/// Reports `calls that never return` and `branches hinted`.
pub fn mark_cold_paths(module: &mut Module, report: &mut Report) {
    let calls = CallGraph::new(module);
    let mut fates = vec![Fate::Ordinary; module.functions().len()];
    for func in calls.bottom_up().into_iter().flatten() {
        let function = module.function(func);
        if function.linkage() == Linkage::Import && ENDINGS.contains(&function.name()) {
            fates[func.index()] = Fate::Ends;
        } else if let Some((graph, _)) = module.graph_mut(func).filter(|(graph, _)| graph.stage() == Stage::Floating) {
            report.enter(func);
            fates[func.index()] = mark(graph, calls.calls(func), &fates, report);
        }
    }
}

fn mark(graph: &mut Graph, calls: &[(NodeId, FuncId)], fates: &[Fate], report: &mut Report) -> Fate {
    let with_fate = || calls.iter().map(|&(call, callee)| (call, &fates[callee.index()]));
    let last_calls = with_fate().filter(|(_, fate)| **fate == Fate::NeverReturns);
    if let cut @ 1.. = last_calls.filter_map(|(call, _)| end_block_at(graph, call)).count() {
        report.count("calls that never return", cut as u64);
        graph.sweep();
    }

    let (mut may_return, mut growth) = (false, Vec::new());
    for node in graph.nodes_of(Kinds::ALLOC | Kinds::RETURN) {
        match graph.op(node) {
            Op::Alloc(_) => growth.extend(Growth::at(graph, node)),
            op => may_return |= op.is_return(),
        }
    }
    let mut endings = Vec::new();
    for (call, fate) in with_fate().filter(|&(call, _)| !graph.is_removed(call)) {
        match fate {
            Fate::Grows(written) => growth.push(Growth { point: call, written: written.clone(), old: None }),
            Fate::Ends => endings.push(call),
            _ => {}
        }
    }
    let mut fate = if may_return { Fate::Ordinary } else { Fate::NeverReturns };
    if growth.is_empty() && endings.is_empty() {
        return fate;
    }

    let (cfg, mut rare_arms) = (Cfg::new(graph), Vec::new());
    for growth in growth {
        match controlling_arm(graph, &cfg, growth.point) {
            Some(arm) if growth.is_asked_for_by(graph, graph.test_of(arm)) => rare_arms.push(arm),
            None if may_return && growth.old.is_none() => fate = Fate::Grows(growth.written),
            _ => {}
        }
    }
    if !endings.is_empty() && find_arms_to(&cfg, &endings, &mut rare_arms) && may_return {
        fate = Fate::Ends;
    }
    rare_arms.into_iter().for_each(|arm| hint_against(graph, arm, report));
    fate
}

/// Puts a trap after `call`, unless its block ends there anyway. The graph then needs a sweep.
fn end_block_at(graph: &mut Graph, call: NodeId) -> Option<()> {
    let next = graph.next_control(call)?;
    if matches!(graph.op(next.user), Op::Trap(_) | Op::TailReturn) {
        return None;
    }
    let nowhere = graph.at(call).control(Op::Region, &[]);
    graph.set_input(next.user, next.index, nowhere);
    graph.at(call).control(Op::Trap(TrapCause::Unreachable), &[call]);
    Some(())
}

fn hint_against(graph: &mut Graph, arm: NodeId, report: &mut Report) {
    let branch = graph.test_of(arm);
    if matches!(graph.op(branch), Op::Branch(Hint::Unknown)) {
        report.count("branches hinted", 1);
        report.remark(graph, branch, || "one side ends the program or enlarges an array, so it is rare".into());
        graph.set_op(
            branch,
            Op::Branch(if matches!(graph.op(arm), Op::Arm(0)) { Hint::Unlikely } else { Hint::Likely }),
        );
    }
}

/// Adds to `arms` those after which one of `calls` is sure to come. Returns whether that is so from the start.
fn find_arms_to(cfg: &Cfg, calls: &[NodeId], arms: &mut Vec<NodeId>) -> bool {
    let (mut is_doomed, loops) = (vec![false; cfg.block_count()], cfg.loops());
    calls.iter().for_each(|&call| is_doomed[cfg.block_of(call).index()] = true);
    for block in cfg.blocks().rev() {
        let successors = cfg.successors(block);
        let ends = |next: &BlockId| is_doomed[next.index()] || cfg.must_trap(*next);
        if !successors.is_empty() && successors.iter().all(ends) {
            is_doomed[block.index()] |= successors.iter().any(|next| is_doomed[next.index()]);
        } else if let [_, _] = successors
            && !is_doomed[block.index()]
        {
            // What follows a loop is no error path, though it may end the program.
            let is_error = |next: &&BlockId| is_doomed[next.index()] && loops.depth(**next) == loops.depth(block);
            arms.extend(successors.iter().filter(is_error).map(|&next| cfg.head(next)));
        }
    }
    is_doomed[0]
}

/// A point at which an array is replaced by a new one of a computed length.
struct Growth {
    point: NodeId,
    /// The classes that are stored to along with it.
    written: Vec<AliasClass>,
    /// The old array, if a variable holds it.
    old: Option<NodeId>,
}

impl Growth {
    fn at(graph: &Graph, point: NodeId) -> Option<Self> {
        graph.as_allocation(point)?.length.filter(|&length| graph.as_const(length).is_none())?;
        let array = graph.result(point)?;
        let names = graph.users(array).filter(|&user| matches!(graph.op(user), Op::Refine(_))).chain([array]);
        let mut holders = names.flat_map(|name| graph.users(name).map(move |user| (name, user)));
        holders.find_map(|(name, user)| match graph.as_store(user) {
            Some(store) if store.value == name => Self::in_field(graph, point, store.place.access.class()),
            None if matches!(graph.op(user), Op::Phi) => {
                let old = graph.phi_values(user).iter().find(|&&value| value != name)?;
                Some(Self { point, written: Vec::new(), old: Some(graph.unrefined(*old)) })
            }
            _ => None,
        })
    }

    /// A function that never reads the field only sets it up.
    fn in_field(graph: &Graph, point: NodeId, field: AliasClass) -> Option<Self> {
        const LARGEST_FUNCTION: usize = 2000;
        let nodes = || graph.nodes().take(LARGEST_FUNCTION);
        nodes().filter_map(|node| graph.as_load(node)).find(|load| load.place.access.class() == field)?;
        let written = nodes().filter_map(|node| graph.as_store(node)).map(|store| store.place.access.class()).collect();
        Some(Self { point, written, old: None })
    }

    /// Whether `branch` compares two quantities, of which the growth changes one: a length and a capacity.
    fn is_asked_for_by(&self, graph: &Graph, branch: NodeId) -> bool {
        let is_quantity = |side: NodeId| graph.as_const(side).is_none() && graph.ty(side) != Type::Ptr;
        graph.as_comparison(graph.tested(branch)).is_some_and(|test| {
            let sides = [test.left, test.right];
            sides.into_iter().all(is_quantity) && sides.into_iter().any(|side| self.changes(graph, side, TEST_DEPTH))
        })
    }

    fn changes(&self, graph: &Graph, value: NodeId, depth: u32) -> bool {
        let is_written = graph.as_load(value).is_some_and(|load| self.written.contains(&load.place.access.class()));
        let through_operands = || graph.operands(value).iter().any(|&operand| self.changes(graph, operand, depth - 1));
        is_written || Some(value) == self.old || depth > 0 && graph.op(value).may_reorder() && through_operands()
    }
}

/// The last arm on the way to `point` that is a real choice: no check that has passed, and no loop that has ended.
fn controlling_arm(graph: &Graph, cfg: &Cfg, point: NodeId) -> Option<NodeId> {
    let (dominators, loops) = (cfg.dominators(), cfg.loops());
    let above = std::iter::successors(Some(cfg.block_of(point)), |&block| dominators.parent(block));
    let is_choice = |&block: &BlockId| match (graph.op(cfg.head(block)), cfg.predecessors(block)) {
        (Op::Arm(_), &[test]) => {
            let others_trap = cfg.successors(test).iter().all(|&arm| arm == block || cfg.must_trap(arm));
            !others_trap && loops.depth(block) == loops.depth(test)
        }
        _ => false,
    };
    above.take(MAX_DOMINATORS).find(is_choice).map(|block| cfg.head(block))
}

/// Whether `graph` has a hint or a trap that is more than a check. A `false` saves finding its blocks.
pub(crate) fn may_have_cold_code(graph: &Graph) -> bool {
    graph.nodes_of(Kinds::TEST | Kinds::TRAP).any(|node| match graph.op(node) {
        Op::Branch(hint) => {
            matches!(hint, Hint::Likely | Hint::Unlikely) && [0, 1].into_iter().all(|arm| !is_check(graph, node, arm))
        }
        Op::Trap(_) => !matches!(graph.op(graph.control(node)), Op::Arm(_)),
        _ => false,
    })
}

/// The calls in `graph` that are only reached against a hint, or on the way to a trap.
pub(crate) fn cold_calls(graph: &Graph) -> Vec<NodeId> {
    if !may_have_cold_code(graph) {
        return Vec::new();
    }
    let cfg = Cfg::new(graph);
    let frequencies = Frequencies::new(graph, &cfg);
    let cold_control = cfg.blocks().filter(|&block| frequencies.is_cold(block)).flat_map(|block| cfg.chain(block));
    cold_control.copied().filter(|&node| graph.op(node).is_call()).collect()
}

fn is_check(graph: &Graph, branch: NodeId, arm: u32) -> bool {
    graph.arm(branch, arm).is_some_and(|arm| graph.arm_trap(arm).is_some())
}
