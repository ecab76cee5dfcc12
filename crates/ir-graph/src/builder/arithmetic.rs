//! Constants, addresses and operations without effects.

use std::panic::Location;

use super::{Builder, Value};
use crate::{
    BinaryOp, Cond, DataId, DivideOp, Emit, FloatCond, FuncId, Graph, NodeId, Op, Slot, Stamp, TernaryOp, Type,
    UnaryOp, fold,
};

impl Builder<'_> {
    /// The parameter with this index.
    #[track_caller]
    pub fn param(&mut self, index: usize) -> Value {
        match self.declaration().and_then(|function| function.signature().params().get(index)) {
            Some(&ty) => Value(self.graph.leaf(Op::Param(index as u32), ty), self.owner),
            None => self.poison(format!("there is no parameter {index}")),
        }
    }

    /// An integer or address with the low bits of `value`.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        if !ty.is_int() && ty != Type::Ptr {
            return self.poison(format!("an integer constant cannot be {ty}"));
        }
        Value(self.graph.constant(ty, value), self.owner)
    }

    /// The float nearest to `value`.
    #[track_caller]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        if !ty.is_float() {
            return self.poison(format!("a float constant cannot be {ty}"));
        }
        Value(self.graph.constant(ty, fold::from_float(ty, value)), self.owner)
    }

    /// The value of any type whose bits are all zero: 0, 0.0, null, or a vector of zeros.
    #[track_caller]
    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.uses_float_registers() { Value(self.graph.constant(ty, 0), self.owner) } else { self.int(ty, 0) }
    }

    /// The address of a function.
    #[track_caller]
    pub fn function_address(&mut self, function: FuncId) -> Value {
        if function.index() >= self.symbols().functions().len() {
            return self.poison("the function is not of this module".into());
        }
        Value(self.graph.leaf(Op::FuncAddr(function), Type::Ptr), self.owner)
    }

    /// The address of a data object.
    #[track_caller]
    pub fn data_address(&mut self, data: DataId) -> Value {
        if data.index() >= self.symbols().all_data().len() {
            return self.poison("the data object is not of this module".into());
        }
        Value(self.graph.leaf(Op::DataAddr(data), Type::Ptr), self.owner)
    }

    /// The address of `size` new bytes in the frame, aligned to a power of two up to 16.
    #[track_caller]
    pub fn stack_slot(&mut self, size: u32, align: u32) -> Value {
        if !align.is_power_of_two() || align > 16 {
            return self.poison(format!("a stack slot cannot be aligned to {align}"));
        }
        let slot = self.graph.add_slot(Slot::new(size, align));
        Value(self.graph.leaf(Op::SlotAddr(slot), Type::Ptr), self.owner)
    }

    /// An operation that keeps its operand's type.
    #[track_caller]
    pub fn unary(&mut self, op: UnaryOp, operand: Value) -> Value {
        self.convert(op, self.type_of(operand), operand)
    }

    /// A conversion to `ty`. Extending or truncating an integer to its own type does nothing.
    #[track_caller]
    pub fn convert(&mut self, op: UnaryOp, ty: Type, operand: Value) -> Value {
        let operand = self.resolve(operand);
        let from = self.graph.ty(operand);
        if from == ty && ty.is_int() && matches!(op, UnaryOp::Zext | UnaryOp::Sext | UnaryOp::Trunc) {
            return Value(operand, self.owner);
        }
        if !op.accepts(from, ty) {
            return self.poison(format!("`{}` cannot take {from} to {ty}", op.name()));
        }
        self.compute(Op::Unary(op), ty, &[operand])
    }

    /// An operation on two values.
    #[track_caller]
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let (mut left, mut right) = (self.resolve(left), self.resolve(right));
        let ty = self.graph.ty(left);
        if !op.accepts(ty, self.graph.ty(right)) {
            return self.poison(format!("`{}` cannot take {ty} and {}", op.name(), self.graph.ty(right)));
        }
        if op.is_commutative() && self.graph.as_const(left).is_some() {
            (left, right) = (right, left);
        }
        self.compute(Op::Binary(op), ty, &[left, right])
    }

    /// A wrapping [`BinaryOp::Add`], `Sub` or `Mul`, and then 1 if the exact result does not fit, else 0.
    ///
    /// With a branch on the second, the two are one instruction and a jump.
    #[track_caller]
    pub fn binary_overflowing(&mut self, op: BinaryOp, is_signed: bool, left: Value, right: Value) -> (Value, Value) {
        let overflows = match BinaryOp::ALL.iter().find(|test| test.overflow_of() == Some((op, is_signed))) {
            Some(&test) => self.binary(test, left, right),
            None => self.poison(format!("`{}` has no test for overflow", op.name())),
        };
        (self.binary(op, left, right), overflows)
    }

    /// The sum of two integers and the lowest bit of a third, and then the carry out of it, 1 or 0.
    #[track_caller]
    pub fn add_carrying(&mut self, left: Value, right: Value, carry: Value) -> (Value, Value) {
        (self.ternary(TernaryOp::AddCarrying, left, right, carry), self.ternary(TernaryOp::Carry, left, right, carry))
    }

    /// The low and the high half of a product, which take one multiplication.
    #[track_caller]
    pub fn multiply_wide(&mut self, is_signed: bool, left: Value, right: Value) -> (Value, Value) {
        let high = if is_signed { BinaryOp::MulHighSigned } else { BinaryOp::MulHighUnsigned };
        (self.binary(BinaryOp::Mul, left, right), self.binary(high, left, right))
    }

    /// An operation on three values of one type.
    #[track_caller]
    pub fn ternary(&mut self, op: TernaryOp, first: Value, second: Value, third: Value) -> Value {
        let ty = self.type_of(first);
        if !op.accepts(ty) {
            return self.poison(format!("`{}` cannot take {ty}", op.name()));
        }
        let inputs = [
            self.resolve(first),
            self.typed(second, ty, "the second operand"),
            self.typed(third, ty, "the third operand"),
        ];
        self.compute(Op::Ternary(op), ty, &inputs)
    }

    /// Divides two integers, no earlier than here. To trap on a zero divisor, use [`Self::trap_unless`] first.
    #[track_caller]
    pub fn divide(&mut self, op: DivideOp, dividend: Value, divisor: Value) -> Value {
        let ty = self.type_of(dividend);
        if !ty.is_int() {
            return self.poison(format!("`{}` cannot take {ty}", op.name()));
        }
        let inputs = [self.here.control, self.resolve(dividend), self.typed(divisor, ty, "the divisor")];
        self.compute(Op::Divide(op), ty, &inputs)
    }

    /// Compares two integers or addresses, giving an `i8` 1 or 0.
    #[track_caller]
    pub fn compare(&mut self, cond: Cond, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        if !ty.is_int() && ty != Type::Ptr {
            return self.poison(format!("`{}` cannot take {ty}", cond.name()));
        }
        let (mut left, mut right) = (self.resolve(left), self.typed(right, ty, "the right operand of a comparison"));
        if matches!(cond, Cond::Eq | Cond::Ne) && self.graph.as_const(left).is_some() {
            (left, right) = (right, left);
        }
        self.compute(Op::Compare(cond), Type::I8, &[left, right])
    }

    /// Compares two floats, giving an `i8` 1 or 0.
    #[track_caller]
    pub fn float_compare(&mut self, cond: FloatCond, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        if !ty.is_float() {
            return self.poison(format!("`{}` cannot take {ty}", cond.name()));
        }
        let inputs = [self.resolve(left), self.typed(right, ty, "the right operand of a comparison")];
        self.compute(Op::FloatCompare(cond), Type::I8, &inputs)
    }

    /// An `i8` 1 if `value` is not 0, 0.0 or null, else 0. Conditions of every type are read this way.
    #[track_caller]
    pub fn truth(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if let Op::Compare(_) | Op::FloatCompare(_) = self.graph.op(self.resolve(value)) {
            return value;
        }
        let zero = self.zero(ty);
        if ty.is_float() { self.float_compare(FloatCond::Ne, value, zero) } else { self.compare(Cond::Ne, value, zero) }
    }

    /// One of two values, both already computed.
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let (condition, ty) = (self.truth(condition), self.type_of(if_true));
        let (a, b) = (self.resolve(if_true), self.typed(if_false, ty, "the second arm of a select"));
        self.compute(Op::Select, ty, &[self.resolve(condition), a, b])
    }

    /// The same value, with the front end's promise that here it lies in `stamp`.
    #[track_caller]
    pub fn assume(&mut self, value: Value, stamp: Stamp) -> Value {
        let node = self.typed(value, stamp.ty(), "a refined value");
        if matches!(self.graph.op(node), Op::Refine(known) if self.graph.stamp(known).is_subset_of(stamp)) {
            return value;
        }
        let op = Op::Refine(self.graph.intern_stamp(stamp));
        let refined = self.share(op, stamp.ty(), &[self.here.control, node]);
        self.here.bindings = self.ssa.refine(&mut self.graph, self.here.bindings, node, refined);
        Value(refined, self.owner)
    }

    /// The same address, with the promise that here it is not null.
    ///
    /// Use it wherever a value that may be null becomes one that may not: it is what keeps a load with
    /// [`super::Address::always_valid`] below the test.
    #[track_caller]
    pub fn assume_non_null(&mut self, address: Value) -> Value {
        let node = self.resolve(address);
        match self.graph.op(node) {
            Op::DataAddr(_) | Op::FuncAddr(_) | Op::SlotAddr(_) => address,
            _ if self.graph.allocation_of(node).is_some() => address,
            _ => self.assume(address, Stamp::non_null()),
        }
    }

    #[track_caller]
    pub(super) fn compute(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> Value {
        let node = Call { builder: self, caller: Location::caller() }.value(op, ty, inputs);
        Value(node, self.owner)
    }
}

/// One call by the front end, which the verifier names for each node that it adds.
pub(super) struct Call<'a, 'm> {
    pub(super) builder: &'a mut Builder<'m>,
    pub(super) caller: &'static Location<'static>,
}

impl Emit for Call<'_, '_> {
    fn graph(&mut self) -> &mut Graph {
        &mut self.builder.graph
    }

    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.builder.add_for(self.caller, op, ty, inputs)
    }

    fn share(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.builder.share_for(self.caller, op, ty, inputs)
    }
}
