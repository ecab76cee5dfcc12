//! What the allocator looks ahead for: liveness, next uses, wished-for registers and the pressure in loops.
//!
//! A *position* is an instruction's index. A block's parameters are defined at its first position, and a jump uses its
//! arguments.

use regalloc2::{OperandConstraint, OperandKind, RegClass, VReg};

use crate::machine::{Function, Kind};
use crate::registers::{Reg, RegSet};

pub(super) const NONE: u32 = u32::MAX;

/// A wish is strong if the move that it saves runs at least this often, for each run of the block at hand.
pub(super) const STRONG_WISH: f32 = 0.4;

/// Exact live sets may take this many words for each instruction. Past that, intervals stand in for them.
const LIVE_WORDS_PER_INST: usize = 32;
/// And this many in all.
const MOST_LIVE_WORDS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) def: u32,
    pub(super) def_block: u32,
    pub(super) is_phi: bool,
    /// No position after this has the value live.
    pub(super) end: u32,
    /// The next use that is in the current block or is not cold, as the allocator advances.
    pub(super) upcoming: u32,
    /// Its bit in the live sets, if it outlives its block.
    global: u32,
    /// Its index among the function's constants, if it is one.
    pub(super) constant: u32,
    pub(super) wish: Wish,
    /// How often the move would run that the wish saves.
    pub(super) wish_weight: f32,
    /// The registers that are likely to be destroyed while it, or a phi that it meets, is live.
    pub(super) avoid: RegSet,
    /// The result in its block that would take over its register.
    heir: u32,
}

/// Where a value is headed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    None,
    Reg(Reg),
    /// The register of this phi.
    Phi(u32),
}

#[derive(Default)]
pub(super) struct Analysis {
    pub(super) values: Vec<Value>,
    /// For each operand, and each jump argument: what [`Value::upcoming`] becomes after it.
    pub(super) after_operand: Vec<u32>,
    pub(super) after_argument: Vec<u32>,
    /// For each loop and class: the most values defined inside that are live at once.
    pub(super) pressures: Vec<[u8; 2]>,
    /// For each position: the first one from there on that has a call which is not cold.
    pub(super) next_call: Vec<u32>,
    /// The positions of instructions that need one register for themselves and are not cold, with those registers.
    demands: Vec<(u32, RegSet)>,
    pub(super) is_exact: bool,
    globals: Vec<VReg>,
    words: usize,
    live_in: Vec<u64>,
    live: Vec<u64>,
    /// For each value: its first use at or after the position that the backward walk has reached.
    seen: Vec<u32>,
}

impl Analysis {
    pub(super) fn compute(&mut self, function: &Function, fast: bool) {
        self.find_intervals(function);
        let words = self.globals.len().div_ceil(64);
        // Without exact sets each argument of a jump may need a move, which costs more than a word.
        let budget = MOST_LIVE_WORDS.min(LIVE_WORDS_PER_INST * function.insts.len()) + function.values.len();
        let affordable = words * function.blocks.len() <= budget;
        self.is_exact = affordable && !function.is_irreducible && !fast;
        self.words = if self.is_exact { words } else { 0 };
        refill(&mut self.live_in, self.words * function.blocks.len(), 0);
        refill(&mut self.live, self.words, 0);
        refill(&mut self.seen, self.values.len(), NONE);
        refill(&mut self.after_operand, function.operands.len(), NONE);
        refill(&mut self.after_argument, function.values.len(), NONE);
        refill(&mut self.next_call, function.insts.len() + 1, NONE);
        refill(&mut self.pressures, function.loops.len(), [0; 2]);
        (0..function.blocks.len()).rev().for_each(|block| self.walk_back(function, block));
        self.close_loops(function);
        if !fast {
            self.find_hazards(function);
        }
    }

    /// Whether `value` may be live on entry to `block`. Constants never are, as they need not be kept.
    #[inline]
    pub(super) fn is_live_in(&self, function: &Function, value: u32, block: usize) -> bool {
        let value = &self.values[value as usize];
        match value.global {
            NONE => false,
            bit if self.is_exact => has(&self.live_in[block * self.words..], bit),
            _ => (value.def_block as usize) < block && function.blocks[block].insts.start <= value.end,
        }
    }

    /// The values that are live on entry to `block`, if liveness is exact.
    pub(super) fn live_into(&self, block: usize) -> impl Iterator<Item = u32> {
        bits(&self.live_in[block * self.words..][..self.words]).map(|bit| self.globals[bit].vreg() as u32)
    }

    /// Prepares [`Self::is_live_out`] for `block`.
    #[inline]
    pub(super) fn focus(&mut self, function: &Function, block: usize) {
        // The C library is very slow to clear or copy no bytes at the address that an empty vector has.
        if self.words == 0 {
            return;
        }
        self.live.fill(0);
        for next in function.successors(block) {
            let theirs = &self.live_in[next.index() * self.words..][..self.words];
            self.live.iter_mut().zip(theirs).for_each(|(word, theirs)| *word |= theirs);
        }
    }

    /// Whether `value` may be live after the block in focus, which ends before `block_end`.
    #[inline]
    pub(super) fn is_live_out(&self, value: &Value, block_end: u32) -> bool {
        value.global != NONE && if self.is_exact { has(&self.live, value.global) } else { value.end >= block_end }
    }

    fn find_intervals(&mut self, function: &Function) {
        let blank = Value {
            def: 0,
            def_block: 0,
            is_phi: false,
            end: 0,
            upcoming: NONE,
            global: NONE,
            constant: NONE,
            wish: Wish::None,
            wish_weight: 0.0,
            avoid: 0,
            heir: NONE,
        };
        refill(&mut self.values, function.vreg_count as usize, blank);
        self.globals.clear();
        self.demands.clear();
        for (index, (vreg, _)) in (0..).zip(&function.constants) {
            self.values[vreg.vreg()].constant = index;
        }
        for (index, block) in function.blocks.iter().enumerate() {
            function.params(index).iter().for_each(|param| self.values[param.vreg()].is_phi = true);
            let mut visit = |vreg: VReg, kind: OperandKind, position: u32| {
                let value = &mut self.values[vreg.vreg()];
                value.end = position;
                if kind == OperandKind::Def {
                    (value.def, value.def_block) = (position, index as u32);
                } else if value.def_block != index as u32 && value.global == NONE && value.constant == NONE {
                    value.global = self.globals.len() as u32;
                    self.globals.push(vreg);
                }
            };
            function.params(index).iter().for_each(|&param| visit(param, OperandKind::Def, block.insts.start));
            for position in block.insts.start..block.insts.end {
                let mut fixed = 0;
                for operand in function.operands_of(position as usize) {
                    visit(operand.vreg(), operand.kind(), position);
                    if let OperandConstraint::FixedReg(preg) = operand.constraint() {
                        fixed |= Reg::of(preg).bit();
                    }
                }
                if fixed != 0 && !block.is_cold && function.insts[position as usize].kind == Kind::Plain {
                    self.demands.push((position, fixed));
                }
            }
            function
                .arguments(index)
                .iter()
                .for_each(|&argument| visit(argument, OperandKind::Use, block.insts.end - 1));
        }
    }

    /// Visits `index` from its end, with the liveness that the blocks after it give.
    fn walk_back(&mut self, function: &Function, index: usize) {
        let block = &function.blocks[index];
        self.focus(function, index);
        let loop_start =
            |number: Option<u32>| number.map_or(NONE, |number| function.loops[number as usize].blocks.start);
        let first_block = loop_start(block.innermost);
        let mut count = self.count_live_from(first_block);
        let mut most = count;

        if let &[merge] = function.successors(index) {
            let params = function.params(merge.index());
            for (slot, param) in block.arguments.range().zip(params) {
                let argument = function.values[slot];
                self.wish(argument, Wish::Phi(param.vreg() as u32), block.frequency);
                let (after, is_last) = self.note_use(argument, block.insts.end - 1, block.insts.end, block.is_cold);
                self.after_argument[slot] = after;
                count[class(argument)] += u32::from(is_last && self.values[argument.vreg()].def_block >= first_block);
            }
        }
        for position in block.insts.range().rev() {
            let inst = &function.insts[position];
            let is_call = inst.kind == Kind::Call && !block.is_cold;
            self.next_call[position] = if is_call { position as u32 } else { self.next_call[position + 1] };
            most = [most[0].max(count[0]), most[1].max(count[1])];
            let operands = &function.operands[inst.operands.range()];
            // The result that would like to take over an operand's register, and the operands that can give it.
            let (mut heir, mut givers) = (None, 0..0);
            for operand in operands.iter().filter(|operand| operand.kind() == OperandKind::Def) {
                count[class(operand.vreg())] -=
                    u32::from(self.note_def(operand.vreg(), block.insts.end) && first_block != NONE);
                match (operand.constraint(), inst.kind) {
                    (OperandConstraint::Reuse(input), _) => (heir, givers) = (Some(operand.vreg()), input..input + 1),
                    (_, Kind::Commutative) => (heir, givers) = (Some(operand.vreg()), 1..3),
                    _ => {}
                }
            }
            for (slot, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.kind() == OperandKind::Use)
            {
                let vreg = operand.vreg();
                let (after, is_last) = self.note_use(vreg, position as u32, block.insts.end, block.is_cold);
                self.after_operand[inst.operands.start as usize + slot] = after;
                count[class(vreg)] += u32::from(is_last && self.values[vreg.vreg()].def_block >= first_block);
                if let OperandConstraint::FixedReg(preg) = operand.constraint() {
                    self.wish(vreg, Wish::Reg(Reg::of(preg)), block.frequency);
                } else if is_last && let Some(heir) = heir.take_if(|_| givers.contains(&slot)) {
                    let Value { wish, wish_weight, .. } = self.values[heir.vreg()];
                    self.wish(vreg, wish, wish_weight.min(block.frequency));
                    let value = &mut self.values[vreg.vreg()];
                    if value.def_block == index as u32 {
                        value.heir = heir.vreg() as u32;
                    }
                }
            }
        }
        most = [most[0].max(count[0]), most[1].max(count[1])];
        function.params(index).iter().for_each(|&param| _ = self.note_def(param, block.insts.end));
        if self.words > 0 {
            self.live_in[index * self.words..][..self.words].copy_from_slice(&self.live);
        }

        let Some(number) = block.innermost else { return };
        let inner = &function.loops[number as usize];
        if !block.is_cold {
            self.raise_pressure(number, most);
        }
        if let Some(parent) = inner.parent.filter(|_| first_block == index as u32) {
            let (around, within) = (self.count_live_from(loop_start(inner.parent)), self.pressures[number as usize]);
            self.raise_pressure(parent, [0, 1].map(|class| around[class] + u32::from(within[class])));
        }
    }

    fn raise_pressure(&mut self, number: u32, counts: [u32; 2]) {
        for (pressure, count) in self.pressures[number as usize].iter_mut().zip(counts) {
            *pressure = (*pressure).max(count.min(99) as u8);
        }
    }

    /// How many values of each class are live and are defined in `first_block` or later.
    fn count_live_from(&self, first_block: u32) -> [u32; 2] {
        let mut count = [0; 2];
        for vreg in bits(if first_block == NONE { &[] } else { &self.live }).map(|bit| self.globals[bit]) {
            count[class(vreg)] += u32::from(self.values[vreg.vreg()].def_block >= first_block);
        }
        count
    }

    /// Returns the use that comes next, and whether the value was dead after this one.
    #[inline]
    fn note_use(&mut self, vreg: VReg, position: u32, block_end: u32, is_cold: bool) -> (u32, bool) {
        let value = &mut self.values[vreg.vreg()];
        let later = std::mem::replace(&mut self.seen[vreg.vreg()], position);
        let after = if later < block_end { later } else { value.upcoming };
        if !is_cold {
            value.upcoming = position;
        }
        let mut is_last = later >= block_end;
        if let Some(word) = self.live.get_mut(value.global as usize / 64) {
            is_last &= *word >> (value.global % 64) & 1 == 0;
            *word |= 1 << (value.global % 64);
        }
        (after, is_last && value.constant == NONE)
    }

    /// Returns whether the value was counted as live.
    #[inline]
    fn note_def(&mut self, vreg: VReg, block_end: u32) -> bool {
        let (value, first_use) = (&mut self.values[vreg.vreg()], self.seen[vreg.vreg()]);
        let mut was_live = first_use < block_end;
        if was_live {
            value.upcoming = first_use;
        }
        if let Some(word) = self.live.get_mut(value.global as usize / 64) {
            was_live |= *word >> (value.global % 64) & 1 != 0;
            *word &= !(1 << (value.global % 64));
        }
        was_live && value.constant == NONE
    }

    #[inline]
    fn wish(&mut self, vreg: VReg, wish: Wish, weight: f32) {
        let value = &mut self.values[vreg.vreg()];
        if weight >= value.wish_weight && wish != Wish::None && wish != Wish::Phi(vreg.vreg() as u32) {
            (value.wish, value.wish_weight) = (wish, weight);
        }
    }

    /// What is live into a loop is live all through it.
    fn close_loops(&mut self, function: &Function) {
        for (index, block) in function.blocks.iter().enumerate().filter(|_| self.words > 0) {
            let inner = block.innermost.map(|number| &function.loops[number as usize]);
            let around = match inner {
                Some(inner) if inner.blocks.start as usize == index => {
                    inner.parent.map(|number| &function.loops[number as usize])
                }
                _ => inner,
            };
            if let Some(around) = around {
                let (before, here) = self.live_in.split_at_mut(index * self.words);
                let header = &before[around.blocks.start as usize * self.words..][..self.words];
                here.iter_mut().zip(header).for_each(|(word, theirs)| *word |= theirs);
            }
        }
        if function.loops.is_empty() && !function.is_irreducible {
            return;
        }
        for vreg in &self.globals {
            let value = &mut self.values[vreg.vreg()];
            let last_block = function.blocks.partition_point(|block| block.insts.end <= value.end);
            let loops = std::iter::successors(function.blocks[last_block].innermost, |&number| {
                function.loops[number as usize].parent
            });
            let entered = loops
                .map(|number| function.loops[number as usize].blocks)
                .take_while(|blocks| blocks.start > value.def_block);
            if function.is_irreducible {
                value.end = function.insts.len() as u32;
            } else if let Some(outermost) = entered.last() {
                value.end = function.blocks[outermost.end as usize - 1].insts.end;
            }
        }
    }

    /// The registers that a few of the instructions between two positions demand.
    pub(super) fn demanded(&self, after: u32, before: u32) -> RegSet {
        let first = self.demands.partition_point(|&(position, _)| position <= after);
        self.demands[first..]
            .iter()
            .take(6)
            .take_while(|&&(position, _)| position < before)
            .fold(0, |all, (_, regs)| all | regs)
    }

    /// Later values mostly have lower numbers, so what they avoid passes back along a chain in one sweep.
    fn find_hazards(&mut self, function: &Function) {
        for index in 0..self.values.len() {
            let Value { def, end, wish, heir, .. } = self.values[index];
            let mut avoid = self.values.get(heir as usize).map_or(0, |heir| heir.avoid);
            if self.next_call[def as usize + 1] < end {
                avoid = function.registers.caller_saved;
            } else if !self.demands.is_empty() {
                let own = if let Wish::Reg(reg) = wish { reg.bit() } else { 0 };
                avoid |= self.demanded(def, end) | self.demanded(end.saturating_sub(1), end + 1) & !own;
            }
            self.values[index].avoid = avoid;
        }
        // A loop's phi shares a register with the value that comes round to it.
        for (index, block) in function.blocks.iter().enumerate().filter(|(_, block)| !block.is_cold) {
            if let &[header] = function.successors(index)
                && header.index() <= index
            {
                for (argument, param) in
                    function.values[block.arguments.range()].iter().zip(function.params(header.index()))
                {
                    self.values[param.vreg()].avoid |= self.values[argument.vreg()].avoid;
                }
            }
        }
        // So do the values that flow into it.
        for index in 0..self.values.len() {
            if let Value { wish: Wish::Phi(phi), wish_weight, def_block, .. } = self.values[index]
                && wish_weight >= STRONG_WISH * function.blocks[def_block as usize].frequency
            {
                self.values[index].avoid |= self.values[phi as usize].avoid;
            }
        }
    }
}

#[inline]
pub(super) fn class(vreg: VReg) -> usize {
    usize::from(vreg.class() != RegClass::Int)
}

#[inline]
fn has(set: &[u64], bit: u32) -> bool {
    set[bit as usize / 64] >> (bit % 64) & 1 != 0
}

/// The members of a set.
#[inline]
fn bits(set: &[u64]) -> impl Iterator<Item = usize> {
    set.iter().enumerate().flat_map(|(index, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros() as usize)
    })
}

pub(super) fn refill<T: Clone>(vector: &mut Vec<T>, length: usize, value: T) {
    vector.clear();
    vector.resize(length, value);
}
