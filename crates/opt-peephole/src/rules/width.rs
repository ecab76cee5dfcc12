//! Carrying round a loop in 32 bits what a front end wrote in 64.

use shoal_ir_graph::UnaryOp::{self, Sext, Zext};
use shoal_ir_graph::{Emit, NodeId, Type, fold};

use crate::rewriter::Rewriter;

/// A phi of extended 32-bit words is the extension of their phi, which mostly meets a truncation and goes.
pub(super) fn phi(cx: &mut Rewriter<'_>, phi: NodeId) -> Option<NodeId> {
    let values = Some(cx.graph.phi_values(phi)).filter(|_| cx.graph.ty(phi) == Type::I64)?;
    let word = |value: NodeId, extension: UnaryOp| {
        cx.graph.as_unary(value, extension).filter(|&word| cx.graph.ty(word) == Type::I32)
    };
    let extension = [Zext, Sext].into_iter().find(|&extension| {
        let fits = |bits: i64| fold::unary(extension, Type::I32, Type::I64, Type::I32.wrap(bits)) == bits;
        let is_word = |&value: &NodeId| word(value, extension).is_some() || cx.as_const(value).is_some_and(fits);
        // Lengths and other words that are only loaded are compared in 64 bits, and stay so.
        let is_computed = |&value: &NodeId| word(value, extension).is_some_and(|word| cx.graph.as_load(word).is_none());
        values.iter().all(is_word) && values.iter().any(is_computed)
    })?;
    let mut words: Vec<NodeId> = values.iter().map(|&value| word(value, extension).unwrap_or(value)).collect();
    words.iter_mut().for_each(|word| *word = cx.truncate(Type::I32, *word));
    let narrow = cx.phi(Type::I32, cx.graph.region_of(phi), &words);
    Some(cx.resize(extension, Type::I64, narrow))
}
