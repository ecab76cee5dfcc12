//! The bytes that an access touches, and whether two accesses touch the same.

use shoal_ir_graph::{Access, AliasClass, BinaryOp, Graph, Layout, NodeId, Op, Type};

/// An address in a form that compares: refinements are dropped, and a constant added to the index is in the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub(super) base: NodeId,
    pub(super) index: Option<(NodeId, u8)>,
    pub(super) offset: i64,
    pub(super) ty: Type,
    pub(super) class: AliasClass,
}

impl Location {
    /// The location of a load or store.
    pub(super) fn of(graph: &Graph, node: NodeId) -> Option<Self> {
        let inputs = graph.inputs(node);
        let (access, ty): (Access, Type) = match graph.op(node) {
            Op::Load(access) => (access, graph.ty(node)),
            Op::Store(access) => (access, graph.ty(inputs[1])),
            _ => return None,
        };
        let whole = Self {
            base: graph.unrefined(inputs[2]),
            index: None,
            offset: access.offset().into(),
            ty,
            class: access.class(),
        };
        Some(inputs.get(3).map_or(whole, |&index| whole.indexed(graph, index, access.scale())))
    }

    /// The same base and offset, with this index.
    pub(super) fn indexed(self, graph: &Graph, index: NodeId, scale: u8) -> Self {
        let index = graph.unrefined(index);
        let (index, constant) = match (graph.op(index), graph.inputs(index)) {
            (Op::Const(constant), _) => (None, constant),
            (Op::Binary(BinaryOp::Add), &[x, added]) => {
                graph.as_const(added).map_or((Some(index), 0), |c| (Some(x), c))
            }
            _ => (Some(index), 0),
        };
        let offset = self.offset.wrapping_add(constant.wrapping_mul(scale.into()));
        Self { index: index.map(|index| (index, scale)), offset, ..self }
    }

    /// Whether the two are the same bytes, read as the same type.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        (self.base, self.index, self.offset, self.ty) == (other.base, other.index, other.offset, other.ty)
    }

    /// Whether the two certainly share no byte.
    pub(super) fn is_apart(&self, graph: &Graph, other: &Self) -> bool {
        if !self.class.may_alias(other.class) {
            return true;
        }
        if self.base == other.base {
            let gap = other.offset.wrapping_sub(self.offset);
            return self.index == other.index && (gap >= self.ty.bytes().into() || gap <= -i64::from(other.ty.bytes()));
        }
        // Objects that this function made differ from each other, and from all that it was given.
        let is_own = |base: NodeId| allocation(graph, base).is_some() || matches!(graph.op(base), Op::SlotAddr(_));
        let is_known = |base: NodeId| is_own(base) || matches!(graph.op(base), Op::Param(_) | Op::DataAddr(_));
        is_own(self.base) && is_known(other.base) || is_own(other.base) && is_known(self.base)
    }

    /// The allocation that zeroed these bytes.
    pub(super) fn zeroed_by(&self, graph: &Graph) -> Option<NodeId> {
        let (node, layout) = allocation(graph, self.base)?;
        // An index may be anything, so only the class keeps such an access off the length.
        let may_be_first =
            if self.index.is_some() { self.class.may_alias(AliasClass::ALLOCATOR) } else { self.offset < 4 };
        let may_be_length = layout.element_bytes().is_some() && may_be_first;
        (!may_be_length).then_some(node)
    }
}

/// The allocation whose result `address` is.
pub(super) fn allocation(graph: &Graph, address: NodeId) -> Option<(NodeId, Layout)> {
    let effect = matches!(graph.op(address), Op::Result).then(|| graph.input(address, 0))?;
    match graph.op(effect) {
        Op::Alloc(layout) => Some((effect, layout)),
        _ => None,
    }
}
