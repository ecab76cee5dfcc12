//! The stack frame: its shape, the blocks that need it, and the code that builds and drops it.
//!
//! From high addresses to low: the return address, saved registers, stack slots, spill slots, outgoing arguments.
//! There is no frame pointer. A path that needs no frame, such as a recursion's base case, never builds one.

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore};
use iced_x86::Code;
use regalloc2::{Allocation, Edit, Output};

use crate::assembler::{Assembler, Place};
use crate::machine::Function;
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
    roles: Vec<Role>,
}

/// How a block stands to the frame. The successors of a block that ends inside it are inside it too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Outside,
    /// The prologue comes first.
    OpensBefore,
    /// The prologue comes just before its jump.
    OpensAfter,
    Inside,
}

impl Frame {
    pub(super) fn new(function: &Function, allocation: &Output, edits: &[u32], shrink: bool) -> Self {
        let (mut saved, mut calls) = (0, false);
        let mut is_framed = Vec::with_capacity(function.blocks.len());
        let first_place = |inst: u32| {
            allocation.inst_alloc_offsets.get(inst as usize).map_or(allocation.allocs.len(), |&first| first as usize)
        };
        for (index, block) in function.blocks.iter().enumerate() {
            let (mut regs, mut uses_stack) = (0, block.calls);
            let mut note = |place: Allocation| match place.as_reg() {
                Some(preg) => regs |= Reg::of(preg).bit(),
                None => uses_stack |= place.index() >= function.constants.len(),
            };
            allocation.allocs[first_place(block.insts.start)..first_place(block.insts.end)]
                .iter()
                .for_each(|&place| note(place));
            for &(_, Edit::Move { from, to }) in &allocation.edits[edits[index] as usize..edits[index + 1] as usize] {
                note(from);
                note(to);
            }
            calls |= block.calls;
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
        // Probing needs a register, and one is sure to be free only on entry.
        let may_wait = shrink && !has_locals && size < PAGE && !is_framed[0];
        let roles = may_wait.then(|| shrink_wrap(function, is_framed)).flatten().unwrap_or_else(|| {
            let mut roles = vec![Role::Inside; function.blocks.len()];
            roles[0] = Role::OpensBefore;
            roles
        });
        Self { saved, size, spills, locals, roles }
    }

    /// Whether the frame exists at the label of `block`.
    pub(super) fn is_open_at(&self, block: usize) -> bool {
        self.roles[block] == Role::Inside
    }

    pub(super) fn opens_before(&self, block: usize) -> bool {
        self.roles[block] == Role::OpensBefore
    }

    pub(super) fn opens_after(&self, block: usize) -> bool {
        self.roles[block] == Role::OpensAfter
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

/// Frames all that can be reached from the blocks that need it, unless that takes too many prologues.
fn shrink_wrap(function: &Function, mut is_framed: Vec<bool>) -> Option<Vec<Role>> {
    let blocks = 0..function.blocks.len();
    let mut pending: Vec<usize> = blocks.clone().filter(|&block| is_framed[block]).collect();
    while let Some(block) = pending.pop() {
        let successors = function.successors(block).iter().map(|next| next.index());
        pending.extend(successors.filter(|&next| !std::mem::replace(&mut is_framed[next], true)));
    }
    // A block that leads only into the frame may as well be in it: that saves copies of the prologue.
    for block in blocks.clone().rev() {
        let successors = function.successors(block);
        is_framed[block] |= !successors.is_empty() && successors.iter().all(|next| is_framed[next.index()]);
    }
    let role = |block: usize| match (is_framed[block], function.predecessors(block), function.successors(block)) {
        (true, [], _) => Role::OpensBefore,
        (true, [only], _) if !is_framed[only.index()] => Role::OpensBefore,
        (true, _, _) => Role::Inside,
        (false, _, [next]) if is_framed[next.index()] => Role::OpensAfter,
        (false, _, _) => Role::Outside,
    };
    let roles: Vec<Role> = blocks.map(role).collect();
    (roles.iter().filter(|role| matches!(role, Role::OpensBefore | Role::OpensAfter)).count() <= MAX_PROLOGUES)
        .then_some(roles)
}

fn align_16(bytes: i32) -> i32 {
    (bytes + 15) & !15
}
