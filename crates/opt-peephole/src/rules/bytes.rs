//! A byte swap that is spelled in shifts and masks, as it must be in WebAssembly and in Simple.

use shoal_ir_graph::BinaryOp::{And, Or, Shl, Shr};
use shoal_ir_graph::{Emit, Graph, NodeId, Op, UnaryOp};

use crate::rewriter::Rewriter;

/// How many operations one swap may have. This also bounds the recursion.
const BUDGET: u32 = 32;

/// Whether `node` is the last of several `or`s.
pub(super) fn joins_pieces(graph: &Graph, node: NodeId) -> bool {
    let is_or = |node: NodeId| matches!(graph.op(node), Op::Binary(Or));
    is_or(node) && graph.pair(node).into_iter().any(is_or) && !graph.sole_user(node).is_some_and(is_or)
}

pub(super) fn swap(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let (ty, mut search) = (cx.graph.ty(node), Search { graph: cx.graph, source: None, budget: BUDGET });
    let reversed = (1..=u64::from(ty.bytes())).fold(0, |origins, number| origins << 8 | number);
    let source = (ty.bytes() > 1 && search.origins(node)? == reversed).then_some(search.source)??;
    Some(cx.unary(UnaryOp::ByteSwap, ty, source))
}

struct Search<'a> {
    graph: &'a Graph,
    /// The one value that all the bytes come from.
    source: Option<NodeId>,
    budget: u32,
}

impl Search<'_> {
    /// A word that has, in the place of each byte of `node`, the number from 1 of the source's byte that is there, or 0
    /// for a zero byte. Shifting and masking whole bytes does to this word what it does to the value.
    fn origins(&mut self, node: NodeId) -> Option<u64> {
        let (graph, ty) = (self.graph, self.graph.ty(node));
        self.budget = self.budget.checked_sub(1)?;
        let whole_bytes = |count: i64| (count % 8 == 0 && (0..ty.bits().into()).contains(&count)).then_some(count);
        let origins = if let Some([a, b]) = graph.as_binary(node, Or) {
            let (a, b) = (self.origins(a)?, self.origins(b)?);
            a.to_le_bytes().iter().zip(b.to_le_bytes()).all(|(&a, b)| a == 0 || b == 0).then_some(a | b)?
        } else if let Some((value, count)) = graph.as_binary_const(node, Shl) {
            self.origins(value)? << whole_bytes(count)?
        } else if let Some((value, count)) = graph.as_binary_const(node, Shr) {
            self.origins(value)? >> whole_bytes(count)?
        } else if let Some((value, mask)) = graph.as_binary_const(node, And) {
            self.origins(value).filter(|_| mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)))?
                & mask as u64
        } else {
            (*self.source.get_or_insert(node) == node).then_some(0x0807_0605_0403_0201)?
        };
        Some(ty.unsigned(origins as i64))
    }
}
