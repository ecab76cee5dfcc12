//! Encodes instructions, and gives each jump the shortest form that reaches.
//!
//! Jumps and padding are *gaps* in the encoded bytes, whose sizes are settled at the end.

use gimli::write::CallFrameInstruction;
use iced_x86::{Encoder, Instruction, OpKind, Register};

use crate::code::{Code, Origin, Reference, TableEntry, Target};
use crate::x86::{Condition, Reg, Size};

/// After this many rounds of lengthening, all jumps are made long.
const MAX_ROUNDS: usize = 12;
/// The processor fetches code in lines of this many bytes.
const LINE: u32 = 64;
/// The least alignment of a function.
const FUNCTION_ALIGN: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(pub(crate) u32);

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
    Target(Target, i32),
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

/// A point in the code: after this many encoded bytes and this many gaps.
#[derive(Clone, Copy, Default)]
struct Spot {
    bytes: u32,
    gaps: u32,
}

struct Gap {
    after_bytes: u32,
    size: u32,
    filling: Filling,
}

#[derive(Clone, Copy)]
enum Filling {
    Jump(Option<Condition>, Label),
    /// Padding before a loop that ends at the label.
    Padding(Label),
}

pub(crate) struct Assembler {
    encoder: Encoder,
    length: u32,
    gaps: Vec<Gap>,
    labels: Vec<Spot>,
    references: Vec<(Spot, i32, Target)>,
    unwind: Vec<(Spot, CallFrameInstruction)>,
    origins: Vec<(Spot, Origin)>,
    tables: Vec<u8>,
    /// Each with its start in `tables`.
    jump_tables: Vec<(u32, Vec<Label>)>,
}

impl Assembler {
    /// An assembler that already has the labels `0..labels`, with room for about this many instructions.
    pub(crate) fn new(labels: usize, instructions: usize) -> Self {
        let mut encoder = Encoder::new(64);
        encoder.set_buffer(Vec::with_capacity(6 * instructions));
        Self {
            encoder,
            length: 0,
            gaps: Vec::with_capacity(2 * labels),
            labels: vec![Spot::default(); labels],
            references: Vec::new(),
            unwind: Vec::new(),
            origins: Vec::new(),
            tables: Vec::new(),
            jump_tables: Vec::new(),
        }
    }

    fn here(&self) -> Spot {
        Spot { bytes: self.length, gaps: self.gaps.len() as u32 }
    }

    pub(crate) fn label(&mut self) -> Label {
        self.labels.push(Spot::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub(crate) fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.here();
    }

    pub(crate) fn jump(&mut self, label: Label) {
        self.gaps.push(Gap { after_bytes: self.length, size: 2, filling: Filling::Jump(None, label) });
    }

    pub(crate) fn jump_if(&mut self, condition: Condition, label: Label) {
        self.gaps.push(Gap { after_bytes: self.length, size: 2, filling: Filling::Jump(Some(condition), label) });
    }

    /// Pads so that the loop from here to `end` lies in as few lines as it can.
    pub(crate) fn align_loop(&mut self, end: Label) {
        self.gaps.push(Gap { after_bytes: self.length, size: 0, filling: Filling::Padding(end) });
    }

    pub(crate) fn unwind(&mut self, rule: CallFrameInstruction) {
        self.unwind.push((self.here(), rule));
    }

    pub(crate) fn origin(&mut self, origin: Origin) {
        if self.origins.last().is_none_or(|&(_, last)| last != origin) {
            self.origins.push((self.here(), origin));
        }
    }

    /// Adds read-only bytes, and returns their place.
    pub(crate) fn table(&mut self, bytes: &[u8]) -> Place {
        let start = self.tables.len().next_multiple_of(4);
        self.tables.resize(start, 0);
        self.tables.extend_from_slice(bytes);
        Place::Target(Target::Table, start as i32)
    }

    /// Adds a table of 32-bit distances from its own start to the labels, and returns its place.
    pub(crate) fn jump_table(&mut self, labels: Vec<Label>) -> Place {
        // Copies of one switch come together.
        if let Some(&(start, _)) = self.jump_tables.iter().rev().take(4).find(|(_, known)| *known == labels) {
            return Place::Target(Target::Table, start as i32);
        }
        let place = self.table(&vec![0; 4 * labels.len()]);
        self.jump_tables.push(((self.tables.len() - 4 * labels.len()) as u32, labels));
        place
    }

    /// Encodes one instruction.
    ///
    /// # Panics
    /// If the operands do not suit the opcode, which is a bug in selection.
    pub(crate) fn op(&mut self, code: iced_x86::Code, operands: &[Place]) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        let mut reference = None;
        for (position, &operand) in (0..).zip(operands) {
            match operand {
                Place::Reg(reg, size) => instruction.set_op_register(position, reg.sized(size)),
                Place::Memory { base, index, scale, offset } => {
                    let register = |reg: Option<Reg>| reg.map_or(Register::None, |reg| reg.sized(Size::Qword));
                    instruction.set_op_kind(position, OpKind::Memory);
                    instruction.set_memory_base(register(base));
                    instruction.set_memory_index(register(index));
                    instruction.set_memory_index_scale(scale.into());
                    instruction.set_memory_displacement64(i64::from(offset) as u64);
                    instruction.set_memory_displ_size(if base.is_none() { 8 } else { u32::from(offset != 0) });
                }
                Place::Target(target, offset) => {
                    reference = Some((target, offset));
                    if code == iced_x86::Code::Call_rel32_64 || code == iced_x86::Code::Jmp_rel32_64 {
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
        let length = self.encoder.encode(&instruction, 0).unwrap_or_else(|error| panic!("{code:?}: {error}")) as u32;
        if let Some((target, offset)) = reference {
            let found = self.encoder.get_constant_offsets();
            let field = if found.has_displacement() { found.displacement_offset() as u32 } else { length - 4 };
            let spot = Spot { bytes: self.length + field, ..self.here() };
            self.references.push((spot, offset - (length - field) as i32, target));
        }
        self.length += length;
    }

    pub(crate) fn finish(mut self) -> Code {
        let shifts = self.size_gaps();
        let offset = |spot: Spot| spot.bytes + shifts[spot.gaps as usize];
        let address = |label: Label| offset(self.labels[label.0 as usize]);
        let encoded = self.encoder.take_buffer();
        let mut bytes = Vec::with_capacity(offset(self.here()) as usize);
        let (mut copied, mut align) = (0, FUNCTION_ALIGN);
        for gap in &self.gaps {
            bytes.extend_from_slice(&encoded[copied..gap.after_bytes as usize]);
            copied = gap.after_bytes as usize;
            match gap.filling {
                Filling::Jump(condition, label) => {
                    let distance = address(label).wrapping_sub(bytes.len() as u32 + gap.size);
                    write_jump(&mut bytes, condition, distance, gap.size == 2);
                }
                Filling::Padding(_) => {
                    align = LINE;
                    write_nops(&mut bytes, gap.size as usize);
                }
            }
        }
        bytes.extend_from_slice(&encoded[copied..]);
        let reference = |&(spot, addend, target)| Reference { offset: offset(spot), addend, target };
        let mut table_entries = Vec::new();
        for &(table, ref labels) in &self.jump_tables {
            let entry = |(&label, index)| TableEntry { table, index, destination: address(label) };
            table_entries.extend(labels.iter().zip(0..).map(entry));
        }
        Code {
            bytes,
            align,
            references: self.references.iter().map(reference).collect(),
            table_entries,
            tables: self.tables,
            unwind: self.unwind.into_iter().map(|(spot, rule)| (offset(spot), rule)).collect(),
            origins: self.origins.into_iter().map(|(spot, origin)| (offset(spot), origin)).collect(),
        }
    }

    /// Settles the size of each gap, and returns their running totals. Jumps start short and only grow.
    fn size_gaps(&mut self) -> Vec<u32> {
        let mut shifts = vec![0; self.gaps.len() + 1];
        for round in 0.. {
            for index in 0..self.gaps.len() {
                let Gap { after_bytes, filling, .. } = self.gaps[index];
                if let Filling::Padding(end) = filling {
                    let end = self.labels[end.0 as usize];
                    let jumps = self.gaps[index + 1..end.gaps as usize].iter().map(|gap| gap.size).sum::<u32>();
                    self.gaps[index].size = padding(after_bytes + shifts[index], end.bytes - after_bytes + jumps);
                }
                shifts[index + 1] = shifts[index] + self.gaps[index].size;
            }
            let mut grew = false;
            for (index, gap) in self.gaps.iter_mut().enumerate() {
                let (2, Filling::Jump(condition, label)) = (gap.size, gap.filling) else { continue };
                let target = self.labels[label.0 as usize];
                let to = target.bytes + shifts[target.gaps as usize];
                let distance = i64::from(to) - i64::from(gap.after_bytes + shifts[index + 1]);
                if i8::try_from(distance).is_err() || round == MAX_ROUNDS {
                    gap.size = if condition.is_some() { 6 } else { 5 };
                    grew = true;
                }
            }
            if !grew {
                break;
            }
        }
        shifts
    }
}

/// How far to move a loop of `size` bytes from `start`: to the next line, if it then spans fewer.
fn padding(start: u32, size: u32) -> u32 {
    let into_line = start % LINE;
    let spans_more = (into_line + size).div_ceil(LINE) > size.div_ceil(LINE);
    // The padding runs each time that the loop is entered, and a longer loop gains less.
    let most = if size <= LINE {
        LINE
    } else if size <= 4 * LINE {
        LINE / 2
    } else {
        0
    };
    if spans_more && LINE - into_line <= most { LINE - into_line } else { 0 }
}

fn write_jump(bytes: &mut Vec<u8>, condition: Option<Condition>, distance: u32, is_short: bool) {
    match (condition, is_short) {
        (None, true) => bytes.push(0xeb),
        (None, false) => bytes.push(0xe9),
        (Some(condition), true) => bytes.push(0x70 + condition.0),
        (Some(condition), false) => bytes.extend([0x0f, 0x80 + condition.0]),
    }
    bytes.extend_from_slice(&distance.to_le_bytes()[..if is_short { 1 } else { 4 }]);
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
    pub(crate) fn alu(&mut self, alu: &crate::x86::Alu, place: Place, value: i32) {
        let (code, kind) = alu.with_immediate(Size::Qword, value);
        self.op(code, &[place, Place::Immediate(value.into(), kind)]);
    }

    pub(crate) fn lea(&mut self, reg: Reg, memory: Place) {
        self.op(iced_x86::Code::Lea_r64_m, &[Place::qword(reg), memory]);
    }
}
