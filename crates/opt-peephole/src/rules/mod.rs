//! The rules. The algebraic ones are the proved table of [`shoal_ir_graph::rules`]; here are those that need code.

mod address;
mod bytes;
mod choice;
mod compare;
mod division;
mod width;

use shoal_ir_graph::rules::{self, Phase};
use shoal_ir_graph::{BinaryOp, Emit, Feature, Graph, Kinds, NodeId, Op, Target, VectorOp, fold};

use crate::rewriter::Rewriter;

/// Runs a rule that is code, and gives it the credit if it fires.
macro_rules! named {
    ($cx:ident, $name:literal, $rule:expr) => {
        $rule.inspect(|_| $cx.credit(concat!("rule ", $name)))
    };
}

/// A simpler node with the value of `node`, or `node` itself after a change in place.
pub(crate) fn simplify(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let op = cx.graph.op(node);
    if let Some(bits) = fold::node(cx.graph, op, cx.graph.ty(node), cx.graph.inputs(node), |input| cx.as_const(input)) {
        return named!(cx, "fold_constants", Some(cx.constant(cx.graph.ty(node), bits)));
    }
    if rules::is_commutative(op) && order_operands(cx, node) {
        return named!(cx, "order_operands", Some(node));
    }
    let table = |cx: &mut Rewriter<'_>| from_table(cx, Phase::Main, node);
    match op {
        Op::Binary(BinaryOp::Sub) => named!(cx, "cancel_terms", compare::cancel_terms(cx, node)).or_else(|| table(cx)),
        Op::Compare(cond) => named!(cx, "decide_comparison", compare::decide(cx, node, cond))
            .or_else(|| table(cx))
            .or_else(|| named!(cx, "test_encoded_test", compare::decode(cx, node))),
        Op::Divide(op) => table(cx).or_else(|| named!(cx, "unguard_division", division::unguard(cx, node, op))),
        Op::Binary(_) | Op::Unary(_) | Op::FloatCompare(_) | Op::Select => table(cx),
        Op::Phi => named!(cx, "phi_of_one_value", choice::phi(cx, node))
            .or_else(|| named!(cx, "narrow_phi", width::phi(cx, node))),
        Op::Refine(stamp) => named!(cx, "settle_refinement", choice::refinement(cx, node, stamp)),
        Op::Branch(hint) => named!(cx, "branch_on_test", compare::branch(cx, node, hint)),
        Op::Vector(op, shape) if op != VectorOp::Words => {
            let words = cx.graph.fold_vector(op, shape, cx.graph.inputs(node));
            named!(cx, "fold_constants", words.map(|words| cx.constant_words(cx.graph.ty(node), words)))
        }
        Op::Load(_) | Op::Store(_) => named!(cx, "fold_address", address::fold_constants(cx, node)),
        _ => None,
    }
}

#[inline]
fn from_table(cx: &mut Rewriter<'_>, phase: Phase, node: NodeId) -> Option<NodeId> {
    let (rule, result) = rules::rewrite(cx, phase, node)?;
    cx.credit(rule.counter);
    Some(result)
}

/// Puts a constant on the right, and otherwise the older operand on the left, so that `a + b` and `b + a` are one
/// value. Returns whether it swapped them.
fn order_operands(cx: &mut Rewriter<'_>, node: NodeId) -> bool {
    let [a, b] = cx.graph.pair(node);
    // Two constants have been folded.
    let is_misordered = cx.as_const(b).is_none() && (a > b || cx.as_const(a).is_some());
    if is_misordered {
        cx.graph.set_operand(node, 0, b);
        cx.graph.set_operand(node, 1, a);
    }
    is_misordered
}

/// The nodes that [`simplify_late`] may apply to.
pub(crate) fn late_candidates(graph: &Graph) -> Vec<NodeId> {
    let has_index_sum =
        |node| graph.as_place(node).and_then(|place| graph.as_binary_const(place.index?, BinaryOp::Add)).is_some();
    let mut nodes: Vec<NodeId> = graph.nodes_of(Kinds::SELECT).collect();
    nodes.extend(graph.nodes_of(Kinds::BINARY).filter(|&node| bytes::joins_pieces(graph, node)));
    nodes.extend(graph.nodes_of(Kinds::DIVIDE).filter(|&node| graph.as_const(graph.pair(node)[1]).is_some()));
    nodes.extend(graph.nodes_of(Kinds::LOAD | Kinds::STORE).filter(|&node| has_index_sum(node)));
    nodes.sort_unstable();
    nodes
}

/// The rules that hide from analyses what a node means.
pub(crate) fn simplify_late(cx: &mut Rewriter<'_>, target: &Target, node: NodeId) -> Option<NodeId> {
    match cx.graph.op(node) {
        Op::Select => from_table(cx, Phase::Late, node),
        Op::Binary(BinaryOp::Or) => named!(cx, "swap_bytes", bytes::swap(cx, node)),
        Op::Divide(op) if target.has(Feature::HighProduct) => {
            named!(cx, "divide_by_multiplying", division::by_constant(cx, node, op))
        }
        Op::Load(_) | Op::Store(_) => named!(cx, "fold_index_sum", address::fold_index_sum(cx, target, node)),
        _ => None,
    }
}
