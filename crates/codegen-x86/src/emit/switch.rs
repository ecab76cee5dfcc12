//! Switches: a search tree whose leaves are jump tables, bit tests or a few comparisons.

use iced_x86::Code::*;
use regalloc2::Allocation;
use shoal_ir_graph::{SwitchTable, TableId};

use super::{Emitter, register};
use crate::assembler::{Assembler, Label, Place};
use crate::x86::{self, Condition, Reg};

/// Up to this many runs of keys are tested one by one.
const MAX_COMPARED: usize = 4;
/// Keys that fit one word and lead to no more places than this are tested with a mask for each place.
const MAX_MASKS: usize = 3;
/// A jump table has at most this many entries for each run of keys.
const MAX_SPARSENESS: u64 = 12;

/// Consecutive keys that lead to one place.
#[derive(Clone, Copy)]
struct Run {
    first: i64,
    last: i64,
    label: Label,
}

struct Switch {
    key: Reg,
    temporaries: [Reg; 2],
    default: Label,
}

/// Whether the code of a switch is short however many arms it has.
pub(super) fn is_one_table(table: &SwitchTable) -> bool {
    let (arms, cases) = (table.arm_count() as usize, table.cases());
    arms > MAX_COMPARED + 1 && cases.len() > MAX_COMPARED && is_dense(cases[0].0, cases[cases.len() - 1].0, arms - 1)
}

fn is_dense(least: i64, greatest: i64, runs: usize) -> bool {
    greatest.abs_diff(least) < MAX_SPARSENESS * runs as u64
}

impl Emitter<'_> {
    pub(super) fn switch(&mut self, block: usize, table: TableId, places: &[Allocation]) {
        let default = self.successor(block, 0);
        let mut runs: Vec<Run> = Vec::new();
        for &(key, arm) in self.graph.switch_table(table).cases() {
            let label = self.successor(block, arm as usize);
            match runs.last_mut() {
                _ if label == default => {}
                Some(run) if run.label == label && run.last + 1 == key => run.last = key,
                _ => runs.push(Run { first: key, last: key, label }),
            }
        }
        let temporaries = [register(places[1]), register(places[2])];
        Switch { key: register(places[0]), temporaries, default }.search(&mut self.asm, &runs);
    }
}

impl Switch {
    /// Each part holds at most three quarters of the runs, so the recursion is logarithmic.
    fn search(&self, asm: &mut Assembler, runs: &[Run]) {
        let count = runs.len();
        if count > MAX_MASKS && self.test_masks(asm, runs) {
            return;
        }
        if count <= MAX_COMPARED {
            runs.iter().for_each(|run| self.test_run(asm, run));
            return asm.jump(self.default);
        }
        if is_dense(runs[0].first, runs[count - 1].last, count) {
            return self.look_up(asm, runs);
        }
        // Cutting at a wide gap keeps dense parts whole.
        let gap =
            |&at: &usize| (runs[at].first.abs_diff(runs[at - 1].last).ilog2() / 3, count - at.abs_diff(count / 2));
        let (low, high) = runs.split_at((count / 4..=3 * count / 4).max_by_key(gap).unwrap_or(count / 2));
        let upper = asm.label();
        self.compare(asm, high[0].first);
        asm.jump_if(Condition::GREATER_OR_EQUAL, upper);
        self.search(asm, low);
        asm.bind(upper);
        self.search(asm, high);
    }

    fn compare(&self, asm: &mut Assembler, key: i64) {
        if let Ok(key) = i32::try_from(key) {
            return asm.alu(&x86::CMP, Place::qword(self.key), key);
        }
        asm.set(self.temporaries[0], key);
        asm.op(Cmp_r64_rm64, &[Place::qword(self.key), Place::qword(self.temporaries[0])]);
    }

    /// Compares the key's distance from `first` with that of `last`, and returns the register that holds it.
    fn compare_offset(&self, asm: &mut Assembler, first: i64, last: i64) -> Reg {
        let offset = if first == 0 { self.key } else { self.temporaries[0] };
        match i32::try_from(first.wrapping_neg()) {
            Ok(0) => {}
            Ok(distance) => asm.lea(offset, Place::at(self.key, distance)),
            Err(_) => {
                asm.set(offset, first.wrapping_neg());
                asm.op(Add_r64_rm64, &[Place::qword(offset), Place::qword(self.key)]);
            }
        }
        asm.alu(&x86::CMP, Place::qword(offset), last.abs_diff(first) as i32);
        offset
    }

    fn test_run(&self, asm: &mut Assembler, run: &Run) {
        if run.first == run.last {
            self.compare(asm, run.first);
            asm.jump_if(Condition::EQUAL, run.label);
        } else {
            self.compare_offset(asm, run.first, run.last);
            asm.jump_if(Condition::BELOW_OR_EQUAL, run.label);
        }
    }

    /// Returns whether the runs suit masks.
    fn test_masks(&self, asm: &mut Assembler, runs: &[Run]) -> bool {
        let (least, last) = (runs[0].first, runs[runs.len() - 1].last);
        let first = if least >= 0 && last < 64 { 0 } else { least };
        if last.abs_diff(first) >= 64 {
            return false;
        }
        let mut masks: Vec<(Label, i64)> = Vec::new();
        for run in runs {
            let bits = (run.first..=run.last).fold(0, |bits, key| bits | 1 << (key - first));
            match masks.iter_mut().find(|(label, _)| *label == run.label) {
                Some((_, mask)) => *mask |= bits,
                None => masks.push((run.label, bits)),
            }
        }
        if masks.len() > MAX_MASKS || 2 * masks.len() > runs.len() {
            return false;
        }
        let offset = self.compare_offset(asm, first, last);
        asm.jump_if(Condition::ABOVE, self.default);
        for (label, mask) in masks {
            asm.set(self.temporaries[1], mask);
            asm.op(Bt_rm64_r64, &[Place::qword(self.temporaries[1]), Place::qword(offset)]);
            asm.jump_if(Condition::BELOW, label);
        }
        asm.jump(self.default);
        true
    }

    fn look_up(&self, asm: &mut Assembler, runs: &[Run]) {
        // A few more entries save the subtraction.
        let (first, last) =
            (if (0..8).contains(&runs[0].first) { 0 } else { runs[0].first }, runs[runs.len() - 1].last);
        let mut labels = vec![self.default; last.abs_diff(first) as usize + 1];
        for run in runs {
            labels[run.first.abs_diff(first) as usize..=run.last.abs_diff(first) as usize].fill(run.label);
        }
        let [entry, table] = self.temporaries;
        let index = self.compare_offset(asm, first, last);
        asm.jump_if(Condition::ABOVE, self.default);
        let place = asm.jump_table(labels);
        asm.lea(table, place);
        let distance = Place::Memory { base: Some(table), index: Some(index), scale: 4, offset: 0 };
        asm.op(Movsxd_r64_rm32, &[Place::qword(entry), distance]);
        asm.op(Add_r64_rm64, &[Place::qword(entry), Place::qword(table)]);
        asm.op(Jmp_rm64, &[Place::qword(entry)]);
    }
}
