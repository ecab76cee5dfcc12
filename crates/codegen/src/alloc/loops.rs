//! Which values stay in registers all through a loop.
//!
//! The loop's own values come first. The registers that they leave go to the outside values that it uses most, which
//! are loaded before it starts. What it does not use makes way, and is stored before it starts.

use regalloc2::{OperandConstraint, OperandKind, VReg};

use super::analysis::{NONE, class};
use super::scan::{Scan, State};
use crate::machine::Kind;
use crate::registers::{Reg, RegSet, members};

/// How much of a loop that holds others is weighed, which keeps deep nests from being read over and over.
const MAX_WEIGHED: usize = 400;
/// Calls that run less often than this, for each round, may save and restore what they destroy.
const FREQUENT_CALLS: f32 = 0.3;
/// Registers that phis leave for other values.
const WORKING_ROOM: u32 = 2;
/// How many outside values that every round uses get a register even if some part of the loop has none to spare.
const FAVOURITES: u32 = 2;

struct Candidate {
    vreg: VReg,
    /// The value whose register it would take over at no cost.
    source: u32,
    weight: f32,
    is_phi: bool,
    allowed: RegSet,
}

impl Scan<'_> {
    /// The state at the header of loop `number`. The current state is that of its likeliest entry, `chief`.
    pub(super) fn plan_loop(&mut self, number: u32, chief: usize) -> State {
        let (mut candidates, has_calls) = self.weigh(number, chief);
        candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let pressure = self.tables.analysis.pressures[number as usize];
        let slack = if self.tables.analysis.is_exact { 0 } else { 3 };
        let mut spare = [0, 1]
            .map(|class| self.registers.classes[class].count_ones().saturating_sub(u32::from(pressure[class]) + slack));
        for (index, spare) in spare.iter_mut().enumerate() {
            // Those that stay in memory need a register to pass through.
            let used = candidates.iter().filter(|each| !each.is_phi && each.weight > 0.0 && class(each.vreg) == index);
            *spare -= u32::from(*spare > 0 && used.count() as u32 > *spare);
        }
        let (mut favourites, frequency) = (FAVOURITES, self.frequency());
        let mut for_phis = self.registers.classes.map(|regs| regs.count_ones() - WORKING_ROOM);
        let mut safe = self.registers.classes.map(|regs| (regs & self.registers.callee_saved).count_ones());
        let blocks = self.function.loops[number as usize].blocks;
        let demanded =
            self.tables.analysis.demanded(self.position, self.function.blocks[blocks.end as usize - 1].insts.end);
        candidates.retain_mut(|each| {
            let (value, class) = (&self.tables.analysis.values[each.vreg.vreg()], class(each.vreg));
            let crosses_calls =
                has_calls && (!each.is_phi || value.avoid & self.registers.caller_saved == self.registers.caller_saved);
            let is_safe = crosses_calls && safe[class] > 0 && value.constant == NONE;
            let is_favourite = spare[class] == 0 && value.constant == NONE && each.weight >= frequency;
            let budget = match (each.is_phi, is_favourite) {
                (true, _) => &mut for_phis[class],
                (_, true) => &mut favourites,
                _ => &mut spare[class],
            };
            if *budget == 0 || crosses_calls && !is_safe {
                return false;
            }
            *budget -= 1;
            safe[class] -= u32::from(is_safe);
            each.allowed = match (is_safe, has_calls) {
                (true, _) => self.registers.classes[class] & self.registers.callee_saved,
                (_, true) => self.registers.classes[class] & self.registers.caller_saved & !demanded,
                _ => self.registers.classes[class] & !demanded,
            };
            true
        });

        let mut entry = State::EMPTY;
        let mut settle = |rule: &dyn Fn(&Candidate, RegSet) -> Option<Reg>| {
            candidates.retain(|each| {
                let free = each.allowed & !entry.occupied;
                let reg = rule(each, free).filter(|reg| free & reg.bit() != 0);
                reg.map(|reg| entry.put(reg, each.vreg.vreg() as u32, false)).is_none()
            })
        };
        settle(&|each, _| self.reg_of(each.source).filter(|_| !each.is_phi));
        settle(&|each, _| self.reg_of(each.source));
        settle(&|each, free| (free != 0).then(|| self.choose(each.vreg.vreg() as u32, free, 0)));
        entry
    }

    /// The phis, the outside values that the loop uses and those now in registers; and whether it often calls.
    fn weigh(&mut self, number: u32, chief: usize) -> (Vec<Candidate>, bool) {
        let (function, header) = (self.function, self.block);
        let (weights, values) = (&mut self.tables.weights, &self.tables.analysis.values);
        let mut outside: Vec<VReg> = Vec::with_capacity(16);
        let this = &function.loops[number as usize];
        let limit = if this.is_leaf { usize::MAX } else { self.position as usize + MAX_WEIGHED };
        let mut calls = 0.0;
        for index in this.blocks.range().take_while(|&index| (function.blocks[index].insts.start as usize) < limit) {
            let block = &function.blocks[index];
            let mut note = |vreg: VReg, weight: f32| {
                let def_block = values[vreg.vreg()].def_block as usize;
                if def_block <= header && !block.is_cold {
                    if weights[vreg.vreg()] == 0.0 {
                        outside.push(vreg);
                    }
                    weights[vreg.vreg()] += (weight * block.frequency).max(f32::MIN_POSITIVE);
                }
            };
            for inst in &function.insts[block.insts.range()] {
                calls += if inst.kind == Kind::Call && !block.is_cold { block.frequency } else { 0.0 };
                let operands = &function.operands[inst.operands.range()];
                for (slot, operand) in
                    operands.iter().enumerate().filter(|(_, operand)| operand.kind() == OperandKind::Use)
                {
                    let is_tied = operands.iter().any(|other| other.constraint() == OperandConstraint::Reuse(slot));
                    match operand.constraint() {
                        OperandConstraint::Reg if !is_tied => note(operand.vreg(), 1.0),
                        OperandConstraint::Any => note(operand.vreg(), 0.5),
                        // It is copied anyway, and an integer constant is built as cheaply.
                        _ if values[operand.vreg().vreg()].constant != NONE && class(operand.vreg()) == 0 => {}
                        _ => note(operand.vreg(), 0.4),
                    }
                }
            }
            let arguments =
                function.arguments(index).iter().filter(|argument| values[argument.vreg()].constant == NONE);
            arguments.for_each(|&argument| note(argument, 0.4));
        }

        let frequency = function.blocks[header].frequency;
        let mut candidates = Vec::with_capacity(outside.len() + 16);
        for (&vreg, argument) in function.params(header).iter().zip(function.arguments(chief)) {
            // In memory it would be stored in each round too, and be slow to come back.
            let weight = weights[vreg.vreg()] + 2.0 * frequency;
            candidates.push(Candidate { vreg, source: argument.vreg() as u32, weight, is_phi: true, allowed: 0 });
        }
        let invariant =
            |vreg: VReg, weight| Candidate { vreg, source: vreg.vreg() as u32, weight, is_phi: false, allowed: 0 };
        for &vreg in outside.iter().filter(|vreg| (values[vreg.vreg()].def_block as usize) < header) {
            let is_constant = values[vreg.vreg()].constant != NONE;
            candidates.push(invariant(vreg, weights[vreg.vreg()] * if is_constant { 0.5 } else { 1.0 }));
        }
        for reg in members(self.state.occupied) {
            let value = self.state.values[reg.index()];
            if self.tables.weights[value as usize] == 0.0 && self.is_wanted(reg, header) {
                let is_cheap = self.state.dirty & reg.bit() == 0 && !self.resident.holds(reg, value);
                candidates
                    .push(invariant(VReg::new(value as usize, reg.preg().class()), if is_cheap { -1.0 } else { 0.0 }));
            }
        }
        outside.iter().for_each(|vreg| self.tables.weights[vreg.vreg()] = 0.0);
        (candidates, calls >= FREQUENT_CALLS * frequency)
    }
}
