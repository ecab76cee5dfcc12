//! Machine instructions over virtual registers, in SSA form: what selection makes and the allocators read.

use std::ops::Range;

use iced_x86::{Code, OpKind};
use regalloc2::{Block, InstRange, Operand, OperandKind, PRegSet, RegClass, VReg};
use shoal_ir_graph::{NodeId, TableId, TrapCause};

use crate::code::Target;
use crate::x86::{self, Condition, Reg, Size};

/// Blocks are in an order where only back edges go backwards and each loop is contiguous. No edge is critical.
#[derive(Default)]
pub(crate) struct Function {
    pub(crate) blocks: Vec<BlockData>,
    /// Outer loops come before those that they hold.
    pub(crate) loops: Vec<Loop>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) operands: Vec<Operand>,
    /// The pool of successors and predecessors.
    pub(crate) edges: Vec<Block>,
    /// The pool of block parameters and arguments.
    pub(crate) values: Vec<VReg>,
    pub(crate) vreg_count: u32,
    /// Values that [`Form::Entry`] defines without code. Constant `n` lives in the make-believe spill slot `n`, and
    /// loading it from there builds it.
    pub(crate) constants: Vec<(VReg, Constant)>,
    /// What instructions of [`Form::Constant`] build.
    pub(crate) built_constants: Vec<Constant>,
    pub(crate) local_bytes: u32,
    pub(crate) outgoing_bytes: u32,
    pub(crate) is_irreducible: bool,
}

/// A run of items in a pool.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Default)]
pub(crate) struct BlockData {
    pub(crate) insts: Span,
    pub(crate) successors: Span,
    pub(crate) predecessors: Span,
    pub(crate) params: Span,
    /// What a block that ends in a jump gives its successor's parameters.
    pub(crate) arguments: Span,
    /// How often it is expected to run for each call.
    pub(crate) frequency: f32,
    pub(crate) is_cold: bool,
    pub(crate) calls: bool,
    pub(crate) innermost: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    /// The header is the first.
    pub(crate) blocks: Span,
    pub(crate) parent: Option<u32>,
    pub(crate) is_leaf: bool,
}

/// A value that one instruction can build from nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Constant {
    Bits(i64),
    Address(Target),
    /// The address of an import, which is read from its word.
    Import(Target),
    /// The address this far into the frame's stack slots.
    Local(i32),
}

#[derive(Clone, Copy)]
pub(crate) struct Inst {
    pub(crate) form: Form,
    pub(crate) code: Code,
    pub(crate) fields: [Field; 3],
    /// Its registers are indices into the instruction's operands.
    pub(crate) address: Address<u8>,
    pub(crate) immediate: i32,
    pub(crate) operands: Span,
    pub(crate) node: NodeId,
}

/// How an instruction becomes code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Just its opcode and fields.
    Plain,
    /// The same, reading flags that the instruction before it set.
    ReadsFlags,
    /// `result = left op right`, as a two-address instruction on whichever operand shares the result's register.
    Commutative,
    /// The same for a sum, which `lea` can put in any register. The right operand may be an immediate.
    Add,
    /// Clears its result first, as it would otherwise wait for the register's old value.
    IntToFloat,
    /// A double to a saturated `i64`.
    FloatToInt,
    /// Copies its second field to its first if the condition holds.
    FloatMoveIf(Condition),
    /// Divides `rax` by its field. Unless the divisor is known to be safe, 0 and -1 are handled apart.
    Divide {
        signed: bool,
        safe: bool,
    },
    /// Builds the `immediate`-th of the function's built constants.
    Constant,
    /// Defines the parameters that arrive in registers, and the constants.
    Entry,
    /// Calls its field or else its address. A variadic callee is told how many vector registers it gets.
    Call {
        vectors: Option<u8>,
        has_stack_arguments: bool,
    },
    /// A call that drops the frame first, and so returns to this function's caller.
    TailCall {
        vectors: Option<u8>,
    },
    TrapIf(Condition, TrapCause),
    Jump,
    /// Goes to the first successor if the condition holds.
    Branch(Condition),
    /// Its operands are the key, extended by its sign, and two temporaries.
    Switch(TableId),
    Return,
    Trap(TrapCause),
}

impl Form {
    /// Whether any fixed registers that it has are the processor's demand, not the calling convention's.
    pub(crate) fn is_arithmetic(self) -> bool {
        matches!(self, Form::Plain | Form::Divide { .. })
    }

    pub(crate) fn reads_flags(self) -> bool {
        matches!(self, Form::ReadsFlags | Form::FloatMoveIf(_) | Form::TrapIf(..) | Form::Branch(_))
    }
}

/// One operand as the processor sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    None,
    /// Wherever the operand with this index is allocated.
    Operand(u8, Size),
    Memory,
    Immediate(OpKind),
}

/// `base + index * scale + offset`, over registers of type `R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address<R> {
    pub(crate) base: Base<R>,
    pub(crate) index: Option<R>,
    pub(crate) scale: u8,
    pub(crate) offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base<R> {
    None,
    Reg(R),
    /// The graph's stack slots.
    Locals,
    /// The parameters that arrive on the stack.
    Incoming,
    /// The arguments that leave on the stack.
    Outgoing,
    /// Takes no index.
    Target(Target),
}

impl<R> Address<R> {
    pub(crate) const fn new(base: Base<R>, offset: i32) -> Self {
        Self { base, index: None, scale: 1, offset }
    }

    pub(crate) fn indexed(self, index: R, scale: u8) -> Self {
        Self { index: Some(index), scale, ..self }
    }

    #[inline]
    pub(crate) fn map<S>(self, mut convert: impl FnMut(R) -> S) -> Address<S> {
        let base = match self.base {
            Base::None => Base::None,
            Base::Reg(reg) => Base::Reg(convert(reg)),
            Base::Locals => Base::Locals,
            Base::Incoming => Base::Incoming,
            Base::Outgoing => Base::Outgoing,
            Base::Target(target) => Base::Target(target),
        };
        Address { base, index: self.index.map(convert), scale: self.scale, offset: self.offset }
    }
}

impl Function {
    pub(crate) fn clear(&mut self) {
        self.blocks.clear();
        self.loops.clear();
        self.insts.clear();
        self.operands.clear();
        self.edges.clear();
        self.values.clear();
        self.constants.clear();
        self.built_constants.clear();
        (self.vreg_count, self.local_bytes, self.outgoing_bytes) = (0, 0, 0);
    }

    #[inline]
    pub(crate) fn successors(&self, block: usize) -> &[Block] {
        &self.edges[self.blocks[block].successors.range()]
    }

    #[inline]
    pub(crate) fn predecessors(&self, block: usize) -> &[Block] {
        &self.edges[self.blocks[block].predecessors.range()]
    }

    #[inline]
    pub(crate) fn params(&self, block: usize) -> &[VReg] {
        &self.values[self.blocks[block].params.range()]
    }

    #[inline]
    pub(crate) fn arguments(&self, block: usize) -> &[VReg] {
        &self.values[self.blocks[block].arguments.range()]
    }

    #[inline]
    pub(crate) fn operands_of(&self, inst: usize) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }
}

impl regalloc2::Function for Function {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = self.blocks[block.index()].insts;
        InstRange::new(regalloc2::Inst(insts.start), regalloc2::Inst(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        self.successors(block.index())
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        self.predecessors(block.index())
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        self.params(block.index())
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        matches!(self.insts[inst.index()].form, Form::Return | Form::TailCall { .. } | Form::Trap(_))
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        matches!(self.insts[inst.index()].form, Form::Jump | Form::Branch(_) | Form::Switch(_))
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        self.arguments(block.index())
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        self.operands_of(inst.index())
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        let mut clobbers =
            if matches!(self.insts[inst.index()].form, Form::Call { .. }) { x86::CALLER_SAVED } else { 0 };
        // regalloc2 wants a call's result left out. It is the last operand.
        if let Some(result) = self.operands_of(inst.index()).last().filter(|last| last.kind() == OperandKind::Def) {
            clobbers &= !if result.class() == RegClass::Int { x86::RAX } else { x86::XMM0 }.bit();
        }
        x86::members(clobbers).map(Reg::preg).collect()
    }

    fn num_vregs(&self) -> usize {
        self.vreg_count as usize
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
