//! Function values that cross to or from an extern at a type such as `{f32 -> f32}`.
//!
//! Simple's function values return a `double`, where C's of that type return a `float`. Neither side can be given a
//! closure, so on the way out a value is looked up among the program's functions, and its `float` twin is passed. On the
//! way in an address gets a mark in its top bit, which a call through it tests.

use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::{
    BinaryOp, BuildError, Builder, Cond, FuncId, Linkage, Module, Signature, Symbol, Type as Machine, UnaryOp, Value,
};
use shoal_sema::{Number, Program, Shape, Type};

const MARK: i64 = i64::MIN;

/// Whether `ty` is that of a function which, in C, returns a `float`.
pub(crate) fn returns_f32(program: &Program, ty: Type) -> bool {
    matches!(program.types().shape(ty), Shape::Function(_, result) if result.number() == Some(Number::F32))
}

#[derive(Default)]
pub(crate) struct Callbacks {
    /// The functions that are used as values, each with the extern that it only widens, if it is one.
    values: Vec<(FuncId, Option<Symbol>)>,
    known: HashSet<FuncId>,
    /// For each wide signature, the function that turns a value into what C can call.
    converters: Vec<(Signature, FuncId)>,
}

impl Callbacks {
    pub(crate) fn note_value(&mut self, function: FuncId, narrow: Option<Symbol>) {
        if self.known.insert(function) {
            self.values.push((function, narrow));
        }
    }

    /// The function that says what to give C for a function value of the signature `wide`.
    pub(crate) fn converter(&mut self, module: &mut Module, wide: Signature) -> FuncId {
        let known = self.converters.iter().find(|(signature, _)| *signature == wide).map(|&(_, converter)| converter);
        known.unwrap_or_else(|| {
            let signature = Signature::new([Machine::Ptr], Some(Machine::Ptr));
            let converter = module.declare("callback.f32", signature, Linkage::Local);
            self.converters.push((wide, converter));
            converter
        })
    }

    /// Defines the converters. Every function value must have been noted.
    pub(crate) fn define(&self, module: &mut Module) -> Result<(), BuildError> {
        for (wide, converter) in &self.converters {
            let mut twins = Vec::new();
            for &(function, narrow) in &self.values {
                if module.function(function).signature() == wide {
                    twins.push((function, narrow.map_or_else(|| define_twin(module, function), Ok)?));
                }
            }
            let mut b = Builder::new(module, *converter);
            let value = b.param(0);
            for (function, twin) in twins {
                let address = b.function_address(function);
                let is_this = b.compare(Cond::Eq, value, address);
                b.begin_if(is_this);
                let twin = crate::unit::address_of(&mut b, twin);
                b.ret(Some(twin));
                b.end_if();
            }
            // Anything else is null, or came from C.
            let value = unmarked(&mut b, value);
            b.ret(Some(value));
            b.finish()?;
        }
        Ok(())
    }
}

fn define_twin(module: &mut Module, function: FuncId) -> Result<Symbol, BuildError> {
    let (name, signature) = (module.function(function).name(), narrowed(module.function(function).signature()));
    let count = signature.params().len();
    let twin = module.declare(format!("{name}.f32"), signature, Linkage::Local);
    module.set_source_name(twin, None);
    let mut b = Builder::new(module, twin);
    let arguments: Vec<Value> = (0..count).map(|index| b.param(index)).collect();
    let wide = b.call(function, &arguments).expect("every Simple function has a result");
    let narrow = b.convert(UnaryOp::FloatConvert, Machine::F32, wide);
    b.ret(Some(narrow));
    b.finish().map(|()| Symbol::Function(twin))
}

fn narrowed(wide: &Signature) -> Signature {
    Signature::new(wide.params(), Some(Machine::F32))
}

/// The function value for `address`, which C gave, and which returns a `float`.
pub(crate) fn marked(b: &mut Builder<'_>, address: Value) -> Value {
    let (bits, mark) = (b.convert(UnaryOp::PtrToInt, Machine::I64, address), b.int(Machine::I64, MARK));
    let with_mark = b.binary(BinaryOp::Or, bits, mark);
    let null_or_marked = b.select(bits, with_mark, bits);
    b.convert(UnaryOp::IntToPtr, Machine::Ptr, null_or_marked)
}

fn unmarked(b: &mut Builder<'_>, value: Value) -> Value {
    let (bits, mask) = (b.convert(UnaryOp::PtrToInt, Machine::I64, value), b.int(Machine::I64, !MARK));
    let address = b.binary(BinaryOp::And, bits, mask);
    b.convert(UnaryOp::IntToPtr, Machine::Ptr, address)
}

/// Calls a function value of the signature `wide`, which may have the mark.
pub(crate) fn call_marked_or_not(b: &mut Builder<'_>, callee: Value, wide: &Signature, arguments: &[Value]) -> Value {
    b.begin_scope();
    let (result, address) = (b.variable("result", Machine::F64), unmarked(b, callee));
    let is_marked = b.compare(Cond::Ne, address, callee);
    b.begin_if(is_marked);
    let narrow = b.call_indirect(address, &narrowed(wide), arguments).expect("it returns a float");
    let widened = b.convert(UnaryOp::FloatConvert, Machine::F64, narrow);
    b.assign(result, widened);
    b.begin_else();
    let value = b.call_indirect(callee, wide, arguments).expect("it returns a double");
    b.assign(result, value);
    b.end_if();
    let value = b.read(result);
    b.end_scope();
    value
}
