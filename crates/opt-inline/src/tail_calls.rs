//! Self tail calls as loops.

use shoal_ir_graph::{BinaryOp, Emit, FuncId, Graph, Module, NodeId, Op, Report, Signature, Stage};

use crate::{calls_of, returns};

/// How many operations may lie between a call and the return of its result.
const LONGEST_TAIL: usize = 8;

/// Turns each call that a function makes of itself, just before it returns, into a jump back to its start.
///
/// The result may first be added to, subtracted or multiplied. Integers wrap, so those steps can be gathered on the way
/// down instead: the loop keeps a sum and a factor such that the function's value is `sum + factor * f(parameters)`.
pub fn loop_tail_calls(module: &mut Module, report: &mut Report) {
    let (graphs, symbols) = module.graphs_mut();
    let mut count = 0;
    for (func, graph) in graphs {
        // A callee could be handed the address of a slot, which a loop would reuse.
        if graph.stage() != Stage::Floating || !graph.slots().is_empty() || calls_of(graph, func).next().is_none() {
            continue;
        }
        let signature = symbols.function(func).signature();
        // Steps gathered on the way down would have to follow every other way out, and nothing may follow a tail call.
        let is_plain = !symbols.keeps_frames()
            && signature.results().len() <= 1
            && returns(graph).all(|exit| matches!(graph.op(exit), Op::Return));
        if is_plain {
            split_returns(graph);
        }
        let exits: Vec<NodeId> = returns(graph).collect();
        let is_uniform = exits.windows(2).all(|pair| graph.returned(pair[0]) == graph.returned(pair[1]));
        let eligible = exits.iter().filter(|&&exit| is_plain || matches!(graph.op(exit), Op::TailReturn));
        let tails: Vec<Tail> = eligible.filter_map(|&exit| Tail::find(graph, func, exit, is_uniform)).collect();
        // A recursion with no way out should report its stack overflow, not hang.
        if !tails.is_empty() && tails.len() < exits.len() {
            report.enter(func);
            for tail in &tails {
                report.remark(graph, tail.call, || "this call became a loop".into());
            }
            make_loop(graph, signature, &tails);
            count += tails.len() as u64;
        }
    }
    report.count("tail calls made loops", count);
}

/// Gives each path its own return, where paths merge only to return.
fn split_returns(graph: &mut Graph) {
    let mut pending: Vec<NodeId> = returns(graph).collect();
    while let Some(exit) = pending.pop() {
        let (region, value) = (graph.control(exit), graph.returned(exit));
        let phi = value.filter(|&value| graph.is_phi_of(value, region) && graph.sole_user(value).is_some());
        if !matches!(graph.op(region), Op::Region) || graph.users(region).any(|user| user != exit && Some(user) != phi)
        {
            continue;
        }
        for index in 0..graph.inputs(region).len() {
            let value = phi.map(|phi| graph.phi_values(phi)[index]).or(value);
            let inputs: Vec<NodeId> = [graph.input(region, index)].into_iter().chain(value).collect();
            pending.push(graph.at(exit).control(Op::Return, &inputs));
        }
        graph.remove(exit);
        graph.remove(region);
    }
}

struct Tail {
    call: NodeId,
    exit: NodeId,
    /// The operations between the result and the return, the last first, each with its input that leads to the result.
    steps: Vec<(NodeId, usize)>,
}

impl Tail {
    /// `is_uniform` says that every return gives the same node.
    fn find(graph: &Graph, func: FuncId, exit: NodeId, is_uniform: bool) -> Option<Self> {
        let (call, returned) = (graph.control(exit), graph.returned(exit));
        // With nothing else hanging on the call, the other operands of the steps can be computed before it.
        if graph.op(call) != Op::Call(func)
            || graph.users(call).any(|user| user != exit && !matches!(graph.op(user), Op::Result))
        {
            return None;
        }
        let mut steps = Vec::new();
        let Some(mut value) = graph.result(call).filter(|&result| graph.is_used(result)) else {
            let is_same = returned.is_none_or(|value| is_uniform && graph.as_const(value).is_some());
            return is_same.then_some(Self { call, exit, steps });
        };
        while steps.len() <= LONGEST_TAIL {
            let user = graph.sole_user(value)?;
            match graph.op(user) {
                Op::Return => return Some(Self { call, exit, steps: steps.into_iter().rev().collect() }),
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) => {}
                Op::Binary(BinaryOp::Shl) if graph.pair(user)[0] == value => {}
                _ => return None,
            }
            steps.push((user, usize::from(graph.pair(user)[1] == value)));
            value = user;
        }
        None
    }
}

/// The function's value is `sum + factor * x`, where `x` is what the current trip would return.
#[derive(Clone, Copy)]
struct Accumulators {
    sum: NodeId,
    factor: NodeId,
}

impl Accumulators {
    /// The accumulators for the input `index` of `step`, given those for the step's value.
    fn through(self, graph: &mut Graph, step: NodeId, index: usize) -> Self {
        let (Self { sum, factor }, other) = (self, graph.pair(step)[1 - index]);
        let Op::Binary(op) = graph.op(step) else { return self };
        let mut emit = graph.at(step);
        if matches!(op, BinaryOp::Mul | BinaryOp::Shl) {
            return Self { sum, factor: emit.binary(op, factor, other) };
        }
        let scaled = emit.binary(BinaryOp::Mul, other, factor);
        if op == BinaryOp::Sub && index == 1 {
            Self { factor: emit.negate(factor), sum: emit.binary(BinaryOp::Add, sum, scaled) }
        } else {
            Self { sum: emit.binary(op, sum, scaled), factor }
        }
    }

    fn apply(self, emit: &mut impl Emit, value: NodeId) -> NodeId {
        let scaled = emit.binary(BinaryOp::Mul, value, self.factor);
        emit.binary(BinaryOp::Add, self.sum, scaled)
    }
}

/// An accumulator that no step changes is left as a useless phi, for the peephole to remove.
fn make_loop(graph: &mut Graph, signature: &Signature, tails: &[Tail]) {
    let header = graph.at(tails[0].call).control(Op::Region, &[]);
    graph.move_uses(Graph::START, header);
    graph.push_input(header, Graph::START);
    let mut phis = Vec::new();
    for (index, &ty) in signature.params().iter().enumerate() {
        let (param, phi) = (graph.leaf(Op::Param(index as u32), ty), graph.at(header).phi(ty, header, &[]));
        graph.move_uses(param, phi);
        graph.push_input(phi, param);
        phis.push(phi);
    }
    let accumulators = signature.result().filter(|_| tails.iter().any(|tail| !tail.steps.is_empty())).map(|ty| {
        let [sum, factor] = [0, 1].map(|identity| {
            let identity = graph.constant(ty, identity);
            graph.at(header).phi(ty, header, &[identity])
        });
        Accumulators { sum, factor }
    });

    for tail in tails {
        graph.push_input(header, graph.control(tail.call));
        for (index, &phi) in phis.iter().enumerate() {
            graph.push_input(phi, graph.arguments(tail.call)[index]);
        }
        if let Some(current) = accumulators {
            let next = tail.steps.iter().fold(current, |outer, &(step, index)| outer.through(graph, step, index));
            graph.push_input(current.sum, next.sum);
            graph.push_input(current.factor, next.factor);
        }
        graph.remove(tail.exit);
        graph.bypass(tail.call);
    }
    if let Some(accumulators) = accumulators {
        for exit in returns(graph).collect::<Vec<_>>() {
            let returned = graph.operand(exit);
            let value = accumulators.apply(&mut graph.at(exit), returned);
            graph.set_operand(exit, 0, value);
        }
    }
}
