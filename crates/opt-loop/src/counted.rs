//! Counted loops, and the checks in them that hold throughout if they hold at both ends.

use shoal_ir_graph::{BinaryOp, Cond, Graph, NodeId, Op, Stamp, Type, stamp};

use crate::nest::{Exit, Loop, Nest};

/// A loop that goes on while `tested`, a counter plus a constant, has not passed `limit`.
pub(crate) struct Counted {
    pub(crate) exit: Exit,
    pub(crate) phi: NodeId,
    /// What the test adds to the phi.
    pub(crate) offset: i64,
    pub(crate) step: NodeId,
    pub(crate) limit: NodeId,
    pub(crate) counts_up: bool,
    /// Whether the loop still runs at the limit itself.
    pub(crate) is_inclusive: bool,
    /// A likely bound on the iterations, and whether it is their exact number.
    pub(crate) trips: (u64, bool),
}

/// A check that can be made before the loop.
pub(crate) struct Check {
    pub(crate) exit: Exit,
    /// Whether it is `index <u bound` with an index that varies. Otherwise its whole condition is invariant.
    pub(crate) is_range: bool,
    /// Invariant factors of the index, which must be below [`MAX_FACTOR`].
    pub(crate) factors: Vec<NodeId>,
}

/// With fewer than 2^32 iterations, these keep an index from moving by more than 2^62: it cannot wrap back into range.
pub(crate) const MAX_FACTOR: i64 = 1 << 20;
const MAX_COEFFICIENT: u64 = 1 << 10;

/// The comparison that holds in the arm that stays.
pub(crate) fn staying_test(graph: &Graph, exit: Exit) -> Option<(Cond, NodeId, NodeId)> {
    let condition = graph.input(exit.branch, 1);
    let (Op::Compare(cond), &[a, b]) = (graph.op(condition), graph.inputs(condition)) else { return None };
    Some(if graph.op(exit.stay) == Op::Arm(0) { (cond, a, b) } else { (cond.negate_swapped(), b, a) })
}

impl Counted {
    pub(crate) fn find(graph: &Graph, nest: &Nest, of: &Loop, exits: &[Exit]) -> Option<Self> {
        exits.iter().find_map(|&exit| {
            let (cond, a, b) = staying_test(graph, exit).filter(|&(_, a, _)| graph.ty(a) == Type::I64)?;
            [(a, b, true), (b, a, false)].into_iter().find_map(|(tested, limit, is_left)| {
                let (phi, offset) = split_constant(graph, tested);
                let counter = nest.counter(graph, of, phi).filter(|_| !nest.varies(graph, of, limit))?;
                let step = graph.as_const(counter.step);
                let counts_up = step.is_none_or(|step| step > 0);
                let is_bounded = match cond {
                    Cond::Slt | Cond::Sle => is_left == counts_up,
                    Cond::Ne => matches!(step, Some(1 | -1)),
                    _ => false,
                };
                if !is_bounded || step.is_some_and(|step| step == 0 || step.unsigned_abs() > MAX_COEFFICIENT) {
                    return None;
                }
                let is_inclusive = cond == Cond::Sle;
                let (start, end) = (shallow_stamp(graph, counter.start, 3), shallow_stamp(graph, limit, 3));
                // Only profit hangs on this, and a counter of unknown range is seldom negative.
                let least = |stamp: Stamp| i128::from(if stamp.min() == i64::MIN { 0 } else { stamp.min() });
                let distance = match counts_up {
                    true => i128::from(end.max()) - least(start) - i128::from(offset),
                    false => i128::from(start.max()) + i128::from(offset) - least(end),
                };
                let distance = (distance + i128::from(is_inclusive)).clamp(0, u64::MAX.into()) as u64;
                let is_exact = step.is_some() && start.as_constant().is_some() && end.as_constant().is_some();
                let trips = (distance.div_ceil(step.map_or(1, i64::unsigned_abs)), is_exact);
                Some(Self { exit, phi, offset, step: counter.step, limit, counts_up, is_inclusive, trips })
            })
        })
    }

    /// The checks that come after the counted test in every iteration, and can be made before the loop.
    pub(crate) fn checks(&self, graph: &Graph, nest: &Nest, of: &Loop, exits: &[Exit]) -> Vec<Check> {
        let later = exits.iter().skip_while(|exit| exit.branch != self.exit.branch).skip(1);
        let check = |&exit: &Exit| {
            let mut factors = Vec::new();
            let is_range = nest.varies(graph, of, graph.input(exit.branch, 1));
            if is_range {
                let (cond, index, bound) = staying_test(graph, exit)?;
                if cond != Cond::Ult || graph.ty(index) != Type::I64 || nest.varies(graph, of, bound) {
                    return None;
                }
                let slope = Slope { graph, nest, of, counted: self };
                slope.of(index, 5, &mut factors).filter(|&coefficient| coefficient <= MAX_COEFFICIENT)?;
            }
            (factors.len() <= 1).then_some(Check { exit, is_range, factors })
        };
        later.filter(|exit| exit.traps).filter_map(check).collect()
    }
}

struct Slope<'a> {
    graph: &'a Graph,
    nest: &'a Nest,
    of: &'a Loop,
    counted: &'a Counted,
}

impl Slope<'_> {
    /// If `node` is linear in the loop's counters: a bound on how fast it moves as the tested counter moves by one,
    /// short of the invariant `factors`.
    fn of(&self, node: NodeId, depth: u32, factors: &mut Vec<NodeId>) -> Option<u64> {
        let Self { graph, nest, of, counted } = *self;
        if !nest.varies(graph, of, node) {
            return Some(0);
        }
        if node == counted.phi {
            return Some(1);
        }
        let depth = depth.checked_sub(1)?;
        match (graph.op(node), graph.inputs(node)) {
            // Finding another counter's last value takes the number of iterations, so a constant step.
            (Op::Phi, _) => {
                graph.as_const(counted.step)?;
                Some(graph.as_const(nest.counter(graph, of, node)?.step)?.unsigned_abs())
            }
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[a, b]) => {
                self.of(a, depth, factors)?.checked_add(self.of(b, depth, factors)?)
            }
            (Op::Binary(BinaryOp::Shl), &[a, count]) => {
                self.of(a, depth, factors)?.checked_mul(1 << (graph.as_const(count)? & 63))
            }
            (Op::Binary(BinaryOp::Mul), &[a, factor] | &[factor, a]) if !nest.varies(graph, of, factor) => {
                let constant = graph.as_const(factor);
                factors.extend(constant.is_none().then_some(factor));
                self.of(a, depth, factors)?.checked_mul(constant.map_or(1, i64::unsigned_abs))
            }
            _ => None,
        }
    }
}

/// `node` as a value plus a constant.
pub(crate) fn split_constant(graph: &Graph, node: NodeId) -> (NodeId, i64) {
    match (graph.op(node), graph.inputs(node)) {
        (Op::Binary(BinaryOp::Add), &[x, added]) => graph.as_const(added).map_or((node, 0), |constant| (x, constant)),
        _ => (node, 0),
    }
}

/// What `node` can be, looking `depth` levels down.
fn shallow_stamp(graph: &Graph, node: NodeId, depth: u32) -> Stamp {
    let (op, ty) = (graph.op(node), graph.ty(node));
    if op.is_leaf() || depth > 0 && op.may_reorder() && !matches!(op, Op::Load(_)) {
        stamp::transfer(graph, op, ty, graph.inputs(node), |input| shallow_stamp(graph, input, depth - 1))
    } else {
        Stamp::full(ty)
    }
}
