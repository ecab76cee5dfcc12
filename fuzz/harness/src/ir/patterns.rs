//! Shapes that chance alone would seldom make, each aimed at one family of optimizations.

use shoal_ir_graph::{Address, AliasClass, BinaryOp, Cond, Data, DataId, Module, Type, Value, Variable, fold};

use super::expression::bits_of;
use super::memory::{FIELDS, RECORD_BYTES, field};
use super::{Body, NUMBERS, Sort};

/// How many boundary values each type has.
const BOUNDARIES: i64 = 12;
const BOUNDARY_CLASS: AliasClass = AliasClass::new(5);

/// A row of boundary values for each of [`NUMBERS`], in eight bytes each. It is writable, so that no pass knows them.
pub(super) fn boundary_table(module: &mut Module) -> DataId {
    let row = |&ty: &Type| -> [i64; BOUNDARIES as usize] {
        let (least, most, half) = (ty.min_signed(), ty.max_signed(), 1 << (ty.bits() / 2));
        if ty.is_int() {
            return [0, 1, -1, least, most, least + 1, most - 1, 7, -8, half, half / 2 - 1, -half / 2];
        }
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        [0.0, -0.0, nan, infinity, -infinity, 1.0, -1.0, 0.5, -2.5, 1e19, -3e9, 1e-40].map(|x| fold::from_float(ty, x))
    };
    let bytes: Vec<u8> = NUMBERS.iter().flat_map(row).flat_map(i64::to_le_bytes).collect();
    module.add_data(Data::new("boundaries", bytes).writable().exported())
}

impl Body<'_> {
    /// An integer with the value of `value`, of which no pass knows anything.
    pub(super) fn hidden(&mut self, value: Value) -> Value {
        let table = Address::new(self.b.data_address(self.globals.boundaries), BOUNDARY_CLASS);
        let zero = self.b.load(self.b.type_of(value), table);
        self.b.binary(BinaryOp::Xor, value, zero)
    }

    pub(super) fn log_number(&mut self, value: Value) {
        let bits = bits_of(&mut self.b, value);
        self.globals.log(&mut self.b, bits);
    }

    /// Runs `body` a few times, with the number of the trip.
    pub(super) fn trips(&mut self, count: i64, body: impl FnOnce(&mut Self, Value)) {
        let (zero, count) = (self.b.zero(Type::I64), self.b.int(Type::I64, count));
        let trip = self.b.variable_with("trip", zero);
        let test = |this: &mut Self| {
            let now = this.b.read(trip);
            this.b.compare(Cond::Slt, now, count)
        };
        let body = |this: &mut Self| {
            let now = this.b.read(trip);
            body(this, now);
        };
        self.repeat(test, body, |this| this.add_to(trip, 1));
    }

    /// Logs expressions and tests of a variable that goes through every boundary value.
    pub(super) fn sweep_boundaries(&mut self) {
        if !self.loops.is_empty() {
            return self.assignment();
        }
        let ty = self.choices.pick(NUMBERS);
        let row = NUMBERS.iter().position(|&other| other == ty).unwrap_or(0) as i32 * 8 * BOUNDARIES as i32;
        let table = Address::new(self.b.data_address(self.globals.boundaries), BOUNDARY_CLASS).offset(row);
        self.trips(BOUNDARIES, |this, trip| {
            let outer = std::mem::take(&mut this.variables);
            let mixed = this.with(BinaryOp::Xor, trip, 3);
            for index in [mixed, trip] {
                let value = this.b.load(ty, table.index(index, 8));
                this.declare(Sort::Number(ty), value);
            }
            let focus = this.focus.replace(ty);
            for _ in 0..this.choices.between(1, 4) {
                let depth = this.choices.below(3);
                this.probe(ty, depth);
            }
            for _ in 0..this.choices.between(0, 4) {
                this.near_identity(ty);
            }
            this.focus = focus;
            this.variables.splice(0..0, outer);
        });
    }

    /// Logs one operation with a constant for which it does nothing, or nearly nothing.
    fn near_identity(&mut self, ty: Type) {
        let (op, value) = (self.operator(ty), self.number(ty, 0));
        let constant = if ty.is_float() {
            self.b.float(ty, self.choices.pick(&[0.0, -0.0, 0.0, 1.0, -1.0, 2.0]))
        } else {
            self.b.int(ty, self.choices.pick(&[0, 1, -1, 2, ty.min_signed(), ty.bits().into()]))
        };
        let (left, right) = if self.choices.chance(30) { (constant, value) } else { (value, constant) };
        let result = self.b.binary(op, left, right);
        self.log_number(result);
    }

    /// Logs an expression, under this many tests.
    fn probe(&mut self, ty: Type, tests: usize) {
        if tests == 0 {
            let depth = self.choices.pick(&[1, 1, 2]);
            let value = self.number(ty, depth);
            return self.log_number(value);
        }
        let [yes, no] = [(); 2].map(|()| self.b.block());
        let arms = if self.choices.chance(50) { [no, yes] } else { [yes, no] };
        self.branch(1, arms[0], arms[1]);
        self.b.switch_to(yes);
        self.probe(ty, tests - 1);
        self.b.jump(no);
        self.b.switch_to(no);
    }

    /// Touches one place twice, and in between does something that may touch it too.
    pub(super) fn sandwich(&mut self) {
        let callee = (!self.callees.is_empty() && self.choices.chance(60)).then(|| self.choices.pick(self.callees));
        let depth = self.b.int(Type::I64, 1);
        let arguments = callee.as_ref().map(|callee| self.arguments(callee, depth)).unwrap_or_default();
        let sorts = callee.iter().flat_map(|callee| &callee.params).copied();
        let mut shared: Vec<(Sort, Value)> = sorts.zip(arguments.iter().copied()).collect();
        shared.retain(|argument| matches!(argument.0, Sort::Record | Sort::Scratch));

        let wanted = self.choices.pick(&self.style.numbers);
        let (ty, place) = if shared.is_empty() {
            self.place(wanted, 0)
        } else {
            let (sort, base) = self.choices.pick(&shared);
            self.place_in(sort, base, wanted)
        };
        let before = self.touch(ty, place);
        match callee {
            Some(callee) => drop(self.b.call(callee.id, &arguments)),
            None if self.choices.chance(50) => self.block(),
            None => self.store(),
        }
        let after = self.touch(ty, place);
        before.into_iter().chain(after).for_each(|value| self.log_number(value));
    }

    /// Stores, or else gives what it loads.
    fn touch(&mut self, ty: Type, place: Address) -> Option<Value> {
        if self.choices.chance(50) {
            return Some(self.b.load(ty, place));
        }
        let value = self.number(ty, 1);
        self.b.store(place, value);
        None
    }

    /// The body of a function that does just one thing to memory, so that its summary says little.
    pub(super) fn one_effect(&mut self) {
        let effects: [fn(&mut Self); 4] = [Self::store, Self::copy, Self::call_c, Self::call];
        self.choices.pick(&effects)(self);
        let result = self.number(Type::I64, 1);
        self.b.ret(Some(result));
    }

    /// Sets a variable on several paths, mostly to constants, and tests it where they meet.
    pub(super) fn flag(&mut self) {
        let ty = self.choices.pick(&[Type::I64, Type::I8, Type::I32]);
        let (unset, end) = (self.b.zero(ty), self.b.block());
        let flag = self.b.variable_with("flag", unset);
        for _ in 0..self.choices.between(1, 3) {
            let [set, on] = [(); 2].map(|()| self.b.block());
            self.branch(0, set, on);
            self.b.switch_to(set);
            self.scoped(Self::small_statement);
            let value =
                if self.choices.chance(25) { self.number(ty, 1) } else { self.b.int(ty, self.choices.between(-1, 2)) };
            self.b.assign(flag, value);
            self.b.jump(end);
            self.b.switch_to(on);
        }
        self.b.jump(end);
        self.b.switch_to(end);
        let (value, constant) = (self.b.read(flag), self.b.int(ty, self.choices.between(0, 1)));
        let test = self.b.compare(self.choices.pick(Cond::ALL), value, constant);
        self.b.begin_if(test);
        self.scoped(|this| {
            this.declare(Sort::Number(ty), value);
            this.store();
            this.statements(40);
        });
        self.b.end_if();
        self.declare(Sort::Number(ty), value);
    }

    /// A few objects that nothing else sees, which are swapped, replaced and changed in branches and loops.
    pub(super) fn private_objects(&mut self) {
        let objects = [(); 2].map(|()| {
            let object = self.new_object();
            self.b.variable_with("object", object)
        });
        let leaks = usize::from(self.choices.chance(40));
        self.object_steps(objects, 2, leaks);
        for object in objects {
            let value = self.object_field(object);
            self.log_number(value);
        }
    }

    fn new_object(&mut self) -> Value {
        let (object, value) = (self.b.allocate(RECORD_BYTES), self.number(Type::I64, 1));
        self.b.store(field(object, FIELDS[0]), value);
        object
    }

    fn object_field(&mut self, object: Variable) -> Value {
        let object = self.b.read(object);
        self.b.load(Type::I64, field(object, FIELDS[self.choices.pick(&[0, 0, 0, 2])]))
    }

    fn object_steps(&mut self, objects: [Variable; 2], depth: usize, leaks: usize) {
        for _ in 0..self.choices.between(1 + depth as i64 / 2, 2 + depth as i64) {
            let [target, other] = if self.choices.chance(50) { objects } else { [objects[1], objects[0]] };
            let (old, open) = (self.b.read(target), depth.min(1));
            match self.choices.weighted(&[
                (3, 0),
                (3, 1),
                (3, 2),
                (2 * leaks, 3),
                (2 * leaks, 4),
                (7 * open, 5),
                (2 * open, 6),
            ]) {
                step @ (0 | 1) => {
                    let object = if step == 0 { old } else { self.b.allocate(RECORD_BYTES) };
                    let (seen, added) = (self.object_field(other), self.number(Type::I64, 0));
                    let sum = self.b.binary(BinaryOp::Add, seen, added);
                    self.b.store(field(object, FIELDS[self.choices.pick(&[0, 0, 0, 2])]), sum);
                    self.b.assign(target, object);
                }
                2 => self.b.assign(other, old),
                3 => self.publish(old),
                4 => {
                    let stranger = self.address(Sort::Record, 0);
                    self.b.assign(target, stranger);
                }
                5 => {
                    let (any, bit) = (self.number(Type::I64, 0), self.choices.between(0, 2));
                    let test = self.with(BinaryOp::And, any, 1 << bit);
                    self.b.begin_if(test);
                    self.object_steps(objects, depth - 1, leaks);
                    self.b.end_if();
                }
                _ => self.trips(3, |this, _| this.object_steps(objects, depth - 1, leaks)),
            }
        }
    }
}
