//! The one way in which passes add nodes.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::graph::vectors;
use crate::{
    BinaryOp, Cond, DivideOp, Graph, Hint, NodeId, Op, Place, Position, Shape, Stamp, Type, UnaryOp, VectorOp, fold,
    rules,
};

/// Something that adds nodes to a floating graph, such as [`Graph::at`].
///
/// Arithmetic on constants gives a constant, and the plainest identities, such as that of a sum with zero, add nothing.
pub trait Emit {
    /// The graph that is added to.
    fn graph(&mut self) -> &mut Graph;

    /// A new node with exactly these parts.
    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId;

    /// A floating node with exactly these parts. It need not be new.
    fn share(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.add(op, ty, inputs)
    }

    /// A node with the value of a floating one that has these parts.
    fn value(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let graph = self.graph();
        if let Op::Vector(vector_op, shape) = op {
            return match graph.fold_vector(vector_op, shape, inputs) {
                Some(words) => self.constant_words(ty, words),
                None => self.share(op, ty, inputs),
            };
        }
        match fold::node(graph, op, ty, inputs, |input| graph.as_const(input)) {
            Some(bits) => graph.constant(ty, bits),
            None => rules::rewrite_early(self, op, ty, inputs).unwrap_or_else(|| self.share(op, ty, inputs)),
        }
    }

    /// A new control node.
    fn control(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        self.add(op, Type::Control, inputs)
    }

    /// The constant of type `ty` with the low bits of `bits`.
    fn constant(&mut self, ty: Type, bits: i64) -> NodeId {
        self.graph().constant(ty, bits)
    }

    /// The constant of type `ty`, perhaps a vector, that has these bits.
    fn constant_words(&mut self, ty: Type, words: fold::Words) -> NodeId {
        vectors::constant(self, ty, words)
    }

    /// An operation on vectors.
    ///
    /// # Panics
    /// If it does not take this shape.
    fn vector(&mut self, op: VectorOp, shape: Shape, operands: &[NodeId]) -> NodeId {
        let (_, ty) = op.signature(shape).expect("a shape that the operation takes");
        self.value(Op::Vector(op, shape), ty, operands)
    }

    /// `op` applied to `operand`, giving a value of type `to`.
    fn unary(&mut self, op: UnaryOp, to: Type, operand: NodeId) -> NodeId {
        self.value(Op::Unary(op), to, &[operand])
    }

    /// `left op right`.
    fn binary(&mut self, op: BinaryOp, left: NodeId, right: NodeId) -> NodeId {
        let ty = self.graph().ty(left);
        self.value(Op::Binary(op), ty, &[left, right])
    }

    /// `left op` a constant of its own type.
    fn binary_const(&mut self, op: BinaryOp, left: NodeId, right: i64) -> NodeId {
        let ty = self.graph().ty(left);
        let right = self.constant(ty, right);
        self.binary(op, left, right)
    }

    /// Zero minus an integer.
    fn negate(&mut self, operand: NodeId) -> NodeId {
        let ty = self.graph().ty(operand);
        let zero = self.constant(ty, 0);
        self.binary(BinaryOp::Sub, zero, operand)
    }

    /// A division that may run anywhere.
    fn divide(&mut self, op: DivideOp, dividend: NodeId, divisor: NodeId) -> NodeId {
        let ty = self.graph().ty(dividend);
        self.value(Op::Divide(op), ty, &[Graph::ANYWHERE, dividend, divisor])
    }

    /// `left cond right`.
    fn compare(&mut self, cond: Cond, left: NodeId, right: NodeId) -> NodeId {
        self.value(Op::Compare(cond), Type::I8, &[left, right])
    }

    /// `left cond` a constant of its own type.
    fn compare_const(&mut self, cond: Cond, left: NodeId, right: i64) -> NodeId {
        let ty = self.graph().ty(left);
        let right = self.constant(ty, right);
        self.compare(cond, left, right)
    }

    /// `on_true` if `condition` is not zero, else `on_false`.
    fn select(&mut self, condition: NodeId, on_true: NodeId, on_false: NodeId) -> NodeId {
        let ty = self.graph().ty(on_true);
        self.value(Op::Select, ty, &[condition, on_true, on_false])
    }

    /// An integer at the width of `to`: itself, truncated, or widened by `extension`.
    fn resize(&mut self, extension: UnaryOp, to: Type, operand: NodeId) -> NodeId {
        match to.bits().cmp(&self.graph().ty(operand).bits()) {
            Ordering::Equal => operand,
            Ordering::Less => self.unary(UnaryOp::Trunc, to, operand),
            Ordering::Greater => self.unary(extension, to, operand),
        }
    }

    /// An integer cut to the width of `to`, which is no wider.
    fn truncate(&mut self, to: Type, operand: NodeId) -> NodeId {
        self.resize(UnaryOp::Zext, to, operand)
    }

    /// `value`, known to lie in `stamp` wherever `guard` dominates.
    fn refine(&mut self, guard: NodeId, value: NodeId, stamp: Stamp) -> NodeId {
        let op = Op::Refine(self.graph().intern_stamp(stamp));
        self.share(op, stamp.ty(), &[guard, value])
    }

    /// The first address less the second. Both are taken after `point`, since a collector may move objects at an
    /// earlier call.
    fn distance(&mut self, point: NodeId, addresses: [NodeId; 2]) -> NodeId {
        let [first, second] = addresses.map(|address| {
            let tied = self.refine(point, address, Stamp::full(Type::Ptr));
            self.unary(UnaryOp::PtrToInt, Type::I64, tied)
        });
        self.binary(BinaryOp::Sub, first, second)
    }

    /// A load of `place`.
    fn load(&mut self, guard: NodeId, state: NodeId, place: Place) -> NodeId {
        let inputs: SmallVec<[NodeId; 4]> = [guard, state].into_iter().chain(place.parts()).collect();
        self.share(Op::Load(place.access), place.ty, &inputs)
    }

    /// A store to `place`, after `control`.
    fn store(&mut self, control: NodeId, place: Place, value: NodeId) -> NodeId {
        let inputs: SmallVec<[NodeId; 4]> = [control, value].into_iter().chain(place.parts()).collect();
        self.control(Op::Store(place.access), &inputs)
    }

    /// A branch after `control`. Gives the arm in which `condition` holds, then the other.
    fn branch(&mut self, hint: Hint, control: NodeId, condition: NodeId) -> [NodeId; 2] {
        let branch = self.control(Op::Branch(hint), &[control, condition]);
        [0, 1].map(|arm| self.control(Op::Arm(arm), &[branch]))
    }

    /// A phi of `region`. Values that are still to come are added with [`Graph::push_input`].
    fn phi(&mut self, ty: Type, region: NodeId, values: &[NodeId]) -> NodeId {
        let inputs: SmallVec<[NodeId; 4]> = [region].into_iter().chain(values.iter().copied()).collect();
        self.add(Op::Phi, ty, &inputs)
    }
}

/// Adds nodes that all have one source position. See [`Emit`].
#[derive(Debug)]
pub struct Emitter<'a> {
    graph: &'a mut Graph,
    position: Position,
}

impl Graph {
    /// A way to add nodes that come from the same place in the source as `node`.
    pub fn at(&mut self, node: NodeId) -> Emitter<'_> {
        Emitter { position: self.position(node), graph: self }
    }
}

impl Emit for Emitter<'_> {
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.graph.add(op, ty, inputs, self.position)
    }
}
