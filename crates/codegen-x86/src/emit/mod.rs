//! The encoder: allocated instructions to bytes.

mod expand;
mod frame;
mod switch;
mod tail_call;

use iced_x86::Code::*;
use iced_x86::OpKind;
use regalloc2::Allocation;
use shoal_codegen::code::{Code, Referent};
use shoal_codegen::emit::{Buffer, Encoder, Home, Plan, SwitchStep, Wideness};
use shoal_codegen::machine::{Constant, Inst, Kind};
use shoal_codegen::registers::Reg;

use crate::assembler::{Assembler, Place};
use crate::machine::{Base, Detail, Field, Form, Instructions};
use crate::x86::{Condition, RSP, Size};
use expand::Stub;
use switch::Switch;

struct Emitter<'a> {
    plan: &'a Plan<'a>,
    instructions: &'a Instructions,
    asm: Assembler,
    /// Whether the frame exists at the point being emitted.
    is_open: bool,
    /// The result that the last instruction has set the zero flag by.
    tested: Option<Place>,
    /// Rare paths, which go after all the blocks.
    stubs: Vec<Stub>,
    wideness: Vec<Wideness>,
}

pub(crate) fn emit(plan: &Plan<'_>, instructions: &Instructions) -> Code {
    let (mut asm, wideness) = (Assembler::new(plan.buffer(), instructions.details.len()), plan.wideness());
    asm.uses_vex = instructions.uses_vex;
    let mut emitter = Emitter { plan, instructions, asm, is_open: false, tested: None, stubs: Vec::new(), wideness };
    plan.emit(&mut emitter);
    emitter.stubs();
    emitter.asm.finish()
}

impl Encoder for Emitter<'_> {
    type Condition = Condition;

    #[inline]
    fn buffer(&mut self) -> &mut Buffer<Condition> {
        &mut self.asm
    }

    #[inline]
    fn instruction(&mut self, inst: &Inst, places: &[Allocation]) {
        if self.wideness(inst) == Wideness::Around && matches!(inst.kind, Kind::Call | Kind::TailCall | Kind::Return) {
            // The code there may be SSE's, which is slow while the upper halves are in use.
            self.asm.op(VEX_Vzeroupper, &[]);
        }
        self.expand(self.detail(inst), inst.node, places);
        if let Some(map) = self.plan.stack_map(inst, places) {
            // It does nothing, but is where a collector will look: at the return address.
            let map = self.asm.table(&map);
            self.asm.op(Nop_rm32, &[map]);
        }
    }

    fn condition(&self, inst: &Inst, _: &[Allocation], holds: bool) -> Condition {
        let Form::Branch(condition) = self.detail(inst).form else { unreachable!("not a branch") };
        if holds { condition } else { condition.negated() }
    }

    fn switch_step(&mut self, step: SwitchStep, places: &[Allocation]) {
        let temporaries = [register(places[1]), register(places[2])];
        Switch { key: register(places[0]), temporaries }.step(&mut self.asm, step);
    }

    fn open_frame(&mut self) {
        frame::open(self.plan.frame(), &mut self.asm);
        (self.is_open, self.tested) = (true, None);
    }

    fn assume_frame(&mut self, is_open: bool) {
        self.tested = None;
        if std::mem::replace(&mut self.is_open, is_open) != is_open {
            frame::describe(self.plan.frame(), &mut self.asm, is_open);
        }
    }

    fn transfer(&mut self, from: Allocation, to: Allocation, inst: &Inst) {
        self.tested = None;
        if from.is_none() {
            return self
                .asm
                .op(Mov_rm64_imm32, &[self.place(to, Size::Qword), Place::Immediate(0, OpKind::Immediate32to64)]);
        }
        if let Home::Constant(constant) = self.plan.home(from) {
            return self.build(constant, register(to), self.detail(inst).form.reads_flags());
        }
        let (source, destination) = (self.place(from, Size::Qword), self.place(to, Size::Qword));
        let is_vector = |place| if let Place::Reg(reg, _) = place { Some(reg.is_float()) } else { None };
        let bytes = match self.plan.width(from).or(self.plan.width(to)) {
            None if self.wideness(inst) != Wideness::None => Size::Ymm.bytes(),
            bytes => bytes.unwrap_or(0),
        };
        if bytes > 8 && ![destination, source].map(is_vector).contains(&Some(false)) {
            let size = Size::of_bytes(bytes.into());
            let code = if to.is_reg() { Movups_xmm_xmmm128 } else { Movups_xmmm128_xmm };
            return self.asm.op(code, &[self.place(to, size), self.place(from, size)]);
        }
        let code = match (is_vector(destination), is_vector(source)) {
            (Some(true), Some(true)) => Movaps_xmm_xmmm128,
            (Some(true), Some(false)) => Movq_xmm_rm64,
            (Some(true), None) => Movsd_xmm_xmmm64,
            (Some(false), Some(true)) => Movq_rm64_xmm,
            (Some(false), _) => Mov_r64_rm64,
            (None, Some(true)) => Movsd_xmmm64_xmm,
            (None, _) => Mov_rm64_r64,
        };
        self.asm.op(code, &[destination, source]);
    }
}

impl<'a> Emitter<'a> {
    #[inline]
    fn detail(&self, inst: &Inst) -> &'a Detail {
        &self.instructions.details[inst.detail as usize]
    }

    #[inline]
    fn wideness(&self, inst: &Inst) -> Wideness {
        self.wideness.get(inst.detail as usize).copied().unwrap_or(Wideness::None)
    }

    fn close_frame(&mut self) {
        if std::mem::take(&mut self.is_open) {
            frame::close(self.plan.frame(), &mut self.asm);
        }
    }

    fn build(&mut self, constant: Constant, reg: Reg, keep_flags: bool) {
        let whole = Place::qword(reg);
        match constant {
            Constant::Bits(0) if reg.is_float() => self.asm.op(Xorps_xmm_xmmm128, &[whole; 2]),
            Constant::Bits(bits) if reg.is_float() => {
                self.asm.op(Movsd_xmm_xmmm64, &[whole, Place::Target(Referent::Constant(bits), 0)])
            }
            Constant::Bits(0) if !keep_flags => self.asm.op(Xor_r32_rm32, &[Place::dword(reg); 2]),
            Constant::Bits(bits) => self.asm.set(reg, bits),
            Constant::Address(target) => self.asm.lea(reg, Place::Target(target, 0)),
            Constant::Import(target) => self.asm.op(Mov_r64_rm64, &[whole, Place::Target(target, 0)]),
            Constant::Local(offset) => self.asm.lea(reg, Place::at(RSP, self.plan.frame().locals() + offset)),
            Constant::Vector(index, bytes) => {
                let ((words, offset), sized) =
                    (self.plan.vector_constant(index), Place::Reg(reg, Size::of_bytes(bytes.into())));
                match words {
                    [0, 0, 0, 0] => self.asm.op(Xorps_xmm_xmmm128, &[whole; 2]),
                    [-1, -1, -1, -1] => self.asm.op(Pcmpeqd_xmm_xmmm128, &[sized; 2]),
                    _ => self.asm.op(Movups_xmm_xmmm128, &[sized, Place::Target(Referent::Table, offset)]),
                }
            }
        }
    }

    #[inline]
    fn place(&self, allocation: Allocation, size: Size) -> Place {
        match self.plan.home(allocation) {
            Home::Reg(reg) => Place::Reg(reg, size),
            Home::Spilled(offset) => Place::at(RSP, offset),
            Home::Constant(Constant::Bits(bits)) => Place::Target(Referent::Constant(bits), 0),
            Home::Constant(Constant::Vector(index, _)) => {
                Place::Target(Referent::Table, self.plan.vector_constant(index).1)
            }
            Home::Constant(_) => unreachable!("an address has no place in memory"),
        }
    }

    /// The fields of `inst`, of which there are as many as the second result says.
    #[inline]
    fn fields(&self, inst: &Detail, places: &[Allocation]) -> ([Place; 4], usize) {
        let mut resolved = [Place::byte(0); 4];
        for (count, field) in inst.fields.into_iter().enumerate() {
            resolved[count] = match field {
                Field::None => return (resolved, count),
                Field::Operand(index, size) => self.place(places[usize::from(index)], size),
                Field::Immediate(kind) => Place::Immediate(inst.immediate.into(), kind),
                Field::Memory => self.memory(inst, places),
            };
        }
        (resolved, 4)
    }

    fn memory(&self, inst: &Detail, places: &[Allocation]) -> Place {
        let address = inst.address.map(|index| register(places[usize::from(index)]));
        let (base, start) = match address.base {
            Base::None => (None, 0),
            Base::Reg(reg) => (Some(reg), 0),
            Base::Locals => (Some(RSP), self.plan.frame().locals()),
            Base::Incoming => (Some(RSP), self.plan.frame().depth(self.is_open)),
            Base::Outgoing => (Some(RSP), 0),
            Base::Target(target) => return Place::Target(target, address.offset),
        };
        Place::Memory { base, index: address.index, scale: address.scale, offset: start + address.offset }
    }
}

/// The register of an operand that must have one.
#[inline]
fn register(allocation: Allocation) -> Reg {
    Reg::of(regalloc2::PReg::from_index(allocation.index()))
}
