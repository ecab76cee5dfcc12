//! Where an instance keeps its state: the IR's declarations for each of a module's items.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use shoal_ir_graph::{self as ir, AliasClass, Data, DataId, FileId, FuncId, Linkage, Signature, Symbol, Type};

use super::names::Names;
use crate::module::{Constant, Contents, Mode};
use crate::{ExternType, FuncType};

pub(crate) const PAGE_BYTES: u64 = 1 << 16;

/// The guest's bytes.
pub(super) const MEMORY: AliasClass = AliasClass::new(1);
/// The memory's record, and what is left of each segment.
pub(super) const SIZES: AliasClass = AliasClass::new(2);
/// Words that never change once code runs, and results on their way to a caller.
pub(super) const PLUMBING: AliasClass = AliasClass::new(3);
/// Two imports may be one thing, so those of a kind share a class.
const IMPORTED_GLOBALS: AliasClass = AliasClass::new(4);
const IMPORTED_TABLES: AliasClass = AliasClass::new(5);
/// Each other global and table has a class of its own, from here up.
const FIRST_OWN_CLASS: u32 = 6;

/// How many null elements a module's constant tables may spell out.
const MAX_NULLS: usize = 1 << 16;
/// A type of up to this many values is told by its tag alone.
const MAX_TAGGED_VALUES: usize = 19;

/// A memory, or a table that can change. All that it may grow into is reserved, so it never moves.
#[repr(C)]
pub(crate) struct Record {
    pub(crate) base: *mut u8,
    /// In bytes, or in elements.
    pub(crate) size: u64,
    limit: u64,
}

impl Record {
    pub(super) const BASE: i32 = std::mem::offset_of!(Self, base) as i32;
    pub(super) const SIZE: i32 = std::mem::offset_of!(Self, size) as i32;
    pub(super) const LIMIT: i32 = std::mem::offset_of!(Self, limit) as i32;
}

/// The offsets in what a `funcref` points to: the code, then its type's [tag](TypeInfo::tag) and spelling.
pub(super) mod descriptor {
    pub(in crate::translate) const CODE: i32 = 0;
    pub(in crate::translate) const TAG: i32 = 8;
    pub(in crate::translate) const SPELLING: i32 = 16;
}

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) types: Vec<TypeInfo>,
    /// By function index. They are filled in by [`Self::link_functions`].
    pub(super) functions: Vec<FuncId>,
    pub(super) descriptors: HashMap<u32, DataId>,
    /// The embedder's functions, by the index of the function that each stands for.
    pub(super) answers: HashMap<u32, FuncId>,
    pub(super) file: FileId,
    pub(super) memory: Option<DataId>,
    pub(super) tables: Vec<Table>,
    pub(super) globals: Vec<Global>,
    /// The segments that something may copy from. Those for constant tables, and active data, are not among them.
    pub(super) elements: Vec<Option<Segment>>,
    pub(super) data: Vec<Option<Segment>>,
    pub(super) libc: Libc,
}

#[derive(Debug)]
pub(super) struct TypeInfo {
    pub(super) signature: Signature,
    /// Equal for equal types of this module, and never 0.
    pub(super) number: u32,
    /// Equal for equal types of any module. It spells the type out, or for a long one only gives the length, negated.
    pub(super) tag: i64,
    /// For a long type, a byte for each value.
    pub(super) spelling: Option<DataId>,
}

#[derive(Debug)]
pub(super) enum Table {
    /// It is only called through, and holds these functions, then nulls. Its data has a 32-bit
    /// [number](TypeInfo::number) for each, and from `codes` on an address for each.
    Constant { data: DataId, codes: i32, functions: Vec<Option<u32>> },
    /// A [`Record`], of descriptors' addresses or the host's references.
    Variable { record: DataId, class: AliasClass },
}

#[derive(Debug)]
pub(super) struct Global {
    /// Its word, if it can change or is imported or exported.
    pub(super) cell: Option<DataId>,
    /// The class of that word, if it can change.
    pub(super) class: Option<AliasClass>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub(super) contents: DataId,
    /// For a passive segment, a word that holds its length until it is dropped.
    pub(super) length: Option<DataId>,
}

#[derive(Debug)]
pub(super) struct Libc {
    pub(super) mmap: FuncId,
    pub(super) mprotect: FuncId,
    pub(super) madvise: FuncId,
    pub(super) munmap: FuncId,
    pub(super) memcmp: FuncId,
}

/// An item of a module: its kind, and its index among those.
type Item = (Discriminant<ExternType>, u32);

/// Makes the data objects, under the names by which they are linked.
struct Declarer<'a> {
    ir: &'a mut ir::Module,
    module: &'a Contents,
    linked: HashMap<Item, DataId>,
    next_class: u32,
}

impl Layout {
    pub(super) fn new(ir: &mut ir::Module, module: &Contents, names: &Names, path: &str) -> Self {
        let (libc, types, file) = (Libc::new(ir), type_infos(ir, module), ir.add_file(path));
        let mut declarer = Declarer { ir, module, linked: HashMap::new(), next_class: FIRST_OWN_CLASS };
        declarer.declare_linked(names);
        let memory = module.memory.as_ref().map(|memory| declarer.state(&ExternType::Memory(memory.limits), 0));
        let tables = declarer.tables();
        let globals = (0..module.globals.len() as u32).map(|index| declarer.global(index)).collect();
        let (elements, data) = (declarer.element_segments(&tables), declarer.data_segments());
        let (functions, descriptors, answers) = Default::default();
        Self { types, functions, descriptors, answers, file, memory, tables, globals, elements, data, libc }
    }

    /// Declares the functions, now that the imports are answered, and puts their addresses where they belong.
    pub(super) fn link_functions(&mut self, ir: &mut ir::Module, module: &Contents, names: &Names) {
        let imports = module.imports.iter().zip(&names.imports);
        let mut symbols =
            imports.filter(|(import, _)| matches!(import.ty, ExternType::Function(_))).map(|(_, name)| name);
        let mut imported = HashMap::new();
        for (index, function) in (0..).zip(&module.functions) {
            let signature = self.types[function.ty as usize].signature.clone();
            self.functions.push(match (symbols.next(), self.answers.get(&index)) {
                (_, Some(&answer)) => answer,
                (Some(name), _) => {
                    *imported.entry(name).or_insert_with(|| ir.declare(name, signature, Linkage::Import))
                }
                (None, _) => ir.declare(&function.name, signature, Linkage::Local),
            });
        }
        for table in &self.tables {
            let Table::Constant { data, codes, functions } = table else { continue };
            for (offset, function) in (*codes as u64..).step_by(8).zip(functions) {
                if let Some(function) = *function {
                    ir.data_mut(*data).add_address(offset, Symbol::Function(self.functions[function as usize]));
                }
            }
        }
        self.describe_functions(ir, module);
    }

    /// Makes a descriptor for each function that a reference may lead to.
    fn describe_functions(&mut self, ir: &mut ir::Module, module: &Contents) {
        for (index, function) in (0..).zip(&module.functions) {
            if function.is_referenced {
                self.descriptor(ir, module, index);
            }
        }
        for global in &module.globals {
            if let Some(Constant::Function(function)) = global.initial {
                self.descriptor(ir, module, function);
            }
        }
        for (index, segment) in module.elements.iter().enumerate() {
            let Some(Segment { contents, .. }) = self.elements[index] else { continue };
            for (offset, item) in (0..).step_by(8).zip(&segment.items) {
                if let Constant::Function(function) = *item {
                    let descriptor = self.descriptor(ir, module, function);
                    ir.data_mut(contents).add_address(offset, Symbol::Data(descriptor));
                }
            }
        }
    }

    fn descriptor(&mut self, ir: &mut ir::Module, module: &Contents, index: u32) -> DataId {
        *self.descriptors.entry(index).or_insert_with(|| {
            let ty = &self.types[module.functions[index as usize].ty as usize];
            let words = [0, ty.tag, 0].map(i64::to_le_bytes);
            let mut data = Data::new(format!("reference{index}"), words.as_flattened());
            data.add_address(descriptor::CODE as u64, Symbol::Function(self.functions[index as usize]));
            if let Some(spelling) = ty.spelling {
                data.add_address(descriptor::SPELLING as u64, Symbol::Data(spelling));
            }
            ir.add_data(data)
        })
    }

    /// What stands for an item that is imported or exported.
    pub(super) fn symbol(&self, ty: &ExternType, index: u32) -> Symbol {
        let data = match ty {
            ExternType::Function(_) => return Symbol::Function(self.functions[index as usize]),
            ExternType::Table(..) => self.variable_table(index).map(|(record, _)| record),
            ExternType::Memory(_) => self.memory,
            ExternType::Global { .. } => self.globals[index as usize].cell,
        };
        Symbol::Data(data.expect("what is linked has a data object"))
    }

    pub(super) fn variable_table(&self, index: u32) -> Option<(DataId, AliasClass)> {
        match self.tables[index as usize] {
            Table::Variable { record, class } => Some((record, class)),
            Table::Constant { .. } => None,
        }
    }
}

impl Declarer<'_> {
    fn declare_linked(&mut self, names: &Names) {
        let is_state = |ty: &ExternType| !matches!(ty, ExternType::Function(_));
        let mut imported = HashMap::new();
        for (import, name) in self.module.imports.iter().zip(&names.imports).filter(|(import, _)| is_state(&import.ty))
        {
            let data = *imported.entry(name).or_insert_with(|| self.ir.add_data(Data::import(name)));
            self.linked.insert((discriminant(&import.ty), import.index), data);
        }
        for (export, name) in self.module.exports.iter().zip(&names.exports).filter(|(export, _)| is_state(&export.ty))
        {
            let entry = self.linked.entry((discriminant(&export.ty), export.index));
            entry.or_insert_with(|| self.ir.add_data(blank(name, &export.ty).exported()));
        }
    }

    fn is_linked(&self, ty: &ExternType, index: u32) -> bool {
        self.linked.contains_key(&(discriminant(ty), index))
    }

    /// The word of a global, or the record of a memory or table.
    fn state(&mut self, ty: &ExternType, index: u32) -> DataId {
        let kind = match ty {
            ExternType::Memory(_) => "memory",
            ExternType::Table(..) => "table",
            _ => "global",
        };
        let linked = self.linked.get(&(discriminant(ty), index)).copied();
        linked.unwrap_or_else(|| self.ir.add_data(blank(&format!("{kind}{index}"), ty)))
    }

    fn own_class(&mut self) -> AliasClass {
        self.next_class += 1;
        AliasClass::new(self.next_class - 1)
    }

    fn global(&mut self, index: u32) -> Global {
        let global = &self.module.globals[index as usize];
        let ty = ExternType::Global { ty: global.ty, mutable: global.mutable };
        let is_linked = self.is_linked(&ty, index);
        let can_change = global.is_set || global.mutable && is_linked;
        let class = can_change.then(|| if global.initial.is_none() { IMPORTED_GLOBALS } else { self.own_class() });
        Global { cell: (can_change || is_linked).then(|| self.state(&ty, index)), class }
    }

    fn tables(&mut self) -> Vec<Table> {
        let types: Vec<_> = self.module.tables.iter().map(|table| ExternType::Table(table.ty, table.limits)).collect();
        let is_private = |(index, ty): (u32, &ExternType)| {
            !self.module.tables[index as usize].is_accessed && !self.is_linked(ty, index)
        };
        let contents = constant_contents(self.module, (0..).zip(&types).map(is_private));
        let numbers = type_numbers(self.module);
        let mut tables = Vec::new();
        for ((index, ty), functions) in (0..).zip(&types).zip(contents) {
            tables.push(if let Some(functions) = functions {
                let number = |function: u32| numbers[self.module.functions[function as usize].ty as usize];
                let bytes: Vec<u8> = functions.iter().flat_map(|entry| entry.map_or(0, number).to_le_bytes()).collect();
                let codes = bytes.len().next_multiple_of(8);
                let data = Data::new(format!("table{index}"), bytes).padded((codes + 8 * functions.len()) as u64);
                Table::Constant { data: self.ir.add_data(data), codes: codes as i32, functions }
            } else {
                let is_imported = self.module.tables[index as usize].is_imported;
                let class = if is_imported { IMPORTED_TABLES } else { self.own_class() };
                Table::Variable { record: self.state(ty, index), class }
            });
        }
        tables
    }

    fn element_segments(&mut self, tables: &[Table]) -> Vec<Option<Segment>> {
        let mut segments = Vec::new();
        for (index, segment) in self.module.elements.iter().enumerate() {
            let is_copied = match segment.mode {
                Mode::Passive => true,
                Mode::Active { index, .. } => matches!(tables[index as usize], Table::Variable { .. }),
                Mode::Declared => false,
            };
            segments.push(is_copied.then(|| {
                let data = Data::new(format!("elements{index}"), []).padded(8 * segment.items.len() as u64);
                let is_patched = segment.items.iter().any(|item| matches!(item, Constant::Global(_)));
                self.segment(if is_patched { data.writable() } else { data }, segment.mode, segment.items.len())
            }));
        }
        segments
    }

    fn data_segments(&mut self) -> Vec<Option<Segment>> {
        let mut segments = Vec::new();
        for (index, segment) in self.module.data.iter().enumerate() {
            segments.push(matches!(segment.mode, Mode::Passive).then(|| {
                let data = Data::new(format!("data{index}"), &self.module.bytes[segment.bytes.clone()]);
                self.segment(data, segment.mode, segment.bytes.len())
            }));
        }
        segments
    }

    fn segment(&mut self, contents: Data, mode: Mode, length: usize) -> Segment {
        let word = Data::new(format!("{}.length", contents.name()), (length as u64).to_le_bytes()).writable();
        let length = matches!(mode, Mode::Passive).then(|| self.ir.add_data(word));
        Segment { contents: self.ir.add_data(contents), length }
    }
}

impl Libc {
    fn new(ir: &mut ir::Module) -> Self {
        use Type::{I32, I64, Ptr};
        let mut import = |name, params: &[Type], result| ir.import_from_c(name, Signature::new(params, Some(result)));
        Self {
            mmap: import("mmap", &[Ptr, I64, I32, I32, I32, I64], Ptr),
            mprotect: import("mprotect", &[Ptr, I64, I32], I32),
            madvise: import("madvise", &[Ptr, I64, I32], I32),
            munmap: import("munmap", &[Ptr, I64], I32),
            memcmp: import("memcmp", &[Ptr, Ptr, I64], I32),
        }
    }
}

fn blank(name: &str, ty: &ExternType) -> Data {
    Data::zeroed(
        name,
        if let ExternType::Global { ty, .. } = ty { 8 * ty.ir().words() as u64 } else { size_of::<Record>() as u64 },
    )
}

/// For each table that `is_private`, what the segments put in it, if that is known and they cannot fail.
fn constant_contents(module: &Contents, is_private: impl Iterator<Item = bool>) -> Vec<Option<Vec<Option<u32>>>> {
    let mut tables: Vec<Option<Vec<Option<u32>>>> = is_private.map(|is_private| is_private.then(Vec::new)).collect();
    let mut nulls_left = MAX_NULLS;
    for segment in &module.elements {
        let Mode::Active { index, offset } = segment.mode else { continue };
        let apply = |mut functions: Vec<Option<u32>>| {
            let Constant::Bits(start) = offset else { return None };
            let start = start as u32 as usize;
            let end = start + segment.items.len();
            if end > module.tables[index as usize].limits.min as usize {
                return None;
            }
            nulls_left = nulls_left.checked_sub(start.saturating_sub(functions.len()))?;
            functions.resize(end.max(functions.len()), None);
            for (entry, item) in functions[start..].iter_mut().zip(&segment.items) {
                *entry = match *item {
                    Constant::Bits(_) => None,
                    Constant::Function(function) => Some(function),
                    Constant::Global(_) | Constant::Vector(_) => return None,
                };
            }
            Some(functions)
        };
        tables[index as usize] = tables[index as usize].take().and_then(apply);
    }
    tables
}

fn type_numbers(module: &Contents) -> Vec<u32> {
    let mut known: HashMap<&FuncType, u32> = HashMap::new();
    (1..).zip(&module.types).map(|(fresh, ty)| *known.entry(ty).or_insert(fresh)).collect()
}

fn type_infos(ir: &mut ir::Module, module: &Contents) -> Vec<TypeInfo> {
    let describe = |(ty, number): (&FuncType, u32)| {
        let [params, results] = [ty.params(), ty.results()].map(|list| list.iter().map(|&value| value as u8 + 1));
        let digits: Vec<u8> = params.chain([0]).chain(results).collect();
        let (tag, spelling) = if ty.arity() <= MAX_TAGGED_VALUES {
            (digits.iter().fold(1, |tag, &digit| tag << 3 | i64::from(digit)), None)
        } else {
            (-(digits.len() as i64), Some(ir.add_data(Data::new(format!("type{number}"), digits))))
        };
        TypeInfo { signature: ty.signature(), number, tag, spelling }
    };
    module.types.iter().zip(type_numbers(module)).map(describe).collect()
}
