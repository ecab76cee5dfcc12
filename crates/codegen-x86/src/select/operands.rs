//! Asking for values, and appending instructions.

use iced_x86::{Code, OpKind};
use regalloc2::{Operand, RegClass, VReg};
use shoal_codegen::code::Referent;
use shoal_codegen::machine::{Constant, Inst, Span, is_reference};
use shoal_codegen::registers::{Reg, class_of};
use shoal_ir_graph::{Linkage, NodeId, Op, Type};

use super::Selector;
use crate::machine::{Address, Base, Detail, Field, Form};
use crate::x86::{self, Size};

/// An operand of an instruction that is being built.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    /// Read from a register.
    Use(VReg, Size),
    /// Read from a register or from wherever the value is kept in memory.
    Any(VReg, Size),
    Def(VReg, Size),
    /// A result, and the value that its register holds beforehand.
    Tied(VReg, VReg, Size),
    /// Any other kind of register operand.
    Constrained(Operand, Size),
    Memory(Address<VReg>),
    Immediate(i32, OpKind),
}

pub(super) fn fixed_use(value: VReg, reg: Reg) -> Operand {
    Operand::reg_fixed_use(value, reg.preg())
}

pub(super) fn fixed_def(value: VReg, reg: Reg) -> Operand {
    Operand::reg_fixed_def(value, reg.preg())
}

impl Selector<'_> {
    /// Appends one of the processor's own instructions.
    #[inline]
    pub(super) fn plain(&mut self, code: Code, args: &[Arg]) {
        self.push(Form::Plain, code, args, &[]);
    }

    /// Appends an instruction that has no fields.
    #[inline]
    pub(super) fn pseudo(&mut self, form: Form, operands: &[Operand]) {
        self.push(form, Code::INVALID, &[], operands);
    }

    /// Appends an instruction. The `implicit` operands are not encoded.
    pub(super) fn push(&mut self, form: Form, code: Code, args: &[Arg], implicit: &[Operand]) {
        let operands = &mut self.out.operands;
        let start = operands.len();
        let mut add = |operand: Operand| {
            operands.push(operand);
            (operands.len() - 1 - start) as u8
        };
        let (mut fields, mut address, mut immediate) = ([Field::None; 4], Address::new(Base::None, 0), 0);
        for (field, arg) in fields.iter_mut().zip(args) {
            *field = match *arg {
                Arg::Use(value, size) => Field::Operand(add(Operand::reg_use(value)), size),
                Arg::Any(value, size) => Field::Operand(add(Operand::any_use(value)), size),
                Arg::Def(value, size) => Field::Operand(add(Operand::reg_def(value)), size),
                Arg::Tied(result, value, size) => {
                    let input = add(Operand::reg_use(value));
                    Field::Operand(add(Operand::reg_reuse_def(result, input.into())), size)
                }
                Arg::Constrained(operand, size) => Field::Operand(add(operand), size),
                Arg::Memory(memory) => {
                    address = memory.map(|value| add(Operand::reg_use(value)));
                    Field::Memory
                }
                Arg::Immediate(value, kind) => {
                    immediate = value;
                    Field::Immediate(kind)
                }
            };
        }
        operands.extend_from_slice(implicit);
        let operands = Span::new(start, operands.len());
        let detail = self.instructions.details.len() as u32;
        let access = self.faulting_access.take_if(|_| fields.contains(&Field::Memory));
        self.instructions.details.push(Detail { form, code, fields, address, immediate, may_fault: access.is_some() });
        self.out.insts.push(Inst { kind: form.kind(), detail, operands, node: access.unwrap_or(self.node) });
    }

    /// Appends `result = left op right` for a commutative operation, in one of the two forms that take it.
    pub(super) fn commutative(&mut self, form: Form, code: Code, result: VReg, left: VReg, right: Arg, size: Size) {
        match right {
            Arg::Memory(_) => self.plain(code, &[Arg::Tied(result, left, size), right]),
            _ if !self.allocator_is_ours => self.plain(code, &[Arg::Tied(result, left, size), right]),
            _ => self.push(form, code, &[Arg::Def(result, size), Arg::Any(left, size), right], &[]),
        }
    }

    #[inline]
    pub(super) fn fresh(&mut self, class: RegClass) -> VReg {
        self.out.fresh(class)
    }

    /// A register for a value of this type, or for its low half if it is split.
    pub(super) fn fresh_for(&mut self, ty: Type) -> VReg {
        if ty.is_vector() { self.fresh_vector(self.register_size(ty)) } else { self.fresh(class_of(ty)) }
    }

    pub(super) fn fresh_int(&mut self) -> VReg {
        self.fresh(RegClass::Int)
    }

    /// Asks for `node` in a register.
    #[inline]
    pub(super) fn value(&mut self, node: NodeId) -> VReg {
        let holder = self.facts[node.index()].holder;
        match self.vregs[holder.index()] {
            known if known != VReg::invalid() => known,
            _ => self.first_request(holder),
        }
    }

    fn first_request(&mut self, node: NodeId) -> VReg {
        let class = class_of(self.graph.ty(node));
        let vreg = match self.as_constant(node) {
            _ if self.graph.ty(node).is_vector() => match self.graph.as_vector_const(node) {
                Some(words) => return self.vector_constant(words, self.register_size(self.graph.ty(node))),
                None => self.fresh_for(self.graph.ty(node)),
            },
            Some(constant) if !self.allocator_is_ours => return self.build_here(constant, class),
            Some(constant) => self.constant(constant, class),
            None => self.fresh(class),
        };
        let op = self.graph.op(node);
        if matches!(op, Op::Param(_)) || matches!(op, Op::DataAddr(id) if self.symbols.data(id).is_thread_local()) {
            self.defined_on_entry.push(node);
        }
        if self.symbols.has_stack_maps() && is_reference(self.graph, node) {
            self.out.references.push(vreg);
        }
        self.vregs[node.index()] = vreg;
        vreg
    }

    pub(super) fn as_constant(&self, node: NodeId) -> Option<Constant> {
        let address = |linkage, target| {
            if linkage == Linkage::Import { Constant::Import(target) } else { Constant::Address(target) }
        };
        Some(match self.graph.op(node) {
            Op::Const(_) if self.graph.ty(node).is_vector() => return None,
            Op::Const(bits) => Constant::Bits(self.graph.ty(node).unsigned(bits) as i64),
            Op::FuncAddr(id) => address(self.symbols.function(id).linkage(), Referent::Function(id)),
            Op::DataAddr(id) if self.symbols.data(id).is_thread_local() => return None,
            Op::DataAddr(id) if self.symbols.data(id).linkage() == Linkage::Export => {
                Constant::Import(Referent::DataWord(id))
            }
            Op::DataAddr(id) => address(self.symbols.data(id).linkage(), Referent::Data(id)),
            Op::SlotAddr(id) => Constant::Local(self.out.slot_offsets[id.index()]),
            _ => return None,
        })
    }

    /// Asks for a constant in a register. Ask before setting any flags that must last.
    pub(super) fn constant(&mut self, constant: Constant, class: RegClass) -> VReg {
        if !self.allocator_is_ours {
            return self.build_here(constant, class);
        }
        let vreg = self.fresh_to_hold(constant, class);
        self.out.constants.push((vreg, constant));
        vreg
    }

    fn fresh_to_hold(&mut self, constant: Constant, class: RegClass) -> VReg {
        match constant {
            Constant::Vector(_, bytes) => self.fresh_vector(Size::of_bytes(bytes.into())),
            _ => self.fresh(class),
        }
    }

    pub(super) fn int_constant(&mut self, bits: i64) -> VReg {
        self.constant(Constant::Bits(bits), RegClass::Int)
    }

    /// Builds a constant with an instruction of its own, which the allocator takes for any other value.
    pub(super) fn build_here(&mut self, constant: Constant, class: RegClass) -> VReg {
        let vreg = self.fresh_to_hold(constant, class);
        let index = Arg::Immediate(self.instructions.built_constants.len() as i32, OpKind::Immediate32);
        self.instructions.built_constants.push(constant);
        self.push(Form::Constant, Code::INVALID, &[Arg::Def(vreg, Size::Qword), index], &[]);
        vreg
    }

    /// `node` as an immediate of this size, if it is a constant that fits.
    #[inline]
    pub(super) fn immediate(&self, node: NodeId, size: Size) -> Option<i32> {
        size.immediate(self.graph.as_const(node)?)
    }

    /// Whether the instruction being built may do the load `node` itself, reading `size`.
    #[inline]
    pub(super) fn can_fold(&self, node: NodeId, size: Size) -> bool {
        matches!(self.graph.op(node), Op::Load(_))
            && self.facts[node.index()].epoch == self.facts[self.node.index()].epoch
            && self.graph.sole_user(node).is_some()
            && match self.graph.op(node).may_fault() {
                // It must touch all its bytes, and may not pass a check.
                true => self.size_of(node) == size && self.schedule.block_of(node) == self.schedule.block_of(self.node),
                false => self.size_of(node) >= size,
            }
    }

    /// Asks for `node` as an operand that may be in memory.
    pub(super) fn source(&mut self, node: NodeId, size: Size) -> Arg {
        if self.can_fold(node, size) { Arg::Memory(self.address(node)) } else { Arg::Any(self.value(node), size) }
    }

    /// Asks for the integer `node`, extended to 64 bits.
    pub(super) fn extended(&mut self, node: NodeId, signed: bool) -> VReg {
        let size = self.size_of(node);
        if size == Size::Qword || u32::from(self.facts[node.index()].bits) + u32::from(signed) <= size.bits() {
            return self.value(node);
        }
        let result = self.fresh_int();
        self.extend(result, node, signed);
        result
    }

    pub(super) fn extend(&mut self, result: VReg, node: NodeId, signed: bool) {
        let size = self.size_of(node);
        let source = self.source(node, size);
        match signed {
            true => self.plain(x86::SIGN_EXTEND.at(size), &[Arg::Def(result, Size::Qword), source]),
            false => self.plain(x86::ZERO_EXTEND.at(size), &[Arg::Def(result, Size::Dword), source]),
        }
    }
}
