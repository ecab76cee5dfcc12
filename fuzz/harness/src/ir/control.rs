//! Statements: branches, switches, loops and tangles of jumps.

use shoal_ir_graph::{BinaryOp, Block, Cond, TrapCause, Type, Value, Variable};

use super::{Body, INTEGERS, Sort};

pub(super) const STATEMENT_KINDS: usize = 31;
const MAX_NESTING: usize = 4;

type Statement<'a> = fn(&mut Body<'a>);

impl<'a> Body<'a> {
    /// Makes one statement after another, each with this chance in a hundred.
    pub(super) fn statements(&mut self, percent: usize) {
        let mut first = true;
        while self.budget > 0 {
            let mark = self.choices.mark();
            if !self.choices.chance(if std::mem::take(&mut first) { 95 } else { percent }) {
                break;
            }
            self.budget -= 1;
            self.next_line();
            self.statement();
            self.choices.end_span(mark);
        }
    }

    fn statement(&mut self) {
        let open = usize::from(self.nesting < MAX_NESTING);
        let has = |sort| usize::from(self.style.sorts.contains(&sort));
        let mut kinds: [(usize, Statement<'a>); STATEMENT_KINDS] = [
            (12, Self::assignment),
            (4, Self::declaration),
            (12, Self::store),
            (3, Self::log),
            (8 * open, Self::if_else),
            (5 * open, Self::counted_loop),
            (4 * open, Self::array_loop),
            (2 * open, Self::switch),
            (4 * open, Self::equality_chain),
            (open, Self::tangle),
            (open, Self::twin_cycles),
            (3 * open * has(Sort::MaybeRecord), Self::null_test),
            (open * has(Sort::MaybeRecord), Self::list_walk),
            (2 * has(Sort::MaybeRecord), Self::relink),
            (5 * has(Sort::Scratch), Self::copy),
            (3, Self::early_exit),
            (2, Self::atomic),
            (4 * usize::from(self.style.faulting > 0), Self::wild_access),
            (4, Self::call),
            (2, Self::recurse),
            (1, Self::call_c),
            (5 * open, Self::sweep_boundaries),
            (6 * open, Self::sandwich),
            (5 * open, Self::private_objects),
            (5 * open, Self::flag),
            (10 * usize::from(self.loops.len() < 2), Self::checked_loop),
            (2 * open, Self::address_loop),
            (12 * usize::from(self.loops.is_empty()), Self::whole_idiom),
            (7 * usize::from(self.loops.is_empty()), Self::overlapping_accesses),
            (8 * usize::from(self.loops.is_empty()), Self::element_loop),
            (3 * usize::from(self.loops.is_empty()), Self::vector_work),
        ];
        kinds.iter_mut().zip(self.style.emphasis).skip(1).for_each(|(kind, emphasis)| kind.0 *= emphasis);
        self.choices.weighted(&kinds)(self);
    }

    pub(super) fn block(&mut self) {
        self.scoped(|body| body.statements(55));
    }

    pub(super) fn assignment(&mut self) {
        let (variable, sort) = self.choices.pick_recent(&self.variables);
        let mut value = self.value(sort, 2);
        if let Sort::Number(ty) = sort
            && self.choices.chance(60)
        {
            let (op, old) = (self.operator(ty), self.b.read(variable));
            value = self.b.binary(op, old, value);
        }
        self.b.assign(variable, value);
    }

    fn log(&mut self) {
        let (variable, sort) = self.choices.pick_recent(&self.variables);
        let value = self.b.read(variable);
        let summary = self.summarize(sort, value);
        self.globals.log(&mut self.b, summary);
    }

    /// Fills `arm` with statements, and goes on to `end`.
    fn arm(&mut self, arm: Block, end: Block) {
        self.b.switch_to(arm);
        self.block();
        self.b.jump(end);
    }

    fn if_else(&mut self) {
        let [yes, no, end] = [(); 3].map(|()| self.b.block());
        let has_else = self.choices.chance(45);
        self.branch(2, yes, if has_else { no } else { end });
        self.arm(yes, end);
        if has_else {
            self.arm(no, end);
        }
        self.b.switch_to(end);
    }

    fn early_exit(&mut self) {
        let [leave, stay] = [(); 2].map(|()| self.b.block());
        self.branch(1, leave, stay);
        self.b.switch_to(leave);
        if self.choices.chance(self.style.risk) {
            self.b.trap(self.choices.pick(&[TrapCause::Unreachable, TrapCause::Length, TrapCause::Index]));
        } else if !self.loops.is_empty() && !self.choices.chance(15) {
            let targets = self.choices.pick_recent(&self.loops);
            self.b.jump(self.choices.pick(&targets));
        } else {
            self.finish();
        }
        self.b.switch_to(stay);
    }

    /// A key, and distinct constants that it may well equal.
    fn keys(&mut self) -> (Value, Vec<i64>) {
        let ty = self.choices.pick(INTEGERS);
        let (any, base) = (self.number(ty, 1), self.choices.integer());
        let low = self.with(BinaryOp::And, any, 7);
        let near = self.with(BinaryOp::Add, low, base);
        let mut keys = Vec::new();
        for _ in 0..self.choices.between(2, 14) {
            let key = if self.choices.chance(10) {
                self.choices.integer()
            } else {
                base.wrapping_add(self.choices.between(-1, 8))
            };
            if !keys.contains(&ty.wrap(key)) {
                keys.push(ty.wrap(key));
            }
        }
        (self.choices.pick(&[near, near, any]), keys)
    }

    fn switch(&mut self) {
        let (key, keys) = self.keys();
        let arms: Vec<Block> = (0..self.choices.between(2, 6)).map(|_| self.b.block()).collect();
        let cases: Vec<(i64, Block)> = keys.into_iter().map(|key| (key, self.choices.pick(&arms))).collect();
        self.b.switch(key, &cases, arms[0]);
        for pair in arms.windows(2) {
            self.b.switch_to(pair[0]);
            self.scoped(Self::small_statement);
            self.b.jump(if self.choices.chance(20) { pair[1] } else { arms[arms.len() - 1] });
        }
        self.b.switch_to(arms[arms.len() - 1]);
    }

    pub(super) fn small_statement(&mut self) {
        if self.choices.chance(20) { self.statements(30) } else { self.assignment() }
    }

    fn equality_chain(&mut self) {
        let ((key, mut keys), end) = (self.keys(), self.b.block());
        if self.choices.chance(20) {
            keys.push(self.choices.pick(&keys));
        }
        let (mut arm, noise) = (self.b.block(), self.choices.pick(&[0, 0, 1, 4]));
        for (index, &constant) in keys.iter().enumerate() {
            let (constant, next) = (self.b.int(self.b.type_of(key), constant), self.b.block());
            let cond = self.choices.weighted(&[(12, Cond::Eq), (3, Cond::Ne), (noise / 4, Cond::Slt)]);
            let tested = if self.choices.chance(3 * noise) { self.number(self.b.type_of(key), 0) } else { key };
            let test = self.b.compare(cond, tested, constant);
            if cond == Cond::Ne {
                self.b.branch(test, next, arm)
            } else {
                self.b.branch(test, arm, next)
            }
            if index + 1 == keys.len() || !self.choices.chance(5 * noise) {
                self.b.switch_to(arm);
                self.scoped(Self::small_statement);
                self.b.jump(end);
                arm = self.b.block();
            }
            self.b.switch_to(next);
            if self.choices.chance(noise) {
                self.scoped(Self::store);
            }
        }
        self.b.jump(end);
        self.b.switch_to(end);
    }

    /// A loop whose `test` comes first or last, and whose `step` follows the body.
    pub(super) fn repeat(
        &mut self,
        test: impl Fn(&mut Self) -> Value,
        body: impl FnOnce(&mut Self),
        step: impl FnOnce(&mut Self),
    ) {
        let (header, [first, last, end]) = (self.b.loop_header(), [(); 3].map(|()| self.b.block()));
        let is_rotated = self.choices.chance(20);
        if is_rotated {
            let is_entered = test(self);
            self.b.branch(is_entered, header, end);
            self.b.switch_to(header);
        } else {
            self.b.jump(header);
            self.b.switch_to(header);
            let goes_on = test(self);
            self.b.branch(goes_on, first, end);
            self.b.switch_to(first);
        }
        self.loops.push([last, end]);
        self.scoped(body);
        self.loops.pop();
        self.b.jump(last);
        self.b.switch_to(last);
        step(self);
        if is_rotated {
            let goes_on = test(self);
            self.b.branch(goes_on, header, end);
        } else {
            self.b.jump(header);
        }
        self.b.seal(header);
        self.b.switch_to(end);
    }

    pub(super) fn add_to(&mut self, variable: Variable, step: i64) {
        let old = self.b.read(variable);
        let new = self.with(BinaryOp::Add, old, step);
        self.b.assign(variable, new);
    }

    /// Counts from `start` while `cond` holds of the counter and `bound`, in that order unless it counts down.
    fn count(&mut self, [start, bound]: [Value; 2], cond: Cond, step: i64, array: Option<(Value, Type)>) {
        let (ty, counter) = (self.b.type_of(start), self.b.variable_with("counter", start));
        self.counters.push((counter, array));
        let test = |body: &mut Self| {
            let now = body.b.read(counter);
            if step > 0 { body.b.compare(cond, now, bound) } else { body.b.compare(cond, bound, now) }
        };
        let body = |body: &mut Self| {
            if array.is_some() {
                body.store();
            }
            body.statements(60);
        };
        self.repeat(test, body, |body| body.add_to(counter, step));
        self.counters.pop();
        if self.choices.chance(30) {
            self.variables.push((counter, Sort::Number(ty)));
        }
    }

    /// A few trips, which may end at the edge of the counter's type or cross it.
    fn counted_loop(&mut self) {
        let ty = self.choices.pick(&[Type::I64, Type::I64, Type::I64, Type::I32, Type::I8]);
        let step = self.choices.pick(&[1, 1, 1, -1, -1, 2, 3, -2, 7]);
        let trips = if self.choices.chance(60) { self.number(ty, 0) } else { self.constant(ty) };
        let trips = self.with(BinaryOp::And, trips, if self.counters.is_empty() { 15 } else { 3 });
        let distance = self.with(BinaryOp::Mul, trips, step);
        let start = match self.choices.below(6) {
            0..=2 => self.b.zero(ty),
            3 => self.number(ty, 0),
            4 => self.constant(ty),
            _ => {
                let edge =
                    self.b.int(ty, self.choices.pick(&[ty.max_signed(), -1]).wrapping_add(self.choices.between(-2, 2)));
                self.b.binary(BinaryOp::Sub, edge, distance)
            }
        };
        let bound = self.b.binary(BinaryOp::Add, start, distance);
        let cond = self.choices.weighted(&[(8, Cond::Slt), (3, Cond::Sle), (2, Cond::Ne), (2, Cond::Ult)]);
        if cond != Cond::Sle {
            return self.count([start, bound], cond, step, None);
        }
        // The loop would never end if its counter wrapped.
        let beyond = self.with(BinaryOp::Add, bound, step);
        let ends =
            if step > 0 { self.b.compare(Cond::Slt, bound, beyond) } else { self.b.compare(Cond::Slt, beyond, bound) };
        self.b.begin_if(ends);
        self.scoped(|body| body.count([start, bound], cond, step, None));
        self.b.end_if();
    }

    /// Over an array, up or down, perhaps one step too far.
    fn array_loop(&mut self) {
        let ty = self.element_type();
        let array = self.address(Sort::Array(ty), 0);
        let (mut first, mut length) = (self.b.int(Type::I64, self.choices.pick(&[0, 0, 1, 5])), self.length(array));
        if self.choices.chance(30) {
            let any = self.number(Type::I64, 0);
            length = self.with(BinaryOp::And, any, if self.style.risk > 0 { 15 } else { 7 });
        }
        if self.style.risk > 0 && self.choices.chance(25 + self.style.risk) {
            match self.choices.below(3) {
                0 => {
                    let any = self.number(Type::I64, 0);
                    let low = self.with(BinaryOp::And, any, 3);
                    first = self.with(BinaryOp::Sub, low, 2);
                }
                1 => length = self.with(BinaryOp::Add, length, 1),
                _ => length = self.number(Type::I64, 0),
            }
        }
        let (last, step) = (self.with(BinaryOp::Sub, length, 1), self.choices.pick(&[1, 1, 1, 2, 3]));
        match self.choices.below(4) {
            0 | 1 => self.count([first, length], Cond::Slt, step, Some((array, ty))),
            2 => self.count([first, last], Cond::Sle, step, Some((array, ty))),
            _ => self.count([last, first], Cond::Sle, -step, Some((array, ty))),
        }
    }

    /// Two variables that go through a loop alike, or differ in one detail.
    fn twin_cycles(&mut self) {
        let ty = self.choices.pick(&self.style.numbers);
        let (op, start, step) = (self.operator(ty), self.number(ty, 0), self.number(ty, 0));
        let (mut other_op, mut other_start, mut other_step) = (op, start, step);
        let difference = self.choices.below(7);
        match difference {
            1 => other_op = self.operator(ty),
            2 => other_start = self.number(ty, 0),
            3 => other_step = self.number(ty, 0),
            _ => {}
        }
        let twins = [start, other_start].map(|value| self.b.variable_with("twin", value));
        let trips = self.b.int(Type::I64, self.choices.between(2, 9));
        let left = self.b.variable_with("left", trips);
        self.repeat(
            |body| body.b.read(left),
            |body| body.statements(30),
            |body| {
                let [a, b] = twins.map(|twin| body.b.read(twin));
                let (a, b) = if difference == 4 { (b, a) } else { (a, b) };
                let (b, other_step) = if difference == 5 { (other_step, b) } else { (b, other_step) };
                let next = [body.b.binary(op, a, step), body.b.binary(other_op, b, other_step)];
                twins.into_iter().zip(next).for_each(|(twin, value)| body.b.assign(twin, value));
                body.add_to(left, -1);
            },
        );
        self.variables.extend(twins.map(|twin| (twin, Sort::Number(ty))));
    }

    /// Labels that jump to one another until their fuel runs out. Most such cycles have several entries.
    fn tangle(&mut self) {
        // The builder takes a label to be reachable, so it could not jump to the header of a dead loop.
        if !self.b.is_reachable() {
            return;
        }
        let (labels, end): (Vec<Block>, _) =
            ((0..self.choices.between(2, 4)).map(|_| self.b.label()).collect(), self.b.block());
        let hops = self.b.int(Type::I32, self.choices.between(1, 8));
        let fuel = self.b.variable_with("fuel", hops);
        self.branch(0, labels[0], labels[1]);
        for &label in &labels {
            self.b.switch_to(label);
            self.scoped(Self::small_statement);
            self.add_to(fuel, -1);
            let (left, on) = (self.b.read(fuel), self.b.block());
            self.b.branch(left, on, end);
            self.b.switch_to(on);
            let (yes, no) = (self.choices.pick(&labels), self.choices.pick(&labels));
            self.branch(0, yes, no);
        }
        labels.into_iter().for_each(|label| self.b.seal(label));
        self.b.switch_to(end);
    }

    /// Goes on with `pointer`, which has just been found not to be null.
    fn with_record(&mut self, pointer: Value) -> Value {
        let record = self.b.assume_non_null(pointer);
        self.declare(Sort::Record, record);
        self.log();
        self.statements(40);
        record
    }

    fn null_test(&mut self) {
        let pointer = self.address(Sort::MaybeRecord, 0);
        self.b.begin_if(pointer);
        self.scoped(|body| _ = body.with_record(pointer));
        self.b.end_if();
    }

    fn list_walk(&mut self) {
        let (first, most) = (self.address(Sort::MaybeRecord, 0), self.b.int(Type::I64, 5));
        let (cursor, left) = (self.b.variable_with("cursor", first), self.b.variable_with("left", most));
        self.repeat(
            |body| body.b.read(left),
            |body| {
                let (pointer, on) = (body.b.read(cursor), body.b.block());
                body.b.branch(pointer, on, body.loops[body.loops.len() - 1][1]);
                body.b.switch_to(on);
                let record = body.with_record(pointer);
                let next = body.next_of(record);
                body.b.assign(cursor, next);
            },
            |body| body.add_to(left, -1),
        );
    }
}
