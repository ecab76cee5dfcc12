//! Atomic accesses. Every locked instruction is a full fence, so a load needs none.

use iced_x86::Code;
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos};
use shoal_ir_graph::{AtomicOp, Type};

use super::Selector;
use super::operands::{Arg, fixed_def, fixed_use};
use crate::machine::Form;
use crate::x86::{self, Size};

impl Selector<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, ty: Type) {
        let (operands, size, wanted) = (self.graph.operands(self.node), Size::of(ty), self.wanted_result());
        let (address, old) = (self.based(operands[0], 0, false), wanted.unwrap_or_else(|| self.fresh_int()));
        let Some(&first) = operands.get(1) else { return self.load_from(old, ty, address) };
        let (memory, value) = (Arg::Memory(address), self.value(first));
        let alu = match op {
            AtomicOp::Add => &x86::ADD,
            AtomicOp::Sub => &x86::SUB,
            AtomicOp::And => &x86::AND,
            AtomicOp::Or => &x86::OR,
            AtomicOp::Xor => &x86::XOR,
            AtomicOp::CompareExchange => {
                let (new, in_rax) = (self.value(operands[2]), [fixed_use(value, x86::RAX), fixed_def(old, x86::RAX)]);
                return self.push(Form::Locked, x86::CMPXCHG.at(size), &[memory, Arg::Use(new, size)], &in_rax);
            }
            _ => return self.plain(x86::XCHG.at(size), &[memory, Arg::Tied(old, value, size)]),
        };
        match op {
            _ if wanted.is_none() => {
                self.push(Form::Locked, alu.to_memory.at(size), &[memory, Arg::Use(value, size)], &[])
            }
            AtomicOp::Add => self.push(Form::Locked, x86::XADD.at(size), &[memory, Arg::Tied(old, value, size)], &[]),
            AtomicOp::Sub => {
                let negated = self.fresh_int();
                self.plain(x86::NEG.at(Size::Qword), &[Arg::Tied(negated, value, Size::Qword)]);
                self.push(Form::Locked, x86::XADD.at(size), &[memory, Arg::Tied(old, negated, size)], &[]);
            }
            _ => {
                let in_rax = OperandConstraint::FixedReg(x86::RAX.preg());
                let old = Operand::new(old, in_rax, OperandKind::Def, OperandPos::Early);
                let new = Arg::Constrained(Operand::reg_temp(self.fresh_int()), size);
                self.push(Form::AtomicLoop, alu.from_memory.at(size), &[memory, Arg::Use(value, size), new], &[old]);
            }
        }
    }

    pub(super) fn fence(&mut self) {
        self.plain(Code::Mfence, &[]);
    }
}
