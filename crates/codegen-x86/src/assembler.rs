//! Encodes instructions, jumps and padding.

use std::ops::{Deref, DerefMut};

use iced_x86::{Encoder, Instruction, OpKind, Register};
use shoal_codegen::code::{Code, Referent};
use shoal_codegen::emit::{Buffer, Jumps};
use shoal_codegen::registers::Reg;

use crate::x86::{self, Condition, Size};
use crate::{common, vex};

/// An operand with its place settled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Reg(Reg, Size),
    Memory {
        base: Option<Reg>,
        index: Option<Reg>,
        scale: u8,
        offset: i32,
    },
    /// The memory at an offset from a target, or the target itself for a direct call.
    Target(Referent, i32),
    Immediate(i64, OpKind),
}

impl Place {
    pub(crate) fn qword(reg: Reg) -> Self {
        Place::Reg(reg, Size::Qword)
    }

    pub(crate) fn dword(reg: Reg) -> Self {
        Place::Reg(reg, Size::Dword)
    }

    pub(crate) fn at(base: Reg, offset: i32) -> Self {
        Place::Memory { base: Some(base), index: None, scale: 1, offset }
    }

    pub(crate) fn byte(value: i64) -> Self {
        Place::Immediate(value, OpKind::Immediate8)
    }
}

/// A [`Buffer`], with the bytes of its instructions.
pub(crate) struct Assembler {
    encoded: Vec<u8>,
    /// For the instructions that are not [`common`].
    encoder: Encoder,
    buffer: Buffer<Condition>,
    /// Whether SSE's instructions are written in their [AVX forms](vex).
    pub(crate) uses_vex: bool,
}

impl Deref for Assembler {
    type Target = Buffer<Condition>;

    fn deref(&self) -> &Self::Target {
        &self.buffer
    }
}

impl DerefMut for Assembler {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.buffer
    }
}

impl Assembler {
    /// An assembler with room for about this many instructions.
    pub(crate) fn new(buffer: Buffer<Condition>, instructions: usize) -> Self {
        let encoded = Vec::with_capacity(8 * instructions + common::ROOM);
        Self { encoded, encoder: Encoder::new(64), buffer, uses_vex: false }
    }

    /// An assembler for a short routine.
    pub(crate) fn small() -> Self {
        Self::new(Buffer::default(), 16)
    }

    /// Adds read-only bytes, and returns their place.
    pub(crate) fn table(&mut self, bytes: &[u8]) -> Place {
        Place::Target(Referent::Table, self.buffer.table(bytes) as i32)
    }

    /// Encodes one instruction.
    ///
    /// # Panics
    /// If the operands do not suit the opcode, which is a bug in selection.
    pub(crate) fn op(&mut self, code: iced_x86::Code, operands: &[Place]) {
        let start = self.encoded.len();
        self.encoded.extend([0; common::ROOM]);
        let length = self.encoded.last_chunk_mut().and_then(|room| common::encode(code, operands, room));
        self.encoded.truncate(start + length.unwrap_or(0));
        let Some(length) = length else { return self.uncommon(code, operands) };
        debug_assert_eq!(self.encoded[start..], Self::by_iced(code, operands), "{code:?}");
        self.buffer.advance(length as u32);
    }

    fn by_iced(code: iced_x86::Code, operands: &[Place]) -> Vec<u8> {
        let mut apart = Self::small();
        apart.encode(code, operands);
        apart.encoded
    }

    #[inline(never)]
    fn uncommon(&mut self, code: iced_x86::Code, operands: &[Place]) {
        const CALL: u8 = 0xe8;
        let is_float = |place: &Place| matches!(place, Place::Reg(reg, _) if reg.is_float());
        if let (iced_x86::Code::Call_rel32_64, &[Place::Target(callee, offset)]) = (code, operands) {
            self.buffer.refer(1, callee, offset - 4);
            self.bytes(&[CALL, 0, 0, 0, 0]);
        } else if self.uses_vex && operands.iter().any(is_float) && !vex::is_vex(code) {
            self.vex(code, operands);
        } else {
            self.encode(code, operands);
        }
    }

    /// Encodes the AVX form of an SSE instruction. If that has one more operand, it reads the first.
    fn vex(&mut self, code: iced_x86::Code, operands: &[Place]) {
        let is_wide = operands.iter().any(|place| matches!(place, Place::Reg(_, Size::Ymm)));
        let has_memory = operands.iter().any(|place| matches!(place, Place::Memory { .. } | Place::Target(..)));
        let code = vex::of(code, is_wide, has_memory);
        let repeated = &operands[..vex::operand_count(code) - operands.len()];
        self.encode(code, &[repeated, operands].concat());
    }

    fn encode(&mut self, code: iced_x86::Code, operands: &[Place]) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        let mut reference = None;
        for (position, &operand) in (0..).zip(operands) {
            match operand {
                Place::Reg(reg, size) => instruction.set_op_register(position, x86::sized(reg, size)),
                Place::Memory { base, index, scale, offset } => {
                    let register = |reg: Option<Reg>| reg.map_or(Register::None, |reg| x86::sized(reg, Size::Qword));
                    instruction.set_op_kind(position, OpKind::Memory);
                    instruction.set_memory_base(register(base));
                    instruction.set_memory_index(register(index));
                    instruction.set_memory_index_scale(scale.into());
                    instruction.set_memory_displacement64(i64::from(offset) as u64);
                    instruction.set_memory_displ_size(if base.is_none() { 8 } else { u32::from(offset != 0) });
                }
                Place::Target(target, offset) => {
                    reference = Some((target, offset));
                    if code == iced_x86::Code::Jmp_rel32_64 {
                        instruction.set_op_kind(position, OpKind::NearBranch64);
                    } else {
                        instruction.set_op_kind(position, OpKind::Memory);
                        instruction.set_memory_base(Register::RIP);
                        instruction.set_memory_displ_size(8);
                    }
                }
                Place::Immediate(value, kind) => {
                    instruction.set_op_kind(position, kind);
                    instruction.set_immediate_i64(position, value);
                }
            }
        }
        self.encoder.set_buffer(std::mem::take(&mut self.encoded));
        let length = self.encoder.encode(&instruction, 0).unwrap_or_else(|error| panic!("{code:?}: {error}")) as u32;
        self.encoded = self.encoder.take_buffer();
        if let Some((target, offset)) = reference {
            let found = self.encoder.get_constant_offsets();
            let field = if found.has_displacement() { found.displacement_offset() as u32 } else { length - 4 };
            self.buffer.refer(field, target, offset - (length - field) as i32);
        }
        self.buffer.advance(length);
    }

    /// Appends an instruction that must have just these bytes.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.encoded.extend_from_slice(bytes);
        self.buffer.advance(bytes.len() as u32);
    }

    pub(crate) fn finish(self) -> Code {
        self.buffer.finish(&self.encoded)
    }
}

impl Jumps for Condition {
    const LINE: u32 = 64;
    const FUNCTION_ALIGN: u32 = 16;

    #[inline]
    fn size(condition: Option<Self>, is_long: bool) -> u32 {
        if is_long { 5 + u32::from(condition.is_some()) } else { 2 }
    }

    #[inline]
    fn is_near(_: Option<Self>, distance: i64) -> bool {
        i8::try_from(distance).is_ok()
    }

    fn write(bytes: &mut Vec<u8>, condition: Option<Self>, is_long: bool, distance: i32) {
        match (condition, is_long) {
            (None, false) => bytes.push(0xeb),
            (None, true) => bytes.push(0xe9),
            (Some(condition), false) => bytes.push(0x70 + condition.0),
            (Some(condition), true) => bytes.extend([0x0f, 0x80 + condition.0]),
        }
        bytes.extend_from_slice(&distance.to_le_bytes()[..if is_long { 4 } else { 1 }]);
    }

    fn pad(bytes: &mut Vec<u8>, count: usize) {
        write_nops(bytes, count);
    }
}

fn write_nops(bytes: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 11] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        bytes.extend_from_slice(nop);
        count -= nop.len();
    }
}

/// Shorthand for instructions that are wanted in many places.
impl Assembler {
    pub(crate) fn copy(&mut self, to: Reg, from: Reg) {
        self.op(iced_x86::Code::Mov_r64_rm64, &[Place::qword(to), Place::qword(from)]);
    }

    /// Puts `bits` in a general register, leaving the flags alone.
    pub(crate) fn set(&mut self, reg: Reg, bits: i64) {
        use iced_x86::Code::{Mov_r32_imm32, Mov_r64_imm64, Mov_rm64_imm32};
        if u32::try_from(bits).is_ok() {
            self.op(Mov_r32_imm32, &[Place::dword(reg), Place::Immediate(bits, OpKind::Immediate32)]);
        } else if i32::try_from(bits).is_ok() {
            self.op(Mov_rm64_imm32, &[Place::qword(reg), Place::Immediate(bits, OpKind::Immediate32to64)]);
        } else {
            self.op(Mov_r64_imm64, &[Place::qword(reg), Place::Immediate(bits, OpKind::Immediate64)]);
        }
    }

    /// Applies `alu` to eight bytes and an immediate.
    pub(crate) fn alu(&mut self, alu: &x86::Alu, place: Place, value: i32) {
        let (code, kind) = alu.with_immediate(Size::Qword, value);
        self.op(code, &[place, Place::Immediate(value.into(), kind)]);
    }

    pub(crate) fn lea(&mut self, reg: Reg, memory: Place) {
        self.op(iced_x86::Code::Lea_r64_m, &[Place::qword(reg), memory]);
    }
}
