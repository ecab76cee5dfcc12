//! A function under construction, with short words for what all parts of the translation build.

use shoal_ir_graph::{
    self as ir, Address, AliasClass, Allowance, BinaryOp, Builder, Cond, DataId, FuncId, Graph, Hint, Symbols, Type,
    UnaryOp, Value,
};

use super::layout::{Layout, PLUMBING, Record, SIZES, Segment};
use crate::module::{Constant, Contents};
use crate::{Error, ErrorKind, Trap};

pub(super) struct Code<'a> {
    pub(super) b: Builder<'a>,
    pub(super) module: &'a Contents,
    pub(super) layout: &'a Layout,
    /// The [`Self::base`] of the memory, once an access has needed it.
    pub(super) memory_base: Option<Value>,
}

/// Gives `function` the body that `build` makes. If that does not end it, it returns nothing.
pub(super) fn define(
    ir: &mut ir::Module,
    function: FuncId,
    module: &Contents,
    layout: &Layout,
    build: impl FnOnce(&mut Code<'_>),
) -> Result<(), Error> {
    let mut code = Code::new(ir, function, module, layout);
    build(&mut code);
    if code.b.is_reachable() {
        code.b.ret(None);
    }
    let graph = code.finish()?;
    ir.define(function, graph);
    Ok(())
}

impl<'a> Code<'a> {
    pub(super) fn new(symbols: &'a Symbols, function: FuncId, module: &'a Contents, layout: &'a Layout) -> Self {
        let mut b = Builder::shared(symbols, function);
        b.trust_front_end();
        b.limit_size(Allowance::FUNCTION);
        Self { b, module, layout, memory_base: None }
    }

    pub(super) fn finish(self) -> Result<Graph, Error> {
        self.b.into_graph().map_err(|error| match error.is_too_large() {
            true => Error::new(ErrorKind::TooLarge, error.message()),
            false => Error::new(ErrorKind::Compile, format!("internal error: {error}")),
        })
    }

    pub(super) fn word(&mut self, value: u64) -> Value {
        self.b.int(Type::I64, value as i64)
    }

    /// An `i32` address, index or count as an `i64`, in which no sum of two wraps.
    pub(super) fn widen(&mut self, value: Value) -> Value {
        self.b.convert(UnaryOp::Zext, Type::I64, value)
    }

    /// The value of any type with these bits. A NaN keeps its payload.
    pub(super) fn bits(&mut self, ty: Type, bits: i64) -> Value {
        if !ty.is_float() {
            return self.b.int(ty, bits);
        }
        let int = self.b.int(if ty == Type::F32 { Type::I32 } else { Type::I64 }, bits);
        self.b.convert(UnaryOp::Bitcast, ty, int)
    }

    pub(super) fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        match constant {
            Constant::Bits(bits) => self.bits(ty, bits),
            Constant::Vector(bytes) => self.b.vector_constant(&bytes),
            Constant::Function(index) => self.b.data_address(self.layout.descriptors[&index]),
            Constant::Global(index) => self.get_global(index),
        }
    }

    pub(super) fn get_global(&mut self, index: u32) -> Value {
        let (global, place) = (&self.module.globals[index as usize], &self.layout.globals[index as usize]);
        let address = match (place.class, global.initial, place.cell) {
            (None, Some(initial), _) => return self.constant(global.ty.ir(), initial),
            (None, None, Some(cell)) => self.field(cell, 0, PLUMBING).immutable(),
            (Some(class), _, Some(cell)) => self.field(cell, 0, class),
            (_, _, None) => unreachable!("a global that is not constant has a word"),
        };
        self.b.load(global.ty.ir(), address)
    }

    pub(super) fn set_global(&mut self, index: u32, value: Value) {
        let place = &self.layout.globals[index as usize];
        if let Some(cell) = place.cell {
            let address = self.field(cell, 0, place.class.unwrap_or(PLUMBING));
            self.b.store(address, value);
        }
    }

    pub(super) fn field(&mut self, data: DataId, offset: i32, class: AliasClass) -> Address {
        Address::new(self.b.data_address(data), class).offset(offset).always_valid()
    }

    pub(super) fn load_word(&mut self, data: DataId, offset: i32, class: AliasClass) -> Value {
        let address = self.field(data, offset, class);
        self.b.load(Type::I64, address)
    }

    pub(super) fn store_field(&mut self, data: DataId, offset: i32, class: AliasClass, value: Value) {
        let address = self.field(data, offset, class);
        self.b.store(address, value);
    }

    /// Where the bytes or elements of a memory or table are.
    pub(super) fn base(&mut self, record: DataId) -> Value {
        let address = self.field(record, Record::BASE, PLUMBING).immutable();
        self.b.load(Type::Ptr, address)
    }

    /// Traps unless the `count` items from `start` are among the first `size`.
    pub(super) fn check_range(&mut self, start: Value, count: Value, size: Value, trap: Trap) {
        let end = self.b.binary(BinaryOp::Add, start, count);
        let fits = self.b.compare(Cond::Ule, end, size);
        self.check(fits, trap);
    }

    /// Checks a range of a segment, and gives the segment's address. One that is not passive counts as dropped.
    pub(super) fn open_segment(
        &mut self,
        segment: Option<Segment>,
        start: Value,
        count: Value,
        trap: Trap,
    ) -> Option<Value> {
        let passive = segment.and_then(|segment| Some((segment.contents, segment.length?)));
        let length = match passive {
            Some((_, length)) => self.load_word(length, 0, SIZES),
            None => self.word(0),
        };
        self.check_range(start, count, length, trap);
        passive.map(|(contents, _)| self.b.data_address(contents))
    }

    pub(super) fn drop_segment(&mut self, segment: Option<Segment>) {
        if let Some(length) = segment.and_then(|segment| segment.length) {
            let zero = self.word(0);
            self.store_field(length, 0, SIZES, zero);
        }
    }

    pub(super) fn check(&mut self, condition: Value, trap: Trap) {
        self.b.trap_with_unless(condition, trap.code());
    }

    pub(super) fn trap(&mut self, trap: Trap) {
        self.b.trap_with(trap.code());
    }

    /// Goes on if each of `conditions` holds. Otherwise `explain` runs, and must trap: so one test can stand for several
    /// causes.
    pub(super) fn check_all(&mut self, conditions: &[Value], explain: impl FnOnce(&mut Self)) {
        let failed = self.b.block();
        let mut passed = self.b.block();
        for (index, &condition) in conditions.iter().enumerate() {
            if index > 0 {
                self.b.switch_to(passed);
                passed = self.b.block();
            }
            self.b.branch_expecting(Hint::Likely, condition, passed, failed);
        }
        self.b.switch_to(failed);
        explain(self);
        self.b.switch_to(passed);
    }

    /// Runs `trip` with each `i64` from `start` up to, but without, `end`.
    pub(super) fn for_each(&mut self, start: Value, end: Value, trip: impl FnOnce(&mut Self, Value)) {
        self.b.begin_scope();
        let counter = self.b.variable_with("index", start);
        self.b.begin_loop();
        let (index, one) = (self.b.read(counter), self.word(1));
        let more = self.b.compare(Cond::Ult, index, end);
        self.b.break_unless(more);
        trip(self, index);
        let next = self.b.binary(BinaryOp::Add, index, one);
        self.b.assign(counter, next);
        self.b.end_loop();
        self.b.end_scope();
    }
}
