//! The code that instantiates a module, and that gives its memory back.

use shoal_ir_graph::{
    self as ir, Address, AliasClass, BinaryOp, Cond, Data, DataId, FuncId, Linkage, Signature, Symbol, Type, Value,
};

use super::code::{self, Code};
use super::layout::{Layout, MEMORY, PAGE_BYTES, PLUMBING, Record};
use super::memory::READ_WRITE;
use crate::decode::MAX_TABLE_ELEMENTS;
use crate::module::{Constant, Contents, Mode};
use crate::{Error, Limits, Trap};

const MAX_PAGES: u32 = 1 << 16;
/// No 32-bit address, with a 32-bit offset and the width of an access, reaches further.
const RESERVED_BYTES: u64 = (8 << 30) + PAGE_BYTES;
/// Linux's `PROT_NONE`.
const NO_ACCESS: i64 = 0;
/// Linux's `MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE`.
const FRESH_PAGES: i64 = 0x2 | 0x20 | 0x4000;

/// Linux's `MADV_HUGEPAGE`.
const HUGE_PAGES: i64 = 14;
/// A memory's first bytes keep small pages, so that a small program does not pay for clearing a huge one.
const SMALL_BYTES: u64 = 2 << 20;

/// The active data segments, as a list for one loop to apply: Go's modules have up to 100,000.
struct ActiveData {
    /// The bytes of all, end to end.
    contents: DataId,
    /// For each, three 32-bit numbers: where it goes, where it starts in the contents, and its length.
    list: DataId,
    offsets: Vec<Constant>,
}

impl ActiveData {
    const ENTRY_BYTES: u64 = 12;

    fn new(ir: &mut ir::Module, module: &Contents) -> Option<Self> {
        let mut contents = Vec::with_capacity(module.data.iter().map(|segment| segment.bytes.len()).sum());
        let (mut list, mut offsets) = (Vec::new(), Vec::new());
        for segment in &module.data {
            let Mode::Active { offset, .. } = segment.mode else { continue };
            let to = if let Constant::Bits(to) = offset { to as u32 } else { 0 };
            list.extend([to, contents.len() as u32, segment.bytes.len() as u32].into_iter().flat_map(u32::to_le_bytes));
            contents.extend_from_slice(&module.bytes[segment.bytes.clone()]);
            offsets.push(offset);
        }
        (!offsets.is_empty()).then(|| Self {
            contents: ir.add_data(Data::new("data", contents)),
            list: ir.add_data(Data::new("data.list", list).writable()),
            offsets,
        })
    }
}

pub(super) fn define_instantiate(
    ir: &mut ir::Module,
    instantiate: FuncId,
    module: &Contents,
    layout: &Layout,
    entry: Option<u32>,
) -> Result<(), Error> {
    let initialize = ir.declare("initialize", Signature::default(), Linkage::Local);
    ir.set_source_name(initialize, None);
    let data = ActiveData::new(ir, module);
    code::define(ir, initialize, module, layout, |code| {
        code.initialize_globals();
        code.apply_elements();
        if let Some(data) = &data {
            code.apply_data(data);
        }
        for function in module.start.into_iter().chain(entry) {
            code.b.call(layout.functions[function as usize], &[]);
        }
    })?;

    // All other code takes the addresses of the memory and tables to be immutable, so none may be inlined where they are
    // stored. The optimizer cannot see through a volatile load.
    let mut pointer = Data::zeroed("initializer", 8);
    pointer.add_address(0, Symbol::Function(initialize));
    let pointer = ir.add_data(pointer);
    code::define(ir, instantiate, module, layout, |code| {
        code.reserve();
        let address = code.field(pointer, 0, PLUMBING).volatile();
        let initialize = code.b.load(Type::Ptr, address);
        code.b.call_indirect(initialize, &Signature::default(), &[]);
    })
}

impl<'a> Code<'a> {
    fn own_memory(&self) -> Option<(DataId, Limits)> {
        self.layout.memory.zip(self.module.memory.as_ref().filter(|memory| !memory.is_imported).map(|it| it.limits))
    }

    /// The records of the module's own tables, each with its size at the start and at most.
    fn own_tables(&self) -> impl Iterator<Item = (DataId, u64, u64)> + use<'a> {
        let layout = self.layout;
        (0..).zip(&self.module.tables).filter(|(_, table)| !table.is_imported).filter_map(move |(index, table)| {
            let limit = table.limits.max.unwrap_or(u32::MAX).min(MAX_TABLE_ELEMENTS);
            Some((layout.variable_table(index)?.0, table.limits.min.into(), limit.into()))
        })
    }

    fn reserve(&mut self) {
        if let Some((record, Limits { min, max })) = self.own_memory() {
            let [size, limit] = [min, max.unwrap_or(MAX_PAGES)].map(|pages| u64::from(pages) * PAGE_BYTES);
            let (base, bytes) = (self.map(RESERVED_BYTES, NO_ACCESS, Trap::NoAddressSpace), self.word(size));
            self.fill_record(record, base, size, limit);
            self.ask_for_huge_pages(base, limit);
            let is_open = self.open_pages(base, bytes);
            self.check(is_open, Trap::OutOfMemory);
        }
        for (record, size, limit) in self.own_tables() {
            let base = self.map(table_bytes(limit), READ_WRITE, Trap::OutOfMemory);
            self.fill_record(record, base, size, limit);
        }
    }

    fn map(&mut self, bytes: u64, protection: i64, failure: Trap) -> Value {
        let [protection, flags, no_file] = [protection, FRESH_PAGES, -1].map(|number| self.b.int(Type::I32, number));
        let arguments = [self.b.zero(Type::Ptr), self.word(bytes), protection, flags, no_file, self.word(0)];
        let (base, failed) = (self.b.call_many(self.layout.libc.mmap, &arguments)[0], self.b.int(Type::Ptr, -1));
        let is_mapped = self.b.compare(Cond::Ne, base, failed);
        self.check(is_mapped, failure);
        base
    }

    /// It is only advice, so a refusal does no harm.
    fn ask_for_huge_pages(&mut self, base: Value, limit: u64) {
        if limit > SMALL_BYTES {
            let (small, rest) = (self.word(SMALL_BYTES), self.word(limit - SMALL_BYTES));
            let (start, advice) = (self.b.binary(BinaryOp::PtrAdd, base, small), self.b.int(Type::I32, HUGE_PAGES));
            self.b.call(self.layout.libc.madvise, &[start, rest, advice]);
        }
    }

    fn fill_record(&mut self, record: DataId, base: Value, size: u64, limit: u64) {
        for (offset, value) in
            [(Record::BASE, base), (Record::SIZE, self.word(size)), (Record::LIMIT, self.word(limit))]
        {
            self.store_field(record, offset, AliasClass::ANY, value);
        }
    }

    /// It may follow an instantiation that has failed part of the way.
    pub(super) fn release(&mut self) {
        let memory = self.own_memory().map(|(record, _)| (record, RESERVED_BYTES));
        for (record, bytes) in self.own_tables().map(|(record, _, limit)| (record, table_bytes(limit))).chain(memory) {
            let address = self.field(record, Record::BASE, AliasClass::ANY);
            let (base, bytes, null) = (self.b.load(Type::Ptr, address), self.word(bytes), self.b.zero(Type::Ptr));
            self.b.begin_if(base);
            self.b.call(self.layout.libc.munmap, &[base, bytes]);
            self.fill_record(record, null, 0, 0);
            self.b.end_if();
        }
    }

    fn initialize_globals(&mut self) {
        for (index, global) in (0..).zip(&self.module.globals) {
            if let Some(initial) = global.initial {
                let value = self.constant(global.ty.ir(), initial);
                self.set_global(index, value);
            }
        }
    }

    fn apply_elements(&mut self) {
        let segments = self.module.elements.iter().zip(&self.layout.elements);
        let segments = segments.filter_map(|(segment, place)| Some((segment, place.as_ref()?.contents)));
        // All are complete before one can fail: functions that are then in an imported table can still be called.
        for (segment, contents) in segments.clone() {
            self.patch_in_globals(contents, 8, &segment.items);
        }
        for (segment, contents) in segments {
            let Mode::Active { index, offset } = segment.mode else { continue };
            let start = self.constant(Type::I32, offset);
            let (start, count) = (self.widen(start), self.word(segment.items.len() as u64));
            let (to, from) = (self.checked_elements(index, start, count), self.b.data_address(contents));
            self.copy_elements(to, from, count);
        }
    }

    /// Stores those of `items` that only the imports decide into `data`, where they are `stride` bytes apart.
    fn patch_in_globals(&mut self, data: DataId, stride: u64, items: &[Constant]) {
        for (index, item) in (0..).zip(items) {
            if let Constant::Global(global) = *item {
                let value = self.get_global(global);
                self.store_field(data, (index * stride) as i32, AliasClass::ANY, value);
            }
        }
    }

    fn apply_data(&mut self, data: &ActiveData) {
        self.patch_in_globals(data.list, ActiveData::ENTRY_BYTES, &data.offsets);
        let (first, end) = (self.word(0), self.word(data.offsets.len() as u64));
        self.for_each(first, end, |code, index| {
            let stride = code.word(ActiveData::ENTRY_BYTES);
            let distance = code.b.binary(BinaryOp::Mul, index, stride);
            let entry = Address::new(code.b.data_address(data.list), PLUMBING).index(distance, 1);
            let [to, from, count] = [0, 4, 8].map(|offset| {
                let number = code.b.load(Type::I32, entry.offset(offset));
                code.widen(number)
            });
            let (to, contents) = (code.checked_bytes(to, count), code.b.data_address(data.contents));
            let from = code.b.binary(BinaryOp::PtrAdd, contents, from);
            code.b.copy(MEMORY, to, from, count);
        });
    }
}

/// The system maps no empty range.
fn table_bytes(limit: u64) -> u64 {
    8 * limit.max(1)
}
