//! Reading a module's sections. Each is validated before it is read, so its indexes are in range.

use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, Encoding, ExternalKind, KnownCustom, Name, NameSectionReader,
    Operator, Parser, Payload, TypeRef, ValidPayload, Validator, WasmFeatures,
};

use crate::module::{Constant, Contents, DataSegment, ElementSegment, Function, Global, Memory, Mode, Table};
use crate::{Error, ErrorKind, Export, ExternType, FuncType, Import, Limits, ValType, error, validate};

pub(crate) const FEATURES: WasmFeatures = WasmFeatures::WASM2.union(WasmFeatures::TAIL_CALL);

/// As on the web.
const MAX_MODULE_BYTES: usize = 1 << 30;
/// As on the web. A table cannot grow past this either.
pub(crate) const MAX_TABLE_ELEMENTS: u32 = 10_000_000;

/// All of a module's contents but `bytes` themselves.
pub(crate) fn decode(bytes: &[u8], threads: usize) -> Result<Contents, Error> {
    if bytes.len() > MAX_MODULE_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, "the module is larger than 1 GiB").at(MAX_MODULE_BYTES));
    }
    let (mut parser, mut validator) = (Parser::new(0), Validator::new_with_features(FEATURES));
    parser.set_features(FEATURES);
    let (mut module, mut bodies) = (Contents::default(), Vec::new());
    let mut names = None;
    for payload in parser.parse_all(bytes) {
        let payload = payload?;
        if let Payload::Version { encoding: Encoding::Component, range, .. } = &payload {
            return Err(error::unsupported(WasmFeatures::COMPONENT_MODEL).at(range.start as usize));
        }
        match (validator.payload(&payload)?, payload) {
            (ValidPayload::Func(function, body), _) => {
                module.functions[function.index as usize].body = body.range().start as usize..body.range().end as usize;
                bodies.push((function, body));
            }
            (_, Payload::CustomSection(section)) => {
                if let KnownCustom::Name(section) = section.as_known() {
                    names = Some(section);
                }
            }
            (_, section) => module.read_section(section)?,
        }
    }
    module.name_functions(names);
    validate::validate_bodies(&mut module, bodies, threads)?;
    Ok(module)
}

impl Contents {
    fn read_section(&mut self, section: Payload<'_>) -> Result<(), Error> {
        match section {
            Payload::TypeSection(types) => {
                for ty in types.into_iter_err_on_gc_types() {
                    let ty = ty?;
                    let [params, results] =
                        [ty.params(), ty.results()].map(|list| list.iter().copied().map(ValType::of));
                    self.types.push(FuncType::new(params, results));
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.add_import(import?);
                }
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.add_function(ty?, String::new());
                }
            }
            Payload::TableSection(tables) => {
                for table in tables.into_iter_with_offsets() {
                    let (offset, table) = table?;
                    if table.ty.initial > MAX_TABLE_ELEMENTS.into() {
                        let message = format!("a table has more than {MAX_TABLE_ELEMENTS} elements");
                        return Err(Error::new(ErrorKind::TooLarge, message).at(offset as usize));
                    }
                    self.add_table(table.ty, false);
                }
            }
            Payload::MemorySection(memories) => {
                for ty in memories {
                    self.add_memory(ty?, false);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    self.add_global(global.ty, Some(constant(&global.init_expr)?));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let wasmparser::Export { name, kind, index } = export?;
                    self.exports.push(Export { name: name.to_owned(), ty: self.extern_type(kind, index), index });
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(segments) => {
                for segment in segments {
                    self.elements.push(element_segment(segment?)?);
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    self.data.push(data_segment(segment?)?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_import(&mut self, wasmparser::Import { module, name, ty }: wasmparser::Import<'_>) {
        let (kind, index) = match ty {
            TypeRef::Func(ty) => (ExternalKind::Func, self.add_function(ty, format!("{module}.{name}"))),
            TypeRef::Table(ty) => (ExternalKind::Table, self.add_table(ty, true)),
            TypeRef::Memory(ty) => (ExternalKind::Memory, self.add_memory(ty, true)),
            TypeRef::Global(ty) => (ExternalKind::Global, self.add_global(ty, None)),
            _ => unreachable!("validation refuses other imports"),
        };
        let ty = self.extern_type(kind, index);
        self.imports.push(Import { module: module.to_owned(), name: name.to_owned(), ty, index });
    }

    fn add_function(&mut self, ty: u32, name: String) -> u32 {
        append(&mut self.functions, Function { name, ty, body: 0..0, is_referenced: false })
    }

    fn add_table(&mut self, table: wasmparser::TableType, is_imported: bool) -> u32 {
        let (ty, limits) = (ValType::of(table.element_type.into()), limits(table.initial, table.maximum));
        append(&mut self.tables, Table { ty, limits, is_imported, is_accessed: false })
    }

    fn add_memory(&mut self, memory: wasmparser::MemoryType, is_imported: bool) -> u32 {
        self.memory = Some(Memory { limits: limits(memory.initial, memory.maximum), is_imported });
        0
    }

    fn add_global(&mut self, global: wasmparser::GlobalType, initial: Option<Constant>) -> u32 {
        let ty = ValType::of(global.content_type);
        append(&mut self.globals, Global { ty, mutable: global.mutable, initial, is_set: false })
    }

    fn extern_type(&self, kind: ExternalKind, index: u32) -> ExternType {
        match (kind, &self.memory) {
            (ExternalKind::Func, _) => ExternType::Function(self.type_of(index).clone()),
            (ExternalKind::Table, _) => {
                let Table { ty, limits, .. } = self.tables[index as usize];
                ExternType::Table(ty, limits)
            }
            (ExternalKind::Memory, Some(memory)) => ExternType::Memory(memory.limits),
            (ExternalKind::Global, _) => {
                let Global { ty, mutable, .. } = self.globals[index as usize];
                ExternType::Global { ty, mutable }
            }
            _ => unreachable!("validation refuses other exports"),
        }
    }

    /// Damage in the name section does not make a module invalid: it only ends the names.
    fn name_functions(&mut self, section: Option<NameSectionReader<'_>>) {
        let subsections = section.into_iter().flatten().map_while(Result::ok);
        let maps = subsections.filter_map(|names| if let Name::Function(map) = names { Some(map) } else { None });
        let given = maps.flatten().map_while(Result::ok).map(|naming| (naming.index, naming.name));
        let exports = self.exports.iter().filter(|export| matches!(export.ty, ExternType::Function(_)));
        for (index, name) in given.chain(exports.map(|export| (export.index, &*export.name))) {
            if let Some(function) = self.functions.get_mut(index as usize).filter(|function| function.name.is_empty()) {
                function.name = name.to_owned();
            }
        }
        for (index, function) in self.functions.iter_mut().enumerate() {
            if function.name.is_empty() {
                function.name = format!("func{index}");
            } else if function.name.contains(char::is_control) {
                // Names become symbols, and are shown on terminals.
                function.name = function.name.replace(char::is_control, "?");
            }
        }
    }
}

fn append<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    items.len() as u32 - 1
}

fn limits(initial: u64, maximum: Option<u64>) -> Limits {
    Limits { min: initial as u32, max: maximum.map(|max| max as u32) }
}

fn constant(expression: &ConstExpr<'_>) -> Result<Constant, Error> {
    Ok(match expression.get_operators_reader().read()? {
        Operator::I32Const { value } => Constant::Bits(value.into()),
        Operator::I64Const { value } => Constant::Bits(value),
        Operator::F32Const { value } => Constant::Bits(value.bits().into()),
        Operator::F64Const { value } => Constant::Bits(value.bits() as i64),
        Operator::V128Const { value } => Constant::Vector(*value.bytes()),
        Operator::RefNull { .. } => Constant::Bits(0),
        Operator::RefFunc { function_index } => Constant::Function(function_index),
        Operator::GlobalGet { global_index } => Constant::Global(global_index),
        _ => unreachable!("validation refuses other constant expressions"),
    })
}

fn element_segment(segment: wasmparser::Element<'_>) -> Result<ElementSegment, Error> {
    let mode = match segment.kind {
        ElementKind::Passive => Mode::Passive,
        ElementKind::Declared => Mode::Declared,
        ElementKind::Active { table_index, offset_expr } => {
            Mode::Active { index: table_index.unwrap_or(0), offset: constant(&offset_expr)? }
        }
    };
    let items: Result<_, Error> = match segment.items {
        ElementItems::Functions(indexes) => indexes.into_iter().map(|index| Ok(Constant::Function(index?))).collect(),
        ElementItems::Expressions(_, items) => items.into_iter().map(|item| constant(&item?)).collect(),
    };
    Ok(ElementSegment { mode, items: items? })
}

fn data_segment(segment: wasmparser::Data<'_>) -> Result<DataSegment, Error> {
    let mode = match segment.kind {
        DataKind::Passive => Mode::Passive,
        DataKind::Active { memory_index, offset_expr } => {
            Mode::Active { index: memory_index, offset: constant(&offset_expr)? }
        }
    };
    let end = segment.range.end as usize;
    Ok(DataSegment { mode, bytes: end - segment.data.len()..end })
}
