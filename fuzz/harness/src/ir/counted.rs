//! Counted loops as any front end may write them: every width, comparison and step, tested at the top or the bottom.

use shoal_ir_graph::{Address, BinaryOp, Block, Cond, Hint, TrapCause, Type, UnaryOp, Value, Variable};

use super::memory::{FIELDS, SCRATCH, field};
use super::{Body, INTEGERS, Sort};

/// A variable, where it starts, and what each trip adds to it.
#[derive(Clone, Copy)]
struct Counter {
    variable: Variable,
    start: Value,
    step: Value,
}

impl Body<'_> {
    /// A loop with checks of linear indexes, a few accesses, and counters that are looked at afterwards.
    pub(super) fn checked_loop(&mut self) {
        let (ty, stride) = (self.choices.pick(INTEGERS), self.choices.pick(&[1, 1, 1, 2, 4, 3, 7]));
        let (rises, trips) = (self.choices.chance(65), self.few(ty, 15));
        let step = self.step(ty, if rises { stride } else { -stride });
        let distance = self.b.binary(BinaryOp::Mul, trips, step);
        let counter = self.counter(ty, step, distance);
        let cond = self.choices.pick(&[Cond::Slt, Cond::Ult, Cond::Ne, Cond::Slt, Cond::Sle, Cond::Ule]);
        let slack = if cond == Cond::Ne { 0 } else { self.choices.between(-1, 1) };
        let end = self.b.binary(BinaryOp::Add, counter.start, distance);
        let limit = self.with(BinaryOp::Add, end, slack);

        let (other_ty, other_stride) = (self.choices.pick(INTEGERS), self.choices.pick(&[1, 2, -1, 5, -3, 40]));
        let (other_step, zero) = (self.step(other_ty, other_stride), self.b.zero(other_ty));
        let counters = [counter, self.counter(other_ty, other_step, zero)];
        let extension = self.choices.weighted(&[(6, None), (1, Some(UnaryOp::Zext)), (1, Some(UnaryOp::Sext))]);
        let test = move |this: &mut Self, exit: Block| {
            let (now, stay) = (this.b.read(counter.variable), this.b.block());
            let [now, limit] = [now, limit].map(|value| this.extend(extension, value));
            let goes_on = if rises { this.b.compare(cond, now, limit) } else { this.b.compare(cond, limit, now) };
            this.b.branch(goes_on, stay, exit);
            this.b.switch_to(stay);
        };
        self.trips_of(counters, test);
    }

    /// The test comes before the work, before the steps or after them.
    fn trips_of(&mut self, counters: [Counter; 2], test: impl Fn(&mut Self, Block)) {
        let (scratch, record) = (self.address(Sort::Scratch, 0), self.address(Sort::Record, 0));
        let (bound, factor, zero) = (self.few(Type::I64, 255), self.few(Type::I64, 3), self.b.zero(Type::I64));
        let (sum, place) = (self.b.variable_with("sum", zero), self.choices.below(3));
        let (header, exit) = (self.b.loop_header(), self.b.block());
        self.b.jump(header);
        self.b.switch_to(header);
        if place == 0 {
            test(self, exit);
        }
        for _ in 0..self.choices.pick(&[1, 0, 1, 2]) {
            let index = self.linear_index(counters, factor);
            if self.choices.chance(70) {
                self.check(index, bound, exit);
            }
            self.work(index, sum, scratch, record);
        }
        if place == 1 {
            test(self, exit);
        }
        for Counter { variable, step, .. } in counters {
            let old = self.b.read(variable);
            let new = self.b.binary(BinaryOp::Add, old, step);
            self.b.assign(variable, new);
        }
        if place == 2 {
            test(self, exit);
        }
        self.b.jump(header);
        self.b.seal(header);
        self.b.switch_to(exit);

        for variable in [counters[0].variable, counters[1].variable, sum] {
            if self.choices.chance(60) {
                let value = self.b.read(variable);
                self.log_number(value);
            }
        }
        let stored = self.b.load(Type::I64, field(record, FIELDS[0]));
        self.log_number(stored);
    }

    /// A number up to `mask`, of which passes know everything, that much, or nothing.
    fn few(&mut self, ty: Type, mask: i64) -> Value {
        if self.choices.chance(15) {
            return self.b.int(ty, self.choices.between(0, mask));
        }
        let any = self.number(ty, 0);
        let mixed = self.with(BinaryOp::Xor, any, mask / 3);
        let small = self.with(BinaryOp::And, mixed, mask);
        if self.choices.chance(80) { self.hidden(small) } else { small }
    }

    fn step(&mut self, ty: Type, step: i64) -> Value {
        let step = self.b.int(ty, step);
        if self.choices.chance(20) { self.hidden(step) } else { step }
    }

    /// A counter that may come to an edge of its type just as it has gone `distance`.
    fn counter(&mut self, ty: Type, step: Value, distance: Value) -> Counter {
        let start = match self.choices.below(6) {
            0 | 1 => self.b.zero(ty),
            2 => self.few(ty, 63),
            3 => self.number(ty, 0),
            _ => {
                let edge = self.choices.pick(&[0, ty.max_signed()]).wrapping_add(self.choices.between(-9, 9));
                let edge = self.b.int(ty, edge);
                self.b.binary(BinaryOp::Sub, edge, distance)
            }
        };
        Counter { variable: self.b.variable_with("counter", start), start, step }
    }

    fn extend(&mut self, extension: Option<UnaryOp>, value: Value) -> Value {
        match extension {
            Some(extension) if self.b.type_of(value) != Type::I64 => self.b.convert(extension, Type::I64, value),
            _ => value,
        }
    }

    fn linear_index(&mut self, counters: [Counter; 2], factor: Value) -> Value {
        let counter = self.choices.pick(&counters);
        let mut index = self.b.read(counter.variable);
        for _ in 0..self.choices.between(0, 3) {
            let ty = self.b.type_of(index);
            let (op, operand) = match self.choices.below(7) {
                0 | 1 => (BinaryOp::Sub, counter.start),
                2 => (BinaryOp::Add, self.b.int(ty, self.choices.pick(&[1, -1, 20, 100]))),
                3 => (BinaryOp::Mul, self.b.int(ty, self.choices.pick(&[2, -1, 3]))),
                4 => (BinaryOp::Mul, factor),
                5 => (BinaryOp::Add, self.b.read(counters[1].variable)),
                _ => {
                    let other = self.choices.pick(INTEGERS);
                    index = self.resize(index, other);
                    continue;
                }
            };
            let operand = self.resize(operand, ty);
            index = self.b.binary(op, index, operand);
        }
        index
    }

    /// Traps, or leaves the loop against a hint, unless `index` is on the right side of a bound.
    fn check(&mut self, index: Value, bound: Value, exit: Block) {
        let ty = self.b.type_of(index);
        let cond = self.choices.pick(&[Cond::Ult, Cond::Ult, Cond::Slt, Cond::Sle, Cond::Ule]);
        let holds = if self.choices.chance(75) {
            let bound = self.resize(bound, ty);
            self.b.compare(cond, index, bound)
        } else {
            let least = self.b.int(ty, self.choices.pick(&[0, -1, 3, -20]));
            self.b.compare(cond, least, index)
        };
        self.next_line();
        if self.choices.chance(2 * self.style.risk) {
            return self.b.trap_unless(holds, TrapCause::Index);
        }
        let stay = self.b.block();
        self.b.branch_expecting(Hint::Likely, holds, stay, exit);
        self.b.switch_to(stay);
    }

    fn work(&mut self, index: Value, sum: Variable, scratch: Value, record: Value) {
        let (wide, old) = (self.resize(index, Type::I64), self.b.read(sum));
        let element = Address::new(scratch, SCRATCH).index(self.with(BinaryOp::And, wide, 3), 8);
        let fixed = if self.choices.chance(80) { field(record, FIELDS[0]) } else { Address::new(scratch, SCRATCH) };
        let place = self.choices.pick(&[element, fixed]);
        let loaded = if self.choices.chance(70) { self.b.load(Type::I64, place) } else { old };
        let new = self.b.binary(BinaryOp::Add, loaded, wide);
        if self.choices.chance(55) {
            self.b.store(place, new);
        } else {
            let new = self.b.binary(BinaryOp::Xor, old, new);
            self.b.assign(sum, new);
        }
    }

    /// A loop whose counter is an address.
    pub(super) fn address_loop(&mut self) {
        let (first, words, zero) = (self.address(Sort::Scratch, 0), self.few(Type::I64, 7), self.b.zero(Type::I32));
        let (bytes, cond) = (self.with(BinaryOp::Shl, words, 2), self.choices.pick(&[Cond::Ne, Cond::Ult]));
        let end = self.b.binary(BinaryOp::PtrAdd, first, bytes);
        let (cursor, count) = (self.b.variable_with("cursor", first), self.b.variable_with("count", zero));
        let test = |this: &mut Self| {
            let now = this.b.read(cursor);
            this.b.compare(cond, now, end)
        };
        let body = |this: &mut Self| {
            let (word, added) = (Address::new(this.b.read(cursor), SCRATCH), this.b.read(count));
            let old = this.b.load(Type::I32, word);
            let new = this.b.binary(BinaryOp::Add, old, added);
            this.b.store(word, new);
        };
        self.repeat(test, body, |this| {
            let (now, four) = (this.b.read(cursor), this.b.int(Type::I64, 4));
            let next = this.b.binary(BinaryOp::PtrAdd, now, four);
            this.b.assign(cursor, next);
            this.add_to(count, 3);
        });
        self.variables.push((count, Sort::Number(Type::I32)));
    }
}
