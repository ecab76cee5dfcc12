//! Encodes the commonest integer instructions directly, in a fifth of the time that iced takes.
//!
//! Nine instructions in ten are of these few forms. Builds with assertions compare each with iced's bytes.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;

use crate::assembler::Place;
use crate::x86::{self, Family, Size};

/// How an instruction's operands are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// Only iced knows.
    Unknown,
    /// A register, then a register or memory.
    RegisterFirst,
    /// A register or memory, then a register.
    RegisterSecond,
    /// A register or memory, with this digit of the opcode in the register's field.
    Digit(u8),
    /// A register, which is added to the opcode.
    InOpcode,
}

#[derive(Clone, Copy)]
struct Form {
    layout: Layout,
    /// [`Size::Word`] takes a prefix, and [`Size::Qword`] a bit of the REX prefix.
    size: Size,
    /// With [`ESCAPE`] as its high byte, if it has two.
    opcode: u16,
}

const ESCAPE: u8 = 0x0f;
const WORD_PREFIX: u8 = 0x66;
const REX: u8 = 0x40;
/// In place of a base it calls for a SIB byte, and in that byte it stands for no index.
const SP: u8 = 4;
/// Without a displacement, this base would mean the instruction pointer.
const BP: u8 = 5;

/// By code. iced numbers them by opcode, and `movsx` is the last here.
struct Forms([Form; Movsx_r64_rm16 as usize + 1]);

static FORMS: Forms = Forms::new();

impl Forms {
    const fn new() -> Self {
        use Layout::{Digit, InOpcode, RegisterFirst, RegisterSecond, Unknown};
        let mut forms = Self([Form { layout: Unknown, size: Size::Dword, opcode: 0 }; _]);
        forms.add_alu(&x86::ADD, 0);
        forms.add_alu(&x86::OR, 1);
        forms.add_alu(&x86::AND, 4);
        forms.add_alu(&x86::SUB, 5);
        forms.add_alu(&x86::XOR, 6);
        forms.add_alu(&x86::CMP, 7);
        forms.add_family(x86::ROL.by_immediate, Digit(0), [0xc0, 0xc1]);
        forms.add_family(x86::SHL.by_immediate, Digit(4), [0xc0, 0xc1]);
        forms.add_family(x86::SHR.by_immediate, Digit(5), [0xc0, 0xc1]);
        forms.add_family(x86::SAR.by_immediate, Digit(7), [0xc0, 0xc1]);
        forms.add_family(x86::TEST, RegisterSecond, [0x84, 0x85]);
        forms.add_family(x86::TEST_IMMEDIATE, Digit(0), [0xf6, 0xf7]);
        forms.add_family(x86::STORE, RegisterSecond, [0x88, 0x89]);
        forms.add_family(x86::MOVE, RegisterFirst, [0x8a, 0x8b]);
        forms.add_family(x86::STORE_IMMEDIATE, Digit(0), [0xc6, 0xc7]);
        forms.add_family(x86::LEA, RegisterFirst, [0, 0x8d]);
        forms.add_family(x86::IMUL.from_memory, RegisterFirst, [0, 0x0faf]);
        forms.add_family(x86::IMUL.immediate, RegisterFirst, [0, 0x69]);
        forms.add_family(x86::IMUL.short_immediate, RegisterFirst, [0, 0x6b]);
        forms.add(Movzx_r32_rm8, RegisterFirst, Size::Dword, 0x0fb6);
        forms.add(Movzx_r32_rm16, RegisterFirst, Size::Dword, 0x0fb7);
        forms.add(Movsx_r64_rm8, RegisterFirst, Size::Qword, 0x0fbe);
        forms.add(Movsx_r64_rm16, RegisterFirst, Size::Qword, 0x0fbf);
        forms.add(Movsxd_r64_rm32, RegisterFirst, Size::Qword, 0x63);
        forms.add(Mov_r32_imm32, InOpcode, Size::Dword, 0xb8);
        // These two need no prefix to be wide.
        forms.add(Push_r64, InOpcode, Size::Dword, 0x50);
        forms.add(Pop_r64, InOpcode, Size::Dword, 0x58);
        forms
    }

    const fn add_alu(&mut self, alu: &x86::Alu, digit: u8) {
        let first = 8 * digit as u16;
        self.add_family(alu.to_memory, Layout::RegisterSecond, [first, first + 1]);
        self.add_family(alu.from_memory, Layout::RegisterFirst, [first + 2, first + 3]);
        self.add_family(alu.immediate, Layout::Digit(digit), [0x80, 0x81]);
        self.add_family(alu.short_immediate, Layout::Digit(digit), [0x80, 0x83]);
    }

    const fn add_family(&mut self, family: Family, layout: Layout, [for_bytes, for_others]: [u16; 2]) {
        self.add(family.at(Size::Byte), layout, Size::Byte, for_bytes);
        self.add(family.at(Size::Word), layout, Size::Word, for_others);
        self.add(family.at(Size::Dword), layout, Size::Dword, for_others);
        self.add(family.at(Size::Qword), layout, Size::Qword, for_others);
    }

    const fn add(&mut self, code: Code, layout: Layout, size: Size, opcode: u16) {
        if !matches!(code, INVALID) {
            self.0[code as usize] = Form { layout, size, opcode };
        }
    }
}

/// The longest instruction here has 13 bytes, and each part is written whole before its length is taken.
pub(crate) const ROOM: usize = 16;

struct Writer<'a> {
    bytes: &'a mut [u8; ROOM],
    length: usize,
}

impl Writer<'_> {
    /// Whether a part is there is hard to predict, so it is written anyway.
    #[inline(always)]
    fn byte(&mut self, byte: u8, is_there: bool) {
        self.bytes[self.length % ROOM] = byte;
        self.length += usize::from(is_there);
    }

    #[inline(always)]
    fn number(&mut self, number: i32, length: usize) {
        self.bytes[self.length..][..4].copy_from_slice(&number.to_le_bytes());
        self.length += length;
    }
}

/// Writes the instruction and returns its length, if it is of a common form.
#[inline]
pub(crate) fn encode(code: Code, operands: &[Place], bytes: &mut [u8; ROOM]) -> Option<usize> {
    let form = *FORMS.0.get(code as usize)?;
    let (register, other) = match (form.layout, operands) {
        (Layout::RegisterFirst, &[Place::Reg(reg, size), other, ..])
        | (Layout::RegisterSecond, &[other, Place::Reg(reg, size)]) => ((reg.number(), size), other),
        (Layout::Digit(digit), &[other, _]) => ((digit, Size::Dword), other),
        (Layout::InOpcode, &[other @ Place::Reg(..), ..]) => ((0, Size::Dword), other),
        _ => return None,
    };
    // Without a REX prefix, the byte registers from 4 on would be `ah` and its kin.
    let needs_prefix = |(number, size): (u8, Size)| (size == Size::Byte) & (number >= 4);
    let (base, index, needs_prefix) = match other {
        Place::Reg(reg, size) => (reg.number(), SP, needs_prefix(register) | needs_prefix((reg.number(), size))),
        Place::Memory { base: Some(base), index, .. } => {
            (base.number(), index.map_or(SP, |index| index.number()), needs_prefix(register))
        }
        _ => return None,
    };

    let mut out = Writer { bytes, length: 0 };
    let extensions = u8::from(form.size == Size::Qword) << 3 | register.0 >> 3 << 2 | index >> 3 << 1 | base >> 3;
    out.byte(WORD_PREFIX, form.size == Size::Word);
    out.byte(REX | extensions, (extensions != 0) | needs_prefix);
    out.byte(ESCAPE, form.opcode > 0xff);
    let (register, base, is_in_opcode) = (register.0 % 8, base % 8, form.layout == Layout::InOpcode);
    out.byte(form.opcode as u8 + base * u8::from(is_in_opcode), true);
    if let Place::Memory { scale, offset, .. } = other {
        let mode = u8::from((offset != 0) | (base == BP)) + u8::from(i8::try_from(offset).is_err());
        let has_sib = (index != SP) | (base == SP);
        out.byte(mode << 6 | register << 3 | if has_sib { SP } else { base }, true);
        out.byte((scale.trailing_zeros() as u8) << 6 | (index % 8) << 3 | base, has_sib);
        out.number(offset, usize::from(mode * mode));
    } else {
        out.byte(0b11 << 6 | register << 3 | base, !is_in_opcode);
    }
    if let Some(&Place::Immediate(value, kind)) = operands.last() {
        let length = match kind {
            OpKind::Immediate32 | OpKind::Immediate32to64 => 4,
            OpKind::Immediate16 => 2,
            _ => 1,
        };
        out.number(value as i32, length);
    }
    Some(out.length)
}
