//! How large a callee is, and how large it may be at a given call. Sizes count instructions, roughly.

use shoal_ir_graph::analysis::{Cfg, Frequencies};
use shoal_ir_graph::{Graph, Kinds, NodeId, Op};

/// A callee of this size is no larger than the call, so no budget applies.
const TINY: usize = 10;
/// No callee with several callers is inlined above this size.
pub(crate) const LARGEST: usize = 200;

const SMALL: usize = 36;
const IN_LOOP: usize = 90;
/// A recursive function is as hot as a loop, but each of its calls pays for a larger frame.
const IN_RECURSION: usize = 30;
const PER_CONSTANT: usize = 12;
/// The callee's indirect calls become direct, and may be inlined in turn.
const PER_FUNCTION_VALUE: usize = 100;
/// An object that no longer crosses a call may not need allocating.
const FRESH_OBJECT: usize = 30;
/// A callee that loops spends little of its time being called.
const PER_LOOP: usize = 12;
/// A call is seldom made if less than this share of its loop's trips reach it.
const SELDOM: f32 = 0.02;

/// The limits on size hold in full in a module of up to this many nodes.
const SMALL_MODULE: f32 = 12_000.0;
/// In the largest modules, they shrink to this share.
const LEAST_EAGERNESS: f32 = 0.35;

/// What share of the limits on size holds in a module of this many nodes. The larger it is, the fewer of the calls
/// that look frequent can be, while each copy costs the same to compile.
pub(crate) fn eagerness(nodes: usize) -> f32 {
    (SMALL_MODULE / nodes as f32).sqrt().clamp(LEAST_EAGERNESS, 1.0)
}

/// What matters of a function that may be inlined.
#[derive(Clone, Copy)]
pub(crate) struct Callee {
    pub size: usize,
    /// Its size, with a charge for its loops.
    weight: usize,
    returns_fresh_object: bool,
    calls_indirectly: bool,
}

/// How often a call runs, as far as its caller shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heat {
    Cold,
    Plain,
    InRecursion,
    /// In a loop, but on few of its trips, as in one arm of a large switch.
    SeldomInLoop,
    InLoop,
}

impl Callee {
    /// `None` if the function is too large for any call.
    pub(crate) fn new(graph: &Graph) -> Option<Self> {
        if graph.node_count() > 4 * LARGEST {
            return None;
        }
        let size = Some(graph.total_instructions()).filter(|&size| size <= LARGEST)?;
        let mut callee = Self { size, weight: size, returns_fresh_object: false, calls_indirectly: false };
        for node in graph.nodes_of(Kinds::REGION | Kinds::RETURN | Kinds::CALL) {
            match graph.op(node) {
                // A region with a newer predecessor most likely heads a loop. This saves finding the blocks.
                Op::Region if graph.inputs(node).iter().any(|&end| end >= node) => callee.weight += PER_LOOP,
                Op::Return => {
                    callee.returns_fresh_object |=
                        graph.returned(node).is_some_and(|value| is_fresh_object(graph, value))
                }
                Op::CallIndirect { .. } => callee.calls_indirectly = true,
                _ => {}
            }
        }
        Some(callee)
    }

    pub(crate) fn is_tiny(&self) -> bool {
        self.weight <= TINY
    }

    pub(crate) fn is_worth_inlining(&self, caller: &Graph, call: NodeId, heat: Heat, eagerness: f32) -> bool {
        let scaled = |size: usize| (size as f32 * eagerness) as usize;
        let bonus = |&argument: &NodeId| match caller.op(caller.unrefined(argument)) {
            Op::FuncAddr(_) if self.calls_indirectly => PER_FUNCTION_VALUE,
            Op::Const(_) | Op::DataAddr(_) | Op::FuncAddr(_) => scaled(PER_CONSTANT),
            _ => 0,
        };
        let arguments = caller.arguments(call);
        let fresh = self.returns_fresh_object || arguments.iter().any(|&argument| is_fresh_object(caller, argument));
        let for_heat = match heat {
            Heat::Cold => return self.is_tiny(),
            Heat::Plain => 0,
            Heat::InRecursion => IN_RECURSION,
            // It is the callee's loops that take the time.
            Heat::SeldomInLoop if self.weight > self.size => 0,
            Heat::SeldomInLoop => IN_LOOP / 2,
            Heat::InLoop => IN_LOOP,
        };
        let for_arguments = arguments.iter().map(bonus).sum::<usize>() + usize::from(fresh) * FRESH_OBJECT;
        self.weight <= scaled(SMALL + for_heat) + for_arguments
    }
}

/// Every cycle has an edge from a newer node to an older one, so a `false` is certain.
pub(crate) fn may_loop(graph: &Graph) -> bool {
    let predecessors =
        |node| if matches!(graph.op(node), Op::Region) { graph.inputs(node) } else { &graph.inputs(node)[..1] };
    graph.nodes_of(Kinds::CONTROL).any(|node| predecessors(node).iter().any(|&before| before >= node))
}

fn is_fresh_object(graph: &Graph, value: NodeId) -> bool {
    graph.allocation_of(graph.unrefined(value)).is_some_and(|allocation| allocation.length.is_none())
}

/// These calls, the most frequent first. One that is neither cold nor in a loop has the heat of its function, `usual`.
pub(crate) fn ranked(graph: &Graph, calls: impl Iterator<Item = NodeId>, usual: Heat) -> Vec<(NodeId, Heat)> {
    let cfg = Cfg::new(graph);
    let (loops, frequencies) = (cfg.loops(), Frequencies::new(graph, &cfg));
    let heat = |block| match loops.innermost(block) {
        _ if frequencies.is_cold(block) => Heat::Cold,
        None => usual,
        Some(_) if frequencies.chance(block) < SELDOM => Heat::SeldomInLoop,
        Some(_) => Heat::InLoop,
    };
    let mut calls: Vec<(NodeId, Heat)> = calls.map(|call| (call, heat(cfg.block_of(call)))).collect();
    let frequency = |call: NodeId| frequencies.frequency(cfg.block_of(call));
    calls.sort_by(|&(a, _), &(b, _)| frequency(b).total_cmp(&frequency(a)));
    calls
}
