//! Runs the toy's code, and holds it to the toy's convention.

use std::collections::HashMap;

use shoal_codegen::registers::{Reg, members};

use crate::toy::{ARGUMENT, CALLEE_SAVED, LINK_BYTES, Opcode, RESULT, SCRATCH, USABLE, WORD, number};

/// What a run did.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) stores: u32,
    pub(crate) jumps: u32,
    pub(crate) long_jumps: u32,
}

pub(crate) fn call(text: &[u8], mut pc: i64, argument: i64) -> (i64, Steps) {
    let (mut regs, mut memory, mut sp) = ([0x5555i64; 64], HashMap::new(), -LINK_BYTES);
    let (mut steps, mut callers) = (Steps::default(), Vec::new());
    let at = |reg: Reg| usize::from(number(reg));
    let kept = |regs: &[i64; 64]| members(CALLEE_SAVED).map(|reg| regs[at(reg)]).collect::<Vec<_>>();
    regs[at(ARGUMENT)] = argument;
    callers.push((None, kept(&regs)));
    loop {
        let word = &text[pc as usize..][..WORD as usize];
        let ([a, b, c], value) =
            ([1, 2, 3].map(|n| usize::from(word[n])), i32::from_le_bytes(word[4..].try_into().unwrap()));
        let float = |reg: usize| f64::from_bits(regs[reg] as u64);
        pc += WORD;
        let mut jump_if = |holds: bool| {
            pc += if holds { WORD * i64::from(value) } else { 0 };
            steps.jumps += u32::from(holds);
        };
        match Opcode::ALL[usize::from(word[0])] {
            Opcode::Nothing => {}
            Opcode::Far => steps.long_jumps += 1,
            Opcode::Set => regs[a] = value.into(),
            Opcode::Move => regs[a] = regs[b],
            Opcode::Add => regs[a] = regs[b].wrapping_add(regs[c]),
            Opcode::Multiply => regs[a] = regs[b].wrapping_mul(regs[c]),
            Opcode::AddFloats => regs[a] = (float(b) + float(c)).to_bits() as i64,
            Opcode::ToFloat => regs[a] = (regs[b] as f64).to_bits() as i64,
            Opcode::ToInt => regs[a] = float(b) as i64,
            Opcode::Below => regs[a] = (regs[b] < value.into()).into(),
            Opcode::Differs => regs[a] = (regs[b] != value.into()).into(),
            Opcode::Load => regs[a] = memory[&(sp + value)],
            Opcode::Store => {
                memory.insert(sp + value, regs[a]);
                steps.stores += 1;
            }
            Opcode::Stack => sp += value,
            Opcode::Jump => jump_if(true),
            Opcode::JumpIfZero => jump_if(regs[a] == 0),
            Opcode::JumpUnlessZero => jump_if(regs[a] != 0),
            Opcode::Call => {
                assert_eq!(sp % 16, 0);
                callers.push((Some(pc), kept(&regs)));
                (pc, sp) = (pc + WORD * i64::from(value - 1), sp - LINK_BYTES);
            }
            Opcode::Return => {
                let (caller, expected) = callers.pop().unwrap();
                assert_eq!(kept(&regs), expected);
                members((USABLE | SCRATCH.bit()) & !CALLEE_SAVED & !RESULT.bit())
                    .for_each(|reg| regs[at(reg)] = 0x6666);
                let Some(caller) = caller else { return (regs[at(RESULT)], steps) };
                (pc, sp) = (caller, sp + LINK_BYTES);
            }
        }
    }
}
