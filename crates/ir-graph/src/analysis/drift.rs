//! A guess at which way a phi moves, where it is no counter: as `low` and `high` do in a binary search.

use smallvec::SmallVec;

use super::Loop;
use crate::{BinaryOp, Graph, NodeId, Op};

/// How many values may lie on the ways from a phi back to itself.
const BUDGET: usize = 48;

/// The way in which a phi seems to move, if nothing wraps. Whoever relies on it must prove it.
#[derive(Clone, Debug)]
pub struct Drift {
    rises: bool,
    phis: SmallVec<[NodeId; 4]>,
}

impl Drift {
    /// Whether it never falls, rather than never rises.
    pub fn rises(&self) -> bool {
        self.rises
    }

    /// The phi itself, then those inside the loop through which it comes back.
    pub fn phis(&self) -> &[NodeId] {
        &self.phis
    }
}

impl Loop<'_> {
    /// The drift of a phi of the header, in O(1). `is_non_negative` is asked about what is added or taken away.
    pub fn drift(&self, graph: &Graph, phi: NodeId, is_non_negative: impl Fn(NodeId) -> bool) -> Option<Drift> {
        let is_mean = |value| graph.as_mean(value).is_some_and(|(ends, _)| ends.contains(&phi));
        let mut phis = SmallVec::from_slice(&[phi]);
        let mut pending: SmallVec<[NodeId; 8]> = self.next_values(graph, phi).take(BUDGET).collect();
        let (mut rises, mut falls) = (false, false);
        for _ in 0..BUDGET {
            let Some(value) = pending.pop() else { return (rises != falls).then_some(Drift { rises, phis }) };
            let value = graph.unrefined(value);
            if let Some((base, offset)) = graph.as_offset(value) {
                (rises, falls) = (rises || offset > 0, falls || offset < 0);
                pending.extend((!is_mean(base)).then_some(base));
                continue;
            }
            match (graph.op(value), graph.operands(value)) {
                _ if phis.contains(&value) => {}
                _ if is_mean(value) => falls = true,
                (Op::Phi, values) if values.len() < BUDGET => {
                    let region = graph.region_of(value);
                    if region == self.header() || !self.contains(region) {
                        return None;
                    }
                    phis.push(value);
                    pending.extend_from_slice(values);
                }
                (Op::Binary(BinaryOp::Add), &[a, b]) => {
                    let is_base =
                        |base, step| matches!(graph.op(base), Op::Phi) && step != phi && is_non_negative(step);
                    pending.push([(a, b), (b, a)].into_iter().find(|&(base, step)| is_base(base, step))?.0);
                    rises = true;
                }
                (Op::Binary(BinaryOp::Sub | BinaryOp::Shr | BinaryOp::Sar) | Op::Divide(_), &[base, step])
                    if is_non_negative(step) =>
                {
                    pending.push(base);
                    falls = true;
                }
                _ => return None,
            }
        }
        None
    }
}

impl Graph {
    /// The two values of which `node` is perhaps the mean, as `(a + b) / 2` or `a + (b - a) / 2`, with the sum or the
    /// difference that is halved.
    pub fn as_mean(&self, node: NodeId) -> Option<([NodeId; 2], NodeId)> {
        let halved = |half: NodeId, inner: BinaryOp| {
            let whole = match (self.op(half), self.operands(half)) {
                (Op::Binary(BinaryOp::Sar | BinaryOp::Shr), &[whole, by]) if self.as_const(by) == Some(1) => whole,
                (Op::Divide(op), &[whole, by]) if !op.is_remainder() && self.as_const(by) == Some(2) => whole,
                _ => return None,
            };
            Some((self.as_binary(whole, inner)?.map(|operand| self.unrefined(operand)), whole))
        };
        let Some([a, b]) = self.as_binary(node, BinaryOp::Add) else { return halved(node, BinaryOp::Add) };
        [(a, b), (b, a)].into_iter().find_map(|(low, half)| {
            halved(half, BinaryOp::Sub).filter(|&([_, subtracted], _)| subtracted == self.unrefined(low))
        })
    }
}
