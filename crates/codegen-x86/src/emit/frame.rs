//! The stack frame: its shape, the blocks that need it, and the code that builds and drops it.
//!
//! From high addresses to low: the return address, saved registers, stack slots, spill slots, outgoing arguments.
//! There is no frame pointer. A path that needs no frame, such as a recursion's base case, never builds one.

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore};
use iced_x86::Code;
use regalloc2::{Allocation, Edit, Output};

use crate::assembler::{Assembler, Place};
use crate::machine::{Base, Form, Function};
use crate::x86::{self, Condition, R11, RSP, Reg, RegSet};

/// A frame grows by at most a page between touches, so that it cannot step over a guard page.
const PAGE: i32 = 4096;
/// With more ways into the framed part of a function than this, it builds its frame on entry.
const MAX_PROLOGUES: usize = 6;

pub(super) struct Frame {
    saved: RegSet,
    /// The bytes below the saved registers.
    size: i32,
    pub(super) spills: i32,
    pub(super) locals: i32,
    /// For each block, whether it runs inside the frame. The successors of such a block do too.
    is_framed: Vec<bool>,
}

impl Frame {
    pub(super) fn new(function: &Function, allocation: &Output, edits: &[u32], shrink: bool) -> Self {
        let (mut saved, mut calls) = (0, false);
        let mut is_framed = Vec::with_capacity(function.blocks.len());
        for (index, block) in function.blocks.iter().enumerate() {
            let (mut regs, mut uses_stack) = (0, false);
            let mut note = |place: Allocation| match (place.as_reg(), place.as_stack()) {
                (Some(preg), _) => regs |= Reg::of(preg).bit(),
                (_, Some(slot)) => uses_stack |= slot.index() >= function.constants.len(),
                _ => {}
            };
            let first = |inst: u32| allocation.inst_alloc_offsets.get(inst as usize).map(|&at| at as usize);
            let places =
                first(block.insts.start).unwrap_or(0)..first(block.insts.end).unwrap_or(allocation.allocs.len());
            allocation.allocs[places].iter().for_each(|&place| note(place));
            for &(_, Edit::Move { from, to }) in &allocation.edits[edits[index] as usize..edits[index + 1] as usize] {
                note(from);
                note(to);
            }
            for inst in &function.insts[block.insts.range()] {
                let is_call = matches!(inst.form, Form::Call { .. });
                calls |= is_call;
                uses_stack |= is_call || matches!(inst.address.base, Base::Outgoing);
            }
            saved |= regs & x86::CALLEE_SAVED;
            is_framed.push(uses_stack || regs & x86::CALLEE_SAVED != 0);
        }

        let spills = function.outgoing_bytes as i32;
        let spill_bytes = 8 * allocation.num_spillslots.saturating_sub(function.constants.len()) as i32;
        let has_locals = function.local_bytes > 0;
        let locals = if has_locals { align_16(spills + spill_bytes) } else { spills + spill_bytes };
        let mut size = locals + function.local_bytes as i32;
        if calls || has_locals {
            let above = 8 + 8 * saved.count_ones() as i32;
            size = align_16(size + above) - above;
        }
        let mut frame = Self { saved, size, spills, locals, is_framed };
        // Probing needs a register, and one is sure to be free only on entry.
        frame.is_framed[0] |= !shrink || has_locals || size >= PAGE;
        frame.close_over_successors(function);
        frame
    }

    fn close_over_successors(&mut self, function: &Function) {
        let blocks = 0..function.blocks.len();
        if !self.is_framed[0] {
            let mut pending: Vec<usize> = blocks.clone().filter(|&block| self.is_framed[block]).collect();
            while let Some(block) = pending.pop() {
                for next in function.successors(block).iter().map(|next| next.index()) {
                    if !std::mem::replace(&mut self.is_framed[next], true) {
                        pending.push(next);
                    }
                }
            }
            // A block that leads only into the frame may as well be in it: that saves copies of the prologue.
            for block in blocks.clone().rev() {
                let successors = function.successors(block);
                self.is_framed[block] |=
                    !successors.is_empty() && successors.iter().all(|next| self.is_framed[next.index()]);
            }
        }
        let prologues = blocks.filter(|&block| self.opens_before(function, block) || self.opens_after(function, block));
        if self.is_framed[0] || prologues.count() > MAX_PROLOGUES {
            self.is_framed.fill(true);
        }
    }

    /// Whether the frame exists at the label of `block`.
    pub(super) fn is_open_at(&self, function: &Function, block: usize) -> bool {
        self.is_framed[block] && !self.opens_before(function, block)
    }

    /// Whether `block` starts with the prologue.
    pub(super) fn opens_before(&self, function: &Function, block: usize) -> bool {
        self.is_framed[block]
            && match function.predecessors(block) {
                [] => true,
                [only] => !self.is_framed[only.index()],
                _ => false,
            }
    }

    /// Whether `block` has the prologue just before its jump.
    pub(super) fn opens_after(&self, function: &Function, block: usize) -> bool {
        let &[next] = function.successors(block) else { return false };
        !self.is_framed[block] && self.is_open_at(function, next.index())
    }

    /// The distance from the stack pointer up to the first incoming argument.
    pub(super) fn depth(&self, is_open: bool) -> i32 {
        8 + if is_open { 8 * self.saved.count_ones() as i32 + self.size } else { 0 }
    }

    fn saves(&self) -> impl Iterator<Item = (Reg, i32)> {
        x86::members(self.saved).zip((16..).step_by(8))
    }

    pub(super) fn open(&self, asm: &mut Assembler) {
        for (reg, depth) in self.saves() {
            asm.op(Code::Push_r64, &[Place::qword(reg)]);
            asm.unwind(CfaOffset(depth));
            asm.unwind(Offset(reg.dwarf(), -depth));
        }
        let (probed, rest) = (self.size / PAGE * PAGE, self.size % PAGE);
        if probed > 0 {
            let again = asm.label();
            asm.lea(R11, Place::at(RSP, -probed));
            asm.unwind(Cfa(R11.dwarf(), self.depth(true) - rest));
            asm.bind(again);
            asm.alu(&x86::SUB, Place::qword(RSP), PAGE);
            asm.alu(&x86::OR, Place::at(RSP, 0), 0);
            asm.op(Code::Cmp_r64_rm64, &[Place::qword(RSP), Place::qword(R11)]);
            asm.jump_if(Condition::NOT_EQUAL, again);
            asm.unwind(Cfa(RSP.dwarf(), self.depth(true) - rest));
        }
        if rest > 0 {
            asm.alu(&x86::SUB, Place::qword(RSP), rest);
            asm.unwind(CfaOffset(self.depth(true)));
        }
    }

    pub(super) fn close(&self, asm: &mut Assembler) {
        if self.size > 0 {
            asm.alu(&x86::ADD, Place::qword(RSP), self.size);
            asm.unwind(CfaOffset(self.depth(true) - self.size));
        }
        for (reg, depth) in self.saves().collect::<smallvec::SmallVec<[_; 6]>>().into_iter().rev() {
            asm.op(Code::Pop_r64, &[Place::qword(reg)]);
            asm.unwind(CfaOffset(depth - 8));
            asm.unwind(Restore(reg.dwarf()));
        }
    }

    /// Tells the unwinder that the code from here on runs inside the frame, or outside it.
    pub(super) fn describe(&self, asm: &mut Assembler, is_open: bool) {
        if self.depth(true) > 8 {
            asm.unwind(CfaOffset(self.depth(is_open)));
        }
        for (reg, depth) in self.saves() {
            asm.unwind(if is_open { Offset(reg.dwarf(), -depth) } else { Restore(reg.dwarf()) });
        }
    }
}

fn align_16(bytes: i32) -> i32 {
    (bytes + 15) & !15
}
