//! Integer arithmetic.

use iced_x86::{Code, OpKind};
use regalloc2::VReg;
use shoal_ir_graph::{BinaryOp, NodeId, Op, TernaryOp, UnaryOp};

use super::operands::{Arg, fixed_use};
use super::{Covered, Selector, UNKNOWN};
use crate::machine::{Address, Base, Form};
use crate::x86::{self, Alu, Condition, Shift, Size};

impl Selector<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp) -> Covered {
        let (a, result) = (self.graph.operand(self.node), self.result());
        match op {
            UnaryOp::Sext if self.size_of(self.node) <= Size::Dword => {
                let code = if self.size_of(a) == Size::Byte { Code::Movsx_r32_rm8 } else { Code::Movsx_r32_rm16 };
                let source = self.source(a, self.size_of(a));
                self.plain(code, &[Arg::Def(result, Size::Dword), source]);
            }
            UnaryOp::Zext | UnaryOp::Sext => self.extend(result, a, op == UnaryOp::Sext),
            UnaryOp::Popcount => {
                let value = self.extended(a, false);
                self.plain(
                    Code::Popcnt_r64_rm64,
                    &[Arg::Tied(result, value, Size::Qword), Arg::Use(value, Size::Qword)],
                );
            }
            UnaryOp::ByteSwap => match self.size_of(a) {
                Size::Qword => self.in_place(Code::Bswap_r64, a, Size::Qword),
                Size::Dword => self.in_place(Code::Bswap_r32, a, Size::Dword),
                size => {
                    let value = self.value(a);
                    self.shift_by(&x86::ROL, result, value, 8, size);
                }
            },
            UnaryOp::Clz | UnaryOp::Ctz => self.count_zeros(op == UnaryOp::Clz, a),
            _ => return self.float_unary(op, a),
        }
        Ok(())
    }

    /// x86-64-v2 has only the bit scans, which give no count for zero.
    fn count_zeros(&mut self, leading: bool, node: NodeId) {
        let width = self.graph.ty(node).bits() as i32;
        let value = self.extended(node, false);
        let for_zero = self.int_constant((if leading { 2 * width - 1 } else { width }).into());
        let found = self.fresh_int();
        let scan = if leading { Code::Bsr_r64_rm64 } else { Code::Bsf_r64_rm64 };
        self.plain(scan, &[Arg::Def(found, Size::Qword), Arg::Any(value, Size::Qword)]);
        let index = if leading { self.fresh_int() } else { self.result() };
        self.move_if(Condition::EQUAL, index, for_zero, found, Size::Dword);
        if leading {
            self.alu_immediate(&x86::XOR, self.result(), index, width - 1, Size::Dword);
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp) -> Covered {
        let ([mut a, mut b], size) = (self.graph.pair(self.node), self.working_size(self.node));
        let commutes = op.is_commutative() || op == BinaryOp::PtrAdd;
        if commutes && self.graph.as_const(b).is_none() && (self.graph.as_const(a).is_some() || self.can_fold(a, size))
        {
            (a, b) = (b, a);
        }
        match op {
            BinaryOp::Add | BinaryOp::PtrAdd => self.add(a, b, size),
            BinaryOp::Sub if self.graph.as_const(a) == Some(0) => self.in_place(x86::NEG.at(size), b, size),
            BinaryOp::Sub if self.remainder_by_hand(a, b) => {}
            BinaryOp::Sub => self.alu(&x86::SUB, Form::Plain, a, b, size),
            BinaryOp::Mul => self.multiply(a, b, size),
            BinaryOp::MulHighSigned | BinaryOp::MulHighUnsigned if self.size_of(a) < Size::Qword => {
                self.narrow_multiply_high(op == BinaryOp::MulHighSigned, a, b)
            }
            _ if matches!(op, BinaryOp::MulHighSigned | BinaryOp::MulHighUnsigned) || op.overflow_of().is_some() => {
                self.both_halves(self.node, [None, Some(self.result())])
            }
            BinaryOp::And => match self.graph.as_const(b) {
                Some(0xff) => self.keep_low(a, Size::Byte),
                Some(0xffff) => self.keep_low(a, Size::Word),
                Some(0xffff_ffff) => self.keep_low(a, Size::Dword),
                _ => self.alu(&x86::AND, Form::Commutative, a, b, size),
            },
            BinaryOp::Or => self.alu(&x86::OR, Form::Commutative, a, b, size),
            BinaryOp::Xor if self.graph.as_const(b) == Some(-1) => self.in_place(x86::NOT.at(size), a, size),
            BinaryOp::Xor => self.alu(&x86::XOR, Form::Commutative, a, b, size),
            BinaryOp::Shl => self.shift(&x86::SHL, a, b, size),
            BinaryOp::Shr => self.shift(&x86::SHR, a, b, self.size_of(a)),
            BinaryOp::Sar => self.shift(&x86::SAR, a, b, self.size_of(a)),
            BinaryOp::Rotl => self.shift(&x86::ROL, a, b, self.size_of(a)),
            BinaryOp::Rotr => self.shift(&x86::ROR, a, b, self.size_of(a)),
            _ => return UNKNOWN,
        }
        Ok(())
    }

    pub(super) fn ternary(&mut self, op: TernaryOp) -> Covered {
        match op {
            TernaryOp::FusedMultiplyAdd => self.fused_multiply_add(),
            TernaryOp::AddCarrying => self.both_halves(self.node, [Some(self.result()), None]),
            TernaryOp::Carry => self.both_halves(self.node, [None, Some(self.result())]),
            _ => return UNKNOWN,
        }
        Ok(())
    }

    fn keep_low(&mut self, node: NodeId, size: Size) {
        let source = self.source(node, size);
        self.plain(x86::ZERO_EXTEND.at(size), &[Arg::Def(self.result(), Size::Dword), source]);
    }

    fn in_place(&mut self, code: Code, node: NodeId, size: Size) {
        let value = self.value(node);
        self.plain(code, &[Arg::Tied(self.result(), value, size)]);
    }

    fn alu(&mut self, alu: &Alu, form: Form, a: NodeId, b: NodeId, size: Size) {
        self.alu_into(self.result(), alu, form, [a, b], size);
    }

    pub(super) fn alu_into(&mut self, result: VReg, alu: &Alu, form: Form, [a, b]: [NodeId; 2], size: Size) {
        let left = self.value(a);
        if let Some(bits) = self.immediate(b, size) {
            return self.alu_immediate(alu, result, left, bits, size);
        }
        let (code, right) = (alu.from_memory.at(size), self.source(b, size));
        match form {
            Form::Plain => self.plain(code, &[Arg::Tied(result, left, size), right]),
            _ => self.commutative(form, code, result, left, right, size),
        }
    }

    pub(super) fn alu_immediate(&mut self, alu: &Alu, result: VReg, value: VReg, bits: i32, size: Size) {
        let (code, kind) = alu.with_immediate(size, bits);
        self.plain(code, &[Arg::Tied(result, value, size), Arg::Immediate(bits, kind)]);
    }

    fn add(&mut self, a: NodeId, b: NodeId, size: Size) {
        let graph = self.graph;
        let Some(bits) = self.immediate(b, size) else {
            return match self.scaled_sum(a, b).or_else(|| self.scaled_sum(b, a)) {
                Some(address) => self.lea(self.result(), address, size),
                None => self.alu(&x86::ADD, Form::Add, a, b, size),
            };
        };
        if let (Op::Binary(BinaryOp::Add), &[x, y]) = (graph.op(a), graph.inputs(a))
            && self.is_private(a)
            && let Some(address) = self.scaled_sum(x, y).or_else(|| self.scaled_sum(y, x))
        {
            return self.lea(self.result(), Address { offset: bits, ..address }, size);
        }
        if let Some(address) = self.small_multiple(a) {
            return self.lea(self.result(), Address { offset: bits, ..address }, size);
        }
        let ((code, kind), value) = (x86::ADD.with_immediate(size, bits), self.value(a));
        self.commutative(Form::Add, code, self.result(), value, Arg::Immediate(bits, kind), size);
    }

    /// Asks for `base + scaled` as an address, if `scaled` is a value times 2, 4 or 8.
    fn scaled_sum(&mut self, base: NodeId, scaled: NodeId) -> Option<Address<VReg>> {
        let (index, scale) = self.as_scaled(scaled).filter(|_| self.is_private(scaled))?;
        Some(Address::new(Base::Reg(self.value(base)), 0).indexed(self.value(index), scale))
    }

    /// Asks for `node` as an address, if it is a value times 2, 3, 4, 5, 8 or 9.
    fn small_multiple(&mut self, node: NodeId) -> Option<Address<VReg>> {
        let (value, factor) = match (self.graph.op(node), self.graph.inputs(node)) {
            _ if !self.is_private(node) => return None,
            (Op::Binary(BinaryOp::Mul), &[value, by]) if let Some(by @ (3 | 5 | 9)) = self.graph.as_const(by) => {
                (value, by as u8)
            }
            _ => self.as_scaled(node)?,
        };
        Some(multiple(self.value(value), factor))
    }

    fn lea(&mut self, result: VReg, address: Address<VReg>, size: Size) {
        self.plain(x86::LEA.at(size), &[Arg::Def(result, size), Arg::Memory(address)]);
    }

    /// A multiplication takes three cycles, so it gives way to one or two instructions of one cycle each.
    fn multiply(&mut self, a: NodeId, b: NodeId, size: Size) {
        let Some(factor) = self.immediate(b, size) else { return self.alu(&x86::IMUL, Form::Commutative, a, b, size) };
        let (result, twos) = (self.result(), factor.trailing_zeros());
        let is_power = |number: i32| number > 1 && number.count_ones() == 1;
        match factor.checked_shr(twos).unwrap_or(0) {
            1 if twos > 0 => {
                let value = self.value(a);
                self.shift_by(&x86::SHL, result, value, twos, size);
            }
            odd @ (3 | 5 | 9) => {
                let address = multiple(self.value(a), odd as u8);
                let product = if twos == 0 { result } else { self.fresh_int() };
                self.lea(product, address, size);
                if twos > 0 {
                    self.shift_by(&x86::SHL, result, product, twos, size);
                }
            }
            _ if is_power(factor.wrapping_add(1)) || is_power(factor.wrapping_sub(1)) => {
                let (alu, power) = if is_power(factor - 1) { (&x86::ADD, factor - 1) } else { (&x86::SUB, factor + 1) };
                let (value, shifted) = (self.value(a), self.fresh_int());
                self.shift_by(&x86::SHL, shifted, value, power.ilog2(), size);
                self.plain(alu.from_memory.at(size), &[Arg::Tied(result, shifted, size), Arg::Any(value, size)]);
            }
            _ => {
                let ((code, kind), source) = (x86::IMUL.with_immediate(size, factor), self.source(a, size));
                self.plain(code, &[Arg::Def(result, size), source, Arg::Immediate(factor, kind)]);
            }
        }
    }

    fn narrow_multiply_high(&mut self, signed: bool, a: NodeId, b: NodeId) {
        let (left, right, product) = (self.extended(a, signed), self.extended(b, signed), self.fresh_int());
        self.commutative(
            Form::Commutative,
            Code::Imul_r64_rm64,
            product,
            left,
            Arg::Any(right, Size::Qword),
            Size::Qword,
        );
        self.shift_by(&x86::SHR, self.result(), product, self.size_of(a).bits(), Size::Qword);
    }

    fn shift(&mut self, shift: &Shift, a: NodeId, count: NodeId, size: Size) {
        let (graph, result, exact) = (self.graph, self.result(), self.size_of(a));
        let (value, mask) = (self.value(a), exact.bits() - 1);
        if let Some(count) = graph.as_const(count) {
            return self.shift_by(shift, result, value, count as u32 & mask, size);
        }
        let mut count = self.shift_count(count, exact);
        // The processor takes the count modulo 32 even for narrower values.
        if exact < Size::Dword {
            let masked = self.fresh_int();
            self.alu_immediate(&x86::AND, masked, count, mask as i32, Size::Dword);
            count = masked;
        }
        let count = Arg::Constrained(fixed_use(count, x86::RCX), Size::Byte);
        self.plain(shift.by_cl.at(size), &[Arg::Tied(result, value, size), count]);
    }

    /// Asks for the count of a shift of this size, without a mask that the shift applies anyway.
    pub(super) fn shift_count(&mut self, count: NodeId, size: Size) -> VReg {
        let mask = i64::from(size.bits()) - 1;
        match self.graph.as_binary_const(count, BinaryOp::And) {
            Some((inner, kept)) if kept & mask == mask && self.is_private(count) => self.value(inner),
            _ => self.value(count),
        }
    }

    pub(super) fn shift_by(&mut self, shift: &Shift, result: VReg, value: VReg, count: u32, size: Size) {
        let code = shift.by_immediate.at(size);
        if count == 1 && matches!(code, Code::Shl_rm32_imm8 | Code::Shl_rm64_imm8) {
            return self.commutative(
                Form::Add,
                x86::ADD.from_memory.at(size),
                result,
                value,
                Arg::Use(value, size),
                size,
            );
        }
        self.plain(code, &[Arg::Tied(result, value, size), Arg::Immediate(count as i32, OpKind::Immediate8)]);
    }
}

/// The address that is `value` times 2, 3, 4, 5, 8 or 9.
fn multiple(value: VReg, factor: u8) -> Address<VReg> {
    match factor {
        4 | 8 => Address::new(Base::None, 0).indexed(value, factor),
        _ => Address::new(Base::Reg(value), 0).indexed(value, factor - 1),
    }
}
