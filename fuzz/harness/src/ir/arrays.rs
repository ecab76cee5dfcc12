//! Loops over arrays, for the vectorizer: one array under two names, near elements, all types, checks that fail midway.

use shoal_ir_graph::{
    Address, BinaryOp, Cond, Data, DivideOp, FloatCond, TrapCause, Type, UnaryOp, Value, Variable, fold,
};

use super::expression::bits_of;
use super::memory::{HEADER, element_class};
use super::{Body, INTEGERS, NUMBERS, mix};
use crate::choices::Choices;

const MAX_TRIPS: i64 = 70;
const MAX_DISTANCE: i64 = 9;
const LENGTH: i64 = MAX_TRIPS + 2 * MAX_DISTANCE + 2;

/// What the statements of one loop can use.
struct Lanes {
    arrays: Vec<(Value, Type)>,
    /// From 0 to [`MAX_TRIPS`].
    counter: Value,
    invariants: Vec<Value>,
    totals: Vec<(Variable, Total)>,
    /// The type that arithmetic is mostly done in.
    int: Type,
    /// What indexes are checked against, if they are.
    bound: Option<Value>,
    may_fault: bool,
    /// The chance in a hundred that an access is not at the counter itself, and that it goes the other way.
    scatter: [usize; 2],
}

#[derive(Clone, Copy)]
enum Total {
    By(BinaryOp),
    Extreme(Cond, bool),
}

impl Body<'_> {
    pub(super) fn element_loop(&mut self) {
        let (types, count) = ([(); 2].map(|()| self.choices.pick(NUMBERS)), self.choices.between(1, 3));
        let owned: Vec<(Value, Type)> = (0..count).map(|index| self.filled_array(types[index as usize / 2])).collect();
        let mut arrays = owned.clone();
        if self.choices.chance(50) {
            let (test, other) = (self.comparison(0), owned[owned.len().min(2) - 1].0);
            arrays.push((self.b.select(test, owned[0].0, other), owned[0].1));
        }
        let int = self.choices.pick(&[Type::I64, Type::I64, Type::I32, Type::I64, Type::I16, Type::I8]);
        let invariants = (0..3).map(|_| self.invariant()).collect();
        let totals: Vec<_> = (0..self.choices.pick(&[0, 0, 1, 1, 2])).map(|_| self.total()).collect();
        let is_risky = self.choices.chance(3 * self.style.risk);
        let bound = self.choices.chance(50).then(|| self.opaque(if is_risky { 20 } else { LENGTH }, LENGTH));
        let (may_fault, counter) = (self.choices.chance(self.style.faulting), self.b.zero(Type::I64));
        let scatter = [self.choices.pick(&[0, 20, 60]), self.choices.pick(&[0, 0, 0, 30])];
        self.count_elements(Lanes {
            arrays,
            counter,
            invariants,
            totals: totals.clone(),
            int,
            bound,
            may_fault,
            scatter,
        });

        for (total, _) in totals {
            let value = self.b.read(total);
            self.log_number(value);
        }
        owned.into_iter().for_each(|(array, ty)| self.log_elements(array, ty));
    }

    /// An `i64` in this range, mostly one of which passes know nothing.
    fn opaque(&mut self, least: i64, most: i64) -> Value {
        let number = self.b.int(Type::I64, self.choices.between(least, most));
        if self.choices.chance(80) { self.hidden(number) } else { number }
    }

    fn invariant(&mut self) -> Value {
        match self.choices.below(3) {
            0 => self.opaque(-20, 300),
            1 => self.opaque(0, 9),
            _ => {
                let ty = self.choices.pick(NUMBERS);
                self.number(ty, 0)
            }
        }
    }

    fn total(&mut self) -> (Variable, Total) {
        use BinaryOp::{Add, And, Or, Sub, Xor};
        let total = match self.choices.chance(40) {
            true => Total::Extreme(self.choices.pick(&[Cond::Slt, Cond::Sle, Cond::Ult]), self.choices.chance(50)),
            false => Total::By(self.choices.pick(&[Add, Add, Add, Sub, And, Or, Xor])),
        };
        let ty = self.choices.pick(&[Type::I64, Type::I64, Type::I32, Type::I16, Type::I8]);
        let start = self.number(ty, 0);
        (self.b.variable_with("total", start), total)
    }

    fn filled_array(&mut self, ty: Type) -> (Value, Type) {
        // One choice makes all the elements, which keeps the tape short.
        let mut source = Choices::seeded(self.choices.below(1 << 16) as u64);
        let mut element = || match ty.is_float() {
            true => fold::from_float(ty, source.float()),
            false if source.chance(50) => source.integer(),
            false => (source.below(1 << 32) as i64 * 0x1_0001) >> source.pick(&[0, 16, 24, 40]),
        };
        let bytes: Vec<u8> =
            (0..LENGTH).flat_map(|_| element().to_le_bytes().into_iter().take(ty.bytes() as usize)).collect();
        let [length, size, header] =
            [LENGTH, bytes.len() as i64, HEADER.into()].map(|number| self.b.int(Type::I64, number));
        let data = self.b.module().add_data(Data::new("elements", bytes));
        let (array, data) = (self.b.allocate_array(HEADER as u32, ty.bytes(), length), self.b.data_address(data));
        let first = self.b.binary(BinaryOp::PtrAdd, array, header);
        self.b.copy(element_class(ty), first, data, size);
        (array, ty)
    }

    fn log_elements(&mut self, array: Value, ty: Type) {
        let zero = self.b.zero(Type::I64);
        let hash = self.b.variable_with("hash", zero);
        self.trips(LENGTH, |this, index| {
            let element =
                this.b.load(ty, Address::new(array, element_class(ty)).offset(HEADER).index(index, ty.bytes() as u8));
            let (old, bits) = (this.b.read(hash), bits_of(&mut this.b, element));
            let new = mix(&mut this.b, old, bits);
            this.b.assign(hash, new);
        });
        let hash = self.b.read(hash);
        self.log_number(hash);
    }

    fn count_elements(&mut self, mut lanes: Lanes) {
        let (ty, rises) = (self.choices.pick(&[Type::I64, Type::I64, Type::I32]), self.choices.chance(70));
        let [low, high] =
            [self.b.zero(Type::I64), self.opaque(0, MAX_TRIPS)].map(|end| self.b.convert(UnaryOp::Trunc, ty, end));
        let (cond, extension) =
            (self.choices.pick(&[Cond::Slt, Cond::Ne, Cond::Ult]), self.choices.pick(&[UnaryOp::Sext, UnaryOp::Zext]));
        let counter = self.b.variable_with("counter", if rises { low } else { high });
        let test = |this: &mut Self| {
            let now = this.b.read(counter);
            if rises { this.b.compare(cond, now, high) } else { this.b.compare(cond, low, now) }
        };
        let body = |this: &mut Self| {
            let now = this.b.read(counter);
            lanes.counter = this.b.convert(extension, Type::I64, now);
            (0..this.choices.pick(&[1, 1, 2, 3])).for_each(|_| this.lane_statement(&lanes, 2));
        };
        self.repeat(test, body, |this| this.add_to(counter, if rises { 1 } else { -1 }));
    }

    fn lane_statement(&mut self, lanes: &Lanes, depth: usize) {
        if depth > 0 && self.choices.chance(25) {
            let test = self.lane_test(lanes, 1);
            self.b.begin_if(test);
            self.lane_statement(lanes, depth - 1);
            if self.choices.chance(30) {
                self.b.begin_else();
                self.lane_statement(lanes, depth - 1);
            }
            self.b.end_if();
        } else if !lanes.totals.is_empty() && self.choices.chance(60) {
            let (variable, total) = self.choices.pick(&lanes.totals);
            let (old, depth) = (self.b.read(variable), self.choices.below(3));
            let term = self.lane(lanes, self.b.type_of(old), depth);
            let new = match total {
                Total::By(op) => self.b.binary(op, old, term),
                Total::Extreme(cond, is_least) => self.extreme(cond, is_least, old, term),
            };
            self.b.assign(variable, new);
        } else {
            let ((array, ty), depth) = (self.choices.pick(&lanes.arrays), self.choices.below(4));
            let (value, address) = (self.lane(lanes, ty, depth), self.lane_address(lanes, array, ty));
            self.b.store(address, value);
        }
    }

    fn lane_address(&mut self, lanes: &Lanes, array: Value, ty: Type) -> Address {
        let mut index = match self.choices.weighted(&[(100, 0), (lanes.scatter[1], 1), (lanes.scatter[1] / 2, 2)]) {
            0 => lanes.counter,
            1 => {
                let last = self.b.int(Type::I64, MAX_TRIPS);
                self.b.binary(BinaryOp::Sub, last, lanes.counter)
            }
            _ => self.b.int(Type::I64, self.choices.between(0, MAX_TRIPS)),
        };
        if self.choices.chance(lanes.scatter[0]) {
            let distance = match self.choices.chance(30) {
                true => self.small_distance(lanes.invariants[0]),
                false => self.b.int(Type::I64, self.choices.between(-MAX_DISTANCE, MAX_DISTANCE)),
            };
            index = self.b.binary(BinaryOp::Add, index, distance);
        }
        index = self.with(BinaryOp::Add, index, MAX_DISTANCE);
        if let Some(bound) = lanes.bound {
            let is_inside = self.b.compare(Cond::Ult, index, bound);
            self.b.trap_unless(is_inside, TrapCause::Index);
        }
        let address = Address::new(array, element_class(ty)).offset(HEADER).index(index, ty.bytes() as u8);
        if lanes.may_fault { address.faulting() } else { address }
    }

    /// An `i64` from -8 to 7.
    fn small_distance(&mut self, any: Value) -> Value {
        let whole = self.resize(any, Type::I64);
        let low = self.with(BinaryOp::And, whole, 15);
        self.with(BinaryOp::Sub, low, 8)
    }

    fn lane_test(&mut self, lanes: &Lanes, depth: usize) -> Value {
        let ty = if self.choices.chance(20) { self.choices.pick(&[Type::F64, Type::F32]) } else { lanes.int };
        let [a, b] = [depth, 0].map(|depth| self.lane(lanes, ty, depth));
        match ty.is_float() {
            true => self.b.float_compare(self.choices.pick(FloatCond::ALL), a, b),
            false if self.choices.chance(50) => self.b.compare(self.choices.pick(Cond::ALL), a, b),
            false => self.b.compare(self.choices.pick(Cond::ALL), b, a),
        }
    }

    /// A value that differs from trip to trip, or may.
    fn lane(&mut self, lanes: &Lanes, ty: Type, depth: usize) -> Value {
        let mark = self.choices.mark();
        let value =
            match self.choices.weighted(&[(8, 0), (1, 1), (2, 2), (2, 3), (14 * depth, 4), (depth, 5), (2 * depth, 6)])
            {
                0 => {
                    let (array, own) = self.choices.pick(&lanes.arrays);
                    let address = self.lane_address(lanes, array, own);
                    self.b.load(own, address)
                }
                1 => lanes.counter,
                2 => self.choices.pick(&lanes.invariants),
                3 => self.constant(ty),
                4 if ty.is_float() => self.float_lane(lanes, ty, depth - 1),
                4 => self.int_lane(lanes, depth - 1),
                5 => {
                    let other = self.choices.pick(NUMBERS);
                    self.lane(lanes, other, depth - 1)
                }
                _ => {
                    let (test, yes, no) =
                        (self.lane_test(lanes, depth - 1), self.lane(lanes, ty, depth - 1), self.lane(lanes, ty, 0));
                    self.either(test, yes, no)
                }
            };
        self.choices.end_span(mark);
        // Vectors convert floats to no narrower integer.
        let value =
            if self.b.type_of(value).is_float() && ty.bits() < 32 { self.resize(value, Type::I32) } else { value };
        self.resize(value, ty)
    }

    fn float_lane(&mut self, lanes: &Lanes, ty: Type, depth: usize) -> Value {
        use BinaryOp::{FAdd, FDiv, FMax, FMin, FMul, FSub};
        use UnaryOp::{Ceil, FAbs, FNeg, FTrunc, Floor, Nearest, Sqrt};
        let [a, b] = [(); 2].map(|()| self.lane(lanes, ty, depth));
        match self.choices.below(6) {
            0 => self.b.unary(self.choices.pick(&[FNeg, FAbs, Sqrt, Floor, Ceil, FTrunc, Nearest]), a),
            1 => {
                let is_less = self.b.float_compare(FloatCond::Lt, a, b);
                if self.choices.chance(50) { self.either(is_less, a, b) } else { self.either(is_less, b, a) }
            }
            _ => self.b.binary(self.choices.pick(&[FAdd, FSub, FMul, FDiv, FAdd, FMul, FMin, FMax]), a, b),
        }
    }

    fn int_lane(&mut self, lanes: &Lanes, depth: usize) -> Value {
        use BinaryOp::{Add, And, Mul, Or, Rotl, Rotr, Sar, Shl, Shr, Sub, Xor};
        let ty = if self.choices.chance(10) { self.choices.pick(INTEGERS) } else { lanes.int };
        let a = self.lane(lanes, ty, depth);
        match self.choices.below(14) {
            0 | 1 => {
                let (op, count) = (
                    self.choices.pick(&[Sar, Shr, Shl, Sar, Rotl, Rotr]),
                    self.choices.pick(&[1, 4, 8, 7, 15, 16, 31, 33]),
                );
                self.with(op, a, count)
            }
            2 => {
                let count = self.choices.pick(&lanes.invariants);
                let count = self.resize(count, ty);
                self.b.binary(self.choices.pick(&[Sar, Shr, Shl]), a, count)
            }
            3 => {
                let divisor = self.b.int(ty, self.choices.pick(&[3, 2, 7, 10, 16, 100, 255, 1000, 65_537]));
                self.b.divide(self.choices.pick(DivideOp::ALL), a, divisor)
            }
            4 | 5 => self.clamp(a),
            6 => {
                let (zero, edge) = (self.b.zero(ty), self.b.int(ty, self.choices.pick(&[0, 0, 1, -1, 2])));
                let (is_below, negated) = (self.b.compare(Cond::Slt, a, edge), self.b.binary(Sub, zero, a));
                self.either(is_below, negated, a)
            }
            7 => {
                let (b, cond) = (self.lane(lanes, ty, depth), self.choices.pick(&[Cond::Slt, Cond::Sle, Cond::Ult]));
                let is_least = self.choices.chance(50);
                self.extreme(cond, is_least, a, b)
            }
            8 => {
                let (b, op) = (self.lane(lanes, ty, 0), self.choices.pick(&[Add, Add, Sub]));
                let sum = self.b.binary(op, a, b);
                if self.choices.chance(60) {
                    return self.clamp(sum);
                }
                let rounded = self.with(Add, sum, 1);
                self.with(Sar, rounded, 1)
            }
            9 if self.choices.chance(30) => self.b.unary(UnaryOp::Popcount, a),
            9 => self.lane_test(lanes, depth),
            _ => {
                let b = self.lane(lanes, ty, depth);
                self.b.binary(self.choices.pick(&[Add, Sub, Mul, Add, Mul, And, Or, Xor]), a, b)
            }
        }
    }

    /// Keeps `value` within about the range of some type, at one end or both.
    fn clamp(&mut self, mut value: Value) -> Value {
        let ranges =
            [(0, 255), (-128, 127), (0, 0xffff), (-0x8000, 0x7fff), (i32::MIN.into(), i32::MAX.into()), (3, 40)];
        let ((least, greatest), ty) = (self.choices.pick(&ranges), self.b.type_of(value));
        let (tested, is_nested) = (value, self.choices.chance(50));
        let mut ends = [(false, least), (true, greatest)];
        ends.rotate_left(self.choices.below(2));
        for (is_top, end) in ends.into_iter().skip(self.choices.chance(25).into()) {
            let [end, edge] = [(); 2].map(|()| self.b.int(ty, end + self.choices.pick(&[0, 0, 0, 0, 0, 0, 1, -1])));
            let (tested, cond) = (if is_nested { tested } else { value }, self.choices.pick(&[Cond::Slt, Cond::Sle]));
            let is_past = if is_top { self.b.compare(cond, edge, tested) } else { self.b.compare(cond, tested, edge) };
            value = self.either(is_past, end, value);
        }
        value
    }

    fn extreme(&mut self, cond: Cond, is_least: bool, a: Value, b: Value) -> Value {
        let is_less = self.b.compare(cond, a, b);
        if is_least { self.either(is_less, a, b) } else { self.either(is_less, b, a) }
    }

    /// By a select or by a branch.
    fn either(&mut self, test: Value, yes: Value, no: Value) -> Value {
        if self.choices.chance(50) {
            return self.b.select(test, yes, no);
        }
        let chosen = self.b.variable_with("chosen", no);
        self.b.begin_if(test);
        self.b.assign(chosen, yes);
        self.b.end_if();
        self.b.read(chosen)
    }
}
