//! AVX's forms of SSE's instructions.
//!
//! Selection names only the SSE form. Where a register has 32 bytes, or would in an instruction near by, the assembler
//! writes the other: many processors are slow to mix the two.

use iced_x86::Code::{self, *};
use iced_x86::{Instruction, Mnemonic};

use crate::x86::nth;

pub(crate) fn is_vex(code: Code) -> bool {
    (Mnemonic::Vaddpd..=Mnemonic::Vzeroupper).contains(&code.mnemonic())
}

/// The AVX form of `code`, for registers of 16 bytes or of 32.
pub(crate) fn of(code: Code, is_wide: bool, has_memory: bool) -> Code {
    let narrow = match code {
        Movss_xmm_xmmm32 | Movsd_xmm_xmmm64 | Movss_xmmm32_xmm | Movsd_xmmm64_xmm => {
            nth(code, 1 + u8::from(has_memory))
        }
        // iced lists these in pairs, of 32 and 64 bits.
        Movd_xmm_rm32 | Movq_xmm_rm64 | Movd_rm32_xmm | Movq_rm64_xmm => nth(code, 2),
        Cvtsi2ss_xmm_rm64 | Cvtsi2sd_xmm_rm64 | Cvttsd2si_r64_xmmm64 => nth(code, 2),
        Pextrb_r32m8_xmm_imm8 | Pextrw_r32m16_xmm_imm8 | Pextrd_rm32_xmm_imm8 | Pextrq_rm64_xmm_imm8 => nth(code, 2),
        Pinsrb_xmm_r32m8_imm8 | Pinsrw_xmm_r32m16_imm8 | Pinsrd_xmm_rm32_imm8 | Pinsrq_xmm_rm64_imm8 => nth(code, 2),
        Pmovmskb_r32_xmm | Movmskps_r32_xmm | Movmskpd_r32_xmm => nth(code, 2),
        _ => nth(code, 1),
    };
    let found = match narrow {
        VEX_Vpmovmskb_r32_xmm | VEX_Vmovmskps_r32_xmm | VEX_Vmovmskpd_r32_xmm if is_wide => nth(narrow, 2),
        _ => nth(narrow, is_wide.into()),
    };
    debug_assert!(name(found).ends_with(&name(code)) && is_vex(found), "{found:?} is no form of {code:?}");
    found
}

pub(crate) fn operand_count(code: Code) -> usize {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    instruction.op_count() as usize
}

fn name(code: Code) -> String {
    format!("{:?}", code.mnemonic()).to_lowercase()
}
