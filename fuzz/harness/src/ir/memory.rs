//! Objects, arrays, raw bytes, and the global memory that is observed.

use shoal_ir_graph::{
    Address, AliasClass, AtomicOp, BinaryOp, BuildError, Builder, Cond, Data, DataId, DivideOp, FileId, Linkage,
    Module, Position, Signature, TrapReads, Type, UnaryOp, Value,
};

use super::calls::Libc;
use super::expression::bits_of;
use super::idioms::Helpers;
use super::overlaps::BUFFER_BYTES;
use super::{Body, INTEGERS, Sort, mix};

/// A record's fields by offset. The first two are of one class, as two elements of an array would be.
pub(super) const FIELDS: &[(i32, Type, u32)] = &[
    (0, Type::I64, 10),
    (8, Type::I64, 10),
    (16, Type::I64, 11),
    (24, Type::F64, 12),
    (32, Type::I32, 13),
    (36, Type::F32, 14),
    (40, Type::I16, 15),
    (42, Type::I8, 16),
];
const NEXT: i32 = 48;
pub(crate) const RECORD_BYTES: u32 = 56;
pub(super) const SCRATCH_BYTES: u32 = 32;
pub(super) const HEADER: i32 = 8;

const LOG: AliasClass = AliasClass::new(1);
const LENGTHS: AliasClass = AliasClass::new(2);
const LINKS: AliasClass = AliasClass::new(3);
pub(super) const SCRATCH: AliasClass = AliasClass::new(4);

pub(super) fn element_class(ty: Type) -> AliasClass {
    AliasClass::new(20 + ty as u32)
}

pub(super) fn field(record: Value, (offset, _, class): (i32, Type, u32)) -> Address {
    Address::new(record, AliasClass::new(class)).offset(offset).always_valid()
}

fn link(record: Value) -> Address {
    Address::new(record, LINKS).offset(NEXT).always_valid()
}

/// What every module has.
pub(super) struct Globals {
    log: DataId,
    record: DataId,
    scratch: DataId,
    /// A record's numbers. A module that has it cannot be given a collected heap.
    thread_local: Option<DataId>,
    /// An array of ten `i64`.
    array: DataId,
    /// Read-only bytes.
    table: DataId,
    pub(super) boundaries: DataId,
    pub(super) buffers: [DataId; 2],
    /// Where a trap reads only what its hook does: a word that the hook sets, as all else is then unspecified.
    has_trapped: Option<DataId>,
    pub(super) libc: Libc,
    pub(super) helpers: Helpers,
}

impl Globals {
    pub(super) fn new(module: &mut Module, only_hook_reads: bool, has_thread_local: bool) -> Result<Self, BuildError> {
        let array: Vec<u8> =
            [10i64, 3, 1, 4, 1, 5, 9, 2, 6, -5, 0].iter().flat_map(|word| word.to_le_bytes()).collect();
        let globals = Self {
            log: module.add_data(Data::zeroed("log", 8)),
            record: module.add_data(Data::zeroed("record", RECORD_BYTES.into())),
            scratch: module.add_data(Data::zeroed("scratch", SCRATCH_BYTES.into())),
            thread_local: has_thread_local.then(|| {
                module.add_data(Data::new("own", *b"each thread's own").padded(RECORD_BYTES.into()).thread_local())
            }),
            array: module.add_data(Data::new("array", array).writable()),
            table: module.add_data(Data::new("table", *b"\x01\xff\x80\x7f\0\x93 read only, never written")),
            boundaries: super::patterns::boundary_table(module),
            buffers: ["buffer", "other_buffer"].map(|name| module.add_data(Data::zeroed(name, BUFFER_BYTES.into()))),
            has_trapped: only_hook_reads.then(|| module.add_data(Data::zeroed("has_trapped", 8))),
            libc: Libc::new(module),
            helpers: Helpers::new(module)?,
        };
        let digest = module.declare("digest", Signature::new([], Some(Type::I64)), Linkage::Export);
        if only_hook_reads {
            module.set_trap_reads(TrapReads::Hook);
        }
        let mut b = Builder::new(module, digest);
        globals.stop_if_unspecified(&mut b);
        let [log, record, scratch, array] =
            [globals.log, globals.record, globals.scratch, globals.array].map(|data| b.data_address(data));
        let mut places: Vec<(Type, Address)> = FIELDS.iter().map(|&at| (at.1, field(record, at))).collect();
        places.extend((0..4).map(|word| (Type::I64, Address::new(scratch, SCRATCH).offset(8 * word))));
        places.extend((1..=10).map(|word| (Type::I64, Address::new(array, element_class(Type::I64)).offset(8 * word))));
        let mut hash = b.load(Type::I64, Address::new(log, LOG));
        for (ty, place) in places {
            let value = b.load(ty, place);
            let bits = bits_of(&mut b, value);
            hash = mix(&mut b, hash, bits);
        }
        b.ret(Some(hash));
        b.finish()?;

        let hook = module.declare("on_trap", Signature::default(), Linkage::Local);
        module.set_trap_hook(hook);
        let mut b = Builder::new(module, hook);
        let watched = field(b.data_address(globals.record), FIELDS[2]);
        let seen = b.load(Type::I64, watched);
        globals.log(&mut b, seen);
        if let Some(flag) = globals.has_trapped {
            let (flag, yes) = (Address::new(b.data_address(flag), LOG), b.int(Type::I64, 1));
            b.store(flag, yes);
        }
        b.ret(None);
        b.finish()?;
        Ok(globals)
    }

    /// Returns just the log, if a trap has left the rest of memory unspecified.
    pub(super) fn stop_if_unspecified(&self, b: &mut Builder<'_>) {
        let Some(flag) = self.has_trapped else { return };
        let [flag, log] = [flag, self.log].map(|data| Address::new(b.data_address(data), LOG));
        let has_trapped = b.load(Type::I64, flag);
        b.begin_if(has_trapped);
        let logged = b.load(Type::I64, log);
        b.ret(Some(logged));
        b.end_if();
    }

    /// Stands for output: each value and their order show in the digest.
    pub(super) fn log(&self, b: &mut Builder<'_>, value: Value) {
        let place = Address::new(b.data_address(self.log), LOG).always_valid();
        let old = b.load(Type::I64, place);
        let new = mix(b, old, value);
        b.store(place, new);
    }
}

impl Body<'_> {
    /// An address of this sort.
    pub(super) fn address(&mut self, sort: Sort, depth: usize) -> Value {
        let is_new = self.choices.chance(if depth == 0 { 5 } else { 45 });
        if let Some(variable) = self.variable(sort).filter(|_| !is_new) {
            let value = self.b.read(variable);
            if depth == 0 || !self.choices.chance(20) {
                return value;
            }
            let (test, other) = (self.comparison(0), self.address(sort, depth - 1));
            return self.b.select(test, value, other);
        }
        match (sort, self.choices.below(4)) {
            (Sort::Record, 0) => self.b.data_address(self.globals.record),
            (Sort::Record, _) => {
                let record = self.b.allocate(RECORD_BYTES);
                for &at in FIELDS.iter().filter(|at| depth > 0 && self.style.numbers.contains(&at.1)) {
                    if self.choices.chance(50) {
                        let value = self.number(at.1, depth - 1);
                        self.b.store(field(record, at), value);
                    }
                }
                record
            }
            (Sort::MaybeRecord, 0) => self.b.zero(Type::Ptr),
            (Sort::MaybeRecord, 1) => {
                let record = self.address(Sort::Record, 0);
                self.b.load(Type::Ptr, link(record))
            }
            (Sort::MaybeRecord, _) => self.address(Sort::Record, depth),
            (Sort::Array(Type::I64), 0) => self.b.data_address(self.globals.array),
            (Sort::Array(ty), shape) => {
                let least = if self.choices.chance(self.style.risk) { 0 } else { 8 };
                let extra = if shape == 1 { self.constant(Type::I64) } else { self.number(Type::I64, 0) };
                let extra = self.with(BinaryOp::And, extra, 7);
                let length = self.with(BinaryOp::Add, extra, least);
                self.b.allocate_array(HEADER as u32, ty.bytes(), length)
            }
            (_, 0) => self.b.data_address(self.globals.scratch),
            (_, 1) => self.b.allocate(SCRATCH_BYTES),
            _ => {
                let slot = self.b.stack_slot(SCRATCH_BYTES, self.choices.pick(&[8, 16, 1]));
                let fill = self.number(Type::I64, 0);
                (0..4).for_each(|word| self.b.store(Address::new(slot, SCRATCH).offset(8 * word), fill));
                slot
            }
        }
    }

    pub(super) fn length(&mut self, array: Value) -> Value {
        let length = self.b.load(Type::I32, Address::new(array, LENGTHS).always_valid().immutable());
        self.b.convert(UnaryOp::Zext, Type::I64, length)
    }

    /// The element type of this module's arrays.
    pub(super) fn element_type(&self) -> Type {
        self.style
            .sorts
            .iter()
            .find_map(|sort| if let Sort::Array(ty) = sort { Some(*ty) } else { None })
            .unwrap_or(Type::I64)
    }

    /// An element, after its range check.
    fn element(&mut self, depth: usize) -> (Type, Address) {
        let is_risky = self.choices.chance(self.style.risk);
        let counter =
            (!self.counters.is_empty() && self.choices.chance(75)).then(|| self.choices.pick_recent(&self.counters));
        let (array, ty) = match counter.and_then(|counter| counter.1).filter(|_| !is_risky || self.choices.chance(50)) {
            Some(array) => array,
            None => (self.address(Sort::Array(self.element_type()), 0), self.element_type()),
        };
        let length = self.length(array);
        let index = match counter {
            Some((counter, _)) => self.b.read(counter),
            None => self.number(Type::I64, depth),
        };
        let index = self.resize(index, Type::I64);
        let index = match self.choices.below(4) {
            0 if is_risky => self.b.binary(BinaryOp::Sub, length, index),
            1 if is_risky => self.with(BinaryOp::Mul, index, 2),
            _ if is_risky => {
                let offset = self.choices.pick(&[0, 1, -1, 2, i64::MAX]);
                self.with(BinaryOp::Add, index, offset)
            }
            _ if counter.is_some_and(|counter| counter.1.is_some()) => index,
            0 => self.b.divide(DivideOp::UnsignedRem, index, length),
            _ => self.with(BinaryOp::And, index, 7),
        };
        self.next_line();
        self.b.check_index(index, length);
        (ty, Address::new(array, element_class(ty)).offset(HEADER).index(index, ty.bytes() as u8))
    }

    /// Integer bytes at any alignment.
    fn raw(&mut self, mut base: Value, class: AliasClass) -> (Type, Address) {
        let ty = self.choices.pick(INTEGERS);
        if self.choices.chance(20) {
            let skip = if self.choices.chance(50) { self.number(Type::I64, 0) } else { self.constant(Type::I64) };
            let skip = self.with(BinaryOp::And, skip, 7);
            base = self.b.binary(BinaryOp::PtrAdd, base, skip);
        }
        let address = Address::new(base, class).offset(self.choices.pick(&[0, 8, 4, 1, 7, 2]));
        if !self.choices.chance(30) {
            return (ty, address);
        }
        let (index, scale) = (self.number(Type::I64, 0), self.choices.pick(&[1, 2, 4, 8]));
        let (index, shift) = (self.with(BinaryOp::And, index, 8 / i64::from(scale)), self.choices.pick(&[0, 1, -3]));
        (ty, address.index(self.with(BinaryOp::Add, index, shift), scale).offset(-(shift as i32) * i32::from(scale)))
    }

    /// Somewhere to load from or store to, of type `wanted` if that is easy.
    pub(super) fn place(&mut self, wanted: Type, depth: usize) -> (Type, Address) {
        let count = |is_kind: fn(&Sort) -> bool| 2 * self.style.sorts.iter().filter(|sort| is_kind(sort)).count();
        let weights = [
            (1 + count(|sort| matches!(sort, Sort::Record | Sort::MaybeRecord)), 0),
            (
                count(|sort| matches!(sort, Sort::Array(_)))
                    + 6 * self.counters.iter().filter(|at| at.1.is_some()).count(),
                1,
            ),
            (count(|sort| *sort == Sort::Scratch), 2),
        ];
        match self.choices.weighted(&weights) {
            0 => {
                let record = self.address(Sort::Record, 0);
                self.place_in(Sort::Record, record, wanted)
            }
            1 => self.element(depth),
            _ => {
                let mut scratch = self.address(Sort::Scratch, 0);
                let mut class = self.choices.pick(&[SCRATCH, SCRATCH, SCRATCH, AliasClass::ANY]);
                if self.choices.chance(5) {
                    let bits = self.b.convert(UnaryOp::PtrToInt, Type::I64, scratch);
                    (scratch, class) = (self.b.convert(UnaryOp::IntToPtr, Type::Ptr, bits), AliasClass::ANY);
                }
                self.raw(scratch, class)
            }
        }
    }

    /// The same, in a given record or scratch area.
    pub(super) fn place_in(&mut self, sort: Sort, base: Value, wanted: Type) -> (Type, Address) {
        if sort == Sort::Scratch {
            return self.raw(base, SCRATCH);
        }
        let fields: Vec<_> = FIELDS.iter().copied().filter(|at| at.1 == wanted).collect();
        (wanted, field(base, self.choices.pick(&fields)))
    }

    /// Lets `record` escape.
    pub(super) fn publish(&mut self, record: Value) {
        let global = self.b.data_address(self.globals.record);
        self.b.store(link(global), record);
    }

    /// Plain accesses of the same bytes must see through a volatile one, and stay on their side of it.
    fn perhaps_special(&mut self, address: Address) -> Address {
        match self.choices.chance(4) {
            true => address.volatile(),
            false if self.choices.chance(self.style.faulting) => address.faulting(),
            false => address,
        }
    }

    pub(super) fn load(&mut self, wanted: Type, depth: usize) -> Value {
        let (ty, address) = if self.choices.chance(5) {
            let table = self.b.data_address(self.globals.table);
            self.raw(table, SCRATCH)
        } else {
            self.place(wanted, depth)
        };
        let address = self.perhaps_special(address);
        let value = self.b.load(ty, address);
        self.resize(value, wanted)
    }

    pub(super) fn store(&mut self) {
        let wanted = self.choices.pick(&self.style.numbers);
        let (ty, address) = self.place(wanted, 1);
        let old = self.b.load(ty, address);
        let mut value = self.number(ty, 2);
        if self.choices.chance(40) {
            let op = self.operator(ty);
            value = self.b.binary(op, old, value);
        }
        let address = self.perhaps_special(address);
        self.b.store(address, value);
        if self.choices.chance(25) {
            // The load must stay above the store, though it is used later.
            self.declare(Sort::Number(ty), old);
        }
    }

    /// Loads or stores through an address that may be null, and so fault.
    pub(super) fn wild_access(&mut self) {
        let (scratch, null) = (self.address(Sort::Scratch, 0), self.b.zero(Type::Ptr));
        let (any, mask) = (self.number(Type::I64, 0), if self.choices.chance(self.style.risk) { 1 } else { 0x3ff });
        let is_valid = self.with(BinaryOp::Sub, any, 77);
        let is_valid = self.with(BinaryOp::And, is_valid, mask);
        let base = self.b.select(is_valid, scratch, null);
        let (ty, address) = self.raw(base, SCRATCH);
        let value = self.choices.chance(40).then(|| self.number(ty, 1));
        // Loads with no effect between them may fault in any order, so all have one position.
        self.b.set_position(Position::new(FileId::new(0), 1, 99));
        let loaded = match value {
            Some(value) => return self.b.store(address.faulting(), value),
            None => self.b.load(ty, address.faulting()),
        };
        if self.choices.chance(70) {
            self.declare(Sort::Number(ty), loaded);
        }
    }

    /// An atomic access to a field or to thread-local data, or a fence.
    pub(super) fn atomic(&mut self) {
        if self.choices.chance(10) {
            return self.b.fence();
        }
        let fields: Vec<_> = FIELDS.iter().filter(|field| field.1.is_int()).collect();
        let (&(offset, ty, _), op) = (self.choices.pick(&fields), self.choices.pick(AtomicOp::ALL));
        let record = match self.globals.thread_local.filter(|_| self.choices.chance(50)) {
            Some(data) => self.b.data_address(data),
            None => self.address(Sort::Record, 0),
        };
        let operands: Vec<Value> = (0..op.operand_count()).map(|_| self.number(ty, 1)).collect();
        let offset = self.b.int(Type::I64, offset.into());
        let address = self.b.binary(BinaryOp::PtrAdd, record, offset);
        if let Some(old) = self.b.atomic(op, ty, address, &operands).filter(|_| self.choices.chance(70)) {
            self.declare(Sort::Number(ty), old);
        }
    }

    pub(super) fn relink(&mut self) {
        let (record, next) = (self.address(Sort::Record, 0), self.address(Sort::MaybeRecord, 1));
        self.b.store(link(record), next);
    }

    pub(super) fn next_of(&mut self, record: Value) -> Value {
        self.b.load(Type::Ptr, link(record))
    }

    pub(super) fn copy(&mut self) {
        let [to, from] = [(); 2].map(|()| {
            let (scratch, skip) = (self.address(Sort::Scratch, 0), self.b.int(Type::I64, self.choices.between(0, 8)));
            self.b.binary(BinaryOp::PtrAdd, scratch, skip)
        });
        let bytes = if self.choices.chance(50) {
            self.b.int(Type::I64, self.choices.between(0, 24))
        } else {
            let any = self.number(Type::I64, 0);
            self.with(BinaryOp::And, any, 23)
        };
        if self.choices.chance(35) {
            let byte = self.number(Type::I8, 1);
            return self.b.fill(SCRATCH, to, byte, bytes);
        }
        self.b.copy(SCRATCH, to, from, bytes);
    }

    /// An `i64` that depends on `value`, or on some of what it points to.
    pub(super) fn summarize(&mut self, sort: Sort, value: Value) -> Value {
        let places: Vec<(Type, Address)> = match sort {
            Sort::Number(_) => return bits_of(&mut self.b, value),
            Sort::MaybeRecord => {
                let truth = self.b.truth(value);
                return bits_of(&mut self.b, truth);
            }
            Sort::Record => FIELDS
                .iter()
                .filter(|at| self.style.numbers.contains(&at.1))
                .map(|&at| (at.1, field(value, at)))
                .collect(),
            Sort::Scratch => (0..2).map(|word| (Type::I64, Address::new(value, SCRATCH).offset(8 * word))).collect(),
            Sort::Array(ty) => return self.sum_of(value, ty),
        };
        places.into_iter().fold(self.b.zero(Type::I64), |hash, (ty, place)| {
            let value = self.b.load(ty, place);
            let bits = bits_of(&mut self.b, value);
            mix(&mut self.b, hash, bits)
        })
    }

    fn sum_of(&mut self, array: Value, ty: Type) -> Value {
        let (length, zero) = (self.length(array), self.b.zero(Type::I64));
        if !self.choices.chance(50) {
            return length;
        }
        let (index, hash) = (self.b.variable_with("index", zero), self.b.variable_with("hash", length));
        self.b.begin_loop();
        let at = self.b.read(index);
        let is_inside = self.b.compare(Cond::Slt, at, length);
        self.b.break_unless(is_inside);
        let element =
            self.b.load(ty, Address::new(array, element_class(ty)).offset(HEADER).index(at, ty.bytes() as u8));
        let (old, bits) = (self.b.read(hash), bits_of(&mut self.b, element));
        let (new, next) = (mix(&mut self.b, old, bits), self.with(BinaryOp::Add, at, 1));
        self.b.assign(hash, new);
        self.b.assign(index, next);
        self.b.end_loop();
        self.b.read(hash)
    }
}
