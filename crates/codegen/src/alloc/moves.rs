//! The moves that the allocator adds, and putting parallel ones in an order that works.

use regalloc2::{Allocation, ProgPoint, SpillSlot};

use super::analysis::{NONE, refill};
use crate::machine::{Function, WORD};
use crate::registers::{MAX_REGISTERS, Reg, RegSet, Registers, members};

/// A register, or the memory of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Reg(Reg),
    Slot(u32),
}

impl Home {
    #[inline]
    pub(super) fn allocation(self) -> Allocation {
        match self {
            Home::Reg(reg) => Allocation::reg(reg.preg()),
            Home::Slot(value) => Allocation::stack(SpillSlot::new(value as usize)),
        }
    }

    fn index(self) -> usize {
        match self {
            Home::Reg(reg) => reg.index(),
            Home::Slot(value) => MAX_REGISTERS + value as usize,
        }
    }

    fn bit(self) -> RegSet {
        if let Home::Reg(reg) = self { reg.bit() } else { 0 }
    }
}

/// A moment between instructions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct When(u32);

impl When {
    /// Ahead of all else before the instruction at `position`.
    pub(super) fn first(position: u32) -> Self {
        Self(2 * position)
    }

    pub(super) fn before(position: u32) -> Self {
        Self(2 * position + 1)
    }

    pub(super) fn point(self) -> ProgPoint {
        ProgPoint::before(regalloc2::Inst(self.0 / 2))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub(super) when: When,
    pub(super) from: Home,
    pub(super) to: Home,
    /// Whether a store at the value's definition would make this one needless.
    pub(super) is_spill: bool,
}

#[derive(Default)]
pub(super) struct Log {
    /// In order among those of one moment.
    pub(super) moves: Vec<Move>,
    /// For each value: how often its spills run, in all.
    pub(super) spill_costs: Vec<f32>,
    /// The slot, past those of the values, that breaks a cycle when no register is free.
    pub(super) extra_slot: u32,
    /// As [`super::webs::find`] leaves it.
    pub(super) owners: Vec<u32>,
    registers: Registers,
    /// For each value, and empty if none is: whether it is a vector.
    is_vector: Vec<bool>,
    /// The parallel moves that are being gathered.
    planned: Vec<(Home, Home)>,
    /// For each home: how many planned moves have yet to read it, and which one writes it.
    claims: Vec<(u32, u32)>,
}

impl Log {
    pub(super) fn reset(&mut self, function: &Function) {
        self.registers = function.registers;
        self.moves.clear();
        self.planned.clear();
        self.is_vector.clear();
        if function.widest() > WORD {
            self.is_vector.extend((0..function.vreg_count as usize).map(|value| function.width(value) > WORD));
        }
        self.extra_slot = function.vreg_count;
        refill(&mut self.spill_costs, function.vreg_count as usize, 0.0);
        refill(&mut self.claims, MAX_REGISTERS + 1 + function.vreg_count as usize, (0, NONE));
    }

    #[inline]
    pub(super) fn copy(&mut self, when: When, from: Home, to: Home) {
        self.moves.push(Move { when, from, to, is_spill: false });
    }

    /// Stores `value`, unless it turns out better to do so once, where it is defined.
    pub(super) fn spill(&mut self, when: When, from: Reg, value: u32, frequency: f32) {
        self.spill_costs[value as usize] += frequency.max(f32::MIN_POSITIVE);
        self.moves.push(Move { when, from: Home::Reg(from), to: Home::Slot(value), is_spill: true });
    }

    /// The value whose slot `value` has.
    #[inline]
    pub(super) fn owner(&self, value: u32) -> u32 {
        self.owners.get(value as usize).copied().unwrap_or(value)
    }

    #[inline]
    pub(super) fn plan(&mut self, from: Home, to: Home) {
        let [from, to] =
            [from, to].map(|home| if let Home::Slot(value) = home { Home::Slot(self.owner(value)) } else { home });
        // A move to itself is kept for a register, so that it does not pass for free.
        if from != to || matches!(from, Home::Reg(_)) {
            self.planned.push((from, to));
        }
    }

    /// Does the planned moves as if all at once, in linear time. Those of `free` that they do not name may be used.
    pub(super) fn carry_out(&mut self, when: When, mut free: RegSet) {
        self.planned.retain(|&(from, to)| {
            free &= !(from.bit() | to.bit());
            from != to
        });
        for (index, &(from, to)) in (0..).zip(&self.planned) {
            self.claims[from.index()].0 += 1;
            self.claims[to.index()].1 = index;
        }
        let mut general = members(free & self.registers.classes[0]);
        let (keeper, courier) = (general.next(), general.next().unwrap_or(self.registers.scratch));
        for index in 0..self.planned.len() {
            self.follow_chain(when, index, courier);
        }
        // Only cycles are left.
        for index in 0..self.planned.len() {
            let (from, to) = self.planned[index];
            if self.claims[to.index()].1 != NONE {
                let needs_float = matches!(from, Home::Reg(reg) if reg.is_float()) || self.holds_vector(from);
                let keeper = if needs_float { members(free & self.registers.classes[1]).next() } else { keeper };
                let kept = keeper.map_or(Home::Slot(self.extra_slot), Home::Reg);
                self.transfer(when, from, kept, courier);
                self.planned[index].0 = kept;
                self.claims[kept.index()].0 += 1;
                self.claims[from.index()].0 -= 1;
                self.follow_chain(when, self.claims[from.index()].1 as usize, courier);
            }
        }
        self.planned.clear();
    }

    /// Does the move `index` if nothing has yet to read what it overwrites, then the move that was waiting for it.
    fn follow_chain(&mut self, when: When, mut index: usize, courier: Reg) {
        while let Some(&(from, to)) = self.planned.get(index)
            && self.claims[to.index()] == (0, index as u32)
        {
            self.transfer(when, from, to, courier);
            self.claims[to.index()].1 = NONE;
            self.claims[from.index()].0 -= 1;
            index = self.claims[from.index()].1 as usize;
        }
    }

    fn holds_vector(&self, home: Home) -> bool {
        matches!(home, Home::Slot(value) if self.is_vector.get(value as usize) == Some(&true))
    }

    fn transfer(&mut self, when: When, mut from: Home, to: Home, courier: Reg) {
        if let (Home::Slot(_), Home::Slot(_)) = (from, to) {
            let courier =
                if self.holds_vector(from) || self.holds_vector(to) { self.registers.scratch } else { courier };
            self.copy(when, from, Home::Reg(courier));
            from = Home::Reg(courier);
        }
        self.copy(when, from, to);
    }
}
