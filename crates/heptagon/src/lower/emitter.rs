//! The builder, taught Heptagon's types: constants, reads and writes of values, and counted loops.

use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, Builder, Cond, Data, DataId, FuncId, Linkage, Module, Position, Signature, Symbol,
    Type as IrType, Value,
};
use shoal_source::Span;

use super::{DATA, Unit, ir_type};
use crate::Program;
use crate::constant::{Constant, Value as Static};
use crate::layout::LARGEST_STORED_CONSTANT;
use crate::types::{Type, Types};

/// Builds one function.
pub(super) struct Emitter<'e, 'p> {
    pub(super) b: Builder<'e>,
    pub(super) unit: &'e mut Unit<'p>,
    pub(super) program: &'p Program,
    pub(super) types: &'p Types,
}

/// Some bytes in memory.
#[derive(Clone, Copy)]
pub(super) struct Place {
    base: Value,
    offset: u64,
    class: AliasClass,
}

impl Place {
    pub(super) fn at(base: Value) -> Self {
        Self { base, offset: 0, class: DATA }
    }

    pub(super) fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    pub(super) fn of_class(self, class: AliasClass) -> Self {
        Self { class, ..self }
    }

    /// The limits on sizes keep every offset below 2^31.
    pub(super) fn access(self) -> Address {
        Address::new(self.base, self.class).offset(self.offset as i32)
    }
}

impl<'p> Emitter<'_, 'p> {
    /// Defines `function`, which has no result, by running `body`.
    pub(super) fn define(
        unit: &mut Unit<'p>,
        module: &mut Module,
        function: FuncId,
        span: Span,
        body: impl FnOnce(&mut Emitter<'_, 'p>),
    ) {
        Self::define_returning(unit, module, function, span, |emitter| {
            body(emitter);
            None
        });
    }

    /// Defines `function` by running `body`, which gives its result.
    pub(super) fn define_returning(
        unit: &mut Unit<'p>,
        module: &mut Module,
        function: FuncId,
        span: Span,
        body: impl FnOnce(&mut Emitter<'_, 'p>) -> Option<Value>,
    ) {
        let program = unit.program;
        let mut emitter = Emitter { b: Builder::new(module, function), unit, program, types: &program.types };
        emitter.locate(span);
        let result = body(&mut emitter);
        emitter.locate(span);
        emitter.b.ret(result);
        emitter.b.finish().expect("a checked program lowers to a well-formed graph");
    }

    pub(super) fn locate(&mut self, span: Span) {
        let at = self.unit.sources[span.file()].line_column(span.start());
        self.b.set_position(Position::new(self.unit.files[&span.file()], at.line, at.column));
    }

    /// A function that is defined elsewhere.
    pub(super) fn import(&mut self, name: &str, signature: Signature) -> FuncId {
        let declare = || self.b.module().declare(name, signature, Linkage::Import);
        *self.unit.imports.entry(name.to_owned()).or_insert_with(declare)
    }

    /// Calls a function that is defined elsewhere, and takes just such arguments as these.
    pub(super) fn call_import(&mut self, name: &str, arguments: &[Value], result: Option<IrType>) -> Option<Value> {
        let parameters: Vec<IrType> = arguments.iter().map(|&argument| self.b.type_of(argument)).collect();
        let function = self.import(name, Signature::new(parameters, result));
        self.b.call(function, arguments)
    }

    /// Some bytes on the stack, rounded up to whole eightbytes.
    pub(super) fn temporary(&mut self, size: u64) -> Place {
        Place::at(self.b.stack_slot(size.max(1).next_multiple_of(8) as u32, 8))
    }

    pub(super) fn size_of(&self, ty: Type) -> u64 {
        self.types.extent(ty).size
    }

    pub(super) fn word(&mut self, number: u64) -> Value {
        self.b.int(IrType::I64, number as i64)
    }

    /// Whether `value`, a bool or an enum, is the constructor of rank `tag`.
    pub(super) fn is_tag(&mut self, value: Value, tag: u32) -> Value {
        let ty = self.b.type_of(value);
        if (ty, tag) == (IrType::I8, 1) {
            return self.b.truth(value);
        }
        let tag = self.b.int(ty, tag.into());
        self.b.compare(Cond::Eq, value, tag)
    }

    pub(super) fn address(&mut self, place: Place) -> Value {
        let offset = self.word(place.offset);
        self.b.binary(BinaryOp::PtrAdd, place.base, offset)
    }

    /// `place`, moved by an `i64` index times `stride` bytes.
    pub(super) fn element(&mut self, place: Place, index: Value, stride: u64) -> Place {
        let stride = self.word(stride);
        let distance = self.b.binary(BinaryOp::Mul, index, stride);
        Place { base: self.b.binary(BinaryOp::PtrAdd, place.base, distance), ..place }
    }

    /// Loads a scalar; of an array or record, gives the address.
    pub(super) fn read(&mut self, ty: Type, place: Place) -> Value {
        if self.types.is_scalar(ty) {
            self.b.load(ir_type(self.types, ty), place.access())
        } else {
            self.address(place)
        }
    }

    pub(super) fn write(&mut self, ty: Type, place: Place, value: Value) {
        if self.types.is_scalar(ty) {
            return self.b.store(place.access(), value);
        }
        let (destination, size) = (self.address(place), self.word(self.size_of(ty)));
        self.b.copy(place.class, destination, value, size);
    }

    /// Writes `value` to `count` elements of type `ty`.
    pub(super) fn fill(&mut self, ty: Type, place: Place, count: u64, value: Value) {
        self.repeat(count, |this, index| {
            let element = this.element(place, index, this.size_of(ty));
            this.write(ty, element, value);
        });
    }

    pub(super) fn clear(&mut self, ty: Type, place: Place) {
        let extent = self.types.extent(ty);
        let unit = if extent.align == 1 { Type::BOOL } else { Type::INT };
        let unit = if self.types.is_scalar(ty) { ty } else { unit };
        let zero = self.b.zero(ir_type(self.types, unit));
        self.fill(unit, place, extent.size / self.size_of(unit), zero);
    }

    /// Runs `body` for each `i64` index below `count`.
    pub(super) fn repeat(&mut self, count: u64, body: impl FnOnce(&mut Self, Value)) {
        let (zero, one, end) = (self.word(0), self.word(1), self.word(count));
        if count == 1 {
            return body(self, zero);
        }
        self.b.begin_scope();
        let counter = self.b.variable_with("index", zero);
        self.b.begin_loop();
        let index = self.b.read(counter);
        let more = self.b.compare(Cond::Slt, index, end);
        self.b.break_unless(more);
        body(self, index);
        let next = self.b.binary(BinaryOp::Add, index, one);
        self.b.assign(counter, next);
        self.b.end_loop();
        self.b.end_scope();
    }

    /// Runs `body` if there is no condition, or it is true.
    pub(super) fn only_if(&mut self, condition: Option<Value>, body: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return body(self) };
        self.b.begin_if(condition);
        body(self);
        self.b.end_if();
    }

    /// A scalar, or the address of a read-only copy. `None` for a large repetition, which would only bloat the object.
    pub(super) fn stored_constant(&mut self, constant: Constant) -> Option<Value> {
        /// A table with rows up to this size is about as long in the source.
        const LARGEST_ROW: u64 = 64;
        let constants = &self.program.constants;
        let size_of = |constant| self.size_of(constants.type_of(constant));
        let ty = ir_type(self.types, constants.type_of(constant));
        match constants[constant] {
            Static::Int(number) => return Some(self.b.int(ty, number.into())),
            Static::Tag(tag) => return Some(self.b.int(ty, tag.into())),
            Static::Float(bits) => return Some(self.b.float(ty, f32::from_bits(bits).into())),
            Static::Text(ref text) => return Some(self.string(text)),
            _ if size_of(constant) <= LARGEST_STORED_CONSTANT => {}
            Static::Parts(ref parts) if parts.iter().all(|&part| size_of(part) <= LARGEST_ROW) => {}
            _ => return None,
        }
        if !self.unit.constants.contains_key(&constant) {
            let (mut bytes, mut texts) = (vec![0; size_of(constant) as usize], Vec::new());
            encode(self.program, constant, 0, &mut bytes, &mut texts);
            let mut data = Data::new(format!("constant.{}", self.unit.constants.len()), bytes);
            for (offset, text) in texts {
                data.add_address(offset, Symbol::Data(self.string_data(text)));
            }
            self.unit.constants.insert(constant, self.b.module().add_data(data));
        }
        Some(self.b.data_address(self.unit.constants[&constant]))
    }

    pub(super) fn write_constant(&mut self, place: Place, constant: Constant) {
        let (program, ty) = (self.program, self.program.constants.type_of(constant));
        if let Some(value) = self.stored_constant(constant) {
            return self.write(ty, place, value);
        }
        match program.constants[constant] {
            Static::Repeat(element) => {
                let stride = self.size_of(program.constants.type_of(element));
                self.repeat(self.size_of(ty) / stride, |this, index| {
                    let place = this.element(place, index, stride);
                    this.write_constant(place, element);
                });
            }
            Static::Parts(ref parts) => {
                for (rank, &part) in (0..).zip(parts) {
                    self.write_constant(place.plus(self.types.part(ty, rank).1), part);
                }
            }
            _ => unreachable!("scalars are stored"),
        }
    }

    /// The address of a C string.
    pub(super) fn string(&mut self, text: &str) -> Value {
        let data = self.string_data(text);
        self.b.data_address(data)
    }

    fn string_data(&mut self, text: &str) -> DataId {
        let number = self.unit.strings.len();
        let add = || self.b.module().add_data(Data::new(format!("string.{number}"), [text.as_bytes(), b"\0"].concat()));
        *self.unit.strings.entry(text.to_owned()).or_insert_with(add)
    }
}

/// Writes `constant` into `bytes` at `offset`, and lists where the addresses of its strings belong.
fn encode<'p>(
    program: &'p Program,
    constant: Constant,
    offset: u64,
    bytes: &mut [u8],
    texts: &mut Vec<(u64, &'p str)>,
) {
    let ty = program.constants.type_of(constant);
    let size = program.types.extent(ty).size as usize;
    let mut encode_part = |rank, part| encode(program, part, offset + program.types.part(ty, rank).1, bytes, texts);
    let bits = match program.constants[constant] {
        Static::Int(number) => number.cast_unsigned(),
        Static::Float(bits) | Static::Tag(bits) => bits,
        Static::Text(ref text) => return texts.push((offset, text)),
        Static::Repeat(element) => return (0..program.types.length(ty)).for_each(|rank| encode_part(rank, element)),
        Static::Parts(ref parts) => return (0..).zip(parts).for_each(|(rank, &part)| encode_part(rank, part)),
        Static::Unknown => unreachable!("only instances of generic nodes are compiled"),
    };
    bytes[offset as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
}
