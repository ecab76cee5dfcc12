//! Switches: a search tree whose leaves are jump tables or a few comparisons.

use iced_x86::Code::*;
use regalloc2::Allocation;
use shoal_ir_graph::TableId;

use super::{Emitter, register};
use crate::assembler::{Assembler, Label, Place};
use crate::x86::{self, Condition, Reg};

/// Up to this many keys are compared one by one.
const MAX_COMPARED: usize = 3;
/// A jump table has at most this many entries for each key.
const MAX_SPARSENESS: u64 = 8;

struct Switch {
    key: Reg,
    temporaries: [Reg; 2],
    default: Label,
}

impl Emitter<'_> {
    pub(super) fn switch(&mut self, block: usize, table: TableId, places: &[Allocation]) {
        let default = self.successor(block, 0);
        let switch =
            Switch { key: register(places[0]), temporaries: [register(places[1]), register(places[2])], default };
        let cases = self.graph.switch_table(table).cases().iter();
        let cases = cases.map(|&(key, arm)| (key, self.successor(block, arm as usize)));
        let cases: Vec<_> = cases.filter(|&(_, label)| label != default).collect();
        switch.search(&mut self.asm, &cases);
    }
}

impl Switch {
    /// Each part holds at most three quarters of the cases, so the recursion is logarithmic.
    fn search(&self, asm: &mut Assembler, cases: &[(i64, Label)]) {
        let count = cases.len();
        if count <= MAX_COMPARED {
            for &(key, label) in cases {
                self.compare(asm, key);
                asm.jump_if(Condition::EQUAL, label);
            }
            return asm.jump(self.default);
        }
        let (least, greatest) = (cases[0].0, cases[count - 1].0);
        if greatest.abs_diff(least) < MAX_SPARSENESS * count as u64 {
            return self.look_up(asm, cases);
        }
        // Cutting at a wide gap keeps dense runs whole.
        let gap = |&at: &usize| (cases[at].0.abs_diff(cases[at - 1].0).ilog2() / 3, count - at.abs_diff(count / 2));
        let (low, high) = cases.split_at((count / 4..=3 * count / 4).max_by_key(gap).unwrap_or(count / 2));
        let upper = asm.label();
        self.compare(asm, high[0].0);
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

    fn look_up(&self, asm: &mut Assembler, cases: &[(i64, Label)]) {
        // A few more entries save the subtraction.
        let first = if (0..8).contains(&cases[0].0) { 0 } else { cases[0].0 };
        let mut labels = vec![self.default; cases[cases.len() - 1].0.abs_diff(first) as usize + 1];
        cases.iter().for_each(|&(key, label)| labels[key.abs_diff(first) as usize] = label);
        let [entry, table] = self.temporaries;
        let index = if first == 0 { self.key } else { entry };
        match i32::try_from(first.wrapping_neg()) {
            Ok(0) => {}
            Ok(offset) => asm.lea(index, Place::at(self.key, offset)),
            Err(_) => {
                asm.set(index, first.wrapping_neg());
                asm.op(Add_r64_rm64, &[Place::qword(index), Place::qword(self.key)]);
            }
        }
        asm.alu(&x86::CMP, Place::qword(index), labels.len() as i32);
        asm.jump_if(Condition::ABOVE_OR_EQUAL, self.default);
        let place = asm.jump_table(&labels);
        asm.lea(table, place);
        let distance = Place::Memory { base: Some(table), index: Some(index), scale: 4, offset: 0 };
        asm.op(Movsxd_r64_rm32, &[Place::qword(entry), distance]);
        asm.op(Add_r64_rm64, &[Place::qword(entry), Place::qword(table)]);
        asm.op(Jmp_rm64, &[Place::qword(entry)]);
    }
}
