//! Numbers and conditions.

use shoal_ir_graph::{
    BinaryOp, Block, Builder, Cond, DivideOp, FloatCond, Hint, TernaryOp, TrapCause, Type, UnaryOp, Value,
};

use super::{Body, INTEGERS, NUMBERS, Sort};

type Make<'a> = fn(&mut Body<'a>, Type, usize) -> Value;

impl<'a> Body<'a> {
    pub(super) fn number(&mut self, ty: Type, depth: usize) -> Value {
        let mark = self.choices.mark();
        let (any, int) = (usize::from(depth > 0), usize::from(depth > 0 && ty.is_int()));
        let makers: [(usize, Make<'a>); 13] = [
            (2, |body, ty, _| body.constant(ty)),
            (8, |body, ty, _| body.read_number(ty)),
            (10 * any, Self::binary),
            (2 * any, Self::unary),
            (3 * any, Self::conversion),
            (2 * any, Self::selection),
            (if self.focus.is_some() { 0 } else { 4 * any }, Self::load),
            (2 * int, Self::division),
            (4 * int, Self::idiom),
            (2 * int, |body, ty, depth| {
                let test = body.comparison(depth);
                body.resize(test, ty)
            }),
            (any, Self::conditional),
            (any, Self::ternary),
            (2 * int, Self::two_halves),
        ];
        let value = self.choices.weighted(&makers)(self, ty, depth.saturating_sub(1));
        self.choices.end_span(mark);
        value
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        if ty.is_float() { self.b.float(ty, self.choices.float()) } else { self.b.int(ty, self.choices.integer()) }
    }

    fn read_number(&mut self, ty: Type) -> Value {
        let counter =
            (!self.counters.is_empty() && self.choices.chance(30)).then(|| self.choices.pick(&self.counters).0);
        let variable = counter.or_else(|| self.variable(Sort::Number(ty))).unwrap_or(self.variables[0].0);
        let value = self.b.read(variable);
        self.resize(value, ty)
    }

    /// Converts between any two number types.
    pub(super) fn resize(&mut self, value: Value, ty: Type) -> Value {
        use UnaryOp::*;
        let from = self.b.type_of(value);
        let ops: &[UnaryOp] = match (from.is_float(), ty.is_float()) {
            _ if from == ty => return value,
            (true, true) => &[FloatConvert],
            (true, false) => &[FloatToSigned, FloatToUnsigned],
            (false, true) => &[SignedToFloat, UnsignedToFloat],
            _ if from.bits() > ty.bits() => &[Trunc],
            _ => &[Sext, Zext],
        };
        self.b.convert(self.choices.pick(ops), ty, value)
    }

    fn conversion(&mut self, ty: Type, depth: usize) -> Value {
        let from = self.choices.pick(NUMBERS);
        let value = self.number(from, depth);
        if UnaryOp::Bitcast.accepts(from, ty) && self.choices.chance(30) {
            let value = without_payload(&mut self.b, value);
            return self.b.convert(UnaryOp::Bitcast, ty, value);
        }
        self.resize(value, ty)
    }

    fn unary(&mut self, ty: Type, depth: usize) -> Value {
        let ops: Vec<UnaryOp> = UnaryOp::ALL.iter().copied().filter(|op| op.accepts(ty, ty)).collect();
        let (op, operand) = (self.choices.pick(&ops), self.number(ty, depth));
        self.b.unary(op, operand)
    }

    pub(super) fn operator(&mut self, ty: Type) -> BinaryOp {
        use BinaryOp::*;
        // Copying a sign would show that of a NaN, so only `binary` does it, with care.
        let all: Vec<BinaryOp> =
            BinaryOp::ALL.iter().copied().filter(|&op| op.accepts(ty, ty) && op != CopySign).collect();
        if ty.is_int() && !self.choices.chance(50) {
            self.choices.pick(&[Add, Sub, Add, Xor, Mul])
        } else {
            self.choices.pick(&all)
        }
    }

    fn binary(&mut self, ty: Type, depth: usize) -> Value {
        let (op, left) = (self.operator(ty), self.number(ty, depth));
        let right = match self.choices.below(8) {
            0 | 1 => self.constant(ty),
            2 if ty.is_float() => self.b.float(ty, self.choices.pick(&[0.0, -0.0, 1.0, -1.0, 2.0])),
            _ => self.number(ty, depth),
        };
        if ty.is_float() && self.choices.chance(8) {
            let sign = without_payload(&mut self.b, right);
            return self.b.binary(BinaryOp::CopySign, left, sign);
        }
        self.b.binary(op, left, right)
    }

    fn ternary(&mut self, ty: Type, depth: usize) -> Value {
        let ops: Vec<TernaryOp> = TernaryOp::ALL.iter().copied().filter(|op| op.accepts(ty)).collect();
        let [first, second, third] = [depth, 0, 0].map(|depth| self.number(ty, depth));
        self.b.ternary(self.choices.pick(&ops), first, second, third)
    }

    /// A result and what did not fit in it: mixed, chosen by, or branched on.
    fn two_halves(&mut self, ty: Type, depth: usize) -> Value {
        let (left, is_signed) = (self.number(ty, depth), self.choices.chance(50));
        let right = if self.choices.chance(40) { self.constant(ty) } else { self.number(ty, depth) };
        let (low, high) = match self.choices.below(6) {
            0 => self.b.multiply_wide(is_signed, left, right),
            1 => {
                let carry = self.number(ty, 0);
                self.b.add_carrying(left, right, carry)
            }
            _ => {
                let op = self.choices.pick(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul]);
                self.b.binary_overflowing(op, is_signed, left, right)
            }
        };
        match self.choices.below(4) {
            0 => self.b.binary(BinaryOp::Xor, low, high),
            1 => self.b.select(high, left, low),
            _ => {
                let result = self.b.variable_with("checked", low);
                self.b.begin_if(high);
                let other = self.number(ty, depth);
                self.b.assign(result, other);
                self.b.end_if();
                self.b.read(result)
            }
        }
    }

    fn selection(&mut self, ty: Type, depth: usize) -> Value {
        let (left, right) = (self.number(ty, depth), self.number(ty, depth));
        let test = if self.choices.chance(40) { self.compare(left, right) } else { self.comparison(depth) };
        self.b.select(test, left, right)
    }

    /// A choice made with a branch.
    fn conditional(&mut self, ty: Type, depth: usize) -> Value {
        let (first, [yes, no, end]) = (self.number(ty, 0), [(); 3].map(|()| self.b.block()));
        let result = self.b.variable_with("chosen", first);
        self.branch(1, yes, no);
        for arm in [yes, no] {
            self.b.switch_to(arm);
            let value = self.number(ty, depth);
            self.b.assign(result, value);
            self.b.jump(end);
        }
        self.b.switch_to(end);
        self.b.read(result)
    }

    fn division(&mut self, ty: Type, depth: usize) -> Value {
        let (op, dividend) = (self.choices.pick(DivideOp::ALL), self.number(ty, depth));
        let divisor = if self.choices.chance(50) { self.number(ty, depth) } else { self.constant(ty) };
        if self.choices.chance(self.style.risk) {
            match self.choices.below(4) {
                code @ 0..2 => {
                    self.b.module().declare_trap(code as u32, "the divisor is zero");
                    self.b.trap_with_unless(divisor, code as u32);
                }
                _ => self.b.trap_unless(divisor, TrapCause::DivideByZero),
            }
        }
        let quotient = self.b.divide(op, dividend, divisor);
        if !self.choices.chance(25) {
            return quotient;
        }
        let product = self.b.binary(BinaryOp::Mul, quotient, divisor);
        self.b.binary(BinaryOp::Sub, dividend, product)
    }

    /// What a rewrite rule looks for, or nearly.
    fn idiom(&mut self, ty: Type, depth: usize) -> Value {
        use BinaryOp::*;
        let (x, bits) = (self.number(ty, depth), i64::from(ty.bits()));
        let shifts = [Shl, Shr, Sar];
        let count = self.choices.between(0, bits);
        let near = self.choices.pick(&[0, 0, 0, 1, -1]);
        match self.choices.below(7) {
            0 => {
                let first = self.operator(ty);
                let second = if self.choices.chance(50) { self.operator(ty) } else { first };
                let (a, b) = (self.choices.integer(), self.choices.integer());
                let inner = self.with(first, x, a);
                self.with(second, inner, b)
            }
            1 => {
                let (first, second) = (self.choices.pick(&shifts), self.choices.pick(&shifts));
                let again = if self.choices.chance(50) { self.choices.between(0, bits) } else { count + near };
                let inner = self.with(first, x, count);
                self.with(second, inner, again)
            }
            2 => {
                let right = self.choices.pick(&[Shr, Shr, Sar]);
                let (high, low) = (self.with(Shl, x, count), self.with(right, x, bits - count + near));
                self.b.binary(self.choices.pick(&[Or, Xor, Add]), high, low)
            }
            3 => {
                let mask = (1i64 << count.min(62)) - 1 + near;
                self.with(And, x, mask)
            }
            4 => {
                let other = self.choices.pick(INTEGERS);
                let there = self.resize(x, other);
                self.resize(there, ty)
            }
            5 => {
                let (y, width) = (self.number(ty, 0), self.b.int(ty, bits + near));
                let (masked, rest) = (self.with(And, y, bits - 1 + near), self.b.binary(Sub, width, y));
                let (high, low) = (self.b.binary(Shl, x, masked), self.b.binary(Shr, x, rest));
                self.b.binary(Or, high, low)
            }
            _ => {
                let (y, zero) = (self.number(ty, depth), self.b.zero(ty));
                let operands = [x, y, zero];
                let (first, second) = (self.operator(ty), self.operator(ty));
                let inner = self.b.binary(first, self.choices.pick(&operands), y);
                let other = self.choices.pick(&operands);
                let (left, right) = if self.choices.chance(50) { (other, inner) } else { (inner, other) };
                self.b.binary(second, left, right)
            }
        }
    }

    fn compare(&mut self, left: Value, right: Value) -> Value {
        let (left, right) = if self.choices.chance(50) { (right, left) } else { (left, right) };
        if self.b.type_of(left).is_float() {
            self.b.float_compare(self.choices.pick(FloatCond::ALL), left, right)
        } else {
            self.b.compare(self.choices.pick(Cond::ALL), left, right)
        }
    }

    /// Any integer that serves as a condition.
    pub(super) fn comparison(&mut self, depth: usize) -> Value {
        let ty = self.focus.unwrap_or_else(|| self.choices.pick(&self.style.numbers));
        match self.choices.weighted(&[(5, 0), (4, 1), (4 * self.tests.len().min(1), 2), (2, 3), (2, 4), (1, 5)]) {
            0 => {
                let (left, right) = (self.number(ty, depth), self.number(ty, depth));
                self.compare(left, right)
            }
            1 if let Some(variable) = self.variable(Sort::Number(ty)) => {
                let (value, bits) = (self.b.read(variable), self.choices.integer());
                if ty.is_int() {
                    self.tests.push((variable, self.choices.pick(Cond::ALL), bits));
                    return self.repeat_test(self.tests.len() - 1, 0);
                }
                let constant = self.constant(ty);
                self.compare(value, constant)
            }
            2 => {
                let (test, nudge) = (self.choices.below(self.tests.len()), self.choices.pick(&[0, 1, -1, 8]));
                self.repeat_test(test, nudge)
            }
            3 if ty.is_int() => {
                // The sum may wrap, whatever is known of its operand.
                let (x, step) = (self.number(ty, 0), self.choices.integer());
                let (sum, other) = (self.with(BinaryOp::Add, x, step), self.number(ty, 0));
                let other = self.choices.pick(&[x, other]);
                self.compare(sum, other)
            }
            5 if self.style.sorts.contains(&Sort::Record) => {
                let (left, right) = (self.address(Sort::MaybeRecord, 0), self.address(Sort::Record, 0));
                self.b.compare(self.choices.pick(&[Cond::Eq, Cond::Ne]), left, right)
            }
            _ => {
                let (x, bit) = (self.number(Type::I64, depth), self.choices.between(0, 4));
                self.with(BinaryOp::And, x, 1 << bit)
            }
        }
    }

    fn repeat_test(&mut self, test: usize, nudge: i64) -> Value {
        let (variable, cond, bits) = self.tests[test];
        let mut value = self.b.read(variable);
        if nudge != 0 && self.choices.chance(40) {
            value = self.with(BinaryOp::Add, value, nudge);
        }
        let constant = self.b.int(self.b.type_of(value), bits.wrapping_add(nudge));
        if self.choices.chance(50) { self.compare(value, constant) } else { self.b.compare(cond, value, constant) }
    }

    /// Ends the block with a test, perhaps a short-circuit one.
    pub(super) fn branch(&mut self, depth: usize, yes: Block, no: Block) {
        if depth > 0 && self.choices.chance(25) {
            let next = self.b.block();
            if self.choices.chance(50) {
                self.branch(depth - 1, next, no)
            } else {
                self.branch(depth - 1, yes, next)
            }
            self.b.switch_to(next);
            return self.branch(depth - 1, yes, no);
        }
        let hint = if self.choices.chance(10) { self.choices.pick(Hint::ALL) } else { Hint::Unknown };
        let test = self.comparison(depth.min(1));
        self.b.branch_expecting(hint, test, yes, no);
    }
}

/// The same number, except that every NaN becomes one value.
pub(super) fn without_payload(b: &mut Builder<'_>, value: Value) -> Value {
    let ty = b.type_of(value);
    if !ty.is_float() {
        return value;
    }
    let (is_number, stand_in) = (b.float_compare(FloatCond::Eq, value, value), b.float(ty, 12345.5));
    b.select(is_number, value, stand_in)
}

/// All that may be observed of a number, as an `i64`.
pub(super) fn bits_of(b: &mut Builder<'_>, value: Value) -> Value {
    let mut value = without_payload(b, value);
    if let ty @ (Type::F32 | Type::F64) = b.type_of(value) {
        value = b.convert(UnaryOp::Bitcast, if ty == Type::F32 { Type::I32 } else { Type::I64 }, value);
    }
    b.convert(UnaryOp::Zext, Type::I64, value)
}
