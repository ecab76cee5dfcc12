//! Simple's types, as debuggers are to show them.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Module, ScalarKind, SourceType, SourceTypeId};
use shoal_sema::tree::StructId;
use shoal_sema::{Number, Program, Shape, Type};

use crate::layout::{self, Layouts};

/// The types that have been added to a module.
#[derive(Default)]
pub(crate) struct SourceTypes {
    known: HashMap<Shape, SourceTypeId>,
    /// Structs that have only a stand-in so far. They may refer to each other in long chains.
    unfinished: Vec<(StructId, SourceTypeId)>,
}

impl SourceTypes {
    /// The type of a field or an element that holds a `ty`, with all that it refers to.
    pub(crate) fn of(&mut self, module: &mut Module, program: &Program, layouts: &Layouts, ty: Type) -> SourceTypeId {
        let id = self.begin(module, program, ty);
        while let Some((of, stand_in)) = self.unfinished.pop() {
            let describe = |&field| {
                let ty = self.begin(module, program, program.variable_type(field));
                (program[program[field].name].to_owned(), ty, layouts.offset(field) as u32)
            };
            let fields = program[of].fields.iter().map(describe).collect();
            let whole = SourceType::Struct { name: program[of].name.clone(), bytes: layouts.size(of), fields };
            module.set_source_type(stand_in, whole);
        }
        id
    }

    fn begin(&mut self, module: &mut Module, program: &Program, ty: Type) -> SourceTypeId {
        let shape = program.types().shape(ty);
        if let Some(&id) = self.known.get(&shape) {
            return id;
        }
        let described = match shape {
            Shape::Number(number) => {
                let (name, bytes) = (number.keyword().to_owned(), layout::size_of(ty) as u8);
                SourceType::Scalar { name, kind: kind_of(number), bytes }
            }
            Shape::Struct(of) => {
                let stand_in = module.add_source_type(SourceType::Pointer(None));
                self.unfinished.push((of, stand_in));
                SourceType::Pointer(Some(stand_in))
            }
            Shape::Array(element) => {
                let (name, header_bytes) = (program.spell(element) + "[]", layout::array_header(element));
                let array =
                    SourceType::CountedArray { name, element: self.begin(module, program, element), header_bytes };
                SourceType::Pointer(Some(module.add_source_type(array)))
            }
            Shape::Function(..) => SourceType::Function,
            _ => SourceType::Pointer(None),
        };
        *self.known.entry(shape).or_insert(module.add_source_type(described))
    }
}

fn kind_of(number: Number) -> ScalarKind {
    match number {
        Number::Bool => ScalarKind::Bool,
        Number::U8 => ScalarKind::Char,
        Number::U16 | Number::U32 => ScalarKind::Unsigned,
        _ if number.is_float() => ScalarKind::Float,
        _ => ScalarKind::Signed,
    }
}
