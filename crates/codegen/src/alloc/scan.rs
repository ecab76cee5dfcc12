//! The allocator's state, and its choices of which register to take and which value to give up.

use regalloc2::{Allocation, VReg};

use super::analysis::{Analysis, NONE, STRONG_WISH, Wish, class, refill};
use super::moves::{Home, Log, When};
use crate::machine::Function;
use crate::registers::{MAX_REGISTERS, Reg, RegSet, Registers, members};

/// How far off a use beyond the current loop is taken to be.
const AFTER_LOOP: u32 = 1 << 20;

/// What the registers hold at one point. A live value that is in none is in memory.
#[derive(Clone, Copy)]
pub(super) struct State {
    /// Meaningful for the occupied registers only.
    pub(super) values: [u32; MAX_REGISTERS],
    pub(super) occupied: RegSet,
    /// The occupied registers whose value may not be in memory too.
    pub(super) dirty: RegSet,
}

impl State {
    pub(super) const EMPTY: Self = Self { values: [NONE; MAX_REGISTERS], occupied: 0, dirty: 0 };

    #[inline]
    pub(super) fn holds(&self, reg: Reg, value: u32) -> bool {
        self.occupied & reg.bit() != 0 && self.values[reg.index()] == value
    }

    pub(super) fn find(&self, value: u32) -> Option<Reg> {
        members(self.occupied).find(|reg| self.values[reg.index()] == value)
    }

    #[inline]
    pub(super) fn put(&mut self, reg: Reg, value: u32, is_dirty: bool) {
        self.values[reg.index()] = value;
        self.occupied |= reg.bit();
        self.dirty = self.dirty & !reg.bit() | if is_dirty { reg.bit() } else { 0 };
    }
}

/// Where a value is, and has been.
#[derive(Clone, Copy, Default)]
pub(super) struct Whereabouts {
    pub(super) now: Option<Reg>,
    /// Where it was defined. A phi may be defined in memory.
    pub(super) at_def: Option<Reg>,
    /// Where others expect it: for a phi, the register that its arguments aim for.
    pub(super) expected: Option<Reg>,
}

/// The allocator's buffers.
#[derive(Default)]
pub(super) struct Tables {
    pub(super) analysis: Analysis,
    pub(super) places: Vec<Whereabouts>,
    /// For each block, the state at its end, before the moves of its jump.
    pub(super) exits: Vec<State>,
    /// For each block that a later one jumps to, the state at its start.
    pub(super) entries: Vec<(u32, State)>,
    /// For each loop, its header's index in `entries`.
    pub(super) loop_entries: Vec<u32>,
    /// Zero, except while a loop's values are weighed.
    pub(super) weights: Vec<f32>,
    pub(super) log: Log,
    /// For each operand, in the order of instructions. Slots are named by value until the end.
    pub(super) allocations: Vec<Allocation>,
}

pub(super) struct Scan<'a> {
    pub(super) function: &'a Function,
    pub(super) registers: Registers,
    pub(super) tables: &'a mut Tables,
    pub(super) fast: bool,
    pub(super) state: State,
    /// The callee-saved registers that the function pays for already.
    pub(super) opened: RegSet,
    pub(super) block: usize,
    pub(super) position: u32,
    /// What the innermost loop's header expects in the registers.
    pub(super) resident: State,
    /// The position just past that loop.
    pub(super) loop_end: u32,
}

impl<'a> Scan<'a> {
    pub(super) fn run(function: &'a Function, tables: &'a mut Tables, fast: bool) {
        tables.analysis.compute(function, fast);
        refill(&mut tables.places, function.vreg_count as usize, Whereabouts::default());
        refill(&mut tables.weights, function.vreg_count as usize, 0.0);
        refill(&mut tables.loop_entries, function.loops.len(), 0);
        tables.exits.clear();
        tables.entries.clear();
        tables.allocations.clear();
        tables.log.reset(function);
        super::webs::find(function, &tables.analysis, &mut tables.log.owners);
        let (state, resident) = (State::EMPTY, State::EMPTY);
        let mut scan = Self {
            function,
            registers: function.registers,
            tables,
            fast,
            state,
            opened: 0,
            block: 0,
            position: 0,
            resident,
            loop_end: NONE,
        };
        for (index, block) in function.blocks.iter().enumerate() {
            (scan.block, scan.position) = (index, block.insts.start);
            scan.enter_block();
            scan.tables.analysis.focus(function, index);
            for position in block.insts.start..block.insts.end {
                scan.position = position;
                scan.instruction();
            }
            scan.leave_block();
        }
    }

    #[inline]
    pub(super) fn frequency(&self) -> f32 {
        self.function.blocks[self.block].frequency
    }

    #[inline]
    pub(super) fn reg_of(&self, value: u32) -> Option<Reg> {
        self.tables.places[value as usize].now
    }

    #[inline]
    pub(super) fn home_of(&self, value: u32) -> Home {
        self.reg_of(value).map_or(Home::Slot(value), Home::Reg)
    }

    #[inline]
    pub(super) fn is_constant(&self, value: u32) -> bool {
        self.tables.analysis.values[value as usize].constant != NONE
    }

    /// Records that the free register `reg` now holds `value`, which is in no other.
    #[inline]
    pub(super) fn occupy(&mut self, reg: Reg, value: u32, is_dirty: bool) {
        self.state.put(reg, value, is_dirty);
        self.tables.places[value as usize].now = Some(reg);
        self.opened |= reg.bit();
    }

    #[inline]
    pub(super) fn release(&mut self, reg: Reg) {
        self.tables.places[self.state.values[reg.index()] as usize].now = None;
        self.state.occupied &= !reg.bit();
        self.state.dirty &= !reg.bit();
    }

    pub(super) fn set_state(&mut self, state: &State) {
        members(self.state.occupied)
            .for_each(|reg| self.tables.places[self.state.values[reg.index()] as usize].now = None);
        self.state = *state;
        members(state.occupied).for_each(|reg| self.tables.places[state.values[reg.index()] as usize].now = Some(reg));
    }

    /// Adds a move before the current instruction.
    #[inline]
    pub(super) fn copy(&mut self, from: Home, to: Reg) {
        self.opened |= to.bit();
        self.tables.log.copy(When::before(self.position), from, Home::Reg(to));
    }

    /// Sees that the value in `reg` is in memory too.
    #[inline]
    pub(super) fn save(&mut self, reg: Reg) {
        if self.state.dirty & reg.bit() != 0 {
            self.state.dirty &= !reg.bit();
            let frequency = self.frequency();
            self.tables.log.spill(When::before(self.position), reg, self.state.values[reg.index()], frequency);
        }
    }

    /// Moves the value in `from` to the free register `to`. Both hold it until `from` is written.
    pub(super) fn relocate(&mut self, from: Reg, to: Reg) {
        let (value, is_dirty) = (self.state.values[from.index()], self.state.dirty & from.bit() != 0);
        self.copy(Home::Reg(from), to);
        self.release(from);
        self.occupy(to, value, is_dirty);
    }

    /// The register that would spare `value` a move later, if that is known yet.
    #[inline]
    pub(super) fn wished(&self, mut value: u32) -> Option<Reg> {
        for _ in 0..4 {
            if let Some(reg) = self.tables.places[value as usize].expected {
                return Some(reg);
            }
            match self.tables.analysis.values[value as usize].wish {
                Wish::None => break,
                Wish::Reg(reg) => return Some(reg),
                Wish::Phi(phi) => value = phi,
            }
        }
        None
    }

    /// The first argument of a merge's phi to get a register sets it for the others.
    #[inline]
    pub(super) fn set_example(&mut self, value: u32, reg: Reg) {
        if let Wish::Phi(phi) = self.tables.analysis.values[value as usize].wish
            && self.wished(phi).is_none()
        {
            self.tables.places[phi as usize].expected = Some(reg);
        }
    }

    /// Whether the move that a wish saves would run about as often as this block.
    #[inline]
    pub(super) fn wishes_strongly(&self, value: u32) -> bool {
        self.tables.analysis.values[value as usize].wish_weight >= STRONG_WISH * self.frequency()
    }

    /// The best of the registers `free`, which must not be empty, for `value`. Those in `handy` save a move now.
    #[inline]
    pub(super) fn choose(&self, value: u32, mut free: RegSet, handy: RegSet) -> Reg {
        let facts = &self.tables.analysis.values[value as usize];
        let wished = self.wished(value).map_or(0, Reg::bit);
        let is_strong = self.wishes_strongly(value);
        let mut prefer = |set: RegSet| {
            if free & set != 0 {
                free &= set;
            }
        };
        if is_strong {
            prefer(wished & (self.resident.occupied | !facts.avoid));
        }
        prefer(!facts.avoid);
        prefer(handy);
        prefer(wished);
        prefer(!self.resident.occupied);
        prefer(self.registers.caller_saved);
        prefer(self.opened);
        Reg::first(free)
    }

    /// Finds `vreg` a free register outside `locked`, giving up another value if it must.
    #[inline]
    pub(super) fn take(&mut self, vreg: VReg, locked: RegSet, handy: RegSet) -> Reg {
        let allowed = self.registers.classes[class(vreg)] & !locked;
        match allowed & !self.state.occupied {
            0 => self.evict(allowed),
            free => self.choose(vreg.vreg() as u32, free, handy),
        }
    }

    /// Finds a register for a value that is in memory and about to be used.
    pub(super) fn take_again(&mut self, vreg: VReg, locked: RegSet) -> Reg {
        let free = self.registers.classes[class(vreg)] & !locked & !self.state.occupied;
        if let Some(reg) = self.resident.find(vreg.vreg() as u32).filter(|reg| free & reg.bit() != 0) {
            return reg;
        }
        // It is safe in memory, so it has no claim on a callee-saved register, nor on one that a phi is waiting for.
        let modest = free & !self.resident.occupied & self.registers.caller_saved;
        self.take(vreg, if modest == 0 { locked } else { !modest }, 0)
    }

    #[inline(never)]
    fn evict(&mut self, allowed: RegSet) -> Reg {
        let victim = members(allowed).max_by_key(|&reg| self.expendability(&self.state, reg)).expect("a register");
        self.save(victim);
        self.release(victim);
        victim
    }

    /// How little it hurts to give up the value in `reg`: the distance to its next use, weighted by the cost.
    #[inline]
    pub(super) fn expendability(&self, state: &State, reg: Reg) -> u64 {
        let value = state.values[reg.index()];
        let facts = &self.tables.analysis.values[value as usize];
        let is_resident = self.resident.holds(reg, value);
        let distance = match facts.upcoming {
            next if next < self.loop_end => next.saturating_sub(self.position),
            _ if is_resident => self.loop_end - self.position,
            next => (next - self.position).saturating_add(AFTER_LOOP),
        };
        let cheapness = match (facts.constant != NONE, state.dirty & reg.bit() == 0) {
            (true, _) => 8,
            (_, true) => 3,
            _ => 2,
        };
        (u64::from(distance) + 2) * cheapness * if is_resident { 1 } else { 2 }
    }
}
