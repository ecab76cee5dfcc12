//! Calls, of Simple functions and of C's.

use shoal_ir_graph::{Intrinsic, Signature, Symbol, TrapCause, UnaryOp, Value};
use shoal_sema::tree::{Expr, ExprId, FieldKind, FunctionId, Reach, Receiver, VariableId};
use shoal_sema::{Constant, Type};

use super::Body;
use crate::{callbacks, numbers, unit};

/// What is called, as far as it is known.
#[derive(Clone, Copy)]
pub(super) enum Callee {
    Function(FunctionId),
    Extern(VariableId),
    Address(Value),
}

impl Body<'_, '_> {
    pub(super) fn call(&mut self, at: ExprId, callee: ExprId, receiver: Receiver, arguments: &[ExprId]) -> Value {
        let program = self.program;
        if let Some(explain) = program.as_assertion(callee) {
            return self.assertion(at, explain, arguments);
        }
        let never_returns = program.never_returns(callee);
        let callee = program.chosen(callee);
        let mut values = Vec::with_capacity(arguments.len() + 1);
        let target = match program[callee] {
            Expr::Variable(variable, reach) => self.callee_in(variable, reach),
            Expr::Function(function) => Callee::Function(function),
            Expr::Field { object, name } => {
                let (member, base) = (self.member(object, name), self.value(object));
                let kind = program[member].field.map(|(_, kind)| kind);
                values.extend((receiver == Receiver::Object && kind == Some(FieldKind::Method)).then_some(base));
                match kind {
                    Some(FieldKind::Method | FieldKind::Static) => self.callee_in(member, Reach::Qualified),
                    _ => Callee::Address(self.read_member(base, member, false)),
                }
            }
            _ => Callee::Address(self.value(callee)),
        };
        if receiver == Receiver::Missing {
            values.push(self.constant(Constant::Null));
        }
        values.extend(arguments.iter().map(|&argument| self.value(argument)));
        self.locate(at);
        let value = self.emit_call(target, program.type_of(callee), &mut values);
        self.lent.clone().into_iter().for_each(|object| self.tell_collector(Intrinsic::Keep, object));
        if never_returns {
            self.b.trap(TrapCause::Unreachable);
        }
        value
    }

    /// The message is computed only if the condition fails.
    fn assertion(&mut self, at: ExprId, explain: ExprId, arguments: &[ExprId]) -> Value {
        let (failed, passed) = (self.b.block(), self.b.block());
        self.go_on_if(arguments[0], failed);
        self.b.jump(passed);
        self.b.switch_to(failed);
        if arguments.len() > 1 && self.b.is_reachable() {
            self.call(at, explain, Receiver::None, &arguments[1..]);
        }
        self.locate(at);
        self.b.trap(TrapCause::Assertion);
        self.b.switch_to(passed);
        self.int(0)
    }

    pub(super) fn callee_in(&mut self, variable: VariableId, reach: Reach) -> Callee {
        match self.program.constant(variable) {
            Some(Constant::Function(function)) => Callee::Function(function),
            Some(Constant::Extern(bound)) => Callee::Extern(bound),
            _ => Callee::Address(self.read(variable, reach, false)),
        }
    }

    /// Calls `callee` through the function type `ty`.
    pub(super) fn emit_call(&mut self, callee: Callee, ty: Type, arguments: &mut [Value]) -> Value {
        let (parameters, result) = self.unit.function_type(ty);
        for (argument, &parameter) in arguments.iter_mut().zip(parameters) {
            // A Simple function narrows its own integer parameters.
            if !matches!(callee, Callee::Function(_)) || parameter.widened() != Type::INT {
                *argument = numbers::to_argument(&mut self.b, *argument, parameter);
            }
        }
        let value = match callee {
            Callee::Extern(variable) => Some(self.call_extern(variable, arguments)),
            Callee::Function(function) => {
                let function = self.callee(function);
                self.b.call(function, arguments)
            }
            Callee::Address(address) => {
                let signature = unit::signature(parameters.iter().copied(), result);
                match self.unit.has_marked_functions && result.widened() == Type::FLT {
                    true => Some(callbacks::call_marked_or_not(&mut self.b, address, &signature, arguments)),
                    false => self.b.call_indirect(address, &signature, arguments),
                }
            }
        };
        numbers::narrow(&mut self.b, value.expect("every Simple function has a result"), result)
    }

    fn call_extern(&mut self, variable: VariableId, arguments: &mut [Value]) -> Value {
        if let Some(op) = self.as_instruction(variable) {
            return self.b.unary(op, arguments[0]);
        }
        let (parameters, result) = self.unit.function_type(self.program.variable_type(variable));
        for (argument, &ty) in arguments.iter_mut().zip(parameters) {
            if callbacks::returns_f32(self.program, ty) {
                let wide = unit::signature(self.unit.function_type(ty).0.iter().copied(), Type::FLT);
                if let Some(converter) = self.declaring(|unit, module| unit.callbacks.converter(module, wide)) {
                    *argument = self.b.call(converter, &[*argument]).expect("a converter has a result");
                }
            }
        }
        let symbol = self.declaring(|unit, module| unit.import(module, variable));
        let signature = self.unit.extern_signature(variable);
        let value = self.call_symbol(symbol, &signature, arguments);
        match callbacks::returns_f32(self.program, result) {
            true => callbacks::marked(&mut self.b, value),
            false => self.received(value, result),
        }
    }

    /// The operation that does exactly what one of C's standard functions does.
    fn as_instruction(&self, variable: VariableId) -> Option<UnaryOp> {
        let op = match self.unit.name(variable) {
            "sqrt" => UnaryOp::Sqrt,
            "fabs" => UnaryOp::FAbs,
            "floor" => UnaryOp::Floor,
            "ceil" => UnaryOp::Ceil,
            "trunc" => UnaryOp::FTrunc,
            _ => return None,
        };
        self.unit.is_pure_math(variable).then_some(op)
    }

    /// Calls a C symbol, which may have been declared first at some other type.
    pub(super) fn call_symbol(&mut self, symbol: Option<Symbol>, signature: &Signature, arguments: &[Value]) -> Value {
        let value = match symbol {
            Some(Symbol::Function(id)) if self.b.symbols().function(id).signature() == signature => {
                self.b.call(id, arguments)
            }
            _ => {
                let address = self.address(symbol);
                self.b.call_indirect(address, signature, arguments)
            }
        };
        value.expect("every extern has a result")
    }

    pub(super) fn wrapper(&mut self, variable: VariableId) {
        self.locate_span(self.program[variable].span);
        let count = self.unit.function_type(self.program.variable_type(variable)).0.len();
        let mut arguments: Vec<Value> = (0..count).map(|index| self.b.param(index)).collect();
        let value = self.call_extern(variable, &mut arguments);
        self.b.ret(Some(value));
    }
}
