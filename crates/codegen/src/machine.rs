//! Machine instructions over virtual registers, in SSA form: what selection makes and the allocators read.

use std::ops::Range;

use regalloc2::{Block, InstRange, Operand, OperandConstraint, OperandKind, PRegSet, RegClass, VReg};
use shoal_ir_graph::fold::Words;
use shoal_ir_graph::{NodeId, TableId};

use crate::code::Referent;
use crate::registers::{Reg, Registers, members};
pub use crate::stack_maps::is_reference;

/// One function's instructions. Its blocks and edges are given, and a selector fills in the rest.
///
/// Blocks are in an order where only back edges go backwards and each loop is contiguous. No edge is critical.
#[derive(Default)]
pub struct Function {
    /// The first is the entry.
    pub blocks: Vec<BlockData>,
    /// The instructions of each block in turn.
    pub insts: Vec<Inst>,
    /// The pool of the instructions' operands.
    pub operands: Vec<Operand>,
    /// The pool of block parameters and arguments.
    pub values: Vec<VReg>,
    /// Values that [`Kind::Entry`] defines without code. Constant `n` lives in the make-believe spill slot `n`, and
    /// loading it from there builds it.
    pub constants: Vec<(VReg, Constant)>,
    /// The registers of the nodes that are [references](is_reference), if the module has stack maps.
    pub references: Vec<VReg>,
    /// The bytes of the graph's stack slots.
    pub local_bytes: u32,
    /// Where among those each slot is.
    pub slot_offsets: Vec<i32>,
    /// The most bytes of arguments that a call passes on the stack.
    pub outgoing_bytes: u32,
    /// Whether its frame is to hold every callee-saved register from entry to exit, for a collector to find.
    pub shows_its_frame: bool,
    /// The bits of each [`Constant::Vector`].
    pub vector_constants: Vec<Words>,
    /// The bytes of each virtual register, up to the last that holds a vector.
    widths: Vec<u8>,
    /// The most of those.
    widest: u8,
    pub(crate) registers: Registers,
    /// Outer loops come before those that they hold.
    pub(crate) loops: Vec<Loop>,
    /// The pool of successors and predecessors.
    pub(crate) edges: Vec<Block>,
    pub(crate) vreg_count: u32,
    pub(crate) is_irreducible: bool,
}

/// A run of items in a pool.
#[derive(Clone, Copy, Default)]
pub struct Span {
    /// The index of the first.
    pub start: u32,
    /// The index after the last.
    pub end: u32,
}

impl Span {
    /// The items `start..end`.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Their indices.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A block of a [`Function`].
#[derive(Clone, Default)]
pub struct BlockData {
    /// Its instructions, of which the last leaves it.
    pub insts: Span,
    /// Its phis.
    pub params: Span,
    /// What a block that ends in a jump gives its successor's parameters.
    pub arguments: Span,
    /// Whether it has a [`Kind::Call`].
    pub calls: bool,
    pub(crate) successors: Span,
    pub(crate) predecessors: Span,
    /// How often it is expected to run for each call.
    pub(crate) frequency: f32,
    pub(crate) is_cold: bool,
    pub(crate) innermost: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    /// The header is the first.
    pub(crate) blocks: Span,
    pub(crate) parent: Option<u32>,
    pub(crate) is_leaf: bool,
}

/// A value that can be built from nothing, in the one register that is to hold it.
#[derive(Clone, Copy, Debug)]
pub enum Constant {
    /// A number. An instruction may also read it from memory, as [`Referent::Constant`].
    Bits(i64),
    /// The address of something in the program.
    Address(Referent),
    /// An address that is read from a word: that of an import, or a [`Referent::DataWord`].
    Import(Referent),
    /// The address this far into the frame's stack slots.
    Local(i32),
    /// The vector of this many bytes that has this index in [`Function::vector_constants`].
    Vector(u32, u8),
}

/// The bytes that a number or an address takes in a spill slot.
pub(crate) const WORD: u8 = 8;

/// An instruction, as far as allocation and layout need to know it.
#[derive(Clone, Copy)]
pub struct Inst {
    /// The part that it plays.
    pub kind: Kind,
    /// The processor's own word on it: an opcode, or an index into a table of its own.
    pub detail: u32,
    /// Its operands.
    pub operands: Span,
    /// The node that it is there for.
    pub node: NodeId,
}

/// The part that an instruction plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Any not named below. If it has fixed registers, they are the processor's demand, not the convention's.
    Plain,
    /// A result and then operands. It is cheapest where the result has the register of either of the first two.
    Commutative,
    /// Defines the parameters that arrive in registers, and the constants.
    Entry,
    /// Destroys the caller-saved registers. Every operand that a selector gives it has a fixed register.
    Call,
    /// A call that drops the frame first, and so returns to this function's caller.
    TailCall,
    /// Goes to the only successor.
    Jump,
    /// Goes to the first successor if its condition holds, else to the second.
    Branch,
    /// Goes to the successor that the graph's table gives.
    Switch(TableId),
    /// Leaves the function.
    Return,
    /// May end the program, and reads its operands only if it does.
    Check,
    /// Ends the program.
    Trap,
}

impl Function {
    /// A virtual register that is not in use yet.
    #[inline]
    pub fn fresh(&mut self, class: RegClass) -> VReg {
        self.vreg_count += 1;
        VReg::new(self.vreg_count as usize - 1, class)
    }

    /// The same, for a vector of 16 or 32 bytes.
    pub fn fresh_vector(&mut self, bytes: u8) -> VReg {
        self.widths.resize(self.vreg_count as usize, WORD);
        self.widths.push(bytes);
        self.widest = self.widest.max(bytes);
        self.fresh(RegClass::Float)
    }

    /// The bytes of the virtual register with this number.
    #[inline]
    pub fn width(&self, value: usize) -> u8 {
        self.widths.get(value).copied().unwrap_or(WORD)
    }

    /// The most bytes that any has.
    #[inline]
    pub fn widest(&self) -> u8 {
        self.widest.max(WORD)
    }

    pub(crate) fn reset(&mut self, registers: Registers) {
        self.registers = registers;
        self.blocks.clear();
        self.loops.clear();
        self.insts.clear();
        self.operands.clear();
        self.edges.clear();
        self.values.clear();
        self.constants.clear();
        self.references.clear();
        self.vector_constants.clear();
        self.widths.clear();
        self.widest = WORD;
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

    /// The operands of the instruction with this index.
    #[inline]
    pub fn operands_of(&self, inst: usize) -> &[Operand] {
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
        matches!(self.insts[inst.index()].kind, Kind::Return | Kind::TailCall | Kind::Trap)
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        matches!(self.insts[inst.index()].kind, Kind::Jump | Kind::Branch | Kind::Switch(_))
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        self.arguments(block.index())
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        self.operands_of(inst.index())
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        let mut clobbers = if self.insts[inst.index()].kind == Kind::Call { self.registers.caller_saved } else { 0 };
        // regalloc2 wants a call's results left out.
        for operand in self.operands_of(inst.index()) {
            if let (OperandKind::Def, OperandConstraint::FixedReg(preg)) = (operand.kind(), operand.constraint()) {
                clobbers &= !Reg::of(preg).bit();
            }
        }
        members(clobbers).map(Reg::preg).collect()
    }

    fn num_vregs(&self) -> usize {
        self.vreg_count as usize
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { (self.widest() / WORD).into() }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
