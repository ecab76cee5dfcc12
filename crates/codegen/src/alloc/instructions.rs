//! Meeting the constraints of one instruction.

use regalloc2::{Allocation, Operand, OperandConstraint, OperandKind, OperandPos, VReg};

use super::analysis::{NONE, Wish, class};
use super::moves::{Home, When};
use super::scan::Scan;
use crate::machine::{Constant, Kind};
use crate::registers::{Reg, RegSet, members};

/// A call that runs less often than this, for each entry, is not worth saving a register in the prologue.
const WORTH_SAVING: f32 = 0.1;

fn number(operand: &Operand) -> u32 {
    operand.vreg().vreg() as u32
}

fn fixed_reg(operand: &Operand) -> Option<Reg> {
    if let OperandConstraint::FixedReg(preg) = operand.constraint() { Some(Reg::of(preg)) } else { None }
}

fn is_use(operand: &Operand) -> bool {
    operand.kind() == OperandKind::Use
}

impl Scan<'_> {
    #[inline]
    pub(super) fn instruction(&mut self) {
        let inst = &self.function.insts[self.position as usize];
        let operands = &self.function.operands[inst.operands.range()];
        if operands.is_empty() && inst.kind != Kind::Call {
            return;
        }
        let first = self.tables.allocations.len();
        let (mut in_use, mut is_ready, mut has_fixed) = (0, true, false);
        for (operand, slot) in operands.iter().zip(inst.operands.range()).rev() {
            // Last to first, as a value that is used twice has its real successor at its first use.
            if is_use(operand) {
                self.tables.analysis.values[number(operand) as usize].upcoming =
                    self.tables.analysis.after_operand[slot];
            }
        }
        for operand in operands {
            let reg = self.reg_of(number(operand));
            in_use |= reg.map_or(0, Reg::bit);
            is_ready &= reg.is_some() || !is_use(operand);
            has_fixed |= fixed_reg(operand).is_some();
            self.tables.allocations.push(reg.map_or(Allocation::none(), |reg| Allocation::reg(reg.preg())));
        }
        match inst.kind {
            Kind::Call | Kind::TailCall => self.call(operands, first),
            Kind::Return if operands.len() > 1 => self.call(operands, first),
            Kind::Entry => self.entry(operands, first),
            kind => {
                if has_fixed {
                    in_use = self.fix_registers(operands, first, in_use);
                }
                if has_fixed || !is_ready {
                    in_use |= self.fetch(operands, first, in_use);
                }
                self.define(kind, operands, first, in_use);
            }
        }
    }

    #[inline]
    fn assign(&mut self, slot: usize, home: Home) {
        self.tables.allocations[slot] = home.allocation();
    }

    /// Whether the register of `value` is wanted no longer, now that `upcoming` has passed this instruction.
    #[inline]
    fn dies(&self, value: u32) -> bool {
        let (facts, block_end) =
            (&self.tables.analysis.values[value as usize], self.function.blocks[self.block].insts.end);
        if facts.upcoming < block_end {
            false
        } else if facts.constant == NONE {
            !self.tables.analysis.is_live_out(facts, block_end)
        } else {
            self.reg_of(value).is_none_or(|reg| !self.resident.holds(reg, value))
        }
    }

    fn entry(&mut self, operands: &[Operand], first: usize) {
        for (slot, operand) in (first..).zip(operands) {
            match fixed_reg(operand) {
                Some(reg) => self.bear(slot, operand.vreg(), reg),
                None => self.assign(slot, Home::Slot(number(operand))),
            }
        }
    }

    /// Puts a new value in the free register `reg`.
    #[inline]
    fn bear(&mut self, slot: usize, vreg: VReg, reg: Reg) {
        let value = vreg.vreg() as u32;
        self.assign(slot, Home::Reg(reg));
        self.tables.places[value as usize].at_def = Some(reg);
        self.opened |= reg.bit();
        if !self.dies(value) {
            self.occupy(reg, value, true);
        }
        self.set_example(value, reg);
    }

    /// Every operand of a call has a fixed register, but for its last: the references, which must wait in memory.
    fn call(&mut self, operands: &[Operand], first: usize) {
        let (operands, references) =
            operands.split_at(operands.partition_point(|operand| fixed_reg(operand).is_some()));
        let mut movable = 0;
        for (slot, reference) in (first + operands.len()..).zip(references) {
            if let Some(reg) = self.reg_of(number(reference)) {
                self.save(reg);
                movable |= reg.bit();
            }
            self.assign(slot, Home::Slot(number(reference)));
        }
        let arguments = || operands.iter().filter(|operand| is_use(operand));
        for operand in arguments() {
            let reg = fixed_reg(operand).expect("a fixed register");
            let from = self.home_of(number(operand));
            self.tables.log.plan(from, Home::Reg(reg));
        }
        // These stay occupied until the arguments have left them.
        let dying =
            arguments().filter(|operand| self.dies(number(operand))).filter_map(|operand| self.reg_of(number(operand)));
        let dying = dying.fold(0, |all, reg| all | reg.bit());
        let mut safe = self.refuges() & (dying | !self.state.occupied);
        let mut rescued = smallvec::SmallVec::<[(Reg, u32); 6]>::new();
        for reg in members(self.state.occupied & self.registers.caller_saved & !dying) {
            let value = self.state.values[reg.index()];
            let refuges = safe & self.registers.classes[reg.class()];
            if refuges != 0 && self.state.dirty & reg.bit() != 0 {
                let refuge = self.choose(value, refuges, 0);
                safe &= !refuge.bit();
                self.tables.log.plan(Home::Reg(reg), Home::Reg(refuge));
                rescued.push((refuge, value));
            } else {
                self.save(reg);
            }
        }
        self.tables.log.carry_out(When::before(self.position), self.registers.caller_saved);
        members(self.state.occupied & (self.registers.caller_saved | dying | movable))
            .for_each(|reg| self.release(reg));
        rescued.into_iter().for_each(|(reg, value)| self.occupy(reg, value, true));
        for (slot, operand) in (first..).zip(operands) {
            let reg = fixed_reg(operand).expect("a fixed register");
            if is_use(operand) { self.assign(slot, Home::Reg(reg)) } else { self.bear(slot, operand.vreg(), reg) }
        }
    }

    /// Clears the registers that operands are tied to, and fills those that are read. Returns the registers in use.
    fn fix_registers(&mut self, operands: &[Operand], first: usize, mut in_use: RegSet) -> RegSet {
        let fixed = |kind| {
            let regs = operands.iter().filter(|operand| operand.kind() == kind).filter_map(fixed_reg);
            regs.fold(0, |all, reg| all | reg.bit())
        };
        let (read, written) = (fixed(OperandKind::Use), fixed(OperandKind::Def));
        let before = self.state;
        in_use |= read | written;
        for reg in members((read | written) & self.state.occupied) {
            let value = self.state.values[reg.index()];
            let uses = || operands.iter().filter(|operand| number(operand) == value);
            let is_wanted_here = uses().any(|operand| fixed_reg(operand) == Some(reg));
            let ends_early = self.dies(value) && uses().all(|operand| operand.pos() == OperandPos::Early);
            if is_wanted_here && (written & reg.bit() == 0 || ends_early) {
                continue;
            }
            let free = self.registers.classes[reg.class()] & !in_use & !self.state.occupied;
            if free == 0 || self.is_constant(value) || self.function.insts[self.position as usize].kind == Kind::Return
            {
                // Nothing outlives a return.
                if self.function.insts[self.position as usize].kind != Kind::Return {
                    self.save(reg);
                }
                self.release(reg);
            } else {
                let refuge = self.choose(value, free, 0);
                self.relocate(reg, refuge);
                in_use |= refuge.bit();
            }
        }
        for (slot, operand) in (first..).zip(operands).filter(|(_, operand)| is_use(operand)) {
            let Some(reg) = fixed_reg(operand) else { continue };
            if !before.holds(reg, number(operand)) {
                self.copy(self.home_of(number(operand)), reg);
            }
            self.assign(slot, Home::Reg(reg));
        }
        in_use
    }

    /// Loads the operands that need a register, but for one that the result overwrites. Returns the registers taken.
    fn fetch(&mut self, operands: &[Operand], first: usize, mut locked: RegSet) -> RegSet {
        for (index, operand) in
            operands.iter().enumerate().filter(|(_, operand)| is_use(operand) && fixed_reg(operand).is_none())
        {
            let value = number(operand);
            let is_tied = operands.iter().any(|other| other.constraint() == OperandConstraint::Reuse(index));
            let needs_register =
                operand.constraint() != OperandConstraint::Any && !is_tied || self.is_worth_loading(operand, locked);
            if self.reg_of(value).is_none() && needs_register {
                let reg = self.take_again(operand.vreg(), locked);
                self.copy(Home::Slot(value), reg);
                self.occupy(reg, value, false);
                locked |= reg.bit();
            }
            self.assign(first + index, self.home_of(value));
        }
        locked
    }

    /// Whether a value that could be read from memory had better be in a register.
    fn is_worth_loading(&self, operand: &Operand, locked: RegSet) -> bool {
        let facts = &self.tables.analysis.values[number(operand) as usize];
        let has_room = self.registers.classes[class(operand.vreg())]
            & self.registers.caller_saved
            & !(self.state.occupied | locked)
            != 0;
        let soon =
            self.function.blocks[self.block].insts.end.min(self.tables.analysis.next_call[self.position as usize]);
        match self.function.constants.get(facts.constant as usize) {
            _ if operand.constraint() != OperandConstraint::Any => false,
            Some((vreg, Constant::Bits(bits))) if has_room && class(*vreg) == 0 && i32::try_from(*bits).is_ok() => true,
            Some((_, Constant::Bits(_))) | None => {
                has_room && facts.upcoming < soon && self.function.insts[facts.upcoming as usize].kind != Kind::Check
            }
            Some(_) => true,
        }
    }

    /// Frees the registers of operands that die here, and places the results.
    #[inline]
    fn define(&mut self, kind: Kind, operands: &[Operand], first: usize, mut locked: RegSet) {
        let (mut dying, mut late) = (0, 0);
        for operand in operands.iter().filter(|operand| is_use(operand)) {
            if let Some(reg) = self.reg_of(number(operand)).filter(|_| self.dies(number(operand))) {
                dying |= reg.bit();
                late |= if operand.pos() == OperandPos::Late { reg.bit() } else { 0 };
            }
        }
        members(dying).for_each(|reg| self.release(reg));
        for (slot, operand) in (first..).zip(operands).filter(|(_, operand)| !is_use(operand)) {
            let vreg = operand.vreg();
            let reg = match operand.constraint() {
                OperandConstraint::FixedReg(preg) => Reg::of(preg),
                OperandConstraint::Reuse(input) => {
                    self.tie(vreg, number(&operands[input]), first + input, locked, dying)
                }
                _ if operand.pos() == OperandPos::Early => self.take(vreg, locked, 0),
                _ => {
                    let vacated = self.vacate_for(vreg, locked).map_or(0, Reg::bit);
                    let handy = if kind == Kind::Commutative { dying } else { 0 };
                    dying |= vacated;
                    self.take(vreg, locked & !dying | late, handy)
                }
            };
            self.bear(slot, vreg, reg);
            locked |= reg.bit();
            dying &= !reg.bit();
        }
    }

    /// If `result` is an argument of a call in this block, and its register holds a value that the call would force
    /// into a callee-saved one, moves that value now.
    fn vacate_for(&mut self, result: VReg, locked: RegSet) -> Option<Reg> {
        let analysis = &self.tables.analysis;
        let Wish::Reg(reg) = analysis.values[result.vreg()].wish else { return None };
        let call = analysis.next_call[self.position as usize];
        let refuges = self.refuges() & self.registers.classes[reg.class()] & !(self.state.occupied | locked);
        if self.state.dirty & reg.bit() == 0 || refuges == 0 || analysis.values[result.vreg()].end != call {
            return None;
        }
        let (value, block_end) = (self.state.values[reg.index()], self.function.blocks[self.block].insts.end);
        let facts = &analysis.values[value as usize];
        (call < block_end && (analysis.is_live_out(facts, block_end) || (call + 1..block_end).contains(&facts.end)))
            .then(|| {
                self.relocate(reg, self.choose(value, refuges, 0));
                reg
            })
    }

    /// The callee-saved registers that are worth using to carry a value across a call in this block.
    fn refuges(&self) -> RegSet {
        let block = &self.function.blocks[self.block];
        let is_rare = block.is_cold || block.frequency < WORTH_SAVING;
        self.registers.callee_saved & !self.resident.occupied & if is_rare { self.opened } else { !0 }
    }

    /// Finds a register for `result` that holds `input` beforehand.
    fn tie(&mut self, result: VReg, input: u32, input_slot: usize, locked: RegSet, dying: RegSet) -> Reg {
        let held = self.tables.allocations[input_slot].as_reg().map(Reg::of);
        let value = result.vreg() as u32;
        match held {
            Some(reg) if dying & reg.bit() != 0 => return reg,
            // The result is to end up here, so the input is the one to move.
            Some(reg)
                if self.wished(value) == Some(reg) && self.wishes_strongly(value) && self.state.holds(reg, input) =>
            {
                let refuge = self.take(VReg::new(input as usize, result.class()), locked, 0);
                self.relocate(reg, refuge);
                return reg;
            }
            _ => {}
        }
        let reg = self.take(result, locked, 0);
        self.copy(held.map_or(Home::Slot(input), Home::Reg), reg);
        self.assign(input_slot, Home::Reg(reg));
        reg
    }
}
