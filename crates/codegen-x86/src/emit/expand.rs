//! Instructions whose code depends on their registers, or that have a rare path out of line.

use iced_x86::Code::{self, *};
use iced_x86::{Mnemonic, OpKind};
use regalloc2::Allocation;
use shoal_codegen::code::{Libc, Referent, Routine, TrapKind};
use shoal_codegen::emit::{Encoder, Label};
use shoal_codegen::registers::Reg;
use shoal_ir_graph::{NodeId, TrapCause};

use super::{Emitter, register};
use crate::assembler::Place;
use crate::machine::{Detail, Form};
use crate::x86::{self, Condition, RAX, RDI, RDX, RSI, Size};

pub(super) struct Stub {
    label: Label,
    node: NodeId,
    is_open: bool,
    work: Work,
}

enum Work {
    Trap(TrapCause, [Option<Place>; 2]),
    /// Divides `rax` by a register that holds 0 or -1.
    Divide {
        divisor: Place,
        size: Size,
        resume: Label,
    },
    /// Gives the minimum or maximum of two floats that have compared as equal or unordered.
    Extreme {
        operands: [Place; 2],
        /// Joins the signs of two zeros, and leaves other equal numbers alone.
        join: Code,
        /// Gives a quiet NaN.
        add: Code,
        resume: Label,
    },
    /// Mends a conversion that gave the least integer, as it does for NaN and all that is out of range.
    Saturate {
        result: Reg,
        double: Place,
        resume: Label,
    },
}

impl Emitter<'_> {
    /// Emits an instruction that has no successor to name.
    #[inline]
    pub(super) fn expand(&mut self, inst: &Detail, node: NodeId, places: &[Allocation]) {
        let (fields, count) = self.fields(inst, places);
        let fields = &fields[..count];
        if inst.may_fault {
            self.asm.fault_site(self.plan.graph().position(node));
        }
        let tested = self.tested.take();
        match inst.form {
            Form::Entry => {}
            Form::TestZero if tested == Some(fields[0]) => {}
            Form::Commutative | Form::Add => self.three_address(inst, fields),
            Form::Constant => {
                self.build(self.instructions.built_constants[inst.immediate as usize], register(places[0]), false)
            }
            Form::IntToFloat => {
                self.asm.op(Xorps_xmm_xmmm128, &[fields[0]; 2]);
                self.asm.op(inst.code, fields);
            }
            Form::FloatToInt => {
                let resume = self.asm.label();
                self.asm.op(inst.code, fields);
                self.asm.alu(&x86::CMP, fields[0], 1);
                let work = Work::Saturate { result: register(places[0]), double: fields[1], resume };
                self.defer(Condition::OVERFLOW, node, work);
                self.asm.bind(resume);
            }
            Form::FloatMoveIf(condition) => {
                let done = self.asm.label();
                self.asm.jump_if(condition.negated(), done);
                self.asm.op(inst.code, fields);
                self.asm.bind(done);
            }
            Form::FloatExtreme { is_single, is_greater } => {
                let (compare, add) = if is_single {
                    (Ucomiss_xmm_xmmm32, Addss_xmm_xmmm32)
                } else {
                    (Ucomisd_xmm_xmmm64, Addsd_xmm_xmmm64)
                };
                let (join, resume) = (if is_greater { Andps_xmm_xmmm128 } else { Orps_xmm_xmmm128 }, self.asm.label());
                self.asm.op(compare, fields);
                self.defer(
                    Condition::EQUAL,
                    node,
                    Work::Extreme { operands: [fields[0], fields[1]], join, add, resume },
                );
                self.asm.op(inst.code, fields);
                self.asm.bind(resume);
            }
            Form::Locked => self.locked(inst.code, fields),
            Form::AtomicLoop => self.atomic_loop(inst.code, fields),
            Form::ThreadLocal(data) => {
                // Linkers know just these bytes, and replace them where they can.
                self.asm.bytes(&[0x66]);
                self.asm.lea(RDI, Place::Target(Referent::ThreadLocal(data), 0));
                self.asm.bytes(&[0x66, 0x48]);
                self.asm.op(Call_rm64, &[Place::Target(Referent::Libc(Libc::ThreadLocalAddress), 0)]);
            }
            Form::Divide { signed, safe } => self.divide(inst, node, fields[0], signed, safe),
            Form::Call { vectors, .. } | Form::TailCall { vectors } => {
                if let Some(vectors) = vectors {
                    self.asm.set(RAX, vectors.into());
                }
                if let Form::TailCall { .. } = inst.form {
                    self.close_frame();
                    self.asm.op(inst.code, fields);
                } else {
                    self.call(node, inst.code, fields);
                }
            }
            Form::WideTailCall { vectors, stack_bytes } => {
                if let Some(vectors) = vectors {
                    self.asm.set(RAX, vectors.into());
                }
                self.wide_tail_call(node, inst.code, fields, stack_bytes as i32);
            }
            Form::TrapIf(condition, cause) => {
                self.defer(condition, node, Work::Trap(cause, self.details(node, fields)))
            }
            Form::Trap(cause) => self.trap(node, cause, self.details(node, fields)),
            Form::Return => {
                self.close_frame();
                self.asm.op(Retnq, &[]);
            }
            Form::Plain => self.compute(inst.code, fields),
            Form::ReadsFlags | Form::TestZero => self.asm.op(inst.code, fields),
            Form::Jump | Form::Branch(_) | Form::Switch(_) => unreachable!("it names a successor"),
        }
    }

    /// Emits one instruction, and notes if it leaves the zero flag as a test of its result would.
    #[inline]
    fn compute(&mut self, code: Code, fields: &[Place]) {
        self.asm.op(code, fields);
        if matches!(code.mnemonic(), Mnemonic::Add | Mnemonic::Sub | Mnemonic::And | Mnemonic::Or | Mnemonic::Xor) {
            self.tested = Some(fields[0]);
        }
    }

    fn locked(&mut self, code: Code, fields: &[Place]) {
        const LOCK: u8 = 0xf0;
        self.asm.bytes(&[LOCK]);
        self.asm.op(code, fields);
    }

    fn atomic_loop(&mut self, code: Code, fields: &[Place]) {
        let &[memory, value, new @ Place::Reg(temporary, size)] = fields else { unreachable!("no temporary") };
        let again = self.asm.label();
        self.asm.op(x86::ZERO_EXTEND.at(size), &[Place::Reg(RAX, size.max(Size::Dword)), memory]);
        self.asm.bind(again);
        self.asm.copy(temporary, RAX);
        self.asm.op(code, &[new, value]);
        self.locked(x86::CMPXCHG.at(size), &[memory, new]);
        self.asm.jump_if(Condition::NOT_EQUAL, again);
    }

    fn three_address(&mut self, inst: &Detail, fields: &[Place]) {
        let &[result @ Place::Reg(reg, size), left, right] = fields else { unreachable!("not three-address") };
        let sum = |base, index, offset| Place::Memory { base: Some(base), index, scale: 1, offset };
        match (inst.form, left, right) {
            (_, Place::Reg(held, _), _) if held == reg => self.compute(inst.code, &[result, right]),
            (_, _, Place::Reg(held, _)) if held == reg => self.compute(inst.code, &[result, left]),
            (Form::Add, Place::Reg(a, _), Place::Reg(b, _)) => {
                self.asm.op(x86::LEA.at(size), &[result, sum(a, Some(b), 0)])
            }
            (Form::Add, Place::Reg(a, _), Place::Immediate(offset, _)) => {
                self.asm.op(x86::LEA.at(size), &[result, sum(a, None, offset as i32)])
            }
            _ => {
                let copy: Code = match left {
                    _ if !reg.is_float() => x86::MOVE.at(size),
                    Place::Reg(..) => Movaps_xmm_xmmm128,
                    _ if size == Size::Xmm => Movups_xmm_xmmm128,
                    _ => Movsd_xmm_xmmm64,
                };
                self.asm.op(copy, &[result, left]);
                self.compute(inst.code, &[result, right]);
            }
        }
    }

    fn divide(&mut self, inst: &Detail, node: NodeId, divisor: Place, signed: bool, safe: bool) {
        let Place::Reg(reg, size) = divisor else { unreachable!("the divisor is in a register") };
        let resume = self.asm.label();
        let work = Work::Divide { divisor, size, resume };
        if !safe && signed {
            let (compare, kind) = x86::CMP.with_immediate(size, 1);
            self.asm.op(x86::LEA.at(size), &[Place::Reg(RDX, size), Place::at(reg, 1)]);
            self.asm.op(compare, &[Place::Reg(RDX, size), Place::Immediate(1, kind)]);
            self.defer(Condition::BELOW_OR_EQUAL, node, work);
        } else if !safe {
            self.asm.op(x86::TEST.at(size), &[divisor; 2]);
            self.defer(Condition::EQUAL, node, work);
        }
        if size == Size::Qword {
            // Many processors take three times as long over 64 bits, however small the operands are.
            let (wide, high) = (self.asm.label(), Place::qword(RDX));
            self.asm.copy(RDX, RAX);
            self.asm.op(Or_r64_rm64, &[high, divisor]);
            self.asm.op(Shr_rm64_imm8, &[high, Place::byte(32)]);
            self.asm.jump_if(Condition::NOT_EQUAL, wide);
            self.asm.op(Div_rm32, &[Place::dword(reg)]);
            self.asm.jump(resume);
            self.asm.bind(wide);
        }
        match (signed, size) {
            (true, Size::Qword) => self.asm.op(Cqo, &[]),
            (true, _) => self.asm.op(Cdq, &[]),
            (false, _) => self.asm.op(Xor_r32_rm32, &[Place::dword(RDX); 2]),
        }
        self.asm.op(inst.code, &[divisor]);
        self.asm.bind(resume);
    }

    /// Where the details of the trap `node` are. Those that are not constants are among its `fields`.
    fn details(&self, node: NodeId, fields: &[Place]) -> [Option<Place>; 2] {
        let (graph, mut fields) = (self.plan.graph(), fields.iter().copied());
        std::array::from_fn(|index| match graph.as_const(*graph.trap_details(node).get(index)?) {
            Some(bits) => Some(Place::Immediate(bits, OpKind::Immediate64)),
            None => fields.next(),
        })
    }

    fn trap(&mut self, node: NodeId, cause: TrapCause, details: [Option<Place>; 2]) {
        let [first, second] = details;
        let moves = match second == Some(Place::qword(RDI)) {
            true if first == Some(Place::qword(RSI)) => {
                self.asm.op(Xchg_rm64_r64, &[Place::qword(RDI), Place::qword(RSI)]);
                [(RDI, None), (RSI, None)]
            }
            true => [(RSI, second), (RDI, first)],
            false => [(RDI, first), (RSI, second)],
        };
        for (reg, detail) in moves {
            match detail {
                Some(Place::Immediate(bits, _)) => self.asm.set(reg, bits),
                Some(place) if place != Place::qword(reg) => self.asm.op(Mov_r64_rm64, &[Place::qword(reg), place]),
                _ => {}
            }
        }
        let kind = TrapKind { cause, code: self.plan.graph().trap_code(node), has_details: first.is_some() };
        self.call(node, Call_rel32_64, &[Place::Target(Referent::Routine(Routine::Trap(kind)), 0)]);
    }

    pub(super) fn call(&mut self, node: NodeId, code: Code, callee: &[Place]) {
        self.asm.op(code, callee);
        self.asm.call_site(self.plan.graph().position(node));
    }

    /// Does `work` out of line if `condition` holds.
    fn defer(&mut self, condition: Condition, node: NodeId, work: Work) {
        let label = self.asm.label();
        self.asm.jump_if(condition, label);
        self.stubs.push(Stub { label, node, is_open: self.is_open, work });
    }

    pub(super) fn stubs(&mut self) {
        for Stub { label, node, is_open, work } in std::mem::take(&mut self.stubs) {
            self.asm.bind(label);
            self.assume_frame(is_open);
            self.plan.mark(&mut self.asm, node);
            match work {
                Work::Trap(cause, details) => self.trap(node, cause, details),
                Work::Divide { divisor, size, resume } => {
                    // For both divisors the quotient is the product, and the remainder is that plus the dividend.
                    let (quotient, remainder) = (Place::Reg(RAX, size), Place::Reg(RDX, size));
                    self.asm.copy(RDX, RAX);
                    self.asm.op(x86::IMUL.from_memory.at(size), &[quotient, divisor]);
                    self.asm.op(x86::ADD.from_memory.at(size), &[remainder, quotient]);
                    self.asm.jump(resume);
                }
                Work::Extreme { operands, join, add, resume } => {
                    let unordered = self.asm.label();
                    self.asm.jump_if(Condition::PARITY, unordered);
                    self.asm.op(join, &operands);
                    self.asm.jump(resume);
                    self.asm.bind(unordered);
                    self.asm.op(add, &operands);
                    self.asm.jump(resume);
                }
                Work::Saturate { result, double, resume } => {
                    let whole = Place::qword(result);
                    self.asm.set(result, 0);
                    self.asm.op(Ucomisd_xmm_xmmm64, &[double; 2]);
                    self.asm.jump_if(Condition::PARITY, resume);
                    // The sign, spread and flipped but for the top bit, is the least or the greatest integer.
                    self.asm.op(Movq_rm64_xmm, &[whole, double]);
                    self.asm.op(Sar_rm64_imm8, &[whole, Place::byte(63)]);
                    self.asm.op(Not_rm64, &[whole]);
                    self.asm.op(Btc_rm64_imm8, &[whole, Place::byte(63)]);
                    self.asm.jump(resume);
                }
            }
        }
    }
}
