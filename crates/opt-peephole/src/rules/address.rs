//! Moving the constant parts of an address into its offset.

use shoal_ir_graph::BinaryOp::{Add, PtrAdd, Shl};
use shoal_ir_graph::{Access, NodeId, Op, Type};

use crate::rewriter::Rewriter;

/// Where the base and the index are among the inputs of both loads and stores.
const BASE: usize = 2;
const INDEX: usize = 3;

pub(super) fn pointer_sum(cx: &mut Rewriter<'_>, base: NodeId, bytes: NodeId) -> Option<NodeId> {
    let bytes = cx.as_const(bytes)?;
    if bytes == 0 {
        return Some(base);
    }
    let (base, inner) = cx.with_const(base, PtrAdd)?;
    let sum = cx.graph.constant(Type::I64, inner.wrapping_add(bytes));
    Some(cx.binary(PtrAdd, base, sum))
}

pub(super) fn fold_constants(cx: &mut Rewriter<'_>, node: NodeId, access: Access) -> Option<NodeId> {
    let index = cx.graph.inputs(node).get(INDEX).copied();
    if let Some(moved) = index.and_then(|index| displaced(access, cx.as_const(index)?, access.scale())) {
        cx.graph.swap_remove_input(node, INDEX);
        return Some(set_access(cx, node, moved.scaled(1)));
    }
    let [base, bytes] = cx.operands(cx.graph.input(node, BASE), PtrAdd)?;
    match cx.as_const(bytes) {
        Some(bytes) => set_access(cx, node, displaced(access, bytes, 1)?),
        None if index.is_none() => {
            let (index, shift) =
                cx.with_const(bytes, Shl).filter(|(_, shift)| (0..4).contains(shift)).unwrap_or((bytes, 0));
            cx.graph.push_input(node, index);
            set_access(cx, node, access.scaled(1 << shift))
        }
        None => return None,
    };
    Some(cx.set_input(node, BASE, base))
}

/// `a[i + c]` reads at an offset from `a[i]`, once no check needs the sum.
pub(super) fn fold_index_sum(cx: &mut Rewriter<'_>, node: NodeId, access: Access) -> Option<NodeId> {
    let sum = *cx.graph.inputs(node).get(INDEX)?;
    let (index, constant) = cx.with_const(sum, Add)?;
    let is_index =
        |edge: shoal_ir_graph::Use| edge.index == INDEX && matches!(cx.graph.op(edge.user), Op::Load(_) | Op::Store(_));
    if !cx.graph.uses(sum).take(16).all(is_index) {
        return None;
    }
    set_access(cx, node, displaced(access, constant, access.scale())?);
    Some(cx.set_input(node, INDEX, index))
}

fn displaced(access: Access, count: i64, scale: u8) -> Option<Access> {
    let offset = count.checked_mul(scale.into())?.checked_add(access.offset().into())?;
    Some(access.at(offset.try_into().ok()?))
}

fn set_access(cx: &mut Rewriter<'_>, node: NodeId, access: Access) -> NodeId {
    let is_load = matches!(cx.graph.op(node), Op::Load(_));
    cx.graph.set_op(node, if is_load { Op::Load(access) } else { Op::Store(access) });
    node
}
