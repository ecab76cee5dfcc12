//! What the registers hold where a block starts, and the moves that make each predecessor agree.

use regalloc2::VReg;

use super::analysis::{NONE, Wish, class};
use super::moves::{Home, When};
use super::scan::{Scan, State};
use crate::registers::{Reg, members};

impl Scan<'_> {
    pub(super) fn enter_block(&mut self) {
        let (function, block) = (self.function, self.block);
        let innermost = function.blocks[block].innermost;
        let is_header = innermost.is_some_and(|number| function.loops[number as usize].blocks.start as usize == block);
        if block > 0 && innermost != function.blocks[block - 1].innermost {
            self.follow_loop(
                innermost.and_then(|number| if is_header { function.loops[number as usize].parent } else { innermost }),
            );
        }
        let predecessors = function.predecessors(block);
        let earlier = || predecessors.iter().map(|from| from.index()).filter(|&from| from < block);
        // On a tie, an arm that has called has its values where the next call wants them.
        let calls_later = self.tables.analysis.next_call[self.position as usize] != NONE;
        let rank =
            |&from: &usize| (function.blocks[from].frequency.to_bits(), function.blocks[from].calls == calls_later);
        let Some(chief) = earlier().max_by_key(rank) else {
            return;
        };
        if chief + 1 != block {
            self.set_state(&{ self.tables.exits[chief] });
        }
        if predecessors.len() == 1 {
            for reg in members(self.state.occupied) {
                if !self.is_wanted(reg, block) {
                    self.release(reg);
                }
            }
            return;
        }

        let mut entry = match innermost {
            Some(number) if is_header && !self.fast => self.plan_loop(number, chief),
            _ => self.plan_merge(chief),
        };
        for reg in members(entry.occupied) {
            let value = entry.values[reg.index()];
            let is_dirty_in = |exit: &State| {
                let held =
                    if exit.holds(reg, value) { Some(reg) } else { exit.find(value).filter(|_| exit.dirty != 0) };
                held.is_some_and(|held| exit.dirty & held.bit() != 0)
            };
            if self.is_phi_of(value, block) {
                let place = &mut self.tables.places[value as usize];
                (place.at_def, place.expected) = (Some(reg), Some(reg));
                self.set_example(value, reg);
                entry.dirty &= !reg.bit();
                if earlier().count() < predecessors.len() || !self.arrives_in_its_slot(value) {
                    entry.dirty |= reg.bit();
                }
            } else if earlier().any(|from| is_dirty_in(&self.tables.exits[from])) {
                entry.dirty |= reg.bit();
            }
        }
        self.opened |= entry.occupied;
        self.join(chief, block, &entry);
        for from in earlier().filter(|&from| from != chief) {
            self.set_state(&{ self.tables.exits[from] });
            self.join(from, block, &entry);
        }
        self.set_state(&entry);
        if earlier().count() < predecessors.len() {
            self.tables.entries.push((block as u32, entry));
        }
        if let Some(number) = innermost.filter(|_| is_header) {
            self.tables.loop_entries[number as usize] = self.tables.entries.len() as u32 - 1;
            self.follow_loop(innermost);
        }
    }

    pub(super) fn leave_block(&mut self) {
        let (function, block) = (self.function, self.block);
        for slot in function.blocks[block].arguments.range().rev() {
            self.tables.analysis.values[function.values[slot].vreg()].upcoming =
                self.tables.analysis.after_argument[slot];
        }
        self.tables.exits.push(self.state);
        if let &[header] = function.successors(block)
            && header.index() <= block
        {
            let found = self.tables.entries.partition_point(|&(known, _)| (known as usize) < header.index());
            self.join(block, header.index(), &{ self.tables.entries[found].1 });
        }
    }

    fn follow_loop(&mut self, number: Option<u32>) {
        (self.resident, self.loop_end) = match number {
            None => (State::EMPTY, NONE),
            Some(number) => {
                let last = self.function.loops[number as usize].blocks.end as usize - 1;
                (
                    self.tables.entries[self.tables.loop_entries[number as usize] as usize].1,
                    self.function.blocks[last].insts.end,
                )
            }
        };
    }

    /// Whether `value` is one of the parameters of `block`, given that it is defined by the start of that block.
    #[inline]
    pub(super) fn is_phi_of(&self, value: u32, block: usize) -> bool {
        self.tables.analysis.values[value as usize].def_block as usize == block
    }

    /// Whether on every way into this forward merge, the slot of its `phi` already holds the argument.
    fn arrives_in_its_slot(&self, phi: u32) -> bool {
        let (function, log) = (self.function, &self.tables.log);
        let index = || function.params(self.block).iter().position(|param| param.vreg() as u32 == phi);
        let Some(index) = (!log.owners.is_empty()).then(index).flatten() else { return false };
        function.predecessors(self.block).iter().all(|from| {
            let (argument, exit) =
                (function.arguments(from.index())[index].vreg() as u32, &self.tables.exits[from.index()]);
            log.owner(argument) == log.owner(phi) && exit.find(argument).is_none_or(|reg| exit.dirty & reg.bit() == 0)
        })
    }

    /// Whether `phi` had better stay in its slot: its likeliest `argument` is there, or it only goes round a loop in it.
    fn rests_in_its_slot(&self, phi: u32, argument: u32) -> bool {
        let (log, facts) = (&self.tables.log, &self.tables.analysis.values[phi as usize]);
        let is_unread = facts.upcoming >= self.function.blocks[self.block].insts.end - 1;
        let is_carried_there = matches!(facts.wish, Wish::Phi(next) if log.owner(next) == log.owner(phi)
            && (self.tables.analysis.values[next as usize].def_block as usize) < self.block
            && self.tables.places[next as usize].at_def.is_none());
        is_carried_there && is_unread || log.owner(argument) == log.owner(phi) && self.reg_of(argument).is_none()
    }

    /// Whether the value in `reg` is worth keeping there into `block`.
    #[inline]
    pub(super) fn is_wanted(&self, reg: Reg, block: usize) -> bool {
        let value = self.state.values[reg.index()];
        self.tables.analysis.is_live_in(self.function, value, block)
            || self.is_constant(value) && self.resident.holds(reg, value)
    }

    /// Keeps what the likeliest predecessor, whose state is current, has in its registers, and fits the phis in.
    fn plan_merge(&self, chief: usize) -> State {
        let (function, analysis) = (self.function, &self.tables.analysis);
        let is_rival = |&from: &usize| {
            from < self.block
                && from != chief
                && 3.0 * function.blocks[from].frequency >= function.blocks[chief].frequency
        };
        let rivals = || function.predecessors(self.block).iter().map(|from| from.index()).filter(is_rival).take(4);
        let mut entry = State::EMPTY;
        for reg in members(self.state.occupied).filter(|&reg| self.is_wanted(reg, self.block)) {
            let value = self.state.values[reg.index()];
            // Another path would have to load it, which is wasted if a call comes before its next use.
            let is_due = analysis.values[value as usize].upcoming <= analysis.next_call[self.position as usize];
            let has_it = |exit: &State| exit.holds(reg, value) || exit.find(value).is_some();
            if self.resident.holds(reg, value) || is_due || rivals().all(|from| has_it(&self.tables.exits[from])) {
                entry.put(reg, value, false);
            }
        }

        let phis = || function.params(self.block).iter().zip(function.arguments(chief));
        let by_wish = |phi: u32, _| {
            self.wished(phi).filter(|reg| self.resident.occupied & reg.bit() != 0 && self.wishes_strongly(phi))
        };
        let rests = |phi: u32, argument: u32| self.rests_in_its_slot(phi, argument) && by_wish(phi, argument).is_none();
        let mut placed: smallvec::SmallVec<[bool; 32]> =
            phis().map(|(phi, argument)| rests(phi.vreg() as u32, argument.vreg() as u32)).collect();
        let by_argument = |_, argument: u32| self.reg_of(argument);
        for rule in [&by_wish as &dyn Fn(u32, u32) -> Option<Reg>, &by_argument] {
            for ((phi, argument), placed) in phis().zip(&mut placed).filter(|(_, placed)| !**placed) {
                if let Some(reg) =
                    rule(phi.vreg() as u32, argument.vreg() as u32).filter(|reg| entry.occupied & reg.bit() == 0)
                {
                    entry.put(reg, phi.vreg() as u32, true);
                    *placed = true;
                }
            }
        }
        for ((&phi, _), _) in phis().zip(placed).filter(|(_, placed)| !placed) {
            if let Some(reg) = self.room_for(phi, &entry) {
                entry.put(reg, phi.vreg() as u32, true);
            }
        }
        entry
    }

    /// A free register, or else that of a value which is in memory too and is used later than `phi`.
    fn room_for(&self, phi: VReg, entry: &State) -> Option<Reg> {
        let upcoming = |value: usize| self.tables.analysis.values[value].upcoming;
        match self.registers.classes[class(phi)] & !entry.occupied {
            0 => members(self.registers.classes[class(phi)] & !entry.dirty & !self.state.dirty)
                .max_by_key(|&reg| self.expendability(entry, reg))
                .filter(|reg| upcoming(entry.values[reg.index()] as usize) > upcoming(phi.vreg())),
            free => Some(self.choose(phi.vreg() as u32, free, 0)),
        }
    }

    /// Adds the moves before the jump of `from`, whose state is current, that give `to` the state `entry`.
    fn join(&mut self, from: usize, to: usize, entry: &State) {
        let function = self.function;
        let (when, frequency) = (When::before(function.blocks[from].insts.end - 1), function.blocks[from].frequency);
        let mut kept_dirty = 0;
        for reg in members(entry.occupied) {
            let value = entry.values[reg.index()];
            if !self.is_phi_of(value, to) {
                let source = self.home_of(value);
                if let (Home::Reg(source), true) = (source, entry.dirty & reg.bit() != 0) {
                    kept_dirty |= source.bit();
                }
                self.tables.log.plan(source, Home::Reg(reg));
            }
        }
        for reg in members(self.state.dirty & !kept_dirty) {
            let value = self.state.values[reg.index()];
            if self.tables.analysis.is_live_in(function, value, to) {
                self.tables.log.spill(when, reg, value, frequency);
            }
        }
        for (phi, argument) in function.params(to).iter().zip(function.arguments(from)) {
            let destination = self.tables.places[phi.vreg()].at_def.map_or(Home::Slot(phi.vreg() as u32), Home::Reg);
            let (argument, log) = (argument.vreg() as u32, &self.tables.log);
            let is_saved = self.reg_of(argument).is_none_or(|reg| self.state.dirty & reg.bit() == 0);
            if is_saved && matches!(destination, Home::Slot(phi) if log.owner(phi) == log.owner(argument)) {
                continue;
            }
            let source = self.home_of(argument);
            self.tables.log.plan(source, destination);
        }
        self.tables.log.carry_out(when, self.registers.caller_saved & !entry.occupied);
    }
}
