//! Ways of writing that vectors do better in another form: minimums, clamps, saturation, division.

use shoal_ir_graph::Reading::{Signed, Unsigned};
use shoal_ir_graph::{BinaryOp, DivideOp, Reading, Stamp, Type, UnaryOp, VectorOp, stamp};

use crate::expression::{Expression, Expressions, Id};
use crate::refusal::Refusal;

/// An integer, whatever its width: a constant, or an expression and how it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Constant(i128),
    Of(Id, Reading),
}

fn extreme_op(is_min: bool, reading: Reading) -> VectorOp {
    if is_min { VectorOp::Min(reading) } else { VectorOp::Max(reading) }
}

/// Whether it is a minimum, and its reading.
pub(crate) fn extreme_parts(op: VectorOp) -> (bool, Reading) {
    match op {
        VectorOp::Min(reading) => (true, reading),
        VectorOp::Max(reading) => (false, reading),
        _ => unreachable!("{op:?} is no extreme"),
    }
}

fn between(ty: Type, reading: Reading, least: i128, greatest: i128) -> Stamp {
    match reading {
        Signed => Stamp::signed(ty, least as i64, greatest as i64),
        Unsigned => Stamp::unsigned(ty, least as u64, greatest as u64),
    }
}

/// Selects.
impl Expressions {
    pub(crate) fn select(&mut self, mask: Id, yes: Id, no: Id) -> Id {
        if let Some(opposite) = self.as_opposite(mask) {
            return self.select(opposite, no, yes);
        } else if yes == no {
            return yes;
        }
        if let (Expression::Less(reading, a, b), true) = (self[mask].expression, self.ty(yes).is_int()) {
            let sides = [a, b].map(|side| self.number(side, reading));
            if let Some(found) = self.extreme_by_test(sides, yes, no).or_else(|| self.abs_by_test(sides, yes, no)) {
                return found;
            }
        }
        match self[yes].expression {
            Expression::Select(inner, both, other) if other == no => {
                let mask = self.mask(Expression::Binary(BinaryOp::And, mask, inner));
                self.select(mask, both, no)
            }
            _ => self.add(Expression::Select(mask, yes, no), self[yes].stamp.union(self[no].stamp)),
        }
    }

    /// Looks through what changes the width of `id` and keeps its number.
    fn number(&self, id: Id, reading: Reading) -> Number {
        match self[id].expression {
            Expression::Constant(_) => Number::Constant(reading.bounds(self[id].stamp).0),
            Expression::Extend(own, inner) if own == Unsigned || reading == Signed => self.number(inner, own),
            Expression::Truncate(inner) if self.fits(inner, self.ty(id).bits(), reading) => self.number(inner, reading),
            _ => Number::Of(id, if self[id].stamp.min() >= 0 { Unsigned } else { reading }),
        }
    }

    /// `lesser < greater ? yes : no`, if the arms are those two numbers.
    fn extreme_by_test(&mut self, [lesser, greater]: [Number; 2], yes: Id, no: Id) -> Option<Id> {
        for (is_min, reading) in [(true, Signed), (false, Signed), (true, Unsigned), (false, Unsigned)] {
            let [low, high] = if is_min { [yes, no] } else { [no, yes] };
            let stands_for = |arm: Id, side: Number, slack: i128, other: Id| {
                let inner = self.clamped_on_other_side(arm, extreme_op(!is_min, reading), other);
                // As `x < 256` is `x <= 255`, a constant may be off by one.
                let is_near = |found: Number| matches!((found, side), (Number::Constant(a), Number::Constant(b)) if a == b + slack);
                [Some(arm), inner]
                    .into_iter()
                    .flatten()
                    .map(|id| self.number(id, reading))
                    .any(|it| it == side || is_near(it))
            };
            if stands_for(low, lesser, 1, high) && stands_for(high, greater, -1, low) {
                return Some(self.extreme(extreme_op(is_min, reading), yes, no));
            }
        }
        None
    }

    /// `x`, if `arm` is `op` of it and a bound that never passes `other`. The two ends of such a clamp commute.
    fn clamped_on_other_side(&self, arm: Id, op: VectorOp, other: Id) -> Option<Id> {
        let (Expression::Extreme(found, x, bound), (is_min, reading)) = (self[arm].expression, extreme_parts(op))
        else {
            return None;
        };
        let [floor, ceiling] = if is_min { [other, bound] } else { [bound, other] };
        let is_ordered = reading.bounds(self[floor].stamp).1 <= reading.bounds(self[ceiling].stamp).0;
        (found == op && is_ordered && !self[other].varies && self[x].varies).then_some(x)
    }

    /// `x < 0 ? -x : x`, in any of its spellings.
    fn abs_by_test(&mut self, sides: [Number; 2], yes: Id, no: Id) -> Option<Id> {
        let (tested, negated, x) = match sides {
            [tested, Number::Constant(0 | 1)] => (tested, yes, no),
            [Number::Constant(0 | -1), tested] => (tested, no, yes),
            _ => return None,
        };
        let Expression::Binary(BinaryOp::Sub, zero, operand) = self[negated].expression else { return None };
        let (ty, stamp) = (self.ty(x), self[x].stamp);
        let magnitude = Stamp::unsigned(ty, 0, stamp.min().unsigned_abs().max(stamp.max().unsigned_abs()));
        let is_abs = self.as_constant(zero) == Some(0) && operand == x && self.number(x, Signed) == tested;
        is_abs.then(|| self.add(Expression::Abs(x), magnitude))
    }
}

/// Extremes.
impl Expressions {
    pub(crate) fn extreme(&mut self, op: VectorOp, a: Id, b: Id) -> Id {
        let (is_min, reading) = extreme_parts(op);
        let [a, b] = if self[a].varies { [a, b] } else { [b, a] };
        let ((a_min, a_max), (b_min, b_max)) = (reading.bounds(self[a].stamp), reading.bounds(self[b].stamp));
        if a_max <= b_min || b_max <= a_min {
            return if (a_max <= b_min) == is_min { a } else { b };
        }
        let pick = |x: i128, y: i128| if is_min { x.min(y) } else { x.max(y) };
        let stamp = between(self.ty(a), reading, pick(a_min, b_min), pick(a_max, b_max));
        let either = self[a].stamp.union(self[b].stamp);
        let plain = self.add(Expression::Extreme(op, a, b), stamp.intersect(either));
        self.clamped_conversion(plain).or_else(|| self.saturation(plain)).unwrap_or(plain)
    }

    /// The low bits of an extreme, if both its operands fit in them.
    pub(crate) fn narrow_extreme(&mut self, op: VectorOp, to: Type, operands: [Id; 2]) -> Option<Id> {
        let (is_min, reading) = extreme_parts(op);
        let reading = self.order_at(operands, reading, to.bits())?;
        let [a, b] = operands.map(|operand| self.resize(reading, to, operand));
        Some(self.extreme(extreme_op(is_min, reading), a, b))
    }

    /// What `id` keeps between constants, and the least and greatest signed number that it lets through.
    pub(crate) fn as_clamp(&self, id: Id) -> (Id, i64, i64) {
        let Expression::Extreme(op, x, bound) = self[id].expression else { return (id, i64::MIN, i64::MAX) };
        let (is_min, reading) = extreme_parts(op);
        let Some(bound) = self.as_constant(bound).filter(|_| reading == Signed) else {
            return (id, i64::MIN, i64::MAX);
        };
        let (inner, least, greatest) = self.as_clamp(x);
        let keep = |end: i64| if is_min { end.min(bound) } else { end.max(bound) };
        (inner, keep(least), keep(greatest))
    }

    /// What `id` clamps, if that is just what saturating it to `lane` gives.
    pub(crate) fn as_saturation(&self, id: Id, lane: Type, reading: Reading) -> Option<Id> {
        let ((inner, least, greatest), (min, max)) = (self.as_clamp(id), reading.limits(lane));
        let (low, high) = Signed.bounds(self[inner].stamp);
        let is_same = (low.max(least.into()), high.min(greatest.into())) == (low.max(min), high.min(max));
        (inner != id && is_same && low <= max && min <= high).then_some(inner)
    }

    /// A float that is converted and then kept within an `i32` can be converted to that.
    fn clamped_conversion(&mut self, id: Id) -> Option<Id> {
        let (inner, least, greatest) = self.as_clamp(id);
        let Expression::Convert(UnaryOp::FloatToSigned, Type::I64, float) = self[inner].expression else { return None };
        i32::try_from(least).and(i32::try_from(greatest)).ok()?;
        let narrow = self.float_to_int(UnaryOp::FloatToSigned, Type::I32, float).ok()?;
        let mut clamped = self.resize(Signed, Type::I64, narrow);
        for (op, bound) in [(VectorOp::Max(Signed), least), (VectorOp::Min(Signed), greatest)] {
            let bound = self.constant(Type::I64, bound);
            clamped = self.extreme(op, clamped, bound);
        }
        Some(clamped)
    }

    /// A sum or difference of small numbers that is kept within their range.
    fn saturation(&mut self, id: Id) -> Option<Id> {
        let lanes = [Type::I8, Type::I16].into_iter().filter(|lane| lane.bits() < self.ty(id).bits());
        let (op, lane, a, b) =
            lanes.flat_map(|lane| [(lane, Unsigned), (lane, Signed)]).find_map(|(lane, reading)| {
                let (op, a, b) = match self[self.as_saturation(id, lane, reading)?].expression {
                    Expression::Binary(BinaryOp::Add, a, b) => (VectorOp::AddSaturating(reading), a, b),
                    Expression::Binary(BinaryOp::Sub, a, b) => (VectorOp::SubSaturating(reading), a, b),
                    _ => return None,
                };
                (self.fits(a, lane.bits(), reading) && self.fits(b, lane.bits(), reading)).then_some((op, lane, a, b))
            })?;
        Some(self.add(Expression::InLanes(op, lane, a, b), self[id].stamp))
    }
}

/// Arithmetic.
impl Expressions {
    /// Guesses that an invariant of which nothing is known is as small as numbers used with `varying` mostly are.
    pub(crate) fn guess_beside(&mut self, op: Option<BinaryOp>, varying: Id, invariant: Id) {
        let bits = self.exact_width(varying);
        let is_unknown =
            matches!(self[invariant].expression, Expression::Invariant(_)) && self.exact_width(invariant) == 64;
        if !is_unknown || !self[varying].varies || bits == 64 || !self.ty(varying).is_int() {
            return;
        }
        let (min, max) = match op {
            // These leave room in 32 bits for the result, and for a few more terms.
            Some(BinaryOp::Mul) if bits == 8 => (-1 << 20, 1 << 20),
            Some(BinaryOp::Mul) if bits == 16 && self.fits(varying, 16, Signed) => (-0xffff, 0xffff),
            Some(BinaryOp::Add | BinaryOp::Sub)
                if self[varying].stamp.min().abs().max(self[varying].stamp.max()) < 1 << 30 =>
            {
                (-1 << 28, 1 << 28)
            }
            Some(BinaryOp::Mul) | None => {
                let reading = if self.fits(varying, 32, Signed) { Signed } else { Unsigned };
                let (min, max) = reading.limits(Type::I32);
                (min as i64, max as i64)
            }
            Some(_) => return,
        };
        self.guess(invariant, min, max);
    }

    pub(crate) fn any_shift(&mut self, op: BinaryOp, a: Id, count: Id) -> Result<Id, Refusal> {
        let ty = self.ty(a);
        match self[count].expression {
            Expression::Constant(count) => {
                let count = count as u32 % ty.bits();
                return Ok(self.average(op, a, count).unwrap_or_else(|| self.shift_by(op, a, count)));
            }
            Expression::Invariant(_) if self.exact_width(a) < ty.bits() => {
                self.guess(count, 0, i64::from(self.exact_width(a).max(16)) - 1)
            }
            Expression::Invariant(_) => {}
            _ => return Err(Refusal::Operation("shifts by a count that changes")),
        }
        Ok(self.shift(op, a, count))
    }

    /// `(a + b + 1) >> 1`, of small numbers.
    fn average(&mut self, op: BinaryOp, sum: Id, count: u32) -> Option<Id> {
        let Expression::Binary(BinaryOp::Add, pair, one) = self[sum].expression else { return None };
        let Expression::Binary(BinaryOp::Add, a, b) = self[pair].expression else { return None };
        let holds_both = |lane: &Type| [a, b].iter().all(|&term| self.fits(term, lane.bits(), Unsigned));
        let lane =
            [Type::I8, Type::I16].into_iter().find(holds_both).filter(|lane| lane.bits() < self.ty(sum).bits())?;
        let stamp = Stamp::unsigned(self.ty(sum), 0, lane.unsigned(-1));
        (op != BinaryOp::Shl && count == 1 && self.as_constant(one) == Some(1))
            .then(|| self.add(Expression::InLanes(VectorOp::Average, lane, a, b), stamp))
    }

    pub(crate) fn rotate_left(&mut self, a: Id, count: u32) -> Id {
        let bits = self.ty(a).bits();
        let (high, low) = (
            self.shift_by(BinaryOp::Shl, a, count % bits),
            self.shift_by(BinaryOp::Shr, a, count.wrapping_neg() % bits),
        );
        self.binary(BinaryOp::Or, high, low)
    }

    pub(crate) fn divide(&mut self, op: DivideOp, a: Id, b: Id) -> Result<Id, Refusal> {
        let divisor = self.as_constant(b).filter(|&divisor| divisor > 0);
        let divisor = divisor.ok_or(Refusal::Operation("divides integers, and not by a positive constant"))?;
        let (ty, reading) = (self.ty(a), if op.is_signed() { Signed } else { Unsigned });
        let wide = self.resize(reading, Type::I64, a);
        let quotient =
            self.quotient(wide, divisor, reading).ok_or(Refusal::Operation("divides integers that may be large"))?;
        let mut result = self.resize(reading, ty, quotient);
        if op.is_remainder() {
            let whole = self.binary(BinaryOp::Mul, result, b);
            result = self.binary(BinaryOp::Sub, a, whole);
        }
        self.sharpen(result, stamp::divide(op, self[a].stamp, self[b].stamp));
        Ok(result)
    }

    /// Multiplies an `i64` by the least reciprocal that is exact for all that it can be.
    fn quotient(&mut self, a: Id, divisor: i64, reading: Reading) -> Option<Id> {
        let ((least, greatest), wide_divisor) = (reading.bounds(self[a].stamp), i128::from(divisor));
        let (magnitude, shift) = (greatest.max(-least), if least < 0 { BinaryOp::Sar } else { BinaryOp::Shr });
        let sign = if least < 0 { self.shift_by(BinaryOp::Sar, a, 63) } else { self.constant(Type::I64, 0) };
        if divisor.count_ones() == 1 {
            let bias = self.binary_const(BinaryOp::And, sign, divisor - 1);
            let biased = if least < 0 { self.binary(BinaryOp::Add, a, bias) } else { a };
            return Some(self.shift_by(shift, biased, divisor.ilog2()));
        }
        let reciprocal = |count: u32| (1 << count) / wide_divisor + 1;
        let is_exact =
            |&count: &u32| (reciprocal(count) * wide_divisor - (1 << count)).saturating_mul(magnitude) < 1 << count;
        let count =
            (0..63).find(is_exact).filter(|&count| reciprocal(count).saturating_mul(magnitude) <= i64::MAX.into())?;
        let product = self.binary_const(BinaryOp::Mul, a, reciprocal(count) as i64);
        let floor = self.shift_by(shift, product, count);
        Some(if least < 0 { self.binary(BinaryOp::Sub, floor, sign) } else { floor })
    }

    pub(crate) fn int_to_float(&mut self, op: UnaryOp, to: Type, a: Id) -> Result<Id, Refusal> {
        let stamp = stamp::unary(op, to, self[a].stamp);
        let reading = if op == UnaryOp::SignedToFloat { Signed } else { Unsigned };
        let wide = self.resize(reading, Type::I64, a);
        let is_own_number = reading == Signed || self[wide].stamp.min() >= 0;
        let (op, from) = match () {
            _ if is_own_number && self.fits(wide, 32, Signed) => (UnaryOp::SignedToFloat, Type::I32),
            _ if self.fits(wide, 32, Unsigned) => (UnaryOp::UnsignedToFloat, Type::I32),
            _ if to == Type::F64 => (op, Type::I64),
            _ => return Err(Refusal::Operation("converts integers that may be large to single floats")),
        };
        Ok(self.add(Expression::Convert(op, from, wide), stamp))
    }

    pub(crate) fn float_to_int(&mut self, op: UnaryOp, to: Type, a: Id) -> Result<Id, Refusal> {
        let stamp = stamp::unary(op, to, self[a].stamp);
        let is_small = stamp.is_subset_of(Stamp::signed(to, i32::MIN.into(), i32::MAX.into()));
        match (to, self[a].expression) {
            (Type::I32, Expression::Convert(UnaryOp::FloatConvert, _, single)) if self.ty(single) == Type::F32 => {
                self.float_to_int(op, to, single)
            }
            (Type::I64, _) if is_small && op == UnaryOp::FloatToSigned => {
                let narrow = self.float_to_int(op, Type::I32, a)?;
                Ok(self.resize(Signed, to, narrow))
            }
            (Type::I64, _) if self.ty(a) == Type::F32 => {
                let double = self.convert_float(Type::F64, a);
                self.float_to_int(op, to, double)
            }
            (Type::I32 | Type::I64, _) => Ok(self.add(Expression::Convert(op, to, a), stamp)),
            _ => Err(Refusal::Operation("converts floats to integers of under 32 bits")),
        }
    }

    pub(crate) fn convert_float(&mut self, to: Type, a: Id) -> Id {
        let op = UnaryOp::FloatConvert;
        self.add(Expression::Convert(op, to, a), stamp::unary(op, to, self[a].stamp))
    }
}
