//! One function's graph. This file has its start and end; the walk over the tree is in the modules below.

mod calls;
mod conditions;
mod describe;
mod expressions;
mod objects;
mod statements;
mod symbols;
mod variables;

use shoal_ir_graph::{
    Allowance, BinaryOp, Block, BuildError, Builder, FuncId, Intrinsic, Module, Symbols, Type as Machine, UnaryOp,
    Value, Variable,
};
use shoal_sema::tree::{ExprId, FunctionId, Reach, VariableId};
use shoal_sema::{Number, Program, Shape, Type};

use crate::ahead::Ready;
use crate::unit::{Definition, Unit};
use crate::{layout, numbers};
use symbols::Access;

/// About how much source text makes a node.
const BYTES_A_NODE: usize = 4;
/// A longer function may be mostly other functions, or data.
const LONG_FUNCTION: usize = 16 << 10;

/// A larger graph is not built ahead: see [`crate::ahead`].
const MOST_SIZE_AHEAD: usize = 100_000;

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
    unit: Access<'u, 'a>,
    /// What each variable of the function has become, by its rank in the program.
    locals: &'u mut [Local],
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
    pub(crate) fn in_turn(unit: &'u mut Unit<'a>, locals: &'u mut [Local], module: &'u mut Module, id: FuncId) -> Self {
        Self::new(Access::Sole(unit), locals, Builder::new(module, id), Allowance::FUNCTION)
    }

    /// The body of `function`, unless it needs something that is not declared yet.
    pub(crate) fn ahead(
        unit: &'u Unit<'a>,
        locals: &'u mut [Local],
        symbols: &'u Symbols,
        function: FunctionId,
    ) -> Option<Ready> {
        let b = Builder::shared(symbols, unit.known_function(function)?);
        let mut body = Self::new(Access::Shared { unit, callees: Vec::new() }, locals, b, MOST_SIZE_AHEAD);
        body.function(function);
        let Access::Shared { callees, .. } = body.unit else { return None };
        Some(Ready { graph: body.b.into_graph().ok()?, callees })
    }

    fn new(unit: Access<'u, 'a>, locals: &'u mut [Local], mut b: Builder<'u>, most_size: usize) -> Self {
        b.limit_size(most_size);
        if !cfg!(debug_assertions) {
            b.trust_front_end();
        }
        Self {
            program: unit.program,
            unit,
            locals,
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
            let is_shared = !layout::is_plain(self.program, from);
            self.declaring(|unit, _| unit.shares_references |= is_shared);
            self.tell_collector(Intrinsic::Pin, value);
        }
        let address = self.b.convert(UnaryOp::PtrToInt, Machine::I64, value);
        let skipped = self.int(skipped.into());
        self.b.binary(BinaryOp::Add, address, skipped)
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

    fn local(&mut self, variable: VariableId) -> &mut Local {
        &mut self.locals[layout::rank(variable)]
    }

    /// Gives what is built next the position of `expr`.
    fn locate(&mut self, expr: ExprId) {
        self.locate_span(self.program.span(expr));
    }
}
