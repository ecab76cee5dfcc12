//! How values lie in memory and in registers.

use std::cmp::Reverse;

use shoal_ir_graph::{AliasClass, Layout, Type as Machine};
use shoal_sema::tree::{StructId, VariableId};
use shoal_sema::{Number, Program, Shape, Type};

/// The machine type of an expression.
pub(crate) fn in_register(ty: Type) -> Machine {
    in_memory(ty.widened())
}

/// The machine type of a field or an element.
pub(crate) fn in_memory(ty: Type) -> Machine {
    match ty.number() {
        Some(Number::Bool | Number::I8 | Number::U8) => Machine::I8,
        Some(Number::I16 | Number::U16) => Machine::I16,
        Some(Number::I32 | Number::U32) => Machine::I32,
        Some(Number::I64) => Machine::I64,
        Some(Number::F32) => Machine::F32,
        Some(Number::F64) => Machine::F64,
        None => Machine::Ptr,
        _ => crate::from_newer_sema(),
    }
}

/// The machine type of a parameter. A narrow integer fills its register, but only its own bits are trusted.
pub(crate) fn as_parameter(ty: Type) -> Machine {
    if ty.number() == Some(Number::F32) { Machine::F32 } else { in_register(ty) }
}

pub(crate) fn size_of(ty: Type) -> u32 {
    in_memory(ty).bits() / 8
}

/// Where an array's elements start, after its `u32` length.
pub(crate) fn array_header(element: Type) -> u32 {
    size_of(element).max(4)
}

/// The element type of an array type. Anything else comes only from unreachable code, where any answer will do.
pub(crate) fn element_of(program: &Program, array: Type) -> Type {
    if let Shape::Array(element) = program.types().shape(array) { element } else { Type::INT }
}

/// A struct's instance fields as they lie in memory: by decreasing size, so that there are no gaps.
pub(crate) fn fields_in_memory(program: &Program, id: StructId) -> Vec<VariableId> {
    let mut fields = program[id].fields.clone();
    fields.sort_by_key(|&field| Reverse(size_of(program.variable_type(field))));
    fields
}

/// Whether what a reference of type `ty` leads to holds only numbers.
pub(crate) fn is_plain(program: &Program, ty: Type) -> bool {
    match program.types().shape(ty) {
        Shape::Array(element) => !element.is_reference(),
        Shape::Struct(id) => has_only_numbers(program, id),
        _ => false,
    }
}

pub(crate) fn has_only_numbers(program: &Program, id: StructId) -> bool {
    program[id].fields.iter().all(|&field| !program.variable_type(field).is_reference())
}

pub(crate) fn of_array(element: Type) -> Layout {
    Layout::array(array_header(element), size_of(element)).plain(!element.is_reference())
}

pub(crate) fn rank<T>(id: la_arena::Idx<T>) -> usize {
    id.into_raw().into_u32() as usize
}

/// The sizes of all structs and the offsets of their fields.
pub(crate) struct Layouts {
    sizes: Vec<u32>,
    offsets: Vec<u32>,
}

impl Layouts {
    pub(crate) fn new(program: &Program) -> Self {
        let mut offsets = vec![0; program.variable_count()];
        let lay_out = |(id, _)| {
            fields_in_memory(program, id).into_iter().fold(0, |offset, field| {
                offsets[rank(field)] = offset;
                offset + size_of(program.variable_type(field))
            })
        };
        Self { sizes: program.structs().map(lay_out).collect(), offsets }
    }

    pub(crate) fn size(&self, id: StructId) -> u32 {
        self.sizes[rank(id)]
    }

    pub(crate) fn offset(&self, field: VariableId) -> i32 {
        self.offsets[rank(field)] as i32
    }
}

/// What makes two accesses able to overlap: being of one field, or of one kind of element.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Aliasing {
    Field(VariableId),
    Numbers(Number),
    Structs(StructId),
    /// A table of arrays or of functions may be seen at more than one element type.
    OtherReferences,
    /// A variable of C, which is no part of any object.
    Extern,
}

impl Aliasing {
    pub(crate) const LENGTH: AliasClass = AliasClass::ALLOCATOR;

    /// Every kind that a field or an element of `program` can have.
    pub(crate) fn of_objects(program: &Program) -> impl Iterator<Item = Self> {
        use Number::{Bool, F32, F64, I8, I16, I32, I64, U8, U16, U32};
        let numbers = [Bool, I8, U8, I16, U16, I32, U32, I64, F32, F64].map(Self::Numbers);
        let fields = program.structs().flat_map(|(_, declared)| &declared.fields).copied().map(Self::Field);
        let structs = program.structs().map(|(id, _)| Self::Structs(id));
        numbers.into_iter().chain([Self::OtherReferences]).chain(fields).chain(structs)
    }

    pub(crate) fn of_element(program: &Program, element: Type) -> Self {
        match program.types().shape(element) {
            Shape::Number(number) => Self::Numbers(number),
            Shape::Struct(id) => Self::Structs(id),
            _ => Self::OtherReferences,
        }
    }
}
