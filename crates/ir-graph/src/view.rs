//! A node's inputs by name. This is the one place that knows in which order [`Op`] lists them.

use crate::{Access, AliasClass, BinaryOp, Cond, Graph, Layout, NodeId, Op, TrapCause, Type, UnaryOp, Use};

/// The bytes that a load or store touches: a value of type `ty`, at `base + index * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// The address of, or in, the object.
    pub base: NodeId,
    /// The `i64` that is scaled.
    pub index: Option<NodeId>,
    /// The class, scale and offset.
    pub access: Access,
    /// What is moved.
    pub ty: Type,
}

impl Place {
    /// A place without an index.
    pub fn new(base: NodeId, access: Access, ty: Type) -> Self {
        Self { base, index: None, access, ty }
    }

    /// The base, and the index if there is one.
    pub fn parts(self) -> impl Iterator<Item = NodeId> {
        [self.base].into_iter().chain(self.index)
    }
}

/// An [`Op::Load`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// The point before which it may not run.
    pub guard: NodeId,
    /// The point after which it reads memory.
    pub state: NodeId,
    /// What it reads.
    pub place: Place,
}

/// An [`Op::Store`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Store {
    /// The control node before it.
    pub control: NodeId,
    /// What it writes.
    pub value: NodeId,
    /// Where.
    pub place: Place,
}

/// An [`Op::Copy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockCopy {
    /// The address written.
    pub destination: NodeId,
    /// The address read.
    pub source: NodeId,
    /// How many bytes.
    pub length: NodeId,
    /// The class of both ranges.
    pub class: AliasClass,
}

/// An [`Op::Alloc`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// The control node itself.
    pub node: NodeId,
    /// The size and shape.
    pub layout: Layout,
    /// The number of elements, for an array.
    pub length: Option<NodeId>,
}

/// An [`Op::Compare`], or what is known to hold of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// How they compare.
    pub cond: Cond,
    /// The lesser, in an ordering.
    pub left: NodeId,
    /// The greater.
    pub right: NodeId,
}

impl Comparison {
    /// What holds when this does not.
    pub fn negated(self) -> Self {
        Self { cond: self.cond.negate_swapped(), left: self.right, right: self.left }
    }
}

/// An [`Op::Select`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Select {
    /// The integer that is tested.
    pub condition: NodeId,
    /// The value if it is not zero.
    pub on_true: NodeId,
    /// The value if it is zero.
    pub on_false: NodeId,
}

/// What an edge is to the node that has it as an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The control node that it follows or belongs to.
    Control,
    /// Its guard.
    Guard,
    /// A load's memory state.
    State,
    /// The base of a load or store.
    Base,
    /// The index of a load or store.
    Index,
    /// A phi's value for the predecessor with this index.
    Merged(usize),
    /// Any other value.
    Operand,
}

const CONTROL: usize = 0;
const GUARD: usize = 0;
const STATE: usize = 1;
const TESTED: usize = 1;
const STORED: usize = 1;
const BASE: usize = 2;
const INDEX: usize = 3;

/// Single inputs. Each method is for the operations that it names, and means nothing for others.
impl Graph {
    /// The control node before an effect, or before a node that ends a block.
    #[inline]
    pub fn control(&self, node: NodeId) -> NodeId {
        self.input(node, CONTROL)
    }

    /// The condition of a branch, or the key of a switch.
    #[inline]
    pub fn tested(&self, test: NodeId) -> NodeId {
        self.input(test, TESTED)
    }

    /// The branch or switch of an arm.
    #[inline]
    pub fn test_of(&self, arm: NodeId) -> NodeId {
        self.input(arm, CONTROL)
    }

    /// The call or allocation of a result.
    #[inline]
    pub fn effect_of(&self, result: NodeId) -> NodeId {
        self.input(result, CONTROL)
    }

    /// The region of a phi.
    #[inline]
    pub fn region_of(&self, phi: NodeId) -> NodeId {
        self.input(phi, CONTROL)
    }

    /// The values of a phi, in the order of its region's predecessors.
    #[inline]
    pub fn phi_values(&self, phi: NodeId) -> &[NodeId] {
        &self.inputs(phi)[1..]
    }

    /// The guard of a load, division or refinement.
    #[inline]
    pub fn guard(&self, node: NodeId) -> NodeId {
        self.input(node, GUARD)
    }

    /// The memory state of a load.
    #[inline]
    pub fn state(&self, load: NodeId) -> NodeId {
        self.input(load, STATE)
    }

    /// The first value of a return, if it has one.
    #[inline]
    pub fn returned(&self, exit: NodeId) -> Option<NodeId> {
        self.operands(exit).first().copied()
    }

    /// The code of a trap, if its cause is the front end's own.
    #[inline]
    pub fn trap_code(&self, trap: NodeId) -> Option<u32> {
        let is_own = matches!(self.op(trap), Op::Trap(TrapCause::Own));
        Some(self.as_const(*is_own.then(|| self.operands(trap))?.first()?)? as u32)
    }

    /// The numbers that explain a trap, such as an index and a length: none, or all that its cause has words for.
    #[inline]
    pub fn trap_details(&self, trap: NodeId) -> &[NodeId] {
        if matches!(self.op(trap), Op::Trap(TrapCause::Own)) { &[] } else { self.operands(trap) }
    }

    /// The arguments of a direct or indirect call.
    #[inline]
    pub fn arguments(&self, call: NodeId) -> &[NodeId] {
        &self.operands(call)[usize::from(matches!(self.op(call), Op::CallIndirect { .. }))..]
    }

    /// The inputs of any node that are values: all but control, guard and state.
    #[inline]
    pub fn operands(&self, node: NodeId) -> &[NodeId] {
        let inputs = self.inputs(node);
        match self.op(node) {
            op if op.is_arithmetic() || inputs.is_empty() => inputs,
            Op::Region => &[],
            Op::Load(_) => &inputs[BASE..],
            _ => &inputs[1..],
        }
    }

    /// The one operand of a unary operation or a refinement.
    #[inline]
    pub fn operand(&self, node: NodeId) -> NodeId {
        self.operands(node)[0]
    }

    /// The two operands of a binary operation, comparison or division.
    #[inline]
    pub fn pair(&self, node: NodeId) -> [NodeId; 2] {
        let inputs = self.inputs(node);
        [inputs[inputs.len() - 2], inputs[inputs.len() - 1]]
    }

    /// What `edge` is to its user.
    #[inline]
    pub fn role(&self, edge: Use) -> Role {
        match (self.op(edge.user), edge.index) {
            (Op::Load(_) | Op::Store(_), BASE) => Role::Base,
            (Op::Load(_) | Op::Store(_), INDEX) => Role::Index,
            (Op::Load(_), STATE) => Role::State,
            (op, GUARD) if op.is_guarded() => Role::Guard,
            (op, _) if op.may_reorder() => Role::Operand,
            (Op::Region, _) | (_, CONTROL) => Role::Control,
            (Op::Phi, index) => Role::Merged(index - 1),
            _ => Role::Operand,
        }
    }

    /// The control node by which a phi or a control node needs the value on `edge`. A floating user has none.
    #[inline]
    pub fn deadline(&self, edge: Use) -> Option<NodeId> {
        match self.role(edge) {
            Role::Merged(way) => Some(self.input(self.region_of(edge.user), way)),
            _ => self.op(edge.user).is_control().then_some(edge.user),
        }
    }
}

/// Whole nodes. Each method takes any node, and gives `None` for one of another kind.
impl Graph {
    /// `node`, if it is a load.
    #[inline]
    pub fn as_load(&self, node: NodeId) -> Option<Load> {
        let Op::Load(access) = self.op(node) else { return None };
        let place = self.place(node, access, self.ty(node));
        Some(Load { guard: self.guard(node), state: self.state(node), place })
    }

    /// `node`, if it is a store.
    #[inline]
    pub fn as_store(&self, node: NodeId) -> Option<Store> {
        let Op::Store(access) = self.op(node) else { return None };
        let value = self.input(node, STORED);
        Some(Store { control: self.control(node), value, place: self.place(node, access, self.ty(value)) })
    }

    /// What `node` touches, if it is a load or store.
    #[inline(always)]
    pub fn as_place(&self, node: NodeId) -> Option<Place> {
        match self.op(node) {
            Op::Load(access) => Some(self.place(node, access, self.ty(node))),
            Op::Store(access) => Some(self.place(node, access, self.ty(self.input(node, STORED)))),
            _ => None,
        }
    }

    #[inline]
    fn place(&self, node: NodeId, access: Access, ty: Type) -> Place {
        let inputs = self.inputs(node);
        Place { base: inputs[BASE], index: inputs.get(INDEX).copied(), access, ty }
    }

    /// `node`, if it is a copy.
    #[inline]
    pub fn as_copy(&self, node: NodeId) -> Option<BlockCopy> {
        let (Op::Copy(class), &[_, destination, source, length]) = (self.op(node), self.inputs(node)) else {
            return None;
        };
        Some(BlockCopy { destination, source, length, class })
    }

    /// `node`, if it is an allocation.
    #[inline]
    pub fn as_allocation(&self, node: NodeId) -> Option<Allocation> {
        let Op::Alloc(layout) = self.op(node) else { return None };
        Some(Allocation { node, layout, length: self.operands(node).first().copied() })
    }

    /// The allocation whose result `address` is.
    #[inline]
    pub fn allocation_of(&self, address: NodeId) -> Option<Allocation> {
        if matches!(self.op(address), Op::Result) { self.as_allocation(self.effect_of(address)) } else { None }
    }

    /// `node`, if it compares integers or addresses.
    #[inline]
    pub fn as_comparison(&self, node: NodeId) -> Option<Comparison> {
        let (Op::Compare(cond), &[left, right]) = (self.op(node), self.inputs(node)) else { return None };
        Some(Comparison { cond, left, right })
    }

    /// What holds in `arm`, if it belongs to a branch on a comparison of integers or addresses.
    #[inline]
    pub fn comparison_in(&self, arm: NodeId) -> Option<Comparison> {
        let Op::Arm(index) = self.op(arm) else { return None };
        let Op::Branch(_) = self.op(self.test_of(arm)) else { return None };
        let comparison = self.as_comparison(self.tested(self.test_of(arm)))?;
        Some(if index == 0 { comparison } else { comparison.negated() })
    }

    /// `node`, if it is a select.
    #[inline]
    pub fn as_select(&self, node: NodeId) -> Option<Select> {
        let (Op::Select, &[condition, on_true, on_false]) = (self.op(node), self.inputs(node)) else { return None };
        Some(Select { condition, on_true, on_false })
    }

    /// The operand of `node`, if it is this operation.
    #[inline]
    pub fn as_unary(&self, node: NodeId, op: UnaryOp) -> Option<NodeId> {
        matches!(self.op(node), Op::Unary(found) if found == op).then(|| self.inputs(node)[0])
    }

    /// The operands of `node`, if it is this operation.
    #[inline]
    pub fn as_binary(&self, node: NodeId, op: BinaryOp) -> Option<[NodeId; 2]> {
        matches!(self.op(node), Op::Binary(found) if found == op).then(|| self.pair(node))
    }

    /// The operands of `node`, if it is this operation with a constant on the right.
    #[inline]
    pub fn as_binary_const(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, i64)> {
        let [left, right] = self.as_binary(node, op)?;
        Some((left, self.as_const(right)?))
    }

    /// `node` as another integer plus a constant, wrapping, if it is a sum or difference with a constant.
    #[inline]
    pub fn as_offset(&self, node: NodeId) -> Option<(NodeId, i64)> {
        match (self.op(node), self.inputs(node)) {
            (Op::Binary(BinaryOp::Add), &[a, b]) => match self.as_const(b) {
                Some(offset) => Some((a, offset)),
                None => Some((b, self.as_const(a)?)),
            },
            (Op::Binary(BinaryOp::Sub), &[a, b]) => Some((a, self.as_const(b)?.checked_neg()?)),
            _ => None,
        }
    }

    /// Whether `node` is a phi of `region`.
    #[inline]
    pub fn is_phi_of(&self, node: NodeId, region: NodeId) -> bool {
        matches!(self.op(node), Op::Phi) && self.region_of(node) == region
    }
}

/// Edits by name. As with [`Graph::set_input`], the old input stays even if unused.
impl Graph {
    /// Changes [`Self::control`].
    pub fn set_control(&mut self, node: NodeId, control: NodeId) {
        self.set_input(node, CONTROL, control);
    }

    /// Changes [`Self::tested`].
    pub fn set_tested(&mut self, test: NodeId, value: NodeId) {
        self.set_input(test, TESTED, value);
    }

    /// Changes [`Self::guard`].
    pub fn set_guard(&mut self, node: NodeId, guard: NodeId) {
        self.set_input(node, GUARD, guard);
    }

    /// Changes [`Self::state`].
    pub fn set_state(&mut self, load: NodeId, state: NodeId) {
        self.set_input(load, STATE, state);
    }

    /// Makes `point` the guard of a guarded node, and a load's state too.
    pub fn pin(&mut self, node: NodeId, point: NodeId) {
        self.set_guard(node, point);
        if let Op::Load(_) = self.op(node) {
            self.set_state(node, point);
        }
    }

    /// Changes one of [`Self::phi_values`].
    pub fn set_phi_value(&mut self, phi: NodeId, predecessor: usize, value: NodeId) {
        self.set_input(phi, 1 + predecessor, value);
    }

    /// Changes one of [`Self::operands`].
    pub fn set_operand(&mut self, node: NodeId, index: usize, value: NodeId) {
        self.set_input(node, self.inputs(node).len() - self.operands(node).len() + index, value);
    }

    /// Changes the address of a load or store. Its type stays.
    pub fn set_place(&mut self, node: NodeId, place: Place) {
        let is_load = matches!(self.op(node), Op::Load(_));
        self.set_op(node, if is_load { Op::Load(place.access) } else { Op::Store(place.access) });
        self.set_input(node, BASE, place.base);
        match (place.index, self.inputs(node).len() > INDEX) {
            (Some(index), true) => self.set_input(node, INDEX, index),
            (Some(index), false) => self.push_input(node, index),
            (None, true) => self.swap_remove_input(node, INDEX),
            (None, false) => {}
        }
    }
}
