//! One function's graph. This file has its start and end; the walk over the tree is in the modules below.

mod calls;
mod conditions;
mod describe;
mod expressions;
mod objects;
mod statements;
mod variables;

use shoal_ir_graph::{
    Allowance, BinaryOp, Block, BuildError, Builder, FuncId, Intrinsic, Module, Symbol, Type as Machine, UnaryOp,
    Value, Variable,
};
use shoal_sema::tree::{ExprId, FunctionId, Reach, VariableId};
use shoal_sema::{Constant, Number, Program, Shape, Type};
use shoal_source::Span;

use crate::unit::{Definition, Unit};
use crate::{layout, numbers};

/// About how much source text makes a node.
const BYTES_A_NODE: usize = 4;
/// A longer function may be mostly other functions, or data.
const LONG_FUNCTION: usize = 16 << 10;

/// What a Simple variable has become.
#[derive(Clone, Copy)]
pub(crate) enum Local {
    /// A constant, or not yet declared.
    Absent,
    /// It is never assigned, and no test can tell more about it.
    Fixed(Value),
    Changing(Variable),
}

pub(crate) struct Body<'u, 'a> {
    unit: &'u mut Unit<'a>,
    program: &'a Program,
    b: Builder<'u>,
    result: Type,
    /// Unset while computing a constant, which sees the names around it but not their values in this run.
    has_locals: bool,
    break_to: Option<Block>,
    continue_to: Option<Block>,
    /// The objects whose addresses `sys` has taken in the open scopes. Each must outlive the calls in its scope.
    lent: Vec<Value>,
}

impl<'u, 'a> Body<'u, 'a> {
    pub(crate) fn new(unit: &'u mut Unit<'a>, module: &'u mut Module, id: FuncId) -> Self {
        let (program, mut b) = (unit.program, Builder::new(module, id));
        b.limit_size(Allowance::FUNCTION);
        if !cfg!(debug_assertions) {
            b.trust_front_end();
        }
        Self {
            unit,
            program,
            b,
            result: Type::INT,
            has_locals: false,
            break_to: None,
            continue_to: None,
            lent: Vec::new(),
        }
    }

    pub(crate) fn define(mut self, definition: Definition) -> Result<(), BuildError> {
        match definition {
            Definition::Function(function) => self.function(function),
            Definition::Computation(variable) => {
                self.locate_span(self.program[variable].span);
                let value = self.initial_value(variable);
                self.b.ret(Some(value));
            }
            Definition::Wrapper(variable) => self.wrapper(variable),
        }
        self.b.finish_within(&self.unit.allowance)
    }

    fn function(&mut self, id: FunctionId) {
        let function = &self.program[id];
        if id != self.program.script() {
            self.b.reserve(function.span.range().len().min(LONG_FUNCTION) / BYTES_A_NODE);
        }
        (self.result, self.has_locals) = (self.program.result_type(id), true);
        self.locate_span(function.span);
        self.reserve_computed_fields(id);
        for (index, &parameter) in function.parameters.iter().enumerate() {
            let value = self.b.param(index);
            let value = self.received(value, self.program.variable_type(parameter));
            self.bind(parameter, value, false);
        }
        self.describe_signature(&function.parameters);
        let is_script = id == self.program.script();
        self.statements(&function.body, !is_script);
        let value = match self.program.main() {
            Some(main) if is_script && self.b.is_reachable() => self.call_main(main),
            // Whatever runs off the end without a value of its own yields the zero of the result type.
            _ => self.b.zero(layout::in_register(self.result)),
        };
        self.b.ret(Some(value));
    }

    fn call_main(&mut self, main: VariableId) -> Value {
        self.locate_span(self.program[main].span);
        let ty = self.program.variable_type(main);
        let (callee, arg) = (self.callee_in(main, Reach::Local), self.b.param(0));
        self.emit_call(callee, ty, &mut [arg][..self.unit.function_type(ty).0.len()])
    }

    /// The value of a parameter, or of an extern's result. C may have left anything in the upper bits.
    fn received(&mut self, value: Value, ty: Type) -> Value {
        match ty.number() {
            Some(Number::F32) => numbers::from_memory(&mut self.b, value, ty),
            _ => numbers::narrow(&mut self.b, value, ty),
        }
    }

    /// Converts the value of `source` as an assignment to a `to` does, but for the narrowing.
    fn coerce(&mut self, value: Value, source: ExprId, to: Type) -> Value {
        let from = self.program.type_of(source);
        if to != Type::INT || !from.is_reference() {
            return value;
        }
        let skipped = match self.program.types().shape(from) {
            Shape::Array(element) => layout::array_header(element),
            _ => 0,
        };
        if self.program.is_built_in(self.program.span(source)) {
            self.lent.push(value);
        } else {
            self.unit.shares_references |= !layout::is_plain(self.program, from);
            self.tell_collector(Intrinsic::Pin, value);
        }
        let address = self.b.convert(UnaryOp::PtrToInt, Machine::I64, value);
        let skipped = self.int(skipped.into());
        self.b.binary(BinaryOp::Add, address, skipped)
    }

    fn tell_collector(&mut self, intrinsic: Intrinsic, object: Value) {
        let import = *self.unit.intrinsics.entry(intrinsic).or_insert_with(|| self.b.module().intrinsic(intrinsic));
        self.b.call(import, &[object]);
    }

    /// Evaluates `source`, and gives what a `to` holds once that is stored in it.
    fn value_as(&mut self, source: ExprId, to: Type) -> Value {
        let value = self.value(source);
        self.converted(value, source, to)
    }

    fn converted(&mut self, value: Value, source: ExprId, to: Type) -> Value {
        let value = self.coerce(value, source, to);
        numbers::narrow(&mut self.b, value, to)
    }

    fn int(&mut self, value: i64) -> Value {
        self.b.int(Machine::I64, value)
    }

    /// A constant whose value is known.
    fn constant(&mut self, constant: Constant) -> Value {
        match (constant, self.unit.symbol(self.b.module(), constant)) {
            (Constant::Int(value), _) => self.int(value),
            (Constant::Float(value), _) => self.b.float(Machine::F64, value),
            (_, Some(symbol)) => self.address(symbol),
            (_, None) => self.b.zero(Machine::Ptr),
        }
    }

    fn address(&mut self, symbol: Symbol) -> Value {
        crate::unit::address_of(&mut self.b, symbol)
    }

    /// Gives what is built next the position of `expr`.
    fn locate(&mut self, expr: ExprId) {
        self.locate_span(self.program.span(expr));
    }

    fn locate_span(&mut self, span: Span) {
        let position = self.unit.position(self.b.module(), span.file(), span.start());
        self.b.set_position(position);
    }
}
