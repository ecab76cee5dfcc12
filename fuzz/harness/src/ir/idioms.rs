//! Idioms that one pass each looks for, and near misses of them.

use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, BuildError, Builder, Cond, FuncId, Linkage, Module, Signature, TrapCause, Type,
    UnaryOp, Value,
};

use super::{Body, INTEGERS, mix};

const ROW: AliasClass = AliasClass::new(6);
/// How many elements a row has, at any width.
const ELEMENTS: i64 = 64;

/// The functions that idioms call.
pub(super) struct Helpers {
    /// `(times, first, second, x)`: applies the two functions in turn, by recursion.
    apply: FuncId,
    steps: [FuncId; 2],
    /// Never returns.
    fail: FuncId,
}

impl Helpers {
    pub(super) fn new(module: &mut Module) -> Result<Self, BuildError> {
        let of_a_number = Signature::new([Type::I64], Some(Type::I64));
        let steps = ["step", "other_step"].map(|name| module.declare(name, of_a_number.clone(), Linkage::Local));
        for (step, added) in steps.into_iter().zip(1..) {
            let mut b = Builder::new(module, step);
            let (x, added) = (b.param(0), b.int(Type::I64, added));
            let mixed = mix(&mut b, x, added);
            b.ret(Some(mixed));
            b.finish()?;
        }

        let signature = Signature::new([Type::I64, Type::Ptr, Type::Ptr, Type::I64], Some(Type::I64));
        let apply = module.declare("apply", signature, Linkage::Local);
        let mut b = Builder::new(module, apply);
        let ([times, first, second, x], one) = ([0, 1, 2, 3].map(|index| b.param(index)), b.int(Type::I64, 1));
        b.begin_if(times);
        let fewer = b.binary(BinaryOp::Sub, times, one);
        let inner = b.call(apply, &[fewer, second, first, x]).unwrap_or(x);
        let result = b.call_indirect(first, &of_a_number, &[inner]);
        b.ret(result);
        b.end_if();
        b.ret(Some(x));
        b.finish()?;

        let fail = module.declare("fail", Signature::default(), Linkage::Local);
        let mut b = Builder::new(module, fail);
        b.trap(TrapCause::Assertion);
        b.finish()?;
        Ok(Self { apply, steps, fail })
    }
}

impl Body<'_> {
    pub(super) fn whole_idiom(&mut self) {
        let idioms: [fn(&mut Self); 9] = [
            Self::blocked_nest,
            Self::byte_swap,
            Self::bit_loop,
            Self::bulk_loop,
            Self::like_arms,
            Self::nest,
            Self::tagged_test,
            Self::passed_functions,
            Self::failure,
        ];
        self.choices.pick(&idioms)(self);
    }

    /// Now and then a byte goes astray.
    fn byte_swap(&mut self) {
        let ty = self.choices.pick(INTEGERS);
        let (word, mut swapped, bytes) = (self.number(ty, 0), self.b.zero(ty), i64::from(ty.bytes()));
        for byte in 0..bytes {
            let low = self.with(BinaryOp::Shr, word, 8 * byte);
            let mask = if self.choices.chance(5) { self.choices.pick(&[0x7f, 0xffff]) } else { 0xff };
            let alone = self.with(BinaryOp::And, low, mask);
            let place = if self.choices.chance(5) { byte } else { bytes - 1 - byte };
            let moved = self.with(BinaryOp::Shl, alone, 8 * place);
            swapped = self.b.binary(BinaryOp::Or, swapped, moved);
        }
        self.log_number(swapped);
    }

    fn bit_loop(&mut self) {
        use BinaryOp::{Add, And, Sar, Shl, Shr};
        let ty = self.choices.pick(INTEGERS);
        let (any, zero) = (self.number(ty, 1), self.b.zero(ty));
        let step = self.choices.pick(&[And, Shr, Sar, Shl]);
        let (cond, floor) =
            self.choices.pick(&[(Cond::Ne, 0), (Cond::Ult, 0), (Cond::Slt, 0), (Cond::Slt, 1), (Cond::Eq, 0)]);
        // Each of these would never end with some words.
        let first = match (step, cond) {
            (And | Shl, Cond::Eq) => return,
            (_, Cond::Eq) => self.with(BinaryOp::Or, any, ty.min_signed()),
            (Sar, Cond::Ne | Cond::Ult) => self.with(And, any, ty.max_signed()),
            _ => any,
        };
        let first = self.hidden(first);
        let [word, count, ones] = [first, any, zero].map(|start| self.b.variable_with("bits", start));
        let test = |this: &mut Self| {
            let (now, floor) = (this.b.read(word), this.b.int(ty, floor));
            let seen = if cond == Cond::Eq { this.with(And, now, 1) } else { now };
            this.b.compare(cond, floor, seen)
        };
        let body = |this: &mut Self| {
            let (now, sum) = (this.b.read(word), this.b.read(ones));
            if this.choices.chance(30) {
                let mask = this.choices.pick(&[1, 1, 3]);
                let bit = this.with(And, now, mask);
                let sum = this.b.binary(Add, sum, bit);
                this.b.assign(ones, sum);
            }
            let by =
                if step == And { this.with(Add, now, -1) } else { this.b.int(ty, this.choices.pick(&[1, 1, 1, 2])) };
            let next = this.b.binary(step, now, by);
            this.b.assign(word, next);
        };
        self.repeat(test, body, |this| this.add_to(count, 3));
        for variable in [word, count, ones] {
            let value = self.b.read(variable);
            self.log_number(value);
        }
    }

    /// Runs `work` on a row of distinct elements, and then logs them all.
    fn with_row(&mut self, ty: Type, work: impl FnOnce(&mut Self, &dyn Fn(Value) -> Address)) {
        let row = Address::new(self.b.stack_slot(ELEMENTS as u32 * ty.bytes(), 8), ROW);
        let element = move |index: Value| row.index(index, ty.bytes() as u8);
        self.trips(ELEMENTS, |this, index| {
            let scattered = this.with(BinaryOp::Mul, index, 0x0123_4567_89ab_cd4d);
            let value = this.resize(scattered, ty);
            this.b.store(element(index), value);
        });
        work(self, &element);
        let zero = self.b.zero(Type::I64);
        let hash = self.b.variable_with("hash", zero);
        self.trips(ELEMENTS, |this, index| {
            let (old, value) = (this.b.read(hash), this.b.load(ty, element(index)));
            let value = this.resize(value, Type::I64);
            let new = mix(&mut this.b, old, value);
            this.b.assign(hash, new);
        });
        let hash = self.b.read(hash);
        self.log_number(hash);
    }

    /// A number from `least` to `most`, that passes mostly know nothing of.
    fn between(&mut self, least: i64, most: i64) -> Value {
        let number = self.b.int(Type::I64, self.choices.between(least, most));
        if self.choices.chance(80) { self.hidden(number) } else { number }
    }

    /// Runs `body` for each number from `first` up to `end`, or from below `end` down to `first`.
    fn for_range(&mut self, [first, end]: [Value; 2], rises: bool, body: impl FnOnce(&mut Self, Value)) {
        let start = if rises { first } else { self.with(BinaryOp::Add, end, -1) };
        let counter = self.b.variable_with("counter", start);
        let test = |this: &mut Self| {
            let now = this.b.read(counter);
            if rises { this.b.compare(Cond::Slt, now, end) } else { this.b.compare(Cond::Sle, first, now) }
        };
        let body = |this: &mut Self| {
            let now = this.b.read(counter);
            body(this, now);
        };
        self.repeat(test, body, |this| this.add_to(counter, if rises { 1 } else { -1 }));
    }

    fn bulk_loop(&mut self) {
        let (ty, rises) = (self.choices.pick(INTEGERS), self.choices.chance(60));
        let range = [self.between(8, 12), self.between(38, ELEMENTS - 8)];
        let (distance, filler) = (self.between(-8, 8), self.choices.pick(&[0, -1, 0x0101, 7]));
        self.with_row(ty, |this, element| {
            this.for_range(range, rises, |this, index| {
                let source = this.b.binary(BinaryOp::Add, index, distance);
                let value =
                    if this.choices.chance(60) { this.b.load(ty, element(source)) } else { this.b.int(ty, filler) };
                this.b.store(element(index), value);
            });
        });
    }

    /// Traps, from a place of its own, unless `index` is below `bound`.
    fn require_below(&mut self, index: Value, bound: Value) {
        self.next_line();
        let is_inside = self.b.compare(Cond::Ult, index, bound);
        self.b.trap_unless(is_inside, TrapCause::Index);
    }

    /// A bound for indexes below `end`, which is seldom too low.
    fn bound(&mut self, end: i64) -> Value {
        if self.choices.chance(2 * self.style.risk) { self.between(0, end) } else { self.between(end, ELEMENTS) }
    }

    /// The two sides of a merge, each with a counter of its own.
    fn like_arms(&mut self) {
        let (ty, bound) = (self.choices.pick(INTEGERS), self.bound(40));
        let cursors = [self.between(0, 9), self.between(20, 29)].map(|start| self.b.variable_with("cursor", start));
        let (checks, stores, reloads) = (self.choices.below(3), self.choices.between(0, 2), self.choices.chance(30));
        self.with_row(ty, |this, element| {
            let range = [this.between(0, 2), this.between(5, 9)];
            this.for_range(range, true, |this, out| {
                let [left, right] = cursors.map(|cursor| this.b.read(cursor));
                let [a, b] = [left, right].map(|index| this.b.load(ty, element(index)));
                let (is_less, arms, end) =
                    (this.b.compare(Cond::Slt, a, b), [(); 2].map(|()| this.b.block()), this.b.block());
                this.b.branch(is_less, arms[0], arms[1]);
                for (arm, (cursor, index)) in arms.into_iter().zip(cursors.into_iter().zip([left, right])) {
                    this.b.switch_to(arm);
                    let next = this.with(BinaryOp::Add, index, 1);
                    [next, out].into_iter().take(checks).for_each(|index| this.require_below(index, bound));
                    let mut value = this.b.load(ty, element(next));
                    for store in 0..stores {
                        this.b.store(element(if store == 0 { out } else { index }), value);
                        if reloads != this.choices.chance(10) {
                            value = this.b.load(ty, element(next));
                        }
                    }
                    let wide = this.resize(value, Type::I64);
                    let step = this.with(BinaryOp::And, wide, 1);
                    let moved = if stores == 0 { this.b.binary(BinaryOp::Add, index, step) } else { next };
                    this.b.assign(cursor, moved);
                    this.b.jump(end);
                }
                this.b.switch_to(end);
            });
        });
    }

    /// Two loops over a matrix or a triangle, with a check that may lie under a condition.
    fn nest(&mut self) {
        let ([rows, columns], bound) = ([(); 2].map(|()| self.between(0, 6)), self.bound(42));
        let (zero, rises) = (self.b.zero(Type::I64), self.choices.chance(70));
        self.with_row(Type::I32, |this, element| {
            this.for_range([zero, rows], rises, |this, row| {
                let range = this.choices.pick(&[[zero, columns], [zero, columns], [zero, row], [row, columns]]);
                this.for_range(range, true, |this, column| {
                    let (start, old) =
                        (this.b.binary(BinaryOp::Mul, row, columns), this.b.load(Type::I32, element(column)));
                    let index = this.b.binary(BinaryOp::Add, start, column);
                    let (always, odd) = (this.b.int(Type::I8, 1), this.with(BinaryOp::And, old, 1));
                    let condition = this.choices.pick(&[always, always, odd, column, rows]);
                    this.b.begin_if(condition);
                    let checked = this.choices.pick(&[index, index, start, columns]);
                    this.require_below(checked, bound);
                    let new = this.with(BinaryOp::Add, old, 5);
                    this.b.store(element(index), new);
                    this.b.end_if();
                });
            });
        });
    }

    /// A loop over blocks of a size that is no constant, and one over each block.
    fn blocked_nest(&mut self) {
        let (size, end, bound, zero) =
            (self.between(1, 6), self.between(0, 30), self.bound(36), self.b.zero(Type::I64));
        let block = self.b.variable_with("block", zero);
        self.with_row(Type::I32, |this, element| {
            let test = |this: &mut Self| {
                let now = this.b.read(block);
                this.b.compare(Cond::Slt, now, end)
            };
            let body = |this: &mut Self| {
                let start = this.b.read(block);
                this.for_range([zero, size], true, |this, offset| {
                    let (index, mark) = (this.b.binary(BinaryOp::Add, start, offset), this.resize(offset, Type::I32));
                    this.require_below(index, bound);
                    this.b.store(element(index), mark);
                });
            };
            this.repeat(test, body, |this| {
                let now = this.b.read(block);
                let next = this.b.binary(BinaryOp::Add, now, size);
                this.b.assign(block, next);
            });
        });
    }

    /// A truth value with a tag, that two paths compute and that is tested where they meet.
    fn tagged_test(&mut self) {
        let (shift, tag) = (self.choices.between(0, 8), self.choices.between(0, 3));
        let tagged = |this: &mut Self| {
            let test = this.comparison(0);
            let bit = this.b.convert(UnaryOp::Zext, Type::I64, test);
            let shifted = this.with(BinaryOp::Shl, bit, shift);
            this.with(BinaryOp::Or, shifted, tag)
        };
        let (first, is_other) = (tagged(self), self.comparison(0));
        let truth = self.b.variable_with("truth", first);
        self.b.begin_if(is_other);
        self.log_number(first);
        let second = if self.choices.chance(50) { tagged(self) } else { self.number(Type::I64, 0) };
        self.b.assign(truth, second);
        self.b.end_if();
        let (met, untag) = (self.b.read(truth), self.choices.pick(&[0, shift]));
        let (seen, constant) =
            (self.with(BinaryOp::Sar, met, untag), self.b.int(Type::I64, self.choices.pick(&[tag, 0, 1])));
        let test = self.b.compare(self.choices.pick(Cond::ALL), seen, constant);
        self.b.begin_if(test);
        self.log_number(met);
        self.b.end_if();
    }

    fn passed_functions(&mut self) {
        let Helpers { apply, steps, .. } = self.globals.helpers;
        let [first, second] = [(); 2].map(|()| self.b.function_address(self.choices.pick(&steps)));
        let arguments = [self.between(0, 4), first, second, self.number(Type::I64, 0)];
        self.b.call(apply, &arguments).into_iter().for_each(|result| self.log_number(result));
    }

    fn failure(&mut self) {
        let (index, bound) = (self.between(0, 7), self.bound(8));
        let is_outside = self.b.compare(Cond::Ule, bound, index);
        self.b.begin_if(is_outside);
        self.b.call(self.globals.helpers.fail, &[]);
        self.log_number(index);
        self.b.end_if();
    }
}
