//! Moving the constant parts of an address into its offset.

use shoal_ir_graph::BinaryOp::{Add, PtrAdd, Shl};
use shoal_ir_graph::{Access, NodeId, Role, Target};

use crate::rewriter::Rewriter;

/// A sum with more uses than this is judged by these.
const USES_SEEN: usize = 16;

pub(super) fn fold_constants(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let old = cx.graph.as_place(node)?;
    let mut new = old;
    if let Some(moved) = old.index.and_then(|index| displaced(old.access, cx.as_const(index)?, old.access.scale())) {
        (new.index, new.access) = (None, moved.scaled(1));
        return Some(cx.set_place(node, old, new));
    }
    let [base, bytes] = cx.graph.as_binary(old.base, PtrAdd)?;
    new.base = base;
    match cx.as_const(bytes) {
        Some(bytes) => new.access = displaced(old.access, bytes, 1)?,
        None if old.index.is_none() => {
            let scaled = cx.graph.as_binary_const(bytes, Shl).filter(|(_, shift)| (0..4).contains(shift));
            let (index, shift) = scaled.unwrap_or((bytes, 0));
            (new.index, new.access) = (Some(index), old.access.scaled(1 << shift));
        }
        None => return None,
    }
    Some(cx.set_place(node, old, new))
}

/// `a[i + c]` reads at an offset from `a[i]`, once no check needs the sum.
pub(super) fn fold_index_sum(cx: &mut Rewriter<'_>, target: &Target, node: NodeId) -> Option<NodeId> {
    let old = cx.graph.as_place(node)?;
    let (sum, mut new) = (old.index?, old);
    let (index, constant) = cx.graph.as_binary_const(sum, Add)?;
    (new.index, new.access) = (Some(index), displaced(old.access, constant, old.access.scale())?);
    let is_only_an_index = cx.graph.uses(sum).take(USES_SEEN).all(|edge| cx.graph.role(edge) == Role::Index);
    (is_only_an_index && target.has_address(new.access)).then(|| cx.set_place(node, old, new))
}

fn displaced(access: Access, count: i64, scale: u8) -> Option<Access> {
    let offset = count.checked_mul(scale.into())?.checked_add(access.offset().into())?;
    Some(access.at(offset.try_into().ok()?))
}
