//! The steps of a switch.

use std::ops::RangeInclusive;

use iced_x86::Code::*;
use shoal_codegen::code::Referent;
use shoal_codegen::emit::SwitchStep;
use shoal_codegen::registers::Reg;

use crate::assembler::{Assembler, Place};
use crate::x86::{self, Condition};

pub(super) struct Switch {
    pub(super) key: Reg,
    pub(super) temporaries: [Reg; 2],
}

impl Switch {
    pub(super) fn step(&self, asm: &mut Assembler, step: SwitchStep) {
        match step {
            SwitchStep::AtLeast(key, label) => {
                self.compare(asm, key);
                asm.jump_if(Condition::GREATER_OR_EQUAL, label);
            }
            SwitchStep::Within(keys, label) if keys.start() == keys.end() => {
                self.compare(asm, *keys.start());
                asm.jump_if(Condition::EQUAL, label);
            }
            SwitchStep::Within(keys, label) => {
                self.compare_offset(asm, &keys);
                asm.jump_if(Condition::BELOW_OR_EQUAL, label);
            }
            SwitchStep::Masks { keys, masks, default } => {
                let offset = self.compare_offset(asm, &keys);
                asm.jump_if(Condition::ABOVE, default);
                for (label, mask) in masks {
                    asm.set(self.temporaries[1], mask);
                    asm.op(Bt_rm64_r64, &[Place::qword(self.temporaries[1]), Place::qword(offset)]);
                    asm.jump_if(Condition::BELOW, label);
                }
                asm.jump(default);
            }
            SwitchStep::Table { keys, labels, default } => {
                let [entry, table] = self.temporaries;
                let index = self.compare_offset(asm, &keys);
                asm.jump_if(Condition::ABOVE, default);
                let start = asm.jump_table(labels);
                asm.lea(table, Place::Target(Referent::Table, start as i32));
                let distance = Place::Memory { base: Some(table), index: Some(index), scale: 4, offset: 0 };
                asm.op(Movsxd_r64_rm32, &[Place::qword(entry), distance]);
                asm.op(Add_r64_rm64, &[Place::qword(entry), Place::qword(table)]);
                asm.op(Jmp_rm64, &[Place::qword(entry)]);
            }
        }
    }

    fn compare(&self, asm: &mut Assembler, key: i64) {
        if let Ok(key) = i32::try_from(key) {
            return asm.alu(&x86::CMP, Place::qword(self.key), key);
        }
        asm.set(self.temporaries[0], key);
        asm.op(Cmp_r64_rm64, &[Place::qword(self.key), Place::qword(self.temporaries[0])]);
    }

    /// Compares the key's distance from the first of `keys` with that of the last, and returns the register that holds it.
    fn compare_offset(&self, asm: &mut Assembler, keys: &RangeInclusive<i64>) -> Reg {
        let (first, last) = (*keys.start(), *keys.end());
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
}
