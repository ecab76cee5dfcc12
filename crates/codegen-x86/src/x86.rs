//! The processor and its calling convention: registers, operand sizes, conditions and families of opcodes.

use iced_x86::Code::{self, *};
use iced_x86::{OpKind, Register};
use shoal_codegen::Cpu;
use shoal_codegen::registers::{Reg, RegSet, Registers};
use shoal_ir_graph::{Op, Type};

pub(crate) const RAX: Reg = Reg::general(0);
pub(crate) const RCX: Reg = Reg::general(1);
pub(crate) const RDX: Reg = Reg::general(2);
pub(crate) const RBX: Reg = Reg::general(3);
pub(crate) const RSP: Reg = Reg::general(4);
pub(crate) const RBP: Reg = Reg::general(5);
pub(crate) const RSI: Reg = Reg::general(6);
pub(crate) const RDI: Reg = Reg::general(7);
pub(crate) const R8: Reg = Reg::general(8);
pub(crate) const R9: Reg = Reg::general(9);
pub(crate) const R10: Reg = Reg::general(10);
pub(crate) const R11: Reg = Reg::general(11);
pub(crate) const R12: Reg = Reg::general(12);
pub(crate) const R13: Reg = Reg::general(13);
pub(crate) const R14: Reg = Reg::general(14);
pub(crate) const R15: Reg = Reg::general(15);
pub(crate) const XMM0: Reg = Reg::float(0);
pub(crate) const XMM1: Reg = Reg::float(1);
const SCRATCH: Reg = Reg::float(15);

const GENERAL: RegSet = 0xffff & !RSP.bit();
const VECTOR: RegSet = SCRATCH.bit() - XMM0.bit();
/// `rbx`, `rbp`, and `r12` to `r15`.
const CALLEE_SAVED: RegSet = RBX.bit() | RBP.bit() | 0xf000;

pub(crate) const REGISTERS: Registers = Registers::new(GENERAL | VECTOR, CALLEE_SAVED, SCRATCH, 8);

/// The low `size` of a general register, or 16 or 32 bytes of a vector one.
#[inline]
pub(crate) fn sized(reg: Reg, size: Size) -> Register {
    let number = u32::from(reg.number());
    match size {
        Size::Ymm => Register::YMM0 + number,
        _ if reg.is_float() => Register::XMM0 + number,
        Size::Byte if number < 4 => Register::AL + number,
        Size::Byte => Register::SPL + (number - 4),
        Size::Word => Register::AX + number,
        Size::Dword => Register::EAX + number,
        Size::Qword | Size::Xmm => Register::RAX + number,
    }
}

/// The number that DWARF gives a general register.
pub(crate) fn dwarf(reg: Reg) -> gimli::Register {
    gimli::Register([0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(reg.number())).copied().unwrap_or(reg.number()).into())
}

/// Where the convention puts an argument.
#[derive(Clone, Copy)]
pub(crate) enum ArgumentPlace {
    Reg(Reg),
    /// This many bytes above the stack pointer at the call.
    Stack(u32),
}

/// Hands out the places of a call's arguments, in order.
pub(crate) struct Arguments {
    cpu: Cpu,
    general: usize,
    pub(crate) vectors: u8,
    pub(crate) stack_bytes: u32,
}

impl Arguments {
    pub(crate) fn new(cpu: Cpu) -> Self {
        Self { cpu, general: 0, vectors: 0, stack_bytes: 0 }
    }

    /// What arguments of these types take.
    pub(crate) fn of(cpu: Cpu, types: impl Iterator<Item = Type>) -> Self {
        let mut arguments = Self::new(cpu);
        types.for_each(|ty| _ = arguments.place(ty));
        arguments
    }

    pub(crate) fn place(&mut self, ty: Type) -> ArgumentPlace {
        if ty.uses_float_registers() && self.vectors < 8 && !is_split(ty, self.cpu) {
            self.vectors += 1;
            ArgumentPlace::Reg(Reg::float(self.vectors - 1))
        } else if !ty.uses_float_registers() && self.general < 6 {
            self.general += 1;
            ArgumentPlace::Reg([RDI, RSI, RDX, RCX, R8, R9][self.general - 1])
        } else {
            let bytes = ty.bytes().max(8);
            self.stack_bytes = self.stack_bytes.next_multiple_of(bytes) + bytes;
            ArgumentPlace::Stack(self.stack_bytes - bytes)
        }
    }
}

/// Whether a value of this type takes two registers. As an argument it goes on the stack, and as a result in both.
#[inline]
pub(crate) fn is_split(ty: Type, cpu: Cpu) -> bool {
    ty == Type::V256 && cpu < Cpu::X86_64V3
}

/// The register of a result that has this operation and type. The first two of each kind are C's.
pub(crate) fn result_register(op: Op, ty: Type) -> Reg {
    let (index, floats) = op.result_place().expect("a result");
    if ty.uses_float_registers() {
        Reg::float(floats as u8)
    } else {
        [RAX, RDX, RCX, RSI, RDI, R8, R9, R10][index - floats]
    }
}

/// The jump that finds its target as this call does.
pub(crate) fn jump_for(call: Code) -> Code {
    if call == Call_rm64 { Jmp_rm64 } else { Jmp_rel32_64 }
}

/// The width of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Size {
    Byte,
    Word,
    Dword,
    Qword,
    Xmm,
    Ymm,
}

impl Size {
    pub(crate) fn of(ty: Type) -> Self {
        Self::of_bytes(ty.bytes())
    }

    pub(crate) fn of_bytes(bytes: u32) -> Self {
        [Size::Byte, Size::Word, Size::Dword, Size::Qword, Size::Xmm, Size::Ymm][bytes.ilog2() as usize]
    }

    pub(crate) fn bytes(self) -> u8 {
        1 << self as u8
    }

    pub(crate) fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The low bits of `value` as an immediate of this size, if one can hold them.
    pub(crate) fn immediate(self, value: i64) -> Option<i32> {
        let unused = 64 - self.bits();
        i32::try_from(value << unused >> unused).ok()
    }

    /// How a full immediate of this size is encoded.
    pub(crate) fn immediate_kind(self) -> OpKind {
        [OpKind::Immediate8, OpKind::Immediate16, OpKind::Immediate32, OpKind::Immediate32to64][self as usize]
    }
}

/// A test of the flags, numbered as the processor does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Condition(pub(crate) u8);

impl Condition {
    pub(crate) const OVERFLOW: Self = Self(0);
    pub(crate) const BELOW: Self = Self(2);
    pub(crate) const ABOVE_OR_EQUAL: Self = Self(3);
    pub(crate) const EQUAL: Self = Self(4);
    pub(crate) const NOT_EQUAL: Self = Self(5);
    pub(crate) const BELOW_OR_EQUAL: Self = Self(6);
    pub(crate) const ABOVE: Self = Self(7);
    pub(crate) const PARITY: Self = Self(10);
    pub(crate) const LESS: Self = Self(12);
    pub(crate) const GREATER_OR_EQUAL: Self = Self(13);
    pub(crate) const LESS_OR_EQUAL: Self = Self(14);
    pub(crate) const GREATER: Self = Self(15);

    pub(crate) fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The same test, for a comparison whose operands have changed places.
    pub(crate) fn swapped(self) -> Self {
        match self.0 {
            2 | 3 | 6 | 7 => Self(9 - self.0),
            12..=15 => Self(27 - self.0),
            _ => self,
        }
    }

    /// The same test of unsigned operands.
    pub(crate) fn unsigned(self) -> Self {
        match self.0 {
            12 | 13 => Self(self.0 - 10),
            14 | 15 => Self(self.0 - 8),
            _ => self,
        }
    }

    pub(crate) fn set(self) -> Code {
        nth(Seto_rm8, self.0)
    }

    pub(crate) fn cmov(self, size: Size) -> Code {
        nth(Cmovo_r16_rm16, 3 * self.0 + size as u8 - 1)
    }
}

/// iced numbers its codes by opcode, then by size.
pub(crate) fn nth(first: Code, steps: u8) -> Code {
    Code::try_from(first as usize + usize::from(steps)).unwrap_or(INVALID)
}

/// One opcode at each [`Size`].
#[derive(Clone, Copy)]
pub(crate) struct Family([Code; 4]);

impl Family {
    #[inline]
    pub(crate) const fn at(self, size: Size) -> Code {
        self.0[size as usize]
    }
}

/// The forms of a two-operand integer instruction.
pub(crate) struct Alu {
    pub(crate) from_memory: Family,
    pub(crate) to_memory: Family,
    pub(crate) short_immediate: Family,
    pub(crate) immediate: Family,
}

impl Alu {
    /// The shortest form that takes `value`, and how it encodes it.
    pub(crate) fn with_immediate(&self, size: Size, value: i32) -> (Code, OpKind) {
        const SHORT: [OpKind; 4] =
            [OpKind::Immediate8, OpKind::Immediate8to16, OpKind::Immediate8to32, OpKind::Immediate8to64];
        match i8::try_from(value) {
            Ok(_) => (self.short_immediate.at(size), SHORT[size as usize]),
            Err(_) => (self.immediate.at(size), size.immediate_kind()),
        }
    }
}

pub(crate) const ADD: Alu = Alu {
    from_memory: Family([Add_r8_rm8, Add_r16_rm16, Add_r32_rm32, Add_r64_rm64]),
    to_memory: Family([Add_rm8_r8, Add_rm16_r16, Add_rm32_r32, Add_rm64_r64]),
    short_immediate: Family([Add_rm8_imm8, Add_rm16_imm8, Add_rm32_imm8, Add_rm64_imm8]),
    immediate: Family([Add_rm8_imm8, Add_rm16_imm16, Add_rm32_imm32, Add_rm64_imm32]),
};
pub(crate) const SUB: Alu = Alu {
    from_memory: Family([Sub_r8_rm8, Sub_r16_rm16, Sub_r32_rm32, Sub_r64_rm64]),
    to_memory: Family([Sub_rm8_r8, Sub_rm16_r16, Sub_rm32_r32, Sub_rm64_r64]),
    short_immediate: Family([Sub_rm8_imm8, Sub_rm16_imm8, Sub_rm32_imm8, Sub_rm64_imm8]),
    immediate: Family([Sub_rm8_imm8, Sub_rm16_imm16, Sub_rm32_imm32, Sub_rm64_imm32]),
};
pub(crate) const AND: Alu = Alu {
    from_memory: Family([And_r8_rm8, And_r16_rm16, And_r32_rm32, And_r64_rm64]),
    to_memory: Family([And_rm8_r8, And_rm16_r16, And_rm32_r32, And_rm64_r64]),
    short_immediate: Family([And_rm8_imm8, And_rm16_imm8, And_rm32_imm8, And_rm64_imm8]),
    immediate: Family([And_rm8_imm8, And_rm16_imm16, And_rm32_imm32, And_rm64_imm32]),
};
pub(crate) const OR: Alu = Alu {
    from_memory: Family([Or_r8_rm8, Or_r16_rm16, Or_r32_rm32, Or_r64_rm64]),
    to_memory: Family([Or_rm8_r8, Or_rm16_r16, Or_rm32_r32, Or_rm64_r64]),
    short_immediate: Family([Or_rm8_imm8, Or_rm16_imm8, Or_rm32_imm8, Or_rm64_imm8]),
    immediate: Family([Or_rm8_imm8, Or_rm16_imm16, Or_rm32_imm32, Or_rm64_imm32]),
};
pub(crate) const XOR: Alu = Alu {
    from_memory: Family([Xor_r8_rm8, Xor_r16_rm16, Xor_r32_rm32, Xor_r64_rm64]),
    to_memory: Family([Xor_rm8_r8, Xor_rm16_r16, Xor_rm32_r32, Xor_rm64_r64]),
    short_immediate: Family([Xor_rm8_imm8, Xor_rm16_imm8, Xor_rm32_imm8, Xor_rm64_imm8]),
    immediate: Family([Xor_rm8_imm8, Xor_rm16_imm16, Xor_rm32_imm32, Xor_rm64_imm32]),
};
pub(crate) const CMP: Alu = Alu {
    from_memory: Family([Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64]),
    to_memory: Family([Cmp_rm8_r8, Cmp_rm16_r16, Cmp_rm32_r32, Cmp_rm64_r64]),
    short_immediate: Family([Cmp_rm8_imm8, Cmp_rm16_imm8, Cmp_rm32_imm8, Cmp_rm64_imm8]),
    immediate: Family([Cmp_rm8_imm8, Cmp_rm16_imm16, Cmp_rm32_imm32, Cmp_rm64_imm32]),
};
/// Bytes are multiplied as doublewords, so they have no form.
pub(crate) const IMUL: Alu = Alu {
    from_memory: Family([INVALID, Imul_r16_rm16, Imul_r32_rm32, Imul_r64_rm64]),
    to_memory: Family([INVALID; 4]),
    short_immediate: Family([INVALID, Imul_r16_rm16_imm8, Imul_r32_rm32_imm8, Imul_r64_rm64_imm8]),
    immediate: Family([INVALID, Imul_r16_rm16_imm16, Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]),
};

/// The forms of a shift or rotation.
pub(crate) struct Shift {
    pub(crate) by_immediate: Family,
    pub(crate) by_cl: Family,
}

pub(crate) const SHL: Shift = Shift {
    by_immediate: Family([Shl_rm8_imm8, Shl_rm16_imm8, Shl_rm32_imm8, Shl_rm64_imm8]),
    by_cl: Family([Shl_rm8_CL, Shl_rm16_CL, Shl_rm32_CL, Shl_rm64_CL]),
};
pub(crate) const SHR: Shift = Shift {
    by_immediate: Family([Shr_rm8_imm8, Shr_rm16_imm8, Shr_rm32_imm8, Shr_rm64_imm8]),
    by_cl: Family([Shr_rm8_CL, Shr_rm16_CL, Shr_rm32_CL, Shr_rm64_CL]),
};
pub(crate) const SAR: Shift = Shift {
    by_immediate: Family([Sar_rm8_imm8, Sar_rm16_imm8, Sar_rm32_imm8, Sar_rm64_imm8]),
    by_cl: Family([Sar_rm8_CL, Sar_rm16_CL, Sar_rm32_CL, Sar_rm64_CL]),
};
pub(crate) const ROL: Shift = Shift {
    by_immediate: Family([Rol_rm8_imm8, Rol_rm16_imm8, Rol_rm32_imm8, Rol_rm64_imm8]),
    by_cl: Family([Rol_rm8_CL, Rol_rm16_CL, Rol_rm32_CL, Rol_rm64_CL]),
};
pub(crate) const ROR: Shift = Shift {
    by_immediate: Family([Ror_rm8_imm8, Ror_rm16_imm8, Ror_rm32_imm8, Ror_rm64_imm8]),
    by_cl: Family([Ror_rm8_CL, Ror_rm16_CL, Ror_rm32_CL, Ror_rm64_CL]),
};

pub(crate) const MOVE: Family = Family([Mov_r8_rm8, Mov_r16_rm16, Mov_r32_rm32, Mov_r64_rm64]);
pub(crate) const STORE: Family = Family([Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64]);
pub(crate) const STORE_IMMEDIATE: Family = Family([Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32]);
/// By the size of the source. All but the last write a doubleword, which clears the rest.
pub(crate) const ZERO_EXTEND: Family = Family([Movzx_r32_rm8, Movzx_r32_rm16, Mov_r32_rm32, Mov_r64_rm64]);
/// By the size of the source. All write a quadword.
pub(crate) const SIGN_EXTEND: Family = Family([Movsx_r64_rm8, Movsx_r64_rm16, Movsxd_r64_rm32, Mov_r64_rm64]);
pub(crate) const TEST: Family = Family([Test_rm8_r8, Test_rm16_r16, Test_rm32_r32, Test_rm64_r64]);
pub(crate) const TEST_IMMEDIATE: Family = Family([Test_rm8_imm8, Test_rm16_imm16, Test_rm32_imm32, Test_rm64_imm32]);
pub(crate) const NEG: Family = Family([Neg_rm8, Neg_rm16, Neg_rm32, Neg_rm64]);
pub(crate) const NOT: Family = Family([Not_rm8, Not_rm16, Not_rm32, Not_rm64]);
pub(crate) const ADC: Family = Family([Adc_r8_rm8, Adc_r16_rm16, Adc_r32_rm32, Adc_r64_rm64]);
pub(crate) const WIDE_MUL: Family = Family([Mul_rm8, Mul_rm16, Mul_rm32, Mul_rm64]);
pub(crate) const WIDE_IMUL: Family = Family([Imul_rm8, Imul_rm16, Imul_rm32, Imul_rm64]);
pub(crate) const XCHG: Family = Family([Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64]);
pub(crate) const XADD: Family = Family([Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64]);
pub(crate) const CMPXCHG: Family = Family([Cmpxchg_rm8_r8, Cmpxchg_rm16_r16, Cmpxchg_rm32_r32, Cmpxchg_rm64_r64]);
pub(crate) const DIV: Family = Family([Div_rm8, Div_rm16, Div_rm32, Div_rm64]);
pub(crate) const IDIV: Family = Family([Idiv_rm8, Idiv_rm16, Idiv_rm32, Idiv_rm64]);
pub(crate) const LEA: Family = Family([INVALID, Lea_r16_m, Lea_r32_m, Lea_r64_m]);
