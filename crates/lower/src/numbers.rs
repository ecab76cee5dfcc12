//! Conversions between a number's forms: as an expression's value, in memory, and as an argument.

use shoal_ir_graph::{BinaryOp, Builder, Cond, Type as Machine, UnaryOp, Value};
use shoal_sema::{Number, Type};

use crate::layout::in_memory;

/// The bits that are stored for `value` in a place of type `ty`.
pub(crate) fn to_memory(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    let (from, to) = (b.type_of(value), in_memory(ty));
    if from == to {
        value
    } else if to.is_float() {
        b.convert(if from.is_float() { UnaryOp::FloatConvert } else { UnaryOp::SignedToFloat }, to, value)
    } else if ty.number() == Some(Number::Bool) {
        let bit = low_bit(b, value);
        b.convert(UnaryOp::Trunc, to, bit)
    } else {
        b.convert(UnaryOp::Trunc, to, value)
    }
}

/// The value of the bits `stored` in a place of type `ty`.
pub(crate) fn from_memory(b: &mut Builder<'_>, stored: Value, ty: Type) -> Value {
    match ty.number() {
        None | Some(Number::I64 | Number::F64) => stored,
        Some(Number::F32) => b.convert(UnaryOp::FloatConvert, Machine::F64, stored),
        Some(Number::I8 | Number::I16 | Number::I32) => b.convert(UnaryOp::Sext, Machine::I64, stored),
        Some(Number::Bool | Number::U8 | Number::U16 | Number::U32) => b.convert(UnaryOp::Zext, Machine::I64, stored),
        _ => crate::from_newer_sema(),
    }
}

/// What is read back after storing `value` as `ty`.
pub(crate) fn narrow(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    if ty.number() == Some(Number::Bool) {
        return low_bit(b, value);
    }
    let stored = to_memory(b, value, ty);
    from_memory(b, stored, ty)
}

/// `value` as it is passed for a parameter of type `ty`, extended as C expects.
pub(crate) fn to_argument(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    if ty.number().is_some_and(Number::is_float) { to_memory(b, value, ty) } else { narrow(b, value, ty) }
}

/// `to(value)`, the conversion written as a call. A float goes toward zero and saturates at the limits of `to`.
pub(crate) fn convert(b: &mut Builder<'_>, value: Value, to: Number) -> Value {
    if to.is_float() || !b.type_of(value).is_float() {
        return narrow(b, value, Type::of_number(to));
    }
    let whole = b.convert(UnaryOp::FloatToSigned, Machine::I64, value);
    if to == Number::I64 {
        return whole;
    }
    let (least, greatest) = (b.int(Machine::I64, to.limits().0), b.int(Machine::I64, to.limits().1));
    let (is_below, is_above) = (b.compare(Cond::Slt, whole, least), b.compare(Cond::Slt, greatest, whole));
    let capped = b.select(is_above, greatest, whole);
    b.select(is_below, least, capped)
}

fn low_bit(b: &mut Builder<'_>, value: Value) -> Value {
    let one = b.int(Machine::I64, 1);
    b.binary(BinaryOp::And, value, one)
}
