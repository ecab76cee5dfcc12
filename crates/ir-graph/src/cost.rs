//! The one table of what operations cost.

use crate::{BinaryOp, Graph, Kinds, NodeId, Op, Type, UnaryOp, VectorOp};

/// A kind of work, within which all operations cost about the same. [`crate::Target::time`] prices it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// Needs no instruction: a constant, a phi, a refinement, the start of a block.
    None,
    /// Integer arithmetic but the kinds below, a comparison, a select, a branch.
    Simple,
    /// A load or a store.
    Access,
    /// An integer product.
    Multiply,
    /// Float arithmetic but the kinds below, conversions to and from floats, and operations on vectors.
    Float,
    /// A division or a square root.
    Divide,
    /// A call, a block copy, an allocation, or an effect that this table does not know.
    Call,
}

impl Work {
    pub(crate) const COUNT: usize = Work::Call as usize + 1;

    /// The kind of work that `node` does.
    #[inline]
    pub fn of(graph: &Graph, node: NodeId) -> Self {
        use BinaryOp::{FDiv, Mul, MulHighSigned, MulHighUnsigned, SMulOverflows, UMulOverflows};
        use UnaryOp::{Bitcast, FAbs, FNeg, FloatToSigned, FloatToUnsigned, Sqrt};
        match graph.op(node) {
            Op::Load(_) | Op::Store(_) => Work::Access,
            Op::Divide(_) | Op::Binary(FDiv) | Op::Unary(Sqrt) => Work::Divide,
            Op::Vector(VectorOp::Binary(FDiv) | VectorOp::Unary(Sqrt), _) => Work::Divide,
            Op::Vector(..) => Work::Float,
            Op::Binary(Mul | MulHighSigned | MulHighUnsigned | SMulOverflows | UMulOverflows) => Work::Multiply,
            Op::Unary(FNeg | FAbs | Bitcast) | Op::Select | Op::Branch(_) | Op::Switch(_) => Work::Simple,
            Op::Unary(FloatToSigned | FloatToUnsigned) => Work::Float,
            op if op.is_arithmetic() && matches!(graph.ty(node), Type::F32 | Type::F64) => Work::Float,
            op if op.is_arithmetic() => Work::Simple,
            op if op.is_effect() => Work::Call,
            _ => Work::None,
        }
    }
}

impl Graph {
    /// The sum of [`Self::instructions`] over all nodes.
    pub fn total_instructions(&self) -> usize {
        let single = Kinds::UNARY | Kinds::BINARY | Kinds::SELECT | Kinds::LOAD | Kinds::DIVIDE | Kinds::STORE;
        let others = (Kinds::ARITHMETIC | Kinds::EFFECT | Kinds::TEST).without(single);
        self.count_of(single) + self.nodes_of(others).map(|node| self.instructions(node)).sum::<usize>()
    }

    /// About how many instructions `node` takes, on any processor. A comparison counts as part of what tests it.
    #[inline]
    pub fn instructions(&self, node: NodeId) -> usize {
        match self.op(node) {
            Op::Call(_) | Op::CallIndirect { .. } => 3 + self.operands(node).len(),
            Op::Alloc(_) => 4,
            Op::Switch(table) => 2 + self.switch_table(table).cases().len(),
            Op::Phi | Op::Refine(_) | Op::Trap(_) | Op::Compare(_) => 0,
            op if op.is_result() || op.is_return() => 0,
            op => usize::from(!op.is_leaf() && !op.begins_block()),
        }
    }
}
