//! Operations on arrays and records. Every access is in range whatever the index.

use shoal_ir_graph::{BinaryOp, Cond, Type as IrType, UnaryOp, Value};

use super::emitter::{Emitter, Place};
use crate::normal::{Equation, Head, Node};
use crate::types::Type;

/// `own` is the equation's scratch space, if it builds a new value.
pub(super) fn compute(
    e: &mut Emitter<'_, '_>,
    node: &Node,
    equation: &Equation,
    operands: &[Value],
    own: Place,
) -> Value {
    let type_of = |position: usize| node[equation.children[position]].ty;
    let (ty, source, last) = (node[equation.results[0]].ty, Place::at(operands[0]), operands.len() - 1);
    match equation.head {
        Head::Part(rank) | Head::Slice { first: rank } => {
            return e.read(ty, source.plus(e.types.part(type_of(0), rank).1));
        }
        Head::IndexOr => {
            let (in_range, zero) = (is_in_range(e, type_of(0), operands[1]), e.b.zero(IrType::I32));
            let index = e.b.select(in_range, operands[1], zero);
            let place = element(e, type_of(0), source, index);
            let found = e.read(ty, place);
            return e.b.select(in_range, found, operands[2]);
        }
        Head::IndexClamped => {
            let index = clamp(e, type_of(0), operands[1]);
            let place = element(e, type_of(0), source, index);
            return e.read(ty, place);
        }
        Head::Aggregate => {
            for (rank, &part) in (0..).zip(operands) {
                let (part_type, offset) = e.types.part(ty, rank);
                e.write(part_type, own.plus(offset), part);
            }
        }
        Head::Repeat => e.fill(type_of(0), own, e.types.length(ty).into(), operands[0]),
        Head::Concat => {
            e.write(type_of(0), own, operands[0]);
            e.write(type_of(1), own.plus(e.size_of(type_of(0))), operands[1]);
        }
        Head::SetField(rank) => {
            e.write(ty, own, operands[0]);
            e.write(type_of(1), own.plus(e.types.part(ty, rank).1), operands[1]);
        }
        Head::Update => {
            e.write(ty, own, operands[0]);
            let (mut array, mut place, mut all_in_range) = (ty, own, None);
            for &index in &operands[1..last] {
                let in_range = is_in_range(e, array, index);
                all_in_range = Some(all_in_range.map_or(in_range, |outer| e.b.binary(BinaryOp::And, outer, in_range)));
                (array, place) = (e.types.part(array, 0).0, element(e, array, place, index));
            }
            e.only_if(all_in_range, |e| e.write(type_of(last), place, operands[last]));
        }
        _ => unreachable!("this head has nothing to do with arrays or records"),
    }
    e.address(own)
}

fn is_in_range(e: &mut Emitter<'_, '_>, array: Type, index: Value) -> Value {
    let length = e.b.int(IrType::I32, e.types.length(array).into());
    e.b.compare(Cond::Ult, index, length)
}

fn clamp(e: &mut Emitter<'_, '_>, array: Type, index: Value) -> Value {
    let (first, last) = (e.b.zero(IrType::I32), e.b.int(IrType::I32, i64::from(e.types.length(array)) - 1));
    let (too_low, too_high) = (e.b.compare(Cond::Slt, index, first), e.b.compare(Cond::Slt, last, index));
    let not_too_high = e.b.select(too_high, last, index);
    e.b.select(too_low, first, not_too_high)
}

fn element(e: &mut Emitter<'_, '_>, array: Type, start: Place, index: Value) -> Place {
    let index = e.b.convert(UnaryOp::Zext, IrType::I64, index);
    e.element(start, index, e.size_of(e.types.part(array, 0).0))
}
