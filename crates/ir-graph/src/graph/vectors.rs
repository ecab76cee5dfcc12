//! Vectors that are constants.

use smallvec::SmallVec;

use crate::fold::{self, Words};
use crate::{Emit, Graph, NodeId, Op, Shape, Type, VectorOp};

impl Graph {
    /// The bits of `node`, if it is a constant of any type: an [`Op::Const`], or the [`VectorOp::Words`] of such.
    pub fn as_vector_const(&self, node: NodeId) -> Option<Words> {
        let mut words = Words::default();
        match self.op(node) {
            Op::Const(bits) => words[..self.ty(node).words()].fill(bits),
            Op::Vector(VectorOp::Words, _) => {
                for (word, &input) in words.iter_mut().zip(self.inputs(node)) {
                    *word = self.as_const(input)?;
                }
            }
            _ => return None,
        }
        Some(words)
    }

    /// The operands of `node`, if it is this operation in any shape.
    #[inline]
    pub fn as_vector(&self, node: NodeId, op: VectorOp) -> Option<&[NodeId]> {
        matches!(self.op(node), Op::Vector(found, _) if found == op).then(|| self.inputs(node))
    }

    /// The value of a node with these parts, if all its operands are constants.
    pub fn fold_vector(&self, op: VectorOp, shape: Shape, inputs: &[NodeId]) -> Option<Words> {
        let operands: Option<SmallVec<[Words; 4]>> = inputs.iter().map(|&input| self.as_vector_const(input)).collect();
        Some(fold::vector(op, shape, &operands?))
    }
}

/// See [`Emit::constant_words`].
pub(crate) fn constant(emit: &mut (impl Emit + ?Sized), ty: Type, words: Words) -> NodeId {
    let words = &words[..ty.words()];
    match Shape::of(Type::I64, ty) {
        Some(shape) if words.iter().any(|&word| word != words[0]) => {
            let inputs: SmallVec<[NodeId; 4]> = words.iter().map(|&word| emit.constant(Type::I64, word)).collect();
            emit.share(Op::Vector(VectorOp::Words, shape), ty, &inputs)
        }
        _ => emit.constant(ty, words[0]),
    }
}
