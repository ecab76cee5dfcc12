//! The stack frame: its shape, and the blocks that need it.
//!
//! From high addresses to low: the return address, saved registers, stack slots, spill slots, outgoing arguments.
//! There is no frame pointer. A path that needs no frame, such as a recursion's base case, never builds one.

use regalloc2::{Allocation, Edit, Output};

use crate::machine::{Function, WORD};
use crate::registers::{Reg, RegSet, Registers, members};

/// With more ways into the framed part of a function than this, it builds its frame on entry.
const MAX_PROLOGUES: usize = 6;

/// A function's stack frame. Offsets count from the stack pointer, while the frame is open.
pub struct Frame {
    saved: RegSet,
    link_bytes: i32,
    size: i32,
    pub(super) spills: i32,
    locals: i32,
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
    /// A frame may grow by this much between touches, and so cannot step over a guard page. A larger one opens on
    /// entry, where a register is sure to be free for probing.
    pub const PAGE: i32 = 4096;

    pub(super) fn new(function: &Function, allocation: &Output, edits: &[u32], shrink: bool) -> Self {
        let Registers { callee_saved, link_bytes, .. } = function.registers;
        let (mut saved, mut calls) = (if function.shows_its_frame { callee_saved } else { 0 }, false);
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
            saved |= regs & callee_saved;
            is_framed.push(uses_stack || regs & callee_saved != 0);
        }

        let outgoing = function.outgoing_bytes as i32;
        let spill_bytes = 8 * allocation.num_spillslots.saturating_sub(function.constants.len()) as i32;
        let may_spill_vectors = function.widest() > WORD && spill_bytes > 0;
        let spills = if may_spill_vectors { align_16(outgoing) } else { outgoing };
        let has_locals = function.local_bytes > 0;
        let locals = if has_locals { align_16(spills + spill_bytes) } else { spills + spill_bytes };
        let mut size = locals + function.local_bytes as i32;
        if calls || has_locals || may_spill_vectors {
            let above = link_bytes + 8 * saved.count_ones() as i32;
            size = align_16(size + above) - above;
        }
        let may_wait = shrink && !function.shows_its_frame && !has_locals && size < Self::PAGE && !is_framed[0];
        let roles = may_wait.then(|| shrink_wrap(function, is_framed)).flatten().unwrap_or_else(|| {
            let mut roles = vec![Role::Inside; function.blocks.len()];
            roles[0] = Role::OpensBefore;
            roles
        });
        Self { saved, link_bytes, size, spills, locals, roles }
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

    /// The bytes below the saved registers.
    #[inline]
    pub fn size(&self) -> i32 {
        self.size
    }

    /// The offset of the graph's stack slots.
    #[inline]
    pub fn locals(&self) -> i32 {
        self.locals
    }

    /// The distance from the stack pointer up to the first incoming argument.
    #[inline]
    pub fn depth(&self, is_open: bool) -> i32 {
        self.link_bytes + if is_open { 8 * self.saved.count_ones() as i32 + self.size } else { 0 }
    }

    /// The registers to save, each with its distance below the first incoming argument.
    #[inline]
    pub fn saves(&self) -> impl Iterator<Item = (Reg, i32)> {
        members(self.saved).zip((self.link_bytes + 8..).step_by(8))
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
