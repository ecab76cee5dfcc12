//! Values of abstract types. Each is the address of a [cell](crate::layout), whose size the glue in C supplies.

use shoal_ir_graph::{BinaryOp, Data, Type as IrType, Value};

use super::DATA;
use super::emitter::{Emitter, Place};
use crate::c::heptc::HeptcNames;
use crate::types::{Shape, Type};

/// The size of so many cells, as an `i64`.
fn bytes(e: &mut Emitter<'_, '_>, count: u64) -> Value {
    let declare = || e.b.module().add_data(Data::import(HeptcNames(e.program).cell_size()));
    let symbol = *e.unit.cell_size.get_or_insert_with(declare);
    let address = e.b.data_address(symbol);
    let (size, count) = (e.b.load(IrType::I64, Place::at(address).access().immutable()), e.word(count));
    e.b.binary(BinaryOp::Mul, size, count)
}

/// The cell that lies `count` after `first`.
pub(super) fn skip(e: &mut Emitter<'_, '_>, first: Value, count: u64) -> Value {
    let distance = bytes(e, count);
    e.b.binary(BinaryOp::PtrAdd, first, distance)
}

/// The cell that lies an `i64` index times `count` after `first`.
pub(super) fn stride(e: &mut Emitter<'_, '_>, first: Value, index: Value, count: u64) -> Value {
    let stride = bytes(e, count);
    let distance = e.b.binary(BinaryOp::Mul, index, stride);
    e.b.binary(BinaryOp::PtrAdd, first, distance)
}

/// Zeroes the state of a delay whose cells start at `first`.
pub(super) fn clear(e: &mut Emitter<'_, '_>, ty: Type, first: Value) {
    let arguments = [first, e.b.zero(IrType::I32), bytes(e, e.types.abstract_count(ty))];
    e.call_import("memset", &arguments, Some(IrType::Ptr));
}

/// Copies the state of a delay to its further cells, and makes the value at `place` refer to those.
pub(super) fn recall(e: &mut Emitter<'_, '_>, ty: Type, place: Place, first: Value) {
    let count = e.types.abstract_count(ty);
    let (copies, size) = (skip(e, first, count), bytes(e, count));
    e.b.copy(DATA, copies, first, size);
    each_abstract_part(e, ty, place, copies, &|e, part, cell| e.b.store(part.access(), cell));
}

/// Copies the cells that the value at `place` refers to into the state of a delay.
pub(super) fn remember(e: &mut Emitter<'_, '_>, ty: Type, place: Place, first: Value) {
    each_abstract_part(e, ty, place, first, &|e, part, cell| {
        let (source, size) = (e.b.load(IrType::Ptr, part.access()), bytes(e, 1));
        e.b.copy(DATA, cell, source, size);
    });
}

/// Visits each abstract part of the value at `place`, with the next of the cells that start at `first`.
fn each_abstract_part(
    e: &mut Emitter<'_, '_>,
    ty: Type,
    place: Place,
    first: Value,
    visit: &dyn Fn(&mut Emitter<'_, '_>, Place, Value),
) {
    let types = e.types;
    match types[ty] {
        _ if types.abstract_count(ty) == 0 => {}
        Shape::Array { element, length } => e.repeat(length.into(), |e, index| {
            let (place, first) =
                (e.element(place, index, e.size_of(element)), stride(e, first, index, types.abstract_count(element)));
            each_abstract_part(e, element, place, first, visit);
        }),
        Shape::Record { ref fields, .. } => {
            let mut next = first;
            for (field, offset) in (0..fields.len() as u32).map(|rank| types.part(ty, rank)) {
                each_abstract_part(e, field, place.plus(offset), next, visit);
                next = skip(e, next, types.abstract_count(field));
            }
        }
        _ => visit(e, place, first),
    }
}
